# What an open model adds to its draws: natural-scale constants, abundance and rates.

#' @export
with_scr_draws.gannet_scr_open_fit <- function(fit) { # nolint: object_name_linter.
  model <- fit$model
  draws <- flat_draws(fit)
  derived <- startsWith(colnames(draws), "derived[")
  points <- coefficient_draws(fit)
  with_seed(fit$seed, {
    # The sampler's derived values begin with the superpopulation, and end with its part unseen.
    cohorts <- if (is_cjs(model) || length(cohort_counts(model)) > 1) {
      fitted_sizes(fit, points, NULL)
    } else {
      list(sizes = draws[, min(which(derived)), drop = FALSE],
           unseen = draws[, max(which(derived)), drop = FALSE])
    }
    cohorts <- with_count_noise(fit, cohorts)
    totals <- if (!is_cjs(model)) {
      cbind(N_expected = rowSums(cohorts$sizes),
            N_realised = animals_seen(model) + draw_unseen(fit, rowSums(cohorts$unseen)))
    }
  })
  values <- linked_demography(model, population_numbers(model, points, cohorts$sizes))
  quantities <- lapply(demographic_quantities(model), function(quantity) {
    natural <- natural_value(values[[quantity]], demography_links[[quantity]])
    `colnames<-`(natural, demography_variables(model, quantity))
  })
  flat <- model$conditional && !is_cjs(model) && is.null(model$formulas$superD)
  with_flat_draws(fit, cbind(
    draws[, !derived, drop = FALSE],
    superD = if (flat) totals[, "N_expected"] / mesh_areas(model_meshes(model))[[1]],
    scr_constant_draws(model, points), totals, do.call(cbind, quantities)
  ))
}

demography_variables <- function(model, quantity) {
  sprintf("%s[%s]", if (quantity == "abundance") "N_expected_by_session" else quantity,
          names(model$data$sessions)[quantity_sessions(model, quantity)])
}

posterior_demography <- function(fit, quantity, level) {
  summarise_rows(t(flat_draws(fit, demography_variables(fit$model, quantity))), level)
}
