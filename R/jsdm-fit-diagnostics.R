# Whether the chains of a joint model have converged. The sign, order and rotation of factors are
# free, so loadings and scores are never judged, and only what they determine is.

jsdm_judged_blocks <- function(model, samples) {
  pairs <- judged_pairs(ncol(model$y))
  c(jsdm_main_blocks(model, samples), lapply(associated_levels(model), function(name) {
    omega_block(samples, name, pairs[, 1], pairs[, 2])
  }))
}

jsdm_diagnostics <- function(model, samples, chains, threads) {
  table <- new_frame(stack_columns(lapply(jsdm_judged_blocks(model, samples), function(block) {
    diagnostics_table(block$draws, block$names, chains, threads)
  })))
  # These lie on grids or may be switched off, and so may rightly stay at one value.
  gridded <- table$variable %in% c("rho", jsdm_selected_names(model)) |
    grepl("^(time_)?range_", table$variable)
  table$judged <- !gridded | !is.na(table$ess_bulk)
  table$judged[table$variable %in% jsdm_idle_ranges(samples, model)] <- FALSE
  table
}

# Every pair of a few species, and otherwise every variance and 150 evenly spread covariances.
judged_pairs <- function(species) {
  if (species < 20) {
    return(which(upper.tri(diag(species), diag = TRUE), arr.ind = TRUE))
  }
  own <- seq_len(species)
  place <- thinned_rows(species * (species - 1) / 2, 150)
  second <- ceiling((sqrt(8 * place + 1) + 1) / 2)
  rbind(cbind(own, own), cbind(place - (second - 1) * (second - 2) / 2, second))
}

jsdm_problems <- function(fit, limits = jsdm_limits(fit, "least")) {
  unconverged <- convergence_problems(fit, limits, jsdm_longer(fit, limits), jsdm_if_stuck(fit))
  unconverged <- lapply(found_problems(unconverged), function(problem) {
    c(paste(problem[1], jsdm_affected(fit, limits)), problem[2])
  })
  found_problems(list(sampler = failure_problem(fit, jsdm_remedy)), unconverged)
}

jsdm_longer <- function(fit, limits) {
  settings <- fit$settings
  if (settings$chains * settings$draws < 2 * max(limits[["size"]], 400)) {
    return("Raise `draws`.")
  }
  if (!isTRUE(settings$until_converged)) {
    return("Leave out `warmup` and `thin`, and the fit will run until it converges.")
  }
  shortfall <- jsdm_shortfall(fit, "enough")
  if (shortfall <= 1 && is.null(settings$target_ess)) {
    return("The run settled for less, to save time. Give `target_ess = 400` for it to go on.")
  }
  sweeps <- max(min(max(3 * shortfall, 5), 30) * fit$sweeps, 2 * settings$max_sweeps)
  sprintf("Give `max_sweeps = %.0f` to let it run for longer.", signif(sweeps, 2))
}

jsdm_if_stuck <- function(fit) {
  if (length(fit$model$levels) == 0) {
    "drop the rarest species"
  } else if (jsdm_conventions(fit$model) == "hmsc") {
    "give `conventions = \"gannet\"`, whose priors leave the factors fewer modes"
  } else {
    "the factors have several modes, so try another number of them"
  }
}

# The kinds of quantity that fall short, and the species whose own quantities do.
jsdm_affected <- function(fit, limits) {
  table <- judged_diagnostics(fit)
  wrong <- table$rhat > limits[["rhat"]] | table$size < limits[["size"]]
  variables <- table$variable[wrong][order(table$size[wrong])]
  kinds <- sub("\\[.*", "", table$variable)
  counts <- vapply(unique(kinds[wrong]), function(kind) {
    sprintf("%s (%d of %d)", kind, sum(wrong[kinds == kind]), sum(kinds == kind))
  }, "")
  species <- colnames(fit$model$y)
  own <- c(sprintf("beta[%s,%s]", colnames(fit$model$x), rep(species, each = ncol(fit$model$x))),
           outer(species, names(fit$model$levels), function(j, level) {
             sprintf("omega_%s[%s,%s]", level, j, j)
           }), sprintf("variance[%s]", species), sprintf("size[%s]", species))
  owners <- c(rep(species, each = ncol(fit$model$x)), rep_len(species, length(own)))
  affected <- unique(stats::na.omit(owners[match(variables, own)]))
  paste0("Affected: ", listed(counts, 10),
         if (length(affected) > 0) paste(", in", listed_names(affected)), ".")
}

jsdm_sampler_line <- function(fit) {
  settings <- fit$settings
  sprintf("%s, with thin = %.0f after %s of warm-up.", chains_label(fit), settings$thin,
          counted(settings$warmup, "sweep"))
}

jsdm_verdict <- function(fit) {
  verdict_lines(c(jsdm_sampler_line(fit), convergence_line(fit)),
                c(jsdm_problems(fit), jsdm_convention_problems(fit)))
}
