# DENSITY files: columns in a fixed order, with no header except as a comment.

density_text_table <- function(text, lines, comment, present, kind, origin, settings) {
  # A spreadsheet's error values, such as #N/A, do not start a comment.
  data <- sub("[ \t]#(?![A-Z]+[/!?]).*", "", text[!comment], perl = TRUE)
  separator <- density_separator(data, lines[!comment], present)
  rows <- split_rows(data, lines[!comment], separator)
  check_not_empty(rows, origin)
  above <- which(comment & lines < rows$lines[1])
  names <- commented_header(sub("#+", "", text[above]), separator, kind, settings$columns)
  density_table(rows, names, kind, origin, settings)
}

density_separator <- function(text, lines, present) {
  for (separator in setdiff(present, " ")) {
    sizes <- split_rows(text, lines, separator)$sizes
    # Tabs may only be lining up the columns, and commas may only be decimal marks.
    fits <- length(sizes) > 0 && switch(separator,
      "\t" = all(sizes == sizes[1]) && sizes[1] >= 3,
      "," = stats::median(sizes) >= 3 && !only_decimal_commas(text),
      stats::median(sizes) >= 3
    )
    if (fits) {
      return(separator)
    }
  }
  " "
}

only_decimal_commas <- function(text) {
  fields <- unlist(strsplit(text, "[ \t]+"))
  fields <- fields[grepl(",", fields, fixed = TRUE)]
  all(grepl("[ \t]", text)) && all(grepl("[0-9]$", fields) & fits_mark(fields, ","))
}

# The names in the last comment above the data that reads as a header.
commented_header <- function(comments, separator, kind, columns) {
  for (comment in rev(comments)) {
    for (split in unique(c(separator, " "))) {
      names <- c(split_rows(comment, 1L, split)$cells)
      if (header_score(names, kind, columns) >= 3) {
        return(names[nzchar(names)])
      }
    }
  }
  NULL
}

density_table <- function(rows, names, kind, origin, settings) {
  least <- if (kind == "captures") 4L + settings$search else 3L
  layout <- if (kind == "detectors") "detector, x, y" else
    paste("session, animal, occasion,", if (settings$search) "x, y" else "detector")
  bad <- which(rows$sizes < least)
  refuse_rows(
    rows_origin(rows, origin), bad, sprintf("With no header, each row needs %s.", layout),
    sprintf("it has %d of these %d fields", rows$sizes[bad], least),
    "Complete the row, start a title or note with #, or add a header that names the columns."
  )
  filled <- colSums(rows$cells != "") > 0
  # A column that the header names may be empty; any other is only a doubled separator.
  filled[seq_along(filled) <= length(names) & length(names) == length(filled)] <- TRUE
  rows$sizes <- c(0, cumsum(filled))[rows$sizes + 1]
  rows$cells <- rows$cells[, filled, drop = FALSE]
  if (ncol(rows$cells) < least) {
    return(density_table(rows, NULL, kind, origin, settings))
  }
  build <- if (kind == "captures") density_captures else density_detectors
  build(rows, names, origin, settings)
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

check_not_header <- function(rows, numeric_column, origin) {
  text <- rows$cells[, numeric_column]
  is_number <- fits_mark(text, ".") | fits_mark(text, ",")
  if (!is_number[1] && !any(grepl("^[-+]?[0-9]", rows$cells[1, ]))) {
    refuse_rows(
      rows_origin(rows, origin), 1L, "The first row is neither data nor a known header.",
      listed(quoted(rows$cells[1, ])),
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

# A commented header overrides the fixed order only if it names every column and every role.
names_all_roles <- function(names, rows, kind, roles, settings) {
  length(names) == ncol(rows$cells) &&
    all(lengths(role_candidates(names, kind, settings$columns)[roles]) == 1)
}

density_captures <- function(rows, names, origin, settings) {
  check_even_rows(rows, rows$sizes, "fields", origin)
  place <- if (settings$search || names_all_roles(names, rows, "captures", c("x", "y"), settings) &&
                 !names_all_roles(names, rows, "captures", "detector", settings)) {
    c("x", "y")
  } else {
    "detector"
  }
  roles <- c("session", "animal", "occasion", place)
  if (names_all_roles(names, rows, "captures", roles, settings)) {
    order <- unlist(role_candidates(names, "captures", settings$columns)[roles])
    order <- c(order, setdiff(seq_along(names), order))
    rows$cells <- rows$cells[, order, drop = FALSE]
    names <- names[order]
  } else {
    check_not_header(rows, 3, origin)
    if (!settings$search && holds_places(rows, origin, settings)) {
      roles <- c(roles[1:3], "x", "y")
    }
  }
  extra <- covariate_headers(
    ncol(rows$cells) - length(roles), names[-seq_along(roles)], "animals", origin, settings
  )
  positional_table(rows, roles, extra, origin)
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
  cells <- rows$cells[tolower(rows$cells[, 2]) != tolower(settings$none), , drop = FALSE]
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
  names <- setdiff(sub("^/", "", names), "")
  if (names_all_roles(names, rows, "detectors", roles, settings)) {
    order <- unlist(role_candidates(names, "detectors", settings$columns)[roles])
    order <- c(order, setdiff(seq_along(names), order))
    rows$cells <- rows$cells[, order, drop = FALSE]
    names <- names[order]
  }
  check_not_header(rows, 2, origin)
  parts <- split_at_slash(rows, origin)
  size <- ncol(parts$covariates)
  check_usage_header(names, parts, origin, settings)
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
  usage <- trim_blanks(gsub("[\037 ]+", " ", sub("/.*", "", text), perl = TRUE))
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

# "# trap x y elevation" with no slash would make the elevation an effort.
check_usage_header <- function(names, parts, origin, settings) {
  over <- utils::head(names[-(1:3)], max(length(names) - 3 - ncol(parts$covariates), 0))
  named_effort <- length(effort_columns(over)) == length(over) ||
    any(grepl("effort|usage|occasion", tolower(over)))
  if (!is.null(parts$usage) && !named_effort && settings$effort_style == "auto") {
    abort_plain(
      sprintf("It is not clear whether %s in %s is effort or a covariate.", listed(quoted(over)),
              origin$source),
      i = "For effort, give `effort = \"numeric\"` or `effort = \"binary\"`.",
      i = "For a covariate, put a / before it in every row, or remove the # from the header.",
      call = origin$call
    )
  }
}
