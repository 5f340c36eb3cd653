# Searched polygons and transects: their shapes, and which of them holds each find.

# The centre of each shape, and the vertices of all.
search_shapes <- function(table, id, detector) {
  shape <- match(id, unique(id))
  bad <- which(c(FALSE, diff(shape) < 0) |
                 (!is.null(table$geometry) & table$rows != table$rows[match(id, id)]))
  bad <- bad[!duplicated(table$rows[bad])]
  refuse_rows(
    table, bad, "Each shape may be listed only once, with its vertices together.",
    sprintf("%s starts again", quoted(id[bad])), "Give each shape an id of its own."
  )
  closed <- detector_type(detector)$geometry == "polygon"
  outlines <- lapply(split(seq_along(id), shape), function(rows) {
    distinct_vertices(table$columns$x[rows], table$columns$y[rows], closed)
  })
  centres <- vapply(outlines, if (closed) polygon_centre else line_centre, numeric(2))
  first <- which(!duplicated(shape))
  if (closed) {
    bad <- first[vapply(outlines, crosses_itself, NA)]
    refuse_rows(
      table, bad, "The edges of a polygon may not cross.",
      sprintf("%s has crossed edges", quoted(id[bad])),
      "List the vertices in order round the outline."
    )
  }
  bad <- first[!is.finite(colSums(centres))]
  refuse_rows(
    table, bad, if (closed) "A polygon needs three vertices, and an area." else
      "A transect needs two distinct vertices.",
    sprintf("%s does not have them", quoted(id[bad])),
    "Give one row for each vertex, repeating the id."
  )
  pool <- function(axis) unlist(lapply(outlines, `[[`, axis), use.names = FALSE)
  sizes <- lengths(lapply(outlines, `[[`, "x"))
  vertices <- list(detector = rep(seq_along(sizes), sizes), x = pool("x"), y = pool("y"))
  list(x = unname(centres[1, ]), y = unname(centres[2, ]), vertices = new_frame(vertices))
}

distinct_vertices <- function(x, y, closed) {
  kept <- which(c(TRUE, diff(x) != 0 | diff(y) != 0))
  last <- kept[length(kept)]
  if (closed && last > 1 && x[last] == x[1] && y[last] == y[1]) {
    kept <- kept[-length(kept)]
  }
  list(x = x[kept], y = y[kept])
}

shape_edges <- function(outline, closed) {
  size <- length(outline$x)
  from <- seq_len(if (closed) size else size - 1)
  to <- from %% size + 1
  x <- outline$x[from]
  y <- outline$y[from]
  list(x = x, y = y, dx = outline$x[to] - x, dy = outline$y[to] - y, to_y = outline$y[to])
}

polygon_area <- function(edges) {
  abs(sum(edges$dy * (edges$x - edges$x[1] + edges$dx / 2)))
}

polygon_centre <- function(outline) {
  edges <- shape_edges(outline, TRUE)
  # Relative to one vertex, since products of map coordinates would lose digits.
  x <- edges$x - edges$x[1]
  y <- edges$y - edges$y[1]
  cross <- x * edges$dy - y * edges$dx
  c(edges$x[1], edges$y[1]) +
    c(sum((2 * x + edges$dx) * cross), sum((2 * y + edges$dy) * cross)) / (3 * sum(cross))
}

line_centre <- function(outline) {
  edges <- shape_edges(outline, FALSE)
  length <- sqrt(edges$dx^2 + edges$dy^2)
  c(sum((edges$x + edges$dx / 2) * length), sum((edges$y + edges$dy / 2) * length)) / sum(length)
}

crosses_itself <- function(outline) {
  edges <- shape_edges(outline, TRUE)
  size <- length(edges$x)
  straddles <- function(i, j) {
    side <- function(x, y) edges$dx[i] * (y - edges$y[i]) - edges$dy[i] * (x - edges$x[i])
    side(edges$x[j], edges$y[j]) * side(edges$x[j %% size + 1], edges$y[j %% size + 1]) < 0
  }
  for (i in seq_len(max(size - 2, 0))) {
    others <- setdiff((i + 2):size, if (i == 1) size)
    if (any(straddles(i, others) & straddles(others, i))) {
      return(TRUE)
    }
  }
  FALSE
}

# The distance from each point to the outline, negative inside a polygon.
shape_distance <- function(x, y, outline, closed) {
  edges <- shape_edges(outline, closed)
  nearest <- rep(Inf, length(x))
  inside <- logical(length(x))
  for (i in seq_len(if (length(x) > 0) length(edges$x) else 0)) {
    px <- x - edges$x[i]
    py <- y - edges$y[i]
    dx <- edges$dx[i]
    dy <- edges$dy[i]
    along <- pmin(pmax((px * dx + py * dy) / (dx^2 + dy^2), 0), 1)
    nearest <- pmin(nearest, (px - along * dx)^2 + (py - along * dy)^2)
    inside <- xor(inside, (y < edges$y[i]) != (y < edges$to_y[i]) & px < py * dx / dy)
  }
  sqrt(nearest) * ifelse(closed & inside, -1, 1)
}

# The shape of each find. `stated` is the one that the records give, or NULL.
locate_finds <- function(records, stated, layout, detector) {
  kind <- detector_type(detector)$geometry
  # Metres by which a find may miss its shape, which allows for rounded coordinates.
  tolerance <- c(polygon = 0.01, transect = 1)[[kind]]
  x <- records$columns$x
  y <- records$columns$y
  best <- list(shape = rep(NA_integer_, length(x)), distance = rep(Inf, length(x)))
  interiors <- integer(length(x))
  vertices <- layout$vertices
  outlines <- split(seq_along(vertices$x), vertices$detector)
  for (shape in seq_along(outlines)) {
    outline <- list(x = vertices$x[outlines[[shape]]], y = vertices$y[outlines[[shape]]])
    near <- function(v, corners) v >= min(corners) - tolerance & v <= max(corners) + tolerance
    i <- which(if (is.null(stated)) near(x, outline$x) & near(y, outline$y) else stated == shape)
    distance <- shape_distance(x[i], y[i], outline, kind == "polygon")
    interiors[i] <- interiors[i] + (distance < -tolerance)
    closer <- distance < best$distance[i]
    best$shape[i[closer]] <- shape
    best$distance[i[closer]] <- distance[closer]
  }
  place <- function(i) sprintf("x = %.10g, y = %.10g", x[i], y[i])
  bad <- which(best$distance > tolerance)
  refuse_rows(
    records, bad,
    if (kind == "polygon") "Each find must lie in a searched polygon." else
      "Each find must lie within 1 m of a transect.",
    sprintf("%s is off %s", place(bad),
            if (is.null(stated)) "them all" else quoted(layout$id[stated[bad]])),
    if (kind == "polygon") "Correct the place or the outline, or remove the find." else
      "Move it to the nearest point of its line, as `sf::st_nearest_points()` does, or remove it."
  )
  bad <- which(interiors > 1)
  refuse_rows(
    records, bad, "Some finds lie in more than one polygon.", place(bad),
    "Say which in a column `detector`."
  )
  best$shape
}
