two_sessions <- function(header) {
  stats::setNames(cbind(c("wet", "wet", "dry", "dry"), small_captures()),
                  c(header, names(small_captures())))
}

test_that("headers that another reader has mangled keep their roles", {
  for (header in c("X.Session", "X..Session", "#Session", "\u00ef..Session", "X.U.FEFF.Session",
                   "number_session", "SessionID")) {
    expect_named(scr_data(two_sessions(header), small_detectors(), "count")$sessions,
                 c("dry", "wet"))
  }
  detectors <- stats::setNames(small_detectors(), c("X.Detector", "X..m.", "Y..m."))
  expect_identical(first_session(scr_data(small_captures(), detectors, "count"), "detectors"),
                   small_detectors())
  names(detectors)[2:3] <- c("X..km.", "Y..km.")
  expect_refused(scr_data(small_captures(), detectors, "count"), "says km")
})

test_that("a column that may mark sessions is pointed out, until the call settles it", {
  for (header in c("Session.x", "field_season", "Year")) {
    captures <- two_sessions(header)
    captures[[1]] <- captures$animal
    read <- function(...) scr_data(captures, small_detectors(), "count", ...)
    expect_cautioned(read(), "one session")
    expect_length(expect_silent(read(columns = c(session = NA)))$sessions, 1)
    expect_length(read(columns = c(session = header))$sessions, 2)
  }
  merged <- suppressWarnings(
    scr_data(two_sessions("session"), small_detectors(), "count", columns = c(session = NA))
  )
  expect_length(merged$sessions, 1)
})

test_that("row numbers are not taken for x", {
  detectors <- cbind(X = 1:4, stats::setNames(small_detectors(), c("trap", "easting", "northing")))
  survey <- scr_data(small_captures(), detectors, "count")
  expect_identical(first_session(survey, "detectors")$x, small_detectors()$x)
})

test_that("the detector's id may have any name that both tables share", {
  detectors <- stats::setNames(small_detectors(), c("board", "X", "Y"))
  captures <- cbind(stats::setNames(small_captures(), c("Individual", "Occasion", "Board")),
                    Site = "wood")
  survey <- scr_data(captures, detectors, "count")
  expect_identical(as.data.frame(survey)$detector, c("A", "B", "D", "D"))
  expect_named(first_session(survey, "animals"), c("animal", "Site"))
})

test_that("a guess that changes the likelihood is reported, and an argument beats it", {
  read <- function(captures, ...) scr_data(captures, small_detectors(), "count", ...)
  counted <- cbind(small_captures(), detections = 2)
  expect_told(survey <- read(counted), "\"detections\".*number of detections")
  expect_identical(summary(survey)$detections, 8)
  expect_identical(summary(expect_silent(read(counted, columns = c(count = NA))))$detections, 4)
  named <- stats::setNames(cbind(1:4, small_captures()), c("ID", "Name", "occasion", "detector"))
  expect_told(read(named), "\"Name\" groups the rows differently")
  expect_identical(summary(suppressWarnings(read(named, columns = c(animal = "Name"))))$animals, 2)
})

test_that("dates are used if the call asks for them, although there are occasions", {
  cameras <- cbind(small_detectors(), start = "2024-03-01", end = "2024-03-20")
  captures <- cbind(small_captures(), date = "2024-03-15")
  survey <- scr_data(captures, cameras, "count", occasion_length = 10)
  expect_identical(unique(as.data.frame(survey)$occasion), 2L)
})

test_that("the detector's id is a variable of detection", {
  tables <- shipped_tables()
  tables$detectors$copy <- tables$detectors$detector
  survey <- scr_data(tables$captures, tables$detectors, "proximity")
  build <- function(formula) scr_model(survey, scr_mesh(survey, 2000, 500), "HN", list(formula))
  by_id <- build(g0 ~ (1 | detector))
  point <- by_id$start + sin(seq_along(by_id$start)) / 5
  by_copy <- build(g0 ~ (1 | copy))
  expect_length(point, 3 + 64)
  expect_equal(log_likelihood(by_id, point),
               log_likelihood(by_copy, stats::setNames(point, names(by_copy$start))))
})
