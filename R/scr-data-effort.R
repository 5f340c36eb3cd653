# Which columns of a detector table are effort, and which are covariates that change by occasion.

effort_synonyms <- c(
  "effort", "usage", "trapdays", "trapnights", "cameradays", "cameranights", "daysactive",
  "activedays", "nights", "days"
)

# Moves each table's effort out of its covariates into `usage`, one column for each occasion, and
# names its `runs`. `tables` are already split by session.
with_usage <- function(tables, captures, settings) {
  # The last occasion with a capture in the sessions that each table serves.
  occasion <- captures$columns[["occasion"]]
  last <- if (is.null(names(tables)) || !has_columns(captures, "session", "occasion")) {
    rep(max(occasion, 0, na.rm = TRUE), length(tables))
  } else {
    vapply(split(occasion, factor(as_labels(captures$columns$session), names(tables))), max, 0, 0)
  }
  tables <- Map(function(table, last) {
    table <- with_runs(without_slash(table), settings)
    if (is.null(settings$effort) && !settings$dated && !isTRUE(table$positional)) {
      with_found_usage(table, last, settings)
    } else {
      table
    }
  }, tables, last)
  if (settings$dated || !is.null(settings$effort)) {
    return(tables)
  }
  guessed <- Filter(function(table) length(table$effort_guess) > 0, tables)
  lines <- unique(vapply(guessed, function(table) {
    sprintf("%s: %s.", table$source, listed(quoted(table$effort_guess), 3))
  }, ""))
  if (length(lines) > 0) {
    inform_plain(
      "Took these columns as effort:", bullets(lines),
      i = "If they are not, name the effort in `columns`, or give `columns = c(effort = NA)`."
    )
  }
  with_effort_styles(tables, last, settings)
}

# secr and oSCR put a / between effort and covariates. It may have a column of its own, or be
# joined to the first covariate. `before_slash` names the columns on its left.
without_slash <- function(table) {
  if (isTRUE(table$positional) || isTRUE(table$is_part)) {
    return(table)
  }
  columns <- table$covariates
  is_slash <- function(values, name) {
    text <- if (is.character(values) || is.factor(values)) trim_blanks(unique(as_labels(values)))
    (any(startsWith(c(text, ""), "/"), na.rm = TRUE) &&
       all(grepl("^/[^/]*$", text) | is.na(text))) ||
      (name == "/" && all(is.na(values)))
  }
  at <- Position(isTRUE, Map(is_slash, columns, names(columns)))
  if (is.na(at)) {
    return(table)
  }
  table$before_slash <- names(columns)[seq_len(at - 1)]
  rest <- trim_blanks(sub("/", "", as_labels(columns[[at]]), fixed = TRUE))
  rest[!nzchar(rest)] <- NA
  table$covariates[[at]] <- if (!all(is.na(rest))) {
    if (isTRUE(table$from_file)) rest else utils::type.convert(rest, as.is = TRUE)
  }
  table
}

declared_columns <- function(settings) {
  given <- rapply(list(settings$varying_covariates), function(x) if (!is.matrix(x)) x, "character",
                  how = "unlist")
  as.character(given)
}

# After the slash, oSCR writes a covariate that changes by occasion as day.1, day.2 and so on.
with_runs <- function(table, settings) {
  if (is.null(table$before_slash) && !isTRUE(table$positional)) {
    return(table)
  }
  taken <- c(table$before_slash, declared_columns(settings), settings$columns)
  names <- grep("^.+[.][0-9]+$", setdiff(names(table$covariates), taken), value = TRUE)
  runs <- split(names, factor(sub("[.][0-9]+$", "", names), unique(sub("[.][0-9]+$", "", names))))
  runs <- Map(function(run, stem) {
    ordered <- paste0(stem, ".", seq_along(run))
    if (length(run) > 1 && setequal(run, ordered)) without_empty_tail(table, ordered)
  }, runs, names(runs))
  free <- !names(runs) %in% c(names(table$covariates), names(settings$varying_covariates))
  table$runs <- runs[lengths(runs) > 0 & free]
  table
}

# In a table of several sessions, a short one leaves the last columns empty.
without_empty_tail <- function(table, names) {
  if (!has_columns(table, "session")) {
    return(names)
  }
  filled <- vapply(table$covariates[names], function(values) !all(is.na(values)), NA)
  names[seq_along(names) <= max(which(filled), 1)]
}

