#' Check a fit
#'
#' Tests whether a fit can be trusted, and says what to do where it cannot. A joint species
#' distribution model has [its own checks][check_fit.gannet_jsdm_fit].
#'
#' | `check` | Passes if |
#' |---|---|
#' | R-hat | It is at most 1.01 for every coefficient. |
#' | effective size | The bulk and tail sizes are at least 400 for every coefficient. |
#' | sampler | No transition diverged, and no proposal had over 20 times the mean weight. |
#' | convergence | The optimiser is within 0.015 standard errors of a maximum. |
#' | maxima | No other start reached a different maximum within 2 of the best. |
#' | identifiability | The data fix every coefficient, or narrow its prior by a fifth. |
#' | buffer | A wider mesh would move the results by under 1%. |
#' | spacing | A finer mesh would move them by under 1%. |
#' | search spacing | A search is integrated at points under 0.8 sigma apart. |
#' | integral | A finer one over [animal_effects] would move no estimate by 0.3 standard errors. |
#' | predictive: ... | The statistic is within the central 99% of those of simulated surveys. |
#'
#' The help of [fit()][fit.gannet_scr_model] says how the mesh is tested. With a matrix of
#' `distance` or a `resistance`, the buffer is judged by a bound that takes straight lines, and
#' cells must be no wider than sigma. For shapes other than the half-normal, sigma here is half the
#' distance at which detection falls to exp(-2) of its peak.
#'
#' Dispersion is variance over mean, allowing for the effort of detectors and occasions. The spread
#' of recaptures is the pooled SD of each animal's detections along one axis, and the farthest is
#' the most that any lies from its animal's mean place. Both are in metres.
#'
#' A closed fit is also checked for groups. A sighting's companions are the other animals at that
#' detector on that occasion, and a history is copied if another recaptured animal has the same one.
#' See [allow_for_grouping()]. [Collars and sightings][collars_and_sightings] add statistics, and an
#' [acoustic survey][acoustic_surveys] has its own, of its calls and signals.
#'
#' The predictive checks simulate from the posterior, or from the maximum-likelihood estimate. They
#' use the data twice, so they flag a poor model less often than 1% would suggest. Simulated surveys
#' lose no animals, so heavy losses on capture can fail them. `plot()` draws them.
#'
#' @section Open populations:
#' The statistics above are within sessions, but for the number of animals. These checks are added.
#'
#' | `check` | Passes if |
#' |---|---|
#' | movement radius | It cuts off under 1% of the fitted kernel, or spans the mesh. |
#' | predictive: shift between sessions | It is within the central 99% of simulations. |
#' | predictive: new animals by session | Over 1% of simulations are as far from the mean. |
#' | predictive: time between first and last sighting | The same, counted in intervals. |
#' | predictive: animals by detector | The same, for the animals ever seen at each place. |
#'
#' The shift is the root mean square distance from an animal's mean place in one session to that in
#' the next in which it was seen, over the spread of recaptures. The last three compare whole sets
#' of counts, by the sum of squared differences of their square roots, and their plots show 95% of
#' the simulations in grey. A Cormack-Jolly-Seber model takes first sightings as given, so they are
#' not checked.
#'
#' @param fit A fit, from [fit()][fit.gannet_scr_model].
#' @param ... Must be empty.
#' @param replicates The number of surveys to simulate, at least 100. With fewer than 200, a
#'   statistic fails only if it is beyond them all. 0 leaves out the predictive checks.
#' @param seed The seed for them. By default the fit's own.
#' @param x The result of `check_fit()`.
#' @param checks The names of the predictive checks to draw. By default all.
#' @return A data frame of class `gannet_check`, with each `check`, whether it `passed`, its
#'   `value`, a `proposed` buffer, spacing or radius in metres, the `finding` and the `advice`.
#' @examples
#' survey <- read_scr(
#'   system.file("extdata", "simulated_captures.txt", package = "gannet"),
#'   system.file("extdata", "simulated_detectors.txt", package = "gannet"),
#'   detector = "proximity"
#' )
#' model <- scr_model(survey, scr_mesh(survey, buffer = 3000, spacing = 900), detectfn = "HHN")
#' check_fit(fit(model, method = "ml"), replicates = 100)
#' @export
check_fit <- function(fit, ...) {
  check_is_fit(fit)
  UseMethod("check_fit")
}

