# From a tree to the correlation between species.

species_correlation <- function(tree, species, call) {
  if (is.null(tree)) {
    return(NULL)
  }
  check_memory(40 * length(species)^2, "The tree's correlations", "Fit fewer species.", call)
  if (rlang::is_string(tree)) {
    tree <- read_tree(tree, call)
  }
  if (inherits(tree, "multiPhylo") && length(tree) == 1) {
    tree <- ape::.uncompressTipLabel(tree)[[1]]
  }
  covariance <- if (inherits(tree, "phylo")) {
    shared_path_lengths(tree, species, call)
  } else if (is.matrix(tree) || is.data.frame(tree)) {
    given_correlation(as.matrix(tree), species, call)
  } else {
    abort_input(c("{.arg tree} must be one tree, not {describe_value(tree)}.",
                  i = "Give a {.cls phylo}, the path of a Newick file, or a correlation matrix."),
                call = call)
  }
  if (any(diag(covariance) <= 0)) {
    abort_plain(sprintf("In `tree`, %s has no distance from the root.",
                        listed_names(species[diag(covariance) <= 0])),
                i = "Give every species a positive depth, or variance.", call = call)
  }
  correlation <- covariance / tcross_product(sqrt(diag(covariance)))
  diag(correlation) <- 1
  dimnames(correlation) <- list(species, species)
  correlation
}

# Newick writes a space as an underscore, or quotes the name.
match_tips <- function(species, tips, call) {
  plain <- function(names) gsub(" ", "_", sub("^'(.*)'$", "\\1", names), fixed = TRUE)
  respelt <- !tips %in% species & plain(tips) %in% plain(species)
  tips[respelt] <- species[match(plain(tips[respelt]), plain(species))]
  found <- match_species(species, tips, "`tree`", call)
  if (length(tips) > length(species)) {
    inform_plain(sprintf("Ignoring %s of `tree` that `y` lacks: %s.",
                         counted(length(tips) - length(species), "tip"),
                         listed_names(tips[-found])))
  }
  found
}

# Only the paths of the wanted tips are walked, so a few species of a huge tree cost little.
shared_path_lengths <- function(tree, species, call) {
  # As in ape, lengths beyond the last branch are not read.
  lengths <- as.numeric(tree$edge.length)[seq_len(NROW(tree$edge))]
  edge_above <- match(seq_len(max(tree$edge)), tree$edge[, 2])
  edge <- edge_above[match_tips(species, tree$tip.label, call)]
  steps <- list()
  while (!all(is.na(edge))) {
    if (length(steps) > length(lengths)) {
      abort_input(c("The branches of {.arg tree} form a loop.", i = "Read it again."), call = call)
    }
    steps[[length(steps) + 1]] <- edge
    edge <- edge_above[tree$edge[edge, 1]]
  }
  below <- split(rep(seq_along(species), length(steps)), unlist(steps))
  lengths <- lengths[as.integer(names(below))]
  if (!all(is.finite(lengths))) {
    abort_plain(
      sprintf("In `tree`, a branch that leads to %s has no length.",
              listed_names(species[unique(unlist(below[!is.finite(lengths)]))], 4)),
      i = "If the tree has no lengths, set them with `ape::compute.brlen()`.", call = call
    )
  }
  shared <- matrix(0, length(species), length(species))
  for (i in seq_along(below)) {
    shared[below[[i]], below[[i]]] <- shared[below[[i]], below[[i]]] + lengths[i]
  }
  # Neighbour joining leaves slightly negative branches, which need do no harm.
  if (any(lengths < 0) && has_negative_eigenvalue(shared)) {
    abort_input(c("The negative branches of {.arg tree} give no valid correlations.",
                  i = "Make them 0, with {.code tree$edge.length <- pmax(tree$edge.length, 0)}."),
                call = call)
  }
  shared
}

has_negative_eigenvalue <- function(x) {
  !is_positive_definite(x + diag(1e-8 * max(abs(x), 1e-300), nrow(x)))
}

given_correlation <- function(x, species, call) {
  found <- match_tips(species, square_names(x, "tree", "species", call), call)
  x <- unname(x[found, found, drop = FALSE])
  symmetric <- all(is.finite(x)) && isSymmetric(x, tol = 1e-6)
  if (!symmetric || has_negative_eigenvalue(x)) {
    abort_input(c("{.arg tree} is not a correlation matrix.",
                  i = "It must be finite and symmetric, with no negative eigenvalue.",
                  i = "Distances between species are not correlations."), call = call)
  }
  (x + t(x)) / 2
}

square_names <- function(x, arg, kind, call) {
  names <- rownames(x) %||% colnames(x)
  if (!is.numeric(x) || nrow(x) != ncol(x) || is.null(names) ||
        !identical(names, colnames(x) %||% names)) {
    abort_input(c("{.arg {arg}} must be a square matrix of numbers, named by {kind}.",
                  i = "Give its rows and columns the same names, in the same order."), call = call)
  }
  names
}
