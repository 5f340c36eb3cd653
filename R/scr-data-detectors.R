# A layout is one set of detectors: its ids, places, covariates and, if stated, its effort.

# Bounds the effort matrix, and catches dates or years given as occasions.
most_occasions <- 10000L

detector_layouts <- function(tables, settings) {
  layouts <- lapply(split_by_session(tables), detector_layout, settings)
  covariates <- pool_covariates(lapply(layouts, `[[`, "covariates"),
                                lengths(lapply(layouts, `[[`, "id")))
  Map(function(layout, pooled) {
    layout$covariates <- pooled
    layout
  }, layouts, covariates)
}

detector_layout <- function(table, settings) {
  require_columns(table, "detector")
  check_geometry(table, settings[["detector"]])
  id <- label_column(table, "detector")
  if (is.null(settings$effort) && !settings$dated) {
    table <- with_effort_columns(table, settings)
  }
  first <- which(!duplicated(id))
  layout <- list(id = id[first], x = table$columns$x[first], y = table$columns$y[first])
  if (settings$search) {
    layout[c("x", "y", "vertices")] <- search_shapes(table, id, settings[["detector"]])
  } else if (!settings$dated) {
    again <- which(duplicated(id))
    refuse_rows(
      table, again, "Each detector may be listed only once.",
      sprintf("%s is also in %s %d", quoted(id[again]), table$unit,
              table$rows[match(id[again], id)]),
      if ("occasion" %in% header_key(names(table$covariates))) {
        "Give each detector one row, with its effort in columns effort1, effort2 and so on."
      } else {
        "Remove the repeat, give it an id of its own, or tell the two apart by a session column."
      }
    )
  }
  if (settings$dated) {
    layout$deployments <- deployments(table, id, settings)
  }
  covariates <- typed_covariates(table)
  warn_respelt_levels(table, covariates)
  layout$covariates <- first_known(covariates, match(id, layout$id), table, "detector")
  layout$effort <- detector_effort(table, id, first)
  layout$usage_names <- names(table[["usage"]])
  layout$source <- table$source
  if (settings$dated) {
    warn_unread_stoppages(table, covariates)
  } else if (is.null(layout$effort %||% settings$effort)) {
    warn_unread_effort(table, covariates, settings)
  }
  warn_several_zones(table, covariates)
  layout
}

check_geometry <- function(table, detector) {
  wanted <- switch(shape_kind(detector), polygon = "polygon", transect = "line", "point")
  if (!is.null(table$geometry) && table$geometry != wanted) {
    abort_plain(
      sprintf("%s holds %ss, but \"%s\" detectors are %ss.", table$source, table$geometry, detector,
              wanted),
      i = "Change `detector`, or the geometry.", call = table$call
    )
  }
}

# A shape's effort is on its first row. Later rows may repeat it, but not contradict it.
detector_effort <- function(table, id, first) {
  effort <- table$effort
  if (is.null(effort) || length(first) == length(id)) {
    return(effort)
  }
  bad <- which(rowSums(effort != effort[match(id, id), , drop = FALSE]) > 0)
  refuse_rows(
    table, bad, "All vertices of a shape must have the same effort.",
    sprintf("%s differs from its first vertex", quoted(id[bad])), "Give each shape one effort."
  )
  effort[first, , drop = FALSE]
}

effort_synonyms <- c(
  "effort", "usage", "trapdays", "trapnights", "cameradays", "cameranights", "daysactive",
  "activedays", "nights", "days"
)

# Positions of the effort columns among `names`, in occasion order.
effort_columns <- function(names, chosen = NULL) {
  if (length(chosen) > 0) {
    return(stats::na.omit(match(tolower(chosen), tolower(names))))
  }
  keys <- header_key(names)
  stem <- sub("[0-9]+$", "", keys)
  numbered <- stem != keys & stem %in% c(effort_synonyms, "occasion", "occ", "night", "day", "")
  numbered <- which(numbered & (nzchar(stem) | "1" %in% keys))
  if (length(numbered) > 0) {
    return(numbered[order(as.numeric(sub("^[a-z]*", "", keys[numbered])))])
  }
  if ("effort" %in% keys) which(keys == "effort") else which(keys %in% effort_synonyms)
}

