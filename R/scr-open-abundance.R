#' @param superpopulation For an open population, whether to count the animals that were ever
#'   present, in place of those alive in each session.
#' @rdname abundance
#' @export
abundance.gannet_scr_open_fit <- function(fit, region = NULL, # nolint: object_name_linter.
                                          ..., by = NULL, level = 0.95, superpopulation = FALSE) {
  check_dots_unused(..., .aliases = abundance_aliases)
  check_level(level)
  call <- rlang::current_env()
  by_subpopulation(fit$model, by, call, function(part) {
    abundance_table(fit, region, level, superpopulation, call, part)[abundance_columns]
  })
}

#' @export
abundance_table.gannet_scr_open_fit <- function(fit, region, level, # nolint: object_name_linter.
                                                superpopulation, call, part = NULL) {
  check_has_density(fit$model, "abundance", call)
  check_flag(superpopulation, call = call)
  if (superpopulation && !(is.null(region) && is.null(part))) {
    abort_input(c("The superpopulation is counted only on the whole mesh, and undivided.",
                  i = "Remove {.arg region} and {.arg by}, or {.arg superpopulation}."),
                call = call)
  }
  if (superpopulation) {
    return(abundance_frame("all", superpopulation_estimates(fit, level, call)))
  }
  region <- if (!is.null(region)) region_shares(fit$model, region, call)
  # An open population lives on its mesh, so another mesh only marks out a part of that.
  if (!is.null(region$meshes)) {
    warn_uncovered(fit$model, region$shares, mesh_areas(region$meshes))
  }
  shares <- region$shares %||% if (!is.null(part)) whole_shares(model_meshes(fit$model))
  abundance_frame(names(fit$model$data$sessions), list(
    expected_alive(fit, region$shares, level, call, part),
    realised_alive(fit, shares, level, call, part)
  ))
}

superpopulation_estimates <- function(fit, level, call) {
  if (fit$method == "posterior") {
    return(lapply(c("N_expected", "N_realised"), function(name) {
      summarise_rows(t(flat_draws(fit, name)), level)
    }))
  }
  model <- fit$model
  population <- fitted_population(fit, call)
  unseen <- population$unseen
  seen <- animals_seen(model)
  chance <- sum(unseen[1, ]) + model$conditional * sum(unseen[1, ]^2 / cohort_counts(model))
  list(
    c(ml_demography(fit, population, level)$superpopulation, floor = 0),
    c(summarise_points(fit, rbind(seen + rowSums(unseen)), "count", level, chance, seen),
      floor = seen)
  )
}

expected_alive <- function(fit, shares, level, call, part) {
  if (fit$method == "posterior" && is.null(shares) && is.null(part)) {
    return(posterior_demography(fit, "abundance", level))
  }
  model <- fit$model
  population <- fitted_population(fit, call, part)
  alive <- if (is.null(shares)) {
    t(population_numbers(model, population$points, population$sizes, class = part$class)$alive)
  } else {
    meshes <- model_meshes(model)
    densities <- session_densities(model, population, meshes, call)
    do.call(rbind, lapply(seq_along(meshes), function(session) {
      density <- densities(session)
      areas <- shares[[session]] * meshes[[session]]$cell_area
      colSums(density * if (nrow(density) == 1) sum(areas) else areas)
    }))
  }
  c(summarise_amounts(fit, log(alive), level, cohort_variances(fit, population)$abundance),
    if (fit$method == "ml") list(floor = numeric(nrow(alive))))
}

# Given the coefficients, the number alive is a Bernoulli variable for each animal seen, plus a
# Poisson number never seen. `chance` is their variance, and `count` that of a derived population.
realised_alive <- function(fit, shares, level, call, part) {
  means <- t(realised_means(fit, fit_points(fit, 1000), shares, call, part))
  centre <- if (fit$method == "ml") means[, 1] else
    realised_means(fit, rbind(stats::coef(fit)), shares, call, part)[1, ]
  parts <- realised_parts(fit, shares, call, part)
  seen <- rowSums(parts$alive)
  floor <- pmin(rowSums(parts$alive > 0.999), centre)
  chance <- pmax(centre - seen, 0) + rowSums(parts$alive * (1 - parts$alive))
  count <- fit$model$conditional * rowSums(parts$never_seen^2)
  if (fit$method == "ml") {
    return(c(summarise_points(fit, means, "count", level, chance + count, floor),
             list(floor = floor)))
  }
  floor <- round(floor)
  excess <- pmax(centre - floor, 1e-6)
  dispersion <- grouping_factor(fit) * chance / excess
  # Beyond a Poisson number's, variance comes from the gamma factor.
  relative <- grouping_factor(fit) * count / excess^2 + pmax(dispersion - 1, 0) / excess
  drawn <- with_seed(fit$seed, {
    draw_counts(pmax(means - floor, 0), dispersion, relative)
  })
  summarise_rows(floor + drawn, level)
}

# Whole numbers with these means, and the variance `dispersion * mean + relative * mean^2`. They are
# binomial, with a gamma factor on the mean.
draw_counts <- function(means, dispersion, relative) {
  shape <- 1 / pmax(relative, 1e-12)
  means <- means * stats::rgamma(length(means), shape, shape)
  size <- pmax(ceiling(means / pmax(1 - dispersion, 1e-3)), 1)
  array(stats::rbinom(length(means), size, means / size), dim(means))
}

#' @export
summary.gannet_scr_open_fit <- function(object, ..., level = 0.95, per = "ha") {
  result <- NextMethod()
  result$demography <- demography_table(object, level, rlang::current_env())
  if (!is_cjs(object$model)) {
    result$superpopulation <- abundance(object, level = level, superpopulation = TRUE)
  }
  result
}
