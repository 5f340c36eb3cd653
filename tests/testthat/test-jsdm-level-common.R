test_that("a common level finds the depth that an offset would have given", {
  simulated <- withr::with_seed(1, {
    data <- data.frame(x = stats::rnorm(60), depth = stats::rnorm(60, 0, 0.8))
    link <- 2 + data$depth + outer(data$x, stats::rnorm(20, 0, 0.4))
    list(data = data, y = matrix(stats::rpois(1200, exp(link)), 60, dimnames = list(NULL, 1:20)))
  })
  model <- jsdm_model(simulated$y, ~x, simulated$data, "poisson",
                      levels = list(row = jsdm_level(common = TRUE)))
  result <- brief_fit(model, draws = 150)
  own <- result$samples$levels$row
  expect_equal(own$lambda[, 1, 20], own$lambda[, 1, 1])
  effects <- colMeans(own$scores[, , 1] * own$lambda[result$samples$scored, 1, 1])
  expect_gt(stats::cor(effects, simulated$data$depth), 0.98)
  # The standard error of an SD from 60 values is 9% of it.
  sds <- posterior::as_draws_matrix(result)[, "sd_row"]
  expect_equal(stats::median(sds), stats::sd(simulated$data$depth), tolerance = 0.06)
  expect_equal(stats::sd(sds) / mean(sds), 0.093, tolerance = 0.3)
  # The mean slope is as uncertain as its chance alignment with the depths.
  expect_equal(stats::sd(rowMeans(result$samples$beta[, 2, ])),
               summary(stats::lm(depth ~ x, simulated$data))$coefficients[2, 2], tolerance = 0.25)
  expect_refused(associations(result), "no random level with loadings")
  expect_refused(ordination(result, "row"), "common to all species")
})

test_that("the effect is the same in the units of every normal species", {
  y <- withr::with_seed(1, stats::rnorm(40) + cbind(a = stats::rnorm(40), b = 9 * stats::rnorm(40)))
  model <- jsdm_model(y, ~1, family = "normal", levels = list(row = jsdm_level(common = TRUE)))
  lambda <- brief_fit(model)$samples$levels$row$lambda
  expect_equal(lambda[, 1, "a"], lambda[, 1, "b"])
})

test_that("a common level takes no settings of factors", {
  expect_refused(jsdm_level(common = TRUE, factors = 2), "common level")
  expect_refused(jsdm_level(common = TRUE, priors = list(nu = 2)), "common level")
  expect_refused(jsdm_level(common = NA), "`common`")
  expect_output(print(jsdm_level("run", common = TRUE)), "common to all species")
})
