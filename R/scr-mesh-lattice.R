# Marks cells of a square lattice by runs along its rows, so the cost grows with detectors times
# rows, and never with the empty land between them. Cells are numbered with x varying fastest, and
# a set of them is the first (`from`) and last (`to`) of each of its runs.

most_candidate_cells <- 2e7

# secr's lattice: anchored at the lower left of the buffered bounding box.
new_lattice <- function(x, y, buffer, spacing, call) {
  from <- c(min(x), min(y)) - buffer + spacing / 2
  to <- c(max(x), max(y)) + buffer
  size <- floor((to - from) / spacing + 1e-10) + 1
  lattice <- list(spacing = spacing, extent = to - from)
  check_cell_count(max(pi * (buffer / spacing)^2, size * 10), lattice, call)
  axis <- function(i) pmin(from[i] + (seq_len(max(size[i], 0)) - 1) * spacing, to[i])
  c(list(x = axis(1), y = axis(2)), lattice)
}

check_cell_count <- function(count, lattice, call) {
  if (count > most_candidate_cells) {
    abort_plain(
      sprintf("The mesh is too large for memory: it may have %s cells, and a tenth as many a row.",
              with_commas(most_candidate_cells)),
      x = sprintf("The detectors and buffer cover %s by %s m, at a spacing of %s m.",
                  with_commas(lattice$extent[1]), with_commas(lattice$extent[2]),
                  as_labels(lattice$spacing)),
      i = sprintf("Raise `spacing` to %s m or more, lower `buffer`, or look for a stray detector.",
                  with_commas(ceiling(1.01 * sqrt(prod(lattice$extent) / most_candidate_cells)))),
      call = call
    )
  }
}

joined_runs <- function(...) {
  runs <- stack_columns(list(...))
  rows <- order(runs$from)
  from <- runs$from[rows]
  to <- cummax(runs$to[rows])
  is_first <- from > c(-Inf, to)[seq_along(from)] + 1
  list(from = from[is_first], to = to[c(is_first[-1], length(to) > 0)])
}

run_cells <- function(runs) {
  sizes <- runs$to - runs$from + 1
  rep(runs$from - 1, sizes) + sequence(sizes)
}

lattice_centres <- function(lattice, cells) {
  width <- length(lattice$x)
  list(x = lattice$x[(cells - 1) %% width + 1], y = lattice$y[(cells - 1) %/% width + 1])
}

is_in_runs <- function(cells, runs) {
  cells <= c(-Inf, runs$to)[findInterval(cells, runs$from) + 1]
}

# The cells from column `first` to column `last` of `row`.
cells_in_runs <- function(lattice, row, first, last) {
  width <- length(lattice$x)
  first <- pmax(first, 1)
  last <- pmin(last, width)
  kept <- first <= last
  offset <- (row[kept] - 1) * width
  joined_runs(list(from = offset + first[kept], to = offset + last[kept]))
}

cells_near_points <- function(lattice, x, y, radius) {
  step <- lattice$spacing
  do.call(joined_runs, lapply(row_chunks(length(x), 10 * (2 * radius / step + 3)), function(i) {
    bottom <- pmax(floor((y[i] - radius - lattice$y[1]) / step) + 1, 1)
    top <- pmin(ceiling((y[i] + radius - lattice$y[1]) / step) + 1, length(lattice$y))
    rows <- pmax(top - bottom + 1, 0)
    row <- sequence(rows, bottom)
    centre <- rep(x[i], rows)
    dy2 <- (lattice$y[row] - rep(y[i], rows))^2
    half <- sqrt(pmax(radius^2 - dy2, 0))
    # The cell nearest each end of the chord is in or out by its own distance, so ties are exact.
    outside <- function(j) sqrt((lattice$x[1] + (j - 1) * step - centre)^2 + dy2) > radius
    first <- floor((centre - half - lattice$x[1]) / step + 1.5)
    last <- floor((centre + half - lattice$x[1]) / step + 1.5)
    cells_in_runs(lattice, row, first + outside(first), last - outside(last))
  }))
}

# `polygons` is a list of polygons, each a list of two-column matrices: an outline and its holes.
# A centre on an edge is inside.
cells_in_polygons <- function(lattice, polygons) {
  rings <- unlist(polygons, recursive = FALSE)
  sizes <- vapply(rings, nrow, 0L)
  xy <- do.call(rbind, lapply(rings, function(ring) ring[, 1:2, drop = FALSE]))
  following <- seq_len(nrow(xy)) + 1L
  following[cumsum(sizes)] <- cumsum(sizes) - sizes + 1L
  edges <- list(
    x0 = xy[, 1], y0 = xy[, 2], x1 = xy[following, 1], y1 = xy[following, 2],
    polygon = rep(rep(seq_along(polygons), lengths(polygons)), sizes)
  )
  joined_runs(scan_polygons(lattice, edges, TRUE), scan_polygons(lattice, edges, FALSE))
}

# The even-odd rule along each row. An edge owns its lower end or its upper end, never both.
scan_polygons <- function(lattice, edges, owns_lower) {
  below <- findInterval(pmin(edges$y0, edges$y1), lattice$y, left.open = owns_lower)
  rows <- findInterval(pmax(edges$y0, edges$y1), lattice$y, left.open = owns_lower) - below
  row <- sequence(rows, below + 1L)
  edges <- lapply(edges, rep, times = rows)
  x <- edges$x0 + (lattice$y[row] - edges$y0) * (edges$x1 - edges$x0) / (edges$y1 - edges$y0)
  pairs <- matrix(order(edges$polygon, row, x), nrow = 2)
  cells_in_runs(
    lattice, row[pairs[1, ]], findInterval(x[pairs[1, ]], lattice$x, left.open = TRUE) + 1,
    findInterval(x[pairs[2, ]], lattice$x)
  )
}

# A function of steps `across` and `up`, which gives the cell that far from each of a mesh's, or NA.
# It takes up to two steps across.
lattice_neighbours <- function(mesh) {
  steps <- lapply(mesh$cells[c("x", "y")], function(v) round((v - min(v)) / mesh$spacing))
  width <- max(steps$x) + 3
  place <- steps$x + width * steps$y
  function(across, up) match(place + across + width * up, place)
}

# The side of the square lattice that the points fill, or NA. Coordinates may have been rounded.
lattice_spacing <- function(x, y) {
  axes <- list(lattice_axis(x), lattice_axis(y))
  steps <- c(axes[[1]]$step, axes[[2]]$step)
  if (length(steps) < 2 || abs(steps[1] / steps[2] - 1) > 0.005) {
    return(NA_real_)
  }
  # Scattered whole numbers, and staggered rows, also lie on a lattice, but do not fill it.
  width <- max(axes[[1]]$index) + 2
  cell <- axes[[1]]$index + width * axes[[2]]$index
  touches <- function(step) mean((cell + step) %in% cell | (cell - step) %in% cell) >= 0.5
  if (touches(1) && touches(width)) signif(mean(steps), 10) else NA_real_
}

lattice_axis <- function(x) {
  levels <- sort(unique(x))
  gaps <- diff(levels)
  real <- gaps > 1e-7 * diff(range(levels))
  if (!any(real)) {
    return(NULL)
  }
  index <- cumsum(c(0, round(gaps / min(gaps[real]))))
  step <- diff(range(levels)) / max(index)
  if (all(abs(levels - levels[1] - index * step) <= 0.02 * step)) {
    list(step = step, index = index[match(x, levels)])
  }
}
