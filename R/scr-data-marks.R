# What a survey's verbs do with its collars and sightings.

# The `marks` of a session's part, under the names of scr_data()'s arguments.
session_marks <- function(session) {
  own <- c("marking", "sighting_detector", sighting_kinds, "marked", "telemetry_type")
  c(session[intersect(own, names(session))],
    if (!is.null(session$collars)) list(telemetry = fix_table(session)))
}

# The settings for a survey of these parts.
with_part_marks <- function(settings, parts) {
  marks <- lapply(parts, `[[`, "marks")
  for (name in unique(unlist(lapply(marks, names)))) {
    settings[[name]] <- lapply(marks, `[[`, name)
  }
  settings[["telemetry"]] <- if (!is.null(settings[["telemetry"]])) {
    Filter(Negate(is.null), settings[["telemetry"]])
  }
  settings
}

# The part's marks, once it is cut to these rows. Of its `chosen` animals, those `left` are still
# detected.
cut_marks <- function(part, chosen, left, occasions, detectors) {
  marks <- part$marks
  ids <- part$animals$animal
  is_chosen <- length(chosen) < length(ids)
  if (!is.null(marks$marking)) {
    if (is_chosen) {
      abort_input(c("Animals cannot be left out of a survey with sighting occasions.",
                    i = "Their sightings would still count. Model them with {.arg hcov}."),
                  call = NULL)
    }
    check_marking_kept(part, occasions, detectors)
    marks$marking <- marks$marking[occasions]
    for (kind in intersect(sighting_kinds, names(marks))) {
      marks[[kind]] <- marks[[kind]][detectors, occasions, drop = FALSE]
    }
    marks[c(names(marks)[all(marks$marking) & !startsWith(names(marks), "telemetry")])] <- NULL
  }
  fixes <- marks[["telemetry"]]
  if (is.null(fixes)) {
    return(marks)
  }
  is_kept <- switch(marks$telemetry_type, dependent = fixes$animal %in% ids[left],
                    independent = TRUE, !is_chosen | fixes$animal %in% ids[chosen])
  if (!all(is_kept)) {
    inform_plain(sprintf("Left out collar %s, whose animal is not among those kept.",
                         listed_names(unique(fixes$animal[!is_kept]))))
    marks[["telemetry"]] <- fixes[is_kept, , drop = FALSE]
  }
  marks[any(is_kept) | !startsWith(names(marks), "telemetry")]
}

# An animal whose marking is cut out would still be marked at the sightings that are kept.
check_marking_kept <- function(part, occasions, detectors) {
  marking <- part$marks$marking
  caught <- pick_rows(part$captures, which(marking[part$captures$occasion]))
  is_kept <- caught$occasion %in% occasions & caught$detector %in% detectors
  first <- function(at) vapply(split(at, caught$animal), min, 0)
  sightings_before <- function(at) findInterval(first(at), sort(occasions[!marking[occasions]]))
  if (length(detectors) > 0 && any(sightings_before(caught$occasion) <
                                     sightings_before(ifelse(is_kept, caught$occasion, Inf)))) {
    abort_input(c("That leaves out the marking of animals, but keeps sighting occasions after it.",
                  i = "Keep the occasions and detectors at which animals were marked."),
                call = NULL)
  }
}

# Columns for summary(), with a row for each session.
marks_summary <- function(data) {
  total <- function(of) unname(vapply(data$sessions, function(session) sum(of(session)), 0))
  c(
    if (has_collars(data)) {
      list(collars = total(function(s) NROW(s$collars)), fixes = total(function(s) s$tracks$fixes),
           effective_fixes = total(function(s) s$tracks$effective))
    },
    if (has_sightings(data)) {
      list(sighting_occasions = total(function(s) !is_marking_occasion(s)),
           unmarked = total(function(s) s$unmarked),
           unidentified = total(function(s) s$unidentified))
    }
  )
}

