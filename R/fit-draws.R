#' Take a posterior's draws
#'
#' Gives the draws in the formats of the posterior package, and so to bayesplot, tidybayes and the
#' like. `posterior::as_draws_df()`, `posterior::summarise_draws()` and their kin all accept a fit.
#' These are the variables of capture-recapture. [Joint][as_draws.gannet_jsdm_fit] and
#' [state-space][fit.gannet_ssm_model] models have their own.
#'
#' | Variable | Meaning |
#' |---|---|
#' | `beta[D]`, `beta[g0.bTRUE]`, ... | The coefficients, on the link scale. |
#' | `sd[D.session]`, ... | The SD of each random effect and penalised smooth. |
#' | `D`, `g0`, `sigma`, ... | Each parameter that is constant, on its natural scale. |
#' | `pmix[f]`, ... | The share of each class, if it is constant. |
#' | `N_expected`, `N_realised` | Abundance on the mesh, summed over sessions. See [abundance()]. |
#' | `N_expected_by_session[a]`, `N_realised_by_session[a]` | The same, in each of several. |
#'
#' `D` is in animals per hectare, and with `groups` is that of each group. A conditional fit to one
#' session has its derived density there.
#'
#' For an open population, `N_expected` and `N_realised` are the superpopulation, and
#' `N_expected_by_session[a]` the number alive. `survival[a]`, `interval_survival[a]`, `recruits[a]`
#' and `growth[a]` are as in [predict()][predict.gannet_scr_fit]. Realised abundance by session is
#' left to [abundance()]. A Cormack-Jolly-Seber model has only the two kinds of survival.
#'
#' @param x A posterior, from [fit()][fit.gannet_scr_model].
#' @param ... Must be empty.
#' @return A `draws_array`, or for `as_draws_rvars()` a `draws_rvars`.
#' @examples
#' survey <- read_scr(
#'   system.file("extdata", "simulated_captures.txt", package = "gannet"),
#'   system.file("extdata", "simulated_detectors.txt", package = "gannet"),
#'   detector = "proximity"
#' )
#' model <- scr_model(survey, scr_mesh(survey, buffer = 3000, spacing = 400), detectfn = "HHN")
#' posterior::summarise_draws(fit(model, draws = 250, seed = 1))
#' @exportS3Method posterior::as_draws
as_draws.gannet_fit <- function(x, ...) { # nolint: object_name_linter.
  check_dots_unused(...)
  check_is_posterior(x, rlang::current_env())
  posterior::as_draws_array(x$draws)
}

# posterior would read the comma in a name such as beta[D.s(x,y).1] as a second index.
#' @rdname as_draws.gannet_fit
#' @exportS3Method posterior::as_draws_rvars
as_draws_rvars.gannet_fit <- function(x, ...) { # nolint: object_name_linter.
  check_dots_unused(...)
  check_is_posterior(x, rlang::current_env())
  variables <- dimnames(x$draws)[[3]]
  base <- base_name(variables)
  posterior::as_draws_rvars(lapply(split(variables, factor(base, unique(base))), function(own) {
    draws <- flat_draws(x, own)
    colnames(draws) <- if (grepl("[", own[1], fixed = TRUE)) sub("^[^[]*\\[(.*)\\]$", "\\1", own)
    posterior::rvar(draws, nchains = ncol(x$draws))
  }))
}

check_is_posterior <- function(fit, call) {
  check_is_fit(fit, "x", call)
  if (fit$method != "posterior") {
    abort_input(c(
      "A maximum-likelihood fit has no draws.",
      i = "Fit the model with {.code method = \"posterior\"}, which is the default."
    ), call = call)
  }
}

# A matrix of all draws, chain after chain.
flat_draws <- function(fit, variables = dimnames(fit$draws)[[3]]) {
  matrix(fit$draws[, , variables], ncol = length(variables), dimnames = list(NULL, variables))
}

with_flat_draws <- function(fit, draws) {
  fit$draws <- array(draws, c(dim(fit$draws)[1:2], ncol(draws)), list(NULL, NULL, colnames(draws)))
  fit
}
