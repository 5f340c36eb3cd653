# Turns the table of detections into each session's animals and captures.

# One table of all detections, with every column typed.
capture_records <- function(tables, frame, settings) {
  table <- stack_captures(lapply(tables, typed_records, frame, settings), settings)
  warn_respelt_levels(table, table$covariates)
  # Photographs that nobody could identify would otherwise become one far-ranging animal.
  animal <- table$columns$animal
  firsts <- which(!duplicated(animal) & !table$columns$placeholder)
  words <- "^(unk|unknown|unid|unidentified|unidentifiable|unmarked|untagged|no ?id|[?]+|-+)$"
  bad <- firsts[grepl(words, lower_case(animal[firsts]))]
  warn_rows(
    table, bad, "Some ids seem to mean that the animal was not identified.",
    sprintf("%s is counted as one animal", quoted(animal[bad])),
    "Remove these rows, since every detection must be of a known animal."
  )
  warn_several_values(
    table, table$covariates, c("species", "scientificname", "commonname"),
    "Column %s has several species, and all are kept as one population.",
    "Keep the rows of one species. To model them together, rename the column."
  )
  table$covariates <- lapply(table$covariates, as_covariate)
  table
}

# Each file is typed by itself, since each has its own way to write numbers and dates.
typed_records <- function(table, frame, settings) {
  table <- with_signal_columns(table, settings)
  require_columns(table, c("animal", if (settings$dated) "date" else "occasion"))
  check_geometry(table, "count")
  animal <- label_column(table, "animal")
  distinct <- unique(animal)
  typed <- list(
    animal = animal, count = rep(1L, length(animal)), lost = lost_column(table),
    placeholder = is_among(animal, distinct[lower_case(distinct) == lower_case(settings$none)])
  )
  real <- which(!typed$placeholder)
  if (has_columns(table, "count")) {
    typed$count[real] <- whole_numbers(
      table_rows(table, real), "count", 0L, 1000000L,
      "Correct the count. A loss on capture is marked by a negative occasion or a `lost` column."
    )
  }
  if (settings$dated) {
    days <- with_days(table_rows(table, real), "date", settings$date_order)$columns$date
    typed$date <- replace(rep(NA_real_, length(animal)), real, days)
    typed$clock <- if (settings$needs_clock) as_labels(format(table$columns$date))
    table$columns$occasion <- NULL
  } else {
    occasion <- occasion_column(table)
    typed$occasion <- abs(occasion)
    typed$lost <- typed$lost | occasion < 0
    table$columns[c("date", "time")] <- NULL
  }
  table$columns[names(typed)] <- typed
  report_guessed_roles(table, settings$columns)
  table <- without_record_columns(with_capture_places(table, frame, settings), animal)
  table$covariates <- typed_covariates(table)
  table
}

occasion_column <- function(table) {
  remedy <- "Number the occasions 1, 2, 3 and so on. For dates, name the column `date`."
  occasion <- whole_numbers(table, "occasion", -most_occasions, most_occasions, remedy)
  refuse_rows(table, which(occasion == 0), "Occasions count from 1.", "occasion is 0", remedy)
  occasion
}

lost_column <- function(table) {
  if (!has_columns(table, "lost")) {
    return(logical(length(table$rows)))
  }
  text <- lower_case(as.character(table$columns$lost))
  lost <- text %in% c("true", "t", "yes", "y", "1")
  bad <- which(!lost & !text %in% c("false", "f", "no", "n", "0", NA))
  refuse_rows(
    table, bad, "Column \"lost\" must be TRUE or FALSE.", sprintf("it is %s", quoted(text[bad])),
    "Write TRUE where the animal was not released."
  )
  lost
}

# A placeholder's detector and coordinates are dummies, so they are not read.
with_capture_places <- function(table, frame, settings) {
  real <- which(!table$columns$placeholder)
  blank <- rep(NA, length(table$rows))
  if (!settings$search && !has_columns(table, "x", "y")) {
    require_columns(table, "detector")
  }
  if (settings$search || !has_columns(table, "detector")) {
    places <- with_numeric_coordinates(table_rows(table, real), settings)
    places <- table_in_metres(places, frame)$columns
    table$columns$x <- replace(as.numeric(blank), real, places$x)
    table$columns$y <- replace(as.numeric(blank), real, places$y)
  }
  if (has_columns(table, "detector")) {
    detector <- label_column(table_rows(table, real), "detector")
    table$columns$detector <- replace(as.character(blank), real, detector)
  }
  table
}

