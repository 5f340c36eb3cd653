# DENSITY files: columns in a fixed order, with no header except as a comment.

density_text_table <- function(file, kind, origin, settings) {
  # A spreadsheet's error values, such as #N/A, do not start a comment.
  data <- replace_bytes(file$text, "[ \t]#(?![A-Z]+[/!?]).*", "")
  separator <- density_separator(data, file$present)
  rows <- split_rows(data, separator, origin)
  check_not_empty(rows, origin)
  origin$separator <- separator
  above <- utils::head(text_lines(file$comments), rows$lines[1])
  names <- commented_header(sub("#+", "", above[nzchar(above)]), separator, kind, settings$columns)
  if (separator == "\t" && length(names) != ncol(rows$cells)) {
    # Tabs may be doubled to line up the columns. But where only the effort has an empty column, it
    # is an occasion left blank, and closing it up would move the later ones forward.
    kept <- colSums(is_filled(rows$cells)) > 0
    effort <- which(kept & cumsum(has_pattern(rows$cells[1, ], "^/")) == 0)[-(1:3)]
    if (kind == "detectors" && length(effort) > 1 && all(kept[1:3])) {
      kept[seq_len(max(effort))] <- TRUE
    }
    rows <- take_columns(rows, kept)
  }
  density_table(rows, names, kind, origin, settings)
}

density_separator <- function(text, present) {
  for (separator in setdiff(present, " ")) {
    sizes <- split_rows(text, separator)$sizes
    # Tabs may only be lining up the columns, and commas may only be decimal marks.
    fits <- length(sizes) > 0 && switch(separator,
      "\t" = all(sizes == sizes[1]) && sizes[1] >= 3,
      "," = stats::median(sizes) >= 3 && !only_decimal_commas(text_lines(text)),
      stats::median(sizes) >= 3
    )
    if (fits) {
      return(separator)
    }
  }
  " "
}

only_decimal_commas <- function(text) {
  text <- text[has_pattern(text, "\\S")]
  fields <- unlist(strsplit(text, "[ \t]+"))
  fields <- fields[grepl(",", fields, fixed = TRUE)]
  all(grepl("[ \t]", text)) && all(grepl("[0-9]$", fields) & fits_mark(fields, ","))
}

# The names in the last comment above the data that reads as a header.
commented_header <- function(comments, separator, kind, columns) {
  # Split at the blank, "animal id" would push every later name one column to the right.
  comments <- stringi::stri_replace_all_regex(
    comments, "(?i)(animal|individual|trap|detector|station) (id|no|number)\\b", "$1_$2"
  )
  for (comment in rev(comments)) {
    for (split in unique(c(separator, " "))) {
      names <- c(split_rows(paste0(comment, "\n"), split)$cells)
      if (header_score(names, kind, columns) >= 3) {
        return(names[nzchar(names)])
      }
    }
  }
  NULL
}

density_table <- function(rows, names, kind, origin, settings) {
  width <- max(which(colSums(is_filled(rows$cells)) > 0), length(names))
  rows <- take_columns(rows, seq_len(ncol(rows$cells)) <= width)
  if (comment_is_header(names, rows, kind, settings)) {
    check_even_rows(rows, rows$sizes, "fields", origin)
    return(cells_table(rows, names, origin))
  }
  least <- if (kind == "captures") 4L + settings$search else 3L
  layout <- if (kind == "detectors") "detector, x, y" else
    paste("session, animal, occasion,", if (settings$search) "x, y" else "detector")
  bad <- which(rows$sizes < least)
  refuse_rows(
    rows_origin(rows, origin), bad, sprintf("With no header, each row needs %s.", layout),
    sprintf("it has %d of these %d fields", rows$sizes[bad], least),
    "Complete the row, start a title or note with #, or add a header that names the columns."
  )
  build <- if (kind == "captures") density_captures else density_detectors
  build(rows, names, origin, settings)
}

