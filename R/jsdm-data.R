# The responses of a joint model, their families and their offsets.

species_matrix <- function(y, call) {
  if ((!is.matrix(y) && !is.data.frame(y)) || nrow(y) < 2 || ncol(y) < 1) {
    abort_input(c(
      "{.arg y} must be a matrix or data frame of two or more rows, not {describe_value(y)}.",
      i = "Give a row for each sample and a column for each species."
    ), call = call)
  }
  if (prod(dim(y)) > 2e9) {
    abort_input(c("{.arg y} has over 2 billion cells.", i = "Fit fewer rows or species."),
                call = call)
  }
  species <- colnames(y) %||% paste0("sp", seq_len(ncol(y)))
  check_distinct_names(species, "The columns of `y`", call)
  if (is.data.frame(y)) {
    y[] <- lapply(y, plain_column, call)
  } else if (inherits(y, "integer64")) {
    y <- array(plain_column(y, call), dim(y), dimnames(y))
  }
  is_response <- function(v) is.numeric(v) || is.logical(v)
  usable <- if (is.matrix(y)) is_response(y) else
    vapply(y, function(v) is_response(v) && is.null(dim(v)), NA)
  if (!all(usable)) {
    abort_plain(sprintf("In `y`, %s must hold numbers.", listed_names(species[!usable])),
                i = "Keep only the species in `y`, and put labels and covariates in `data`.",
                i = "Give classes of cover as `ordered()` factors with the same `levels`.",
                call = call)
  }
  y <- as.matrix(y)
  if (is.null(colnames(y))) {
    colnames(y) <- species
  }
  if (is.object(y)) unclass(y) else y
}

has_row_names <- function(frame) {
  .row_names_info(frame) > 0
}

# `units` names the columns that label the units of levels.
jsdm_data_frame <- function(data, y, units, call) {
  data <- data %||% new_frame(list(), nrow(y))
  if (!is.data.frame(data) || nrow(data) != nrow(y)) {
    abort_plain(
      sprintf("`data` must be a data frame of %s, like `y`, not %s.", counted(nrow(y), "row"),
              if (is.data.frame(data)) paste("one of", nrow(data)) else describe_value(data)),
      i = "Give a row for each row of `y`, in the same order.", call = call
    )
  }
  own <- rownames(data)
  if (has_row_names(data) && setequal(own, rownames(y)) && !identical(own, rownames(y))) {
    abort_input(c("{.arg y} and {.arg data} have the same row names in different orders.",
                  i = "Give {.code data[rownames(y), ]}, or remove the row names."), call = call)
  }
  frame <- new_frame(as.list(as.data.frame(data)), nrow(y))
  if (!has_row_names(data) || !identical(own, rownames(y))) {
    check_row_order(rownames(y), "y", frame, c(units, names(dimnames(y))[1]), call)
  }
  frame
}

# Rows are matched by position. But table() and its kin sort theirs, which shows when their `names`
# are a column of `frame` in another order. Mere row numbers are compared only with `labelling`.
check_row_order <- function(names, arg, frame, labelling, call) {
  if (is.null(names) || anyDuplicated(names) > 0) {
    return(invisible())
  }
  if (setequal(names, seq_along(names))) {
    frame <- frame[intersect(labelling, names(frame))]
  }
  is_label <- function(column) is.atomic(column) && is.null(dim(column)) && !anyDuplicated(column)
  orders <- Filter(function(labels) setequal(labels, names),
                   lapply(Filter(is_label, as.list(frame)), as.character))
  if (length(orders) > 0 && !any(vapply(orders, identical, NA, names))) {
    abort_plain(
      sprintf("The rows of `%s` are named by %s, but are in another order.", arg, names(orders)[1]),
      i = "Rows are matched by position. Put them in one order, or remove the names.", call = call
    )
  }
}

