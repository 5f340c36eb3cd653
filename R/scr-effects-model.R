#' Animals that differ, and home ranges that are not circles
#'
#' Some animals are bolder than others or range more widely, and each uses some parts of its range
#' more than distance explains. A model that ignores this takes the animals that are easy to find
#' for all of them, and understates density. [scr_model()] has two kinds of random effect for it.
#'
#' @section A normal effect for each animal:
#' `(1 | animal)` in the formula for `lambda0`, `g0` or `sigma` adds a normal effect on the link
#' scale, as in `formulas = list(lambda0 ~ (1 | animal), sigma ~ sex + (1 | animal))`. Its SD is the
#' parameter `sd.lambda0`, `sd.g0` or `sd.sigma`. Effects on two parameters are independent. The
#' parameter itself, and the detection curve of [predict()][predict.gannet_scr_fit], are then those
#' of the median animal.
#'
#' Density rests on how many animals are nearly undetectable, which the data cannot show and the
#' normal distribution decides. Compare with a mixture (`h2`), the more so the larger the SD.
#'
#' @section A field for each animal:
#' With `field = "exponential"`, `"matern32"` or `"matern52"`, animal \eqn{i}'s hazard at detector
#' \eqn{k} is multiplied by \eqn{\exp(u_{ik})}{exp(u_ik)} on every occasion. Each animal's \eqn{u}
#' is its own Gaussian field, with the SD `sd.field` and that correlation function of distance over
#' `range.field`, in metres (see [jsdm_level()]). The multiplier has a mean of 1, so `lambda0` is
#' still the mean hazard at the centre. This is the model of Stevenson, Fewster and Sharma (2022).
#'
#' A short range makes each animal favour a few detectors, and a long one is an effect on
#' `lambda0`. Data often fix the range poorly, and density is then insensitive to it: use the
#' posterior, or hold it in `fixed`. An effect that all animals share is `(1 | detector)`.
#'
#' `predict(type = "space_use")` maps each animal that was seen. It gives the `share` of its visits
#' that a detector in each cell would expect, averaged over its centre and its effects. Between
#' detectors the field is kriged, and far from them the map is the usual circle.
#'
#' @section The integral, and its error:
#' The effects are integrated out of the likelihood, for the animals seen and for those never seen.
#' So both methods of fitting serve, and the effects have no draws of their own.
#'
#' * Normal effects use the trapezium rule, with nodes one SD apart out to 4.25 SDs.
#' * A field uses importance sampling, with 64 fixed draws for each animal. The proposal follows the
#'   animal's detections. The likelihood is smooth, its gradient is exact, and it is the same in
#'   every run. It depends on the order of the detectors, within its error.
#'
#' Each step of `resolution` above 1 doubles the draws and puts the nodes 1.5 times closer. Animals
#' with many detections need more. A fit compares its integral with one of 8 times the draws, or
#' with nodes 2.25 times closer. It raises `resolution`, up to 7, until they differ by under 0.2
#' standard errors in every estimate, and for maximum likelihood by under 0.25 in the
#' log-likelihood. It prints what remains, holds that in `integral_error`, and warns if it is over
#' 0.3 standard errors. [log_likelihood()] takes the model's `resolution` as it is.
#' A field with an SD near 2, or animals with dozens of detections, may need the highest. A
#' likelihood is then some 20 times slower, so start with `method = "ml"`.
#'
#' With a field, `tolerance` is 1e-4 by default, and 0.1 while drawing from the posterior. It then
#' guides which far cells and detectors are left out, and is an estimate and not a bound.
#'
#' @section Limits:
#' Both kinds need a closed population, and detectors that stay open. They do not combine with
#' telemetry, sightings or signals. A field needs point detectors, and counts that are not negative
#' binomial. No SD may be over 5. The default priors are `dexp(1)` for each SD, but `dexp(3)` for
#' `sd.sigma`.
#'
#' @references Stevenson, B. C., Fewster, R. M. and Sharma, K. (2022). Spatial correlation
#'   structures for detections of individuals in spatial capture-recapture models. *Biometrics* 78:
#'   963-973.
#' @name animal_effects
#' @examples
#' # A simulated survey, in which each animal has its own favourite places.
#' cameras <- data.frame(detector = 1:36, expand.grid(x = 0:5 * 800, y = 0:5 * 800))
#' none <- data.frame(animal = character(), occasion = integer(), detector = character())
#' plan <- scr_data(none, cameras, "count", occasions = 1)
#' mesh <- scr_mesh(plan, buffer = 2800, spacing = 450)
#' model <- scr_model(plan, mesh, "HHN", field = "matern32", fixed = list(range.field = 600))
#' truth <- log(c(D = 0.01, lambda0 = 2, sigma = 700, sd.field = 1))
#' survey <- simulate(model, seed = 1, parameters = truth)[[1]]
#' estimate <- fit(update(model, data = survey), method = "ml")
#' estimate
#' use <- predict(estimate, type = "space_use")
#' plot(use[use$animal %in% 1:4, ])
NULL

