# Small workloads that spend their time in the hot kernels, for tools/profile-kernels. All data but
# the seal counts are simulated.
#
#   Rscript inst/bench/kernels.R WORKLOAD REPEATS|count
#
# With `count` the work runs once, with callgrind counting.

here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
load_file <- function(name) {
  module <- new.env()
  sys.source(file.path(here, name), module)
  module
}

gradients <- function(model, count) {
  points <- t(model$start)[rep(1, count), , drop = FALSE]
  function() gannet::log_likelihood(model, points, "cpu", 1, gradient = TRUE)
}

closed_model <- function(detectfn, ...) {
  survey <- load_file("scr-simulate.R")$simulate_survey(...)
  inputs <- load_file("scr-calls.R")$gannet_inputs(survey)
  gannet::scr_model(inputs$data, inputs$mesh, detectfn)
}

workloads <- list(
  closed = function() gradients(closed_model("HHN", "M"), 8),
  hazard_rate = function() gradients(closed_model("HHR", "S"), 2),
  movement = function() {
    study <- load_file("open-simulate.R")$simulate_study(200, 4, move = 500)
    survey <- gannet::scr_data(study$captures, study$detectors, "proximity", study$effort)
    gradients(gannet::scr_open_model(survey, gannet::as_scr_mesh(study$cells),
                                     intervals = study$intervals, recruitment = "b",
                                     movement = "diffusion"), 2)
  },
  community = function() {
    study <- load_file("jsdm-studies.R")$simulated(512, 120)
    model <- load_file("jsdm-calls.R")$gannet_model(study)
    function() {
      suppressWarnings(gannet::fit(model, chains = 1, warmup = 150, draws = 1, thin = 1,
                                   backend = "cpu", threads = 1, seed = 1, progress = FALSE))
    }
  },
  seals = function() {
    model <- gannet::grey_seal_model(gannet::case_study_data("seal")$data)
    function() {
      gannet::log_likelihood(model, stats::coef(model), "cpu", 1, seed = 1, particles = 2048,
                             filter = "bootstrap")
    }
  }
)

arguments <- commandArgs(trailingOnly = TRUE)
options(gannet.instruction_set = "avx2")
work <- workloads[[match.arg(arguments[1], names(workloads))]]()
if (arguments[2] == "count") {
  system2("callgrind_control", c("--instr=on", Sys.getpid()), stdout = FALSE, stderr = FALSE)
}
for (i in seq_len(if (arguments[2] == "count") 1 else as.integer(arguments[2]))) {
  work()
}
