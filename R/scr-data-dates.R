# Dated records and deployment periods become occasions and effort. A date is a whole number of
# days since 1970, read from the calendar date as written, so no time zone can move it.

date_orders <- list(dmy = c(3, 2, 1), mdy = c(3, 1, 2), ymd = c(1, 2, 3))

format_day <- function(day) {
  format(as.Date(day, origin = "1970-01-01"))
}

# Converts the columns `roles` together, since one file writes all its dates one way.
with_days <- function(table, roles, order) {
  text <- unlist(lapply(table$columns[roles], date_text), use.names = FALSE)
  stacked <- table_rows(table, rep(seq_along(table$rows), length(roles)))
  distinct <- unique(text)
  readings <- lapply(date_orders[order %||% names(date_orders)], function(positions) {
    parse_days(distinct, positions)[match(text, distinct)]
  })
  failures <- vapply(readings, function(days) sum(is.na(days)), 0L)
  readings <- readings[failures == min(failures)]
  days <- readings[[1]]
  bad <- which(is.na(days))
  refuse_rows(
    stacked, bad, "Some dates cannot be read, or do not follow the order of the others.",
    sprintf("%s is %s", rep(roles, each = length(table$rows))[bad], describe_cell(text[bad])),
    "Give every row a real date, best written as 2024-01-31."
  )
  for (rival in names(readings)[-1]) {
    bad <- which(readings[[rival]] != days)
    refuse_rows(
      stacked, bad, "The dates are ambiguous, because the order of their parts is not known.",
      sprintf("%s could be %s or %s", quoted(text[bad]), format_day(days[bad]),
              format_day(readings[[rival]][bad])),
      sprintf("Give `date_order = \"%s\"` or `date_order = \"%s\"`, or write dates as 2024-01-31.",
              names(readings)[1], rival)
    )
  }
  table$columns[roles] <- asplit(matrix(days, ncol = length(roles)), 2)
  table$columns[roles] <- lapply(table$columns[roles], as.vector)
  table
}

date_text <- function(x) {
  if (inherits(x, c("Date", "POSIXt"))) format(x, "%Y-%m-%d") else as_labels(x)
}

# `positions` says where the year, month and day are when the text itself does not.
parse_days <- function(text, positions) {
  text <- tolower(sub("(,? +|T)[0-9]{1,2}[:h][0-9]{2}.*$", "", trim_blanks(text), perl = TRUE))
  text <- sub("^([12][0-9]{3})([01][0-9])([0-3][0-9])$", "\\1-\\2-\\3", text)
  text <- sub("([0-9])(st|nd|rd|th)\\b", "\\1", text, perl = TRUE)
  fields <- strsplit(text, "[-/.:, ]+")
  whole <- lengths(fields) == 3
  days <- rep(NA_real_, length(text))
  days[whole] <- calendar_days(matrix(as.character(unlist(fields[whole])), ncol = 3, byrow = TRUE),
                               positions)
  # Spreadsheets count days from 30 December 1899, and five digits reach from 1927 to 2173.
  serial <- grepl("^[1-9][0-9]{4}([.,][0-9]+)?$", text)
  days[serial] <- as.numeric(substr(text[serial], 1, 5)) - 25569
  days
}

calendar_days <- function(fields, positions) {
  months <- tolower(c(month.abb, month.name, "Sept"))
  named <- matrix(c(1:12, 1:12, 9)[match(fields, months)], ncol = 3)
  where <- matrix(rep(positions, each = nrow(fields)), ncol = 3)
  known <- list(dmy = !is.na(named[, 2]), mdy = !is.na(named[, 1]),
                ymd = grepl("^[0-9]{4}$", fields[, 1]))
  for (order in names(known)) {
    where[known[[order]], ] <- rep(date_orders[[order]], each = sum(known[[order]]))
  }
  fields[!is.na(named)] <- named[!is.na(named)]
  part <- function(i) fields[cbind(seq_len(nrow(fields)), where[, i])]
  text <- paste(part(1), part(2), part(3), sep = "-")
  days <- rep(NA_real_, length(text))
  for (year in c("%y", "%Y")) {
    digits <- if (year == "%y") "[0-9]{2}" else "[12][0-9]{3}"
    fits <- grepl(sprintf("^%s-[0-9]{1,2}-[0-9]{1,2}$", digits), text)
    days[fits] <- as.numeric(as.Date(text[fits], paste0(year, "-%m-%d")))
  }
  days
}

