# Running the sampler, and storing its draws on the scale of the user's data.

jsdm_remedy <- paste("Look for extreme covariates, offsets or priors, and for units that almost",
                     "share a location.")

jsdm_sweeps <- function(settings) {
  settings$warmup + as.numeric(settings$draws) * settings$thin
}

jsdm_sampler <- function(name, model, specification, settings, run) {
  list(
    name = name, open = open_jsdm_chains, specification = specification, seed = run$seed,
    warmup = settings$warmup, thin = settings$thin,
    scored = settings$warmup + settings$thin * jsdm_scored_draws(specification, settings),
    scaling = c(model[c("x_map", "trait_map", "family")], has_tree = !is.null(model$correlation),
                detection_map = list(model[["visits"]]$map)),
    units = if (!is.null(model$priors$response_scale)) jsdm_response_units(model)
  )
}

open_jsdm_chains <- function(sampler, chains, states, from, backend) {
  core <- cpp_jsdm_start(sampler$specification, backend, sampler$seed, length(chains), chains[1])
  if (from > 0) {
    cpp_jsdm_restore(core, states, from)
  }
  states <- NULL # they are large, and the functions below would keep them
  list(advance = function(from, to) advance_jsdm(core, sampler, from, to),
       states = function() cpp_jsdm_save(core), close = function() cpp_jsdm_release(core))
}

# The core makes draws at even steps, so a segment that starts between two stops at the next.
advance_jsdm <- function(core, sampler, from, to) {
  kept <- kept_iterations(from, to, sampler$warmup, sampler$thin)
  if (length(kept) == 0) {
    cpp_jsdm_advance(core, 1, to - from, FALSE, take_interrupt)
    return(list(to = to))
  }
  step <- kept[1] - from
  kept <- if (step == sampler$thin) kept else kept[1]
  is_scored <- kept %in% sampler$scored
  out <- cpp_jsdm_advance(core, length(kept), step, is_scored, take_interrupt)
  parts <- jsdm_segment_draws(in_response_units(out, sampler$units), sampler$scaling)
  tables <- Map(function(values, name) {
    rows_at(if (startsWith(name, "scores")) kept[is_scored] else kept, values)
  }, parts, names(parts))
  list(to = max(kept),
       tables = c(tables, list(kept = kept_table(kept), scored = kept_table(kept[is_scored]))))
}

# The fit's `settings`, `samples`, `diagnostics`, `sweeps` and any `failure`.
sample_jsdm <- function(model, specification, settings, run) {
  journal <- run$journal
  specification$learning_sweeps <- settings$warmup
  result <- NULL
  started <- seconds_now()
  before <- journal$done_before$gibbs %||% 0
  repeat {
    round <- journal$stages$round
    settings[names(round)] <- round
    label <- jsdm_round_label(settings, max(result$sweeps - before, 0), seconds_now() - started)
    sampler <- jsdm_sampler("gibbs", model, specification, settings, run)
    record <- run_chains(run, sampler, settings$chains, jsdm_sweeps(settings), label,
                         last = !isTRUE(settings$until_converged))
    if (!is.null(result) && !is.null(record$failure)) {
      return(replace(result, "failure", record$failure))
    }
    save_journal(journal)
    result <- gather_jsdm(record, sampler, model, settings, run)
    # A look at fewer draws than the journal has must not thin them.
    is_whole <- is.null(record$failure) && settings$draws == journal$draws
    round <- if (is_whole) jsdm_next_round(result, model)
    if (is.null(round)) {
      return(result)
    }
    suspendInterrupts({
      note_stage(journal, "round", round)
      keep_iterations(record, kept_iterations(0, result$sweeps, round$warmup, round$thin))
    })
  }
}

gather_jsdm <- function(record, sampler, model, settings, run) {
  at <- iterations_of_draws(record, settings$draws, jsdm_remedy, run$call)
  # A look at fewer draws than were made has the scores that the longer run kept.
  scored <- intersect(shared_iterations(record, "scored"), at)
  if (all(sampler$scored %in% scored)) {
    scored <- sampler$scored
  }
  names <- jsdm_dimnames(model)
  store <- list()
  made <- unlist(lapply(record$pieces, function(piece) names(piece$tables)))
  for (name in intersect(names(names), made)) {
    values <- gather_table(record, name, if (startsWith(name, "scores")) scored else at)
    # In place, since these arrays can be most of the memory.
    dim(values) <- c(nrow(values), lengths(names[[name]]))
    dimnames(values) <- c(list(NULL), names[[name]])
    store[[name]] <- values
  }
  settings$draws <- if (length(at) < settings$draws) length(at) else settings$draws
  rows <- outer(match(scored, at), length(at) * (seq_len(settings$chains) - 1), "+")
  samples <- jsdm_align_factors(jsdm_samples(store, model, rows), model)
  list(settings = settings, samples = samples, sweeps = max(at),
       diagnostics = jsdm_diagnostics(model, samples, settings$chains, run$backend$threads),
       failure = record$failure)
}