field_parameters <- c("sd.field", "range.field")

# In the order of the core's predictors.
effect_slots <- function(model) {
  c(paste0("sd.", detection_parameters(model)[1]), "sd.sigma", field_parameters)
}

effect_parameters <- function(model) {
  intersect(effect_slots(model), c(names(model$formulas), names(model$fixed)))
}

has_effects <- function(model) {
  length(effect_parameters(model)) > 0
}

has_field <- function(model) {
  !is.null(model$arguments[["field"]])
}

is_animal_term <- function(term) {
  identical(term, quote((1 | animal)))
}

# The right side of a formula without `(1 | animal)`, or NULL if that is all of it.
without_animal_term <- function(right) {
  if (is_animal_term(right)) {
    return(NULL)
  }
  if (!rlang::is_call(right, c("+", "-"), n = 2)) {
    return(right)
  }
  left <- without_animal_term(right[[2]])
  if (rlang::is_call(right, "+") && is_animal_term(right[[3]])) left else
    as.call(list(right[[1]], left %||% 1, right[[3]]))
}

# The `formulas` less their effects of animals, and the `parameters` that the model gains.
split_animal_effects <- function(model, call) {
  formulas <- model$arguments$formulas
  parameters <- character()
  for (i in seq_along(formulas)) {
    target <- formula_target(formulas[[i]])
    right <- without_animal_term(formulas[[i]][[3]]) %||% 1
    if (target %in% effect_slots(model) && !identical(formulas[[i]][[3]], 1)) {
      abort_plain(sprintf("%s is one number, and takes no formula.", target),
                  i = "Remove it from `formulas`. It may have a prior, or be `fixed`.", call = call)
    }
    if (!identical(right, formulas[[i]][[3]])) {
      if (!target %in% c("g0", "lambda0", "sigma") || !is.null(model$open)) {
        abort_plain(sprintf("The formula for %s cannot have `(1 | animal)`.", target),
                    i = "It is for g0, lambda0 and sigma, in a closed model. Try `h2` instead.",
                    call = call)
      }
      formulas[[i]][[3]] <- right
      parameters <- c(parameters, effect_slots(model)[1 + (target == "sigma")])
    }
  }
  # The median animal's value may be fixed, while animals differ round it.
  is_spent <- vapply(formulas, function(formula) {
    paste0("sd.", formula_target(formula)) %in% parameters && identical(formula[[3]], 1)
  }, NA)
  parameters <- c(parameters, field_parameters[has_field(model)])
  list(formulas = formulas[!is_spent], parameters = intersect(effect_slots(model), parameters))
}

most_resolution <- 7

effect_arguments <- c("field", "resolution", "call_rate")

# Stores these arguments only if they are used, since a checkpoint knows its model by a checksum.
with_effect_arguments <- function(arguments, call) {
  if (!is.null(arguments[["field"]])) {
    check_choice(arguments[["field"]], cpp_jsdm_covariances(), "field", call)
  }
  check_whole(arguments[["resolution"]] %||% 1, 1, most_resolution, "resolution", call)
  is_unused <- names(arguments) %in% effect_arguments & lengths(arguments) == 0
  arguments[!is_unused]
}

check_effects_model <- function(model, call) {
  if (!has_effects(model)) {
    if (!is.null(model$arguments[["resolution"]])) {
      abort_input(c("{.arg resolution} is used only with {.arg field} or {.code (1 | animal)}.",
                    i = "Remove it."), call = call)
    }
    return(invisible())
  }
  type <- model_detector(model)
  what <- if (has_field(model)) "`field`" else "`(1 | animal)`"
  clashes <- c(
    "detectors that close. Use `h2`, or for traps `as_scr_data(data, detector = \"multi\")`." =
      type$holds_one && (has_closing_times(model) || type$competition),
    "signals. Use `h2` in the formula for beta0." = has_signals(model),
    "telemetry or sightings. Use `h2`, or leave those out of the survey." = has_marks(model$data),
    "searches. Use `(1 | animal)`, or cut the searched ground into `\"count\"` detectors." =
      has_field(model) && type$is_search,
    "negative binomial counts. Keep one of the two." =
      has_field(model) && has_negative_binomial(model)
  )
  for (clash in strsplit(names(clashes)[clashes], "(?<=[.]) ", perl = TRUE)) {
    abort_plain(paste(what, "does not combine with", clash[1]), i = clash[2], call = call)
  }
  for (name in setdiff(intersect(effect_parameters(model), names(model$fixed)), "range.field")) {
    check_between(model$fixed[[name]], 0, 5, paste0("fixed$", name), call)
  }
}

effect_rows <- function(model) {
  lapply(effect_slots(model), scr_design_rows, model = model, frame = new_frame(list(), 1))
}

