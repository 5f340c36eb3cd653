# Telemetry and mark-resight by maximum likelihood, beside secr.
#
#   Rscript inst/bench/marks.R [telemetry] [sightings] [marking] [bias] [the options of all.R]
#
# secr simulates the surveys, so it is needed even with --no-peer. Agreement is checked with
# `naive_fixes = TRUE` and `overdispersion = 1`, which are secr's likelihoods, and the time is that
# of gannet's defaults. secr's time is one fit, without the simulations and the second fit by which
# it would allow for overdispersion. With marking occasions the likelihoods differ, so `marking`
# gives times and no ratio. `bias`, which runs only when named, shows which is right.

load_file <- function(name) {
  script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
  module <- new.env()
  sys.source(file.path(dirname(script), name), module)
  module
}

timing <- load_file("measure.R")
report <- load_file("report.R")

# Each of these runs in a fresh process, and gives the call to time.
gannet_fit <- function(survey, mesh, detectfn, settings, ...) {
  function() {
    model <- suppressMessages(gannet::scr_model(survey, mesh, detectfn, ...))
    result <- suppressWarnings(gannet::fit(model, "ml", backend = settings$backend,
                                           threads = settings$threads, progress = FALSE))
    list(estimate = stats::coef(result), se = sqrt(diag(stats::vcov(result))))
  }
}

secr_fit <- function(history, mask, detectfn, settings, ...) {
  function() {
    result <- secr::secr.fit(history, mask = mask, detectfn = detectfn, trace = FALSE,
                             verify = FALSE, ncores = settings$threads, ...)
    table <- stats::coef(result)
    list(estimate = stats::setNames(table$beta, rownames(table)), se = table$SE.beta)
  }
}

# `as_secr` has the arguments that give secr's likelihood, if there are any. `...` is for secr.
compare <- function(history, mask, detectfn, settings, as_secr, ...) {
  inputs <- suppressMessages(list(gannet::as_scr_data(history), gannet::as_scr_mesh(mask)))
  ours <- timing$show_run("gannet, maximum likelihood", timing$measure(
    "gannet", gannet_fit, inputs[[1]], inputs[[2]], detectfn, settings
  ))
  if (!settings$peer) {
    return(invisible())
  }
  theirs <- timing$show_run("secr", timing$measure("secr", secr_fit, history, mask, detectfn,
                                                   settings, ..., runs = 1))
  if (is.null(as_secr)) {
    return(cat(sprintf("  Density per hectare: gannet %.2f, secr %.2f\n",
                       exp(ours$value$estimate[["D"]]), exp(theirs$value$estimate[["D"]]))))
  }
  alike <- do.call(gannet_fit, c(inputs, list(detectfn, settings), as_secr))()
  report$agree_on_estimates(alike, theirs$value)
  report$show_ratio("secr over gannet", theirs$seconds / ours$seconds, at_least = 100)
}

bench_telemetry <- function(settings) {
  traps <- secr::make.grid(8, 8, spacing = 30, detector = "proximity")
  animals <- secr::sim.popn(traps, D = 5, buffer = 100, seed = 1, covariates = NULL)
  draw <- function(traps, animals, lambda0, ...) {
    secr::sim.capthist(traps, animals, "HHN", list(lambda0 = lambda0, sigma = 25), ...,
                       renumber = FALSE)
  }
  caught <- draw(traps, animals, 0.1, seed = 2)
  fixes <- draw(secr::make.telemetry(), subset(animals, 1:12), 1, noccasions = 30, seed = 3)
  history <- secr::addTelemetry(caught, fixes, "concurrent", verify = FALSE)
  mask <- secr::make.mask(traps, buffer = 100, nx = 32)
  cat("\nTelemetry: 64 detectors, 1,024 cells, 12 concurrent collars with about 30 fixes each\n")
  compare(history, mask, "HHN", settings, list(naive_fixes = TRUE))
}

