# Mark-resight. A session with sighting occasions says which occasions are `marking` ones. It may
# have a `sighting_detector` that differs from the survey's, matrices of `unmarked` and
# `unidentified` sightings by detector and occasion, and the number of animals `marked` beforehand.

sighting_kinds <- c("unmarked", "unidentified")

has_sightings <- function(data) {
  any(vapply(data$sessions, function(session) !is.null(session$marking), NA))
}

has_marks <- function(data) {
  has_sightings(data) || has_collars(data)
}

has_unidentified <- function(data) {
  any(vapply(data$sessions, function(session) !is.null(session$unidentified), NA))
}

is_premarked <- function(session) {
  !is.null(session$marking) && !any(session$marking)
}

is_marking_occasion <- function(session) {
  session$marking %||% rep(TRUE, ncol(session$effort))
}

sighting_type <- function(session, data) {
  detector_type(session$sighting_detector %||% data$detector)
}

# Whether each occasion of the session marks animals, or NULL if all do.
marking_occasions <- function(settings, label, size) {
  given <- by_session(settings$marking, label, "marking", settings$call)[[1]]
  if (is.null(given)) {
    return(NULL)
  }
  is_flags <- is.logical(given) ||
    (is.numeric(given) && all(given %in% 0:1) && (length(given) > 1 || isTRUE(given == 0)))
  fits <- if (is_flags) length(given) %in% c(1, size) && !anyNA(given) else
    is.numeric(given) && all(given %in% seq_len(size))
  if (!fits) {
    abort_plain(
      sprintf("`marking` must say which of the %s of session %s mark animals.",
              counted(size, "occasion"), quoted(label)),
      i = "Give their numbers, TRUE or FALSE for each, or FALSE if all marks were put on before.",
      call = settings$call
    )
  }
  flags <- if (is_flags) rep_len(as.logical(given), size) else seq_len(size) %in% given
  if (!all(flags)) flags
}

sighting_detector <- function(settings, label) {
  call <- settings$call
  given <- by_session(settings$sighting_detector, label, "sighting_detector", call)[[1]]
  type <- detector_type(settings[["detector"]])
  if (type$is_search || type$competition || type$has_signals) {
    abort_input(c("Sighting occasions cannot go with {.val {settings[['detector']]}} detectors.",
                  i = "Mark animals at traps, or at {.val proximity} or {.val count} detectors."),
                call = call)
  }
  if (is.null(given) && type$exclusive) {
    abort_input(c(
      "Sighting occasions need a {.arg sighting_detector}, since traps sight nothing.",
      i = "Give {.val count} if each sighting is recorded, or {.val proximity} if only whether
           there was one."
    ), call = call)
  }
  name <- given %||% settings[["detector"]]
  check_choice(name, c("proximity", "count"), "sighting_detector", call)
  name
}

# As session_captures(), with each occasion's own type of detector.
marked_captures <- function(records, layout, label, size, settings) {
  marking <- marking_occasions(settings, label, size)
  if (is.null(marking)) {
    return(session_captures(records, layout, settings))
  }
  columns <- records$columns
  marks <- marking[columns$occasion]
  first <- columns$occasion[marks][match(columns$animal, columns$animal[marks])]
  bad <- which(any(marking) & !marks & (is.na(first) | columns$occasion < first))
  refuse_rows(
    records, bad, "Some animals are identified in a sighting before they were marked.",
    sprintf("%s on occasion %d, %s", quoted(columns$id[bad]), columns$occasion[bad],
            ifelse(is.na(first[bad]), "and never marked", paste("marked on", first[bad]))),
    "Correct the id, the occasion or `marking`. A sighting without a mark belongs in `unmarked`."
  )
  sighting <- replace(settings, "detector", sighting_detector(settings, label))
  part <- function(rows, settings) session_captures(table_rows(records, rows), layout, settings)
  both <- list(part(which(marks), settings), part(which(!marks), sighting))
  do.call(new_scr_captures, stack_columns(both))
}

