# Starting values, from the moments of all sessions pooled.

# Each shape's sigma, third parameter and area, for the half-normal sigma of 1 with the same spread.
shape_guesses <- list(
  "half-normal" = c(sigma = 1, third = NA, area = 2 * pi),
  "exponential" = c(sigma = 0.6, third = NA, area = 2.3),
  "hazard rate" = c(sigma = 1.2, third = 6, area = 6.1),
  "annular normal" = c(sigma = 0.9, third = 0.4, area = 7.6),
  "cumulative gamma" = c(sigma = 1.25, third = 4, area = 6.1),
  "variable power" = c(sigma = 1.4, third = 2, area = 6.2)
)

# Up to 25 of the rows, evenly spread whatever the order in which they were given.
even_sample <- function(x, y) {
  order(x, y)[unique(thinned_rows(length(x), 25))]
}

# The median distance from a detector to its nearest neighbour, or nothing if there is none.
detector_gaps <- function(session) {
  x <- session$detectors$x
  y <- session$detectors$y
  gaps <- vapply(even_sample(x, y), function(i) {
    squared <- (x - x[i])^2 + (y - y[i])^2
    sqrt(min(squared[squared > 0], Inf))
  }, 0)
  if (all(is.finite(gaps))) stats::median(gaps)
}

# Each detector's effort over all occasions and binomial trials.
total_effort <- function(model, session) {
  rowSums(session$effort) * if (is.numeric(model$binomial_size)) model$binomial_size else 1
}

# A session's detections, its pairs of detections of one animal, the effort within reach of a
# detected animal (summed over detections), and its whole effort.
session_moments <- function(session, model, spread) {
  nodes <- detector_nodes(session, spread)
  weight <- nodes$weight * total_effort(model, session)[nodes$detector]
  xy <- capture_places(session)
  counts <- group_sums(session$captures$count, session$captures$animal, nrow(session$animals))
  near <- vapply(even_sample(xy[, 1], xy[, 2]), function(i) {
    sum(weight * exp(-((nodes$x - xy[i, 1])^2 + (nodes$y - xy[i, 2])^2) / (4 * spread^2))) / 2
  }, 0)
  c(detections = sum(counts), pairs = sum(counts * (counts - 1)),
    near = if (length(near) > 0) mean(near) * sum(counts) else 0, effort = sum(weight))
}

# By parameter: `guesses` at its value, the centre and SD of the default `priors` for its intercept,
# and the size of `steps` that matter, where that is not 1. All are on the link scale.
scr_parameter_scales <- function(model, meshes) {
  UseMethod("scr_parameter_scales")
}

#' @export
scr_parameter_scales.gannet_scr_model <- function(model, meshes) {
  if (has_signals(model)) {
    return(signal_scales(model, meshes))
  }
  # Priors follow the scale of the design, and never look at the detections.
  efforts <- unlist(lapply(model$data$sessions, total_effort, model = model))
  rate <- 1 / mean(efforts[efforts > 0])
  # The design's guess at sigma is the spacing of detectors, or else two cells.
  gaps <- if (is.null(model$search_spacing)) unlist(lapply(model$data$sessions, detector_gaps))
  length <- stats::median(gaps %||% (2 * cell_sides(meshes)))
  shape <- shape_guesses[[detection_functions[[model$detectfn]]$shape]]
  rounded <- function(centre, sd) c(log(signif(centre, 2)), sd)
  guesses <- with_marks_guesses(moment_guesses(model, meshes, shape, length), model, meshes)
  list(guesses = guesses, priors = list(
    D = rounded(100 / mean(mesh_areas(meshes)), 3), g0 = c(0, pi / sqrt(3)),
    pID = c(0, pi / sqrt(3)),
    lambda0 = rounded(rate, if (is.null(model$search_spacing)) 2.5 else 4),
    sigma = rounded(length, 2), w = rounded(length / 2, 2), z = rounded(shape[["third"]], 1),
    size = rounded(typical_size(model), 3)
  ))
}

