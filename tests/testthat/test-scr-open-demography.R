# The core's demography for one variant, from phi and the recruitment parameter by interval.
core_demography <- function(recruitment, phi, rate, intervals = c(0.5, 1, 2)) {
  by_interval <- function(x) rbind(rep_len(x, length(intervals)))
  lapply(cpp_scr_demography(list(recruitment = recruitment, intervals = intervals),
                            by_interval(qlogis(phi)), by_interval(log(rate))), drop)
}

test_that("the core's demography is a plain projection of the population", {
  intervals <- c(0.5, 1, 2)
  phi <- c(0.9, 0.6, 0.75)
  rate <- c(0.3, 1.2, 0.8) # as lambda, the first is below phi
  for (recruitment in c("b", "f", "lambda")) {
    alive <- 1
    for (j in 1:3) {
      alive[j + 1] <- switch(recruitment,
        b = alive[j] * phi[j]^intervals[j] + rate[j],
        f = alive[j] * (phi[j] + rate[j])^intervals[j],
        lambda = alive[j] * max(phi[j], rate[j])^intervals[j]
      )
    }
    survivors <- alive[1:3] * phi^intervals
    entered <- alive - c(0, survivors)
    expected <- list(alive = alive, entered = entered, died = alive[1:3] - survivors)
    expect_equal(core_demography(recruitment, phi, rate), lapply(expected, `/`, sum(entered)),
                 tolerance = 1e-13)
  }
})

test_that("without recruitment, each interval's deaths are a share of all the animals", {
  expect_equal(core_demography("none", 0.8, 1)$died, 1 - 0.8^c(0.5, 1, 2), tolerance = 1e-13)
})

test_that("recruits keep their precision near the boundary, and are exactly 0 on it", {
  expect_equal(log(core_demography("f", 0.8, exp(-50), 1)$entered[2]), -50, tolerance = 1e-13)
  expect_identical(core_demography("lambda", 0.8, 0.5)$entered, c(1, 0, 0, 0))
})

test_that("a missing predictor gives missing numbers", {
  for (recruitment in c("b", "f", "lambda")) {
    expect_true(all(is.na(core_demography(recruitment, 0.8, NA)$alive)))
  }
})

test_that("the core refuses a damaged demography", {
  open <- list(recruitment = "f", intervals = c(1, 2))
  x <- matrix(0, 3, 2)
  expect_error(cpp_scr_demography(open, x, x[-1, ]), "survival and recruitment")
  expect_error(cpp_scr_demography(open, cbind(x, 0), cbind(x, 0)), "survival and recruitment")
  expect_error(cpp_scr_demography(replace(open, "recruitment", "g"), x, x), "recruitment")
  expect_error(cpp_scr_demography(replace(open, "intervals", list(c(1, NA))), x, x), "intervals")
})

test_that("the simulator's own rule of entry agrees with the core's", {
  for (kind in c("entry", "classes", "drift")) {
    model <- open_model(open_kind_case(kind, times = 1))
    point <- rbind(open_kinds[[kind]]$beta)
    shares <- c(mixture_shares(model, point))
    expect_equal(c(life_tables(model, point)$entered %*% shares),
                 c(population_numbers(model, point, matrix(1))$entered), tolerance = 1e-13)
  }
})
