# Telemetry. A session that has any holds its `telemetry_type`, its `collars` (the `animal` and its
# covariates), their `fixes` (the row of the `collar`, `x`, `y`, any `time`, and the `row` as it was
# given), and the `tracks` that scr-data-tracks.R measures.

telemetry_types <- c("concurrent", "dependent", "independent", "marking")

has_collars <- function(data) {
  any(vapply(data$sessions, function(session) !is.null(session$collars), NA))
}

# The row among the session's animals of each collar, or NA.
collar_links <- function(session) {
  links <- match(session$collars$animal, session$animals$animal)
  if (identical(session$telemetry_type, "independent")) links + NA else links
}

telemetry_tables <- function(settings) {
  given <- settings[["telemetry"]]
  if (is.null(given) && !is.null(settings$telemetry_type)) {
    abort_input(c("{.arg telemetry_type} is not used without {.arg telemetry}.",
                  i = "Remove it, or give the fixes."), call = settings$call)
  }
  if (!is.null(given)) {
    tables <- if (is_paths(given)) {
      lapply(without_path_names(given), read_table_file, "telemetry", settings, "telemetry")
    } else {
      frame_tables(given, "telemetry", settings$call)
    }
    lapply(tables, assign_roles, "telemetry", settings$columns)
  }
}

with_telemetry <- function(survey, tables, frame, settings) {
  if (is.null(tables)) {
    return(survey)
  }
  call <- settings$call
  labels <- names(survey$sessions)
  tables <- split_by_session(lapply(tables, typed_fixes, frame, settings))
  if (is.null(names(tables)) && length(labels) == 1 && length(tables) == 1) {
    names(tables) <- labels
  }
  if (!rlang::is_dictionaryish(tables)) {
    abort_input(c("{.arg telemetry} must say which session each fix is in.",
                  i = "Give it a {.field session} column, or give a list named by session."),
                call = call)
  }
  for (label in setdiff(names(tables), labels)) {
    refuse_rows(tables[[label]], 1L, "Some fixes are in a session that the survey lacks.",
                sprintf("session %s", quoted(label)),
                sprintf("Its sessions are %s. Correct the label.", listed_names(labels)))
  }
  types <- by_session(settings$telemetry_type, names(tables), "telemetry_type", call)
  survey$sessions[names(tables)] <- Map(with_session_fixes, survey$sessions[names(tables)], tables,
                                        types)
  survey <- with_measured_tracks(survey)
  warn_fix_units(survey)
  if (survey$fix_dependence$is_cut_short) {
    warn_plain(
      "The tracks are too short to show a home range, so they say little of sigma.",
      i = "Check the `time` of the fixes, and leave out any animal that was dispersing."
    )
  }
  survey
}

# Fixes in degrees or km beside detectors in metres, or the reverse. Collars that match no capture
# may be anywhere, so only their spread can show it.
warn_fix_units <- function(survey) {
  spread <- fix_spread(survey)
  moved <- pooled_movement(survey)
  gaps <- if (is.na(moved)) unlist(lapply(survey$sessions, detector_gaps))
  scale <- stats::median(gaps %||% moved)
  # A track that drifts is wide for another reason.
  is_wide <- spread$sigma > 100 * scale && !survey$fix_dependence$is_cut_short
  if (isTRUE(is_wide || (spread$degrees > 0 && spread$sigma < scale / 100))) {
    warn_plain(
      "The fixes and the detectors seem to be in different units, which would make sigma wrong.",
      x = sprintf("Fixes spread over about %s m, and %s %s m.", as_labels(signif(spread$sigma, 2)),
                  if (is.na(moved)) "detectors are apart by" else "recaptures over",
                  as_labels(signif(scale, 2))),
      i = "Give both the same `units` and `crs`, or give the fixes as sf points."
    )
  }
}

# Plain numbers are read as the detectors' are, so their headers must not say otherwise.
check_fix_headers <- function(table, frame, settings) {
  if (!is.null(table$crs) || has_units(table$columns$x) || isTRUE(frame$from$IsGeographic)) {
    return(invisible())
  }
  if (header_key(table$headers[["x"]]) %in% column_synonyms$x[[3]] &&
        !identical(settings$crs, NA) &&
        all(abs(finite_numbers(table$columns$x, table, "x")) <= 360)) {
    refuse_table(table, "has longitudes, but the detectors do not.",
                 i = "Give the survey its `crs`, and the fixes as sf points with `crs = 4326`.")
  }
  if (is.null(frame$from)) {
    check_header_units(table, settings$units)
  }
}

