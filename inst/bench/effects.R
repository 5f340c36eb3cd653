# Acoustic surveys beside secr, and a posterior with a field for each animal.
#
#   Rscript inst/bench/effects.R [ovenbirds] [microphones] [fields] [the options of all.R]
#
# ovenbirds    secr's songs at 4 microphones, by maximum likelihood
# microphones  simulated calls at 16, likewise
# fields       the default posterior of about 100 simulated animals at 100 detectors. Its yardstick
#              is secr's plain fit of size M, whose time is stored. scr.R measures that again
#
# --no-peer leaves out secr, and --smoke runs two small fits. The exit status is 1 if the two sides
# disagree, and then no ratio is printed.

load_file <- function(name) {
  script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
  module <- new.env()
  sys.source(file.path(dirname(script), name), module)
  module
}

timing <- load_file("measure.R")
report <- load_file("report.R")

secr_fit_of_m <- list(seconds = 59, where = "2 threads of the Xeon, on 2026-12-29")

# Each of these runs in a fresh process, and gives the call to time.
gannet_fit <- function(survey, mesh, arguments, method, settings) {
  function() {
    before <- proc.time()
    model <- do.call(gannet::scr_model, c(list(survey, mesh), arguments))
    result <- suppressWarnings(classes = "gannet_warning_mesh", gannet::fit(
      model, method, backend = settings$backend, seed = 1, threads = settings$threads,
      progress = FALSE
    ))
    list(estimate = stats::coef(result), se = sqrt(diag(stats::vcov(result))),
         rhat = result$diagnostics$rhat, size = result$diagnostics$ess_bulk,
         error = result$integral_error$shift, cpu = sum((proc.time() - before)[1:2]))
  }
}

secr_fit <- function(history, mask, start, settings) {
  function() {
    result <- secr::secr.fit(history, mask = mask, detectfn = 10, start = start, trace = FALSE,
                             ncores = settings$threads, biasLimit = NA)
    table <- stats::coef(result)
    list(estimate = stats::setNames(table$beta, rownames(table)), se = table$SE.beta)
  }
}

# secr needs starting values, and gannet finds its own.
compare_signals <- function(history, mask, start, settings) {
  ours <- timing$show_run("gannet", timing$measure(
    "gannet", gannet_fit, gannet::as_scr_data(history), gannet::as_scr_mesh(mask), list(), "ml",
    settings
  ))
  if (settings$peer) {
    theirs <- timing$measure("secr", secr_fit, history, mask, start, settings)
    timing$show_run("secr", theirs)
    report$agree_on_estimates(ours$value, theirs$value)
    report$show_ratio("secr over gannet", theirs$seconds / ours$seconds, at_least = 100)
  }
}

has_secr <- function(label) {
  found <- nzchar(system.file(package = "secr"))
  if (!found) cat(sprintf("\n%s: skipped, because secr is not installed\n", label))
  found
}

bench_ovenbirds <- function(settings) {
  if (has_secr("Ovenbirds")) {
    songs <- subset(getExportedValue("secr", "signalCH"), cutval = 52.5)
    cat("\nOvenbirds: 4 microphones, 60 songs, 4,096 cells\n")
    compare_signals(songs, secr::make.mask(secr::traps(songs), buffer = 200),
                    c(log(20), 80, log(0.1), log(2)), settings)
  }
}

distances <- function(from, to) {
  sqrt(outer(from$x, to$x, "-")^2 + outer(from$y, to$y, "-")^2)
}

square_array <- function(across, spacing) {
  line <- (seq_len(across) - 1) * spacing
  data.frame(detector = seq_len(across^2), expand.grid(x = line, y = line))
}

scattered <- function(size, detectors, margin) {
  lapply(detectors[c("x", "y")], function(v) stats::runif(size, min(v) - margin, max(v) + margin))
}

