#' Measure how well a joint model fits
#'
#' Scores each species' fitted values against its responses, or gives each row's WAIC.
#'
#' The scores by species use the fitted units' own factors, so they measure explanation and flatter
#' a model with a level of rows. [cross_validate()] gives the same scores for prediction. They use
#' the observed cells, and the `estimate` of [predict()][predict.gannet_jsdm_fit], which is the mean
#' over draws of the expected response, or for counts its median.
#' A binomial species is scored as a count, by the mean of its expected number of successes. So are
#' hurdles, classes and shares. With repeat visits, what is scored is whether any visit saw the
#' species.
#'
#' | Column | Families | Meaning |
#' |---|---|---|
#' | `rmse` | All | The root-mean-square error |
#' | `r2` | Normal, counts | The squared correlation, with its sign. Spearman's for counts |
#' | `auc` | Probit, counts | The chance that a presence outranks an absence. Ties count half |
#' | `tjur_r2` | Probit, counts | The mean chance of presence at presences, less that at absences |
#' | `presence_rmse` | Counts | The error of the chance of presence |
#' | `abundance_rmse`, `abundance_r2` | Counts | At presences, of the count expected if present |
#'
#' A column appears if some species' family has it. Where a measure is undefined, as the AUC of a
#' species that is always present, it is `NA` and `note` says why.
#'
#' @param fit A fit of a [jsdm_model()].
#' @param by `"species"`, or `"row"` for WAIC. [loo()][loo.gannet_jsdm_fit] says what that is
#'   conditional on.
#' @inheritParams predict.gannet_jsdm_fit
#' @param points For rows, as in [loo()][loo.gannet_jsdm_fit].
#' @return A data frame with a [plot()][plot.gannet_jsdm_scores] method. By species it has the
#'   `species`, its `family`, the rows in which it was `observed` and `present`, and the measures.
#'   By row it has the `row`, its log predictive density `lpd`, the penalty `p_waic`, and `waic`,
#'   which is -2 times their difference and sums to the model's WAIC.
#' @examples
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' present <- survey[startsWith(names(survey), "sp")] > 0
#' posterior <- fit(jsdm_model(present, ~climate, survey), chains = 2, draws = 250, seed = 1)
#' score_fit(posterior)
#' sum(score_fit(posterior, by = "row")$waic)
#' @export
score_fit <- function(fit, by = "species", ..., draws = 1000, points = 128, threads = NULL,
                      progress = TRUE) {
  check_dots_unused(...)
  call <- rlang::current_env()
  check_is_jsdm_fit(fit)
  if (check_choice(by, c("species", "row")) == "row") {
    return(score_rows(pointwise_likelihood(fit, draws, points, threads, progress, call)))
  }
  if (!missing(points)) {
    abort_input(c("{.arg points} is used only with {.code by = \"row\"}.", i = "Remove it."))
  }
  settings <- prediction_settings("response", NULL, FALSE, draws, NULL, threads, call)
  sites <- fitted_sites(fit$model, NULL, call)
  predictor <- new_jsdm_predictor(fit, scored_levels(sites),
                                  c(settings, progress = check_flag(progress)), call)
  score_table(fit$model, score_predictions(predictor, sites, seq_len(species_count(fit$model))))
}

score_rows <- function(pointwise) {
  values <- pointwise$values
  top <- apply(values, 2, max)
  lpd <- top + log(colMeans(exp(values - rep(top, each = nrow(values)))))
  penalty <- apply(values, 2, stats::var)
  result_frame(list(row = pointwise$rows, lpd = lpd, p_waic = penalty, waic = -2 * (lpd - penalty)),
               "gannet_jsdm_scores")
}

