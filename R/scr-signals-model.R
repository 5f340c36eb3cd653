#' Acoustic surveys with signal strength
#'
#' An array of microphones hears each call at several places, and how loud it was at each says where
#' it was made. That gives the density of calls, and with a call rate the density of animals.
#'
#' @section Data:
#' Give [scr_data()] or [read_scr()] `detector = "signal"` and a `threshold`. The captures have a
#' row for each call at each microphone that heard it, with the columns `call`, `detector` and
#' `signal`, in decibels. A session has one occasion. [as_scr_data()] converts secr's histories.
#'
#' The model takes every signal over the threshold to have been noted, so set it above the
#' background noise. `as_scr_data(x, threshold = )` raises it, and drops the signals under it.
#' Wherever gannet's tables speak of an `animal`, such a survey has a call.
#'
#' @section Likelihood:
#' At distance \eqn{d} a signal is normal, with the SD `sdS` and this mean (Efford, Dawson and
#' Borchers 2009):
#'
#' | `detectfn` | secr's number | Mean |
#' |---|---|---|
#' | `"SS"`, the default | 10 | `beta0` + `beta1` d |
#' | `"SSS"`, with spherical spreading | 11 | `beta0` + `beta1` (d - 1) - 20 log10(d), from 1 m |
#'
#' A microphone that heard the call contributes that density, and any other the chance of a signal
#' under the threshold. As in secr, the coefficients are `beta0`, the log of minus `beta1`, and the
#' log of `sdS`. Their formulas may use sessions, microphones and their covariates, and `h2` allows
#' for loud and quiet calls. Signals are independent given the call's place. Learned responses,
#' `distance`, [animal_effects], telemetry, sightings and open populations are refused.
#'
#' `D` is calls per hectare in a session, however long that was. If an array stood at many places
#' and its calls are pooled as one session, `D` is their sum.
#'
#' @section From calls to animals:
#' `call_rate` in [scr_model()] is the mean number of calls that an animal makes in one session. It
#' may instead be that rate for each of several animals that were followed, and then their
#' differences and the uncertainty of their mean count too. Include animals that were silent. The
#' fit then reports `D_animals`, [abundance()] gains the type `"animals"`, and
#' `predict(type = "animal_density")` maps them. Sessions must be of one length.
#'
#' **An animal's calls come from one place, so they are not independent.** Estimates are still
#' sound, but intervals that ignore this are far too narrow, for calls as well as for animals. Given
#' `call_rate`, a fit finds the factor by which that raises the variance of log density, and applies
#' it as [allow_for_grouping()] does. The factor comes from the sandwich formula, with the
#' covariance between two calls of one animal found by simulation. It takes animals to stay still,
#' and to call as a Poisson process. If they move, or call more regularly, intervals are somewhat
#' too wide. `grouping` in [fit()][fit.gannet_scr_model] overrules it.
#'
#' Such a fit has no AIC or `loo()`, so choose among models without `call_rate`, or by the QAIC of
#' one factor. Without `call_rate`, intervals hold only if each call is another animal's, as when
#' one call was kept for each.
#'
#' @references Efford, M. G., Dawson, D. K. and Borchers, D. L. (2009). Population density estimated
#'   from locations of individuals on a passive detector array. *Ecology* 90: 2676-2682.
#' @name acoustic_surveys
#' @examples
#' # A simulated survey: nine microphones, and animals that call three times in it on average.
#' microphones <- data.frame(detector = 1:9, expand.grid(x = 0:2 * 40, y = 0:2 * 40))
#' none <- data.frame(call = character(), detector = character(), signal = numeric())
#' plan <- scr_data(none, microphones, "signal", threshold = 50, occasions = 1, crs = NA)
#' model <- scr_model(plan, scr_mesh(plan, buffer = 130, spacing = 8), call_rate = 3)
#' truth <- c(D = log(15), beta0 = 75, beta1 = log(0.3), sdS = log(3))
#' survey <- simulate(model, seed = 1, parameters = truth)[[1]]
#' head(as.data.frame(survey))
#' estimate <- fit(update(model, data = survey), method = "ml")
#' estimate
#' abundance(estimate)
NULL

has_signals <- function(model) {
  hears_signals(model$data)
}

signal_functions <- c("SS", "SSS")

core_signals <- function(model) {
  list(threshold = model$data$threshold, is_spherical = model$detectfn == "SSS")
}

