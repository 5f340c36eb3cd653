# The faults of Hmsc's defaults, each against a truth that gannet's priors would not draw.

quiet_fit <- function(model, draws = 1000, ...) {
  brief_fit(model, 2, draws, 300, threads = 1, ...)
}

test_that("one species' counts have the estimates and standard errors of glm() and glm.nb()", {
  skip_if_not_installed("MASS")
  withr::local_seed(1)
  data <- data.frame(x = stats::rnorm(500))
  for (mean in 10^(-1:5)) {
    mu <- mean * exp(0.3 * data$x)
    for (family in c("poisson", "negative_binomial")) {
      data$y <- if (family == "poisson") stats::rpois(500, mu) else
        stats::rnbinom(500, 0.5, mu = mu)
      peer <- if (family == "poisson") stats::glm(y ~ x, stats::poisson, data) else
        MASS::glm.nb(y ~ x, data)
      result <- quiet_fit(jsdm_model(data["y"], ~x, data, family), thin = 1)
      se <- sqrt(diag(stats::vcov(peer)))
      # At a mean of 0.1 the posterior is skewed, and its median lies about 0.1 SE from the mode.
      expect_within((niches(result)$estimate - coef(peer)) / se, c(0, 0), 0.25, paste(family, mean))
      expect_within(niches(result)$se / se, c(1, 1), 0.12, paste(family, mean))
    }
  }
})

test_that("a large size is not cut by its prior", {
  skip_if_not_installed("MASS")
  y <- withr::with_seed(1, stats::rnbinom(400, 300, mu = 2000))
  size <- quiet_fit(jsdm_model(cbind(y), ~1, family = "negative_binomial"))$samples$size
  peer <- MASS::glm.nb(y ~ 1)
  expect_within((stats::median(size) - peer$theta) / peer$SE.theta, 0, 0.25, "size")
})

test_that("a factor does not take over a covariate, as it does under Hmsc's conventions", {
  withr::local_seed(1)
  x <- c(scale(stats::rnorm(40)))
  hidden <- c(scale(stats::resid(stats::lm(stats::rnorm(40) ~ x))))
  beta <- stats::rnorm(200, 0.3, 0.7)
  y <- x %o% beta + hidden %o% (0.7 * beta + stats::rnorm(200, 0, 0.2)) + stats::rnorm(8000, 0, 0.7)
  model <- jsdm_model(y, ~x, data.frame(x), "normal", levels = list(row = jsdm_level(factors = 1)))
  slope <- function(result) stats::cov(coef(result)["x", ], beta) / stats::var(beta)
  result <- quiet_fit(model, 200)
  expect_within(slope(result), 1, 0.1, "slope on the truth")
  expect_within(mean(result$samples$gamma[, "x", ]), mean(beta), 0.05, "gamma")
  expect_lt(slope(quiet_fit(update(model, conventions = "hmsc"), 200)), 0.6)
})

test_that("lognormal variances neither collapse nor have a floor", {
  withr::local_seed(1)
  variance <- rep(c(0.5, 0.001), c(20, 2))
  y <- vapply(variance, function(own) {
    stats::rpois(100, exp(stats::rnorm(100, if (own < 0.1) 9 else -0.5, sqrt(own))))
  }, numeric(100))
  drawn <- quiet_fit(jsdm_model(y, ~1, family = "lognormal_poisson"), 300)$samples$variance
  ratios <- apply(drawn, 2, stats::median) / variance
  expect_gt(min(ratios), 0.15)
  expect_within(ratios[21:22], c(1, 1), 0.4, "small variances")
})

test_that("a normal species' units change its results only by those units", {
  example <- jsdm_example()
  y <- log1p(example$counts[, 1:4])
  scaled_fit <- function(scale, origin) {
    quiet_fit(jsdm_model(t(t(y) * scale + origin), ~climate, example$data, "normal",
                         offset = outer(example$data$effort / 5, rep_len(scale, 4)),
                         levels = jsdm_level("site", factors = 1)), 20)$samples
  }
  plain <- scaled_fit(1, 0)
  scale <- 2^c(12, 0, -9, 4)
  each <- scaled_fit(scale, 0)
  expect_equal(each$beta, plain$beta * rep(scale, each = 80))
  expect_equal(each$variance, plain$variance * rep(scale^2, each = 40))
  expect_equal(each$levels$site$lambda, plain$levels$site$lambda * rep(scale, each = 40))
  all <- scaled_fit(1024, 4096)
  expect_equal(all$gamma[, , 1], t(t(plain$gamma[, , 1]) * 1024 + c(4096, 0)), tolerance = 1e-3)
  expect_equal(all$v, plain$v * 1024^2, tolerance = 1e-3)
})

test_that("the unit of effort changes only the intercepts", {
  example <- jsdm_example()
  with_unit <- function(unit) {
    data <- transform(example$data, effort = effort * unit)
    result <- quiet_fit(jsdm_model(example$counts[, 1:4], ~ climate + offset(log(effort)), data,
                                   "poisson"))
    apply(result$samples$gamma[, , 1], 2, stats::median) + c(log(unit), 0)
  }
  expect_within(with_unit(1e8), with_unit(1), 0.3, "gamma")
})

test_that("more factors than units fit", {
  withr::local_seed(1)
  site <- rep_len(1:3, 90)
  y <- matrix(stats::rpois(1800, exp(matrix(stats::rnorm(60), 3)[site, ])), 90)
  cases <- c(gannet = "lognormal_poisson", hmsc = "lognormal_poisson", gannet = "negative_binomial",
             gannet = "poisson")
  for (i in seq_along(cases)) {
    result <- brief_fit(jsdm_model(y, ~1, data.frame(site), cases[[i]],
                                   levels = jsdm_level("site", factors = 10),
                                   conventions = names(cases)[i]))
    expect_null(result$failure)
    expect_gt(stats::cor(c(predict(result, format = "matrix")), c(y)), 0.7)
  }
})

test_that("the conventions only fill in priors, and a given prior takes a default's place", {
  y <- jsdm_example()$counts[, 1:3]
  family <- c("poisson", "lognormal_poisson", "negative_binomial")
  build <- function(own = list(), ...) {
    jsdm_model(y, ~1, family = family, levels = list(row = jsdm_level(factors = 2, priors = own)),
               ...)
  }
  by_hand <- build(list(a1 = 50), priors = list(coupling_sd = 0, count_variance = 0.01,
                                                gamma_mean = 0, variance_rate = 1e-4,
                                                size_rate = 0.1))
  expect_identical(brief_fit(by_hand)$samples, brief_fit(build(conventions = "hmsc"))$samples)
  expect_identical(build(list(nu = 3))$levels$row[c("nu", "shrinkage")],
                   list(nu = 3, shrinkage = "exchangeable"))
  expect_refused(build(conventions = "Hmsc"), "mean \"hmsc\"")
  expect_refused(build(priors = list(size_scale = 1, size_rate = 1)), "one or the other")
  expect_refused(jsdm_level(priors = list(shrinkage = "exchangeable", a2 = 2)), "not used")
  expect_refused(jsdm_model(y > 0, ~1, priors = list(coupling_sd = 1)), "has no level")
})
