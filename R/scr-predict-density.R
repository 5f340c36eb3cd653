# Density in each cell of a mesh.

# What a conditional fit adds to log relative density, by stratum and point, and the relative
# `variance` that the count adds.
derived_levels <- function(fit, points, call, part) {
  model <- fit$model
  population <- if (is.null(part)) mesh_population(fit, points, call) else
    region_population(fit, points, NULL, call, part)
  expected <- population$expected
  if (fit$method == "posterior") {
    weights <- if (!is.null(part)) population$stands_for
    expected <- expected * with_seed(fit$seed, count_factors(fit, nrow(points), weights))
  }
  meshes <- model_meshes(model)
  relative <- relative_totals(density_rows(model, meshes), points, meshes[model$strata$session])
  squares <- group_sums(population$stands_for[1, ]^2, animal_strata(scr_tables(model)),
                        nrow(model$strata))
  list(log_level = log(t(expected) / relative), variance = squares / pmax(expected[1, ], 1e-300)^2)
}

# Density summed over each stratum's mesh: strata by points.
relative_totals <- function(density, points, meshes) {
  do.call(rbind, Map(function(rows, mesh) {
    sums <- lapply(row_chunks(length(rows), nrow(points)), function(chunk) {
      colSums(exp(linear_predictor(take_design_rows(density$rows, rows[chunk]), points)))
    })
    Reduce(`+`, sums) / length(rows) * nrow(mesh$cells) * mesh$cell_area
  }, split(seq_along(density$stratum), density$stratum), meshes))
}

density_maps <- function(fit, newdata, level, hectares, by, call) {
  by_subpopulation(fit$model, by, call, function(part) {
    density_map(fit, newdata, level, hectares, call, part)
  })
}

density_map <- function(fit, newdata, level, hectares, call, part) {
  UseMethod("density_map")
}

#' @export
density_map.gannet_scr_fit <- function(fit, newdata, level, hectares, call, part) {
  model <- fit$model
  meshes <- density_meshes(model, newdata, call)
  points <- fit_points(fit, 1000)
  # Cells are summarised in chunks, so the design and the result take most of the memory.
  cells <- vapply(meshes, function(mesh) nrow(mesh$cells), 0)
  check_memory(8 * sum(cells[model$strata$session]) * (3 * length(model$start) + 20), "This map",
               "Give a coarser or smaller mesh as `newdata`.", call)
  density <- density_rows(model, meshes, call)
  levels <- if (model$conditional) derived_levels(fit, points, call, part) else
    if (!is.null(part)) list(log_level = log(t(subpopulation_shares(model, points, part))))
  by_stratum <- split(seq_along(density$stratum), density$stratum)
  bind_sessions(Map(function(mesh, session) {
    rows <- do.call(cbind, by_stratum[model$strata$session == session])
    # Cells that are alike in every group are summarised once.
    ids <- row_ids(lapply(matrix_columns(rows), function(i) {
      own <- take_design_rows(density$rows, i)
      row_ids(c(matrix_columns(own$matrix), list(own$offset)))
    }))
    rows <- rows[first_rows(ids), , drop = FALSE]
    chunks <- row_chunks(nrow(rows), nrow(points))
    estimates <- stack_columns(lapply_with_progress(chunks, function(i) {
      # The columns of `rows` are the strata to add together.
      strata <- density$stratum[rows[1, ]]
      values <- Reduce(`+`, lapply(seq_len(ncol(rows)), function(j) {
        own <- linear_predictor(take_design_rows(density$rows, rows[i, j]), points)
        exp(if (is.null(levels)) own else sweep(own, 2, levels$log_level[strata[j], ], "+"))
      }))
      if (!model$conditional) summarise_points(fit, log(values), "log", level) else
        summarise_points(fit, values, "count", level, values[, 1]^2 * levels$variance[strata])
    }, "Mapping density"))
    estimates <- without_uncertainty(estimates, is_empty_conditional(model, part)[session])
    c(mesh$cells[c("x", "y")],
      pick_rows(per_area(estimates, hectares), rep_len(ids, nrow(mesh$cells))))
  }, meshes, seq_along(meshes)))
}

density_meshes <- function(model, newdata, call) {
  if (is.null(newdata)) {
    return(model_meshes(model))
  }
  if (is.data.frame(newdata) && !inherits(newdata, "mask")) {
    abort_input(c(
      "For a map of density, {.arg newdata} must be a mesh and not a data frame.",
      i = "Make it one with {.fn as_scr_mesh}.",
      i = "For density at values of its covariates, give {.code type = \"parameters\"}."
    ), call = call)
  }
  prediction_meshes(model, newdata, "newdata", call)
}
