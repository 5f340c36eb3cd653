# The flat form of a joint model that the core takes. Every level's factors must be settled.

jsdm_specification <- function(model) {
  priors <- model$priors
  y <- model$y
  for (j in which(model$y_scale != 1 | model$y_centre != 0)) {
    y[, j] <- (y[, j] - model$y_centre[j]) / model$y_scale[j]
  }
  tree <- if (!is.null(model$correlation)) symmetric_eigen(model$correlation)
  fixed <- jsdm_property(model$family, "variance") == "fixed"
  c(list(
    y = y, family = model$family, trials = model$trials, x = model$x,
    offset = if (!is.null(model$offset)) matrix(model$offset, nrow(y), ncol(y)),
    traits = model$traits, tree_vectors = tree$vectors,
    tree_values = if (!is.null(tree)) pmax(tree$values, 0), rho_grid = as.numeric(priors$rho_grid),
    rho_prior = priors$rho_weights, gamma_mean = priors$gamma_mean,
    gamma_precision = invert_positive_definite(priors$gamma_covariance),
    variance = ifelse(fixed, priors$count_variance, 1),
    levels = unname(lapply(model$levels, level_specification))
  ), priors[c("v_scale", "v_df", "variance_shape", "variance_rate", "size_shape", "size_rate")])
}

level_specification <- function(level) {
  c(level[c("index", "factors", "nu", "a1", "b1", "a2", "b2")], list(
    process = jsdm_process(level),
    ranges = as.numeric(level$ranges %||% 0), range_prior = level$range_prior %||% 1
  ))
}

# A level's Gaussian process, for fitting and for kriging.
jsdm_process <- function(level) {
  list(method = level$method, neighbours = level$neighbours %||% 0L,
       covariance = level$covariance %||% "exponential",
       units = jsdm_places(level, core_coordinates(level$coords, level$lonlat), level$distances),
       knots = jsdm_places(level, core_coordinates(level$knots, level$lonlat), NULL))
}

jsdm_places <- function(level, coords, distances) {
  list(coords = coords, distances = distances, radius = if (level$lonlat) earth_radius else 0)
}
