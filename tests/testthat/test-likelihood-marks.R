# Collars and sightings against a plain likelihood, secr and finite differences.

marks_point <- c(
  D = log(9), D.east = 0.3, lambda0 = log(0.12), g0 = -2, lambda0.tssighting = -0.3,
  g0.tssighting = -0.3, lambda0.cover = 0.4, sigma = log(23), sigma.h22 = 0.3, pID = 0.8,
  pmix.h22 = -0.4
)

expect_exact_gradient <- function(model, beta = marks_point[names(coef(model))]) {
  expect_equal(attr(evaluate(model, beta, TRUE), "gradient"),
               finite_differences(model, beta), tolerance = 1e-6, ignore_attr = TRUE)
}

expect_plain_marks <- function(case, detectfn = "HHN", formulas = list(), ...) {
  survey <- marks_survey(case$arguments)
  model <- quietly(scr_model(survey, as_scr_mesh(case$cells), detectfn, formulas, ...,
                             naive_fixes = has_collars(survey)))
  beta <- marks_point[names(coef(model))]
  plain <- plain_marks_likelihood(case$arguments, case$cells, beta, detectfn, has_selection(model))
  expect_lt(abs(c(evaluate(model, beta)) - plain - plain_orderings(case$arguments$captures)), 1e-7)
  expect_exact_gradient(model)
}

both_ways <- c(TRUE, FALSE, TRUE, FALSE)
varied <- list(D ~ east, sigma ~ h2)

test_that("each type of telemetry has the plain likelihood, and exact gradients", {
  for (type in c("independent", "dependent", "concurrent")) {
    case <- small_marks(collars = 12, type = type)
    expect_plain_marks(case)
    expect_plain_marks(case, "HEX", varied)
  }
  expect_plain_marks(small_marks(collars = 12, detector = "multi"), "HN")
})

test_that("resource selection has the plain likelihood, and exact gradients", {
  for (type in c("independent", "concurrent")) {
    case <- small_marks(collars = 12, type = type, selection = 0.5)
    expect_plain_marks(case, selection = "cover")
    expect_plain_marks(case, formulas = varied, selection = "cover")
  }
})

test_that("marking and sighting occasions have the plain likelihood, and exact gradients", {
  for (sighting in c("count", "proximity")) {
    case <- small_marks(marking = both_ways, detector = "multi", sighting_detector = sighting,
                        read = 0.7)
    expect_plain_marks(case)
    expect_plain_marks(case, "HN", varied)
  }
  expect_plain_marks(small_marks(marking = !both_ways, detector = "count", collars = 8))
})

test_that("marks that were put on beforehand have the plain likelihood, and exact gradients", {
  for (counted in c(TRUE, FALSE)) {
    case <- small_marks(marking = logical(4), detector = "count", marks = 25, counted = counted,
                        read = 0.7)
    expect_plain_marks(case)
    case$cells$marking <- exp(-((case$cells$x - 75) / 120)^2)
    expect_plain_marks(case, "HN", varied)
  }
  expect_plain_marks(small_marks(marking = logical(4), marks = 25, read = 0.7))
  collared <- small_marks(marking = logical(4), detector = "count", collars = 12, type = "marking",
                          read = 0.7)
  expect_plain_marks(collared)
  expect_plain_marks(collared, formulas = varied)
})

test_that("the default likelihood of autocorrelated fixes has exact gradients", {
  for (type in c("concurrent", "marking")) {
    case <- small_marks(collars = 8, fixes = 120, timescale = 2, selection = 0.3, type = type,
                        marking = if (type == "marking") logical(4))
    model <- small_marks_model(case, formulas = varied)
    expect_gt(model$data$fix_dependence$timescale, 1)
    expect_exact_gradient(model)
    expect_exact_gradient(quietly(update(model, detectfn = "HEX")))
    expect_exact_gradient(quietly(update(model, selection = "cover")))
  }
})

test_that("collars on the plane give what a fine mesh does", {
  case <- small_marks(collars = 12, type = "independent")
  survey <- marks_survey(case$arguments)
  model <- scr_model(survey, scr_mesh(survey, buffer = 200, spacing = 8, shape = "rectangle"))
  beta <- marks_point[names(coef(model))]
  # secr's centre has a probability in each cell, where the default has a density.
  area <- 1e4 * mesh_areas(model_meshes(model))[[1]]
  expect_equal(evaluate(model, beta), evaluate(update(model, naive_fixes = TRUE), beta) +
                 12 * log(area), tolerance = 1e-9)
})

