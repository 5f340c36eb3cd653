local_quiet_results()

for (covariance in c("matern32", "matern52")) {
  for (kind in setdiff(every_level_kind, c("rows", "groups"))) {
    test_that(paste("kriging matches dense algebra:", covariance, kind), {
      fit <- invented_fit(invented_model(kind, family = "probit", covariance = covariance), 18)
      # Scores that are not smooth would make a smooth process's long ranges ill-conditioned.
      fit$samples$levels[[1]]$range <- fit$samples$levels[[1]]$range / 8
      rows <- c(3, 30, 24, 41, 55)
      for (type in c("link", "response")) {
        expect_equal(predicted_draws(fit, rows, type), plain_prediction(fit, rows, type),
                     tolerance = 1e-6)
      }
    })
  }
}

# One normal species with a known variance, whose loading is integrated out on a grid.
test_that("the posterior of a Matern's range is the one that dense algebra gives", {
  data <- data.frame(time = (1:14)^1.2)
  y <- cbind(a = 2 * sin(data$time / 3) + withr::with_seed(1, stats::rnorm(14, 0, 0.3)))
  ranges <- c(1, 2, 4, 8)
  loadings <- seq(0.025, 8, 0.05)
  t <- as.matrix(stats::dist(data$time))
  shapes <- list(matern32 = function(t) (1 + t) * exp(-t),
                 matern52 = function(t) (1 + t + t^2 / 3) * exp(-t))
  # These priors fix the intercept at 0 and the variance at 0.25, and make the loading N(0, 4).
  priors <- list(gamma_covariance = 1e-8, v_scale = 1e-2, v_df = 1e6, variance_shape = 4e6,
                 variance_rate = 1e6)
  shrinkage <- list(nu = 1e6, a1 = 1e6, b1 = 4e6, range_grid = ranges)
  # With every unit as a neighbour or a knot, the approximations are the process itself.
  methods <- list(list(), list(neighbours = 13), list(knots = data))
  for (covariance in names(shapes)) {
    exact <- vapply(ranges, function(range) {
      sum(stats::dnorm(loadings, 0, 2) * vapply(loadings, function(loading) {
        k <- loading^2 * shapes[[covariance]](t / range) + diag(0.25, 14)
        exp(-sum(y * solve(k, y)) / 2) / sqrt(det(k))
      }, 0))
    }, 0)
    for (method in methods) {
      level <- do.call(jsdm_level, c(method, list(coords = "time", factors = 1,
                                                  covariance = covariance, priors = shrinkage)))
      model <- jsdm_model(y, ~1, data, "normal", levels = list(time = level), priors = priors,
                          conventions = "hmsc")
      drawn <- brief_fit(model, 1, 2000, 300, 10, threads = 1)$samples$levels$time$range
      # Four standard errors, at an effective size of 1,000.
      expect_lt(max(abs(tabulate(match(drawn, ranges), 4) / 2000 - exact / sum(exact))), 0.06)
    }
  }
})

test_that("a smooth process is fitted and kriged at ranges that make it singular", {
  data <- data.frame(time = 1:80)
  y <- withr::with_seed(1, outer(sin(data$time / 25), c(a = 2, b = -1)) + stats::rnorm(160, 0, 0.1))
  new <- data.frame(time = 20:60 + 0.5)
  for (method in c("full", "nngp", "gpp")) {
    level <- jsdm_level(coords = "time", factors = 1, method = method, covariance = "matern52",
                        priors = list(range_grid = c(40, 80, 160), a1 = 2))
    fit <- brief_fit(jsdm_model(y, ~1, data, "normal", levels = list(time = level)), warmup = 500)
    for (new_units in c("average", "joint")) {
      found <- predict(fit, new, species = "a", new_units = new_units, seed = 1)
      expect_lt(max(abs(found$estimate - 2 * sin(new$time / 25))), 0.15)
    }
  }
})

test_that("a covariance is checked and shown, and a level that names none is exponential", {
  expect_refused(jsdm_level("site", "day", covariance = "matern"), "matern32.*matern52")
  expect_refused(jsdm_level("site", covariance = "matern32"), "`covariance` is not used")
  expect_output(print(jsdm_level("site", "day", covariance = "matern32")), "matern32")
  expect_output(print(invented_model("full", covariance = "matern52")), "matern52")
  expect_identical(jsdm_level("site", "day", covariance = "exponential"), jsdm_level("site", "day"))
  expect_identical(jsdm_process(invented_model("full")$levels$full)$covariance, "exponential")
})
