# secr's and openCR's capture histories.

# What gannet does not model, by the attribute that holds it, and how to go on without it.
unsupported_attributes <- list(
  nontarget = c(
    "non-target captures (`nontarget`) at detectors that stay open",
    "To ignore them, which biases the detection rate, give `attr(x, \"nontarget\") <- NULL`."
  ),
  timevaryingcov = c(
    "covariates of animals that change over time (`timevaryingcov`)",
    "To keep each column as a constant covariate, give `attr(x, \"timevaryingcov\") <- NULL`."
  )
)

capthist_survey <- function(x, settings) {
  call <- settings$call
  histories <- if (is.list(x)) unclass(x) else stats::setNames(list(x), attr(x, "session")[1])
  names(histories) <- names(histories) %||% seq_along(histories)
  check_session_names(histories, "x", call)
  settings$detector <- detector_taken_as(secr_detector(histories, call), settings$detector, call)
  closes <- detector_type(settings$detector)$holds_one
  lapply(c(list(x), if (is.list(x)) histories), check_secr_attributes, closes, call)
  type <- detector_type(settings$detector)
  parts <- Map(secr_part, histories, names(histories), type$is_search, list(call))
  if (type$has_signals) {
    heard <- at_threshold(Map(with_secr_signals, parts, histories, names(parts), list(call)),
                          unlist(lapply(histories, attr, "cutval")), settings$threshold, call)
    parts <- heard$parts
    settings$threshold <- heard$threshold
  }
  settings <- do.call(survey_settings, settings, quote = TRUE)
  parts <- Map(with_repeated_histories, parts, names(parts), list(call))
  parts <- Map(with_secr_marks, parts, histories)
  clusters <- lapply(histories, attr, "n.mash")
  if (any(lengths(clusters) > 0)) {
    return(cluster_survey(parts, clusters, settings))
  }
  intervals <- attr(x, "intervals")
  if (length(parts) == 1 && any(attr(histories[[1]], "intervals") > 0)) {
    intervals <- attr(histories[[1]], "intervals")
    parts <- primary_parts(parts[[1]], intervals, attr(x, "sessionlabels"), call)
    intervals <- intervals[intervals > 0]
  } else if (any(unlist(lapply(histories, attr, "intervals")) > 0)) {
    abort_input(c("{.arg x} has several sessions, and {.field intervals} within some.",
                  i = "Convert one session at a time, and join them with {.fn c}."), call = call)
  }
  with_intervals(survey_of_parts(parts, settings), intervals, call)
}

secr_detector <- function(histories, call) {
  types <- names(detector_types)
  if (any(vapply(histories, function(h) is.null(attr(attr(h, "traps"), "detector")), NA))) {
    abort_input(c("{.arg x} has no detectors, and gannet fits only spatial models.",
                  i = "Give it their places, with {.code secr::traps(x) <- }."), call = call)
  }
  lapply(histories, check_secr_marks, call)
  detector <- unique(unlist(lapply(histories, secr_main_types)))
  if (!all(detector %in% types)) {
    abort_input(c(
      "{.arg x} has {.val {setdiff(detector, types)}} detectors, which gannet does not support.",
      i = "The types that it supports are {.val {types}}."
    ), call = call)
  }
  if (length(detector) > 1) {
    abort_input(c(
      "{.arg x} must have detectors of one type throughout.", x = "It has {.val {detector}}.",
      i = "Keep one type with secr's {.fn subset}, or make them alike with its {.fn reduce}."
    ), call = call)
  }
  detector
}

