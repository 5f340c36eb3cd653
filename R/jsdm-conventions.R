# The defaults in which gannet differs from Hmsc. They fill in priors, and the sampler never sees
# which were chosen.

# Of a model, or of its arguments. Without the field they are Hmsc's, as in stored format 1.
jsdm_conventions <- function(x) {
  x[["conventions"]] %||% "hmsc"
}

# What gannet's conventions change in the priors that are not `given`. A gamma prior that is given,
# even in part, takes the place of the Lomax.
gannet_priors <- function(model, given) {
  is_normal <- jsdm_property(model$family, "is_continuous") & !is_amount_column(model)
  c(list(count_variance = 0, coupling_sd = 1, gamma_mean = typical_gamma(model)),
    if (!any(c("variance_shape", "variance_rate") %in% given)) list(variance_scale = 3),
    if (!any(c("size_shape", "size_rate") %in% given)) list(size_scale = 1),
    if (any(is_normal)) response_scales(model, is_normal))
}

has_intercept <- function(x) {
  colnames(x)[1] == "(Intercept)"
}

# The unit of effort must not matter, so the community's mean intercept is centred on its counts.
typical_gamma <- function(model) {
  gamma <- numeric(length(unpenalised_names(model)) * ncol(model$traits))
  if (!has_intercept(model$x) || !has_intercept(model$traits)) {
    return(gamma)
  }
  if (!is.null(model[["amounts"]])) {
    gamma[length(gamma) / 2 + 1] <- typical_amount(model)
  }
  has_log_link <- jsdm_property(model$family, "has_log_link") & !is_amount_column(model)
  if (any(has_log_link)) {
    effort <- colSums(exp(model$offset %||% 0) * !is.na(model$y))
    rates <- log((colSums(model$y, na.rm = TRUE)[has_log_link] + 0.5) / effort[has_log_link])
    gamma[1] <- sum(rates[is.finite(rates)]) / species_count(model)
  }
  gamma
}

# Priors apply to normal species after these standardise them, less their offsets.
response_scales <- function(model, is_normal) {
  offset <- matrix(model$offset %||% 0, nrow(model$y), ncol(model$y))
  facts <- vapply(seq_along(is_normal), function(j) {
    y <- (model$y[, j] - model$y_centre[j]) / model$y_scale[j] - offset[, j]
    y <- y[!is.na(y) & is_normal[j]]
    centre <- if (has_intercept(model$x) && length(y) > 0) mean(y) else 0
    scale <- sqrt(sum((y - centre)^2) / max(length(y) - 1, 1))
    c(centre, if (scale > 0) scale else 1)
  }, numeric(2))
  list(response_centre = facts[1, ], response_scale = facts[2, ])
}

hmsc_shrinkage <- list(nu = 3, a1 = 50, b1 = 1, a2 = 50, b2 = 1)

# The prior of a level's loadings, with `shrinkage` only if it is exchangeable.
level_shrinkage <- function(level, conventions) {
  priors <- level$priors[names(hmsc_shrinkage)]
  given <- union(level$given_priors, names(priors)[unlist(priors) != unlist(hmsc_shrinkage)])
  if (is_common_level(level)) {
    return(common_shrinkage(priors, given))
  }
  is_ordered <- conventions == "hmsc" || any(c("a1", "b1", "a2", "b2") %in% given)
  if (identical(level$priors$shrinkage %||% "ordered"[is_ordered], "ordered")) {
    return(priors)
  }
  own <- list(nu = 8, a1 = 1, b1 = 0.1)
  unset <- setdiff(names(own), given)
  c(replace(priors, unset, own[unset]), shrinkage = "exchangeable")
}

# Of a level as a model holds it.
has_exchangeable_factors <- function(level) {
  identical(level[["shrinkage"]], "exchangeable")
}

# Under Hmsc's conventions it makes no difference which were given, so the models must be the same.
without_given_priors <- function(levels) {
  if (inherits(levels, "gannet_jsdm_level")) `[[<-`(levels, "given_priors", NULL) else
    if (length(levels) > 0) lapply(levels, without_given_priors) else levels
}