# Points by effect_slots(), on the natural scale. An effect that the model lacks is 0.
effect_values <- function(model, points) {
  values <- lapply(effect_rows(model), function(rows) exp(linear_predictor(rows, points)[1, ]))
  sweep(do.call(cbind, values), 2, effect_slots(model) %in% effect_parameters(model), "*")
}

effect_resolution <- function(model) {
  model$arguments[["resolution"]] %||% 1
}

# The core's AnimalEffects. If `finer`, they are those by which a fit measures its error.
core_effects <- function(model, finer = FALSE) {
  used <- effect_slots(model) %in% effect_parameters(model)
  steps <- effect_resolution(model) - 1
  list(on_intercept = used[1], on_sigma = used[2], node_spacing = 1.5^-(steps + 2 * finer),
       field = model$arguments[["field"]], draws = 64 * 2^(steps + 3 * finer))
}

# About how many times the effects multiply the work of a likelihood.
effects_cost <- function(model) {
  effects <- core_effects(model)
  (8 / effects$node_spacing)^(effects$on_intercept + effects$on_sigma) *
    if (has_field(model)) effects$draws / 2 else 1
}

# A field's own error is far above what it skips.
scr_tolerance <- function(model, is_sampling = FALSE) {
  defaults <- if (has_field(model)) c(1e-4, 0.1) else c(1e-8, 1e-4)
  model$arguments$tolerance %||% defaults[1 + is_sampling]
}

# Adds to what scr_parameter_scales() gives. The range's prior lies between the spacing of the
# detectors and the size of their array.
with_effect_scales <- function(scales, model) {
  if (!has_effects(model)) {
    return(scales)
  }
  gap <- exp(scales$priors$sigma[1])
  across <- stats::median(vapply(model$data$sessions, function(session) {
    sqrt(diff(range(session$detectors$x))^2 + diff(range(session$detectors$y))^2)
  }, 0))
  range <- log(signif(sqrt(gap * max(across, gap)) / 2, 2))
  scales$guesses[effect_slots(model)] <- list(log(0.5), log(0.2), log(0.7), range)
  scales$priors$range.field <- c(range, 1.2)
  scales
}

effect_details <- function(model) {
  normal <- sub("^sd[.]", "", setdiff(effect_parameters(model), field_parameters))
  c(if (length(normal) > 0) paste("animals differ in", paste(normal, collapse = " and ")),
    if (has_field(model)) paste("a field for each animal:", model$arguments[["field"]]))
}

# `rings` has a column for each point: the density of detections along the log of distance, at
# `step`s. With an effect on sigma it is spread, and shifted since wide animals are detected more.
with_sigma_spread <- function(rings, sds, step) {
  lags <- outer(seq_len(nrow(rings)), seq_len(nrow(rings)), "-") * step
  for (i in which(sds > step / 2)) {
    rings[, i] <- stats::dnorm(lags, 2 * sds[i]^2, sds[i]) %times% rings[, i]
  }
  rings
}

sigma_spreads <- function(model, points) {
  if (has_effects(model)) pmin(effect_values(model, points)[, 2], 1.5) else numeric(nrow(points))
}

# For `size` simulated animals: the `shifts` of their predictors, and any `multipliers` by detector.
draw_animal_effects <- function(model, nodes, size, point, call) {
  if (!has_effects(model)) {
    return(NULL)
  }
  values <- effect_values(model, point)[1, ]
  normal <- function(sd) stats::rnorm(size, 0, sd)
  effects <- list(shifts = cbind(normal(values[1]), normal(values[2]), 0))
  if (has_field(model)) {
    sites <- length(nodes$x)
    check_memory(24 * sites * (size + sites), "Simulating a field for each animal",
                 "Check that `parameters` are on the link scale.", call)
    distances <- sqrt(outer(nodes$x, nodes$x, "-")^2 + outer(nodes$y, nodes$y, "-")^2)
    correlations <- cpp_jsdm_correlations(distances, values[4], model$arguments[["field"]])
    root <- cholesky(matrix(correlations, sites) * (1 - 1e-6) + diag(1e-6, sites))
    field <- matrix(stats::rnorm(size * sites), size) %times% root
    effects$multipliers <- exp(values[3] * field - values[3]^2 / 2)
  }
  effects
}

# The hazard of each pair of an `animal` and a `node`.
hazards_with_effects <- function(detection, predictors, sets, distances, effects, animal, node) {
  if (is.null(effects)) {
    return(cpp_scr_hazards(detection, predictors, sets, distances))
  }
  own <- predictors[sets, , drop = FALSE] + effects$shifts[animal, , drop = FALSE]
  call_core(cpp_scr_hazards(detection, own, seq_along(sets), distances)) *
    (effects$multipliers[cbind(animal, node)] %||% 1)
}

# A plain model's misfit may be of these kinds.
with_effect_advice <- function(advice, model) {
  if (!has_effects(model) && !model_detector(model)$holds_one) {
    name <- "dispersion between animals"
    advice[[name]][1] <- paste(advice[[name]][1], "`?animal_effects` has smoother ways.")
  }
  advice
}
