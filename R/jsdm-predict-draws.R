# From a fit's draws to predictions, a chunk of rows at a time.

# The core works on this many draws at once.
prediction_lanes <- 16

# What every chunk shares. `scored` names the levels whose fitted scores may be needed, which
# limits the draws to those that kept them.
new_jsdm_predictor <- function(fit, scored, settings, call) {
  available <- if (length(scored) > 0) fit$samples$scored else seq_len(nrow(fit$samples$beta))
  chosen <- thinned_rows(length(available), settings$draws)
  padded <- rep_len(chosen, prediction_lanes * ceiling(length(chosen) / prediction_lanes))
  scores <- lapply(fit$samples$levels[scored], function(level) {
    values <- aperm(level$scores[padded, , , drop = FALSE], c(1, 3, 2))
    `dim<-`(values, c(prod(dim(values)[1:2]), dim(values)[3]))
  })
  list(
    fit = fit, draws = available[chosen], padded = available[padded], scores = scores,
    new_units = settings$new_units %||% "average", neighbours = settings$neighbours,
    seed = settings$seed, backend = settings$backend, progress = isTRUE(settings$progress),
    first_key = 0, krigers = new.env(parent = emptyenv()), state = new.env(parent = emptyenv()),
    call = call
  )
}

release_krigers <- function(predictor) {
  eapply(predictor$krigers, cpp_jsdm_release_kriger, all.names = TRUE)
}

scored_levels <- function(sites) {
  names(Filter(function(units) units$scored, sites$levels))
}

# Those of the columns `species`. With `amounts`, the second columns of hurdles follow them.
predictor_draws <- function(predictor, species, amounts = FALSE, visits = FALSE) {
  model <- predictor$fit$model
  samples <- predictor$fit$samples
  padded <- predictor$padded
  columns <- if (amounts) with_amounts(model, species) else species
  variance <- samples$variance[padded, columns, drop = FALSE]
  list(
    species = columns, family = model$family[columns],
    amounts = if (amounts) match(amount_columns(model, species), columns, 0),
    beta = samples$beta[padded, , columns, drop = FALSE], variance = variance,
    size = samples[["size"]][padded, columns, drop = FALSE] %||% variance,
    threshold = samples$threshold[padded, , columns, drop = FALSE],
    alpha = if (visits) samples[["alpha"]][padded, , columns, drop = FALSE],
    loadings = lapply(samples$levels, function(level) {
      matrix(level$lambda[padded, , columns], ncol = length(columns))
    })
  )
}

predictor_inputs <- function(predictor, draws, sites, rows, factors) {
  stride <- length(predictor$padded)
  levels <- Map(function(own, loadings) {
    list(factors = nrow(own$mean) / stride, units = ncol(own$mean), loadings = loadings,
         mean = own$mean, variance = own$variance, unit = own$unit)
  }, factors, draws$loadings)
  visits <- if (!is.null(draws$alpha)) {
    list(count = ncol(sites$visits$x), covariates = ncol(draws$alpha), alpha = draws$alpha,
         y = visit_records(sites$visits, predictor$fit$model, rows, draws$species) + 0,
         design = sites$visits$x[rows, , , drop = FALSE])
  }
  c(draws[c("beta", "variance", "size", "threshold", "amounts")], list(
    family = core_families(draws$family), threshold_count = ncol(draws$threshold), visits = visits,
    draws = length(predictor$draws), stride = stride, rows = length(rows),
    covariates = ncol(sites$x), x = sites$x[rows, , drop = FALSE],
    offset = site_offset(sites, rows, draws$species), levels = levels,
    trials = if (!is.null(sites$trials)) sites$trials[rows, draws$species, drop = FALSE] + 0
  ))
}

