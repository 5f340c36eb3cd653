# Brings coordinates to metres on a plane. A frame says how: multiply by `scale`, then, if `from`
# is set, project from it to `crs`.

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
  # Mercator stretches distances by 1 / cos(latitude), so it is no better than degrees.
  if (isTRUE(sf::st_is_longlat(source)) || grepl("+proj=merc ", source$proj4string, fixed = TRUE)) {
    return(projecting_frame(table, source))
  }
  planar_frame(table, source, units)
}

planar_frame <- function(table, source, units) {
  if (!isTRUE(tolower(source$units_gdal) %in% c("metre", "meter", "m"))) {
    metric <- paste(gsub(" *[+](units|to_meter)=[^ ]+", "", source$proj4string), "+units=m")
    return(list(scale = 1, from = source, crs = metric))
  }
  if (!is.null(table$crs)) {
    return(list(scale = 1, crs = crs_string(source)))
  }
  check_header_units(table, units)
  check_not_degrees(table, units, projected = TRUE)
  list(scale = metres_per(units), crs = crs_string(source))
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

# The UTM zone when the points fit in one, else an equal-area projection centred on them.
local_projection <- function(longitude, latitude) {
  east <- range((longitude - longitude[1] + 180) %% 360 - 180)
  centre <- c((longitude[1] + mean(east) + 180) %% 360 - 180, mean(range(latitude)))
  if (diff(east) > 6 || abs(centre[2]) > 80) {
    return(sprintf("+proj=laea +lon_0=%.2f +lat_0=%.2f +datum=WGS84 +units=m", centre[1],
                   centre[2]))
  }
  sprintf("EPSG:%d", (if (centre[2] < 0) 32701 else 32601) + floor((centre[1] + 180) / 6))
}

project_points <- function(x, y, from, to) {
  xy <- sf::sf_project(from, sf::st_crs(to), cbind(x, y), keep = TRUE, warn = FALSE,
                       authority_compliant = FALSE)
  list(x = xy[, 1], y = xy[, 2])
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
  xy <- if (from == sf::st_crs(frame$crs)) list(x = x, y = y) else
    project_points(x, y, from, frame$crs)
  bad <- which(!is.finite(xy$x) | !is.finite(xy$y))
  refuse_rows(
    table, bad, "Some coordinates cannot be projected.",
    sprintf("x is %s and y is %s", x[bad], y[bad]), "Check them against `crs`."
  )
  table$columns[c("x", "y")] <- xy
  table
}

with_numeric_coordinates <- function(table) {
  require_columns(table, c("x", "y"))
  for (axis in c("x", "y")) {
    table$columns[[axis]] <- finite_numbers(
      table$columns[[axis]], table, axis, "Give the coordinate, or remove the row."
    )
  }
  table
}

check_header_units <- function(table, units) {
  header <- table$headers[["x"]]
  stated <- sub("^.*[ _.(\\[]([ck]?m|ft|feet)[)\\]]?$", "\\1", tolower(header), perl = TRUE)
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
  if (verdict == "no") {
    return(invisible())
  }
  report <- if (verdict == "yes") refuse_rows else warn_rows
  report(
    table, 1L,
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
  table$crs <- if (!is.na(sf::st_crs(geometry))) sf::st_crs(geometry)
  table
}

single_outline <- function(shape) {
  while (is.list(shape) && length(shape) == 1) {
    shape <- shape[[1]]
  }
  if (is.matrix(shape)) unclass(shape)[, 1:2, drop = FALSE]
}
