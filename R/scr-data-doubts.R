# Warnings for input that can be read, but probably does not mean what it is read as.

# Effort under a name that is not known would otherwise be taken as 1 without a word.
warn_unread_effort <- function(table, covariates, settings) {
  after_slash <- if (!is.null(table$before_slash)) setdiff(names(covariates), table$before_slash)
  names <- setdiff(names(covariates), c(declared_columns(settings), after_slash))
  likely <- c(
    if (has_columns(table, "start", "end")) table$headers[c("start", "end")],
    if (!isTRUE(table$positional)) names[names_occasions(names)],
    if (!isTRUE(table$positional)) names[effort_columns(names)],
    names[grepl("effort|usage|trap.?(night|day)|operat", lower_case(names))]
  )
  if (length(likely) > 0) {
    warn_plain(
      sprintf("Effort is taken as 1 throughout, although %s has %s.", table$source,
              listed(quoted(unique(likely)))),
      i = "If these give effort, name them effort1, effort2 and so on, or list them in `columns`.",
      i = "If not, give `columns = c(effort = NA)`.",
      i = if (has_columns(table, "start", "end")) {
        "Deployment dates are used only with captures that have a date and no occasion."
      }
    )
  }
}

# Whether each header is one of a run of dates or numbered periods, such as 01-Mar or week3.
names_occasions <- function(names) {
  keys <- header_key(names)
  month <- sprintf("(%s)", paste(lower_case(c(month.abb, month.name)), collapse = "|"))
  date <- sprintf("^x?([0-9]{6,8}|[0-9]{1,2}%1$s[0-9]*|%1$s[0-9]{1,2})$", month)
  period <- "^(week|wk|visit|check|survey|period|interval|round)[0-9]+$"
  clear <- grepl(date, keys) | grepl(period, keys)
  # Bare numbers and letters also name covariates, so it takes more of them.
  bare <- grepl("^[xvdostw]?[0-9]+$", keys)
  (clear & sum(clear) > 1) | (bare & sum(bare) > 2)
}

# Camera tables often list breakdowns, or the days really worked, beside the start and end.
warn_unread_stoppages <- function(table, covariates) {
  keys <- header_key(names(covariates))
  likely <- grepl("problem|malfunction|inactive|downtime|effort", keys) |
    keys %in% setdiff(effort_synonyms, c("days", "nights"))
  likely <- likely & !vapply(covariates, function(values) all(is.na(values)), NA)
  if (any(likely)) {
    warn_plain(
      sprintf("Effort is every day from start to end, although %s has %s.", table$source,
              listed(quoted(names(covariates)[likely]))),
      i = "Where a detector stopped, give it one row for each period in which it ran.",
      i = "If the dates are already right, give `columns = c(effort = NA)`."
    )
  }
}

# For columns that should hold one value throughout. `problem` has a %s for the column's name.
warn_several_values <- function(table, covariates, keys, problem, remedy) {
  for (name in names(covariates)[header_key(names(covariates)) %in% keys]) {
    values <- covariates[[name]]
    firsts <- which(!is.na(values) & !duplicated(values))
    warn_rows(
      table, firsts[-1], sprintf(problem, quoted(name)),
      sprintf("%s, but first %s", quoted(values[firsts[-1]]), quoted(values[firsts[1]])), remedy
    )
  }
}

# Zones matter only to eastings and northings.
warn_several_zones <- function(table, covariates) {
  if (is.null(table$crs) && !header_key(table$headers[["x"]]) %in% column_synonyms$x[[3]]) {
    warn_several_values(
      table, covariates, "utmzone", "Column %s has several zones, but all places share one plane.",
      "Convert eastings and northings to one zone. If that is done, remove the column."
    )
  }
}

# Names that could as well mean something else, where the choice changes the likelihood.
report_guessed_roles <- function(table, columns) {
  headers <- table$headers[setdiff(names(table$headers), names(columns))]
  if (!header_key(headers["count"]) %in% c("count", NA)) {
    inform_plain(
      sprintf("Took column %s of %s as the number of detections in each row.",
              quoted(headers[["count"]]), table$source),
      i = "If each row is one detection, give `columns = c(count = NA)`."
    )
  }
  if (!header_key(headers["animal"]) %in% c(column_synonyms$animal[[3]], "id", "name")) {
    return(invisible())
  }
  animal <- match(table$columns$animal, table$columns$animal)
  groups_otherwise <- function(values) !anyNA(values) && !identical(match(values, values), animal)
  keys <- header_key(names(table$covariates))
  rivals <- Filter(groups_otherwise,
                   table$covariates[keys %in% "name" | grepl("^(pit|ear)?tag", keys)])
  if (length(rivals) > 0) {
    inform_plain(
      sprintf("Took column %s of %s as the animal, although %s groups the rows differently.",
              quoted(headers[["animal"]]), table$source, quoted(names(rivals)[1])),
      i = sprintf("If that is the animal, give `columns = c(animal = %s)`.",
                  quoted(names(rivals)[1]))
    )
  }
}
