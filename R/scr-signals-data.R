# The records of an acoustic survey. Its "animals" are calls, and each capture has a `signal`.

hears_signals <- function(data) {
  detector_type(data$detector)$has_signals
}

# What the survey counts.
counted_unit <- function(data) {
  if (hears_signals(data)) "call" else "animal"
}

# `table` is the survey's summary.
signals_line <- function(data, table) {
  sprintf("%s, which the tables call animals, and %s over the threshold of %s",
          counted(sum(table$animals), "call"), counted(sum(table$detections), "signal"),
          as_labels(data$threshold))
}

signal_columns <- list(
  call = c(outer(c("call", "cue", "song", "sound"), c("", "id", "no", "number"), paste0)),
  signal = c("signal", "signalstrength", "strength", "ss", "db")
)

check_threshold <- function(settings) {
  is_needed <- detector_type(settings[["detector"]])$has_signals
  if (is_needed && !is_number(settings$threshold)) {
    abort_input(c(
      "{.val signal} detectors need a {.arg threshold}: one number, in decibels.",
      i = "Give the signal strength above which every call was surely noted. It is secr's cutval."
    ), call = settings$call)
  }
  if (!is_needed && !is.null(settings$threshold)) {
    abort_input(c("{.arg threshold} is used only with {.val signal} detectors.", i = "Remove it."),
                call = settings$call)
  }
}

# Takes the call's id and its signal from among a table's covariates. There is one occasion.
with_signal_columns <- function(table, settings) {
  if (is.null(settings$threshold)) {
    return(table)
  }
  found <- lapply(signal_columns, function(names) {
    which(header_key(names(table$covariates)) %in% names)
  })
  # secr's files have no header, and the signal follows the detector.
  if (isTRUE(table$positional) && length(found$signal) == 0) {
    found$signal <- seq_along(table$covariates)[1]
  }
  if (!has_columns(table, "signal")) {
    if (length(found$signal) != 1 || anyNA(found$signal)) {
      refuse_table(table, "needs one column of signal strength.", i = "Name it `signal`.")
    }
    table$columns$signal <- table$covariates[[found$signal]]
  }
  if (length(found$call) == 1) {
    if (has_columns(table, "animal")) {
      inform_plain(sprintf("Calls are told apart by %s. Which animal made each is not used.",
                           quoted(names(table$covariates)[found$call])))
    }
    table$columns$animal <- table$covariates[[found$call]]
  }
  table$covariates <- table$covariates[!seq_along(table$covariates) %in% unlist(found)]
  table$columns$occasion <- table$columns[["occasion"]] %||% rep(1L, length(table$rows))
  real <- which(lower_case(as_labels(table$columns$animal)) != lower_case(settings$none))
  own <- table_rows(table, real)
  signal <- finite_numbers(own$columns$signal, own, "signal")
  bad <- which(signal < settings$threshold)
  refuse_rows(
    own, bad, sprintf("Some signals are under the threshold of %s.", as_labels(settings$threshold)),
    sprintf("the signal is %s", as_labels(signal[bad])),
    "Remove these rows, since the model takes such a call as not heard there. Or lower `threshold`."
  )
  table$columns$signal <- replace(rep(NA_real_, length(table$rows)), real, signal)
  table
}

signal_captures <- function(records, layout) {
  columns <- records$columns
  bad <- which(duplicated(row_ids(columns[c("animal", "detector")])) | columns$count > 1)
  refuse_rows(
    records, bad, "A call has one signal at each microphone.",
    sprintf("call %s again at %s", quoted(columns$id[bad]),
            quoted(layout$id[columns$detector[bad]])),
    "Give each call an id of its own, in a column `call`."
  )
  bad <- which(columns$lost)
  refuse_rows(records, bad, "A call cannot be lost on capture.",
              sprintf("call %s", quoted(columns$id[bad])), "Remove the minus sign, or `lost`.")
  new_signal_captures(columns)
}

new_signal_captures <- function(columns) {
  captures <- new_scr_captures(columns$animal, columns$occasion, columns$detector)
  captures$signal <- as.numeric(columns$signal)[order(columns$animal, columns$occasion,
                                                      columns$detector)]
  captures
}

with_threshold <- function(survey, settings) {
  for (label in if (!is.null(settings$threshold)) names(survey$sessions)) {
    effort <- survey$sessions[[label]]$effort
    if (ncol(effort) > 1 || !all(effort %in% 0:1)) {
      abort_plain(
        sprintf("Session %s must have one occasion, on which each microphone's effort is 0 or 1.",
                quoted(label)),
        i = "A call is made once. Pool the recordings, or make each a session.",
        i = "For sessions of different lengths, fit `D ~ offset(log(minutes))`.",
        call = settings$call
      )
    }
    survey$sessions[[label]]$occasions_inferred <- FALSE
  }
  survey$threshold <- settings$threshold
  survey
}

