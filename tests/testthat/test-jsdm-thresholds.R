local_quiet_results()

# Four classes of one species, and the cover of another.
cover_survey <- function(rows = 600, loading = 0) {
  withr::local_seed(2)
  data <- heat_survey(rows)
  link <- 0.2 + 0.6 * data$heat + loading * stats::rnorm(rows)
  share <- stats::rbeta(rows, 8 * stats::pnorm(link), 8 * stats::pnorm(-link))
  passed <- findInterval(link + stats::rnorm(rows), c(-0.5, 1.5))
  list(data = data, y = cbind(a = findInterval(link + stats::rnorm(rows), c(0, 0.6, 1.5)),
                              b = ifelse(passed == 1, share, passed / 2)))
}

share_likelihood <- function(y, link, cutpoints, precision) {
  passed <- lapply(cutpoints, function(cut) stats::pnorm(link - cut))
  density <- stats::dbeta(y, precision * stats::pnorm(link), precision * stats::pnorm(-link))
  (y == 0) * (1 - passed[[1]]) + (y == 1) * passed[[2]] +
    (passed[[1]] - passed[[2]]) * replace(density, y == 0 | y == 1, 0)
}

cover_fit <- local({
  result <- NULL
  function() {
    survey <- cover_survey(200, 0.5)
    result <<- result %||% brief_fit(
      jsdm_model(survey$y, ~heat, survey$data, c("ordinal", "ordered_beta"),
                 levels = list(jsdm_level("site", factors = 1))), draws = 100, warmup = 300
    )
    result
  }
})

test_that("an ordinal species has the estimates and chances of MASS::polr()", {
  skip_if_not_installed("MASS")
  survey <- cover_survey()
  y <- survey$y[, "a"]
  fit <- vague_fit(cbind(a = y), survey$data, "ordinal")
  peer <- MASS::polr(factor(y) ~ heat, survey$data, method = "probit", Hess = TRUE)
  beta <- fit$samples$beta[, , 1]
  expect_as_peer(cbind(beta[, 2], fit$samples$threshold[, , 1] - beta[, 1]),
                 c(coef(peer), peer$zeta), sqrt(diag(vcov(peer))))
  new <- data.frame(heat = -1:1)
  chances <- unname(predict(peer, new, "probs"))
  expect_equal(predict(fit, new)$estimate, drop(chances %*% 0:3), tolerance = 0.01)
  expect_equal(predict(fit, new, "presence", at_least = 2)$estimate, rowSums(chances[, 3:4]),
               tolerance = 0.02)
  expect_lt(abs(sum(score_fit(fit, "row")$waic) - stats::AIC(peer)), 2)
  expect_true(all(c("threshold[2,a]", "threshold[3,a]") %in% tidy(fit)$term))
})

test_that("an ordered beta species has the estimates of its plain likelihood", {
  survey <- cover_survey()
  y <- survey$y[, "b"]
  fit <- vague_fit(cbind(b = y), survey$data, "ordered_beta")
  plain <- plain_maximum(function(p) {
    link <- p[1] + p[2] * survey$data$heat
    sum(log(pmax(share_likelihood(y, link, p[3:4], exp(p[5])), 1e-300)))
  }, c(0.2, 0.6, -0.5, 1.5, 2))
  samples <- fit$samples
  expect_as_peer(cbind(samples$beta[, , 1], samples$threshold[, , 1], log(samples$size)),
                 plain$estimates, plain$errors)
})

test_that("without 0 or 1 it is glmmTMB's beta regression", {
  skip_if_not_installed("glmmTMB")
  survey <- cover_survey(900)
  kept <- survey$y[, "b"] > 0 & survey$y[, "b"] < 1
  data <- cbind(survey$data, y = survey$y[, "b"])[kept, ]
  fit <- vague_fit(cbind(b = data$y), data, "ordered_beta")
  peer <- suppressWarnings(glmmTMB::glmmTMB(y ~ heat, data, glmmTMB::beta_family("probit")))
  expect_as_peer(cbind(fit$samples$beta[, , 1], log(fit$samples$size)), peer$fit$par,
                 sqrt(diag(vcov(peer, full = TRUE))), gap = 0.4)
})

