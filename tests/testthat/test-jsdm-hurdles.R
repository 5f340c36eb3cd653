local_quiet_results()

# A lognormal and a counted species, whose presences and amounts share a factor.
hurdle_survey <- function(rows = 600, loading = 0) {
  withr::local_seed(1)
  data <- heat_survey(rows)
  factor <- loading * stats::rnorm(rows)
  present <- 0.3 + 0.6 * data$heat + factor + matrix(stats::rnorm(2 * rows), rows) > 0
  mean <- exp(1 - 0.4 * data$heat + factor)
  counts <- stats::qnbinom(stats::runif(rows, stats::dnbinom(0, 2, mu = mean), 1), 2, mu = mean)
  list(data = data, y = present * cbind(a = mean * exp(stats::rnorm(rows, 0, 0.7)), b = counts))
}

hurdle_families <- c("hurdle_lognormal", "hurdle_negative_binomial")

shared_fit <- local({
  result <- NULL
  function() {
    survey <- hurdle_survey(200, 0.7)
    result <<- result %||% brief_fit(
      jsdm_model(survey$y, ~heat, survey$data, hurdle_families,
                 levels = list(jsdm_level("site", factors = 1))), draws = 100, warmup = 300
    )
    result
  }
})

test_that("a lognormal hurdle has the estimates of glm() and lm()", {
  survey <- hurdle_survey()
  y <- survey$y[, "a"]
  fit <- vague_fit(cbind(a = y), survey$data, "hurdle_lognormal")
  peers <- list(a = stats::glm(y > 0 ~ heat, stats::binomial("probit"), survey$data),
                "a:amount" = stats::lm(log(y) ~ heat, survey$data, y > 0))
  for (part in names(peers)) {
    expect_as_peer(fit$samples$beta[, , part], coef(peers[[part]]), sqrt(diag(vcov(peers[[part]]))))
  }
  deviance <- stats::AIC(peers[[1]]) + stats::AIC(peers[[2]]) + 2 * sum(log(y[y > 0]))
  expect_lt(abs(sum(score_fit(fit, "row")$waic) - deviance), 2)
})

test_that("a negative binomial hurdle has the estimates and predictions of pscl::hurdle()", {
  skip_if_not_installed("pscl")
  survey <- hurdle_survey(1200)
  y <- survey$y[, "b"]
  fit <- vague_fit(cbind(b = y), survey$data, "hurdle_negative_binomial")
  peer <- pscl::hurdle(y ~ heat, survey$data, dist = "negbin", link = "probit")
  draws <- cbind(matrix(fit$samples$beta[, , 2:1], ncol = 4), log(fit$samples$size[, 2]))
  expect_as_peer(draws, c(coef(peer), log(peer$theta)), c(sqrt(diag(vcov(peer))), peer$SE.logtheta))
  new <- data.frame(heat = -1:1)
  expect_equal(predict(fit, new)$estimate, unname(predict(peer, new)), tolerance = 0.01)
  expect_lt(abs(sum(score_fit(fit, "row")$waic) - stats::AIC(peer)), 2)
})

test_that("at a new unit, presence and amount are joined through their factor", {
  fit <- shared_fit()
  new <- fit$model$data[3, "heat", drop = FALSE]
  found <- lapply(stats::setNames(nm = c("response", "presence", "amount")), function(type) {
    predict(fit, new, type, format = "draws")[c(1, 50), 1, ]
  })
  expect_equal(found$response, found$presence * found$amount)
  plain <- outer(c(1, 50), 1:2, Vectorize(function(draw, j) {
    over_factor(function(factor) {
      mean <- exp(link_function(fit, draw, 3, j + 2)(factor))
      amount <- if (j == 1) mean * exp(fit$samples$variance[draw, 3] / 2) else
        mean / (1 - stats::dnbinom(0, fit$samples$size[draw, 4], mu = mean))
      stats::pnorm(link_function(fit, draw, 3, j)(factor)) * amount
    })
  }))
  expect_equal(unname(found$response), plain, tolerance = 1e-5)
  simulated <- predict(fit, new[rep(1, 400), , drop = FALSE], "simulated", format = "draws",
                       seed = 1)
  expect_equal(colMeans(simulated, dims = 2), tolerance = 0.05,
               predict(fit, new, statistics = "mean", format = "matrix")[1, ])
  expect_identical(colnames(predict(fit, new, "link", format = "matrix")), colnames(fit$model$y))
})

