local_quiet_results()

microphones <- data.frame(detector = 1:6, expand.grid(x = 0:2 * 35, y = 0:1 * 35), gain = sin(1:6))
signal_truth <- c(D = log(12), beta0 = 75, beta1 = log(0.35), sdS = log(3))
calls <- withr::with_seed(1, heard_calls(scattered_centres(microphones, 12, 120), microphones,
                                         function(d) 75 - 0.35 * d, 3, 50))
signal_survey <- function(records = calls, ...) {
  scr_data(records, microphones, "signal", threshold = 50, crs = NA, ...)
}
signal_mesh <- scr_mesh(signal_survey(), buffer = 110, spacing = 7)
signal_model <- function(...) case_model(list(data = signal_survey(), mesh = signal_mesh, ...))
cells <- as.data.frame(signal_mesh)

test_that("the likelihood is that of plain R, and its gradient is exact on every path", {
  d <- distances_between(cells, microphones)
  density <- exp(log(12) + 0.2 * c(scale(cells$x))) * 0.0049
  gain <- rep(1.5 * microphones$gain, each = nrow(d))
  means <- list(SS = 75 + gain - 0.35 * d,
                SSS = 100 + gain - 0.35 * (pmax(d, 1) - 1) - 20 * log10(pmax(d, 1)))
  for (name in names(means)) {
    model <- signal_model(detectfn = name, formulas = list(D ~ x, beta0 ~ gain))
    point <- c(signal_truth + c(0, 25 * (name == "SSS"), 0, 0), D.x = 0.2, beta0.gain = 1.5)
    point <- point[names(model$start)]
    expected <- signal_reference(calls, means[[name]], 3, 50, density)$log_likelihood
    expect_within(evaluate(model, point), expected, 1e-8, name)
    expect_exact_gradient(model, point)
    expect_same_everywhere(model, point)
  }
  two <- c(a = signal_survey(), b = subset(signal_survey(), detectors = 1:4))
  model <- case_model(list(data = two, mesh = scr_mesh(two, 100, 9), conditional = TRUE,
                           formulas = list(beta0 ~ h2, beta1 ~ session, sdS ~ gain)))
  expect_exact_gradient(model, model$start + 0.1)
  expect_same_everywhere(model, model$start + 0.1)
})

test_that("the ovenbirds' songs have secr's log-likelihood and estimates", {
  songs <- secr_dataset("signalCH")
  mask <- secr::make.mask(secr::traps(songs), buffer = 200)
  start <- c(D = log(20), beta0 = 80, beta1 = log(0.1), sdS = log(2))
  expect_message(survey <- as_scr_data(songs, threshold = 52.5), "Left out 124 signals")
  theirs <- vapply(10:11, function(code) {
    c(secr::secr.fit(subset(songs, cutval = 52.5), mask = mask, detectfn = code, start = start,
                     details = list(LLonly = TRUE), trace = FALSE, ncores = 1))
  }, 0)
  mesh <- as_scr_mesh(mask)
  ours <- vapply(10:11, function(code) evaluate(scr_model(survey, mesh, code), start), 0)
  # In the density of a spherical signal, secr rounds log(10) to 2.302585.
  records <- transform(as.data.frame(survey), call = animal, detector = as.integer(detector))
  d <- pmax(distances_between(mask, secr::traps(songs)), 1)
  plain <- function(log_ten) {
    means <- lapply(c(log(10), log_ten), function(base) 80 - 0.1 * (d - 1) - 20 * log(d) / base)
    density <- 20 * attr(mask, "area")
    signal_reference(records, means[[1]], 2, 52.5, density, means[[2]])$log_likelihood
  }
  expect_within(ours + c(0, plain(2.302585) - plain(log(10))), theirs, 1e-6, "secr")
  expect_within(ours, theirs, 2e-4, "secr, rounded")
  expect_same_survey(quietly(as_scr_data(as_scr_data(songs), threshold = 52.5)), survey)

  # secr's stored fit has this threshold.
  stored <- secr_dataset("ovensong.model.2")
  estimate <- quick_fit(scr_model(quietly(as_scr_data(songs, threshold = 52.6)), mesh))
  expect_within(coef(estimate), stored$fit$par, 0.02 * sqrt(diag(vcov(estimate))), "estimates")
})

