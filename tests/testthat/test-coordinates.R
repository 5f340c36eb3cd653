placed <- function(x, y, ...) {
  detectors <- data.frame(detector = c("A", "B"), x = x, y = y)
  scr_data(small_captures()[2:3, ], detectors, "multi", ...)
}

apart <- function(survey) {
  c(dist(survey$sessions[[1]]$detectors[c("x", "y")]))
}

test_that("kilometres are stored as metres", {
  survey <- placed(c(0, 3), c(0, 4), units = "km")
  expect_identical(apart(survey), 5000)
  expect_identical(survey$units, "km")
  named <- data.frame(detector = c("A", "B"), x_km = 0:1, y_km = 0)
  expect_refused(scr_data(small_captures()[2:3, ], named, "multi"), "units = \"km\"")
})

test_that("degrees with no crs are caught, and small grids are not", {
  expect_refused(placed(c(31.51, 31.53), c(-24.1, -24.12)), "degrees.*row 1.*crs = 4326")
  expect_cautioned(placed(c(131.51, 138.53), c(-24.1, -28.12)), "look like degrees")
  expect_silent(placed(c(31.51, 31.53), c(-24.1, -24.12), crs = NA))
  expect_silent(placed(c(0, 7.6), c(0, 15.2)))
  expect_silent(placed(c(40, 41), c(40, 41)))
})

test_that("longitude and latitude are projected to true distances", {
  skip_if_not_installed("sf")
  project <- function(...) suppressMessages(placed(...))
  # At the equator 0.1 degrees are 11,057.4 m north and 11,131.9 m east. UTM errs by under 0.1%.
  expect_message(survey <- placed(33, c(0.1, 0.2), crs = 4326), "EPSG:32636")
  expect_equal(apart(survey), 11057.4, tolerance = 1e-3)
  expect_equal(apart(project(c(179.95, -179.95), 0, crs = 4326)), 11131.9, tolerance = 1e-3)
  expect_equal(apart(project(c(10, 20), 0, crs = 4326)), 1113195, tolerance = 1e-3)
  # Web Mercator doubles distances at 60 degrees north.
  expect_equal(apart(project(c(1e6, 1002000), 8399738, crs = 3857)), 1000, tolerance = 5e-3)
  expect_refused(placed(c(5e5, 6e5), 7e6, crs = 4326), "cannot be degrees")
  expect_refused(placed(1:2, 0, crs = "nonsense"), "not a coordinate reference system")
})

test_that("a projection in feet becomes metres, and sf points bring their own crs", {
  skip_if_not_installed("sf")
  expect_equal(apart(placed(c(1e6, 1001000), 2e5, crs = 2263)), 304.8006, tolerance = 1e-6)
  shifted <- transform(small_detectors(), x = x + 5e5, y = y + 7e6)
  points <- sf::st_as_sf(shifted, coords = c("x", "y"), crs = 32735)
  survey <- scr_data(small_captures(), points, "multi")
  expect_identical(survey, scr_data(small_captures(), shifted, "multi", crs = 32735))
  expect_identical(survey$crs, "EPSG:32735")
  expect_refused(scr_data(small_captures(), points, "multi", crs = 4326), "`crs` differs")
})
