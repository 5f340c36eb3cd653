#' Check a joint species distribution model's fit
#'
#' Tests whether the fit can be trusted, and says what to do where it cannot.
#'
#' | `check` | Passes if |
#' |---|---|
#' | R-hat | It is at most 1.01 for every [identified quantity][fit.gannet_jsdm_model]. |
#' | effective size | Their bulk and tail sizes are at least 400. |
#' | sampler | No step failed. |
#' | factors | An adapted number of factors stopped short of `max_factors`. |
#' | range limit | Under 30% of a factor's ranges are in the top tenth of the grid's values. |
#' | range grid | Under 80% lie on two positive values, or the grid's step there is under 30%. |
#' | variance | The level has under 90% of what the model explains of an average species. |
#' | detection | With visits, those to a row would find each species at least one time in five. |
#' | predictive: ... | The statistic is within the central 99% of those of simulated communities. |
#' | residuals: spread | The quantile residuals have an SD of 1. |
#' | residuals: shape | They are normal in shape. |
#' | residuals: zeros | Counts have as many zeros as the fit expects. |
#' | residuals: curve in ... | The residuals do not bend along that covariate. |
#'
#' Each spatial factor has its own range checks, which it passes in any case if it adds under 2% to
#' the variance of an average species.
#'
#' Under `conventions = "hmsc"`, a further row appears for each sign that those defaults have
#' decided the answer:
#'
#' | `check` | Appears if |
#' |---|---|
#' | factors and covariates | A level's scores line up with a covariate far beyond chance. |
#' | latent variance of counts | The variance of 0.01 inflates a standard error by over 20%. |
#' | lognormal variances | A tenth have a median below 0.01 but an upper limit above 0.25. |
#' | scale of responses | A normal species' root mean square is above 20 or below 0.05. |
#' | shortest range | A range is in the first two steps, and neighbours are within a fifth of one. |
#'
#' The predictive statistics are the SD of richness between rows, the root mean square correlation
#' between species (after the trend of each one's niche, with counts as `log1p()`), the counts'
#' share of zeros and their variance over mean (its geometric mean over species), the mean
#' skewness of normal species, and with repeat visits the share of finds that one visit alone made.
#' They use up to 1,000 rows and 60 species, spread evenly. An
#' unstructured level with one row in each unit gets new factors in each simulation, as its fitted
#' ones would echo the data. `plot()` draws them.
#'
#' @section Residuals:
#' These checks use the [residuals][residuals.gannet_jsdm_fit] of the same rows and species, under
#' five draws. Each tests every species, and all of them together, and names those that fail. Its
#' `value` is a p-value that allows for the number of tests, and it fails below 0.005. A misfit of
#' the species together counts only if it reaches 0.05 SD in each cell, since a large survey would
#' show any. A right model fails less often than 0.5%, because the tests are averaged over draws.
#'
#' Spread, shape and zeros are judged given all the factors, which makes the cells independent.
#' Presences say little about them, and are left out. Shape is Neyman's smooth test, of order 4.
#' A negative binomial's size takes up extra zeros among small counts. They then show only in a
#' survey of hundreds of rows, and in the shape first.
#'
#' Factors can take up a curve that the formula lacks. So curves are sought with those of the
#' unstructured levels integrated out: the rows', and any whose units each have one value of the
#' covariate, if there are 30 units. Such a unit counts as one observation. Spatial factors stay in,
#' and may hide a curve in a covariate that is itself smooth in space. The curve is a cubic in the
#' covariate's ranks, beyond the terms that the formula has for it.
#'
#' @param fit A fit, from [fit()][fit.gannet_jsdm_model].
#' @param ... Must be empty.
#' @param replicates The number of communities to simulate, at least 100. 0 leaves out the
#'   predictive checks, and those of residuals.
#' @param seed The seed for them. By default the fit's own.
#' @return A data frame of class `gannet_check`, as [check_fit()] describes.
#' @examples
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' present <- survey[startsWith(names(survey), "sp")] > 0
#' model <- jsdm_model(present, ~ climate + habitat, survey, levels = list(jsdm_level("site")))
#' result <- fit(model, chains = 2, draws = 250, warmup = 200, thin = 4, seed = 1)
#' check_fit(result, replicates = 100)
#' @export
check_fit.gannet_jsdm_fit <- function(fit, ..., replicates = 200, # nolint: object_name_linter.
                                      seed = fit$seed) {
  check_dots_unused(..., .aliases = c(nsim = "replicates"))
  check_replicates(replicates, rlang::current_env())
  seed <- checked_seed(seed)
  predictive <- if (replicates > 0) with_seed(seed, community_predictive(fit, replicates))
  problems <- jsdm_problems(fit, checking_limits)
  inherited <- jsdm_convention_problems(fit)
  new_check(c(
    convergence_checks(fit, problems),
    list(problem_row("sampler", problems, length(fit$failure), jsdm_sampler_line(fit))),
    lapply(names(inherited), problem_row, inherited, NA, NULL),
    jsdm_level_checks(fit), detection_checks(fit),
    predictive_checks(predictive, community_advice),
    if (replicates > 0) with_seed(seed, residual_checks(fit))
  ), predictive)
}

