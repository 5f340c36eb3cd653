# Tests of a joint model's quantile residuals. A draw of the posterior is distributed as the truth
# is, so under a right model its residuals are exactly normal, and each test has its textbook null.
#
# A test gives normal scores, which are large where there is misfit: one for each of the `species`
# (NA where it has none), and one for them `together`. With those come the `effect` of the latter,
# in SDs for each cell, and for a two-sided test the `observed` and `expected` totals by species.

residual_checks <- function(fit) {
  model <- fit$model
  rows <- thinned_rows(nrow(model$y), 1000)
  species <- thinned_rows(ncol(model$y), 60)
  curves <- curve_designs(model, rows)
  draws <- lapply_with_progress(jsdm_pick_draws(fit, 5), function(draw) {
    c(distribution_tests(fit, draw, rows, species), curve_tests(fit, draw, rows, species, curves))
  }, "Residuals")
  checks <- lapply(names(draws[[1]]), function(name) {
    test <- lapply(stats::setNames(nm = names(draws[[1]][[name]])), function(part) {
      Reduce(`+`, lapply(draws, function(tests) tests[[name]][[part]])) / length(draws)
    })
    if (any(!is.na(test$species))) residual_check_row(name, test)
  })
  Filter(Negate(is.null), checks)
}

residual_check_row <- function(name, test) {
  two_sided <- !is.null(test$observed)
  chance <- function(z) if (two_sided) 2 * stats::pnorm(-abs(z)) else stats::pnorm(-z)
  scores <- test$species[!is.na(test$species)]
  # Half of the risk goes to the species, and half to their sum.
  each <- 2 * length(scores) * chance(scores)
  together <- if (abs(test$effect) >= 0.05) 2 * chance(test$together) else 1
  failed <- names(sort(each[each < 0.005]))
  finding <- c(
    switch(name,
      spread = sprintf("Their SD is %.2f.", sqrt(sum(test$observed) / sum(test$expected))),
      zeros = sprintf("There are %s, and the fit expects %s.", with_commas(sum(test$observed)),
                      with_commas(round(sum(test$expected))))
    ),
    if (together < 0.005) "The species misfit as a whole.",
    if (length(failed) == 0) sprintf("Of %d species, none stands out.", length(scores)) else
      sprintf("Of %d species, %d %s out: %s.", length(scores), length(failed),
              if (length(failed) == 1) "stands" else "stand", listed_names(failed, 3))
  )
  is_low <- two_sided && (if (length(failed) > 0) scores[[failed[1]]] else test$together) < 0
  value <- min(each, together, 1)
  check_row(paste("residuals:", name), value >= 0.005, value, paste(finding, collapse = " "),
            residual_advice(name, is_low))
}

residual_advice <- function(name, is_low) {
  switch(name,
    spread = c(paste("They vary too much. For counts, try the lognormal Poisson or the negative",
                     "binomial, or more factors for rows."),
               "They vary too little. Try a family with a lighter tail.")[1 + is_low],
    zeros = community_advice[["share of zeros"]][1 + is_low],
    shape = paste("Look for outliers in `plot(residuals(fit, integrate = character()))`, and try",
                  "another family or a transformation."),
    sprintf(paste("Draw `plot(residuals(fit), along = %s)`, and let the formula bend more, as with",
                  "`s()` or a log. If groups of rows share its value, they may instead need a",
                  "level."), quoted(sub("^curve in ", "", name)))
  )
}

# Given all factors, the cells are independent.
distribution_tests <- function(fit, draw, rows, species) {
  species <- species[!jsdm_property(fit$model$family[species], "is_binary")]
  if (length(species) == 0) {
    return(NULL)
  }
  cells <- residual_cells(fit, draw, rows, species, NULL)
  residuals <- quantile_residuals(cells)
  # The smooth test's chi-square needs this many.
  enough <- ifelse(colSums(!is.na(residuals)) >= 20, 1, NA)
  counts <- ifelse(jsdm_property(cells$family, "is_count"), enough, NA)
  zero <- cell_chances(cells, cells$y * 0 * rep(counts, each = length(rows)))$up_to
  list(spread = spread_test(residuals, enough), shape = shape_test(residuals, enough),
       zeros = zeros_test(cells$y == 0, zero))
}

spread_test <- function(residuals, enough) {
  sizes <- colSums(!is.na(residuals))
  squares <- colSums(residuals^2, na.rm = TRUE)
  together <- chi_square_score(sum(squares), sum(sizes))
  list(species = enough * chi_square_score(squares, sizes), together = together,
       effect = together / sqrt(max(sum(sizes), 1)), observed = squares, expected = sizes)
}

# `chances` of a zero are missing in the cells that are not tested.
zeros_test <- function(is_zero, chances) {
  tested <- !is.na(chances)
  zeros <- colSums(is_zero & tested)
  scores <- vapply(seq_along(zeros), function(j) {
    if (any(tested[, j])) event_count_score(zeros[[j]], chances[tested[, j], j]) else NA
  }, 0)
  together <- event_count_score(sum(zeros), chances[tested])
  list(species = stats::setNames(scores, names(zeros)), together = together,
       effect = together / sqrt(max(sum(tested), 1)), observed = zeros,
       expected = colSums(chances, na.rm = TRUE))
}

# The normal score with the same upper tail, kept finite.
chi_square_score <- function(value, df) {
  tail <- stats::pchisq(value, df, lower.tail = FALSE, log.p = TRUE)
  pmin(pmax(stats::qnorm(tail, lower.tail = FALSE, log.p = TRUE), -30), 30)
}