build_session <- function(records, layout, occasions, label, settings) {
  check_placeholders(records, label, settings$none)
  if (is.null(layout$effort) && length(layout$varying) > 0) {
    occasions <- occasions %||% ncol(layout$varying[[1]])
  }
  stated <- records$columns$occasion
  if (!settings$dated) {
    effort <- session_effort(records, layout, occasions, label)
  }
  records <- table_rows(records, which(!records$columns$placeholder & records$columns$count > 0))
  records$columns$detector <- locate_records(records, layout, settings)
  calendar <- if (settings$dated) dated_occasions(records, layout, settings)
  if (settings$dated) {
    records$columns$occasion <- calendar$occasion
    effort <- calendar$effort
  }
  active <- calendar$active %||%
    (effort[cbind(records$columns$detector, records$columns$occasion)] > 0)
  records <- active_records(records, active, layout, settings)
  ids <- unique(records$columns$animal)
  if (!isTRUE(settings$keep_order)) {
    respelt <- respelt_labels(records$columns$animal)
    warn_rows(
      records, respelt$rows, "Some animal ids differ only in case, spacing, zeros or a final stop.",
      respelt$details, "They count as different animals. If they are one, spell it one way."
    )
    ids <- sort_labels(ids)
  }
  records$columns$id <- records$columns$animal
  records$columns$animal <- positions(records$columns$id, ids)
  records <- table_rows(records, order(records$columns$animal, records$columns$occasion))
  check_losses(records)
  covariates <- first_known(records$covariates, records$columns$animal, records, "animal")
  session <- list(
    detectors = new_frame(c(list(detector = layout$id, x = layout$x, y = layout$y),
                            layout$covariates)),
    effort = effort, animals = new_frame(c(list(animal = ids), covariates)),
    captures = marked_captures(records, layout, label, ncol(effort), settings),
    source = layout$source,
    occasions_inferred = is.null(layout$effort %||% occasions) && length(stated) > 0 &&
      length(ids) > 0
  )
  session$vertices <- layout$vertices
  session$shape <- if (settings$search) detector_type(settings[["detector"]])$geometry
  session$occasion_dates <- calendar$dates
  session$runs <- layout$varying
  session
}

check_placeholders <- function(records, label, none) {
  placeholder <- records$columns$placeholder
  animal <- records$columns$animal
  if (!all(placeholder)) {
    refuse_rows(
      records, which(placeholder),
      sprintf("Session %s has detections, but is also marked as empty.", quoted(label)),
      sprintf("animal %s", quoted(none)),
      "Remove the row, or change `none` if this is a real animal. `occasions` sets the length."
    )
  }
  suspect <- "^(9{3,}|-[0-9]+|0+|none|nil|null|dummy|empty|nocapt.*)$"
  if (length(animal) == 1 && !placeholder && grepl(suspect, lower_case(animal))) {
    warn_rows(
      records, 1L,
      sprintf("The only animal of session %s looks like a placeholder.", quoted(label)),
      sprintf("%s is counted as a real animal", quoted(animal)),
      sprintf("If it marks a session with no detections, give `none = %s`.", quoted(animal))
    )
  }
}

warn_late_start <- function(occasion, label) {
  empty <- min(occasion) - 1
  if (length(occasion) >= 10 && empty >= max(10, max(occasion) / 2)) {
    warn_plain(
      sprintf("Session %s is taken to begin with %d occasions that caught nothing.", quoted(label),
              empty),
      i = "Count occasions from 1, and not as years or days of the year. If they do, give `effort`."
    )
  }
}