check_secr_attributes <- function(history, closes, call) {
  own <- attributes(history)
  traps <- attributes(own[["traps"]])
  if (closes || isTRUE(all(unlist(own[["nontarget"]]) == 0))) {
    own$nontarget <- NULL
  }
  for (name in intersect(names(own)[lengths(own) > 0], names(unsupported_attributes))) {
    abort_plain(
      sprintf("`x` holds %s, which gannet does not support.", unsupported_attributes[[name]][1]),
      i = unsupported_attributes[[name]][2], call = call
    )
  }
  # Besides those that are read, these say only how the object was made.
  check_known_parts(own, c(
    "traps", "covariates", "session", "detectedXY", "intervals", "sessionlabels", "n.mash",
    "dim", "dimnames", "names", "class", "inject.time", "npersession", "nocc", "ampm", "seed",
    "detectpar", "popn", "centres", "Tu", "Tm", "Tn", "telemetryxy", "cutval", "signalframe",
    "signal"
  ), "attribute", "`x`", call)
  check_known_parts(traps, c(
    "detector", "usage", "covariates", "timevaryingcov", "polyID", "markocc", "telemetrytype",
    "names", "row.names", "class", "spacex", "spacey", "spacing", "out.attrs", "habitat.variables",
    "cluster", "clustertrap", "centres", "design", "origin", "originbox", "crossings", "newtrap"
  ), "attribute", "`traps(x)`", call)
}

secr_part <- function(history, label, search, call) {
  traps <- attr(history, "traps")
  part <- secr_detectors(traps, search)
  size <- length(part$detectors$detector)
  part$source <- sprintf("the traps of session %s", quoted(label))
  part$effort <- unname(as.matrix(attr(traps, "usage") %||% matrix(1, size, dim(history)[2])))
  marks <- attr(history, "nontarget")
  part$nontarget <- if (!isTRUE(all(marks == 0))) unname(as.matrix(marks))
  animals <- dimnames(history)[[1]] %||% as.character(seq_len(dim(history)[1]))
  part$animals <- c(list(animal = animals), as.list(attr(history, "covariates")))
  counts <- array(as.numeric(history), c(dim(history), 1)[1:3])
  captures <- array_captures(counts)
  if (length(dim(history)) == 2) {
    # Old versions of secr store the signed trap number of each animal and occasion.
    captures[c("detector", "count")] <- list(captures$count, sign(captures$count))
  }
  fits <- all(captures$detector <= size) && !anyNA(counts) && !anyDuplicated(animals)
  # Marks that were put on beforehand may never be seen.
  is_marked <- seq_along(animals) %in% captures$animal | !any(secr_marking(history), na.rm = TRUE)
  if (!fits || !all(is_marked)) {
    abort_plain(
      sprintf("Session %s of `x` is not a valid capture history.", quoted(label)),
      i = "Each animal needs its own id and a detection at a listed trap. Run `secr::verify()`.",
      call = call
    )
  }
  if (search) {
    # secr sorts the places found by detector, occasion and animal, which is the order of the array.
    places <- attr(history, "detectedXY")
    if (NROW(places) != sum(captures$count)) {
      abort_plain(sprintf("Session %s of `x` has %d detections, but %d places found.",
                          quoted(label), sum(captures$count), NROW(places)),
                  i = "Run `secr::verify()` on it.", call = call)
    }
    captures <- lapply(captures, rep, times = captures$count)
    captures$count[] <- 1
    captures[c("x", "y")] <- list(as.numeric(places[, 1]), as.numeric(places[, 2]))
  }
  part$captures <- captures
  part
}

secr_detectors <- function(traps, search) {
  id <- if (search) attr(traps, "polyID") %||% rep(1, length(traps$x)) else attr(traps, "row.names")
  shape <- if (search) as.integer(droplevels(as.factor(id))) else seq_along(id)
  first <- match(seq_len(max(shape, 0)), shape)
  covariates <- pick_rows(as.list(attr(traps, "covariates")), seq_along(first))
  # For each covariate that changes, secr lists the column that applies on each occasion.
  runs <- lapply(attr(traps, "timevaryingcov"), function(run) {
    if (is.numeric(run)) names(covariates)[run] else run
  })
  places <- list(detector = as_labels(id)[first], x = traps$x[first], y = traps$y[first])
  list(
    detectors = c(places, covariates[setdiff(names(covariates), c(unlist(runs), names(places)))]),
    vertices = if (search) pick_rows(list(detector = shape, x = traps$x, y = traps$y),
                                     order(shape)),
    varying = lapply(runs, function(run) columns_matrix(covariates[run]))
  )
}

