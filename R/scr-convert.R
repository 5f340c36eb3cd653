#' Convert a secr capture history
#'
#' Converts a `capthist` of one session or several, with its detectors, usage, losses on capture,
#' places found, and covariates of animals and detectors, time-varying ones included. Sessions and
#' animals keep their order. secr need not be installed.
#'
#' Mark-resight, telemetry and acoustic data are refused, as is a detector type that changes
#' between occasions.
#'
#' @param x A `capthist`.
#' @inheritParams scr_data
#' @inherit scr_data return
#' @examples
#' # What secr::make.capthist() returns, for two animals, two occasions and two traps.
#' traps <- structure(
#'   data.frame(x = c(0, 50), y = 0, row.names = c("A", "B")),
#'   class = c("traps", "data.frame"), detector = "multi"
#' )
#' counts <- array(c(1, 0, 0, 0, 0, 1, 1, 0), c(2, 2, 2), list(c("first", "second"), NULL, NULL))
#' as_scr_data(structure(counts, class = "capthist", traps = traps))
#' @export
as_scr_data <- function(x, ..., units = "m", crs = NULL, session_covariates = NULL,
                        occasion_covariates = NULL) {
  check_dots_unused(..., .aliases = survey_aliases[c("sessioncov", "timecov")])
  call <- rlang::current_env()
  if (inherits(x, "gannet_scr_data") && nargs() == 1) {
    return(check_object(x, "gannet_scr_data", "scr_data"))
  }
  if (!inherits(x, "capthist")) {
    abort_input(c(
      "{.arg x} must be a secr {.cls capthist}, not {describe_value(x)}.",
      i = "Use {.fn scr_data} for data frames, and {.fn read_scr} for files."
    ))
  }
  parts <- if (is.list(x)) unclass(x) else stats::setNames(list(x), attr(x, "session")[1])
  names(parts) <- names(parts) %||% seq_along(parts)
  check_session_names(parts, "x", call)
  traps <- lapply(parts, attr, "traps")
  detector <- secr_detector(parts, traps, call)
  search <- detector %in% search_detectors
  tables <- Map(secr_detector_table, traps, names(parts), search, list(call))
  ids <- lapply(tables, function(table) unique(table$columns$detector))
  settings <- survey_settings(
    detector = detector, none = "", units = units, crs = crs, keep_order = TRUE,
    effort = Map(secr_usage, parts, ids), session_covariates = session_covariates,
    occasion_covariates = occasion_covariates, varying_covariates = secr_varying(traps),
    call = call
  )
  build_survey(secr_capture_table(parts, ids, search, call), tables, settings)
}

secr_detector <- function(parts, traps, call) {
  detector <- unique(unlist(lapply(traps, attr, "detector")))
  if (length(detector) != 1 || !detector %in% c(point_detectors, search_detectors)) {
    abort_input(c(
      "{.arg x} must have detectors of one type throughout.",
      x = if (length(detector) > 0) "It has {.val {detector}}." else "It has no detectors.",
      i = "The types are {.val {c(point_detectors, search_detectors)}}."
    ), call = call)
  }
  resighted <- c(
    lapply(traps, function(t) any(attr(t, "markocc") < 1)),
    lapply(parts, function(p) any(c("Tu", "Tm", "Tn") %in% names(attributes(p))))
  )
  if (any(unlist(resighted))) {
    abort_input(c(
      "{.arg x} holds mark-resight data, which gannet does not model.",
      i = "Keep only the marking occasions, with secr's {.fn subset}."
    ), call = call)
  }
  detector
}

secr_table <- function(columns, covariates, source, call, rows = NULL, unit = "row") {
  table <- new_table(columns, source, call, rows, unit)
  table$covariates <- covariates[!names(covariates) %in% c("animal", "detector", "x", "y")]
  table$headers <- stats::setNames(nm = names(columns))
  table
}

secr_detector_table <- function(traps, label, search, call) {
  id <- if (search) attr(traps, "polyID") %||% rep(1, length(traps$x)) else attr(traps, "row.names")
  shape <- if (search) as.integer(droplevels(as.factor(id))) else seq_along(id)
  rows <- order(shape)
  covariates <- lapply(as.list(attr(traps, "covariates")), `[`, shape[rows])
  secr_table(
    list(detector = as_labels(id)[rows], x = traps$x[rows], y = traps$y[rows]), covariates,
    sprintf("the traps of session %s", quoted(label)), call, rows
  )
}

secr_usage <- function(part, id) {
  usage <- attr(attr(part, "traps"), "usage")
  if (is.null(usage)) matrix(1, length(id), dim(part)[2]) else unname(as.matrix(usage))
}

# secr lists, for each covariate, the detector column that applies on each occasion.
secr_varying <- function(traps) {
  names <- unique(unlist(lapply(traps, function(t) names(attr(t, "timevaryingcov")))))
  lapply(stats::setNames(nm = names), function(name) {
    columns <- lapply(traps, function(t) {
      columns <- attr(t, "timevaryingcov")[[name]]
      if (is.numeric(columns)) names(attr(t, "covariates"))[columns] else columns
    })
    columns[lengths(columns) > 0]
  })
}

secr_capture_table <- function(parts, ids, search, call) {
  records <- Map(secr_records, parts, ids, names(parts), search, list(call))
  sizes <- lengths(lapply(records, `[[`, "row"))
  covariates <- Map(function(part, found) {
    lapply(as.list(attr(part, "covariates")), `[`, found$row)
  }, parts, records)
  columns <- stack_columns(records)
  columns$session <- factor(rep(names(parts), sizes), names(parts))
  secr_table(
    columns[names(columns) != "row"], stack_columns(pool_covariates(covariates, sizes)),
    "`x`", call, sprintf("%d of session %s", columns$row, quoted(columns$session))
  )
}

secr_records <- function(part, id, label, search, call) {
  animals <- dimnames(part)[[1]] %||% as.character(seq_len(dim(part)[1]))
  counts <- array(as.numeric(part), dim(part))
  found <- which(counts != 0, arr.ind = TRUE)
  value <- counts[found]
  if (length(dim(part)) == 2) {
    # Old versions of secr store the signed trap number of each animal and occasion.
    found <- cbind(found, abs(value))
    value <- sign(value)
  }
  fits <- all(found[, 3] <= length(id)) && !anyNA(counts) && !anyDuplicated(animals)
  if (!fits || !all(seq_along(animals) %in% found[, 1])) {
    abort_plain(
      sprintf("Session %s of `x` is not a valid capture history.", quoted(label)),
      i = "Each animal needs its own id and a detection at a listed trap. Run `secr::verify()`.",
      call = call
    )
  }
  records <- list(
    row = unname(found[, 1]), animal = animals[found[, 1]], occasion = unname(found[, 2]),
    detector = id[found[, 3]], count = abs(value), lost = value < 0
  )
  if (search) {
    records <- with_secr_places(records, attr(part, "detectedXY"), label, call)
  }
  lapply(records, `[`, order(records$row))
}

# secr sorts the places found by detector, occasion and animal, which is the order of the array.
with_secr_places <- function(records, places, label, call) {
  if (NROW(places) != sum(records$count)) {
    abort_plain(
      sprintf("Session %s of `x` has %d detections, but %d places found.", quoted(label),
              sum(records$count), NROW(places)),
      i = "Run `secr::verify()` on it.", call = call
    )
  }
  records <- lapply(records, rep, times = records$count)
  records$count[] <- 1
  c(records, list(x = as.numeric(places[, 1]), y = as.numeric(places[, 2])))
}
