test_that("a survey holds sorted records, effort and animals", {
  survey <- scr_data(small_captures(), small_detectors(), "multi")
  session <- survey$sessions[["1"]]
  expect_s3_class(survey, "gannet_scr_data")
  expect_identical(session$detectors, small_detectors())
  expect_identical(session$effort, matrix(1, 4, 3))
  expect_identical(session$animals, data.frame(animal = c("a", "b")))
  expect_identical(session$captures, data.frame(
    animal = c(1L, 1L, 2L, 2L), occasion = c(1L, 2L, 1L, 3L), detector = c(1L, 2L, 4L, 4L),
    count = 1L, lost = FALSE
  ))
  expect_identical(dim(session$occasion_covariates), c(3L, 0L))
  expect_identical(dim(survey$session_covariates), c(1L, 0L))
})

test_that("counts equal a cross-tabulation, in any order of the records", {
  withr::local_seed(1)
  records <- data.frame(
    animal = sample(12, 300, TRUE), occasion = sample(3, 300, TRUE),
    detector = sample(LETTERS[1:4], 300, TRUE), count = sample(0:3, 300, TRUE)
  )
  survey <- scr_data(records, small_detectors(), "count")
  expect_equal(
    c(xtabs(count ~ animal + occasion + detector, survey$sessions[[1]]$captures)),
    c(xtabs(count ~ animal + occasion + detector, records))
  )
  expect_identical(scr_data(records[sample(300), ], small_detectors(), "count"), survey)
  expect_identical(
    scr_data(as.data.frame(survey), as.data.frame(survey, what = "detectors"), "count"), survey
  )
})

test_that("each detector type limits what one occasion can hold", {
  twice <- data.frame(animal = "a", occasion = 1, detector = c("B", "B", "A"))
  read <- function(records, type) scr_data(records, small_detectors(), type)$sessions[[1]]$captures
  expect_identical(read(twice, "count")$count, 1:2)
  expect_cautioned(binary <- read(twice, "proximity"), "count once.*row 2")
  expect_identical(binary$count, c(1L, 1L))
  expect_cautioned(trapped <- read(twice, "multi"), "dropped.*row 2.*row 3")
  expect_identical(trapped$detector, 2L)
  crowded <- data.frame(animal = c("a", "b"), occasion = 1, detector = "A")
  expect_cautioned(read(crowded, "single"), "row 2: \"b\" is a second animal")
  expect_refused(read(crowded, "capped"), "row 2: \"b\" is a second animal")
})

test_that("a loss is a negative occasion or a column, and ends the animal's records", {
  negative <- transform(small_captures(), occasion = c(3, -2, 1, 1))
  survey <- scr_data(negative, small_detectors(), "multi")
  expect_identical(survey$sessions[[1]]$captures$lost, c(FALSE, TRUE, FALSE, FALSE))
  flagged <- transform(small_captures(), lost = c(FALSE, TRUE, FALSE, FALSE))
  expect_identical(scr_data(flagged, small_detectors(), "multi"), survey)
  negative$occasion[4] <- -1
  expect_refused(scr_data(negative, small_detectors(), "multi"), "row 1: \"b\" on occasion 3, lost")
})

test_that("effort is matched to detectors by name, or read from their columns", {
  effort <- matrix(1:12 / 2, 4, dimnames = list(c("D", "C", "B", "A"), NULL))
  read <- function(...) scr_data(small_captures(), ..., detector = "count")$sessions[[1]]$effort
  expect_identical(read(small_detectors(), effort = effort), unname(effort[4:1, ]))
  expect_identical(read(small_detectors(), effort = unname(effort)), unname(effort))
  columns <- cbind(small_detectors(), Effort3 = 3, effort_1 = 1, "Effort 2" = 2)
  expect_identical(read(columns), matrix(c(1, 2, 3), 4, 3, byrow = TRUE))
  expect_refused(read(columns[-5]), "effort columns.*ambiguous")
  expect_identical(read(small_detectors(), effort = t(effort)), unname(effort[4:1, ]))
  expect_refused(read(small_detectors(), effort = t(unname(effort))), "each of the 4 detectors")
  expect_cautioned(read(cbind(small_detectors(), X1 = 1, X2 = 7, X3 = 2)), "taken as 1")
  effort["B", 2] <- 0
  expect_refused(read(small_detectors(), effort = effort), "zero effort.*row 2.*\"B\" on occ")
  effort["B", 2] <- NA
  expect_refused(read(small_detectors(), effort = effort), "`effort`, row 3: it is NA on occ")
})

