# Covariates of animals, detectors, occasions and sessions.

# Each group's first known value. Groups are numbered from 1 with no gap.
first_known <- function(covariates, group, table, what) {
  groups <- seq_len(max(group, 0))
  Map(function(values, name) {
    known <- which(!is.na(values))
    first <- values[known[match(groups, group[known])]]
    bad <- known[values[known] != first[group[known]]]
    warn_rows(
      table, bad,
      sprintf("Column %s changes within some %ss, and each keeps its first value.", quoted(name),
              what),
      sprintf("%s, but first %s", quoted(values[bad]), quoted(first[group[bad]])),
      sprintf("Correct the values, or drop the column if it does not describe the %s.", what)
    )
    first
  }, covariates, names(covariates))
}

# What camtrapR says of each picture describes no animal or station. Nor does what it says of a
# camera or a tag, unless that stays the same within each `group`.
without_record_columns <- function(table, group) {
  if (isTRUE(table$is_part)) {
    return(table)
  }
  keys <- header_key(names(table$covariates))
  dropped <- grepl("^(deltatime.*|directory.*|file(name|path).*|hierarchicalsubject|nimages)$",
                   keys)
  doubtful <- grep("^(make|model|camera(id)?|(date|time)[xy]?|metadata(?!sex|age).*)$", keys,
                   perl = TRUE)
  first <- if (length(doubtful) > 0) match(group, group)
  dropped[doubtful] <- vapply(table$covariates[doubtful], function(v) !identical(v, v[first]), NA)
  table$covariates <- table$covariates[!dropped]
  table
}

# Gives every session the same columns, of the same type and with the same factor levels. `parts`
# holds each session's list of columns, and `sizes` its number of rows.
pool_covariates <- function(parts, sizes) {
  names <- unique(unlist(lapply(parts, names)))
  pooled <- lapply(stats::setNames(nm = names), function(name) {
    columns <- Map(function(part, size) part[[name]] %||% rep(NA, size), parts, sizes)
    if (!any(vapply(columns, function(v) is.character(v) || is.factor(v), NA))) {
      return(columns)
    }
    text <- lapply(columns, as_labels)
    levels <- unique(c(unlist(lapply(columns, levels)), levels(as_covariate(unlist(text)))))
    lapply(text, factor, levels = levels)
  })
  lapply(seq_along(parts), function(i) lapply(pooled, `[[`, i))
}

# A level that none of the pooled `parts` has would give a coefficient that no data can fix.
without_unused_levels <- function(parts) {
  for (name in names(Filter(is.factor, parts[[1]]))) {
    present <- unlist(lapply(parts, function(part) as.character(unique(part[[name]]))))
    used <- intersect(levels(parts[[1]][[name]]), present)
    parts <- lapply(parts, function(part) replace(part, name, list(factor(part[[name]], used))))
  }
  parts
}

covariate_table <- function(x, kind, arg, settings) {
  table <- if (rlang::is_string(x)) {
    read_table_file(x, kind, settings, arg)
  } else {
    frame_table(x, arg, settings$call)
  }
  table <- assign_roles(table, kind, settings$columns)
  if (length(table$rows) == 0) {
    refuse_table(table, "has no rows.", i = "Fill it in, or leave it out.")
  }
  table$covariates <- typed_covariates(table)
  warn_respelt_levels(table, table$covariates)
  table
}

session_covariate_frame <- function(labels, settings) {
  given <- settings$session_covariates
  if (is.null(given)) {
    return(new_frame(list(), length(labels)))
  }
  table <- covariate_table(given, "sessions", "session_covariates", settings)
  if (!has_columns(table, "session") && is.character(attr(given, "row.names"))) {
    table$columns$session <- rownames(given)
  }
  require_columns(
    table, "session", "Add a column `session`. Rows are matched by name, never by position."
  )
  session <- label_column(table, "session")
  again <- which(duplicated(session))
  refuse_rows(
    table, again, "Each session may have only one row of covariates.",
    sprintf("session %s again", quoted(session[again])), "Remove the repeat."
  )
  rows <- unlist(by_session(
    as.list(stats::setNames(seq_along(session), session)), labels, "session_covariates",
    settings$call
  ))
  unused <- setdiff(session, labels)
  inform_plain(
    sprintf("Matched %s to the sessions by name:", table$source),
    pairing_bullets(labels, paste(table$unit, table$rows[rows])),
    i = if (length(unused) > 0) {
      sprintf("The survey has no session %s. If it caught nothing, name it in `occasions`.",
              listed(quoted(unused)))
    }
  )
  columns <- lapply(table_rows(table, rows)$covariates, function(values) {
    if (is.factor(values)) droplevels(values) else as_covariate(values)
  })
  new_frame(columns, length(labels))
}

