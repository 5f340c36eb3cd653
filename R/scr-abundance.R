#' Estimate abundance
#'
#' The number of animals whose activity centres lie on the mesh, or in a region, in each session.
#'
#' *Expected* abundance is density summed over the area. *Realised* abundance is the number that was
#' really there: the animals seen, and those estimated never to have been seen. It is the better
#' known of the two, and is usually what a count of a population means. In a region, each animal
#' seen counts by the chance that its centre is inside.
#'
#' Maximum likelihood gives the estimates of secr's `region.N()`, and its lognormal interval for
#' expected abundance. The variance of realised abundance is that of the estimate of animals unseen
#' plus their Poisson variance. It is near secr's for the whole mesh of one session, and also holds
#' in a region and where sessions share a density. For a conditional fit abundance is derived, as
#' the sum over animals of one over the chance of being seen. Its uncertainty includes that of the
#' number seen, which is taken to be Poisson. A session that saw no animal then has an estimate of
#' 0, with no standard error or upper limit. Groups and classes are added together, unless
#' `by` parts them. With `region` or `by`, a posterior uses at most 1,000 of the draws. An animal
#' seen whose class is unknown counts by the chance that it is of each class, given its history.
#'
#' For an [acoustic survey][acoustic_surveys] these are numbers of calls. With a `call_rate`, the
#' `type` `"animals"` is the expected number of animals that made them.
#'
#' @section Open populations:
#' Abundance is the number alive in each session. The superpopulation is all that were ever present,
#' and its `session` is `"all"`. A Cormack-Jolly-Seber model has neither.
#'
#' Realised abundance counts each animal seen by the chance that it was alive then, and in a region
#' by the chance that its centre was inside then. It leaves out animals already lost on capture,
#' whereas expected abundance takes no account of losses. The population lives on the fitted mesh,
#' so a `region` that is another mesh counts only the cells that it covers. With maximum likelihood,
#' expected abundance has a Wald interval on the log scale.
#'
#' Given the coefficients, the mean and variance of realised abundance are exact. Its distribution
#' by session is approximate. Maximum likelihood takes the excess over the animals certainly there
#' to be lognormal. A posterior draws that excess from a binomial, for each of at most 1,000 draws,
#' with the exact mean and with the ratio of variance to mean that the median coefficients give. In
#' a conditional fit, the uncertainty of the number seen is taken to be the same share of the
#' estimate in every cell and region, which is exact unless movement depends on animals' covariates.
#'
#' @param fit A fit, from [fit()][fit.gannet_scr_model], or a [model_set()].
#' @param ... Must be empty.
#' @param region By default the fitted mesh. Polygons, in any form that `habitat` takes in
#'   [scr_mesh()], count each cell of that mesh by the share of it that they cover, to a sixteenth.
#'   Another mesh, which may reach further, must have the covariates that density depends on.
#' @param by A name by which to divide the population, such as `"sex"`. It may be the model's
#'   `hcov`, one of its `groups` or `"g"` for all of them, or `"h2"` or `"h3"` for a mixture's
#'   classes. For a conditional fit it may be a covariate of the animals, which an open model must
#'   have in a formula.
#' @param level The coverage of intervals.
#' @return A data frame with the `session`, the `type` (`"expected"` or `"realised"`), and the
#'   `estimate`, `se`, `lower` and `upper`. With `by`, a column of that name has the level.
#' @examples
#' path <- function(name) system.file("extdata", name, package = "gannet")
#' survey <- read_scr(path("simulated_captures.txt"), path("simulated_detectors.txt"), "proximity")
#' model <- scr_model(survey, scr_mesh(survey, buffer = 3000, spacing = 400), detectfn = "HHN")
#' estimate <- fit(model, method = "ml")
#' abundance(estimate)
#' reserve <- data.frame(x = c(0, 4000, 4000, 0), y = c(0, 0, 7000, 7000))
#' abundance(estimate, region = reserve)
#'
#' years <- read_scr(
#'   path("simulated_open_captures.csv"), path("simulated_open_detectors.csv"), "proximity"
#' )
#' open <- fit(scr_open_model(years, scr_mesh(years, buffer = 2500, spacing = 500)), method = "ml")
#' abundance(open)
#' abundance(open, superpopulation = TRUE)
#' @export
abundance <- function(fit, ...) {
  if (!inherits(fit, "gannet_model_set")) {
    check_is_fit(fit)
  }
  UseMethod("abundance")
}

