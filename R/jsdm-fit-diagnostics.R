# Whether the chains of a joint model have converged. The sign, order and rotation of factors are
# free, so loadings and scores are never judged, and only what they determine is.

# R-hat and effective sizes for an array whose first dimension holds the chains in turn.
convergence_of <- function(draws, chains, threads) {
  length <- NROW(draws) / chains
  size <- 2 * chains * (length %/% 2)
  ranks <- 1 + seq(0, length.out = max(2 * size - 1, 0)) / 2
  scores <- stats::qnorm((ranks - 3 / 8) / (size + 1 / 4))
  values <- call_core(cpp_convergence(draws, length, chains, scores, threads))
  values[is.nan(values)] <- NA
  list(rhat = values[, 1], ess_bulk = values[, 2], ess_tail = values[, 3])
}

judged_blocks <- function(model, samples) {
  pairs <- judged_pairs(ncol(model$y))
  c(parameter_blocks(model, samples), lapply(names(samples$levels), function(name) {
    omega_block(samples, name, pairs[, 1], pairs[, 2])
  }))
}

jsdm_diagnostics <- function(model, samples, chains, threads) {
  new_frame(stack_columns(lapply(judged_blocks(model, samples), function(block) {
    c(list(variable = block$names), convergence_of(block$draws, chains, threads))
  })))
}

# Every pair of a few species, and otherwise 50 variances and 150 covariances spread over them all.
judged_pairs <- function(species) {
  if (species < 20) {
    return(which(upper.tri(diag(species), diag = TRUE), arr.ind = TRUE))
  }
  own <- thinned_rows(species, 50)
  place <- thinned_rows(species * (species - 1) / 2, 150)
  second <- ceiling((sqrt(8 * place + 1) + 1) / 2)
  rbind(cbind(own, own), cbind(place - (second - 1) * (second - 2) / 2, second))
}

# A value that could not be computed counts as the worst. But `rho` and a range lie on grids, and
# may rightly stay at one value, or have no upper tail.
jsdm_worst <- function(fit) {
  table <- fit$diagnostics
  gridded <- table$variable == "rho" | startsWith(table$variable, "range_")
  table <- table[!gridded | !is.na(table$ess_bulk), ]
  rhat <- ifelse(is.na(table$rhat), ifelse(is.na(table$ess_bulk), Inf, 1), table$rhat)
  size <- pmin(table$ess_bulk, table$ess_tail, na.rm = TRUE)
  size[is.na(size)] <- 0
  list(rhat = max(rhat), rhat_of = table$variable[which.max(rhat)], size = min(size),
       size_of = table$variable[which.min(size)])
}

# Each problem is a finding and its remedy.
jsdm_problems <- function(fit, most_rhat, least_size) {
  worst <- jsdm_worst(fit)
  settings <- fit$settings
  table <- fit$diagnostics
  others <- function(wrong) {
    more <- sum(wrong, na.rm = TRUE) - 1
    if (more > 0) sprintf(", and %s of the %s other quantities also fall short", with_commas(more),
                          with_commas(nrow(table) - 1)) else ""
  }
  longer <- if (!is.null(settings$target_ess)) {
    "Raise `max_sweeps`, or give a higher `target_ess` if it was reached."
  } else if (settings$chains * settings$draws < 800) {
    "Raise `draws`, and then `thin`."
  } else {
    sprintf("Give `target_ess = 400` to run until it is enough, or raise `thin` from %.0f.",
            settings$thin)
  }
  problems <- list(
    sampler = if (!is.null(fit$failure)) c(
      sprintf("The sampler failed, and the %s of each chain before that are kept. %s",
              counted(settings$draws, "draw"), fit$failure), failure_remedy
    ),
    "R-hat" = if (worst$rhat > most_rhat) c(
      sprintf("The chains have not converged: R-hat is %.3f for %s%s.", worst$rhat, worst$rhat_of,
              others(table$rhat > most_rhat)),
      paste(longer, "If it stays high, drop the rarest species or use fewer factors.")
    ),
    "effective size" = if (worst$size < least_size) c(
      sprintf("The effective sample size is only %.0f for %s%s.", floor(worst$size), worst$size_of,
              others(pmin(table$ess_bulk, table$ess_tail, na.rm = TRUE) < least_size)), longer
    )
  )
  problems[lengths(problems) > 0]
}

jsdm_warnings <- function(fit) {
  target <- fit$settings$target_ess
  if (is.null(target)) jsdm_problems(fit, 1.05, 100) else jsdm_problems(fit, 1.01, target)
}

jsdm_verdict <- function(fit) {
  settings <- fit$settings
  worst <- jsdm_worst(fit)
  c(sprintf("%s of %s, with thin = %.0f after %s of warm-up.", counted(settings$chains, "chain"),
            counted(settings$draws, "draw"), settings$thin, counted(settings$warmup, "sweep")),
    sprintf("Largest R-hat %.3f; least effective size %s.", worst$rhat, with_commas(worst$size)))
}
