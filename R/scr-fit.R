#' Fit a capture-recapture model
#'
#' Draws from a model's posterior, or maximises its likelihood.
#'
#' Both methods first find a mode, by quasi-Newton steps with exact gradients, and measure its
#' curvature. A mixture model is started from several places, which for maximum likelihood are the
#' same every time unless `seed` is given. The fit says in words whether it converged, and
#' [check_fit()] looks further.
#'
#' All samplers are exact. `"auto"` is independence Metropolis, whose proposal is a mixture of
#' heavy-tailed parts: one at each mode, and others along any long tail. A pilot run fits it, and
#' does not depend on `chains` or `draws`. Where it fits less well, each iteration makes several
#' proposals. If an iteration has over 20 times the mean weight, the pilot goes on from there and
#' the draws are made again. If it would need over 12 proposals an iteration, the fit changes to the
#' no-U-turn sampler (NUTS). `"independence"` has no pilot, and refines one such part in its
#' warm-up. Where a closed model has few coefficients of detection, `"auto"` takes most sums over
#' the mesh from a polynomial, within the `tolerance` of [scr_model()].
#'
#' Latent classes can swap their labels. `"auto"` visits each labelling, and then gives every draw
#' the labels that put it nearest to the highest mode, unless the priors order the classes or the
#' model has random effects.
#'
#' With `method = "ml"`, the SD of a penalised smooth or random effect maximises a Laplace
#' approximation to the marginal likelihood, and intervals take it as known. The posterior allows
#' for its uncertainty.
#'
#' Single-catch traps and capped detectors add a time to each capture: see [single_catch].
#'
#' An interrupt (Escape, or Ctrl-C) stops a fit cleanly, and keeps the draws so far. See
#' [gannet_checkpoints] for long runs, and [gannet_workers] for running chains on many machines.
#'
#' @section The mesh:
#' Every fit tests its mesh. Unless a bound shows the mesh to be ample, the model is tried on a
#' wider one and on a finer one. The mesh passes if neither moves density, sigma or survival by 1%.
#' For a posterior that holds for the limits of their intervals too, by reweighting up to 200 of the
#' draws. A result that is poorly known may move by a tenth of its standard error, and density from
#' maximum likelihood by a hundredth.
#'
#' **A `buffer` or `spacing` that was left out** of [scr_mesh()] is the fit's to choose, and so is
#' the whole mesh of a model that was given none. The fit widens and refines it until it passes,
#' reading `habitat` and `covariates` again, and says what it used. That mesh is `fit$model$mesh`,
#' and [abundance()] refers to it unless it is given a `region`. The default priors, the bases of
#' smooths, the means of covariates and the standard of `x` and `y` stay those of the first mesh. If
#' the draws reach beyond a mesh that suited the mode, they are made again. A run that is extended
#' keeps its mesh. The fit warns if it must stop short: at the end of a covariate's map, or at
#' 60,000 cells in a session (20,000 for a posterior, and in any case 4 times as many as at first,
#' which is the limit where centres move).
#'
#' **A mesh that you gave** is kept, and if it fails the fit warns, with the size of the bias. The
#' warning has the added class `gannet_warning_mesh`. A posterior's large bias is measured
#' by a short importance sample on the better mesh. With random effects it is measured at the mode,
#' and may be understated. Ground beyond the buffer is given the density of the rim. It is
#' habitat where the polygons of the mesh, or of secr's mask, say so, and without them wherever the
#' mesh reaches its buffer. A mesh from [as_scr_mesh()] is credited with its widest margin round the
#' detectors, or if it is a whole rectangle with its narrowest. With a matrix of `distance` or a
#' `resistance`, the mesh is part of the model: it is never changed, and only [check_fit()] tests
#' it.
#'
#' @param object A model, from [scr_model()] or [scr_open_model()].
#' @param method `"posterior"`, or `"ml"` for maximum likelihood.
#' @param chains The number of chains.
#' @param draws The number of draws kept from each chain.
#' @param warmup The iterations that each chain adapts for and then discards. By default 25 after a
#'   pilot, 150 for `"independence"` and 300 for NUTS.
#' @param thin Keep one iteration in this many. By default all are kept.
#' @inheritParams log_likelihood
#' @param seed A whole number. One seed gives the same draws whatever the number of threads. By
#'   default it is drawn from R's generator, so [set.seed()] works.
#' @param checkpoint The path of a file in which to save the run. The same call resumes from it, and
#'   one with more `draws` extends it. See [gannet_checkpoints].
#' @param checkpoint_every The seconds between saves, and between a worker's reports.
#' @param ... Must be empty.
#' @param sampler `"auto"`, `"independence"` or `"nuts"`.
#' @param target_acceptance The acceptance rate to which NUTS tunes its steps. Raise it if
#'   transitions diverge.
#' @param start Starting values for some or all coefficients, named and on the link scale. They are
#'   rarely needed.
#' @param grouping For animals that live in groups, the factor of 1 or more by which that raises
#'   variances. [allow_for_grouping()] estimates it, and says what it does. Without it, a fit that
#'   finds signs of groups warns.
#' @param progress Whether long work shows a progress bar.
#' @return A [fit][gannet-package], of class `gannet_scr_fit`. See [summary.gannet_scr_fit()],
#'   [abundance()], [predict.gannet_scr_fit()] and [as_draws.gannet_fit()].
#' @examples
#' path <- function(name) system.file("extdata", name, package = "gannet")
#' survey <- read_scr(path("simulated_captures.txt"), path("simulated_detectors.txt"), "proximity")
#' model <- scr_model(survey, scr_mesh(survey, buffer = 3000, spacing = 400), detectfn = "HHN")
#' fit(model, method = "ml")
#' fit(model, draws = 500, seed = 1)
#' @export
fit.gannet_scr_model <- function(object, method = "posterior", chains = 4, draws = 1000, warmup,
                                 thin, backend = "auto", threads, seed, checkpoint = NULL,
                                 checkpoint_every = 60, ..., sampler = "auto",
                                 target_acceptance = 0.85, start = NULL, grouping = NULL,
                                 progress = TRUE) {
  call <- rlang::current_env()
  object <- model_to_fit(..., .object = object, .aliases = fit_aliases)
  check_object(object, "gannet_scr_model", "scr_model")
  check_choice(method, c("posterior", "ml"))
  object <- model_for_coefficients(object, start)
  sampling <- new_sampling(
    chains, draws, if_given(warmup), if_given(thin) %||% 1,
    list(sampler = sampler, target_acceptance = target_acceptance),
    list(draws = 1e8, warmup = c(0, 1e6), iterations = 1e9), call
  )
  given <- intersect(c(names(sampling), "checkpoint"[!is.null(checkpoint)]), names(match.call()))
  check_scr_sampling(sampling, method, given, object, call)
  backend <- choose_backend(closing_backend(backend, object), if_given(threads),
                            work = scr_fit_work(object, method))
  run <- new_run(object, backend, if_given(seed) %||% if (method == "ml") 1, checkpoint,
                 checkpoint_every, progress, call)
  run$grouping <- if (!is.null(grouping)) list(factor = unname(check_between(grouping, 1, Inf)))
  defaults <- object$start[setdiff(names(object$start), names(start))]
  run$start <- as_scr_points(c(start, defaults), object, call, "start")[1, ]
  result <- metered_fit(run, function(run) {
    run <- with_found_overdispersion(on_model(run, object, method), method)
    if (method == "ml") {
      return(with_group_signs(with_closing_estimate(scr_estimate(run), run)))
    }
    settings <- c(sampling[names(sampling) != "draws"], list(start = start, grouping = grouping))
    run$made_stages <- function(stages) scr_has_mode(run, stages$mode)
    with_group_signs(with_journal(run, settings, draws, function(run) {
      with_scr_diagnostics(with_scr_draws(scr_posterior(run, sampling)), run$backend$threads)
    }))
  })
  report_new_mesh(result$model, object)
  problems <- scr_problems(result)
  is_of_mesh <- names(problems) %in% c("buffer", "spacing")
  warn_of_problems(problems[!is_of_mesh])
  for (problem in problems[is_of_mesh]) {
    warn_plain(problem[1], i = problem[2], kind = c("mesh", "fit"))
  }
  # A model of release 1.0.0 holds its tables, which served only to identify its checkpoint.
  result$model$parts <- NULL
  result$interpolant <- NULL # the test of the mesh was its last use
  result
}

