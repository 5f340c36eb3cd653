local_quiet_results()

# Four visits, some of them missed, with the true presences.
visit_survey <- function(rows = 600, species = 1, loading = 0) {
  withr::local_seed(3)
  data <- heat_survey(rows)
  wind <- matrix(stats::rnorm(4 * rows, 10, 2), rows)
  present <- 0.2 + 0.7 * data$heat + loading * stats::rnorm(rows) +
    matrix(stats::rnorm(rows * species), rows) > 0
  wind[cbind(seq(1, rows, 7), 2)] <- NA
  y <- vapply(1:4, function(k) {
    present * (2.3 - 0.25 * wind[, k] + stats::rnorm(rows * species) > 0)
  }, present + 0)
  dimnames(y) <- list(NULL, letters[seq_len(species)], NULL)
  list(data = data, y = y, wind = wind, present = present)
}

# Of one species' visits to some rows, which are matrices with a column for each visit.
visit_likelihood <- function(y, presence, detection) {
  history <- apply(ifelse(y == 1, detection, 1 - detection), 1, prod, na.rm = TRUE)
  presence * history + (1 - presence) * (rowSums(y, na.rm = TRUE) == 0)
}

visited_model <- function(survey, ...) {
  jsdm_model(survey$y, ~heat, survey$data, detection = ~wind,
             visit_covariates = list(wind = survey$wind), ...)
}

visited_fit <- local({
  result <- NULL
  function() {
    model <- visited_model(visit_survey(150, 6, 0.7),
                           levels = list(jsdm_level("site", factors = 1)))
    result <<- result %||% brief_fit(model, draws = 200, warmup = 300, thin = 4)
    result
  }
})

test_that("one species has the estimates of the plain occupancy likelihood", {
  survey <- visit_survey()
  fit <- vague_fit(survey$y, survey$data, "probit", detection = ~wind,
                   visit_covariates = list(wind = survey$wind))
  plain <- plain_maximum(function(p) {
    sum(log(visit_likelihood(survey$y[, 1, ], stats::pnorm(p[1] + p[2] * survey$data$heat),
                             stats::pnorm(p[3] + p[4] * survey$wind))))
  }, c(0, 0.5, 2, -0.2))
  expect_as_peer(cbind(fit$samples$beta[, , 1], fit$samples$alpha[, , 1]), plain$estimates,
                 plain$errors)
})

test_that("likelihoods, detection and realised presence follow from the draws", {
  fit <- visited_fit()
  survey <- visit_survey(150, 6, 0.7)
  detection <- function(draw, row, j) {
    stats::pnorm(fit$samples$alpha[draw, 1, j] +
                   fit$samples$alpha[draw, 2, j] * survey$wind[row, , drop = FALSE])
  }
  expect_pointwise(fit, rows = 1:8, function(draw, row) {
    function(factor) {
      Reduce(`*`, lapply(1:6, function(j) {
        visit_likelihood(t(survey$y[row, j, ]),
                         stats::pnorm(link_function(fit, draw, row, j)(factor)),
                         detection(draw, row, j))
      }))
    }
  })
  first <- function(type) predict(fit, type = type, species = "b", format = "draws")[1, , 1]
  chances <- detection(1, TRUE, 2)
  expect_equal(first("detection"), chances[!is.na(chances)])
  visits <- predict(fit, type = "detection", species = "b")
  expect_identical(cbind(visits$row, visits$visit), unname(which(!is.na(chances), arr.ind = TRUE)))
  y <- survey$y[, 2, ]
  expect_equal(first("realised_presence"), first("presence") * visit_likelihood(y, 1, chances) /
                 visit_likelihood(y, first("presence"), chances))
  expect_equal(predict_gradient(fit, "wind", "detection", at = list(wind = 9))$estimate,
               predict(fit, data.frame(wind = 9), "detection")$estimate)
  expect_uniform_residuals(fit)
})

test_that("richness counts the species that were missed", {
  fit <- visited_fit()
  truth <- rowSums(visit_survey(150, 6, 0.7)$present)
  seen <- rowSums(fit$model$y)
  realised <- predict(fit, type = "realised_richness", seed = 1)
  expect_true(all(realised$lower >= seen))
  expect_gt(mean(realised$lower <= truth & truth <= realised$upper), 0.93)
  for (estimate in list(realised$estimate, predict(fit, type = "richness")$estimate)) {
    expect_lt(abs(mean(estimate - truth)), 0.5 * mean(truth - seen))
  }
})

