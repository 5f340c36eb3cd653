# One route from coefficients to any quantity with its interval. A quantity is computed at each of
# fit_points(), and summarise_points() turns those values into an estimate.

# The step of the delta method's differences, in standard errors.
delta_step <- 1e-3

# A posterior's draws, thinned evenly to `most`. For maximum likelihood, the estimate and then a
# small step each way along each axis of its covariance, and along each unidentifiable direction.
fit_points <- function(fit, most = Inf) {
  if (fit$method == "posterior") {
    draws <- coefficient_draws(fit)
    return(draws[thinned_rows(nrow(draws), most), , drop = FALSE])
  }
  steps <- delta_step * cbind(fit$covariance_root, fit$loose_directions)
  t(cbind(0, steps, -steps) + fit$coefficients)
}

# `values` has a row for each quantity and a column for each point. `scale` says how maximum
# likelihood makes an interval: for "log" and "logit" the values are on that link, for "count" they
# are amounts whose excess over `floor` is lognormal, with `variance` of their own, and for "curve"
# they are chances of detection.
summarise_points <- function(fit, values, scale, level, variance = 0, floor = 0) {
  if (fit$method == "posterior") {
    return(summarise_rows(natural_value(values, scale), level))
  }
  if (scale == "neglog") {
    size <- summarise_points(fit, values, "log", level, variance)
    return(list(estimate = -size$estimate, se = size$se, lower = -size$upper, upper = -size$lower))
  }
  centre <- values[, 1]
  # The covariance already has the factor for groups, and a count's own variance needs it too.
  se <- sqrt(delta_variance(fit, values) + variance * grouping_factor(fit))
  z <- stats::qnorm((1 + level) / 2)
  if (scale %in% c("count", "curve")) {
    return(c(list(estimate = centre, se = se), natural_limits(centre, se, z, scale, floor)))
  }
  estimate <- natural_value(centre, scale)
  list(
    estimate = estimate,
    se = switch(scale, log = estimate * sqrt(expm1(se^2)), logit = estimate * (1 - estimate) * se),
    lower = natural_value(centre - z * se, scale), upper = natural_value(centre + z * se, scale)
  )
}

# Limits from an estimate and a standard error that are both on the natural scale.
natural_limits <- function(estimate, se, z, scale, floor = 0) {
  excess <- estimate - floor
  limit <- switch(scale,
    logit = function(z) stats::plogis(stats::qlogis(excess) + z * se / (excess * (1 - excess))),
    # In a curve's tail log(-log(chance)) is linear in log(sigma). On the logit scale the upper
    # limit would turn and rise with distance.
    curve = function(z) excess^exp(z * se / (excess * log(excess))),
    function(z) floor + excess * exp(z * sqrt(log1p((se / excess)^2)))
  )
  exact <- !is.na(se) & (se == 0 | excess <= 0 | (scale %in% c("logit", "curve") & excess >= 1))
  lapply(list(lower = -z, upper = z), function(side) ifelse(exact, estimate, limit(side)))
}

# The delta method, by central differences. NA for a quantity that is not identifiable.
delta_variance <- function(fit, values) {
  axes <- seq_len((ncol(values) - 1) / 2)
  differences <- values[, 1 + axes, drop = FALSE] - values[, 1 + length(axes) + axes, drop = FALSE]
  squares <- (differences / (2 * delta_step))^2
  known <- axes <= ncol(fit$covariance_root)
  variance <- rowSums(squares[, known, drop = FALSE])
  replace(variance, rowSums(squares[, !known, drop = FALSE]) > 1e-3 * variance, NA)
}
