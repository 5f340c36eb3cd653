# Random-walk Metropolis, whose warm-up adapts the steps and then the filter, from all its chains.
# A chain's state also holds its coordinates `x`, the `walk`, and in warm-up its `history`.

sample_ssm_walk <- function(run, filter, starts, spread, sampling) {
  chains <- sampling$chains
  sampler <- ssm_sampler(
    "random_walk", open_ssm_walk, run, warmup = sampling$warmup, thin = sampling$thin,
    starts = starts[rep_len(seq_len(nrow(starts)), chains), , drop = FALSE],
    walk = list(filter = filter, root = covariance_root(spread), step = 2 / sqrt(ncol(starts)))
  )
  run_chains(run, sampler, chains, sampling$warmup, "Warming up", together = TRUE)
  record <- run_chains(run, sampler, chains, sampling$warmup + sampling$draws * sampling$thin)
  at <- drawn_iterations(record, sampling$draws, ssm_remedy, run$call)
  walk <- Find(Negate(is.null), lapply(record$states, `[[`, "walk"))
  sampler_result(record, at, "random_walk", walk$filter, sampling)
}

open_ssm_walk <- function(sampler, chains, states, from, backend) {
  if (from > 0) {
    width <- record_width(sampler$run$model, states[[1]]$walk$filter)
    check_ssm_states(states, as.integer(width))
  }
  # The warm-up adapts after each of these.
  ends <- unique(round(sampler$warmup * (0:20) / 20))
  ssm_chains(sampler, states, backend, function(run, states, from, to) {
    if (from == 0) {
      states <- restart_chains(run, sampler$starts[chains, , drop = FALSE], sampler$walk, chains)
    }
    to <- min(to, ends[ends > from], from + 250)
    made <- walk_chains(run, states, chains, from, to, sampler)
    if (to %in% ends) {
      made$states <- adapt_chains(run, made$states, ends, to)
    }
    made
  })
}

# An estimate from one filter may not be compared with those of another.
restart_chains <- function(run, x, walk, names) {
  at <- from_unbounded(run$model, x)
  tried <- filtered_proposals(run, walk$filter, at, ssm_stream("start"), names, TRUE)
  width <- record_width(run$model, walk$filter)
  lapply(seq_len(nrow(x)), function(i) {
    record <- if (is.null(tried$records)) rep(NA_real_, width) else unname(tried$records[i, ])
    c(new_chain(at$log_prior[i] + tried$exact[i], record),
      list(x = x[i, , drop = FALSE], walk = walk))
  })
}

# Most proposals are rejected, so the next few are filtered together as if they all will be. Those
# after an acceptance are made again, so the draws do not depend on how many that is.
walk_chains <- function(run, states, chains, from, to, sampler) {
  count <- length(chains)
  size <- to - from
  walk <- states[[1]]$walk
  # Apart from the other sampler's iterations.
  names <- rep(2^31 + from + seq_len(size), count)
  uniforms <- addressed_uniforms(run, rep(chains, each = size), names, ncol(walk$root) + 1)
  steps <- stats::qnorm(uniforms[, -1, drop = FALSE]) %times% (walk$step * walk$root)
  depth <- if (run$backend$name == "cuda") 12 else
    min(12, max(2, 2 * run$backend$threads %/% count))
  kept <- kept_iterations(from, to, sampler$warmup, sampler$thin)
  is_kept <- rep((from + seq_len(size)) %in% kept, count)
  visited <- steps
  followed <- vector("list", length(names))
  done <- numeric(count)
  while (any(done < size)) {
    ahead <- pmin(depth, size - done)
    chain <- rep(seq_len(count), ahead)
    rows <- sequence(ahead, done + 1) + (chain - 1) * size
    current <- do.call(rbind, lapply(states, `[[`, "x"))[chain, , drop = FALSE]
    x <- current + steps[rows, , drop = FALSE]
    at <- from_unbounded(run$model, x)
    tried <- filtered_proposals(run, walk$filter, at, chains[chain], names[rows], TRUE)
    log_targets <- at$log_prior + tried$exact
    taken <- log(uniforms[rows, 1]) + vapply(states, `[[`, 0, "log_target")[chain] < log_targets
    current[taken, ] <- x[taken, ]
    visited[rows, ] <- current
    for (i in which(ahead > 0)) {
      own <- which(chain == i)
      own <- own[cumsum(taken[own]) - taken[own] == 0]
      made <- follow_chain(states[[i]], tried, own, taken[own], log_targets, is_kept[rows[own]])
      states[[i]] <- replace(made$state, "x", list(current[max(own), , drop = FALSE]))
      followed[[rows[own[1]]]] <- made[c("draws", "counts")]
      done[i] <- done[i] + length(own)
    }
  }
  for (i in seq_len(count)[to <= sampler$warmup]) {
    states[[i]]$history <- rbind(states[[i]]$history,
                                 visited[(i - 1) * size + seq_len(size), , drop = FALSE])
  }
  list(to = to, states = states, tables = draw_tables(kept, followed))
}

adapt_chains <- function(run, states, ends, end) {
  count <- length(states)
  histories <- lapply(states, `[[`, "history")
  history <- do.call(rbind, histories)[order(rep(seq_len(end), count)), , drop = FALSE]
  counts <- rowSums(vapply(states, `[[`, numeric(3), "counts"))
  walk <- adapted_walk(states[[1]]$walk, history, count, counts[[1]] / counts[[2]])
  if (end %in% ends[9] && end < max(ends)) {
    rows <- nrow(history) - round(seq(0, count * (end - ends[8]) - 1, length.out = 8))
    points <- from_unbounded(run$model, history[rows, , drop = FALSE])$parameters
    walk$filter <- tune_filter(run, points, 500)
    states <- restart_chains(run, do.call(rbind, lapply(states, `[[`, "x")), walk,
                             count + seq_len(count))
  }
  Map(function(state, history) {
    c(new_chain(state$log_target, state$record),
      list(x = state$x, walk = walk, history = if (end < max(ends)) history))
  }, states, histories)
}

adapted_walk <- function(walk, history, chains, acceptance) {
  recent <- history[-seq_len(nrow(history) %/% 2), , drop = FALSE]
  moves <- nrow(unique(recent)) - chains
  if (moves > 1) {
    trust <- moves / (moves + 10 * ncol(recent))
    walk$root <- covariance_root(trust * stats::cov(recent) +
                                   (1 - trust) * cross_product(walk$root))
  }
  walk$step <- walk$step * exp(3 * (acceptance - 0.2))
  walk
}