check_replicates <- function(replicates, call) {
  check_whole(replicates, 0, 1e6, call = call)
  if (replicates %in% 1:99) {
    abort_input(c("{.arg replicates} is {replicates}, which is too few to judge a fit by.",
                  i = "Give at least 100, or 0 to leave out the predictive checks."), call = call)
  }
}

# `predictive` holds what plot() draws.
new_check <- function(rows, predictive) {
  structure(result_frame(stack_columns(rows), "gannet_check"), predictive = predictive)
}

check_row <- function(check, passed, value, finding, advice, proposed = NA) {
  list(check = check, passed = passed, value = as.numeric(value),
       proposed = if (passed) NA_real_ else as.numeric(proposed), finding = finding,
       advice = if (passed) "" else advice)
}

# A check that passes with `finding` unless `problems` has one of its name.
problem_row <- function(check, problems, value, finding) {
  problem <- problems[[check]]
  check_row(check, is.null(problem), value, problem[1] %||% finding, problem[2])
}

convergence_checks <- function(fit, problems) {
  worst <- worst_diagnostics(fit)
  list(problem_row("R-hat", problems, worst$rhat, sprintf("The largest is %.3f.", worst$rhat)),
       problem_row("effective size", problems, worst$size,
                   sprintf("The least is %s.", with_commas(worst$size))))
}

# `advice` has two remedies for each statistic: for one that is too high, and too low.
predictive_checks <- function(predictive, advice) {
  lapply(names(predictive$observed), function(name) {
    simulated <- predictive$simulated[, name]
    simulated <- simulated[is.finite(simulated)]
    observed <- predictive$observed[[name]]
    as_extreme <- c(sum(simulated >= observed), sum(simulated <= observed))
    tails <- (1 + as_extreme) / (1 + length(simulated))
    usual <- signif(stats::quantile(simulated, c(0.025, 0.975), names = FALSE), 3)
    check_row(
      paste("predictive:", name), min(tails) > 0.005 && min(as_extreme) > 0, tails[1],
      sprintf("Observed %s, and 95%% of simulations give %s to %s.", signif(observed, 3), usual[1],
              usual[2]),
      advice[[name]][which.min(tails)]
    )
  })
}

#' @export
print.gannet_check <- function(x, ...) {
  if (!all(c("check", "passed", "finding", "advice") %in% names(x))) {
    return(NextMethod())
  }
  for (i in seq_len(nrow(x))) {
    text <- sprintf("%s: %s %s", x$check[i], x$finding[i], x$advice[i])
    writeLines(strwrap(text, initial = if (x$passed[i]) "ok      " else "PROBLEM ",
                       prefix = strrep(" ", 8), width = getOption("width") - 10))
  }
  writeLines(c("", sprintf("%d of %d checks passed.", sum(x$passed), nrow(x))))
  invisible(x)
}

#' @rdname check_fit
#' @export
plot.gannet_check <- function(x, ..., checks = NULL) {
  check_dots_unused(...)
  predictive <- attr(x, "predictive")
  if (is.null(predictive)) {
    abort_input(c("There are no predictive checks to draw.", i = "Give {.arg replicates} above 0."))
  }
  known <- c(names(predictive$profiles), colnames(predictive$simulated))
  names <- if (length(checks) == 0) known else sub("^predictive: ", "", checks)
  for (name in names) {
    check_choice(name, known, "checks")
  }
  in_panels(length(names), function(i) {
    if (names[i] %in% names(predictive$profiles)) {
      return(plot_profile(predictive$profiles[[names[i]]], names[i]))
    }
    simulated <- predictive$simulated[, names[i]]
    observed <- predictive$observed[[names[i]]]
    graphics::hist(simulated, pretty(c(simulated, observed), 20), main = names[i], col = "grey80",
                   border = "white", xlab = "red: observed", ylab = "simulations")
    graphics::abline(v = observed, col = observed_colour, lwd = 2)
  })
  invisible(x)
}
