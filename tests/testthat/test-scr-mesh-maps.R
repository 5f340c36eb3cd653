utm_survey <- function() {
  detectors <- small_detectors()
  detectors[c("x", "y")] <- list(detectors$x + 5e5, detectors$y + 7e6)
  scr_data(small_captures(), detectors, "multi", crs = 32735)
}

utm_box <- function(west, south, east, north) {
  list(cbind(c(west, east, east, west, west) + 5e5, c(south, south, north, north, south) + 7e6))
}

test_that("habitat keeps the cells that sf finds inside, with holes, overlaps and edges", {
  skip_if_not_installed("sf")
  survey <- utm_survey()
  disc <- sf::st_buffer(sf::st_point(c(500150, 7000130)), 77)
  habitat <- sf::st_sfc(
    sf::st_polygon(c(utm_box(-55, -55, 105, 95), utm_box(5, 5, 45, 45))),
    sf::st_multipolygon(list(unclass(disc), utm_box(-90, 120, -20, 170))), crs = 32735
  )
  all <- as.data.frame(scr_mesh(survey, 100, 10))
  inside <- lengths(sf::st_intersects(sf::st_as_sf(all, coords = 1:2, crs = 32735), habitat)) > 0
  expect_equal(as.data.frame(scr_mesh(survey, 100, 10, habitat)), all[inside, ], ignore_attr = TRUE)
  expect_identical(
    scr_mesh(survey, 100, 10, sf::st_transform(habitat[2], 4326))$sessions,
    scr_mesh(survey, 100, 10, habitat[2])$sessions
  )
  plain <- scr_data(small_captures(), small_detectors(), "multi")
  expect_refused(scr_mesh(plain, 100, 10, habitat), "covers fewer than two cells")
  expect_refused(scr_mesh(plain, 100, 10, sf::st_transform(habitat, 4326)), "not in metres")
  expect_refused(scr_mesh(survey, 100, 10, sf::st_centroid(habitat)), "must hold polygons")
})

test_that("an outline with no crs is in the survey's units", {
  survey <- scr_data(small_captures(), small_detectors(), "multi", units = "km")
  outline <- data.frame(x = c(0, 50, 50, 0), y = c(0, 0, 20, 20))
  expect_identical(summary(scr_mesh(survey, 1e5, 1e4, outline))$cells, 10L)
})

test_that("covariates are read from rasters and polygons, and gaps are filled only on request", {
  skip_if_not_installed("sf")
  skip_if_not_installed("terra")
  survey <- utm_survey()
  east <- terra::init(terra::rast(
    xmin = 499900, xmax = 500160, ymin = 6999900, ymax = 7000200, resolution = 20,
    crs = "EPSG:32735"
  ), "x")
  zones <- sf::st_sf(zone = c("south", "north", "away"), geometry = sf::st_sfc(
    lapply(list(c(-100, 0), c(0, 200), c(900, 990)), function(y) {
      sf::st_polygon(utm_box(-100, y[1], 200, y[2]))
    }), crs = 32735
  ))
  build <- function(...) {
    as.data.frame(scr_mesh(survey, 100, 20, covariates = list(east = east, zones), ...))
  }
  expect_cautioned(cells <- build(), "\"east\", in [0-9]+ of [0-9]+ cells.*fill = \"nearest\"")
  expect_identical(cells$east, ifelse(cells$x < 500160, cells$x, NA))
  expect_identical(cells$zone, factor(ifelse(cells$y < 7e6, "south", "north")))
  expect_message(filled <- build(fill = "nearest"), "nearest cell")
  expect_identical(filled$east, pmin(cells$x, 500150))
  expect_equal(suppressMessages(build(fill = "drop")), na.omit(cells), ignore_attr = TRUE)
  added <- as_scr_mesh(scr_mesh(survey, 100, 20), covariates = sf::st_transform(zones, 4326))
  expect_identical(as.data.frame(added)$zone, cells$zone)
  expect_refused(scr_mesh(survey, 100, 20, covariates = list(zones, zones)), "distinct names")
})