# What to compute for a `type`, the `names` of its columns, and which `statistics` to keep. The
# statistic "draws" keeps them all.
prediction_request <- function(predictor, type, species, statistics, level = 0.95) {
  model <- predictor$fit$model
  weights <- switch(type,
    richness = , realised_richness = ,
    total = matrix(1, length(species), dimnames = list(NULL, type)),
    traits = community_traits(model, species, predictor$call)
  )
  quantity <- jsdm_prediction_types[type, "quantity"]
  is_response <- quantity %in% c("response", "amount") || type == "simulated"
  by_median <- jsdm_property(species_family(model)[column_species(model)[species]], "point") ==
    "median" & is_response
  # The lowest class is added to a class, and not to its linear predictor or its chance. Nor is it
  # to the weight of a trait, as an absent species must weigh nothing.
  is_shifted <- (is_response && type != "traits") |
    jsdm_property(model$family[species], "is_continuous")
  if (!is.null(weights)) {
    # The shares of a factor's levels are means, so that they add up to 1.
    is_share <- type == "traits" & colSums(weights != 0 & weights != 1) == 0
    by_median <- any(by_median) & !is_share
  }
  probabilities <- c(median = 0.5, lower = (1 - level) / 2, upper = (1 + level) / 2)
  needed <- c(statistics, "median"[any(by_median) && "estimate" %in% statistics])
  draws <- predictor_draws(predictor, species, is_response, quantity %in% c("realised", "detected"))
  # Presence then starts at a later threshold, but not for any species that are given.
  if (isTRUE(predictor$fit$classes_passed > 0)) {
    draws$threshold[, 1, ] <- draws$threshold[, 1 + predictor$fit$classes_passed, ]
  }
  list(
    type = type, statistics = statistics, by_median = unname(by_median), draws = draws,
    names = colnames(weights) %||% colnames(model$y)[species],
    outcome = list(quantity = quantity, centre = model$y_centre[species] * is_shifted,
                   scale = model$y_scale[species], weights = weights, relative = type == "traits"),
    wanted = list(mean = TRUE, sd = "se" %in% statistics,
                  probabilities = probabilities[names(probabilities) %in% needed],
                  draws = "draws" %in% statistics)
  )
}

# Every trait as the user gave it, with a column of 0 and 1 for each level of a factor.
community_traits <- function(model, species, call) {
  data <- model$trait_data[species, , drop = FALSE]
  gaps <- vapply(data, anyNA, NA)
  if (any(gaps)) {
    tell <- if (all(gaps)) function(...) abort_plain(..., call = call) else inform_plain
    tell(sprintf("The trait %s cannot be averaged, as some species lack it.",
                 listed_names(names(data)[gaps])),
         i = "To average over the others, name them in `species`.")
  }
  columns <- Map(function(values, name) {
    if (is.factor(values) || is.character(values)) {
      kinds <- levels(as.factor(values))
      return(`colnames<-`(outer(as.character(values), kinds, "==") + 0, paste0(name, kinds)))
    }
    width <- NCOL(values)
    matrix(as.numeric(values), ncol = width,
           dimnames = list(NULL, paste0(name, if (width > 1) seq_len(width))))
  }, data[!gaps], names(data)[!gaps])
  do.call(cbind, unname(columns))
}

# For each request, a list of its statistics. Each is a matrix of rows by the request's columns,
# but that "draws" has the draw as a first dimension.
predict_sites <- function(predictor, sites, requests, given = NULL) {
  size <- nrow(sites$x)
  count <- length(predictor$draws)
  results <- lapply(requests, function(request) {
    lapply(stats::setNames(nm = request$statistics), function(name) {
      array(NA_real_, c(count[name == "draws"], size, length(request$names)))
    })
  })
  factors_at <- predictor_factors(predictor, sites, given)
  bar <- progress_bar(if (predictor$progress) "Predicting")
  on.exit(bar$close())
  # The numbers that one row needs while it is predicted.
  widths <- vapply(requests, function(request) {
    max(length(request$draws$species), length(request$names)) *
      if (request$type %in% drawn_types || request$wanted$draws) count else 4
  }, 0)
  chunks <- row_chunks(size, max(widths) + 2 * sum(vapply(requests[[1]]$draws$loadings, nrow, 0)))
  for (rows in chunks) {
    factors <- factors_at(rows)
    for (i in seq_along(requests)) {
      inputs <- predictor_inputs(predictor, requests[[i]]$draws, sites, rows, factors)
      found <- predictor_summaries(predictor, inputs, requests[[i]], rows[1])
      for (name in setdiff(requests[[i]]$statistics, "draws")) {
        results[[i]][[name]][rows, ] <- found[[name]]
      }
      if (requests[[i]]$wanted$draws) {
        results[[i]]$draws[, rows, ] <- found$draws
      }
    }
    if (predictor$progress && length(chunks) > 1) bar$report(max(rows), size)
  }
  results
}

