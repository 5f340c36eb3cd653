# The factors of new units, drawn given the species that were seen there.

most_conditional_sweeps <- 1000

# The `species` that `given` holds, by number, and their responses `y` on the standardised scale.
checked_given <- function(given, fit, sites, call) {
  rows <- nrow(sites$x)
  model <- fit$model
  if (!(is.matrix(given) || is.data.frame(given)) || nrow(given) != rows ||
        is.null(colnames(given))) {
    abort_plain(
      sprintf("`given` must be a matrix or data frame of %s, with columns named by species.",
              counted(rows, "row")),
      i = "Give a row for each row that is predicted, with NA where a species is unknown.",
      call = call
    )
  }
  check_distinct_names(colnames(given), "The columns of `given`", call)
  species <- named_species(fit, colnames(given), "given", call)
  y <- as.matrix(numbered_given(given, model, call))
  if (!(is.numeric(y) || is.logical(y)) || all(is.na(y))) {
    abort_input("{.arg given} must hold numbers, and not all of them missing.", call = call)
  }
  if (ncol(y) != length(species)) {
    abort_input("{.arg given} takes each species' own response, and not its amount.", call = call)
  }
  check_in_family(y, species_family(model)[species], sites$trials[, species, drop = FALSE], call)
  check_known_classes(y, model, species, call)
  columns <- with_amounts(model, species)
  list(species = columns,
       y = standardised_responses(split_hurdles(y, model, species), model, columns))
}

# With any ordered factors as the model's classes.
numbered_given <- function(given, model, call) {
  for (name in if (is.data.frame(given)) names(Filter(is.ordered, given))) {
    j <- match(name, colnames(model$y))
    if (!jsdm_property(model$family[j], "has_classes") || nlevels(given[[name]]) != model$classes) {
      abort_plain(sprintf("In `given`, the levels of %s are not those fitted.", quoted(name)),
                  i = "Give the `levels` that were fitted, used or not, or numbers.", call = call)
    }
    given[[name]] <- as.integer(given[[name]]) - 1 + model$y_centre[j]
  }
  given
}

# As the core takes them: standardised with `scale_y`, classes from 0, and amounts as logs.
standardised_responses <- function(y, model, species = seq_len(ncol(y))) {
  for (i in seq_along(species)) {
    to_core <- jsdm_family_table[[model$family[species[i]]]]$to_core
    if (!is.null(to_core)) y[, i] <- to_core(y[, i])
  }
  (y - rep(model$y_centre[species], each = nrow(y))) / rep(model$y_scale[species], each = nrow(y))
}

# Stacks the factors of levels that have the same units, so that they act as one level.
stacked_factors <- function(factors) {
  stacked <- factors[[1]]
  for (name in c("mean", "variance")) {
    stacked[[name]] <- do.call(rbind, lapply(factors, `[[`, name))
  }
  stacked
}

# Returns `factors` with those of new units drawn. `seen` has the draws of the given species.
conditional_factors <- function(predictor, seen, sites, rows, factors, y) {
  open <- names(Filter(function(level) !is.null(level$variance), factors))
  units <- lapply(factors[open], `[[`, "unit")
  blocks <- unname(split(open, vapply(units, function(own) {
    Position(function(other) identical(other, own), units)
  }, 0)))
  # Coarse levels go last, where start_correlation() can see them move slowly.
  blocks <- blocks[order(-vapply(blocks, function(names) max(units[[names[1]]]), 0))]
  if (length(blocks) == 0) {
    return(factors)
  }
  closed <- setdiff(names(factors), open)
  seen$loadings <- c(lapply(blocks, function(names) do.call(rbind, seen$loadings[names])),
                     seen$loadings[closed])
  priors <- lapply(blocks, function(names) stacked_factors(factors[names]))
  inputs <- predictor_inputs(predictor, seen, sites, rows, c(priors, factors[closed]))
  values <- run_conditional_chains(predictor, inputs, priors, y)
  for (b in seq_along(blocks)) {
    done <- 0
    for (name in blocks[[b]]) {
      own <- done + seq_len(nrow(factors[[name]]$mean))
      factors[[name]][c("mean", "variance")] <- list(values[[b]][own, , drop = FALSE], NULL)
      done <- max(own)
    }
  }
  factors
}

# A chain for each draw starts from the prior, and updates the levels in turn. The chains run until
# they show no memory of that start, and then twice as long again.
run_conditional_chains <- function(predictor, inputs, priors, y) {
  blocks <- seq_along(priors)
  start <- lapply(blocks, function(b) factor_noise(predictor, priors[[b]], b))
  noise <- start
  informed <- lapply(priors, function(prior) unique(prior$unit[rowSums(!is.na(y)) > 0]))
  bar <- progress_bar(if (predictor$progress) "Conditioning")
  on.exit(bar$close())
  last <- Inf
  sweep <- 0
  while (sweep < min(last, most_conditional_sweeps)) {
    sweep <- sweep + 1
    noise <- conditional_sweep(predictor, inputs, priors, y, noise, sweep)
    if (is.infinite(last) && sweep >= 2 * length(blocks) - 1 &&
          max(unlist(Map(start_correlation, start, noise, informed, inputs$stride))) < 0.02) {
      last <- 3 * sweep
    }
    # Only slow chains need a bar of their own, and their length is not known beforehand.
    if (predictor$progress && length(blocks) > 1) bar$report(sweep, NA)
  }
  predictor$state$unsettled <- isTRUE(predictor$state$unsettled) || last > 1.5 * sweep
  Map(factor_values, priors, noise)
}

factor_values <- function(prior, noise) {
  prior$mean + sqrt(prior$variance) * noise
}

conditional_sweep <- function(predictor, inputs, priors, y, noise, sweep) {
  blocks <- seq_along(priors)
  for (b in blocks) {
    inputs$levels[[b]]$mean <- priors[[b]]$mean
    for (other in blocks[-b]) {
      inputs$levels[[other]]$mean <- factor_values(priors[[other]], noise[[other]])
    }
    settings <- list(seed = predictor$seed, number = sweep * length(blocks) + b,
                     steps = if (length(blocks) == 1) 6 else 3, keys = priors[[b]]$keys)
    noise[[b]] <- call_core(
      cpp_jsdm_condition(inputs, b, y, settings, noise[[b]], predictor$backend),
      call = predictor$call
    )
  }
  noise
}

# The start is independent of all else, so its covariance with the present state is the share of it
# that remains. That is measured for the typical unit and for the units' mean, which in crossed
# levels may move more slowly, and is returned less two standard errors.
start_correlation <- function(start, noise, informed, stride) {
  if (length(informed) == 0) {
    return(0)
  }
  start <- start[, informed, drop = FALSE]
  noise <- noise[, informed, drop = FALSE]
  products <- list(rowMeans(start * noise), length(informed) * rowMeans(start) * rowMeans(noise))
  vapply(products, function(product) {
    by_draw <- rowSums(matrix(product, stride))
    mean(by_draw) - 2 * stats::sd(by_draw) / sqrt(stride)
  }, 0)
}

warn_conditioning <- function(predictor) {
  if (isTRUE(predictor$state$unsettled)) {
    warn_plain(
      sprintf("The factors of new units had not settled after %d sweeps.", most_conditional_sweeps),
      i = "The given species hardly tell two levels apart, so the prediction is approximate.",
      i = "Predict fewer rows for each new unit, or use a model with one of those levels.",
      kind = "fit"
    )
  }
}
