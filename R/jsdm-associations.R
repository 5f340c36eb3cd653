#' Summarise the associations between species
#'
#' Says which species occur together more, or less, than their niches explain, at each random level.
#'
#' An association is the correlation that a level's factors give two species: omega, scaled to a
#' unit diagonal, without the residual variance. With one factor it is -1 or 1 in every draw, and
#' only its support says much. It may come from a missing covariate as well as from an interaction.
#'
#' `due_to = "environment"` gives instead the correlation, over the rows of the data, between two
#' species' responses to all the covariates. It says who would occur together by their niches alone,
#' and needs no level. Offsets are left out. With one column of covariates it too is -1 or 1 in
#' every draw. Its rows have the `level` `"(environment)"`.
#'
#' Pairs are formed one at a time from the loadings, so 1,000 species need only the memory of their
#' half a million rows.
#'
#' @inheritParams niches
#' @param at The names of random levels. By default all.
#' @param due_to `"levels"`, `"environment"` or both.
#' @param type `"correlation"`, or `"covariance"` for omega itself, with its diagonal.
#' @param statistics Some of `"estimate"`, `"se"`, `"lower"`, `"upper"`, `"mean"` and `"median"`.
#'   By default the first four. The estimate of a covariance is its posterior median. That of a
#'   correlation is its mean, and the interval is widened to hold it if need be.
#' @param draws The most draws to use, spread evenly. By default all for up to 100 species, and
#'   otherwise 1,000.
#' @return A data frame with a [plot()][plot.gannet_jsdm_fit] method, and a row for each `level` and
#'   pair of `species1` and `species2`. It has the `statistics`, and the `support`, which is the
#'   chance that it is positive. `as.matrix()` gives a square matrix of one level's estimates, or
#'   of another `column`. A matrix of medians need not be positive semidefinite, as means are.
#' @examples
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' present <- survey[startsWith(names(survey), "sp")] > 0
#' model <- jsdm_model(present, ~ climate + habitat, survey, levels = list(jsdm_level("site")))
#' result <- fit(model, chains = 2, draws = 250, warmup = 200, thin = 4, seed = 1)
#' pairs <- associations(result)
#' head(pairs[pairs$support > 0.95, ])
#' plot(pairs)
#' plot(associations(result, due_to = c("environment", "levels")))
#' @export
associations <- function(fit, at = NULL, ..., due_to = "levels", species = NULL,
                         type = "correlation", statistics = NULL, level = 0.95, draws = NULL) {
  call <- rlang::current_env()
  check_dots_unused(...)
  check_is_jsdm_fit(fit)
  at <- association_sources(fit, at, due_to, call)
  check_choice(type, c("correlation", "covariance"))
  if (is.character(level)) {
    abort_input(c("{.arg level} is the coverage of intervals.", i = "Name levels in {.arg at}."))
  }
  check_level(level)
  statistics <- checked_statistics(statistics, "data.frame", call)
  chosen <- chosen_species(fit, species, "species", call)
  size <- length(chosen)
  if (size < 2 && type == "correlation") {
    abort_input(c("An association needs two species.", i = "Give more."))
  }
  total <- nrow(fit$samples$beta)
  draws <- draws %||% if (size > 100) 1000 else total
  kept <- thinned_rows(total, check_whole(draws))
  check_memory(80 * size^2 * length(at), "The table of associations", "Name fewer `species`.", call)
  partners <- size - seq_len(size) + (type == "covariance")
  first <- rep(seq_len(size), partners)
  second <- sequence(partners, size - partners + 1)
  names <- colnames(fit$model$y)[chosen]
  threads <- choose_backend("cpu")$threads
  result_frame(stack_columns(lapply(at, function(name) {
    lambda <- if (name == environment_level) environment_loadings(fit, kept, chosen, call) else
      fit$samples$levels[[name]]$lambda[kept, , chosen, drop = FALSE]
    if (type == "correlation") {
      lambda <- unit_loadings(lambda)
    }
    summarise <- function(tail) {
      values <- call_core(cpp_jsdm_associations(lambda, first, second, tail, threads, report),
                          "Associations", call)
      stats::setNames(matrix_columns(values), c("mean", "se", "lower", "upper", "support"))
    }
    summary <- summarise((1 - level) / 2)
    if (type == "covariance" || "median" %in% statistics) {
      summary$median <- summarise(0.5)$lower
    }
    c(list(level = rep(name, length(first)), species1 = names[first], species2 = names[second]),
      with_estimate(summary, type == "covariance")[c(statistics, "support")])
  })), "gannet_associations")
}

