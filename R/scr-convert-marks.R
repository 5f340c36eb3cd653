# Telemetry and sightings in secr's and oSCR's objects.

# The type of detector on each occasion of a capture history.
secr_occasion_types <- function(history) {
  rep_len(attr(attr(history, "traps"), "detector"), dim(history)[2])
}

# Whether each occasion marks animals. A telemetry occasion is NA.
secr_marking <- function(history) {
  flags <- attr(attr(history, "traps"), "markocc") %||% 1
  replace(rep_len(flags > 0, dim(history)[2]), secr_occasion_types(history) == "telemetry", NA)
}

# The types of its marking occasions, or if it has none of its sighting occasions.
secr_main_types <- function(history) {
  marking <- secr_marking(history)
  if (!anyNA(marking) && all(marking)) {
    return(attr(attr(history, "traps"), "detector"))
  }
  secr_occasion_types(history)[which(marking == any(marking, na.rm = TRUE))]
}

check_secr_marks <- function(history, call) {
  refuse <- function(is_wrong, what, remedy) {
    if (is_wrong) {
      abort_plain(sprintf("`x` holds %s, which gannet does not support.", what), i = remedy,
                  call = call)
    }
  }
  marking <- secr_marking(history)
  counts <- Filter(length, attributes(history)[c("Tu", "Tm")])
  refuse(all(is.na(marking)), "a session of telemetry alone",
         "Join it to the detections, with secr's `addTelemetry(type = \"independent\")`.")
  refuse(any(attr(attr(history, "traps"), "markocc") < 0),
         "occasions on which marks were not looked for (`markocc` of -1)",
         "Leave them out, with secr's `subset()`.")
  refuse(!all(vapply(counts, function(x) NCOL(x) == length(marking) && is.matrix(x), NA)),
         "sightings that are summed over detectors or occasions",
         "Give `Tu` and `Tm` as matrices of detectors by occasions.")
  refuse(length(unique(secr_occasion_types(history)[which(!marking)])) > 1,
         "several types of detector on its sighting occasions",
         "Make them alike, with secr's `reduce()`.")
  refuse(!isTRUE(all(marking)) && length(attr(history, "n.mash")) > 0,
         "telemetry or sightings in a mash", "Convert the capture history from before `mash()`.")
  refuse(length(attr(history, "telemetryxy")) > 0 && !anyNA(marking),
         "telemetry with no telemetry occasion", "Make it again, with secr's `addTelemetry()`.")
}

# The part with its `marks`, and without the occasions and the detector that stand for telemetry.
with_secr_marks <- function(part, history) {
  marking <- secr_marking(history)
  if (isTRUE(all(marking))) {
    return(part)
  }
  occasions <- which(!is.na(marking))
  detectors <- seq_len(nrow(part$effort) - anyNA(marking))
  part$animals$animal <- trimws(part$animals$animal)
  marks <- secr_fixes(history, part$animals)
  cut <- cut_part(part, occasions = occasions, detectors = detectors)
  if (!all(marking[occasions])) {
    counts <- function(name) attr(history, name)[detectors, occasions, drop = FALSE]
    marks <- c(marks, list(
      marking = marking[occasions], unmarked = unname(counts("Tu")),
      sighting_detector = secr_occasion_types(history)[match(FALSE, marking)],
      unidentified = if (any(counts("Tm") > 0)) unname(counts("Tm")),
      marked = if (!any(marking[occasions])) secr_marked(part, cut, marks)
    ))
    if (any(attr(history, "Tn") > 0)) {
      inform_plain("Left out the sightings of unknown status (`Tn`), as secr does.")
    }
  }
  replace(cut, "marks", list(Filter(Negate(is.null), marks)))
}

secr_fixes <- function(history, animals) {
  tracks <- attr(history, "telemetryxy")
  if (length(tracks) == 0) {
    return(list())
  }
  ids <- rep(trimws(names(tracks)), vapply(tracks, NROW, 0L))
  axis <- function(j) unlist(lapply(tracks, function(xy) as.numeric(xy[, j])), use.names = FALSE)
  fixes <- c(list(animal = ids, x = axis(1), y = axis(2)),
             pick_rows(animals[-1], match(ids, animals$animal)))
  list(telemetry = new_frame(fixes),
       telemetry_type = attr(attr(history, "traps"), "telemetrytype"))
}

# Histories of zeros show that every mark is listed. Without any, some may never have been seen.
secr_marked <- function(part, cut, marks) {
  if (identical(marks$telemetry_type, "marking")) {
    return(NULL)
  }
  unseen <- setdiff(part$animals$animal, c(cut$animals$animal, marks[["telemetry"]]$animal))
  if (length(unseen) == 0) {
    inform_plain("No history is all zeros, so the number of marked animals is taken as unknown.")
    return(NULL)
  }
  length(part$animals$animal) - length(unique(marks[["telemetry"]]$animal)) *
    identical(marks$telemetry_type, "independent")
}

# oSCR counts each collar's fixes in each of the `pixels`, and lists first those that were caught.
with_scr_frame_fixes <- function(parts, telemetry, pixels, call) {
  if (length(telemetry) == 0) {
    if (!is.null(pixels)) {
      abort_input(c("{.arg pixels} is not used, because {.arg x} holds no telemetry.",
                    i = "Remove it."), call = call)
    }
    return(parts)
  }
  check_known_parts(telemetry, c("fixfreq", "indCovs", "cap.tel"), "element", "`x$telemetry`", call)
  pixels <- if (is.data.frame(pixels)) rep(list(pixels), length(parts)) else unclass(pixels)
  fits <- function(counts, places) {
    is.matrix(counts) && isTRUE(all(counts >= 0 & counts == round(counts))) &&
      all(c("X", "Y") %in% names(places)) && ncol(counts) == NROW(places)
  }
  if (!all(lengths(list(pixels, telemetry$fixfreq)) == length(parts)) ||
        !all(mapply(fits, telemetry$fixfreq, pixels))) {
    abort_input(c(
      "{.arg x} holds telemetry as counts in pixels, and {.arg pixels} must give their places.",
      i = "Give the {.field rsfDF} or {.field ssDF} that {.field fixfreq} was counted on."
    ), call = call)
  }
  inform_plain("A scrFrame does not keep the order of fixes, so they count as independent.",
               i = "Unless they were thinned, give them with their times to `scr_data()`.")
  Map(function(part, number) {
    counts <- t(telemetry$fixfreq[[number]])
    at <- rep(which(counts > 0), counts[counts > 0])
    caught <- telemetry[["cap.tel"]][[number]]
    ids <- replace(paste("collar", seq_len(ncol(counts))), seq_along(caught), part$ids[caught])
    places <- pixels[[number]]
    fixes <- c(list(animal = ids[col(counts)[at]], x = places$X[row(counts)[at]],
                    y = places$Y[row(counts)[at]], time = rep(NA, length(at))),
               pick_rows(as.list(telemetry$indCovs[[number]]), col(counts)[at]))
    type <- if (is.null(caught)) "independent" else "concurrent"
    replace(part, "marks", list(list(telemetry = new_frame(fixes), telemetry_type = type)))
  }, parts, seq_along(parts))
}
