# A table is a list of columns that remembers where each row came from, so that any later check
# can name the file and line, or the argument and row.

new_table <- function(columns, source, call, rows = NULL, unit = "row") {
  size <- if (length(columns) > 0) length(columns[[1]]) else 0L
  list(
    columns = columns, covariates = list(), source = source, call = call,
    rows = rows %||% seq_len(size), unit = unit
  )
}

frame_table <- function(x, arg, call) {
  if (inherits(x, c("sf", "sfc"))) {
    return(sf_table(x, arg, call))
  }
  if (is.matrix(x) && !is.null(colnames(x))) {
    x <- as.data.frame(x)
  }
  if (!is.data.frame(x)) {
    abort_input(c(
      "{.arg {arg}} must be a data frame, not {describe_value(x)}.",
      i = if (is.character(x) && arg %in% c("captures", "detectors")) {
        "To read files, use {.fn read_scr}."
      } else if (is.character(x)) {
        "Read the file first, with {.fn read.csv}, {.fn sf::st_read} or {.fn terra::rast}."
      }
    ), call = call)
  }
  columns <- as.list(x)
  nested <- !vapply(columns, function(v) {
    (is.atomic(v) && NCOL(v) == 1) || inherits(v, "POSIXlt")
  }, NA)
  if (any(nested)) {
    abort_input(c(
      "Column {.field {names(x)[nested][1]}} of {.arg {arg}} is a list or a matrix.",
      i = "Give each column one value a row, or drop it."
    ), call = call)
  }
  new_table(columns, sprintf("`%s`", arg), call)
}

table_rows <- function(table, i) {
  table$columns <- lapply(table$columns, `[`, i)
  table$covariates <- lapply(table$covariates, `[`, i)
  table$rows <- table$rows[i]
  if (!is.null(table[["usage"]])) {
    table$usage <- lapply(table$usage, `[`, i)
  }
  table
}

# `bad` indexes the rows at fault, and `details` describes each of them.
row_bullets <- function(table, bad, details) {
  shown <- seq_len(min(length(bad), 5))
  lines <- sprintf(
    "%s, %s %s: %s.", table$row_sources[bad[shown]] %||% table$source, table$unit,
    table$rows[bad[shown]], rep_len(details, length(bad))[shown]
  )
  if (length(bad) > 5) {
    lines <- c(lines, sprintf("Also %ss %s.", table$unit, listed(table$rows[bad[-shown]], 20)))
  }
  stats::setNames(lines, rep("x", length(lines)))
}

# Both do nothing when `bad` is empty, and then leave their other arguments unevaluated.
refuse_rows <- function(table, bad, problem, details, remedy) {
  if (length(bad) > 0) {
    names(remedy) <- rep("i", length(remedy))
    abort_plain(problem, row_bullets(table, bad, details), remedy, call = table$call)
  }
}

warn_rows <- function(table, bad, problem, details, remedy) {
  if (length(bad) > 0) {
    warn_plain(problem, row_bullets(table, bad, details), i = remedy)
  }
}

ascii_lower <- function(x) {
  chartr("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz", x)
}

# Distinct labels, as numbers if all are numbers, else alphabetically in every locale.
sort_labels <- function(x) {
  x <- unique(x[!is.na(x)])
  if (all(grepl("^-?[0-9]+([.][0-9]+)?$", x, perl = TRUE))) {
    return(x[order(as.numeric(x), x, method = "radix")])
  }
  x[order(ascii_lower(x), x, method = "radix")]
}

# as.character() would turn the id 100000 into "1e+05".
as_labels <- function(x) {
  if (is.double(x) && !is.object(x)) {
    distinct <- unique(x)
    labels <- sprintf("%.15g", distinct)
    long <- which(abs(distinct) >= 1e15)
    labels[long] <- sprintf("%.0f", distinct[long])
    labels[is.na(distinct)] <- NA
    return(labels[match(x, distinct)])
  }
  enc2utf8(as.character(x))
}

label_column <- function(table, role) {
  labels <- as_labels(table$columns[[role]])
  bad <- which(is.na(labels) | !nzchar(labels))
  refuse_rows(
    table, bad, sprintf("Every row needs its %s.", role), sprintf("the %s is missing", role),
    "Fill it in, or remove the row."
  )
  labels
}

# Labels that differ only in case, spacing or a final stop are nearly always one label mistyped,
# and 007, 7 and 7.0 one label that passed through a spreadsheet.
# Returns the first row of each later spelling, with a description.
respelt_labels <- function(labels) {
  distinct <- unique(labels[!is.na(labels)])
  keys <- tolower(gsub("\\s+|[.]$", "", distinct, perl = TRUE))
  keys <- sub("^'?0*([0-9]+)([.]0+)?$", "\\1", keys, perl = TRUE)
  later <- which(duplicated(keys))
  list(
    rows = match(distinct[later], labels),
    details = sprintf(
      "%s, but elsewhere %s", quoted(distinct[later]), quoted(distinct[match(keys[later], keys)])
    )
  )
}
