# Detection by distance, and how far it reaches.

# A matrix of intercept, sigma and shape, for each row of `frame` at each point in turn.
detection_predictors <- function(model, frame, points, call = NULL) {
  columns <- lapply(detection_parameters(model), function(parameter) {
    c(linear_predictor(parameter_rows(model, parameter, frame, call), points))
  })
  do.call(cbind, c(columns, 0)[1:3])
}

detection_table <- function(fit, newdata, distances, level, call) {
  model <- fit$model
  frame <- checked_newdata(newdata, model$typical_detection, call)
  points <- fit_points(fit, 1000)
  distances <- distances %||% default_distances(fit)
  sizes <- as.numeric(c(nrow(frame), nrow(points), length(distances)))
  check_memory(80 * sum(sizes * sizes[c(2, 3, 1)]), "This prediction",
               "Give fewer rows of `newdata`, or fewer `distances`.", call)
  predictors <- detection_predictors(model, frame, points, call)
  detection <- core_detection(model)
  searched <- detection$search != "none"
  if (searched) {
    detection$search <- "none"
    predictors[, 1] <- 0
  }
  estimates <- lapply(seq_len(nrow(frame)), function(i) {
    sets <- rep(seq_len(nrow(points)), each = length(distances))
    own <- predictors[seq(i, nrow(predictors), by = nrow(frame)), , drop = FALSE]
    hazards <- call_core(cpp_scr_hazards(detection, own, sets, rep(distances, nrow(points))))
    chances <- if (searched) hazards else -expm1(-hazards)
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

check_distances <- function(distances, call) {
  usable <- is.numeric(distances) && all(is.finite(distances) & distances >= 0)
  if (!usable || length(distances) == 0) {
    abort_input(c("{.arg distances} must be numbers, with none missing or negative.",
                  i = "Give metres from the activity centre, such as {.code 0:500}."), call = call)
  }
}

# For each parameter set, the distance at which the fitted shape has fallen to `share` of its peak.
detection_ranges <- function(fit, share) {
  model <- fit$model
  point <- rbind(stats::coef(fit))
  shapes <- unique(cbind(0, do.call(cbind, lapply(scr_tables(model)$sets[2:3], linear_predictor,
                                                  point))))
  detection <- list(shape = core_detection(model)$shape, is_probability = FALSE, search = "none")
  low <- if (detection$shape == "annular normal") exp(shapes[, 3]) else exp(shapes[, 2]) / 1000
  high <- pmin(call_core(cpp_scr_reaches(detection, shapes, share)), 1e6 * exp(shapes[, 2]))
  for (step in 1:30) {
    middle <- sqrt(low * high)
    beyond <- call_core(cpp_scr_hazards(detection, shapes, seq_along(middle), middle)) < share
    high[beyond] <- middle[beyond]
    low[!beyond] <- middle[!beyond]
  }
  high
}