# The `estimate` of each of `species` at each row. Those with an amount also have their chance of
# `presence`, and hurdles their `amount`. With visits, what is scored is being detected.
score_predictions <- function(predictor, sites, species, given = NULL) {
  model <- predictor$fit$model
  family <- species_family(model)[species]
  visited <- jsdm_property(family, "has_visits")
  wanted <- Filter(any, list(response = !visited, detected = visited,
                             presence = jsdm_property(family, "has_amount"),
                             amount = amount_columns(model, species) > 0))
  requests <- Map(function(type, own) prediction_request(predictor, type, species[own], "estimate"),
                  names(wanted), wanted)
  found <- predict_sites(predictor, sites, unname(requests), given)
  predicted <- list()
  for (i in seq_along(wanted)) {
    name <- sub("response|detected", "estimate", names(wanted)[i])
    predicted[[name]] <- predicted[[name]] %||% matrix(NA_real_, nrow(sites$x), length(species))
    predicted[[name]][, wanted[[i]]] <- found[[i]]$estimate
  }
  predicted$estimate <- predicted$estimate * (sites$trials[, species] %||% 1)
  predicted
}

score_names <- c("rmse", "r2", "auc", "tjur_r2", "presence_rmse", "abundance_rmse", "abundance_r2")

score_table <- function(model, predicted) {
  families <- species_family(model)
  absent <- absent_values(model)
  scores <- lapply(seq_along(families), function(j) {
    seen <- !is.na(model$y[, j])
    y <- c(species_responses(model, seen, j)) - absent[j]
    estimate <- predicted$estimate[seen, j] - absent[j]
    family <- jsdm_family_table[[families[j]]]
    own <- c(list(rmse = score_error(y, estimate)),
             family$scores(y, estimate, predicted$presence[seen, j],
                           if (!is.na(family$amount)) predicted$amount[seen, j]))
    if (!any(seen) || (!family$is_continuous && !any(y > 0))) {
      reason <- undefined_score(if (any(seen)) "never present" else "never recorded")
      own[is.na(unlist(own))] <- list(reason)
    }
    own
  })
  measures <- intersect(score_names, unlist(lapply(scores, names)))
  columns <- lapply(stats::setNames(nm = measures), function(name) {
    vapply(scores, function(own) as.numeric(own[[name]] %||% NA), 0)
  })
  notes <- vapply(scores, function(own) {
    paste(unique(unlist(lapply(own, attr, "reason"))), collapse = "; ")
  }, "")
  about <- summary(model)[c("species", "family", "observed", "present")]
  result_frame(c(about, columns, list(note = notes)), "gannet_jsdm_scores")
}

undefined_score <- function(reason) {
  structure(NA_real_, reason = reason)
}

score_error <- function(a, b) sqrt(mean((a - b)^2))

score_counts <- function(y, estimate, presence, amount = NULL) {
  present <- y > 0
  if_present <- (amount %||% (estimate / presence))[present]
  c(score_presence(present, presence), list(
    r2 = score_correlation(y, estimate, "spearman"), presence_rmse = score_error(present, presence),
    abundance_rmse = score_error(y[present], if_present),
    abundance_r2 = score_correlation(y[present], if_present, "spearman", " where present")
  ))
}

score_correlation <- function(y, estimate, method, where = "") {
  if (length(unique(y)) < 2) {
    return(undefined_score(paste0("the response does not vary", where)))
  }
  if (!all(is.finite(estimate)) || length(unique(estimate)) < 2) {
    problem <- if (all(is.finite(estimate))) "does not vary" else "is not finite"
    return(undefined_score(paste0("the prediction ", problem, where)))
  }
  r <- stats::cor(y, estimate, method = method)
  r * abs(r)
}

score_presence <- function(present, chance) {
  if (all(present) || !any(present)) {
    reason <- undefined_score(if (any(present)) "always present" else "never present")
    return(list(auc = reason, tjur_r2 = reason))
  }
  list(auc = (mean(rank(chance)[present]) - (sum(present) + 1) / 2) / sum(!present),
       tjur_r2 = mean(chance[present]) - mean(chance[!present]))
}
