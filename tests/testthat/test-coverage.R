# Each replicate gives one verdict for each quantity, so that the verdicts are independent and their
# number is binomial. The priors are the defaults.

replicates <- if (long_tests()) 400 else 200
detection <- c(lambda0 = log(0.4), sigma = log(30))

holds <- function(limits, truth) {
  limits[[1]] <= truth && truth <= limits[[2]]
}

density_holds <- function(fit, truth) {
  density <- predict(fit, type = "density")
  row <- sample.int(nrow(density), 1)
  holds(density[row, c("lower", "upper")], unlist(truth)[row])
}

for (method in c("ml", "posterior")) {
  test_that(paste(method, "intervals for a density covariate hold the truth 95% of the time"), {
    design <- grid_design("proximity", side = 4, formulas = list(D ~ slope))
    beta <- c(D = log(6), D.slope = 0.5, detection)
    settings <- if (method == "posterior") list(chains = 1, draws = 600)
    covered <- replicate_with(replicates, function() {
      fit <- do.call(fit_simulated, c(list(design, beta, method = method), settings))$fit
      c(
        slope = holds(confint(fit)["D.slope", ], 0.5),
        density = density_holds(fit, reference_density(design$case, beta))
      )
    })
    expect_nominal_coverage(covered["slope", ], paste(method, "coefficient"))
    expect_nominal_coverage(covered["density", ], paste(method, "density at a cell"))
  })
}

test_that("intervals for a penalised smooth hold the truth 95% of the time, across the mesh", {
  skip_unless_long_tests()
  skip_if_not_installed("mgcv")
  design <- grid_design("proximity", side = 5, formulas = list(D ~ s(slope, k = 8, fx = FALSE)))
  truth <- replace(design$case, "formulas", list(list(D ~ cos(1.5 * slope))))
  beta <- stats::setNames(c(log(6), 0.7, detection), reference_names(truth))
  covered <- replicate_with(replicates, function() {
    fit <- fit_simulated(design, beta, truth = truth, chains = 1, draws = 600)$fit
    density_holds(fit, reference_density(truth, beta))
  })
  expect_nominal_coverage(covered, "smooth at a cell")
})

test_that("intervals for a session random effect hold the truth 95% of the time", {
  skip_unless_long_tests()
  design <- grid_design("proximity", sessions = letters[1:8], formulas = list(D ~ (1 | session)))
  truth <- replace(design$case, "formulas", list(list(D ~ 0 + session)))
  covered <- replicate_with(replicates, function() {
    beta <- stats::setNames(c(rnorm(8, log(4), 0.5), detection), reference_names(truth))
    fit <- fit_simulated(design, beta, truth = truth, chains = 1, draws = 600)$fit
    draws <- posterior::as_draws_df(fit)
    c(
      mean = holds(quantile(draws$`beta[D]`, c(0.025, 0.975)), log(4)),
      sd = holds(quantile(draws$`sd[D.session]`, c(0.025, 0.975)), 0.5),
      density = density_holds(fit, reference_density(truth, beta))
    )
  })
  for (quantity in rownames(covered)) {
    expect_nominal_coverage(covered[quantity, ], paste("random effect,", quantity))
  }
})
