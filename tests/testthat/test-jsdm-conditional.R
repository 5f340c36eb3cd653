withr::local_options(rlib_message_verbosity = "quiet")

given_responses <- cbind(probit = c(1, 0, NA), normal = c(NA, 41, NA), poisson = c(6, NA, NA),
                         lognormal_poisson = c(0, 3, NA), negative_binomial = c(2, 0, NA))

for (kind in every_level_kind) {
  test_that(paste("conditional factors follow their posterior on a grid for", kind), {
    fit <- invented_fit(invented_model(kind, factors = 1), 2000, spread = 1, alike = TRUE)
    rows <- c(30, 41, 55)
    drawn <- predicted_draws(fit, rows, "link", given = given_responses, draws = 2000, seed = 1)
    prior <- plain_link(fit, 1, rows)
    loadings <- fit$samples$levels[[1]]$lambda[1, 1, ]
    grid <- normal_grid(0.04, 6)
    for (i in 1:3) {
      scale <- sqrt(prior$variance[i, 1]) / abs(loadings[1])
      link <- rep(prior$mean[i, ], each = length(grid$nodes)) + outer(scale * grid$nodes, loadings)
      weights <- grid$weights * (plain_row_likelihood(fit, 1, given_responses[i, ], link) %||% 1)
      expect_means(cbind(drawn[, i, 1], drawn[, i, 1]^2),
                   crossprod(cbind(link[, 1], link[, 1]^2), weights) / sum(weights))
    }
  })
}

test_that("nested and crossed levels reach the joint posterior of normal species", {
  data <- data.frame(site = rep(1:4, each = 3), year = rep(1:3, 4))
  y <- withr::with_seed(1, matrix(rnorm(48, 1, 2), 12, dimnames = list(NULL, letters[1:4])))
  model <- jsdm_model(y, ~1, data, "normal", levels = list(
    year = jsdm_level("year", factors = 1), site = jsdm_level("site", factors = 2),
    row = jsdm_level(factors = 1)
  ))
  fit <- invented_fit(model, 800, spread = 0.8, alike = TRUE)
  drawn <- predict(fit, type = "link", species = "d", given = y[, 1:3], as_new = TRUE,
                   format = "draws", seed = 1, progress = FALSE)[, , 1]
  covariance <- Reduce(`+`, Map(function(level, own) {
    kronecker(crossprod(matrix(own$lambda[1, , ], ncol = 4)), outer(level$index, level$index, "=="))
  }, model$levels, fit$samples$levels))
  seen <- 1:36
  mean <- rep(fit$samples$beta[1, 1, ], each = 12)
  noise <- diag(rep(fit$samples$variance[1, 1:3], each = 12))
  gain <- covariance[-seen, seen] %*% solve(covariance[seen, seen] + noise)
  errors <- t(t(drawn) - c(mean[-seen] + gain %*% (y[seen] - mean[seen])))
  expect_means(errors, numeric(12))
  expect_means(errors[, rep(1:12, 12)] * errors[, rep(1:12, each = 12)],
               covariance[-seen, -seen] - gain %*% covariance[seen, -seen])
})

test_that("chains run for as long as two levels take to part, and warn if they cannot", {
  y <- cbind(a = c(2, 2.5, 1.5, 2.2, 1.6, 2), b = 1:6)
  levels <- list(site = jsdm_level("site", factors = 1), row = jsdm_level(factors = 1))
  fit <- invented_fit(jsdm_model(y, ~1, data.frame(site = rep(1:2, 3)), "normal", levels = levels),
                      400, alike = TRUE)
  fit$samples$beta[] <- 0
  fit$samples$levels$site$lambda[] <- 1
  fit$samples$levels$row$lambda[, 1, ] <- rep(1:0, each = 400)
  site_factor <- function(variance, draws) {
    fit$samples$variance[] <- variance
    predict(fit, data.frame(site = c(9, 9, 9)), "link", given = y[1:3, "a", drop = FALSE],
            format = "draws", draws = draws, seed = 1, threads = 1, progress = FALSE)[, 1, "b"]
  }
  # Each sweep forgets about a tenth of the start.
  expect_means(cbind(site_factor(0.05, 400)), 6 / (3 + 1.05))
  expect_warning(site_factor(1e-6, 64), "had not settled", class = "gannet_warning_fit")
})

test_that("fitted units are held, and the threads change nothing", {
  fit <- invented_fit(invented_model(c("groups", "nngp")))
  at <- function(...) predicted_draws(fit, c(3, 30, 30), ..., seed = 1)
  drawn <- at(given = given_responses, threads = 1)
  expect_identical(at(given = data.frame(given_responses, row.names = 7:9), threads = 2), drawn)
  expect_equal(drawn[, 1, ], at()[, 1, ])
  expect_equal(drawn[, 2, ], drawn[, 3, ])
  for (type in c("response", "presence", "link", "simulated", "richness", "total", "traits")) {
    expect_true(all(is.finite(at(type, given = given_responses, species = jsdm_families[3:5]))))
  }
})

test_that("conditions that cannot be used are refused", {
  fit <- invented_fit(invented_model("groups"))
  at <- function(given, rows = 30:32, ...) predicted_draws(fit, rows, given = given, ...)
  expect_refused(at(given_responses, 1:3), "every row is in fitted units")
  expect_refused(at(given_responses, 30:31), "of 2 rows")
  expect_refused(at(cbind(prbit = 1:3)), "Did you mean \"probit\"")
  expect_refused(at(cbind(probit = 1:3)), "\"probit\" has 2 in row 2")
  expect_refused(at(cbind(probit = rep(NA, 3))), "not all of them missing")
  expect_refused(at(given_responses, new_units = "mean"), "cannot be used with `given`")
  plain <- invented_fit(invented_model(character()))
  expect_refused(predicted_draws(plain, 1:3, given = given_responses), "without levels")
})
