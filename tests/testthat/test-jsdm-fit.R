example <- jsdm_example()
data <- example$data
present <- example$counts > 0
plain <- jsdm_model(present[, 1:4], ~climate, data, levels = jsdm_level("site", factors = 1))

test_that("normal species under a vague prior have the least-squares fit, on the user's scale", {
  y <- log1p(example$counts[, 1:3])
  y[1:80, 2] <- NA
  data$height <- 5000 + 30 * data$y
  model <- jsdm_model(y, ~ height * habitat + offset(effort / 3), data, "normal",
                      priors = list(v_scale = 1e7, v_df = 1000))
  result <- brief_fit(model, draws = 1000)
  for (j in 1:3) {
    exact <- stats::lm(own ~ height * habitat + offset(effort / 3), cbind(data, own = y[, j]))
    se <- sqrt(diag(stats::vcov(exact)))
    # 2,000 nearly independent draws give a mean to 0.02 SDs and an SD to 2%.
    expect_lt(max(abs(coef(result)[, j] - coef(exact)) / se), 0.1)
    expect_lt(max(abs(niches(result, species = colnames(y)[j])$se / se - 1)), 0.08)
    expect_equal(mean(result$samples$variance[, j]), stats::sigma(exact)^2, tolerance = 0.03)
  }
})

test_that("scaling is undone in beta, gamma and V alike", {
  scaled <- transform(data, climate = c(scale(climate)))
  traits <- transform(example$traits, size = c(scale(size)))
  own <- brief_fit(jsdm_model(present, ~climate, data, traits = example$traits,
                              trait_formula = ~size))$samples
  by_hand <- brief_fit(jsdm_model(present, ~climate, scaled, traits = traits, trait_formula = ~size,
                                  scale_x = FALSE, scale_traits = FALSE))$samples
  x <- list(cbind(1, data$climate), cbind(1, scaled$climate))
  t <- list(cbind(1, example$traits$size), cbind(1, traits$size))
  implied <- function(samples, i) {
    list(x[[i]] %*% samples$beta[45, , ], x[[i]] %*% samples$gamma[45, , ] %*% t(t[[i]]),
         x[[i]] %*% samples$v[45, , ] %*% t(x[[i]]))
  }
  expect_equal(implied(own, 1), implied(by_hand, 2), tolerance = 1e-4)
})

test_that("one seed gives one result on any threads, and leaves R's generator alone", {
  withr::local_seed(1)
  before <- .Random.seed
  first <- brief_fit(plain, threads = 1)
  expect_identical(.Random.seed, before)
  expect_identical(brief_fit(plain, threads = 2)$samples, first$samples)
  expect_false(identical(brief_fit(plain, seed = 2)$samples, first$samples))
  expect_identical(unserialize(serialize(first, NULL))$samples, first$samples)
})

test_that("the scores that are kept belong to their draws", {
  all <- brief_fit(plain, draws = 50)$samples
  few <- brief_fit(plain, draws = 50, score_draws = 6)$samples
  expect_identical(few$scored, c(1L, 17L, 33L, 51L, 67L, 83L))
  expect_identical(few$beta, all$beta)
  expect_identical(few$levels$site$scores, all$levels$site$scores[few$scored, , , drop = FALSE])
})

test_that("the pilot finds the factors that the data hold, and a cap that binds is reported", {
  withr::local_seed(1)
  y <- matrix(stats::rnorm(800), 200) %*% matrix(stats::rnorm(160), 4) + stats::rnorm(8000)
  with_limit <- function(y, most) {
    brief_fit(jsdm_model(y, ~1, family = "normal",
                         levels = list(row = jsdm_level(min_factors = 1, max_factors = most))))
  }
  roomy <- with_limit(y, 10)
  expect_true(roomy$model$levels$row$factors %in% 4:6)
  passed <- function(fit) with(check_fit(fit, replicates = 0), passed[check == "factors: row"])
  expect_true(passed(roomy))
  expect_false(passed(with_limit(y, 3)))
  expect_lte(with_limit(matrix(stats::rnorm(8000), 200), 10)$model$levels$row$factors, 2)
})

test_that("a short run warns with a remedy, and a target is run to or capped", {
  run <- function(...) {
    fit(plain, chains = 2, warmup = 100, seed = 1, backend = test_backend(), progress = FALSE, ...)
  }
  told <- capture_warnings(short <- run(draws = 20, thin = 1))
  expect_match(told, "effective sample size is only.*Raise `draws`", all = FALSE)
  expect_output(print(short), "! The effective sample size")
  expect_no_warning(reached <- run(draws = 400, thin = 1, target_ess = 400))
  expect_gt(reached$settings$thin, 1)
  expect_gte(min(reached$diagnostics[c("ess_bulk", "ess_tail")]), 400)
  told <- capture_warnings(capped <- run(draws = 400, thin = 1, target_ess = 400, max_sweeps = 900))
  expect_match(told, "Affected: .*omega_site.*\"sp0.*Give `max_sweeps = [0-9]+`")
  expect_lte(capped$sweeps, 900)
})

test_that("bad settings are refused, and so is a run that would not fit in memory", {
  expect_refused(fit(plain, method = "ml"), "must be \"posterior\"")
  expect_refused(fit(plain, transient = 10), "mean `warmup`")
  expect_refused(fit(model = plain, warmup = 10), "`warmup`.*from 100")
  expect_refused(fit(plain, target_ess = 5000), "draws = 2500")
  expect_refused(fit(plain, thin = 2, max_sweeps = 1e4), "`max_sweeps` needs `target_ess`")
  expect_refused(fit(plain, max_sweeps = 10), "`max_sweeps`.*from 2,?300")
  withr::local_options(gannet.memory_limit = 2^26)
  expect_refused(fit(plain, draws = 1e6), "needs about [0-9,]+ MB.*Lower `draws`")
})

test_that("the smallest models fit, and every verb reads them", {
  models <- list(
    jsdm_model(present[, 1, drop = FALSE], ~1, levels = list(row = jsdm_level())),
    jsdm_model(present[1:40, 1:2], ~ 0 + climate, data[1:40, ])
  )
  for (model in models) {
    for (draws in c(1, 8)) {
      result <- brief_fit(model, chains = 1, draws = draws)
      expect_output(print(summary(result)), "Niches")
      expect_identical(dim(simulate(result)[[1]]), dim(model$y))
      expect_equal(variance_shares(result)$estimate, rep(1, ncol(model$y)))
      expect_equal(posterior::ndraws(posterior::as_draws_rvars(result)), draws)
      expect_s3_class(check_fit(result, replicates = 100), "gannet_check")
    }
  }
})

test_that("counts in the hundreds of millions give the regression of their logs", {
  withr::local_seed(1)
  data <- data.frame(x = stats::rnorm(100))
  y <- replicate(3, stats::rpois(100, 1e8 * exp(0.5 * data$x + stats::rnorm(100, sd = 0.4))))
  fitted <- brief_fit(jsdm_model(y, ~x, data, "lognormal_poisson"), draws = 1000, warmup = 300)
  draws <- posterior::as_draws_matrix(fitted)[, 1:2]
  # Such counts leave no doubt of their means, so this is a normal regression with weak priors.
  expected <- unname(stats::coef(summary(stats::lm(log(y[, 1]) ~ x, data))))
  expect_lt(max(abs(colMeans(draws) - expected[, 1]) / expected[, 2]), 0.25)
  expect_equal(unname(apply(draws, 2, stats::sd)), expected[, 2], tolerance = 0.15)
})
