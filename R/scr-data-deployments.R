# Dated records, and the days on which detectors ran, become sessions, occasions and effort.

# The names of the columns that begin and end each stoppage, such as camtrapR's Problem1_from.
stoppage_columns <- function(table) {
  names <- names(table$covariates)
  parts <- stringi::stri_match_first_regex(
    header_key(names),
    "^((?:problem|malfunction|inactive|downtime)[0-9]*)(?:(from|start|begin)|to|end)(?:date)?$"
  )
  from <- which(!is.na(parts[, 3]))
  to <- which(!is.na(parts[, 1]) & is.na(parts[, 3]))
  to <- to[match(parts[from, 2], parts[to, 2])]
  list(from = names[from[!is.na(to)]], to = names[to[!is.na(to)]])
}

with_deployment_days <- function(table, settings) {
  require_columns(table, c("start", "end"), paste(
    "Dated captures need the first and last day of each deployment, in columns `start` and `end`.",
    "Name others with `columns`, or give `effort` with a column for each date."
  ))
  stops <- unlist(stoppage_columns(table), use.names = FALSE)
  table$columns[stops] <- table$covariates[stops]
  table <- with_days(table, c("start", "end", stops), settings$date_order, optional = stops)
  columns <- table$columns
  bad <- which(columns$end < columns$start)
  refuse_rows(
    table, bad, "Some deployments end before they start.",
    sprintf("%s to %s", format_day(columns$start[bad]), format_day(columns$end[bad])),
    "Correct the dates, or `date_order`."
  )
  table
}

check_same_place <- function(table, id, settings) {
  columns <- table$columns
  first <- match(id, id)
  bad <- if (!settings$search) which(columns$x != columns$x[first] | columns$y != columns$y[first])
  refuse_rows(
    table, bad, "A detector must be in the same place in all its deployments.",
    sprintf("%s is elsewhere in %s %d", quoted(id[bad]), table$unit, table$rows[first[bad]]),
    "Give each place an id of its own."
  )
}

most_session_days <- function(settings) {
  most_occasions * min(settings$occasion_length %||% 1, 3)
}

# The `detector`, `start` and `end` of each distinct deployment, and their `stoppages`.
deployments <- function(table, id, settings) {
  columns <- table$columns
  span <- columns$end - min(columns$start) + 1
  bad <- which(span > most_session_days(settings))
  refuse_rows(
    table, bad,
    sprintf("The session starts on %s, and is too long.", format_day(min(columns$start))),
    sprintf("it ends on %s", format_day(columns$end[bad])),
    "Correct the dates, or divide the survey into sessions."
  )
  pairs <- stoppage_columns(table)
  kept <- first_rows(row_ids(c(list(id), columns[c("start", "end", unlist(pairs))])))
  list(
    detector = match(id, unique(id))[kept], start = columns$start[kept], end = columns$end[kept],
    stoppages = stoppages(table_rows(table, kept), pairs)
  )
}

stoppages <- function(table, pairs) {
  columns <- table$columns
  periods <- Map(function(first, last) {
    from <- columns[[first]]
    to <- columns[[last]]
    bad <- which(is.na(from) != is.na(to) | to < from | to < columns$start | from > columns$end)
    refuse_rows(
      table, bad, sprintf("%s and %s must be a period within the deployment.", first, last),
      sprintf("it is %s to %s", format_day(from[bad]), format_day(to[bad])),
      "Correct the dates. If the detector never ran again, give the last day of its deployment."
    )
    row <- which(!is.na(from))
    list(deployment = row, from = pmax(from, columns$start)[row], to = pmin(to, columns$end)[row])
  }, pairs$from, pairs$to)
  stack_columns(c(list(list(deployment = integer(), from = numeric(), to = numeric())), periods))
}

# The `detector`, `day` and `effort` of every day of work, and the `first` and `last` day.
deployed_days <- function(periods, records) {
  key <- function(who, day) complex(real = who, imaginary = day)
  each_day <- function(who, from, to) key(rep(who, to - from + 1), sequence(to - from + 1, from))
  days <- each_day(seq_along(periods$start), periods$start, periods$end)
  stops <- periods$stoppages
  if (length(stops$from) > 0) {
    # A stoppage is dated by the last picture before it, so a record shows that its day was worked.
    seen <- key(records$columns$detector, records$columns$date)
    worked <- function(day) key(periods$detector[stops$deployment], day) %in% seen
    from <- stops$from + worked(stops$from)
    to <- pmax(stops$to - worked(stops$to), from - 1)
    days <- days[!days %in% each_day(stops$deployment, from, to)]
  }
  detector <- periods$detector[Re(days)]
  # A day that two deployments share counts once.
  once <- !duplicated(detector + max(detector, 1) * Im(days))
  list(detector = detector[once], day = Im(days)[once], effort = 1, first = min(periods$start),
       last = max(periods$end))
}

