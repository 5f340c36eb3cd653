#' @rdname check_fit
#' @export
check_fit.gannet_scr_fit <- function(fit, ..., replicates = 200, # nolint: object_name_linter.
                                     seed = fit$seed) {
  check_dots_unused(..., .aliases = c(nsim = "replicates"))
  statistics <- function(survey) {
    list(scalars = c(survey_statistics(survey), marks_statistics(survey)))
  }
  advice <- c(with_effect_advice(with_count_advice(scr_advice, fit$model), fit$model), marks_advice)
  if (has_signals(fit$model)) {
    statistics <- signal_statistics
    advice <- signal_advice
  }
  new_scr_check(fit, replicates, seed, statistics, advice, integral_checks(fit),
                rlang::current_env())
}

# The checks of the method of fitting, of the mesh, the population's `own`, and of `statistics`.
# That function gives a survey's `scalars`, and perhaps vectors of counts called `profiles`.
new_scr_check <- function(fit, replicates, seed, statistics, advice, own, call) {
  check_replicates(replicates, call)
  seed <- checked_seed(seed, call)
  predictive <- if (replicates > 0) {
    simulated <- with_seed(seed, {
      points <- replicate_points(fit, replicates)
      scalars <- replicate_statistics(fit$model, points, call)
      if (!is.null(scalars)) list(list(scalars = scalars)) else
        simulate_surveys(fit$model, points, call, statistics, may_thin = is.null(fit$model$open))
    })
    surveys <- c(list(statistics(fit$model$data)), simulated)
    # These matrices have a row for each survey, the real one first.
    scalars <- do.call(rbind, lapply(surveys, `[[`, "scalars"))
    profiles <- bind_pieces(lapply(surveys, `[[`, "profiles"))
    given <- if (is_cjs(fit$model)) c("animals seen", "new animals by session")
    usable <- is.finite(scalars[1, ]) & colSums(is.finite(scalars)) > 1 &
      !colnames(scalars) %in% given
    c(list(observed = scalars[1, usable], simulated = scalars[-1, usable, drop = FALSE]),
      if (length(profiles) > 0) list(profiles = profiles[!names(profiles) %in% given]))
  }
  new_check(c(
    if (fit$method == "ml") scr_ml_checks(fit) else scr_posterior_checks(fit),
    mesh_checks(fit, call), own, predictive_checks(predictive, advice),
    unname(Map(profile_check, names(predictive$profiles), predictive$profiles))
  ), predictive)
}

scr_ml_checks <- function(fit) {
  problems <- scr_ml_problems(fit)
  verdict <- scr_ml_verdict(fit)
  c(
    list(problem_row("convergence", problems, fit$optimiser$remaining_gain, verdict[1]),
         problem_row("identifiability", problems, length(fit$unfixed),
                     "The data fix every coefficient.")),
    if (length(fit$optimiser$maxima) > 1) {
      list(problem_row("maxima", problems, rival_maxima_gaps(fit)[1], verdict[length(verdict)]))
    }
  )
}

scr_posterior_checks <- function(fit) {
  problems <- scr_sampling_problems(fit, checking_limits)
  rivals <- rival_maxima_gaps(fit)
  prior_led <- prior_led_coefficients(fit)
  c(convergence_checks(fit, problems), list(
    problem_row("sampler", problems, fit$sampler$divergences %||% fit$sampler$largest_weight,
                sampler_line(fit)),
    check_row(
      "identifiability", length(prior_led) == 0, length(prior_led),
      if (length(prior_led) == 0) "The data narrow the prior of every coefficient." else
        sprintf("The data cannot fix %s, so the result rests on the prior.", listed(prior_led, 12)),
      "Remove or pool those terms, or make sure that their priors are well founded."
    )
  ), if (length(rivals) > 0) {
    list(check_row(
      "maxima", all(rivals >= 2), rivals[1],
      sprintf("The posterior has another mode, %s lower in log density.", signif(rivals[1], 2)),
      "Chains start at the highest and may miss it. Order the classes with priors, or use fewer."
    ))
  })
}

# Coefficients whose posterior is nearly as wide as their prior, or that only a prior tells apart.
prior_led_coefficients <- function(fit) {
  model <- fit$model
  names <- names(model$start)[is.na(model$spreads)]
  draws <- coefficient_draws(fit)[, names, drop = FALSE]
  widths <- vapply(model$priors[names], function(prior) {
    ends <- prior_quantile(prior, c(0.16, 0.84))
    # A prior that is cut short by its parameter's range has no simple width, and is passed over.
    suppressWarnings(diff(link_value(ends, prior$link))) / 2
  }, 0)
  known <- is.finite(widths)
  if (!any(known) || nrow(draws) < 20 * length(names)) {
    return(character())
  }
  parts <- symmetric_eigen(stats::cov(sweep(draws[, known, drop = FALSE], 2, widths[known], "/")))
  names[known][rowSums(parts$vectors[, parts$values > 0.64, drop = FALSE]^2) > 0.05]
}
