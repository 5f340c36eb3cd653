# Benchmarks of hurdles, classes, cover and imperfect detection.
#
#   Rscript inst/bench/families.R [WORKLOAD...] [the options of all.R]
#
#   birds, birds_spatial  spOccupancy's hbef2015, beside lfMsPGOcc() and sfMsPGOcc()
#   shore, kelp           gllvm's Skabbholmen and kelpforest, beside gllvm()
#   kelp_factors          the kelp with a level of rows, whose factors the pilot counts
#   shrubs                as one hurdle model of each kind. It needs GANNET_DATA_DIR
#   sweeps                the cost of a sweep beside a probit's, on simulated data
#   growth                how time and memory grow with rows, species and visits
#
# Set OPENBLAS_NUM_THREADS=1, since spOccupancy runs a chain on each core.

load_file <- function(name) {
  module <- new.env()
  here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
  sys.source(file.path(here, name), module)
  module
}

calls <- load_file("families-calls.R")
mixing <- load_file("jsdm-mixing.R")
timing <- load_file("measure.R")
report <- load_file("report.R")

time_default <- function(build, study, settings, label = "gannet, default fit") {
  ours <- timing$measure("gannet", calls$default_fit, build, study, settings, runs = 1)
  result <- timing$show_run(label, ours)$value
  worst <- mixing$worst_mixing(result)
  cat(sprintf("  %.0f sweeps in each chain\n", result$sweeps))
  report$show_ratio("largest R-hat", worst[["rhat"]], at_most = 1.02)
  report$show_ratio("least effective size", worst[["size"]], 200)
  ours
}

# The peer fixes the first species' loadings, so omega leaves that species out.
occupancy_sizes <- function(samples, chains) {
  levels <- list(list(lambda = samples$levels[[1]]$lambda[, , -1]))
  size <- function(draws) suppressWarnings(posterior::ess_bulk(matrix(draws, ncol = chains)))
  low <- function(draws) stats::quantile(apply(draws, 2:3, size), 0.05, names = FALSE)
  c(beta = low(samples$beta), alpha = low(samples$alpha),
    mixing$low_sizes(list(beta = samples$beta[, , -1], levels = levels), chains)["omega"])
}

bench_birds <- function(spatial, settings) {
  study <- calls$birds(spatial)
  ours <- time_default(calls$occupancy_model, study, settings)
  if (!settings$peer) {
    return(invisible())
  }
  theirs <- timing$measure("spOccupancy", calls$spoccupancy_fit, study, settings$threads, 20000,
                           runs = 1)
  timing$show_run("spOccupancy, 20,000 sweeps", theirs)
  for (type in c("presence", "detection")) {
    chances <- stats::predict(ours$value, type = type)
    gaps <- abs(chances$estimate - theirs$value[[type]])
    cat(sprintf("  The chance of %s differs by %.3f on average\n", type, mean(gaps)))
    report$agree(sprintf("median gap in the chance of %s, in SDs", type),
                 stats::median(gaps / chances$se), 1)
  }
  ratios <- occupancy_sizes(ours$value$samples, 4) / ours$seconds /
    (occupancy_sizes(theirs$value, settings$threads) / theirs$seconds)
  for (part in names(ratios)) {
    report$show_ratio(paste("effective draws per second over spOccupancy's,", part), ratios[[part]],
                      100)
  }
}

# gllvm's slopes of rare species run off to infinity, where gannet's are shrunk.
bench_cover <- function(study, settings) {
  ours <- time_default(calls$cover_model, study, settings)
  if (settings$peer && !is.null(study$peer)) {
    theirs <- timing$show_run("gllvm", timing$measure("gllvm", calls$gllvm_fit, study, runs = 1))
    common <- colSums(study$y > 0, na.rm = TRUE) >= 10
    slopes <- ours$value$samples$beta[, -1, common]
    gaps <- abs(colMeans(slopes) - theirs$value[, common]) / apply(slopes, 2:3, stats::sd)
    report$agree("median gap in the slopes, in SDs", stats::median(gaps), 1)
    report$show_ratio("correlation of the slopes",
                      stats::cor(c(colMeans(slopes)), c(theirs$value[, common])))
    report$show_ratio("gllvm's time over gannet's", theirs$seconds / ours$seconds, 1)
  }
}

bench_shrubs <- function(settings) {
  root <- Sys.getenv("GANNET_DATA_DIR")
  if (!dir.exists(root)) {
    return(cat("  shrubs: skipped, because GANNET_DATA_DIR is not set\n"))
  }
  for (family in c("hurdle_lognormal", "hurdle_negative_binomial")) {
    time_default(identity, calls$shrubs(root, family), settings, family)
  }
}

time_sweeps <- function(family, sweeps, ...) {
  timing$measure("gannet", calls$sweep_seconds, calls$simulated_model, family, list(...), sweeps,
                 runs = 1)
}

bench_sweeps <- function() {
  probit <- time_sweeps("probit", 1600, 2000, 50)$value
  cat(sprintf("  A probit sweep of 2,000 rows by 50 species takes %.2f ms\n", 1000 * probit))
  visits <- c(hurdle_lognormal = 1, ordinal = 1, visits = 3, hurdle_negative_binomial = 1,
              ordered_beta = 1)
  for (family in names(visits)) {
    report$show_ratio(paste(family, "over probit, for each cell and visit"), at_most = 4,
                      time_sweeps(family, 320, 2000, 50)$value / visits[[family]] / probit)
  }
}

bench_growth <- function() {
  size <- list(rows = 2000, species = 50, visits = 4)
  base <- do.call(time_sweeps, c(list("visits", 320), size))
  # Building the model leaves garbage, which would hide a small fit. So whole peaks are compared,
  # less that of a tiny model.
  idle <- time_sweeps("visits", 1, 64, 4, 2)$peak_mb
  for (side in names(size)) {
    run <- do.call(time_sweeps, c(list("visits", 160), replace(size, side, 4 * size[[side]])))
    report$show_ratio(sprintf("4 times the %s, time", side), run$value / base$value, at_most = 5)
    report$show_ratio(sprintf("4 times the %s, memory", side),
                      (run$peak_mb - idle) / (base$peak_mb - idle), at_most = 5)
  }
}

workloads <- list(
  birds = function(settings) bench_birds(FALSE, settings),
  birds_spatial = function(settings) bench_birds(TRUE, settings),
  shore = function(settings) bench_cover(calls$shore(), settings),
  kelp = function(settings) bench_cover(calls$kelp(0), settings),
  kelp_factors = function(settings) bench_cover(calls$kelp(NULL), settings),
  shrubs = bench_shrubs, sweeps = function(settings) bench_sweeps(),
  growth = function(settings) bench_growth(),
  smoke = function(settings) {
    timing$show_run("gannet, default fit", timing$measure(
      "gannet", calls$default_fit, identity, calls$simulated_model("visits", 60, 5), settings,
      runs = 1
    ))
  }
)

settings <- report$read_settings(names(workloads), "smoke", "smoke", c("spOccupancy", "gllvm"))
timing$show_machine(c("gannet", settings$peers), settings$threads)
for (name in settings$workloads) {
  cat("\n", name, "\n", sep = "")
  workloads[[name]](settings)
}
