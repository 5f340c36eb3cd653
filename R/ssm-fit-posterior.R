# From the priors to draws: exploring, tuning the filter, and choosing a sampler.

spread_rows <- function(x, count) {
  x[thinned_rows(nrow(x), count), , drop = FALSE]
}

sample_ssm <- function(run, sampling) {
  prior <- remembered(run, "prior", prior_population(run, max(1000, 50 * length(run$model$priors))))
  crowd <- remembered(run, "crowd", approximate_posterior(run, prior))
  population <- crowd$x
  points_of <- function(x) from_unbounded(run$model, spread_rows(x, 8))$parameters
  is_usable <- !is.null(population) &&
    remembered(run, "can_filter", can_filter(run, points_of(population)))
  if (is_usable) {
    filter <- remembered(run, "filter", tune_filter(run, points_of(population)))
    starts <- spread_rows(population, sampling$chains)
  } else {
    tried <- rbind(spread_rows(prior, 100), if (!is.null(population)) spread_rows(population, 20))
    rows <- remembered(run, "explaining", explaining_rows(run, tried))
    starts <- tried[utils::head(rows, sampling$chains), , drop = FALSE]
    filter <- remembered(run, "filter", tune_filter(run, points_of(starts)))
  }
  if (!is_usable && sampling$sampler == "independence") {
    abort_plain("This model has no usable Gaussian approximation to propose from.",
                i = "Give `sampler = \"random_walk\"`.", call = run$call)
  }
  with_defaults <- function(...) utils::modifyList(list(...), Filter(Negate(is.null), sampling))
  own <- with_defaults(warmup = 200)
  plan <- if (is_usable && sampling$sampler != "random_walk") {
    remembered(run, "plan",
               adapt_independence(run, filter, crowd, max(200, (own$warmup * own$chains) %/% 3)))
  }
  with_fallback(run, sampling$draws, function() try_independence(run, plan, own), function() {
    if (!is.null(plan)) {
      # The approximation did poorly, so it may have led to the wrong place.
      tried <- rbind(spread_rows(plan$population %||% population, 20), spread_rows(prior, 200))
      rows <- remembered(run, "explaining", explaining_rows(run, tried))
      starts <- tried[utils::head(rows, sampling$chains), , drop = FALSE]
    }
    # A prior's variance may be infinite, so its width is taken from its quartiles.
    spread <- if (is_usable) stats::cov(population) else
      diag(apply(prior, 2, stats::IQR)^2 / 20, ncol(prior))
    sample_ssm_walk(run, filter, starts, spread,
                    with_defaults(warmup = 1000, thin = max(5, 2 * ncol(prior))))
  })
}

# NULL if there is no plan, or if the choice of sampler was left open and this one did poorly.
try_independence <- function(run, plan, sampling) {
  is_forced <- sampling$sampler == "independence"
  efficiency <- stats::median(plan$efficiency %||% 0)
  if (is_forced || efficiency >= min(0.1, 0.3 / length(run$model$priors))) { # a random walk's
    sampling$thin <- sampling$thin %||% min(ceiling(0.3 / efficiency), 20)
    result <- sample_ssm_independence(run, plan, sampling)
    is_judged <- !is_forced && is.null(result$failure)
    if (!is_judged || mixed_well(run$model, result$kept, sampling$chains)) result
  }
}

# A short run's effective size is too noisy to judge by.
mixed_well <- function(model, kept, chains) {
  sizes <- convergence_of(kept[, seq_along(model$priors), drop = FALSE], chains, 1)$ess_bulk
  !anyNA(kept[, 1]) && (nrow(kept) < 400 || isTRUE(all(sizes >= nrow(kept) / 40)))
}

# Whether the model allows the data at the points that its approximation favours.
can_filter <- function(run, points) {
  for (particles in unique(pmin(c(64, 4096), most_particles(run$model)))) {
    for (guided in run$guides) {
      filter <- new_filter(run$model, guided, run$layouts[1], particles)
      if (any(run_filter(run, filter, points, ssm_stream("rescue"),
                         seq_len(nrow(points)))$value > -Inf)) {
        return(TRUE)
      }
    }
  }
  FALSE
}
