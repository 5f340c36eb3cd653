# A fit whose three factors have their own strengths and ranges, shuffled and flipped in each draw.
switched_fit <- function(family = "probit", units = rep(1, 30)) {
  model <- invented_model("full", factors = 3, family = rep(family, 30))
  model$levels$full$shrinkage <- "exchangeable"
  fit <- invented_fit(model, 400, seq(2, 400, 4))
  withr::local_seed(1)
  truth <- matrix(stats::rnorm(90), 3) * c(2, 1, 0.5)
  fit$samples$variance[] <- rep(units^2, each = 400)
  for (i in 1:400) {
    order <- sample(3)
    own <- (truth + stats::rnorm(90, 0, 0.2))[order, ] * sample(c(-1, 1), 3, TRUE)
    fit$samples$levels$full$lambda[i, , ] <- own * rep(units, each = 3)
    fit$samples$levels$full$range[i, ] <- c(4, 0, 1)[order]
  }
  list(fit = fit, truth = truth)
}

test_that("alignment undoes the switching of labels, and changes no prediction", {
  case <- switched_fit()
  aligned <- case$fit
  aligned$samples <- jsdm_align_factors(aligned$samples, aligned$model)
  level <- aligned$samples$levels$full
  expect_identical(level$range, matrix(c(4, 0, 1), 400, 3, byrow = TRUE))
  signs <- apply(case$truth, 1, function(own) sign(own[which.max(abs(own))]))
  expect_lt(max(abs(colMeans(level$lambda) - case$truth * signs)), 0.05)
  expect_equal(predicted_draws(aligned, 20:30), predicted_draws(case$fit, 20:30))
})

test_that("a normal species in large units does not decide the alignment", {
  fit <- switched_fit("normal", c(1e4, rep(1, 29)))$fit
  expect_identical(jsdm_align_factors(fit$samples, fit$model)$levels$full$range,
                   matrix(c(4, 0, 1), 400, 3, byrow = TRUE))
})

test_that("factors under the ordered prior are left alone, and names are kept", {
  fit <- mixed_fit()
  fit$model$levels$site$shrinkage <- NULL
  expect_identical(jsdm_align_factors(fit$samples, fit$model), fit$samples)
  fit$model$levels$site$shrinkage <- "exchangeable"
  expect_identical(lapply(jsdm_align_factors(fit$samples, fit$model)$levels$site, dimnames),
                   lapply(fit$samples$levels$site, dimnames))
})

test_that("each factor's range is checked, and an idle factor fails nothing", {
  fit <- invented_fit(invented_model("full", factors = 3, family = rep("probit", 5)), 100)
  longest <- max(fit$model$levels$full$ranges)
  fit$samples$levels$full$range[] <- rep(c(0, longest, longest), each = 100)
  fit$samples$levels$full$lambda[, 3, ] <- 0.01
  checks <- stack_columns(jsdm_range_checks(fit, "full"))
  expect_identical(checks$check[!checks$passed], "range limit: full[2]")
  expect_match(checks$finding[2], "The range is 0 in 100% of draws")
  expect_match(checks$finding[4], paste("The median range is", signif(longest, 3)))
  expect_match(checks$finding[5], "almost no variance")
  expect_identical(jsdm_idle_ranges(fit$samples, fit$model), "range_full[3]")
})
