# Animals that differ and acoustic surveys, in plain R that shares no code with the package.

# Gauss-Hermite nodes of `dimensions` standard normals, a row for each, with their `weights`.
hermite_rule <- function(size, dimensions = 1) {
  jacobi <- matrix(0, size, size)
  jacobi[cbind(2:size, 1:(size - 1))] <- sqrt(1:(size - 1))
  parts <- eigen(jacobi, symmetric = TRUE)
  index <- as.matrix(expand.grid(rep(list(seq_len(size)), dimensions)))
  list(nodes = matrix(parts$values[index], ncol = dimensions),
       weights = apply(matrix(parts$vectors[1, index]^2, ncol = dimensions), 1, prod))
}

# The chance of one history, occasions by detectors, for each row of `hazards`.
history_chances <- function(y, hazards, type, learning = 0) {
  chances <- 1
  visited <- logical(ncol(y))
  for (s in seq_len(nrow(y))) {
    h <- t(t(hazards) * exp(learning * visited))
    counts <- rep(y[s, ], each = nrow(h))
    logs <- switch(type, count = dpois(counts, h, log = TRUE), multi = -h,
                   proximity = dbinom(counts, 1, -expm1(-h), log = TRUE))
    own <- exp(rowSums(matrix(logs, nrow(h))))
    if (type == "multi" && any(y[s, ] > 0)) {
      own <- -expm1(-rowSums(h)) * h[, y[s, ] > 0] / pmax(rowSums(h), 1e-300)
    }
    chances <- chances * own
    visited <- visited | y[s, ] > 0
  }
  chances
}

# `hazards(distances)` gives a row for each of the effects' `weights`, for one cell. Returns the
# `log_likelihood` without its multinomial constant, each animal's `centres`, and the chance `seen`.
effects_reference <- function(y, detectors, cells, type, density, hazards, weights, learning = 0) {
  distances <- distances_between(cells, detectors)
  histories <- c(lapply(seq_len(dim(y)[1]), function(i) matrix(y[i, , ], dim(y)[2])),
                 list(matrix(0, dim(y)[2], dim(y)[3])))
  chances <- t(apply(distances, 1, function(own) {
    h <- hazards(own)
    vapply(histories, function(y) sum(weights * history_chances(y, h, type, learning)), 0)
  }))
  seen <- 1 - chances[, length(histories)]
  joint <- density * chances[, -length(histories)]
  list(log_likelihood = sum(log(colSums(joint))) - sum(density * seen), seen = seen,
       centres = prop.table(joint, 2))
}

# Animals by occasions by detectors, at three detectors. No two histories are alike.
three_detector_study <- function(type) {
  y <- array(0, c(4, 3, 3))
  y[cbind(c(1, 1, 1, 2, 3, 3, 4, 4), c(1, 2, 3, 2, 1, 3, 1, 2), c(1, 1, 2, 3, 2, 3, 3, 3))] <-
    if (type == "count") c(1, 3, 1, 1, 2, 1, 4, 1) else 1
  detectors <- data.frame(detector = 1:3, x = c(0, 50, 20), y = c(0, 0, 45))
  found <- which(y > 0, arr.ind = TRUE)
  captures <- data.frame(animal = found[, 1], occasion = found[, 2], detector = found[, 3],
                         count = y[found])
  survey <- scr_data(captures, detectors, type, crs = NA)
  cells <- expand.grid(x = -2:4 * 25, y = -2:3 * 30 + 5)
  list(y = y, detectors = detectors, survey = survey, cells = cells,
       mesh = as_scr_mesh(cells, cell_area = 0.075))
}

# A Poisson population, anywhere within `margin` of the detectors.
scattered_centres <- function(detectors, density, margin) {
  box <- lapply(detectors[c("x", "y")], function(v) range(v) + c(-margin, margin))
  size <- rpois(1, density * diff(box$x) * diff(box$y) / 1e4)
  data.frame(lapply(box, function(ends) runif(size, ends[1], ends[2])))
}

# Counts on one occasion, from a matrix of animals by detectors of their means.
counted_survey <- function(means, detectors) {
  y <- matrix(rpois(length(means), means), nrow(means))
  found <- which(y > 0, arr.ind = TRUE)
  scr_data(data.frame(animal = found[, 1], occasion = 1, detector = found[, 2], count = y[found]),
           detectors, "count", crs = NA)
}

# A row for each signal over the threshold. `mean` is the signal at a matrix of distances.
heard_calls <- function(places, microphones, mean, sd, threshold) {
  signals <- mean(distances_between(places, microphones))
  signals <- signals + rnorm(length(signals), 0, sd)
  found <- which(signals > threshold, arr.ind = TRUE)
  data.frame(call = found[, 1], detector = microphones$detector[found[, 2]],
             signal = signals[found])
}

# `means` is cells by microphones, and `density` the calls expected in each cell.
signal_reference <- function(calls, means, sd, threshold, density, heard_means = means) {
  silent <- pnorm(threshold, means, sd, log.p = TRUE)
  joint <- sapply(split(calls, calls$call), function(call) {
    signals <- matrix(call$signal, nrow(means), nrow(call), byrow = TRUE)
    heard <- dnorm(signals, heard_means[, call$detector], sd, log = TRUE)
    density * exp(rowSums(silent[, -call$detector, drop = FALSE]) + rowSums(heard))
  })
  seen <- -expm1(rowSums(silent))
  list(log_likelihood = sum(log(colSums(joint))) - sum(density * seen) - lfactorial(ncol(joint)),
       seen = seen, centres = prop.table(joint, 2))
}

expect_exact_gradient <- function(model, beta, bound = 2e-6) {
  ours <- attr(evaluate(model, beta, gradient = TRUE), "gradient")
  expect_within(ours, finite_differences(model, beta), bound * (1 + abs(ours)), "gradient")
}

# The same on every instruction set, on two threads, and on any device.
expect_same_everywhere <- function(model, beta, bound = 1e-9) {
  at <- function(...) {
    value <- log_likelihood(model, beta, gradient = TRUE, ...)
    c(value, attr(value, "gradient"))
  }
  usual <- at(backend = "cpu", threads = 1)
  expect_identical(at(backend = "cpu", threads = 2), usual)
  if (gannet_backends()$cuda$usable) {
    expect_within(at(backend = "cuda"), usual, max(bound, 1e-7) * (1 + abs(usual)), "device")
  }
  for (set in gannet_backends()$instruction_sets) {
    withr::local_options(gannet.instruction_set = set)
    expect_within(at(backend = "cpu"), usual, bound * (1 + abs(usual)), set)
  }
}
