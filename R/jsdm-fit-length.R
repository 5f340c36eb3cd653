# How long the chains of a joint model run. They go in rounds, and each keeps the same number of
# draws from a longer run. The budget counts work and not time, so one seed gives one result.

# About the seconds of one sweep of one chain, on one core. The levels' factors are settled.
jsdm_sweep_seconds <- function(model) {
  species <- ncol(model$y)
  factors <- vapply(model$levels, function(level) level$factors %||% level$max_factors, 0)
  predictors <- length(own_columns(model)) + sum(model[["axes"]]$count, factors)
  passes <- max(1, 5 * jsdm_property(model$family, "is_stepped"),
                15 * (jsdm_property(model$family, "variance") == "none"))
  spatial <- vapply(model$levels, function(level) {
    units <- length(level$labels)
    solves <- if (is.null(level[["time"]])) 1 else 4
    units * switch(level$method, none = 10, full = units, nngp = 5 * solves * level$neighbours,
                   gpp = nrow(knot_points(level))^2 / 4)
  }, 0)
  cells <- length(model$y) * (3 + predictors / 6) + species * (300 + 10 * predictors^2)
  cells <- cells + 4 * length(model[["visits"]]$y) + 6 * length(model$y) * !is.null(model$classes)
  1e-9 * (4e4 + passes * cells + 3 * sum(factors * spatial) +
            length(model$correlation) * predictors)
}

# The settings of the first round, with the budget.
jsdm_first_round <- function(settings, model) {
  has_counts <- any(jsdm_property(model$family, "is_stepped"))
  settings$warmup <- settings$warmup %||% 300
  settings$thin <- settings$thin %||% if (has_counts) 1 else 2
  if (isTRUE(settings$until_converged)) {
    budget <- signif(min(400 / jsdm_sweep_seconds(model), 5e5), 2)
    settings$max_sweeps <- settings$max_sweeps %||% max(budget, 5000, jsdm_sweeps(settings))
  }
  settings
}

# The limits of convergence, for each judged quantity. The run aims at the `strict` ones of
# check_fit(). Once it is costly it settles for `enough`, and a fit warns beyond `least`. Few draws
# cannot show as much, however far apart they are.
jsdm_limits <- function(fit, kind) {
  settings <- fit$settings
  if (!is.null(settings$target_ess)) {
    return(replace(checking_limits, "size", settings$target_ess))
  }
  if (!isTRUE(settings$until_converged)) {
    return(warning_limits)
  }
  is_main <- grepl("^(beta\\[|omega_)", judged_diagnostics(fit)$variable) | kind == "strict"
  main <- list(strict = checking_limits, enough = c(1.016, 250), least = c(1.02, 200))[[kind]]
  limits <- list(rhat = ifelse(is_main, main[1], warning_limits[["rhat"]]),
                 size = ifelse(is_main, main[2], warning_limits[["size"]]))
  total <- settings$chains * settings$draws
  rhat <- pmax(limits$rhat, 1 + 30 / total)
  size <- pmin(limits$size, total / 4)
  if (kind != "least") list(rhat = rhat, size = size) else
    list(rhat = pmin(rhat, warning_limits[["rhat"]]), size = pmax(size, warning_limits[["size"]]))
}

# How many times longer a run must be to meet these limits. It is at most 1 if it does.
jsdm_shortfall <- function(fit, kind) {
  table <- judged_diagnostics(fit)
  limits <- jsdm_limits(fit, kind)
  max(limits[["size"]] / table$size, (table$rhat - 1) / (limits[["rhat"]] - 1))
}

# The `warmup` and `thin` of the next round, or NULL if the run is over.
jsdm_next_round <- function(fit, model) {
  settings <- fit$settings
  if (!isTRUE(settings$until_converged) || settings$draws < 8) {
    return(NULL)
  }
  shortfall <- jsdm_shortfall(fit, "strict")
  seconds <- settings$chains * fit$sweeps * jsdm_sweep_seconds(model)
  is_costly <- seconds * shortfall > 8
  if (is_costly) {
    shortfall <- jsdm_shortfall(fit, "enough")
  }
  if (shortfall <= 1) {
    return(NULL)
  }
  growth <- min(ceiling(1.1 * shortfall), if (is_costly) 3 else 6)
  # Chains that were far apart may still have been finding the posterior.
  if (worst_diagnostics(fit)$rhat < 1.1 && settings$draws >= 320) {
    thinned_round(settings, growth)
  } else {
    room <- (settings$max_sweeps - fit$sweeps) %/% (settings$draws * settings$thin)
    if (room > 0) list(warmup = fit$sweeps, thin = settings$thin * min(growth, room))
  }
}

# Its draws start among those already made, at one that kept its scores. A tenth becomes warm-up.
thinned_round <- function(settings, growth) {
  growth <- growth:2
  dropped <- 64 * floor(settings$draws * growth / 640)
  warmup <- settings$warmup + settings$thin * (dropped + 1 - growth)
  fits <- which(warmup + settings$draws * settings$thin * growth <= settings$max_sweeps)
  if (length(fits) > 0) list(warmup = warmup[fits[1]], thin = settings$thin * growth[fits[1]])
}

# The progress bar's label, which says how long the whole budget would take.
jsdm_round_label <- function(settings, done, seconds) {
  if (done == 0) {
    return("Sampling")
  }
  most <- (settings$max_sweeps - done) * seconds / done
  sprintf("Sampling until converged (at most %s more)",
          if (most < 90) sprintf("%.0f s", ceiling(most)) else sprintf("%.0f min", most / 60))
}
