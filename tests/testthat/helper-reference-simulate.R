# The simulator of the plain-R model. Animals live at cell centres, as the likelihood assumes.

# Takes the layout of `case$data` and returns `captures` for scr_data(), whose attribute
# "population" is the number of animals in each session. With `hcov`, a share `known` of the
# animals have their class recorded.
reference_simulate <- function(case, beta, known = 1) {
  density <- reference_density(case, beta)
  classes <- reference_classes(case)
  sessions <- lapply(seq_along(density), function(j) {
    centres <- density[[j]][, 1] * session_mesh(case, j)$cell_area
    cell <- rep(seq_along(centres), stats::rpois(length(centres), centres))
    class <- sample.int(length(classes), length(cell), TRUE, class_shares(case, j, beta))
    records <- simulated_records(case, j, beta, cell, class)
    records$session <- rep(names(density)[j], nrow(records))
    if (!is.null(case$hcov)) {
      class[stats::runif(length(cell)) > known] <- NA
      records[[case$hcov]] <- factor(classes[class], classes)[records$animal]
    }
    list(records = records, population = length(cell))
  })
  structure(
    do.call(rbind, lapply(sessions, `[[`, "records")),
    population = vapply(sessions, `[[`, 0, "population")
  )
}

simulated_records <- function(case, j, beta, cell, class) {
  session <- case$data$sessions[[j]]
  y <- array(0, c(length(cell), rev(dim(session$effort))))
  animals <- data.frame(animal = seq_along(cell))
  learns <- any(behaviours %in% case_predictors(case))
  records <- list()
  for (s in seq_len(ncol(y))) {
    if (s == 1 || learns) {
      values <- detection_values(case, visit_predictors(case, j, y, animals, class), beta)
    }
    now <- lapply(values, `[`, c(slice.index(y, 2)) == s)
    effort <- rep(session$effort[, s], each = length(cell))
    events <- if (is_searched(case)) simulated_finds(case, j, cell, now, effort) else
      simulated_visits(case, j, beta, cell, now, effort)
    events <- recorded_events(events, case$data$detector)
    events$occasion <- rep(s, nrow(events))
    y[as.matrix(events[c("animal", "occasion", "detector")])] <- 1
    records[[s]] <- events
  }
  records <- do.call(rbind, records)
  records$detector <- session$detectors$detector[records$detector]
  records
}

# One row for each visit. `values` and `effort` run over animals, then detectors.
simulated_visits <- function(case, j, beta, cell, values, effort) {
  d <- t(reference_distances(case, j, beta))[cell, , drop = FALSE]
  h <- exp(point_log_hazard(case, c(d), values))
  size <- case$binomial_size
  count <- if (is.null(size)) {
    stats::rpois(length(h), effort * h)
  } else if (size == "effort") {
    stats::rbinom(length(h), round(effort), -expm1(-h))
  } else {
    stats::rbinom(length(h), size, -expm1(-effort * h))
  }
  list2DF(list(animal = rep(c(row(d)), count), detector = rep(c(col(d)), count)))
}

# Finds are a Poisson process: points at the peak rate, each kept with chance f(distance).
simulated_finds <- function(case, j, cell, values, effort) {
  cells <- session_mesh(case, j)$cells
  detectors <- seq_len(nrow(case$data$sessions[[j]]$detectors))
  do.call(rbind, lapply(detectors, function(detector) {
    edges <- searched_edges(case, j, detector)
    rows <- (detector - 1) * length(cell) + seq_along(cell)
    whole <- vapply(rows, function(row) {
      whole_integral(case, shape_function(case, lapply(values, `[`, row)))
    }, 0)
    points <- uniform_points(case, edges, effort[rows] * values[[1]][rows] / whole)
    home <- cell[points$animal]
    d <- sqrt((points$x - cells$x[home])^2 + (points$y - cells$y[home])^2)
    chance <- shape_function(case, lapply(values, `[`, rows[points$animal]))(d)
    points$detector <- rep(detector, nrow(points))
    points[stats::runif(nrow(points)) < chance, ]
  }))
}

# Points at each animal's `rate` along a transect, or in the triangles of a convex polygon.
uniform_points <- function(case, edges, rate) {
  polygon <- startsWith(case$data$detector, "polygon")
  size <- if (polygon) {
    abs((edges$x - edges$x[1]) * edges$dy - (edges$y - edges$y[1]) * edges$dx) / 2
  } else {
    sqrt(edges$dx^2 + edges$dy^2)
  }
  animal <- rep(seq_along(rate), stats::rpois(length(rate), rate * sum(size)))
  edge <- edges[sample.int(length(size), length(animal), TRUE, size), ]
  along <- stats::runif(length(animal))
  out <- if (polygon) sqrt(stats::runif(length(animal))) else 1
  data.frame(
    animal, x = edges$x[1] + out * (edge$x + along * edge$dx - edges$x[1]),
    y = edges$y[1] + out * (edge$y + along * edge$dy - edges$y[1])
  )
}

# Events come in random order, and a full trap or a caught animal takes no part in later ones.
recorded_events <- function(events, type) {
  events <- events[sample.int(nrow(events)), , drop = FALSE]
  if (type == "single") {
    kept <- integer()
    for (i in seq_len(nrow(events))) {
      busy <- events$animal[kept] == events$animal[i] | events$detector[kept] == events$detector[i]
      kept <- c(kept, if (!any(busy)) i)
    }
    return(events[kept, ])
  }
  key <- switch(type,
    multi = , polygonX = , transectX = events$animal,
    proximity = paste(events$animal, events$detector),
    capped = events$detector,
    seq_len(nrow(events))
  )
  events[!duplicated(key), ]
}
