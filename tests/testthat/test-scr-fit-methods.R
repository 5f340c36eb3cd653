local_quiet_results()

test_that("vcov() inverts the curvature of the likelihood, and confint() follows from it", {
  own <- study("sloped")
  beta <- coef(own$fit)
  curvature <- optimHess(beta, function(x) -evaluate(own$model, x))
  # optimHess() differences twice in steps of 0.001.
  expect_equal(vcov(own$fit), solve(curvature), tolerance = 1e-4)
  expect_equal(confint(own$fit, level = 0.9), confint.default(own$fit, level = 0.9))
  expect_identical(confint(own$fit, 2), confint(own$fit)["D.slope", , drop = FALSE])
  table <- tidy(own$fit, conf.level = 0.9)
  expect_equal(table, data.frame(
    term = names(beta), estimate = unname(beta), std.error = unname(sqrt(diag(vcov(own$fit)))),
    conf.low = unname(confint(own$fit, level = 0.9)[, 1]),
    conf.high = unname(confint(own$fit, level = 0.9)[, 2])
  ))
  expect_named(tidy(own$fit, conf.int = FALSE), c("term", "estimate", "std.error"))
})

test_that("logLik() and the criteria count coefficients and animals", {
  own <- study("sloped")
  value <- reference_log_likelihood(own$case, coef(own$fit))
  seen <- nrow(own$case$data$sessions$a$animals)
  # Skipping far pairs may move a log-likelihood by 1e-8.
  expect_equal(logLik(own$fit), structure(value, df = 5, nobs = seen, class = "logLik"),
               tolerance = 1e-9)
  expect_equal(c(AIC(own$fit), AIC(own$fit, k = 3), BIC(own$fit)),
               c(2, 3, log(seen)) * 5 - 2 * value, tolerance = 1e-9)
  expect_equal(glance(own$fit)[c("nobs", "AICc", "converged")],
               data.frame(nobs = seen, AICc = 10 - 2 * value + 60 / (seen - 6), converged = TRUE))
  plain <- study("plain")$fit
  sloped <- own$fit
  expect_equal(AIC(plain, sloped), data.frame(df = c(3, 5), AIC = c(AIC(plain), AIC(sloped)),
                                              row.names = c("plain", "sloped")))
})

test_that("a penalised term counts by its effective degrees of freedom, and reports its SD", {
  own <- study("random")
  beta <- coef(own$fit)
  information <- optimHess(beta, function(x) -evaluate(own$model, x))
  table <- tidy(own$fit)
  penalty <- diag(startsWith(names(beta), "D.") / table$estimate[table$term == "sd[D.session]"]^2)
  # As for optimHess() above.
  expect_equal(attr(logLik(own$fit), "df"), sum(diag(solve(information + penalty, information))),
               tolerance = 1e-4)
  expect_equal(c(logLik(own$fit)), evaluate(own$model, beta))
})

test_that("a posterior is summarised by the median, SD and quantiles of its draws", {
  posterior <- study("hcov", "posterior")$fit
  draws <- beta_draws(posterior)
  expect_equal(coef(posterior), apply(draws, 2, median))
  expect_equal(vcov(posterior), cov(draws))
  expect_equal(confint(posterior, level = 0.5), t(apply(draws, 2, quantile, c(0.25, 0.75))),
               ignore_attr = TRUE)
  rhat <- apply(draws, 2, function(x) posterior::rhat(matrix(x, 500)))
  expect_equal(tidy(posterior)[c("std.error", "rhat")],
               data.frame(std.error = apply(draws, 2, sd), rhat), ignore_attr = TRUE)
  expect_equal(glance(posterior)[c("chains", "draws", "rhat")],
               data.frame(chains = 2, draws = 500, rhat = max(rhat)))
})

test_that("print() and summary() show the estimates with their units, and a verdict", {
  estimate <- study("plain")$fit
  density <- signif(100 * exp(coef(estimate)[["D"]]), 4)
  expect_match(printed(estimate, per = "km2"),
               sprintf("57 animals .*D in animals per km2.* D %s .* converged", density))
  summary <- summary(estimate, per = "km2", level = 0.8)
  expect_identical(summary$abundance, abundance(estimate, level = 0.8))
  expect_match(printed(summary), sprintf("per km2.* D %s .* realised .* are 80%%", density))
  expect_match(printed(study("sloped")$fit), "link scale.* D.slope")
  expect_match(printed(study("groups")$fit), "per ha of each group")
  posterior <- study("hcov", "posterior")$fit
  expect_match(printed(posterior), "2 chains of 500 draws .* priors are defaults")
  expect_match(printed(summary(posterior)), "Priors: D ~ dlnorm.* rhat")
})

test_that("a parameter with many rows does not hide the others", {
  estimate <- quick_fit(update(study("random")$model, formulas = list(
    D ~ (1 | session), lambda0 ~ t + b
  )))
  expect_match(printed(estimate), "sd\\[D.session\\] .* sigma .* and 2 more of lambda0,")
  expect_false(grepl("D.sessiona", printed(estimate)))
})

test_that("a saved fit gives the same results", {
  results <- function(x) {
    list(printed(summary(x)), predict(x), predict(x, type = "centres"), simulate(x, seed = 1))
  }
  path <- withr::local_tempfile()
  for (x in list(study("hcov", "posterior")$fit, study("paths")$fit, study("penalised")$fit)) {
    saveRDS(x, path)
    expect_equal(results(readRDS(path)), results(x), tolerance = 0)
  }
})

test_that("a verb that does not apply says what does", {
  estimate <- study("plain")$fit
  posterior <- study("hcov", "posterior")$fit
  expect_refused(logLik(posterior), "loo")
  expect_refused(AIC(posterior), "method = \"ml\"")
  expect_refused(AIC(estimate, 3), "must be a <gannet_fit>")
  expect_refused(confint(estimate, "sigm"), "Did you mean \"sigma\"")
  expect_refused(confint(estimate, 4), "`parm` must be positions from 1 to 3")
  expect_refused(summary(estimate, levle = 0.9), "Did you mean `level`")
  expect_refused(tidy(estimate, level = 0.9), "Did you mean `conf.level`")
  expect_refused(print(estimate, per = 100), "`per` must be")
  expect_refused(summary(replace(estimate, "format_version", 0L)), "format version")
  expect_refused(update(estimate, detectfn = "HN"), "update\\(fit\\$model")
})
