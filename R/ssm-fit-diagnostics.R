# What is wrong with a state-space fit.

ssm_problems <- function(fit, limits = warning_limits) {
  sampler <- fit$sampler
  found_problems(convergence_problems(fit, limits, "Raise `thin` and `warmup`, or `draws`."), list(
    sampler = failure_problem(fit, ssm_remedy) %||%
      weight_problem(fit, 100, "Raise `particles`, or give `sampler = \"random_walk\"`."),
    filter = if (fit$filter$variance > 3) c(
      paste(ssm_filter_line(fit), "Chains stick when it is so noisy."),
      "Raise `particles`, or look for an outlier with `plot(fit, type = \"filter\")`."
    ),
    arithmetic = if (sampler$undefined >= 0.01) undefined_problem(fit$model, sampler$undefined_at)
  ))
}

filter_name <- function(fit) {
  if (fit$filter$guided) "guided" else "bootstrap"
}

ssm_filter_line <- function(fit) {
  sprintf("The %s filter, with %s%s, has a log-likelihood SD of %.2f.", filter_name(fit),
          counted(fit$filter$particles, "particle"),
          if (ncol(fit$filter$effective_size) > 1) " in each block" else "",
          sqrt(fit$filter$variance))
}

ssm_verdict <- function(fit) {
  verdict_lines(c(sampler_line(fit), ssm_filter_line(fit), convergence_line(fit)),
                ssm_problems(fit))
}
