# How far a fit's results would move on a wider mesh, and on a finer one. A bound clears most meshes
# at no cost, and the rest are measured.

mesh_tolerance <- 0.01

# With these, the posterior of a centre has no cusp.
smooth_shapes <- c("half-normal", "signal")

mesh_error_fields <- c(
  size = "numeric", # the buffer or spacing, in metres
  sigma = "numeric", # the largest for the buffer, and the least for the spacing
  excess = "numeric", # the largest change in a result, over what is tolerated
  result = "character", # density, unless only another moves too far
  change = "numeric", # that result over its value on the better mesh, less 1
  is_measured = "logical", # or else `excess` and `change` come from the bound
  is_rough = "logical?", # whether a measure rests on a long Newton step, or on poor weights
  proposed = "numeric" # a size that should do, or NA if the tail is too long
)

# The errors of the `buffer` and the `spacing`. `fit` may also be a mode_estimate() with its
# `model`. Unless they must be `exact`, large ones are only estimated.
mesh_errors <- function(fit, backend, exact = TRUE) {
  model <- fit$model
  meshes <- model_meshes(mesh_holder(model))
  buffer <- min(unlist(Map(mesh_buffer, meshes, surrounded_places(model))))
  side <- max(cell_sides(meshes))
  points <- if (is.null(fit[["draws"]])) rbind(fit$coefficients) else
    fit_points(fit, min(max(prod(dim(fit$draws)[1:2]) %/% 20, 50), 200))
  tail <- detection_tail(model, points, buffer)
  counts <- unlist(lapply(model$data$sessions, function(session) {
    group_sums(session$captures$count, session$captures$animal, nrow(session$animals))
  }))
  # No more animals are seen from beyond the mesh than there are detections from there.
  bound <- tail$shares[1] * max(mean(counts), 1, na.rm = TRUE)
  # An animal's centre is known to sigma over the root of its detections.
  safe <- tail$least_sigma * if (!core_detection(model)$shape %in% smooth_shapes) 0.4 else
    min(max(2.5 * sqrt(sum(counts) / sum(counts^2)), 0.4, na.rm = TRUE), 0.85)
  safe <- min(safe, if (sums_fixes_on_mesh(model)) 0.25 * tail$least_sigma)
  delayedAssign("own", evaluated_own_trial(fit, points, backend))
  measure <- function(is_needed, trial, sigmas = NULL) {
    if (is_needed && can_try_meshes(model)) {
      # A trial may need more memory than the fit did.
      tryCatch(screened_shift(fit, trial, points, sigmas, backend) %||%
                 mesh_shift(fit, own, evaluated_trial(fit, trial, points, backend), exact),
               gannet_error_input = function(error) NULL)
    }
  }
  # A buffer that is far too narrow also understates sigma.
  reach <- tail$radii[tail$shares < 0.01 * tail$shares[1]] * if (bound > 0.1) 2 else 1
  reach <- min(reach, max(tail$radii))
  wide <- measure(bound > 0.3 * mesh_tolerance, wider_trial(model, reach, tail$sigma)) %||%
    list(excess = bound / mesh_tolerance, result = "density", change = bound, is_measured = FALSE)
  fine <- measure(side > safe || has_finer_maps(model),
                  finer_trial(model, c(tail$least_sigma, tail$sigma)), tail$least_sigmas) %||%
    list(excess = (side > safe) * side / tail$least_sigma, result = "density", change = NA_real_,
         is_measured = FALSE)
  # A proposal aims at a tenth of the tolerance, or with a long tail at a half.
  enough <- unlist(lapply(tail$shares[1] / (c(10, 2) * max(wide$excess, 1)), function(share) {
    tail$radii[tail$shares < share & tail$radii < 100 * tail$sigma]
  }))
  errors <- list(
    buffer = c(wide, size = buffer, sigma = tail$sigma, proposed = round_up(enough[1])),
    spacing = c(fine, size = side, sigma = tail$least_sigma,
                proposed = signif(min(side, tail$least_sigma) / 2, 2))
  )
  c(lapply(errors, checked_record, mesh_error_fields), list(safe_spacing = safe))
}