test_that("predictions agree with plain R, and beta1 is negative", {
  estimate <- quick_fit(signal_model())
  beta <- unname(coef(estimate))
  at <- function(d) beta[2] - exp(beta[3]) * d
  expected <- signal_reference(calls, at(distances_between(cells, microphones)), exp(beta[4]), 50,
                               exp(beta[1]) * 0.0049)
  expect_within(predict(estimate, type = "centres")$x, colSums(expected$centres * cells$x), 1e-5,
                "centres")
  expect_equal(abundance(estimate)$estimate[2],
               nobs(estimate) + exp(beta[1]) * 0.0049 * sum(1 - expected$seen))
  expect_equal(abundance(estimate, region = signal_mesh)$estimate, abundance(estimate)$estimate)
  curve <- predict(estimate, type = "detection")
  expect_equal(curve$estimate, pnorm(at(curve$distance), 50, exp(beta[4])))
  expect_lt(min(curve$estimate), 0.01)
  slope <- predict(estimate, type = "parameters")[3, ]
  expect_equal(c(slope$upper, slope$lower), -exp(unname(confint(estimate)["beta1", ])))
  expect_match(printed(estimate), "D in calls per ha.*another animal's")
  expect_true(all(check_fit(estimate, replicates = 100)$passed))
  held <- quick_fit(signal_model(fixed = list(beta0 = beta[2], beta1 = -exp(beta[3]))))
  expect_equal(c(logLik(held)), c(logLik(estimate)), tolerance = 1e-7)
})

test_that("a prior on beta1 is on its natural scale", {
  model <- signal_model(priors = list(beta1 ~ dnorm(-0.3, 0.002)),
                        fixed = list(beta0 = 72, sdS = 3))
  posterior <- suppressWarnings(quick_fit(model, "posterior", chains = 1, draws = 300, seed = 1))
  expect_equal(median(posterior::as_draws_df(posterior)$beta1), -0.3, tolerance = 0.02)
  expect_refused(signal_model(priors = list(beta1 ~ dlnorm(0, 1))), "outside the range")
})

test_that("the default mesh and starts find the maximum", {
  for (name in c("SS", "SSS")) {
    chosen <- quietly(checked_fit(scr_model(signal_survey(), detectfn = name)))
    fine <- quick_fit(scr_model(signal_survey(), scr_mesh(signal_survey(), 160, 2.5), name))
    expect_equal(coef(chosen)[["D"]], coef(fine)[["D"]], tolerance = 0.005)
  }
})

test_that("the simulator gives the calls and signals expected, and repeats each animal's place", {
  means <- 75 - 0.35 * distances_between(cells, microphones)
  chances <- pnorm(means, 50, 3)
  expected <- 12 * 0.0049 * c(sum(1 - apply(1 - chances, 1, prod)), sum(chances),
                              sum((means - 50) * chances + 9 * dnorm(50, means, 3)))
  totals <- function(model) {
    sapply(simulate(model, 150, seed = 1, parameters = signal_truth), function(survey) {
      records <- as.data.frame(survey)
      c(length(unique(records$animal)), nrow(records), sum(records$signal - 50))
    })
  }
  single <- totals(signal_model())
  expect_within(rowMeans(single), expected, 3.5 * apply(single, 1, sd) / sqrt(150), "alone")
  repeated <- totals(signal_model(call_rate = 6))
  expect_within(rowMeans(repeated), expected, 3.5 * apply(repeated, 1, sd) / sqrt(150), "repeated")
  expect_gt(var(repeated[1, ]), 3.5 * expected[1])
})