operated_days <- function(effort, settings) {
  days <- attr(effort, "days")
  active <- which(effort > 0, arr.ind = TRUE)
  day <- days[active[, 2]]
  if (length(day) == 0 || diff(range(day)) >= most_session_days(settings)) {
    abort_input(c(
      "With dated records, {.arg effort} needs a column for each day, named by its date.",
      x = if (!is.null(days)) "Its detectors never ran, or ran over too many years.",
      i = "Name the columns like 2024-01-31, or leave it out to use the deployment dates."
    ), call = settings$call)
  }
  list(detector = active[, 1], day = day, effort = effort[active], first = min(day),
       last = max(day))
}

# The `occasion` of each record and whether its detector was `active`, the `effort` by occasion,
# and the `dates` of the occasions.
dated_occasions <- function(records, layout, settings) {
  work <- if (is.null(layout$effort)) deployed_days(layout$deployments, records) else
    operated_days(layout$effort, settings)
  day <- records$columns$date
  hour <- attr(layout$effort, "hour")
  if (isTRUE(hour > 0)) {
    own <- hour_of_day(records$columns$clock)
    own[is.na(own)] <- hour_of_day(records$columns[["time"]] %||% rep(NA, length(own)))[is.na(own)]
    refuse_rows(
      records, which(is.na(own)), sprintf("The days of `effort` begin at %d:00.", hour),
      "the record has no time of day", "Give it with the date, or in a column `time`."
    )
    day <- day - (own < hour)
  }
  span <- work$last - work$first + 1
  step <- min(settings$occasion_length %||% 1, span)
  size <- length(layout$id)
  starts <- work$first + step * (seq_len(ceiling(span / step)) - 1)
  slot <- function(detector, day) detector + size * (day - work$first)
  cell <- work$detector + size * ((work$day - work$first) %/% step)
  list(
    occasion = as.integer((day - work$first) %/% step + 1),
    active = slot(records$columns$detector, day) %in% slot(work$detector, work$day),
    effort = matrix(group_sums(rep_len(work$effort, length(cell)), cell, size * length(starts)),
                    size),
    dates = new_frame(list(
      start = as.Date(starts, origin = "1970-01-01"),
      end = as.Date(pmin(starts + step - 1, work$last), origin = "1970-01-01")
    ))
  )
}

# Records that name no session are in the one whose deployments span their date. They keep any
# `effort_matrices` that this takes, so that those are read only once.
with_dated_sessions <- function(records, layouts, settings) {
  efforts <- settings$effort
  labels <- names(efforts) %||% names(layouts)
  if (has_columns(records, "session") || length(labels) < 2) {
    return(records)
  }
  columns <- records$columns
  layouts <- by_session(layouts, labels, "detectors", settings$call)
  records$effort_matrices <- stats::setNames(Map(function(effort, layout) {
    if (!is.null(effort)) effort_matrix(effort, layout, 0, settings)
  }, by_session(efforts, labels, "effort", settings$call), layouts), labels)
  holds <- Map(function(layout, effort) {
    work <- if (is.null(effort)) layout$deployments else operated_days(effort, settings)
    from <- tapply(work$start %||% work$day, factor(work$detector, seq_along(layout$id)), min)
    to <- tapply(work$end %||% (work$day + 1), factor(work$detector, seq_along(layout$id)), max)
    at <- match(columns[["detector"]], layout$id)
    inside <- if (length(at) > 0) columns$date >= from[at] & columns$date <= to[at] else
      columns$date >= min(from, na.rm = TRUE) & columns$date <= max(to, na.rm = TRUE)
    inside %in% TRUE
  }, layouts, records$effort_matrices)
  count <- Reduce(`+`, holds)
  bad <- which(count > 1 | (count == 0 & !settings$drop_inactive))
  refuse_rows(
    records, bad, "The dates do not show the session of some captures.",
    sprintf("on %s its detector was deployed in %s", format_day(columns$date[bad]),
            ifelse(count[bad] == 0, "no session", "several")),
    "Correct the date or the detector, or add a column `session`."
  )
  records$columns$session <- labels[pmax(Reduce(`+`, Map(`*`, holds, seq_along(holds))), 1)]
  records
}

# Deployments that name no session are in that of the records made in their spell of fieldwork.
# Otherwise every session would get the effort of them all.
with_deployment_sessions <- function(tables, records) {
  session <- if (has_columns(records, "session")) label_column(records, "session")
  table <- tables[[1]]
  if (length(unique(session)) < 2 || length(tables) > 1 || !is.null(names(tables)) ||
        has_columns(table, "session")) {
    return(tables)
  }
  starts <- sort(table$columns$start)
  reached <- cummax(table$columns$end[order(table$columns$start)])
  spells <- starts[starts > c(-Inf, utils::head(reached, -1))]
  spell <- factor(pmax(findInterval(records$columns$date, spells), 1), seq_along(spells))
  labels <- lapply(split(session, spell), unique)
  if (any(lengths(labels) != 1)) {
    abort_input(c(
      "With dated captures in several sessions, each deployment must name its session.",
      x = "The dates do not show it: deployments run through several sessions, or caught nothing.",
      i = "Add a {.field session} column to {.arg detectors}, or give them named by session."
    ), call = table$call)
  }
  table$columns$session <- unname(unlist(labels))[findInterval(table$columns$start, spells)]
  list(table)
}
