# Drawing from the posterior, and judging the draws.

scr_fit_posterior <- function(run, sampling) {
  model <- run$model
  if (animals_seen(model) == 0) {
    warn_input(c(
      "The survey has no detections, so the posterior rests on its priors.",
      i = "Set {.arg priors} for detection from other surveys."
    ))
  }
  if (draws_closing_times(run)) {
    return(closing_posterior(run, sampling))
  }
  mode <- remembered(run, "mode", scr_find_mode(run, with_priors = TRUE))
  run$specification$tolerance <- scr_tolerance(model, is_sampling = TRUE)
  space <- scr_sampling_space(run, mode)
  # Saved states are in these coordinates, so a resumed run must not compute them again.
  space$whitening <- remembered(run, "whitening", space$whitening)
  # Chains that began without a pilot go on without one.
  has_pilot <- sampling$sampler == "auto" &&
    (!is.null(run$journal$stages$pilot) || is.null(run$journal$records$independence))
  result <- with_fallback(run, sampling$draws, function() {
    if (has_pilot) {
      scr_sample_piloted(run, space, sampling, mode)
    } else if (sampling$sampler != "nuts") {
      scr_sample_independence(run, space, sampling)
    }
  }, function() scr_sample_nuts(run, space, sampling))
  c(list(draws = scr_named_draws(result$draws, model, sampling$chains), sampler = result$sampler,
         optimiser = list(outcome = mode$outcome, maxima = mode$values)), failure = result$failure,
    result["interpolant"[!is.null(result$interpolant)]])
}

scr_sampler <- function(name, run, space, sampling, warmup) {
  c(space, list(name = name, open = scr_start_chains, warmup = sampling$warmup %||% warmup,
                seed = run$seed), sampling[c("thin", "target_acceptance")])
}

scr_start_chains <- function(sampler, chains, states, from, backend) {
  schedule <- c(sampler[c("name", "warmup", "thin", "seed", "target_acceptance")],
                sampler$proposal, chains = length(chains), first_chain = chains[1])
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

scr_remedy <- "Check the memory and any GPU, and look for extreme covariates or priors."

# Independence Metropolis-Hastings, with one t proposal that its warm-up refines.
scr_sample_independence <- function(run, space, sampling) {
  chains <- sampling$chains
  # Warm-up needs 600 proposals in all.
  sampler <- scr_sampler("independence", run, space, sampling, max(150, ceiling(600 / chains)))
  run_chains(run, sampler, chains, sampler$warmup, "Warming up", together = TRUE)
  independence_draws(run, sampler, chains, sampling$draws)
}

# The same with the pilot's mixture. NULL if no proposal covers the posterior well enough.
scr_sample_piloted <- function(run, space, sampling, mode) {
  symmetries <- class_symmetries(run, mode)
  # One polynomial cannot serve several modes.
  if (length(symmetries) == 0) {
    space$target <- with_interpolant(space$target, mode, default_proposals, run$call)
  }
  sampler <- scr_sampler("independence", run, space, sampling, 25)
  repeat {
    pilot <- fitted_pilot(run, space, mode, symmetries)
    if (pilot$steps > most_steps) {
      return(NULL)
    }
    sampler$proposal <- pilot[c("fitted", "steps")]
    # Where the pilot had trouble the run may too, and it is better to know early.
    for (draws in ceiling(sampling$draws * if (pilot$rounds > 3) 1:4 / 4 else 1)) {
      result <- independence_draws(run, sampler, sampling$chains, draws, pilot$log_mass)
      is_covered <- result$sampler$largest_weight <= 20 || !is.null(result$failure)
      if (!is_covered) break
    }
    if (is_covered) {
      break
    }
    prolong_pilot(run, pilot, result$heaviest)
  }
  result$sampler[c("pilot", "steps")] <- list(length(pilot$values), pilot$steps)
  result$interpolant <- space$target$specification$interpolant
  if (length(symmetries) > 0) {
    result$draws <- with_aligned_classes(result$draws, run$model, mode, symmetries)
  }
  result
}

# If the pilot gives the mean weight, as `log_mass`, a run's largest weight can only grow with its
# length. So a short run is never judged more harshly than a long one.
independence_draws <- function(run, sampler, chains, draws, log_mass = NULL) {
  record <- run_chains(run, sampler, chains, sampler$warmup + draws * sampler$thin)
  at <- iterations_of_draws(record, draws, scr_remedy, run$call)
  notes <- gather_table(record, "notes", (sampler$warmup + 1):max(at))
  largest <- if (is.null(log_mass)) largest_weight(notes[, 1]) else exp(max(notes[, 1]) - log_mass)
  heaviest <- utils::head(order(-notes[, 1]), 5) - 1
  each <- nrow(notes) / chains
  list(
    draws = gather_table(record, "draws", at), failure = record$failure,
    heaviest = list(chains = heaviest %/% each + 1,
                    iterations = sampler$warmup + heaviest %% each + 1),
    sampler = c(list(acceptance = mean(notes[, 2]), efficiency = weight_efficiency(notes[, 1]),
                     largest_weight = largest), sampler[c("name", "warmup", "thin")])
  )
}

# The no-U-turn sampler of Hoffman and Gelman.
scr_sample_nuts <- function(run, space, sampling) {
  sampler <- scr_sampler("nuts", run, space, sampling, 300)
  record <- run_chains(run, sampler, sampling$chains,
                       sampler$warmup + sampling$draws * sampling$thin)
  at <- iterations_of_draws(record, sampling$draws, scr_remedy, run$call)
  notes <- gather_table(record, "notes", max(at))
  totals <- colSums(notes)
  count <- sampling$chains * (max(at) - sampler$warmup)
  list(draws = gather_table(record, "draws", at), failure = record$failure, sampler = c(
    list(acceptance = totals[2] / count, step_sizes = notes[, 1], mean_steps = totals[3] / count,
         divergences = totals[4], depth_limited = totals[5]), sampler[c("name", "warmup", "thin")]
  ))
}

# The posterior, and the map to it from coordinates in which it is near a standard normal.
scr_sampling_space <- function(run, mode) {
  model <- run$model
  target <- scr_target(run, TRUE, mode$log_sds)
  if (is.null(mode$summary)) {
    root <- mode_shape(mode)$root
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
  hessian <- stats::optimHess(mode$log_sds, laplace_log_marginal, NULL, mode$summary, priors)
  list(target = target, whitening = list(
    centre = c(numeric(size), unname(mode$log_sds)),
    scale = diag(c(rep(1, size), 1 / sqrt(pmin(pmax(-diag(hessian), 1), 100))))
  ))
}

# An array of iterations by chains by variables. The core's derived values follow the SDs.
scr_named_draws <- function(draws, model, chains) {
  spreads <- random_sd_names(model)
  names <- c(sprintf("beta[%s]", names(model$start)), sprintf("sd[%s]", spreads))
  logged <- length(model$start) + seq_along(spreads)
  draws[, logged] <- exp(draws[, logged])
  names <- c(names, sprintf("derived[%d]", seq_len(ncol(draws) - length(names))))
  array(draws, c(nrow(draws) / chains, chains, ncol(draws)), list(NULL, NULL, names))
}
