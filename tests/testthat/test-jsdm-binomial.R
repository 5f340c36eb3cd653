local_quiet_results()

# Successes of two species in uneven trials.
binomial_survey <- function(rows = 300, most = 12) {
  withr::local_seed(1)
  data <- data.frame(heat = stats::rnorm(rows), shift = stats::runif(rows, -0.3, 0.3),
                     visits = sample.int(most, rows, TRUE), site = seq_len(rows))
  link <- data$shift + cbind(1, data$heat) %*% cbind(a = c(-0.8, 0.5), b = c(0.4, -0.3))
  list(data = data, y = array(stats::rbinom(2 * rows, data$visits, stats::pnorm(link)), dim(link),
                              dimnames(link)))
}

# A binomial and a probit species, with made-up draws.
invented_binomial <- function(kinds, draws = 4, ...) {
  model <- invented_model(kinds, family = c("probit", "poisson"), factors = 1)
  trials <- rep_len(c(1, 4, 30), 48)
  y <- cbind(probit = model$y[, 1], binomial = pmin(model$y[, 2], trials))
  fit <- invented_fit(update(model, y = y, family = colnames(y), trials = trials, traits = NULL,
                             trait_formula = ~1), draws, ...)
  fit$samples$variance[] <- 1
  fit
}

test_that("with vague priors a binomial species has glm()'s estimates, errors and likelihood", {
  survey <- binomial_survey()
  survey$y[1:20, "a"] <- NA
  fit <- brief_fit(jsdm_model(survey$y, ~ heat + offset(shift), survey$data, "binomial",
                              trials = "visits", priors = list(v_scale = 100)),
                   draws = 1000, thin = 4)
  likelihood <- 0
  for (species in c("a", "b")) {
    y <- survey$y[, species]
    peer <- stats::glm(cbind(y, visits - y) ~ heat + offset(shift), stats::binomial("probit"),
                       survey$data)
    errors <- sqrt(diag(stats::vcov(peer)))
    beta <- fit$samples$beta[, , species]
    # The Monte Carlo errors are about 0.03 standard errors, and 2% of one.
    expect_lt(max(abs(colMeans(beta) - coef(peer)) / errors), 0.15)
    expect_lt(max(abs(apply(beta, 2, stats::sd) / errors - 1)), 0.08)
    expect_equal(predict(fit, survey$data[1:9, ], species = species)$estimate, tolerance = 0.01,
                 unname(predict(peer, survey$data[1:9, ], "response")))
    likelihood <- likelihood + stats::AIC(peer)
  }
  expect_lt(abs(sum(score_fit(fit, "row")$waic) - likelihood), 2)
})

test_that("with one trial it is the probit family, with traits, a tree and a level", {
  example <- jsdm_example()
  y <- (example$counts[, 1:6] > 0) + 0
  y[cbind(1:30, 1:6)] <- NA
  probit <- jsdm_model(y, ~climate, example$data, "probit", example$traits, ~size,
                       example_path("simulated_tree.nwk"), list(jsdm_level("site", factors = 1)))
  fits <- lapply(list(probit, update(probit, family = "binomial", trials = 1)), brief_fit,
                 draws = 600, warmup = 300, thin = 10)
  summaries <- lapply(fits, function(fit) {
    draws <- posterior::subset_draws(posterior::as_draws(fit), c("beta", "gamma", "omega_site"))
    posterior::summarise_draws(draws, "mean", "mcse_mean", "sd", "mcse_sd")
  })
  for (name in c("mean", "sd")) {
    error <- paste0("mcse_", name)
    expect_lt(max(abs(summaries[[1]][[name]] - summaries[[2]][[name]]) /
                    sqrt(summaries[[1]][[error]]^2 + summaries[[2]][[error]]^2)), 4.5)
  }
  fits[[2]]$samples <- fits[[1]]$samples
  expect_equal(score_fit(fits[[2]], "row", draws = 20), score_fit(fits[[1]], "row", draws = 20))
})

test_that("its chance, presence and simulations are those of plain sums", {
  fit <- invented_binomial("full", 2000, alike = TRUE, spread = 2)
  rows <- c(3, 30, 41, 55)
  trials <- c(5, 1, 12, 900)
  link <- plain_link(fit, 1, rows)
  grid <- normal_grid(0.01)
  chance <- stats::pnorm(link$mean[, 2] + outer(sqrt(link$variance[, 2]), grid$nodes))
  found <- function(...) predicted_draws(fit, rows, ..., species = "binomial", draws = 2000)[, , 1]
  expect_equal(found()[1, ], c(chance %*% grid$weights))
  expect_equal(found("presence", trials = trials)[1, ],
               c((1 - (1 - chance)^trials) %*% grid$weights), tolerance = 1e-6)
  simulated <- found("simulated", trials = trials, seed = 1)
  expect_means(simulated, trials * chance %*% grid$weights)
  expect_means(simulated^2,
               (trials * chance * (1 - chance) + (trials * chance)^2) %*% grid$weights)
})