# A function of some rows that gives each level's factors there.
predictor_factors <- function(predictor, sites, given) {
  seen <- if (!is.null(given)) {
    predictor_draws(predictor, given$species, visits = isTRUE(given$from_visits))
  }
  levels <- stats::setNames(nm = names(sites$levels))
  compute <- function(rows) {
    factors <- lapply(levels, function(name) {
      own <- level_factors(predictor, name, sites$levels[[name]], rows)
      if (is.null(given)) new_unit_factors(predictor, name, sites$levels[[name]], own) else own
    })
    if (is.null(given)) factors else
      conditional_factors(predictor, seen, sites, rows, factors, given$y[rows, , drop = FALSE])
  }
  shared <- !is.null(given) && any(vapply(levels, function(name) {
    index <- sites$levels[[name]]$index
    anyDuplicated(index[index > length(predictor$fit$model$levels[[name]]$labels)]) > 0
  }, NA))
  if (!shared && predictor$new_units != "joint") {
    return(compute)
  }
  # Here the rows depend on one another, so their factors cannot be found in chunks.
  values <- vapply(levels, function(name) {
    length(unique(sites$levels[[name]]$index)) * ncol(predictor$fit$samples$levels[[name]]$range)
  }, 0)
  check_memory(64 * length(predictor$padded) * sum(values), "Drawing these units together",
               "Predict fewer units at once, or lower `draws`.", predictor$call)
  whole <- compute(seq_len(nrow(sites$x)))
  function(rows) {
    lapply(whole, function(factors) replace(factors, "unit", list(factors$unit[rows])))
  }
}

predictor_summaries <- function(predictor, inputs, request, first_row) {
  backend <- predictor$backend
  found <- if (request$type %in% drawn_types) {
    # The step is long, so that nearby seeds share no chunk's stream.
    seed <- (predictor$seed + 104729 * (predictor$first_key + first_row)) %% .Machine$integer.max
    draw <- if (request$type == "simulated") simulated_responses else realised_richness
    values <- with_seed(seed, draw(predictor, inputs, request))
    cpp_jsdm_summarise(values, inputs$draws, request$wanted, backend)
  } else {
    call_core(cpp_jsdm_predict(inputs, request$outcome, request$wanted, backend),
              call = predictor$call)
  }
  probabilities <- request$wanted$probabilities
  quantiles <- matrix(found$quantiles, ncol = length(probabilities))
  summary <- c(list(mean = found$mean, se = found$sd, draws = found$draws),
               stats::setNames(matrix_columns(quantiles), names(probabilities)))
  with_estimate(summary, rep(request$by_median, each = inputs$rows))
}

# The request's quantity in the core's units, by draw, row and each of the inputs' columns.
predicted_draws <- function(predictor, inputs, request) {
  count <- length(inputs$family)
  outcome <- list(quantity = request$outcome$quantity, centre = numeric(count),
                  scale = rep(1, count), relative = FALSE)
  wanted <- list(mean = FALSE, sd = FALSE, probabilities = numeric(), draws = TRUE)
  inputs$amounts <- NULL
  call_core(cpp_jsdm_predict(inputs, outcome, wanted, predictor$backend),
            call = predictor$call)$draws
}

# Draws by rows by species, on the user's scale.
simulated_responses <- function(predictor, inputs, request) {
  link <- predicted_draws(predictor, inputs, request)
  draws <- seq_len(inputs$draws)
  shape <- c(inputs$draws, inputs$rows, length(inputs$family))
  # Each species under each draw stands as one column.
  column <- rep(seq_along(inputs$family), each = inputs$draws)
  thresholds <- if (!is.null(inputs[["threshold"]])) {
    matrix(aperm(inputs$threshold[draws, , , drop = FALSE], c(2, 1, 3)), ncol = length(column))
  }
  y <- jsdm_draw_y(matrix(aperm(array(link, shape), c(2, 1, 3)), inputs$rows),
                   request$draws$family[column], c(inputs$variance[draws, ]),
                   c(inputs$size[draws, ]), inputs$trials[, column, drop = FALSE], thresholds)
  y <- matrix(aperm(array(y, shape[c(2, 1, 3)]), c(2, 1, 3)), ncol = shape[3])
  y <- joined_hurdles(y, predictor$fit$model, request$draws$species[seq_along(request$names)])
  y * rep(request$outcome$scale, each = nrow(y)) + rep(request$outcome$centre, each = nrow(y))
}
