# Where a level's units lie: coordinates, distances, knots and the grid of ranges.

# The mean radius, in km.
earth_radius <- 6371.0088

# Degrees become points on the unit sphere, whose chords order as great circles do.
core_coordinates <- function(coords, lonlat) {
  if (!lonlat || is.null(coords)) {
    return(coords)
  }
  turns <- unname(coords) / 180
  cbind(cospi(turns[, 2]) * cospi(turns[, 1]), cospi(turns[, 2]) * sinpi(turns[, 1]),
        sinpi(turns[, 2]))
}

# Every field is present even when NULL, so that `$` never matches part of another's name.
level_space <- function(level, grouping, places, conventions, what, call) {
  coords <- places$coords
  space <- list(
    index = grouping$index, labels = grouping$labels, merged = NULL, method = "none", coords = NULL,
    distances = NULL, all_distances = NULL, lonlat = isTRUE(places$lonlat), knots = NULL,
    neighbours = NULL, ranges = NULL, range_prior = NULL
  )
  if (is.null(coords) && is.null(level$distances)) {
    return(space)
  }
  space$time <- places$time
  if (grouping$implied && anyDuplicated(space$index) > 0) {
    inform_plain(sprintf("In the %s, rows that share %s are one unit: %s have %s.", what,
                         if (is.null(places$time)) "a location" else "a location and a time",
                         counted(length(space$index), "row"), counted(max(space$index), "unit")))
  }
  space <- if (is.null(coords)) with_unit_distances(space, level$distances, what, call) else
    with_unit_coordinates(space, coords, places$lonlat, what, call)
  space$plane <- places$plane
  if (length(space$labels) < 2) {
    return(space)
  }
  if (!is.null(coords) && is.null(places$plane$crs) && !space$lonlat) {
    check_axes_alike(space$coords, places$dated, conventions, what, call)
  }
  level_process(space, level, conventions, what, call)
}

# Adds the method, the grid of ranges, and any neighbours or knots.
level_process <- function(space, level, conventions, what, call) {
  units <- length(space$labels)
  has_time <- !is.null(space[["time"]])
  # With two ranges, a full process would be decomposed for very many pairs.
  is_large <- units > if (has_time) 120 else 400
  space$method <- c(setdiff(level$method, "auto"), "gpp"[!is.null(level$knots)],
                    "nngp"[is_large || !is.null(level$neighbours)], "full")[1]
  space$covariance <- level$covariance
  space$time <- settled_time(space, level$priors, what, call)
  grid <- level$priors[["range_grid"]]
  if (has_units(grid)) {
    grid <- in_unit(grid, if (space$lonlat) "km" else level_unit(grid), "`range_grid`", call)
  }
  space$ranges <- grid %||% default_ranges(space, conventions, level$priors$range_weights)
  space$range_prior <- grid_weights(space$ranges, level$priors$range_weights, Inf, "range", call)
  if (space$method == "nngp") {
    space$neighbours <- as.integer(min(level$neighbours %||% (10 + 10 * has_time), units - 1))
  } else if (space$method == "gpp") {
    space$knots <- level_knots(level$knots, space, what, call)
  } else if (!is.null(space$distances)) {
    check_distances_valid(space, what, call)
  }
  space
}

# Even steps would miss a short range among clustered units, so gannet's grow by a ratio. Weights
# that come without a grid can only be meant for the even one, whose length is known.
default_ranges <- function(space, conventions, weights) {
  extent <- level_extent(space)
  if (conventions == "hmsc" || !is.null(weights)) {
    return(0:100 / 100 * extent)
  }
  shortest <- stats::quantile(nearest_distances(space), 0.05, names = FALSE) / 2
  span <- log(extent / max(shortest, 1e-9 * extent))
  steps <- min(ceiling(span / range_step(space)), 98)
  # Rounded, so that the grid does not depend on the last bits of exp() and log().
  c(0, extent * signif(exp(-span * steps:0 / steps), 6))
}

nearest_distances <- function(space) {
  space <- level_sites(space)
  cpp_jsdm_nearest_distances(
    jsdm_places(space, core_coordinates(space$coords, space$lonlat), space$distances)
  )
}