# Undoes the standardising of normal species. The first column of a centred model is its intercept.
in_response_units <- function(out, units) {
  if (is.null(units)) {
    return(out)
  }
  by_species <- function(draws, values) draws * rep(values, each = length(draws) / length(values))
  out$beta <- by_species(out$beta, units$scale)
  first <- seq(1, ncol(out$beta), by = ncol(out$beta) / length(units$scale))
  out$beta[, first] <- out$beta[, first] + rep(units$centre, each = nrow(out$beta))
  out$variance <- by_species(out$variance, units$scale^2)
  out$gamma <- out$gamma * units$common_scale
  out$gamma[, 1] <- out$gamma[, 1] + units$common_centre
  out[["v"]] <- out[["v"]] * units$common_scale^2
  for (i in seq_along(out$levels)) {
    out$levels[[i]]$lambda <- by_species(out$levels[[i]]$lambda, units$scale)
  }
  out
}

# A segment as a flat list of matrices, with the scaling of covariates and traits undone.
jsdm_segment_draws <- function(out, scaling) {
  map <- scaling$x_map
  parts <- list(
    beta = unscale_rows(out$beta, map),
    gamma = unscale_columns(unscale_rows(out$gamma, map), scaling$trait_map),
    v = unscale_columns(unscale_rows(out[["v"]], map), map), variance = out$variance
  )
  if (scaling$has_tree) {
    parts$rho <- matrix(out$rho)
  }
  has_size <- jsdm_property(scaling$family, "has_size")
  if (any(has_size)) {
    parts$size <- out$size
    parts$size[, !has_size] <- NA
  }
  if (ncol(out$families$threshold) > 0) {
    parts$threshold <- out$families$threshold
  }
  parts <- c(parts, detection_draws(out$families, scaling$detection_map))
  for (i in seq_along(out$levels)) {
    parts[paste0(names(out$levels[[i]]), i)] <- out$levels[[i]]
  }
  parts
}

# Each row of `draws` is a matrix M, flattened. These give map %*% M and M %*% t(map). A map is
# diagonal but for the intercept's row, so its few entries are applied one by one.
unscale_rows <- function(draws, map) {
  unscale_draws(draws, map, rep_len(seq_len(nrow(map)), ncol(draws)))
}

unscale_columns <- function(draws, map) {
  unscale_draws(draws, map, rep(seq_len(nrow(map)), each = ncol(draws) / nrow(map)))
}

unscale_draws <- function(draws, map, position) {
  # Several times quicker than rep(each = ).
  result <- draws * rep.int(unname(diag(map))[position], rep.int(nrow(draws), ncol(draws)))
  entries <- which(map != 0 & row(map) != col(map), arr.ind = TRUE)
  for (i in seq_len(nrow(entries))) {
    to <- position == entries[i, 1]
    from <- position == entries[i, 2]
    result[, to] <- result[, to] + map[entries[i, , drop = FALSE]] * draws[, from]
  }
  result
}

# The names along every dimension but the draws'.
jsdm_dimnames <- function(model) {
  species <- colnames(model$y)
  covariates <- colnames(model$x)
  detection <- colnames(model[["visits"]]$map)
  names <- list(
    beta = list(covariates, species), gamma = list(covariates, colnames(model$traits)),
    v = list(covariates, covariates), variance = list(species), size = list(species), rho = list(),
    threshold = list(as.character(seq_len(threshold_count(model))), species),
    alpha = list(detection, species), alpha_mean = list(detection), alpha_sd = list(detection)
  )
  for (i in seq_along(model$levels)) {
    factors <- as.character(seq_len(model$levels[[i]]$factors))
    names[paste0(c("lambda", "range", "time_range", "scores"), i)] <- list(
      list(factors, species), list(factors), list(factors), list(model$levels[[i]]$labels, factors)
    )
  }
  names
}

jsdm_samples <- function(store, model, scored) {
  levels <- lapply(seq_along(model$levels), function(i) {
    parts <- c("lambda", "range", "scores", "time_range"[!is.null(model$levels[[i]][["time"]])])
    stats::setNames(store[paste0(parts, i)], parts)
  })
  c(list(beta = store$beta, gamma = store$gamma, v = store[["v"]], rho = as.vector(store$rho),
         variance = store$variance, size = store$size, scored = as.integer(scored),
         levels = stats::setNames(levels, names(model$levels))),
    store[intersect(c("threshold", "alpha", "alpha_mean", "alpha_sd"), names(store))])
}