pairing_bullets <- function(labels, partners) {
  bullets(paste0(labels, ": ", partners), "and %d more, which `summary()` shows")
}

add_session_tables <- function(sessions, settings) {
  sizes <- vapply(sessions, function(session) ncol(session$effort), 0L)
  columns <- pool_covariates(occasion_columns(sizes, settings), sizes)
  given <- settings$varying_covariates
  if (length(given) > 0 && !(is_session_list(given) && rlang::is_dictionaryish(given))) {
    abort_input(c(
      "{.arg varying_covariates} must be a list with one name for each covariate.",
      i = "For example, {.code list(bait = bait_matrix)}."
    ), call = settings$call)
  }
  varying <- lapply(stats::setNames(nm = names(given)), function(name) {
    by_session(given[[name]], names(sessions), paste0("varying_covariates$", name), settings$call)
  })
  found <- unique(unlist(lapply(sessions, function(session) names(session$runs))))
  Map(function(session, columns, size, i) {
    session$occasion_covariates <- new_frame(columns, size)
    runs <- lapply(stats::setNames(nm = found), function(name) {
      run <- session$runs[[name]] %||% steady_covariate(session, name)
      if (ncol(run) == size) run else abort_plain(
        sprintf("%s has %s.1 to %2$s.%d, but its session has %s.", session$source, name, ncol(run),
                counted(size, "occasion")),
        i = "Give one column for each occasion, or rename the columns if they are not by occasion.",
        call = settings$call
      )
    })
    session$runs <- NULL
    session$detectors[intersect(found, names(session$detectors))] <- NULL
    with_varying_covariates(session, c(lapply(varying, `[[`, i), runs), settings$call)
  }, sessions, columns, sizes, seq_along(sessions))
}

# A covariate that changes in one session may be constant, or unknown, in another. `x` is a session
# or a part of one.
steady_covariate <- function(x, name) {
  array(as.vector(x$detectors[[name]] %||% NA_real_), dim(x$effort))
}

# `sizes` holds the number of occasions, named by session.
occasion_columns <- function(sizes, settings) {
  given <- settings$occasion_covariates
  if (is.null(given)) {
    return(rep(list(list()), length(sizes)))
  }
  tables <- lapply(
    if (is_session_list(given)) given else list(given), covariate_table, "occasions",
    "occasion_covariates", settings
  )
  tables <- by_session(split_by_session(tables), names(sizes), "occasion_covariates", settings$call)
  Map(function(table, size, label) {
    occasion <- if (has_columns(table, "occasion")) occasion_column(table) else
      seq_along(table$rows)
    if (length(occasion) != size || !setequal(occasion, seq_len(size))) {
      refuse_table(
        table,
        sprintf("needs one row for each of the %d occasions of session %s.", size, quoted(label)),
        x = sprintf("It has rows for occasions %s.", listed(occasion, 12)),
        i = "Add a `session` column if sessions differ, or `occasions` if the last was empty."
      )
    }
    table_rows(table, order(occasion))$covariates
  }, tables, sizes, names(sizes))
}

with_varying_covariates <- function(session, given, call) {
  detectors <- session$detectors
  session$varying_covariates <- list()
  for (name in names(given)) {
    arg <- sprintf("varying_covariates$%s", name)
    values <- given[[name]]
    if (is.character(values) && !is.matrix(values)) {
      for (column in values) {
        check_choice(column, names(detectors)[-(1:3)], arg, call)
      }
      session$detectors[intersect(values, names(session$detectors))] <- NULL
      values <- columns_matrix(unclass(detectors)[values])
    }
    values <- detector_matrix(values, detectors$detector, arg, call)
    if (ncol(values) != ncol(session$effort)) {
      abort_input(c(
        "{.arg {arg}} has {ncol(values)} column{?s}, for {ncol(session$effort)} occasion{?s}.",
        i = "Give one column for each occasion, in a list named by session if sessions differ."
      ), call = call)
    }
    values <- matrix(if (is.numeric(values)) as.numeric(values) else as.character(values),
                     nrow(values))
    session$varying_covariates[[name]] <- values
  }
  session
}