# The position in `names` of each species. Other names are ignored.
match_species <- function(species, names, what, call) {
  check_distinct_names(names[names %in% species], paste("The names in", what), call)
  found <- match(species, names)
  if (anyNA(found)) {
    spare <- setdiff(names, c(species, NA))
    abort_plain(
      sprintf("%s lacks %d species of `y`: %s.", what, sum(is.na(found)),
              listed_names(species[is.na(found)], 20)),
      i = if (length(spare) > 0) sprintf("Its unmatched names are %s.", listed_names(spare, 20)),
      i = "Species are matched by name. Correct the spelling, or drop those species from `y`.",
      call = call
    )
  }
  found
}

# One value for all species, or one each, in order or by name.
by_species <- function(x, species, arg, call) {
  if (!is.null(names(x))) {
    return(unname(x[match_species(species, names(x), sprintf("`%s`", arg), call)]))
  }
  if (!length(x) %in% c(1, length(species))) {
    abort_plain(sprintf("`%s` has %d values, for %d species.", arg, length(x), length(species)),
                i = "Give one for all, or one for each.", call = call)
  }
  rep_len(x, length(species))
}

species_families <- function(family, species, call) {
  for (name in if (is.character(family)) unique(family) else list(family)) {
    if (isTRUE(name %in% names(jsdm_family_aliases))) {
      abort_plain(sprintf("gannet does not support the family %s.", quoted(name)),
                  i = sprintf("Did you mean %s?", quoted(jsdm_family_aliases[[name]])),
                  call = call)
    }
    check_choice(name, offered_families(), "family", call)
  }
  by_species(family, species, "family", call)
}

# Column by column, so that a large matrix is never copied as doubles.
checked_responses <- function(y, family, trials, scale_y, conventions, call) {
  check_flag(scale_y, call = call)
  check_in_family(y, family, trials, call)
  normal <- jsdm_property(family, "is_continuous")
  facts <- as.data.frame(t(vapply(seq_len(ncol(y)), function(j) {
    seen <- y[!is.na(y[, j]), j]
    c(seen = length(seen), mean = mean(seen), sd = if (normal[j]) stats::sd(seen) else NA,
      least = min(seen, Inf), most = max(seen, -Inf))
  }, numeric(5))))
  if (scale_y && !any(normal)) {
    abort_input(c("{.arg scale_y} is used only by normal species.", i = "Remove it."), call = call)
  }
  check_normal_spread(colnames(y)[normal], facts[normal, ], scale_y, conventions, call)
  warn_constant_species(colnames(y), family, facts)
  storage.mode(y) <- if (all(jsdm_property(family, "is_whole"))) "integer" else "double"
  standardised <- normal & scale_y
  list(y = y, y_centre = ifelse(standardised, facts$mean, 0),
       y_scale = ifelse(standardised, facts$sd, 1))
}

check_in_family <- function(y, family, trials, call) {
  rows <- vapply(seq_len(ncol(y)), function(j) {
    which(jsdm_family_table[[family[j]]]$outside(y[, j], trials[, j]))[1]
  }, 0L)
  wrong <- which(!is.na(rows))
  if (length(wrong) == 0) {
    return(invisible())
  }
  j <- wrong[1]
  abort_plain(
    sprintf("Species %s has %s in row %d, which the %s family cannot give.", quoted(colnames(y)[j]),
            format(y[rows[j], j]), rows[j], family[j]),
    x = if (jsdm_property(family[j], "has_trials")) {
      sprintf("That row has %s.", counted(trials[rows[j], j], "trial"))
    },
    x = if (length(wrong) > 1) {
      sprintf("Other species outside their family: %s.", listed_names(colnames(y)[wrong[-1]]))
    },
    i = jsdm_property(family[j], "advice"), call = call
  )
}

