#' Summarise niches, and what traits explain of them
#'
#' `niches()` gives each species' response to each covariate (`beta`). `trait_effects()` gives the
#' effect of each trait on those responses (`gamma`). `trait_r2()` gives the share of their
#' variation between species that the traits explain.
#'
#' `support` is the posterior chance that the value is above zero. So a value near 0 supports a
#' negative effect as strongly as one near 1 supports a positive effect.
#' If the model selects covariates, `niches()` also gives the chance of `inclusion`, and a draw in
#' which a coefficient is switched off counts half towards its `support`.
#'
#' For one covariate, R2 is the squared correlation across species between their coefficients and
#' those that their traits predict. The row `"(all)"` is the same for the linear predictors, pooled
#' over the rows of the data. R2 uses up to 1,000 draws. Hurdles' amounts have rows of their own.
#'
#' @param fit A fit, from [fit()][fit.gannet_jsdm_model].
#' @param ... Must be empty.
#' @param species The names of species. By default all.
#' @param level The coverage of intervals.
#' @return A data frame with a [plot()][plot.gannet_jsdm_fit] method. Its first columns say what a
#'   row is of. Then come the `estimate`, `se`, `lower` and `upper`, and but for R2 the `support`.
#'   The estimate is the posterior median, and for R2 the mean, which its interval always holds.
#'   Niches keep the model's tree, which their plot draws.
#' @examples
#' path <- function(name) system.file("extdata", name, package = "gannet")
#' survey <- read.csv(path("simulated_community.csv"))
#' model <- jsdm_model(survey[startsWith(names(survey), "sp")] > 0, ~ climate + habitat, survey,
#'                     traits = read.csv(path("simulated_traits.csv")), trait_formula = ~size)
#' result <- fit(model, chains = 2, draws = 250, warmup = 200, thin = 4, seed = 1)
#' plot(niches(result))
#' trait_effects(result)
#' trait_r2(result)
#' @export
niches <- function(fit, ..., species = NULL, level = 0.95) {
  check_dots_unused(...)
  check_is_jsdm_fit(fit)
  check_level(level)
  beta <- fit$samples$beta
  if (!is.null(species)) {
    beta <- beta[, , chosen_species(fit, species, "species", rlang::current_env()), drop = FALSE]
  }
  table <- jsdm_effect_table(beta, "species", level)
  if (!is.null(fit$model[["selections"]])) {
    table$inclusion <- c(colMeans(beta != 0))
  }
  structure(table, correlation = fit$model$correlation)
}

#' @rdname niches
#' @export
trait_effects <- function(fit, ..., level = 0.95) {
  check_dots_unused(...)
  check_is_jsdm_fit(fit)
  check_level(level)
  jsdm_effect_table(fit$samples$gamma, "trait", level)
}

jsdm_effect_table <- function(draws, second, level) {
  sides <- stats::setNames(dimnames(draws)[-1], c("covariate", second))
  labels <- expand.grid(sides, KEEP.OUT.ATTRS = FALSE, stringsAsFactors = FALSE)
  summary <- summarise_entries(draws, level)[c(estimate_columns, "support")]
  result_frame(c(labels, summary), "gannet_niches")
}

# The columns as the user gave them, from the scaled ones. The map is triangular, with the intercept
# first, so this holds however large or small they are.
unscaled_columns <- function(values, map) {
  values %times% invert_upper(map)
}

#' @rdname niches
#' @export
trait_r2 <- function(fit, ..., level = 0.95) {
  check_dots_unused(...)
  check_is_jsdm_fit(fit)
  check_level(level)
  model <- fit$model
  if (all(startsWith(colnames(model$traits), "(Intercept)")) || species_count(model) < 3) {
    abort_input(c("R2 needs traits, and at least three species.",
                  i = "Give {.arg traits} and {.arg trait_formula} to {.fn jsdm_model}."))
  }
  x <- unscaled_columns(model$x, model$x_map)
  traits <- unscaled_columns(model$traits, model$trait_map)
  parts <- Filter(function(own) length(own) > 2,
                  split(seq_len(nrow(traits)), is_amount_column(model)))
  draws <- lapply_with_progress(thinned_rows(nrow(fit$samples$beta), 1000), function(i) {
    beta <- matrix(fit$samples$beta[i, , ], ncol(x))
    expected <- tcross_product(matrix(fit$samples$gamma[i, , ], ncol(x)), traits)
    unlist(lapply(parts, function(own) {
      explained_by_traits(x, beta[, own, drop = FALSE], expected[, own, drop = FALSE])
    }), use.names = FALSE)
  }, "Trait R2")
  summary <- summarise_shares(do.call(rbind, draws), level)
  covariate <- c(outer(c(colnames(model$x), "(all)"), c("", ":amount")[seq_along(parts)], paste0))
  result_frame(c(list(covariate = covariate), summary), "gannet_trait_r2")
}

# `beta` and what traits make `expected` of it are covariates by species.
explained_by_traits <- function(x, beta, expected) {
  beta <- beta - rowMeans(beta)
  expected <- expected - rowMeans(expected)
  at_rows <- function(a, b) rowSums((x %times% tcross_product(a, b)) * x)
  r2 <- c(rowSums(beta * expected)^2 / (rowSums(beta^2) * rowSums(expected^2)),
          sum(at_rows(beta, expected)^2) / sum(at_rows(beta, beta) * at_rows(expected, expected)))
  # Selection may leave nothing to explain.
  replace(r2, is.nan(r2), 0)
}