check_signal_function <- function(model, detectfn, call) {
  if (has_signals(model) != detectfn %in% signal_functions) {
    abort_input(c(
      "{.val {model$data$detector}} detectors cannot have {.code detectfn = \"{detectfn}\"}.",
      i = if (has_signals(model)) {
        "Give \"SS\" or \"SSS\". To ignore the signals, use
         {.code as_scr_data(data, detector = \"proximity\")}."
      } else {
        "It is for surveys with {.code detector = \"signal\"}."
      }
    ), call = call)
  }
}

check_signal_model <- function(model, call) {
  clashes <- c(
    "`call_rate` is used only with \"signal\" detectors. Remove it." =
      !has_signals(model) && has_call_rate(model),
    "`call_rate` needs the full likelihood. Remove `conditional`." =
      has_call_rate(model) && model$conditional,
    "A call is made once, so it has no learned response. Remove that from `formulas`." =
      has_signals(model) && learned_response(model, call) != "none",
    "Signals travel in straight lines. Remove `distance`." =
      has_signals(model) && !is.null(model$arguments$distance),
    "Signals do not combine with telemetry or sightings. Leave those out of the survey." =
      has_signals(model) && has_marks(model$data)
  )
  for (clash in strsplit(names(clashes)[clashes], "(?<=[.]) ", perl = TRUE)) {
    abort_plain(clash[1], i = clash[2], call = call)
  }
  check_call_rate(model$arguments[["call_rate"]] %||% 1, call)
}

warn_of_lone_signals <- function(model, is_heard_twice) {
  if (!is_heard_twice && is.null(model$fixed$beta1)) {
    warn_input(c(
      "{.arg data} has no call that was heard in two places.",
      x = "It cannot fix beta1, and so cannot fix density.",
      i = "Give a call the same id at each microphone, or give beta1 in {.arg priors}."
    ))
  }
}

# The mean signal less the threshold, in SDs. `predictors` has a row for each distance.
signal_margins <- function(signals, predictors, distances) {
  path <- if (signals$is_spherical) pmax(distances, 1) - 1 else distances
  spreading <- if (signals$is_spherical) 20 * log10(path + 1) else 0
  (predictors[, 1] - exp(predictors[, 2]) * path - spreading - signals$threshold) /
    exp(predictors[, 3])
}

# As cpp_scr_hazards(), for any detection function.
scr_hazards <- function(detection, predictors, sets, distances) {
  if (is.null(detection$signals)) {
    return(call_core(cpp_scr_hazards(detection, predictors, sets, distances)))
  }
  margins <- signal_margins(detection$signals, predictors[sets, , drop = FALSE], distances)
  -stats::pnorm(-margins, log.p = TRUE)
}

# For each row of `predictors`, the distance at which the chance of being heard is `share` of its
# peak.
signal_ranges <- function(signals, predictors, share) {
  peak <- signal_margins(signals, predictors, 0)
  margin <- stats::qnorm(log(share) + stats::pnorm(peak, log.p = TRUE), log.p = TRUE)
  fall <- (peak - margin) * exp(predictors[, 3])
  range <- fall / exp(predictors[, 2])
  if (signals$is_spherical) {
    # Newton's steps on the log of distance, which fall to the root since the loss is convex in it.
    range <- range + 1
    for (step in 1:40) {
      linear <- exp(predictors[, 2]) * range
      range <- range * exp(-(linear - exp(predictors[, 2]) + 20 * log10(range) - fall) /
                             (linear + 20 / log(10)))
    }
  }
  range
}

# What detection_tail() needs of each point: the chances of being heard at the `radii` for the set
# that carries furthest, half that distance as its `sigma`, and as the `least` the distance over
# which a signal falls by its SD.
signal_extremes <- function(model, points, radii) {
  signals <- core_signals(model)
  predictors <- detection_predictors(scr_tables(model)$sets, points)
  ranges <- signal_ranges(signals, predictors, exp(-2))
  slopes <- exp(predictors[, 2]) + signals$is_spherical * 20 / log(10) / pmax(ranges / 4, 1)
  by_point <- function(x) matrix(x, nrow(points), byrow = TRUE)
  widest <- max.col(by_point(ranges), "first") +
    (seq_len(nrow(points)) - 1) * ncol(by_point(ranges))
  margins <- signal_margins(signals, predictors[rep(widest, each = length(radii)), , drop = FALSE],
                            radii)
  list(hazards = matrix(stats::pnorm(margins), length(radii)), sigma = ranges[widest] / 2,
       least = apply(by_point(pmin(exp(predictors[, 3]) / slopes, ranges / 2)), 1, min))
}

# The decibels that matter as much as 1 does on a log scale.
signal_step <- 5

# As scr_parameter_scales(). The priors are in decibels, and do not look at the signals.
signal_scales <- function(model, meshes) {
  moments <- signal_moments(model$data)
  threshold <- model$data$threshold
  is_spherical <- core_signals(model)$is_spherical
  slope <- moments$slope / (1 + is_spherical)
  spreading <- is_spherical * 20 * log10(max(moments$range, 1))
  heard <- sum(unlist(Map(function(session, mesh) {
    cells <- pick_rows(mesh$cells[c("x", "y")], unique(thinned_rows(nrow(mesh$cells), 200)))
    is_near <- nearest_cells(cells, session$detectors)$distance < moments$range
    max(mean(is_near), 0.005) * nrow(mesh$cells) * mesh$cell_area
  }, model$data$sessions, meshes)))
  density <- max(animals_seen(model), 1) / heard / max(nlevels(model$strata$g), 1)
  list(
    guesses = list(D = if (!model$conditional) log(density), beta1 = log(slope),
                   beta0 = threshold + slope * moments$range + spreading,
                   sdS = log(0.7 * moments$sd)),
    priors = list(D = c(log(signif(100 / mean(mesh_areas(meshes)), 2)), 3),
                  beta0 = c(threshold + 30 + 30 * is_spherical, 30),
                  beta1 = c(log(0.2), 2.5), sdS = c(log(4), 1.5)),
    steps = list(beta0 = signal_step)
  )
}

# One row for each signal over the threshold. The population's members are calls.
simulate_signals <- function(model, plan, population, point) {
  signals <- core_signals(model)
  predictors <- detection_predictors(plan$sets, point)
  reach <- max(signal_ranges(signals, predictors, 1e-9))
  variant <- variant_of(model, population)
  stack_columns(lapply(row_chunks(length(variant), length(plan$nodes$x)), function(chunk) {
    pairs <- near_sources(plan, population$cell[chunk], reach, point)
    call <- chunk[pairs$animal]
    own <- predictors[plan$sets_before[population$position[call]] +
                        set_key(plan$slots, plan$sources$kind[pairs$source], 0, variant[call]), ,
                      drop = FALSE]
    margins <- signal_margins(signals, own, pairs$distance) + stats::rnorm(length(call))
    pick_rows(list(animal = call, detector = plan$sources$detector[pairs$source],
                   occasion = rep(1L, length(call)),
                   signal = signals$threshold + margins * exp(own[, 3])), which(margins > 0))
  }))
}

# As scr_advice.
signal_advice <- local({
  shape <- "Try the other `detectfn`, or `beta0 ~ h2` for loud and quiet calls."
  missed <- "Faint signals may have been missed. Raise the threshold, with `as_scr_data()`."
  list(
    "calls heard" = rep("Check the priors, and any fixed parameter.", 2),
    "microphones per call" = c(shape, missed),
    "share heard once" = c(paste("Calls may have been left unmatched.", missed), shape),
    "dispersion between microphones" = c(
      "Microphones or places differ, or animals called often. Try a covariate, or `call_rate`.",
      "Check the places of the microphones."
    ),
    "mean signal" = c(missed, shape),
    "share of faint signals" = c("Noise may have passed for calls. Raise the threshold.", missed),
    "loudest signal" = rep(shape, 2),
    "spread within calls" = c("Microphones may differ in gain. Try `beta0 ~ detector`.", shape)
  )
})

signal_statistics <- function(survey) {
  sessions <- survey$sessions
  excess <- unlist(lapply(sessions, function(session) session$captures$signal)) - survey$threshold
  sizes <- unlist(lapply(sessions, function(session) {
    tabulate(session$captures$animal, nrow(session$animals))
  }))
  scalars <- c(
    length(sizes), mean(sizes), mean(sizes == 1),
    survey_statistics(survey)[["dispersion between detectors"]], mean(excess) + survey$threshold,
    mean(excess < mean(excess) / 4), max(excess, -Inf) + survey$threshold,
    if (any(sizes > 1)) signal_moments(survey)$sd else NA
  )
  list(scalars = stats::setNames(scalars, names(signal_advice)))
}
