# One animal is sighted many times, so counts of sightings vary more than Poisson ones. Their
# log-likelihood is divided by the ratio of the variances, which a fit finds for itself.

# A matrix of sessions by kinds of sighting: the fit's factors, or those given, or 1.
sighting_overdispersion <- function(model) {
  factors <- model[["overdispersion"]] %||% model$arguments$overdispersion %||% 1
  labels <- names(model$data$sessions)
  if (is.matrix(factors)) {
    factors <- factors[if (is.null(rownames(factors))) TRUE else labels,
                       if (is.null(colnames(factors))) TRUE else sighting_kinds, drop = FALSE]
  } else if (!is.null(names(factors))) {
    factors <- factors[sighting_kinds]
  }
  matrix(as.numeric(factors), length(labels), 2, byrow = !is.matrix(factors),
         dimnames = list(labels, sighting_kinds))
}

check_overdispersion <- function(factors, labels, call) {
  may_be <- function(given, known) is.null(given) || setequal(given, known)
  fits <- if (is.matrix(factors)) {
    all(dim(factors) == c(length(labels), 2), may_be(rownames(factors), labels),
        may_be(colnames(factors), sighting_kinds))
  } else {
    length(factors) <= 2 && may_be(names(factors), sighting_kinds)
  }
  is_usable <- is.numeric(factors) && length(factors) > 0 && all(is.finite(factors) & factors >= 1)
  if (!is.null(factors) && !(fits && is_usable)) {
    abort_input(c(
      "{.arg overdispersion} must be factors of 1 or more.",
      i = "Give one unnamed number, or two as in {.code c(unmarked = 3, unidentified = 2)}, or a
           matrix with those two columns and a row for each session."
    ), call = call)
  }
}

with_overdispersion <- function(model, factors) {
  compiled <- scr_compiled(model)
  model[["overdispersion"]] <- factors
  scr_compiled(model, compiled[c("tables", "designs", "rows", "typical_detection")])
  model
}

# The run with the factors that a first, Poisson fit implies.
with_found_overdispersion <- function(run, method) {
  if (!has_sightings(run$model$data) || !is.null(run$model$arguments$overdispersion) ||
        animals_seen(run$model) == 0) {
    return(run)
  }
  run <- on_model(run, with_overdispersion(run$model, NULL), method)
  mode <- scr_find_mode(run, with_priors = method == "posterior")
  estimate <- mode_estimate(run$model, mode)
  factors <- implied_overdispersion(run$model, rbind(estimate$coefficients), run$call)
  run$last_mode <- if (length(estimate$unfixed) == 0) estimate$coefficients
  on_model(run, with_overdispersion(run$model, factors), method)
}

implied_overdispersion <- function(model, point, call) {
  tables <- scr_tables(model)
  truth <- true_populations(model, point, call)
  predictors <- detection_predictors(tables$sets, point)
  read <- stats::plogis(linear_predictor(tables$marks$runs$identification, point))
  factors <- sighting_overdispersion(model)
  for (i in seq_along(tables$strata)) {
    stratum <- tables$strata[[i]]
    if (length(stratum$marks$pools$effort) == 0) next
    blocks <- sighting_blocks(model, stratum, predictors, truth$shares[1, , i], call)
    population <- blocks$numbers(truth$weights[[i]], truth$expected[i, 1])
    own <- if (length(read) > 0) read[i] else 1
    moments <- if (stratum$marks$is_premarked) {
      premarked_moments(stratum, blocks, population, own)
    } else {
      marking_moments(stratum, blocks, population, own)
    }
    found <- vapply(moments, variance_ratio, 0, stratum$marks)
    factors[i, ] <- ifelse(is.finite(found) & sighting_kinds %in% names(stratum$marks), found, 1)
  }
  signif(pmax(factors, 1), 3)
}

# The mesh in blocks about sigma wide, which is fine enough for a variance. Rows are the blocks in
# each class in turn. `rates` has each pool's mean sightings of one animal, and `field(numbers)` the
# hazards of a field for each class. `numbers(weights, total)` shares animals among the rows.
sighting_blocks <- function(model, stratum, predictors, shares, call) {
  pools <- stratum$marks$pools
  sighted <- pick_rows(stratum$detections, match(pools$histories, stratum$detections$owner))
  side <- exp(min(predictors[sighted$set, 2]))
  block <- row_ids(list(floor(stratum$cell_x / side), floor(stratum$cell_y / side)))
  size <- max(block)
  total <- function(values) group_sums(values, block, size)
  x <- total(stratum$cell_x) / tabulate(block)
  y <- total(stratum$cell_y) / tabulate(block)
  hazards <- function(rows) {
    check_memory(60 * size * length(rows$site), "The overdispersion of sightings",
                 "Give `overdispersion`, or pool occasions.", call)
    distances <- sqrt(outer(x, stratum$site_x[rows$site], "-")^2 +
                        outer(y, stratum$site_y[rows$site], "-")^2)
    sets <- rep(rows$set, each = size)
    matrix(call_core(cpp_scr_hazards(core_detection(model), predictors, sets, distances)), size)
  }
  by_class <- split(seq_along(sighted$site), rep(seq_along(shares), each = length(pools$effort)))
  rates <- do.call(rbind, lapply(by_class, function(rows) hazards(pick_rows(sighted, rows))))
  list(
    rates = if (stratum$marks$is_binary) -expm1(-rates * rep(pools$trial, each = nrow(rates))) else
      rates,
    field = function(numbers) {
      unlist(lapply(numbers, function(number) {
        rows <- pick_rows(stratum$field_hazards, which(stratum$field_hazards$owner == number))
        ids <- row_ids(rows[c("site", "set")])
        weights <- group_sums(rows$weight, ids, max(ids, 0))
        if (length(ids) == 0) numeric(size) else
          c(hazards(pick_rows(rows, first_rows(ids))) %times% weights)
      }))
    },
    numbers = function(weights, number) c(outer(total(weights) * number / sum(weights), shares))
  )
}