jsdm_level_checks <- function(fit) {
  levels <- fit$model$levels
  shares <- if (length(levels) > 0) mean_variance_shares(fit)$estimate
  has_covariates <- length(shares) > length(levels)
  unlist(Map(function(level, name, share) {
    c(if (!is.null(level$mattered)) list(jsdm_factor_check(level, name, ncol(fit$model$y))),
      if (level$method != "none") jsdm_range_checks(fit, name),
      if (has_covariates) list(jsdm_share_check(level, name, share)))
  }, levels, names(levels), utils::tail(shares, length(levels))), FALSE, FALSE)
}

jsdm_factor_check <- function(level, name, species) {
  check_row(
    paste("factors:", name), level$mattered < level$max_factors || level$max_factors >= species,
    level$factors,
    sprintf("%d of the %d factors tried had loadings that matter.", level$mattered,
            level$max_factors),
    "More may be needed. Raise `max_factors` in `jsdm_level()`."
  )
}

jsdm_range_checks <- function(fit, name) {
  level <- fit$model$levels[[name]]
  grid <- level$ranges[level$ranges > 0 & level$range_prior > 0]
  # So few values were chosen on purpose.
  if (length(grid) < 5) {
    return(NULL)
  }
  ranges <- matrix_columns(fit$samples$levels[[name]]$range)
  labels <- if (length(ranges) == 1) name else sprintf("%s[%d]", name, seq_along(ranges))
  unlist(Map(factor_range_checks, ranges, labels, idle_factors(fit$samples, fit$model, name),
             list(grid)), FALSE, FALSE)
}

factor_range_checks <- function(ranges, label, idle, grid) {
  positive <- ranges[ranges > 0]
  high <- mean(ranges > grid[length(grid) - ceiling(length(grid) / 10)] * (1 + 1e-6))
  counts <- sort(tabulate(match(positive, unique(positive)), length(grid)), decreasing = TRUE)
  stuck <- sum(counts[1:2]) / length(ranges)
  middle <- stats::median(ranges)
  below <- min(max(findInterval(middle, grid), 1), length(grid) - 1)
  is_fine <- grid[below + 1] / grid[below] < 1.3
  aside <- if (idle) " The factor adds almost no variance, so its range does not matter." else ""
  finding <- if (middle == 0) {
    sprintf("The range is 0 in %.0f%% of draws: this factor shows no pattern at ranges from %s.",
            100 * mean(ranges == 0), signif(grid[1], 3))
  } else {
    sprintf("The median range is %s, and %.0f%% of draws lie on two positive values.",
            signif(middle, 3), 100 * stuck)
  }
  list(
    check_row(
      paste("range limit:", label), idle || high < 0.3, high,
      sprintf("%.0f%% of draws are in the top tenth of the grid, which ends at %s.%s", 100 * high,
              signif(max(grid), 3), aside),
      paste("So long a range is a trend, and is confounded with the intercepts. Add the",
            "coordinates to the formula, or lengthen `range_grid` in the level's priors.")
    ),
    check_row(paste("range grid:", label), idle || is_fine || stuck < 0.8, stuck,
              paste0(finding, aside),
              "The grid is too coarse there. Give a finer `range_grid` in the level's priors.")
  )
}

jsdm_share_check <- function(level, name, share) {
  check_row(
    paste("variance:", name), share < 0.9, share,
    sprintf("The level has %.0f%% of the explained variance.", 100 * share),
    paste("The covariates may explain little. But with few units or a long range, the factors are",
          "nearly constant and trade places with the intercepts, which inflates this share.",
          "Compare the fit without the level by cross-validation.")
  )
}

