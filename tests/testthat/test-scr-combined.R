# Collars, sightings and signals, together with the package's other verbs and arguments.

local_quiet_results()

survey_with <- function(case, ...) {
  do.call(scr_data, replace(case$arguments, ...names(), list(...)))
}

resighted_case <- function(marking = 1:4 == 1) {
  small_marks(marking = marking, detector = "multi", sighting_detector = "count", read = 0.7,
              density = 25)
}

call_model <- function() {
  microphones <- data.frame(detector = 1:9, expand.grid(x = 0:2 * 40, y = 0:2 * 40))
  none <- data.frame(call = character(), detector = character(), signal = numeric())
  plan <- scr_data(none, microphones, "signal", threshold = 50, occasions = 1, crs = NA)
  model <- scr_model(plan, scr_mesh(plan, buffer = 140, spacing = 5))
  truth <- c(D = log(8), beta0 = 72, beta1 = log(0.3), sdS = log(4))
  update(model, data = simulate(model, seed = 1, parameters = truth)[[1]])
}

test_that("a set of acoustic models averages what one fit gives", {
  model <- call_model()
  one <- fit(model, method = "ml")
  expect_equal(predict(model_set(a = one, b = one), type = "parameters")$lower,
               predict(one, type = "parameters")$lower, tolerance = 0.01)
  shapes <- model_set(one, other = update(model, detectfn = "SSS"))
  expect_identical(as.character(predict(shapes, type = "parameters")$parameter), "D")
  model$data$sessions[[1]]$detectors$side <- factor(rep_len(c("a", "b"), 9))
  sides <- fit(update(model, formulas = list(beta0 ~ side)), method = "ml")
  curves <- function(x) predict(x, type = "detection", distances = 70)$estimate
  expect_equal(curves(model_set(a = sides, b = sides)), curves(sides))
  expect_refused(model_set(update(model, call_rate = 3)), "without `call_rate`")
  coarse <- update(model, mesh = scr_mesh(model$data, 140, 30))
  expect_warning(fit(coarse, method = "ml"), "The spacing is 30 m, and", class = "gannet_warning")
})

test_that("factors of overdispersion are matched by name", {
  survey <- survey_with(resighted_case())
  survey <- c(a = survey, b = subset(survey, occasions = 1:3))
  model <- scr_model(survey, scr_mesh(survey, 100, 25))
  value <- function(factors) log_likelihood(update(model, overdispersion = factors), coef(model))
  expect_identical(value(c(unidentified = 2, unmarked = 5)), value(c(5, 2)))
  expect_identical(value(rbind(b = c(3, 4), a = c(1, 2))), value(rbind(1:2, 3:4)))
  expect_refused(value(c(a = 2, b = 5)), "unmarked = 3")
})

test_that("subset() keeps the marking that later sightings rest on", {
  survey <- survey_with(resighted_case())
  expect_refused(subset(survey, occasions = 2:4), "leaves out the marking")
  expect_refused(subset(survey, detectors = 1:8), "leaves out the marking")
  twice <- survey_with(resighted_case(1:4 %in% c(1, 4)))
  expect_identical(summary(subset(twice, occasions = 1:3))$unmarked, summary(twice)$unmarked)
})

test_that("fixes in other units than the detectors are noticed", {
  case <- small_marks(collars = 4, type = "independent")
  in_km <- transform(case$arguments$telemetry, x = x / 1000, y = y / 1000)
  expect_cautioned(survey_with(case, telemetry = in_km), "different units")
  named <- function(...) stats::setNames(in_km, c("animal", ..., "time"))
  expect_refused(survey_with(case, telemetry = named("x_km", "y_km")), "says km")
  expect_refused(survey_with(case, telemetry = named("longitude", "latitude")), "has longitudes")
})

test_that("a lone column of date-times orders the fixes", {
  case <- small_marks(collars = 4, type = "independent")
  fixes <- transform(case$arguments$telemetry, time = .POSIXct(3600 * time, "UTC"))
  renamed <- stats::setNames(fixes, c("animal", "x", "y", "acquired"))
  expect_message(survey <- survey_with(case, telemetry = renamed), "time of each fix")
  expect_identical(survey$sessions[[1]]$fixes,
                   survey_with(case, telemetry = fixes)$sessions[[1]]$fixes)
})

test_that("detectors and mesh have a selected covariate on one scale", {
  skip_if_not_installed("terra")
  case <- small_marks(collars = 4, type = "dependent")
  survey <- survey_with(case, detectors = case$arguments$detectors[c("detector", "x", "y")])
  pixels <- expand.grid(x = seq(-200, 300, 10), y = seq(-200, 300, 10))
  map <- terra::rast(transform(pixels, cover = sin(x / 30) + cos(y / 40)), type = "xyz")
  mesh <- function(map) scr_mesh(survey, 120, 20, covariates = map)
  model <- scr_model(survey, mesh(map), selection = "cover")
  beta <- c(D = 2, lambda0 = -1.5, lambda0.cover = 0.5, sigma = 3.2)
  expect_equal(log_likelihood(update(model, mesh = mesh(10 * map)), beta / c(1, 1, 10, 1)),
               log_likelihood(model, beta))
  expect_cautioned(scr_model(survey_with(case), mesh(100 * map), selection = "cover"),
                   "different scales")
})

test_that("fixes and sightings may be files, whose ids stay text", {
  written <- function(table) {
    path <- withr::local_tempfile(fileext = ".csv", .local_envir = parent.frame(2))
    utils::write.csv(table, path, row.names = FALSE)
    path
  }
  case <- small_marks(collars = 4, type = "dependent")
  tables <- lapply(case$arguments[c("captures", "telemetry")], function(table) {
    transform(table, animal = paste0("00", animal), mass = 1.5)
  })
  for (time in list(tables$telemetry$time, .POSIXct(3600 * tables$telemetry$time, "UTC"))) {
    tables$telemetry$time <- time
    paths <- lapply(c(tables, case$arguments["detectors"]), written)
    read <- read_scr(paths$captures, paths$detectors, "proximity", telemetry = paths$telemetry,
                     telemetry_type = "dependent")
    given <- survey_with(case, captures = tables$captures, telemetry = tables$telemetry)
    expect_equal(as.data.frame(read, what = "fixes"), as.data.frame(given, what = "fixes"))
  }
  survey <- survey_with(resighted_case())
  counts <- as.data.frame(survey, what = "effort")
  paths <- lapply(list(transform(counts[c("detector", "occasion")], count = counts$unmarked)),
                  written)
  expect_identical(survey_with(resighted_case(), unmarked = paths[[1]]), survey)
})