test_that("results do not depend on the threads or on the batch", {
  case <- small_marks(marking = logical(4), collars = 12, type = "marking", read = 0.7,
                      selection = 0.5)
  model <- small_marks_model(case, formulas = varied, selection = "cover")
  beta <- marks_point[names(coef(model))]
  points <- rbind(beta + 0.1, replace(beta, "lambda0.cover", 500), beta, deparse.level = 0)
  together <- evaluate(model, points, TRUE, threads = 2)
  alone <- evaluate(model, beta, TRUE)
  expect_identical(c(together)[2:3], c(-Inf, c(alone)))
  expect_identical(attr(together, "gradient")[3, ], attr(alone, "gradient"))
})

secr_value <- function(history, mask, detectfn, beta, ..., details = list()) {
  details <- c(details, LLonly = TRUE, fastproximity = FALSE, safeLL = TRUE, uselog = TRUE)
  secr::secr.fit(history, mask = mask, detectfn = detectfn, start = unname(beta), ncores = 1,
                 trace = FALSE, details = details, ...)[[1]]
}

test_that("each type of telemetry has secr's log-likelihood", {
  skip_if_not_installed("secr", "5.5.0")
  traps <- secr::make.grid(5, 5, detector = "proximity")
  animals <- secr::sim.popn(traps, D = 8, buffer = 60, seed = 5, covariates = NULL)
  draw <- function(traps, animals, lambda0, ...) {
    secr::sim.capthist(traps, animals, "HHN", list(lambda0 = lambda0, sigma = 25), ...,
                       renumber = FALSE)
  }
  caught <- draw(traps, animals, 0.1, seed = 1)
  fixes <- draw(secr::make.telemetry(), subset(animals, 1:12), 1, noccasions = 10, seed = 2)
  mask <- secr::make.mask(traps, buffer = 100, nx = 24)
  for (type in c("independent", "dependent", "concurrent")) {
    history <- suppressWarnings(secr::addTelemetry(caught, fixes, type, verify = FALSE))
    for (detectfn in c("HHN", "HEX")) {
      model <- quietly(scr_model(as_scr_data(history), as_scr_mesh(mask), detectfn,
                                 conditional = detectfn == "HEX", naive_fixes = TRUE))
      beta <- marks_point[names(coef(model))]
      theirs <- secr_value(history, mask, detectfn, beta, CL = model$conditional)
      expect_lt(abs(c(evaluate(model, beta)) - theirs), 1e-6)
    }
  }
})

test_that("counted marks have secr's log-likelihood, and marking occasions differ as documented", {
  skip_if_not_installed("secr", "5.5.0")
  traps <- secr::make.grid(5, 5, detector = "count")
  secr::markocc(traps) <- rep(0, 4)
  mask <- secr::make.mask(traps, buffer = 100, nx = 20)
  history <- withr::with_seed(1, secr::sim.resight(
    traps, popn = list(D = 12), detectfn = "HHN", detectpar = list(lambda0 = 0.2, sigma = 25),
    pID = 0.7, unsighted = TRUE
  ))
  model <- quietly(scr_model(as_scr_data(history), as_scr_mesh(mask)))
  beta <- replace(marks_point[names(coef(model))], "D", log(14))
  expect_lt(abs(c(evaluate(model, beta)) - secr_value(history, mask, "HHN", beta)), 1e-6)

  path <- function(name) system.file("extdata", name, package = "secr")
  history <- secr::read.capthist(path("MRCHcapt.txt"), path("MRCHtrap.txt"), verify = FALSE,
                                 detector = c("multi", rep("proximity", 4)),
                                 markocc = c(1, 0, 0, 0, 0))
  history <- secr::addSightings(history, path("Tu.txt"), path("Tm.txt"), verify = FALSE)
  mask <- secr::make.mask(secr::traps(history), buffer = 100, nx = 32, type = "trapbuffer")
  model <- quietly(scr_model(as_scr_data(history), as_scr_mesh(mask), "HN"))
  beta <- replace(marks_point[names(coef(model))], "D", log(28))
  session <- model$data$sessions[[1]]
  arguments <- c(session[c("captures", "marking", "unmarked", "unidentified")], list(
    detectors = cbind(session$detectors, cover = 0), detector = "multi", occasions = 5,
    sighting_detector = "proximity"
  ))
  plain <- function(as_secr) {
    plain_marks_likelihood(arguments, cbind(as.data.frame(mask), east = 0), beta, "HN",
                           as_secr = as_secr) + plain_orderings(session$captures)
  }
  expect_lt(abs(plain(TRUE) - secr_value(history, mask, "HN", beta, model = list(g0 ~ ts))), 1e-6)
  expect_lt(abs(plain(FALSE) - c(evaluate(model, beta))), 1e-6)
})
