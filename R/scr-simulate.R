#' Simulate surveys
#'
#' Makes new surveys with the detectors, effort and mesh of a model, to check a fit or to plan a
#' study.
#'
#' A Poisson number of animals is placed on the centres of the mesh's cells, and each visits each
#' detector at the model's hazard. Single-catch traps and capped detectors take the first animal to
#' come, which may be of another species if the survey has `nontarget`. Finds in a search lie on the
#' points at which it is integrated. No animal is lost on capture. With `hcov`, classes are known as
#' often as they were in the data, and always if there were none. A conditional model draws the
#' covariates of its animals from those seen, weighted by one over their chance of being seen.
#'
#' Each animal gets its own [random effects][animal_effects]. With a `call_rate`, each makes a
#' Poisson number of [calls][acoustic_surveys] from its centre, and `abundance` counts the calls.
#'
#' To plan a study, give [scr_data()] the detectors and a `captures` table with no rows, build the
#' model, and simulate with `refit = TRUE`. From a maximum-likelihood fit, that is a parametric
#' bootstrap. Surveys and refits run on any [workers][gannet_workers]. To fit a survey in another
#' way, use `update(model, data = survey)`.
#'
#' @section Open populations:
#' Animals enter, move and die as the model says, and each keeps its id across sessions. The element
#' `simulation` also holds the true `recruits` to each later session, and the `superpopulation`.
#'
#' A Cormack-Jolly-Seber model keeps the animals seen, and each one's real record in its first
#' session, including a loss then. It draws the animal's class and centre given that record, and
#' simulates the later sessions. In place of abundance it gives the number of `marked` animals
#' alive. To plan such a study, simulate from a Jolly-Seber model.
#'
#' @param object A model or a fit. A posterior uses another of its draws for each survey, and a
#'   maximum-likelihood fit its estimate.
#' @param nsim The number of surveys.
#' @param seed A whole number. By default it is drawn from R's generator.
#' @param parameters For a model, the true coefficients on the link scale: a named vector, or a
#'   matrix with a row for each survey.
#' @param ... Must be empty.
#' @param refit Whether to fit the model to each survey, by maximum likelihood.
#' @return A list of `nsim` surveys. The element `simulation` of each holds the `parameters` that
#'   made it and the true `abundance` in each session. With `refit`, a list of their fits, each with
#'   its survey in `model$data`. A survey that cannot be fitted gives `NULL`, and one warning counts
#'   those and the doubtful fits.
#' @examples
#' # The precision of density to expect from 49 cameras, run for 10 occasions.
#' cameras <- data.frame(detector = 1:49, expand.grid(x = 0:6 * 1000, y = 0:6 * 1000))
#' none <- data.frame(animal = character(), occasion = integer(), detector = character())
#' plan <- scr_data(none, cameras, detector = "proximity", occasions = 10)
#' model <- scr_model(plan, scr_mesh(plan, buffer = 2400, spacing = 450), detectfn = "HHN")
#' truth <- log(c(D = 0.008, lambda0 = 0.1, sigma = 600))
#' fits <- simulate(model, nsim = 10, seed = 1, parameters = truth, refit = TRUE)
#' summary(sapply(fits, function(estimate) sqrt(vcov(estimate)["D", "D"])))
#' @importFrom stats simulate
#' @export
simulate.gannet_scr_model <- function(object, nsim = 1, seed = NULL, parameters, ...,
                                      refit = FALSE) {
  check_dots_unused(...)
  check_flag(refit)
  call <- rlang::current_env()
  check_object(object, "gannet_scr_model", "scr_model")
  check_whole(nsim, 1, 1e6)
  if (missing(parameters)) {
    abort_input(c("A model that is not fitted needs {.arg parameters} to simulate from.",
                  i = "Give {listed(names(object$start), 30)}, named and on the link scale."))
  }
  object <- model_for_coefficients(object, parameters)
  points <- as_scr_points(parameters, object, call)
  check_link_scale(object, points, call)
  seed <- checked_seed(seed)
  points <- simulation_points(points, if (!missing(nsim)) nsim, call)
  surveys <- with_seed(seed, simulate_surveys(object, points, call))
  if (refit) refit_surveys(object, surveys, call) else surveys
}

