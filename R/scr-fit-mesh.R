# Fitting on a mesh that the fit may widen and refine, until its results stand still.

most_mesh_changes <- 10

on_model <- function(run, model, method) {
  run$model <- model
  run$specification <- replace(scr_specification(model, method), "power", 1 / grouping_factor(run))
  run
}

# The model on a better mesh, or NULL if none is wanted or none can be made. A part is wanted if its
# excess is over `limit`, and the buffer grows by up to `growth` times.
better_model <- function(model, errors, method, limit = 1, growth = 3) {
  recipe <- model$mesh$recipe
  size <- recipe_size(model$mesh)
  is_wanted <- function(part) {
    part %in% recipe$left && errors[[part]]$is_measured && errors[[part]]$excess > limit
  }
  most <- max(4 * recipe$first_cells, if (!centres_move(model)) if (method == "ml") 6e4 else 2e4)
  finer <- if (is_wanted("spacing")) {
    lapply(signif(size$spacing / c(2, 1.4), 2), function(x) replace(size, "spacing", x))
  }
  wider <- if (is_wanted("buffer")) {
    wanted <- max(min(errors$buffer$proposed / size$buffer, growth, na.rm = TRUE), 1.25)
    lapply(unique(pmax(wanted^c(1, 0.7, 0.4, 0), 1.25)), wider_size, model, errors$safe_spacing)
  }
  sizes <- if (errors$buffer$excess > errors$spacing$excess) c(wider, finer) else c(finer, wider)
  for (size in sizes) {
    better <- resized_if_possible(model, size, most)
    if (!is.null(better)) {
      return(better)
    }
  }
  NULL
}

# A mesh that would grow large takes cells as wide as are safe.
wider_size <- function(growth, model, safe_spacing) {
  size <- recipe_size(model$mesh)
  size$buffer <- round_up(growth * size$buffer)
  may_coarsen <- "spacing" %in% model$mesh$recipe$left && !has_finer_maps(model) &&
    may_mix_cells(model)
  if (may_coarsen) {
    needed <- size$spacing * growth * sqrt(most_session_cells(model$mesh) / 4000)
    size$spacing <- max(size$spacing, signif(min(needed, 0.9 * safe_spacing), 2))
  }
  size
}

# Calls `estimate` on the run at each size of mesh in turn, and gives the last result.
on_settled_mesh <- function(run, method, limit, estimate) {
  for (change in 0:most_mesh_changes) {
    result <- estimate(run)
    errors <- if (!is.null(run$model$mesh$recipe)) mesh_errors(result, run$backend, exact = FALSE)
    better <- if (!is.null(errors) && change < most_mesh_changes) {
      better_model(run$model, errors, method, limit)
    }
    if (is.null(better)) {
      return(replace(result, "mesh_errors", list(errors)))
    }
    run <- on_model(run, better, method)
    run$last_mode <- if (length(result$unfixed) == 0) result$coefficients
  }
}

scr_estimate <- function(run) {
  result <- on_settled_mesh(run, "ml", 1, function(run) new_scr_fit(run, "ml", scr_fit_ml(run)))
  with_repeated_calls(with_settled_integral(with_exact_mesh_errors(result, run$backend), run), run)
}

# A rough measure is enough to reject a mesh, but not to report on one that is kept.
with_exact_mesh_errors <- function(result, backend) {
  errors <- result$mesh_errors
  if (is.null(errors) || isTRUE(errors$buffer$is_rough) || isTRUE(errors$spacing$is_rough)) {
    result$mesh_errors <- mesh_errors(result, backend)
  }
  result
}

