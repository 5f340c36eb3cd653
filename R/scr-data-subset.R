#' Cut and join surveys
#'
#' `subset()` keeps some sessions, occasions, detectors or animals, and `c()` joins surveys.
#'
#' Occasions that are kept count from 1 again. An animal that is left with no capture goes, as does
#' a level of a covariate that nothing has any longer. A session that is left with no captures
#' stays, since it informs density, but one with no detectors or no occasions goes. At
#' [single-catch traps][single_catch], the captures of animals that are left out become `nontarget`.
#'
#' Collars keep all their fixes, and go only with their animal or session. With sighting occasions,
#' neither animals nor their marking can be left out. Surveys with
#' [collars or sightings][collars_and_sightings] are joined only by session.
#'
#' Sessions come in the order in which `sessions` names them, except that a survey with intervals
#' keeps the order of time. Occasions, detectors and animals keep the survey's order.
#'
#' @param x A survey.
#' @param sessions,occasions,detectors,animals What to keep: ids as text, positions (negative to
#'   drop), or a condition on the covariates, such as `sex == "f"` or `x < 5000`. A number is an id
#'   if it is no position, and is refused if it could be either. All but `sessions` may be a list
#'   named by session.
#' @param ... For `c()`, surveys with one type of detector and one coordinate system. With
#'   `by = "session"`, a name relabels that survey's sessions. For `subset()`, must be empty.
#' @param by What the surveys differ in:
#'   * `"session"`: each session stays one. A label that repeats gets a number.
#'   * `"occasion"`: in sessions of the same label, each survey's occasions follow the last's.
#'   * `"detector"`: they are other detectors on the same occasions.
#'   * `"animal"`: they are other animals at the same detectors, with the same effort.
#'
#'   Within a session, animals and detectors of the same id are the same.
#' @inherit scr_data return
#' @examples
#' survey <- read_scr(
#'   system.file("extdata", "simulated_captures.txt", package = "gannet"),
#'   system.file("extdata", "simulated_detectors.txt", package = "gannet"),
#'   detector = "proximity"
#' )
#' early <- subset(survey, occasions = 1:2)
#' late <- subset(survey, occasions = -(1:2))
#' summary(c(early = early, late = late))
#' summary(c(early, late, by = "occasion"))
#' subset(survey, detectors = x < 2000)
#' @export
subset.gannet_scr_data <- function(x, sessions = NULL, occasions = NULL, detectors = NULL,
                                   animals = NULL, ...) {
  check_dots_unused(..., .aliases = c(traps = "detectors", subset = "animals"))
  call <- rlang::current_env()
  check_object(x, "gannet_scr_data", "scr_data")
  labels <- names(x$sessions)
  kept <- chosen_rows(rlang::enquo(sessions), list(c(list(session = labels), x$session_covariates)),
                      "sessions", call)[[1]]
  if (!is.null(x$intervals) && is.unsorted(kept)) {
    inform_plain("The survey has intervals between its sessions, so they keep the order of time.")
    kept <- sort(kept)
  }
  parts <- lapply(x$sessions[kept], session_part)
  occasion_columns <- lapply(parts, function(part) {
    c(list(occasion = seq_len(ncol(part$effort))), part$occasions, part$dates)
  })
  cut <- if (detector_type(x$detector)$holds_one) cut_closing_part else cut_part
  parts <- Map(
    cut, parts, chosen_rows(rlang::enquo(animals), lapply(parts, `[[`, "animals"), "animals",
                                 call),
    chosen_rows(rlang::enquo(occasions), occasion_columns, "occasions", call),
    chosen_rows(rlang::enquo(detectors), lapply(parts, `[[`, "detectors"), "detectors", call)
  )
  is_left <- vapply(parts, function(part) length(part$effort) > 0, NA)
  if (!any(is_left)) {
    abort_input(c("No session is left with both detectors and occasions.",
                  i = "Check the ids and conditions against {.code summary(x)}."))
  }
  if (!all(is_left)) {
    inform_plain(sprintf("Left out session %s, which has no detectors or no occasions left.",
                         listed_names(names(parts)[!is_left])))
  }
  kept <- kept[is_left]
  parts <- parts[is_left]
  for (table in c("animals", "detectors", "occasions")) {
    columns <- without_unused_levels(lapply(parts, `[[`, table))
    parts <- Map(function(part, own) replace(part, table, list(own)), parts, columns)
  }
  survey <- rebuilt_survey(parts, x, call)
  survey$session_covariates <- droplevels(new_frame(pick_rows(x$session_covariates, kept),
                                                    length(kept)))
  if (!is.null(x$intervals)) {
    between <- function(from, to) sum(x$intervals[from:(to - 1)])
    survey <- with_intervals(survey, unlist(Map(between, utils::head(kept, -1), kept[-1])), call)
  }
  survey
}

