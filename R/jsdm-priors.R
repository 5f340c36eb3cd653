# The priors of a joint model. They are conjugate or discrete, so each is set by a few numbers.

jsdm_prior_aliases <- c(
  mGamma = "gamma_mean", UGamma = "gamma_covariance", V0 = "v_scale", f0 = "v_df",
  rhopw = "rho_weights", aSigma = "variance_shape", bSigma = "variance_rate",
  alphapw = "range_weights"
)

jsdm_priors <- function(given, model, call) {
  covariates <- unpenalised_names(model)
  p <- length(covariates)
  q <- ncol(model$traits)
  defaults <- list(
    gamma_mean = 0, gamma_covariance = 1, v_scale = 1, v_df = p + 1, rho_grid = 0:100 / 100,
    rho_weights = NULL, variance_shape = jsdm_property(model$family, "variance_shape"),
    variance_rate = jsdm_property(model$family, "variance_rate"), count_variance = 0.01,
    size_shape = 1, size_rate = 0.1
  )
  given <- given %||% list()
  defaults <- c(defaults, jsdm_term_priors(model))
  known <- c(names(c(defaults, detection_priors, hmsc_axis_priors)), "variance_scale", "size_scale",
             "share_precision", "coupling_sd", "smooth_scale")
  check_named_list(given, unique(known), "priors", call, jsdm_prior_aliases)
  given <- given[lengths(given) > 0]
  defaults <- c(defaults, detection_priors[!is.null(model[["visits"]])], share_priors(model))
  if (jsdm_conventions(model) == "gannet") {
    own <- gannet_priors(model, names(given))
    defaults[names(own)] <- own
  }
  check_priors_apply(names(given), model, call)
  check_prior_labels(given, covariates, colnames(model$traits), call)
  priors <- replace(defaults, names(given), given)
  if (!all_finite(priors$gamma_mean) || !length(priors$gamma_mean) %in% c(1, p * q) ||
        (is.matrix(priors$gamma_mean) && nrow(priors$gamma_mean) != p)) {
    abort_input("{.arg gamma_mean} must be one number, or a {p} by {q} matrix.", call = call)
  }
  priors$gamma_mean <- rep_len(as.numeric(priors$gamma_mean), p * q)
  check_memory(40 * (p * q)^2, "The prior of `gamma`", "Use fewer covariates or traits.", call)
  priors$gamma_covariance <- jsdm_prior_matrix(priors$gamma_covariance, p * q, "gamma_covariance",
                                               call)
  priors$v_scale <- jsdm_prior_matrix(priors$v_scale, p, "v_scale", call)
  check_between(priors$v_df, p, 1e9, "v_df", call)
  priors$rho_weights <- grid_weights(priors$rho_grid, priors$rho_weights, 1, "rho", call)
  priors$rho_weights <- possible_rho_weights(priors, model$correlation, call)
  check_between(priors$coupling_sd %||% 0, 0, 1000, "coupling_sd", call)
  for (name in intersect(names(c(detection_priors, jsdm_term_priors(model), share_priors(model))),
                         names(priors))) {
    check_between(priors[[name]], 1e-6, 1e6, name, call)
  }
  checked_dispersion_priors(priors, names(given), model, call)
}

checked_dispersion_priors <- function(priors, given, model, call) {
  for (kind in c("variance", "size")) {
    names <- paste0(kind, c("_scale", "_shape", "_rate"))
    check_between(priors[[names[1]]] %||% 1, 1e-6, 1e6, names[1], call)
    if (names[1] %in% given && any(names[-1] %in% given)) {
      abort_plain(sprintf("`%s` sets a Lomax prior, and `%s` a gamma.", names[1],
                          intersect(names[-1], given)[1]),
                  i = "Remove one or the other.", call = call)
    }
  }
  for (name in c("variance_shape", "variance_rate")) {
    if (!all_finite(priors[[name]]) || any(priors[[name]] <= 0)) {
      abort_input("{.arg {name}} must hold positive numbers.", call = call)
    }
    if (name %in% given) {
      priors[[name]] <- by_species(priors[[name]], species_names(model), name, call)[
        column_species(model)
      ]
    }
  }
  if (!is_number(priors$count_variance) || priors$count_variance != 0) {
    check_between(priors$count_variance, 1e-6, 100, "count_variance", call)
  }
  check_positive(priors$size_shape, "size_shape", call)
  check_positive(priors$size_rate, "size_rate", call)
  priors
}

# At rho = 1, a singular correlation would give two species the same niche, which has no density.
possible_rho_weights <- function(priors, correlation, call) {
  whole <- priors$rho_grid == 1 & priors$rho_weights > 0
  if (is.null(correlation) || !any(whole) ||
        is_positive_definite(correlation - diag(1e-8, nrow(correlation)))) {
    return(priors$rho_weights)
  }
  problem <- "`tree` cannot tell some species apart, as when tips have no distance between them."
  weights <- replace(priors$rho_weights, whole, 0)
  if (sum(weights) == 0) {
    abort_plain(problem, i = "Give `rho_grid` a value below 1.", call = call)
  }
  inform_plain(problem, i = "So `rho` cannot be exactly 1, and that value gets no prior weight.")
  weights / sum(weights)
}

