# Benchmarks of closed-population SCR beside secr.
#
#   Rscript inst/bench/scr.R [WORKLOAD...] [the options of all.R]
#
#   S, M        maximum-likelihood fits; for M also the posterior
#   L           one likelihood, and gannet's fit
#   covariates  size S with lambda0 ~ bk, varying effort and a density covariate
#   area        ten times the area of M, against M
#   wolverine   the posterior of real data on their full mesh; needs GANNET_DATA_DIR
#
# --no-peer leaves out secr's side, and --smoke runs only gannet's side of S. The exit status is 1
# if the two sides disagree, and then no ratio is printed.

load_file <- function(name) {
  script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
  module <- new.env()
  sys.source(file.path(dirname(script), name), module)
  module
}

simulated <- load_file("scr-simulate.R")
calls <- load_file("scr-calls.R")
timing <- load_file("measure.R")
report <- load_file("report.R")

describe <- function(title, survey) {
  cat(sprintf(
    "\n%s: %d detectors, %d cells, %d occasions, %d animals seen\n", title, nrow(survey$detectors),
    nrow(survey$cells), ncol(survey$effort), length(unique(survey$captures$animal))
  ))
  invisible(survey)
}

time_gannet <- function(label, prepare, ...) {
  timing$show_run(paste("gannet,", label), timing$measure("gannet", prepare, ...))
}

time_secr <- function(label, prepare, ...) {
  timing$show_run(paste("secr,", label), timing$measure("secr", prepare, ...))
}

agree_on_likelihood <- function(ours, survey, settings, formulas = list()) {
  theirs <- calls$secr_likelihood(survey, settings, ours$estimate, formulas, exact = TRUE)()
  report$agree("exact log-likelihood", abs(ours$log_likelihood - theirs), 1e-6)
}

# Returns secr's run.
compare_fits <- function(survey, settings, formulas = list(), exact = TRUE, at_least = NULL) {
  ours <- time_gannet("maximum likelihood", calls$gannet_estimate, survey, settings, formulas)
  if (!settings$peer) {
    return(NULL)
  }
  if (exact) {
    agree_on_likelihood(ours$value, survey, settings, formulas)
  }
  theirs <- time_secr("maximum likelihood", calls$secr_estimate, survey, settings, formulas)
  report$agree_on_estimates(ours$value, theirs$value)
  report$show_ratio("secr's time over gannet's", theirs$seconds / ours$seconds, at_least)
  theirs
}

# The smallest bulk effective size of any coefficient.
show_mixing <- function(fit) {
  draws <- posterior::subset_draws(posterior::as_draws_df(fit), "beta")
  table <- posterior::summarise_draws(draws, "rhat", "ess_bulk")
  cat(sprintf("  %d draws, bulk effective size at least %.0f, R-hat at most %.4f\n",
              posterior::ndraws(draws), min(table$ess_bulk), max(table$rhat)))
  invisible(min(table$ess_bulk))
}

bench_small <- function(settings) {
  compare_fits(describe("S", simulated$simulate_survey("S")), settings)
}

bench_medium <- function(settings) {
  survey <- describe("M", simulated$simulate_survey("M"))
  theirs <- compare_fits(survey, settings, exact = FALSE, at_least = 100)
  ours <- time_gannet("posterior", calls$gannet_posterior, survey, settings)
  size <- show_mixing(ours$value)
  if (size < 1000) {
    cat("  => The posterior has no ratio: its effective size is under 1,000 (MISSED)\n")
  } else if (settings$peer) {
    report$show_ratio("its time over secr's estimate", ours$seconds / theirs$seconds, NULL, 0.25)
  }
}

true_coefficients <- function(size) {
  log(c(D = simulated$sizes[[size]]$density, unlist(simulated$truth[c("lambda0", "sigma")])))
}