# Collars name their times in many ways. A lone column of date-times can be nothing else.
with_fix_clock <- function(table, settings) {
  clocks <- Filter(function(values) inherits(values, "POSIXct"), table$covariates)
  is_settled <- any(c("date", "time") %in% c(names(table$columns), names(settings$columns)))
  if (!is_settled && length(clocks) == 1 && !anyNA(clocks[[1]]) &&
        nrow(unique(new_frame(c(table$columns["animal"], clocks)))) > length(table$rows) / 2) {
    inform_plain(sprintf("Took %s as the time of each fix.", quoted(names(clocks))))
    table$columns$time <- clocks[[1]]
  }
  table
}

typed_fixes <- function(table, frame, settings) {
  require_columns(table, "animal")
  if (length(table$rows) == 0 || !(table$geometry %||% "point") == "point") {
    refuse_table(table, "must have a row for each fix, and each must be a point.",
                 i = "Give the fixes, or leave out `telemetry`.")
  }
  if (!is.null(table$crs) && is.null(frame$crs)) {
    check_map_in_metres(table$crs, "telemetry", table$call)
    frame$scale <- 1
  }
  require_columns(table, c("x", "y"))
  check_fix_headers(table, frame, settings)
  table$covariates <- typed_covariates(table)
  table <- with_fix_clock(table, settings)
  table <- table_in_metres(with_numeric_coordinates(table, settings), frame)
  table$columns$animal <- label_column(table, "animal")
  table$columns$time <- fix_times(table, settings$date_order)
  table
}

# Date-times, plain numbers, NA if the order is unknown, or NULL if the rows give it.
fix_times <- function(table, date_order) {
  given <- table$columns[intersect(c("date", "time"), names(table$columns))]
  if (length(given) == 0) {
    return(NULL)
  }
  last <- given[[length(given)]]
  if (all(is.na(given[[1]]))) {
    return(rep(NA_real_, length(last)))
  }
  if (identical(names(given), "time") && is.character(last) &&
        all(fits_mark(last, ".") | fits_mark(last, ","))) {
    last <- finite_numbers(last, table, "time")
  }
  if (length(given) == 1 && (is.numeric(last) || inherits(last, "POSIXt"))) {
    times <- finite_numbers(as.numeric(last), table, names(given),
                            "Give the time of every fix, or remove the row.")
    return(if (is.numeric(last)) times else .POSIXct(times, "UTC"))
  }
  days <- with_days(table, names(given)[1], date_order)$columns[[names(given)[1]]]
  text <- if (inherits(last, "POSIXt")) format(last, "%H:%M:%S") else as.character(last)
  clock <- stringi::stri_match_first_regex(text, "[0-9][:h]([0-9]{2})(?::([0-9]{2}))?")
  parts <- cbind(hour_of_day(text), as.numeric(clock[, 2]), as.numeric(clock[, 3]))
  parts[is.na(parts)] <- 0
  .POSIXct(86400 * days + 3600 * parts[, 1] + 60 * parts[, 2] + parts[, 3], "UTC")
}

with_session_fixes <- function(session, table, type) {
  is_marking <- is_premarked(session) && is.null(session$marked)
  type <- type %||% if (is_marking) "marking" else "concurrent"
  check_choice(type, telemetry_types, "telemetry_type", table$call)
  columns <- table$columns
  ids <- unique(columns$animal)
  collar <- match(columns$animal, ids)
  first <- first_rows(collar)
  # What changes from fix to fix, such as its accuracy, says nothing of the animal.
  steady <- Filter(function(values) {
    is.atomic(values) && identical(values, values[first][collar])
  }, table$covariates)
  session$telemetry_type <- type
  covariates <- lapply(pick_rows(steady, first), as_covariate)
  session$collars <- new_frame(c(list(animal = ids), covariates))
  fixes <- c(list(collar = collar), columns[intersect(c("x", "y", "time"), names(columns))],
             list(row = table$rows))
  session$fixes <- new_frame(pick_rows(fixes, order(collar, columns[["time"]] %||% collar)))
  check_collar_ids(session, table, first)
  session
}

