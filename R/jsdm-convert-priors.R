# Telling Hmsc's default priors from those that an author chose.

# A model's arguments without the priors that have Hmsc's default values. The model has `columns`
# of covariates, and its resolved `levels`, if they are given, tell the default grids of ranges.
without_hmsc_defaults <- function(arguments, columns, family, levels, call) {
  priors <- as.list(arguments$priors)
  is_identity <- function(x) if (is.matrix(x)) all(x == diag(nrow(x))) else all(x == 1)
  free <- jsdm_property(family, "variance") == "estimated"
  is_count <- jsdm_property(family, "is_count")
  is_usual <- function(name, usual) {
    is.null(priors[[name]]) ||
      all((by_species(priors[[name]], names(family), name, call) == usual)[free])
  }
  usual <- c(
    gamma_mean = all(priors$gamma_mean == 0), v_df = all(priors$v_df == columns + 1),
    vapply(c(gamma_covariance = "gamma_covariance", v_scale = "v_scale"), function(name) {
      is_identity(priors[[name]])
    }, NA),
    rho = is_hmsc_grid(priors$rho_grid, priors$rho_weights, 1, 1e-8),
    variance = is_usual("variance_shape", ifelse(is_count, 0.5, 1)) &&
      is_usual("variance_rate", ifelse(is_count, 1e-4, 0.01))
  )
  group <- sub("^(rho|variance)_.*", "\\1", names(priors))
  arguments$priors <- priors[!group %in% names(which(usual))]
  given <- named_levels(arguments$levels, call)
  arguments$levels <- Map(function(level, name) {
    level$priors <- level_priors(changed_level_priors(level$priors, levels[[name]]), TRUE, call)
    without_given_priors(level)
  }, given, names(given))
  arguments
}

changed_level_priors <- function(priors, resolved) {
  ordered <- unlist(hmsc_shrinkage[c("a1", "b1", "a2", "b2")])
  given <- unlist(priors[intersect(names(ordered), names(priors))])
  # The extent of degrees is measured a little differently here and in Hmsc.
  usual_grid <- !is.null(resolved$ranges) &&
    is_hmsc_grid(resolved$ranges, resolved$range_prior, level_extent(resolved), 0.1)
  usual <- c("nu"[all(priors$nu == hmsc_shrinkage$nu)],
             names(ordered)[all(given == ordered[names(given)])],
             c("range_grid", "range_weights")[usual_grid])
  priors[!names(priors) %in% usual]
}

# Whether a grid has 100 even steps from 0 to about `last`, with half of its weight on 0.
is_hmsc_grid <- function(grid, weights, last, tolerance) {
  length(grid) == 101 && length(weights) == 101 && abs(grid[101] / last - 1) < tolerance &&
    all(abs(grid / grid[101] - 0:100 / 100) < 1e-8) &&
    all(abs(weights / sum(weights) - c(0.5, rep(0.005, 100))) < 1e-8)
}
