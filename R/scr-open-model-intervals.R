# The times between an open model's sessions, as given or from their labels.

checked_intervals <- function(intervals, labels, call) {
  if (is.null(intervals)) {
    return(label_intervals(labels, call))
  }
  wanted <- sprintf("Give the time from each session to the next, in the order %s.",
                    listed(quoted(labels), 12))
  if (inherits(intervals, c("difftime", "units"))) {
    abort_plain("`intervals` must be plain numbers, in the unit that rates should have.",
                i = "For years, give the number of days over 365.25.",
                call = call)
  }
  if (!is.numeric(intervals) || length(intervals) != length(labels) - 1) {
    abort_plain(
      sprintf("`intervals` must be %s for %d sessions, not %s.",
              counted(length(labels) - 1, "number"), length(labels), describe_value(intervals)),
      i = wanted, i = "Leave out any zeros between the occasions of one session.", call = call
    )
  }
  bad <- which(!is.finite(intervals) | intervals <= 0)
  if (length(bad) > 0) {
    abort_plain(
      sprintf("`intervals` must be positive, but that after session %s is %s.",
              quoted(labels[bad[1]]), intervals[bad[1]]),
      i = wanted, call = call
    )
  }
  check_session_order(labels, names(intervals), call)
  as.numeric(intervals)
}

# Text labels are sorted by the alphabet, which is often not the order of time. Intervals named by
# the sessions that they follow, or end at, confirm the order.
check_session_order <- function(labels, names, call) {
  remedy <- "Make `session` a factor with its levels in order of time."
  order <- listed(quoted(labels), 12)
  if (length(names) > 0 && all(names %in% labels)) {
    if (!identical(names, labels[-length(labels)]) && !identical(names, labels[-1])) {
      abort_plain(sprintf("The names of `intervals` are not in the sessions' order, %s.", order),
                  i = paste("Reorder them.", remedy), call = call)
    }
  } else if (identical(labels, sort_labels(labels)) && !labels_show_order(labels)) {
    warn_plain(
      sprintf("The sessions are taken in the order %s, which may not be that of time.", order),
      i = remedy, i = "If it is right, name each of `intervals` by the session that it follows."
    )
  }
}

# TRUE for numbers, single letters, or labels that differ only in a rising number or date.
labels_show_order <- function(labels) {
  if (all(nchar(labels) == 1) || !anyNA(suppressWarnings(as.numeric(labels)))) {
    return(TRUE)
  }
  numbers <- regmatches(labels, gregexpr("[0-9]+", labels))
  if (length(unique(gsub("[0-9]+", "0", labels))) > 1 ||
        (length(numbers[[1]]) > 1 && nchar(numbers[[1]][1]) != 4)) {
    return(FALSE)
  }
  columns <- matrix_columns(do.call(rbind, lapply(numbers, as.numeric)))
  !is.unsorted(do.call(order, columns))
}

# In years.
label_intervals <- function(labels, call) {
  times <- if (all(grepl("^(1[89]|2[01])[0-9]{2}$", labels))) {
    as.numeric(labels)
  } else if (all(grepl("^[0-9]{4}-[0-9]{2}$", labels))) {
    month <- match(as.numeric(substring(labels, 6)), 1:12)
    as.numeric(substr(labels, 1, 4)) + month / 12
  } else if (all(grepl("^[0-9]{4}-[0-9]{2}-[0-9]{2}$", labels))) {
    as.numeric(as.Date(labels, "%Y-%m-%d")) / 365.25
  }
  if (is.null(times) || anyNA(times)) {
    abort_plain(
      sprintf("`intervals` is absent, and the session labels %s are not all years or dates.",
              listed(quoted(labels))),
      i = sprintf("Give the %s between them, or label them as 2021, 2021-06 or 2021-06-30.",
                  counted(length(labels) - 1, "interval")),
      call = call
    )
  }
  if (is.unsorted(times, strictly = TRUE)) {
    abort_plain(sprintf("The sessions %s are not in order of time.", listed(quoted(labels), 12)),
                i = "Put the levels of the session factor in that order.", call = call)
  }
  diff(times)
}
