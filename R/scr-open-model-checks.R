# What scr_open_model() refuses or warns of.

checked_open_settings <- function(data, meshes, arguments, call) {
  check_choice(arguments$type, c("JS", "CJS"), "type", call)
  check_choice(arguments$recruitment, c("b", "f", "lambda"), "recruitment", call)
  if (!is.null(arguments$distance)) {
    check_choice(arguments$distance, "least-cost", "distance", call)
  }
  check_open_design(data, meshes, call)
  check_losses_final(data, call)
  intervals <- checked_intervals(arguments$intervals, names(data$sessions), call)
  check_time_unit(intervals, call)
  c(
    list(intervals = intervals, times = cumsum(c(0, intervals)),
         recruitment = if (arguments$type == "CJS") "none" else arguments$recruitment),
    checked_movement(arguments, meshes[[1]], call)
  )
}

check_open_design <- function(data, meshes, call) {
  if (length(data$sessions) < 2) {
    abort_input(c(
      "{.arg data} has a single session, and an open model needs two or more primary periods.",
      i = "Mark each capture's primary in a {.field session} column, or use {.fn scr_model}."
    ), call = call)
  }
  if (!data$detector %in% c("multi", "single", "proximity", "count")) {
    abort_input(c(
      "An open model cannot take {.val {data$detector}} detectors.",
      i = "It takes traps, and proximity and count detectors. Divide searched ground into cells."
    ), call = call)
  }
  if (!all(vapply(meshes, identical, NA, meshes[[1]]))) {
    abort_input(c(
      "{.arg mesh} differs between sessions, and an open population lives on one mesh.",
      i = "Make it with {.code scr_mesh(pooled = TRUE)}."
    ), call = call)
  }
}

check_losses_final <- function(data, call) {
  gone <- character()
  for (label in names(data$sessions)) {
    session <- data$sessions[[label]]
    again <- intersect(session$animals$animal, gone)
    if (length(again) > 0) {
      abort_plain(
        sprintf("Animal %s was not released, but is seen again in session %s.",
                listed(quoted(again)), quoted(label)),
        i = "Correct the loss or the id. An id must name the same animal in every session.",
        call = call
      )
    }
    gone <- c(gone, session$animals$animal[session$captures$animal[session$captures$lost]])
  }
}

checked_intervals <- function(intervals, labels, call) {
  if (is.null(intervals)) {
    return(label_intervals(labels, call))
  }
  wanted <- sprintf("Give the time from each session to the next, in the order %s.",
                    listed(quoted(labels), 12))
  if (inherits(intervals, "difftime")) {
    abort_plain("`intervals` must be plain numbers, in the unit that rates should have.",
                i = "For years, give `as.numeric(intervals, units = \"days\") / 365.25`.",
                call = call)
  }
  if (!is.numeric(intervals) || length(intervals) != length(labels) - 1) {
    abort_plain(
      sprintf("`intervals` must be %s for %d sessions, not %s.",
              counted(length(labels) - 1, "number"), length(labels), describe_value(intervals)),
      i = wanted, i = "Leave out any zeros between the occasions of one session.", call = call
    )
  }
  bad <- which(!is.finite(intervals) | intervals <= 0)
  if (length(bad) > 0) {
    abort_plain(
      sprintf("`intervals` must be positive, but that after session %s is %s.",
              quoted(labels[bad[1]]), intervals[bad[1]]),
      i = wanted, call = call
    )
  }
  check_session_order(labels, names(intervals), call)
  as.numeric(intervals)
}

# Text labels are sorted by the alphabet, which is often not the order of time. Intervals named by
# the sessions that they follow, or end at, confirm the order.
check_session_order <- function(labels, names, call) {
  remedy <- "Make `session` a factor with its levels in order of time."
  order <- listed(quoted(labels), 12)
  if (length(names) > 0 && all(names %in% labels)) {
    if (!identical(names, labels[-length(labels)]) && !identical(names, labels[-1])) {
      abort_plain(sprintf("The names of `intervals` are not in the sessions' order, %s.", order),
                  i = paste("Reorder them.", remedy), call = call)
    }
  } else if (identical(labels, sort_labels(labels)) && !labels_show_order(labels)) {
    warn_input(plain_bullets(
      sprintf("The sessions are taken in the order %s, which may not be that of time.", order),
      i = remedy, i = "If it is right, name each of `intervals` by the session that it follows."
    ))
  }
}

