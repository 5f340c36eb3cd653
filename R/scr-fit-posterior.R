# Drawing from the posterior, and judging the draws.

fit_posterior <- function(run, sampling) {
  model <- run$model
  if (animals_seen(model) == 0) {
    warn_input(c(
      "The survey has no detections, so the posterior rests on its priors.",
      i = "Set {.arg priors} for detection from other surveys."
    ))
  }
  mode <- remembered(run, "mode", find_mode(run, with_priors = TRUE))
  run$specification$tolerance <- model$arguments$tolerance %||% 1e-4
  space <- sampling_space(run, mode)
  # Saved states are in these coordinates, which another machine might turn.
  space$whitening <- remembered(run, "whitening", space$whitening)
  result <- with_fallback(
    run, sampling$draws,
    function() if (sampling$sampler != "nuts") sample_independence(run, space, sampling),
    function() sample_nuts(run, space, sampling)
  )
  c(list(draws = named_draws(result$draws, model, sampling$chains), sampler = result$sampler,
         optimiser = list(outcome = mode$outcome, maxima = mode$values)), failure = result$failure)
}

density_sampler <- function(name, run, space, sampling, warmup) {
  c(space, list(name = name, open = open_density_chains, warmup = sampling$warmup %||% warmup,
                seed = run$seed), sampling[c("thin", "target_acceptance")])
}

open_density_chains <- function(sampler, chains, states, from, backend) {
  schedule <- c(sampler[c("name", "warmup", "thin", "seed", "target_acceptance")],
                chains = length(chains), first_chain = chains[1])
  target <- replace(sampler$target, "backend", list(backend))
  core <- cpp_chains_start(target, sampler$whitening, schedule, states, from)
  list(close = function() cpp_chains_release(core), advance = function(from, to) {
    made <- allowInterrupts(cpp_chains_advance(core, to))
    kept <- kept_iterations(from, to, sampler$warmup, sampler$thin)
    noted <- if (sampler$name == "nuts") kept else from + seq_len(to - from)
    list(to = to, states = made$states, tables = list(
      kept = kept_table(kept), draws = rows_at(kept, made$draws),
      notes = rows_at(noted, made$notes)
    ))
  })
}

density_remedy <- "Check the memory and any GPU, and look for extreme covariates or priors."

# NULL if the choice of sampler was left open and this one did poorly.
sample_independence <- function(run, space, sampling) {
  automatic <- sampling$sampler == "auto"
  chains <- sampling$chains
  # Few chains must still propose enough to judge the fit by.
  sampler <- density_sampler("independence", run, space, sampling, max(150, ceiling(600 / chains)))
  warmup <- sampler$warmup
  record <- run_chains(run, sampler, chains, warmup, "Warming up", together = TRUE)
  notes_of <- function(from, to) gather_table(record, "notes", (from + 1):to)
  if (automatic && warmup > 0 && is.null(record$failure) &&
        weight_efficiency(notes_of(warmup %/% 2, warmup)[, 1]) < 0.4) {
    return(NULL)
  }
  run_chains(run, sampler, chains, warmup + sampling$draws * sampling$thin)
  at <- drawn_iterations(record, sampling$draws, density_remedy, run$call)
  notes <- notes_of(warmup, max(at))
  result <- list(
    draws = gather_table(record, "draws", at), failure = record$failure,
    sampler = c(list(acceptance = mean(notes[, 2]), efficiency = weight_efficiency(notes[, 1]),
                     largest_weight = largest_weight(notes[, 1])),
                sampler[c("name", "warmup", "thin")])
  )
  is_judged <- automatic && is.null(record$failure)
  if (!is_judged || !mixed_poorly(result, chains, length(space$whitening$centre))) result
}

# As a multiple of the mean. It is about the longest stay at one point that can be expected.
largest_weight <- function(log_weights) {
  if (all(log_weights == -Inf)) 0 else max(as_weights(log_weights)) * length(log_weights)
}

mixed_poorly <- function(result, chains, size) {
  total <- nrow(result$draws)
  if (result$sampler$largest_weight > 20) {
    return(TRUE)
  }
  # A short run's effective size is too noisy to judge by.
  total >= 400 && any(vapply(seq_len(size), function(j) {
    draws <- matrix(result$draws[, j], ncol = chains)
    suppressWarnings(min(posterior::ess_bulk(draws), posterior::ess_tail(draws)))
  }, 0) < 0.1 * total, na.rm = TRUE)
}

sample_nuts <- function(run, space, sampling) {
  sampler <- density_sampler("nuts", run, space, sampling, 300)
  record <- run_chains(run, sampler, sampling$chains,
                       sampler$warmup + sampling$draws * sampling$thin)
  at <- drawn_iterations(record, sampling$draws, density_remedy, run$call)
  notes <- gather_table(record, "notes", max(at))
  totals <- colSums(notes)
  count <- sampling$chains * (max(at) - sampler$warmup)
  list(draws = gather_table(record, "draws", at), failure = record$failure, sampler = c(
    list(acceptance = totals[2] / count, step_sizes = notes[, 1], mean_steps = totals[3] / count,
         divergences = totals[4], depth_limited = totals[5]), sampler[c("name", "warmup", "thin")]
  ))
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
named_draws <- function(draws, model, chains) {
  spreads <- spread_names(model)
  names <- c(sprintf("beta[%s]", names(model$start)), sprintf("sd[%s]", spreads))
  logged <- length(model$start) + seq_along(spreads)
  draws[, logged] <- exp(draws[, logged])
  names <- c(names, sprintf("derived[%d]", seq_len(ncol(draws) - length(names))))
  array(draws, c(nrow(draws) / chains, chains, ncol(draws)), list(NULL, NULL, names))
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
    sampler = failure_problem(fit, density_remedy) %||% if (isTRUE(sampler$divergences > 0)) c(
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
