# Published studies, from their authors' own files to their authors' or secr's values.

oscr_objects <- function(pattern) {
  objects <- new.env()
  load(list.files(shared_data("oscr"), pattern, full.names = TRUE), objects)
  as.list(objects)
}

test_that("grizzly bears: a file of captures and one of detectors for each year", {
  files <- function(pattern) list.files(shared_data("grizzly"), pattern, full.names = TRUE)
  survey <- quietly(read_scr(files("^cap"), files("^trap"), "proximity"))
  model <- scr_model(survey, scr_mesh(survey, 30000, 4000, pooled = TRUE), "HHN",
                     list(lambda0 ~ trap + bk + g, sigma ~ g), groups = "sex")
  expect_lt(abs(logLik(quick_fit(model)) + 6106.991366), 1e-4)
})

test_that("wolves: effort in a file of its own", {
  path <- function(name) shared_data("wolves", name)
  survey <- read_scr(path("capt.txt"), path("traps.txt"), "count", effort = path("Oper.txt"))
  model <- scr_model(survey, scr_mesh(survey, 10448, 1000), "HHN")
  expect_lt(abs(logLik(suppressWarnings(quick_fit(model))) + 2284.187902), 1e-4)
})

test_that("salamanders: oSCR's edf and tdf", {
  data <- oscr_objects("^rbs")
  survey <- quietly(scr_data(data$rbs.edf, unname(data[paste0("rbs.tdf", 1:4)]), "proximity"))
  model <- quietly(scr_model(survey, scr_mesh(survey, 4, 0.5), "HN", list(g0 ~ bk + jday + jday2),
                             hcov = "Sex"))
  expect_lt(max(abs(coef(quick_fit(model))[2:6] - c(-4.39785, 2.89868, 0.78309, -0.12836,
                                                    -0.06264))), 5e-4)
})

test_that("mink: a scrFrame and its cells, in km", {
  data <- oscr_objects("^mink")
  model <- scr_model(quietly(as_scr_data(data$mink.sf, units = "km")),
                     as_scr_mesh(data$mink.ss, units = "km"),
                     "HN", list(D ~ D2city, g0 ~ h2, sigma ~ h2), hcov = "sex")
  expect_lt(abs(coef(suppressWarnings(quick_fit(model)))[["D.D2city"]] - 0.97507), 5e-4)
})

test_that("ocelots: a mangled header, and a capture at a camera that was off", {
  data <- oscr_objects("^ocelot")
  read <- function(...) {
    suppressWarnings(quietly(scr_data(list(data$edf1, data$edf2), list(data$tdf1, data$tdf2),
                                      "count", ...)))
  }
  expect_refused(read(), "zero effort")
  table <- summary(read(drop_inactive = TRUE))
  expect_identical(table$occasions, c(44, 96))
  expect_identical(sum(table$detections), nrow(data$edf1) + nrow(data$edf2) - 1)
})
