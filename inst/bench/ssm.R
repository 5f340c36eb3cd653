# Benchmarks of state-space filters and posteriors, beside pomp.
#
#   Rscript inst/bench/ssm.R [WORKLOAD...] [the options of all.R]
#
#   seal     the bootstrap filter, the default filter and the whole posterior, against pomp
#   linear   the guided filter against the bootstrap filter, on a linear Gaussian model
#   birds    the same, on a two-stage model of counts
#
# pomp's filter has one thread, so give --threads=1 for ratios against it. Efficiency is 1 over the
# product of a filter's seconds and the variance of its log-likelihood. --no-peer leaves out pomp,
# and --smoke runs one small fit. The exit status is 1 if two sides disagree, and then there is no
# ratio.

load_file <- function(name) {
  script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
  module <- new.env()
  sys.source(file.path(dirname(script), name), module)
  module
}

calls <- load_file("ssm-calls.R")
timing <- load_file("measure.R")
report <- load_file("report.R")

seal_point <- c(phi_pmax = 0.46, phi_a = 0.956, alpha = 0.9, rho = 5.4, psi = 150, omega = 1.7,
                "chi[IH]" = 3087, "chi[OH]" = 11760, "chi[OR]" = 17800, "chi[NS]" = 15000)

time_side <- function(package, label, prepare, ...) {
  timing$show_run(paste0(package, ", ", label), timing$measure(package, prepare, ...))
}

# Adds what a timed batch of filters says of one of them.
judged <- function(run) {
  values <- run$value
  run$seconds <- run$seconds / length(values)
  run$sd <- stats::sd(values)
  run$efficiency <- 1 / (run$sd^2 * run$seconds)
  run$log_mean <- max(values) + log(mean(exp(values - max(values))))
  cat(sprintf("    each of %d: %.3g s, SD %.3g, log of the mean %.3f, efficiency %.3g\n",
              length(values), run$seconds, run$sd, run$log_mean, run$efficiency))
  run
}

time_filters <- function(label, ...) {
  judged(time_side("gannet", label, calls$gannet_filters, ...))
}

# The log of a mean of few noisy estimates is low, by at most half their variance.
agree_on_likelihood <- function(a, b) {
  error <- sqrt(a$sd^2 / length(a$value) + b$sd^2 / length(b$value))
  report$agree("log of the mean likelihood", abs(a$log_mean - b$log_mean),
               signif(4 * error + max(a$sd, b$sd)^2 / 2, 2))
}

bench_seal <- function(settings) {
  counts <- gannet::case_study_data("seal")$data
  model <- gannet::grey_seal_model(counts)
  cat("\nGrey seals\n")
  plain <- time_filters("bootstrap, 65,536 joint", model, seal_point, 3, settings,
                        particles = 65536, filter = "bootstrap", blocks = "joint")
  default <- time_filters("default filter", model, seal_point, 60, settings)
  posterior <- time_side("gannet", "posterior", calls$gannet_posterior, model, settings)
  report$show_ratio("least bulk effective size", min(posterior$value$ess_bulk), 400)
  if (!settings$peer) {
    return(invisible())
  }
  time_pomp <- function(label, groups, ...) {
    judged(time_side("pomp", label, load_file("ssm-pomp.R")$pomp_seals, counts, seal_point, groups,
                     ..., runs = 1))
  }
  regions <- unique(counts$region)
  joint <- time_pomp("65,536 joint", list(regions), 65536, 8)
  agree_on_likelihood(plain, joint)
  agree_on_likelihood(default, joint)
  report$show_ratio("pomp's time over the bootstrap filter's", joint$seconds / plain$seconds, 5)
  report$show_ratio("the default's efficiency over pomp's", default$efficiency / joint$efficiency,
                    1e4)
  report$show_ratio("the posterior's time in pomp's passes", posterior$seconds / joint$seconds,
                    at_most = 5)
  cat("\nWithout the estimate of 2008, which pomp's separate filters cannot take\n")
  apart <- time_pomp("4,096 in each region", as.list(regions), 4096, 20)
  default <- time_filters("default filter", gannet::grey_seal_model(counts, survey = NULL),
                          seal_point, 60, settings)
  agree_on_likelihood(default, apart)
  report$show_ratio("the default's efficiency over pomp's", default$efficiency / apart$efficiency)
}

bench_guide <- function(title, model, plain_particles, runs, target, settings) {
  cat("\n", title, "\n", sep = "")
  point <- stats::coef(model)
  plain <- time_filters(paste("bootstrap,", plain_particles), model, point, runs, settings,
                        particles = plain_particles, filter = "bootstrap")
  guided <- time_filters("default filter", model, point, runs, settings)
  agree_on_likelihood(guided, plain)
  # An exact guide leaves only rounding, whose size says nothing.
  if (guided$sd < 1e-6) {
    cat("  The guided filter is exact, so its SD is counted as 0.001.\n")
    guided$efficiency <- 1e6 / guided$seconds
  }
  report$show_ratio("the guided efficiency over the bootstrap",
                    guided$efficiency / plain$efficiency,
                    target)
}

workloads <- list(
  seal = bench_seal,
  linear = function(settings) {
    bench_guide("Linear Gaussian", calls$linear_model(), 65536, 6, 100, settings)
  },
  birds = function(settings) bench_guide("Birds", calls$bird_model(), 1000, 400, 5, settings),
  smoke = function(settings) {
    time_side("gannet", "posterior of the birds", calls$gannet_posterior, calls$bird_model(),
              settings,
              draws = 300, runs = 1)
  }
)
settings <- report$read_settings(names(workloads), "smoke", "smoke", "pomp")
timing$show_machine(c("gannet", settings$peers), settings$threads)
for (name in settings$workloads) {
  workloads[[name]](settings)
}