test_that("bad records name the argument, the row and the remedy", {
  with_cell <- function(table, row, column, value) {
    table[row, column] <- value
    table
  }
  captures <- function(...) scr_data(with_cell(small_captures(), ...), small_detectors(), "count")
  detectors <- function(...) scr_data(small_captures(), with_cell(small_detectors(), ...), "count")
  expect_refused(captures(3, "detector", "a"), "`captures`, row 3: detector \"a\".*mean \"A\"")
  expect_refused(captures(2, "animal", NA), "row 2: the animal is missing")
  expect_refused(captures(2, "occasion", 1.5), "whole number.*row 2")
  expect_refused(captures(2, "occasion", 0), "count from 1.*row 2")
  expect_refused(captures(2, "occasion", 20240131), "row 2.*`date`")
  expect_refused(detectors(3, "detector", "A"), "`detectors`, row 3: \"A\" is also in row 1")
  expect_refused(detectors(4, "y", NA), "row 4: y is missing")
  expect_refused(
    scr_data(small_captures(), small_detectors(), "count", occasions = 2), "row 1: occasion 3"
  )
  expect_refused(scr_data(small_captures()[-2], small_detectors(), "count"), "for the occasion")
  expect_refused(scr_data(small_captures(), small_detectors()[0, ], "count"), "no rows")
})

test_that("wrong and unused arguments are refused", {
  read <- function(...) scr_data(small_captures(), small_detectors(), ...)
  expect_refused(read(), "`detector` must be")
  expect_refused(read("proximty"), "mean \"proximity\"")
  expect_refused(read("count", noccasions = 3), "mean `occasions`")
  expect_refused(read("count", occasion_length = 7), "`occasion_length` is not used")
  expect_refused(read("count", columns = c(animal = "cat")), "\"cat\", which no table has")
  expect_refused(scr_data("captures.txt", "traps.txt", "count"), "read_scr")
})

test_that("text from data is shown and never evaluated", {
  records <- transform(small_captures(), detector = "{stop('run')}")
  expect_refused(scr_data(records, small_detectors(), "count"), "\\{stop\\('run'\\)\\}")
})

test_that("numeric ids match however they are stored", {
  detectors <- transform(small_detectors(), detector = 100000L + 0:3)
  survey <- scr_data(data.frame(animal = 1e5, occasion = 1, detector = 1e5), detectors, "count")
  expect_identical(as.data.frame(survey)[2:4], data.frame(
    animal = "100000", occasion = 1L, detector = "100000"
  ))
})

test_that("captures may give the detector's coordinates in place of its id", {
  records <- data.frame(animal = "a", occasion = 1:2, x = c(100, 0), y = 100)
  survey <- scr_data(records, small_detectors(), "multi")
  expect_identical(survey$sessions[[1]]$captures$detector, 4:3)
  records$x[2] <- 1
  expect_refused(scr_data(records, small_detectors(), "multi"), "row 2: none is at x = 1, y = 100")
})

test_that("pooled movement is the pooled variance of each animal's places", {
  # Animal a is 50 m either side of its mean, and b never moves: 5000 / (2 * 2).
  expect_equal(pooled_movement(scr_data(small_captures(), small_detectors(), "multi")), sqrt(1250))
  still <- scr_data(small_captures()[c(1, 4), ], small_detectors(), "multi")
  expect_identical(pooled_movement(still), NA_real_)
})

test_that("row numbers left by sorting are not taken for detector ids", {
  table <- data.frame(detector = c(2, 3, 1), x = c(1000, 1100, 1200), y = 999, days = c(20, 30, 10))
  table <- table[order(table$detector), ]
  captures <- data.frame(animal = 1, occasion = 1, detector = 1:2)
  effort_of <- function(effort) scr_data(captures, table[1:3], "count", effort)$sessions[[1]]$effort
  expect_identical(c(effort_of(table["days"])), c(10, 20, 30))
  expect_message(effort_of(as.matrix(table["days"])), "reordered")
})

test_that("occasions that are really years are pointed out", {
  captures <- data.frame(animal = 1:12, occasion = 2001:2004, detector = "A")
  expect_cautioned(scr_data(captures, small_detectors(), "proximity"), "2000 occasions that caught")
})