# For each kind of sighting, the pools' `means`. Beyond Poisson variance, the covariance of two
# pools is the sum over rows of their `rates`, multiplied together and by the row's `weights`.
marking_moments <- function(stratum, blocks, population, read) {
  fields <- stratum$marks$pools$fields
  state <- row_ids(matrix_columns(fields))
  unmarked <- exp(-vapply(first_rows(state), function(pool) blocks$field(fields[pool, ]),
                          population))[, state, drop = FALSE]
  moments <- function(chance, rates) {
    list(means = colSums(population * chance * rates), rates = sqrt(chance) * rates,
         weights = population)
  }
  list(moments(unmarked, blocks$rates), moments(1 - unmarked, (1 - read) * blocks$rates))
}

# Marks that were counted are a fixed number, and collared ones are in known places too. Marks that
# were not counted are estimated from those identified, which are more where sightings are.
premarked_moments <- function(stratum, blocks, population, read) {
  marks <- stratum$marks
  rates <- blocks$rates
  effort <- marks$pools$effort
  marked <- Reduce(`+`, lapply(marks$groups, function(group) {
    field <- Find(function(own) own$field == group$field, marks$centre_fields)
    blocks$numbers(exp(field$log_weights %||% (0 * stratum$cell_x)), group$size)
  }), 0 * population)
  is_estimated <- marks$never_identified > 0 && !marks$counts_marks
  if (is_estimated) {
    seen <- -expm1(-read * c(rates %times% effort))
    marked <- marked * sum(marked) / sum(marked * seen)
  }
  size <- sum(marked)
  all <- colSums(population * rates)
  of_marks <- colSums(marked * rates)
  share <- max(1 - sum(effort * of_marks) / sum(effort * all), 0.01)
  unmarked <- list(means = share * all, rates = rates, weights = population)
  unread <- list(rates = rates, weights = 0 * marked)
  if (marks$counts_marks) {
    unread <- list(rates = rbind(rates, of_marks), weights = c(marked, -1 / size))
    unmarked[c("rates", "weights")] <- list(unread$rates, c(share * population, 1 / size))
  } else if (is_estimated) {
    of_seen <- colSums(marked * seen * rates)
    unread <- list(rates = rbind(rates, of_marks - of_seen, of_seen),
                   weights = c(marked, c(1, -1) / sum(marked * seen)))
  }
  list(unmarked, list(means = (1 - read) * of_marks, rates = (1 - read) * unread$rates,
                      weights = unread$weights))
}

# The variance of the counts' score for their overall rate, over what the likelihood takes it to be.
# For binary records, up to 200 pools stand for all.
variance_ratio <- function(moments, marks) {
  effort <- marks$pools$effort
  means <- pmax(moments$means, 1e-300)
  if (!marks$is_binary) {
    return(1 + sum(moments$weights * (moments$rates %times% effort)^2) / sum(effort * means))
  }
  slopes <- means / expm1(means)
  some <- unique(thinned_rows(length(means), 200))
  covariances <- expm1(cross_product(moments$rates[, some, drop = FALSE] * moments$weights,
                                     moments$rates))
  others <- c(covariances %times% (effort * slopes)) -
    slopes[some] * covariances[cbind(seq_along(some), some)]
  1 + sum((effort * slopes)[some] * others) / sum((effort * slopes * means)[some])
}

overdispersion_line <- function(model) {
  factors <- sighting_overdispersion(model)
  kinds <- intersect(sighting_kinds, unlist(lapply(model$data$sessions, names)))
  is_known <- !is.null(model[["overdispersion"]] %||% model$arguments$overdispersion)
  if (length(kinds) > 0 && is_known) {
    spans <- vapply(kinds, function(kind) paste(unique(range(factors[, kind])), collapse = " to "),
                    "")
    strwrap(sprintf("Overdispersion is allowed for: %s.",
                    paste(spans, "for", kinds, "sightings", collapse = ", and ")), exdent = 2)
  }
}

differ_in_overdispersion <- function(fits) {
  length(unique(lapply(fits, function(fit) c(sighting_overdispersion(fit$model))))) > 1
}

check_one_overdispersion <- function(fits, call) {
  if (differ_in_overdispersion(fits)) {
    abort_input(c(
      "The fits allow for different overdispersion of sightings, so they cannot be compared.",
      i = "Give them to {.fn model_set}, which fits all with that of the largest."
    ), call = call)
  }
}

# As for QAIC, all the fits take the factors of the one with the most coefficients.
on_common_overdispersion <- function(fits, backend, call) {
  if (!differ_in_overdispersion(fits)) {
    return(fits)
  }
  largest <- which.max(vapply(fits, `[[`, 0, "df"))
  factors <- sighting_overdispersion(fits[[largest]]$model)
  inform_plain(sprintf("Fitting all with the overdispersion of %s.", quoted(names(fits)[largest])))
  for (i in seq_along(fits)) {
    fits[[i]]$model$arguments$overdispersion <- factors
    fits[[i]]$model[["overdispersion"]] <- NULL
  }
  fits[-largest] <- map_on_workers(fits[-largest], refit_from_estimate, call = call,
                                   backend = backend, label = "Fitting with one overdispersion")
  fits
}

refit_from_estimate <- function(estimate, backend) {
  suppressWarnings(classes = "gannet_warning_fit",
                   fit_by_likelihood(estimate$model, backend, start = estimate$coefficients))
}
