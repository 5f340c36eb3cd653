# The data come from the plain-R simulator. Each replicate gives one verdict for each quantity, in a
# session chosen at random, so that the verdicts are independent. The priors are the defaults.

local_quiet_results()

# Whether each 95% interval holds the truth, when survival falls with time.
open_verdicts <- function(design, method, ...) {
  intervals <- design$case$intervals
  phi <- plogis(1.2 - 0.3 * c(0, cumsum(intervals))[1:3])
  world <- open_world(phi = phi, density = 20, ...)
  case <- open_case(design, world)
  settings <- if (method == "posterior") list(chains = 1, draws = 600)
  # Warnings about short chains and sparse data are beside the point: coverage is the test.
  fit <- suppressWarnings(do.call(quick_fit, c(list(open_model(case), method), settings)))
  holds <- function(table, truth) {
    row <- sample.int(length(truth), 1)
    isTRUE(table$lower[row] <= truth[row] && truth[row] <= table$upper[row])
  }
  rates <- split(predict(fit, type = "demography"), ~quantity)
  survival <- c(survival = holds(rates$survival, phi))
  if (identical(case$type, "CJS")) {
    return(survival)
  }
  entered <- 20 * 144 * 0.09 * open_entries(case, world$classes[[1]])
  c(
    survival, growth = holds(rates$growth, phi + 0.3),
    recruits = holds(rates$recruits, entered[-1]),
    expected = holds(rates$abundance, entered[1] * cumprod(c(1, (phi + 0.3)^intervals))),
    realised = holds(rows_of(abundance(fit), type = "realised"), attr(case, "alive")),
    superpopulation = holds(abundance(fit, superpopulation = TRUE)[2, ], attr(case, "super"))
  )
}

expect_open_coverage <- function(label, method, settings = list(recruitment = "f"), ...) {
  design <- do.call(open_design, c(settings, list(formulas = list(phi ~ Time))))
  replicates <- if (long_tests() && method == "ml") 400 else 200
  covered <- replicate_with(replicates, function() open_verdicts(design, method, ...))
  covered <- matrix(covered, ncol = replicates, dimnames = list(rownames(covered), NULL))
  for (i in seq_len(nrow(covered))) {
    quantity <- rownames(covered)[i] %||% "survival"
    expect_nominal_coverage(covered[i, ], paste(label, method, quantity))
  }
}

test_that("maximum likelihood's intervals hold the truth 95% of the time", {
  expect_open_coverage("full", "ml")
})

test_that("so do the posterior's", {
  skip_unless_long_tests()
  expect_open_coverage("full", "posterior")
})

test_that("so do those of conditional and Cormack-Jolly-Seber fits, and with movement", {
  skip_unless_long_tests()
  for (method in c("ml", "posterior")) {
    expect_open_coverage("conditional", method, list(recruitment = "f", conditional = TRUE))
    expect_open_coverage("CJS", method, list(type = "CJS"))
  }
  expect_open_coverage("moving", "ml", list(recruitment = "f", movement = "diffusion"),
                       move = list(30))
})
