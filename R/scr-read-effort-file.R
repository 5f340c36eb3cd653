# A file that holds only effort. It may lack a header, and a column of ids.

read_effort_file <- function(path, settings) {
  if (!file.exists(path) && !grepl("[./\\\\]", path)) {
    check_choice(path, effort_styles, "effort", settings$call)
  }
  check_readable(path, "effort", settings$call)
  if (is_workbook(path)) {
    file <- read_workbook_rows(path, "effort", settings)
  } else {
    file <- read_table_text(path, settings)
    file$origin <- file_origin(file_label(path), "line", settings)
    file$origin$separator <- Find(function(separator) {
      sizes <- split_rows(file$top, separator)$sizes
      separator == " " || (stats::median(c(sizes, 1)) > 1 &&
                             !(separator == "," && only_decimal_commas(text_lines(file$top))))
    }, file$present)
    file$rows <- split_rows(file$text, file$origin$separator, file$origin)
    check_not_empty(file$rows, file$origin)
  }
  # A title fills one cell.
  filled <- rowSums(is_filled(file$rows$cells))
  rows <- take_rows(file$rows, which(cumsum(filled > 1) > 0 | max(filled) < 3))
  # write.table() gives the column of row names no header.
  if (length(rows$sizes) > 1 && all(rows$sizes[-1] == rows$sizes[1] + 1)) {
    rows$cells[1, ] <- c("", utils::head(rows$cells[1, ], -1))
    rows$sizes[1] <- rows$sizes[2]
  }
  check_even_rows(rows, rows$sizes, "fields", file$origin)
  if (is_effort_header(rows$cells[1, ])) {
    table <- cells_table(take_rows(rows, -1), rows$cells[1, ], file$origin)
  } else {
    width <- max(col(rows$cells)[is_filled(rows$cells)])
    rows <- take_columns(rows, seq_len(ncol(rows$cells)) <= width)
    table <- cells_table(rows, paste("field", seq_len(ncol(rows$cells))), file$origin)
  }
  table$labels <- if (isTRUE(table$row_names)) table$columns[[1]]
  table$from_file <- TRUE
  table$file <- basename(path)
  table
}

# Names, dates, or the numbers of the occasions.
is_effort_header <- function(fields) {
  rest <- if (length(fields) > 1) fields[-1] else fields
  rest <- rest[!is.na(rest) & !rest %in% missing_text]
  is_value <- fits_mark(rest, ".") | fits_mark(rest, ",") | grepl("^(/.*|[0-9. ]+)$", rest)
  numbers <- suppressWarnings(as.numeric(rest))
  counts_up <- length(rest) > 1 && isTRUE(all(diff(numbers) == 1)) &&
    (numbers[1] > 10000 || (fields[1] %in% "1" && numbers[1] == 2 && length(rest) > 2))
  is_named <- fields[1] %in% "" ||
    header_key(fields[1]) %in% c(unlist(column_synonyms[c("detector", "session")]), "id", "name")
  (length(rest) > 0 && !is_value[1]) || counts_up || is_named
}
