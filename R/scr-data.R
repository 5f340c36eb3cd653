point_detectors <- c("multi", "single", "proximity", "count", "capped")
search_detectors <- c("polygon", "polygonX", "transect", "transectX")

# secr's names for the arguments of scr_data() and read_scr().
survey_aliases <- c(
  captfile = "captures", trapfile = "detectors", traps = "detectors", usage = "effort",
  binary.usage = "effort", noncapt = "none", noccasions = "occasions",
  sessioncov = "session_covariates", timecov = "occasion_covariates",
  timevaryingcov = "varying_covariates"
)

#' Build a survey from data frames
#'
#' Checks detections against detectors and effort, and returns the survey that [scr_mesh()] and
#' [scr_model()] take. To start from files use [read_scr()], and from secr's objects
#' [as_scr_data()].
#'
#' @section Columns:
#' Column names may be in any letter case, and common synonyms are understood (`individual`,
#' `trap`, `station`, `easting`, `longitude` and so on). Name any other in `columns`. Columns
#' with no role are covariates, and their text becomes factors whose levels are pooled over
#' sessions. An animal's covariate is its first known value, in occasion order.
#'
#' | Table | Column | Meaning |
#' |---|---|---|
#' | `captures` | `animal` | The animal's id. |
#' | | `occasion` | Counts from 1 in each session. Negative if the animal was not released. |
#' | | `detector` | The detector's id. Its exact `x` and `y` will do instead. |
#' | | `session` | Optional: the session's label. |
#' | | `count` | Optional: how many detections the row stands for. Repeated rows add up. |
#' | | `lost` | Optional: `TRUE` if the animal was not released. |
#' | `detectors` | `detector`, `x`, `y` | The id and the place. |
#' | | `session` | Optional: the session in which the row applies. |
#' | | `effort1`, `effort2`, ... | Optional: effort on each occasion (`effort` if only one). |
#'
#' @section Sessions:
#' Whatever is given by session is matched by name, never by position. Sessions are ordered as
#' numbers if all labels are numbers, else alphabetically ignoring case; a factor keeps the order
#' of its levels. A session that caught nothing still informs density. Declare it by naming it in
#' `detectors`, `effort` or `occasions`, or with one row of `captures` whose animal is `none` and
#' whose occasion is the number of occasions.
#'
#' @section Dated records:
#' `captures` may have a `date` in place of `occasion`, if `detectors` has the `start` and `end` of
#' each deployment, in several rows where a detector was interrupted. Occasions are then runs of
#' `occasion_length` calendar days from the session's first start. Effort is the number of days in
#' the occasion on which the detector ran, counting its first and last day in full. Times of day
#' and time zones are not used: a record belongs to the date written in it.
#'
#' @section Searches:
#' For polygons and transects, `detectors` has one row for each vertex, in order and repeating the
#' id, or is an sf object of polygons or lines. `captures` has the `x` and `y` of each find, and
#' needs `detector` only where shapes overlap. A find must lie in its polygon, or within 1 m of its
#' transect.
#'
#' @param captures A data frame or sf object with one row for each detection.
#' @param detectors A data frame or sf object with one row for each detector, or a list of them
#'   named by session.
#' @param detector The type of detector:
#'   * `"multi"`: a trap, which catches an animal at most once an occasion.
#'   * `"single"`: a trap that also holds only one animal.
#'   * `"proximity"`: records whether each animal came, on each occasion.
#'   * `"count"`: records how often it came.
#'   * `"capped"`: a proximity detector that records at most one animal an occasion.
#'   * `"polygon"`, `"transect"`: a searched area or line.
#'   * `"polygonX"`, `"transectX"`: a search that finds an animal at most once an occasion.
#' @param effort A matrix of detectors by occasions, or a list of them named by session. 0 means
#'   not in use. Rows are matched to detectors by their names if they have any, else by order. By
#'   default effort comes from the columns of `detectors`, or else is 1 throughout.
#' @param ... Must be empty.
#' @param none The animal id that marks a session with no detections.
#' @param occasions The number of occasions: one number, or numbers named by session. By default it
#'   comes from the effort, or else is the last occasion with a detection.
#' @param units The unit of the coordinates, `"m"` or `"km"`. They are stored in metres.
#' @param crs The coordinate reference system, as [sf::st_crs()] takes it. Longitude and latitude
#'   (`4326`) and Mercator are projected to the local UTM zone, or to an equal-area projection if
#'   they span more than 6 degrees. `NA` says that coordinates which look like degrees are not.
#' @param columns Names for columns that are not recognised, such as
#'   `c(animal = "Leopard", effort = "Hours")`.
#' @param session_covariates A data frame, or a file, with a `session` column and one row for each
#'   session.
#' @param occasion_covariates A data frame, or a file, with one row for each occasion, and
#'   optionally `occasion` and `session` columns; or a list of data frames named by session.
#' @param varying_covariates Detector covariates that change between occasions, as a named list.
#'   Each is a matrix of detectors by occasions, or the names of one column of `detectors` for each
#'   occasion, or a list of either named by session.
#' @param occasion_length For dated records, the days in one occasion (1 by default). `Inf` makes
#'   each session one occasion.
#' @param date_order For dates such as 01/02/2024, `"dmy"`, `"mdy"` or `"ymd"`. Needed only when
#'   the dates leave it in doubt.
#' @return A survey, of class `gannet_scr_data`. See [summary.gannet_scr_data()] for its methods.
#' @examples
#' traps <- data.frame(detector = c("A", "B", "C"), x = c(0, 50, 100), y = 0)
#' caught <- data.frame(
#'   animal = c("007", "007", "012"), occasion = c(1, 3, 2), detector = c("A", "B", "C"),
#'   sex = c("f", "f", "m")
#' )
#' scr_data(caught, traps, detector = "multi", occasions = 4)
#' @export
scr_data <- function(captures, detectors, detector, effort = NULL, ..., none = "NONE",
                     occasions = NULL, units = "m", crs = NULL, columns = NULL,
                     session_covariates = NULL, occasion_covariates = NULL,
                     varying_covariates = NULL, occasion_length = NULL, date_order = NULL) {
  check_dots_unused(..., .aliases = survey_aliases)
  call <- rlang::current_env()
  rlang::check_required(captures)
  rlang::check_required(detectors)
  settings <- survey_settings(
    detector = if_given(detector), effort = effort, none = none,
    occasions = occasions, units = units, crs = crs, columns = columns,
    session_covariates = session_covariates, occasion_covariates = occasion_covariates,
    varying_covariates = varying_covariates, occasion_length = occasion_length,
    date_order = date_order, call = call
  )
  tables <- if (is_session_list(detectors)) {
    check_session_names(detectors, "detectors", call)
    Map(frame_table, detectors, element_labels(detectors, "detectors"), list(call))
  } else {
    list(frame_table(detectors, "detectors", call))
  }
  build_survey(frame_table(captures, "captures", call), tables, settings)
}

