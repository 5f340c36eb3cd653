#' Read a joint species distribution model's fit
#'
#' The usual verbs. An `estimate` is the posterior median, `se` is the SD, and an interval has equal
#' tails. All are on the scale of your covariates and traits.
#'
#' The fit has no maximised likelihood, so `logLik()` and `AIC()` refuse it. Compare fits with
#' `loo::loo()` or by cross-validation. To change the model, give `fit(update(fit$model, ...))`.
#'
#' @param x,object A fit, from [fit()][fit.gannet_jsdm_model].
#' @param ... Must be empty.
#' @param level,conf.level The coverage of intervals.
#' @param statistics The columns of the summary's `parameters`, such as variances and sizes: some of
#'   `"estimate"`, `"se"`, `"lower"`, `"upper"`, `"mean"` and `"median"`. By default the first four.
#' @param parm The names of coefficients, as in `"beta[climate,sp01]"`, or their positions in
#'   `coef()`. By default all.
#' @param conf.int Whether `tidy()` gives intervals.
#' @return `coef()` returns the matrix of covariates by species, and `vcov()` and `confint()` have a
#'   row for each of its entries. `tidy()` returns a data frame with a row for each `term`: the
#'   [variables][as_draws.gannet_jsdm_fit] other than `v` and omega. `glance()` returns a single
#'   row, and `nobs()` the number of rows of `y`. `summary()` returns a list of data frames:
#'   `niches`, `trait_effects`, the other `parameters`, and the mean `variance_shares` of an
#'   average species.
#' @examples
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' present <- survey[startsWith(names(survey), "sp")] > 0
#' model <- jsdm_model(present, ~ climate + habitat, survey, levels = list(jsdm_level("site")))
#' result <- fit(model, chains = 2, draws = 250, warmup = 200, thin = 4, seed = 1)
#' summary(result)
#' coef(result)[, 1:4]
#' glance(result)
#' @export
summary.gannet_jsdm_fit <- function(object, ..., statistics = NULL, level = 0.95) {
  check_dots_unused(...)
  check_is_jsdm_fit(object)
  check_level(level)
  statistics <- checked_statistics(statistics, "data.frame", rlang::current_env())
  blocks <- jsdm_main_blocks(object$model, object$samples)
  structure(list(
    heading = fit_heading(object, jsdm_model_lines(object$model)),
    niches = niches(object, level = level), trait_effects = trait_effects(object, level = level),
    parameters = jsdm_parameter_table(object, level, blocks[-(1:2)], statistics),
    variance_shares = mean_variance_shares(object), level = level,
    verdict = jsdm_verdict(object), penalised = jsdm_penalised_names(object$model)
  ), class = "gannet_jsdm_summary")
}

#' @export
print.gannet_jsdm_summary <- function(x, ...) {
  writeLines(x$heading)
  print_niche_counts(x$niches$covariate, x$niches$estimate, x$niches$support, x$penalised)
  print_first_rows("Effects of traits on niches (gamma)",
                   x$trait_effects[!x$trait_effects$covariate %in% x$penalised, ], 40)
  print_first_rows("Other parameters", x$parameters, 20)
  print_first_rows("Shares of the variance of an average species", x$variance_shares, 40)
  print_verdict(x$level, x$verdict)
  invisible(x)
}

#' @rdname summary.gannet_jsdm_fit
#' @export
print.gannet_jsdm_fit <- function(x, ...) {
  check_is_jsdm_fit(x)
  writeLines(fit_heading(x, jsdm_model_lines(x$model)))
  beta <- x$samples$beta
  print_niche_counts(rep(colnames(beta), dim(beta)[3]), stats::coef(x), sign_support(beta),
                     jsdm_penalised_names(x$model))
  writeLines(c("", jsdm_verdict(x)))
  invisible(x)
}