#' @rdname simulate.gannet_scr_model
#' @export
simulate.gannet_scr_fit <- function(object, nsim = 1, seed = NULL, ..., refit = FALSE) {
  check_dots_unused(...)
  check_flag(refit)
  check_is_fit(object)
  check_whole(nsim, 1, 1e6)
  call <- rlang::current_env()
  seed <- checked_seed(seed)
  surveys <- with_seed(seed, simulate_surveys(object$model, replicate_points(object, nsim), call))
  if (refit) refit_surveys(object$model, surveys, call) else surveys
}

# A scale wider than a continent was almost surely given in metres.
check_link_scale <- function(model, points, call) {
  tables <- scr_tables(model)
  scales <- list(sigma = tables$sets[[2]])
  if ("move.a" %in% names(model$designs)) {
    scales$move.a <- take_design_rows(tables$open_runs$movement, c(TRUE, FALSE))
  }
  largest <- vapply(scales, function(rows) {
    max(vapply(seq_len(nrow(points)), function(i) {
      max(linear_predictor(rows, points[i, , drop = FALSE]))
    }, 0))
  }, 0)
  for (name in names(which(largest > log(1e7)))) {
    abort_input(c(
      "{.arg parameters} gives a {name} of exp({signif(largest[[name]], 3)}) metres.",
      i = "Give coefficients on the link scale: the log of D, lambda0 and sigma, the logit of g0."
    ), call = call)
  }
}

replicate_points <- function(fit, size) {
  sampled_points(if (fit$method == "ml") rbind(fit$coefficients) else coefficient_draws(fit), size)
}

known_class_share <- function(model) {
  known <- strata_column(scr_tables(model), "known_classes") > 0
  if (length(known) > 0) mean(known) else 1
}

# A function that makes a survey from a point.
scr_simulator <- function(model, call) {
  UseMethod("scr_simulator")
}

#' @export
scr_simulator.gannet_scr_model <- function(model, call) {
  closed_simulator(model, call, FALSE)
}

closed_simulator <- function(model, call, may_thin) {
  plans <- lapply(simulation_plans(model, call), function(plan) {
    # A search's intercept is not its peak hazard, which is then taken at distance 0.
    is_ring <- model_detector(model)$is_search && core_detection(model)$shape == "annular normal"
    replace(plan, "may_thin", may_thin && !is_ring && !has_effects(model))
  })
  known_share <- known_class_share(model)
  function(point) {
    truth <- true_populations(model, point, call)
    simulated <- Map(function(session, plan) {
      population <- calls_of(model, draw_population(plan, truth, 1 / mean_call_rate(model)))
      session <- if (has_marks(model$data)) {
        simulated_marked_session(model, session, plan, population, point, truth, call)
      } else {
        captures <- simulate_captures(model, plan, population, point, call)
        simulated_session(model, session, plan, population, captures, known_share)
      }
      list(size = length(population$cell), session = session)
    }, model$data$sessions, plans)
    survey <- model$data
    survey$sessions <- lapply(simulated, `[[`, "session")
    survey$simulation <- list(parameters = point[1, ],
                              abundance = vapply(simulated, `[[`, 0L, "size"))
    with_measured_tracks(survey)
  }
}

# A Poisson number of animals, with `scale` times the mean that the `truth` gives.
draw_population <- function(plan, truth, scale = 1) {
  stack_columns(Map(function(stratum, animals, position) {
    size <- stats::rpois(1, scale * truth$expected[stratum, 1])
    pick <- function(weights) sample.int(length(weights), size, TRUE, weights)
    list(
      position = rep(position, size), cell = pick(truth$weights[[stratum]]),
      class = pick(truth$shares[1, , stratum]),
      cohort = if (animals$cohorts == 1) rep(1L, size) else
        animals$cohort[pick(truth$stands_for[[stratum]])]
    )
  }, plan$strata, plan$animals, seq_along(plan$strata)))
}

simulation_plans <- function(model, call) {
  strata <- scr_tables(model)$strata
  lapply(seq_along(model$data$sessions), function(number) {
    simulation_plan(model, number, strata[[match(number, model$strata$session)]], call)
  })
}