new_scr_fit <- function(run, method, own) {
  result <- new_fit(run, method, own)
  if (is.null(run$grouping)) {
    return(result)
  }
  # What was maximised is the log-likelihood over the factor.
  result$log_likelihood <- if (method == "ml") run$grouping$factor * result$log_likelihood
  as_grouped_fit(result, run$grouping)
}

check_scr_sampling <- function(sampling, method, given, model, call) {
  if (method == "ml" && length(given) > 0) {
    abort_input(c(
      "Argument {.arg {given[1]}} is not used by maximum likelihood.",
      i = "Remove it, or give {.code method = \"posterior\"}."
    ), call = call)
  }
  check_choice(sampling$sampler, c("auto", "independence", "nuts"), "sampler", call)
  check_between(sampling$target_acceptance, 0.5, 0.999, "target_acceptance", call)
  width <- length(model$start) + 5 * nrow(model$strata) + 8
  check_memory(40 * sampling$chains * (sampling$draws + (sampling$warmup %||% 0)) * width,
               "Keeping these draws", "Lower `draws`, and raise `thin` instead.", call)
}

# A survey is the same wherever its files were. The design's rows show a change to a function that a
# formula calls, which checksums leave out.
#' @export
model_identity.gannet_scr_model <- function(model) { # nolint: object_name_linter.
  rows <- scr_compiled(model)$rows
  model$data$sessions <- lapply(model$data$sessions, replace, "source", NULL)
  model$mesh$habitats <- model$mesh$recipe$maps <- NULL
  fields <- c(model[names(population_traits(model)$fields)], list(rows = rows))
  fields$designs <- lapply(fields$designs, replace, "basis", NULL)
  list(whole = model, fields = fields)
}
