#' Widen intervals for animals that live in groups
#'
#' The likelihood takes animals to be independent. If they live in groups its estimates are still
#' sound, but its intervals are far too narrow. This estimates the factor by which groups raise the
#' variance of the number of animals seen, and multiplies every variance by it. The groups need not
#' be known. It serves closed and open populations, and both methods of fitting.
#'
#' A posterior is drawn again, with the likelihood raised to the power 1 / factor, so that the data
#' weigh against the priors as much as independent groups would. So is a maximum-likelihood fit with
#' a penalised term. The numbers of animals never seen have their variance raised too. If you know
#' the factor, or want a checkpoint, give it to [fit()][fit.gannet_scr_model] as `grouping`.
#'
#' @section When a fit notices groups:
#' Every fit with `"proximity"`, `"count"` or `"multi"` detectors counts the pairs of animals at one
#' detector on one occasion. It compares that with what the same sightings at each detector would
#' give on independent occasions. If chance gives as many under once in 1,000 times, the factor is
#' estimated from 20 simulated surveys. The fit warns if they confirm the excess and the factor is
#' 1.2 or more. So it warns of at most about 1 in 1,000 surveys that follow the model. It cannot
#' notice groups in a survey of one occasion.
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
#' An open model follows each animal through all sessions. A Cormack-Jolly-Seber model counts only
#' the sightings after an animal's first session.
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
#' With cohesion 0.5, these many of 200 held the truth in other kinds of fit. The open populations
#' had four sessions, and each group entered and died as one. Every survey's groups were noticed.
#'
#' | Fit | Quantity | Plain (maximum likelihood) | Widened |
#' |---|---|---|---|
#' | Closed, posterior | Expected abundance | 128 | 195 |
#' | Jolly-Seber, maximum likelihood | Expected abundance | 125 | 191 |
#' | Jolly-Seber, posterior | Expected abundance | 125 | 188 |
#' | Cormack-Jolly-Seber, maximum likelihood | Survival | 132 | 195 |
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
#' only fits with one factor. `loo()` is refused, since an animal that is left out leaves its mates
#' in. `simulate()` and [check_fit()] of the result still take animals to be independent.
#'
#' @param fit A fit of an [scr_model()] or an [scr_open_model()].
#' @param factor A factor to use, of 1 or more. By default it is estimated, which needs
#'   `"proximity"`, `"count"` or `"multi"` detectors.
#' @param ... Must be empty.
#' @param replicates The number of surveys to simulate, at least 20.
#' @param seed The seed for them. By default the fit's own.
#' @return The fit, with the added class `gannet_grouped_fit`. Its estimates are the same, but
#'   for the greater weight of any priors or penalties. `vcov()`, `confint()`, [abundance()],
#'   `predict()` and the rest have wider errors and intervals.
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
    if (!shows_companions(fit$model)) {
      abort_input(c(
        "The {.val {fit$model$data$detector}} detectors of {.arg fit} do not show which animals were
         together.",
        i = "Give a {.arg factor}, such as the size of the group that the average animal is in."
      ))
    }
    check_whole(replicates, 20, 1e6)
    seed <- checked_seed(seed)
    with_seed(seed, estimate_grouping(fit, replicates, call))[c("factor", "mates", "cohesion")]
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
  if (fit$method == "posterior" || !all(is.na(fit$model$spreads))) {
    result <- refit_with_grouping(fit, grouping$factor)
    result$grouping[names(grouping)] <- grouping
    return(result)
  }
  # delta_variance() compares unidentifiable directions with the covariance, so both are scaled.
  for (axes in c("covariance_root", "loose_directions")) {
    fit[[axes]] <- sqrt(grouping$factor) * fit[[axes]]
  }
  as_grouped_fit(fit, grouping)
}

refit_with_grouping <- function(plain, factor) {
  if (plain$method == "ml") {
    return(fit(plain$model, "ml", seed = plain$seed, grouping = factor))
  }
  shape <- chain_shape(plain)
  fit(plain$model, chains = shape[["chains"]], draws = shape[["draws"]], thin = plain$sampler$thin,
      seed = plain$seed, grouping = factor)
}

as_grouped_fit <- function(fit, grouping) {
  fit$grouping <- grouping
  if (fit$method == "ml") {
    fit$grouping$log_likelihood <- fit$log_likelihood
    fit$log_likelihood <- NA_real_
  }
  structure(fit, class = c("gannet_grouped_fit", class(fit)))
}

grouping_factor <- function(fit) {
  fit$grouping$factor %||% 1
}

# Poisson numbers, or for animals in groups negative binomial ones with the greater variance.
draw_unseen <- function(fit, means) {
  extra <- grouping_factor(fit) - 1
  size <- length(means)
  stats::rpois(size, if (extra > 0) stats::rgamma(size, means / extra, scale = extra) else means)
}

check_can_widen <- function(fit, call) {
  problem <- if (!inherits(fit, "gannet_scr_fit")) {
    c("is not of capture-recapture",
      "Only fits of `scr_model()` and `scr_open_model()` can allow for groups.")
  } else if (!is.null(fit$grouping)) {
    c("already allows for groups", "Give a fit that was made without `grouping`.")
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
  source <- if (!is.null(grouping$call_rate)) {
    sprintf("for %s calls of each animal", signif(grouping$call_rate, 3))
  } else if (!is.null(grouping$mates)) {
    sprintf("for %.1f mates with cohesion %.2f", grouping$mates, grouping$cohesion)
  }
  strwrap(c(
    sprintf("Intervals allow for %s: variances are multiplied by %s, %s.",
            if (has_signals(fit$model)) "repeated calls" else "groups",
            signif(grouping$factor, 3), source %||% "as given"),
    if (fit$method == "ml") {
      sprintf("AIC does not apply. QAIC is %.2f, among fits with this factor.", quasi_aic(fit))
    },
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
  row <- cbind(NextMethod(), factor = x$grouping$factor)
  if (x$method == "ml") cbind(row, QAIC = quasi_aic(x)) else row
}
