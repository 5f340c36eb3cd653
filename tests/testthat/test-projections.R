skip_if_not_installed("sf")
tables <- shipped_tables()
# In UTM zone 21 S, at about 54 degrees south.
points <- sf::st_as_sf(transform(tables$detectors, x = x + 5e5, y = y + 3.98e6),
                       coords = c("x", "y"), crs = 32721)
true <- scr_data(tables$captures, points, "proximity")
true_mesh <- scr_mesh(true, 2500, 250)
value <- function(data, mesh) {
  c(log_likelihood(scr_model(data, mesh), c(D = -4.6, g0 = -1.6, sigma = 6.4)))
}
plain <- function(x, crs) {
  xy <- sf::st_coordinates(sf::st_transform(x, crs))
  data.frame(x = xy[, 1], y = xy[, 2])
}

test_that("the scale of a map is that of its closed form", {
  scale <- ground_scale(0, 6e6, "EPSG:4087")
  latitude <- 6e6 / 6378137
  flat <- 1 - 0.00669438 * sin(latitude)^2
  expect_equal(scale$shortest[1], cos(latitude) / sqrt(flat), tolerance = 1e-5)
  expect_equal(scale$longest[1], (1 - 0.00669438) / flat^1.5, tolerance = 1e-5)
  expect_equal(ground_scale(5e5, 4e6, "EPSG:32721")$area[1], 0.9996^-2, tolerance = 1e-6)
})

test_that("a projection that is not true to scale is replaced, and a good one is kept", {
  for (crs in c(3031, 4087, 6933)) {
    expect_told(survey <- scr_data(tables$captures, sf::st_transform(points, crs), "proximity"),
                "on the ground")
    expect_equal(first_session(survey, "detectors"), first_session(true, "detectors"),
                 tolerance = 1e-8)
  }
  km <- cbind(tables$detectors[1], plain(points, 3031) / 1000)
  survey <- quietly(scr_data(tables$captures, km, "proximity", units = "km", crs = 3031))
  expect_equal(first_session(survey, "detectors"), first_session(true, "detectors"),
               tolerance = 1e-8)
  for (case in list(c(27700, 4e5, 3e5), c(3035, 4.3e6, 3.2e6), c(5070, 0, 2e6),
                    c(3005, 1.79e6, 6e5))) {
    detectors <- transform(tables$detectors, x = x + case[2], y = y + case[3])
    survey <- expect_silent(scr_data(tables$captures, detectors, "proximity", crs = case[1]))
    expect_identical(first_session(survey, "detectors")$x, detectors$x)
  }
})

test_that("meshes and outlines in the first projection follow the detectors", {
  polar <- cbind(tables$detectors[1], plain(points, 3031))
  survey <- quietly(scr_data(tables$captures, polar, "proximity", crs = 3031))
  cells <- as.data.frame(scr_mesh(scr_data(tables$captures, polar, "proximity"), 2700, 250))[c("x",
                                                                                               "y")]
  for (mesh in list(as_scr_mesh(cells), quietly(as_scr_mesh(cells, crs = 3031)))) {
    expect_equal(value(survey, mesh), value(true, true_mesh), tolerance = 1e-4)
  }
  next_zone <- scr_mesh(scr_data(tables$captures, sf::st_transform(points, 32720), "proximity"),
                        2500, 250)
  expect_equal(value(true, next_zone), value(true, true_mesh), tolerance = 1e-4)
  outline <- sf::st_buffer(sf::st_convex_hull(sf::st_union(points)), 910)
  expected <- nrow(as.data.frame(scr_mesh(true, 2500, 250, outline)))
  for (habitat in list(plain(outline, 3031), plain(outline, 32721),
                       sf::st_set_crs(sf::st_transform(outline, 3031), NA))) {
    expect_identical(nrow(as.data.frame(scr_mesh(survey, 2500, 250, habitat))), expected)
  }
})

test_that("a community's places are true to scale too", {
  y <- cbind(a = rep(0:1, 32), b = rep(c(1, 1, 0, 0), 16))
  level_of <- function(level, data = NULL) {
    quietly(jsdm_model(y, ~1, data, levels = list(site = level)))
  }
  expected <- unname(sf::st_coordinates(points))
  stretched <- sf::st_transform(points, 4087)
  with_columns <- cbind(stretched, plain(points, 4087))
  models <- list(
    level_of(jsdm_level(coords = stretched)), level_of(jsdm_level(coords = "geometry"), stretched),
    level_of(jsdm_level(coords = c("x", "y")), with_columns),
    level_of(jsdm_level(coords = c("x", "y"), crs = 4087), plain(points, 4087))
  )
  for (model in models) {
    expect_equal(unname(model$levels$site$coords), expected, tolerance = 1e-9)
  }
  expect_true(level_of(jsdm_level(coords = sf::st_transform(points, 4326)))$levels$site$lonlat)
  expect_refused(level_of(jsdm_level(coords = stretched, lonlat = TRUE)), "contradicts")
  fresh <- sf::st_set_crs(sf::st_geometry(points)[1:3] + 300, 32721)
  for (newdata in list(plain(fresh, 4087), sf::st_sf(geometry = sf::st_transform(fresh, 4326)))) {
    sites <- new_sites(models[[4]], newdata, NULL, NULL, NULL)
    expect_equal(unname(sites$levels$site$places$coords), expected[1:3, ] + 300, tolerance = 1e-9)
  }
})

test_that("a raster in another projection predicts as its cells' places do", {
  skip_if_not_installed("terra")
  y <- cbind(a = 1 * (tables$detectors$x > 3000), b = 1 * (tables$detectors$x > 4000))
  level <- jsdm_level(coords = sf::st_transform(points, 4087), factors = 1)
  fitted <- brief_fit(quietly(jsdm_model(y, ~1, levels = list(site = level))))
  raster <- terra::rast(terra::vect(sf::st_transform(points, 4326)), nrows = 2, ncols = 3, vals = 1)
  cells <- sf::st_as_sf(terra::as.points(raster))
  expect_equal(c(t(terra::values(predict(fitted, raster, seed = 1))[, c("a", "b")])),
               with(predict(fitted, cells, seed = 1), estimate[order(row)]), tolerance = 1e-4)
})
