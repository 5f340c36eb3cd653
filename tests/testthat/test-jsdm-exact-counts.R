# Poisson and negative binomial species whose latent variance is exactly 0.

exact_fit <- function(model, ...) {
  fit <- invented_fit(model, ...)
  fit$samples$variance[] <- 0
  fit
}

exact_families <- c("poisson", "negative_binomial")

# The log chance of a row's two counts, for each row of linear predictors.
exact_log_chance <- function(y, link, size) {
  stats::dpois(y[1], exp(link[, 1]), TRUE) +
    stats::dnbinom(y[2], size, mu = exp(link[, 2]), log = TRUE)
}

test_that("means, presences and likelihoods are those of dpois() and dnbinom()", {
  y <- c(0, 0, 1, 3, 40, 2000, 1e6, 0, 5)
  offset <- c(0, 9, -12, 8, 0, -3, 13.8, -40, 1)
  fit <- exact_fit(jsdm_model(cbind(a = y, b = y), ~1, family = exact_families, offset = offset), 3)
  size <- fit$samples$size[2, 2]
  link <- outer(offset, fit$samples$beta[2, 1, ], "+")
  at <- function(type) unname(predict(fit, type = type, format = "draws")[2, , ])
  expect_equal(log(at("response")), link)
  absent <- cbind(dpois(0, exp(link[, 1]), TRUE), dnbinom(0, size, mu = exp(link[, 2]), log = TRUE))
  expect_equal(log(at("presence")), log(-expm1(absent)))
  expected <- vapply(1:9, function(i) exact_log_chance(y[c(i, i)], link[i, , drop = FALSE], size),
                     0)
  expect_lt(max(abs(pointwise_likelihood(fit, 3, 4, 1, FALSE, NULL)$values[2, ] - expected)), 1e-6)
})

test_that("a row's factor is integrated out and conditioned on as a fine grid does it", {
  y <- cbind(a = c(0, 3, 60, 5000, 1e5, 0), b = c(0, 1, 9, 200, 0, 300))
  model <- jsdm_model(y, ~1, family = exact_families, levels = list(row = jsdm_level(factors = 1)))
  fit <- exact_fit(model, 2000, alike = TRUE)
  fit$samples$beta[] <- 2
  fit$samples$levels$row$lambda[] <- rep(c(2, 1), each = 2000)
  grid <- normal_grid(1e-4, 7)
  link <- 2 + outer(grid$nodes, c(2, 1))
  found <- pointwise_likelihood(fit, 2, 128, 1, FALSE, NULL)$values[1, ]
  drawn <- predict(fit, type = "link", species = "b", given = y, as_new = TRUE, format = "draws",
                   draws = 2000, seed = 1, progress = FALSE)[, , 1]
  for (i in 1:6) {
    weights <- grid$weights * exp(exact_log_chance(y[i, ], link, fit$samples$size[1, 2]))
    expect_lt(abs(found[i] - log(sum(weights))), 0.01)
    centre <- sum(weights * link[, 2]) / sum(weights)
    expect_means(cbind(drawn[, i], (drawn[, i] - centre)^2),
                 c(centre, sum(weights * (link[, 2] - centre)^2) / sum(weights)))
  }
})

test_that("simulated counts have no spare variance", {
  y <- cbind(a = rep(990:1009, 50), b = 1000)
  fit <- exact_fit(jsdm_model(y, ~1, family = exact_families), 20, alike = TRUE)
  fit$samples$beta[] <- log(1000)
  fit$samples$size[, 2] <- 500
  predicted <- matrix(predict(fit, type = "simulated", format = "draws", seed = 1), ncol = 2)
  for (counts in list(do.call(rbind, simulate(fit, 20, seed = 1)), predicted)) {
    expect_means((counts - 1000)^2, c(1000, 3000))
  }
})

test_that("scores, checks and variance shares are finite", {
  example <- jsdm_example()
  model <- jsdm_model(example$counts[, 1:4], ~climate, example$data, rep(exact_families, 2),
                      levels = list(jsdm_level("plot", factors = 1)))
  fit <- brief_fit(model)
  fit$samples$variance[] <- 0
  expect_true(all(is.finite(c(as.matrix(as.data.frame(score_fit(fit))[score_names]),
                              check_fit(fit, replicates = 100)$value,
                              variance_shares(fit)$estimate))))
})
