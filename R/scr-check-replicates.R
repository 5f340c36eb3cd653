# The statistics of surveys simulated from a closed model, which the core makes without the surveys.

# A row for each of the `points`, or NULL for a model that only R's simulator knows.
replicate_statistics <- function(model, points, call) {
  if (any(!is.null(model$open), has_negative_binomial(model), has_interference(model),
          !is.null(model$arguments$distance), has_marks(model$data), has_effects(model),
          has_signals(model))) {
    return(NULL)
  }
  plans <- simulation_plans(model, call)
  type <- model_detector(model)
  response <- learned_response(model)
  design <- c(core_detection(model), type[c("exclusive", "holds_one")], list(
    teaches_animal = response %in% c("b", "B", "bk", "Bk"),
    teaches_detector = response %in% c("k", "K", "bk", "Bk"),
    lesson_lasts = response %in% c("b", "bk", "k")
  ))
  threads <- choose_backend("cpu", call = call)$threads
  width <- sum(strata_lengths(scr_tables(model), "cell_x"),
               vapply(plans, function(plan) 3 * length(plan$sets[[1]]$offset), 0))
  named_statistics(model$data, do.call(rbind, lapply(row_chunks(nrow(points), width), function(at) {
    ids <- row_ids(matrix_columns(points[at, , drop = FALSE]))
    distinct <- points[at[first_rows(ids)], , drop = FALSE]
    sessions <- lapply(plans, replicated_session, model, distinct,
                       true_populations(model, distinct, call))
    call_core(cpp_scr_replicates(c(design, list(sessions = sessions, points = ids)),
                                 checked_seed(NULL), threads), call = call)
  })))
}

# The core's SimulatedSession.
replicated_session <- function(plan, model, points, truth) {
  trials <- model$binomial_size %||% if (!model_detector(model)$counts) 1
  sets <- lapply(plan$sets %||% list(constant_rows(0, 0)), linear_predictor, points)
  sets <- c(sets, rep(list(0 * sets[[1]]), 2))
  strata <- Map(function(stratum, animals, first_set) {
    has_cohorts <- animals$cohorts > 1
    list(
      expected = truth$expected[stratum, , drop = FALSE], cell_weights = truth$weights[[stratum]],
      class_weights = t(matrix(truth$shares[, , stratum], nrow(points))),
      cohort_weights = if (has_cohorts) truth$stands_for[[stratum]] else matrix(1),
      cohorts = if (has_cohorts) animals$cohort else 1, first_set = first_set
    )
  }, plan$strata, plan$animals, plan$sets_before)
  c(plan$places[c("cell_x", "cell_y")], plan[c("nodes", "effort")], list(
    exposure = plan$slots$weight, slot_kinds = c(plan$slots$kind), kinds = plan$slots$kinds,
    trials = if (is.numeric(trials)) array(trials, dim(plan$effort)) else
      if (!is.null(trials)) round(plan$effort),
    strata = strata, intercepts = sets[[1]], sigmas = sets[[2]], shapes = sets[[3]]
  ))
}