bench_sightings <- function(settings) {
  traps <- secr::make.grid(8, 8, spacing = 30, detector = "count")
  secr::markocc(traps) <- rep(0, 5)
  set.seed(1)
  history <- secr::sim.resight(traps, popn = list(D = 8), detectfn = "HHN", pID = 0.7,
                               detectpar = list(lambda0 = 0.2, sigma = 25), unsighted = TRUE)
  cat("\nSightings: 64 count detectors, 1,024 cells, 5 occasions, counted marks\n")
  compare(history, secr::make.mask(traps, buffer = 100, nx = 32), "HHN", settings,
          list(overdispersion = 1))
}

bench_marking <- function(settings) {
  path <- function(name) system.file("extdata", name, package = "secr")
  history <- secr::read.capthist(path("MRCHcapt.txt"), path("MRCHtrap.txt"), verify = FALSE,
                                 detector = c("multi", rep("proximity", 4)),
                                 markocc = c(1, 0, 0, 0, 0))
  history <- secr::addSightings(history, path("Tu.txt"), path("Tm.txt"), verify = FALSE)
  mask <- secr::make.mask(secr::traps(history), buffer = 100, nx = 32, type = "trapbuffer")
  cat("\nMarking: secr's MRCH, one marking and four sighting occasions\n")
  compare(history, mask, "HN", settings, NULL, model = list(g0 ~ ts))
}

bench_bias <- function(settings) {
  traps <- secr::make.grid(6, 6, spacing = 30, detector = "proximity")
  secr::markocc(traps) <- c(1, 0, 0, 0, 0)
  mask <- secr::make.mask(traps, buffer = 100, nx = 18, type = "trapbuffer")
  cat("\nBias: 20 surveys from secr's sim.resight(), with 30 animals per hectare\n")
  densities <- vapply(1:20, function(seed) {
    set.seed(seed)
    history <- secr::sim.resight(traps, popn = list(D = 30), pID = 0.7,
                                 detectpar = list(g0 = 0.1, sigma = 25))
    ours <- gannet_fit(suppressMessages(gannet::as_scr_data(history)), gannet::as_scr_mesh(mask),
                       "HN", settings, list(g0 ~ 1))()
    theirs <- secr_fit(history, mask, "HN", settings, start = unname(ours$estimate))()
    exp(c(gannet = ours$estimate[["D"]], secr = theirs$estimate[["D"]]))
  }, numeric(2))
  cat(sprintf("  %-7s mean %.1f (SE %.1f)\n", rownames(densities), rowMeans(densities),
              apply(densities, 1, stats::sd) / sqrt(ncol(densities))), sep = "")
}

bench_smoke <- function(settings) {
  cameras <- data.frame(detector = 1:25, expand.grid(x = 0:4 * 40, y = 0:4 * 40))
  none <- data.frame(animal = character(), occasion = integer(), detector = character())
  plan <- gannet::scr_data(none, cameras, "count", occasions = 4, crs = NA, marking = 1,
                           unmarked = matrix(0, 25, 4))
  mesh <- gannet::scr_mesh(plan, 100, 20)
  truth <- c(D = 3, lambda0 = -1, lambda0.tssighting = -0.5, sigma = 3.2)
  survey <- stats::simulate(gannet::scr_model(plan, mesh), seed = 1, parameters = truth)[[1]]
  cat("\nSmoke: 25 cameras with sighting occasions, simulated\n")
  timing$show_run("gannet, maximum likelihood",
                  timing$measure("gannet", gannet_fit, survey, mesh, "HHN", settings, runs = 1))
}

workloads <- list(telemetry = bench_telemetry, sightings = bench_sightings, marking = bench_marking,
                  bias = bench_bias, smoke = bench_smoke)
settings <- report$read_settings(names(workloads), c("bias", "smoke"), "smoke", "secr")
timing$show_machine(c("gannet", settings$peers), settings$threads)
for (name in settings$workloads) {
  if (name == "smoke" || nzchar(system.file(package = "secr"))) {
    workloads[[name]](settings)
  } else {
    cat(sprintf("\n%s: skipped, because secr is not installed\n", name))
  }
}