level_extent <- function(space) {
  if (is.null(space$coords)) {
    return(max(space$distances))
  }
  sides <- apply(core_coordinates(space$coords, space$lonlat), 2, function(v) diff(range(v)))
  diagonal <- sqrt(sum(sides^2))
  if (space$lonlat) 2 * earth_radius * asin(min(diagonal / 2, 1)) else diagonal
}

with_unit_coordinates <- function(space, coords, lonlat, what, call) {
  check_degrees(coords, lonlat, what, call)
  own <- coords[match(seq_along(space$labels), space$index), , drop = FALSE]
  moved <- rowSums(coords != own[space$index, , drop = FALSE]) > 0
  if (any(moved)) {
    abort_plain(
      sprintf("In the %s, the rows of unit %s have different coordinates.", what,
              listed_names(space$labels[unique(space$index[moved])])),
      i = "Give each unit one location, or leave out `units` to make each location a unit.",
      call = call
    )
  }
  points <- core_coordinates(own, space$lonlat)
  times <- space[["time"]]$values[match(seq_along(space$labels), space$index)]
  place <- row_ids(matrix_columns(cbind(if (space$lonlat) round(points, 12) else points, times)))
  if (!is.null(times)) {
    space$time$values <- times[first_rows(place)]
  }
  space$coords <- own[first_rows(place), , drop = FALSE]
  merge_units(space, place, what)
}

# `place` numbers the units' locations in order of appearance.
merge_units <- function(space, place, what) {
  later <- duplicated(place)
  if (any(later)) {
    first <- space$labels[!later]
    inform_plain(sprintf(
      "In the %s, units that share a location are treated as one: %s.", what,
      listed(paste(quoted(space$labels[later]), "with", quoted(first[place[later]])), 4)
    ))
    space$merged <- stats::setNames(place[later], space$labels[later])
    space$labels <- first
    space$index <- place[space$index]
  }
  space
}

check_degrees <- function(coords, lonlat, what, call) {
  latitude <- grepl("^(decimal)?_?lat", lower_case(colnames(coords)))
  if (isTRUE(lonlat)) {
    is_swapped <- latitude[1] || identical(lower_case(colnames(coords)), c("y", "x"))
    if (ncol(coords) != 2 || is_swapped || any(t(abs(coords)) > c(360, 90))) {
      abort_plain(sprintf("In the %s, `coords` must be longitude and then latitude.", what),
                  i = "Give two columns of degrees in that order, or remove `lonlat`.", call = call)
    }
  } else if (is.null(lonlat) && looks_like_degrees(coords, any(latitude))) {
    warn_plain(
      sprintf("The coordinates of the %s look like degrees, but are taken as planar.", what),
      i = "Give `lonlat = TRUE` for great circles, or `lonlat = FALSE` if they are planar.",
      i = "It is an argument of `jsdm_level()` and of `as_jsdm_model()`."
    )
  }
}

# Unnamed degrees show as a small patch far from the origin.
looks_like_degrees <- function(coords, named) {
  if (ncol(coords) != 2) {
    return(FALSE)
  }
  reach <- apply(abs(coords), 2, max)
  extent <- max(apply(coords, 2, function(v) diff(range(v))))
  max(reach) <= 360 && min(reach) <= 90 &&
    (named || (any(coords != round(coords)) && max(reach) > 2 * extent && extent < 30))
}

with_unit_distances <- function(space, distances, what, call) {
  named <- is.matrix(distances) || is.data.frame(distances) || !is.null(attr(distances, "Labels"))
  if (has_units(distances)) {
    distances <- in_unit(distances, level_unit(distances), "`distances`", call)
  }
  distances <- if (named) as.matrix(distances) else matrix(NA)
  names <- square_names(distances, "distances", "unit", call)
  check_distinct_names(names, "The units of `distances`", call)
  absent <- setdiff(space$labels, names)
  if (length(absent) > 0) {
    abort_plain(sprintf("In the %s, `distances` lacks unit %s.", what, listed_names(absent)),
                i = "Name its rows and columns with the labels of `units`.", call = call)
  }
  if (!all(is.finite(distances) & distances >= 0) || any(diag(distances) != 0) ||
        !isSymmetric(unname(distances), tol = 1e-8)) {
    abort_plain(sprintf("In the %s, `distances` is not a matrix of distances.", what),
                i = "It must be finite, symmetric and not negative, with zeros on its diagonal.",
                call = call)
  }
  distances <- matrix((distances + t(distances)) / 2, length(names), dimnames = list(names, names))
  first <- max.col(distances[space$labels, space$labels, drop = FALSE] == 0, "first")
  space <- merge_units(space, match(first, unique(first)), what)
  space$distances <- distances[space$labels, space$labels, drop = FALSE]
  if (length(names) > length(space$labels)) {
    space$all_distances <- distances
  }
  space
}

