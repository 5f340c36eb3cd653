# Habitat outlines and mesh covariates from sf and terra.

# A list of polygons in the survey's metres, each a list of rings.
habitat_polygons <- function(habitat, data, call, arg = "habitat") {
  if (is.null(habitat)) {
    return(NULL)
  }
  if (!inherits(habitat, c("sf", "sfc", "sfg", "SpatVector", "Spatial"))) {
    if (is.matrix(habitat) && ncol(habitat) == 2 && is.null(colnames(habitat))) {
      colnames(habitat) <- c("x", "y")
    }
    table <- assign_roles(frame_table(habitat, arg, call), "cells")
    table <- with_numeric_coordinates(table, data["units"])
    if (length(table$rows) < 3) {
      abort_input("{.arg {arg}} needs at least three vertices.", call = call)
    }
    xy <- lapply(table$columns[c("x", "y")], `*`, metres_per(data$units))
    if (is_in_given_crs(xy$x, xy$y, data)) {
      xy <- project_points(xy$x, xy$y, data$given_crs, data$crs)
    }
    return(list(list(cbind(xy$x, xy$y))))
  }
  geometry <- sf::st_geometry(aligned_polygons(habitat, data, arg, call))
  unlist(lapply(geometry, function(shape) {
    if (inherits(shape, "POLYGON")) list(unclass(shape)) else unclass(shape)
  }), recursive = FALSE)
}

# An sf object of polygons, in metres. A `plane` has the `crs`, `units` and `given_crs` of a survey.
aligned_polygons <- function(x, plane, arg, call) {
  need_package("sf", sprintf("to read `%s`", arg), call)
  x <- sf::st_as_sf(if (inherits(x, "sfg")) sf::st_sfc(x) else x)
  x <- x[!sf::st_is_empty(x), ]
  types <- as.character(sf::st_geometry_type(x))
  if (length(types) == 0 || !all(types %in% c("POLYGON", "MULTIPOLYGON"))) {
    abort_input(c(
      "{.arg {arg}} must hold polygons, and nothing else.",
      i = "Make them with {.fn sf::st_cast}, {.fn sf::st_buffer} or {.fn sf::st_voronoi}."
    ), call = call)
  }
  if (is.na(sf::st_crs(x))) {
    x <- sf::st_set_geometry(x, sf::st_geometry(x) * metres_per(plane$units))
    box <- sf::st_bbox(x)
    if (!is_in_given_crs(box[c(1, 3)], box[c(2, 4)], plane)) {
      return(x)
    }
    x <- sf::st_set_crs(x, plane$given_crs)
  }
  if (is.null(plane$crs)) {
    check_map_in_metres(sf::st_crs(x), arg, call)
    return(x)
  }
  sf::st_transform(x, plane$crs)
}

# With no `crs` on the survey, a map can only be taken to share its plane.
check_map_in_metres <- function(crs, arg, call) {
  if (!is_in_metres(crs)) {
    abort_input(c(
      "{.arg {arg}} is not in metres, and there is no {.arg crs} to project it to.",
      i = "Give {.arg crs} with the coordinates of the detectors or cells."
    ), call = call)
  }
}

with_mesh_covariates <- function(mesh, maps, fill, plane, call) {
  if (!is.null(maps)) {
    maps <- if (is_session_list(maps)) maps else list(maps)
    mesh$sessions <- with_map_values(mesh$sessions, maps, plane, call)
  }
  if (!is.null(mesh$recipe) && (!is.null(maps) || fill != "none")) {
    mesh$recipe$maps <- c(mesh$recipe$maps, list(stored_maps(maps, fill, plane)))
  }
  if (all(vapply(mesh$sessions, function(session) ncol(session$cells), 0L) == 2)) {
    return(mesh)
  }
  gaps <- unlist(lapply(seq_along(mesh$sessions), function(i) {
    label <- names(mesh$sessions)[i]
    place <- if (is.null(label)) "" else sprintf(" of session %s", quoted(label))
    cells <- mesh$sessions[[i]]$cells
    gap <- Filter(length, lapply(cells[-(1:2)], function(values) which(is_unusable(values))))
    sprintf("%s, in %d of %d cells%s: %s.", quoted(names(gap)), lengths(gap), nrow(cells), place,
            vapply(gap, listed, "", 5))
  }))
  if (length(gaps) > 0) {
    gaps <- stats::setNames(gaps, rep("x", length(gaps)))[seq_len(min(length(gaps), 8))]
    if (fill == "none") {
      warn_plain(
        "Some mesh covariates are missing, so a model cannot use them.", gaps,
        i = "Give `fill = \"nearest\"` to copy the nearest value, or `fill = \"drop\"` for no cell."
      )
    } else {
      mesh$sessions <- lapply(mesh$sessions, fill_mesh_session, fill, call)
      # Habitat then also ends where the maps do.
      mesh$habitats <- if (fill != "drop") mesh$habitats
      inform_plain(
        if (fill == "drop") "Dropped the cells with a missing covariate." else
          "Filled missing covariates from the nearest cell with a value.",
        stats::setNames(gaps, rep("*", length(gaps)))
      )
    }
  }
  cells <- lapply(mesh$sessions, `[[`, "cells")
  cells <- without_unused_levels(pool_covariates(lapply(cells, as.list), vapply(cells, nrow, 0L)))
  mesh$sessions <- Map(function(session, own) replace(session, "cells", list(new_frame(own))),
                       mesh$sessions, cells)
  mesh
}

