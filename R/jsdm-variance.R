#' Partition each species' variance
#'
#' Splits the variance of each species' linear predictor between the covariates and the random
#' levels.
#'
#' The covariates' part is the variance over rows of their joint effect, and a level's part is the
#' species' entry on the diagonal of its omega. The covariates' part is then split between groups,
#' in proportion to the variance of each group's own effect. That ignores covariance between groups,
#' so put a variable and its square, or closely correlated variables, in one group.
#'
#' Offsets and the residual variance are left out, so the shares are of what the model explains,
#' however little that is. They are computed in each draw and then averaged. Hmsc averages the
#' covariates' part and its split separately, so its shares of groups differ a little.
#'
#' `scaled = TRUE` multiplies each species' shares by the R2 that [score_fit()] gives it: Tjur's for
#' presences, and otherwise `r2`. A species that the model explains poorly then has small shares.
#' That R2 uses the fitted factors, and so flatters a level of rows. It is of the response, whereas
#' the shares are of the linear predictor, so the product is a rough guide. The R2 is taken as
#' known, and a negative one as 0. Where it is undefined, the shares are `NA`.
#'
#' @inheritParams niches
#' @param groups A named list that puts terms of the formula together, such as
#'   `list(climate = c("temp", "I(temp^2)"))`. Any other term is its own group.
#' @param scaled Whether to scale the shares by the variance that the model explains. It may also be
#'   the result of [score_fit()] or [cross_validate()], whose R2 is then used.
#' @return A data frame with a [plot()][plot.gannet_jsdm_fit] method, and a row for each `species`
#'   and `component`. A level's component is called `"level: <name>"`. It has the posterior mean
#'   `estimate`, which sums to 1 within a species, and its `se`, `lower` and `upper`. The
#'   interval is widened to hold the mean if need be. Scaled shares sum to the column `r2`.
#' @examples
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' present <- survey[startsWith(names(survey), "sp")] > 0
#' model <- jsdm_model(present, ~ climate + habitat, survey, levels = list(jsdm_level("site")))
#' result <- fit(model, chains = 2, draws = 250, warmup = 200, thin = 4, seed = 1)
#' plot(variance_shares(result))
#' plot(variance_shares(result, scaled = TRUE))
#' variance_shares(result, list(environment = c("climate", "habitat")), species = "sp01")
#' @export
variance_shares <- function(fit, groups = list(), ..., species = NULL, scaled = FALSE,
                            level = 0.95) {
  call <- rlang::current_env()
  check_dots_unused(...)
  check_is_jsdm_fit(fit)
  check_level(level)
  parts <- variance_components(fit, groups, call)
  if (length(parts$names) == 0) {
    abort_input(c("The model has no covariate and no level, so it explains no variance.",
                  i = "Add one."))
  }
  chosen <- chosen_species(fit, species, "species", call)
  r2 <- if (!isFALSE(scaled)) explained_variances(fit, scaled, chosen, call)
  table <- stack_columns(lapply_with_progress(chosen, function(j) {
    c(list(species = rep(colnames(fit$model$y)[j], length(parts$names)), component = parts$names),
      summarise_shares(species_shares(fit$samples, j, parts), level))
  }, "Variance shares"))
  if (!is.null(r2)) {
    table$r2 <- rep(r2, each = length(parts$names))
    table[estimate_columns] <- lapply(table[estimate_columns], `*`, table$r2)
  }
  result_frame(table, "gannet_variance_shares")
}

explained_variances <- function(fit, scaled, chosen, call) {
  scores <- if (isTRUE(scaled)) score_fit(fit) else
    if (inherits(scaled, "gannet_cross_validation")) scaled$scores else scaled
  measures <- ifelse(jsdm_property(fit$model$family[chosen], "is_binary"), "tjur_r2", "r2")
  measures[is_amount_column(fit$model, chosen)] <- "abundance_r2"
  if (!is.data.frame(scores) || !all(c("species", measures) %in% names(scores))) {
    abort_input(c(
      "{.arg scaled} must be {.code TRUE}, {.code FALSE} or scores with each species' R2.",
      i = "Give the result of {.fn score_fit} or {.fn cross_validate} for this fit."
    ), call = call)
  }
  names <- colnames(fit$model$y)[column_species(fit$model)[chosen]]
  rows <- match_species(names, scores$species, "`scaled`", call)
  pmax(vapply(seq_along(rows), function(i) scores[[measures[i]]][rows[i]], 0), 0)
}

# The `columns` of each group, the `covariance` of all columns, and the `names` of all components.
variance_components <- function(fit, groups, call) {
  model <- fit$model
  terms <- model$design$term_labels
  if (!is.list(groups) || !all(vapply(groups, is.character, NA))) {
    abort_input(c("{.arg groups} must be a named list of terms.",
                  i = "The terms are {.val {terms}}."), call = call)
  }
  check_distinct_names(rlang::names2(groups), "The elements of `groups`", call)
  grouped <- unlist(groups, use.names = FALSE)
  for (term in grouped) {
    check_choice(term, terms, "groups", call)
  }
  check_distinct_names(as.character(grouped), "The terms in `groups`", call)
  check_distinct_names(c(names(groups), setdiff(terms, grouped)), "The groups and other terms",
                       call)
  group <- replace(terms, match(grouped, terms), rep(names(groups), lengths(groups)))
  columns <- split(seq_len(ncol(model$x)), factor(c(NA, group)[model$design$assign + 1],
                                                  unique(group)))
  list(columns = columns, covariance = stats::cov(unscaled_columns(model$x, model$x_map)),
       names = c(names(columns), sprintf("level: %s", names(model$levels))))
}

# Draws by components.
species_shares <- function(samples, j, parts) {
  size <- nrow(samples$beta)
  beta <- matrix(samples$beta[, , j], size)
  variance_of <- function(columns) {
    own <- beta[, columns, drop = FALSE]
    rowSums((own %times% parts$covariance[columns, columns, drop = FALSE]) * own)
  }
  groups <- matrix(vapply(parts$columns, variance_of, numeric(size)), size)
  groups <- groups * variance_of(seq_len(ncol(beta))) / pmax(rowSums(groups), .Machine$double.xmin)
  levels <- vapply(samples$levels, function(level) {
    rowSums(matrix(level$lambda[, , j], size)^2)
  }, numeric(size))
  variances <- cbind(groups, matrix(levels, size))
  # Selection may leave a species with nothing that varies.
  totals <- rowSums(variances)
  if (any(totals > 0)) (variances / totals)[totals > 0, , drop = FALSE] else variances
}

mean_variance_shares <- function(fit) {
  parts <- variance_components(fit, list(), NULL)
  species <- ncol(fit$model$y)
  total <- 0
  for (j in seq_len(species)) {
    total <- total + colMeans(species_shares(fit$samples, j, parts))
  }
  new_frame(list(component = parts$names, estimate = total / species))
}
