#' Widen intervals for animals that live in groups
#'
#' The likelihood takes animals to be independent. If they live in groups its estimates are still
#' sound, but its intervals are far too narrow. This estimates the factor by which groups raise the
#' variance of the number of animals seen, and multiplies every variance by it. The groups need not
#' be known, and [check_fit()] says whether there are signs of any.
#'
#' @section The factor:
#' The factor is one plus the mean number of an animal's group mates that were seen too. For groups
#' that are always seen whole, that is the size of the group that the average animal is in.
#'
#' It comes from two counts: of animals at the same detector on the same occasion, and of those
#' that were so more than once. From each is taken what chance gives in surveys simulated from the
#' fit. What is left gives the number of `mates`, and their `cohesion`: the share of an animal's
#' sightings that a given mate is in. Cohesion is kept to 0.1 or more, and is taken to be 1 unless
#' the first count is three SDs above chance. The factor is never under 1.
#'
#' @section Where it holds, and where it does not:
#' Of 200 simulated surveys with proximity detectors, these many 95% intervals held the true
#' expected abundance. Each group had one centre, and sizes were geometric with a mean of 4.
#'
#' | Animals | Plain | Widened | Mean factor | True factor |
#' |---|---|---|---|---|
#' | Alone | 187 | 189 | 1.04 | 1 |
#' | Always seen together | 109 | 194 | 7.1 | 6.8 |
#' | Cohesion 0.5 | 128 | 191 | 5.8 | 5.9 |
#' | Cohesion 0.25 | 131 | 192 | 5.4 | 5.7 |
#' | Cohesion 0.5, mean size 10, about 21 groups seen | 83 | 189 | 15.4 | 15.3 |
#' | Sharing a centre, but detected independently | 133 | 165 | 3.7 | 5.5 |
#'
#' * One factor serves all coefficients, sessions and places. It is the right one for density and
#'   expected abundance. When groups are only partly seen together it is too large for detection,
#'   and a little too large for realised abundance.
#' * Its own uncertainty is left out, and it was not tested with fewer groups than those above.
#' * Groups are taken to keep their members, and to have one cohesion. Where animals gather with
#'   no lasting bonds the factor can be several times too large, and where bonds differ it may err
#'   either way. Cohesion at its limit of 0.1 gives a warning. Report a range of factors then.
#' * Animals that share a centre but are detected independently leave few signs, and the intervals
#'   stay too narrow. So they do if mates are recorded at different detectors.
#' * Anything else that makes detections bunch, such as good and bad days that the model lacks,
#'   counts as grouping. Put what is known of that in the formulas first.
#' * It corrects no bias, such as that from a population which is not closed.
#'
#' @section Comparing models:
#' AIC would favour models that are too large, so `logLik()`, `AIC()` and `BIC()` of the result are
#' `NA`, as for a quasi-likelihood [glm()], and it has no place in a [model_set()]. Estimate the
#' factor from the largest model, give it as `factor` for the rest, and compare the `QAIC` of
#' [glance()][summary.gannet_scr_fit]. That is -2 log-likelihood / factor + 2 (df + 1), and compares
#' only fits with one factor. A posterior is refused, since its draws and `loo()` would still take
#' animals to be independent. `simulate()` and [check_fit()] of the result still do.
#'
#' @param fit A maximum-likelihood fit of an [scr_model()], with no penalised smooth or random
#'   effect.
#' @param factor A factor to use, of 1 or more. By default it is estimated, which needs
#'   `"proximity"`, `"count"` or `"multi"` detectors.
#' @param ... Must be empty.
#' @param replicates The number of surveys to simulate, at least 20.
#' @param seed The seed for them. By default the fit's own.
#' @return The fit, with the added class `gannet_grouped_fit`. Its estimates are the same, and
#'   `vcov()`, `confint()`, [abundance()], `predict()` and the rest have wider errors and intervals.
#'   Its element `grouping` holds the `factor` and, if that was estimated, `mates` and `cohesion`.
#' @examples
#' # Simulated animals, each turned into a group of three that is always seen whole.
#' path <- function(name) system.file("extdata", name, package = "gannet")
#' alone <- read_scr(path("simulated_captures.txt"), path("simulated_detectors.txt"), "proximity")
#' captures <- merge(as.data.frame(alone)[c("animal", "occasion", "detector")], list(member = 1:3))
#' captures$animal <- paste(captures$animal, captures$member)
#' detectors <- as.data.frame(alone, what = "detectors")[c("detector", "x", "y")]
#' survey <- scr_data(captures, detectors, "proximity")
#' model <- scr_model(survey, scr_mesh(survey, buffer = 3000, spacing = 400), detectfn = "HHN")
#' plain <- fit(model, method = "ml")
#' grouped <- allow_for_grouping(plain)
#' grouped
#' abundance(plain)
#' abundance(grouped)
#' @export
allow_for_grouping <- function(fit, factor = NULL, ..., replicates = 100, seed = fit$seed) {
  check_dots_unused(..., .aliases = c(nsim = "replicates", chat = "factor"))
  call <- rlang::current_env()
  check_is_fit(fit)
  check_can_widen(fit, call)
  grouping <- if (is.null(factor)) {
    detector <- fit$model$data$detector
    if (detector_type(detector)$holds_one || detector_type(detector)$is_search) {
      abort_input(c(
        "The {.val {detector}} detectors of {.arg fit} do not show which animals were together.",
        i = "Give a {.arg factor}, such as the size of the group that the average animal is in."
      ))
    }
    check_whole(replicates, 20, 1e6)
    seed <- checked_seed(seed)
    with_seed(seed, estimate_grouping(fit, replicates, call))
  } else {
    if (!missing(replicates) || !missing(seed)) {
      abort_input(c("{.arg replicates} and {.arg seed} are not used with {.arg factor}.",
                    i = "Remove them, or remove {.arg factor} to estimate it."))
    }
    list(factor = unname(check_between(factor, 1, Inf)))
  }
  for (doubt in grouping_doubt(grouping)) {
    warn_plain(doubt, kind = "fit")
  }
  fit$grouping <- c(grouping, list(log_likelihood = fit$log_likelihood))
  fit$log_likelihood <- NA_real_
  # delta_variance() compares unidentifiable directions with the covariance, so both are scaled.
  for (axes in c("covariance_root", "loose_directions")) {
    fit[[axes]] <- sqrt(grouping$factor) * fit[[axes]]
  }
  structure(fit, class = c("gannet_grouped_fit", class(fit)))
}

