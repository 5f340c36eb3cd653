#' @section One grammar:
#' | Family | Build | Fit |
#' |---|---|---|
#' | Capture-recapture | [scr_model()], [scr_open_model()] | [fit()][fit.gannet_scr_model] |
#' | Joint species distribution | [jsdm_model()] | [fit()][fit.gannet_jsdm_model] |
#' | State-space | [ssm_model()] | [fit()][fit.gannet_ssm_model] |
#'
#' Capture-recapture also takes [collars and sightings][collars_and_sightings],
#' [animals that differ][animal_effects] and [microphones][acoustic_surveys]. To start, see
#' `vignette("gannet")`, `vignette("communities")` or `vignette("state-space")`.
#'
#' Every fit answers `print()`, `summary()`, `coef()`, `vcov()`, `confint()`, `nobs()`, `tidy()`,
#' `glance()`, `predict(fit, newdata, type)`, `plot(fit, type)`, `simulate()`,
#' `posterior::as_draws()`, [check_fit()] and [footprint()]. A verb that a family cannot answer,
#' such as `AIC()` or `loo::loo()`, says what to use instead.
#'
#' @section Fits:
#' A fit is a plain list that can be saved. It has its family's class, then `gannet_posterior` or
#' `gannet_ml`, and then `gannet_fit`. These elements may be read directly. The rest may change.
#'
#' | Element | Holds |
#' |---|---|
#' | `model`, `method`, `seed` | What was fitted, and how |
#' | `backend`, `seconds` | The backend that really ran, and the time that the call took |
#' | `diagnostics` | A posterior's `rhat`, `ess_bulk` and `ess_tail`, by `variable` |
#' | `resumed_at` | The iterations that a posterior took from a [checkpoint][gannet_checkpoints] |
#'
#' Only the rows of `diagnostics` that are `judged` can fail a fit.
#'
#' @section Estimates:
#' Results have an `estimate`, its `se`, and the `lower` and `upper` limits of an interval whose
#' coverage is `level`. `tidy()` gives them the names that broom does. For a posterior they are the
#' median, the SD and equal tails. Where a joint model's results must add up, the estimate is the
#' mean: in its predictions, [associations()], [variance_shares()] and [trait_r2()].
#'
#' @section Conditions:
#' | Class | Signals |
#' |---|---|
#' | `gannet_error_input` | Data, an argument or a request that is refused |
#' | `gannet_error_checkpoint` | A checkpoint that is refused. It is also an error of input |
#' | `gannet_warning_input` | Input that was used, but may not mean what was intended |
#' | `gannet_warning_fit` | A result that should not be trusted as it is |
#' | `gannet_warning_mesh` | A mesh that biases a fit. It is also a `gannet_warning_fit` |
#' | `gannet_warning_checkpoint`, `gannet_warning_worker` | A failed save, and a lost worker |
#' | `gannet_message` | A choice that was made for you |
#'
#' The errors are also of class `gannet_error`, and the warnings of `gannet_warning`. Their wording
#' may change. [gannet_backends()] lists the options, and [gannet_limits] the largest sizes.
#' @useDynLib gannet, .registration = TRUE
#' @importFrom Rcpp sourceCpp
"_PACKAGE"

#' @importFrom generics fit
#' @export
generics::fit

#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance
