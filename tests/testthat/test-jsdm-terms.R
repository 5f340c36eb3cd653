# Learned axes and selection, and every verb on a model with every kind of term.

test_that("axes give the least-squares reduced-rank regression, where the data dominate", {
  simulated <- withr::with_seed(1, {
    x <- matrix(stats::rnorm(400 * 5), 400, dimnames = list(NULL, paste0("x", 1:5)))
    y <- x %*% matrix(stats::rnorm(10), 5) %*% matrix(stats::rnorm(16, 0, 0.4), 2) +
      stats::rnorm(3200)
    list(x = x, y = `colnames<-`(y, letters[1:8]))
  })
  model <- jsdm_model(simulated$y, ~1, as.data.frame(simulated$x), "normal", axis_formula = ~.)
  result <- brief_fit(model, draws = 300)
  full <- stats::lm(simulated$y ~ simulated$x)
  parts <- svd(scale(stats::fitted(full), scale = FALSE))
  expected <- stats::coef(full)[-1, ] %*% tcrossprod(parts$v[, 1:2])
  # Standard errors are about 0.035.
  expect_lt(max(abs(coef(result)[-1, ] - expected)), 0.025)
  expect_equal(qr(result$samples$beta[17, -1, ])$rank, 2)
  axes <- ordination(result)
  scores <- as.matrix(axes[axes$kind == "unit", c("axis1", "axis2")])
  expect_equal(stats::cov(scores), diag(2), ignore_attr = TRUE)
  expect_gt(min(stats::cancor(scores, parts$u[, 1:2])$cor), 0.998)
  expect_equal(as.matrix(axes[axes$kind == "covariate", c("axis1", "axis2")]),
               stats::cor(simulated$x, scores), ignore_attr = TRUE)
  expect_equal(update(model, axis_formula = ~ . - x5, axes = 3)$axes[1:2],
               list(count = 3L, columns = 2:5))
})

test_that("the chance of inclusion is the one that quadrature gives, in each family", {
  data <- data.frame(x = c(scale(sin(1:40))))
  y <- withr::with_seed(3, cbind(
    probit = stats::rbinom(40, 1, stats::pnorm(0.45 * data$x - 0.5)),
    poisson = stats::rpois(40, exp(0.1 * data$x))
  ))
  grid <- seq(-3, 3, 0.02)
  for (family in colnames(y)) {
    evidence <- function(slope) {
      link <- outer(slope * data$x, grid, "+")
      terms <- if (family == "probit") stats::dbinom(y[, 1], 1, stats::pnorm(link), log = TRUE) else
        stats::dpois(y[, 2], exp(link), log = TRUE)
      sum(exp(colSums(matrix(terms, 40))) * stats::dnorm(grid))
    }
    odds <- 0.3 / 0.7 * sum(vapply(grid, evidence, 0) * stats::dnorm(grid) * 0.02) / evidence(0)
    # These priors fix gamma at 0 and V at the identity.
    model <- jsdm_model(
      y[, family, drop = FALSE], ~x, data, family,
      select = list(list(covariates = "x", chance = 0.3)),
      priors = list(gamma_mean = 0, gamma_covariance = 1e-8, v_df = 1e6, v_scale = 1e6)
    )
    found <- niches(brief_fit(model, draws = 2500))$inclusion
    expect_equal(found[1], 1)
    expect_lt(abs(found[2] - odds / (1 + odds)), 0.03)
    expect_lt(abs(log(odds)), log(10))
  }
})

example <- jsdm_example()

test_that("a covariate that is switched off supports neither sign", {
  model <- jsdm_model(example$counts > 0, ~x, example$data,
                      select = list(list(covariates = "x", groups = 1, chance = 1e-200)))
  result <- brief_fit(model)
  expect_equal(niches(result)$support[c(FALSE, TRUE)], rep(0.5, 12))
  expect_equal(variance_shares(result)$estimate, numeric(12))
  expect_false(any(result$diagnostics$judged[startsWith(result$diagnostics$variable, "beta[x,")]))
})

