# secr's names for the arguments of scr_data() and read_scr().
survey_aliases <- c(
  captfile = "captures", trapfile = "detectors", traps = "detectors", usage = "effort",
  binary.usage = "effort", noncapt = "none", noccasions = "occasions",
  sessioncov = "session_covariates", timecov = "occasion_covariates",
  timevaryingcov = "varying_covariates", markocc = "marking", Tu = "unmarked", Tm = "unidentified",
  nonID = "unidentified", telemetrytype = "telemetry_type", cutval = "threshold"
)

#' Build a survey from data frames
#'
#' Checks detections against detectors and effort, and returns the survey that [scr_mesh()] and
#' [scr_model()] take. To start from files use [read_scr()], and from secr's objects
#' [as_scr_data()].
#'
#' @section Columns:
#' Column names may be in any letter case, and common synonyms are understood (`individual`,
#' `trap`, `station`, `easting`, `longitude` and so on). Name any other in `columns`. A guess that
#' could change the likelihood is reported, and `columns` overrules it. Columns with no role are
#' covariates, and their text becomes factors whose levels are pooled over sessions. An animal's
#' covariate is its first known value, in occasion order. What camtrapR says of each picture, such
#' as `FileName`, is left out.
#'
#' | Table | Column | Meaning |
#' |---|---|---|
#' | `captures` | `animal` | The animal's id. Tags that were rounded as numbers are refused. |
#' | | `occasion` | Counts from 1 in each session. Negative if the animal was not released. |
#' | | `detector` | The detector's id. Its exact `x` and `y` will do instead. |
#' | | `session` | Optional: the session's label. |
#' | | `count` | Optional: how many detections the row stands for. Repeated rows add up. |
#' | | `lost` | Optional: `TRUE` if the animal was not released. |
#' | `detectors` | `detector`, `x`, `y` | The id and the place. |
#' | | `session` | Optional: the session in which the row applies. |
#' | | `effort1`, `effort2`, ... | Optional: effort on each occasion (`effort` if only one). |
#'
#' As in secr and oSCR, a column of `/` in `detectors` has effort on its left and covariates on its
#' right. There `day.1`, `day.2` and so on are one covariate, `day`, that changes between occasions.
#'
#' @section Sessions:
#' Whatever is given by session is matched by name. Sessions are ordered as numbers if all labels
#' are numbers, else alphabetically ignoring case; a factor keeps the order of its levels. A session
#' that caught nothing still informs density. Declare it by naming it in `detectors`, `effort` or
#' `occasions`, or with one row of `captures` whose animal is `none` and whose occasion is the
#' number of occasions.
#'
#' Several unnamed tables of detectors or effort are matched, with a message, by the first of these
#' that settles it: a session's label in each file's name; the ids of the detectors; one table of
#' captures for each; sessions labelled 1, 2, 3.
#'
#' @section Dated records:
#' `captures` may have a `date` in place of `occasion`. Occasions are then runs of
#' `occasion_length` calendar days from the session's first day, and effort is the sum over their
#' days. The dates settle the sessions if only one of the tables names them. There are two ways to
#' say when detectors ran:
#'
#' * `detectors` has the `start` and `end` of each deployment, which count in full. A detector may
#'   have several rows. The days from `Problem1_from` to `Problem1_to`, and so on, are taken off,
#'   except a first or last one that has a record.
#' * `effort` has a column for each day, named by its date, as camtrapR's `cameraOperation()` gives.
#'   Its `NA` means not deployed.
#'
#' A record belongs to the date written in it, whatever its time zone. Its time of day matters only
#' if the days of `effort` begin at another hour, as in `2024-01-31+12h`. Dates that a spreadsheet
#' half converted, swapping day and month in some, are refused.
#'
#' @section Coordinates:
#' Coordinates are stored in metres, and columns of class `units` are converted. With a `crs`, the
#' map's scale is measured at the detectors. Longitude and latitude, Mercator, and any projection
#' that is out by 1% in area or 2% in length are projected to the local UTM zone, or to an
#' equal-area projection if they span more than 6 degrees. A mesh or an outline may still be given
#' in the first projection.
#'
#' @section Searches:
#' For polygons and transects, `detectors` has one row for each vertex, in order and repeating the
#' id, or is an sf object of polygons or lines. `captures` has the `x` and `y` of each find, and
#' needs `detector` only where shapes overlap. A find must lie in its polygon, or within 1 m of its
#' transect.
#'
#' @param captures A data frame or sf object with one row for each detection, or a list of them.
#'   Names on the list are sessions.
#' @param detectors A data frame or sf object with one row for each detector, or a list of them
#'   named by session.
#' @param detector The type of detector:
#'   * `"multi"`: a trap, which catches an animal at most once an occasion.
#'   * `"single"`: a trap that also holds only one animal. See [single_catch].
#'   * `"proximity"`: records whether each animal came, on each occasion.
#'   * `"count"`: records how often it came.
#'   * `"capped"`: a proximity detector that records at most one animal an occasion.
#'   * `"polygon"`, `"transect"`: a searched area or line.
#'   * `"polygonX"`, `"transectX"`: a search that finds an animal at most once an occasion.
#'   * `"signal"`: a microphone, which records how loud each call was. See [acoustic_surveys].
#' @param effort A matrix of detectors by occasions, a data frame or a file like it, or several of
#'   these named by session. 0 means not in use. Rows are matched to detectors by their names or a
#'   column of ids, else by order. A table may instead have a row for each `detector` and `occasion`
#'   or `date`, with its `effort`. By default effort comes from the columns of `detectors`, or else
#'   is 1 throughout. `"binary"` or `"numeric"` says how to read a string there such as `11`, which
#'   is otherwise decided only where the data leave no doubt.
#' @param ... Must be empty.
#' @param none The animal id that marks a session with no detections.
#' @param occasions The number of occasions: one number, or numbers named by session. By default it
#'   comes from the effort, or else is the last occasion with a detection.
#' @param units The unit of the coordinates, `"m"` or `"km"`. They are stored in metres.
#' @param crs The coordinate reference system, as [sf::st_crs()] takes it, such as `4326` for
#'   longitude and latitude. `NA` says that coordinates which look like degrees are not.
#' @param columns Names for columns that are not recognised, such as
#'   `c(animal = "Leopard", effort = "Hours")`. `NA` says that no column has that role.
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
#' @param drop_inactive Whether to leave out, with a message, captures at a detector that had no
#'   effort at the time. By default they are refused.
#' @param nontarget For single-catch traps and capped detectors, those that were sprung, or closed
#'   by another species: a matrix of detectors by occasions that is 1 there, or a data frame with
#'   the `detector`, `occasion` and any `session` of each. A list of either is named by session.
#' @param telemetry Fixes of collared animals: a data frame, sf object or file with the `animal`,
#'   `x` and `y` of each, and best its `time`, or several named by session. For this and the next
#'   six arguments, see [collars_and_sightings].
#' @param telemetry_type How collars relate to the captures: `"concurrent"`, `"dependent"`,
#'   `"independent"` or `"marking"`. By default the first, or the last if no occasion marks animals
#'   and `marked` is not given.
#' @param marking The occasions that mark animals, as their numbers or as `TRUE` or `FALSE` for
#'   each. The rest are sighting occasions. `FALSE` says that all marks were put on beforehand. By
#'   default every occasion marks. May be a list named by session.
#' @param unmarked,unidentified Sightings of animals with no mark, and of marks that could not be
#'   read: a matrix of detectors by occasions, or a data frame or file with the `detector`, the
#'   `occasion` or `date`, and any `count` and `session` of each. A list is named by session.
#' @param sighting_detector The type of detector on sighting occasions, `"proximity"` or `"count"`.
#'   By default `detector`.
#' @param marked With `marking = FALSE`, the number of marked animals, including any never seen:
#'   one number, or numbers named by session. Leave it out if it is not known.
#' @param threshold For `"signal"` detectors, the strength in decibels above which every call was
#'   noted.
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
                     varying_covariates = NULL, occasion_length = NULL, date_order = NULL,
                     drop_inactive = FALSE, nontarget = NULL, telemetry = NULL,
                     telemetry_type = NULL, marking = NULL, unmarked = NULL, unidentified = NULL,
                     sighting_detector = NULL, marked = NULL, threshold = NULL) {
  check_dots_unused(..., .aliases = survey_aliases)
  call <- rlang::current_env()
  rlang::check_required(captures)
  rlang::check_required(detectors)
  settings <- survey_settings(
    detector = if_given(detector), effort = effort, none = none,
    occasions = occasions, units = units, crs = crs, columns = columns,
    session_covariates = session_covariates, occasion_covariates = occasion_covariates,
    varying_covariates = varying_covariates, occasion_length = occasion_length,
    date_order = date_order, drop_inactive = drop_inactive, nontarget = nontarget,
    telemetry = telemetry, telemetry_type = telemetry_type, marking = marking, unmarked = unmarked,
    unidentified = unidentified, sighting_detector = sighting_detector, marked = marked,
    threshold = threshold, call = call
  )
  build_survey(frame_tables(captures, "captures", call), frame_tables(detectors, "detectors", call),
               settings)
}

