# The flat form of a joint model that the core takes. Every level's factors must be settled.

jsdm_specification <- function(model) {
  priors <- model$priors
  y <- model$y
  for (j in which(model$y_scale != 1 | model$y_centre != 0)) {
    y[, j] <- (y[, j] - model$y_centre[j]) / model$y_scale[j]
  }
  tree <- if (!is.null(model$correlation)) symmetric_eigen(model$correlation)
  fixed <- model$family %in% c("poisson", "negative_binomial")
  c(list(
    y = y, family = match(model$family, jsdm_families), x = model$x,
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
  c(level[c("index", "factors", "nu", "a1", "b1", "a2", "b2", "method", "distances")], list(
    coords = core_coordinates(level$coords, level$lonlat),
    knots = core_coordinates(level$knots, level$lonlat),
    radius = if (level$lonlat) earth_radius else 0, neighbours = level$neighbours %||% 0L,
    ranges = as.numeric(level$ranges %||% 0), range_prior = level$range_prior %||% 1
  ))
}
