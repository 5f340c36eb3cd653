# Fits whose draws are made up, and plain versions of what is computed from them.

every_level_kind <- c("rows", "groups", "full", "nngp", "gpp", "lonlat", "table", "time")

# Simulated places, of which the first 24 are sampled.
invented_places <- function() {
  withr::with_seed(1, data.frame(
    site = sprintf("s%02d", 1:60), east = stats::runif(60, 0, 10), north = stats::runif(60, 0, 10),
    day = stats::runif(60, 0, 12), heat = stats::rnorm(60, 5, 2), effort = stats::runif(60, 0.5, 2),
    soil = factor(sample(c("sand", "clay", "peat"), 60, TRUE), c("sand", "clay", "peat"))
  ))
}

invented_level <- function(kind, factors = 2, ...) {
  places <- invented_places()
  axes <- c("east", "north")
  switch(kind,
    rows = jsdm_level(factors = factors),
    groups = jsdm_level("site", factors = factors),
    full = jsdm_level("site", axes, factors, "full", ...),
    nngp = jsdm_level("site", axes, factors, neighbours = 4, ...),
    gpp = jsdm_level("site", axes, factors, knots = 3, ...),
    lonlat = jsdm_level("site", axes, factors, lonlat = TRUE, ...),
    time = jsdm_level("site", "day", factors, ...),
    table = jsdm_level("site", factors = factors, ...,
                       distances = stats::dist(`rownames<-`(places[axes], places$site)))
  )
}

# A species of each family, named for it. `rows` picks the places.
invented_model <- function(kinds, rows = c(1:24, 1:24), factors = 2, family = jsdm_families, ...,
                           covariance = "exponential") {
  size <- length(rows)
  y <- withr::with_seed(2, vapply(family, function(name) {
    switch(name, probit = stats::rbinom(size, 1, 0.5), normal = stats::rnorm(size, 30, 8),
           stats::rnbinom(size, 1, mu = 2))
  }, numeric(size)))
  colnames(y) <- make.unique(family)
  y[cbind(2 + seq_along(family), seq_along(family))] <- NA
  traits <- data.frame(species = colnames(y), mass = seq_along(family)^2,
                       diet = rep_len(c("seeds", "fish"), length(family)))
  levels <- lapply(stats::setNames(nm = kinds), invented_level, factors, covariance = covariance)
  # The warning is that a standardised species counts its offset in SDs.
  suppressWarnings(jsdm_model(
    y, ~ heat + soil + offset(log(effort)), invented_places()[rows, ], family, traits, ~mass,
    levels = levels, scale_y = "normal" %in% family, ...
  ))
}

# With `alike`, every draw has the same parameters.
invented_fit <- function(model, draws = 20, scored = seq_len(draws), spread = 0.6, alike = FALSE) {
  withr::local_seed(3)
  species <- ncol(model$y)
  filled <- function(shape, make, count = draws) {
    values <- make(prod(shape) * if (alike) 1 else count)
    array(rep(values, each = if (alike) count else 1), c(count, shape))
  }
  normal <- function(sd) function(n) stats::rnorm(n, 0, sd)
  variance <- filled(species, function(n) stats::runif(n, 0.2, 1.5))
  variance[, model$family == "probit"] <- 1
  variance[, model$family %in% c("poisson", "negative_binomial")] <- 0.01
  size <- filled(species, function(n) stats::runif(n, 0.5, 5))
  size[, model$family != "negative_binomial"] <- NA
  levels <- lapply(model$levels, function(level) {
    ranges <- max(level$ranges, 0) * c(if (!alike) 0, 0.1, 0.3, 1)
    list(lambda = filled(c(level$factors, species), normal(spread)),
         range = filled(level$factors, function(n) sample(ranges, n, TRUE)),
         scores = filled(c(length(level$labels), level$factors), normal(1), length(scored)))
  })
  samples <- list(beta = filled(c(ncol(model$x), species), normal(0.1)), variance = variance,
                  size = size, scored = scored, levels = levels)
  structure(list(format_version = format_version, model = model, method = "posterior",
                 settings = list(chains = 2, draws = draws / 2), samples = samples),
            class = c("gannet_jsdm_fit", "gannet_posterior", "gannet_fit"))
}

plain_distances <- function(kind, from, to) {
  gap <- function(axis) outer(from[[axis]], to[[axis]], "-")
  if (kind != "lonlat") {
    return(if (kind == "time") abs(gap("day")) else sqrt(gap("east")^2 + gap("north")^2))
  }
  haversine <- sinpi(gap("north") / 360)^2 +
    outer(cospi(from$north / 180), cospi(to$north / 180)) * sinpi(gap("east") / 360)^2
  2 * 6371.0088 * asin(sqrt(haversine))
}

# Of one factor at distinct places.
plain_covariance <- function(level, kind, places, range) {
  if (range == 0) {
    return(diag(nrow(places)))
  }
  nu <- c(exponential = 0.5, matern32 = 1.5, matern52 = 2.5)[[level$covariance %||% "exponential"]]
  near <- function(from, to) {
    distance <- plain_distances(kind, from, to)
    if (kind == "lonlat" && nu > 0.5) {
      distance <- 2 * 6371.0088 * sin(distance / (2 * 6371.0088))
    }
    t <- distance / range
    ifelse(t == 0, 1, t^nu * besselK(t, nu) / (2^(nu - 1) * gamma(nu)))
  }
  if (kind != "gpp") {
    return(near(places, places))
  }
  knots <- as.data.frame(level$knots)
  `diag<-`(near(places, knots) %*% solve(near(knots, knots), near(knots, places)), 1)
}