survey_settings <- function(..., call) {
  settings <- list(..., call = call)
  check_choice(settings[["detector"]], c(point_detectors, search_detectors), "detector", call)
  check_choice(settings$units, c("m", "km"), "units", call)
  check_columns_argument(settings$columns, call)
  if (is_number(settings$none)) {
    settings$none <- as_labels(settings$none)
  }
  check_string(settings$none, "none", call)
  if (!is.null(settings$date_order)) {
    check_choice(settings$date_order, c("dmy", "mdy", "ymd"), "date_order", call)
  }
  if (!is.null(settings$occasion_length) && !identical(settings$occasion_length, Inf)) {
    check_whole(settings$occasion_length, arg = "occasion_length", call = call)
  }
  if (length(settings$occasions) > 1 || rlang::is_named(settings$occasions)) {
    settings$occasions <- as.list(settings$occasions)
  }
  settings$search <- settings[["detector"]] %in% search_detectors
  settings
}

# The one route to a survey. `detectors` is a list of tables, named by session unless one serves
# them all.
build_survey <- function(captures, detectors, settings) {
  captures <- assign_roles(captures, "captures", settings$columns)
  detectors <- lapply(detectors, assign_roles, "detectors", settings$columns)
  check_columns_found(settings$columns, c(list(captures), detectors), settings$call)
  settings$dated <- has_columns(captures, "date") && !has_columns(captures, "occasion")
  check_dated_arguments(settings)
  lapply(detectors, check_same_id_column, captures)
  detectors <- lapply(detectors, with_numeric_coordinates)
  frame <- coordinate_frame(pooled_coordinates(detectors), settings$units, settings$crs)
  detectors <- lapply(detectors, table_in_metres, frame)
  if (settings$dated) {
    detectors <- lapply(detectors, with_deployment_days, settings)
  }
  layouts <- detector_layouts(detectors, settings)
  records <- capture_records(captures, frame, settings)
  rows <- session_rows(records, layouts, settings)
  labels <- names(rows)
  if (settings$dated) {
    check_dated_sessions(layouts, labels, settings$call)
  }
  sessions <- Map(
    function(i, layout, effort, occasions, label) {
      if (!is.null(effort)) {
        layout$effort <- effort_argument(effort, layout, settings$call)
      }
      build_session(table_rows(records, i), layout, occasions, label, settings)
    },
    rows, by_session(layouts, labels, "detectors", settings$call),
    by_session(settings$effort, labels, "effort", settings$call),
    by_session(settings$occasions, labels, "occasions", settings$call), labels
  )
  structure(list(
    format_version = format_version, detector = settings[["detector"]], crs = frame$crs,
    units = settings$units, sessions = add_session_tables(sessions, settings),
    session_covariates = session_covariate_frame(labels, settings)
  ), class = "gannet_scr_data")
}

