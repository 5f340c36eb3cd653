#' Read a capture-recapture fit
#'
#' The usual verbs, for a posterior or a maximum-likelihood fit.
#'
#' For a posterior, an `estimate` is the median, `se` the SD, and an interval has equal tails. For
#' maximum likelihood, intervals are Wald intervals on the link scale, as in secr. Where the data
#' cannot fix a coefficient, its standard error and those of all that depend on it are `NA`.
#'
#' `coef()`, `vcov()`, `confint()` and `tidy()` are on the link scale. `print()` and `summary()`
#' also give the parameters on their natural scale, for each combination of factor levels, with
#' other covariates at their means.
#'
#' `logLik()` and `AIC()` need `method = "ml"`. For a posterior use [loo.gannet_scr_fit()]. A
#' penalised term counts by its effective degrees of freedom. `AIC()` and `BIC()` refuse to compare
#' fits whose data or kinds of likelihood differ.
#'
#' @param x,object A fit, from [fit()][fit.gannet_scr_model].
#' @param ... For `AIC()` and `BIC()`, more fits. Otherwise it must be empty.
#' @param level,conf.level The coverage of intervals.
#' @param per The area that density refers to: `"ha"`, `"km2"`, or a multiple such as `"100km2"`.
#' @param parm The names or positions of coefficients. By default all.
#' @param conf.int Whether `tidy()` gives intervals.
#' @param k The penalty for each coefficient.
#' @return `summary()` returns a list of data frames: `coefficients`, `parameters` and `abundance`,
#'   and for an open population the `superpopulation` and `demography`.
#'   `tidy()` returns a data frame with a row for each `term`, and `glance()` one with a single row.
#'   `nobs()` is the number of animals seen. The rest return what R's own methods do.
#' @examples
#' path <- function(name) system.file("extdata", name, package = "gannet")
#' survey <- read_scr(path("simulated_captures.txt"), path("simulated_detectors.txt"), "proximity")
#' model <- scr_model(survey, scr_mesh(survey, buffer = 3000, spacing = 400), detectfn = "HHN")
#' estimate <- fit(model, method = "ml")
#' summary(estimate, per = "100km2")
#' confint(estimate)
#' glance(estimate)
#' @export
summary.gannet_scr_fit <- function(object, ..., level = 0.95, per = "ha") {
  check_dots_unused(...)
  check_is_fit(object)
  check_level(level)
  call <- rlang::current_env()
  structure(list(
    heading = fit_heading(object, scr_model_lines(object$model)),
    coefficients = scr_coefficient_table(object, level),
    parameters = scr_parameter_table(object, NULL, level, hectares_per(per, call), call),
    abundance = if (!is_cjs(object$model)) abundance(object, level = level), level = level,
    per = per, caption = parameters_caption(per, object$model),
    priors = if (object$method == "posterior") scr_prior_lines(object$model),
    verdict = c(scr_verdict(object), closing_lines(object))
  ), class = "gannet_scr_summary")
}

#' @export
print.gannet_scr_summary <- function(x, ...) {
  writeLines(c(x$heading, if (!is.null(x$priors)) c("", x$priors)))
  print_estimates("Coefficients, on the link scale", x$coefficients)
  print_estimates(x$caption, x$parameters, 40)
  rates <- x$demography[x$demography$quantity != "abundance", names(x$demography) != "time"]
  tables <- stats::setNames(list(x$abundance, x$superpopulation[-1], rates), c(
    "Abundance on the mesh", "Superpopulation (the animals ever present)", demography_caption
  ))
  for (caption in names(tables)[lengths(tables) > 0]) {
    print_estimates(caption, tables[[caption]])
  }
  print_verdict(x$level, x$verdict)
  invisible(x)
}

#' @rdname summary.gannet_scr_fit
#' @export
print.gannet_scr_fit <- function(x, ..., per = "ha") {
  check_is_fit(x)
  call <- rlang::current_env()
  parameters <- scr_parameter_table(x, NULL, 0.95, hectares_per(per, call), call)
  writeLines(fit_heading(x, scr_model_lines(x$model)))
  if (!all(names(x$model$start) %in% parameters$parameter)) {
    # A random effect or penalised smooth is shown by its SD alone.
    table <- scr_coefficient_table(x, 0.95)[1:5]
    table <- table[!table$term %in% names(x$model$start)[!is.na(x$model$spreads)], ]
    print_estimates("Coefficients, on the link scale", table, 10, sub("[.].*", "", table$term))
  }
  print_estimates(parameters_caption(per, x$model), parameters, 8)
  defaults <- vapply(x$model$priors, `[[`, NA, "is_default")
  print_verdict(0.95, c(
    scr_verdict(x), closing_lines(x),
    "Some priors are defaults. summary() shows them."[x$method == "posterior" && any(defaults)]
  ))
  invisible(x)
}