# The mean and covariance of factor `h` at the places numbered `new`, under scored draw `s`.
plain_kriging <- function(fit, kind, s, h, new, neighbours = if (kind == "nngp") 4) {
  own <- fit$samples$levels[[kind]]
  places <- invented_places()[c(1:24, new), ]
  k <- plain_covariance(fit$model$levels[[kind]], kind, places, own$range[fit$samples$scored[s], h])
  distances <- plain_distances(kind, places, places)
  old <- 1:24
  weights <- vapply(24 + seq_along(new), function(i) {
    near <- utils::head(order(distances[old, i]), neighbours %||% 24)
    replace(numeric(24), near, solve(k[near, near], k[near, i]))
  }, numeric(24))
  covariance <- k[-old, -old] - crossprod(weights, k[old, -old])
  list(mean = if (kind %in% c("rows", "groups")) 0 * new else
         c(crossprod(weights, own$scores[s, old, h])),
       covariance = if (is.null(neighbours)) covariance else diag(diag(covariance), length(new)))
}

plain_fixed_part <- function(fit, draw, places) {
  x <- cbind(1, places$heat, places$soil == "clay", places$soil == "peat")
  log(places$effort) + x %*% fit$samples$beta[draw, , ]
}

# The mean and variance of the linear predictor at these places, under scored draw `s`.
plain_link <- function(fit, s, rows, ...) {
  draw <- fit$samples$scored[s]
  mean <- plain_fixed_part(fit, draw, invented_places()[rows, ])
  variance <- 0 * mean
  for (kind in names(fit$model$levels)) {
    own <- fit$samples$levels[[kind]]
    new <- rows > 24 | kind == "rows"
    for (h in seq_len(ncol(own$range))) {
      centre <- own$scores[s, pmin(rows, 24), h]
      spread <- 0 * centre
      if (kind %in% c("rows", "groups")) {
        centre[new] <- 0
        spread[new] <- 1
      } else if (any(new)) {
        kriged <- plain_kriging(fit, kind, s, h, rows[new], ...)
        centre[new] <- kriged$mean
        spread[new] <- diag(kriged$covariance)
      }
      mean <- mean + outer(centre, own$lambda[draw, h, ])
      variance <- variance + outer(spread, own$lambda[draw, h, ]^2)
    }
  }
  list(mean = mean, variance = variance)
}

normal_grid <- function(step = 0.05, reach = 9) {
  nodes <- seq(-reach, reach, step)
  list(nodes = nodes, weights = stats::dnorm(nodes) * step)
}

# The chance of `y`, or its density on the standardised scale, for each `mean` of a normal Z.
plain_chance <- function(family, y, mean, variance, size) {
  if (family == "probit") {
    return(stats::pnorm((2 * y - 1) * mean / sqrt(variance)))
  }
  if (family == "normal") {
    return(stats::dnorm(y, mean, sqrt(variance)))
  }
  grid <- normal_grid()
  rate <- exp(mean + outer(rep_len(sqrt(variance), length(mean)), grid$nodes))
  chance <- if (family == "negative_binomial") stats::dnbinom(y, size, mu = rate) else
    stats::dpois(y, rate)
  c(matrix(chance, length(mean)) %*% grid$weights)
}

# Draws by rows by species.
plain_prediction <- function(fit, rows, type, ...) {
  model <- fit$model
  each <- vapply(seq_along(fit$samples$scored), function(s) {
    link <- plain_link(fit, s, rows, ...)
    draw <- fit$samples$scored[s]
    vapply(seq_along(model$family), function(j) {
      mean <- link$mean[, j]
      variance <- link$variance[, j] + fit$samples$variance[draw, j]
      if (type == "link" || model$family[j] == "normal") {
        model$y_centre[j] + model$y_scale[j] * mean
      } else if (type == "presence" || model$family[j] == "probit") {
        1 - plain_chance(model$family[j], 0, mean, variance, fit$samples$size[draw, j])
      } else {
        exp(mean + variance / 2)
      }
    }, numeric(length(rows)))
  }, matrix(0, length(rows), ncol(model$y)))
  aperm(each, c(3, 1, 2))
}

# The likelihood of the responses `y` of one row, for each row of linear predictors.
plain_row_likelihood <- function(fit, draw, y, link) {
  model <- fit$model
  Reduce(`*`, lapply(which(!is.na(y)), function(j) {
    plain_chance(model$family[j], (y[j] - model$y_centre[j]) / model$y_scale[j], link[, j],
                 fit$samples$variance[draw, j], fit$samples$size[draw, j]) / model$y_scale[j]
  }))
}

predicted_draws <- function(fit, rows, ...) {
  unname(predict(fit, invented_places()[rows, ], ..., format = "draws"))
}

# Each column's mean is within `most` standard errors of the truth.
expect_means <- function(draws, truth, most = 4.5) {
  draws <- matrix(draws, nrow(draws))
  errors <- apply(draws, 2, stats::sd) / sqrt(nrow(draws))
  testthat::expect_lt(max(abs(colMeans(draws) - c(truth)) / (errors + 1e-9)), most)
}
