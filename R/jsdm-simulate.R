#' Simulate communities from a fit
#'
#' Repeats the survey: the same rows, offsets and units, with each unit's fitted factors and a new
#' draw of the posterior for each community. For other rows or new units, use
#' `predict(type = "simulated")`.
#'
#' @param object A fit, from [fit()][fit.gannet_jsdm_model].
#' @param nsim The number of communities. Beyond the fit's `score_draws`, draws are used again.
#' @param seed A whole number. By default it is drawn from R's generator.
#' @param ... Must be empty.
#' @return A list of `nsim` matrices like `y`, in its units and with its missing cells. With repeat
#'   visits they are arrays of detections.
#' @examples
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' present <- survey[startsWith(names(survey), "sp")] > 0
#' model <- jsdm_model(present, ~ climate + habitat, survey, levels = list(jsdm_level("site")))
#' result <- fit(model, chains = 2, draws = 250, warmup = 200, thin = 4, seed = 1)
#' sapply(simulate(result, 5, seed = 1), sum)
#' sum(present)
#' @export
simulate.gannet_jsdm_fit <- function(object, nsim = 1, seed = NULL, ...) {
  check_dots_unused(...)
  check_is_jsdm_fit(object)
  check_whole(nsim, 1, 1e7)
  model <- object$model
  check_memory(8 * length(model[["visits"]]$y %||% model$y) * (nsim + 4), "This set of simulations",
               "Lower `nsim`.", rlang::current_env())
  seed <- checked_seed(seed)
  with_seed(seed, lapply_with_progress(jsdm_pick_draws(object, nsim), function(draw) {
    simulated_community(object, draw, seq_len(nrow(model$y)), seq_len(species_count(model)))
  }, "Simulating"))
}

# Positions among the scored draws, none of which comes again until all have been used.
jsdm_pick_draws <- function(fit, size) {
  rep_len(sample.int(length(fit$samples$scored)), size)
}

# The offset and the covariates' effect. `beta` is of those `species`, on the user's scale.
fixed_predictor <- function(model, beta, rows, species) {
  offset <- if (is.matrix(model$offset)) model$offset[rows, species] else model$offset[rows]
  scaled <- invert_upper(model$x_map) %times% matrix(beta, ncol(model$x))
  model$x[rows, , drop = FALSE] %times% scaled + (offset %||% 0)
}

# The linear predictor under a `draw`, which counts among the scored draws. `adjust(scores, name)`
# may change a level's scores.
drawn_predictor <- function(fit, draw, rows, species, adjust) {
  model <- fit$model
  i <- fit$samples$scored[draw]
  predictor <- fixed_predictor(model, fit$samples$beta[i, , species], rows, species)
  for (name in names(model$levels)) {
    level <- fit$samples$levels[[name]]
    scores <- adjust(matrix(level$scores[draw, , ], ncol = ncol(level$lambda)), name)
    predictor <- predictor + scores[model$levels[[name]]$index[rows], , drop = FALSE] %times%
      matrix(level$lambda[i, , species], ncol(scores))
  }
  predictor
}

# The unstructured levels in `redrawn` get new factors.
simulated_community <- function(fit, draw, rows, species, redrawn = character()) {
  model <- fit$model
  samples <- fit$samples
  i <- samples$scored[draw]
  columns <- with_amounts(model, species)
  predictor <- drawn_predictor(fit, draw, rows, columns, function(scores, name) {
    if (name %in% redrawn) replace(scores, TRUE, stats::rnorm(length(scores))) else scores
  })
  y <- jsdm_draw_y(predictor, model$family[columns], samples$variance[i, columns],
                   samples$size[i, columns], model$trials[rows, columns, drop = FALSE],
                   drawn_thresholds(samples, i, columns))
  y <- t(t(joined_hurdles(y, model, species)) * model$y_scale[species] + model$y_centre[species])
  observed <- model$y[rows, species, drop = FALSE]
  y[is.na(observed)] <- NA
  if (is.null(model[["visits"]])) `dimnames<-`(y, dimnames(observed)) else
    simulated_visits(fit, i, rows, species, y)
}

# Responses, on the standardised scale, from a matrix of linear predictors. `trials` is a matrix
# like it, and the other arguments have a value or a column for each species.
jsdm_draw_y <- function(predictor, family, variance, size = NULL, trials = NULL,
                        thresholds = NULL) {
  rows <- nrow(predictor)
  y <- predictor + stats::rnorm(length(predictor), 0, rep(sqrt(variance), each = rows))
  # Families that share a sampler are drawn in one call.
  samplers <- lapply(jsdm_family_table, `[[`, "draw")
  sampler <- vapply(samplers, function(f) Position(function(g) identical(f, g), samplers), 0L)
  for (own in split(seq_along(family), sampler[family])) {
    y[, own] <- samplers[[family[own[1]]]](
      z = y[, own], link = predictor[, own], size = rep(size[own], each = rows),
      trials = trials[, own], thresholds = thresholds, column = rep(own, each = rows)
    )
  }
  y
}