# A comment that names every column is a header, unless it leaves the fixed order in charge of
# something: a first column that can only be the session, or numbers that may be effort.
comment_is_header <- function(names, rows, kind, settings) {
  what <- if (kind == "captures") "animals" else "detectors"
  if (length(names) != ncol(rows$cells) || !is.null(settings$covariate_names[[what]])) {
    return(FALSE)
  }
  found <- role_candidates(names, kind, settings$columns)
  has <- lengths(found) == 1
  if (kind == "captures") {
    needed <- c(has[["animal"]], any(has[c("occasion", "date")]), any(has[c("detector", "x")]))
    return(all(needed) && (has[["session"]] || 1 %in% unlist(found)))
  }
  rest <- rows$cells[, -unlist(found), drop = FALSE]
  all(has[c("detector", "x", "y")]) && !any(grepl("/", rest, fixed = TRUE)) &&
    (length(effort_columns(names[-unlist(found)])) > 0 || !any(grepl("^[0-9]", rest)))
}

check_even_rows <- function(rows, sizes, what, origin) {
  usual <- which.max(tabulate(sizes + 1)) - 1
  bad <- which(sizes != usual)
  refuse_rows(
    rows_origin(rows, origin), bad, sprintf("Each row must have the same number of %s.", what),
    sprintf("it has %d, where most have %d", sizes[bad], usual),
    "Write NA for a missing covariate, quote a value with a blank, and start a note with #."
  )
}

check_not_header <- function(rows, origin) {
  first <- rows$cells[1, ]
  if (!any(grepl("^[-+]?[.,]?[0-9]", first))) {
    refuse_rows(
      rows_origin(rows, origin), 1L, "The first row is neither data nor a known header.",
      listed(quoted(first[nzchar(first)])),
      "Start a title with #, or say which column is which, as in `columns = c(animal = \"Cat\")`."
    )
  }
}

covariate_headers <- function(size, commented, what, origin, settings) {
  given <- settings$covariate_names[[what]]
  if (!is.null(given) && length(given) != size) {
    abort_plain(
      sprintf("`covariate_names$%s` has %d names, but %s has %d covariates.", what, length(given),
              origin$source, size),
      i = "Give one name for each. Detector covariates must follow a /.", call = origin$call
    )
  }
  given %||% (if (length(commented) == size) commented else sprintf("V%d", seq_len(size)))
}

density_captures <- function(rows, names, origin, settings) {
  check_not_header(rows, origin)
  check_even_rows(rows, rows$sizes, "fields", origin)
  by_place <- settings$search || holds_places(rows, origin, settings)
  roles <- c("session", "animal", "occasion", if (by_place) c("x", "y") else "detector")
  check_comment_order(names, roles, "captures", origin, settings)
  extra <- covariate_headers(
    ncol(rows$cells) - length(roles), names[-seq_along(roles)], "animals", origin, settings
  )
  positional_table(rows, roles, extra, origin)
}

check_comment_order <- function(names, roles, kind, origin, settings) {
  found <- role_candidates(as.character(names), kind, settings$columns)[roles]
  named <- which(lengths(found) == 1)
  if (is.unsorted(unlist(found[named]))) {
    abort_plain(
      sprintf("The comment in %s names its columns out of the fixed order, %s.", origin$source,
              listed(roles)),
      x = sprintf("It has %s.", listed(quoted(names))),
      i = "Reorder the columns, or name them all in a header with no #.", call = origin$call
    )
  }
}

positional_table <- function(rows, roles, extra, origin) {
  table <- cells_table(rows, c(roles, extra), origin)
  table$covariates <- table$columns[-seq_along(roles)]
  table$columns <- table$columns[seq_along(roles)]
  table$headers <- stats::setNames(nm = roles)
  table$positional <- TRUE
  check_covariate_names(table)
  table
}

# Whether the fourth and fifth fields are a detector's coordinates, or its id and a covariate.
holds_places <- function(rows, origin, settings) {
  if (ncol(rows$cells) < 5) {
    return(FALSE)
  }
  cells <- rows$cells[lower_case(rows$cells[, 2]) != lower_case(settings$none), , drop = FALSE]
  known <- function(role) unlist(lapply(settings$known_detectors, function(t) t$columns[[role]]))
  number <- function(text) suppressWarnings(as.numeric(chartr(",", ".", text)))
  as_id <- sum(cells[, 4] %in% known("detector"))
  found <- place_key(number(cells[, 4]), number(cells[, 5]))
  as_place <- if (all(is.na(found))) 0 else
    sum(!is.na(found) & found %in% place_key(number(known("x")), number(known("y"))))
  if (as_place > 0 && as_place == as_id) {
    abort_plain(
      sprintf("The fourth field of %s could be a detector's id or its x.", origin$source),
      i = "Add a header that names the columns.", call = origin$call
    )
  }
  as_place > as_id
}