test_that("simulations, scores and folds are of what the visits would see", {
  fit <- visited_fit()
  y <- fit$model$visits$y
  simulated <- simulate(fit, 20, seed = 1)
  expect_identical(is.na(simulated[[1]]), is.na(y))
  expect_equal(mean(unlist(simulated), na.rm = TRUE), mean(y, na.rm = TRUE), tolerance = 0.05)
  folds <- suppressWarnings(cross_validate(fit, 2, species_folds = 2, seed = 1, progress = FALSE))
  expect_equal(mean(folds$predictions$estimate), mean(fit$model$y), tolerance = 0.04)
  expect_gt(mean(folds$scores$auc), 0.7)
})

test_that("check_fit() passes even detection, and notices rows that differ in it", {
  singles <- function(fit) {
    checks <- check_fit(fit, replicates = 200)
    checks$passed[checks$check == "predictive: single detections"]
  }
  expect_true(singles(visited_fit()))
  survey <- visit_survey(300, 6)
  survey$y[] <- withr::with_seed(1, {
    c(survey$present) * (stats::runif(length(survey$y)) < stats::rbeta(1800, 0.5, 0.5)) + 0 *
      survey$y
  })
  expect_false(singles(brief_fit(visited_model(survey), draws = 100)))
})

test_that("check_fit() names a species that is too seldom detected to know its occupancy", {
  survey <- visit_survey(400, 3)
  finding <- function(survey) {
    checks <- check_fit(brief_fit(visited_model(survey), draws = 100), replicates = 0)
    checks[checks$check == "detection", ]
  }
  expect_true(finding(survey)$passed)
  survey$y[, "b", ] <- 0 * survey$y[, "b", ] + (seq_len(1600) %% 41 == 0)
  expect_match(finding(survey)$finding, "under 20% for \"b\"\\.")
})

test_that("spOccupancy's list and its formulas give the same model", {
  survey <- visit_survey(40, 3)
  given <- list(y = aperm(survey$y, c(2, 1, 3)), occ.covs = as.matrix(survey$data["heat"]),
                det.covs = list(wind = survey$wind), coords = cbind(1:40, sin(1:40)))
  model <- jsdm_model(given, ~heat, detection = ~wind,
                      levels = list(jsdm_level("site", c("X", "Y"))))
  expect_equal(model[c("y", "x", "visits")], visited_model(survey)[c("y", "x", "visits")])
  expect_equal(update(model), model)
  curved <- update(model, formula = ~ scale(heat) + I(scale(heat)^2),
                   detection = ~ . + I(scale(wind)^2) + heat)
  expect_equal(jsdm_rows(curved, survey$data[2:3, ], NULL)$x[, 3], scale(survey$data$heat)[2:3]^2)
  expect_equal(curved$visits$x[, 1, 4], survey$data$heat)
  expect_refused(jsdm_model(c(given, grid.index = 1), ~1), "element \"grid.index\"")
})

test_that("a checkpoint and the number of threads leave the draws alone", {
  survey <- visit_survey(70, 4)
  y <- survey$y
  y[, 2:4, ] <- NA
  y[, 2:4, 1] <- rowSums(survey$y[, 2:4, -2], dims = 2) / rep(c(1, 3, 1), each = 70)
  model <- visited_model(replace(survey, "y", list(y)),
                         levels = list(jsdm_level("site", factors = 1)),
                         family = c("probit", "ordinal", "ordered_beta",
                                    "hurdle_negative_binomial"))
  path <- withr::local_tempfile()
  brief_fit(model, draws = 10, checkpoint = path, threads = 1)
  resumed <- suppressMessages(brief_fit(model, checkpoint = path, threads = 1))
  expect_gt(max(resumed$resumed_at), 0)
  parts <- c("beta", "size", "threshold", "alpha", "alpha_sd")
  expect_identical(resumed$samples[parts], brief_fit(model, threads = 2)$samples[parts])
})

test_that("visits that cannot be used are named", {
  survey <- visit_survey(40, 3)
  with_y <- function(y, ...) visited_model(replace(survey, "y", list(y)), ...)
  expect_refused(with_y(survey$y[, , 1]), "single visit.*`detection` needs repeat visits")
  expect_refused(with_y(survey$y[, , 1, drop = FALSE]), "more than a single visit")
  expect_refused(with_y(replace(survey$y, cbind(5, 2, 3), 4)), "\"b\" has 4 in row 5 on visit 3")
  expect_refused(with_y(survey$y, family = "poisson"), "only the probit")
  expect_refused(with_y(survey$y, family = c("probit", "poisson", "probit")),
                 "\"b\" has several visits in row 1")
  survey$wind[6, 3] <- NA
  expect_refused(visited_model(survey), "`wind` is missing in row \"6, visit 3\"")
  survey$wind <- t(survey$wind)
  expect_refused(visited_model(survey), "`wind` must be a 40 by 4 matrix")
  fit <- visited_fit()
  expect_refused(predict(fit, survey$data, "realised_richness"), "only for the fitted rows")
  expect_refused(predict(mixed_fit(), type = "detection"), "needs a model of imperfect detection")
})
