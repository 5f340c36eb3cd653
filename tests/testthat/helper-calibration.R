# Simulation-based calibration (Talts et al. 2018): if the truth is drawn from the prior and the
# data from the model, the truth's rank among exact posterior draws is uniform.

# A tiny design, so that hundreds of fits are cheap. `...` holds more arguments of scr_model().
grid_design <- function(detector, side = 3, occasions = 3, sessions = "a", ...) {
  places <- expand.grid(x = 60 * seq_len(side), y = 60 * seq_len(side))
  effort <- rep(list(matrix(1, side^2, occasions)), length(sessions))
  layout <- list(
    detectors = cbind(detector = seq_len(side^2), places), detector = detector,
    effort = stats::setNames(effort, sessions)
  )
  captures <- no_captures()
  captures$sex <- factor(character(), c("f", "m"))
  survey <- layout_survey(layout, captures)
  cells <- scr_mesh(survey, buffer = 100, spacing = 30)$sessions[[1]]$cells
  cells$slope <- c(scale(cells$x + cells$y))
  list(
    layout = layout,
    case = list(data = survey, mesh = as_scr_mesh(cells), detectfn = "HHN", ...)
  )
}

# Simulates from `truth`, a case that may differ from the design's, and fits the design's model.
# Warnings about short chains and sparse data are beside the point: the ranks are the test.
fit_simulated <- function(design, beta, ..., truth = design$case, known = 1) {
  captures <- reference_simulate(truth, beta, known)
  design$case$data <- layout_survey(design$layout, captures)
  model <- case_model(design$case)
  result <- suppressMessages(suppressWarnings(
    fit(model, backend = test_backend(), threads = 1, progress = FALSE, ...)
  ))
  list(model = model, fit = result, population = sum(attr(captures, "population")))
}

# Ties, which whole numbers have, are broken at random.
rank_among <- function(truth, draws) {
  sum(draws < truth) + sample.int(sum(draws == truth) + 1, 1) - 1
}

calibration_draws <- 39

# Replicates by quantities. Beside the coefficients and the realised abundance is the
# log-likelihood, whose rank exposes a sampler that ignores the data. `tamper` plants a bug in the
# draws, and `...` goes to fit_simulated().
calibration_ranks <- function(design, draw_prior, replicates, ..., tamper = identity) {
  t(replicate_with(replicates, function() {
    beta <- draw_prior()
    run <- fit_simulated(design, beta, chains = 1, draws = calibration_draws, thin = 5, ...)
    draws <- tamper(as.data.frame(posterior::as_draws_df(run$fit)))
    points <- `colnames<-`(as.matrix(draws[sprintf("beta[%s]", names(beta))]), names(beta))
    values <- evaluate(run$model, rbind(beta, points))
    mapply(
      rank_among, c(beta, N_realised = run$population, log_likelihood = values[[1]]),
      data.frame(points, draws$N_realised, values[-1])
    )
  }))
}

# Each replicate has its own seed, so that a failing one can be run alone.
replicate_with <- function(replicates, run) {
  sapply(seq_len(replicates), function(seed) withr::with_seed(seed, run()))
}

# The counts that a binomial exceeds, on either side, with total chance `level`.
binomial_band <- function(size, chance, level) {
  cbind(stats::qbinom(level / 2, size, chance), stats::qbinom(1 - level / 2, size, chance))
}

# The quantities whose ranks are not uniform. Counts are taken below seven cuts, which shows bias,
# and in three central ranges, which shows a wrong width. A correct sampler leaves some band with
# chance under 1%, by Bonferroni's inequality.
miscalibrated <- function(ranks) {
  lower <- c(rep(0, 7), 2, 6, 10)
  upper <- c(2, 6, 12, 20, 28, 34, 38, 38, 34, 30)
  chance <- (upper - lower) / (calibration_draws + 1)
  band <- binomial_band(nrow(ranks), chance, 0.01 / (length(chance) * ncol(ranks)))
  outside <- apply(ranks, 2, function(rank) {
    counts <- colSums(outer(rank, lower, ">=") & outer(rank, upper, "<"))
    any(counts < band[, 1] | counts > band[, 2])
  })
  colnames(ranks)[outside]
}

# `covered` says for each replicate whether its 95% interval held the truth.
expect_nominal_coverage <- function(covered, label) {
  band <- binomial_band(length(covered), 0.95, 0.002)
  testthat::expect(
    isTRUE(sum(covered) >= band[1] && sum(covered) <= band[2]),
    sprintf("%s: %d of %d intervals held the truth, outside %d to %d.", label, sum(covered),
            length(covered), band[1], band[2])
  )
  if (long_tests()) {
    cat(sprintf("\n%s: %d of %d intervals held the truth\n", label, sum(covered), length(covered)))
  }
}