frame_tables <- function(x, arg, call) {
  # A list of columns is one table gone wrong, and not many.
  if (!is_session_list(x) || length(x) == 0 || (arg == "captures" && is.null(dim(x[[1]])))) {
    x <- list(x)
  }
  Map(frame_table, x, element_labels(x, arg), list(call))
}

survey_settings <- function(..., effort = NULL, drop_inactive = FALSE, call) {
  check_flag(drop_inactive, call = call)
  is_style <- rlang::is_string(effort, effort_styles)
  settings <- list(..., effort = if (!is_style) effort,
                   effort_style = if (is_style) effort else "auto",
                   drop_inactive = drop_inactive, call = call)
  check_choice(settings[["detector"]], names(detector_types), "detector", call)
  check_threshold(settings)
  check_choice(settings$units, c("m", "km"), "units", call)
  columns <- settings$columns
  is_text <- is.character(columns) || (is.logical(columns) && all(is.na(columns)))
  if (!is.null(columns) && !(is_text && rlang::is_named(columns))) {
    abort_input("{.arg columns} must be named strings, such as {.code c(animal = \"Leopard\")}.",
                call = call)
  }
  for (role in names(columns)) {
    check_choice(role, c(names(column_synonyms), "effort"), arg = "names(columns)", call = call)
  }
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
  settings$search <- detector_type(settings[["detector"]])$is_search
  settings
}

