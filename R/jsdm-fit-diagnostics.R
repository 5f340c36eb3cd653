# Whether the chains of a joint model have converged. The sign, order and rotation of factors are
# free, so loadings and scores are never judged, and only what they determine is.

jsdm_judged_blocks <- function(model, samples) {
  pairs <- judged_pairs(ncol(model$y))
  c(jsdm_main_blocks(model, samples), lapply(names(samples$levels), function(name) {
    omega_block(samples, name, pairs[, 1], pairs[, 2])
  }))
}

jsdm_diagnostics <- function(model, samples, chains, threads) {
  table <- new_frame(stack_columns(lapply(jsdm_judged_blocks(model, samples), function(block) {
    diagnostics_table(block$draws, block$names, chains, threads)
  })))
  # These lie on grids, and may rightly stay at one value.
  gridded <- table$variable == "rho" | startsWith(table$variable, "range_")
  table$judged <- !gridded | !is.na(table$ess_bulk)
  table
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

jsdm_problems <- function(fit, limits = NULL) {
  settings <- fit$settings
  limits <- limits %||% if (is.null(settings$target_ess)) warning_limits else
    replace(checking_limits, "size", settings$target_ess)
  longer <- if (!is.null(settings$target_ess)) {
    "Raise `max_sweeps`, or give a higher `target_ess` if it was reached."
  } else if (settings$chains * settings$draws < 800) {
    "Raise `draws`, and then `thin`."
  } else {
    sprintf("Give `target_ess = 400` to run until it is enough, or raise `thin` from %.0f.",
            settings$thin)
  }
  found_problems(
    list(sampler = failure_problem(fit, jsdm_remedy)),
    convergence_problems(fit, limits, longer, "drop the rarest species or use fewer factors")
  )
}

jsdm_sampler_line <- function(fit) {
  settings <- fit$settings
  sprintf("%s, with thin = %.0f after %s of warm-up.", chains_label(fit), settings$thin,
          counted(settings$warmup, "sweep"))
}

jsdm_verdict <- function(fit) {
  verdict_lines(c(jsdm_sampler_line(fit), convergence_line(fit)), jsdm_problems(fit))
}
