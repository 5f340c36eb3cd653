#' Convert another package's survey
#'
#' Converts a capture history from secr or openCR, a `scrFrame` from oSCR, or a folder in the
#' Camtrap DP standard. None of those packages need be installed. Anything in the object that could
#' change the answer is used or refused, and so is any part that gannet does not know.
#'
#' @section secr and openCR:
#' A `capthist` of one session or several brings its detectors, usage, losses on capture, places
#' found, and covariates of animals and detectors. Sessions and animals keep their order.
#'
#' | In the `capthist` | In the survey |
#' |---|---|
#' | `intervals` between sessions | The default `intervals` of [scr_open_model()]. |
#' | `intervals` within one session, as from `join()` | A session for each primary period. |
#' | The covariate `freq`, as from `squeeze()` | That many animals with each history. |
#' | `n.mash`, as from `mash()` | A session for each cluster. Covariate `survey` is its old one. |
#' | `"signal"` detectors, with their `cutval` | An [acoustic survey][acoustic_surveys]. |
#' | `timevaryingcov` of the traps | Detector covariates that change between occasions. |
#' | `nontarget`, of single-catch or capped detectors | [Interference][single_catch], with `NT`. |
#' | `telemetryxy`, as from `addTelemetry()` | [Collars][collars_and_sightings] of that type. |
#' | `markocc`, `Tu` and `Tm` | `marking`, `unmarked` and `unidentified`. |
#' | Histories of zeros, with no marking occasion | The number `marked` is known. |
#'
#' secr fits single-catch traps as multi-catch ones. For its answer, give `detector = "multi"`.
#'
#' It refuses `"signalnoise"` detectors, covariates of animals that change over time, a `markocc` of
#' -1, and a detector type that changes other than between marking and sighting.
#'
#' @section Coming from oSCR:
#' | In oSCR | In gannet |
#' |---|---|
#' | `data2oscr(edf, tdf = list(tdf1, tdf2))` | `scr_data(edf, list(tdf1, tdf2), "proximity")` |
#' | A `scrFrame` in km | `as_scr_data(x, units = "km")`. Its sessions are `"1"`, `"2"` and so on. |
#' | An `ssDF`, or `make.ssDF()` | `as_scr_mesh(x, units = "km")`, or [scr_mesh()] |
#' | `encmod = "B"` | `detector = "proximity"`, and `detectfn = "HN"` in [scr_model()] |
#' | `encmod = "CLOG"`, `"P"` | `"proximity"` or `"count"`, and `detectfn = "HHN"` |
#' | `multicatch = TRUE` | `detector = "multi"` |
#' | `p0 ~ b` | `g0 ~ bk`, since oSCR's response is to one trap |
#' | `p0 ~ sex`, `sig ~ sex` | `hcov = "sex"`, with `g0 ~ h2` and `sigma ~ h2` |
#' | `trapcov.names = "day"` | Nothing: `day.1`, `day.2` after the `/` are the covariate `day`. |
#' | `telemetry`, `rsfDF` | `as_scr_data(x, pixels = rsfDF)`, and `as_scr_mesh(rsfDF)` |
#' | `RSF = TRUE`, `p0 ~ z` | `selection = "z"`, in [scr_model()] |
#' | `d0`, per pixel | `D`, per hectare |
#' | `sig`, in the units of the traps | `sigma`, in metres |
#'
#' @section Camtrap DP:
#' A detector is a location, and its effort is the days of its deployments. Captures are the
#' observations of one species that have an `individualID`, once for each event. A record's day is
#' that of its deployment's time zone. Sex, life stage, bait and habitat become covariates.
#'
#' @param x A `capthist`, a `scrFrame`, the path of a Camtrap DP folder, or a survey.
#' @param detector The type of detector, as in [scr_data()]. By default that of a `capthist` or a
#'   survey, and otherwise `"proximity"`, or `"count"` for a `scrFrame` that has counts above 1.
#' @param species For Camtrap DP, a `scientificName`. Needed if several have individuals.
#' @param occasion_length For Camtrap DP, the days in one occasion (1 by default).
#' @param pixels For a `scrFrame` with telemetry, the `rsfDF` or `ssDF` on which its fixes were
#'   counted. With `cap.tel` the collars are `"concurrent"`, and otherwise `"independent"`.
#' @param threshold For [signals][acoustic_surveys], a higher threshold than that of `x`. Signals
#'   under it are left out.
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
                        occasion_covariates = NULL, detector = NULL, species = NULL,
                        occasion_length = NULL, drop_inactive = FALSE, pixels = NULL,
                        threshold = NULL) {
  check_dots_unused(..., .aliases = survey_aliases[c("sessioncov", "timecov", "cutval")])
  call <- rlang::current_env()
  if (inherits(x, "gannet_scr_data") && nargs() == 3 - missing(detector) - missing(threshold)) {
    survey <- survey_taken_as(check_object(x, "gannet_scr_data", "scr_data"), detector, call)
    return(survey_at_threshold(survey, threshold, call))
  }
  settings <- list(
    detector = detector, none = "", units = units, crs = crs,
    session_covariates = session_covariates, occasion_covariates = occasion_covariates,
    occasion_length = occasion_length, drop_inactive = drop_inactive, threshold = threshold,
    call = call
  )
  given <- names(Filter(Negate(is.null), list(
    detector = detector, species = species, occasion_length = occasion_length, crs = crs,
    pixels = pixels, units = if (!missing(units)) units
  )))
  refuse <- function(unused, what) {
    for (arg in intersect(unused, given)) {
      abort_plain(sprintf("`%s` is not used with %s.", arg, what), i = "Remove it.", call = call)
    }
  }
  if (inherits(x, "capthist")) {
    refuse(c("species", "occasion_length", "pixels"), "a capthist")
    capthist_survey(x, settings)
  } else if (inherits(x, "scrFrame") && is.list(x)) {
    refuse(c("species", "occasion_length"), "a scrFrame")
    scr_frame_survey(x, settings, any(c("units", "crs") %in% given), pixels)
  } else if (rlang::is_string(x)) {
    refuse(c("units", "crs"), "Camtrap DP, which has longitudes and latitudes")
    refuse("pixels", "Camtrap DP")
    camtrap_survey(x, settings, species)
  } else {
    abort_input(c(
      "{.arg x} must be a {.cls capthist}, a {.cls scrFrame} or a folder, not {describe_value(x)}.",
      i = "Use {.fn scr_data} for data frames, and {.fn read_scr} for files."
    ))
  }
}

# The type of detector that was `asked` for in place of a survey's `own`.
detector_taken_as <- function(own, asked, call) {
  asked <- asked %||% own
  check_choice(asked, names(detector_types), "detector", call)
  if (detector_type(asked)$geometry != detector_type(own)$geometry) {
    abort_input(c("{.arg x} has {.val {own}} detectors, which cannot be {.val {asked}} ones.",
                  i = "Remove {.arg detector}, or give a type of the same shape."), call = call)
  }
  asked
}

survey_taken_as <- function(survey, detector, call) {
  detector <- detector_taken_as(survey$detector, detector, call)
  if (detector == survey$detector) {
    return(survey)
  }
  parts <- lapply(survey$sessions, session_part)
  if (!detector_type(detector)$holds_one && !is.null(parts_nontarget(parts))) {
    inform_plain(sprintf("Left out `nontarget`, which \"%s\" detectors cannot use.", detector),
                 i = "That biases the detection rate.")
    parts <- lapply(parts, replace, "nontarget", NULL)
  }
  survey$detector <- detector
  if (!hears_signals(survey)) {
    survey$threshold <- NULL
  }
  replace(survey, "sessions", rebuilt_survey(parts, survey, call)["sessions"])
}
