# From calls to the animals that made them.

has_call_rate <- function(model) {
  !is.null(model$arguments[["call_rate"]])
}

check_call_rate <- function(rates, call) {
  if (!is.numeric(rates) || !isTRUE(all(rates >= 0 & rates < 1e6)) || !any(rates > 0)) {
    abort_input(c(
      "{.arg call_rate} must be numbers from 0 to a million, and not all 0.",
      i = "Give an animal's calls in one session: their mean, or those of each of some animals."
    ), call = call)
  }
}

mean_call_rate <- function(model) {
  mean(model$arguments[["call_rate"]] %||% 1)
}

# Each simulated animal once for each of its calls, from its one centre.
calls_of <- function(model, population) {
  rates <- model$arguments[["call_rate"]]
  if (is.null(rates)) {
    return(population)
  }
  size <- length(population$cell)
  caller <- rep(seq_len(size), stats::rpois(size, rates[sample.int(length(rates), size, TRUE)]))
  pick_rows(population, caller)
}

# Estimates of calls, as those of animals. The mean rate's error adds in squares, on the log scale.
per_caller <- function(estimates, model, level) {
  rates <- model$arguments$call_rate
  variance <- if (length(rates) > 1) stats::var(rates) / length(rates) / mean(rates)^2 else 0
  width <- stats::qt((1 + level) / 2, max(length(rates) - 1, 1))^2 * variance
  centre <- estimates$estimate
  limit <- function(name, sign) {
    ifelse(centre > 0, centre * exp(sign * sqrt(log(estimates[[name]] / centre)^2 + width)), 0)
  }
  own <- list(estimate = centre, se = sqrt(estimates$se^2 + centre^2 * variance),
              lower = limit("lower", -1), upper = limit("upper", 1))
  estimates[names(own)] <- lapply(own, `/`, mean(rates))
  estimates
}

# An abundance table, with the animals that its expected calls imply.
with_callers <- function(table, model, level) {
  if (!has_call_rate(model)) {
    return(table)
  }
  callers <- per_caller(table[table$type == "expected", ], model, level)
  callers$type <- "animals"
  table <- stack_columns(list(as.list(table), as.list(callers)))
  new_frame(pick_rows(table, order(table$session)))
}

# The calls that are simulated to find the factor, which gives it to about 3%.
calls_for_factor <- 4000

# The factor by which repeated calls raise the variance of log density, at an `estimate`.
#
# The score is a sum over calls, so its variance is the information plus a term for each ordered
# pair of one animal's calls. A call's influence on log density is its score along one direction.
# The mean product of two influences comes from simulated animals that each call twice.
call_factor <- function(run, estimate) {
  model <- run$model
  point <- rbind(estimate$coefficients)
  rows <- judged_rows(model)$density$matrix
  root <- estimate$covariance_root
  axes <- rows[unique(thinned_rows(nrow(rows), 4)), , drop = FALSE] %times%
    root[match(colnames(rows), colnames(point)), , drop = FALSE]
  ses <- sqrt(rowSums(axes^2))
  rates <- model$arguments$call_rate
  if (!any(ses > 0) || animals_seen(model) == 0) {
    return(1 + mean(rates^2) / mean(rates))
  }
  steps <- delta_step * root %times% t(axes[ses > 0, , drop = FALSE] / ses[ses > 0])
  # So many times the real calls are simulated.
  calls <- sum(true_populations(model, point, run$call)$expected)
  scale <- min(calls_for_factor / animals_seen(model), 2e6 / calls)
  pairs <- with_seed(1, simulate_call_pairs(model, point, scale / 2, run$call))
  model$data$sessions <- pairs$sessions
  tables <- scr_compile(model, run$call)$tables
  described <- call_core(cpp_scr_describe(
    scr_specification(model, tables = tables, counts = "poisson"), run$backend,
    t(cbind(steps, -steps) + estimate$coefficients), NULL
  ), call = run$call)
  heard <- (described$expected - described$unseen)[, animal_strata(tables), drop = FALSE]
  logs <- t(described$animal_values + log(heard))
  forward <- seq_len(ncol(steps))
  influence <- (logs[, forward, drop = FALSE] - logs[, -forward, drop = FALSE]) / (2 * delta_step)
  products <- colSums(rowsum(influence, pairs$caller[core_animals(model)$row])^2) -
    colSums(influence^2)
  max(1 + max(products) / scale * mean(rates^2) / mean(rates), 1)
}

# The `sessions` of a survey with so many animals for each expected call, all of which call twice,
# and the `caller` of each call that was heard.
simulate_call_pairs <- function(model, point, animals, call) {
  truth <- true_populations(model, point, call)
  parts <- Map(function(session, plan, number) {
    population <- draw_population(plan, truth, animals)
    caller <- rep(seq_along(population$cell), 2)
    population <- pick_rows(population, caller)
    captures <- simulate_captures(model, plan, population, point, call)
    list(session = simulated_session(model, session, plan, population, captures,
                                     known_class_share(model)),
         caller = caller[sort(unique(captures$animal))] + 1e8 * number)
  }, model$data$sessions, simulation_plans(model, call), seq_along(model$data$sessions))
  list(sessions = lapply(parts, `[[`, "session"), caller = unlist(lapply(parts, `[[`, "caller")))
}

needs_call_factor <- function(run) {
  has_call_rate(run$model) && is.null(run$grouping)
}

with_call_grouping <- function(run, factor, method) {
  run$grouping <- list(factor = factor, call_rate = mean_call_rate(run$model))
  on_model(run, run$model, method)
}

# Takes a maximum-likelihood fit whose mesh is settled.
with_repeated_calls <- function(result, run) {
  if (!needs_call_factor(run)) {
    return(result)
  }
  run$model <- result$model
  run <- with_call_grouping(run, call_factor(run, result), "ml")
  run$last_mode <- if (length(result$unfixed) == 0) result$coefficients
  replace(new_scr_fit(run, "ml", scr_fit_ml(run)), "mesh_errors", result["mesh_errors"])
}

# A posterior's factor is found at its mode, which is then found again with it.
with_settled_calls <- function(run) {
  if (!needs_call_factor(run)) {
    return(run)
  }
  settle <- function() {
    mode <- remembered(run, "mode", scr_find_mode(run, with_priors = TRUE))
    factor <- call_factor(run, mode_estimate(run$model, mode))
    note_stage(run$journal, "mode",
               scr_find_mode(with_call_grouping(run, factor, "posterior"), with_priors = TRUE))
    factor
  }
  with_call_grouping(run, remembered(run, "calls", settle()), "posterior")
}

independent_calls_line <- function(fit) {
  if (has_signals(fit$model) && is.null(fit$grouping)) {
    paste("Intervals take each call to be another animal's. If animals called more than once, they",
          "are too narrow: give the model `call_rate`.")
  }
}