# A table of distances has no other cells, and a resistance has its meaning from the mesh. So may
# the number of marked animals.
can_try_meshes <- function(model) {
  animals_seen(model) > 0 && is.null(model$designs$resistance) &&
    !any(mapply(is_mesh_of_marks, model$data$sessions, model_meshes(model))) &&
    (is.null(model$arguments$distance) || identical(model$arguments$distance, "least-cost"))
}

# The `shares` of an animal's detections that lie beyond each of the `radii`, which start at the
# buffer. They hold for 199 points in 200, and the largest and the `least_sigma` for 39 in 40.
# `least_sigmas` are those of each point.
detection_tail <- function(model, points, buffer) {
  sets <- lapply(scr_tables(model)$sets[2:3], linear_predictor, points)
  steps <- -96:48
  radii <- buffer * 2^(steps / 8)
  detection <- list(shape = core_detection(model)$shape, is_probability = FALSE, search = "none")
  extreme <- function(sign) {
    at <- cbind(max.col(sign * t(sets[[1]]), "first"), seq_len(nrow(points)))
    shapes <- cbind(0, pmin(pmax(sets[[1]][at], -50), 50), pmin(pmax(sets[[2]][at], -20), 20))
    hazards <- matrix(call_core(cpp_scr_hazards(
      detection, shapes, rep(seq_len(nrow(points)), each = length(radii)), rep(radii, nrow(points))
    )), length(radii))
    # As in fitted_sigmas().
    edge <- max.col(t(hazards >= exp(-2)) + 0, "last")
    list(hazards = hazards, sigma = if (detection$shape == "half-normal") exp(shapes[, 2]) else
      radii[edge] / 2)
  }
  widest <- if (has_signals(model)) signal_extremes(model, points, radii) else extreme(1)
  least <- widest[["least"]] %||% if (nrow(sets[[1]]) == 1) widest$sigma else extreme(-1)$sigma
  spreads <- sigma_spreads(model, points)
  least <- least * exp(-spreads)
  widest$sigma <- widest$sigma * exp(spreads)
  # The trapezium rule, on the log of distance.
  rings <- with_sigma_spread(widest$hazards * radii^2, spreads, log(2) / 8)
  beyond <- apply(rings, 2, function(x) (rev(cumsum(rev(x))) - x / 2) / max(sum(x), 1e-300))
  rank <- ceiling(0.975 * nrow(points))
  far <- order(beyond[steps == 0, ])[ceiling(0.995 * nrow(points))]
  list(radii = radii[steps >= 0], shares = beyond[steps >= 0, far],
       sigma = sort(widest$sigma)[rank], least_sigma = sort(least, decreasing = TRUE)[rank],
       least_sigmas = least)
}

# The trial with its `specification`, and what the core gives `at` the points.
evaluated_trial <- function(fit, trial, points, backend, interpolant = NULL) {
  trial$specification <- replace(
    scr_specification(fit$model, fit$method, trial$tables), c("tolerance", "power"),
    list(if (has_field(fit$model)) 0.01 else 1e-4, 1 / grouping_factor(fit))
  )
  once <- c(trial$specification, list(interpolant = interpolant))
  # A table of hazards costs more than one sum over all pairs, unless those are very many.
  pairs <- sum(strata_lengths(trial$tables, "cell_x") *
                 as.numeric(strata_lengths(trial$tables, "site_x")))
  has_table <- !once$shape %in% smooth_shapes && is.null(once$open) && is.null(once$effects)
  if (nrow(points) == 1 && has_table && pairs < 2e6) {
    once$tolerance <- 0
  }
  trial$at <- call_core(cpp_evaluate(once, backend, points, is.null(fit[["draws"]]), NULL))
  c(trial, list(points = points, backend = backend))
}

# A likelihood has no gradient at its maximum, which is all that its own mesh is asked for.
evaluated_own_trial <- function(fit, points, backend) {
  model <- fit$model
  is_level <- fit$method == "ml" && fit$optimiser$remaining_gain < 1e-7 &&
    all(is.na(model$spreads)) && !model$conditional
  if (isTRUE(is_level)) {
    return(list(points = points, at = list(gradient = 0)))
  }
  evaluated_trial(fit, own_trial(model), points, backend, fit$interpolant)
}