# `first` is the first row of each collar in the `table`.
check_collar_ids <- function(session, table, first) {
  type <- session$telemetry_type
  ids <- session$collars$animal
  animals <- session$animals$animal
  lone <- which(is.na(collar_links(session)))
  details <- sprintf("collar %s", quoted(ids[lone]))
  if (type == "dependent") {
    refuse_rows(
      table, first[lone], "Some collars match no animal of the captures.", details,
      c(did_you_mean(ids[lone[1]], animals),
        "Correct the id. If it was never detected, give `telemetry_type = \"concurrent\"`.")
    )
  } else if (type == "marking") {
    check_collars_as_marks(session, table$call)
  }
  if (type == "independent" || length(lone) == 0 || length(animals) == 0) {
    return(invisible())
  }
  alike <- respelt_labels(c(animals, ids[lone]))
  is_collar <- alike$rows > length(animals)
  warn_rows(
    table, first[lone[alike$rows[is_collar] - length(animals)]],
    "Some collars differ from an animal's id only in case, spacing, zeros or a final stop.",
    alike$details[is_collar], "They count as different animals. If they are one, spell it one way."
  )
  inform_plain(
    sprintf("Of %s, %d matched no animal of the captures, and so were never detected.",
            counted(length(ids), "collar"), length(lone)),
    row_bullets(table, first[lone], details),
    i = "Correct any wrong id. If none can be matched, give `telemetry_type = \"independent\"`."
  )
}

check_collars_as_marks <- function(session, call) {
  if (!is_premarked(session) || !is.null(session$marked)) {
    abort_input(c(
      "With {.code telemetry_type = \"marking\"}, the collars are the only marks.",
      i = "Give {.code marking = FALSE} and no {.arg marked}, or choose another type."
    ), call = call)
  }
  bare <- setdiff(session$animals$animal, session$collars$animal)
  if (length(bare) > 0) {
    abort_plain(
      "The collars are the marks, but some animals that were identified have no fixes.",
      x = sprintf("In `captures`, no collar matches %s.", listed_names(bare)),
      i = did_you_mean(bare[1], session$collars$animal),
      i = "Correct the id. If there are other marks, give `telemetry_type = \"concurrent\"`.",
      call = call
    )
  }
}

# A session's fixes as they could be given again.
fix_table <- function(session) {
  fixes <- as.list(session$fixes)
  collars <- pick_rows(session$collars, fixes$collar)
  new_frame(c(collars[1], fixes[intersect(c("x", "y", "time"), names(fixes))], collars[-1]))
}

# Fixes that no cell, or no home range, could explain.
warn_far_fixes <- function(session, mesh, label) {
  fixes <- session$fixes
  middle <- lapply(fixes[c("x", "y")], function(at) {
    vapply(split(at, fixes$collar), stats::median, 0)
  })
  away <- sqrt((fixes$x - middle$x[fixes$collar])^2 + (fixes$y - middle$y[fixes$collar])^2)
  # A typical distance, which one wild fix does not change.
  typical <- max(stats::median(away[session$tracks$fixes[fixes$collar] > 2]), cell_side(mesh),
                 na.rm = TRUE)
  own <- pmax(vapply(split(away, fixes$collar), stats::median, 0), typical)[fixes$collar]
  is_abroad <- distance_off_mesh(mesh, middle) > 5 * typical
  off_mesh <- distance_off_mesh(mesh, fixes)
  bad <- which(away > 10 * own | (off_mesh > 5 * own & !is_abroad[fixes$collar]))
  table <- fix_rows(session, label)
  ids <- quoted(session$collars$animal[fixes$collar])
  warn_rows(
    table, bad, "Some fixes are far from the mesh or from their animal, which will inflate sigma.",
    sprintf("%s is %s m outside the mesh, and %s m from its usual place", ids[bad],
            with_commas(off_mesh[bad]), with_commas(away[bad])),
    "Check their coordinates, and remove errors and excursions."
  )
  bad <- first_rows(fixes$collar)[is_abroad]
  if (length(bad) > 0) {
    inform_plain(
      "Some collared animals lived far outside the mesh.",
      row_bullets(table, bad, sprintf("%s is %s m outside", ids[bad], with_commas(off_mesh[bad]))),
      i = "If that is a surprise, check the units and the `crs` of their fixes."
    )
  }
}

# The session's fixes as a table that can name their rows.
fix_rows <- function(session, label, call = NULL) {
  new_table(list(), sprintf("`telemetry` of session %s", quoted(label)), call, session$fixes$row)
}

# 0 within a cell, and otherwise the distance to the nearest one's centre.
distance_off_mesh <- function(mesh, places) {
  apart <- which(is.na(cells_holding(mesh, places)))
  distance <- numeric(length(places$x))
  if (length(apart) > 0) {
    distance[apart] <- nearest_cells(pick_rows(places[c("x", "y")], apart), mesh$cells)$distance
  }
  distance
}
