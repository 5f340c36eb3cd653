#' Read a survey from files
#'
#' Reads detections and detectors from DENSITY text files, as secr uses them, or from CSV or Excel
#' files with a header. The format is seen from the content. Every error names the file and line.
#'
#' @section DENSITY files:
#' A file with no header has its columns in this order, and `#` starts a comment.
#'
#' ```
#' session animal occasion detector [covariates]
#' session animal occasion x y [covariates]
#' detector x y [effort] [/ covariates]
#' ```
#'
#' Effort is a string with a 0 or 1 for each occasion, such as `11011`, or one number for each
#' occasion. Covariates take their names from `covariate_names`, or from a comment above the data
#' that names the columns, or else are `V1`, `V2` and so on.
#'
#' @section Files with a header:
#' Fields may be separated by commas, semicolons, tabs, bars or blanks, and may be quoted. A quote
#' that encloses no field, such as a ditto mark, is text. Titles above the header, empty rows, a
#' byte order mark and any line end are accepted. Ids stay text, so `007` is not `7`. Numbers may
#' have a decimal comma and thousands separators. An empty cell, `NA`, `n/a` and a spreadsheet's
#' error values are missing, as is `?` in a covariate.
#'
#' @inheritSection scr_data Columns
#' @inheritSection scr_data Sessions
#' @inheritSection scr_data Dated records
#' @inheritSection scr_data Coordinates
#' @inheritSection scr_data Searches
#' @param captures The file of detections, or several. Their names, if any, are sessions.
#' @param detectors The file of detectors, or one for each session, named by session.
#' @param covariate_names Names for the covariates in DENSITY files, such as
#'   `list(animals = "sex", detectors = c("cover", "bait"))`.
#' @param decimal The decimal mark, `"."` or `","`. Needed only when values such as `1,234` leave it
#'   in doubt. `1.234` is in doubt in a file with semicolons, beside such values as `850`, or as a
#'   coordinate in metres. Otherwise its point is taken as decimal.
#' @param encoding The encoding of text files, one of [iconvlist()]. By default UTF-8 and UTF-16 are
#'   recognised, and anything else is read as Windows-1252, with a message.
#' @param sheets The sheets of Excel workbooks, such as `c(captures = "2024", detectors = "Sites")`,
#'   and likewise `effort`, and `sessions` and `occasions` for their covariates. Needed only when
#'   the headers leave it in doubt.
#' @inheritParams scr_data
#' @inherit scr_data return
#' @examples
#' survey <- read_scr(
#'   system.file("extdata", "simulated_captures.txt", package = "gannet"),
#'   system.file("extdata", "simulated_detectors.txt", package = "gannet"),
#'   detector = "proximity"
#' )
#' survey
#' @export
read_scr <- function(captures, detectors, detector, effort = "auto", none = "NONE", ...,
                     occasions = NULL, units = "m", crs = NULL, columns = NULL,
                     covariate_names = NULL, session_covariates = NULL,
                     occasion_covariates = NULL, varying_covariates = NULL,
                     occasion_length = NULL, date_order = NULL, decimal = NULL, encoding = NULL,
                     sheets = NULL, drop_inactive = FALSE, nontarget = NULL, telemetry = NULL,
                     telemetry_type = NULL, marking = NULL, unmarked = NULL, unidentified = NULL,
                     sighting_detector = NULL, marked = NULL, threshold = NULL) {
  check_dots_unused(..., .aliases = c(
    survey_aliases, covnames = "covariate_names", trapcovnames = "covariate_names",
    dec = "decimal", fileEncoding = "encoding"
  ))
  call <- rlang::current_env()
  rlang::check_required(captures)
  rlang::check_required(detectors)
  captures <- check_paths(captures, "captures", call)
  detectors <- check_paths(detectors, "detectors", call)
  settings <- survey_settings(
    detector = if_given(detector), effort = effort, none = none,
    occasions = occasions, units = units, crs = crs, columns = columns,
    covariate_names = as.list(covariate_names), session_covariates = session_covariates,
    occasion_covariates = occasion_covariates, varying_covariates = varying_covariates,
    occasion_length = occasion_length, date_order = date_order, decimal = decimal,
    encoding = encoding, sheets = sheets, drop_inactive = drop_inactive, nontarget = nontarget,
    telemetry = telemetry, telemetry_type = telemetry_type, marking = marking, unmarked = unmarked,
    unidentified = unidentified, sighting_detector = sighting_detector, marked = marked,
    threshold = threshold, call = call
  )
  check_file_settings(settings, list(captures, detectors, session_covariates, occasion_covariates,
                                     if (is_paths(settings$effort)) effort))
  read <- function(path, kind) {
    assign_roles(read_table_file(path, kind, settings, kind), kind, columns)
  }
  settings$known_detectors <- lapply(unique(detectors), read, "detectors")
  tables <- settings$known_detectors[match(detectors, unique(detectors))]
  names(tables) <- names(detectors)
  records <- lapply(captures, read, "captures")
  is_headed <- function(tables) !any(vapply(tables, function(t) isTRUE(t$positional), NA))
  headed <- c(animals = is_headed(records), detectors = is_headed(tables))
  for (what in intersect(names(covariate_names), names(headed)[headed])) {
    abort_input(c(
      "{.arg covariate_names${what}} is not used, because the file has a header.",
      i = "Remove it, and change the header instead."
    ), call = call)
  }
  for (table in records[lengths(lapply(records, `[[`, "rows")) == 0]) {
    warn_plain(
      sprintf("%s has a header, but no detections.", table$source),
      i = "Check that it is the right file, and that it was saved in full."
    )
  }
  survey <- build_survey(records, tables, settings)
  if (length(names(detectors)) > 1) {
    labels <- names(survey$sessions)
    inform_plain(
      "Matched the detector files to the sessions by name:",
      pairing_bullets(labels, basename(detectors[labels]))
    )
  }
  survey
}

check_paths <- function(paths, arg, call) {
  if (is_session_list(paths) && all(vapply(paths, rlang::is_string, NA))) {
    paths <- unlist(paths)
  }
  if (!is_paths(paths)) {
    abort_input(c(
      "{.arg {arg}} must be the path of one file or more, not {describe_value(paths)}.",
      i = "For data frames, use {.fn scr_data}."
    ), call = call)
  }
  without_path_names(paths)
}

check_file_settings <- function(settings, inputs) {
  call <- settings$call
  if (!is.null(settings$decimal)) {
    check_choice(settings$decimal, c(".", ","), "decimal", call)
  }
  if (!is.null(settings$encoding)) {
    check_string(settings$encoding, "encoding", call)
  }
  check_named_strings(settings$covariate_names, c("animals", "detectors"), "covariate_names", call)
  check_named_strings(
    settings$sheets, c("captures", "detectors", "effort", "sessions", "occasions"), "sheets", call
  )
  paths <- as.character(unlist(Filter(is.character, inputs)))
  if (!is.null(settings$sheets) && all(utils::file_test("-f", paths)) &&
        !any(vapply(paths, is_workbook, NA))) {
    abort_input("{.arg sheets} is not used, because no file is a workbook. Remove it.", call = call)
  }
}

check_named_strings <- function(x, names, arg, call) {
  strings <- all(vapply(x, function(s) is.character(s) && !anyNA(s) && all(nzchar(s)), NA))
  if (!is.null(x) && !(strings && rlang::is_dictionaryish(x) && all(names(x) %in% names))) {
    abort_input(c(
      "{.arg {arg}} must hold strings, under the names {.or {.field {names}}}.",
      i = "For example, {.code list({names[1]} = \"name\")}."
    ), call = call)
  }
}
