# From rows of fields to a table: finds the separator and the header, or sees that there is none.

separators <- c("\t", ";", ",", "|", " ")

# How far down a header may lie, under titles and notes.
header_depth <- 50

read_table_file <- function(path, kind, settings, arg) {
  check_readable(path, arg, settings$call)
  table <- if (is_workbook(path)) {
    sheet <- read_workbook_rows(path, kind, settings)
    header <- find_header(sheet$rows, kind, settings$columns)$row
    if (is.null(header) && kind %in% c("captures", "detectors")) {
      data <- take_rows(sheet$rows, which(!has_pattern(sheet$rows$cells[, 1], "^#")))
      density_table(data, NULL, kind, sheet$origin, settings)
    } else {
      headed_table(sheet$rows, header %||% 1L, sheet$origin, FALSE)
    }
  } else {
    read_text_table(path, kind, settings)
  }
  table$from_file <- TRUE
  table$file <- basename(path)
  table
}

file_origin <- function(source, unit, settings) {
  origin <- new_table(list(), source, settings$call, unit = unit)
  origin$decimal <- settings$decimal
  origin$takes_decimal <- "decimal" %in% names(settings)
  origin
}

# The number of roles that a row would fill as a header, or 0 if it is not one.
header_score <- function(fields, kind, columns) {
  found <- sum(lengths(role_candidates(fields, kind, columns)) > 0) +
    (kind == "captures" && any(header_key(fields) %in% signal_columns$signal))
  # A record may hold words such as "north" and "lost", but it also holds numbers.
  needed <- if (kind %in% c("captures", "detectors")) 2 + any(fits_mark(fields, ".")) else 1
  if (found >= needed) found else 0
}

find_header <- function(rows, kind, columns) {
  top <- rows$cells[seq_len(min(nrow(rows$cells), header_depth)), , drop = FALSE]
  # One pass over all cells spares a search of every row of a file that has no header.
  words <- c(unlist(column_synonyms, use.names = FALSE), "id", "name",
             header_key(columns[!is.na(columns)]))
  likely <- which(rowSums(matrix(on_distinct(c(top), header_key) %in% words, nrow(top))) > 0)
  scores <- vapply(likely, function(i) header_score(top[i, ], kind, columns), 0)
  if (!any(scores > 0)) {
    return(NULL)
  }
  # A title may mention a role or two, but it has fewer fields than the header.
  best <- likely[order(-scores, -rowSums(is_filled(top[likely, , drop = FALSE])))[1]]
  list(row = best, score = max(scores))
}

# The `text` of a file with its comments blanked, the `comments` alone on their own lines, the `top`
# of the text, and the separators that are `present` there.
read_table_text <- function(path, settings) {
  text <- read_text(path, settings$encoding, settings$call)
  comments <- ""
  if (has_pattern(text, "(?m)^[ \t]*(\"?#|```|\"?sep=)")) {
    lines <- text_lines(text)
    is_comment <- has_pattern(lines, "^\\s*\"?#")
    comments <- joined_lines(replace(lines, !is_comment, "")[seq_len(max(which(is_comment), 0))])
    text <- joined_lines(
      replace(lines, is_comment | has_pattern(lines, "^\\s*(```.*|\"?sep=.\"?)\\s*$"), "")
    )
  }
  ends <- regexpr(sprintf("^(\\s*+[^\n]++\n){0,%d}", header_depth), text, perl = TRUE,
                  useBytes = TRUE)
  top <- `Encoding<-`(regmatches(text, ends), "UTF-8")
  present <- separators[stringi::stri_detect_fixed(top, separators)]
  list(text = text, comments = comments, top = top, present = union(present, " "))
}

read_text_table <- function(path, kind, settings) {
  origin <- file_origin(file_label(path), "line", settings)
  file <- read_table_text(path, settings)
  present <- file$present
  scores <- vapply(present, function(separator) {
    find_header(split_rows(file$top, separator), kind, settings$columns)$score %||% 0
  }, 0)
  if (!any(scores > 0) && kind %in% c("captures", "detectors")) {
    return(density_text_table(file, kind, origin, settings))
  }
  # Blanks also split a header with other separators, so they are the last resort.
  separator <- present[which.max(scores - 100 * (present == " ") * any(scores[present != " "] > 0))]
  rows <- split_rows(file$text, separator, origin)
  header <- find_header(rows, kind, settings$columns)$row %||% 1L
  check_not_empty(rows, origin)
  origin$separator <- separator
  comments <- split_rows(file$comments, separator)
  # In a table with a header, "#12" may be an id and not a comment.
  bad <- which(comments$sizes == rows$sizes[header] & comments$lines > rows$lines[header])
  warn_rows(
    rows_origin(comments, origin), bad, "Some rows start with #, and were skipped as comments.",
    quoted(comments$cells[bad, 1]), "If they are data, remove the #. If not, delete them."
  )
  headed_table(rows, header, origin, separator == " ")
}

