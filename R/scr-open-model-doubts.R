# Whether a survey can inform its open model.

#' @export
check_recaptures.gannet_scr_open_model <- function(model, call) { # nolint: object_name_linter.
  fixed_centres <- !centres_move(model)
  survey <- model$data
  if (fixed_centres) {
    # As one session, an animal's places in all of them can be compared.
    captures <- stack_columns(Map(function(session, j) {
      xy <- capture_places(session)
      list(animal = study_numbers(model, j)[session$captures$animal],
           count = session$captures$count, x = xy[, 1], y = xy[, 2])
    }, survey$sessions, seq_along(survey$sessions)))
    captures$detector <- seq_along(captures$x)
    survey$sessions <- list(list(captures = new_frame(captures), detectors = captures[c("x", "y")]))
  }
  spread <- pooled_movement(survey)
  sightings <- sum(session_animal_counts(model$data))
  doubts <- list(
    if (sightings == animals_seen(model) && is.null(model$fixed$phi)) c(
      "No animal was seen in two sessions, so the data cannot fix survival.",
      "Check that an animal keeps its id across sessions."
    ),
    if (is.na(spread) && is.null(model$fixed$sigma)) c(
      paste0("No animal was seen in two places", if (!fixed_centres) " within a session",
             ", so the data cannot fix sigma."),
      "Give sigma from elsewhere, in `priors` or `fixed`."
    ),
    running_occasions(model$data), confounded_sessions(model), uneven_entry(model)
  )
  for (doubt in doubts[lengths(doubts) > 0]) {
    warn_plain(doubt[1], i = doubt[2])
  }
  # A kernel may jump a gap between sessions. Otherwise one cell must reach all an animal's places.
  tables <- scr_tables(model)
  detections <- tables$strata[[1]]$detections
  animal <- tables$open$records$animal[detections$owner]
  jumps <- startsWith(model$open$movement, "BV")
  together <- row_ids(list(if (jumps) detections$owner else animal))
  check_connected(tables$strata[[1]], split(detections$site, together),
                  model$animals$animal[animal[first_rows(together)]], "", call)
}

# openCR counts occasions through the whole study. Here that would add occasions that saw nothing.
running_occasions <- function(data) {
  occasions <- Filter(length, lapply(data$sessions, function(session) session$captures$occasion))
  if (length(occasions) < 2 || sum(lengths(occasions)) < 10) {
    return(NULL)
  }
  first <- vapply(occasions, min, 0)[-1]
  last <- vapply(occasions, max, 0)[-length(occasions)]
  idle_before <- Map(function(session, s) all(session$effort[, seq_len(s)] == 0),
                     data$sessions[names(first)], pmin(last, first))
  if (all(first > last) && !all(unlist(idle_before))) {
    c("Each session's captures are on later occasions than those of the session before.",
      "If occasions are counted through the study, count them, and effort, from 1 in each session.")
  }
}

uneven_entry <- function(model) {
  ends <- range(model$open$intervals)
  if (model$open$recruitment == "b" && !"stratum" %in% model$variables[["b"]] &&
        ends[2] > 1.1 * ends[1]) {
    c(sprintf("`b` gives an interval of %s as many recruits as one of %s, which biases abundance.",
              signif(ends[2], 3), signif(ends[1], 3)),
      "Give `recruitment = \"f\"`, which is a rate, or let it vary with `b ~ session`.")
  }
}

# Rates that are free in every interval need each session's numbers to be known.
confounded_sessions <- function(model) {
  is_free <- function(parameter) {
    terms <- c(paste0("session", names(model$data$sessions)), paste0("t", model$strata$session))
    any(paste(parameter, terms, sep = ".") %in% names(model$start)[is.na(model$spreads)])
  }
  free <- Filter(is_free, intersect(population_traits(model)$rates, c("phi", "b", "f", "lambda")))
  sessions <- model$data$sessions
  idle <- names(sessions)[!vapply(sessions, function(session) any(session$effort > 0), NA)]
  last <- sessions[[length(sessions)]]
  single_look <- model_detector(model)$exclusive && ncol(last$effort) == 1
  if (length(free) > 0 && length(idle) > 0) {
    c(sprintf("Session %s has no effort, so %s cannot be told apart on its two sides.",
              listed(quoted(idle)), listed(free)),
      "Drop that session and add its intervals, or use a trend or smooth in `Time`.")
  } else if ("phi" %in% free && single_look && is_free(detection_parameters(model)[1])) {
    c("The last session has one trapping occasion, so its detection is confounded with survival.",
      "Hold detection or survival equal in the last two sessions.")
  }
}
