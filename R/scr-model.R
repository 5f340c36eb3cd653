scr_model_aliases <- c(
  model = "formulas", formula = "formulas", mask = "mesh", capthist = "data", CL = "conditional",
  binomN = "binomial_size", userdist = "distance", prior = "priors",
  chat = "overdispersion", RSF = "selection"
)

#' Build a closed-population spatial capture-recapture model
#'
#' Checks a survey, a mesh and formulas against each other, and returns a model for
#' [fit()][fit.gannet_scr_model]. Coefficients have the names, order, links and units that secr
#' gives them: density in animals per hectare, and distances in metres.
#'
#' @section Likelihood:
#' With cells \eqn{s} of area \eqn{a}, the chance \eqn{P_i(s)} of animal \eqn{i}'s capture history,
#' and the chance \eqn{p(s)} of any detection,
#' \deqn{\log L = \sum_i \log \sum_s a D(s) P_i(s) - \sum_s a D(s) p(s),}{
#' log L = sum_i log sum_s a D(s) P_i(s) - sum_s a D(s) p(s),}
#' up to a constant. `vignette("methods")` has the rest, and the papers to cite.
#'
#' @section Detection functions:
#' | Shape at distance d | Probability form | Hazard form | Third parameter |
#' |---|---|---|---|
#' | exp(-d^2 / (2 sigma^2)) | `"HN"` | `"HHN"` | |
#' | 1 - exp(-(d / sigma)^-z) | `"HR"` | `"HHR"` | `z` |
#' | exp(-d / sigma) | `"EX"` | `"HEX"` | |
#' | exp(-(d - w)^2 / (2 sigma^2)) | | `"HAN"` | `w` |
#' | P(G > d), G gamma with shape z and mean sigma | | `"HCG"` | `z` |
#' | exp(-(d / sigma)^z) | | `"HVP"` | `z` |
#'
#' A probability form is `g0` times the shape, and a hazard form `lambda0` times it. Effort
#' multiplies the hazard. Links are logit for `g0` and `pmix`, and log for the rest.
#'
#' Searches take only hazard forms, and `lambda0` is then the number of finds expected of an animal
#' if everything were searched. Animals compete for single-catch traps and capped detectors, and the
#' likelihood allows for that: see [single_catch]. Microphones take `"SS"` or `"SSS"`: see
#' [acoustic_surveys].
#'
#' @section Formulas:
#' Each parameter has a formula, `~ 1` by default, expanded with treatment contrasts. `offset()` is
#' allowed. Names are looked up in the survey and mesh alone, in the order of this table.
#'
#' | Name | Meaning | May be used by |
#' |---|---|---|
#' | `session`, `Session` | The session as a factor, and as 0, 1, 2, ... | all but `resistance` |
#' | `g` | The group, and by their own names the covariates in `groups` | `D`, detection |
#' | `t`, `T` | The occasion as a factor, and as 0, 1, 2, ... | detection |
#' | `ts` | Whether the occasion is for `marking` or `sighting` | detection |
#' | `b`, `B` | The animal was detected before, or on the last occasion | detection |
#' | `bk`, `Bk` | The same, at this detector | detection |
#' | `k`, `K` | The same, for any animal at this detector | detection |
#' | `h2`, `h3` | The class in a finite mixture, or that of `hcov` | detection, `pmix` |
#' | `x`, `y`, `x2`, `y2`, `xy` | Standardised coordinates of the cell | `D`, `resistance` |
#' | animal covariates | Only if `conditional` | detection |
#' | session covariates | | all but `resistance` |
#' | occasion covariates | The first is also `tcov` | detection |
#' | detector covariates | The first is also `kcov`. They may vary in time | detection |
#' | `detector` | The detector's id, as in a random effect | detection |
#' | mesh covariates | | `D`, `resistance` |
#'
#' A model may have only one of `b`, `B`, `bk`, `Bk`, `k` and `K`. Covariates need no scaling or
#' binning.
#'
#' `s()`, `te()` and `ti()` take their bases from mgcv. As in secr they are not penalised, so `k`
#' sets their flexibility. With `fx = FALSE`, as in `D ~ s(x, y, k = 30, fx = FALSE)`, a smooth is
#' penalised and its smoothness is estimated. A tensor product then has one smoothness for all its
#' margins. `(1 | name)` adds a normal random effect for each level of a variable, on the link
#' scale. Each penalised smooth and random effect has an SD, such as `sd[D.session]`.
#' `(1 | animal)` also allows for the animals never seen: see [animal_effects].
#'
#' @section Classes:
#' `h2` or `h3` in a formula makes a finite mixture, with shares `pmix`. `hcov` says that some
#' animals' classes are known: the factor's first two levels are the classes (three with `h3`), and
#' any other value is unknown. For such a model, maximum likelihood and [log_likelihood()] use
#' secr's term for the number of animals seen, so that its results carry over. The posterior uses
#' that of the generating model, so that its intervals are calibrated. The two differ slightly.
#'
#' @section Overdispersed counts:
#' An animal that lingers at a camera gives counts that vary more than Poisson ones, and intervals
#' that are too narrow. With `negative_binomial = TRUE`, a count with effort e and hazard h has the
#' mean e h and the size e `size`, so its variance is e h (1 + h / `size`). Effort scales the size
#' as it would if visits came in independent bouts, so pooling occasions changes no parameter. For
#' differences that last, between animals or detectors, use `h2` or `(1 | detector)`.
#'
#' `size` is one number, with a log link, and may be `fixed`. As it grows, counts become Poisson.
#' If they are, it has no finite maximum-likelihood estimate, and the Poisson model is the one to
#' keep. `lambda0` and `g0` still give the mean count, through h. The chance of any detection,
#' which [predict()][predict.gannet_scr_fit] gives, is 1 - (1 + h / `size`)^-`size`.
#'
#' @section Distance:
#' With `distance = "least-cost"`, an animal reaches a detector by the cheapest path through the
#' mesh, and so goes round land, lakes or anything else that `habitat` left out. Paths step between
#' cells in 16 directions, which overstates a straight line by up to 2.8%. Add a formula such as
#' `resistance ~ slope` to estimate what each step costs: its length times the mean resistance of
#' its two cells. Resistance is 1 at the mean of the covariates over the mesh. Paths are found on
#' the CPU with either backend.
#'
#' @section Priors:
#' A prior is one of R's `dnorm`, `dlnorm`, `dgamma`, `dexp`, `dbeta`, `dunif`, `dt`, `dcauchy`,
#' `dlogis` and `dweibull`, with its usual arguments, perhaps shifted and scaled:
#' `g0 ~ 0.1 + 0.5 * dbeta(2, 2)`. It is truncated to the range of its parameter.
#' * On a bare name it is on the natural scale, at the intercept: `sigma ~ dlnorm(log(700), 0.5)` is
#'   in metres. So is that on an SD: `sd[D.session] ~ dexp(2)`.
#' * On any other coefficient it is on the link scale: `D.elevation ~ dnorm(0, 0.01)`. For an
#'   intercept, write `beta[D] ~ dnorm(-5, 2)`.
#'
#' The defaults are weak. They depend on the area of the mesh, the spacing and effort of the
#' detectors and the scales of the covariates, and never on the detections. Printing the model shows
#' them. Maximum likelihood uses no priors.
#'
#' @param data A survey, from [read_scr()], [scr_data()] or [as_scr_data()].
#' @param mesh A mesh, from [scr_mesh()] or [as_scr_mesh()]. Without one,
#'   [fit()][fit.gannet_scr_model] chooses it, and all ground is habitat.
#' @param detectfn The detection function, or secr's number for it. For searches, and with
#'   [collars or sightings][collars_and_sightings], the default is `"HHN"`.
#'   For signals it is `"SS"`.
#' @param formulas A list of formulas, such as `list(D ~ elevation, g0 ~ b)`.
#' @param priors A list of priors, such as `list(sigma ~ dlnorm(log(700), 0.5))`.
#' @param hcov The name of a covariate of the animals that gives their class where it is known.
#' @param ... Must be empty.
#' @param conditional Whether to condition on the number of animals seen. That allows covariates of
#'   the animals, and density is then derived. A formula for `D` gives relative density.
#' @param fixed Parameters to hold at a value on the natural scale, such as `list(z = 5)`. For
#'   `pmix` it is the share of the second of two classes.
#' @param groups Names of covariates of the animals, whose crossed levels are separate populations.
#' @param binomial_size For `"count"` detectors, `NULL` for Poisson counts, the number of binomial
#'   trials, or `"effort"` to take the effort, rounded, as that number.
#' @param negative_binomial For `"count"` detectors, whether counts are negative binomial, with the
#'   parameter `size`. See the section on overdispersed counts.
#' @param naive_unseen With `k` or `K`, `TRUE` takes animals that were never seen to have met only
#'   naive detectors, as secr does. It is only for comparison: density is biased, and the
#'   likelihood may have no maximum. By default they meet the same detectors as the animals seen.
#' @param distance `NULL` for straight lines, `"least-cost"`, or a matrix of metres from each
#'   detector (rows) to each cell (columns), or a list of such matrices named by session.
#' @param search_spacing The metres between the points at which a searched polygon or transect is
#'   integrated. By default 0.4 of the spread of recaptures. [check_fit()] tests it.
#' @param closing_times For single-catch traps and capped detectors, `FALSE` gives secr's
#'   approximate likelihood in place of the [exact one][single_catch].
#' @param selection With telemetry, the names of covariates of the mesh by which animals select
#'   where to be. For this and the next two, see [collars_and_sightings].
#' @param naive_fixes With telemetry, `TRUE` gives secr's likelihood, in which fixes are
#'   independent. It is only for comparison.
#' @param overdispersion With sightings, the factors by which their counts are overdispersed. By
#'   default the fit finds them, and 1 takes the counts to be Poisson.
#' @param field The correlation function of a Gaussian field for each animal, over the detectors:
#'   `"exponential"`, `"matern32"` or `"matern52"`. See [animal_effects].
#' @param resolution With `field` or `(1 | animal)`, how finely they are integrated, from 1 (the
#'   default) to 7. A fit raises it if it must.
#' @param call_rate For an [acoustic survey][acoustic_surveys], the calls that an animal makes in a
#'   session: their mean, or that of each of some animals.
#' @param tolerance The most that the log-likelihood may change by skipping detectors far from a
#'   cell, by taking hazards from a table, and in the default sampler by taking sums over the mesh
#'   from a polynomial. The reach that keeps this bound is found at each evaluation, and no
#'   detection is ever skipped. The errors of the table and the polynomial are estimated, and
#'   checked at sample points. 0 turns all three off. By default it is 1e-8, and 1e-4 while drawing
#'   from the posterior, which changes no probability by more than 0.02% of itself. A closed
#'   model with a `field` has [larger defaults][animal_effects].
#' @return A model, of class `gannet_scr_model`. It is a plain list that can be saved. See
#'   [summary.gannet_scr_model()] for its methods.
#' @examples
#' path <- function(name) system.file("extdata", name, package = "gannet")
#' survey <- read_scr(path("simulated_captures.txt"), path("simulated_detectors.txt"), "proximity")
#' mesh <- scr_mesh(survey, buffer = 3000, spacing = 400)
#' scr_model(survey, mesh, detectfn = "HHN", formulas = list(D ~ x, lambda0 ~ bk),
#'           priors = list(sigma ~ dlnorm(log(700), 0.5)))
#' @export
scr_model <- function(data, mesh, detectfn = "HN", formulas = list(), priors = list(), hcov = NULL,
                      ..., conditional = FALSE, fixed = list(), groups = NULL, binomial_size = NULL,
                      distance = NULL, search_spacing = NULL, tolerance = NULL,
                      closing_times = TRUE, negative_binomial = FALSE, naive_unseen = FALSE,
                      selection = NULL, naive_fixes = FALSE, overdispersion = NULL, field = NULL,
                      resolution = NULL, call_rate = NULL) {
  check_dots_unused(..., .aliases = scr_model_aliases)
  call <- rlang::current_env()
  rlang::check_required(data)
  check_flag(naive_unseen)
  check_object(data, "gannet_scr_data", c("read_scr", "scr_data", "as_scr_data"))
  if (missing(detectfn)) {
    detectfn <- default_detectfn(data)
  }
  if (missing(closing_times) && has_marks(data)) {
    closing_times <- FALSE
  }
  build_scr_model(c("gannet_scr_model", "gannet_model"), data, if_given(mesh), list(
    detectfn = detectfn, formulas = portable_formulas(formulas, call),
    priors = parse_priors(priors, call), hcov = hcov, conditional = conditional, fixed = fixed,
    groups = groups, binomial_size = binomial_size, distance = distance,
    negative_binomial = negative_binomial, naive_unseen = naive_unseen,
    search_spacing = search_spacing, tolerance = tolerance, closing_times = closing_times,
    selection = selection, naive_fixes = naive_fixes, overdispersion = overdispersion,
    field = field, resolution = resolution, call_rate = call_rate
  ), call)
}

