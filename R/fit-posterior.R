# Drawing from the posterior, and judging the draws.

fit_posterior <- function(run, sampling) {
  model <- run$model
  if (animals_seen(model) == 0) {
    warn_input(c(
      "The survey has no detections, so the posterior rests on its priors.",
      i = "Set {.arg priors} for detection from other surveys."
    ))
  }
  mode <- find_mode(run, with_priors = TRUE)
  run$specification$tolerance <- model$arguments$tolerance %||% 1e-4
  space <- sampling_space(run, mode)
  result <- if (sampling$sampler != "nuts") sample_independence(run, space, sampling)
  result <- result %||% sample_nuts(run, space, sampling)
  list(
    draws = named_draws(result$draws, model, sampling), sampler = result[names(result) != "draws"],
    optimiser = list(outcome = mode$outcome, maxima = mode$values)
  )
}

core_schedule <- function(run, sampling, warmup) {
  c(sampling[c("chains", "draws", "thin")], warmup = sampling$warmup %||% warmup, seed = run$seed)
}

# NULL if the choice of sampler was left open and this one did poorly.
sample_independence <- function(run, space, sampling) {
  automatic <- sampling$sampler == "auto"
  # Few chains must still propose enough to judge the fit by.
  schedule <- core_schedule(run, sampling, max(150, ceiling(600 / sampling$chains)))
  result <- call_core(
    cpp_sample_independence(space$target, space$whitening, schedule, 0.4 * automatic, report),
    if (run$progress) "Sampling", run$call
  )
  if (automatic && mixed_poorly(result, sampling$chains, length(space$whitening$centre))) {
    return(NULL)
  }
  c(result, name = "independence", schedule[c("warmup", "thin")])
}

mixed_poorly <- function(result, chains, size) {
  total <- nrow(result$draws)
  if (total == 0 || result$largest_weight > 20) {
    return(TRUE)
  }
  # A short run's effective size is too noisy to judge by.
  total >= 400 && any(vapply(seq_len(size), function(j) {
    draws <- matrix(result$draws[, j], ncol = chains)
    suppressWarnings(min(posterior::ess_bulk(draws), posterior::ess_tail(draws)))
  }, 0) < 0.1 * total, na.rm = TRUE)
}

sample_nuts <- function(run, space, sampling) {
  schedule <- core_schedule(run, sampling, 300)
  result <- call_core(
    cpp_sample_nuts(space$target, space$whitening, schedule, sampling$target_acceptance, report),
    if (run$progress) "Sampling", run$call
  )
  c(result, name = "nuts", schedule[c("warmup", "thin")])
}

# The posterior, and the map to it from coordinates in which it is near a standard normal.
sampling_space <- function(run, mode) {
  model <- run$model
  target <- fixed_target(run, TRUE, mode$log_sds)
  if (is.null(mode$summary)) {
    parts <- eigen(mode$information, symmetric = TRUE)
    root <- parts$vectors %*% (t(parts$vectors) / sqrt(pmax(abs(parts$values), 0.01)))
    return(list(target = target, whitening = list(centre = mode$point, scale = root)))
  }
  size <- length(model$start)
  spread <- mode$summary$spreads
  priors <- unname(model$priors[sprintf("sd[%s]", names(mode$log_sds))])
  extra <- size + seq_along(priors)
  target$priors[spread > 0] <- lapply(size + spread[spread > 0], function(i) core_prior(spread = i))
  target$priors[extra] <- lapply(priors, core_prior)
  scale <- diag(1, max(extra))
  scale[-extra, -extra] <- target$scaling$scale
  target$scaling <- list(centre = c(target$scaling$centre, numeric(length(extra))), scale = scale)
  target$summary <- mode$summary
  target$summary$spreads <- (size + spread) * (spread > 0)
  curvature <- -diag(stats::optimHess(mode$log_sds, log_marginal, NULL, mode$summary, priors))
  list(target = target, whitening = list(
    centre = c(numeric(size), unname(mode$log_sds)),
    scale = diag(c(rep(1, size), 1 / sqrt(pmin(pmax(curvature, 1), 100))))
  ))
}

