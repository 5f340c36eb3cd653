# One species, with vague priors, beside a peer's maximum likelihood.

vague_fit <- function(y, data, family, ..., formula = ~heat) {
  model <- suppressMessages(jsdm_model(y, formula, data, family, ..., priors = list(v_scale = 100)))
  brief_fit(model, draws = 600, warmup = 200, thin = 4)
}

# The posterior means must be within `gap` standard errors, and the SDs within 12% of them.
expect_as_peer <- function(draws, estimates, errors, gap = 0.25) {
  testthat::expect_lt(max(abs(colMeans(draws) - estimates) / errors), gap)
  testthat::expect_lt(max(abs(apply(draws, 2, stats::sd) / errors - 1)), 0.12)
}

# With its standard errors.
plain_maximum <- function(log_likelihood, start) {
  best <- stats::optim(start, function(p) -log_likelihood(p), method = "BFGS", hessian = TRUE)
  list(estimates = best$par, errors = sqrt(diag(solve(best$hessian))))
}

heat_survey <- function(rows = 600) {
  data.frame(heat = stats::qnorm(stats::ppoints(rows))[order(sin(seq_len(rows)))],
             site = seq_len(rows))
}

# The mean of f(factor) over a standard normal, by brute force.
over_factor <- function(f) {
  nodes <- seq(-9, 9, by = 0.02)
  sum(f(nodes) * stats::dnorm(nodes)) * 0.02
}

# A draw's linear predictor of one column at one row, as a function of the only factor.
link_function <- function(fit, draw, row, column) {
  fixed <- sum(c(1, fit$model$data$heat[row]) * fit$samples$beta[draw, , column])
  function(factor) fixed + factor * fit$samples$levels[[1]]$lambda[draw, 1, column]
}

# `likelihood(draw, row)` is a function of the factor.
expect_pointwise <- function(fit, likelihood, rows) {
  found <- pointwise_likelihood(fit, 4, 512, 1, FALSE, NULL)
  plain <- outer(found$draws, rows, Vectorize(function(draw, row) {
    log(over_factor(likelihood(draw, row)))
  }))
  testthat::expect_lt(max(abs(found$values[, rows] - plain)), 0.01)
}

# Residuals of a fit to its own simulation, with the factor held and integrated out.
expect_uniform_residuals <- function(fit) {
  for (integrate in list(NULL, character())) {
    own <- stats::residuals(fit, integrate = integrate, seed = 1)
    chances <- tapply(own$residual, own$species, function(r) stats::ks.test(r, "pnorm")$p.value)
    testthat::expect_gt(min(chances), 0.001)
  }
}
