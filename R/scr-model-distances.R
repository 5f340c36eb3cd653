# Distances that are not straight lines: the user's own, or least-cost paths through the mesh.

# What each session adds to its strata: nothing, a table of `distances`, or the `paths` to search.
session_distances <- function(model, meshes, call) {
  distance <- model$arguments$distance
  sessions <- model$data$sessions
  if (is.null(distance)) {
    return(rep(list(list()), length(sessions)))
  }
  pairs <- unlist(Map(function(session, mesh) {
    as.numeric(nrow(session$detectors)) * nrow(mesh$cells)
  }, sessions, meshes))
  check_memory(32 * sum(pairs[model$strata$session]), "The table of distances",
               "Use a coarser or smaller mesh.", call)
  if (!identical(distance, "least-cost")) {
    given <- by_session(distance, names(sessions), "distance", call)
    return(Map(function(x, session, mesh, label) {
      list(distances = t(checked_distances(x, session, mesh, label, call)))
    }, given, sessions, meshes, names(sessions)))
  }
  Map(function(session, mesh, label) {
    paths <- path_graph(session$detectors, mesh, label, call)
    if (is.null(model$formulas$resistance)) list(distances = least_costs(paths)) else
      list(paths = paths)
  }, sessions, meshes, names(sessions))
}

least_costs <- function(paths, coefficients = numeric(ncol(paths$covariates))) {
  call_core(cpp_least_costs(paths, coefficients, choose_backend("cpu")$threads))
}

# Cells by sites, or NULL for straight lines. Without a `point`, resistance is even.
tabled_distances <- function(tables, point = NULL) {
  paths <- tables$paths
  tables[["distances"]] %||% if (!is.null(paths)) {
    if (is.null(point)) least_costs(paths) else
      least_costs(paths, point[1, colnames(paths$covariates)])
  }
}

# Some cell must have a path to all of each record's `sites`. `animals` names each record's animal.
check_connected <- function(tables, sites, animals, place, call) {
  distances <- tabled_distances(tables)
  bad <- if (!all(is.finite(distances))) {
    !vapply(sites, function(k) any(is.finite(rowSums(distances[, k, drop = FALSE]))), NA)
  }
  if (any(bad)) {
    abort_plain(
      sprintf("No cell can explain animal %s%s.", listed_names(unique(animals[bad])), place),
      x = "No cell has a path to all the detectors at which it was seen.",
      i = "Check its records, or join the habitat with a finer or wider mesh.", call = call
    )
  }
}

checked_distances <- function(x, session, mesh, label, call) {
  x <- in_metres(x, "distance", call)
  ids <- session$detectors$detector
  size <- c(length(ids), nrow(mesh$cells))
  refuse <- function(problem, remedy) {
    abort_plain(sprintf("`distance` for session %s %s.", quoted(label), problem), i = remedy,
                call = call)
  }
  if (!is.matrix(x) || !is.numeric(x) || any(dim(x) != size)) {
    refuse(
      sprintf("must be a numeric matrix of %d detectors by %d cells, or \"least-cost\"", size[1],
              size[2]),
      "Give it in metres, with columns in the order of `as.data.frame(mesh)`."
    )
  }
  if (!is.null(rownames(x))) {
    if (!setequal(rownames(x), ids)) {
      refuse(sprintf("has no row named %s", listed(quoted(setdiff(ids, rownames(x))))),
             "Name its rows by detector, or remove the names to match them by order.")
    }
    x <- x[match(ids, rownames(x)), , drop = FALSE]
  }
  bad <- which(is.na(x) | unclass(x) < 0, arr.ind = TRUE)
  if (nrow(bad) > 0) {
    refuse(sprintf("is missing or negative for detector %s and cell %d", quoted(ids[bad[1, 1]]),
                   bad[1, 2]),
           "Give a distance in metres, or Inf where no path leads.")
  }
  matrix(as.numeric(x), size[1])
}

# Steps to the 16 nearest directions, of which these are one half. No step cuts across a gap in the
# mesh: a knight's move needs both cells that it crosses, and a diagonal one cell at its side.
path_graph <- function(detectors, mesh, label, call) {
  if (is.na(mesh$spacing)) {
    abort_plain(
      sprintf("Least-cost paths need a square lattice, and the mesh of session %s is not one.",
              quoted(label)),
      i = "Make it with `scr_mesh()`, or give `distance` as a matrix.", call = call
    )
  }
  cells <- mesh$cells
  at <- lattice_neighbours(mesh)
  edges <- stack_columns(Map(function(across, up) {
    sides <- list(at(trunc(across / 2), trunc(up / 2)), at(sign(across), sign(up)))
    open <- switch(abs(across) + abs(up),
      TRUE,
      !is.na(at(across, 0)) | !is.na(at(0, up)),
      !is.na(sides[[1]]) & !is.na(sides[[2]])
    )
    to <- at(across, up)
    from <- which(open & !is.na(to))
    step <- mesh$spacing * sqrt(across^2 + up^2)
    list(from = from, to = to[from], length = rep(step, length(from)))
  }, c(1, 0, 1, -1, 2, 1, -1, -2), c(0, 1, 1, 1, 1, 2, 2, 1)))
  # A path leaves a detector straight for its nearest cell, or for one of that cell's neighbours.
  home <- nearest_cells(detectors, cells)$cell
  own <- seq_len(nrow(cells))
  pairs <- join_rows(home, c(own, edges$from, edges$to))
  to <- c(own, edges$to, edges$from)[pairs$right]
  site <- pairs$left
  first_steps <- sqrt((detectors$x[site] - cells$x[to])^2 + (detectors$y[site] - cells$y[to])^2)
  list(sites = nrow(detectors), covariates = matrix(0, nrow(cells), 0), edges = edges,
       departures = list(site = site, from = home[site], to = to, length = first_steps))
}

# The first of the `cell`s nearest to each of `places`, and its `distance`. The places are halved as
# in a k-d tree, and each half keeps only the cells that the triangle inequality allows.
nearest_cells <- function(places, cells, candidates = seq_along(cells$x)) {
  x <- cells$x[candidates]
  y <- cells$y[candidates]
  size <- length(places$x)
  if (size <= 1 || as.numeric(size) * length(x) <= 2e4) {
    squared <- outer(places$x, x, "-")^2 + outer(places$y, y, "-")^2
    best <- max.col(-squared, "first")
    return(list(cell = candidates[best], distance = sqrt(squared[cbind(seq_len(size), best)])))
  }
  places <- as.list(places)[c("x", "y")]
  box <- vapply(places, range, numeric(2))
  from_centre <- sqrt((x - mean(box[, 1]))^2 + (y - mean(box[, 2]))^2)
  reach <- min(from_centre) + sqrt(sum(diff(box)^2))
  near <- candidates[from_centre <= reach + 1e-9 * (reach + max(abs(box)))]
  rows <- order(places[[which.max(diff(box))]])
  halves <- lapply(split(rows, seq_len(size) > size / 2), function(half) {
    nearest_cells(pick_rows(places, half), cells, near)
  })
  pick_rows(stack_columns(halves), order(rows))
}
