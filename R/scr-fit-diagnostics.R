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
  c(problems, mesh_problems(fit), integral_problems(fit), group_problems(fit))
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
  notes <- c(chosen_mesh_line(fit$model), integral_finding(fit), independent_calls_line(fit))
  verdict_lines(c(lines, notes), scr_problems(fit))
}