test_that("a row's likelihood, and a prediction given it, integrate over its factor", {
  fit <- invented_binomial("rows", 2000, alike = TRUE, spread = 1)
  rows <- c(1, 2, 6, 9)
  y <- fit$model$y[rows, ]
  grid <- normal_grid(0.01)
  fixed <- plain_fixed_part(fit, 1, invented_places()[rows, ])
  chance <- lapply(1:2, function(j) {
    stats::pnorm(outer(fixed[, j], grid$nodes * fit$samples$levels$rows$lambda[1, 1, j], "+"))
  })
  seen <- stats::dbinom(y[, 2], fit$model$trials[rows, 2], chance[[2]])
  exact <- (seen * stats::dbinom(y[, 1], 1, chance[[1]])) %*% grid$weights
  expect_lt(max(abs(score_fit(fit, "row", draws = 2)$lpd[rows] - log(exact))), 0.01)
  given <- predicted_draws(fit, rows, species = "probit", given = y[, 2, drop = FALSE],
                           trials = fit$model$trials[rows, 2], draws = 2000, seed = 1)
  expect_means(given, (seen * chance[[1]]) %*% grid$weights / seen %*% grid$weights)
})

test_that("every verb takes it among other families", {
  survey <- binomial_survey(60)
  y <- cbind(survey$y, c = survey$y[, 1] > 0, d = survey$y[, 2], e = survey$data$heat^2)
  y[1:3, "a"] <- NA
  trials <- cbind(b = survey$data$visits, a = c(NA, 0, survey$data$visits[-(1:2)]))
  family <- c("binomial", "binomial", "probit", "poisson", "normal")
  model <- jsdm_model(y, ~heat, survey$data, family, trials = trials,
                      levels = list(jsdm_level("site", factors = 1)))
  fit <- brief_fit(model, draws = 100)
  expect_equal(unname(fit$samples$variance[, 1:2]), matrix(1, 200, 2))
  for (simulated in simulate(fit, 5, seed = 1)) {
    expect_true(all(simulated[, 1:2] <= trials[, 2:1], na.rm = TRUE))
  }
  expected <- predict(fit, species = "b")$estimate * survey$data$visits
  expect_equal(score_fit(fit)$rmse[2], sqrt(mean((expected - y[, "b"])^2)))
  held <- suppressWarnings(cross_validate(fit, 2, species_folds = 2, seed = 1, progress = FALSE))
  expect_gt(held$scores$r2[2], 0.3)
  expect_true(all(with(held$predictions, estimate[species == "b"]) < survey$data$visits))
  expect_true(all(is.finite(check_fit(fit, replicates = 100)$value)))
  expect_gt(min(predict_gradient(fit, "heat", "presence", species = "b")$estimate -
                  predict_gradient(fit, "heat", species = "b")$estimate), 0)
  expect_identical(update(model, y = y[, 5:1])$trials, model$trials[, 5:1])
  expect_null(update(model, y = y[, 1:4] > 0, family = "probit", trials = NULL)$trials)
})

test_that("trials come by number, row, species, cell or column, and follow to new rows", {
  survey <- binomial_survey(30)
  build <- function(trials) jsdm_model(survey$y, ~heat, survey$data, "binomial", trials = trials)
  visits <- survey$data$visits
  for (trials in list("visits", visits, matrix(visits, 30, 2), cbind(b = visits, a = visits))) {
    expect_identical(build(trials)$trials, matrix(visits, 30, 2))
  }
  expect_identical(build(c(b = 20, a = 12))$trials, matrix(rep(c(12L, 20L), each = 30), 30))
  fit <- brief_fit(build("visits"))
  presence <- function(...) predict(fit, ..., type = "presence", format = "matrix")
  expect_equal(presence(survey$data), presence())
  expect_equal(presence(trials = 1), predict(fit, format = "matrix"))
  expect_refused(presence(survey$data["heat"]), "lack the column \"visits\"")
  expect_refused(predict(fit, trials = 3), "not used by this prediction")
  expect_refused(predict(brief_fit(build(visits)), survey$data, "richness"), "need their own")
  expect_refused(presence(trials = c(1, -1, rep(1, 28))), "\"a\" has -1 for its `trials` in row 2")

  skip_if_not_installed("terra")
  map <- terra::rast(nrows = 5, ncols = 6, nlyrs = 2, names = c("heat", "visits"),
                     vals = c(survey$data$heat, visits))
  expect_equal(terra::values(predict(fit, map, "presence")), presence(), tolerance = 1e-6)
})

test_that("bad trials are refused by species and row", {
  y <- cbind(a = c(0, 1, 2), b = c(3, 0, 5))
  build <- function(trials, family = "binomial") jsdm_model(y, ~1, family = family, trials = trials)
  expect_refused(build(NULL), "Give `trials`, or .*\"probit\"` for presences")
  expect_refused(build(5, "poisson"), "no binomial species")
  expect_refused(build(4), "\"b\" has 5 in row 3.*4 trials")
  for (bad in c(NA, 0, -1, 2.5, Inf, 10001)) {
    expect_refused(build(cbind(5, c(5, bad, 5))), "\"b\" has .* for its `trials` in row 2")
  }
  for (bad in list(1:2, matrix(5, 3, 3), list(5), TRUE, factor(5), array(5, c(3, 1, 1)))) {
    expect_refused(build(bad), "`trials` must be one number, 3 numbers")
  }
  expect_refused(build(c(a = 5)), "`trials` lacks 1 species")
  expect_refused(jsdm_model(y / 5, ~1, family = "binomial", trials = 5), "0.2 in row 2.*not shares")
})
