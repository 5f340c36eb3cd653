#' Ordinate units and species
#'
#' Places a level's units and the species on the same axes, from its factors and loadings. Species
#' that point the same way occur together, in the units that lie that way.
#'
#' The ordination is of what the covariates leave unexplained. For an unconstrained one, fit
#' `formula = ~1`.
#'
#' For a model with an `axis_formula`, `at = "axes"` gives the constrained ordination. Its axes are
#' the principal axes of those covariates' mean effect. Each row is a unit, with scores of SD 1, and
#' a species' place is its coefficient on each axis. The `kind` `"covariate"` has the covariates'
#' correlations with the axes.
#'
#' The signs and rotation of factors are free, so each draw is first rotated to agree with the
#' others, and the mean is turned to its principal axes. This is for the picture only: it changes
#' neither the fit nor the associations.
#'
#' @inheritParams niches
#' @param at The name of a random level, or `"axes"`. It may be left out if there is only one.
#' @return A data frame with a [plot()][plot.gannet_jsdm_fit] method. Each row has a `kind`,
#'   `"unit"` or `"species"`, a `name`, and its mean place on `axis1`, `axis2` and so on, for as
#'   many axes as the level has factors. Units also have the model's variables that are constant
#'   within them.
#' @examples
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' present <- survey[startsWith(names(survey), "sp")] > 0
#' model <- jsdm_model(present, ~ climate + habitat, survey, levels = list(jsdm_level("site")))
#' result <- fit(model, chains = 2, draws = 250, warmup = 200, thin = 4, seed = 1)
#' plot(ordination(result), colour = "climate")
#' @export
ordination <- function(fit, at = NULL, ...) {
  check_dots_unused(..., .aliases = c(level = "at"))
  check_is_jsdm_fit(fit)
  axes <- "axes"[!is.null(fit$model[["axes"]]) && !"axes" %in% names(fit$model$levels)]
  at <- if (length(at) == 0 && length(axes) > 0) c(axes, associated_levels(fit$model)) else at
  if (length(axes) > 0 && identical(at, axes)) {
    return(axis_ordination(fit))
  }
  at <- if (any(axes %in% at)) at else chosen_levels(fit, at, rlang::current_env())
  if (length(at) > 1) {
    abort_input(c("An ordination is of one level.", i = "Give {.arg at} as {.or {.val {at}}}."))
  }
  level <- fit$model$levels[[at]]
  means <- procrustes_means(fit$samples$levels[[at]], fit$samples$scored)
  places <- matrix_columns(rbind(means$scores, t(means$lambda)))
  species <- colnames(fit$model$y)
  columns <- c(
    list(kind = rep(c("unit", "species"), c(length(level$labels), length(species))),
         name = c(level$labels, species)),
    stats::setNames(places, paste0("axis", seq_along(places)))
  )
  first <- match(seq_along(level$labels), level$index)
  constant <- Filter(function(values) {
    is.null(dim(values)) && isTRUE(all(values == values[first][level$index]))
  }, as.list(fit$model$data))
  constant <- constant[setdiff(names(constant), c(names(columns), level$units_column))]
  result_frame(c(columns, pick_rows(constant, c(first, rep(NA, length(species))))),
               "gannet_ordination")
}

# Generalised Procrustes alignment: rotate each draw towards the mean, and update the mean.
procrustes_means <- function(draws, scored) {
  local_fixed_options()
  factors <- ncol(draws$lambda)
  loadings <- lapply(scored, function(i) matrix(draws$lambda[i, , ], factors))
  lambda <- loadings[[1]]
  for (pass in 1:3) {
    rotations <- lapply(loadings, function(own) {
      parts <- svd(tcross_product(lambda, own))
      tcross_product(parts$u, parts$v)
    })
    lambda <- Reduce(`+`, Map(`%times%`, rotations, loadings)) / length(scored)
  }
  scores <- 0
  for (i in seq_along(scored)) {
    scores <- scores + tcross_product(matrix(draws$scores[i, , ], ncol = factors), rotations[[i]])
  }
  axes <- symmetric_eigen(tcross_product(lambda))$vectors
  # Each axis points towards its strongest species, so that two runs draw the same picture.
  flipped <- apply(cross_product(axes, lambda), 1, function(own) own[which.max(abs(own))] < 0)
  axes[, flipped] <- -axes[, flipped]
  list(lambda = cross_product(axes, lambda), scores = scores %times% axes / length(scored))
}