with_deployment_days <- function(table, settings) {
  require_columns(table, c("start", "end"), paste(
    "Dated captures need the first and last day of each deployment, in columns `start` and `end`.",
    "Name others with `columns`."
  ))
  table <- with_days(table, c("start", "end"), settings$date_order)
  columns <- table$columns
  bad <- which(columns$end < columns$start)
  refuse_rows(
    table, bad, "Some deployments end before they start.",
    sprintf("%s to %s", format_day(columns$start[bad]), format_day(columns$end[bad])),
    "Correct the dates, or `date_order`."
  )
  table
}

deployments <- function(table, id, settings) {
  columns <- table$columns
  first <- match(id, id)
  bad <- if (!settings$search) which(columns$x != columns$x[first] | columns$y != columns$y[first])
  refuse_rows(
    table, bad, "A detector must be in the same place in all its deployments.",
    sprintf("%s is elsewhere in %s %d", quoted(id[bad]), table$unit, table$rows[first[bad]]),
    "Give each place an id of its own."
  )
  step <- settings$occasion_length %||% 1
  span <- columns$end - min(columns$start) + 1
  bad <- which(span > most_occasions * min(step, 3))
  refuse_rows(
    table, bad,
    sprintf("The session starts on %s, and is too long.", format_day(min(columns$start))),
    sprintf("it ends on %s", format_day(columns$end[bad])),
    "Correct the dates, or divide the survey into sessions."
  )
  periods <- list(detector = match(id, unique(id)), start = columns$start, end = columns$end)
  lapply(periods, `[`, !duplicated(paste(periods$detector, periods$start, periods$end)))
}

dated_occasions <- function(records, layout, settings) {
  periods <- layout$deployments
  origin <- min(periods$start)
  span <- max(periods$end) - origin + 1
  step <- min(settings$occasion_length %||% 1, span)
  size <- length(layout$id)
  lengths <- periods$end - periods$start + 1
  # One number for each detector and day, so that a day shared by two deployments counts once.
  active <- unique(
    rep(periods$detector - 1, lengths) + size * (sequence(lengths, periods$start - origin + 1) - 1)
  )
  columns <- records$columns
  bad <- which(!(columns$detector - 1 + size * (columns$date - origin)) %in% active)
  refuse_rows(
    records, bad, "Some captures fall on a day when their detector was not deployed.",
    sprintf("animal %s at %s on %s", quoted(columns$animal[bad]),
            quoted(layout$id[columns$detector[bad]]), format_day(columns$date[bad])),
    sprintf("Correct the date, or the start and end in %s.", layout$source)
  )
  starts <- origin + step * (seq_len(ceiling(span / step)) - 1)
  cell <- active %% size + 1 + size * (active %/% size %/% step)
  list(
    occasion = as.integer((columns$date - origin) %/% step + 1),
    effort = matrix(as.numeric(tabulate(cell, size * length(starts))), size),
    dates = new_frame(list(
      start = as.Date(starts, origin = "1970-01-01"),
      end = as.Date(pmin(starts + step, origin + span) - 1, origin = "1970-01-01")
    ))
  )
}

# One list of deployments would give every session the effort of them all.
check_dated_sessions <- function(layouts, labels, call) {
  if (is.null(names(layouts)) && length(labels) > 1) {
    abort_input(c(
      "With dated captures in several sessions, each deployment must name its session.",
      i = "Add a {.field session} column to {.arg detectors}, or give them named by session."
    ), call = call)
  }
}
