# Benchmarks on real communities: the time to a converged default fit, and efficiency beside peers.
#
#   Rscript inst/bench/communities.R [WORKLOAD...] [the options of all.R]
#
#   spiders, spiders_nb, microbes, mites
#                data of the gllvm and vegan packages
#   shrubs, zooplankton, mosquitoes, reef_fish, fungi, plants
#                these need GANNET_DATA_DIR
#
# Each name times the default fit, and gllvm's or jSDM's where it has the model. A name with
# "_hmsc" after it compares efficiency with Hmsc's under its conventions, as jsdm.R does for the
# fungi and plants. Set OPENBLAS_NUM_THREADS=1, since Hmsc and jSDM run a chain on each core.

load_file <- function(name) {
  module <- new.env()
  here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
  sys.source(file.path(here, name), module)
  module
}

studies <- load_file("jsdm-studies.R")
calls <- load_file("jsdm-calls.R")
hmsc <- load_file("jsdm-hmsc.R")
mixing <- load_file("jsdm-mixing.R")
timing <- load_file("measure.R")
report <- load_file("report.R")
root <- Sys.getenv("GANNET_DATA_DIR")

packaged <- list(spiders = function(root) studies$spiders("poisson"),
                 spiders_nb = function(root) studies$spiders("negative_binomial"),
                 microbes = studies$microbes, mites = studies$mites)
makers <- c(packaged, list(
  shrubs = function(root) studies$published(root, "shrubs"),
  zooplankton = function(root) studies$published(root, "zooplankton"),
  mosquitoes = studies$mosquitoes, reef_fish = studies$reef_fish, fungi = studies$fungi,
  plants = studies$plants
))

# The sweeps of each of Hmsc's 2 chains, half of them warm-up. Short runs flatter it.
hmsc_sweeps <- c(spiders = 2000, microbes = 400, shrubs = 1000, zooplankton = 400,
                 mosquitoes = 1000, reef_fish = 200)

# NULL if its data are not at hand.
open_study <- function(name, title) {
  if (!name %in% names(packaged) && !dir.exists(root)) {
    return(cat("\n", title, ": skipped, because GANNET_DATA_DIR is not set\n", sep = ""))
  }
  study <- makers[[name]](root)
  cat(sprintf("\n%s: %d rows, %d species\n", title, nrow(study$y), ncol(study$y)))
  study
}

show_efficiency <- function(peer, ours, theirs) {
  ratios <- mixing$low_sizes(ours$value$samples, ours$value$settings$chains) / ours$seconds /
    (mixing$low_sizes(theirs$value, 2) / theirs$seconds)
  for (part in names(ratios)) {
    report$show_ratio(sprintf("effective draws per second over %s's, %s", peer, part),
                      ratios[[part]], 100)
  }
}

# The peers' short runs have not converged, or their priors differ, so they agree only loosely.
agree_on_betas <- function(ours, theirs) {
  betas <- mixing$some_betas(ours$value$samples)
  gaps <- abs(betas$mean - mixing$some_betas(theirs$value)$mean) / betas$sd
  report$agree("median gap in beta, in SDs", stats::median(gaps), 1)
}

beside_gllvm <- function(study, ours) {
  theirs <- timing$show_run("gllvm", timing$measure("gllvm", calls$gllvm_fit, study, runs = 1))
  slopes <- ours$value$samples$beta[, -1, , drop = FALSE]
  gaps <- abs(colMeans(slopes) - theirs$value) / apply(slopes, 2:3, stats::sd)
  report$agree("median gap in the slopes, in SDs", stats::median(gaps), 1)
  report$show_ratio("gllvm's time over gannet's", theirs$seconds / ours$seconds, 1)
}

bench_default <- function(name, settings) {
  study <- open_study(name, name)
  if (is.null(study)) {
    return(invisible())
  }
  runs <- if (length(study$y) < 3000) 3 else 1
  ours <- timing$measure("gannet", calls$gannet_fit, study, settings, "gannet", runs = runs)
  result <- timing$show_run("gannet, default fit", ours)$value
  cat(sprintf("  %s factors, and %.0f sweeps in each chain\n",
              paste(lapply(result$model$levels, `[[`, "factors"), collapse = " and "),
              result$sweeps))
  worst <- mixing$worst_mixing(result)
  report$show_ratio("largest R-hat", worst[["rhat"]], at_most = 1.02)
  report$show_ratio("least effective size", worst[["size"]], 200)
  if (settings$peer && name == "mites") {
    theirs <- timing$show_run("jSDM", timing$measure("jSDM", calls$jsdm_package_fit, study))
    agree_on_betas(ours, theirs)
    show_efficiency("jSDM", ours, theirs)
  } else if (settings$peer && name %in% names(packaged)) {
    beside_gllvm(study, ours)
  }
}

# Hmsc has no negative binomial, and takes degrees as planar. It gets the pilot's factors.
bench_hmsc <- function(name, settings) {
  study <- if (settings$peer) open_study(name, paste(name, "beside Hmsc"))
  if (is.null(study)) {
    return(invisible())
  }
  study$family <- sub("negative_binomial", "lognormal_poisson", study$family)
  study$levels <- lapply(study$levels, function(level) {
    replace(level, "lonlat", list(if (!is.null(level$coords)) FALSE))
  })
  ours <- timing$measure("gannet", calls$gannet_fit, study, settings, "hmsc", chains = 2,
                         warmup = 500, thin = 2, runs = 1)
  levels <- timing$show_run("gannet, 2 chains of 2,500", ours)$value$model$levels
  study$levels <- Map(function(given, own) replace(given, "factors", own$factors), study$levels,
                      levels)
  theirs <- timing$measure("Hmsc", calls$hmsc_mixing, study, hmsc, hmsc_sweeps[[name]], runs = 1)
  timing$show_run(sprintf("Hmsc, 2 chains of %.0f", hmsc_sweeps[[name]]), theirs)
  agree_on_betas(ours, theirs)
  show_efficiency("Hmsc", ours, theirs)
}

bench_smoke <- function(settings) {
  study <- studies$simulated(100, 8, 1)
  run <- timing$measure("gannet", calls$gannet_fit, study, settings, "gannet", runs = 1)
  timing$show_run("Smoke, default fit", run)
}

compared <- paste0(names(hmsc_sweeps), "_hmsc")
settings <- report$read_settings(c(names(makers), compared, "smoke"), "smoke", "smoke",
                                 c("Hmsc", "gllvm", "jSDM"))
timing$show_machine(c("gannet", settings$peers), settings$threads)
for (name in settings$workloads) {
  if (name == "smoke") {
    bench_smoke(settings)
  } else if (name %in% compared) {
    bench_hmsc(sub("_hmsc$", "", name), settings)
  } else {
    bench_default(name, settings)
  }
}
