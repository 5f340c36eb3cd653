#' Cross-validate a joint model
#'
#' Refits a model without each fold of its rows, predicts that fold, and scores the predictions.
#'
#' Each refit is the identical model, with the whole data's scaling, priors, grids, knots and number
#' of factors, and it is sampled as the fit was. Held-out rows keep their offsets. A unit with rows
#' in other folds keeps its fitted factors, and the rest are new units, kriged at a spatial level.
#' So folds of rows test prediction within the sampled units, and folds `by` a level test it at new
#' ones. For spatial blocks, give your own `folds`.
#'
#' With `species_folds`, each group of species is predicted given all the others at the held-out
#' rows, as with `given` in [predict()][predict.gannet_jsdm_fit]. What that adds to the scores is
#' what the associations are worth. It informs only the factors of new units.
#'
#' A warning names any fold whose chains did not converge. The folds run on any
#' [workers][gannet_workers].
#'
#' @param fit A fit of a [jsdm_model()].
#' @param folds The number of random folds of near-equal size, or each row's fold.
#' @param by The name of a level whose units are kept whole. By default rows are assigned singly.
#' @param ... Must be empty.
#' @param species_folds The number of random groups of species, or each species' group, in order or
#'   by name. By default predictions use no other species.
#' @param backend Where the refits run: `"auto"`, `"cpu"` or `"cuda"`.
#' @param threads The number of threads.
#' @param seed A whole number, which fixes the folds and the refits. By default it comes from R's
#'   generator. Give two models the same seed to compare them on the same folds.
#' @param progress Whether to show a progress bar, and each fold's convergence as it ends.
#' @return A list with a [plot()][plot.gannet_jsdm_scores] method, which holds three data frames.
#'   `scores` has the measures of [score_fit()] for the pooled predictions. `folds` has each fold's
#'   `rows`, largest `rhat`, least effective size `ess`, whether it `converged`, its `backend` and
#'   its `seconds`. `predictions` has each cell's `row`, `fold`, `species`, `observed` value and
#'   `estimate`, and with hurdles their `presence` and `amount`.
#' @examples
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' present <- survey[startsWith(names(survey), "sp")] > 0
#' model <- jsdm_model(present, ~climate, survey, levels = list(jsdm_level("site", factors = 2)))
#' posterior <- fit(model, chains = 2, draws = 250, seed = 1)
#' cross_validate(posterior, folds = 2, by = "site", seed = 1)
#' @export
cross_validate <- function(fit, folds = 10, by = NULL, ..., species_folds = NULL, backend = "auto",
                           threads = NULL, seed = NULL, progress = TRUE) {
  check_dots_unused(..., .aliases = c(nfolds = "folds", partition = "folds", column = "by",
                                      partition.sp = "species_folds", nParallel = "threads"))
  call <- rlang::current_env()
  check_is_jsdm_fit(fit)
  model <- fit$model
  check_flag(progress)
  backend <- choose_backend(backend, threads, work = jsdm_fit_work(model, fit$settings$chains))
  seed <- checked_seed(seed)
  plan <- with_seed(seed, jsdm_fold_plan(model, folds, by, species_folds, call))
  check_memory(48 * length(model$y), "Keeping these predictions", "Fit fewer species.", call)
  sites <- fitted_sites(model, NULL, call)
  results <- map_on_workers(
    seq_len(nlevels(plan$fold)), jsdm_run_fold, fit[c("model", "settings")], sites, plan,
    backend = backend, label = if (progress) "Cross-validating", call = call,
    each = function(result) {
      own <- result$summary
      if (progress) {
        inform_plain(sprintf("Fold %s: largest R-hat %.3f, least effective size %s, %.1f s.",
                             own$fold, own$rhat, with_commas(own$ess), own$seconds))
      }
    }
  )
  pooled <- lapply(stats::setNames(nm = names(results[[1]]$predicted)), function(name) {
    stacked <- do.call(rbind, lapply(results, function(result) result$predicted[[name]]))
    stacked[order(order(plan$fold)), , drop = FALSE]
  })
  summaries <- new_frame(stack_columns(lapply(results, `[[`, "summary")))
  if (!all(summaries$converged)) {
    warn_plain(
      sprintf("The chains did not converge in fold %s.",
              listed(summaries$fold[!summaries$converged])),
      i = "The folds are sampled as the fit was. Fit with more `draws` or `thin`, and repeat.",
      kind = "fit"
    )
  }
  y <- species_responses(model)
  parts <- if (is.null(pooled$amount)) "estimate" else c("estimate", "presence", "amount")
  predictions <- new_frame(c(list(
    row = c(row(y)), fold = rep(plan$fold, ncol(y)),
    species = factor(c(col(y)), labels = colnames(y)), observed = c(y)
  ), lapply(pooled[parts], c)))
  structure(list(
    scores = score_table(model, pooled), folds = summaries, predictions = predictions,
    by = by, species_folds = plan$groups, seed = seed
  ), class = "gannet_cross_validation")
}