scr_coefficient_table <- function(fit, level) {
  names <- names(fit$model$start)
  sds <- sprintf("sd[%s]", random_sd_names(fit$model))
  if (fit$method == "posterior") {
    variables <- c(sprintf("beta[%s]", names), sds)
    estimates <- summarise_rows(t(flat_draws(fit, variables)), level)
    return(posterior_table(fit, c(names, sds), estimates, variables))
  }
  estimate <- unname(c(fit$coefficients, fit$sds))
  se <- unname(c(sqrt(diag(stats::vcov(fit))), rep(NA, length(sds))))
  z <- stats::qnorm((1 + level) / 2)
  new_frame(list(term = c(names, sds), estimate = estimate, se = se, lower = estimate - z * se,
                 upper = estimate + z * se))
}

#' @rdname summary.gannet_scr_fit
#' @export
coef.gannet_scr_fit <- function(object, ...) {
  check_dots_unused(...)
  check_is_fit(object)
  if (object$method == "ml") object$coefficients else
    apply(coefficient_draws(object), 2, stats::median)
}

#' @rdname summary.gannet_scr_fit
#' @importFrom stats vcov
#' @export
vcov.gannet_scr_fit <- function(object, ...) {
  check_dots_unused(...)
  if (object$method == "posterior") {
    return(stats::cov(coefficient_draws(object)))
  }
  covariance <- tcross_product(object$covariance_root)
  covariance[object$unfixed, ] <- covariance[, object$unfixed] <- NA
  covariance
}

#' @rdname summary.gannet_scr_fit
#' @importFrom stats confint
#' @export
confint.gannet_scr_fit <- function(object, parm, level = 0.95, ...) {
  check_dots_unused(...)
  check_level(level)
  rows <- chosen_terms(if_given(parm), names(object$model$start))
  limits_matrix(names(rows), scr_coefficient_table(object, level)[rows, ], level)
}

#' @rdname summary.gannet_scr_fit
#' @importFrom stats logLik
#' @export
logLik.gannet_scr_fit <- function(object, ...) {
  check_dots_unused(...)
  check_is_ml(object, rlang::current_env())
  structure(object$log_likelihood, df = object$df, nobs = stats::nobs(object), class = "logLik")
}

check_is_ml <- function(fit, call) {
  if (fit$method != "ml") {
    abort_input(c(
      "A posterior has no maximised log-likelihood.",
      i = "Compare posteriors with {.fn loo::loo}, or fit with {.code method = \"ml\"}."
    ), call = call)
  }
}

#' @rdname summary.gannet_scr_fit
#' @importFrom stats nobs
#' @export
nobs.gannet_scr_fit <- function(object, ...) {
  animals_seen(object$model)
}

#' @rdname summary.gannet_scr_fit
#' @importFrom stats AIC
#' @export
AIC.gannet_scr_fit <- function(object, ..., k = 2) {
  check_between(k, 0, Inf)
  information_criteria(list(object, ...), substitute(list(object, ...)), "AIC", k,
                       rlang::current_env())
}

#' @rdname summary.gannet_scr_fit
#' @importFrom stats BIC
#' @export
BIC.gannet_scr_fit <- function(object, ...) {
  information_criteria(list(object, ...), substitute(list(object, ...)), "BIC",
                       log(stats::nobs(object)), rlang::current_env())
}

information_criteria <- function(fits, expressions, name, penalty, call) {
  names(fits) <- argument_labels(as.list(expressions)[-1])
  check_comparable(fits, call)
  check_one_overdispersion(fits, call)
  df <- vapply(fits, `[[`, 0, "df")
  values <- penalty * df - 2 * vapply(fits, `[[`, 0, "log_likelihood")
  if (length(fits) == 1) unname(values) else stats::setNames(data.frame(df, values), c("df", name))
}

#' @rdname summary.gannet_scr_fit
#' @export
tidy.gannet_scr_fit <- function(x, conf.int = TRUE, # nolint: object_name_linter.
                                conf.level = 0.95, ...) { # nolint: object_name_linter.
  check_dots_unused(..., .aliases = c(level = "conf.level"))
  tidy_table(x, scr_coefficient_table, conf.int, conf.level)
}

#' @rdname summary.gannet_scr_fit
#' @export
glance.gannet_scr_fit <- function(x, ...) {
  check_dots_unused(...)
  glance_row(x, if (x$method == "ml") {
    list(df = x$df, logLik = x$log_likelihood, AIC = stats::AIC(x), AICc = small_sample_aic(x),
         converged = x$optimiser$outcome == "converged")
  })
}

small_sample_aic <- function(fit) {
  spare <- stats::nobs(fit) - fit$df - 1
  if (spare > 0) stats::AIC(fit) + 2 * fit$df * (fit$df + 1) / spare else NA_real_
}
