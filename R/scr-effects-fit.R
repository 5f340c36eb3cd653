# Measuring the integral over the animals' effects, and refining it until a fit stands still.

# In standard errors: what a fit aims at, and what it warns of. Then the aim for a log-likelihood.
integral_limits <- c(shift = 0.2, warning = 0.3, log_likelihood = 0.25)

# What a finer integral adds to the log-likelihood at these `points`, and to its gradient.
integral_gaps <- function(run, points, gradient) {
  specification <- replace(run$specification, "tolerance", scr_tolerance(run$model, !gradient))
  finer <- replace(specification, "effects", list(core_effects(run$model, finer = TRUE)))
  both <- lapply(list(specification, finer), function(own) {
    call_core(cpp_evaluate(own, run$backend, points, gradient, report),
              if (run$progress) "Testing the integral", run$call)
  })
  list(value = both[[2]]$value - both[[1]]$value,
       gradient = if (gradient) both[[2]]$gradient - both[[1]]$gradient)
}

# The `shift` is the length of a Newton step, so no estimate moves by more standard errors.
estimate_integral_error <- function(run, estimate) {
  gaps <- integral_gaps(run, rbind(estimate$coefficients), TRUE)
  list(shift = sqrt(sum((gaps$gradient %times% estimate$covariance_root)^2)),
       log_likelihood = abs(gaps$value) * grouping_factor(run))
}

# No posterior mean moves by more SDs than the SD of the gap, to first order.
posterior_integral_error <- function(run, points) {
  gaps <- integral_gaps(run, points, FALSE)$value
  gaps <- gaps[is.finite(gaps)]
  list(shift = if (length(gaps) > 1) stats::sd(gaps) else 0)
}

# The run at a resolution that should do, or NULL if its own does or is the highest.
finer_run <- function(run, error, method) {
  excess <- max(unlist(error) / integral_limits[names(error)])
  resolution <- effect_resolution(run$model)
  if (!isTRUE(excess > 1) || resolution == most_resolution) {
    return(NULL)
  }
  # A field's error falls as the root of its draws, and the trapezium rule's far faster.
  steps <- if (has_field(run$model)) min(ceiling(2 * log2(1.2 * excess)), 3) else 1
  at_resolution(run, min(resolution + steps, most_resolution), method)
}

at_resolution <- function(run, resolution, method) {
  if (resolution == effect_resolution(run$model)) {
    return(run)
  }
  model <- run$model
  model$arguments$resolution <- resolution
  on_model(run, model, method)
}

# Takes a maximum-likelihood fit whose mesh is settled.
with_settled_integral <- function(result, run) {
  if (!has_effects(run$model)) {
    return(result)
  }
  run <- on_model(run, result$model, "ml")
  repeat {
    error <- estimate_integral_error(run, result)
    run <- finer_run(run, error, "ml")
    if (is.null(run)) {
      return(replace(result, "integral_error", list(error)))
    }
    run$last_mode <- if (length(result$unfixed) == 0) result$coefficients
    result <- replace(new_scr_fit(run, "ml", scr_fit_ml(run)), "mesh_errors", result["mesh_errors"])
  }
}

# A posterior's resolution is chosen round its mode, which the journal then has at that resolution.
with_settled_resolution <- function(run) {
  if (!has_effects(run$model)) {
    return(run)
  }
  settle <- function(run) {
    mode <- remembered(run, "mode", scr_find_mode(run, with_priors = TRUE))
    repeat {
      estimate <- mode_estimate(run$model, mode)
      root <- estimate$covariance_root
      steps <- with_seed(1, matrix(stats::rnorm(6 * ncol(root)), ncol(root), 6))
      points <- t(root %times% cbind(steps, -steps) + estimate$coefficients)
      finer <- finer_run(run, posterior_integral_error(run, points), "posterior")
      if (is.null(finer)) {
        note_stage(run$journal, "mode", mode)
        return(effect_resolution(run$model))
      }
      run <- replace(finer, "last_mode", list(estimate$coefficients))
      mode <- scr_find_mode(run, with_priors = TRUE)
    }
  }
  at_resolution(run, remembered(run, "resolution", settle(run)), "posterior")
}

with_posterior_integral_error <- function(result, run) {
  if (has_effects(result$model)) {
    result$integral_error <- posterior_integral_error(run, fit_points(result, 16))
  }
  result
}

integral_finding <- function(fit) {
  error <- fit$integral_error
  if (!is.null(error)) {
    rounded <- function(x) as_labels(signif(max(x, 0.001), 1))
    paste0("The integral over the animals' effects, at `resolution = ",
           effect_resolution(fit$model), "`, errs by about ", rounded(error$shift),
           " SE or less in the estimates",
           sprintf(", and %s in the log-likelihood", vapply(error$log_likelihood, rounded, "")),
           ".")
  }
}

integral_problems <- function(fit) {
  if (isTRUE(fit$integral_error$shift > integral_limits[["warning"]])) {
    resolution <- effect_resolution(fit$model)
    list(integral = c(
      sprintf("A finer integral over the animals' effects could move the estimates by %s SE.",
              signif(fit$integral_error$shift, 2)),
      if (resolution < most_resolution) {
        sprintf("Build the model with `resolution = %d`.", min(resolution + 2, most_resolution))
      } else {
        "Thin the detections of the busiest animals, with longer occasions and `\"proximity\"`."
      }
    ))
  }
}

integral_checks <- function(fit) {
  if (!is.null(fit$integral_error)) {
    list(problem_row("integral", integral_problems(fit), fit$integral_error$shift,
                     integral_finding(fit)))
  }
}