with_sightings <- function(survey, settings) {
  call <- settings$call
  arguments <- c(sighting_kinds, "sighting_detector", "marked")
  given <- names(Filter(Negate(is.null), settings[arguments]))
  labels <- names(survey$sessions)
  for (i in seq_along(labels)[!is.null(settings$marking)]) {
    survey$sessions[[i]] <- with_marking(survey$sessions[[i]], labels[i], settings)
  }
  if (length(given) > 0 && !has_sightings(survey)) {
    abort_input(c(
      "{.arg {given[1]}} is not used, because the survey has no sighting occasions.",
      i = "Say which occasions mark animals in {.arg marking}, or give {.code marking = FALSE}."
    ), call = call)
  }
  for (kind in intersect(given, sighting_kinds)) {
    tables <- sighting_tables(settings[[kind]], kind, labels, settings)
    survey$sessions <- Map(function(session, table) {
      session[[kind]] <- if (!is.null(table)) {
        sighting_counts(table, kind, session, survey, settings)
      }
      session
    }, survey$sessions, tables)
  }
  survey
}

with_marking <- function(session, label, settings) {
  call <- settings$call
  session$marking <- marking_occasions(settings, label, ncol(session$effort))
  type <- if (!is.null(session$marking)) sighting_detector(settings, label)
  session$sighting_detector <- if (!identical(type, settings[["detector"]])) type
  given <- settings$marked
  marked <- by_session(if (rlang::is_named(given)) as.list(given) else given, label, "marked",
                       call)[[1]]
  if (!is.null(marked)) {
    if (!is_premarked(session)) {
      abort_input(c("{.arg marked} is used only where no occasion marks animals.",
                    i = "Remove it, or give {.code marking = FALSE}."), call = call)
    }
    check_whole(marked, max(nrow(session$animals), 1), 1e7, "marked", call)
    session$marked <- as.numeric(marked)
  }
  session
}

# By session: a table with a row for each sighting or count, a matrix, or NULL.
sighting_tables <- function(given, kind, labels, settings) {
  call <- settings$call
  as_table <- function(x) {
    if (rlang::is_string(x)) {
      return(assign_roles(read_table_file(x, "sightings", settings, kind), "sightings",
                          settings$columns))
    }
    table <- if (is.data.frame(x)) {
      assign_roles(frame_table(x, kind, call), "sightings", settings$columns)
    }
    is_long <- !is.null(table) && any(c("occasion", "date") %in% names(table$columns))
    if (is_long) table else if (!is.null(x)) as.matrix(x)
  }
  if (is_session_list(given)) {
    return(lapply(by_session(given, labels, kind, call), as_table))
  }
  table <- as_table(given)
  if (is.matrix(table) || !has_columns(table, "session")) {
    if (length(labels) > 1) {
      abort_input(c("With several sessions, {.arg {kind}} must say which each sighting is in.",
                    i = "Give it a {.field session} column, or give a list named by session."),
                  call = call)
    }
    return(list(table))
  }
  session <- label_column(table, "session")
  bad <- which(!session %in% labels)
  refuse_rows(table, bad, "Some sightings are in a session that the survey lacks.",
              sprintf("session %s", quoted(session[bad])), "Correct the label.")
  lapply(labels, function(label) table_rows(table, which(session == label)))
}

