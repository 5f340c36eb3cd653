# A layout is one set of detectors: its ids, places, covariates and, if stated, its effort.

# Bounds the effort matrix, and catches dates or years given as occasions.
most_occasions <- 10000L

detector_layout <- function(table, settings) {
  require_columns(table, "detector")
  check_geometry(table, settings[["detector"]])
  id <- label_column(table, "detector")
  effort <- if (length(table[["usage"]]) > 0) effort_numbers(table$usage, table)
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
    check_same_place(table, id, settings)
    layout$deployments <- if (is.null(settings$effort)) deployments(table, id, settings)
    table$covariates[unlist(stoppage_columns(table))] <- NULL
  }
  table <- without_record_columns(table, id)
  covariates <- typed_covariates(table)
  warn_respelt_levels(table, covariates)
  layout$covariates <- first_known(covariates, match(id, layout$id), table, "detector")
  layout$varying <- lapply(table$runs, function(run) columns_matrix(layout$covariates[run]))
  layout$covariates[unlist(table$runs)] <- NULL
  layout$effort <- if (!is.null(effort)) detector_effort(effort, table, id)
  layout$usage_names <- names(table[["usage"]])
  layout$source <- table$source
  if (is.null(effort %||% settings$effort) && !anyNA(named_columns(settings$columns, "effort"))) {
    if (settings$dated) warn_unread_stoppages(table, layout$covariates) else
      warn_unread_effort(table, layout$covariates, settings)
  }
  warn_several_zones(table, covariates)
  layout
}

# A shape's effort is on its first row. Later rows may repeat it, but not contradict it.
detector_effort <- function(effort, table, id) {
  bad <- if (anyDuplicated(id)) which(rowSums(effort != effort[match(id, id), , drop = FALSE]) > 0)
  refuse_rows(
    table, bad, "All vertices of a shape must have the same effort.",
    sprintf("%s differs from its first vertex", quoted(id[bad])), "Give each shape one effort."
  )
  effort[!duplicated(id), , drop = FALSE]
}

check_geometry <- function(table, detector) {
  wanted <- sub("transect", "line", detector_type(detector)$geometry)
  if (!is.null(table$geometry) && table$geometry != wanted) {
    problem <- sprintf("holds %ss, but \"%s\" detectors are %ss.", table$geometry, detector, wanted)
    refuse_table(table, problem, i = "Change `detector`, or the geometry.")
  }
}
