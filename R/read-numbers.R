# Turns text into numbers without guessing: "1,234" is read only when something settles its mark.

missing_text <- c(
  "", "NA", "na", "N/A", "n/a", "NaN", "nan", "NULL", "#N/A", "#DIV/0!", "#VALUE!", "#REF!",
  "#NUM!", "#NAME?", "#NULL!"
)

ditto_marks <- c("\"", "''", "\u2033", "\u3003", "\u201d", "-\"-", "ditto", "Ditto")

number_pattern <- function(mark, thousands) {
  sprintf(
    "^[-+]?(([0-9]+|[1-9][0-9]{0,2}(%2$s[0-9]{3})+)(%1$s[0-9]*)?|%1$s[0-9]+)([eE][-+]?[0-9]+)?$",
    mark, thousands
  )
}

fits_mark <- function(text, mark) {
  pattern <- if (mark == ".") number_pattern("[.]", "[, ']") else number_pattern(",", "[. ']")
  grepl(pattern, text, perl = TRUE)
}

# The decimal marks that some value in `text` can be read with, and not with the other.
proven_marks <- function(text) {
  text <- text[grepl("[.,]", text, perl = TRUE)]
  point <- fits_mark(text, ".")
  comma <- fits_mark(text, ",")
  c(".", ",")[c(any(point & !comma), any(comma & !point))]
}

# Whether the one `mark` in some `doubtful` values may be taken as decimal. Nothing in their own
# column proves it. Metres are seldom given to the millimetre, so they need more than other numbers.
is_decimal_mark <- function(mark, doubtful, text, table, in_metres) {
  is_proven <- mark %in% table$marks
  by_commas <- identical(table$separator, ",")
  usual <- if (mark == ",") is_proven && length(table$marks) == 1 && !by_commas else
    !"," %in% table$marks && (is_proven || !identical(table$separator, ";"))
  # No one would write 1.200 beside such whole numbers if its mark were decimal.
  whole <- abs(as.numeric(text[grepl("^-?[0-9]+$", text)]))
  like_thousands <- (length(whole) > 0 & any(endsWith(doubtful, "0"))) |
    (any(whole >= 100) & all(grepl("^-?[0-9]{1,2}[.,]", doubtful)))
  if (!in_metres) {
    return(usual && ((is_proven && mark == ".") || !like_thousands))
  }
  usual && !like_thousands && is_small_grid(doubtful, whole, is_proven || by_commas)
}

# Only a grid near its own origin has coordinates under 1,000 m, and 130.125 beside 120 is one.
is_small_grid <- function(doubtful, whole, is_likely) {
  values <- abs(as.numeric(chartr(",", ".", doubtful)))
  (is_likely && min(values) <= 2 * diff(range(values))) ||
    any(whole > min(values) / 2 & whole < 2 * max(values))
}

# `table$places` holds the text of both coordinates, which are written alike.
column_mark <- function(text, table, name) {
  distinct <- unique(text)
  written <- setdiff(distinct, table$numbers)
  if (!is.null(table$decimal) || !any(grepl("[.,]", written))) {
    return(table$decimal %||% ".")
  }
  is_place <- name %in% c("x", "y") && !is.null(table$places)
  # A sheet that has turned 1.200 into a number, and left 1.200,5 as text, holds both marks.
  marks <- union(proven_marks(written),
                 "."[any(grepl(".", setdiff(distinct, written), fixed = TRUE))])
  if (length(marks) == 0 && is_place) {
    marks <- proven_marks(table$places)
  }
  if (length(marks) == 1) {
    return(marks)
  }
  doubtful <- distinct[grepl("[.,]", distinct) &
                         (fits_mark(distinct, ".") | fits_mark(distinct, ","))]
  seen <- unique(gsub("[^.,]", "", doubtful))
  in_metres <- is_place && isTRUE(table$in_metres)
  if (length(marks) == 0 && length(seen) == 1 &&
        is_decimal_mark(seen, doubtful, written, table, in_metres)) {
    return(seen)
  }
  bad <- which(text %in% doubtful)
  refuse_rows(
    table, bad, sprintf("The decimal mark of column %s is ambiguous.", quoted(name)),
    quoted(text[bad]),
    if (isTRUE(table$takes_decimal)) {
      "Use one mark throughout, and say which is decimal: `decimal = \".\"` or `decimal = \",\"`."
    } else {
      "Convert the column to numbers, or write them without thousands separators."
    }
  )
  "."
}

