# Several tables of captures become one, and unnamed tables of detectors or effort find their
# sessions.

# sapply() and fs name paths by themselves, and those names are not sessions.
without_path_names <- function(x) {
  if (identical(names(x), unname(unlist(Filter(rlang::is_string, x))))) unname(x) else x
}

# `tables` are typed. Their names, if any, are sessions. `part` numbers the table of each row.
stack_captures <- function(tables, settings) {
  if (!is.null(names(tables)) && !rlang::is_named(tables)) {
    check_session_names(tables, "captures", settings$call)
  }
  for (i in seq_along(names(tables))) {
    table <- tables[[i]]
    own <- if (has_columns(table, "session")) unique(label_column(table, "session"))
    if (length(own) > 1) {
      refuse_table(table, sprintf("is named as session %s, but holds sessions %s.",
                                  quoted(names(tables)[i]), listed_names(own)),
                   i = "Remove the names of `captures`, or split the table.")
    }
    tables[[i]]$columns$session <- rep(names(tables)[i], length(table$rows))
  }
  if (length(tables) == 1) {
    return(tables[[1]])
  }
  check_capture_tables(tables)
  sizes <- lengths(lapply(tables, `[[`, "rows"))
  stacked <- new_table(
    stack_uneven(lapply(tables, `[[`, "columns"), sizes), "`captures`", settings$call,
    unlist(lapply(tables, `[[`, "rows"), use.names = FALSE), tables[[1]]$unit
  )
  stacked$covariates <- stack_uneven(lapply(tables, `[[`, "covariates"), sizes)
  stacked$row_sources <- rep(unname(vapply(tables, `[[`, "", "source")), sizes)
  stacked$headers <- tables[[1]]$headers
  stacked$part <- rep(seq_along(tables), sizes)
  if (is.null(names(tables)) && !settings$dated) check_shared_occasions(stacked)
  stacked
}

# Joins columns by name, in any letter case. A column that a part lacks is missing there.
stack_uneven <- function(parts, sizes) {
  names <- unlist(lapply(unname(parts), names))
  names <- names[!duplicated(lower_case(names)) | names %in% names(parts[[1]])]
  lapply(stats::setNames(nm = unique(names)), function(name) {
    columns <- lapply(unname(parts), function(part) {
      part[[name]] %||% part[match(lower_case(name), lower_case(names(part)))][[1]]
    })
    known <- Filter(function(values) !all(is.na(values)), columns)
    blank <- c(known, Filter(Negate(is.null), columns))[[1]][NA_integer_]
    columns <- Map(function(v, size) if (all(is.na(v))) rep(blank, size) else v, columns, sizes)
    is_alike <- length(unique(lapply(known, class))) <= 1 || all(vapply(known, is.numeric, NA))
    do.call(c, unname(if (is_alike) columns else lapply(columns, as_labels)))
  })
}

check_capture_tables <- function(tables) {
  sources <- vapply(tables, `[[`, "", "source")
  for (role in c("session", "detector")) {
    has <- vapply(tables, has_columns, NA, role)
    if (any(has) && !all(has)) {
      refuse_table(tables[has][[1]],
                   sprintf("has a column for the %s, but %s has none.", role, sources[!has][1]),
                   i = "Give every table of `captures` the same columns.")
    }
  }
  columns <- lapply(unname(tables), `[[`, "columns")
  again <- which(duplicated(columns) & lengths(lapply(tables, `[[`, "rows")) > 0)
  if (length(again) > 0) {
    refuse_table(tables[[again[1]]], "repeats the records of an earlier table.",
                 i = "Give each once. If they are different sessions, name them by session.")
  }
}

# Two years that both count occasions from 1, and do not say which year they are, would merge.
check_shared_occasions <- function(stacked) {
  slot <- row_ids(stacked$columns[intersect(c("session", "occasion"), names(stacked$columns))])
  first <- match(slot, slot)
  bad <- which(stacked$part != stacked$part[first])
  bad <- bad[!duplicated(stacked$part[bad])]
  details <- sprintf("occasion %d, which %s also has", stacked$columns$occasion[bad],
                     stacked$row_sources[first[bad]])
  remedy <- "Name each by its session, as in `c(a = , b = )`. Parts of one session share a name."
  if (has_columns(stacked, "session")) {
    warn_rows(stacked, bad, "Some tables of `captures` give the same session, and were pooled.",
              details, remedy)
  } else {
    refuse_rows(stacked, bad, "It is not clear whether the tables of `captures` are one session.",
                details, remedy)
  }
}

# Names several unnamed `tables` by session, where something settles it, and says so. `companions`
# are the sessions of another list that the call gave in step with this one.
name_by_session <- function(tables, records, arg, companions = NULL) {
  if (length(tables) < 2 || !is.null(names(tables))) {
    return(tables)
  }
  session <- if (has_columns(records, "session")) label_column(records, "session")
  labels <- unique(session)
  in_step <- unlist(lapply(split(session, records$part %||% integer(length(session))), unique))
  guesses <- list(
    "by their file names" = labels_in_files(tables, labels),
    "by the ids of their detectors" = labels_by_detectors(tables, records, session),
    "in the order of `detectors`" = companions,
    "in the order of `captures`" = if (length(in_step) == max(records$part, 0)) unname(in_step),
    "by number" = if (length(labels) > 1 && all(labels %in% seq_along(tables))) {
      as.character(seq_along(tables))
    }
  )
  fits <- vapply(guesses, function(guess) {
    length(guess) == length(tables) && !anyNA(guess) && !anyDuplicated(guess)
  }, NA)
  if (!any(fits)) check_session_names(tables, arg, records$call)
  names(tables) <- guesses[fits][[1]]
  inform_plain(
    sprintf("Matched `%s` to the sessions %s:", arg, names(guesses)[fits][1]),
    pairing_bullets(names(tables), vapply(tables, function(t) t[["file"]] %||% t$source, "")),
    i = sprintf("If that is wrong, name `%s` by session.", arg)
  )
  tables
}

# traps_2019.txt is of session 2019, and traps_12.txt is not of session 1.
labels_in_files <- function(tables, labels) {
  words <- function(text) {
    text <- gsub("(?<=[0-9])(?=\\p{L})|(?<=\\p{L})(?=[0-9])", " ", lower_case(text), perl = TRUE)
    paste0(" ", gsub("[^\\p{L}0-9]+", " ", text, perl = TRUE), " ")
  }
  vapply(tables, function(table) {
    file <- words(sub("[.][^.]*$", "", table[["file"]] %||% ""))
    found <- labels[stringi::stri_detect_fixed(file, words(labels))]
    if (length(found) == 1) found else NA_character_
  }, "")
}

# Each table serves the one session whose captures are all at its detectors.
labels_by_detectors <- function(tables, records, session) {
  if (!has_columns(records, "detector") || length(session) == 0) {
    return(NULL)
  }
  used <- lapply(split(records$columns$detector, session), function(id) unique(id[!is.na(id)]))
  vapply(tables, function(table) {
    own <- as_labels(table$columns[["detector"]])
    found <- names(used)[vapply(used, function(id) length(id) > 0 && all(id %in% own), NA)]
    if (length(found) == 1) found else NA_character_
  }, "")
}