# The design rows of the results that a mesh is judged by.
judged_rows <- function(model) {
  tables <- scr_tables(model)
  distinct <- function(rows) {
    first <- first_rows(row_ids(c(matrix_columns(rows$matrix), list(rows$offset))))
    take_design_rows(rows, first[unique(thinned_rows(length(first), 50))])
  }
  c(if (!is_cjs(model)) list(density = tables$density),
    stats::setNames(list(distinct(tables$sets[[2]])), detection_parameters(model)[2]),
    lapply(tables$open_runs["survival"], distinct))
}

# Their logs, with a column for each point. A conditional fit's density is derived on the trial.
judged_results <- function(model, trial, points) {
  results <- lapply(judged_rows(model), linear_predictor, points)
  if (model$conditional && !is_cjs(model)) {
    at <- if (identical(points, trial$points)) trial$at else
      call_core(cpp_evaluate(trial$specification, trial$backend, points, FALSE, NULL))
    expected <- if (ncol(at$derived) == 0) NA else t(at$derived[, seq_along(trial$meshes)])
    results$density <- results$density +
      log(c(expected) / relative_totals(trial$density, points, trial$meshes))
  }
  if (!is.null(results$survival)) {
    results$survival <- stats::plogis(results$survival, log.p = TRUE)
  }
  structure(do.call(rbind, results), kinds = rep(names(results), vapply(results, nrow, 0L)))
}

# The measured part of a mesh error, or NULL if the `trial` gives none.
mesh_shift <- function(fit, own, trial, exact) {
  shifts <- if (is.null(fit[["draws"]])) estimate_shifts(fit, own, trial, exact) else
    posterior_shifts(fit, own, trial, exact)
  excess <- abs(shifts$shift) / pmax(mesh_tolerance, shifts$slack)
  if (!any(is.finite(excess))) {
    return(NULL)
  }
  excess[!is.finite(excess)] <- 0
  # A result is named for its estimate before its limits, and density before the others.
  is_density <- shifts$kind == "density"
  worst <- order(excess <= 1, !is_density, shifts$kind != shifts$result, -excess)[1]
  list(excess = max(excess), result = shifts$result[worst], change = expm1(shifts$shift[worst]),
       is_measured = TRUE, is_rough = isTRUE(shifts$is_rough))
}

# The error of a spacing follows sigma, so draws that span the `sigmas`, the least among them, can
# show that it is too small to matter. NULL if they do not.
screened_shift <- function(fit, trial, points, sigmas, backend) {
  if (length(sigmas) < 100) {
    return(NULL)
  }
  points <- points[order(sigmas)[round(seq(1, length(sigmas), length.out = 25))], , drop = FALSE]
  own <- evaluated_own_trial(fit, points, backend)
  trial <- evaluated_trial(fit, trial, points, backend)
  is_alike <- isTRUE(diff(range(trial$at$value - own$at$value)) < 0.25)
  shift <- if (is_alike) mesh_shift(fit, own, trial, exact = FALSE)
  if (isTRUE(shift$excess < 0.5)) shift
}

# Each result's `shift` on its log, own less trial, and the `slack` within which it is too poorly
# known for that to matter. One Newton step gives a small shift, and a new maximum a large one.
estimate_shifts <- function(fit, own, trial, exact) {
  model <- fit$model
  point <- own$points
  root <- fit$covariance_root
  pull <- rep_len(trial$at$gradient - own$at$gradient, ncol(point))
  before <- judged_results(model, own, point)
  shift_to <- function(point) c(before - judged_results(model, trial, point))
  step <- cross_product(root, cbind(pull)) # in standard errors
  shift <- shift_to(point + c(root %times% step))
  kinds <- attr(before, "kinds")
  se <- unlist(lapply(judged_rows(model), function(rows) {
    x <- rows$matrix
    axes <- root[match(colnames(x), colnames(point)), , drop = FALSE]
    loose <- rowSums(x[, colnames(x) %in% fit$unfixed, drop = FALSE] != 0) > 0
    ifelse(loose, Inf, sqrt(rowSums((x %times% axes)^2)))
  }), use.names = FALSE)
  slack <- se / ifelse(kinds == "density", 100, 10)
  is_rough <- !isTRUE(sum(step^2) < 0.5^2)
  # A long step may even have the wrong sign, so it can fail a mesh but never pass one.
  if (is_rough && (exact || !any(abs(shift) > pmax(slack, mesh_tolerance), na.rm = TRUE))) {
    shift <- shift_to(trial_mode(fit, trial, point))
    is_rough <- FALSE
  }
  list(kind = kinds, result = kinds, shift = shift, slack = slack, is_rough = is_rough)
}