# The guess is a steady population, of which three in four survive each interval. Rates follow the
# unit of the intervals.
#' @export
scr_parameter_scales.gannet_scr_open_model <- function(model, meshes) {
  closed <- NextMethod()
  interval <- mean(model$open$intervals)
  # What `move.a` is divided by, to give a typical move in a typical interval.
  duration <- if (model$open$movement == "diffusion") sqrt(interval) else 1
  habitat_sd <- stats::sd(model$open$habitat %||% 0:1)
  phi <- 0.75^(1 / interval)
  entrants <- 1 + 0.25 * length(model$open$intervals)
  rounded <- function(centre, sd) c(log(signif(centre, 2)), signif(sd, 2))
  list(
    guesses = c(closed$guesses, list(
      phi = stats::qlogis(phi), b = log(0.25), f = log1p(-phi), lambda = 0,
      superD = if (!model$conditional) closed$guesses$D + log(entrants), move.b = log(2), drift = 0,
      move.a = log(max(exp(closed$guesses$sigma), cell_sides(meshes)) / duration)
    )),
    priors = c(closed$priors, list(
      superD = closed$priors$D, phi = c(stats::qlogis(0.5^(1 / interval)), pi / sqrt(3)),
      b = c(-1, 2), f = rounded(0.3 / interval, 1.5), lambda = rounded(1, 0.7 / interval),
      move.a = rounded(exp(closed$priors$sigma[1]) / duration, 1.5), move.b = rounded(2, 1),
      drift = c(0, signif(2 / habitat_sd, 2))
    )),
    steps = list(lambda = 1 / interval, drift = 1 / habitat_sd)
  )
}

moment_guesses <- function(model, meshes, shape, design_length) {
  spread <- (model$fixed$sigma %||% NA) / shape[["sigma"]]
  spread <- if (is.na(spread)) guessed_movement(model$data) else spread
  # The likelihood has false maxima where sigma is much less than a cell's width.
  spread <- max(if (is.na(spread)) design_length / 2 else spread, min(cell_sides(meshes)) / 2)
  sums <- rowSums(vapply(model$data$sessions, session_moments, numeric(4), model, spread))
  sigma <- spread * shape[["sigma"]]
  area <- shape[["area"]] * spread^2
  rate <- 0.1
  if (sums[["near"]] > 0) {
    rate <- (sums[["pairs"]] + 1) / sums[["near"]] * 2 * pi / shape[["area"]]
  }
  density <- 100 / mean(mesh_areas(meshes))
  if (sums[["detections"]] > 0) {
    density <- 1e4 * sums[["detections"]] / (rate * area * sums[["effort"]])
  }
  searched <- switch(core_detection(model)$search, polygon = area, transect = sqrt(area), 1)
  list(
    D = if (!model$conditional) log(density / max(nlevels(model$strata$g), 1)),
    g0 = stats::qlogis(min(-expm1(-rate), 0.9)), lambda0 = log(rate * searched),
    sigma = log(sigma), z = log(shape[["third"]]), w = log(spread * shape[["third"]]),
    size = log(typical_size(model))
  )
}

mesh_areas <- function(meshes) {
  vapply(meshes, function(mesh) nrow(mesh$cells) * mesh$cell_area, 0)
}

# Starts to try `first`, and others to `retry` with if none of those converges. Each is a row.
scr_starting_points <- function(model, start, seed) {
  # With equal resistance many paths tie, so the likelihood has a kink there.
  resistance <- model$designs$resistance$names
  if (all(start[resistance] == 0)) {
    start[resistance] <- 0.1 * rowSums(model$scale[resistance, resistance, drop = FALSE])
  }
  moved <- function(changes) {
    known <- intersect(names(changes), names(start))
    replace(start, known, start[known] + changes[known])
  }
  retry <- lapply(list(c(1, -1), c(2, -3), c(-0.7, 0)), function(step) {
    moved(c(sigma = step[1], g0 = step[2], lambda0 = step[2], D = -2 * step[1] - step[2],
            beta1 = -step[1], sdS = 0.5))
  })
  # With classes alike the gradient vanishes, so a mixture starts with them apart in several ways.
  parted <- grep(sprintf("[.:]%s", model$mixture %||% "$^"), names(start), value = TRUE)
  known <- strata_column(scr_tables(model), "known_classes")
  well_known <- all(tabulate(known, length(model$classes)) >= 5)
  tries <- if (length(parted) == 0) 0 else if (well_known) 2 else 8
  others <- with_seed(seed, lapply(seq_len(tries), function(i) {
    sizes <- ifelse(grepl("^(g0|lambda0|pmix)", parted), 1.2, 0.5)
    start + drop(model$scale[, parted, drop = FALSE] %times% stats::rnorm(length(parted), 0,
                                                                          sizes / 2))
  }))
  first <- c(if (tries < 8 || !identical(start, model$start)) list(start), others)
  list(first = do.call(rbind, first), retry = do.call(rbind, retry))
}