# Numbers, single letters, or one text round a rising number or date.
labels_show_order <- function(labels) {
  if (all(nchar(labels) == 1) || !anyNA(suppressWarnings(as.numeric(labels)))) {
    return(TRUE)
  }
  numbers <- regmatches(labels, gregexpr("[0-9]+", labels))
  if (length(unique(gsub("[0-9]+", "0", labels))) > 1 ||
        (length(numbers[[1]]) > 1 && nchar(numbers[[1]][1]) != 4)) {
    return(FALSE)
  }
  columns <- matrix_columns(do.call(rbind, lapply(numbers, as.numeric)))
  !is.unsorted(do.call(order, columns))
}

# Survival for a unit much longer than the intervals is too near zero to compute with.
check_time_unit <- function(intervals, call) {
  if (mean(intervals) < 0.015) {
    abort_plain(
      sprintf("The intervals average only %s of the unit of time.", signif(mean(intervals), 2)),
      i = "Give `intervals` in a shorter unit, such as days or weeks.", call = call
    )
  }
}

# In years.
label_intervals <- function(labels, call) {
  times <- if (all(grepl("^(1[89]|2[01])[0-9]{2}$", labels))) {
    as.numeric(labels)
  } else if (all(grepl("^[0-9]{4}-[0-9]{2}$", labels))) {
    month <- match(as.numeric(substring(labels, 6)), 1:12)
    as.numeric(substr(labels, 1, 4)) + month / 12
  } else if (all(grepl("^[0-9]{4}-[0-9]{2}-[0-9]{2}$", labels))) {
    as.numeric(as.Date(labels, "%Y-%m-%d")) / 365.25
  }
  if (is.null(times) || anyNA(times)) {
    abort_plain(
      sprintf("`intervals` is absent, and the session labels %s are not all years or dates.",
              listed(quoted(labels))),
      i = sprintf("Give the %s between them, or label them as 2021, 2021-06 or 2021-06-30.",
                  counted(length(labels) - 1, "interval")),
      call = call
    )
  }
  if (is.unsorted(times, strictly = TRUE)) {
    abort_plain(sprintf("The sessions %s are not in order of time.", listed(quoted(labels), 12)),
                i = "Put the levels of the session factor in that order.", call = call)
  }
  diff(times)
}

checked_movement <- function(arguments, mesh, call) {
  movement <- check_choice(arguments$movement, c("static", "BVN", "BVE", "BVT", "diffusion"),
                           "movement", call)
  side <- 100 * sqrt(mesh$cell_area)
  unused <- c(movement_radius = !startsWith(movement, "BV"), drift = movement != "diffusion")
  for (arg in names(which(unused & lengths(arguments[names(unused)]) > 0))) {
    abort_input(c("{.arg {arg}} is not used with {.code movement = \"{movement}\"}.",
                  i = "Remove it, or change {.arg movement}."), call = call)
  }
  if (movement == "diffusion" && is.na(mesh$spacing)) {
    abort_input(c("Diffusion needs a square lattice, and {.arg mesh} is not one.",
                  i = "Make it with {.fn scr_mesh}, or use a kernel."), call = call)
  }
  radius <- check_positive(arguments$movement_radius %||% (30.5 * side), "movement_radius", call)
  if (radius < side) {
    abort_input(c("{.arg movement_radius} is {radius} m, so no animal could leave its cell.",
                  i = "Give it in metres. A cell is {signif(side, 3)} m wide."), call = call)
  }
  list(movement = movement, radius = radius, habitat = drift_habitat(arguments$drift, mesh, call))
}

