#' Take the draws of a joint species distribution model
#'
#' Gives the draws in the formats of the posterior package, and so to bayesplot, tidybayes and the
#' like. They are on the scale of your covariates and traits.
#'
#' | Variable | Meaning |
#' |---|---|
#' | `beta[covariate,species]` | The species' coefficients. |
#' | `gamma[covariate,trait]` | The effects of traits on them. |
#' | `rho` | The phylogenetic signal, if there is a tree. |
#' | `variance[species]` | The residual variance of a normal or lognormal species. |
#' | `size[species]` | The size of a negative binomial species, or the precision of a beta. |
#' | `threshold[class,species]` | Where an ordinal class begins. The first above absence is at 0. |
#' | `cutpoint[zero,species]`, `cutpoint[one,species]` | Those of an ordered beta species. |
#' | `alpha[covariate,species]` | The coefficients of detection. |
#' | `alpha_mean[covariate]`, `alpha_sd[covariate]` | Their mean and SD in the community. |
#' | `range_<level>[factor]` | The range of a spatial factor. With one factor, `range_<level>`. |
#' | `time_range_<level>[factor]` | Its range in time, if the level has a `time`. |
#' | `sd_<level>` | The SD of a common level's effect. Such a level has no omega. |
#' | `smooth_sd[smooth]` | How much the species' own curves bend, on the scale of `L`. |
#' | `v[covariate,covariate]` | The covariance of the coefficients that traits leave unexplained. |
#' | `omega_<level>[species,species]` | The covariance between species at that level. |
#'
#' Factors are numbered from the strongest. One that adds almost no variance has a range that says
#' little, and factors with like ranges can blend with one another.
#'
#' A fit stores loadings, and omega is formed from them when it is asked for. For 100 species and
#' 4,000 draws it takes 320 MB a level. [associations()] summarises it without holding it.
#'
#' @param x A fit, from [fit()][fit.gannet_jsdm_model].
#' @param ... Must be empty.
#' @param omega Whether to include omega, or the names of the species to include it for. By default
#'   it is included for up to 100 species.
#' @return Draws in the format named, and from `as_draws()` a `draws_array`.
#' @examples
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' present <- survey[startsWith(names(survey), "sp")] > 0
#' model <- jsdm_model(present, ~ climate + habitat, survey, levels = list(jsdm_level("site")))
#' result <- fit(model, chains = 2, draws = 250, warmup = 200, thin = 4, seed = 1)
#' posterior::as_draws_rvars(result, omega = c("sp01", "sp02"))$omega_site
#' @exportS3Method posterior::as_draws
as_draws.gannet_jsdm_fit <- function(x, ..., omega = NULL) { # nolint: object_name_linter.
  check_dots_unused(...)
  check_is_fit(x)
  blocks <- jsdm_all_blocks(x, omega, rlang::current_env())
  names <- unlist(lapply(blocks, `[[`, "names"), use.names = FALSE)
  draws <- unlist(lapply(blocks, `[[`, "draws"), use.names = FALSE)
  dim(draws) <- c(x$settings$draws, x$settings$chains, length(names))
  dimnames(draws) <- list(NULL, NULL, names)
  posterior::as_draws_array(draws)
}

# posterior's own methods for these formats would drop `omega`.
# nolint start: object_name_linter.

#' @rdname as_draws.gannet_jsdm_fit
#' @exportS3Method posterior::as_draws_array
as_draws_array.gannet_jsdm_fit <- function(x, ..., omega = NULL) {
  as_draws.gannet_jsdm_fit(x, ..., omega = omega)
}

#' @rdname as_draws.gannet_jsdm_fit
#' @exportS3Method posterior::as_draws_df
as_draws_df.gannet_jsdm_fit <- function(x, ..., omega = NULL) {
  posterior::as_draws_df(as_draws.gannet_jsdm_fit(x, ..., omega = omega))
}

#' @rdname as_draws.gannet_jsdm_fit
#' @exportS3Method posterior::as_draws_matrix
as_draws_matrix.gannet_jsdm_fit <- function(x, ..., omega = NULL) {
  posterior::as_draws_matrix(as_draws.gannet_jsdm_fit(x, ..., omega = omega))
}

#' @rdname as_draws.gannet_jsdm_fit
#' @exportS3Method posterior::as_draws_list
as_draws_list.gannet_jsdm_fit <- function(x, ..., omega = NULL) {
  posterior::as_draws_list(as_draws.gannet_jsdm_fit(x, ..., omega = omega))
}

# Built from the arrays, as posterior would read the comma in poly(x, 2)1 as another index.
#' @rdname as_draws.gannet_jsdm_fit
#' @exportS3Method posterior::as_draws_rvars
as_draws_rvars.gannet_jsdm_fit <- function(x, ..., omega = NULL) {
  check_dots_unused(...)
  check_is_fit(x)
  blocks <- jsdm_all_blocks(x, omega, rlang::current_env())
  posterior::as_draws_rvars(lapply(blocks, function(block) {
    posterior::rvar(block$draws, nchains = x$settings$chains)
  }))
}
# nolint end

check_is_jsdm_fit <- function(x, arg = rlang::caller_arg(x), call = rlang::caller_env()) {
  check_object(x, "gannet_jsdm_fit", "fit", arg, call)
}