check_dated_arguments <- function(settings) {
  unused <- if (settings$dated) c("effort", "occasions") else c("occasion_length", "date_order")
  for (arg in unused[!vapply(settings[unused], is.null, NA)]) {
    abort_input(c(
      "Argument {.arg {arg}} is not used.",
      i = if (settings$dated) {
        "With dated records, occasions and effort come from the deployment dates. Remove it."
      } else {
        "It is for captures that have a {.field date} and no {.field occasion} column."
      }
    ), call = settings$call)
  }
}

# The coordinates of all detector tables in one, whose rows still name their own source.
pooled_coordinates <- function(tables) {
  for (table in tables[lengths(lapply(tables, `[[`, "rows")) == 0]) {
    abort_plain(
      sprintf("%s has no rows.", table$source), i = "Give at least one place.", call = table$call
    )
  }
  pooled <- tables[[1]]
  if (length(tables) > 1) {
    own <- lapply(tables, function(t) t$crs %||% NA)
    if (length(unique(own)) > 1) {
      abort_plain(
        "The sessions have different coordinate reference systems.",
        i = "Give them one with `sf::st_transform()`.", call = pooled$call
      )
    }
    pool <- function(part) unlist(lapply(tables, part), use.names = FALSE)
    pooled$columns <- list(x = pool(function(t) t$columns$x), y = pool(function(t) t$columns$y))
    pooled$rows <- pool(function(t) t$rows)
    pooled$row_sources <- pool(function(t) rep(t$source, length(t$rows)))
  }
  pooled
}

# The root pooled spatial variance of detections about each animal's mean place, in metres. It
# estimates the half-normal sigma, and is too small when the array is small beside a home range.
pooled_movement <- function(data) {
  sums <- vapply(data$sessions, function(session) {
    captures <- session$captures
    if (nrow(captures) == 0) {
      return(c(0, 0))
    }
    xy <- capture_places(session)
    # Measured from each animal's first place, one that never moved gives exactly zero.
    xy <- xy - xy[match(captures$animal, captures$animal), , drop = FALSE]
    totals <- rowsum(captures$count * cbind(1, xy, rowSums(xy^2)), captures$animal)
    c(sum(totals[, 4] - (totals[, 2]^2 + totals[, 3]^2) / totals[, 1]), sum(totals[, 1] - 1))
  }, numeric(2))
  if (sum(sums[1, ]) <= 0) NA_real_ else sqrt(sum(sums[1, ]) / (2 * sum(sums[2, ])))
}

capture_places <- function(session) {
  captures <- session$captures
  if (is.null(session$vertices)) {
    cbind(x = session$detectors$x[captures$detector], y = session$detectors$y[captures$detector])
  } else {
    cbind(x = captures$x, y = captures$y)
  }
}
