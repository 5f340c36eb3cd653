# Brings coordinates to metres on a plane. A frame says how: multiply by `scale`, then, if `from`
# is set, project from it to `crs`. `given_crs` is a projection that was left for a truer one.

metres_per <- function(units) {
  c(m = 1, km = 1000)[[units]]
}

parse_crs <- function(crs, call) {
  need_package("sf", "to interpret `crs`", call)
  parsed <- tryCatch(suppressWarnings(sf::st_crs(crs)), error = function(e) NULL)
  if (is.null(parsed) || is.na(parsed)) {
    abort_input(c(
      "{.arg crs} is not a coordinate reference system: {describe_value(crs)}.",
      i = "Give an EPSG code, such as {.code 4326} for longitude and latitude, or a PROJ string."
    ), call = call)
  }
  parsed
}

crs_string <- function(crs) {
  if (!is.na(crs$epsg)) {
    return(paste0("EPSG:", crs$epsg))
  }
  if (startsWith(crs$input, "+proj")) crs$input else crs$wkt
}

same_crs <- function(a, b) {
  identical(a, b) || (requireNamespace("sf", quietly = TRUE) && sf::st_crs(a) == sf::st_crs(b))
}

crs_label <- function(crs) {
  if (nchar(crs) > 100) sub("^[A-Z]+\\[\"([^\"]*)\".*", "\\1", crs) else crs
}

# `table` holds the numeric x and y of all detectors or cells. `crs = NA` declares a plain plane.
coordinate_frame <- function(table, units, crs) {
  if (identical(crs, NA) || (is.null(crs) && is.null(table$crs))) {
    check_header_units(table, units)
    if (is.null(crs)) {
      check_not_degrees(table, units)
    }
    return(list(scale = metres_per(units)))
  }
  source <- table$crs %||% parse_crs(crs, table$call)
  if (!is.null(crs) && parse_crs(crs, table$call) != source) {
    abort_plain(
      sprintf("`crs` differs from the one that %s carries.", table$source),
      i = "Leave `crs` out, or change the object with `sf::st_transform()`.", call = table$call
    )
  }
  # Mercator is true to scale only on the equator, so it is no better than degrees.
  if (isTRUE(sf::st_is_longlat(source)) || grepl("+proj=merc ", source$proj4string, fixed = TRUE)) {
    return(projecting_frame(table, source))
  }
  planar_frame(table, source, units)
}

planar_frame <- function(table, source, units) {
  frame <- list(scale = 1, crs = metric_crs(source))
  if (!is_in_metres(source)) {
    frame$from <- source
  } else if (is.null(table$crs)) {
    check_header_units(table, units)
    check_not_degrees(table, units, projected = TRUE)
    frame$scale <- metres_per(units)
  }
  places <- table_in_metres(table, frame)$columns
  local <- truer_projection(places$x, places$y, frame$crs)
  if (is.null(local)) frame else
    list(scale = frame$scale, from = source, crs = local, given_crs = frame$crs)
}

projecting_frame <- function(table, source) {
  x <- table$columns$x
  y <- table$columns$y
  if (isTRUE(sf::st_is_longlat(source))) {
    bad <- which(abs(x) > 360 | abs(y) > 90)
    refuse_rows(
      table, bad, "`crs` says longitude and latitude, but some coordinates cannot be degrees.",
      sprintf("x is %s and y is %s", x[bad], y[bad]),
      "Put longitude in x and latitude in y, or give the `crs` that the coordinates are in."
    )
  }
  degrees <- project_points(x, y, source, sf::st_crs(4326))
  crs <- local_projection(degrees$x, degrees$y)
  inform_plain(sprintf("Projected the coordinates to %s, in metres.", crs))
  list(scale = 1, from = source, crs = crs)
}

# Replaces the table's numeric x and y. A table made from sf brings its own system.
table_in_metres <- function(table, frame) {
  x <- table$columns$x
  y <- table$columns$y
  from <- if (!is.null(frame$crs)) table$crs %||% frame$from
  if (is.null(from) || length(x) == 0) {
    table$columns[c("x", "y")] <- list(x * frame$scale, y * frame$scale)
    return(table)
  }
  scale <- if (is.null(table$crs)) frame$scale else 1
  xy <- if (from == sf::st_crs(frame$crs)) list(x = x, y = y) else
    project_points(x * scale, y * scale, from, frame$crs)
  bad <- which(!is.finite(xy$x) | !is.finite(xy$y))
  refuse_rows(
    table, bad, "Some coordinates cannot be projected.",
    sprintf("x is %s and y is %s", x[bad], y[bad]), "Check them against `crs`."
  )
  table$columns[c("x", "y")] <- xy
  table
}

# `settings` has the `units` and `crs` in which plain numbers are read.
with_numeric_coordinates <- function(table, settings) {
  require_columns(table, c("x", "y"))
  given <- table$columns[c("x", "y")]
  crs <- if (!identical(settings$crs %||% NA, NA)) parse_crs(settings$crs, table$call)
  if (any(vapply(given, has_units, NA))) {
    table <- without_coordinate_units(table, settings$units, crs)
  }
  if (isTRUE(table$from_file)) {
    table$places <- unique(unlist(given, use.names = FALSE))
    table$in_metres <- settings$units == "m" && !isTRUE(crs$IsGeographic) &&
      !header_key(table$headers[["x"]]) %in% column_synonyms$x[[3]]
  }
  for (axis in c("x", "y")) {
    table$columns[[axis]] <- finite_numbers(
      table$columns[[axis]], table, axis, "Give the coordinate, or remove the row."
    )
  }
  table
}