test_that("a row's likelihood has both parts, with the factor integrated out", {
  fit <- shared_fit()
  y <- species_responses(fit$model)
  expect_pointwise(fit, rows = 1:8, function(draw, row) {
    function(factor) {
      link <- lapply(1:4, function(j) link_function(fit, draw, row, j)(factor))
      count <- function(n) stats::dnbinom(n, fit$samples$size[draw, 4], mu = exp(link[[4]]))
      amounts <- list(stats::dlnorm(y[row, 1], link[[3]], sqrt(fit$samples$variance[draw, 3])),
                      count(y[row, 2]) / (1 - count(0)))
      parts <- lapply(1:2, function(j) {
        if (y[row, j] == 0) stats::pnorm(-link[[j]]) else stats::pnorm(link[[j]]) * amounts[[j]]
      })
      parts[[1]] * parts[[2]]
    }
  })
  expect_uniform_residuals(fit)
})

test_that("positive counts are drawn from the truncated distribution, however rare", {
  withr::local_seed(1)
  for (case in list(c(3, 2), c(1e-3, 1e-3), c(1e-12, 5), c(40, 0.05))) {
    drawn <- draw_positive_counts(rep(case[1], 20000), case[2])
    above <- stats::pnbinom(0:4, case[2], mu = case[1], lower.tail = FALSE)
    expect_lt(max(abs(colMeans(outer(drawn, 0:4, ">")) - above / above[1])), 0.012)
  }
})

test_that("scores, folds, gradients and simulations are by species", {
  fit <- shared_fit()
  y <- hurdle_survey(200, 0.7)$y
  amount <- predict(fit, type = "amount", format = "matrix")
  scores <- score_fit(fit)
  expect_identical(scores$family, hurdle_families)
  expect_equal(scores$abundance_rmse,
               unname(sqrt(colSums((y > 0) * (amount - y)^2) / colSums(y > 0))))
  folds <- suppressWarnings(cross_validate(fit, 2, species_folds = 2, seed = 1, progress = FALSE))
  expect_equal(folds$predictions$observed, c(y))
  expect_gt(min(folds$scores$auc), 0.65)
  expect_false(anyNA(folds$predictions[c("presence", "amount")]))
  expect_equal(predict_gradient(fit, "heat", "amount", at = list(heat = 1))$estimate,
               predict(fit, data.frame(heat = 1), "amount")$estimate)
  expect_equal(colMeans(Reduce(rbind, simulate(fit, 20, seed = 1)) > 0), colMeans(y > 0),
               tolerance = 0.05)
  told <- predict(fit, data.frame(heat = c(0, 0)), species = "a", given = cbind(b = c(0, 30)),
                  seed = 1)
  expect_gt(told$estimate[2], 3 * told$estimate[1])
})

test_that("traits, the tree and an offset go to the right part, and update() keeps them", {
  survey <- hurdle_survey(50)
  related <- matrix(c(1, 0.4, 0.4, 1), 2, dimnames = rep(list(c("a", "b")), 2))
  survey$data$effort <- rep(1:2, 25)
  build <- function(formula) {
    jsdm_model(survey$y, formula, survey$data, hurdle_families,
               data.frame(species = c("a", "b"), size = 0:1), ~size, related)
  }
  expect_told(build(~ heat + offset(log(effort))), "offset scales a hurdle's amount")
  model <- expect_silent(build(~ log(effort) + offset(log(effort))))
  expect_equal(unname(model$traits), kronecker(diag(2), cbind(1, 0:1)))
  expect_equal(unname(model$correlation), kronecker(diag(2), unname(related)))
  expect_equal(model$offset, outer(log(survey$data$effort), c(0, 0, 1, 1)))
  expect_equal(new_sites(model, survey$data, NULL, NULL, NULL)$offset, model$offset)
  expect_equal(update(model), model)
})

test_that("the unit of a lognormal amount does not matter", {
  survey <- hurdle_survey(60)
  predicted <- lapply(c(1, 1e6), function(unit) {
    model <- jsdm_model(survey$y[, "a", drop = FALSE] * unit, ~heat, survey$data,
                        "hurdle_lognormal")
    predict(brief_fit(model, draws = 400), data.frame(heat = 0))$estimate / unit
  })
  expect_equal(predicted[[1]], predicted[[2]], tolerance = 0.03)
})

test_that("what a hurdle cannot give is named", {
  survey <- hurdle_survey(50)
  build <- function(y) jsdm_model(y, ~heat, survey$data, hurdle_families)
  expect_refused(build(replace(survey$y, 7, -1)), "\"a\" has -1 in row 7.*not its log")
  expect_refused(build(replace(survey$y, 53, 0.5)), "\"b\" has 0.5 in row 3")
  expect_refused(build(survey$y > 0), "that of \"a\" is the same wherever")
  expect_refused(jsdm_model(survey$y, ~1, family = "log_amount"), "`family` must be")
})
