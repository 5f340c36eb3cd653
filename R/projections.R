# How far a map's metres are from those on the ground, and a projection in which they are true.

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
  xy <- sf::sf_project(sf::st_crs(from), sf::st_crs(to), cbind(x, y), keep = TRUE, warn = FALSE,
                       authority_compliant = FALSE)
  list(x = xy[, 1], y = xy[, 2])
}

is_in_metres <- function(crs) {
  isTRUE(lower_case(crs$units_gdal) %in% c("metre", "meter", "m"))
}

metric_crs <- function(crs) {
  if (is_in_metres(crs)) crs_string(crs) else
    paste(gsub(" *[+](units|to_meter)=[^ ]+", "", crs$proj4string), "+units=m")
}

# Places on the WGS 84 ellipsoid, in metres from its centre. A short chord is a ground distance.
earth_centred <- function(degrees) {
  flattened <- 0.00669437999014
  sine <- sinpi(degrees$y / 180)
  normal <- 6378137 / sqrt(1 - flattened * sine^2)
  ring <- normal * cospi(degrees$y / 180)
  cbind(ring * cospi(degrees$x / 180), ring * sinpi(degrees$x / 180),
        normal * (1 - flattened) * sine)
}

# At some of the points, the outermost among them: the ground `area` of a map's square metre, and
# the `longest` and `shortest` ground length of its metre. NULL if the map is not tied to the earth.
ground_scale <- function(x, y, crs) {
  rows <- c(thinned_rows(length(x), 20), which.min(x), which.max(x), which.min(y), which.max(y))
  step <- 10
  ground <- function(dx, dy) earth_centred(project_points(x[rows] + dx, y[rows] + dy, crs, 4326))
  if (is.na(sf::st_crs(crs)$proj4string) || !nzchar(sf::st_crs(crs)$proj4string)) {
    return(NULL)
  }
  here <- ground(0, 0)
  east <- (ground(step, 0) - here) / step
  north <- (ground(0, step) - here) / step
  squares <- rowSums(east^2) + rowSums(north^2)
  area <- sqrt(rowSums(east^2) * rowSums(north^2) - rowSums(east * north)^2)
  longest <- (sqrt(squares + 2 * area) + sqrt(pmax(squares - 2 * area, 0))) / 2
  if (all(is.finite(longest))) list(area = area, longest = longest, shortest = area / longest)
}

# Over 1 when areas are out by 1%, or lengths by 2%. National grids are well within that.
distortion <- function(scale) {
  max(abs(scale$area - 1) / 0.01, abs(c(scale$longest, scale$shortest) - 1) / 0.02, 0)
}

# A local projection for points in the metres of `crs`, or NULL if `crs` will do.
truer_projection <- function(x, y, crs) {
  scale <- ground_scale(x, y, crs)
  if (distortion(scale) <= 1) {
    return(NULL)
  }
  degrees <- project_points(x, y, crs, 4326)
  local <- local_projection(degrees$x, degrees$y)
  placed <- project_points(x, y, crs, local)
  # Over a continent no plane is true to scale.
  if (distortion(ground_scale(placed$x, placed$y, local)) > distortion(scale) / 2) {
    return(NULL)
  }
  inform_plain(
    sprintf("Projected the coordinates to %s, in metres.", local),
    i = sprintf("Here a metre of %s is %.2f to %.2f m on the ground.", crs_label(crs),
                min(scale$shortest), max(scale$longest))
  )
  local
}