# Each row's `fold`, each fold's seed, and any `groups` of species.
jsdm_fold_plan <- function(model, folds, by, species_folds, call) {
  if (!is.null(by) && length(model$levels) == 0) {
    abort_input("{.arg by} is not used, because the model has no levels.", call = call)
  }
  unit <- if (is.null(by)) seq_len(nrow(model$y)) else
    model$levels[[check_choice(by, names(model$levels), call = call)]]$index
  fold <- fold_labels(folds, unit, "folds", "row", call)
  if (any(fold != fold[match(unit, unit)])) {
    abort_plain(sprintf("`folds` splits units of the level %s.", quoted(by)),
                i = "Give all rows of a unit one fold, or leave out `by`.", call = call)
  }
  plan <- list(fold = fold, seeds = sample.int(.Machine$integer.max, nlevels(fold)))
  has_new <- vapply(levels(fold), function(label) check_jsdm_fold(model, fold, label, call), NA)
  if (!is.null(species_folds)) {
    check_can_condition(model, TRUE, call)
    if (!any(has_new)) {
      abort_input(c("{.arg species_folds} would change nothing, as no fold holds a whole unit.",
                    i = "Give {.arg by}, so that whole units are held out."), call = call)
    }
    species <- species_names(model)
    groups <- if (is.null(names(species_folds))) species_folds else
      by_species(species_folds, species, "species_folds", call)
    groups <- fold_labels(groups, seq_along(species), "species_folds", "species", call)
    plan$groups <- stats::setNames(groups, species)
  }
  plan
}

# A factor with a value for each of `unit`, from a number of folds or from the values themselves.
fold_labels <- function(folds, unit, arg, each, call) {
  if (length(folds) == 1) {
    check_whole(folds, 2, max(unit), arg, call)
    return(factor(sample(rep_len(seq_len(folds), max(unit)))[unit]))
  }
  if (!is.atomic(folds) || length(folds) != length(unit) || anyNA(folds) ||
        length(unique(folds)) < 2) {
    abort_plain(sprintf("`%s` must be a number, or a fold for each %s.", arg, each),
                i = sprintf("Give %d values of at least two kinds, with none missing.",
                            length(unit)), call = call)
  }
  factor(unname(folds))
}

# Returns whether the fold holds all the rows of some unit.
check_jsdm_fold <- function(model, fold, label, call) {
  kept <- vapply(model$levels, function(level) length(unique(level$index[fold != label])), 0)
  if (sum(fold != label) < 2 || any(kept < 2)) {
    short <- if (any(kept < 2)) paste("units of", listed_names(names(kept)[kept < 2])) else "rows"
    abort_plain(sprintf("Without fold %s, fewer than two %s are left.", quoted(label), short),
                i = "Use more folds.", call = call)
  }
  any(kept < vapply(model$levels, function(level) length(level$labels), 0))
}

