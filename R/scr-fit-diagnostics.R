# What is wrong with a capture-recapture fit.

# The abundances follow from the coefficients, so they are reported and not judged.
with_scr_diagnostics <- function(fit, threads) {
  variables <- grep("^(beta\\[|sd\\[|N_expected$|N_realised$)", dimnames(fit$draws)[[3]],
                    value = TRUE)
  fit$diagnostics <- diagnostics_table(flat_draws(fit, variables), variables, ncol(fit$draws),
                                       threads, judged = !startsWith(variables, "N_"))
  fit
}

scr_problems <- function(fit) {
  problems <- if (fit$method == "ml") scr_ml_problems(fit) else
    scr_sampling_problems(fit, warning_limits)
  # Unlike buffer_check(), this test is cheap enough to follow every fit.
  buffer <- min(vapply(fit$model$mesh$sessions, `[[`, 0, "buffer"))
  is_narrow <- !is.na(buffer) && is.null(fit$model$arguments$distance) &&
    buffer < max(detection_ranges(fit, 0.02))
  c(problems, if (is_narrow) list(buffer = c(
    sprintf("The buffer of %s m is only %.1f sigma, so %s.", with_commas(buffer),
            buffer / max(fitted_sigmas(fit)),
            if (is_cjs(fit$model)) "sigma may be biased" else "density may be too high"),
    "Unless the habitat ends there, widen it. `check_fit()` proposes a width."
  )))
}

scr_sampling_problems <- function(fit, limits) {
  sampler <- fit$sampler
  longer <- if (sampler$name == "nuts") "Raise `draws` and `warmup`." else
    "Raise `draws`, or give `sampler = \"nuts\"`."
  diverged <- if (isTRUE(sampler$divergences > 0)) c(
    sprintf("%s diverged, so part of the posterior may be missed.",
            counted(sampler$divergences, "transition")),
    "Give `target_acceptance = 0.99`, or narrower priors."
  )
  found_problems(convergence_problems(fit, limits, longer), list(
    sampler = failure_problem(fit, scr_remedy) %||% diverged %||%
      weight_problem(fit, 20, "Give `sampler = \"nuts\"`.")
  ))
}

scr_verdict <- function(fit) {
  lines <- if (fit$method == "posterior") {
    c(sampler_line(fit), convergence_line(fit))
  } else {
    c(sprintf("Log-likelihood %.3f; AIC %.2f.", fit$log_likelihood, stats::AIC(fit)),
      scr_ml_verdict(fit))
  }
  verdict_lines(lines, scr_problems(fit))
}
