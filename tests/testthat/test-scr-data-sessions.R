in_sessions <- function(session) {
  data.frame(session, animal = "a", occasion = 1, detector = "A")
}

session_names <- function(session) {
  names(scr_data(in_sessions(session), small_detectors(), "multi")$sessions)
}

test_that("sessions are ordered by number, by letter or by level", {
  expect_identical(session_names(c("10", "9", "100")), c("9", "10", "100"))
  expect_identical(session_names(c("ZRR", "uMk", "Zin", "Ven")), c("uMk", "Ven", "Zin", "ZRR"))
  expect_identical(session_names(factor(c("a", "z"), c("z", "a"))), c("z", "a"))
  expect_message(session_names(factor("a", c("z", "a"))), "unused level")
  expect_refused(session_names(c("north", "North")), "row 2: \"North\", but elsewhere \"north\"")
})

test_that("detectors and effort are matched to sessions by name", {
  far <- transform(small_detectors(), x = x + 5000)
  survey <- scr_data(
    in_sessions(c("a", "b")), list(b = far, a = small_detectors()), "multi",
    effort = list(b = matrix(2, 4, 5), a = matrix(1, 4, 2))
  )
  expect_identical(survey$sessions$b$detectors$x, far$x)
  expect_identical(summary(survey)$effort, c(8, 40))
  stacked <- rbind(cbind(far, session = "b"), cbind(small_detectors(), session = "a"))
  expect_identical(scr_data(in_sessions(c("a", "b")), stacked, "multi")$sessions$b$detectors, far)
  expect_length(scr_data(in_sessions(c("a", "b")), list(far), "multi")$sessions, 2)
  expect_refused(scr_data(in_sessions(c("a", "b")), list(far, far), "multi"), "never by position")
  expect_refused(scr_data(in_sessions(c("a", "bb")), stacked, "multi"), "row 2.*mean \"b\"")
  expect_refused(
    scr_data(in_sessions(c("a", "b")), far, "multi", occasions = c(a = 2)), "nothing for session"
  )
})

test_that("an empty session is kept, from a placeholder or from its effort", {
  marked <- rbind(in_sessions("a"), list("b", "none", 6, "0"))
  survey <- scr_data(marked, small_detectors(), "multi")
  expect_identical(dim(survey$sessions$b$effort), c(4L, 6L))
  expect_identical(survey$sessions$b$captures, survey$sessions$a$captures[0, ])
  expect_message(
    declared <- scr_data(in_sessions("a"), small_detectors(), "multi", occasions = c(a = 1, b = 6)),
    "caught nothing"
  )
  expect_identical(declared$sessions$b, survey$sessions$b)
  both <- list(a = small_detectors(), b = small_detectors())
  expect_refused(suppressMessages(scr_data(in_sessions("a"), both, "multi")), "length is unknown")
  marked$session <- "a"
  expect_refused(scr_data(marked, small_detectors(), "multi"), "also marked as empty.*row 2")
})

test_that("a column that may mark sessions is pointed out", {
  records <- cbind(small_captures(), year = c(2020, 2021, 2021, 2020))
  expect_cautioned(scr_data(records, small_detectors(), "multi"), "session = \"year\"")
  survey <- scr_data(records, small_detectors(), "multi", columns = c(session = "year"))
  expect_named(survey$sessions, c("2020", "2021"))
})

test_that("several empty sessions are named together", {
  none <- data.frame(session = character(), animal = character(), occasion = integer(),
                     detector = character())
  traps <- data.frame(detector = 1:2, x = c(0, 500), y = 0)
  expect_message(scr_data(none, traps, "multi", occasions = c(a = 2, b = 3)),
                 "Sessions \"a\", \"b\" have no captures")
})

test_that("a problem that every session has is told once", {
  captures <- cbind(small_captures()[c(1, 1, 1, 1), ], session = c(1, 1, 2, 2))
  expect_length(capture_warnings(scr_data(captures, small_detectors(), "proximity")), 1)
})
