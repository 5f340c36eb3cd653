# From text, or a sheet of a workbook, to rows of fields.
#
# Rows hold `cells`, a matrix padded with "", `sizes`, the fields that each row really had, and
# `lines`, its place in the file. A cell is NA where the file has NA without quotes.

# Control characters, which tidy_text() has removed from the file.
end_of_line <- "\037"
stray_quote <- "\036"
line_break <- "\035"

# The separator " " stands for any run of blanks. Given the file's `origin`, text that cannot be
# split is refused. Otherwise the rows before it are returned.
split_rows <- function(text, separator, origin = NULL) {
  if (separator == " ") {
    text <- replace_bytes(replace_bytes(text, "[ \t]{2,}|\t", " "), " \n", "\n")
  }
  if (is_rectangular(text, separator)) {
    return(rectangular_rows(unname(as.matrix(fread_text(text, separator)))))
  }
  repeat {
    text <- without_stray_quotes(text, separator)
    rows <- split_fields(text, separator, origin)
    hiding <- rows_hiding_records(rows, text, separator)
    if (length(hiding) == 0) {
      return(without_empty_rows(rows))
    }
    lines <- text_lines(text)
    first <- rows$lines[hiding]
    last <- rows$last_lines[hiding]
    lines[first] <- sub("\"([^\"]*)$", paste0(stray_quote, "\\1"), lines[first])
    lines[last] <- sub("\"", stray_quote, lines[last], fixed = TRUE)
    text <- joined_lines(lines)
  }
}

fread_text <- function(text, separator) {
  tryCatch(suppressWarnings(data.table::fread(
    text = `Encoding<-`(text, "unknown"), sep = separator, dec = ".", header = FALSE, skip = 0,
    colClasses = "character", na.strings = "NA", fill = TRUE, encoding = "UTF-8", nThread = 1,
    showProgress = FALSE, verbose = FALSE, data.table = FALSE
  )), error = function(error) list(""))
}

# Whether every line has as many fields as the first, and none needs more than its quotes removed.
# Most files are so, and fread() reads them as they are.
is_rectangular <- function(text, separator) {
  first <- stringi::stri_extract_first_regex(substr(text, 1, 1e4), "^.*\n")
  more <- stringi::stri_count_fixed(first, separator)
  field <- sprintf("(?:\"(?! )[^\"\n\t]*+(?<! )\"|[^\"\n\t%s]*+)", separator)
  separator != " " && more %in% 1:100 &&
    !has_pattern(text, sprintf("(?m)^(?!(?:%1$s[%2$s]){%3$d}%1$s$)", field, separator, more))
}

# A quote that does not enclose a whole field is text, such as an inch mark. So is one that stands
# alone in its field, as a ditto mark does. fread() loses rows, or crashes, on some of either.
without_stray_quotes <- function(text, separator) {
  edge <- sprintf("[%s\n]", separator)
  alone <- if (separator == " ") " ?\n" else edge
  body <- function(barred) sprintf("(?:[^\"%s]++|\"\")*+", barred)
  field <- sprintf("(?:^|(?<=%1$s)) *\"(?:(?!%2$s)%3$s|(?:(?=\n)%3$s|%4$s)(?<!%1$s))\" *(?=%1$s)",
                   edge, alone, body(""), body("\n"))
  replace_bytes(text, paste0(field, "(*SKIP)(*FAIL)|\""), stray_quote)
}

# fread() pads short rows, skips what it takes for titles, and can crash on a line break within
# quotes. So such breaks are hidden, each line gets a last field that shows its length, and a first
# line is added that is as wide as any.
split_fields <- function(text, separator, origin) {
  bytes <- charToRaw(text)
  find <- function(byte) grepRaw(byte, bytes, fixed = TRUE, all = TRUE)
  ends <- find("\n")
  is_quoted <- findInterval(ends, find("\"")) %% 2 == 1
  if (any(is_quoted)) {
    text <- rawToChar(replace(bytes, ends[is_quoted], charToRaw(line_break)))
  }
  widths <- diff(c(0, findInterval(ends[!is_quoted], find(separator)))) + 1
  check_memory(
    30 * length(widths) * max(widths, 0), "The file's table",
    sprintf("Check line %d, which has %s.", which(!is_quoted)[which.max(widths)],
            counted(max(widths), "field")),
    call = origin$call
  )
  marked <- paste0(strrep(paste0("x", separator), max(widths, 1)), "x\n",
                   replace_bytes(text, "\n", paste0(separator, end_of_line, "\n")))
  columns <- fread_text(marked, separator)
  rows <- rows_of_columns(lapply(columns, `[`, -1), separator)
  read <- min(max(rows$last_lines, 0), length(ends))
  if (!is.null(origin) && read < length(ends)) {
    refuse_rows(rows_origin(list(lines = read + 1), origin), 1L,
                "The file cannot be split into rows.", "its quotes may not match",
                "Close the quote or remove it, or save the table again from a spreadsheet.")
  }
  rows
}