with_map_values <- function(sessions, maps, plane, call) {
  pooled <- function(axis) unlist(lapply(sessions, function(s) s$cells[[axis]]), use.names = FALSE)
  xy <- cbind(pooled("x"), pooled("y"))
  values <- do.call(c, lapply(seq_along(maps), function(i) {
    read <- if (inherits(maps[[i]], "SpatRaster")) raster_values else polygon_values
    columns <- as.list(read(maps[[i]], xy, plane, call))
    name <- rlang::names2(maps)[i]
    if (nzchar(name) && length(columns) == 1) stats::setNames(columns, name) else columns
  }))
  names <- c(names(sessions[[1]]$cells), names(values))
  if (anyDuplicated(names) || length(values) == 0) {
    abort_input(c(
      "{.arg covariates} must add columns with new and distinct names.",
      x = "The mesh would have {.val {names}}.",
      i = "Name the maps in a list, such as {.code list(elevation = dem)}."
    ), call = call)
  }
  sizes <- vapply(sessions, function(session) nrow(session$cells), 0L)
  Map(function(session, before, size) {
    session$cells <- new_frame(c(session$cells, lapply(values, `[`, before + seq_len(size))))
    session
  }, sessions, cumsum(sizes) - sizes, sizes)
}

raster_values <- function(raster, xy, plane, call) {
  need_package("terra", "to read rasters", call)
  if (!nzchar(terra::crs(raster))) {
    box <- as.vector(terra::ext(raster)) * metres_per(plane$units)
    if (is_in_given_crs(box[1:2], box[3:4], plane)) {
      xy <- do.call(cbind, project_points(xy[, 1], xy[, 2], plane$crs, plane$given_crs))
    }
    xy <- xy / metres_per(plane$units)
  } else if (is.null(plane$crs)) {
    check_map_in_metres(parse_crs(terra::crs(raster), call), "covariates", call)
  } else {
    xy <- do.call(cbind, project_points(xy[, 1], xy[, 2], plane$crs, terra::crs(raster)))
  }
  terra::extract(raster, unname(xy))
}

polygon_values <- function(map, xy, plane, call) {
  if (!inherits(map, c("sf", "SpatVector", "Spatial"))) {
    abort_input(c(
      "{.arg covariates} must be terra rasters or sf polygons, not {describe_value(map)}.",
      i = "Read a file with {.fn terra::rast} or {.fn sf::st_read}."
    ), call = call)
  }
  map <- aligned_polygons(map, plane, "covariates", call)
  points <- sf::st_as_sf(as.data.frame(xy), coords = 1:2, crs = sf::st_crs(map))
  hits <- sf::st_intersects(map, points)
  # Where polygons meet or overlap, the first one gives the value.
  row <- rep(seq_along(hits), lengths(hits))[match(seq_len(nrow(xy)), unlist(hits))]
  lapply(sf::st_drop_geometry(map), `[`, row)
}

fill_mesh_session <- function(session, fill, call) {
  cells <- as.list(session$cells)
  gaps <- lapply(cells[-(1:2)], is_unusable)
  complete <- !Reduce(`|`, gaps)
  if (any(vapply(gaps, all, NA)) || (fill == "drop" && sum(complete) < 2)) {
    abort_input(c(
      "A covariate is missing over a whole mesh, so {.arg fill} has nothing to go by.",
      i = "Check that the map covers the mesh, and has the right coordinate system and units."
    ), call = call)
  }
  if (fill == "drop") {
    return(new_mesh_session(lapply(cells, `[`, complete), session$cell_area, session$spacing,
                            session$buffer))
  }
  need_package("sf", "for `fill = \"nearest\"`", call)
  points <- sf::st_geometry(sf::st_as_sf(session$cells[c("x", "y")], coords = 1:2))
  for (name in names(gaps)[vapply(gaps, any, NA)]) {
    gap <- gaps[[name]]
    cells[[name]][gap] <- cells[[name]][!gap][sf::st_nearest_feature(points[gap], points[!gap])]
  }
  session$cells <- new_frame(cells)
  session
}
