# What an open model adds to its draws.

# The core's abundances, which have a row for each point, as a list of matrices.
open_abundances <- function(expected, model) {
  sessions <- seq_along(model$open$times)
  list(super = expected[, 1], alive = expected[, 1 + sessions, drop = FALSE],
       entered = expected[, 1 + length(sessions) + sessions, drop = FALSE])
}

with_open_draws <- function(fit) {
  model <- fit$model
  draws <- flat_draws(fit)
  derived <- startsWith(colnames(draws), "derived[")
  added <- constant_draws(model, coefficient_draws(fit))
  if (any(derived)) {
    numbers <- with_seed(fit$seed, open_number_draws(fit, draws[, derived, drop = FALSE]))
    flat <- model$conditional && is.null(model$formulas$superD)
    area <- mesh_areas(model_meshes(model))[[1]]
    added <- cbind(superD = if (flat) numbers[, "N_expected"] / area, added, numbers)
  }
  draws <- cbind(draws[, !derived, drop = FALSE], added)
  fit$draws <- array(draws, c(dim(fit$draws)[1:2], ncol(draws)), list(NULL, NULL, colnames(draws)))
  fit
}

open_number_draws <- function(fit, derived) {
  model <- fit$model
  labels <- names(model$data$sessions)
  derived <- derived * count_factors(fit, nrow(derived))[, 1]
  numbers <- open_abundances(derived, model)
  alive <- numbers$alive
  named <- function(x, name, labels) `colnames<-`(x, sprintf("%s[%s]", name, labels))
  growth <- alive[, -1, drop = FALSE] / alive[, -ncol(alive), drop = FALSE]
  cbind(
    N_expected = numbers$super,
    N_realised = animals_seen(model) + stats::rpois(nrow(derived), derived[, ncol(derived)]),
    named(alive, "N_expected_by_session", labels),
    named(numbers$entered[, -1, drop = FALSE], "recruits", labels[-1]),
    named(t(t(growth)^(1 / model$open$intervals)), "growth", labels[-length(labels)])
  )
}
