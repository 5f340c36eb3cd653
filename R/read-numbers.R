# Turns text into numbers without guessing: "1,234" is read only when something settles its mark.

missing_text <- c(
  "", "NA", "na", "N/A", "n/a", "NaN", "nan", "NULL", "#N/A", "#DIV/0!", "#VALUE!", "#REF!",
  "#NUM!", "#NAME?", "#NULL!"
)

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

# Whether a column's points may mark thousands, as in 1.000. Nothing in its file may show otherwise,
# and something must suggest it: semicolons, or whole numbers that no one would write beside these.
may_be_thousands <- function(text, table) {
  dotted <- text[grepl(".", text, fixed = TRUE)]
  if (length(dotted) == 0 || "." %in% table$marks || !all(fits_mark(dotted, ","))) {
    return(FALSE)
  }
  whole <- abs(as.numeric(text[grepl("^-?[0-9]+$", text)]))
  identical(table$separator, ";") || (length(whole) > 0 && any(endsWith(dotted, "0"))) ||
    (any(whole >= 100) && all(grepl("^-?[0-9]{1,2}[.]", dotted)))
}

column_mark <- function(text, table, name) {
  if (!is.null(table$decimal)) {
    return(table$decimal)
  }
  if (!"," %in% table$marks && !any(grepl(",", text, fixed = TRUE)) &&
        !may_be_thousands(text, table)) {
    return(".")
  }
  marks <- proven_marks(text)
  if (length(marks) == 1) {
    return(marks)
  }
  doubtful <- which(grepl("[.,]", text) & (fits_mark(text, ".") | fits_mark(text, ",")))
  if (length(marks) == 0 && identical(table$marks, ",") && !any(grepl(".", text, fixed = TRUE))) {
    return(",")
  }
  refuse_rows(
    table, doubtful, sprintf("The decimal mark of column %s is ambiguous.", quoted(name)),
    quoted(text[doubtful]),
    "Use one mark throughout, and give `read_scr()` `decimal = \".\"` or `decimal = \",\"`."
  )
  "."
}

# NA wherever the text is not a number.
parse_numbers <- function(text, table, name) {
  mark <- column_mark(text, table, name)
  text[!fits_mark(text, mark)] <- NA
  if (mark == ",") {
    return(as.numeric(chartr(",", ".", gsub("[. ']", "", text, perl = TRUE))))
  }
  as.numeric(gsub("[, ']", "", text, perl = TRUE))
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
    return(table$covariates)
  }
  Map(function(text, name) {
    text[text %in% c(missing_text, "?")] <- NA
    is_number <- fits_mark(text, ".") | fits_mark(text, ",")
    words <- which(!is.na(text) & !is_number)
    if (length(words) == 0) {
      numbers <- parse_numbers(text, table, name)
      known <- which(!is.na(text))
      finite_numbers(text[known], table_rows(table, known), name)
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
  values <- enc2utf8(values)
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
