# Averaging the abundances and predictions of a model set by its weights.

# Tables are averaged row by row, so their rows must be the same.
check_averageable <- function(set, needs_one_mesh, call) {
  require_same <- function(feature, difference, remedy) {
    values <- lapply(set, function(fit) feature(fit$model))
    differs <- !vapply(values, function(x) isTRUE(all.equal(x, values[[1]], tolerance = 1e-12)), NA)
    for (label in names(set)[differs]) {
      abort_plain(sprintf("%s and %s have %s, so cannot be averaged.", quoted(names(set)[1]),
                          quoted(label), difference), i = remedy, call = call)
    }
  }
  require_same(function(model) list(names(model$data$sessions), model$strata),
               "their sessions or groups in different orders", "Build them on one survey.")
  require_same(function(model) model$open$intervals, "different intervals",
               "Give them the same `intervals`.")
  if (needs_one_mesh) {
    require_same(function(model) {
      lapply(model_meshes(model), function(mesh) c(mesh$cells[c("x", "y")], mesh["cell_area"]))
    }, "different meshes", "Fit them on one mesh.")
  }
}

#' @rdname model_set
#' @export
predict.gannet_model_set <- function(object, newdata = NULL, type = "density", ..., level = 0.95,
                                     per = "ha", distances = NULL, format = "data.frame",
                                     by = NULL) {
  check_dots_unused(..., .aliases = scr_prediction_aliases)
  call <- rlang::current_env()
  model <- object[[1]]$model
  check_choice(type, setdiff(scr_prediction_types(model), animal_maps))
  check_scr_prediction(model, type, newdata, distances, format, by, call)
  check_set_by(object, by, call)
  check_level(level)
  hectares <- hectares_per(per, call)
  check_averageable(object, type == "density" || (type == "demography" && !is_cjs(model)), call)
  weights <- model_weights(object, call)$weight
  table <- switch(type,
    density = average_tables(lapply(object, density_maps, newdata, level, hectares, by, call),
                             weights, level, "log"),
    detection = average_detection(object, weights, newdata, distances, level, call),
    parameters = average_parameters(object, weights, newdata, level, hectares, call),
    demography = {
      tables <- lapply(object, demography_table, level, call)
      new_frame(stack_columns(lapply(unique(tables[[1]]$quantity), function(quantity) {
        own <- lapply(tables, function(table) table[table$quantity == quantity, ])
        average_tables(own, weights, level, demography_links[[quantity]])
      })))
    }
  )
  as_scr_prediction(table, model, type, newdata, per, format, by, call)
}

set_detection_parameters <- function(set) {
  unique(unlist(lapply(set, function(fit) detection_parameters(fit$model))))
}

average_detection <- function(set, weights, newdata, distances, level, call) {
  typical <- shared_covariates(set, set_detection_parameters(set))
  frame <- checked_newdata(newdata, typical, call)
  distances <- distances %||% default_distances(set[[which.max(weights)]])
  tables <- lapply(set, detection_table, frame, distances, level, call)
  new_frame(c(
    pick_rows(frame, rep(seq_len(nrow(frame)), each = length(distances))),
    average_tables(tables, weights, level, "curve")[c("distance", estimate_columns)]
  ))
}

# A parameter is averaged only if it means the same in each model.
average_parameters <- function(set, weights, newdata, level, hectares, call) {
  models <- lapply(set, `[[`, "model")
  shared <- Reduce(intersect, lapply(models, scr_reported_names))
  meanings <- lapply(models, function(model) {
    list(model$detectfn, model$arguments$distance, model$binomial_size)
  })
  if (length(unique(meanings)) > 1) {
    shared <- setdiff(shared, c(set_detection_parameters(set), "pmix"))
  }
  movements <- lapply(models, function(model) model$open[c("movement", "radius", "habitat")])
  if (length(unique(movements)) > 1) {
    shared <- setdiff(shared, c("move.a", "move.b", "drift"))
  }
  if (length(unique(lapply(models, `[[`, "classes"))) > 1) {
    shared <- setdiff(shared, "pmix")
  }
  if (length(shared) == 0) {
    abort_input(c(
      "These models share no parameter with one meaning.",
      i = "Average {.code type = \"density\"} or {.code type = \"detection\"}."
    ), call = call)
  }
  stack_parameters(lapply(stats::setNames(nm = shared), function(parameter) {
    frame <- checked_newdata(newdata, shared_covariates(set, parameter), call)
    tables <- lapply(set, scr_parameter_estimates, parameter, frame, level, hectares, call)
    estimates <- average_tables(tables, weights, level, reported_link(parameter))
    list(frame = frame, estimates = estimates)
  }))
}

# Every combination of the rows at which the fits report these parameters. Variables that describe
# one thing, such as `session` and `Session`, or `t` and `T`, stay in step.
shared_covariates <- function(set, parameters) {
  models <- lapply(unname(set), function(fit) {
    model <- fit$model
    if (all(parameters %in% population_traits(model)$rates)) {
      model$strata <- interval_strata(model, parameters)
    }
    model
  })
  strata <- unlist(lapply(models, function(model) {
    kinds <- unlist(unname(model$variables[intersect(parameters, names(model$variables))]))
    stratum_values(model, variables_of_kind(kinds, "stratum"))
  }), recursive = FALSE)
  frame <- distinct_rows(strata[!duplicated(names(strata))], nrow(models[[1]]$strata))
  for (model in models) {
    for (design in model$designs[intersect(parameters, names(model$designs))]) {
      own <- design$typical
      added <- distinct_rows(own[setdiff(names(own), names(frame))], nrow(own))
      frame <- new_frame(c(pick_rows(frame, rep(seq_len(nrow(frame)), each = nrow(added))),
                           lapply(added, rep, nrow(frame))), nrow(frame) * nrow(added))
    }
  }
  if (all(c("t", "T") %in% names(frame))) {
    frame[["T"]] <- as.integer(frame[["t"]]) - 1
  }
  frame
}

distinct_rows <- function(columns, size) {
  rows <- first_rows(row_ids(columns, size))
  new_frame(pick_rows(columns, rows), length(rows))
}

# Burnham and Anderson's model average, with their revised unconditional standard error.
average_tables <- function(tables, weights, level, scale, floor = 0) {
  column <- function(name) do.call(cbind, lapply(tables, `[[`, name))
  estimate <- drop(column("estimate") %times% weights)
  se <- sqrt(drop((column("se")^2 + (column("estimate") - estimate)^2) %times% weights))
  # Weights may add up to a rounding error over 1.
  estimate <- if (scale %in% c("logit", "curve")) pmin(estimate, 1) else estimate
  z <- stats::qnorm((1 + level) / 2)
  limits <- switch(scale, identity = list(estimate - z * se, estimate + z * se),
                   neglog = lapply(rev(natural_limits(-estimate, se, z, "log", floor)), `-`),
                   natural_limits(estimate, se, z, scale, floor))
  replace(tables[[1]], estimate_columns, c(list(estimate, se), limits))
}
