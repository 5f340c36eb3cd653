# A session taken apart, so that it can be cut, joined and built again. Its `part` holds:
#   detectors   columns with a row for each detector: `detector`, `x`, `y` and covariates
#   vertices    for searches, the `x` and `y` of each vertex, and the row of its `detector`
#   effort      a matrix of detectors by occasions, and `varying`, a list of more like it
#   nontarget   if there are any, the marks of other species, in another such matrix
#   occasions   columns with a row for each occasion
#   animals     columns with a row for each animal: `animal` and covariates
#   captures    the rows of each one's `animal` and `detector`, its `occasion`, `count` and `lost`,
#               and for searches `x` and `y`
#   marks       its telemetry and sightings, as scr_data() takes them

session_part <- function(session) {
  list(
    detectors = as.list(session$detectors), vertices = as.list(session$vertices),
    effort = session$effort, varying = session$varying_covariates, nontarget = session$nontarget,
    occasions = as.list(session$occasion_covariates), dates = session$occasion_dates,
    animals = as.list(session$animals), captures = as.list(session$captures),
    source = session$source, marks = session_marks(session)
  )
}

# Each argument gives the rows to keep. Animals that are left with no capture go too.
cut_part <- function(part, animals = seq_along(part$animals$animal),
                     occasions = seq_len(ncol(part$effort)),
                     detectors = seq_len(nrow(part$effort))) {
  captures <- part$captures
  captures$occasion <- match(captures$occasion, occasions)
  captures$detector <- match(captures$detector, detectors)
  captures <- pick_rows(captures, which(
    captures$animal %in% animals & !is.na(captures$occasion + captures$detector)
  ))
  left <- intersect(animals, captures$animal)
  part$marks <- cut_marks(part, animals, left, occasions, detectors)
  animals <- left
  captures$animal <- match(captures$animal, animals)
  if (length(part$vertices) > 0) {
    part$vertices$detector <- match(part$vertices$detector, detectors)
    part$vertices <- pick_rows(part$vertices, which(!is.na(part$vertices$detector)))
  }
  cut <- function(values) values[detectors, occasions, drop = FALSE]
  part$nontarget <- if (!is.null(part$nontarget)) cut(part$nontarget)
  part$dates <- if (!is.null(part$dates)) new_frame(pick_rows(part$dates, occasions))
  replace(part, c("detectors", "effort", "varying", "occasions", "animals", "captures"), list(
    pick_rows(part$detectors, detectors), cut(part$effort), lapply(part$varying, cut),
    pick_rows(part$occasions, occasions), pick_rows(part$animals, animals), captures
  ))
}

# `parts` is named by session. They go through every check that a user's tables do.
survey_of_parts <- function(parts, settings) {
  call <- settings$call
  varying <- unique(unlist(lapply(parts, function(part) names(part$varying))))
  settings$effort <- lapply(parts, function(part) unname(part$effort))
  settings$nontarget <- parts_nontarget(parts)
  settings <- with_part_marks(settings, parts)
  settings$varying_covariates <- lapply(stats::setNames(nm = varying), function(name) {
    lapply(parts, function(part) part$varying[[name]] %||% steady_covariate(part, name))
  })
  detectors <- lapply(parts, function(part) {
    columns <- detector_columns(list(
      detectors = part$detectors[setdiff(names(part$detectors), varying)],
      vertices = if (length(part$vertices) > 0) part$vertices
    ))
    part_table(columns[1:3], columns[-(1:3)], part$source, call)
  })
  settings[c("none", "keep_order")] <- list("", TRUE)
  survey <- build_survey(list(part_captures(parts, call)), detectors, settings)
  if (is.null(settings$occasion_covariates)) {
    sizes <- vapply(parts, function(part) ncol(part$effort), 0L)
    columns <- pool_covariates(lapply(parts, `[[`, "occasions"), sizes)
    for (i in seq_along(parts)) {
      survey$sessions[[i]]$occasion_covariates <- new_frame(columns[[i]], sizes[[i]])
      survey$sessions[[i]]$occasion_dates <- parts[[i]]$dates
    }
  }
  survey
}

part_table <- function(columns, covariates, source, call, rows = NULL) {
  table <- new_table(columns, source, call, rows)
  table$covariates <- covariates[!names(covariates) %in% c("animal", "detector", "x", "y")]
  table$headers <- stats::setNames(nm = names(columns))
  table$is_part <- TRUE
  table
}

part_captures <- function(parts, call) {
  records <- lapply(parts, function(part) {
    captures <- pick_rows(part$captures, order(part$captures$animal))
    captures$row <- captures$animal
    captures$animal <- part$animals$animal[captures$row]
    captures$detector <- part$detectors$detector[captures$detector]
    captures
  })
  sizes <- lengths(lapply(records, `[[`, "row"))
  covariates <- Map(function(part, own) pick_rows(part$animals[-1], own$row), parts, records)
  columns <- stack_columns(records)
  columns$session <- factor(rep(names(parts), sizes), names(parts))
  part_table(
    columns[names(columns) != "row"], stack_columns(pool_covariates(covariates, sizes)), "`x`",
    call,
    sprintf("%d of session %s", columns$row, quoted(columns$session))
  )
}

# The captures in an array of animals by occasions by detectors, in the array's order. A negative
# count is a loss on capture.
array_captures <- function(counts) {
  found <- unname(which(counts != 0, arr.ind = TRUE))
  list(animal = found[, 1], occasion = found[, 2], detector = found[, 3],
       count = abs(counts[found]), lost = counts[found] < 0)
}

# A covariate that the call gave is kept.
with_session_column <- function(survey, name, values) {
  columns <- as.list(survey$session_covariates)
  columns[[name]] <- columns[[name]] %||% values
  survey$session_covariates <- new_frame(columns)
  survey
}