# The signed root of Chernoff's bound, for a `count` of independent events with these `chances`.
# Unlike a z-score it stays honest where few are expected.
event_count_score <- function(count, chances) {
  chances <- pmin(pmax(chances, 1e-15), 1 - 1e-15)
  bound <- stats::optimize(function(t) t * count - sum(log1p(chances * expm1(t))), c(-30, 30),
                           maximum = TRUE)
  sign(count - sum(chances)) * sqrt(2 * max(bound$objective, 0))
}

# Neyman's smooth test: four Legendre polynomials of the uniform residuals, as normal scores.
smooth_test_scores <- function(residuals) {
  u <- 2 * stats::pnorm(residuals[!is.na(residuals)]) - 1
  sums <- c(sum(u), sum(3 * u^2 - 1) / 2, sum(5 * u^3 - 3 * u) / 2,
            sum(35 * u^4 - 30 * u^2 + 3) / 8)
  sums * sqrt(c(3, 5, 7, 9) / max(length(u), 1))
}

shape_test <- function(residuals, enough) {
  pooled <- sum(smooth_test_scores(residuals)^2)
  list(species = enough * chi_square_score(colSums(apply(residuals, 2, smooth_test_scores)^2), 4),
       together = chi_square_score(pooled, 4),
       effect = sqrt(pooled / max(sum(!is.na(residuals)), 1)))
}

# For each numeric covariate: the `columns` that it has, followed by two `curves` that it may lack,
# the levels to be `integrated` out, and the `unit` of each row, within which that correlates them.
curve_designs <- function(model, rows) {
  uses <- lapply(model$design$term_labels, function(term) all.vars(str2lang(term)))
  variables <- Filter(function(name) {
    values <- model$data[[name]]
    !is.null(values) && is.null(dim(values)) && !gradient_is_discrete(model, name) &&
      length(unique(values[rows])) >= 5
  }, unique(unlist(uses)))
  units <- lapply(model$levels, function(level) level$index[rows])
  unstructured <- units[vapply(model$levels, function(level) level$method == "none", NA)]
  is_constant <- function(values, unit) all(values == values[match(unit, unit)])
  lapply(stats::setNames(nm = variables), function(name) {
    values <- as.numeric(model$data[[name]][rows])
    candidates <- c(list(seq_along(rows)), Filter(function(unit) {
      length(unique(unit)) >= 30 && is_constant(values, unit)
    }, units))
    unit <- candidates[[which.min(lengths(lapply(candidates, unique)))]]
    terms <- which(vapply(uses, function(used) name %in% used, NA))
    ranks <- 2 * rank(values) / (length(values) + 1) - 1
    nested <- Filter(function(own) is_constant(unit, own), unstructured)
    list(columns = cbind(1, model$x[rows, model$design$assign %in% terms, drop = FALSE]),
         curves = cbind(ranks^2, ranks^3), unit = unit, integrated = as.character(names(nested)))
  })
}

curve_tests <- function(fit, draw, rows, species, designs) {
  sets <- unique(lapply(designs, `[[`, "integrated"))
  found <- lapply(sets, function(integrated) {
    cells <- residual_cells(fit, draw, rows, species, integrated)
    list(residuals = quantile_residuals(cells), weights = cell_information(cells))
  })
  tests <- lapply(designs, function(design) {
    own <- found[[match(list(design$integrated), sets)]]
    terms <- lapply(seq_along(species), function(j) {
      rowsum(curve_terms(design, own$residuals[, j], own$weights[, j]), design$unit)
    })
    all <- do.call(cbind, terms)
    list(species = stats::setNames(vapply(terms, summed_terms_score, 0), colnames(own$residuals)),
         together = max(summed_terms_score(all), -30, na.rm = TRUE),
         effect = sqrt(max(sum(colSums(all)^2) - sum(all^2), 0) /
                         max(sum(own$weights, na.rm = TRUE), 1)))
  })
  stats::setNames(tests, sprintf("curve in %s", names(designs)))
}

# Roughly the share of a residual's variance that is not randomisation. Where a species is sure to
# be absent, its residual says nothing.
cell_information <- function(cells) {
  chances <- cell_chances(cells, 0 * cells$y)
  zero <- chances$up_to - chances$below
  is_binary <- rep(jsdm_property(cells$family, "is_binary"), each = nrow(zero))
  pmax(1 - zero^3 - is_binary * (1 - zero)^3, 0)
}

# Each row's terms of a score test for each curve, beyond what the model's own columns can fit.
curve_terms <- function(design, residuals, weights) {
  local_fixed_options()
  root <- sqrt(replace(weights, is.na(weights), 0))
  parts <- qr(root * cbind(design$columns, design$curves))
  beyond <- which(parts$pivot[seq_len(parts$rank)] > ncol(design$columns))
  directions <- root * qr.Q(parts)[, beyond, drop = FALSE]
  scale <- sqrt(pmax(colSums(directions^2), 1e-300))
  replace(residuals, is.na(residuals), 0) * directions / rep(scale, each = length(root))
}

# A normal score for the hypothesis that the rows of `terms`, which are independent, have mean 0.
# The statistic sums the products of distinct rows. Its null is a chi-square with the first three
# moments that random signs of the rows would give, so it holds however the columns correlate, and
# however wrong the residuals' spread.
summed_terms_score <- function(terms) {
  if (ncol(terms) == 0 || sum(rowSums(terms != 0) > 0) < 20) {
    return(NA_real_)
  }
  gram <- cross_product(terms)
  own <- rowSums(terms^2)
  second <- max(sum(gram^2) - sum(own^2), 1e-100)
  third <- sum(gram * (gram %times% gram)) - 3 * sum(own * rowSums((terms %times% gram) * terms)) +
    2 * sum(own^3)
  df <- 1 / max(max(third, 0)^2 / second^3, 1e-4)
  chi_square_score(df + (sum(colSums(terms)^2) - sum(own)) * sqrt(df / second), df)
}