simulated_calls <- function(microphones, size) {
  set.seed(1)
  signals <- 75 - 0.3 * distances(scattered(size, microphones, 150), microphones)
  signals <- signals + stats::rnorm(length(signals), 0, 3)
  found <- which(signals > 50, arr.ind = TRUE)
  data.frame(session = 1, call = found[, 1], occasion = 1, detector = found[, 2],
             signal = signals[found])
}

bench_microphones <- function(settings) {
  if (has_secr("Microphones")) {
    microphones <- square_array(4, 50)
    traps <- secr::read.traps(data = microphones[c("x", "y")], detector = "signal")
    history <- secr::make.capthist(simulated_calls(microphones, 450), traps, cutval = 50)
    cat(sprintf("\nMicrophones: 16 of them, %d simulated calls, 4,096 cells\n", nrow(history)))
    compare_signals(history, secr::make.mask(traps, buffer = 130),
                    c(log(20), 80, log(0.25), log(4)), settings)
  }
}

# Size S of scr.R, with an exponential field of SD 1 and a range of 1,000 m.
simulated_fields <- function(across, size) {
  set.seed(1)
  detectors <- square_array(across, 1000)
  field <- matrix(stats::rnorm(size * across^2), size) %*%
    chol(exp(-distances(detectors, detectors) / 1000))
  squares <- distances(scattered(size, detectors, 3000), detectors)^2
  hazards <- array(0.12 * exp(field - 0.5 - squares / (2 * 700^2)), c(dim(field), 5))
  found <- which(stats::rexp(length(hazards)) < hazards, arr.ind = TRUE)
  gannet::scr_data(data.frame(animal = found[, 1], detector = found[, 2], occasion = found[, 3]),
                   detectors, "proximity", occasions = 5)
}

time_fields <- function(survey, method, settings) {
  run <- timing$show_run(paste("gannet,", method), timing$measure(
    "gannet", gannet_fit, survey, gannet::scr_mesh(survey, buffer = 3000, spacing = 450),
    list(detectfn = "HHN", field = "exponential"), method, settings, runs = 1
  ))
  cat(sprintf("    %.3g s of processor time; the integral errs by %.2g SE\n", run$value$cpu,
              run$value$error))
  run
}

bench_fields <- function(settings) {
  survey <- simulated_fields(10, 290)
  cat(sprintf("\nFields: 100 detectors, %d simulated animals seen\n", summary(survey)$animals))
  time_fields(survey, "ml", settings)
  ours <- time_fields(survey, "posterior", settings)
  report$show_ratio("largest R-hat", max(ours$value$rhat), at_most = 1.01)
  report$show_ratio("least effective size", min(ours$value$size), at_least = 400)
  report$show_ratio("peak memory, in MB", ours$peak_mb, at_most = 1000)
  cat(sprintf("  secr's plain fit of M took %g s, on %s\n", secr_fit_of_m$seconds,
              secr_fit_of_m$where))
  report$show_ratio("the posterior over that", ours$seconds / secr_fit_of_m$seconds, at_most = 1)
}

bench_smoke <- function(settings) {
  cat("\nSmoke: 4 microphones, and 16 detectors with fields, simulated\n")
  microphones <- square_array(2, 50)
  survey <- gannet::scr_data(simulated_calls(microphones, 200), microphones, "signal",
                             threshold = 50, crs = NA)
  timing$show_run("gannet, signals", timing$measure(
    "gannet", gannet_fit, survey, gannet::scr_mesh(survey, 130, 8), list(), "ml", settings, runs = 1
  ))
  time_fields(simulated_fields(4, 200), "ml", settings)
}

workloads <- list(ovenbirds = bench_ovenbirds, microphones = bench_microphones,
                  fields = bench_fields, smoke = bench_smoke)
settings <- report$read_settings(names(workloads), "smoke", "smoke", "secr")
timing$show_machine(c("gannet", settings$peers), settings$threads)
for (name in settings$workloads) {
  workloads[[name]](settings)
}
