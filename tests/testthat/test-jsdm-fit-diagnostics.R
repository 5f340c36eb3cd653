test_that("R-hat and effective sizes equal those of the posterior package", {
  withr::local_seed(1)
  for (shape in list(c(400, 4), c(101, 3), c(250, 1), c(9, 2))) {
    size <- prod(shape)
    chain <- function(weight) c(stats::filter(stats::rnorm(size), weight, "recursive"))
    draws <- cbind(
      chain(0), chain(0.98), chain(-0.7), round(chain(0.5)), stats::rcauchy(size), 1,
      chain(0) + rep(seq_len(shape[2]), each = shape[1]), pmin(chain(0.3), 0),
      replace(chain(0), 3, NA)
    )
    measures <- list(posterior::rhat, posterior::ess_bulk, posterior::ess_tail)
    expected <- lapply(measures, function(f) {
      apply(draws, 2, function(x) suppressWarnings(f(matrix(x, shape[1]))))
    })
    expect_equal(unname(convergence_of(draws, shape[2], 2)), expected, tolerance = 1e-9)
  }
  expect_identical(convergence_of(c(1, 2), 2, 1)$rhat, NA_real_)
})

test_that("the sample of omega holds distinct entries from end to end", {
  for (species in c(2, 19, 20, 51, 1000)) {
    pairs <- judged_pairs(species)
    expect_identical(nrow(unique(pairs)), nrow(pairs))
    expect_true(all(pairs[, 1] <= pairs[, 2]) && nrow(pairs) <= species + 171)
    expect_equal(range(pairs), c(1, species))
  }
})

test_that("diagnostics are of identified quantities, under the names of their draws", {
  result <- mixed_fit()
  table <- result$diagnostics
  expect_setequal(sub("\\[.*", "", table$variable), c(
    "beta", "gamma", "rho", "variance", "size", "range_site", "omega_site", "omega_plot"
  ))
  draws <- unclass(posterior::as_draws(result))[, , table$variable]
  expect_equal(table$rhat, unname(apply(draws, 3, posterior::rhat)))
})
