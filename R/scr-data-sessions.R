# Decides which sessions there are, and matches whatever is given by session to them by name.

is_session_list <- function(x) {
  is.list(x) && !is.data.frame(x) && !inherits(x, c("sfc", "sfg"))
}

check_session_names <- function(x, arg, call) {
  if (length(x) == 0 || anyDuplicated(names(x)) || (length(x) > 1 && !rlang::is_named(x))) {
    abort_input(c(
      "{.arg {arg}} must have one element, or one for each session, named by session.",
      i = "Sessions are matched by name, never by position. Name each once, as {.fn setNames} does."
    ), call = call)
  }
}

element_labels <- function(x, arg) {
  if (!is.null(names(x))) sprintf("%s$%s", arg, names(x)) else
    if (length(x) > 1) sprintf("%s[[%d]]", arg, seq_along(x)) else arg
}

# One element of `x` for each session. Anything but a named list serves them all.
by_session <- function(x, labels, arg, call) {
  if (!is_session_list(x)) {
    return(rep(list(x), length(labels)))
  }
  check_session_names(x, arg, call)
  if (is.null(names(x))) {
    return(rep(x, length(labels)))
  }
  absent <- setdiff(labels, names(x))
  if (length(absent) > 0) {
    abort_plain(
      sprintf("`%s` has nothing for session %s.", arg, listed(quoted(absent))),
      x = sprintf("It names %s.", listed(quoted(names(x)))),
      i = "Give it an element for each session, named as in the captures.", call = call
    )
  }
  x[labels]
}

# The rows of `records` in each session, named by session and in session order.
session_rows <- function(records, layouts, settings) {
  declared <- unique(c(names(layouts), names(settings$effort), names(settings$occasions)))
  if (!has_columns(records, "session")) {
    if (length(declared) > 1) {
      require_columns(records, "session")
    }
    if (!anyNA(named_columns(settings$columns, "session"))) warn_unmarked_sessions(records)
    return(stats::setNames(list(seq_along(records$rows)), declared %||% "1"))
  }
  session <- label_column(records, "session")
  check_session_labels(records, session, names(layouts))
  labels <- sort_labels(c(session, declared))
  if (length(labels) == 0) {
    labels <- "1"
  }
  levels <- levels(records$columns$session)
  labels <- c(intersect(levels, labels), setdiff(labels, levels))
  if (!all(levels %in% labels)) {
    inform_plain(
      sprintf("Left out session %s, an unused level of the factor.",
              listed(quoted(setdiff(levels, labels)))),
      i = "If it was surveyed and caught nothing, name it in `occasions` or `effort`."
    )
  }
  if (length(labels) > 1 && !all(labels %in% session)) {
    empty <- setdiff(labels, session)
    inform_plain(sprintf(
      ngettext(length(empty),
               "Session %s has no captures, and is kept as a survey that caught nothing.",
               "Sessions %s have no captures, and are kept as surveys that caught nothing."),
      listed_names(empty)
    ))
  }
  split(seq_along(session), factor(session, labels))
}

check_session_labels <- function(records, session, with_detectors) {
  if (is.null(with_detectors)) {
    respelt <- respelt_labels(session)
    return(refuse_rows(
      records, respelt$rows,
      "Some session labels differ only in case, spacing, zeros or a final stop.", respelt$details,
      "Spell each session one way, and give different sessions distinct labels."
    ))
  }
  bad <- which(!session %in% with_detectors & !duplicated(session))
  refuse_rows(
    records, bad, "Some sessions have no detectors.", sprintf("session %s", quoted(session[bad])),
    c(
      did_you_mean(session[bad[1]], with_detectors),
      sprintf("`detectors` names %s. Correct the label, or add the session there.",
              listed(quoted(with_detectors)))
    )
  )
}

warn_unmarked_sessions <- function(records) {
  names <- names(records$covariates)
  likely <- grepl(
    "sess|sesion|season|^x?(year|yr|survey|primary|period|campaign|study|trip)(id|no|name|year)?$",
    header_key(names)
  )
  for (name in names[likely]) {
    if (length(unique(records$covariates[[name]])) > 1) {
      warn_plain(
        sprintf("%s has no session column, so all its rows form one session.", records$source),
        i = sprintf(
          "If %1$s marks sessions, give `columns = c(session = %1$s)`. If not, `c(session = NA)`.",
          quoted(name)
        )
      )
    }
  }
}

# Splits a table with a session column into tables named by session.
split_by_session <- function(tables) {
  split <- lapply(seq_along(tables), function(i) {
    table <- tables[[i]]
    if (!has_columns(table, "session") || length(table$rows) == 0) {
      return(tables[i])
    }
    session <- label_column(table, "session")
    rows <- split(seq_along(session), factor(session, unique(session)))
    label <- names(tables)[i]
    if (!all(label %in% names(rows))) {
      refuse_table(table, sprintf("is given for session %s, but has no row for it.", quoted(label)),
                   i = "Correct the name, or the session column.")
    }
    lapply(rows[label %||% TRUE], table_rows, table = table)
  })
  do.call(c, split)
}
