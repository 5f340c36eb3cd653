local_quiet_results()

test_that("draws hold the coefficients, the constants on their natural scale, and abundance", {
  draws <- posterior::as_draws_df(study("hcov", "posterior")$fit)
  expect_identical(c(posterior::nchains(draws), posterior::niterations(draws)), c(2L, 500L))
  expect_identical(posterior::variables(draws), c(
    sprintf("beta[%s]", c("D", "D.slope", "lambda0", "sigma", "sigma.h2m", "pmix.h2m")),
    "lambda0", "pmix[f]", "pmix[m]", "N_expected", "N_realised"
  ))
  expect_equal(draws$lambda0, exp(draws$`beta[lambda0]`))
  expect_equal(draws$`pmix[m]`, plogis(draws$`beta[pmix.h2m]`))
})

test_that("abundance by session adds up, over sessions and groups", {
  own <- study("groups", "posterior")
  draws <- posterior::as_draws_df(own$fit)
  expect_identical(draws$N_realised,
                   draws$`N_realised_by_session[a]` + draws$`N_realised_by_session[b]`)
  density <- reference_density(own$case, beta_draws(own$fit)[9, ])
  expect_equal(draws$`N_expected_by_session[b]`[9], sum(density$b) / 16)
})

test_that("a conditional posterior's density is that of the full model", {
  model <- study("plain")$model
  density <- function(model) {
    posterior::as_draws_df(quick_fit(model, "posterior", seed = 1))$D
  }
  full <- density(model)
  derived <- density(update(model, conditional = TRUE))
  # With 2,000 effective draws each, means differ by 0.03 SD and SDs by 2%. Without the count's own
  # variance the SD would be a quarter of the size.
  expect_within(c(mean(derived), sd(derived)), c(mean(full), sd(full)), 0.1 * sd(full), "D")
})

test_that("a coefficient with a comma in its name is one element of an rvar", {
  posterior <- study("smooth", "posterior")$fit
  rvars <- posterior::as_draws_rvars(posterior)
  expect_equal(posterior::draws_of(rvars$beta), beta_draws(posterior), ignore_attr = TRUE)
  expect_identical(names(rvars$beta), names(coef(posterior)))
  expect_identical(posterior::nchains(rvars), 2L)
})

test_that("loo() scores each animal, in the survey's order, given that it was seen", {
  skip_if_not_installed("loo")
  own <- study("groups", "posterior")
  beta <- beta_draws(own$fit)[3, ]
  values <- animal_log_likelihoods(own$fit, NULL)
  expected <- unlist(lapply(1:2, function(j) {
    cells <- reference_cells(own$case, beta, j)
    group <- as.integer(own$case$data$sessions[[j]]$animals$age)
    log(colSums(cells$joint) / colSums(cells$density[, group] * (1 - cells$own_missed)))
  }))
  expect_equal(values[3, ], expected, tolerance = 1e-7) # far pairs are skipped at 1e-8
  result <- loo::loo(own$fit)
  # Plain importance sampling, which smoothing changes little when no weight is large.
  expect_equal(result$pointwise[, "elpd_loo"], -log(colMeans(exp(-values))), tolerance = 1e-3)
})

test_that("with hcov, loo() counts a known class as part of the history", {
  own <- study("hcov", "posterior")
  beta <- beta_draws(own$fit)[3, ]
  cells <- reference_cells(own$case, beta)
  share <- class_shares(own$case, 1, beta)[own$case$data$sessions$a$animals$sex]
  expected <- log(replace(share, is.na(share), 1) * colSums(cells$joint) /
                    sum(cells$density * (1 - cells$missed)))
  expect_equal(animal_log_likelihoods(own$fit, NULL)[3, ], expected, tolerance = 1e-7) # as above
})

test_that("maximum likelihood has no draws, and says how to get some", {
  expect_refused(posterior::as_draws_df(study("plain")$fit), "method = \"posterior\"")
  skip_if_not_installed("loo")
  expect_refused(loo::loo(study("plain")$fit), "method = \"posterior\"")
})
