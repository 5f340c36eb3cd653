# From coordinates as they are given to those of a level.
#
# A level whose coordinates had units or a reference system has a `plane`, by which later ones are
# read alike: the `scales` of plain numbers, the system that they are `from`, and the level's `crs`.

# The unit in which a level holds a quantity.
level_unit <- function(values) {
  Find(function(unit) measures(values, unit), c("m", "day", "degree")) %||%
    units::deparse_unit(values)
}

# A numeric matrix from a data frame of coordinates. Lengths count in metres, and times in days.
level_coordinates <- function(frame, what, call) {
  columns <- Map(function(values, name) {
    if (inherits(values, c("Date", "POSIXt"))) {
      values <- as.numeric(values) / if (inherits(values, "Date")) 1 else 86400
    }
    values <- if (has_units(values)) in_unit(values, level_unit(values), name, call) else
      plain_column(values, call)
    if (!is.numeric(values) || !is.null(dim(values))) {
      abort_plain(sprintf("In the %s, the coordinate `%s` must be numbers or dates.", what, name),
                  i = "Convert it, or give sf points as `coords`.", call = call)
    }
    if (!all(is.finite(values))) {
      abort_plain(sprintf("In the %s, the coordinate `%s` is missing or infinite in row %s.", what,
                          name, listed(which(!is.finite(values)))),
                  i = "Correct those rows, or drop them.", call = call)
    }
    as.numeric(values)
  }, frame, names(frame))
  matrix(as.numeric(unlist(columns, use.names = FALSE)), nrow(frame), ncol(frame),
         dimnames = list(NULL, names(frame)))
}

frame_geometry <- function(frame) {
  Find(function(column) inherits(column, "sfc"), as.list(frame))
}

point_frame <- function(geometry, what, call) {
  need_package("sf", "to read sf objects", call)
  if (!inherits(geometry, "sfc_POINT")) {
    abort_plain(sprintf("In the %s, the geometry must be points.", what),
                i = "Give `sf::st_centroid()` of it.", call = call)
  }
  new_frame(stats::setNames(matrix_columns(unname(sf::st_coordinates(geometry)))[1:2], c("X", "Y")))
}

# The system of the points in `data`, if the columns of `frame` are their coordinates.
shared_crs <- function(frame, data) {
  geometry <- frame_geometry(data)
  is_same <- inherits(geometry, "sfc_POINT") && ncol(frame) == 2 &&
    all(vapply(frame, is.numeric, NA)) &&
    isTRUE(all.equal(as.numeric(unlist(frame)), c(sf::st_coordinates(geometry)[, 1:2])))
  if (is_same) geometry_crs(geometry)
}

# The `coords` of each row, whether they are `lonlat`, which are `dated`, and their `plane`.
level_places <- function(frame, level, data, what, call) {
  geometry <- frame_geometry(frame)
  if (!is.null(geometry)) {
    frame <- point_frame(geometry, what, call)
  }
  source <- level_crs(level, geometry_crs(geometry) %||%
                        if (is.null(level$crs)) shared_crs(frame, data),
                      ncol(frame), what, call)
  coords <- level_coordinates(frame, what, call)
  scales <- unname(vapply(frame, function(values) {
    if (has_units(values)) in_unit(units::as_units(1, units(values)), level_unit(values), "",
                                   call) else 1
  }, 0))
  if (any(scales != 1)) {
    inform_plain(sprintf("The %s counts lengths in metres and times in days, as do its ranges.",
                         what))
  }
  places <- list(coords = coords, lonlat = level$lonlat, dated = dated_columns(frame))
  if (is.null(source)) {
    return(c(places, list(plane = if (any(scales != 1)) list(scales = scales))))
  }
  places$lonlat <- isTRUE(sf::st_is_longlat(source))
  places$plane <- list(scales = scales, from = crs_string(source), crs = crs_string(source),
                       is_geometry = !is.null(geometry))
  if (!places$lonlat) {
    # Lengths with units are in metres by now, whatever the system's own unit.
    places$plane$crs <- metric_crs(source)
    places$plane$from <- if (has_units(frame[[1]])) places$plane$crs else places$plane$from
    metres <- in_plane(coords, places$plane$from, places$plane$crs)
    places$plane$crs <- truer_projection(metres[, 1], metres[, 2], places$plane$crs) %||%
      places$plane$crs
    places$coords <- in_plane(coords, places$plane$from, places$plane$crs)
  }
  places
}

level_crs <- function(level, own, axes, what, call) {
  given <- if (!is.null(level$crs)) parse_crs(level$crs, call)
  source <- own %||% given
  problem <- c(
    "`crs` differs from the one that the points carry"[!is.null(own) && !is.null(given) &&
                                                         own != given],
    "`crs` needs two coordinates"[!is.null(given) && axes != 2],
    "`lonlat` contradicts the coordinate system"[
      !is.null(source) && !is.null(level$lonlat) &&
        level$lonlat != isTRUE(sf::st_is_longlat(source))
    ]
  )
  if (length(problem) > 0) {
    abort_plain(sprintf("In the %s, %s.", what, problem[1]), i = "Leave it out.", call = call)
  }
  source
}

in_plane <- function(coords, from, to) {
  if (!is.null(from) && !same_crs(from, to)) {
    coords[] <- unlist(project_points(coords[, 1], coords[, 2], from, to))
  }
  coords
}

# Further places, such as knots or new rows, in the plane of a level.
placed_coordinates <- function(frame, plane, what, call) {
  geometry <- frame_geometry(frame)
  if (!is.null(geometry)) {
    frame <- point_frame(geometry, what, call)
  }
  coords <- level_coordinates(frame, what, call)
  if (is.null(plane)) {
    return(coords)
  }
  if (is.null(geometry)) {
    coords <- sweep(coords, 2, ifelse(vapply(frame, has_units, NA), 1, plane$scales), "*")
  }
  in_plane(coords, geometry_crs(geometry) %||% plane$from, plane$crs)
}