bench_large <- function(settings) {
  survey <- describe("L", simulated$simulate_survey("L"))
  truth <- true_coefficients("L")
  time_gannet("maximum likelihood", calls$gannet_estimate, survey, settings)
  ours <- time_gannet("model and one likelihood", calls$gannet_likelihood, survey, settings, truth)
  if (settings$peer) {
    theirs <- time_secr("one likelihood", calls$secr_likelihood, survey, settings, truth)
    # secr's fast path has another constant, which cancels in a difference. Its cut-off drops a
    # hazard near 1e-8 for each animal.
    other <- truth - 0.05
    gaps <- c(ours$value, calls$gannet_likelihood(survey, settings, other)()) -
      c(theirs$value, calls$secr_likelihood(survey, settings, other)())
    report$agree("change in log-likelihood", abs(diff(gaps)), 1e-3)
    report$show_ratio("secr's time over gannet's", theirs$seconds / ours$seconds)
  }
}

bench_covariates <- function(settings) {
  survey <- describe("S with covariates", simulated$simulate_survey("S", covariates = TRUE))
  formulas <- lapply(c("D ~ cover", "lambda0 ~ bk"), stats::as.formula, env = globalenv())
  compare_fits(survey, settings, formulas, at_least = 100)
}

bench_area <- function(settings) {
  runs <- lapply(c("M", "M10"), function(size) {
    survey <- describe(size, simulated$simulate_survey(size))
    time_gannet("maximum likelihood", calls$gannet_estimate, survey, settings)
  })
  report$show_ratio("time of M10 over M", runs[[2]]$seconds / runs[[1]]$seconds, at_most = 15)
  report$show_ratio("peak memory", runs[[2]]$peak_mb / runs[[1]]$peak_mb, at_most = 15)
  report$show_ratio("memory above the data", runs[[2]]$added_mb / runs[[1]]$added_mb, at_most = 15)
}

# The files' unit is taken to be a kilometre. All was searched once.
read_wolverine <- function(folder) {
  read <- function(name) utils::read.csv(file.path(folder, name))
  in_metres <- function(table) replace(table, c("x", "y"), 1000 * table[c("x", "y")])
  detectors <- in_metres(read("detectors.csv"))
  list(
    captures = cbind(read("detections.csv"), occasion = 1), detectors = detectors,
    effort = matrix(1, nrow(detectors)), cells = in_metres(read("habitat.csv.gz"))
  )
}

bench_wolverine <- function(settings) {
  folder <- file.path(Sys.getenv("GANNET_DATA_DIR"), "wolverine")
  if (!dir.exists(folder)) {
    return(cat("\nWolverine: skipped, because GANNET_DATA_DIR has no such folder\n"))
  }
  survey <- describe("Wolverine", read_wolverine(folder))
  run <- time_gannet("posterior", calls$gannet_posterior, survey, settings, "HN", runs = 1)
  show_mixing(run$value)
  draws <- posterior::as_draws_df(run$value)
  # Posterior means and 95% intervals of nimbleSCR's worked example.
  published <- c(N_realised = "390.5 (343 to 444)", sigma = "5856 (5380 to 6403)",
                 g0 = "0.0528 (0.0426 to 0.0639)")
  for (name in names(published)) {
    limits <- stats::quantile(draws[[name]], c(0.025, 0.975))
    cat(sprintf("  %-10s %.4g (%.4g to %.4g); published %s\n", name, mean(draws[[name]]),
                limits[1], limits[2], published[name]))
  }
  report$show_ratio("peak memory in GB", run$peak_mb / 1024, at_most = 2)
}

workloads <- list(
  S = bench_small, M = bench_medium, L = bench_large, covariates = bench_covariates,
  area = bench_area, wolverine = bench_wolverine
)
settings <- report$read_settings(names(workloads), NULL, "S", "secr")
timing$show_machine(c("gannet", settings$peers), settings$threads)
for (name in settings$workloads) {
  workloads[[name]](settings)
}
