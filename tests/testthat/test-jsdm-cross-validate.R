quiet_validation <- function(fit, ..., seed = 1) {
  withCallingHandlers(
    cross_validate(fit, ..., backend = test_backend(), seed = seed, progress = FALSE),
    gannet_warning_fit = function(warning) invokeRestart("muffleWarning")
  )
}

short_fit <- function(model) {
  brief_fit(model, chains = 1, draws = 16, threads = 1)
}

test_that("a fold's predictions are those of the same model fitted without it", {
  rows <- c(1:24, 1:24)
  for (kind in every_level_kind) {
    model <- invented_model(kind, offset = seq(-1, 1, length.out = 48))
    fit <- short_fit(model)
    # The first fold holds whole units, and single rows of others.
    fold <- ifelse(rows <= 5 | seq_along(rows) %in% 10:14, "a", "b")
    found <- quiet_validation(fit, fold, threads = 1)
    seed <- with_seed(1, sample.int(.Machine$integer.max, 2))[1]
    refit <- brief_fit(jsdm_subset(model, which(fold == "b")), 1, 16, seed = seed, threads = 1)
    at <- function(statistic) {
      predict(refit, invented_places()[rows[fold == "a"], ], statistics = statistic,
              offset = model$arguments$offset[fold == "a"], format = "matrix")
    }
    expect_equal(found$predictions$estimate[found$predictions$fold == "a"],
                 c(at("estimate")[, 1:2], at("median")[, 3:5]))
    expect_equal(found$folds$rhat[1], worst_diagnostics(refit)$rhat)
    given <- quiet_validation(fit, 2, kind, species_folds = 2, threads = 1)
    expect_true(all(is.finite(given$predictions$estimate)))
  }
  expect_equal(found$folds$rows, c(15, 33))
  expect_equal(found$predictions$observed, c(model$y))
  errors <- with(found$predictions, tapply((observed - estimate)^2, species, mean, na.rm = TRUE))
  expect_equal(found$scores$rmse, sqrt(as.vector(errors)))
})

test_that("other species help as much as the true model allows, and a species never sees itself", {
  withr::local_seed(1)
  loadings <- c(rep(1, 5), 0)
  y <- outer(rnorm(300), loadings) + rnorm(1800, 0, 0.5)
  model <- jsdm_model(y, ~1, family = "normal", levels = list(row = jsdm_level(factors = 1)))
  fit <- brief_fit(model, chains = 1, draws = 100, warmup = 200, threads = 1)
  alone <- quiet_validation(fit, 3, threads = 1)
  given <- quiet_validation(fit, 3, species_folds = 1:6, threads = 1)
  expect_identical(given$predictions$fold, alone$predictions$fold)
  # An RMSE over 300 rows has a relative SD of 4%.
  expect_lt(max(abs(alone$scores$rmse / sqrt(loadings + 0.25) - 1)), 0.15)
  expect_lt(max(abs(given$scores$rmse / sqrt(loadings / 17 + 0.25) - 1)), 0.15)
})

test_that("folds are even, keep units whole, and follow the seed", {
  fit <- short_fit(invented_model("groups"))
  withr::local_seed(1)
  before <- .Random.seed
  units <- quiet_validation(fit, 3, "groups", threads = 1)
  expect_identical(.Random.seed, before)
  expect_equal(units$folds$rows, rep(16, 3))
  expect_equal(units$predictions$fold[1:24], units$predictions$fold[25:48])
  expect_identical(quiet_validation(fit, 3, "groups", threads = 2)$predictions, units$predictions)
  expect_setequal(quiet_validation(fit, 5, threads = 1)$folds$rows, 9:10)
  expect_output(print(units), "3 folds of units of \"groups\"")
  expect_length(drawing(plot(units, measures = c("auc", "rmse")))$C_plot_new, 2)
})

test_that("each fold reports its convergence", {
  fit <- short_fit(invented_model("groups"))
  messages <- capture_messages(expect_warning(
    found <- cross_validate(fit, 2, threads = 1), "did not converge in fold 1, 2",
    class = "gannet_warning_fit"
  ))
  expect_length(grep("^Fold [12]: largest R-hat", messages), 2)
  expect_equal(found$folds$converged, c(FALSE, FALSE))
})

test_that("folds that cannot be used are refused before any fit", {
  fit <- invented_fit(invented_model("groups"))
  expect_refused(cross_validate(fit, 25, "groups"), "from 2 to 24")
  expect_refused(cross_validate(fit, 1:5), "a fold for each row")
  expect_refused(cross_validate(fit, rep(1:2, each = 24), "groups"), "splits units")
  expect_refused(cross_validate(fit, rep(1:24, 2) == 1), "fewer than two units of \"groups\"")
  expect_refused(cross_validate(fit, by = "site"), "`by` must be \"groups\"")
  expect_refused(cross_validate(fit, rep(1:2, each = 24), species_folds = 2), "change nothing")
  expect_refused(cross_validate(fit, by = "groups", species_folds = 6), "from 2 to 5")
  expect_refused(cross_validate(fit, nfolds = 2), "Did you mean `folds`")
})