# The mesh is first settled at the mode. If the draws then reach beyond it, they are made again on a
# better one. A run that has once been finished keeps its mesh, so that extending it keeps its
# draws.
scr_posterior <- function(run, sampling) {
  journal <- run$journal
  # A checkpoint of release 1.0.0 has a mode, and no mesh but the model's.
  is_owned <- !is.null(run$model$mesh$recipe) && can_try_meshes(run$model) &&
    (is.null(journal$stages$mode) || !is.null(journal$stages$mesh))
  repeat {
    if (is_owned) {
      stage <- remembered(run, "mesh", mesh_at_mode(run))
      run <- on_model(run, resized_model(run$model, stage$size), "posterior")
    }
    # These are settled again on each mesh, as they would be in a run that was resumed there.
    own <- with_settled_calls(with_settled_resolution(run))
    result <- new_scr_fit(own, "posterior", scr_fit_posterior(own, sampling))
    result <- with_posterior_integral_error(result, own)
    is_open <- is_owned && stage$changes_left > 0 && sampling$draws == journal$draws &&
      is.null(result$failure)
    if (!is_open) {
      return(with_exact_mesh_errors(result, run$backend))
    }
    result$mesh_errors <- mesh_errors(result, run$backend, exact = FALSE)
    better <- better_model(run$model, result$mesh_errors, "posterior", 0.5, growth = 6)
    if (is.null(better)) {
      note_stage(journal, "mesh", replace(stage, "changes_left", 0))
      return(with_exact_mesh_errors(result, run$backend))
    }
    journal$stages <- journal$records <- journal$done_before <- list()
    note_stage(journal, "mesh", list(size = recipe_size(better$mesh),
                                     changes_left = stage$changes_left - 1))
  }
}

# A posterior aims at half the tolerance, since its draws measure the error only roughly.
mesh_at_mode <- function(run) {
  settled <- on_settled_mesh(run, "posterior", 0.5, function(run) {
    mode <- scr_find_mode(run, with_priors = TRUE)
    c(mode_estimate(run$model, mode),
      list(model = run$model, method = "posterior", grouping = run$grouping, mode = mode))
  })
  note_stage(run$journal, "mode", settled$mode)
  list(size = recipe_size(settled$model$mesh), changes_left = 4)
}

# What a fit says of a mesh that was left to it.
chosen_mesh_line <- function(model) {
  if (!is.null(model$mesh$recipe)) {
    size <- recipe_size(model$mesh)
    sprintf("The fit used `buffer = %s` m and `spacing = %s` m.", as_labels(size$buffer),
            as_labels(size$spacing))
  }
}

report_new_mesh <- function(model, first) {
  if (!identical(recipe_size(model$mesh), recipe_size(first$mesh))) {
    inform_plain(
      paste("The first mesh would have moved the results.", chosen_mesh_line(model)),
      i = if (!is_cjs(model)) "Abundance is that on this mesh, unless you give it a `region`."
    )
  }
}

# Fits that were left one mesh are put on the widest and finest that any of them needed, so that
# they are compared and averaged over the same cells.
on_common_meshes <- function(fits, backend, call) {
  recipes <- lapply(fits, function(fit) fit$model$mesh$recipe)
  for (recipe in unique(Filter(Negate(is.null), recipes))) {
    own <- which(vapply(recipes, identical, NA, recipe))
    sizes <- stack_columns(lapply(fits[own], function(fit) recipe_size(fit$model$mesh)))
    size <- list(buffer = max(sizes$buffer), spacing = min(sizes$spacing))
    moved <- own[sizes$buffer != size$buffer | sizes$spacing != size$spacing]
    if (length(moved) > 0) {
      inform_plain(sprintf("Fitting %s again, with `buffer = %s` m and `spacing = %s` m for all.",
                           listed(quoted(names(fits)[moved])), as_labels(size$buffer),
                           as_labels(size$spacing)))
      fits[moved] <- map_on_workers(fits[moved], refit_at_size, size, call = call,
                                    backend = backend, label = "Fitting on one mesh")
    }
  }
  fits
}

refit_at_size <- function(estimate, size, backend) {
  model <- resized_if_possible(estimate$model, size)
  if (is.null(model)) {
    return(estimate)
  }
  recipe <- model$mesh$recipe
  model$mesh$recipe$left <- character()
  # The first fit has warned already, and printing the set points to any problem.
  result <- suppressWarnings(classes = "gannet_warning_fit",
                             fit_by_likelihood(model, backend, start = estimate$coefficients))
  result$model$mesh$recipe <- recipe
  result
}