density_detectors <- function(rows, names, origin, settings) {
  roles <- c("detector", "x", "y")
  slash <- match(TRUE, startsWith(as.character(names), "/"))
  names <- setdiff(sub("^/", "", names), "")
  check_not_header(rows, origin)
  check_comment_order(names, roles, "detectors", origin, settings)
  parts <- split_at_slash(rows, origin)
  check_coordinates_whole(rows, parts$usage, origin, settings)
  size <- ncol(parts$covariates)
  before <- if (is.na(slash)) max(length(names) - size, 0) else slash - 1
  over <- as.character(utils::head(names, before)[-(1:3)])
  # "# trap x y elevation" with no slash would make the elevation an effort.
  named_effort <- length(effort_columns(over)) == length(over) ||
    all(grepl("effort|usage|occasion", lower_case(over)))
  if (!is.null(parts$usage) && !named_effort && settings$effort_style == "auto") {
    abort_plain(
      sprintf("It is not clear whether %s in %s is effort or a covariate.", listed(quoted(over)),
              origin$source),
      i = "For effort, give `effort = \"numeric\"` or `effort = \"binary\"`.",
      i = "For a covariate, put a / before it in every row, or remove the # from the header.",
      call = origin$call
    )
  }
  commented <- if (length(names) >= 3 + size) utils::tail(names, size)
  extra <- covariate_headers(size, commented, "detectors", origin, settings)
  rows$cells <- cbind(rows$cells[, 1:3, drop = FALSE], parts$covariates)
  table <- positional_table(rows, roles, extra, origin)
  table$usage_text <- parts$usage
  table
}

# What follows x and y: the usage of each row as one string, and the covariates after a slash.
split_at_slash <- function(rows, origin) {
  rest <- rows$cells[, -(1:3), drop = FALSE]
  text <- if (ncol(rest) == 0) character(nrow(rest)) else
    do.call(paste, c(asplit(rest, 2), sep = "\037"))
  usage <- sub("\037?/.*|\037+$", "", text, perl = TRUE)
  # An empty field must not close up, or later occasions would move forward.
  usage <- gsub("(^|(?<=\037))\037", "NA ", usage, perl = TRUE)
  usage <- trim_blanks(gsub("[\037 ]+", " ", usage, perl = TRUE))
  after <- sub("^[^/]*(/[\037 ]*|$)", "", text, perl = TRUE)
  fields <- strsplit(sub("\037+$", "", after), "\037", fixed = TRUE)
  sizes <- lengths(fields)
  # Where the separators show an empty last field, its value is missing and the row is whole.
  if (any(rows$sizes != rows$sizes[1])) {
    check_even_rows(rows, sizes, "covariates after the /", origin)
  }
  covariates <- matrix("", length(text), max(sizes))
  covariates[cbind(rep(seq_along(sizes), sizes), sequence(sizes))] <- as.character(unlist(fields))
  list(usage = if (any(nzchar(usage))) usage, covariates = covariates)
}

# 500 100 6 200 000 may be two coordinates whose thousands were taken for further fields.
check_coordinates_whole <- function(rows, usage, origin, settings) {
  if (is.null(usage) || !isTRUE(origin$separator %in% c(" ", ",")) ||
        settings$effort_style != "auto") {
    return(invisible())
  }
  numbers <- paste(rows$cells[, 2], rows$cells[, 3], usage)
  number <- "-?(0|[1-9][0-9]{0,2}( [0-9]{3})*)([.,][0-9]+)?"
  could_be <- all(grepl(sprintf("^%1$s %1$s$", number), trim_blanks(numbers)))
  # Real usage has one group of digits, or else only 0 and 1.
  telling <- grepl("^0[0-9]{2}", rows$cells[, 3]) |
    (grepl(" |^0[0-9]{2}", usage) & any(grepl("[2-9]", usage)))
  bad <- which(telling & could_be)
  refuse_rows(
    rows_origin(rows, origin), bad,
    "The numbers are ambiguous: they could be x and y with thousands separators, or hold effort.",
    quoted(numbers[bad]),
    "Save the coordinates without thousands separators. For effort, give `effort = \"numeric\"`."
  )
}
