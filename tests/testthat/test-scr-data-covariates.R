two_sessions <- function(...) {
  records <- data.frame(
    session = c("a", "a", "b"), animal = "x", occasion = c(2, 1, 2), detector = "A",
    sex = c("m", NA, "f")
  )
  suppressMessages(scr_data(records, ..., detector = "multi"))
}

test_that("factor levels are pooled over sessions", {
  cover <- function(value) cbind(small_detectors(), cover = value)
  survey <- two_sessions(list(a = cover("wood"), b = cover("Grass")))
  expect_identical(survey$sessions$a$animals$sex, factor("m", c("f", "m")))
  expect_identical(survey$sessions$a$detectors$cover, factor(rep("wood", 4), c("Grass", "wood")))
})

test_that("an animal keeps its first value, and a conflict is reported", {
  records <- cbind(small_captures(), sex = c("m", "f", "f", "f"))
  expect_cautioned(survey <- scr_data(records, small_detectors(), "multi"), "row 1: \"m\", but")
  expect_identical(as.character(survey$sessions[[1]]$animals$sex), c("f", "f"))
})

test_that("session covariates are matched by name, and the pairing is shown", {
  given <- data.frame(Session = c("b", "c", "a"), rain = c(2, 3, 1), soil = c("sand", "x", "clay"))
  survey <- two_sessions(small_detectors(), session_covariates = given)
  expect_identical(
    survey$session_covariates, data.frame(rain = c(1, 2), soil = factor(c("clay", "sand")))
  )
  expect_message(
    scr_data(as.data.frame(survey), small_detectors(), "multi", session_covariates = given),
    "a: row 3.*b: row 1.*no session \"c\""
  )
  read <- function(x) two_sessions(small_detectors(), session_covariates = x)
  expect_refused(read(given[-1]), "never by position")
  expect_refused(read(given[1:2, ]), "nothing for session \"a\"")
  expect_refused(read(given[c(1, 3, 1), ]), "row 3: session \"b\" again")
})

test_that("occasion covariates follow their occasion and session columns", {
  given <- data.frame(session = c("b", "b", "a", "a"), occasion = c(2, 1, 1, 2), heat = 1:4)
  read <- function(x) two_sessions(small_detectors(), occasion_covariates = x)$sessions
  expect_identical(read(given)$b$occasion_covariates, data.frame(heat = 2:1))
  expect_identical(read(given)$a$occasion_covariates, data.frame(heat = 3:4))
  expect_identical(read(data.frame(heat = 5:6))$b$occasion_covariates, data.frame(heat = 5:6))
  expect_refused(read(data.frame(heat = 1:3)), "each of the 2 occasions")
})

test_that("time-varying covariates come from matrices or from columns", {
  detectors <- cbind(small_detectors(), first = c("egg", "nut"), second = "fig")
  wind <- list(b = matrix(1:8, 4), a = matrix(0, 4, 2))
  read <- function(...) two_sessions(detectors, varying_covariates = list(...))$sessions$b
  session <- read(wind = wind, bait = c("second", "first"))
  expect_identical(session$varying_covariates, list(
    wind = matrix(as.numeric(1:8), 4), bait = cbind("fig", c("egg", "nut", "egg", "nut"))
  ))
  expect_named(session$detectors, c("detector", "x", "y"))
  expect_refused(read(wind = matrix(0, 4, 3)), "3 columns, for 2 occasions")
  expect_refused(read(bait = c("first", "secnd")), "mean \"second\"")
})