# Distances that no Euclidean space could hold tend to fail first at the longest range.
check_distances_valid <- function(space, what, call) {
  longest <- max(space$ranges[space$range_prior > 0])
  units <- length(space$labels)
  if (longest == 0 || units > 2000) {
    return(invisible())
  }
  correlations <- cpp_jsdm_correlations(space$distances, longest, jsdm_process(space)$covariance)
  # A smooth covariance is singular to rounding, which the core allows for in the same way.
  if (!is_positive_definite(correlations + diag(1e-10, units))) {
    abort_plain(
      sprintf("In the %s, `distances` gives no valid correlation at range %s.", what,
              signif(longest, 3)),
      i = "Give `coords` from `cmdscale(distances)`, or a shorter `range_grid`.", call = call
    )
  }
}

most_knots <- 2000

level_knots <- function(knots, space, what, call) {
  times <- max(length(space[["time"]]$knots), 1)
  if (is.null(knots)) {
    # A long, thin study area gets a wider spacing than its shorter side would give.
    for (side in 1 + 9 * 0.8^(0:100)) {
      knots <- knot_grid(space$coords, side, 2000)
      if ((times * NROW(knots)) %in% 1:400) break
    }
  } else if (is.numeric(knots) && length(knots) == 1) {
    knots <- knot_grid(space$coords, check_whole(knots, 2, most_knots, call = call))
  } else {
    knots <- given_knots(knots, space, what, call)
  }
  if (is.null(knots) || times * nrow(knots) > most_knots) {
    abort_plain(sprintf("The %s would have over %s knots.", what, with_commas(most_knots)),
                i = "Give fewer `knots`, or `method = \"nngp\"`.", call = call)
  }
  if (space$lonlat) {
    knots[, 2] <- pmin(knots[, 2], 90)
  }
  points <- core_coordinates(knots, space$lonlat)
  knots[!duplicated(if (space$lonlat) round(points, 12) else points), , drop = FALSE]
}

given_knots <- function(knots, space, what, call) {
  is_table <- is.atomic(knots) || is.data.frame(knots) || inherits(knots, "sfc")
  knots <- if (is_table) as.data.frame(knots) else data.frame()
  width <- if (is.null(frame_geometry(knots))) ncol(knots) else 2
  if (width != ncol(space$coords) || nrow(knots) == 0) {
    abort_plain(sprintf("In the %s, `knots` must have %s, like `coords`.", what,
                        counted(ncol(space$coords), "column")), call = call)
  }
  axes <- colnames(space$coords)
  knots <- placed_coordinates(if (setequal(names(knots), axes)) knots[axes] else knots,
                              space$plane, paste("knots of the", what), call)
  check_degrees(knots, space$lonlat, paste("knots of the", what), call)
  `colnames<-`(knots, axes)
}

# A square grid with `side` knots along the shorter side, less those over two spacings from every
# unit. NULL if the whole grid would have over `most`.
knot_grid <- function(coords, side, most = 2e4) {
  low <- apply(coords, 2, min)
  sides <- apply(coords, 2, max) - low
  spacing <- min(sides[sides > 0]) / (side - 1)
  steps <- ceiling(sides / spacing - 1e-9)
  if (prod(steps + 1) > most) {
    return(NULL)
  }
  grid <- as.matrix(expand.grid(lapply(steps, function(last) 0:last)))
  units <- (t(coords) - low) / spacing
  near <- apply(grid, 1, function(knot) any(colSums((units - knot)^2) <= 4))
  matrix(t(t(grid[near, , drop = FALSE]) * spacing + low), ncol = ncol(coords),
         dimnames = list(NULL, colnames(coords)))
}
