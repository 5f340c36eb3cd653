# Density from surveys that plain R simulates, with centres anywhere and not on the mesh. The plain
# model is fitted to the same surveys.

skip_unless_long_tests()
local_quiet_results()

cameras <- data.frame(detector = 1:25, expand.grid(x = 0:4 * 40, y = 0:4 * 40))

falloff_from <- function(centres, sigma = 30) {
  exp(-distances_between(centres, cameras)^2 / (2 * sigma^2))
}

# `fits(survey)` gives a named list of fits. Returns, for each, how often its interval held the true
# `density`, and the mean and standard error of the log of its estimate over that.
density_trial <- function(label, density, survey, fits) {
  results <- replicate_with(200, function() {
    sapply(suppressMessages(suppressWarnings(fits(survey()))), function(fit) {
      table <- predict(fit, type = "parameters")
      row <- table[table$parameter %in% names(density), ][1, ]
      truth <- density[[row$parameter]]
      c(isTRUE(row$lower <= truth && truth <= row$upper), log(row$estimate / truth))
    })
  })
  lapply(seq_len(nrow(results) / 2), function(i) {
    errors <- results[2 * i, ]
    cat(sprintf("\n%s, fit %d: %d of 200 held the truth; log ratio %.3f (SE %.3f)", label, i,
                sum(results[2 * i - 1, ]), mean(errors), sd(errors) / sqrt(200)))
    list(covered = results[2 * i - 1, ], bias = mean(errors), se = sd(errors) / sqrt(200))
  })
}

camera_trial <- function(label, means, ..., buffer = 140) {
  survey <- function() counted_survey(means(scattered_centres(cameras, 8, 400)), cameras)
  density_trial(label, c(D = 8), survey, function(survey) {
    plain <- scr_model(survey, scr_mesh(survey, buffer, 24), "HHN")
    list(quick_fit(update(plain, ...)), quick_fit(plain))
  })
}

expect_sound <- function(trial, label) {
  expect_nominal_coverage(trial$covered, label)
  expect_within(trial$bias, 0, 3 * trial$se, paste(label, "bias"))
}

test_that("a normal effect on lambda0 removes the plain model's bias", {
  trials <- camera_trial("lambda0", function(centres) {
    exp(rnorm(nrow(centres), 0, 0.8)) * falloff_from(centres)
  }, formulas = lambda0 ~ (1 | animal))
  expect_sound(trials[[1]], "lambda0")
  expect_lt(trials[[2]]$bias, -4 * trials[[2]]$se)
})

test_that("so does one on sigma", {
  trials <- camera_trial("sigma", function(centres) {
    1.2 * falloff_from(centres, 28 * exp(rnorm(nrow(centres), 0, 0.3)))
  }, formulas = sigma ~ (1 | animal), buffer = 220)
  expect_sound(trials[[1]], "sigma")
  expect_lt(trials[[2]]$bias, -4 * trials[[2]]$se)
})

test_that("so does a field", {
  root <- chol(exp(-as.matrix(dist(cameras[c("x", "y")])) / 60))
  trials <- camera_trial("field", function(centres) {
    field <- matrix(rnorm(25 * nrow(centres)), ncol = 25) %*% root
    1.2 * exp(field - 1 / 2) * falloff_from(centres)
  }, field = "exponential")
  expect_sound(trials[[1]], "field")
  expect_lt(trials[[2]]$bias, -4 * trials[[2]]$se)
})

test_that("a field serves home ranges that are a few patches, which it does not describe", {
  trials <- camera_trial("patches", function(centres) {
    size <- nrow(centres)
    shares <- prop.table(matrix(rexp(4 * size), size), 1)
    Reduce(`+`, lapply(1:4, function(patch) {
      3.3 * shares[, patch] * falloff_from(centres + rnorm(2 * size, 0, 24), 18)
    }))
  }, field = "exponential")
  expect_nominal_coverage(trials[[1]]$covered, "patches")
  expect_within(trials[[1]]$bias, 0, 0.05 + 2 * trials[[1]]$se, "patches, bias")
})

test_that("intervals for animals allow for their repeated calls, and plain ones do not", {
  microphones <- data.frame(detector = 1:9, expand.grid(x = 0:2 * 50, y = 0:2 * 50))
  survey <- function() {
    animals <- scattered_centres(microphones, 6, 130)
    places <- animals[rep(seq_len(nrow(animals)), rpois(nrow(animals), 4)), ]
    scr_data(heard_calls(places, microphones, function(d) 75 - 0.4 * d, 4, 50), microphones,
             "signal", threshold = 50, crs = NA)
  }
  trials <- density_trial("calls", c(D_animals = 6, D = 24), survey, function(survey) {
    plain <- scr_model(survey, scr_mesh(survey, 105, 7))
    list(quick_fit(update(plain, call_rate = 4)), quick_fit(plain))
  })
  expect_sound(trials[[1]], "calls")
  expect_lt(mean(trials[[2]]$covered), 0.8)
})
