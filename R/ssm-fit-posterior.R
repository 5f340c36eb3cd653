# From the priors to draws: exploring, tuning the filter, and choosing a sampler.

spread_rows <- function(x, count) {
  x[thinned_rows(nrow(x), count), , drop = FALSE]
}

# The names of the remembered stages are a part of the stored format.
sample_ssm <- function(run, sampling) {
  size <- max(1000, 50 * length(run$model$priors))
  prior <- remembered(run, "prior", ssm_draw_prior(run, size))
  smc <- remembered(run, "crowd", ssm_temper(run, prior))
  population <- smc$x
  starts_among <- function(x) {
    rows <- remembered(run, "explaining", ssm_explaining_rows(run, x))
    x[utils::head(rows, sampling$chains), , drop = FALSE]
  }
  points_of <- function(x) ssm_from_unbounded(run$model, spread_rows(x, 8))$parameters
  is_usable <- !is.null(population) &&
    remembered(run, "can_filter", ssm_can_filter(run, points_of(population)))
  starts <- if (is_usable) spread_rows(population, sampling$chains) else
    starts_among(rbind(spread_rows(prior, 100), if (!is.null(smc)) spread_rows(population, 20)))
  tuned_at <- if (is_usable) population else starts
  filter <- remembered(run, "filter", ssm_tune_filter(run, points_of(tuned_at)))
  if (!is_usable && sampling$sampler == "independence") {
    abort_plain("This model has no usable Gaussian approximation to propose from.",
                i = "Give `sampler = \"random_walk\"`.", call = run$call)
  }
  with_defaults <- function(...) utils::modifyList(list(...), Filter(Negate(is.null), sampling))
  own <- with_defaults(warmup = 200)
  plan <- if (is_usable && sampling$sampler != "random_walk") {
    remembered(run, "plan",
               ssm_adapt_independence(run, filter, smc, max(200, (own$warmup * own$chains) %/% 3)))
  }
  with_fallback(run, sampling$draws, function() ssm_try_independence(run, plan, own), function() {
    if (!is.null(plan)) {
      # The approximation did poorly, so it may have led to the wrong place.
      starts <- starts_among(rbind(spread_rows(plan$population %||% population, 20),
                                   spread_rows(prior, 200)))
    }
    # A prior's variance may be infinite, so its width is taken from its quartiles.
    covariance <- if (is_usable) stats::cov(population) else
      diag(apply(prior, 2, stats::IQR)^2 / 20, ncol(prior))
    sample_ssm_walk(run, filter, starts, covariance,
                    with_defaults(warmup = 1000, thin = max(5, 2 * ncol(prior))))
  })
}

# NULL if there is no plan, or if the choice of sampler was left open and this one did poorly.
ssm_try_independence <- function(run, plan, sampling) {
  is_forced <- sampling$sampler == "independence"
  efficiency <- stats::median(plan$efficiency %||% 0)
  # A random walk is about this efficient.
  if (is_forced || efficiency >= min(0.1, 0.3 / length(run$model$priors))) {
    sampling$thin <- sampling$thin %||% min(ceiling(0.3 / efficiency), 20)
    result <- sample_ssm_independence(run, plan, sampling)
    if (is_forced || !is.null(result$failure)) {
      return(result)
    }
    draws <- result$kept[, seq_along(run$model$priors), drop = FALSE]
    sizes <- convergence_of(draws, sampling$chains, 1)$ess_bulk
    # A short run's effective size is too noisy to judge by.
    if (!anyNA(draws[, 1]) && (nrow(draws) < 400 || isTRUE(all(sizes >= nrow(draws) / 40)))) result
  }
}

# Whether the model allows the data at the points that its approximation favours.
ssm_can_filter <- function(run, points) {
  for (particles in unique(pmin(c(64, 4096), ssm_most_particles(run$model)))) {
    for (guided in run$guides) {
      filter <- list(guided = guided, joint = run$layouts[1], particles = particles)
      if (any(ssm_run_filter(run, filter, points, ssm_stream("rescue"),
                             seq_len(nrow(points)))$value > -Inf)) {
        return(TRUE)
      }
    }
  }
  FALSE
}
