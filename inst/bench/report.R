# What the benchmarks share: their arguments, their checks of agreement, and their verdicts.

agree <- function(what, gap, bound) {
  cat(sprintf("  Agreement, %s: %.2g (at most %g)\n", what, gap, bound))
  # The largest of no gaps is -Inf.
  if (!isTRUE(gap <= bound && gap > -Inf)) {
    stop("The two sides disagree, so there is no ratio.", call. = FALSE)
  }
}

# secr differentiates numerically, which leaves this much in its estimates and standard errors.
agree_on_estimates <- function(ours, theirs) {
  stopifnot(identical(names(ours$estimate), names(theirs$estimate)))
  gap <- abs(ours$estimate - theirs$estimate) / theirs$se
  agree("estimates, in standard errors", max(gap), 0.02)
  agree("standard errors, relative", max(abs(ours$se / theirs$se - 1)), 0.01)
}

show_ratio <- function(what, ratio, at_least = NULL, at_most = NULL) {
  target <- c(sprintf("at least %g", at_least), sprintf("at most %g", at_most))
  met <- if (isTRUE(all(ratio >= at_least, ratio <= at_most))) "met" else "MISSED"
  cat(sprintf("  => %s: %.4g%s\n", what, ratio,
              if (length(target) > 0) sprintf(" (target %s: %s)", target, met) else ""))
}

# Workloads that are `on_request` run only when named, and `smoke` is the one for --smoke.
read_settings <- function(workloads, on_request, smoke, peers) {
  arguments <- commandArgs(trailingOnly = TRUE)
  flag <- arguments %in% c("--smoke", "--no-peer", "--processor-time") |
    grepl("^--(threads=[1-9][0-9]*|backend=(cpu|cuda)|instructions=.+)$", arguments)
  unknown <- setdiff(arguments[!flag], workloads)
  if (length(unknown) > 0) {
    stop("Unknown argument ", unknown[1], ". The top of the script lists them.", call. = FALSE)
  }
  option <- function(name, default) {
    given <- sub(".*=", "", arguments[startsWith(arguments, paste0("--", name, "="))])
    if (length(given) > 0) given[1] else default
  }
  options(gannet.instruction_set = option("instructions", NULL),
          bench.processor_time = "--processor-time" %in% arguments)
  chosen <- if (any(!flag)) arguments[!flag] else setdiff(workloads, on_request)
  peer <- !any(c("--smoke", "--no-peer") %in% arguments)
  for (name in setdiff(peers[peer], rownames(utils::installed.packages()))) {
    stop(name, " is not installed. Install it, or give --no-peer.", call. = FALSE)
  }
  list(
    workloads = if ("--smoke" %in% arguments) smoke else chosen, peer = peer, peers = peers[peer],
    backend = option("backend", "cpu"),
    threads = as.integer(option("threads", parallel::detectCores()))
  )
}