test_that("a call rate gives animals, and widens intervals by the factor that theory gives", {
  # With detection known, the factor is that of the count: 1 + E(rate^2) / E(rate) * E(p^2) / E(p).
  known <- list(beta0 = 75, beta1 = -0.35, sdS = 3)
  rates <- c(2, 3, 5, 6)
  heard <- 1 - apply(pnorm(50, 75 - 0.35 * distances_between(cells, microphones), 3), 1, prod)
  factor <- 1 + mean(rates^2) / 4 * sum(heard^2) / sum(heard)
  plain <- quick_fit(signal_model(fixed = known))
  estimate <- quick_fit(signal_model(fixed = known, call_rate = rates))
  expect_equal(c(vcov(estimate) / vcov(plain)), factor, tolerance = 0.06)
  table <- predict(estimate, type = "parameters")
  expect_equal(table$estimate, exp(coef(plain)[["D"]]) / c(4, 1), tolerance = 1e-4)
  expect_equal(log(table$upper / table$estimate)[1]^2,
               qnorm(0.975)^2 * c(vcov(estimate)) + qt(0.975, 3)^2 * var(rates) / 4 / 16)
  counts <- abundance(estimate)
  expect_equal(counts$estimate[counts$type == "animals"], counts$estimate[1] / 4)
  expect_equal(predict(estimate, type = "animal_density")$upper[1], table$upper[1])
  expect_match(printed(estimate), "allow for repeated calls")
  expect_equal(quick_fit(estimate$model, grouping = 2)$grouping$factor, 2)

  posterior <- suppressWarnings(quick_fit(estimate$model, "posterior", chains = 1, seed = 1))
  expect_equal(posterior$grouping$factor, factor, tolerance = 0.08)
  expect_equal(c(vcov(posterior)), trigamma(nobs(plain) / factor), tolerance = 0.25)
})

test_that("signals are read from files, and survive being cut and joined", {
  survey <- signal_survey()
  expect_same_survey(quietly(read_scr(csv_file(calls), csv_file(microphones), "signal", crs = NA,
                                      threshold = 50)), survey, tolerance = 1e-12)
  secr_file <- text_file(sprintf("1 %d 1 %d %.15g", calls$call, calls$detector, calls$signal))
  expect_same_survey(quietly(read_scr(secr_file, csv_file(microphones), "signal", crs = NA,
                                      threshold = 50)), survey, tolerance = 1e-12)
  records <- as.data.frame(survey)
  expect_setequal(paste(records$animal, records$detector, records$signal), do.call(paste, calls))
  joined <- c(subset(survey, detectors = 1:2), subset(survey, detectors = 3:6), by = "detector")
  expect_equal(evaluate(scr_model(joined, signal_mesh), signal_truth),
               evaluate(signal_model(), signal_truth))
  louder <- quietly(as_scr_data(survey, threshold = 55))
  expect_equal(sort(as.data.frame(louder)$signal), sort(calls$signal[calls$signal >= 55]))
  expect_refused(c(survey, louder), "different thresholds")
  expect_refused(AIC(quick_fit(signal_model()), quick_fit(scr_model(louder, signal_mesh))), "data")
  expect_null(as_scr_data(survey, detector = "proximity")$threshold)
})

test_that("bad signals are refused with their rows, and so are models that make no sense", {
  with_signal <- function(value) replace(calls, "signal", list(replace(calls$signal, 7, value)))
  expect_refused(signal_survey(with_signal(49.5)), "row 7: the signal is 49.5")
  expect_refused(signal_survey(with_signal(NA)), "row 7")
  expect_refused(signal_survey(calls[c(1:9, 3), ]), "one signal at each microphone")
  expect_refused(signal_survey(calls[1:2]), "one column of signal strength")
  expect_refused(signal_survey(occasions = 2), "one occasion")
  expect_refused(signal_survey(effort = matrix(2, 6, 1)), "0 or 1")
  expect_refused(scr_data(calls, microphones, "signal"), "need a `threshold`")
  expect_refused(scr_data(small_captures(), small_detectors(), "count", threshold = 1), "only with")
  expect_refused(as_scr_data(signal_survey(), threshold = 40), "`threshold`")
  expect_refused(signal_model(detectfn = "HN"), "cannot have")
  expect_refused(small_model(detectfn = "SS"), "cannot have")
  expect_refused(small_model(call_rate = 2), "`call_rate` is used only")
  expect_refused(signal_model(call_rate = c(1, NA)), "`call_rate` must be")
  expect_refused(signal_model(call_rate = 2, conditional = TRUE), "full likelihood")
  expect_refused(signal_model(distance = "least-cost"), "straight lines")
  expect_refused(signal_model(field = "exponential"), "does not combine with signals")
  expect_refused(signal_model(fixed = list(beta1 = 0.3)), "negative number")
  expect_refused(scr_open_model(c(a = signal_survey(), b = signal_survey()), signal_mesh,
                                intervals = 1), "signal")
})