# An array of iterations by chains by variables. Those past the SDs are the likelihood's own.
named_draws <- function(draws, model, sampling) {
  spreads <- spread_names(model)
  names <- c(sprintf("beta[%s]", names(model$start)), sprintf("sd[%s]", spreads))
  logged <- length(model$start) + seq_along(spreads)
  draws[, logged] <- exp(draws[, logged])
  names <- c(names, sprintf("derived[%d]", seq_len(ncol(draws) - length(names))))
  array(draws, c(sampling$draws, sampling$chains, ncol(draws)), list(NULL, NULL, names))
}

# A matrix of all draws, chain after chain.
flat_draws <- function(fit, variables = dimnames(fit$draws)[[3]]) {
  matrix(fit$draws[, , variables], ncol = length(variables), dimnames = list(NULL, variables))
}

coefficient_draws <- function(fit) {
  names <- names(fit$model$start)
  structure(flat_draws(fit, sprintf("beta[%s]", names)), dimnames = list(NULL, names))
}

with_diagnostics <- function(fit) {
  variables <- dimnames(fit$draws)[[3]]
  variables <- variables[grepl("^(beta\\[|sd\\[|N_expected$|N_realised$)", variables)]
  measure <- function(f) {
    # posterior warns when it caps an effective size, which only says that the draws are very good.
    unname(vapply(variables, function(name) {
      suppressWarnings(f(matrix(fit$draws[, , name], nrow(fit$draws))))
    }, 0))
  }
  fit$diagnostics <- new_frame(list(
    variable = variables, rhat = measure(posterior::rhat), ess_bulk = measure(posterior::ess_bulk),
    ess_tail = measure(posterior::ess_tail)
  ))
  fit
}

# The diagnostics of what was sampled. A value that could not be computed counts as the worst.
worst_diagnostics <- function(fit) {
  table <- fit$diagnostics[!startsWith(fit$diagnostics$variable, "N_"), ]
  rhat <- replace(table$rhat, is.na(table$rhat), Inf)
  size <- pmin(table$ess_bulk, table$ess_tail)
  size[is.na(size)] <- 0
  list(rhat = max(rhat), rhat_of = table$variable[which.max(rhat)], size = min(size),
       size_of = table$variable[which.min(size)])
}

sampling_problems <- function(fit, most_rhat, least_size) {
  worst <- worst_diagnostics(fit)
  sampler <- fit$sampler
  longer <- if (sampler$name == "nuts") "Raise `draws` and `warmup`." else
    "Raise `draws`, or give `sampler = \"nuts\"`."
  problems <- list(
    "R-hat" = if (worst$rhat > most_rhat) c(
      sprintf("The chains disagree: R-hat is %.3f for %s.", worst$rhat, worst$rhat_of),
      paste(longer, "If it stays high, the posterior may have several modes.")
    ),
    "effective size" = if (worst$size < least_size) c(
      sprintf("The effective sample size is only %.0f for %s.", worst$size, worst$size_of), longer
    ),
    sampler = if (isTRUE(sampler$divergences > 0)) c(
      sprintf("%s diverged, so part of the posterior may be missed.",
              counted(sampler$divergences, "transition")),
      "Give `target_acceptance = 0.99`, or narrower priors."
    ) else if (isTRUE(sampler$largest_weight > 20)) c(
      sprintf("One proposal had %.0f times the mean weight, so a tail may be missed.",
              sampler$largest_weight),
      "Give `sampler = \"nuts\"`."
    )
  )
  problems[lengths(problems) > 0]
}

sampling_verdict <- function(fit) {
  worst <- worst_diagnostics(fit)
  c(
    sprintf("%s of %s by %s, with %.0f%% accepted.", counted(ncol(fit$draws), "chain"),
            counted(nrow(fit$draws), "draw"),
            c(nuts = "NUTS", independence = "independence Metropolis")[[fit$sampler$name]],
            100 * mean(fit$sampler$acceptance)),
    sprintf("Largest R-hat %.3f; least effective size %s.", worst$rhat, with_commas(worst$size))
  )
}
