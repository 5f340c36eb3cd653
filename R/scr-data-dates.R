# Dates as people write them. A date is a whole number of days since 1970, read from the calendar
# date as written, so no time zone can move it.

date_orders <- list(dmy = c(3, 2, 1), mdy = c(3, 1, 2), ymd = c(1, 2, 3))

format_day <- function(day) {
  format(as.Date(day, origin = "1970-01-01"))
}

# Converts the columns `roles` together, since one file writes all its dates one way. Those that
# are `optional` may have gaps.
with_days <- function(table, roles, order, optional = character()) {
  text <- unlist(lapply(table$columns[roles], date_text), use.names = FALSE)
  role <- rep(seq_along(roles), each = length(table$rows))
  stacked <- table
  stacked$rows <- rep(table$rows, length(roles))
  stacked$row_sources <- rep(table$row_sources, length(roles))
  distinct <- unique(text)
  index <- positions(text, distinct)
  readings <- lapply(date_orders[order %||% names(date_orders)], parse_days, text = distinct)
  uses <- tabulate(index, length(distinct))
  failures <- vapply(readings, function(days) sum(uses[is.na(days)]), 0)
  readings <- readings[failures == min(failures)]
  days <- readings[[1]][index]
  bad <- which(is.na(days))
  bad <- bad[!(roles[role[bad]] %in% optional & text[bad] %in% c(NA, missing_text))]
  refuse_rows(
    stacked, bad, "Some dates cannot be read, or do not follow the order of the others.",
    sprintf("%s is %s", roles[role[bad]], describe_cell(text[bad])),
    "Give every row a real date, best written as 2024-01-31."
  )
  for (rival in names(readings)[-1]) {
    bad <- which((readings[[rival]] != readings[[1]])[index])
    refuse_rows(
      stacked, bad, "The dates are ambiguous, because the order of their parts is not known.",
      sprintf("%s could be %s or %s", quoted(text[bad]), format_day(days[bad]),
              format_day(readings[[rival]][index[bad]])),
      sprintf("Give `date_order = \"%s\"` or `date_order = \"%s\"`, or write dates as 2024-01-31.",
              names(readings)[1], rival)
    )
  }
  for (among in c(as.list(seq_along(roles)), if (length(roles) > 1) list(seq_along(roles)))) {
    present <- which(tabulate(index[role %in% among], length(distinct)) > 0 & !is.na(readings[[1]]))
    swapped <- present[half_converted(distinct[present], readings[[1]][present])]
    bad <- if (length(swapped) > 0) which(index %in% swapped & role %in% among)
    refuse_rows(
      stacked, bad, "The dates look half converted, with day and month swapped in some.",
      sprintf("%s may be a swap, as no date in its form is after the 12th", format_day(days[bad])),
      c("A spreadsheet does this to dates in another country's order. Go back to the original.",
        "If the dates are right, write them all in one form, such as 2024-01-31.")
    )
  }
  table$columns[roles] <- matrix_columns(matrix(days, ncol = length(roles)))
  table
}

# A spreadsheet that expects the month first converts 03/02/2024 wrongly, and leaves 13/02/2024 as
# text. Returns which of the distinct dates bear that mark.
half_converted <- function(text, days) {
  date <- as.POSIXlt(as.Date(days, origin = "1970-01-01"))
  is_left <- grepl("^[0-9]{1,2}[-/. ]+[0-9]{1,2}[-/. ]+[0-9]{2,4}$", trim_blanks(text))
  is_late <- date$mday > 12
  is_marked <- any(is_left & is_late) && !any(!is_left & is_late) &&
    (all(is_late[is_left]) || sum(!is_left) >= 5)
  is_marked & !is_left & date$mday != date$mon + 1
}

# The date alone, without any time of day.
date_text <- function(x) {
  if (inherits(x, c("Date", "POSIXt"))) {
    return(on_distinct(floor(as.numeric(as.Date(as.POSIXlt(x)))), format_day))
  }
  text <- as_labels(x)
  time <- regexpr("(,? +|T)[0-9]{1,2}[:h][0-9]{2}", text, perl = TRUE)
  timed <- which(time > 0)
  text[timed] <- substr(text[timed], 1, time[timed] - 1)
  text
}

# The hour of the day, or NA.
hour_of_day <- function(x) {
  if (inherits(x, "POSIXt")) {
    return(as.POSIXlt(x)$hour)
  }
  parts <- stringi::stri_match_first_regex(
    as_labels(x), "(?i)(?:^|[ T])([0-9]{1,2})[:h][0-9]{2}[0-9:. ]*(?:([ap])[.]?m)?"
  )
  hour <- as.numeric(parts[, 2])
  ifelse(is.na(parts[, 3]), hour, hour %% 12 + 12 * (parts[, 3] %in% c("p", "P")))
}

# read.csv() makes X2024.01.31.12h of camtrapR's 2024-01-31+12h.
date_header_parts <- function(names) {
  stringi::stri_match_first_regex(names, "^X?(.*?)(?:[+.]([0-9]{1,2})h)?$")
}

# Whether a table of effort, either way round, says at which hour its days begin.
names_an_hour <- function(table) {
  days <- c(names(table$covariates), table$labels, as_labels(unique(table$columns[["date"]])))
  !all(is.na(date_header_parts(days)[, 3]))
}

is_date_header <- function(names) {
  text <- date_text(date_header_parts(names)[, 2])
  Reduce(`|`, lapply(date_orders, function(order) !is.na(parse_days(text, order))))
}

# The `days` that head the columns of an operation matrix, and the `hour` at which each begins.
# NULL if the columns are not dates.
column_days <- function(names, table, settings) {
  if (!all(is_date_header(names))) {
    return(NULL)
  }
  parts <- date_header_parts(names)
  if (!settings$dated) {
    return(list())
  }
  header <- new_table(list(date = parts[, 2]), table$source, table$call, unit = "column")
  days <- with_days(header, "date", settings$date_order)$columns$date
  bad <- which(duplicated(days))
  refuse_rows(header, bad, "Each day may have only one column of effort.",
              sprintf("%s again", format_day(days[bad])), "Remove the repeat.")
  list(days = days, hour = max(as.numeric(parts[, 3]), 0, na.rm = TRUE))
}

# `positions` says where the year, month and day are when the text itself does not.
parse_days <- function(text, positions) {
  text <- lower_case(trim_blanks(text))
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
  months <- lower_case(c(month.abb, month.name, "Sept"))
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
