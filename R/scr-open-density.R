# An open population's density in each cell and session.

# A function of a session's number, which gives animals per hectare with a column for each point. It
# has a row for each cell of that session's mesh, or one row if density is even.
session_densities <- function(model, population, meshes, call) {
  points <- population$points
  if (centres_move(model)) {
    cells <- nrow(meshes[[1]]$cells)
    sizes <- population$sizes
    size <- cells * nrow(model$strata)
    check_memory(16 * size * nrow(sizes), "Mapping a population that moves", "Use a coarser mesh.",
                 call)
    tables <- scr_tables(model)
    if (!is.null(population$class)) {
      classes <- seq_along(model$classes)
      tables$mixture <- constant_rows(length(classes), -100 * (classes != population$class))
    }
    specification <- scr_specification(model, tables = tables)
    backend <- choose_backend("cpu", call = call)
    chunks <- row_chunks(nrow(sizes), size * ncol(sizes))
    # The rows are the cells of each session in turn.
    densities <- do.call(cbind, lapply_with_progress(chunks, function(rows) {
      own <- points[rows, , drop = FALSE]
      maps <- call_core(cpp_scr_presence(specification, backend, own, NULL), call = call)
      vapply(seq_along(rows), function(i) {
        drop(matrix(maps[[i]], size) %times% sizes[rows[i], ]) / meshes[[1]]$cell_area
      }, numeric(size))
    }, "Moving the population"))
    return(function(session) densities[(session - 1) * cells + seq_len(cells), , drop = FALSE])
  }
  whole <- as_one_stratum(model)
  fitted <- model_meshes(model)[1]
  levels <- population_numbers(model, points, population$sizes, class = population$class)$alive /
    relative_totals(density_rows(whole, fitted), points, fitted)[1, ]
  function(session) {
    surface <- linear_predictor(density_rows(whole, meshes[session], call)$rows, points)
    sweep(exp(surface), 2, levels[, session], "*")
  }
}

#' @export
density_map.gannet_scr_open_fit <- function(fit, newdata, level, # nolint: object_name_linter.
                                            hectares, call, part) {
  model <- fit$model
  check_has_density(model, "density", call)
  if (!is.null(newdata) && centres_move(model)) {
    abort_input(c("Where centres move, density is known only on the fitted mesh.",
                  i = "Remove {.arg newdata}, or fit the model on that mesh."), call = call)
  }
  meshes <- density_meshes(model, newdata, call)
  population <- fitted_population(fit, call, part)
  # Unless density is even, a session's cells are summarised at every point at once.
  cells <- max(vapply(meshes, function(mesh) nrow(mesh$cells), 0))
  is_even <- length(model$designs[[density_name(model)]]$variables) == 0
  check_memory(32 * cells * if (is_even) 2 * length(meshes) else nrow(population$points),
               "This map", "Use a coarser or smaller mesh.", call)
  densities <- session_densities(model, population, meshes, call)
  variances <- cohort_variances(fit, population)$abundance
  maps <- lapply_with_progress(seq_along(meshes), function(session) {
    cells <- meshes[[session]]$cells
    estimates <- summarise_amounts(fit, log(densities(session)), level, variances[session])
    c(cells[c("x", "y")], lapply(per_area(estimates, hectares), rep_len, nrow(cells)))
  }, "Mapping density")
  bind_sessions(stats::setNames(maps, names(meshes)))
}