default_detectfn <- function(data) {
  type <- detector_type(data$detector)
  if (type$has_signals) "SS" else if (type$is_search || has_marks(data)) "HHN" else "HN"
}

portable_formulas <- function(formulas, call) {
  lapply(as_formula_list(formulas, "formulas", "D ~ elevation", call), function(formula) {
    rlang::new_formula(formula[[2]], formula[[3]], environment(portable_formula(formula)))
  })
}

# A stored model holds what the user said, and what that was taken to mean.
scr_model_fields <- c(
  format_version = "numeric",
  data = "gannet_scr_data",
  mesh = "gannet_scr_mesh", # in the survey's plane
  arguments = "list", # the rest of the call, from which update() builds the model again
  detectfn = "character", # a name in detection_functions
  conditional = "logical", # on the number of animals seen
  hcov = "character?", # the covariate of the animals that gives any known class
  groups = "character?", # the covariates of the animals that divide the population
  fixed = "list", # parameters that are not estimated, on the natural scale
  binomial_size = "numeric|character?", # the trials of a count, or "effort"
  search_spacing = "numeric?", # metres between the quadrature nodes of a search
  formulas = "list", # one-sided, by estimated parameter, in the order of the coefficients
  mixture = "character?", # "h2" or "h3"
  variables = "list", # by parameter, what each variable of its formula varies with
  classes = "character", # the labels of the mixture's classes, or "1"
  strata = "data.frame", # a row for each session and group
  designs = "list", # by parameter, from new_design(), with the `typical` rows that are reported
  typical_detection = "data.frame", # such rows for all detection parameters together
  start = "numeric", # by coefficient, on the link scale
  spreads = "character", # by coefficient, the name of the SD of its random effect, or NA
  scale = "matrix", # from the optimiser's coordinates to the coefficients
  priors = "list" # by coefficient and SD, from new_prior()
)