# The one route to a survey. `captures` and `detectors` are lists of tables, named by session if the
# call named them.
build_survey <- function(captures, detectors, settings) {
  detectors <- lapply(detectors, assign_roles, "detectors", settings$columns)
  captures <- lapply(captures, function(table) {
    table <- assign_roles(table, "captures", settings$columns)
    table <- with_shared_id_column(table, detectors, settings$columns)
    lapply(detectors, check_same_id_column, table)
    table
  })
  efforts <- if (!is.null(settings$effort)) effort_tables(settings$effort, settings)
  fixes <- telemetry_tables(settings)
  check_columns_found(settings$columns, c(captures, detectors, efforts, fixes), settings$call)
  settings$dated <- is_dated(captures[[1]], settings)
  settings$needs_clock <- settings$dated && any(vapply(efforts, names_an_hour, NA))
  detectors <- lapply(detectors, with_numeric_coordinates, settings)
  frame <- coordinate_frame(pooled_coordinates(detectors), settings$units, settings$crs)
  records <- capture_records(captures, frame, settings)
  # These tables are named by session, unless one serves them all.
  given <- lapply(detectors, table_in_metres, frame)
  if (settings$dated && is.null(settings$effort)) {
    given <- with_deployment_sessions(lapply(given, with_deployment_days, settings), records)
  }
  given <- name_by_session(split_by_session(given), records, "detectors")
  check_session_names(given, "detectors", settings$call)
  in_step <- if (is.null(names(detectors))) names(given)
  settings["effort"] <- list(name_by_session(efforts, records, "effort", in_step))
  layouts <- lapply(with_usage(given, records, settings), detector_layout, settings)
  pooled <- pool_covariates(lapply(layouts, `[[`, "covariates"),
                            lengths(lapply(layouts, `[[`, "id")))
  layouts <- Map(function(layout, own) replace(layout, "covariates", list(own)), layouts, pooled)
  if (settings$dated) {
    records <- with_dated_sessions(records, layouts, settings)
  }
  rows <- session_rows(records, layouts, settings)
  labels <- names(rows)
  if (settings$dated && length(labels) > 1 && length(settings$effort) == 1) {
    abort_input(c(
      "With dated captures in several sessions, {.arg effort} must be given for each.",
      i = "Give a list named by session."
    ), call = settings$call)
  }
  sessions <- without_repeated_warnings(Map(
    function(i, layout, effort, occasions, label) {
      own <- table_rows(records, i)
      if (!is.null(effort)) {
        layout$effort <- records$effort_matrices[[label]] %||%
          effort_matrix(effort, layout, max(own$columns[["occasion"]], 0), settings)
      }
      build_session(own, layout, occasions, label, settings)
    },
    rows, by_session(layouts, labels, "detectors", settings$call),
    by_session(settings$effort, labels, "effort", settings$call),
    by_session(settings$occasions, labels, "occasions", settings$call), labels
  ))
  survey <- list(
    format_version = format_version, detector = settings[["detector"]], crs = frame$crs,
    units = settings$units,
    sessions = with_nontarget(add_session_tables(sessions, settings), settings),
    session_covariates = session_covariate_frame(labels, settings)
  )
  survey$given_crs <- frame$given_crs
  survey <- with_threshold(survey, settings)
  survey <- with_telemetry(with_sightings(survey, settings), fixes, frame, settings)
  structure(survey, class = "gannet_scr_data")
}

