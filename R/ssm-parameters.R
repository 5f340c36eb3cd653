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
ssm_required_ranges <- function(statement) {
  within <- function(x) {
    if (!is.call(x)) {
      return(NULL)
    }
    range <- switch(as.character(x[[1]]), sqrt = , log = , log2 = , log10 = c(0, Inf),
                    qlogis = c(0, 1))
    c(if (!is.null(range) && is.name(x[[2]])) stats::setNames(list(range), as.character(x[[2]])),
      do.call(c, lapply(as.list(x)[-1], within)))
  }
  ranges <- if (!is.null(statement$family)) ssm_families[[statement$family]]$ranges
  direct <- Filter(is.name, statement$given[names(statement$given) %in% names(ranges)])
  c(stats::setNames(as.list(ranges[names(direct)]), vapply(direct, as.character, "")),
    do.call(c, unname(lapply(expressions_of(statement), within))))
}

# A parameter that a constraint names is left to that constraint.
check_prior_ranges <- function(model, call) {
  free <- model$priors[!base_name(names(model$priors)) %in% names_read(model$program$constraints)]
  for (statement in ssm_statements(model)) {
    ranges <- ssm_required_ranges(statement)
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

# For rows of unbounded coordinates: the `parameters`, and the `log_prior` of those coordinates up
# to a constant, which is -Inf outside the constraints.
ssm_from_unbounded <- function(model, coordinates) {
  at <- cpp_prior_transform(model$priors, coordinates)
  colnames(at$parameters) <- names(model$priors)
  at$log_prior[!is.finite(at$log_prior) | !ssm_meets_constraints(model, at$parameters)] <- -Inf
  at
}
