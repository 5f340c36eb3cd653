# The verbs that a joint species distribution model lacks, each with what to use instead.

refuse_jsdm_comparison <- function(problem, call = rlang::caller_env()) {
  abort_plain(problem, i = "Compare fits with `loo::loo()` or `cross_validate()`.", call = call)
}

#' @export
logLik.gannet_jsdm_fit <- function(object, ...) {
  refuse_jsdm_comparison("A joint species distribution model has no maximised log-likelihood.")
}

#' @export
AIC.gannet_jsdm_fit <- function(object, ..., k = 2) {
  logLik.gannet_jsdm_fit(object)
}

#' @export
BIC.gannet_jsdm_fit <- function(object, ...) {
  logLik.gannet_jsdm_fit(object)
}

# nolint start: object_name_linter.

#' @export
abundance.gannet_jsdm_fit <- function(fit, ...) {
  abort_input(c("{.fn abundance} is for capture-recapture fits.",
                i = "For expected counts, use {.fn predict}."))
}

#' @export
log_likelihood.gannet_jsdm_model <- function(model, parameters, backend, threads, ...) {
  abort_input(c("This model's likelihood is an integral over its factors, with no closed form.",
                i = "Fit it, and use {.fn loo::loo} for the likelihood of each row."))
}
# nolint end

#' @export
simulate.gannet_jsdm_model <- function(object, nsim = 1, seed = NULL, ...) {
  refuse_unfitted()
}

#' @export
coef.gannet_jsdm_model <- function(object, ...) {
  refuse_unfitted()
}

#' @export
plot.gannet_jsdm_model <- function(x, ...) {
  refuse_unfitted()
}
