# Effort that is held apart from the detectors: in a matrix, a data frame or a file.

effort_styles <- c("auto", "binary", "numeric")

# A list of tables, each with the `detector` of its rows if it names them, and its effort in
# `covariates`. The list is named by session, or else is yet to be matched to the sessions.
effort_tables <- function(effort, settings) {
  parts <- if (is_session_list(effort) || is_paths(effort)) as.list(effort) else list(effort)
  parts <- without_path_names(parts)
  tables <- Map(function(part, arg) {
    table <- if (rlang::is_string(part)) read_effort_file(part, settings) else
      effort_frame(part, arg, settings$call)
    names(table$columns) <- make.unique(names(table$columns))
    table <- assign_roles(table, "effort", settings$columns)
    # read.csv() calls a first column with no header X.
    if (!has_columns(table, "detector") && !has_columns(table, "y")) {
      table$columns$detector <- table$columns[["x"]]
    }
    if (!has_columns(table, "detector")) {
      table$columns$detector <- table$labels
    }
    table <- without_slash(table)
    table$covariates <- table$covariates[table$before_slash %||% TRUE]
    # camtrapR writes the session and the camera into the names of its rows.
    labels <- as_labels(table$columns[["detector"]])
    bad <- grep("__CAM_", labels, fixed = TRUE)
    refuse_rows(
      table, bad, "Effort must be by station, and not by camera.", quoted(labels[bad]),
      "Make the matrix with `byCamera = FALSE`."
    )
    if (length(labels) > 0 && all(grepl("__SESS_", labels, fixed = TRUE))) {
      table$columns$session <- sub(".*__SESS_", "", labels)
      table$columns$detector <- sub("__SESS_.*", "", labels)
    }
    table
  }, parts, element_labels(parts, "effort"))
  if (length(tables) == 0) check_session_names(tables, "effort", settings$call)
  split_by_session(tables)
}

is_paths <- function(x) {
  is.character(x) && is.null(dim(x)) && length(x) > 0 && !anyNA(x)
}

# `labels` holds the row names, if they can be ids.
effort_frame <- function(x, arg, call) {
  if (is.data.frame(x)) {
    table <- frame_table(x, arg, call)
    # Whole numbers as row names are what sorting or subsetting leaves, and are not ids.
    table$labels <- if (is.character(attr(x, "row.names"))) rownames(x)
    return(table)
  }
  if (!is.atomic(x) || length(x) == 0 || length(dim(x)) > 2) {
    abort_input(c(
      "{.arg {arg}} must be a matrix, a data frame or a file, not {describe_value(x)}.",
      i = "Give one row for each detector, and one column for each occasion."
    ), call = call)
  }
  if (!is.numeric(x) && !is.logical(x)) {
    abort_input("{.arg {arg}} must hold numbers, not {typeof(x)} values.", call = call)
  }
  x <- as.matrix(x)
  columns <- stats::setNames(matrix_columns(unname(x)),
                             colnames(x) %||% paste0("effort", seq_len(ncol(x))))
  table <- new_table(columns, sprintf("`%s`", arg), call)
  table$labels <- rownames(x)
  table$is_matrix <- TRUE
  table
}

# A matrix with a row for each detector of `layout`. If its columns are days, attribute "days" has
# their dates, and "hour" the hour at which each begins.
effort_matrix <- function(table, layout, last, settings) {
  if (has_columns(table, "detector") && any(c("occasion", "date") %in% names(table$columns))) {
    return(long_effort(table, layout, settings))
  }
  table <- with_id_column(with_detectors_in_rows(table, layout$id), layout$id)
  table$covariates <- occasion_columns_of(table)
  rows <- detector_rows(table, layout$id)
  names <- names(table$covariates)
  days <- column_days(names, table, settings)
  columns <- table$covariates
  # One column of strings such as 11011 is a column for each occasion.
  text <- if (length(columns) == 1 && !is.numeric(columns[[1]])) as_labels(columns[[1]])
  if (length(unique(nchar(text))) == 1 && all(grepl("^[01]{2,}$", text)) &&
        any(last > 1, startsWith(text, "0"), nchar(text[1]) > 3)) {
    columns <- matrix_columns(do.call(rbind, strsplit(text, "")))
    names(columns) <- paste0("effort", seq_along(columns))
  }
  if (!is.null(days) || all(grepl("^o[0-9]+$", names))) {
    # In camtrapR's matrices, NA means not deployed.
    columns <- lapply(columns, function(values) replace(values, is.na(values), 0))
  }
  effort <- effort_numbers(columns, table)[rows, , drop = FALSE]
  structure(effort, days = days$days, hour = days$hour)
}

# Beside columns that are numbered or dated, a total or a remark is not one more occasion.
occasion_columns_of <- function(table) {
  names <- names(table$covariates)
  keys <- header_key(names)
  stem <- sub("[0-9]+$", "", keys)
  number <- as.numeric(substring(keys, nchar(stem) + 1))
  run <- which(stem %in% stem[match(2, number)] & !is.na(number))
  is_run <- length(run) > 1 && setequal(number[run], seq_along(run))
  dated <- which(is_date_header(names))
  kept <- if (length(dated) > 1) dated else if (is_run) run[order(number[run])] else
    which(!keys %in% c("total", "sum"))
  if (length(kept) < length(names)) {
    inform_plain(sprintf("Left out column %s of %s, which is not an occasion.",
                         listed_names(setdiff(names, names[kept])), table$source))
  }
  table$covariates[kept]
}