# A block is one variable's array of `draws`, with the `names` of its entries.
jsdm_block <- function(name, draws) {
  sides <- dimnames(draws)[-1]
  entries <- if (length(sides) == 2) c(outer(sides[[1]], sides[[2]], paste, sep = ",")) else
    unlist(sides)
  list(draws = draws, names = if (is.null(entries)) name else sprintf("%s[%s]", name, entries))
}

# What is identified and small enough to summarise whole.
jsdm_main_blocks <- function(model, samples) {
  estimated <- jsdm_property(model$family, "variance") == "estimated"
  arrays <- c(samples[c("beta", "gamma", "rho")], list(
    variance = samples$variance[, estimated, drop = FALSE],
    size = samples$size[, jsdm_property(model$family, "has_size"), drop = FALSE]
  ), threshold_arrays(model, samples), detection_arrays(model, samples))
  arrays <- arrays[lengths(arrays) > 0]
  c(Map(jsdm_block, names(arrays), arrays), jsdm_smooth_blocks(model, samples),
    jsdm_common_blocks(model, samples), jsdm_range_blocks(model, samples))
}

jsdm_range_blocks <- function(model, samples) {
  spatial <- vapply(model$levels, function(level) level$method != "none", NA)
  ranges <- list()
  for (kind in c("range", "time_range")) {
    own <- Filter(length, lapply(samples$levels[spatial], `[[`, kind))
    ranges[sprintf("%s_%s", kind, names(own))] <- lapply(own, function(values) {
      if (ncol(values) == 1) c(values) else `colnames<-`(values, seq_len(ncol(values)))
    })
  }
  Map(jsdm_block, as.character(names(ranges)), ranges)
}

# The entries of a level's omega for the pairs of species `first` and `second`.
omega_block <- function(samples, level, first, second) {
  lambda <- samples$levels[[level]]$lambda
  draws <- matrix(0, nrow(lambda), length(first))
  for (pairs in row_chunks(length(first), nrow(lambda))) {
    total <- 0
    for (h in seq_len(ncol(lambda))) {
      total <- total + lambda[, h, first[pairs]] * lambda[, h, second[pairs]]
    }
    draws[, pairs] <- total
  }
  species <- dimnames(lambda)[[3]]
  list(draws = draws, names = sprintf("omega_%s[%s,%s]", level, species[first], species[second]))
}

jsdm_all_blocks <- function(fit, omega, call) {
  check_is_jsdm_fit(fit, "x", call)
  samples <- fit$samples
  species <- colnames(fit$model$y)
  chosen <- if (is.character(omega)) chosen_species(fit, omega, "omega", call) else
    seq_along(species)[check_flag(omega %||% (length(species) <= 100), "omega", call)]
  levels <- if (length(chosen) > 0) associated_levels(fit$model)
  check_memory(24 * (length(samples$beta) + nrow(samples$beta) * length(levels) * length(chosen)^2),
               "This set of draws", "Name fewer species in `omega`, or use `associations()`.", call)
  omegas <- lapply(levels, function(level) {
    block <- omega_block(samples, level, rep(chosen, length(chosen)),
                         rep(chosen, each = length(chosen)))
    dim(block$draws) <- c(nrow(block$draws), length(chosen), length(chosen))
    dimnames(block$draws) <- list(NULL, species[chosen], species[chosen])
    block
  })
  c(jsdm_main_blocks(fit$model, samples), list(v = jsdm_block("v", samples[["v"]])),
    stats::setNames(omegas, sprintf("omega_%s", levels)))
}

# The columns of the named species, or of all, with those of any hurdles' amounts.
chosen_species <- function(fit, species, arg, call) {
  known <- colnames(fit$model$y)
  species <- if (is.factor(species)) as.character(species) else species %||% known
  if (!is.character(species) || length(species) == 0 || anyNA(species)) {
    abort_input("{.arg {arg}} must be names of species, not {describe_value(species)}.",
                call = call)
  }
  unknown <- setdiff(species, known)
  if (length(unknown) > 0) {
    abort_plain(sprintf("`%s` names %s, which the model lacks.", arg, listed_names(unknown)),
                i = did_you_mean(unknown[1], known), call = call)
  }
  with_amounts(fit$model, match(unique(species), known))
}

# As summarise_rows(), with the `mean` and `support`, for an array whose first dimension is draws.
summarise_entries <- function(draws, level) {
  size <- NROW(draws)
  stack_columns(lapply(row_chunks(length(draws) / size, size), function(entries) {
    values <- matrix(draws[seq((entries[1] - 1) * size + 1, max(entries) * size)], size)
    c(summarise_rows(t(values), level),
      list(mean = colMeans(values), support = sign_support(values)))
  }))
}

# The medians of shares would not add up to 1.
summarise_shares <- function(draws, level) {
  with_estimate(summarise_entries(draws, level), FALSE)[estimate_columns]
}

# Sets a summary's `estimate` to its mean, or where `by_median` to its median. The mean of a bounded
# quantity can lie beyond a quantile, so any limits are widened to hold it.
with_estimate <- function(summary, by_median) {
  by_mean <- which(!rep_len(by_median, length(summary$mean)))
  mean <- summary$mean[by_mean]
  summary$estimate <- replace(summary$median %||% summary$mean, by_mean, mean)
  for (limit in intersect(c("lower", "upper"), names(summary))) {
    widen <- if (limit == "lower") pmin else pmax
    summary[[limit]][by_mean] <- widen(summary[[limit]][by_mean], mean)
  }
  summary
}
