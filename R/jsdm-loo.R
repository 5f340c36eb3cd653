#' Compare joint models by LOO or WAIC
#'
#' Estimates how well a fit would predict all the species of a row that it had not seen. Compare the
#' results with `loo::loo_compare()`.
#'
#' The unit is the row. The factors of a unit that has only that row are integrated out, because a
#' new row would not know them. At a spatial level they are integrated given the scores of the other
#' units. The likelihood is conditional on the factors of every unit with several rows, so it
#' measures the prediction of one more row of such a unit. To predict whole new units, use
#' [cross_validate()]. Rows without any response are left out.
#'
#' Everything is on the log scale. A count's residual is integrated out by Gauss-Hermite quadrature,
#' and a row's factors by quasi-random importance sampling about their mode, which is exact for
#' normal species. A warning says if a row's estimated error is above 0.25. Time grows with rows,
#' species, `draws` and `points`.
#'
#' The fitted units' scores are needed unless every level is unstructured with a unit for each row.
#' Then only the draws that kept scores are used: see `score_draws` in
#' [fit()][fit.gannet_jsdm_model]. A row informs every species' coefficients, so with many species
#' and few rows Pareto k is often high. Neither estimate is then reliable, and [cross_validate()] is
#' the way to compare models.
#'
#' Hmsc's WAIC is conditional on all factors, and is divided by twice the number of rows. It is not
#' comparable with this one.
#'
#' @param x A fit of a [jsdm_model()].
#' @param ... For `loo()`, passed to `loo::loo()`, such as `save_psis`. For `waic()`, must be empty.
#' @param points The number of points in each integral over factors, a multiple of 4.
#' @inheritParams predict.gannet_jsdm_fit
#' @return A `psis_loo` or a `waic`, whose attribute `integration_error` has each row's estimated
#'   error. [score_fit()] gives the WAIC of each row as a data frame.
#' @examplesIf requireNamespace("loo", quietly = TRUE)
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' present <- survey[startsWith(names(survey), "sp")] > 0
#' posterior <- fit(jsdm_model(present, ~climate, survey), chains = 2, draws = 250, seed = 1)
#' loo::loo(posterior)
#' @exportS3Method loo::loo
loo.gannet_jsdm_fit <- function(x, ..., draws = 1000, points = 128, # nolint: object_name_linter.
                                threads = NULL, progress = TRUE) {
  call <- rlang::current_env()
  for (name in setdiff(rlang::names2(list(...)), c("save_psis", "cores", "is_method"))) {
    do.call(check_dots_unused, c(stats::setNames(list(NULL), name), .call = call))
  }
  pointwise <- pointwise_likelihood(x, draws, points, threads, progress, call)
  values <- pointwise$values
  # Scaled so that a row of many species does not underflow, which changes no effective size.
  scaled <- exp(values - rep(apply(values, 2, max), each = nrow(values)))
  chain <- (pointwise$draws - 1) %/% x$settings$draws + 1
  each <- min(tabulate(chain, x$settings$chains))
  even <- sequence(rle(chain)$lengths) <= each
  relative <- if (each < 4) rep(1, ncol(values)) else
    loo::relative_eff(scaled[even, , drop = FALSE], chain[even], cores = 1)
  with_pointwise_notes(loo::loo(values, r_eff = relative, ...), x, pointwise)
}

#' @rdname loo.gannet_jsdm_fit
#' @exportS3Method loo::waic
waic.gannet_jsdm_fit <- function(x, ..., draws = 1000, points = 128, # nolint: object_name_linter.
                                 threads = NULL, progress = TRUE) {
  check_dots_unused(...)
  pointwise <- pointwise_likelihood(x, draws, points, threads, progress, rlang::current_env())
  with_pointwise_notes(loo::waic(pointwise$values), x, pointwise)
}

with_pointwise_notes <- function(result, fit, pointwise) {
  y <- fit$model[["visits"]]$y %||% species_responses(fit$model)
  structure(result, class = c("gannet_jsdm_loo", class(result)), unit = pointwise$unit,
            integration_error = pointwise$errors, yhash = rlang::hash(unname(y) + 0))
}

#' @export
print.gannet_jsdm_loo <- function(x, ...) {
  NextMethod()
  writeLines(strwrap(attr(x, "unit"), getOption("width")))
  invisible(x)
}