drift_habitat <- function(name, mesh, call) {
  if (is.null(name)) {
    return(NULL)
  }
  check_string(name, "drift", call)
  values <- mesh$cells[-(1:2)][[name]]
  if (!is.numeric(values) || length(unique(values)) < 2) {
    abort_plain(
      sprintf("`drift` names %s, which is not a mesh covariate of varying numbers.", quoted(name)),
      i = did_you_mean(name, setdiff(names(mesh$cells)[-(1:2)], name)),
      i = "Add it with `scr_mesh(covariates = )`.", call = call
    )
  }
  as.numeric(cell_column(name, mesh$cells, mesh$mean_sd, NULL, call))
}

# The survey as one session, so that an animal's places in all of them can be compared.
joined_places <- function(model) {
  captures <- stack_columns(lapply(seq_along(model$data$sessions), function(j) {
    session <- model$data$sessions[[j]]
    xy <- capture_places(session)
    list(animal = study_numbers(model, j)[session$captures$animal],
         count = session$captures$count, x = xy[, 1], y = xy[, 2])
  }))
  captures$detector <- seq_along(captures$x)
  list(sessions = list(list(captures = new_frame(captures), detectors = captures[c("x", "y")])))
}

check_open_survey_informs <- function(model, meshes, call) {
  inform_approximate_detectors(model)
  if (animals_seen(model) == 0) {
    return(invisible())
  }
  fixed_centres <- model$open$movement == "static"
  spread <- pooled_movement(if (fixed_centres) joined_places(model) else model$data)
  sightings <- sum(vapply(model$data$sessions, function(session) nrow(session$animals), 0L))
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
    running_occasions(model$data), confounded_sessions(model)
  )
  for (doubt in doubts[lengths(doubts) > 0]) {
    warn_input(plain_bullets(doubt[1], i = doubt[2]))
  }
  check_study_connected(model, call)
  if (is.null(model$arguments$distance)) {
    warn_far_animals(model$data, meshes)
  }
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

# Rates that are free in every interval need each session's numbers to be known.
confounded_sessions <- function(model) {
  is_free <- function(parameter) {
    terms <- c(paste0("session", names(model$data$sessions)), paste0("t", model$strata$session))
    any(paste(parameter, terms, sep = ".") %in% names(model$start)[is.na(model$spreads)])
  }
  free <- Filter(is_free, intersect(interval_parameters(model), c("phi", "b", "f", "lambda")))
  sessions <- model$data$sessions
  idle <- names(sessions)[!vapply(sessions, function(session) any(session$effort > 0), NA)]
  last <- sessions[[length(sessions)]]
  single_look <- model$data$detector %in% trap_detectors && ncol(last$effort) == 1
  if (length(free) > 0 && length(idle) > 0) {
    c(sprintf("Session %s has no effort, so %s cannot be told apart on its two sides.",
              listed(quoted(idle)), listed(free)),
      "Drop that session and add its intervals, or use a trend or smooth in `Time`.")
  } else if ("phi" %in% free && single_look && is_free(detection_parameters(model)[1])) {
    c("The last session has one trapping occasion, so its detection is confounded with survival.",
      "Hold detection or survival equal in the last two sessions.")
  }
}

check_study_connected <- function(model, call) {
  tables <- model$parts$strata[[1]]
  distances <- tables[["distances"]] %||% if (!is.null(tables$paths)) least_costs(tables$paths)
  if (is.null(distances) || all(is.finite(distances))) {
    return(invisible())
  }
  records <- model$parts$open$records
  owner <- tables$detections$owner
  together <- if (startsWith(model$open$movement, "BV")) owner else records$animal[owner]
  reached <- function(rows) {
    any(is.finite(rowSums(distances[, tables$detections$site[rows], drop = FALSE])))
  }
  bad <- unlist(Filter(Negate(reached), split(seq_along(owner), together)))
  if (length(bad) > 0) {
    abort_plain(
      sprintf("No cell can explain animal %s.",
              listed(quoted(unique(model$animals$animal[records$animal[owner[bad]]])))),
      x = "No cell has a path to all the detectors at which it was seen.",
      i = "Check its records, or join the habitat with a finer or wider mesh.", call = call
    )
  }
}
