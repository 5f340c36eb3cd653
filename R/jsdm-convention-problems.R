# Signs that one of Hmsc's defaults has decided a fit's answer.

# As jsdm_problems(): a named list of findings, each with its remedy.
jsdm_convention_problems <- function(fit) {
  if (jsdm_conventions(fit$model) != "hmsc") {
    return(list())
  }
  findings <- list(
    "factors and covariates" = absorbed_covariate_finding(fit),
    "latent variance of counts" = count_variance_finding(fit),
    "lognormal variances" = collapsed_variance_finding(fit),
    "scale of responses" = response_scale_finding(fit$model),
    "shortest range" = short_range_finding(fit)
  )
  lapply(found_problems(findings), function(found) {
    c(found[1], "This comes from Hmsc's defaults. Build the model with `conventions = \"gannet\"`.")
  })
}

absorbed_covariate_finding <- function(fit) {
  model <- fit$model
  unlist(lapply(names(model$levels), function(name) {
    level <- model$levels[[name]]
    units <- thinned_rows(length(level$labels), if (level$method == "none") 1e4 else 300)
    x <- (rowsum(model$x, level$index) / tabulate(level$index))[units, , drop = FALSE]
    x <- t(t(x) - colMeans(x))
    x <- x[, colMeans(x^2) > 1e-12, drop = FALSE]
    if (ncol(x) == 0) {
      return(NULL)
    }
    found <- score_alignments(level, fit$samples$levels[[name]], fit$samples$scored, units, x)
    limit <- stats::qchisq(0.001 / ncol(x), level$factors, lower.tail = FALSE)
    # With many units, an alignment beyond chance may still be too slight to matter.
    if (max(found) > max(limit, 0.1 * length(units))) {
      sprintf(paste("The factors of the level %s line up with %s beyond chance, so they may have",
                    "taken over its effects."), quoted(name), quoted(colnames(x)[which.max(found)]))
    }
  }))
}

# For each centred column of `x`, the sum over factors of (x' scores)^2 over its prior variance,
# averaged over some draws. Under the prior each draw's sum is chi-squared.
score_alignments <- function(level, draws, scored, units, x) {
  chosen <- thinned_rows(length(scored), 20)
  ranges <- draws$range[scored[chosen], , drop = FALSE]
  time_ranges <- draws[["time_range"]][scored[chosen], , drop = FALSE] %||% (0 * ranges)
  distances <- if (any(ranges + time_ranges > 0)) unit_distances(level, units)
  times <- level[["time"]]$values[units]
  pair <- row_ids(list(c(ranges), c(time_ranges)))
  covariance <- level$covariance %||% "exponential"
  variances <- vapply(first_rows(pair), function(i) {
    if (ranges[i] + time_ranges[i] == 0) {
      return(colSums(x^2))
    }
    correlations <- cpp_jsdm_correlations(distances, ranges[i], covariance) *
      if (is.null(times)) 1 else
        cpp_jsdm_correlations(abs(outer(times, times, "-")), time_ranges[i], covariance)
    colSums(x * (matrix(correlations, nrow(x)) %times% x))
  }, numeric(ncol(x)))
  scores <- matrix(aperm(draws$scores[chosen, units, , drop = FALSE], c(2, 1, 3)), nrow(x))
  variances <- matrix(variances, ncol(x))[, pair, drop = FALSE]
  rowSums(cross_product(x, scores)^2 / variances) / length(chosen)
}

# On a sphere these are chords, which are near enough.
unit_distances <- function(level, units) {
  if (is.null(level$coords)) {
    return(level$distances[units, units])
  }
  points <- core_coordinates(level$coords[units, , drop = FALSE], level$lonlat)
  as.matrix(stats::dist(points)) * if (level$lonlat) earth_radius else 1
}

# The log of a count varies by about 1 / mean + 1 / size, and the latent variance adds to that.
count_variance_finding <- function(fit) {
  model <- fit$model
  own <- which(jsdm_property(model$family, "variance") == "fixed")
  if (length(own) == 0 || model$priors$count_variance != 0.01) {
    return(NULL)
  }
  noise <- 1 / colMeans(model$y[, own, drop = FALSE], na.rm = TRUE)
  sized <- jsdm_property(model$family[own], "has_size")
  if (any(sized)) {
    sizes <- summarise_entries(fit$samples$size[, own[sized], drop = FALSE], 0.5)$estimate
    noise[sized] <- noise[sized] + 1 / sizes
  }
  inflation <- sqrt(1 + 0.01 / noise)
  large <- which(inflation > 1.2)
  if (length(large) > 0) {
    sprintf(paste("The counts of %s are so large that their latent variance of 0.01 matters: it",
                  "inflates standard errors up to %.1f times, or biases a size."),
            listed_names(colnames(model$y)[own[large]], 3), max(inflation[large]))
  }
}

# A variance that the data hold near 0 has no long upper tail. One that the prior holds there has.
collapsed_variance_finding <- function(fit) {
  model <- fit$model
  own <- which(jsdm_property(model$family, "variance") == "estimated" &
                 jsdm_property(model$family, "is_count") & model$priors$variance_rate <= 1e-4)
  if (length(own) == 0) {
    return(NULL)
  }
  variances <- summarise_entries(fit$samples$variance[, own, drop = FALSE], 0.95)
  collapsed <- variances$estimate < 0.01 & variances$upper > 0.25
  if (mean(collapsed) >= 0.1) {
    sprintf(paste("The prior has pulled the latent variance of %s below 0.01, where the data allow",
                  "far more."), listed_names(colnames(model$y)[own[collapsed]], 3))
  }
}

response_scale_finding <- function(model) {
  own <- which(jsdm_property(model$family, "is_continuous"))
  y <- standardised_responses(model$y[, own, drop = FALSE], model, own)
  sizes <- sqrt(colMeans(y^2, na.rm = TRUE))
  far <- which(sizes > 20 | (sizes > 0 & sizes < 0.05))
  if (length(far) > 0) {
    sprintf("The priors suit normal responses of about 1, but those of %s are about %s.",
            listed_names(colnames(y)[far], 3), signif(sizes[far][which.max(log(sizes[far])^2)], 2))
  }
}

short_range_finding <- function(fit) {
  levels <- Filter(function(level) length(level$ranges) > 2 && level$ranges[1] == 0,
                   fit$model$levels)
  unlist(Map(function(level, name) {
    active <- which(!idle_factors(fit$samples, fit$model, name))
    ranges <- fit$samples$levels[[name]]$range[, active, drop = FALSE]
    if (!any(colMeans(ranges <= level$ranges[3]) > 0.5)) {
      return(NULL)
    }
    nearest <- stats::median(nearest_distances(level))
    if (nearest < level$ranges[2] / 5) {
      sprintf(paste("A range of the level %s is at the foot of its grid, whose first step is %s,",
                    "while neighbouring units are about %s apart. A shorter one would be missed."),
              quoted(name), signif(level$ranges[2], 3), signif(nearest, 2))
    }
  }, levels, names(levels)), use.names = FALSE)
}
