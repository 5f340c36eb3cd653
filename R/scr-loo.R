#' Compare posteriors by leave-one-out cross-validation
#'
#' Estimates how well a posterior predicts each animal's history, by Pareto-smoothed importance
#' sampling. Compare the results with `loo::loo_compare()`.
#'
#' The unit is the animal, given that it was seen. That leaves out the number of animals seen, so it
#' cannot tell apart models that differ only in how density varies between sessions or groups. With
#' `hcov`, an animal's known class is part of what is predicted.
#'
#' It leaves out counts of [unmarked and unidentified sightings][collars_and_sightings]. In an
#' [acoustic survey][acoustic_surveys] the unit is the call.
#'
#' At [single-catch traps][single_catch], the other animals compete with the one that is predicted.
#'
#' In an open population the unit is an animal's history over all sessions. A Cormack-Jolly-Seber
#' model predicts what follows the first session in which the animal was seen, so it cannot be
#' compared with a Jolly-Seber model. It leaves out animals of unknown class that could not have
#' been seen again.
#'
#' @inheritParams as_draws.gannet_fit
#' @param ... Passed to `loo::loo()`, such as `save_psis`.
#' @return A `psis_loo`, whose `pointwise` rows are the animals in the order of
#'   `as.data.frame(survey, what = "animals")`. In an open population each comes once, where it
#'   first appears there.
#' @examplesIf requireNamespace("loo", quietly = TRUE)
#' path <- function(name) system.file("extdata", name, package = "gannet")
#' survey <- read_scr(path("simulated_captures.txt"), path("simulated_detectors.txt"), "proximity")
#' model <- scr_model(survey, scr_mesh(survey, buffer = 3000, spacing = 400), detectfn = "HHN")
#' loo::loo(fit(model, draws = 250, seed = 1))
#' @exportS3Method loo::loo
loo.gannet_scr_fit <- function(x, ...) { # nolint: object_name_linter.
  call <- rlang::current_env()
  check_is_posterior(x, call)
  if (has_call_rate(x$model)) {
    abort_input(c("{.arg x} allows for repeated calls, so no call can be left out alone.",
                  i = "Compare posteriors of models without {.arg call_rate}."))
  }
  if (!is.null(x$grouping)) {
    abort_input(c("{.arg x} allows for groups, so an animal that is left out leaves its mates in.",
                  i = "Compare the {.field QAIC} of maximum-likelihood fits with one factor."))
  }
  if (!any(is_loo_animal(x$model))) {
    abort_input(c("The survey has no animal to leave out.", i = "Compare fits that have some."))
  }
  check_memory(40 * prod(dim(x$draws)[1:2]) * stats::nobs(x), "The pointwise log-likelihood",
               "Keep fewer draws.", call)
  values <- animal_log_likelihoods(x, call)
  values <- array(values, c(dim(x$draws)[1:2], ncol(values)))
  # Scaled so that a long history does not underflow, which changes no effective size.
  relative <- loo::relative_eff(exp(sweep(values, 3, apply(values, 3, max))), cores = 1)
  result <- loo::loo(values, r_eff = relative, ...)
  attr(result, "yhash") <- rlang::hash(likelihood_basis(x$model)[c("data", "hcov", "population")])
  result
}

animal_log_likelihoods <- function(fit, call) {
  model <- fit$model
  specification <- scr_specification(model, fit$method)
  if (has_closing_times(model)) {
    # The times' rates are found again at each draw, and need not be smooth in it.
    specification$tolerance <- model$arguments$tolerance %||% 1e-3
  }
  values <- describe_points(fit, coefficient_draws(fit), call, "Scoring animals",
                            specification)$animal_values
  constants <- strata_column(scr_tables(model), "animal_constants")
  values <- sweep(values, 2, constants, "+")[, order(core_animals(model)$row), drop = FALSE]
  values <- values + animal_size_terms(model, coefficient_draws(fit))
  values[, is_loo_animal(model), drop = FALSE]
}

# A Cormack-Jolly-Seber model predicts nothing of an animal of unknown class that had no chance to
# be seen again.
is_loo_animal <- function(model) {
  if (!is_cjs(model)) {
    return(rep(TRUE, animals_seen(model)))
  }
  first <- sighting_sessions(model)
  tables <- scr_tables(model)
  removed <- seq_along(first) %in% tables$open$removed
  ends <- ifelse(removed, sighting_sessions(model, last = TRUE), nrow(model$strata))
  first < ends | strata_column(tables, "known_classes") > 0
}
