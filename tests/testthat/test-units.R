skip_if_not_installed("units")
measured <- function(x, unit) units::set_units(x, unit, mode = "standard")
survey <- scr_data(small_captures(), small_detectors(), "count")

test_that("coordinates with units are converted, whatever `units` says", {
  detectors <- transform(small_detectors(), x = measured(x / 1000, "km"),
                         y = measured(y / 0.3048, "ft"))
  for (unit in c("m", "km")) {
    expect_equal(first_session(scr_data(small_captures(), detectors, "count", units = unit),
                               "detectors"),
                 small_detectors())
  }
  expect_refused(scr_data(small_captures(), transform(detectors, y = 0), "count"),
                 "only one of x and y")
  expect_refused(scr_data(small_captures(), transform(detectors, y = measured(1:4, "kg")), "count"),
                 "in kg")
  degrees <- transform(detectors, x = measured(1:4, "degree"), y = measured(1:4, "degree"))
  expect_refused(scr_data(small_captures(), degrees, "count"), "crs = 4326")
})

test_that("lengths and areas with units mean what they say", {
  mesh <- scr_mesh(survey, 300, 50)
  expect_equal(scr_mesh(survey, measured(0.3, "km"), measured(5000, "cm")), mesh)
  cells <- new_frame(lapply(as.data.frame(mesh)[c("x", "y")] / 1000, measured, "km"))
  expect_equal(as_scr_mesh(cells, cell_area = measured(2500, "m^2"))$sessions[[1]][1:3],
               mesh$sessions[[1]][1:3])
  outline <- data.frame(x = c(-110, 210, 210), y = c(-120, -120, 210))
  expect_equal(scr_mesh(survey, 300, 50, new_frame(lapply(outline / 1000, measured, "km"))),
               scr_mesh(survey, 300, 50, outline))
  model <- scr_model(survey, mesh,
                     fixed = list(sigma = measured(0.08, "km"), D = measured(200, "1/km^2")))
  expect_equal(model$fixed, list(sigma = 80, D = 2))
  expect_refused(scr_model(survey, mesh, tolerance = measured(0.1, "m")), "one number")
})

test_that("a community's coordinates with units are in metres", {
  example <- jsdm_example()
  level <- jsdm_level("site", c("x", "y"), priors = list(range_grid = measured(0:3 / 100, "km")))
  data <- transform(example$data, x = measured(x / 1000, "km"), y = measured(y, "m"))
  expect_told(model <- jsdm_model(example$counts > 0, ~1, data, levels = level), "in metres")
  plain <- jsdm_model(example$counts > 0, ~1, example$data, levels = level)
  expect_equal(model$levels$site$coords, plain$levels$site$coords)
  expect_equal(model$levels$site$ranges, 0:3 * 10)
  place <- function(...) {
    c(new_sites(model, data.frame(...), NULL, NULL, NULL)$levels$site$places$coords)
  }
  expect_equal(place(x = 0.05, y = 7), c(50, 7))
  expect_equal(place(x = measured(50, "m"), y = measured(0.007, "km")), c(50, 7))
})