# `class` says whether the population is closed or open.
build_scr_model <- function(class, data, mesh, arguments, call) {
  check_object(data, "gannet_scr_data", c("read_scr", "scr_data", "as_scr_data"), call = call)
  is_open <- "gannet_scr_open_model" %in% class
  arguments <- with_effect_arguments(with_closing_argument(arguments, data, is_open, call), call)
  mesh <- mesh %||% default_mesh(data, pooled = is_open)
  check_object(mesh, "gannet_scr_mesh", c("scr_mesh", "as_scr_mesh"), call = call)
  mesh <- aligned_mesh(mesh, data, call)
  meshes <- mesh_for_sessions(mesh, data, call)
  model <- list(format_version = format_version, data = data, mesh = mesh, arguments = arguments)
  model <- scr_resolve(structure(model, class = class), meshes, call)
  model$classes <- class_labels(model, call)
  model$strata <- scr_strata(model)
  check_scr_settings_agree(model, call)
  check_closing_model(model, call)
  check_effects_model(model, call)
  check_signal_model(model, call)
  compiled <- scr_compile(model, call)
  model <- with_fields(model, compiled[c("designs", "typical_detection")])
  scales <- with_interference_scales(scr_parameter_scales(model, meshes), model)
  scales <- with_effect_scales(scales, model)
  model <- with_fields(model, scr_coefficient_layout(model, compiled$rows, scales, call))
  model$priors <- scr_priors(model, scales$priors, call)
  model <- checked_record(unclass(model), population_traits(model)$fields, class)
  scr_compiled(model, compiled)
  for (approximation in model_detector(model)$approximation) {
    inform_plain(
      approximation,
      i = sprintf("%d%% of detectors were full. The more, the greater the bias in %s.",
                  percent_full(data), "detection and in trends of density")
    )
  }
  check_fix_places(model, meshes)
  if (animals_seen(model) > 0) {
    check_recaptures(model, call)
    if (is.null(model$arguments$distance)) {
      warn_far_animals(model$data, meshes)
    }
  }
  model
}

