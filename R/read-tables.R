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
  unnamed <- names(columns) %in% c(NA, "NA", "")
  names(columns) <- as_labels(replace(names(columns), unnamed, paste0("V", which(unnamed))))
  new_table(lapply(columns, frame_column, call), sprintf("`%s`", arg), call)
}

# Lengths keep their units until it is known which columns are coordinates.
frame_column <- function(values, call) {
  # scale() and oSCR leave matrices of one column.
  if (is.array(values)) {
    attributes(values)[c("dim", "dimnames", "scaled:center", "scaled:scale")] <- NULL
  }
  if (has_units(values)) values else plain_column(values, call)
}

table_rows <- function(table, i) {
  if (length(i) == length(table$rows) && !is.unsorted(i, strictly = TRUE)) {
    return(table)
  }
  table$columns <- lapply(table$columns, `[`, i)
  table$covariates <- lapply(table$covariates, `[`, i)
  table$rows <- table$rows[i]
  table$row_sources <- table$row_sources[i]
  table$usage_text <- table$usage_text[i]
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

# `problem` goes on from the table's name, and `...` holds the other lines.
refuse_table <- function(table, problem, ...) {
  abort_plain(paste(table$source, problem), ..., call = table$call)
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
