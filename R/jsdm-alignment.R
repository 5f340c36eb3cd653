# Under the exchangeable prior the factors' order and signs switch between draws. A range belongs to
# one factor, so the draws are relabelled before ranges are reported.

# The samples, with each draw's factors in a common order, strongest first. No prediction changes.
jsdm_align_factors <- function(samples, model) {
  for (name in names(model$levels)) {
    level <- model$levels[[name]]
    draws <- samples$levels[[name]]
    if (level$method != "none" && has_exchangeable_factors(level) && ncol(draws$lambda) > 1) {
      # Otherwise the normal species with the largest units would decide.
      weights <- ifelse(jsdm_property(model$family, "is_continuous"),
                        1 / species_variances(samples, model, loading_squares(draws$lambda)), 1)
      labels <- factor_labels(draws$lambda, weights)
      samples$levels[[name]] <- relabelled_factors(draws, labels, samples$scored)
    }
  }
  samples
}

# Factors by species: the mean squared loading, over up to 200 draws.
loading_squares <- function(lambda) {
  colMeans(lambda[thinned_rows(nrow(lambda), 200), , , drop = FALSE]^2)
}

# What one level and the residual add to each species' latent variance. Counts are taken to have
# the probit's residual, which is about the noise of a count of 1.
species_variances <- function(samples, model, squares) {
  colSums(squares) +
    ifelse(jsdm_property(model$family, "is_continuous"), colMeans(samples$variance), 1)
}

# Draws by places: the `factor` that goes there, and its `sign`. The reference is found on a few
# hundred draws, by matching them to it and averaging them in turn.
factor_labels <- function(lambda, weights) {
  some <- lambda[thinned_rows(nrow(lambda), 300), , , drop = FALSE]
  reference <- matrix(some[nrow(some), , ], ncol(some))
  labels <- NULL
  for (pass in 1:10) {
    before <- labels
    labels <- matched_factors(some, t(reference) * weights)
    if (identical(labels, before)) break
    reference <- colMeans(permuted_factors(some, labels$factor, labels$sign))
  }
  strength <- loading_squares(permuted_factors(some, labels$factor)) %times% weights
  reference <- reference[order(-strength), , drop = FALSE]
  # Each factor points towards its strongest species, so that two runs agree.
  flipped <- apply(reference, 1, function(own) own[which.max(own^2 * weights)] < 0)
  matched_factors(lambda, t(reference * (1 - 2 * flipped)) * weights)
}

# In all draws at once, pairs in turn the free factor and column of `reference` that agree best.
matched_factors <- function(lambda, reference) {
  draws <- seq_len(nrow(lambda))
  size <- ncol(lambda)
  products <- matrix(matrix(lambda, ncol = nrow(reference)) %times% reference, length(draws))
  free <- abs(products)
  factor <- sign <- matrix(0, length(draws), size)
  every <- rep(seq_len(size), each = length(draws))
  for (step in seq_len(size)) {
    best <- max.col(free, "first")
    own <- (best - 1) %% size + 1
    place <- (best - 1) %/% size + 1
    factor[cbind(draws, place)] <- own
    sign[cbind(draws, place)] <- ifelse(products[cbind(draws, best)] < 0, -1, 1)
    free[cbind(draws, c(own + size * (every - 1), every + size * (place - 1)))] <- -1
  }
  list(factor = factor, sign = sign)
}

# `values` has draws and then factors as its first dimensions.
permuted_factors <- function(values, factor, sign = 1) {
  rows <- c(row(factor) + nrow(factor) * (factor - 1))
  permuted <- matrix(values, length(rows))[rows, , drop = FALSE] * c(sign)
  attributes(permuted) <- attributes(values)
  permuted
}

relabelled_factors <- function(draws, labels, scored) {
  draws$lambda <- permuted_factors(draws$lambda, labels$factor, labels$sign)
  draws$range <- permuted_factors(draws$range, labels$factor)
  if (!is.null(draws[["time_range"]])) {
    draws$time_range <- permuted_factors(draws$time_range, labels$factor)
  }
  scores <- permuted_factors(aperm(draws$scores, c(1, 3, 2)), labels$factor[scored, , drop = FALSE],
                             labels$sign[scored, ])
  draws$scores <- aperm(scores, c(1, 3, 2))
  draws
}

# Which of a level's factors add under 2% to the variance of an average species. The data say
# little of their ranges.
idle_factors <- function(samples, model, name) {
  squares <- loading_squares(samples$levels[[name]]$lambda)
  unname(colMeans(t(squares) / species_variances(samples, model, squares)) < 0.02)
}

# The names of those factors' ranges among the draws.
jsdm_idle_ranges <- function(samples, model) {
  blocks <- jsdm_range_blocks(model, samples)
  unlist(Map(function(block, name) block$names[idle_factors(samples, model, name)], blocks,
             sub("^(time_)?range_", "", names(blocks))), use.names = FALSE)
}