# After squeeze(), the covariate `freq` counts the animals that share a history.
with_repeated_histories <- function(part, label, call) {
  times <- part$animals[["freq"]]
  if (is.null(times)) {
    return(part)
  }
  if (!is.numeric(times) || !isTRUE(all(times >= 1 & times == round(times))) || sum(times) > 1e6) {
    abort_plain(
      sprintf("In session %s of `x`, the covariate `freq` is not a count of animals.",
              quoted(label)),
      i = "secr and openCR take it as one. If it means something else, rename it.", call = call
    )
  }
  if (any(times > 1)) {
    inform_plain(sprintf("By their `freq`, the %d histories of session %s are %s.", length(times),
                         quoted(label), counted(sum(times), "animal")))
  }
  original <- rep(seq_along(times), times)
  pairs <- join_rows(original, part$captures$animal)
  part$captures <- replace(pick_rows(part$captures, pairs$right), "animal", list(pairs$left))
  part$animals <- pick_rows(part$animals[names(part$animals) != "freq"], original)
  part$animals$animal <- make.unique(part$animals$animal)
  part
}

# mash() lays alike clusters of detectors on one another, and counts the animals of each. As
# sessions they have the same likelihood.
cluster_survey <- function(parts, clusters, settings) {
  split <- Map(function(part, sizes, label) {
    total <- length(part$animals$animal)
    sizes <- sizes %||% total
    if (!is.numeric(sizes) || !isTRUE(all(sizes >= 0) && sum(sizes) == total)) {
      abort_plain(
        sprintf("In session %s of `x`, `n.mash` does not add up to the animals.", quoted(label)),
        i = "Convert the capture history from before `mash()`.", call = settings$call
      )
    }
    rows <- split(seq_len(total), factor(rep(seq_along(sizes), sizes), seq_along(sizes)))
    stats::setNames(lapply(rows, cut_part, part = part), paste0(label, ".", seq_along(sizes)))
  }, parts, clusters, names(parts))
  inform_plain(sprintf("`x` is a mash of %s, and each is now a session.",
                       counted(sum(lengths(split)), "cluster")))
  survey <- survey_of_parts(do.call(c, unname(split)), settings)
  if (length(parts) == 1) survey else
    with_session_column(survey, "survey", factor(rep(names(parts), lengths(split)), names(parts)))
}

# openCR holds a robust design as one session, with no time between the occasions of a primary.
primary_parts <- function(part, intervals, labels, call) {
  if (length(intervals) != ncol(part$effort) - 1 || anyNA(intervals)) {
    abort_input(c("The {.field intervals} of {.arg x} do not fit its occasions.",
                  i = "Give one from each occasion to the next, or set them to NULL."), call = call)
  }
  occasions <- split(seq_len(ncol(part$effort)), cumsum(c(1, intervals > 0)))
  if (length(unique(labels)) == length(occasions)) {
    names(occasions) <- unique(as_labels(labels))
  }
  inform_plain(sprintf("By its `intervals`, `x` has %d primary periods, and each is now a session.",
                       length(occasions)))
  lapply(occasions, function(own) cut_part(part, occasions = own))
}

# The time from each session to the next, named by the session that it follows.
with_intervals <- function(survey, intervals, call) {
  labels <- utils::head(names(survey$sessions), -1)
  if (length(intervals) == 0 || length(labels) == 0) {
    return(survey)
  }
  if (!is.numeric(intervals) || length(intervals) != length(labels)) {
    abort_input(c("The {.field intervals} of {.arg x} do not fit its sessions.",
                  i = "Give one from each session to the next, or set them to NULL."), call = call)
  }
  survey$intervals <- stats::setNames(as.numeric(intervals), labels)
  survey
}