# `breaks` and `inner` count the line ends and the separators that each row holds within quotes.
rows_of_columns <- function(columns, separator) {
  size <- length(columns[[1]])
  sizes <- rep(length(columns), size)
  breaks <- inner <- integer(size)
  for (j in rev(seq_along(columns))) {
    column <- columns[[j]]
    distinct <- unique(column)
    if (end_of_line %in% distinct) {
      ends <- which(column == end_of_line)
      sizes[ends] <- j - 1L
      column[ends] <- ""
    }
    odd <- distinct[has_pattern(distinct, "[\"\t\035\036]|^ | $")]
    if (length(odd) > 0) {
      at <- match(column, odd)
      rows <- which(!is.na(at))
      own <- stringi::stri_count_fixed(odd, line_break)
      within <- stringi::stri_count_fixed(odd, separator) * (own > 0)
      breaks[rows] <- breaks[rows] + own[at[rows]]
      inner[rows] <- inner[rows] + within[at[rows]]
      plain <- gsub("\"\"", "\"", trim_blanks(chartr(line_break, " ", odd)), fixed = TRUE)
      column[rows] <- chartr(stray_quote, "\"", plain)[at[rows]]
    }
    columns[[j]] <- column
  }
  # Newer versions of fread() pad with NA.
  columns <- Map(function(column, j) {
    if (anyNA(column)) replace(column, sizes < j, "") else column
  }, columns, seq_along(columns))[seq_len(max(sizes, 0))]
  cells <- as.character(unlist(columns, use.names = FALSE))
  dim(cells) <- c(size, length(columns))
  last <- cumsum(breaks + 1L)
  list(cells = cells, sizes = sizes, lines = last - breaks, last_lines = last, inner = inner)
}

# A quote left open, and a later inch mark, look like one field with line breaks. It is not one if a
# line within it is a record.
rows_hiding_records <- function(rows, text, separator) {
  long <- which(rows$inner >= pmax(pmin(rows$sizes, max(rows$sizes[rows$inner == 0], 3)) - 1, 2))
  if (length(long) == 0) {
    return(long)
  }
  all_lines <- text_lines(text)
  long <- long[grepl("\"", all_lines[rows$lines[long]], fixed = TRUE)]
  spans <- rows$last_lines[long] - rows$lines[long]
  owner <- rep(long, spans)
  lines <- all_lines[sequence(spans, rows$lines[long] + 1L)]
  fields <- stringi::stri_split_fixed(if (separator == " ") trim_blanks(lines) else lines,
                                      separator,
                                      n = ncol(rows$cells), simplify = TRUE)
  # The field that took the lines in says nothing of its column.
  typical <- starts_as_number(rows$cells[owner, , drop = FALSE]) &
    !grepl(separator, rows$cells[owner, ], fixed = TRUE)
  agreeing <- rowSums(typical & starts_as_number(fields))
  is_record <- rowSums(fields != "") >= 3 &
    agreeing >= pmax(rowSums(typical) - 1, pmin(rowSums(typical), 1))
  unique(owner[is_record])
}

starts_as_number <- function(cells) {
  array(has_pattern(cells, "^[ \"]*-?[0-9]"), dim(cells))
}

is_filled <- function(cells) {
  `dim<-`(nzchar(cells), dim(cells))
}

rectangular_rows <- function(cells) {
  without_empty_rows(
    list(cells = cells, sizes = rep(ncol(cells), nrow(cells)), lines = seq_len(nrow(cells)))
  )
}

take_rows <- function(rows, i) {
  list(cells = rows$cells[i, , drop = FALSE], sizes = rows$sizes[i], lines = rows$lines[i])
}

take_columns <- function(rows, kept) {
  rows$sizes <- c(0, cumsum(kept))[rows$sizes + 1]
  rows$cells <- rows$cells[, kept, drop = FALSE]
  rows
}

without_empty_rows <- function(rows) {
  filled <- nzchar(rows$cells[seq_along(rows$lines)]) & ncol(rows$cells) > 0
  filled[!filled] <- rowSums(is_filled(rows$cells[!filled, , drop = FALSE])) > 0
  if (all(filled)) rows[c("cells", "sizes", "lines")] else take_rows(rows, which(filled))
}

is_workbook <- function(path) {
  paste(readBin(path, "raw", 4), collapse = "") %in% c("504b0304", "d0cf11e0")
}

workbook_call <- function(path, what, call, ...) {
  need_package("readxl", "to read Excel files", call)
  tryCatch(getExportedValue("readxl", what)(path, ...), error = function(e) {
    abort_plain(
      sprintf("%s cannot be read as an Excel workbook.", file_label(path)),
      x = conditionMessage(e), i = "Save it as .xlsx or .csv.", call = call
    )
  })
}

# A sheet's rows also have `numbers`, the text of its numeric cells, whose point is never in doubt.
read_sheet_rows <- function(path, sheet, call) {
  # Anchoring the range at A1 keeps the row numbers that the user sees.
  sheet <- workbook_call(
    path, "read_excel", call, sheet = sheet, range = readxl::cell_limits(c(1, 1), c(NA, NA)),
    col_names = FALSE, col_types = "list", .name_repair = "minimal"
  )
  values <- do.call(c, c(list(list()), unname(as.list(sheet))))
  is_time <- vapply(values, is.object, NA)
  is_number <- vapply(values, is.double, NA) & !is_time
  is_text <- !is_time & !is_number
  text <- character(length(values))
  text[is_time] <- sub(" 00:00:00$", "", format(.POSIXct(as.numeric(values[is_time]), "UTC"),
                                                "%Y-%m-%d %H:%M:%S"))
  text[is_number] <- as_labels(as.numeric(values[is_number]))
  text[is_text] <- on_distinct(as_labels(unlist(values[is_text])), function(x) {
    trim_blanks(tidy_text(replace(x, is.na(x), "")))
  })
  cells <- matrix(replace(text, text == "NA", NA), nrow(sheet))
  c(rectangular_rows(cells), list(numbers = setdiff(text[is_number], text[is_text])))
}