# One coefficient of a smooth's `penalised` columns says little alone.
print_niche_counts <- function(covariate, estimate, support, penalised) {
  covariate <- factor(covariate, setdiff(covariate, penalised))
  over <- function(values, f) as.vector(tapply(c(values), covariate, f))
  print_estimates("Niches (the mean over species, and how many have 95% support for each sign)",
                  new_frame(list(covariate = levels(covariate), mean = over(estimate, mean),
                                 positive = over(support > 0.95, sum),
                                 negative = over(support < 0.05, sum))))
  if (length(penalised) > 0) {
    writeLines("For a smooth this is only its trend. predict_gradient() gives the curves.")
  }
}

print_first_rows <- function(caption, table, most) {
  if (NROW(table) > 0) {
    print_estimates(caption, utils::head(as.data.frame(table), most))
  }
  if (NROW(table) > most) {
    writeLines(sprintf("and %s more, which the summary holds", with_commas(nrow(table) - most)))
  }
}

# NULL if there are no blocks.
jsdm_parameter_table <- function(fit, level, blocks = jsdm_main_blocks(fit$model, fit$samples),
                                 statistics = estimate_columns) {
  if (length(blocks) == 0) {
    return(NULL)
  }
  table <- stack_columns(lapply(blocks, function(block) {
    c(list(term = block$names), summarise_entries(block$draws, level))
  }))
  table$median <- table$estimate
  new_frame(c(table[c("term", statistics)],
              posterior_table(fit, table$term, table)[c("rhat", "ess_bulk")]))
}

#' @rdname summary.gannet_jsdm_fit
#' @export
coef.gannet_jsdm_fit <- function(object, ...) {
  check_dots_unused(...)
  check_is_fit(object)
  beta <- object$samples$beta
  matrix(summarise_entries(beta, 0.5)$estimate, ncol(beta), dimnames = dimnames(beta)[-1])
}

# A matrix of draws by the coefficients named, or numbered, in `parm`.
beta_columns <- function(fit, parm, call) {
  beta <- fit$samples$beta
  chosen <- chosen_terms(parm, jsdm_block("beta", beta)$names, call)
  `colnames<-`(matrix(beta, nrow(beta))[, chosen, drop = FALSE], names(chosen))
}

#' @rdname summary.gannet_jsdm_fit
#' @export
vcov.gannet_jsdm_fit <- function(object, ..., parm = NULL) {
  check_dots_unused(...)
  call <- rlang::current_env()
  draws <- beta_columns(object, parm, call)
  check_memory(16 * ncol(draws)^2, "The covariance of so many coefficients",
               "Choose some with `parm`.", call)
  stats::cov(draws)
}

#' @rdname summary.gannet_jsdm_fit
#' @export
confint.gannet_jsdm_fit <- function(object, parm, level = 0.95, ...) {
  check_dots_unused(...)
  check_level(level)
  draws <- beta_columns(object, if_given(parm), rlang::current_env())
  limits_matrix(colnames(draws), summarise_entries(draws, level), level)
}

#' @rdname summary.gannet_jsdm_fit
#' @export
nobs.gannet_jsdm_fit <- function(object, ...) {
  nrow(object$model$y)
}

#' @rdname summary.gannet_jsdm_fit
#' @export
tidy.gannet_jsdm_fit <- function(x, conf.int = TRUE, # nolint: object_name_linter.
                                 conf.level = 0.95, ...) { # nolint: object_name_linter.
  check_dots_unused(..., .aliases = c(level = "conf.level"))
  tidy_table(x, jsdm_parameter_table, conf.int, conf.level)
}

#' @rdname summary.gannet_jsdm_fit
#' @export
glance.gannet_jsdm_fit <- function(x, ...) {
  check_dots_unused(...)
  factors <- sum(vapply(x$model$levels, `[[`, 0L, "factors"))
  glance_row(x, list(sweeps = x$sweeps, species = species_count(x$model), factors = factors),
             "gibbs")
}