check_can_widen <- function(fit, call) {
  problem <- if (!inherits(fit, "gannet_scr_fit")) {
    c("is not of capture-recapture", "Only fits of `scr_model()` can allow for groups.")
  } else if (inherits(fit, "gannet_scr_open_fit")) {
    c("is of an open population", "Only fits of `scr_model()` can allow for groups.")
  } else if (fit$method != "ml") {
    c("is a posterior", "Fit the model with `method = \"ml\"`.")
  } else if (!is.null(fit$grouping)) {
    c("already allows for groups", "Give the fit as `fit()` returned it.")
  } else if (!all(is.na(fit$model$spreads))) {
    c("has a penalised term, whose SD takes animals to be independent",
      "Use a fixed effect, or a smooth without `fx = FALSE`.")
  }
  if (!is.null(problem)) {
    abort_plain(sprintf("`fit` %s.", problem[1]), i = problem[2], call = call)
  }
}

quasi_aic <- function(fit) {
  2 * (fit$df + 1) - 2 * fit$grouping$log_likelihood / fit$grouping$factor
}

# At its limit cohesion is not an estimate, and the factor follows the limit.
grouping_doubt <- function(grouping) {
  if (identical(grouping$cohesion, least_cohesion)) {
    sprintf(paste(
      "Companions are seldom together again, so the factor is poorly known. Compare with",
      "`factor = %s`, which counts only the companions of each sighting."
    ), signif(1 + grouping$mates * grouping$cohesion, 3))
  }
}

grouping_note <- function(fit) {
  grouping <- fit$grouping
  strwrap(c(
    sprintf("Intervals allow for groups: variances are multiplied by %s, %s.",
            signif(grouping$factor, 3), if (is.null(grouping$mates)) "as given" else
              sprintf("for %.1f mates with cohesion %.2f", grouping$mates, grouping$cohesion)),
    sprintf("AIC does not apply. QAIC is %.2f, among fits with this factor.", quasi_aic(fit)),
    sprintf("! %s", grouping_doubt(grouping))
  ), exdent = 2)
}

#' @export
print.gannet_grouped_fit <- function(x, ...) {
  NextMethod()
  writeLines(grouping_note(x))
  invisible(x)
}

#' @export
summary.gannet_grouped_fit <- function(object, ...) {
  result <- NextMethod()
  result$verdict <- c(result$verdict, grouping_note(object))
  result
}

#' @export
glance.gannet_grouped_fit <- function(x, ...) {
  cbind(NextMethod(), factor = x$grouping$factor, QAIC = quasi_aic(x))
}