# The rows to keep of each of `tables`, whose first columns are their ids.
chosen_rows <- function(choice, tables, arg, call) {
  values <- lapply(seq_along(tables), function(i) {
    value <- rlang::eval_tidy(choice, tables[[i]])
    if (arg == "sessions") value else by_session(value, names(tables), arg, call)[[i]]
  })
  ids <- lapply(tables, function(table) as_labels(table[[1]]))
  asked <- unlist(lapply(Filter(Negate(is.logical), values), as.vector))
  if (is.numeric(asked) && numbers_are_ids(asked, ids, arg, call)) {
    values <- lapply(values, function(value) if (is.numeric(value)) as_labels(value) else value)
    asked <- as_labels(asked)
  }
  unknown <- if (is.character(asked)) setdiff(asked, unlist(ids))
  if (length(unknown) > 0) {
    abort_plain(sprintf("`%s` names %s, which the survey lacks.", arg, listed_names(unknown)),
                i = did_you_mean(unknown[1], unique(unlist(ids))), call = call)
  }
  rows <- Map(rows_of_choice, values, ids, arg, list(call))
  if (arg == "sessions") rows else lapply(rows, sort)
}

# In the order of the choice, and each once.
rows_of_choice <- function(value, id, arg, call) {
  if (is.character(value) || is.factor(value)) {
    return(order(match(id, value), na.last = NA))
  }
  is_condition <- is.logical(value) && length(value) %in% c(1, length(id))
  if (!is.null(value) && !is_condition && !is.numeric(value)) {
    abort_plain(
      sprintf("`%s` must be ids, positions or a TRUE or FALSE for each, not %s.", arg,
              describe_value(value)),
      i = "Where sessions differ, give a list named by session.", call = call
    )
  }
  rows <- seq_along(id)
  intersect(rows[value %||% TRUE], rows)
}

numbers_are_ids <- function(numbers, ids, arg, call) {
  are_positions <- isTRUE(all(numbers == round(numbers) & abs(numbers) <= max(lengths(ids), 0))) &&
    (all(numbers > 0) || all(numbers < 0))
  labels <- as_labels(abs(numbers))
  are_ids <- all(labels %in% unlist(ids))
  agree <- are_positions && all(vapply(ids, function(id) {
    same <- if (arg == "sessions" && all(numbers > 0)) identical else setequal
    same(order(match(id, labels), na.last = NA), intersect(as.integer(abs(numbers)), seq_along(id)))
  }, NA))
  if (are_positions && are_ids && !agree) {
    abort_plain(
      sprintf("The numbers in `%s` could be ids or positions, and those differ.", arg),
      i = sprintf("Give ids as text, or a condition such as `seq_along(%s) <= 3`.",
                  sub("s$", "", arg)),
      call = call
    )
  }
  !are_positions
}

# A survey of `parts` that are in metres, in the plane of the survey `like`.
rebuilt_survey <- function(parts, like, call) {
  settings <- survey_settings(detector = like$detector, none = "", units = "m", crs = NA,
                              threshold = like$threshold, call = call)
  survey <- suppressMessages(survey_of_parts(parts, settings), "gannet_message")
  survey[c("crs", "units")] <- like[c("crs", "units")]
  survey$given_crs <- like$given_crs
  # The rest of a simulation's truth is of the whole survey.
  survey$simulation <- like$simulation["parameters"]
  survey
}