#' @rdname abundance
#' @export
abundance.gannet_scr_fit <- function(fit, region = NULL, ..., by = NULL, level = 0.95) {
  check_dots_unused(..., .aliases = abundance_aliases)
  check_level(level)
  call <- rlang::current_env()
  by_subpopulation(fit$model, by, call, function(part) {
    table <- abundance_table(fit, region, level, FALSE, call, part)
    with_callers(table[abundance_columns], fit$model, level)
  })
}

#' @rdname abundance
#' @export
abundance.gannet_model_set <- function(fit, region = NULL, ..., by = NULL, level = 0.95,
                                       superpopulation = FALSE) {
  check_dots_unused(..., .aliases = abundance_aliases)
  check_level(level)
  call <- rlang::current_env()
  check_averageable(fit, TRUE, call)
  check_set_by(fit, by, call)
  weights <- model_weights(fit, call)$weight
  tables <- lapply(fit, function(member) {
    by_subpopulation(member$model, by, call, function(part) {
      abundance_table(member, region, level, superpopulation, call, part)
    })
  })
  floor <- do.call(pmin, unname(lapply(tables, `[[`, "floor")))
  table <- average_tables(tables, weights, level, "count", floor)
  table[names(table) != "floor"]
}

abundance_aliases <- c(mesh = "region", mask = "region", newdata = "region", alpha = "level")
abundance_columns <- c("session", "type", "estimate", "se", "lower", "upper")

# For maximum likelihood it also has each interval's `floor`, the animals certainly there.
abundance_table <- function(fit, region, level, superpopulation, call, part = NULL) {
  UseMethod("abundance_table")
}

#' @export
abundance_table.gannet_scr_fit <- function(fit, region, level, superpopulation, call, part = NULL) {
  if (!isFALSE(superpopulation)) {
    abort_input(c("{.arg superpopulation} is used only by open models.", i = "Remove it."),
                call = call)
  }
  labels <- names(fit$model$data$sessions)
  is_whole <- is.null(region) && is.null(part)
  if (fit$method == "posterior" && is_whole) {
    estimates <- lapply(c("N_expected", "N_realised"), function(name) {
      variables <- if (length(labels) == 1) name else sprintf("%s_by_session[%s]", name, labels)
      summarise_rows(t(flat_draws(fit, variables)), level)
    })
  } else {
    points <- fit_points(fit, 1000)
    parts <- if (is_whole) mesh_population(fit, points, call) else
      region_population(fit, points, region, call, part)
    estimates <- if (fit$method == "ml") ml_abundance(fit, parts, level) else
      with_seed(fit$seed, posterior_abundance(fit, parts, level, part))
  }
  abundance_frame(labels, lapply(estimates, without_uncertainty,
                                 is_empty_conditional(fit$model, part)))
}

# `estimates` has those of expected abundance, and then those of realised abundance.
abundance_frame <- function(labels, estimates) {
  table <- c(
    list(session = factor(rep(labels, 2), labels),
         type = rep(c("expected", "realised"), each = length(labels))),
    lapply(stack_columns(estimates), unname)
  )
  new_frame(pick_rows(table, order(table$session)))
}

# The sessions of a conditional fit that saw nothing, whose Horvitz-Thompson estimate is 0.
is_empty_conditional <- function(model, part = NULL) {
  if (!model$conditional) {
    return(logical(length(model$data$sessions)))
  }
  tables <- scr_tables(model)
  known <- strata_column(tables, "known_classes")
  is_member <- (part$animals %||% TRUE) & (known == 0 | known == (part$class %||% known))
  tabulate(animal_strata(tables)[is_member], length(model$data$sessions)) == 0
}

