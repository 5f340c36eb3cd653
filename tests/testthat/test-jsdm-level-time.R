# Simulated: 12 places in 4 years, and one factor with ranges of 0.4 and 2.
surveys <- withr::with_seed(2, {
  data <- data.frame(site = letters[1:12], x = stats::runif(12), y = stats::runif(12),
                     year = rep(2001:2004, each = 12))
  correlation <- function(a, b, range, time_range) {
    decay <- function(gaps, range) if (range == 0) (gaps == 0) + 0 else exp(-gaps / range)
    decay(sqrt(outer(a$x, b$x, "-")^2 + outer(a$y, b$y, "-")^2), range) *
      decay(abs(outer(a$year, b$year, "-")), time_range)
  }
  factor <- c(t(chol(correlation(data, data, 0.4, 2))) %*% stats::rnorm(48))
  y <- factor %o% c(a = 1, b = -1, c = 0.5) + stats::rnorm(144, 0, 0.7)
  list(data = data, y = y, correlation = correlation)
})

timed_model <- function(..., y = surveys$y, data = surveys$data, grids = list(), priors = list()) {
  level <- jsdm_level(coords = c("x", "y"), time = "year", ..., priors = grids)
  jsdm_model(y, ~1, data, "normal", levels = list(own = level), priors = priors)
}

few_ranges <- list(range_grid = c(0, 0.15, 0.5), time_range_grid = c(0, 1, 4))

test_that("the posterior of a common effect's two ranges is the one that dense algebra gives", {
  y <- scale(surveys$y[, 1, drop = FALSE])[, , drop = FALSE]
  pairs <- expand.grid(few_ranges)
  # The priors fix the intercept at 0 and the residual variance at 0.5.
  precisions <- stats::qgamma(stats::ppoints(60), 3, 1.5)
  weights <- unlist(Map(function(range, time_range) {
    own <- surveys$correlation(surveys$data, surveys$data, range, time_range)
    (1 + (range == 0)) * (1 + (time_range == 0)) * sum(vapply(precisions, function(precision) {
      covariance <- own / precision + diag(0.5, 48)
      exp(-sum(y * solve(covariance, y)) / 2) / sqrt(det(covariance))
    }, 0))
  }, pairs[[1]], pairs[[2]]))
  for (neighbours in list(NULL, 20)) {
    model <- timed_model(
      common = TRUE, neighbours = neighbours, y = y, grids = c(few_ranges, a1 = 3, b1 = 1.5),
      priors = list(gamma_covariance = 1e-8, v_df = 1e6, v_scale = 1e-2, coupling_sd = 0,
                    variance_shape = 2e6, variance_rate = 1e6)
    )
    draws <- brief_fit(model, draws = 1500, thin = 8)$samples$levels$own
    found <- c(table(factor(draws$range, few_ranges[[1]]),
                     factor(draws$time_range, few_ranges[[2]]))) / 3000
    expect_lt(max(abs(found - weights / sum(weights))), 0.05)
  }
})

test_that("new places and times are kriged as dense algebra does it", {
  new <- data.frame(x = c(surveys$data$x[1], 0.5, 0.5), y = c(surveys$data$y[1], 0.5, 0.5),
                    year = c(2006, 2002, 2002.5))
  for (neighbours in list(NULL, 48)) {
    result <- brief_fit(timed_model(factors = 1, grids = few_ranges), draws = 9)
    own <- result$samples$levels$own
    own$range[] <- few_ranges[[1]]
    own$time_range[] <- rep(few_ranges[[2]], each = 3)
    result$samples$levels$own <- own
    expected <- vapply(1:18, function(i) {
      between <- function(a, b) surveys$correlation(a, b, own$range[i], own$time_range[i])
      kriged <- between(new, surveys$data) %*%
        solve(between(surveys$data, surveys$data), own$scores[i, , 1])
      result$samples$beta[i, 1, 2] + own$lambda[i, 1, 2] * c(kriged)
    }, numeric(3))
    found <- predict(result, new, "link", species = "b", new_units = "mean", format = "draws",
                     neighbours = neighbours)
    expect_equal(found[, , 1], t(expected), ignore_attr = TRUE, tolerance = 1e-6)
  }
  expect_equal(predict(result, surveys$data)$estimate, predict(result)$estimate)
  expect_refused(predict(result, new[1:2]), "needs \"year\"")
  expect_equal(nrow(predict(result, new[1:2], as_new = TRUE)), 9)
})

test_that("the units of space and of time change nothing but the ranges", {
  other <- transform(surveys$data, x = 1024 * x, y = 1024 * y,
                     year = as.Date("2001-01-01") + 256 * (year - 2001))
  first <- timed_model()$levels$own
  second <- timed_model(data = other)$levels$own
  expect_equal(second$ranges, 1024 * first$ranges)
  expect_equal(second$time$ranges, 256 * first$time$ranges)
  expect_equal(level_points(second), 1024 * level_points(first), tolerance = 0.01)
})

test_that("a predictive process, degrees and labelled units all take a time", {
  for (model in list(timed_model(factors = 1, knots = 2),
                     timed_model(factors = 1, lonlat = TRUE))) {
    new <- data.frame(x = 0.3, y = 0.6, year = 2003:2005)
    expect_true(all(is.finite(predict(brief_fit(model, draws = 5), new)$estimate)))
  }
  expect_equal(timed_model("site")$levels$own$labels[1:2], c("a 2001", "a 2002"))
})

test_that("a time that cannot be used is refused", {
  expect_refused(jsdm_level("site", time = "year"), "needs `coords`")
  expect_refused(timed_model(data = transform(surveys$data, year = 1, x = 1:48)), "only one time")
  expect_refused(timed_model(data = transform(surveys$data, year = "a")), "numbers or dates")
  level <- jsdm_level(coords = "x", priors = few_ranges)
  expect_refused(suppressMessages(jsdm_model(surveys$y, ~1, surveys$data, "normal",
                                             levels = list(own = level))), "has no `time`")
})
