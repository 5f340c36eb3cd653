# A hurdle of each kind, two ordinal species and two with visits share a factor. The truth is drawn
# from the prior and the data from the model, in plain R. Ordered beta's prior rests on its data, so
# the core's joint-distribution test stands for it.

later_truth <- function(heat, wind) {
  rows <- length(heat)
  gamma <- matrix(stats::rnorm(4, c(0.3, 0, 1, 0), 0.4), 2)
  v <- solve(stats::rWishart(1, 10, diag(1 / 2, 2))[, , 1])
  beta <- gamma[, rep(1:2, c(6, 2))] + t(chol(v)) %*% matrix(stats::rnorm(16), 2)
  loadings <- stats::rnorm(8) / sqrt(stats::rgamma(8, 4, 4) * stats::rgamma(1, 6, 2))
  link <- cbind(1, heat) %*% beta + outer(stats::rnorm(rows), loadings)
  z <- link + stats::rnorm(8 * rows)
  variance <- 1 / stats::rgamma(1, 6, 2)
  size <- stats::rgamma(1, 4, 1)
  gap <- exp(stats::rnorm(2, stats::rnorm(1, -0.5), 1 / sqrt(stats::rgamma(1, 2, 0.3))))
  centre <- stats::rnorm(2)
  alpha <- matrix(stats::rnorm(4, centre, 1 / sqrt(stats::rgamma(2, 3, 1))), 2)
  above <- stats::pnbinom(0, size, mu = exp(link[, 8]), lower.tail = FALSE)
  y <- array(NA_real_, c(rows, 6, 3), list(NULL, letters[1:6], NULL))
  y[, 1:4, 1] <- (z[, 1:4] > 0) * cbind(
    exp(stats::rnorm(rows, link[, 7], sqrt(variance))),
    stats::qnbinom(stats::runif(rows) * above, size, mu = exp(link[, 8]), lower.tail = FALSE),
    1 + (z[, 3] > gap[1]), 1 + (z[, 4] > gap[2])
  )
  for (j in 1:2) {
    y[, 4 + j, ] <- (z[, 4 + j] > 0) *
      (alpha[1, j] + alpha[2, j] * wind + stats::rnorm(3 * rows) > 0)
  }
  list(y = y, values = c(
    "beta[heat,a]" = beta[2, 1], "beta[(Intercept),a:amount]" = beta[1, 7],
    "beta[(Intercept),b:amount]" = beta[1, 8], "beta[heat,c]" = beta[2, 3],
    "beta[(Intercept),e]" = beta[1, 5], "gamma[(Intercept),(Intercept):amount]" = gamma[1, 2],
    "variance[a:amount]" = variance, "size[b:amount]" = size, "threshold[2,d]" = gap[2],
    "alpha[(Intercept),e]" = alpha[1, 1], "alpha[wind,f]" = alpha[2, 2],
    "alpha_mean[wind]" = centre[2], "omega_row[a,a:amount]" = loadings[1] * loadings[7],
    "omega_row[c,f]" = loadings[3] * loadings[6]
  ))
}

later_ranks <- function(replicates, tamper = identity) {
  data <- data.frame(heat = sin(1:40))
  wind <- matrix(cos(1:120), 40)
  priors <- list(gamma_mean = c(0.3, 0, 1, 0), gamma_covariance = 0.16, v_scale = 2, v_df = 10,
                 variance_shape = 6, variance_rate = 2, size_shape = 4, size_rate = 1,
                 detection_shape = 3, detection_rate = 1)
  family <- c("hurdle_lognormal", "hurdle_negative_binomial", rep(c("ordinal", "probit"), each = 2))
  t(replicate_with(replicates, function() {
    # Choosing among surveys by their data leaves the ranks uniform.
    repeat {
      truth <- later_truth(data$heat, wind)
      if (all(0:2 %in% truth$y[, 3:4, 1])) break
    }
    model <- suppressMessages(suppressWarnings(jsdm_model(
      truth$y, ~heat, data, family, detection = ~wind, visit_covariates = list(wind = wind),
      levels = list(row = jsdm_level(factors = 1, priors = list(nu = 8, a1 = 6, b1 = 2))),
      priors = priors, conventions = "hmsc", scale_x = FALSE
    )))
    result <- brief_fit(tamper(model), 1, calibration_draws, warmup = 200, thin = 16,
                        seed = sample.int(1e6, 1), threads = 1)
    draws <- as.data.frame(posterior::as_draws_df(result))
    mapply(rank_among, truth$values, draws[names(truth$values)])
  }))
}

test_that("hurdles, classes and visits are calibrated, from the user's data to the draws", {
  skip_unless_long_tests()
  expect_identical(miscalibrated(later_ranks(200)), character())
})

test_that("calibration fails when the visits' covariates are out of order", {
  skip_unless_long_tests()
  failed <- miscalibrated(later_ranks(200, function(model) {
    model$visits$x <- model$visits$x[, c(1, 3, 2), ]
    model
  }))
  expect_true("alpha[wind,f]" %in% failed)
})