# Positions of the columns among `names` that are named like effort, in occasion order.
effort_columns <- function(names) {
  keys <- header_key(names)
  stem <- sub("[0-9]+$", "", keys)
  numbered <- stem != keys & stem %in% c(effort_synonyms, "occasion", "occ", "night", "day", "")
  numbered <- which(numbered & (nzchar(stem) | "1" %in% keys))
  # Beside effort1 and effort2, day1 and day2 are something else.
  if (any(stem[numbered] %in% c("effort", "usage"))) {
    numbered <- numbered[stem[numbered] %in% c("effort", "usage")]
  }
  if (length(numbered) > 0) {
    return(numbered[order(as.numeric(sub("^[a-z]*", "", keys[numbered])))])
  }
  if ("effort" %in% keys) which(keys == "effort") else which(keys %in% effort_synonyms)
}

with_found_usage <- function(table, last, settings) {
  chosen <- named_columns(settings$columns, "effort")
  names <- names(table$covariates)
  found <- names[stats::na.omit(match(lower_case(chosen), lower_case(names)))]
  if (length(chosen) == 0) {
    found <- guessed_effort(table, last, settings)
    if (!all(grepl("^(effort|usage)[0-9]*$", header_key(found)))) {
      table$effort_guess <- found
    }
  }
  if (length(found) == 0 && settings$effort_style != "auto") {
    abort_plain(
      sprintf("`effort` is \"%s\", but %s has no effort column.", settings$effort_style,
              table$source),
      i = "Name it with `columns = c(effort = \"its name\")`, or leave `effort` out.",
      call = table$call
    )
  }
  if (length(found) > 0) {
    table$usage <- table$covariates[without_empty_tail(table, found)]
    table$covariates[found] <- NULL
  }
  # Under a header, several effort columns can only be numbers, but one may be a string of 0 and 1.
  usage <- table[["usage"]]
  is_string <- length(usage) == 1 && !is.numeric(usage[[1]]) &&
    all(grepl("^[0-9]+$|^[0-9. ]+ [0-9.]+$", as_labels(usage[[1]])))
  if (is_string || (length(usage) > 0 && settings$effort_style == "binary")) {
    table$usage_text <- gsub(" +", " ", do.call(paste, lapply(unname(usage), as_labels)))
    table$usage_header <- names(usage)
  }
  table
}

# The names of the effort columns, when the call does not give them.
guessed_effort <- function(table, last, settings) {
  names <- setdiff(table$before_slash %||% names(table$covariates), declared_columns(settings))
  found <- names[effort_columns(names)]
  numbers <- function(names) {
    columns <- lapply(table$covariates[names], function(values) {
      suppressWarnings(as.numeric(if (is.logical(values)) values else as_labels(values)))
    })
    matrix(as.numeric(unlist(columns)), length(table$rows))
  }
  if (!is.null(table$before_slash) && length(found) == 0) {
    return(names[colSums(!is.na(numbers(names))) > 0 | length(names) == 1])
  }
  if (length(found) == 0) {
    found <- names[names_occasions(names)]
    is_operation <- length(found) >= last && all(numbers(found) %in% 0:1)
    return(if (is_operation && fits_occasions(found, settings)) found else character())
  }
  if (!is.null(table$before_slash) || grepl("^(effort|usage)", header_key(found[1]))) {
    return(check_effort_numbering(table, found))
  }
  is_other <- looks_like_dates(found, numbers(found)) || !fits_occasions(found, settings)
  if (is_other) character() else check_effort_numbering(table, found)
}

fits_occasions <- function(found, settings) {
  is.null(settings$occasions) || length(found) %in% unlist(settings$occasions)
}

# day1, day2 and day3 that rise at every detector say when it was checked, and not for how long.
looks_like_dates <- function(names, values) {
  size <- ncol(values)
  size > 1 && grepl("^(day|night)[0-9]", header_key(names[1])) &&
    (any(values < 0, na.rm = TRUE) || isTRUE(all(values[, -1] > values[, -size])))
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
  names
}

effort_numbers <- function(columns, table) {
  remedy <- "Write 0 where the detector was not in use."
  if (!isTRUE(table$is_matrix)) {
    columns <- Map(finite_numbers, columns, list(table), names(columns), remedy)
  }
  effort <- matrix(as.numeric(unlist(columns, use.names = FALSE)), nrow = length(table$rows))
  wrong <- !is.finite(effort) | effort < 0
  bad <- which(rowSums(wrong) > 0)
  occasion <- if (length(bad) > 0) max.col(wrong[bad, , drop = FALSE], "first")
  refuse_rows(
    table, bad, "Effort must be a number, zero or more.",
    sprintf("it is %s on occasion %d", effort[cbind(bad, occasion)], occasion), remedy
  )
  effort
}