without_uncertainty <- function(estimates, rows) {
  estimates$se[rows] <- estimates$upper[rows] <- NA
  estimates
}

# Matrices with a row for each point: by stratum the `expected` number and those `unseen`, and by
# animal the chance that it is `inside`. For a conditional fit, `stands_for` is each animal's
# Horvitz-Thompson weight, and `never_seen` is that less the animal itself.
mesh_population <- function(fit, points, call) {
  described <- describe_points(fit, points, call)
  list(expected = described$expected, unseen = described$unseen,
       inside = array(1, dim(described$animal_chances)), stands_for = 1 / described$animal_chances,
       never_seen = 1 / described$animal_chances - 1)
}

zone_sums <- function(model, tables, zones, size, points, call) {
  specification <- scr_specification(model, tables = tables, counts = "poisson")
  specification <- with_fitted_closings(specification, model)
  zones <- lapply(zones[model$strata$session], function(zone) list(zone = as.numeric(zone)))
  backend <- choose_backend("cpu", call = call)
  call_core(cpp_scr_zones(specification, backend, zones, size, points, report),
            "Summing over the region", call)
}

# The sums over a region that has these `shares` of each session's cells. Cells with one share make
# a zone.
region_sums <- function(model, tables, shares, points, call) {
  weights <- union(1, setdiff(unlist(shares), 0))
  zones <- lapply(shares, match, weights, nomatch = 0)
  width <- length(weights) * sum(strata_lengths(tables, "exposures"))
  pieces <- lapply(row_chunks(nrow(points), width), function(rows) {
    sums <- zone_sums(model, tables, zones, length(weights), points[rows, , drop = FALSE], call)
    zoned <- c("masses", "seen", "animals", "members")
    c(sums["expected"], lapply(sums[zoned], function(x) {
      matrix(matrix(x, ncol = length(weights)) %times% weights, nrow(x))
    }))
  })
  bind_pieces(pieces)
}

# As mesh_population(), for a `region`, a `part` of the population, or both.
region_population <- function(fit, points, region, call, part = NULL) {
  model <- fit$model
  region <- if (is.null(region)) list(shares = whole_shares(model_meshes(model))) else
    region_shares(model, region, call)
  others <- region$meshes
  needs_own_mesh <- !is.null(model$arguments$distance) || model_detector(model)$competition
  if (!is.null(others) && needs_own_mesh) {
    abort_input(c(
      "With {.arg distance} or capped detectors, detection is known only on the fitted mesh.",
      i = "Give {.arg region} as polygons, or fit the model on a mesh that covers it."
    ), call = call)
  }
  tables <- scr_tables(model)
  own <- sums <- region_sums(model, tables, region$shares, points, call)
  if (!is.null(others)) {
    moved <- with_mesh_tables(model, without_animals(tables), others,
                              density_rows(model, others, call))
    sums <- region_sums(model, moved, whole_shares(others), points, call)
  }
  # Shares become numbers of animals, or in a conditional fit fractions of the fitted population.
  size <- if (model$conditional) sums$expected / own$expected else sums$expected
  units <- population_units(model, tables)
  weights <- if (model$conditional) mesh_population(fit, points, call)$stands_for else 1
  is_member <- part$animals %||% part$strata %||% TRUE
  weights <- t(t(weights * size[, units$stratum, drop = FALSE]) * is_member)
  classes <- part$class %||% seq_along(model$classes)
  mixed <- function(values) mixed_over_classes(model, tables, points, units, classes, values)
  totals <- strata_lengths(tables, "totals")
  # The core's totals are by stratum, cohort and class.
  before <- (cumsum(totals) - totals)[units$stratum] + (units$cohort - 1) * length(model$classes)
  expected <- weights * mixed(function(class) sums$masses[, units$stratum, drop = FALSE])
  seen <- weights * mixed(function(class) sums$seen[, before + class, drop = FALSE])
  unseen <- pmax(expected - seen, 0)
  by_stratum <- function(x) column_sums_by(x, units$stratum, nrow(model$strata))
  parts <- list(expected = by_stratum(expected), unseen = by_stratum(unseen),
                inside = chances_inside(model, own, part), stands_for = expected,
                never_seen = unseen)
  with_premarked_unseen(parts, model)
}

