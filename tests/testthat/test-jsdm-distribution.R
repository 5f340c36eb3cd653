test_that("each family's distribution function matches a fine sum over its linear predictor", {
  plain <- list(
    probit = function(y, z, cell) stats::pbinom(y, 1, stats::pnorm(z)),
    binomial = function(y, z, cell) stats::pbinom(y, cell$trials, stats::pnorm(z)),
    poisson = function(y, z, cell) stats::ppois(y, exp(z)),
    negative_binomial = function(y, z, cell) stats::pnbinom(y, cell$size, mu = exp(z))
  )
  common <- list(link = c(-2, 0.5), spread = c(0, 0.3, 1, 2.5), variance = 0)
  counts <- list(y = c(0, 1, 4, 300), link = c(-2, 1, 5.5))
  cases <- list(probit = list(y = 0:1), binomial = list(y = c(0, 1, 5), trials = c(5, 200)),
                poisson = counts, negative_binomial = c(counts, list(size = c(0.2, 2, 500))))
  x <- seq(-7, 7, by = 0.005)
  for (name in names(plain)) {
    cells <- expand.grid(utils::modifyList(common, cases[[name]]))
    expected <- vapply(split(cells, seq_len(nrow(cells))), function(cell) {
      vapply(cell$y - 1:0, function(y) {
        sum(0.005 * stats::dnorm(x) * plain[[name]](y, cell$link + cell$spread * x, cell))
      }, 0)
    }, numeric(2))
    found <- do.call(jsdm_family_table[[name]]$distribution, cells)
    # A survey would need a million rows to show an error of this size.
    expect_lt(max(abs(rbind(found$below, found$up_to) - expected)), 1e-3, label = name)
  }
})

test_that("a species' own variance adds to the spread of its linear predictor", {
  normal <- jsdm_family_table$normal$distribution(y = 6, link = 1, spread = 3, variance = 16)
  expect_equal(normal, list(below = stats::pnorm(1), up_to = stats::pnorm(1)))
  counts <- jsdm_family_table$lognormal_poisson$distribution
  expect_equal(counts(y = 3, link = 1, spread = 0.3, variance = 0.16),
               counts(y = 3, link = 1, spread = 0.5, variance = 0))
})