environment_level <- "(environment)"

# The values of the result's column `level`.
association_sources <- function(fit, at, due_to, call) {
  for (source in if (is.character(due_to) && length(due_to) > 0) due_to else list(due_to)) {
    check_choice(source, c("levels", "environment"), "due_to", call)
  }
  if (length(at) > 0 && !"levels" %in% due_to) {
    abort_input(c("{.arg at} names levels, which {.arg due_to} leaves out.",
                  i = "For both, give {.code due_to = c(\"environment\", \"levels\")}."),
                call = call)
  }
  c(environment_level["environment" %in% due_to],
    if ("levels" %in% due_to) chosen_levels(fit, at, call))
}

# Coefficients of uncorrelated combinations of the covariates. Like loadings, their products are the
# species' covariances.
environment_loadings <- function(fit, draws, species, call) {
  covariance <- variance_components(fit, list(), call)$covariance
  varies <- which(diag(covariance) > 0 & fit$model$design$assign > 0)
  if (length(varies) == 0) {
    abort_input(c("The model has no covariate, so nothing is due to the environment.",
                  i = "Add one to its formula."), call = call)
  }
  root <- t(covariance_root(covariance[varies, varies, drop = FALSE]))
  loadings <- fit$samples$beta[draws, varies, species, drop = FALSE]
  for (j in seq_along(species)) {
    loadings[, , j] <- matrix(loadings[, , j], length(draws)) %times% root
  }
  loadings
}

# Each species' loadings, scaled to length 1 in every draw.
unit_loadings <- function(lambda) {
  for (j in seq_len(dim(lambda)[3])) {
    own <- matrix(lambda[, , j], nrow(lambda))
    lambda[, , j] <- own / pmax(sqrt(rowSums(own^2)), .Machine$double.xmin)
  }
  lambda
}

chosen_levels <- function(fit, at, call) {
  known <- associated_levels(fit$model)
  for (name in intersect(at, setdiff(names(fit$model$levels), known))) {
    abort_plain(sprintf("The level %s is common to all species, so has no factors.", quoted(name)),
                i = sprintf("Its SD is `sd_%s` in `summary()` of the fit.", name), call = call)
  }
  if (length(known) == 0) {
    abort_input(c("The model has no random level with loadings, so no factors.",
                  i = "Give {.arg levels} to {.fn jsdm_model}."), call = call)
  }
  for (name in at) {
    check_choice(name, known, "at", call)
  }
  if (length(at) == 0) known else unique(as.character(at))
}

#' @rdname associations
#' @param x The result of `associations()`, for one level.
#' @param column The column that fills the matrix.
#' @export
as.matrix.gannet_associations <- function(x, ..., column = "estimate") {
  check_dots_unused(...)
  check_choice(column, c(jsdm_statistics, "support"))
  check_result_columns(x, c("level", "species1", "species2", column))
  if (any(x$level != x$level[1])) {
    abort_input(c("{.arg x} has several levels.", i = "Choose one with {.arg at}."))
  }
  species <- unique(c(x$species1, x$species2))
  # A correlation's diagonal is known. A covariance's is among the rows.
  diagonal <- if (any(x$species1 == x$species2)) NA else as.numeric(column != "se")
  values <- matrix(NA_real_, length(species), length(species), dimnames = list(species, species))
  diag(values) <- diagonal
  values[cbind(x$species1, x$species2)] <- values[cbind(x$species2, x$species1)] <- x[[column]]
  values
}