with_detectors_in_rows <- function(table, id) {
  names <- sub("^X(?=[0-9])", "", names(table$covariates), perl = TRUE)
  own <- as_labels(table$columns[["detector"]] %||% table$covariates[[1]])
  # Columns 1, 2 and 3 are occasions, unless there is not a row for each detector.
  is_turned <- all(id %in% names) && !all(id %in% own) &&
    (!setequal(id, seq_along(id)) || length(table$rows) != length(id))
  if (!is_turned) {
    return(table)
  }
  effort <- effort_numbers(table$covariates[match(id, names)], table)
  dates <- if (has_columns(table, "date")) date_text(table$columns$date) else table$labels
  turned <- new_table(list(detector = id), table$source, table$call, unit = "column")
  turned$covariates <- stats::setNames(matrix_columns(t(effort)),
                                       dates %||% paste0("effort", seq_len(nrow(effort))))
  turned
}

# A first column of ids may have any name, or none. Taken as effort, it would shift every occasion.
with_id_column <- function(table, id) {
  if (length(table$covariates) < 2 || isTRUE(table$is_matrix)) {
    return(table)
  }
  first <- as_labels(table$covariates[[1]])
  numbers <- suppressWarnings(as.numeric(first))
  is_effort <- length(effort_columns(names(table$covariates)[1])) > 0
  is_id <- !anyDuplicated(first) && !anyNA(first) &&
    (!any(fits_mark(first, ".") | fits_mark(first, ",") | first %in% c("TRUE", "FALSE")) ||
       (!is_effort && length(first) > 1 && (mean(id %in% first) > 0.5 ||
                                              (length(first) > 4 &&
                                                 isTRUE(all(diff(numbers) > 0))))))
  if (is_id && !all(id %in% as_labels(table$columns[["detector"]]))) {
    table$columns$detector <- first
    table$covariates[[1]] <- NULL
  }
  table
}

# The row of `table` for each of the detectors `id`.
detector_rows <- function(table, id) {
  size <- length(table$rows)
  if (size != length(id) || length(table$covariates) == 0) {
    refuse_table(
      table, sprintf("must have one row for each of the %s.", counted(length(id), "detector")),
      x = sprintf("It has %s and %s.", counted(size, "row"),
                  counted(length(table$covariates), "column")),
      i = "Give a matrix of detectors by occasions, or a list of them named by session."
    )
  }
  labels <- as_labels(table$columns[["detector"]])
  rows <- match(id, labels)
  if (length(labels) == 0 || (anyNA(rows) && identical(labels, as.character(seq_len(size))))) {
    return(seq_len(size))
  }
  if (anyNA(rows)) {
    refuse_table(table, sprintf("has no row named for detector %s.", listed_names(id[is.na(rows)])),
                 i = "Name the rows by detector, or remove the names to match by order.")
  }
  if (isTRUE(table$is_matrix) && is.unsorted(rows) && setequal(id, seq_along(id))) {
    inform_plain(
      sprintf("The rows of %s were reordered, by taking their names as detector ids.",
              table$source),
      i = "If the names are only row numbers left by sorting, remove them with `unname()`."
    )
  }
  rows
}

# One row for each detector and occasion or day. Those that are left out had no effort.
long_effort <- function(table, layout, settings) {
  chosen <- stats::na.omit(named_columns(settings$columns, "effort"))
  names <- names(table$covariates)
  value <- if (length(names) == 1) 1L else
    c(match(lower_case(chosen), lower_case(names)), effort_columns(names), NA)[1]
  if (is.na(value)) {
    require_columns(table, "effort")
  }
  detector <- label_column(table, "detector")
  row <- match(detector, layout$id)
  is_dated <- has_columns(table, "date") && (settings$dated || !has_columns(table, "occasion"))
  when <- if (is_dated) with_days(table, "date", settings$date_order)$columns$date else
    whole_numbers(table, "occasion", 1L, most_occasions, "Number the occasions from 1.")
  bad <- which(is.na(row) | duplicated(complex(real = row, imaginary = when)))
  refuse_rows(
    table, bad, sprintf("Effort needs one row for each detector of %s and each occasion.",
                        layout$source),
    sprintf("detector %s is %s", quoted(detector[bad]),
            ifelse(is.na(row[bad]), "unknown", "repeated")),
    "Correct the id, or remove the row."
  )
  steps <- if (is_dated) sort(unique(when)) else seq_len(max(when, 1))
  effort <- matrix(0, length(layout$id), length(steps))
  effort[cbind(row, match(when, steps))] <- effort_numbers(table$covariates[value], table)
  if (length(row) < length(effort)) {
    inform_plain(sprintf("Effort is 0 wherever %s has no row for a detector and occasion.",
                         table$source))
  }
  structure(effort, days = if (is_dated) steps, hour = if (is_dated) 0)
}

# A covariate as a matrix with one row for each of the detectors `id`, in their order.
detector_matrix <- function(x, id, arg, call) {
  table <- new_table(list(), sprintf("`%s`", arg), call, seq_len(NROW(x)))
  table$is_matrix <- is.matrix(x)
  if (is.data.frame(x)) {
    column <- match("detector", header_key(names(x)))
    table$columns$detector <- if (!is.na(column)) x[[column]] else
      if (is.character(attr(x, "row.names"))) rownames(x)
    x <- as.matrix(if (is.na(column)) x else x[-column])
  } else if (is.atomic(x) && length(x) > 0 && length(dim(x)) <= 2) {
    x <- as.matrix(x)
    table$columns$detector <- rownames(x)
  }
  table$covariates <- if (is.matrix(x)) seq_len(ncol(x))
  rows <- detector_rows(table, id)
  unname(x[rows, , drop = FALSE])
}