# For a statistic that is too high, and for one that is too low.
community_advice <- list(
  "spread of richness" = c(
    "Rows differ more than the model allows. Add a level for rows, or an offset for effort.",
    "Rows are more even than the model allows, as when a fixed number of individuals is counted."
  ),
  "correlation between species" = c(
    paste("Species covary more than the model allows. Add a level for rows, or more factors.",
          "Under Hmsc's ordered prior, lowering `a2` lets the later factors grow."),
    "The model makes species covary too much. Try fewer factors, or another family."
  ),
  "share of zeros" = c(
    "There are too many zeros. Try the negative binomial, or a hurdle model.",
    "There are too few zeros. If absences were left out of `y`, model log counts as normal."
  ),
  "dispersion of counts" = c(
    "Counts vary too much. Try the lognormal Poisson or the negative binomial, or a level of rows.",
    "Counts vary too little. Try a family with a lighter tail, or a hurdle model."
  ),
  "skewness" = c("Normal species have a long upper tail. Take logs or square roots.",
                 "Normal species have a long lower tail. Transform them less strongly."),
  "single detections" = c(
    paste("Species are seen on just one visit too often. They may come and go between visits, or",
          "be misidentified, and either inflates occupancy."),
    paste("Detections cluster in rows, so occupancy is likely too low. Add what differs between",
          "rows to `detection`, such as the covariates of abundance.")
  )
)

community_predictive <- function(fit, replicates) {
  model <- fit$model
  rows <- thinned_rows(nrow(model$y), 1000)
  species <- thinned_rows(species_count(model), 60)
  redrawn <- row_levels(model)
  trends <- niche_trends(fit, rows, species)
  family <- species_family(model)[species]
  absent <- rep(absent_values(model)[species], each = length(rows))
  statistics <- function(y) community_statistics(y - absent, family, trends)
  observed <- statistics(model[["visits"]]$y[rows, species, , drop = FALSE] %||%
                           species_responses(model, rows, species))
  simulated <- do.call(rbind, lapply_with_progress(jsdm_pick_draws(fit, replicates), function(i) {
    statistics(simulated_community(fit, i, rows, species, redrawn))
  }, "Simulating"))
  usable <- is.finite(observed) & colSums(is.finite(simulated)) > 0
  if (any(usable)) {
    list(observed = observed[usable], simulated = simulated[, usable, drop = FALSE])
  }
}

# For each species, the QR of a cubic in its niche's fitted effect, on its observed rows. Species
# with similar niches would correlate without any factor, so that trend is taken out first.
niche_trends <- function(fit, rows, species) {
  local_fixed_options()
  effects <- fixed_predictor(fit$model, stats::coef(fit)[, species], rows, species)
  lapply(seq_along(species), function(j) {
    own <- effects[!is.na(fit$model$y[rows, species[j]]), j]
    qr(outer(own - mean(own), 0:3, "^"))
  })
}

# A statistic is NaN where no species has a family that it suits.
community_statistics <- function(y, family, trends) {
  singles <- NaN
  if (length(dim(y)) == 3) {
    visited <- jsdm_property(family, "has_visits")
    singles <- single_detections(y, visited)
    y <- pooled_records(y, visited)
  }
  normal <- jsdm_property(family, "is_continuous")
  counts <- jsdm_property(family, "is_count")
  centred <- function(x) x - rep(colMeans(x, na.rm = TRUE), each = nrow(x))
  dispersion <- colMeans(centred(y)^2, na.rm = TRUE) / colMeans(y, na.rm = TRUE)
  zeros <- mean(y[, jsdm_property(family, "has_amount")] == 0, na.rm = TRUE)
  richness <- rowSums(y[, !normal, drop = FALSE] > 0, na.rm = TRUE)
  # Otherwise a few large counts would decide the correlations.
  skewed <- counts | jsdm_property(family, "point") == "median"
  y[, skewed] <- log1p(y[, skewed])
  y <- centred(y)
  variances <- colMeans(y^2, na.rm = TRUE)
  varies <- is.finite(variances) & variances > 0
  skewness <- colMeans(y^3, na.rm = TRUE) / variances^1.5
  residuals <- vapply(which(varies), function(j) {
    seen <- !is.na(y[, j])
    replace(numeric(nrow(y)), seen, qr.resid(trends[[j]], y[seen, j]))
  }, numeric(nrow(y)))
  correlations <- cross_product(residuals) / tcross_product(sqrt(colSums(residuals^2)))
  stats::setNames(c(
    if (sum(!normal) > 1) stats::sd(richness) else NaN,
    sqrt(mean(correlations[upper.tri(correlations)]^2, na.rm = TRUE)), zeros,
    exp(mean(log(dispersion[counts & varies]))), mean(skewness[normal & varies]), singles
  ), names(community_advice))
}