all_finite <- function(x) {
  is.numeric(x) && length(x) > 0 && all(is.finite(x))
}

check_priors_apply <- function(names, model, call) {
  lacking <- function(name, value) {
    paste(jsdm_family_labels(name, value), "species")[!value %in% jsdm_property(model$family, name)]
  }
  lacks <- c(rho = "tree"[is.null(model$correlation)], variance = lacking("variance", "estimated"),
             count = lacking("variance", "fixed"), size = lacking("has_count_size", TRUE),
             share = lacking("has_cutpoints", TRUE),
             coupling = "level"[length(model$levels) == 0], axis = "axes"[is.null(model[["axes"]])],
             smooth = "penalised smooth"[length(jsdm_smooth_columns(model)) == 0],
             detection = "visits"[is.null(model[["visits"]])])
  for (name in names[sub("_.*", "", names) %in% names(lacks)]) {
    abort_plain(sprintf("The prior `%s` is not used, as the model has no %s.", name,
                        lacks[[sub("_.*", "", name)]]), i = "Remove it.", call = call)
  }
}

# These priors go by position, so names that say otherwise are refused.
check_prior_labels <- function(given, covariates, traits, call) {
  entries <- if (length(traits) == 1) covariates else c(outer(covariates, traits, paste, sep = ","))
  sides <- list(gamma_mean = list(covariates, traits), gamma_covariance = list(entries, entries),
                v_scale = list(covariates, covariates))
  for (arg in intersect(names(sides), names(given))) {
    x <- given[[arg]]
    found <- if (is.matrix(x)) dimnames(x) else list(names(x))
    wanted <- if (is.matrix(x) || arg != "gamma_mean") sides[[arg]] else list(entries)
    for (i in which(lengths(found) > 0)) {
      if (!identical(found[[i]], wanted[[i]])) {
        abort_plain(sprintf("`%s` is named %s.", arg, listed_names(found[[i]])),
                    i = sprintf("Give it in the order %s.", listed_names(wanted[[i]], 20)),
                    call = call)
      }
    }
  }
}

jsdm_prior_matrix <- function(x, size, arg, call) {
  if (all_finite(x) && !is.matrix(x) && length(x) %in% c(1, size)) {
    x <- diag(x, size)
  }
  valid <- all_finite(x) && is.matrix(x) && all(dim(x) == size) && isSymmetric(unname(x))
  if (!valid || !is_positive_definite(x)) {
    abort_input(paste("{.arg {arg}} must be one positive number, {size} of them, or a positive",
                      "definite {size} by {size} matrix."), call = call)
  }
  matrix(as.numeric(x), size)
}

# Chances that sum to 1. By default a value of zero has half, and the others share the rest.
grid_weights <- function(grid, weights, most, name, call) {
  if (!all_finite(grid) || length(grid) > 1000 || is.unsorted(grid, strictly = TRUE) ||
        any(grid < 0 | grid > most)) {
    abort_plain(sprintf("`%s_grid` must be up to 1,000 increasing numbers from 0 to %s.", name,
                        most), call = call)
  }
  weights <- weights %||% ifelse(grid == 0, max(length(grid) - 1, 1), 1)
  valid <- all_finite(weights) && all(length(weights) == length(grid), weights >= 0)
  if (!valid || sum(weights) == 0) {
    abort_plain(sprintf("`%s_weights` must be %d chances, one for each value of `%s_grid`.", name,
                        length(grid), name), call = call)
  }
  weights / sum(weights)
}

level_priors <- function(given, spatial, call) {
  given <- given %||% list()
  grids <- c(outer(c("range", "time_range"), c("grid", "weights"), paste, sep = "_"))
  known <- c(names(hmsc_shrinkage), "shrinkage", grids[spatial])
  check_named_list(given, known, "priors", call, jsdm_prior_aliases)
  priors <- utils::modifyList(hmsc_shrinkage, given[lengths(given) > 0])
  for (name in names(hmsc_shrinkage)) {
    check_positive(priors[[name]], name, call)
  }
  kind <- check_choice(priors$shrinkage %||% "ordered", c("exchangeable", "ordered"), "shrinkage",
                       call)
  if (kind == "exchangeable" && any(lengths(given[c("a2", "b2")]) > 0)) {
    abort_input(c("{.arg a2} and {.arg b2} are not used by exchangeable factors.",
                  i = "Remove them, as {.arg a1} and {.arg b1} serve every factor."), call = call)
  }
  priors
}