# The log-likelihood `values`, by the `draws` used and the `rows` that have a response.
pointwise_likelihood <- function(fit, draws, points, threads, progress, call) {
  check_is_jsdm_fit(fit, "x", call)
  if (check_whole(points, 4, 1e5, call = call) %% 4 != 0) {
    abort_input("{.arg points} must be a multiple of 4, not {points}.", call = call)
  }
  model <- fit$model
  alone <- lapply(model$levels, function(level) tabulate(level$index)[level$index] == 1)
  scored <- !vapply(alone, all, NA) | vapply(model$levels, `[[`, "", "method") != "none"
  settings <- list(draws = check_whole(draws, 2, call = call),
                   backend = choose_backend("cpu", threads, call))
  predictor <- new_jsdm_predictor(fit, names(alone)[scored], settings, call)
  on.exit(release_krigers(predictor))
  check_memory(40 * length(predictor$draws) * nrow(model$y), "The pointwise log-likelihood",
               "Lower `draws`.", call)
  parts <- pointwise_chunks(predictor, alone, points, check_flag(progress, call = call))
  errors <- unlist(lapply(parts, `[[`, "errors"))
  if (max(errors) > 0.25) {
    warn_plain(
      sprintf("The integral over factors is uncertain in %s.", counted(sum(errors > 0.25), "row")),
      i = sprintf("Its estimated error reaches %s. Raise `points`.", signif(max(errors), 2)),
      kind = "fit"
    )
  }
  list(values = do.call(cbind, lapply(parts, `[[`, "values")), errors = errors,
       rows = unlist(lapply(parts, `[[`, "rows")), draws = predictor$draws,
       unit = pointwise_unit(alone))
}

pointwise_unit <- function(alone) {
  integrated <- names(Filter(any, alone))
  held <- names(Filter(Negate(all), alone))
  paste0(
    "The unit is the row.",
    sprintf(" The factors of its own unit are integrated out in %s.",
            listed_names(integrated))[length(integrated) > 0],
    sprintf(" It is conditional on the factors of the units that rows share in %s.",
            listed_names(held))[length(held) > 0]
  )
}

# `alone` says, for each level, which rows are the only one of their unit.
pointwise_chunks <- function(predictor, alone, points, progress) {
  model <- predictor$fit$model
  call <- predictor$call
  sites <- fitted_sites(model, NULL, call)
  draws <- predictor_draws(predictor, seq_len(ncol(model$y)), visits = TRUE)
  open <- stats::setNames(nm = as.character(names(Filter(any, alone))))
  held <- setdiff(names(alone), open)
  left_out <- lapply(open, function(name) {
    if (model$levels[[name]]$method != "none") {
      kriger <- kriger_of(predictor, name)
      call_core(cpp_jsdm_krige(kriger, NULL, predictor$backend), call = call)
    }
  })
  widths <- vapply(draws$loadings, nrow, 0)
  no_loadings <- matrix(0, 0, ncol(model$y))
  draws$loadings <- c(list(do.call(rbind, c(list(no_loadings), draws$loadings[open]))),
                      draws$loadings[held])
  used <- which(rowSums(!is.na(model$y)) > 0)
  # Short chunks keep the progress bar moving.
  chunks <- row_chunks(length(used), max(4 * sum(widths), 2e4, 40 * ncol(model$y)))
  lapply_with_progress(chunks, function(chunk) {
    rows <- used[chunk]
    none <- matrix(0, 0, length(rows))
    priors <- lapply(open, function(name) {
      pointwise_prior(predictor, name, left_out[[name]], widths[[name]], rows, alone[[name]][rows])
    })
    own <- stacked_factors(c(list(list(unit = seq_along(rows), mean = none, variance = none)),
                             priors))
    known <- lapply(held, function(name) level_factors(predictor, name, sites$levels[[name]], rows))
    inputs <- predictor_inputs(predictor, draws, sites, rows, c(list(own), known))
    y <- standardised_responses(model$y[rows, , drop = FALSE], model)
    found <- call_core(cpp_jsdm_integrate(inputs, 1L, y, points / 2, rows[1], predictor$backend),
                       call = call)
    list(values = found$values + pointwise_constants(predictor, y, rows),
         errors = found$errors, rows = rows)
  }, if (progress) "Integrating")
}

# What the other rows say of these rows' factors at one level.
pointwise_prior <- function(predictor, name, left_out, width, rows, alone) {
  index <- predictor$fit$model$levels[[name]]$index[rows]
  prior <- if (is.null(left_out)) {
    list(mean = matrix(0, width, length(rows)), variance = matrix(1, width, length(rows)))
  } else {
    lapply(left_out, function(values) values[, index, drop = FALSE])
  }
  if (!all(alone)) {
    prior$mean[, !alone] <- predictor$scores[[name]][, index[!alone]]
    prior$variance[, !alone] <- 0
  }
  prior
}

# The terms that do not depend on the linear predictor, by draw and row.
pointwise_constants <- function(predictor, y, rows) {
  model <- predictor$fit$model
  draws <- predictor$draws
  Reduce(`+`, lapply(unique(model$family), function(name) {
    own <- model$family == name
    jsdm_family_table[[name]]$log_constant(
      y = y[, own, drop = FALSE], trials = model$trials[rows, own, drop = FALSE],
      variance = predictor$fit$samples$variance[draws, own, drop = FALSE] *
        rep(model$y_scale[own]^2, each = length(draws)),
      size = predictor$fit$samples[["size"]][draws, own, drop = FALSE]
    )
  }), matrix(0, length(draws), length(rows)))
}