# NA wherever the text is not a number.
parse_numbers <- function(text, table, name) {
  mark <- column_mark(text, table, name)
  on_distinct(text, function(text) {
    plain <- if (mark == ",") chartr(",", ".", gsub("[. ']", "", text, perl = TRUE)) else
      gsub("[, ']", "", text, perl = TRUE)
    as.numeric(ifelse(text %in% table$numbers, text, replace(plain, !fits_mark(text, mark), NA)))
  })
}

# A column of a data frame as numbers or labels that base R's functions understand.
plain_column <- function(values, call) {
  if (inherits(values, "integer64")) {
    labels <- as_labels(values)
    # Beyond this a double loses digits, which only an id would have.
    return(if (all(abs(as.numeric(labels)) < 2^53, na.rm = TRUE)) as.numeric(labels) else labels)
  }
  if (inherits(values, "units")) {
    need_package("units", "to read numbers that have units", call)
    return(structure(units::drop_units(values), measured_in = units::deparse_unit(values)))
  }
  values
}

describe_cell <- function(values) {
  ifelse(is.na(values), "missing", quoted(values))
}

finite_numbers <- function(values, table, name, remedy = "Correct the value, or remove the row.") {
  numbers <- if (is.numeric(values) || is.logical(values)) {
    as.numeric(values)
  } else {
    parse_numbers(as.character(values), table, name)
  }
  bad <- which(!is.finite(numbers))
  refuse_rows(
    table, bad, sprintf("Column %s needs a number in every row.", quoted(name)),
    sprintf("%s is %s", name, describe_cell(values[bad])), remedy
  )
  numbers
}

whole_numbers <- function(table, role, lower, upper, remedy) {
  numbers <- finite_numbers(table$columns[[role]], table, role)
  bad <- which(numbers != round(numbers) | numbers < lower | numbers > upper)
  refuse_rows(
    table, bad, sprintf("Each %s must be a whole number from %d to %d.", role, max(lower, 0),
                        upper),
    sprintf("%s is %s", role, as_labels(numbers[bad])), remedy
  )
  as.integer(numbers)
}

# A file holds only text, so a covariate is numeric if all its values are numbers.
typed_covariates <- function(table) {
  if (!isTRUE(table$from_file)) {
    return(lapply(table$covariates, function(x) if (has_units(x)) as.numeric(x) else x))
  }
  Map(function(text, name) {
    text[is_among(text, c(missing_text, "?", ditto_marks))] <- NA
    is_number <- on_distinct(text, function(text) fits_mark(text, ".") | fits_mark(text, ","))
    words <- which(!is.na(text) & !is_number)
    if (length(words) == 0) {
      numbers <- parse_numbers(text, table, name)
      bad <- which(!is.na(text) & !is.finite(numbers))
      refuse_rows(table, bad, sprintf("Column %s has a number that cannot be read.", quoted(name)),
                  quoted(text[bad]), "Write it as the others are written.")
      return(numbers)
    }
    if (sum(is_number) >= length(words)) {
      warn_rows(
        table, words, sprintf("Column %s mixes numbers and text, and is read as categories.",
                              quoted(name)),
        quoted(text[words]), "If it holds numbers, correct these values or write NA."
      )
    }
    text
  }, table$covariates, names(table$covariates))
}

# Text becomes a factor, with levels in the same order in every locale.
as_covariate <- function(values) {
  if (!is.character(values)) {
    return(values)
  }
  values <- as_labels(values)
  values[!nzchar(values)] <- NA
  factor(values, levels = sort_labels(values))
}

warn_respelt_levels <- function(table, covariates) {
  for (name in names(covariates)[vapply(covariates, is.character, NA)]) {
    respelt <- respelt_labels(covariates[[name]])
    warn_rows(
      table, respelt$rows, sprintf("Column %s has categories that look alike.", quoted(name)),
      respelt$details, "They are kept apart. If they are one category, spell it one way."
    )
  }
}