# Moves the effort columns out of the covariates, into the matrix `effort`.
with_effort_columns <- function(table, settings) {
  if (is.null(table[["usage"]])) {
    chosen <- settings$columns[names(settings$columns) == "effort"]
    found <- effort_columns(names(table$covariates), chosen)
    if (length(chosen) == 0) {
      check_effort_numbering(table, names(table$covariates)[found])
    }
    table$usage <- table$covariates[found]
    table$covariates[found] <- NULL
  }
  if (has_columns(table, "session")) {
    # In a table of several sessions, a short one leaves the last columns empty.
    filled <- vapply(table$usage, function(values) !all(is.na(values)), NA)
    table$usage <- table$usage[seq_along(filled) <= max(which(filled), 1)]
  }
  if (length(table$usage) == 0) {
    return(table)
  }
  remedy <- "Write 0 where the detector was not in use."
  effort <- Map(finite_numbers, table$usage, list(table), names(table$usage), remedy)
  table$effort <- matrix(unlist(effort, use.names = FALSE), nrow = length(table$rows))
  check_effort_values(table$effort, table)
  table
}

check_effort_numbering <- function(table, names) {
  keys <- header_key(names)
  number <- suppressWarnings(as.numeric(sub("^[a-z]*", "", keys)))
  if (!isTRUE(all(number == seq_along(keys))) && !identical(number, NA_real_)) {
    abort_plain(
      sprintf("The effort columns of %s are ambiguous: %s.", table$source, listed(quoted(names))),
      i = "Name them effort1, effort2 and so on, one for each occasion, with no gap.",
      i = "Or choose among them with `columns = c(effort = \"its name\")`.", call = table$call
    )
  }
}

check_effort_values <- function(effort, table) {
  wrong <- !is.finite(effort) | effort < 0
  bad <- which(rowSums(wrong) > 0)
  occasion <- if (length(bad) > 0) max.col(wrong[bad, , drop = FALSE], "first")
  refuse_rows(
    table, bad, "Effort must be a number, zero or more.",
    sprintf("it is %s on occasion %d", effort[cbind(bad, occasion)], occasion),
    "Write 0 where the detector was not in use."
  )
}

effort_argument <- function(effort, layout, call) {
  effort <- detector_matrix(effort, layout$id, "effort", call)
  if (!is.numeric(effort) && !is.logical(effort)) {
    abort_input("{.arg effort} must hold numbers, not {typeof(effort)} values.", call = call)
  }
  storage.mode(effort) <- "double"
  rows <- attr(effort, "rows")
  attr(effort, "rows") <- NULL
  check_effort_values(effort, new_table(list(), "`effort`", call, rows))
  effort
}

with_detector_rownames <- function(x) {
  if (is.data.frame(x)) {
    column <- match("detector", header_key(names(x)))
    # Whole numbers as row names are what sorting or subsetting leaves, and are not ids.
    labels <- if (!is.na(column)) as_labels(x[[column]]) else
      if (is.character(attr(x, "row.names"))) rownames(x)
    x <- as.matrix(if (is.na(column)) x else x[-column])
    rownames(x) <- labels
  } else if (is.atomic(x) && length(x) > 0 && length(dim(x)) < 2) {
    x <- as.matrix(x)
  }
  x
}

# A matrix with one row for each detector, in their order. Attribute "rows" says where each was.
detector_matrix <- function(x, id, arg, call) {
  from_matrix <- is.matrix(x)
  x <- with_detector_rownames(x)
  if (!is.matrix(x) || nrow(x) != length(id) || ncol(x) == 0) {
    abort_input(c(
      "{.arg {arg}} must have one row for each of the {length(id)} detector{?s}.",
      x = if (is.matrix(x)) "It has {nrow(x)} row{?s} and {ncol(x)} column{?s}.",
      i = "Give a matrix of detectors by occasions, or a list of them named by session."
    ), call = call)
  }
  rows <- if (is.null(rownames(x))) seq_along(id) else match(id, rownames(x))
  if (identical(rownames(x), as.character(seq_along(id))) && anyNA(rows)) {
    rows <- seq_along(id)
  }
  if (anyNA(rows)) {
    abort_plain(
      sprintf("`%s` has no row named for detector %s.", arg, listed(quoted(id[is.na(rows)]))),
      i = "Name the rows by detector, or remove the names to match by order.", call = call
    )
  }
  if (from_matrix && is.unsorted(rows) && setequal(id, seq_along(id))) {
    inform_plain(
      sprintf("The rows of `%s` were reordered, by taking their names as detector ids.", arg),
      i = "If the names are only row numbers left by sorting, remove them with `unname()`."
    )
  }
  structure(unname(x[rows, , drop = FALSE]), rows = rows)
}
