grid <- structure(data.frame(x = c(0, 50), y = 0, row.names = c("A", "B")),
                  class = c("traps", "data.frame"), detector = "proximity")
counts <- array(0, c(3, 4, 2), list(c("a", "b", "c"), NULL, NULL))
counts[rbind(c(1, 1, 1), c(1, 4, 2), c(2, 2, 2), c(3, 3, 1), c(3, 4, 1))] <- 1
history <- function(..., traps = grid) structure(counts, class = "capthist", traps = traps, ...)

test_that("an attribute is used or refused, and never passed over", {
  expect_refused(as_scr_data(history(weights = 1:3)), "attribute \"weights\"")
  expect_refused(as_scr_data(history(traps = structure(grid, offset = 2))), "traps.*\"offset\"")
  expect_refused(as_scr_data(history(timevaryingcov = list(mass = 1:4))), "timevaryingcov")
  expect_refused(as_scr_data(history(nontarget = matrix(0:1, 2, 4))), "non-target")
  expect_same_survey(as_scr_data(history(nontarget = matrix(0, 2, 4), seed = 1)),
                     as_scr_data(history()))
  expect_refused(as_scr_data(history(traps = `attr<-`(grid, "detector", "signalnoise"))),
                 "\"signalnoise\".*not support")
  expect_refused(as_scr_data(history(traps = NULL)), "no detectors")
  mask <- structure(expand.grid(x = 0:2, y = 0:2), class = c("mask", "data.frame"), weights = 1:9)
  expect_refused(as_scr_mesh(mask), "attribute \"weights\"")
})

test_that("`freq` counts animals", {
  covariates <- data.frame(freq = c(2, 1, 3), sex = c("f", "m", "f"))
  expect_told(survey <- as_scr_data(history(covariates = covariates)), "6 animals")
  expect_identical(summary(survey)[c("animals", "detections")],
                   data.frame(animals = 6, detections = 11))
  expect_identical(as.character(first_session(survey, "animals")$sex),
                   c("f", "f", "m", "f", "f", "f"))
  expect_refused(as_scr_data(history(covariates = data.frame(freq = 151.2 + 1:3))), "not a count")
})

test_that("a joined robust design comes apart, and its intervals reach the open model", {
  expect_told(survey <- as_scr_data(history(intervals = c(0, 0.5, 2),
                                            sessionlabels = c("x", "w", "v"))), "3 primary")
  expect_identical(summary(survey)[c("session", "occasions", "animals")],
                   data.frame(session = c("x", "w", "v"), occasions = c(2, 1, 1),
                              animals = c(2, 1, 2)))
  model <- function(...) suppressWarnings(scr_open_model(survey, scr_mesh(survey, 200, 50), ...))
  expect_identical(model()$open$intervals, c(0.5, 2))
  expect_identical(model(intervals = c(1, 3))$open$intervals, c(1, 3))
  sessions <- structure(list("2005" = history(), "2006" = history()), class = c("capthist", "list"),
                        intervals = 0.25)
  expect_identical(as_scr_data(sessions)$intervals, c("2005" = 0.25))
  expect_length(as_scr_data(history(intervals = c(0, 0, 0)))$sessions, 1)
})

test_that("mashed clusters share the animals", {
  expect_told(survey <- as_scr_data(history(n.mash = c(2, 0, 1))), "3 clusters")
  mesh <- scr_mesh(survey, 200, 25)
  density <- function(data) {
    exp(coef(quick_fit(scr_model(data, mesh, fixed = list(g0 = 0.2, sigma = 40))))[["D"]])
  }
  expect_equal(density(survey), density(as_scr_data(history())) / 3, tolerance = 1e-4)
  expect_refused(as_scr_data(history(n.mash = c(2, 2))), "does not add up")
})

test_that("secr's own mash gives secr's density", {
  skip_if_not_installed("secr")
  traps <- secr::trap.builder(cluster = secr::make.grid(3, 3, spacing = 50), method = "all",
                              frame = expand.grid(x = 1:2 * 1000, y = 1:2 * 1000))
  mashed <- secr::mash(secr::sim.capthist(traps, list(D = 5, buffer = 200),
                                          detectpar = list(g0 = 0.2, sigma = 30), seed = 1))
  mask <- secr::make.mask(secr::traps(mashed), 150, spacing = 25, type = "trapbuffer")
  theirs <- predict(secr::secr.fit(mashed, mask = mask, trace = FALSE, ncores = 1))["D", "estimate"]
  own <- quick_fit(scr_model(quietly(as_scr_data(mashed)), as_scr_mesh(mask)))
  expect_equal(exp(coef(own)[["D"]]), theirs, tolerance = 1e-3)
})

test_that("what secr joins or squeezes converts to what it was", {
  ovenbirds <- secr_dataset("ovenCHp")
  counts_of <- function(x) summary(quietly(as_scr_data(x)))[2:9]
  expect_identical(counts_of(secr::join(ovenbirds)), counts_of(ovenbirds))
  skip_if_not_installed("openCR")
  squeezed <- openCR::squeeze(ovenbirds[[1]])
  expect_identical(counts_of(squeezed), counts_of(ovenbirds[[1]]))
})