test_that("axes and selections that make no sense are refused", {
  build <- function(formula = ~ climate * habitat, ...) {
    jsdm_model(example$counts > 0, formula, example$data, ...)
  }
  expect_refused(build(axes = 2), "without `axis_formula`")
  expect_refused(build(axis_formula = ~ x + y, axes = 3), "`axes`")
  expect_refused(build(axis_formula = ~ x + habitat:climate), "both have")
  expect_refused(build(axis_formula = ~ x + offset(y)), "no offset")
  expect_refused(build(priors = list(axis_a1 = 2)), "no axes")
  expect_refused(build(select = ~effort), "effort")
  expect_refused(build(select = ~x, axis_formula = ~ x + y), "cannot be selected")
  expect_refused(build(select = "climate"), "must be a formula")
  expect_refused(build(select = list(list(covariates = "climate", chance = 0))), "chance")
  expect_refused(build(select = list(list(covariates = "climate", groups = 1:2))), "`groups`")
  expect_length(build(select = ~ . - habitat:climate)$selections, 2)
})

test_that("every verb reads a model with every kind of term, and its chains can be resumed", {
  skip_if_not_installed("mgcv")
  data <- transform(example$data, year = 2001 + seq_along(x) %% 3, noise = sin(seq_along(x)))
  y <- example$counts[, 1:5]
  y[, 1] <- y[, 1] > 0
  y[, 2] <- 50 + 10 * log1p(y[, 2])
  related <- `dimnames<-`(0.5 + diag(5) / 2, list(colnames(y), colnames(y)))
  model <- jsdm_model(
    y, ~ s(climate, k = 5) + habitat, data,
    c("probit", "normal", "poisson", "hurdle_negative_binomial", "negative_binomial"),
    example$traits, ~size, related, axis_formula = ~ effort + noise, axes = 1, select = ~.,
    levels = list(depth = jsdm_level(common = TRUE), plot = jsdm_level("plot", factors = 1),
                  site = jsdm_level("site", c("x", "y"), 2, time = "year", neighbours = 4,
                                    priors = list(time_range_grid = c(0, 2))))
  )
  path <- withr::local_tempfile()
  brief_fit(model, draws = 10, checkpoint = path)
  result <- brief_fit(model, draws = 20, threads = 1)
  expect_identical(brief_fit(model, draws = 20, checkpoint = path, threads = 2)$samples,
                   result$samples)
  expect_output(print(summary(result)), "1 learned axis.*Selected.*common to all.*range in year")
  variables <- unique(sub("[[].*", "", posterior::variables(posterior::as_draws(result))))
  expect_setequal(variables, c("beta", "gamma", "rho", "variance", "size", "smooth_sd", "sd_depth",
                               "range_site", "time_range_site", "v", "omega_plot", "omega_site"))
  expect_equal(predict(result, data)$estimate, predict(result, as_new = "depth")$estimate)
  new <- transform(data[1:4, ], year = 2005)
  tables <- suppressWarnings(list(
    predict(result, new), predict(result, new, given = y[1:4, 1:2]), niches(result),
    predict(result, new, new_units = "joint"), predict_gradient(result, "noise"), tidy(result),
    trait_effects(result), trait_r2(result), variance_shares(result), associations(result),
    associations(result, due_to = "environment"),
    cross_validate(result, 2, seed = 1, progress = FALSE)$predictions
  ))
  for (table in tables) {
    expect_true(all(is.finite(table$estimate)))
  }
  expect_equal(dim(simulate(result)[[1]]), dim(y))
  expect_s3_class(check_fit(result, replicates = 100), "gannet_check")
  expect_refused(ordination(result), "axes.*plot.*site")
  withr::local_pdf(NULL)
  expect_no_error(plot(ordination(result, "axes")))
  expect_no_error(plot(residuals(result), along = "climate"))
  skip_if_not_installed("loo")
  expect_true(is.finite(suppressWarnings(loo::loo(result, points = 16))$estimates[1]))
})