whole_shares <- function(meshes) {
  lapply(meshes, function(mesh) rep(1, nrow(mesh$cells)))
}

# Points by animals: the chance that each is in the region of these `sums`, and in the `part`.
chances_inside <- function(model, sums, part) {
  animals <- seq_len(ncol(sums$animals))
  chances <- if (is.null(part$class)) sums$animals else
    sums$members[, (animals - 1) * length(model$classes) + part$class, drop = FALSE]
  is_member <- part$animals %||% part$strata[animal_strata(scr_tables(model))] %||% TRUE
  pmin(t(t(chances) * is_member), 1)
}

# The units that have one chance of being seen: each stratum, or in a conditional fit each animal.
population_units <- function(model, tables) {
  if (!model$conditional) {
    strata <- seq_len(nrow(model$strata))
    return(list(stratum = strata, cohort = rep(1, length(strata)), known = 0 * strata))
  }
  list(stratum = animal_strata(tables), cohort = strata_column(tables, "cohorts"),
       known = strata_column(tables, "known_classes"))
}

# The sum over `classes` of `values(class)`, each times its share of each unit.
mixed_over_classes <- function(model, tables, points, units, classes, values) {
  shares <- mixture_shares(model, points, tables$mixture)
  Reduce(`+`, lapply(classes, function(class) {
    share <- matrix(shares[, class, units$stratum], nrow(points))
    share[, units$known > 0] <- rep(units$known[units$known > 0] == class, each = nrow(points))
    share * values(class)
  }))
}

ml_abundance <- function(fit, parts, level) {
  model <- fit$model
  size <- length(model$data$sessions)
  session <- model$strata$session
  by_stratum <- function(x) t(column_sums_by(x, session, size))
  by_animal <- function(x) t(column_sums_by(x, session[animal_strata(scr_tables(model))], size))
  expected <- by_stratum(parts$expected)
  seen <- by_animal(parts$inside)
  summary <- if (model$conditional) {
    # A full likelihood's covariance already holds this variance of the count.
    summarise_points(fit, expected, "count", level, by_animal(parts$stands_for^2)[, 1])
  } else if (length(model$variables$D) == 0 && all(expected > 0)) {
    # As in secr, the interval is then that of D times the area.
    summarise_points(fit, log(expected), "log", level)
  } else {
    summarise_points(fit, expected, "count", level)
  }
  realised <- seen + by_stratum(parts$unseen)
  # secr's variance, SE(expected)^2 - expected, holds for a whole population with its own density.
  # The direct form agrees with it there, and also holds in a region and where sessions share one.
  chance <- by_stratum(parts$unseen)[, 1] + by_animal(parts$inside * (1 - parts$inside))[, 1]
  if (model$conditional) {
    chance <- chance + by_animal(parts$never_seen^2)[, 1]
  }
  floor <- pmin(by_animal(parts$inside > 0.999)[, 1], seen[, 1])
  list(c(summary, list(floor = numeric(size))),
       c(summarise_points(fit, realised, "count", level, chance, floor), list(floor = floor)))
}

posterior_abundance <- function(fit, parts, level, part) {
  model <- fit$model
  size <- length(model$data$sessions)
  session <- model$strata$session
  factors <- count_factors(fit, nrow(parts$expected), if (!is.null(part)) parts$stands_for)
  unseen <- column_sums_by(parts$unseen * factors, session, size)
  inside <- stats::runif(length(parts$inside)) < parts$inside
  by_animal <- function(x) column_sums_by(x, session[animal_strata(scr_tables(model))], size)
  # Mates are inside or outside together.
  extra <- round((sqrt(grouping_factor(fit)) - 1) * by_animal(inside - parts$inside))
  realised <- draw_unseen(fit, unseen) + pmax(by_animal(inside) + extra, 0)
  list(summarise_rows(t(column_sums_by(parts$expected * factors, session, size)), level),
       summarise_rows(t(realised), level))
}
