# A file does not say whether an effort of 11 is eleven days, or two occasions in use. This file
# decides only where the data leave no doubt.

# Gives each detector table its `usage`, one column of text for each occasion.
with_effort_styles <- function(tables, last, settings) {
  stated <- which(!vapply(tables, function(table) is.null(table$usage_text), NA))
  styles <- rep(settings$effort_style, length(stated))
  if (settings$effort_style == "auto" && length(stated) > 0) {
    styles <- unlist(Map(effort_evidence, lapply(tables[stated], `[[`, "usage_text"), last[stated]))
    # The files of one study are written alike, so those that are clear settle the others.
    settled <- intersect(styles, c("binary", "numeric"))
    if (length(settled) == 1) {
      styles[is.na(styles)] <- settled
    }
  }
  tables[stated] <- Map(with_usage_columns, tables[stated], styles)
  tables
}

# "binary", "numeric", "either" when both read alike, or NA when they differ and both are possible.
effort_evidence <- function(usage, last_occasion) {
  if (!any(grepl("[^ ]{2}|[^01 ]", usage, perl = TRUE))) {
    return("either")
  }
  fields <- max(lengths(strsplit(usage, " ", fixed = TRUE)))
  digits <- gsub(" ", "", usage, fixed = TRUE)
  binary <- grepl("^[01]*$", digits, perl = TRUE)
  if (last_occasion > fields && (all(binary) || (fields == 1 && mean(binary) > 0.5))) {
    "binary"
  } else if (!all(binary)) {
    "numeric"
  } else if (any(grepl("(^| )0[01]{2}|1[01]{3,}1", usage, perl = TRUE))) {
    "binary"
  } else if (length(unique(nchar(digits))) > 1 && max(nchar(digits)) <= 3 * fields) {
    "numeric"
  } else {
    NA_character_
  }
}

with_usage_columns <- function(table, style) {
  usage <- table$usage_text
  doubtful <- if (is.na(style)) which(grepl("[01]{2}", usage))[1]
  refuse_rows(
    table, doubtful, "The effort is ambiguous: it could be a number, or a 0 or 1 an occasion.",
    quoted(usage[doubtful]), "Say which with `effort = \"numeric\"` or `effort = \"binary\"`."
  )
  if (style == "binary") {
    usage <- gsub(" ", "", usage, fixed = TRUE)
    bad <- which(grepl("[^01]", usage))
    refuse_rows(
      table, bad, "Binary effort must be a 0 or 1 for each occasion.", quoted(usage[bad]),
      "Correct it, or give `effort = \"numeric\"` if it is one number for each occasion."
    )
  }
  fields <- strsplit(usage, if (style == "binary") "" else " ", fixed = TRUE)
  sizes <- lengths(fields)
  usual <- which.max(tabulate(sizes))
  bad <- which(sizes != usual)
  refuse_rows(
    table, bad, "Every detector needs effort for the same number of occasions.",
    sprintf("it has %d, where most have %d", sizes[bad], usual),
    "Write 0 where it was not in use, and keep leading zeros, which spreadsheets drop."
  )
  cells <- matrix(unlist(fields), nrow = usual)
  table$usage <- lapply(seq_len(usual), function(i) cells[i, ])
  names(table$usage) <- if (length(table$usage_header) == usual) table$usage_header else
    paste0("effort", seq_len(usual))
  table
}