# The `rows` of the sheet that holds this kind of table, and their `origin`.
read_workbook_rows <- function(path, kind, settings) {
  sheets <- workbook_call(path, "excel_sheets", settings$call)
  chosen <- settings$sheets[names(settings$sheets) == kind]
  if (length(chosen) > 0) {
    sheets <- check_choice(chosen[[1]], sheets, "sheets", settings$call)
  }
  contents <- lapply(sheets, read_sheet_rows, path = path, call = settings$call)
  used <- pick_sheet(contents, sheets, path, kind, settings)
  origin <- file_origin(sprintf("%s, sheet %s", file_label(path), quoted(sheets[used])), "row",
                        settings)
  origin$numbers <- contents[[used]]$numbers
  check_not_empty(contents[[used]], origin)
  list(rows = contents[[used]], origin = origin)
}

pick_sheet <- function(contents, sheets, path, kind, settings) {
  filled <- which(vapply(contents, function(rows) length(rows$lines) > 0, NA))
  if (length(filled) <= 1) {
    return(c(filled, 1L)[1])
  }
  suits <- if (kind == "effort") grepl("effort|usage|operat", lower_case(sheets[filled]))
  suits <- suits %||% vapply(contents[filled], function(rows) {
    header <- find_header(rows, kind, settings$columns)$row
    has <- lengths(role_candidates(c(rows$cells[header, ]), "captures", settings$columns)) > 0
    could_be <- c(captures = has[["animal"]] && any(has[c("occasion", "date")]),
                  detectors = has[["x"]], occasions = has[["occasion"]], sessions = TRUE)
    !is.null(header) && names(which(could_be))[1] == kind
  }, NA)
  if (sum(suits) != 1) {
    abort_plain(
      sprintf("It is not clear which sheet of %s holds the %s.", file_label(path), kind),
      i = if ("sheets" %in% names(settings)) {
        sprintf("Choose from %s with `sheets = c(%s = %s)`.", listed(quoted(sheets)), kind,
                quoted(sheets[filled[1]]))
      } else {
        "Read the sheet with `readxl::read_excel()`, and give the data frame."
      },
      call = settings$call
    )
  }
  filled[suits]
}

check_not_empty <- function(rows, origin) {
  if (length(rows$lines) == 0) {
    refuse_table(origin, "holds no data.",
                 i = "Check that it is the right file, and that it was saved in full.")
  }
}

rows_origin <- function(rows, origin) {
  origin$rows <- rows$lines
  origin
}

headed_table <- function(rows, header, origin, blank_separated) {
  names <- rows$cells[header, ]
  width <- max(which(nzchar(names)))
  data <- take_rows(rows, seq_along(rows$lines)[-seq_len(header)])
  # Sorting a sheet can move its header down among the records.
  if (header > 1 && length(data$lines) > 0) {
    above <- rows$cells[seq_len(header - 1), , drop = FALSE]
    numeric <- starts_as_number(data$cells[1, , drop = FALSE])
    alike <- starts_as_number(above[, numeric, drop = FALSE])
    bad <- which(rowSums(is_filled(above)) >= 3 & rowSums(alike) >= max(sum(numeric) - 1, 1))
    refuse_rows(
      rows_origin(rows, origin), bad, "Some rows above the header look like records.",
      sprintf("it starts with %s", quoted(above[bad, 1])),
      "Move the header to the top. If they are titles or notes, delete them."
    )
  }
  beyond <- seq_along(names) > rows$sizes[header]
  # Between blanks an empty field leaves no trace, so a short row cannot be aligned.
  short <- data$sizes < width & (blank_separated | data$sizes < 2)
  bad <- which(short | rowSums(is_filled(data$cells[, beyond, drop = FALSE])) > 0)
  refuse_rows(
    rows_origin(data, origin), bad,
    sprintf("Each row must have the %d fields of the header in line %d.", width,
            rows$lines[header]),
    sprintf("it has %d", data$sizes[bad]),
    "Write NA for a missing value, quote a value that holds the separator, and remove notes."
  )
  cells_table(data, names, origin)
}

cells_table <- function(rows, names, origin) {
  columns <- matrix_columns(rows$cells)
  table <- rows_origin(rows, origin)
  is_total <- has_pattern(columns[[1]], "(?i)^(grand |sub)?totals?:?$")
  refuse_rows(table, which(is_total), "A row of totals is not a record.",
              "it starts with \"Total\"", "Delete the row.")
  names[is.na(names)] <- "NA"
  kept <- Filter(function(j) nzchar(names[j]) || any(nzchar(columns[[j]])), seq_along(columns))
  # write.csv() puts row names in a first column with no header.
  table$row_names <- !nzchar(names[1]) && 1 %in% kept && !anyDuplicated(columns[[1]])
  names[!nzchar(names)] <- paste0("V", which(!nzchar(names)))
  # "NA" in quotes may be an id.
  blanks <- setdiff(missing_text, "NA")
  columns <- lapply(columns[kept], function(text) {
    blank <- which(is_among(text, blanks))
    if (length(blank) > 0) replace(text, blank, NA) else text
  })
  # The marks that a file's columns of numbers prove.
  table$marks <- unique(unlist(lapply(columns, function(text) {
    first <- utils::head(text[!is.na(text)], 20)
    if (sum(fits_mark(first, ".") | fits_mark(first, ",")) > length(first) / 2) {
      proven_marks(unique(text))
    }
  })))
  table$columns <- stats::setNames(columns, names[kept])
  table
}