test_that("means and likelihoods integrate the factor out as brute force does", {
  fit <- cover_fit()
  y <- fit$model$y
  chances <- function(draw, row, factor) {
    limits <- c(-Inf, fit$samples$threshold[draw, , "a"], Inf)
    t(diff(stats::pnorm(outer(limits, link_function(fit, draw, row, "a")(factor), "-"))))
  }
  expect_pointwise(fit, rows = 1:12, function(draw, row) {
    function(factor) {
      chances(draw, row, factor)[, y[row, "a"] + 1] *
        share_likelihood(y[row, "b"], link_function(fit, draw, row, "b")(factor),
                         fit$samples$threshold[draw, 1:2, "b"], fit$samples$size[draw, "b"])
    }
  })
  new <- fit$model$data[3, "heat", drop = FALSE]
  cover <- over_factor(function(factor) {
    link <- link_function(fit, 1, 3, "b")(factor)
    passed <- stats::pnorm(outer(link, fit$samples$threshold[1, 1:2, "b"], "-"))
    passed[, 2] + (passed[, 1] - passed[, 2]) * stats::pnorm(link)
  })
  expect_equal(predict(fit, new, format = "draws")[1, 1, ], tolerance = 1e-6,
               c(a = over_factor(function(factor) chances(1, 3, factor) %*% 0:3), b = cover))
  simulated <- predict(fit, new[rep(1, 200), , drop = FALSE], "simulated", format = "draws",
                       seed = 1)
  expect_equal(colMeans(simulated, dims = 2), predict(fit, new, format = "matrix")[1, ],
               tolerance = 0.03)
  expect_equal(colMeans(simulated > 0, dims = 2), tolerance = 0.03,
               predict(fit, new, "presence", format = "matrix")[1, ])
  expect_uniform_residuals(fit)
})

test_that("a share's distribution function holds for a beta far sharper than the factors", {
  for (size in c(2, 2000)) {
    plain <- over_factor(function(factor) {
      link <- -0.5 + 0.8 * factor
      (stats::pnorm(2 - link) - stats::pnorm(-1 - link)) *
        stats::pbeta(0.2, size * stats::pnorm(link), size * stats::pnorm(-link))
    })
    expect_equal(share_chance(0.2, -0.5, 0.8, size, -1, 2), plain, tolerance = 0.005)
  }
})

test_that("classes from 0, from 1 and as ordered factors are one model", {
  survey <- cover_survey(80)
  y <- survey$y[, "a"]
  given <- list(cbind(a = y), cbind(a = y + 1), data.frame(a = ordered(letters[y + 1])))
  fits <- lapply(given, function(y) brief_fit(jsdm_model(y, ~heat, survey$data, "ordinal")))
  expect_identical(fits[[2]]$samples, fits[[1]]$samples)
  expect_identical(fits[[3]]$samples, fits[[1]]$samples)
  expect_equal(predict(fits[[2]])$estimate, predict(fits[[1]])$estimate + 1)
  for (type in c("presence", "link")) {
    expect_equal(predict(fits[[2]], type = type), predict(fits[[1]], type = type))
  }
  expect_equal(score_fit(fits[[2]]), score_fit(fits[[1]]))
  expect_equal(simulate(fits[[2]], seed = 1)[[1]], simulate(fits[[1]], seed = 1)[[1]] + 1)
})

test_that("a species whose shares are all equal still has a posterior", {
  withr::local_seed(1)
  y <- (matrix(stats::runif(400), 200) < 0.2) * cbind(0.0125, stats::rbeta(200, 2, 20))
  fit <- expect_silent(fit(jsdm_model(y, ~1, family = "ordered_beta"), seed = 1, progress = FALSE))
  # The beta is about as wide as rounding to 0.0125 makes a share.
  width <- sqrt(0.0125 / stats::median(fit$samples$size[, 1]))
  expect_equal(width / (0.0125 / sqrt(12)), 1, tolerance = 0.15)
  expect_equal(predict(fit, type = "amount", format = "matrix")[[1]], 0.0125, tolerance = 0.05)
})

test_that("empty classes, and values that are no class or share, are named", {
  survey <- cover_survey(80)
  y <- cbind(a = survey$y[, "a"], b = survey$y[, "a"])
  build <- function(y, family = "ordinal") jsdm_model(y, ~heat, survey$data, family)
  expect_refused(build(replace(y, y == 2, 3)), "Class 2 is empty: no ordinal species of `y`")
  expect_told(build(replace(y, y == 2 & col(y) == 2, 3)), "empty for \"b\"")
  expect_refused(build(replace(y, 85, 37.5)), "\"b\" has 37.5 in row 5")
  expect_refused(build(y, "ordered_beta"), "\"a\" has [23] in row .* Divide percentages")
  expect_refused(build(data.frame(a = ordered(y[, 1], 0:4))), "Class \"4\" is empty")
  expect_refused(build(data.frame(a = ordered(y[, 1]), b = ordered(y[, 2], 3:0))),
                 "levels of \"b\" differ")
  expect_refused(build(data.frame(a = ordered(y[, 1])), "poisson"), "\"a\" is an ordered factor")
  fit <- cover_fit()
  expect_refused(predict(fit, type = "presence", at_least = 2), "only for .* ordinal species")
  expect_refused(predict(fit, type = "presence", species = "a", at_least = 4), "from 1 to 3")
  expect_refused(predict(fit, data.frame(heat = 0), given = cbind(a = 7)), "class 7 in row 1")
})