# Occasions that the table gives are used, unless the call asks for dates. Arguments that are only
# for the other kind of record are refused.
is_dated <- function(captures, settings) {
  given <- names(settings$columns)[!is.na(settings$columns)]
  asks <- !"occasion" %in% given && ("date" %in% given || !is.null(settings$occasion_length))
  dated <- has_columns(captures, "date") && (asks || !has_columns(captures, "occasion")) &&
    is.null(settings$threshold)
  unused <- if (dated) "occasions" else
    c("occasion_length", "date_order"[is.null(settings[["telemetry"]])])
  for (arg in unused[!vapply(settings[unused], is.null, NA)]) {
    remedy <- if (dated) "With dated records, occasions come from the dates. Remove it." else
      "It is for captures that have a {.field date} and no {.field occasion} column."
    abort_input(c("Argument {.arg {arg}} is not used.", i = remedy), call = settings$call)
  }
  dated
}

# The coordinates of all detector tables in one, whose rows still name their own source.
pooled_coordinates <- function(tables) {
  for (table in tables[lengths(lapply(tables, `[[`, "rows")) == 0]) {
    refuse_table(table, "has no rows.", i = "Give at least one place.")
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

# Whether each detection is away from its animal's first.
is_move <- function(session) {
  xy <- capture_places(session)
  rowSums(xy != xy[match(session$captures$animal, session$captures$animal), , drop = FALSE]) > 0
}