# The held-out rows as sites of the model that was fitted without them.
fold_sites <- function(model, sites, held) {
  levels <- lapply(model$levels, function(level) {
    kept <- sort(unique(level$index[!held]))
    fresh <- setdiff(level$index[held], kept)
    places <- if (level$method != "none" && is.null(level$coords)) {
      list(labels = level$labels[fresh])
    } else if (level$method != "none") {
      list(coords = level_points(level)[fresh, , drop = FALSE])
    }
    list(index = match(level$index[held], c(kept, fresh)), places = places,
         scored = level$method != "none" || any(level$index[held] %in% kept))
  })
  list(x = sites$x[held, , drop = FALSE], offset = site_offset(sites, held, TRUE),
       trials = sites$trials[held, , drop = FALSE], visits = visits_at(sites$visits, held),
       levels = levels)
}

jsdm_run_fold <- function(i, fit, sites, plan, backend) {
  call <- quote(cross_validate())
  started <- seconds_now()
  held <- as.integer(plan$fold) == i
  run <- list(seed = plan$seeds[i], backend = backend, progress = FALSE)
  refit <- run_jsdm(c(run, list(model = jsdm_subset(fit$model, which(!held)), call = call)),
                    fit$settings)
  sites <- fold_sites(fit$model, sites, held)
  settings <- c(run, draws = 1000, new_units = if (is.null(plan$groups)) "average" else "draw")
  predictor <- new_jsdm_predictor(refit, scored_levels(sites), settings, call)
  on.exit(release_krigers(predictor))
  predicted <- if (is.null(plan$groups)) {
    score_predictions(predictor, sites, seq_len(species_count(fit$model)))
  } else {
    y <- standardised_responses(fit$model$y[held, , drop = FALSE], fit$model)
    fold_conditional_predictions(predictor, sites, y, plan$groups)
  }
  worst <- worst_diagnostics(refit)
  list(predicted = predicted, summary = list(
    fold = levels(plan$fold)[i], rows = sum(held), rhat = worst$rhat, ess = worst$size,
    converged = length(jsdm_problems(refit)) == 0, backend = refit$backend,
    seconds = seconds_now() - started
  ))
}

fold_conditional_predictions <- function(predictor, sites, y, groups) {
  predicted <- list()
  for (own in split(seq_along(groups), groups)) {
    others <- with_amounts(predictor$fit$model, seq_along(groups)[-own])
    given <- list(species = others, y = y[, others, drop = FALSE], from_visits = TRUE)
    found <- score_predictions(predictor, sites, own, given)
    for (name in names(found)) {
      predicted[[name]] <- predicted[[name]] %||% matrix(NA_real_, nrow(y), length(groups))
      predicted[[name]][, own] <- found[[name]]
    }
  }
  warn_conditioning(predictor)
  predicted
}

#' @export
print.gannet_cross_validation <- function(x, ...) {
  groups <- nlevels(x$species_folds)
  writeLines(strwrap(paste0(
    sprintf("Cross-validation in %s of %s", counted(nrow(x$folds), "fold"),
            if (is.null(x$by)) "rows" else paste("units of", quoted(x$by))),
    sprintf(", with each of %d groups of species given the rest", groups)[groups > 0]
  ), getOption("width"), exdent = 2))
  print(x$folds, digits = 3, row.names = FALSE)
  writeLines(sprintf("\nMean over %s species:", with_commas(nrow(x$scores))))
  print(colMeans(x$scores[intersect(score_names, names(x$scores))], na.rm = TRUE), digits = 3)
  undefined <- x$scores$species[nzchar(x$scores$note)]
  if (length(undefined) > 0) {
    writeLines(sprintf("Some measures are undefined for %s.", listed_names(undefined)))
  }
  invisible(x)
}
