invented_raster <- function(side = 6) {
  skip_if_not_installed("terra")
  cells <- side * (side + 1)
  raster <- terra::rast(nrows = side, ncols = side + 1, nlyrs = 3, xmin = 0, xmax = 10, ymin = 0,
                        ymax = 10, crs = "local", names = c("soil", "heat", "effort"),
                        vals = cbind(rep_len(1:3, cells), replace(sin(1:cells), 4, NA), 2))
  levels(raster) <- list(data.frame(id = 1:3, soil = c("peat", "sand", "clay")), NULL, NULL)
  raster
}

raster_rows <- function(raster) {
  stats::setNames(terra::as.data.frame(raster, xy = TRUE, na.rm = TRUE),
                  c("east", "north", names(raster)))
}

test_that("a raster is predicted as its cells are, at every kind of level", {
  raster <- invented_raster()
  cells <- transform(raster_rows(raster), day = 3)
  dated <- c(raster, terra::rast(raster[["heat"]], names = "day", vals = 3))
  for (kind in every_level_kind) {
    fit <- invented_fit(invented_model(kind, family = jsdm_families[3:5]))
    as_new <- if (kind %in% c("groups", "table")) kind
    for (type in c("response", c("richness", "traits")[kind == "nngp"])) {
      map <- terra::values(predict(fit, dated, type, as_new = as_new))
      expect_true(all(is.na(map[4, ])))
      expect_equal(map[-4, , drop = FALSE],
                   predict(fit, cells, type, as_new = as_new, format = "matrix"))
    }
  }
})

test_that("a raster of several bands is written to a file with the statistics asked for", {
  raster <- invented_raster(330)
  fit <- invented_fit(invented_model("nngp", offset = numeric(48)), 4)
  path <- withr::local_tempfile(fileext = ".tif")
  offset <- raster[["heat"]] / 3
  map <- predict(fit, raster, species = c("probit", "poisson"), statistics = c("se", "estimate"),
                 offset = offset, filename = path)
  expect_named(map, c("probit_se", "poisson_se", "probit_estimate", "poisson_estimate"))
  cells <- c(1, 5, 99000, 100500, terra::ncell(raster))
  centres <- terra::xyFromCell(raster, cells)
  rows <- cbind(east = centres[, 1], north = centres[, 2], raster[cells])
  table <- predict(fit, rows, species = c("probit", "poisson"), offset = rows$heat / 3)
  # The file holds single precision.
  expect_equal(unlist(terra::rast(path)[cells], use.names = FALSE), c(table$se, table$estimate),
               tolerance = 1e-6)
  expect_refused(predict(fit, raster, offset = 0, filename = path), "exists")
})

test_that("cell centres stand only for a level's coordinates, in either order", {
  raster <- invented_raster()
  places <- transform(invented_places(), x = heat)
  y <- cbind(a = rep(0:1, 30))
  level <- list(place = jsdm_level(coords = c("north", "east"), factors = 1))
  fit <- invented_fit(jsdm_model(y, ~ heat + east, places, levels = level))
  expect_equal(terra::values(predict(fit, raster))[-4], predict(fit, raster_rows(raster))$estimate)
  expect_refused(predict(invented_fit(jsdm_model(y, ~x, places)), raster), "lacks \"x\"")
})

test_that("a raster that cannot be used says why, and leaves no file", {
  raster <- invented_raster()
  fit <- invented_fit(invented_model("full"))
  path <- withr::local_tempfile(fileext = ".tif")
  expect_refused(predict(fit, raster[[1:2]], filename = path), "lacks \"effort\"")
  expect_false(file.exists(path))
  expect_refused(predict(fit, raster, format = "draws"), "A raster takes no")
  expect_refused(predict(fit, terra::rast(raster)), "without values")
  idle <- terra::rast(raster[["effort"]], vals = replace(rep(1, 42), 9, 0))
  expect_refused(predict(fit, c(raster[[1:2]], idle)), "in row \"cell 9\"")
  expect_cautioned(predict(fit, terra::shift(raster, 1e5)), "far from every unit")
})
