# Ids and categories, which must read, match and sort alike in every locale.

# tolower() makes a dotless i of "I" in Turkish, and passes over accents in the C locale.
lower_case <- function(x) {
  stringi::stri_trans_tolower(as_labels(x), locale = "en")
}

# `f(x)`, for an `f` that is slow and an `x` that repeats itself.
on_distinct <- function(x, f, ...) {
  distinct <- unique(x)
  if (length(distinct) == length(x)) f(x, ...) else f(distinct, ...)[positions(x, distinct)]
}

# match(), several times quicker for long columns of text.
positions <- function(x, table) {
  if (is.character(x) && is.character(table)) data.table::chmatch(x, table) else match(x, table)
}

is_among <- function(text, words) {
  data.table::chmatch(text, words, 0L) > 0L
}

# as.character() would turn the id 100000 into "1e+05".
as_labels <- function(x) {
  if (inherits(x, "integer64")) {
    need_package("bit64", "to read 64-bit integers", NULL)
  } else if (is.double(x) && !is.object(x)) {
    return(on_distinct(x, function(x) {
      replace(sprintf(c("%.15g", "%.0f")[1 + (abs(x) >= 1e15 & !is.na(x))], x), is.na(x), NA)
    }))
  }
  x <- as.character(x)
  if (!l10n_info()[["UTF-8"]] && length(x) > 0) {
    # The C locale knows nothing of accents, and would turn their bytes into codes.
    Encoding(x) <- ifelse(Encoding(x) == "unknown" & validUTF8(x), "UTF-8", Encoding(x))
  }
  enc2utf8(x)
}

# Where the locale lacks a letter, model.matrix() writes it as <U+00D6>.
unescaped <- function(names) {
  coded <- grepl("<U+", names, fixed = TRUE)
  escapes <- gsub("<U[+]([0-9A-F]{4})>", "\\\\u\\1", names[coded])
  replace(as_labels(names), coded, stringi::stri_unescape_unicode(escapes))
}

# Distinct labels, as numbers if all are numbers, else alphabetically.
sort_labels <- function(x) {
  x <- unique(x[!is.na(x)])
  if (all(grepl("^-?[0-9]+([.][0-9]+)?$", x, perl = TRUE))) {
    return(x[order(as.numeric(x), x, method = "radix")])
  }
  x[order(chartr(paste(LETTERS, collapse = ""), paste(letters, collapse = ""), x), x,
          method = "radix")]
}

# What factor() gives in an English locale.
text_factor <- function(x) {
  x <- as_labels(x)
  factor(x, stringi::stri_sort(unique(x), locale = "en"))
}

label_column <- function(table, role) {
  labels <- as_labels(table$columns[[role]])
  bad <- which(is.na(labels) | !nzchar(labels))
  refuse_rows(
    table, bad, sprintf("Every row needs its %s.", role), sprintf("the %s is missing", role),
    c("Fill it in, or remove the row.",
      if (isTRUE(table$from_file)) "NA means missing. If it is an id, put it in quotes.")
  )
  bad <- which(is_among(labels, ditto_marks))
  refuse_rows(table, bad, "A ditto mark is not an id.", sprintf("the %s is %s", role, labels[bad]),
              "Write it out in every row.")
  check_whole_ids(table, labels, role, is.double(table$columns[[role]]) &&
                    !is.object(table$columns[[role]]))
  labels
}

# A spreadsheet shows a long tag as 9.85121E+14, and saves only those digits. Tags then merge.
check_whole_ids <- function(table, labels, role, are_doubles) {
  ids <- unique(labels)
  long <- grepl("^[0-9]{12,}$", ids)
  digits <- nchar(sub("0+$", "", ids))
  rounded <- long & digits <= 6
  # R itself writes a round number as 1e+05, with nothing lost.
  lost <- grepl("^[0-9]([.,][0-9]+)?E[+][0-9]{2,}$", ids) |
    (grepl("^[0-9]([.,][0-9]+)?e[+](09|[1-9][0-9])$", ids) & !any(long)) |
    (rounded & (sum(rounded) > 1 | sum(long) == 1))
  # A double holds 15 digits, and so does a spreadsheet.
  beyond <- long & nchar(ids) > 15
  if (sum(beyond) > 2 && all(digits[beyond] <= 15) && any(digits[beyond] > 12)) {
    lost <- lost | beyond
  }
  lost[beyond] <- lost[beyond] | (are_doubles & as.numeric(ids[beyond]) >= 2^53)
  remedy <- c(
    "Go back to the original ids, and keep that column as text throughout.",
    "In a spreadsheet, import it as text. In `read.csv()`, give `colClasses = \"character\"`."
  )
  details <- function(chosen) sprintf("the %s is %s", role, quoted(ids[chosen]))
  refuse_rows(table, match(ids[lost], labels),
              "Some ids were rounded as if they were numbers, so different ids may now be one.",
              details(lost), remedy)
  warn_rows(table, match(ids[rounded], labels),
            "An id ends in so many zeros that it may have been rounded.", details(rounded),
            remedy[1])
}

# Labels that differ only in case, spacing or a final stop are nearly always one label mistyped,
# and 007, 7 and 7.0 one label that passed through a spreadsheet.
# Returns the first row of each later spelling, with a description.
respelt_labels <- function(labels) {
  distinct <- unique(labels)
  distinct <- distinct[!is.na(distinct)]
  keys <- lower_case(gsub("\\s+|[.]$", "", as_labels(distinct), perl = TRUE))
  keys <- sub("^'?0*([0-9]+)([.]0+)?$", "\\1", keys, perl = TRUE)
  later <- which(duplicated(keys))
  list(
    rows = match(distinct[later], labels),
    details = sprintf(
      "%s, but elsewhere %s", quoted(distinct[later]), quoted(distinct[match(keys[later], keys)])
    )
  )
}
