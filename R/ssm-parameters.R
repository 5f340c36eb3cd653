# The parameters of a state-space model: their priors, and the unbounded scale they are sampled on.

by_block_names <- function(model) {
  unique(base_name(grep("[", names(model$priors), fixed = TRUE, value = TRUE)))
}

# One prior for each parameter, and for each block of one that differs by block.
expand_ssm_priors <- function(priors, series, call) {
  names(priors) <- vapply(priors, `[[`, "", "name")
  if (length(priors) == 0 || anyDuplicated(names(priors))) {
    abort_plain(
      if (length(priors) == 0) "`priors` is empty." else
        sprintf("`priors` has two priors for %s.",
                quoted(names(priors)[duplicated(names(priors))][1])),
      i = "Give each parameter one, as in `r ~ dnorm(0, 1)`.", call = call
    )
  }
  block <- series$arguments$block
  expanded <- lapply(unique(base_name(names(priors))), function(name) {
    own <- priors[base_name(names(priors)) == name]
    if (identical(names(own), name)) {
      return(own)
    }
    wanted <- sprintf("%s[%s]", name, series$blocks)
    general <- sprintf("%s[%s]", name, block)
    remedy <- if (is.null(block)) "An index needs a model with `block`." else
      sprintf("Give a prior for `%s`, or for each of %s.", general, listed(wanted))
    for (odd in setdiff(names(own), if (!is.null(block)) c(wanted, general))) {
      abort_plain(sprintf("`priors` names %s, which is not a block's parameter.", quoted(odd)),
                  i = remedy, call = call)
    }
    lapply(stats::setNames(nm = wanted), function(one) {
      prior <- own[[one]] %||% own[[general]] %||%
        abort_plain(sprintf("`priors` has none for %s.", quoted(one)), i = remedy, call = call)
      replace(prior, "name", one)
    })
  })
  do.call(c, expanded)
}

# The ranges of the bare names that stand where only some numbers may.
required_ranges <- function(statement) {
  within <- function(x) {
    if (!is.call(x)) {
      return(NULL)
    }
    range <- switch(as.character(x[[1]]), sqrt = , log = , log2 = , log10 = c(0, Inf),
                    qlogis = c(0, 1))
    c(if (!is.null(range) && is.name(x[[2]])) stats::setNames(list(range), as.character(x[[2]])),
      do.call(c, lapply(as.list(x)[-1], within)))
  }
  direct <- Filter(is.name, statement$given)
  direct <- direct[!names(direct) %in% c("mean", "meanlog", "min", "max")]
  ranges <- lapply(names(direct), function(name) c(0, if (name == "prob") 1 else Inf))
  c(stats::setNames(ranges, vapply(direct, as.character, "")),
    do.call(c, unname(lapply(expressions_of(statement), within))))
}

# A parameter that a constraint names is left to that constraint.
check_prior_ranges <- function(model, call) {
  free <- model$priors[!base_name(names(model$priors)) %in% names_read(model$program$constraints)]
  for (statement in all_statements(model)) {
    ranges <- required_ranges(statement)
    for (i in seq_along(ranges)) {
      for (prior in free[base_name(names(free)) == names(ranges)[i]]) {
        bulk <- prior_quantile(prior, c(0.001, 0.999))
        if (bulk[1] < ranges[[i]][1] || bulk[2] > ranges[[i]][2]) {
          statement_refuser(statement, call)(
            sprintf("needs %s from %s to %s, and the prior `%s` goes outside that", prior$name,
                    ranges[[i]][1], ranges[[i]][2], format_prior(prior)),
            i = "Choose a prior within the range, or cut this one short with `constraints`."
          )
        }
      }
    }
  }
}

ssm_prior_density <- function(prior, x) {
  prior_function(prior, "d", (x - prior$shift) / prior$scale, log = TRUE) - log(abs(prior$scale))
}

# How a prior's own variate, before its shift and scale, is made from an unbounded coordinate: its
# `value`, the `log_slope` of that, and the `inverse`. Each gives the prior tails like a normal's,
# because a mixture would miss a long tail in one coordinate alone.
prior_map <- function(prior) {
  p <- prior$parameters
  ends <- if (prior$distribution == "dunif") p else c(0, 1)
  unit <- switch(prior$distribution, dgamma = p[1] / p[2], dexp = 1 / p[1], p[2])
  upper <- function(u) stats::pnorm(u, lower.tail = FALSE, log.p = TRUE)
  switch(prior$distribution,
    dbeta = , dunif = list(
      value = function(u) ends[1] + (ends[2] - ends[1]) * stats::pnorm(u),
      log_slope = function(u, x) -u^2 / 2,
      inverse = function(x) pmin(pmax(stats::qnorm((x - ends[1]) / (ends[2] - ends[1])), -8), 8)
    ),
    dgamma = , dexp = , dweibull = list(
      value = function(u) -unit * upper(u), log_slope = function(u, x) x / unit - u^2 / 2,
      inverse = function(x) pmax(stats::qnorm(-x / unit, lower.tail = FALSE, log.p = TRUE), -15)
    ),
    dlnorm = list(value = exp, log_slope = function(u, x) u,
                  inverse = function(x) pmin(pmax(log(x), -200), 200)),
    list(value = identity, log_slope = function(u, x) 0, inverse = identity)
  )
}

# For rows of unbounded coordinates: the `parameters`, and the `log_prior` of those coordinates up
# to a constant, which is -Inf outside the constraints.
from_unbounded <- function(model, coordinates) {
  parameters <- coordinates
  log_prior <- 0
  for (j in seq_along(model$priors)) {
    prior <- model$priors[[j]]
    map <- prior_map(prior)
    x <- map$value(coordinates[, j])
    log_prior <- log_prior + map$log_slope(coordinates[, j], x) +
      prior_function(prior, "d", x, log = TRUE)
    parameters[, j] <- prior$shift + prior$scale * x
  }
  colnames(parameters) <- names(model$priors)
  log_prior[!is.finite(log_prior) | !meets_constraints(model, parameters)] <- -Inf
  list(parameters = parameters, log_prior = log_prior)
}

# Unbounded coordinates of draws from the priors, which ignore the constraints.
unbounded_prior_draws <- function(model, uniforms) {
  for (j in seq_along(model$priors)) {
    prior <- model$priors[[j]]
    uniforms[, j] <- prior_map(prior)$inverse(prior_function(prior, "q", uniforms[, j]))
  }
  uniforms
}