check_normal_spread <- function(species, facts, scale_y, conventions, call) {
  refuse <- function(wrong, problem, remedy) {
    if (any(wrong, na.rm = TRUE)) {
      abort_plain(sprintf(problem, listed_names(species[which(wrong)])), i = remedy, call = call)
    }
  }
  refuse(facts$sd == 0 | (scale_y & facts$seen < 2), "A normal species must vary, and %s does not.",
         "Drop it from `y`.")
  if (scale_y || conventions == "gannet") {
    return(invisible())
  }
  size <- pmax(abs(facts$least), abs(facts$most))
  refuse(facts$seen > 0 & (size / facts$sd > 1e4 | size > 1e12 | facts$sd < 1e-12),
         "The values of %s are too large, or vary too little, for single precision.",
         "Give `scale_y = TRUE`, or rescale them.")
  remote <- which(pmax(abs(facts$mean), facts$sd) > 100 | facts$sd < 0.05)
  if (length(remote) > 0) {
    inform_plain(sprintf("Hmsc's priors suit responses of about unit size, unlike %s.",
                         listed_names(species[remote])),
                 i = "Give `conventions = \"gannet\"`, unless `priors` allows for that.")
  }
}

warn_constant_species <- function(species, family, facts) {
  has_classes <- jsdm_property(family, "has_classes")
  absent <- has_classes & all(facts$least[has_classes] > 0)
  groups <- list(
    "Never recorded" = facts$seen == 0,
    "Never present" = !jsdm_property(family, "is_continuous") & facts$most == absent,
    "Always present" = jsdm_property(family, "is_binary") & facts$least == 1
  )
  groups <- groups[vapply(groups, any, NA)]
  if (length(groups) > 0) {
    lines <- sprintf("%s: %s.", names(groups),
                     vapply(groups, function(own) listed_names(species[own], 20), ""))
    warn_plain(
      "Some species do not vary.", stats::setNames(lines, rep("x", length(lines))),
      i = "Their niches rest on the other species, and measures of their fit, such as AUC, are NA.",
      i = "Drop them from `y` unless you want that."
    )
  }
}

# NULL, a value for each row, or a matrix like `y`.
jsdm_total_offset <- function(in_formula, given, response, family, call) {
  y <- response$y
  offset <- if (is.null(given)) in_formula else checked_offset(given, y, call) + (in_formula %||% 0)
  if (is.null(offset)) {
    return(NULL)
  }
  largest <- if (is.matrix(offset)) apply(abs(offset), 2, max) else max(abs(offset))
  beyond <- largest > ifelse(jsdm_property(family, "is_continuous"), 1e4, 50)
  if (any(beyond)) {
    abort_plain(
      sprintf("The offset reaches %s, which is too large for %s.", signif(max(largest), 3),
              listed_names(colnames(y)[beyond], 3)),
      i = "An offset is on the scale of the linear predictor. For effort, give `log(effort)`.",
      call = call
    )
  }
  if (any(response$y_scale != 1 & largest > 0)) {
    warn_input(c("With {.arg scale_y}, the offset of a normal species counts in its SDs.",
                 i = "To count it in the species' own units, subtract it from {.arg y} instead."))
  }
  offset
}

checked_offset <- function(offset, y, call) {
  offset <- if (is.data.frame(offset)) as.matrix(offset) else plain_column(offset, call)
  if (!is.numeric(offset) || NROW(offset) != nrow(y) || length(dim(offset)) > 2 ||
        (is.matrix(offset) && ncol(offset) != ncol(y))) {
    abort_input(
      "{.arg offset} must be {nrow(y)} numbers, or a {nrow(y)} by {ncol(y)} matrix like {.arg y}.",
      call = call
    )
  }
  if (!all(is.finite(offset))) {
    row <- (which(!is.finite(offset))[1] - 1) %% nrow(y) + 1
    abort_plain(sprintf("`offset` is missing or infinite in row %d.", row),
                i = "Give a finite value. Where effort was zero, make `y` missing.", call = call)
  }
  if (!is.matrix(offset)) {
    return(as.numeric(offset))
  }
  if (!is.null(colnames(offset))) {
    offset <- offset[, match_species(colnames(y), colnames(offset), "`offset`", call)]
  }
  matrix(as.numeric(offset), nrow(y))
}