# A table with the row of each `detector`, the `occasion` and the `count`.
listed_sightings <- function(table, session, settings) {
  require_columns(table, "detector")
  ids <- label_column(table, "detector")
  detector <- match(ids, session$detectors$detector)
  bad <- which(is.na(detector))
  refuse_rows(table, bad, "Some sightings are at detectors that their session lacks.",
              sprintf("detector %s", quoted(ids[bad])), "Correct the id, or add the detector.")
  dates <- session$occasion_dates
  occasion <- if (is.null(dates) || !has_columns(table, "date")) {
    require_columns(table, "occasion")
    whole_numbers(table, "occasion", 1L, ncol(session$effort), "Correct the occasion.")
  } else {
    days <- with_days(table, "date", settings$date_order)$columns$date
    bad <- which(days < min(dates[[1]]) | days > max(dates[[2]]))
    refuse_rows(table, bad, "Some sightings fall outside their session.", format_day(days[bad]),
                "Correct the date, or remove the row.")
    findInterval(days, as.numeric(dates[[1]]))
  }
  count <- if (!has_columns(table, "count")) rep(1, length(ids)) else
    whole_numbers(table, "count", 0L, 1000000L, "Correct the count.")
  table$columns <- list(detector = detector, occasion = occasion, count = count)
  table
}

# The same from a matrix, which may leave out the marking occasions.
matrix_sightings <- function(counts, kind, session, call) {
  size <- dim(session$effort)
  sighting <- which(!is_marking_occasion(session))
  occasions <- if (ncol(counts) == length(sighting)) sighting else seq_len(size[2])
  rows <- match(rownames(counts), session$detectors$detector)
  rows <- if (is.null(rownames(counts))) seq_len(size[1]) else rows
  fits <- (is.numeric(counts) || is.logical(counts)) && setequal(rows, seq_len(size[1])) &&
    identical(dim(counts), c(size[1], length(occasions)))
  if (!fits) {
    abort_plain(
      sprintf("`%s` must be a matrix of counts, with %s and %s.", kind, counted(size[1], "row"),
              counted(size[2], "column")),
      i = "Give a column for each occasion, and a row for each detector, unnamed or with its id.",
      i = "Or give a data frame with the `detector` and `occasion` of each sighting.", call = call
    )
  }
  counts[is.na(counts) & session$effort[rows, occasions] == 0] <- 0
  at <- which(is.na(counts) | counts != 0)
  table <- new_table(
    list(detector = rows[row(counts)[at]], occasion = occasions[col(counts)[at]],
         count = counts[at]),
    sprintf("`%s`", kind), call, sprintf("%d, column %d", row(counts)[at], col(counts)[at])
  )
  table$columns$count <- whole_numbers(table, "count", 0L, 1000000L, "Correct the count.")
  table
}

# A matrix of detectors by occasions, or NULL for a session with no sighting occasions.
sighting_counts <- function(given, kind, session, survey, settings) {
  table <- if (is.matrix(given)) matrix_sightings(given, kind, session, settings$call) else
    listed_sightings(given, session, settings)
  table <- table_rows(table, which(table$columns$count > 0))
  columns <- table$columns
  slot <- columns$detector + nrow(session$effort) * (columns$occasion - 1)
  marking <- is_marking_occasion(session)
  where <- function(bad) {
    sprintf("%s on occasion %d", quoted(session$detectors$detector[columns$detector[bad]]),
            columns$occasion[bad])
  }
  first_mark <- if (any(marking)) min(session$captures$occasion, Inf) else 0
  faults <- list(
    "on a marking occasion" = marking[columns$occasion],
    "at a detector with zero effort" = session$effort[slot] == 0,
    "before any animal was marked" = kind == "unidentified" & columns$occasion < first_mark
  )
  for (fault in names(faults)) {
    bad <- which(faults[[fault]])
    refuse_rows(table, bad, sprintf("Some %s sightings are %s.", kind, fault), where(bad),
                "Correct the sighting, the effort or `marking`.")
  }
  if (all(marking)) {
    return(NULL)
  }
  counts <- array(group_sums(columns$count, slot, length(session$effort)), dim(session$effort))
  if (sighting_type(session, survey)$counts || all(counts <= 1)) {
    return(counts)
  }
  inform_plain(sprintf("Repeated %s sightings at a detector on one occasion count once.", kind),
               i = "If every sighting was recorded, give `sighting_detector = \"count\"`.")
  pmin(counts, 1)
}