# Converts lengths or angles to the unit that plain numbers would have.
without_coordinate_units <- function(table, units, crs) {
  given <- table$columns[c("x", "y")]
  if (!all(vapply(given, has_units, NA))) {
    abort_plain(sprintf("In %s, only one of x and y has units.", table$source),
                i = "Give both their units, or neither.", call = table$call)
  }
  is_angle <- isTRUE(crs$IsGeographic) || (is.null(crs) && measures(given$x, "degree"))
  metres <- if (is.null(crs) || is_angle || is_in_metres(crs)) metres_per(units) else
    in_unit(crs$ud_unit, "m", "`crs`", table$call)
  for (axis in c("x", "y")) {
    what <- sprintf("Column %s of %s", quoted(table$headers[[axis]]), table$source)
    table$columns[[axis]] <- if (is_angle) in_unit(given[[axis]], "degree", what, table$call) else
      in_unit(given[[axis]], "m", what, table$call) / metres
  }
  table$headers[c("x", "y")] <- if (is_angle) c("longitude", "latitude") else c("x", "y")
  table
}

check_header_units <- function(table, units) {
  header <- table$headers[["x"]]
  stated <- sub("^.*[ _.(\\[]([ck]?m|ft|feet)[)\\].]?$", "\\1", lower_case(header), perl = TRUE)
  if (stated %in% c("cm", "ft", "feet")) {
    abort_plain(
      sprintf("Column %s of %s is in %s.", quoted(header), table$source, stated),
      i = "Convert the coordinates to metres, or give a `crs` that has this unit.",
      call = table$call
    )
  }
  if (stated %in% c("m", "km") && stated != units) {
    abort_plain(
      sprintf("Column %s of %s says %s, but `units` is \"%s\".", quoted(header), table$source,
              stated, units),
      i = sprintf("Give `units = \"%s\"`, or correct the name.", stated), call = table$call
    )
  }
}

# Small local grids share the range of degrees, so the spread and the decimals decide.
degrees_verdict <- function(table, units) {
  x <- table$columns$x
  y <- table$columns$y
  reach <- max(abs(x), abs(y))
  if (reach > 360 || min(max(abs(x)), max(abs(y))) > 90) {
    return("no")
  }
  if (header_key(table$headers[["x"]]) %in% column_synonyms$x[[3]]) {
    return("yes")
  }
  extent <- max(diff(range(x)), diff(range(y)))
  if (all(c(x, y) * 2 == round(c(x, y) * 2)) || reach < 2 * extent || extent > 30) {
    return("no")
  }
  if (units == "m" && extent < 2) "yes" else if (units == "m" || extent < 5) "maybe" else "no"
}

check_not_degrees <- function(table, units, projected = FALSE) {
  verdict <- degrees_verdict(table, units)
  report <- if (verdict == "yes") refuse_rows else warn_rows
  report(
    table, if (verdict != "no") 1L,
    paste("The coordinates look like degrees, but", if (projected) "`crs` is a projection." else
      "there is no `crs`."),
    sprintf("x is %s and y is %s", table$columns$x[1], table$columns$y[1]),
    sprintf(
      "For longitude and latitude give `crs = 4326`. If they are in %s, give `crs = NA`.", units
    )
  )
}

# One row for each point, or for each vertex of a line or a polygon.
sf_table <- function(x, arg, call) {
  need_package("sf", "to read sf objects", call)
  geometry <- sf::st_geometry(x)
  columns <- if (inherits(x, "sf")) as.list(sf::st_drop_geometry(x)) else list()
  columns <- columns[!names(columns) %in% c("x", "y")]
  table <- new_table(columns, sprintf("`%s`", arg), call, rows = seq_along(geometry))
  refuse_rows(
    table, which(sf::st_is_empty(geometry)), "Every row needs coordinates.",
    "the geometry is empty", "Give the coordinates, or remove the row."
  )
  if (inherits(geometry, "sfc_POINT") || length(geometry) == 0) {
    table$geometry <- "point"
    xy <- if (length(geometry) > 0) sf::st_coordinates(geometry) else matrix(0, 0, 2)
  } else {
    table$geometry <- if (all(sf::st_dimension(geometry) == 2)) "polygon" else "line"
    outlines <- lapply(geometry, single_outline)
    refuse_rows(
      table, which(vapply(outlines, is.null, NA)),
      "Each geometry must be one point, one line, or one polygon without holes.",
      "it has several parts or a hole",
      "Split it, for example with `sf::st_cast()`, and give each part its own id."
    )
    table <- table_rows(table, rep(seq_along(outlines), vapply(outlines, nrow, 0L)))
    xy <- do.call(rbind, outlines)
  }
  table$columns[c("x", "y")] <- list(unname(xy[, 1]), unname(xy[, 2]))
  table$crs <- geometry_crs(geometry)
  table
}

geometry_crs <- function(geometry) {
  if (!is.null(geometry) && !is.na(sf::st_crs(geometry))) sf::st_crs(geometry)
}

single_outline <- function(shape) {
  while (is.list(shape) && length(shape) == 1) {
    shape <- shape[[1]]
  }
  if (is.matrix(shape)) unclass(shape)[, 1:2, drop = FALSE]
}