session_effort <- function(records, layout, occasions, label) {
  occasion <- records$columns$occasion
  effort <- layout$effort
  attributes(effort)[c("days", "hour")] <- NULL
  if (!is.null(occasions)) {
    check_whole(occasions, upper = most_occasions, arg = "occasions", call = records$call)
  }
  if (is.null(effort %||% occasions)) {
    if (length(occasion) == 0) {
      abort_plain(
        sprintf("Session %s has no captures and no effort, so its length is unknown.",
                quoted(label)),
        i = "Give its number of occasions in `occasions`.", call = records$call
      )
    }
    warn_late_start(occasion, label)
  }
  effort <- effort %||% matrix(1, length(layout$id), occasions %||% max(occasion))
  if (!is.null(occasions) && occasions != ncol(effort)) {
    abort_plain(
      sprintf("`occasions` is %d, but the effort of session %s covers %d.", occasions,
              quoted(label), ncol(effort)),
      i = "Leave `occasions` out, or correct the effort.", call = records$call
    )
  }
  bad <- which(occasion > ncol(effort))
  refuse_rows(
    records, bad,
    sprintf("Session %s ends with occasion %d, but has later captures.", quoted(label),
            ncol(effort)),
    sprintf("occasion %d", occasion[bad]),
    c(
      if (is.null(layout$effort)) "Correct the occasion, or raise `occasions`." else
        sprintf("Correct the occasion, or give effort for every occasion of %s.", layout$source),
      if (length(layout$usage_names) == 1) {
        sprintf("Column %s was read as the effort of one occasion.", quoted(layout$usage_names))
      }
    )
  )
  effort
}

# The row of `layout` at which each record was made.
locate_records <- function(records, layout, settings) {
  columns <- records$columns
  row <- NULL
  if (has_columns(records, "detector")) {
    row <- positions(columns$detector, layout$id)
    bad <- which(is.na(row))
    refuse_rows(
      records, bad, sprintf("Some captures are at detectors that %s does not list.", layout$source),
      sprintf("detector %s", quoted(columns$detector[bad])),
      c(
        did_you_mean(columns$detector[bad[1]], layout$id),
        "Correct the id, or add the detector. Ids are text, so \"07\" is not \"7\"."
      )
    )
  } else if (!settings$search) {
    places <- place_key(layout$x, layout$y)
    found <- place_key(columns$x, columns$y)
    row <- match(found, places)
    bad <- which(is.na(row) | found %in% places[duplicated(places)])
    refuse_rows(
      records, bad, sprintf("Each capture must be at exactly one detector of %s.", layout$source),
      sprintf("%s at x = %.10g, y = %.10g", ifelse(is.na(row[bad]), "none is", "several are"),
              Re(found[bad]), Im(found[bad])),
      "Give the detector's exact coordinates, or its id in a column `detector`."
    )
  }
  if (settings$search) locate_finds(records, row, layout, settings[["detector"]]) else row
}

place_key <- function(x, y) {
  complex(real = round(x, 3), imaginary = round(y, 3))
}

# A detector with no effort can catch nothing, so either the record or the effort is wrong.
active_records <- function(records, active, layout, settings) {
  columns <- records$columns
  bad <- which(!active)
  details <- sprintf(
    "animal %s at %s on %s", quoted(columns$animal[bad]), quoted(layout$id[columns$detector[bad]]),
    if (settings$dated) format_day(columns$date[bad]) else paste("occasion", columns$occasion[bad])
  )
  problem <- if (settings$dated) "on a day when their detector was not deployed" else
    "at a detector with zero effort"
  if (!settings$drop_inactive) {
    refuse_rows(
      records, bad, sprintf("Some captures %s %s.", if (settings$dated) "fall" else "are", problem),
      details,
      c(sprintf("Correct the capture, or the %s %s.",
                if (is.null(layout$deployments)) "effort for" else "start and end in",
                layout$source),
        "To leave these captures out, give `drop_inactive = TRUE`.")
    )
  } else if (length(bad) > 0) {
    inform_plain(sprintf("Left out %s %s.", counted(length(bad), "capture"), problem),
                 row_bullets(records, bad, details))
  }
  table_rows(records, which(active))
}

# The records are sorted by animal and occasion.
check_losses <- function(records) {
  columns <- records$columns
  lost <- which(columns$lost)
  last <- columns$occasion[lost][match(columns$animal, columns$animal[lost])]
  bad <- which(columns$occasion > last)
  refuse_rows(
    records, bad, "Some animals are recorded after they were lost on capture.",
    sprintf("%s on occasion %d, lost on occasion %d", quoted(columns$id[bad]),
            columns$occasion[bad], last[bad]),
    "Correct the id or the occasion. A negative occasion means that the animal was not released."
  )
}