# The "collars" or "fixes" of as.data.frame().
collar_frame <- function(data, what, call) {
  if (!has_collars(data)) {
    abort_input(c("The survey has no {what}.", i = "Give {.fn scr_data} its {.arg telemetry}."),
                call = call)
  }
  sessions <- Filter(function(session) !is.null(session$collars), data$sessions)
  tables <- lapply(sessions, function(session) {
    tracks <- session$tracks
    if (what == "fixes") as.list(fix_table(session)) else c(
      session$collars[1], list(detected = !is.na(collar_links(session))),
      tracks[c("fixes", "effective", "x", "y")],
      list(sigma = sqrt(tracks$squares / (2 * tracks$fixes * (1 - 1 / tracks$effective)))),
      session$collars[-1]
    )
  })
  bind_sessions(stats::setNames(pool_covariates(tables, lengths(lapply(tables, `[[`, 1))),
                                names(sessions)))
}

# Columns for the "effort" of as.data.frame().
sighting_columns <- function(session, data) {
  if (has_sightings(data)) {
    counts <- function(kind) c(session[[kind]] %||% (NA * session$effort))
    list(marking = is_marking_occasion(session)[col(session$effort)],
         unmarked = counts("unmarked"), unidentified = counts("unidentified"))
  }
}

marks_lines <- function(data, is_naive = FALSE) {
  totals <- lapply(marks_summary(data), sum)
  each <- function(of) listed(unique(unlist(lapply(data$sessions, of))))
  linked <- sum(!is.na(unlist(lapply(data$sessions, collar_links))))
  collars <- if (has_collars(data)) c(
    sprintf("Telemetry (%s): %s fixes from %s%s.", each(function(s) s$telemetry_type),
            with_commas(totals$fixes), counted(totals$collars, "collar"),
            if (linked > 0) sprintf(", %d of them on animals detected", linked) else ""),
    if (is_naive) "Fixes are taken to be independent." else dependence_lines(data, totals)
  )
  marked <- sum(unlist(lapply(data$sessions, `[[`, "marked")))
  sightings <- if (has_sightings(data)) {
    sprintf("Sightings (\"%s\") on %s: %s unmarked and %s unidentified%s.",
            each(function(s) if (!is.null(s$marking)) s$sighting_detector %||% data$detector),
            counted(totals$sighting_occasions, "occasion"), with_commas(totals$unmarked),
            with_commas(totals$unidentified),
            if (marked > 0) sprintf(", with %s marked", counted(marked, "animal")) else "")
  }
  strwrap(c(collars, sightings), exdent = 2)
}

dependence_lines <- function(data, totals) {
  dependence <- data$fix_dependence
  times <- Find(function(session) !is.null(session$fixes), data$sessions)$fixes[["time"]]
  unit <- if (is.null(times)) "rows" else if (is.numeric(times)) "units of time" else "hours"
  span <- paste(as_labels(signif(dependence$timescale / if (unit == "hours") 3600 else 1, 2)), unit)
  c(
    if (anyNA(times)) {
      "The order of the fixes is not known, so they count as independent."
    } else if (dependence$timescale == 0) {
      "Successive fixes are no more alike than others, so they count as independent."
    } else {
      sprintf("Fixes stay alike for about %s, and count as %s independent ones.", span,
              with_commas(totals$effective_fixes))
    },
    if (dependence$between > 0) {
      "Collared animals differ in their spread, which lowers the weight of their fixes."
    }
  )
}

# Adds fixes as small dots, and unmarked sightings as circles of that area, to a session's map.
plot_marks <- function(session) {
  if (!is.null(session$collars)) {
    links <- collar_links(session)
    hues <- 137.5 * ifelse(is.na(links), nrow(session$animals) + seq_along(links), links)
    colours <- grDevices::hcl(hues %% 360, 75, 55, alpha = 0.5)
    graphics::points(session$fixes[c("x", "y")], pch = 16, cex = 0.5,
                     col = colours[session$fixes$collar])
  }
  counts <- if (!is.null(session$unmarked)) rowSums(session$unmarked)
  if (any(counts > 0)) {
    graphics::points(session$detectors[counts > 0, c("x", "y")], col = "grey45",
                     cex = 4 * sqrt(counts[counts > 0] / max(counts)))
  }
}
