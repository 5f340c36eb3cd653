# Detection by distance, and how far it reaches.

# A matrix of intercept, sigma and shape, from the design `rows` of each, at each point in turn.
detection_predictors <- function(rows, points) {
  do.call(cbind, c(lapply(rows, function(own) c(linear_predictor(own, points))), 0)[1:3])
}

detection_design_rows <- function(model, frame, call) {
  lapply(detection_parameters(model), scr_design_rows, model = model, frame = frame, call = call)
}

detection_table <- function(fit, newdata, distances, level, call) {
  model <- fit$model
  frame <- checked_newdata(newdata, model$typical_detection, call)
  points <- fit_points(fit, 1000)
  distances <- distances %||% default_distances(fit)
  sizes <- as.numeric(c(nrow(frame), nrow(points), length(distances)))
  check_memory(80 * sum(sizes * sizes[c(2, 3, 1)]), "This prediction",
               "Give fewer rows of `newdata`, or fewer `distances`.", call)
  predictors <- detection_predictors(detection_design_rows(model, frame, call), points)
  detection <- core_detection(model)
  searched <- detection$search != "none"
  if (searched) {
    detection$search <- "none"
    predictors[, 1] <- 0
  }
  estimates <- lapply(seq_len(nrow(frame)), function(i) {
    sets <- rep(seq_len(nrow(points)), each = length(distances))
    own <- predictors[seq(i, nrow(predictors), by = nrow(frame)), , drop = FALSE]
    hazards <- scr_hazards(detection, own, sets, rep(distances, nrow(points)))
    sizes <- count_sizes(model, points)[sets]
    chances <- if (searched) hazards else -expm1(-bout_rates(hazards, sizes))
    summarise_points(fit, matrix(pmin(chances, 1), length(distances)), "curve", level)
  })
  new_frame(c(
    pick_rows(frame, rep(seq_len(nrow(frame)), each = length(distances))),
    list(distance = rep(distances, nrow(frame))), stack_columns(estimates)
  ))
}

default_distances <- function(fit) {
  # A heavy tail would otherwise squeeze the body of the curve into the first few points.
  reach <- min(max(detection_ranges(fit, 0.002)), 8 * max(fitted_sigmas(fit)))
  seq(0, signif(reach, 2), length.out = 101)
}

# For each parameter set, the distance at which the fitted shape has fallen to `share` of its peak.
detection_ranges <- function(fit, share) {
  model <- fit$model
  shapes <- detection_predictors(scr_tables(model)$sets, rbind(stats::coef(fit)))
  if (has_signals(model)) {
    return(signal_ranges(core_signals(model), unique(shapes), share))
  }
  shapes <- unique(cbind(0, shapes[, 2:3, drop = FALSE]))
  detection <- list(shape = core_detection(model)$shape, is_probability = FALSE, search = "none")
  low <- if (detection$shape == "annular normal") exp(shapes[, 3]) else exp(shapes[, 2]) / 1000
  high <- pmin(call_core(cpp_scr_reaches(detection, shapes, share)), 1e6 * exp(shapes[, 2]))
  # Bisection, on the log of distance.
  for (step in 1:30) {
    middle <- sqrt(low * high)
    beyond <- call_core(cpp_scr_hazards(detection, shapes, seq_along(middle), middle)) < share
    high[beyond] <- middle[beyond]
    low[!beyond] <- middle[!beyond]
  }
  high
}
