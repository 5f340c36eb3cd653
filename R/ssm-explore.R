# Finds the posterior of the Gaussian approximation, which tells particle MCMC where to look.

# For rows of coordinates, adds the approximate log-likelihood to what from_unbounded() gives.
approximate_at <- function(run, x) {
  at <- from_unbounded(run$model, x)
  allowed <- at$log_prior > -Inf
  at$approximate <- rep(-Inf, nrow(x))
  at$approximate[allowed] <- call_core(
    cpp_ssm_approximate(run$specification, run$backend, at$parameters[allowed, , drop = FALSE]),
    call = run$call
  )
  at
}

# Up to `size` rows of coordinates from the prior, within its constraints.
prior_population <- function(run, size) {
  x <- NULL
  random <- uniform_source(run, "prior")
  for (round in seq_len(100)) {
    drawn <- unbounded_prior_draws(run$model, random(size, length(run$model$priors)))
    x <- rbind(x, drawn[from_unbounded(run$model, drawn)$log_prior > -Inf, , drop = FALSE])
    if (nrow(x) >= size) {
      break
    }
  }
  if (nrow(x) < 20) {
    abort_plain(
      sprintf("Only %d of %s draws from the priors meet the constraints.", nrow(x),
              with_commas(100 * size)),
      x = listed(sprintf("`%s`", vapply(run$model$program$constraints, `[[`, "", "text"))),
      i = "Loosen the constraints, or move the priors towards them.", call = run$call
    )
  }
  x[seq_len(min(size, nrow(x))), , drop = FALSE]
}

# A crowd is a sample `x` from the prior times a `power` of the approximate likelihood, which may
# have a `correction`. It keeps each member's `log_prior` and `approximate` log-likelihood.

# Brings a crowd from the prior to the approximate posterior by raising the power in stages (Del
# Moral, Doucet and Jasra, 2006). That needs no gradient, and can hold several modes. NULL if the
# approximation fails nearly everywhere.
approximate_posterior <- function(run, x) {
  crowd <- c(list(x = x, step = 2 / sqrt(ncol(x)), power = 0), approximate_at(run, x)[-1])
  if (sum(crowd$approximate > -Inf) < 20) {
    return(NULL)
  }
  bar <- progress_bar(if (run$progress) "Exploring")
  on.exit(bar$close())
  random <- uniform_source(run, "tempering")
  for (stage in seq_len(200)) {
    rise <- tempering_rise(crowd$approximate, 1 - crowd$power)
    crowd$power <- min(crowd$power + rise, 1)
    crowd <- stir(run, resample_crowd(crowd, rise * crowd$approximate, nrow(x), random), random, 1)
    if (crowd$power > 1 - 1e-9) {
      return(crowd)
    }
    if (run$progress) {
      bar$report(floor(100 * crowd$power^0.25), 100)
    }
  }
  NULL
}

# The rise in power that leaves the weighted crowd worth half of itself.
tempering_rise <- function(values, most) {
  values <- values[values > -Inf]
  excess <- function(log_rise) weight_efficiency(exp(log_rise) * values) - 0.5
  if (excess(log(most)) >= 0) {
    return(most)
  }
  if (excess(-700) <= 0) exp(-700) else exp(stats::uniroot(excess, c(-700, log(most)),
                                                           tol = 0.01)$root)
}

resample_crowd <- function(crowd, log_weights, size, random) {
  rows <- resample(log_weights, size, c(random(1, 1)))
  crowd$x <- crowd$x[rows, , drop = FALSE]
  crowd[c("log_prior", "approximate")] <- pick_rows(crowd[c("log_prior", "approximate")], rows)
  crowd
}

# Metropolis moves, by turns from a fitted mixture and by a random walk, until the mean member has
# made `moves` of them.
stir <- function(run, crowd, random, moves, components = 1) {
  size <- ncol(crowd$x)
  mixture <- fit_mixture(crowd$x, random(1, components))
  root <- covariance_root(Reduce(`+`, lapply(mixture[-length(mixture)], function(part) {
    part$share * cross_product(part$root)
  })))
  target <- function(at, x) {
    at$log_prior + crowd$power * corrected(at$approximate, crowd$correction, x)
  }
  for (move in seq_len(20)) {
    uniforms <- random(nrow(crowd$x), uniforms_for_mixture(size) + 1)
    if (move %% 2 == 1) {
      x <- draw_mixture(mixture, uniforms[, -1, drop = FALSE])
      bias <- mixture_density(mixture, crowd$x) - mixture_density(mixture, x)
    } else {
      x <- crowd$x + crowd$step * stats::qnorm(uniforms[, 1 + seq_len(size),
                                                        drop = FALSE]) %times% root
      bias <- 0
    }
    at <- approximate_at(run, x)
    taken <- log(uniforms[, 1]) < target(at, x) - target(crowd, crowd$x) + bias
    crowd$x[taken, ] <- x[taken, ]
    crowd$log_prior[taken] <- at$log_prior[taken]
    crowd$approximate[taken] <- at$approximate[taken]
    if (move %% 2 == 0) {
      crowd$step <- crowd$step * exp(2 * (mean(taken) - 0.25))
    }
    moves <- moves - mean(taken)
    if (moves < 0) {
      break
    }
  }
  crowd
}