# secr lists the signals in the order of its array.
with_secr_signals <- function(part, history, label, call) {
  signal <- attr(history, "signalframe")[["signal"]] %||% attr(history, "signal")
  if (length(signal) != length(part$captures$animal)) {
    abort_plain(sprintf("Session %s of `x` has %d detections, but %d signals.", quoted(label),
                        length(part$captures$animal), length(signal)),
                i = "Run `secr::verify()` on it.", call = call)
  }
  part$captures$signal <- as.numeric(signal)
  part
}

# `own` are the thresholds that the parts were recorded at. Returns the `parts` and `threshold`.
at_threshold <- function(parts, own, threshold, call) {
  if (is.null(threshold) && length(unique(own)) != 1) {
    abort_input(c("{.arg x} does not have one threshold for all its sessions.",
                  i = "Give {.arg threshold}, at least as high as each of theirs."), call = call)
  }
  threshold <- unname(threshold %||% own[1])
  check_between(threshold, max(own, -1e300), 1e300, "threshold", call)
  quiet <- lapply(parts, function(part) which(part$captures$signal < threshold))
  # Those under the object's own threshold are errors, and are refused with their rows.
  if (threshold > max(own, -Inf) && sum(lengths(quiet)) > 0) {
    calls <- function() sum(lengths(lapply(parts, function(part) part$animals$animal)))
    before <- calls()
    parts <- Map(function(part, rows) {
      part$captures <- pick_rows(part$captures, setdiff(seq_along(part$captures$signal), rows))
      cut_part(part)
    }, parts, quiet)
    inform_plain(sprintf("Left out %s under %s, and with them %s.",
                         counted(sum(lengths(quiet)), "signal"), as_labels(threshold),
                         counted(before - calls(), "call")))
  }
  list(parts = parts, threshold = as.numeric(threshold))
}

survey_at_threshold <- function(survey, threshold, call) {
  if (is.null(threshold)) {
    return(survey)
  }
  check_threshold(list(detector = survey$detector, threshold = threshold, call = call))
  heard <- at_threshold(lapply(survey$sessions, session_part), survey$threshold, threshold, call)
  survey$threshold <- heard$threshold
  replace(survey, "sessions", rebuilt_survey(heard$parts, survey, call)["sessions"])
}

check_one_threshold <- function(surveys, call) {
  if (length(unique(lapply(surveys, `[[`, "threshold"))) > 1) {
    abort_input(c("The surveys have different thresholds.",
                  i = "Raise each to the highest, with {.code as_scr_data(x, threshold = )}."),
                call = call)
  }
}

# Rough values from the signals alone. A call's signals differ between microphones partly by
# distance, which gives the `slope`, and so the `range` at which the `loudest` would be lost.
signal_moments <- function(data) {
  calls <- stack_columns(Map(function(session, number) {
    list(signal = session$captures$signal, call = session$captures$animal,
         session = rep(number, nrow(session$captures)))
  }, data$sessions, seq_along(data$sessions)))
  call <- row_ids(calls[c("session", "call")])
  means <- group_sums(calls$signal, call, max(call, 0)) / tabulate(call, max(call, 0))
  sd <- sqrt(sum((calls$signal - means[call])^2) / max(length(call) - length(means), 1))
  spread <- pooled_movement(data)
  loudest <- max(calls$signal, data$threshold + 1)
  is_known <- !is.na(spread) && sd > 0
  gap <- stats::median(unlist(lapply(data$sessions, detector_gaps)) %||% 30)
  range <- if (is_known) (loudest - data$threshold) / (0.8 * sd / spread) else gap
  list(loudest = loudest, sd = if (is_known) sd else 3, range = range, is_known = is_known,
       slope = (loudest - data$threshold) / range)
}

# Fills in the `size` of a mesh. A signal places a call far more closely than it carries.
signal_mesh_size <- function(data, size, absent, call) {
  moments <- signal_moments(data)
  if (!moments$is_known) {
    abort_input(c(
      "No call was heard in two places, so the data suggest no {.or {.arg {absent}}}.",
      i = "Give {.fn scr_mesh} a {.arg buffer} beyond which no call is heard, and a {.arg spacing}
           of a thirtieth of that, in metres."
    ), call = call)
  }
  size$buffer <- size$buffer %||% signif(1.6 * moments$range, 2)
  size$spacing <- size$spacing %||% signif(min(moments$range / 14, size$buffer / 10), 2)
  inform_plain(
    sprintf("Starting from %s.", paste0("`", absent, " = ", as_labels(unlist(size[absent])), "` m",
                                        collapse = " and ")),
    i = sprintf("Calls seem to carry about %s m. `fit()` will change the mesh if it must.",
                as_labels(signif(moments$range, 2)))
  )
  lapply(size, as.numeric)
}
