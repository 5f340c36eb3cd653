lattice <- function(step = 50) {
  expand.grid(x = 1000 + step * 1:8, y = step * 1:6, KEEP.OUT.ATTRS = FALSE)
}

test_that("a square lattice shows its own cell area, even with gaps and rounding", {
  area <- function(...) as_scr_mesh(...)$sessions[[1]]$cell_area
  expect_identical(area(lattice()[-c(3, 9:16), ]), 0.25)
  expect_identical(area(lattice(2), units = "km"), 400)
  expect_equal(area(round(lattice(100 / 3), 2)), 1 / 9, tolerance = 1e-4)
  expect_cautioned(area(lattice(), cell_area = 2500), "own size is 0.25 ha")
})

test_that("other cells need their area", {
  withr::local_seed(4)
  for (cells in list(
    transform(lattice(), y = 2 * y), subset(lattice(), (x + y) %% 100 == 0),
    data.frame(x = sample(500), y = sample(500))
  )) {
    expect_refused(as_scr_mesh(cells), "`cell_area`")
    mesh <- as_scr_mesh(cells, cell_area = 3)$sessions[[1]]
    expect_identical(mesh[c("cell_area", "spacing")], list(cell_area = 3, spacing = NA_real_))
  }
  expect_refused(as_scr_mesh(lattice()[c(1:48, 7), ]), "only once.*row 49")
})

test_that("cells may be given by session, and share their factor levels", {
  cells <- list(b = cbind(lattice(), soil = "sand"), a = cbind(lattice(100), soil = "clay"))
  mesh <- as_scr_mesh(cells)
  expect_identical(levels(mesh$sessions$b$cells$soil), c("clay", "sand"))
  expect_identical(as_scr_mesh(as.data.frame(mesh)), mesh)
  expect_refused(as_scr_mesh(unname(cells)), "named by session")
})

test_that("sf points, sf cells and rasters give the same mesh", {
  skip_if_not_installed("sf")
  skip_if_not_installed("terra")
  cells <- cbind(lattice(), height = 1:48 / 2)[-5, ]
  expected <- as_scr_mesh(cells, crs = 32735)
  points <- sf::st_as_sf(cells, coords = c("x", "y"), crs = 32735)
  expect_identical(as_scr_mesh(points), expected)
  expect_equal(as_scr_mesh(sf::st_buffer(points, 25, endCapStyle = "SQUARE")), expected)
  raster <- terra::rast(cells, type = "xyz", crs = "EPSG:32735")
  mesh <- as_scr_mesh(raster)
  expect_identical(summary(mesh), summary(expected))
  expect_identical(nrow(merge(as.data.frame(mesh), cells)), 47L)
  expect_refused(
    suppressMessages(as_scr_mesh(terra::project(raster, "EPSG:4326"))), "terra::project"
  )
})

test_that("a secr mask keeps its stored area and scaling", {
  mask <- structure(
    lattice(), class = c("mask", "data.frame"), area = 0.2, spacing = 50,
    meanSD = data.frame(x = c(1, 2), y = c(3, 4)), covariates = data.frame(height = 1:48)
  )
  mesh <- as_scr_mesh(mask)$sessions[[1]]
  expect_identical(mesh$cells, cbind(lattice(), height = 1:48))
  expect_equal(mesh$cell_area, 0.2)
  expect_identical(c(mesh$mean_sd), c(1, 2, 3, 4))
})

test_that("a column of cell areas is used if they are equal, and refused if not", {
  cells <- data.frame(x = 1000 + c(0, 70, 95), y = 1000 + c(0, 20, 80), cell_area = 0.5)
  expect_identical(as_scr_mesh(cells)$sessions[[1]]$cell_area, 0.5)
  expect_refused(as_scr_mesh(replace(cells, "cell_area", 1:3)), "equal area")
})
