#' Look at a survey
#'
#' `print()` gives the totals, `summary()` a row for each session, `plot()` a map of each session,
#' and `as.data.frame()` its records as a table.
#'
#' In the map, crosses are detectors, and grey ones were never in use. Each animal has a colour,
#' and a line joins its detections in occasion order. Detections at one detector are set a little
#' apart. Small dots are fixes, and the area of a grey circle is the number of unmarked sightings.
#'
#' @param x,object A survey.
#' @param ... Must be empty, except that `plot()` passes it to [graphics::plot.default()].
#' @param sessions The names of the sessions to draw. By default the first 12.
#' @param what The table to return: `"captures"`, with the covariates of each animal, `"animals"`,
#'   `"detectors"`, with a row for each vertex of a searched shape, or `"effort"`, with a row for
#'   each detector and occasion and its sightings. With telemetry, also `"fixes"`, or `"collars"`
#'   with each one's number of `fixes`, their `effective` number, their mean and their `sigma`.
#' @param row.names,optional Not used.
#' @return `summary()` returns a data frame with, for each session, the numbers of `detectors`,
#'   `occasions`, `animals`, `detections`, `recaptures` (detections after an animal's first),
#'   animals that `moved` (were detected in two places) and animals `lost`, the total `effort`, the
#'   `source` of the detectors, any totals of collars and sightings, and the session covariates.
#'   `as.data.frame()` gives coordinates in metres.
#'   `print()` and `plot()` return `x`, invisibly.
#' @examples
#' survey <- read_scr(
#'   system.file("extdata", "simulated_captures.txt", package = "gannet"),
#'   system.file("extdata", "simulated_detectors.txt", package = "gannet"),
#'   detector = "proximity"
#' )
#' summary(survey)
#' head(as.data.frame(survey))
#' plot(survey)
#' @export
summary.gannet_scr_data <- function(object, ...) {
  check_dots_unused(...)
  counts <- stack_columns(lapply(object$sessions, function(session) {
    captures <- session$captures
    as.list(c(
      detectors = nrow(session$detectors), occasions = ncol(session$effort),
      effort = sum(session$effort), animals = nrow(session$animals),
      detections = sum(captures$count), recaptures = sum(captures$count) - nrow(session$animals),
      moved = length(unique(captures$animal[is_move(session)])),
      lost = length(unique(captures$animal[captures$lost]))
    ))
  }))
  sources <- vapply(object$sessions, function(session) session$source %||% NA_character_, "")
  new_frame(c(
    list(session = names(object$sessions)), lapply(counts, as.numeric),
    list(source = unname(sub("^'.*[/\\\\]", "'", sources))), marks_summary(object),
    object$session_covariates
  ))
}

#' @rdname summary.gannet_scr_data
#' @export
print.gannet_scr_data <- function(x, ...) {
  table <- summary(x)
  sigma <- pooled_movement(x)
  inferred <- vapply(x$sessions, function(session) isTRUE(session$occasions_inferred), NA)
  writeLines(c(
    sprintf("%s capture-recapture survey: %s, \"%s\" detectors",
            if (is.null(x$simulation)) "Spatial" else "Simulated spatial",
            counted(nrow(table), "session"), x$detector),
    if (hears_signals(x)) signals_line(x, table) else sprintf(
      "%s, %s, %s; %s", counted(sum(table$animals), "animal"),
      counted(sum(table$detections), "detection"), counted(sum(table$recaptures), "recapture"),
      if (is.na(sigma)) "no movement" else sprintf("spread of recaptures %s m", signif(sigma, 3))
    ),
    if (!is.null(x$sessions[[1]]$nontarget)) {
      marks <- sum(unlist(lapply(x$sessions, `[[`, "nontarget")))
      sprintf("Other species closed a detector %s.", counted(marks, "time"))
    },
    if (has_marks(x)) marks_lines(x),
    "An animal counts once in each session that saw it."[nrow(table) > 1 && !hears_signals(x)],
    coordinates_line(x$crs), covariate_lines(survey_covariate_names(x)), ""
  ))
  print_rows(table[c(1:8, if (any(table$lost > 0)) 9)])
  if (any(inferred)) {
    writeLines(c(
      "", "With no effort given, a session ends at its last capture. If it ran on, set `occasions`."
    ))
  }
  invisible(x)
}

coordinates_line <- function(crs) {
  paste0("Coordinates in metres", if (!is.null(crs)) sprintf(" (%s)", crs_label(crs)))
}

survey_covariate_names <- function(data) {
  session <- data$sessions[[1]]
  list(
    Animal = names(session$animals)[-1], Detector = names(session$detectors)[-(1:3)],
    "Time-varying detector" = names(session$varying_covariates),
    Occasion = names(session$occasion_covariates), Session = names(data$session_covariates)
  )
}

covariate_lines <- function(names) {
  names <- names[lengths(names) > 0]
  strwrap(sprintf("%s covariates: %s", names(names), vapply(names, listed, "", 12)), exdent = 2)
}

print_rows <- function(table) {
  print(utils::head(table, 12), row.names = FALSE)
  writeLines(sprintf("and %d more, which summary() shows", nrow(table) - 12)[nrow(table) > 12])
}

#' @rdname summary.gannet_scr_data
#' @export
as.data.frame.gannet_scr_data <- function(x, row.names = NULL, # nolint: object_name_linter.
                                          optional = FALSE, ..., what = "captures") {
  check_choice(what, c("captures", "animals", "detectors", "effort", "collars", "fixes"))
  check_frame_dots(..., .call = rlang::current_env())
  if (what %in% c("collars", "fixes")) {
    return(collar_frame(x, what, rlang::current_env()))
  }
  bind_sessions(lapply(x$sessions, function(session) {
    captures <- as.list(session$captures)
    effort <- session$effort
    switch(what,
      animals = session$animals, detectors = detector_columns(session),
      captures = {
        animals <- pick_rows(session$animals, captures$animal)
        captures$detector <- session$detectors$detector[captures$detector]
        c(replace(captures, "animal", animals[1]), animals[-1])
      },
      effort = c(
        list(detector = session$detectors$detector[row(effort)], occasion = c(col(effort)),
             effort = c(effort)),
        lapply(c(session[names(session) == "nontarget"], session$varying_covariates), c),
        pick_rows(session$occasion_covariates, c(col(effort))), sighting_columns(session, x)
      )
    )
  }))
}

# data.frame() passes stringsAsFactors to every method.
check_frame_dots <- function(..., stringsAsFactors, .call) { # nolint: object_name_linter.
  check_dots_unused(..., .call = .call)
}

bind_sessions <- function(parts) {
  sizes <- vapply(parts, function(part) length(part[[1]]), 0L)
  columns <- lapply(seq_along(parts[[1]]), function(j) do.call(c, unname(lapply(parts, `[[`, j))))
  names(columns) <- names(parts[[1]])
  if (!is.null(names(parts))) {
    columns <- c(list(session = factor(rep(names(parts), sizes), names(parts))), columns)
  }
  new_frame(columns)
}

detector_columns <- function(session) {
  if (is.null(session$vertices)) {
    return(session$detectors)
  }
  columns <- lapply(session$detectors, `[`, session$vertices$detector)
  replace(columns, c("x", "y"), session$vertices[c("x", "y")])
}
