hmsc_fit <- function(..., draws = 100) {
  brief_fit(jsdm_model(..., conventions = "hmsc"), chains = 1, draws = draws, warmup = 500)
}

problems_of <- function(fit) as.character(names(jsdm_convention_problems(fit)))

test_that("factors that take over a covariate are noticed", {
  withr::local_seed(1)
  data <- data.frame(x = stats::rnorm(50), noise = stats::rnorm(50))
  beta <- stats::rnorm(200, 0, 0.7)
  with_loadings <- function(loadings) {
    y <- data$x %o% beta + stats::rnorm(50) %o% loadings + stats::rnorm(1e4, 0, 0.7)
    hmsc_fit(y, ~ noise + x, data, "normal", levels = list(row = jsdm_level(factors = 2)))
  }
  fit <- with_loadings(0.7 * beta + stats::rnorm(200, 0, 0.2))
  expect_identical(problems_of(fit), "factors and covariates")
  checks <- check_fit(fit, replicates = 0)
  row <- checks[checks$check == "factors and covariates", ]
  expect_false(row$passed)
  expect_match(paste(row$finding, row$advice), "line up with \"x\".*conventions = \"gannet\"")
  fit$model$conventions <- "gannet"
  expect_identical(problems_of(fit), character())
  expect_identical(problems_of(with_loadings(stats::rnorm(200, 0, 0.5))), character())
})

test_that("under the prior, the alignment of spatial scores with a trend is chi-squared", {
  withr::local_seed(1)
  level <- list(coords = cbind(1:40), lonlat = FALSE)
  root <- chol(exp(-as.matrix(stats::dist(1:40)) / 15))
  found <- replicate(400, {
    scores <- array(c(stats::rnorm(40) %*% root, stats::rnorm(40)), c(1, 40, 2))
    score_alignments(level, list(range = cbind(15, 0), scores = scores), 1, 1:40,
                     cbind(1:40 - 20.5))
  })
  expect_gt(stats::ks.test(found, "pchisq", 2)$p.value, 0.001)
})

test_that("large counts, collapsed variances and large responses are noticed", {
  withr::local_seed(1)
  counts <- function(mean, family) hmsc_fit(cbind(a = stats::rpois(100, mean)), ~1, family = family)
  expect_identical(problems_of(counts(5, "poisson")), character())
  expect_match(jsdm_convention_problems(counts(1000, "poisson"))[[1]][1], "up to 3.3 times")
  expect_identical(problems_of(counts(500, "lognormal_poisson")), character())
  patchy <- cbind(a = stats::rnbinom(100, 2, mu = 1000))
  expect_identical(problems_of(hmsc_fit(patchy, ~1, family = "negative_binomial")), character())
  y <- matrix(stats::rpois(4000, exp(stats::rnorm(4000, -0.5, sqrt(0.5)))), 100)
  expect_identical(problems_of(hmsc_fit(y, ~1, family = "lognormal_poisson", draws = 1000)),
                   "lognormal variances")
  y <- cbind(a = stats::rnorm(50), b = stats::rnorm(50, 0, 2000))
  large <- suppressMessages(hmsc_fit(y, ~1, family = "normal"))
  expect_match(jsdm_convention_problems(large)[[1]][1], "of \"b\" are")
  expect_identical(problems_of(hmsc_fit(y, ~1, family = "normal", scale_y = TRUE)), character())
})

test_that("a range that the even grid misses is noticed, and the default grid finds it", {
  withr::local_seed(1)
  data <- data.frame(x = rep(stats::runif(6, 0, 5e5), each = 20) + stats::runif(120, 0, 2000))
  field <- drop(stats::rnorm(120) %*% chol(exp(-as.matrix(stats::dist(data)) / 300)))
  y <- field %o% rep(c(1, -1), 5) + stats::rnorm(1200, 0, 0.7)
  levels <- list(plot = jsdm_level(coords = "x", factors = 1))
  fit <- hmsc_fit(y, ~1, data, "normal", levels = levels)
  expect_identical(problems_of(fit), "shortest range")
  range <- summary(brief_fit(update(fit$model, conventions = "gannet"), draws = 100))$parameters
  range <- range[range$term == "range_plot", ]
  expect_true(range$lower > 50 && range$lower < 300 && range$upper > 300 && range$upper < 3000)
})

test_that("the example community raises none", {
  example <- jsdm_example()
  levels <- list(jsdm_level("site", c("x", "y"), factors = 2), jsdm_level("plot", factors = 1))
  expect_identical(problems_of(hmsc_fit(example$counts > 0, ~ climate + habitat, example$data,
                                        levels = levels)), character())
  expect_identical(problems_of(hmsc_fit(example$counts, ~ climate + habitat + offset(log(effort)),
                                        example$data, "poisson", levels = levels)), character())
})