# The draws are reweighted by the ratio of the likelihoods. A limit is two SDs from the mean, and a
# tenth of an SD is about its Monte Carlo error in a usual run.
posterior_shifts <- function(fit, own, trial, exact) {
  model <- fit$model
  points <- own$points
  log_weights <- trial$at$value - own$at$value
  log_weights[!is.finite(log_weights)] <- -Inf
  moments <- function(values, weights) {
    values <- values[, weights > 0 & !is.na(weights), drop = FALSE]
    weights <- weights[weights > 0 & !is.na(weights)]
    mean <- colSums(t(values) * weights)
    sd <- sqrt(colSums(t(values - mean)^2 * weights))
    cbind(mean, mean - 2 * sd, mean + 2 * sd)
  }
  values <- judged_results(model, own, points)
  kinds <- attr(values, "kinds")
  before <- moments(values, as_weights(0 * own$at$value))
  shift <- before - moments(judged_results(model, trial, points), as_weights(log_weights))
  slack <- (before[, 3] - before[, 1]) / 4 / 10
  is_large <- any(abs(shift) > 3 * pmax(slack, mesh_tolerance), na.rm = TRUE)
  # The better posterior may lie beyond these draws, and their weights then understate the shift.
  is_rough <- (is_large || weight_efficiency(log_weights) < 0.3) && !centres_move(model)
  if (is_rough && (exact || !is_large)) {
    is_rough <- FALSE
    if (length(random_sd_names(model)) == 0) {
      found <- trial_maximum(fit, trial, rbind(stats::coef(fit)))
      sample <- importance_sample(found$run, found$target, found$maximum)
      all <- if (model$conditional) values else judged_results(model, own, fit_points(fit, 1000))
      shift <- moments(all, as_weights(numeric(ncol(all)))) -
        moments(judged_results(model, trial, sample$points), as_weights(sample$log_weights))
    } else {
      at_mode <- function(x) judged_results(model, x, trial_mode(fit, x, rbind(stats::coef(fit))))
      moved <- c(at_mode(own) - at_mode(trial))
      shift[, 1] <- ifelse(abs(moved) > abs(shift[, 1]), moved, shift[, 1])
    }
  }
  limits <- rep(c("", "the lower limit of ", "the upper limit of "), each = length(kinds))
  list(kind = rep(kinds, 3), result = paste0(limits, kinds), shift = c(shift),
       slack = rep(slack, 3), is_rough = is_rough)
}

trial_mode <- function(fit, trial, point) {
  root <- if (length(fit$unfixed) == 0) fit$covariance_root
  replace(point, TRUE, trial_maximum(fit, trial, point, root)$maximum$derived[seq_along(point)])
}

# The `maximum` on a trial's mesh that is nearest to `point`, with any random effects' SDs held.
# With the `root` of the covariance at `point` it is found sooner, but may lack its information.
trial_maximum <- function(fit, trial, point, root = NULL) {
  model <- fit$model
  names <- random_sd_names(model)
  sds <- if (is.null(fit[["draws"]])) fit$sds else
    vapply(names, function(name) stats::median(flat_draws(fit, sprintf("sd[%s]", name))), 0)
  run <- list(model = model, start = point[1, ], specification = trial$specification,
              backend = trial$backend, progress = FALSE, seed = fit$seed)
  target <- scr_target(run, fit$method == "posterior", log(c(sds, numeric())))
  inverse <- inverse_scale(target$scaling$scale)
  from <- inverse %times% (t(point) - target$scaling$centre)
  target$covariance <- if (!is.null(root)) tcross_product(inverse %times% root)
  list(run = run, target = target, maximum = scr_maximise(run, target, t(from))[[1]])
}