# What a session needs whatever the parameters. Its `sets` cover every key of each stratum in turn.
# `places` are a stratum's tables, for their cells and distances.
simulation_plan <- function(model, number, places, call) {
  slots <- session_slots(model, number)
  strata <- which(model$strata$session == number)
  animals <- lapply(strata, stratum_animals, model = model)
  sizes <- slots$kinds * 2 * length(model$classes) * vapply(animals, `[[`, 0, "cohorts")
  frame <- new_frame(stack_columns(Map(function(stratum, own, size) {
    key_values(model, stratum, slots, own, seq_len(size))
  }, strata, animals, sizes)), sum(sizes))
  list(
    slots = slots, strata = strata, animals = animals, sets_before = cumsum(sizes) - sizes,
    sources = slot_sources(slots), may_thin = FALSE,
    places = places[names(places) %in% c("cell_x", "cell_y", "distances", "paths")],
    nodes = detector_nodes(model$data$sessions[[number]], model$search_spacing),
    effort = model$data$sessions[[number]]$effort,
    interference = if (has_interference(model)) places$closings$slots,
    sets = if (sum(sizes) > 0) detection_design_rows(model, frame, call)
  )
}

# By stratum: each cell's density up to a factor, the `expected` size, the class `shares`, and in a
# conditional model the number that each animal seen `stands_for`. Matrices have a column for each
# point, or one for all.
true_populations <- function(model, points, call) {
  tables <- scr_tables(model)
  surface <- linear_predictor(tables$surface, points)
  surface <- surface[, if (nrow(surface) == 0) 1 else TRUE, drop = FALSE]
  weights <- lapply(tables$strata, function(stratum) exp(stratum$surface %times% surface))
  areas <- strata_column(tables, "log_cell_area")
  truth <- list(
    weights = weights, shares = mixture_shares(model, points, tables$mixture),
    expected = exp(linear_predictor(tables$density, points) + areas) *
      c(do.call(rbind, lapply(weights, colSums)))
  )
  if (model$conditional) {
    described <- call_core(
      cpp_scr_describe(scr_specification(model), choose_backend("cpu"), points, NULL), call = call
    )
    truth$expected <- t(described$expected[, seq_along(weights), drop = FALSE])
    truth$stands_for <- lapply(seq_along(weights), function(stratum) {
      1 / t(described$animal_chances[, animal_strata(tables) == stratum, drop = FALSE])
    })
  }
  most <- max(colSums(truth$expected))
  if (!isTRUE(most < 1e7)) {
    abort_input(c(
      "These coefficients give {signif(most, 2)} animals, which is over 10 million.",
      i = "They are on the link scale: {density_name(model)} is the log of animals per hectare."
    ), call = call)
  }
  truth
}

simulated_session <- function(model, session, plan, population, captures, known_share) {
  if (!is.null(plan$interference)) {
    others <- pick_rows(captures, which(captures$animal < 0))
    session$nontarget <- filled_slots(list(effort = session$effort, captures = others))
    captures <- pick_rows(captures, which(captures$animal > 0))
  }
  seen <- sort(unique(captures$animal))
  population <- pick_rows(population, seen)
  captures$animal <- match(captures$animal, seen)
  covariates <- c(
    pick_rows(model$strata[model$groups], plan$strata[population$position]),
    pick_rows(plan$animals[[1]]$values, population$cohort)
  )
  if (!is.null(model$hcov)) {
    class <- replace(population$class, stats::runif(length(seen)) > known_share, NA)
    covariates[[model$hcov]] <- factor(model$classes, model$classes)[class]
  }
  session$animals <- new_frame(c(list(animal = as.character(seq_along(seen))), covariates))
  session$occasions_inferred <- FALSE
  session$captures <- if (has_signals(model)) {
    new_signal_captures(captures)
  } else if (is.null(session$vertices)) {
    new_scr_captures(captures$animal, captures$occasion, captures$detector)
  } else {
    finds <- c(
      captures[c("animal", "occasion", "detector")],
      list(count = rep(1L, length(captures$node)), lost = logical(length(captures$node))),
      pick_rows(plan$nodes[c("x", "y")], captures$node)
    )
    new_frame(pick_rows(finds, do.call(order, unname(finds))))
  }
  session
}