with_fields <- function(model, fields) {
  replace(model, names(fields), fields)
}

# Checks the model's `arguments`, and adds the settings, formulas and variables that they mean.
scr_resolve <- function(model, meshes, call) {
  UseMethod("scr_resolve")
}

#' @export
scr_resolve.gannet_scr_model <- function(model, meshes, call) {
  check_negative_binomial(model, call)
  # Absent unless it is used, since a checkpoint knows its model by a checksum.
  model$arguments$negative_binomial <- if (has_negative_binomial(model)) TRUE
  model <- with_fields(model, checked_scr_settings(model, meshes, call))
  model <- with_marks_arguments(model, meshes, call)
  model <- with_marks_formulas(with_fields(model, scr_formulas(model, call)), call)
  model$variables <- lapply(stats::setNames(nm = names(model$formulas)), scr_formula_variables,
                            model = model, call = call)
  check_marks_formulas(model, call)
  with_unseen_argument(model, call)
}

# The model's `start`, `spreads` and `scale`. `scales` come from scr_parameter_scales().
scr_coefficient_layout <- function(model, rows, scales, call) {
  names <- unlist(lapply(model$designs, `[[`, "names"), use.names = FALSE)
  if (length(names) == 0) {
    abort_plain("The model has nothing to estimate.", i = "Leave a parameter out of `fixed`.",
                call = call)
  }
  for (name in names[duplicated(names)]) {
    abort_plain(sprintf("Two coefficients would be named %s.", quoted(name)),
                i = "Rename a covariate, or keep only one of the terms.", call = call)
  }
  spreads <- stats::setNames(unlist(lapply(model$designs, `[[`, "spreads")), names)
  start <- stats::setNames(numeric(length(names)), names)
  scale <- structure(diag(1, length(names)), dimnames = list(names, names))
  for (parameter in names(rows)) {
    x <- rows[[parameter]]$matrix
    x <- x[, is.na(spreads[colnames(x)]), drop = FALSE]
    # These have no intercept, and a constant added to them changes nothing.
    if (parameter == "resistance" || (parameter == density_name(model) && model$conditional)) {
      x <- sweep(x, 2, colMeans(x))
    }
    scaling <- design_scaling(x)
    scale[colnames(x), colnames(x)] <- scaling$scale * (scales$steps[[parameter]] %||% 1)
    guess <- scales$guesses[[parameter]]
    wanted <- if (is.null(guess)) numeric(nrow(x)) else guess - rows[[parameter]]$offset
    start[colnames(x)] <- tcross_product(scaling$scale) %times% cross_product(x, wanted) / nrow(x)
    if (any(scaling$aliased)) {
      warn_plain(
        sprintf("In `%s`, no data could fix %s.",
                formula_text(parameter, model$formulas[[parameter]]),
                listed(colnames(x)[scaling$aliased])),
        i = "A term is constant, or is a combination of others. Remove it."
      )
    }
  }
  list(start = round(start, 12), spreads = spreads, scale = scale)
}
