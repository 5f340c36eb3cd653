# The number of factors of a level that does not fix it.

# The levels, each with its `factors`. Those that the pilot settled also say how many `mattered`.
jsdm_choose_factors <- function(model, specification, settings, run) {
  open <- vapply(model$levels, function(level) {
    is.null(level$factors) && level$min_factors < level$max_factors
  }, NA)
  # More factors than units could add nothing.
  model$levels <- lapply(model$levels, function(level) {
    most <- max(min(level$max_factors, length(level$labels)), level$min_factors)
    replace(level, "factors", level$factors %||% most)
  })
  levels <- model$levels
  if (!any(open)) {
    return(levels)
  }
  # A run that cannot fit even with the fewest factors is refused before the pilot.
  specification$levels <- unname(Map(function(level, open) {
    level_specification(if (open) replace(level, "factors", level$min_factors) else level)
  }, levels, open))
  check_jsdm_memory(specification, settings, replace(run, "progress", FALSE))
  specification$levels <- unname(lapply(levels, level_specification))
  mattered <- remembered(run, "factors", pilot_factors(model, specification, run))
  run$journal$records$pilot <- run$journal$latest <- NULL
  for (i in which(open)) {
    levels[[i]]$mattered <- mattered[i]
    levels[[i]]$factors <- max(mattered[i], levels[[i]]$min_factors)
  }
  levels
}

# The number of each level's factors that matter in a short run. It has a seed of its own, so that
# every seed fits the same model.
pilot_factors <- function(model, specification, run) {
  settings <- list(chains = 1, draws = 50, warmup = 300, thin = 4, score_draws = 1)
  check_jsdm_memory(specification, settings, replace(run, "progress", FALSE))
  specification$learning_sweeps <- settings$warmup
  # A lower rate lets spare factors fall further, so they stand out.
  specification$levels <- lapply(specification$levels, function(level) {
    replace(level, "b1", level$b1 / (1 + level$is_exchangeable))
  })
  # A factor can stand in for one species' beta, and many species would vie for it. Holding their
  # precision down leaves the factors that species share.
  if (!is.null(specification$share_damping)) {
    specification$share_damping <- specification$share_damping +
      colSums(model$y > 0 & model$y < 1, na.rm = TRUE) / (2 * specification$share_precision)
  }
  sampler <- jsdm_sampler("pilot", model, specification, settings, replace(run, "seed", 1L))
  record <- run_chains(run, sampler, 1, jsdm_sweeps(settings), "Choosing the number of factors",
                       together = TRUE)
  if (!is.null(record$failure)) {
    record$pieces <- list()
  }
  at <- iterations_of_draws(record, settings$draws, jsdm_remedy, run$call)
  variance <- colMeans(gather_table(record, "variance", at))
  vapply(seq_along(model$levels), function(i) {
    squares <- gather_table(record, paste0("lambda", i), at)^2
    dim(squares) <- c(length(at), model$levels[[i]]$factors, ncol(model$y))
    is_exchangeable <- has_exchangeable_factors(model$levels[[i]])
    count <- if (is_exchangeable) exchangeable_factors else ordered_factors
    count(squares, model, variance)
  }, 0L)
}

# Hmsc's rule. `squares` has the squared loadings, by draw, factor and species.
ordered_factors <- function(squares, model, variance) {
  scale <- ifelse(jsdm_property(model$family, "is_continuous"), variance, 1)
  sum(colSums(t(colMeans(squares)) / scale > 1e-3) > 0)
}

# The weakest factors are spare while together they hold under 4% of the average species' variance,
# and none holds a quarter of any species'. Labels switch, so each draw's are ranked.
exchangeable_factors <- function(squares, model, variance) {
  means <- colMeans(model$y, na.rm = TRUE)
  noise <- ifelse(jsdm_property(model$family, "has_log_link"), pmin(1 / means, 1, na.rm = TRUE), 0)
  noise <- noise + jsdm_property(model$family, "hidden_variance")
  ranked <- vapply(seq_len(nrow(squares)), function(draw) {
    own <- matrix(squares[draw, , ], ncol(squares))
    shares <- t(own) / (colSums(own) + variance + noise)
    shares <- shares[, order(colMeans(shares)), drop = FALSE]
    cbind(cumsum(colMeans(shares)), apply(shares, 2, max))
  }, matrix(0, ncol(squares), 2))
  ranked <- rowMeans(ranked, dims = 2)
  sum(cumsum(ranked[, 1] > 0.04 | ranked[, 2] > 0.25) > 0)
}
