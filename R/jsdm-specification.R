# The flat form of a joint model that the core takes. Every level's factors must be settled.

jsdm_specification <- function(model) {
  priors <- model$priors
  units <- jsdm_response_units(model)
  y <- model$y
  offset <- if (!is.null(model$offset)) matrix(model$offset, nrow(y), ncol(y))
  for (j in which(jsdm_property(model$family, "is_continuous") | model$y_centre != 0)) {
    own <- standardised_responses(model$y[, j, drop = FALSE], model, j)
    y[, j] <- (own - units$centre[j]) / units$scale[j]
    if (!is.null(offset)) offset[, j] <- offset[, j] / units$scale[j]
  }
  tree <- if (!is.null(model$correlation)) symmetric_eigen(model$correlation)
  fixed <- jsdm_property(model$family, "variance") == "fixed"
  is_rescaled <- !is.null(priors$response_scale)
  c(list(
    y = y, family = core_families(model$family), trials = model$trials,
    offset = offset, classes = model[["classes"]], visits = visit_specification(model),
    share_precision = priors$share_precision, share_damping = share_damping(model),
    traits = model$traits, tree_vectors = tree$vectors,
    tree_values = if (!is.null(tree)) pmax(tree$values, 0), rho_grid = as.numeric(priors$rho_grid),
    rho_prior = priors$rho_weights, gamma_mean = priors$gamma_mean,
    gamma_precision = invert_positive_definite(priors$gamma_covariance),
    variance = ifelse(fixed, priors$count_variance, 1), coupling_sd = priors$coupling_sd %||% 0,
    learning_sweeps = 0, niche_scales = (units$scale / units$common_scale)[is_rescaled],
    niche_origins = ((units$centre - units$common_centre * !is_amount_column(model)) /
                       units$common_scale)[is_rescaled],
    levels = unname(lapply(model$levels, level_specification))
  ), priors[c("v_scale", "v_df")], jsdm_term_specification(model),
  dispersion_specification(priors, units$scale))
}

# The core sees a species' response less its `centre`, over its `scale`. It describes the niches
# in common units, so that gamma and V can be given in the user's.
jsdm_response_units <- function(model) {
  centre <- model$priors$response_centre %||% numeric(ncol(model$y))
  scale <- model$priors$response_scale %||% rep(1, ncol(model$y))
  list(centre = centre, scale = scale, common_scale = exp(mean(log(scale))),
       common_centre = has_intercept(model$traits) * mean(centre[!is_amount_column(model)]))
}

# The Lomax prior of a variance has shape 3, which curbs the mean of a rare lognormal count, and
# that of one over a size has shape 1. A gamma's rate is in the units of the response.
dispersion_specification <- function(priors, scale) {
  variance <- if (is.null(priors$variance_scale)) {
    list(priors$variance_shape, priors$variance_rate / scale^2)
  } else {
    lapply(c(3, priors$variance_scale), rep, length(scale))
  }
  size <- if (is.null(priors$size_scale)) c(priors$size_shape, priors$size_rate) else
    c(1, priors$size_scale)
  list(variance_is_lomax = !is.null(priors$variance_scale), variance_shape = variance[[1]],
       variance_rate = variance[[2]], size_is_lomax = !is.null(priors$size_scale),
       size_shape = size[1], size_rate = size[2])
}

# Exchangeable factors share their rate, so that many spare ones add no more variance than a few.
level_specification <- function(level) {
  is_exchangeable <- has_exchangeable_factors(level)
  c(level[c("index", "factors", "nu", "a1", "a2", "b2")], list(
    b1 = level$b1 / if (is_exchangeable) level$factors else 1, is_exchangeable = is_exchangeable,
    process = jsdm_process(level), ranges = as.numeric(level$ranges %||% 0),
    range_prior = level$range_prior %||% 1
  ), if (is_common_level(level)) list(is_common = TRUE), if (!is.null(level[["time"]])) {
    list(time_ranges = level$time$ranges, time_prior = level$time$prior)
  })
}

# A level's Gaussian process, for fitting and for kriging.
jsdm_process <- function(level) {
  list(method = level$method, neighbours = level$neighbours %||% 0L,
       covariance = level$covariance %||% "exponential",
       units = jsdm_places(level, level_points(level), level$distances),
       knots = jsdm_places(level, knot_points(level), NULL))
}

jsdm_places <- function(level, coords, distances) {
  c(list(coords = coords, distances = distances, radius = if (level$lonlat) earth_radius else 0),
    time_scale = level[["time"]]$scale)
}
