# Distances and hazards of the plain-R model. All is in logs, so far detections stay finite.

# log(1 - exp(-h)) from log(h). Below exp(-37) the two differ by less than a double shows.
log_detected <- function(log_h) {
  large <- log_h > -37
  replace(log_h, large, log(-expm1(-exp(log_h[large]))))
}

# The inverse: log(-log(1 - g)) from log(g).
log_hazard_of <- function(log_g) {
  large <- log_g > -37
  replace(log_g, large, log(-log1p(-exp(log_g[large]))))
}

# log(sum(exp(x))) for each column.
log_sum <- function(x) {
  x <- t(x)
  top <- x[cbind(seq_len(nrow(x)), max.col(x, "first"))]
  top + log(rowSums(exp(x - top)))
}

log_shape <- function(detectfn, d, sigma, third) {
  switch(detectfn,
    HN = , HHN = -d^2 / (2 * sigma^2),
    HR = , HHR = log_detected(-third * log(d / sigma)),
    EX = , HEX = -d / sigma,
    HAN = -(d - third)^2 / (2 * sigma^2),
    HCG = stats::pgamma(d, third, scale = sigma / third, lower.tail = FALSE, log.p = TRUE),
    HVP = -(d / sigma)^third
  )
}

# `values` is a list of the intercept, the scale and any third parameter, recycled down `d`.
point_log_hazard <- function(case, d, values) {
  detectfn <- reference_detectfn(case)
  peak <- log(values[[1]]) + log_shape(detectfn, d, values[[2]], values[[3]])
  if (names(values)[1] == "g0") log_hazard_of(peak) else peak
}

detection_values <- function(case, frame, beta) {
  lapply(stats::setNames(nm = detection_parameters(case)), function(parameter) {
    natural_values(case, parameter, frame, beta)
  })
}

straight_distances <- function(from, to) {
  sqrt(outer(from$x, to$x, "-")^2 + outer(from$y, to$y, "-")^2)
}

# Steps go in 16 directions, but not across a gap: a diagonal needs one of the two cells beside it,
# and a knight's move both cells that it crosses.
allowed_steps <- function(mesh, d) {
  squared <- round((d / mesh$spacing)^2)
  side <- squared == 1
  corner <- squared == 2
  squared <= 1 | (corner & side %*% side > 0) |
    (squared == 5 & side %*% corner > 0 & corner %*% side > 0)
}

# Shortest paths, by Floyd and Warshall. The detectors must be at cell centres.
least_cost_distances <- function(case, j, beta) {
  mesh <- session_mesh(case, j)
  frame <- cell_predictors(case)
  design <- reference_design(case, "resistance", frame)[, -1, drop = FALSE]
  linear <- c(design %*% beta[colnames(design)])
  resistance <- exp(linear - mean(linear))[as.integer(frame$session) == j]
  d <- straight_distances(mesh$cells, mesh$cells)
  cost <- replace(d * outer(resistance, resistance, "+") / 2, !allowed_steps(mesh, d), Inf)
  for (via in seq_len(nrow(cost))) {
    cost <- pmin(cost, outer(cost[, via], cost[via, ], "+"))
  }
  home <- apply(straight_distances(case$data$sessions[[j]]$detectors, mesh$cells), 1, which.min)
  cost[home, ]
}

# Detectors by cells.
reference_distances <- function(case, j, beta) {
  given <- case$distance
  if (is.null(given)) {
    straight_distances(case$data$sessions[[j]]$detectors, session_mesh(case, j)$cells)
  } else if (is.character(given)) {
    least_cost_distances(case, j, beta)
  } else if (is.list(given)) {
    given[[names(case$data$sessions)[j]]]
  } else {
    given
  }
}

# Gauss-Legendre nodes and weights on (0, 1), by the eigenvalues of the Jacobi matrix.
gauss_rule <- function(size) {
  i <- seq_len(size - 1)
  jacobi <- matrix(0, size, size)
  jacobi[rbind(cbind(i, i + 1), cbind(i + 1, i))] <- i / sqrt(4 * i^2 - 1)
  parts <- eigen(jacobi, symmetric = TRUE)
  list(node = (parts$values + 1) / 2, weight = parts$vectors[1, ]^2)
}

gauss_rules <- list(polygon = gauss_rule(32), transect = gauss_rule(200))

searched_edges <- function(case, j, detector) {
  vertices <- case$data$sessions[[j]]$vertices
  from <- vertices[vertices$detector == detector, ]
  to <- from[c(seq_len(nrow(from))[-1], 1), ]
  edges <- data.frame(x = from$x, y = from$y, dx = to$x - from$x, dy = to$y - from$y)
  if (startsWith(case$data$detector, "polygon")) edges else edges[-nrow(edges), ]
}

# The integral of `f` over the whole plane, or along an endless line.
whole_integral <- function(case, f) {
  ring <- if (startsWith(case$data$detector, "polygon")) function(d) 2 * pi * d else function(d) 2
  stats::integrate(function(d) ring(d) * f(d), 0, Inf, rel.tol = 1e-10)$value
}

# The integral of `f` over one searched shape, seen from each cell. A polygon is the signed sum of
# the triangles between the cell and its edges.
searched_integral <- function(case, j, detector, f) {
  cells <- session_mesh(case, j)$cells
  edges <- searched_edges(case, j, detector)
  rule <- gauss_rules[[sub("X", "", case$data$detector)]]
  parts <- lapply(split(edges, seq_len(nrow(edges))), function(edge) {
    along <- list(x = edge$x + rule$node * edge$dx, y = edge$y + rule$node * edge$dy)
    d <- straight_distances(cells, along)
    if (startsWith(case$data$detector, "transect")) {
      return(sqrt(edge$dx^2 + edge$dy^2) * f(d) %*% rule$weight)
    }
    rays <- Reduce(`+`, Map(function(r, w) w * r * f(r * d), rule$node, rule$weight))
    ((edge$x - cells$x) * edge$dy - (edge$y - cells$y) * edge$dx) * rays %*% rule$weight
  })
  # Rounding can leave zero for a far cell. The floor keeps its log finite, and later cancels.
  pmax(abs(c(Reduce(`+`, parts))), 1e-300)
}

shape_function <- function(case, values) {
  function(d) {
    d[] <- exp(log_shape(reference_detectfn(case), d, values[[2]], values[[3]]))
    d
  }
}

# Matrices with a column for each cell and a row for each element of `detector` and of `values`:
# the log hazard at unit effort, and for searches the log of the integral over the shape.
cell_hazards <- function(case, j, detector, values, beta) {
  if (is_searched(case)) {
    integrals <- lapply(seq_along(detector), function(row) {
      f <- shape_function(case, lapply(values, `[`, row))
      list(part = searched_integral(case, j, detector[row], f), whole = whole_integral(case, f))
    })
    part <- log(do.call(rbind, lapply(integrals, `[[`, "part")))
    whole <- vapply(integrals, `[[`, 0, "whole")
    return(list(log_h = log(values[[1]] / whole) + part, log_integral = part))
  }
  d <- reference_distances(case, j, beta)[detector, , drop = FALSE]
  log_h <- matrix(point_log_hazard(case, d, values), nrow(d))
  if (case$data$detector == "capped") {
    centres <- reference_density(case, beta)[[j]] * session_mesh(case, j)$cell_area
    pressure <- c(exp(log_h) %*% centres)
    log_h <- log_hazard_of(log_h + log(-expm1(-pressure) / pressure))
  }
  list(log_h = log_h)
}
