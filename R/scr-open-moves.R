# Moving simulated centres between sessions, by the same rules as the core's likelihood.

# The scale in metres, and the shape or drift, with a column for each distinct move.
move_parameters <- function(model, point) {
  values <- matrix(linear_predictor(scr_tables(model)$open_runs$movement, point), 2)
  rbind(exp(values[1, ]), if (model$open$movement == "diffusion") values[2, ] else exp(values[2, ]))
}

# The share of a kernel that lies beyond `radius`.
kernel_tail <- function(kind, radius, scale, shape) {
  ratio <- radius / scale
  switch(kind, BVN = exp(-ratio^2 / 2), BVE = (1 + ratio) * exp(-ratio), BVT = (1 + ratio^2)^-shape)
}

# The cells of animals of these variants after one interval.
draw_moves <- function(model, point, interval, cell, variant, call) {
  if (!centres_move(model) || length(cell) == 0) {
    return(cell)
  }
  design <- scr_tables(model)$open$movement
  move <- design$moves[(variant - 1) * length(model$open$intervals) + interval]
  parameters <- move_parameters(model, point)[, move, drop = FALSE]
  mesh <- model_meshes(model)[[1]]
  if (design$kind == "diffusion") {
    return(draw_walks(mesh, design$habitat, cell, parameters, design$durations[move], call))
  }
  area <- 1e4 * mesh$cell_area
  x <- mesh$cells$x
  y <- mesh$cells$y
  for (alike in split(seq_along(cell), row_ids(list(cell, move)))) {
    from <- cell[alike[1]]
    own <- parameters[, alike[1]]
    squared <- (x - x[from])^2 + (y - y[from])^2
    ratio <- squared / own[1]^2
    density <- switch(design$kind,
      BVN = exp(-ratio / 2) / 2, BVE = exp(-sqrt(ratio)) / 2,
      BVT = own[2] * (1 + ratio)^-(own[2] + 1)
    ) / (pi * own[1]^2)
    mass <- area * density * (squared <= design$radius^2)
    mass[from] <- 1 - kernel_tail(design$kind, sqrt(area / pi), own[1], own[2])
    ends <- cumsum(mass)
    cell[alike] <- findInterval(stats::runif(length(alike)) * ends[length(ends)], ends) + 1L
  }
  cell
}

# A random walk in continuous time, by Gillespie's algorithm.
draw_walks <- function(mesh, habitat, cell, parameters, left, call) {
  neighbours <- do.call(cbind, Map(lattice_neighbours(mesh), c(-1, 1, 0, 0), c(0, 0, -1, 1)))
  climb <- if (length(habitat) > 0) (habitat[neighbours] - habitat) / 2 else 0 * neighbours
  dim(climb) <- dim(neighbours)
  pace <- parameters[1, ]^2 / (2e4 * mesh$cell_area)
  walking <- seq_along(cell)
  for (step in 1:10000) {
    rates <- pace[walking] * exp(parameters[2, walking] * climb[cell[walking], , drop = FALSE])
    rates[is.na(rates)] <- 0
    ends <- rates %times% upper.tri(diag(4), diag = TRUE)
    left[walking] <- left[walking] - stats::rexp(length(walking)) / ends[, 4]
    side <- 1 + rowSums(ends < stats::runif(length(walking)) * ends[, 4])
    steps <- which(left[walking] > 0)
    walking <- walking[steps]
    if (length(walking) == 0) {
      return(cell)
    }
    cell[walking] <- neighbours[cbind(cell[walking], side[steps])]
  }
  abort_input(c("These coefficients move an animal over 10,000 cells in one interval.",
                i = "Give {.arg parameters} on the link scale: move.a is the log of metres."),
              call = call)
}
