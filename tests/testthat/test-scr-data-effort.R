effort <- matrix(c(1, 1, 0, 2, 0, 3, 1, 1, 1, 0, 0, 4), 4)

with_detector_columns <- function(..., arguments = list()) {
  detectors <- data.frame(small_detectors(), ..., check.names = FALSE)
  do.call(scr_data, c(list(small_captures(), detectors, "count"), arguments))
}

effort_of <- function(given, detectors = small_detectors(), captures = small_captures()) {
  first_session(read_scr(csv_file(captures), csv_file(detectors), "count", effort = given),
                "effort")
}

test_that("columns after a slash are covariates, by occasion if they are numbered", {
  survey <- expect_silent(with_detector_columns(
    sep = "/", day.1 = 30, day.2 = 90, day.3 = 180, day.4 = 300, cover = 1:4
  ))
  expect_identical(first_session(survey, "effort"), matrix(1, 4, 4))
  expect_identical(first_session(survey, "varying_covariates"),
                   list(day = matrix(c(30, 90, 180, 300), 4, 4, byrow = TRUE)))
  expect_named(first_session(survey, "detectors"), c("detector", "x", "y", "cover"))
  expect_refused(with_detector_columns(effort = effort, sep = "/", day.1 = 1, day.2 = 2),
                 "day.1 to day.2")
})

test_that("columns before a slash are effort, whatever they are called", {
  expect_told(survey <- with_detector_columns(V = effort, s = "/", nights = 5), "as effort.*V.1")
  expect_identical(first_session(survey, "effort"), effort)
  survey <- with_detector_columns(usage = apply(effort, 1, paste, collapse = " "), trap = "/rub",
                                  arguments = list(columns = c(detector = "detector")))
  expect_identical(first_session(survey, "effort"), effort)
  expect_identical(as.character(first_session(survey, "detectors")$trap), rep("rub", 4))
})

test_that("effort by another name is reported, and any argument beats the guess", {
  days <- stats::setNames(as.data.frame(effort), paste0("day.", 1:3))
  expect_told(survey <- with_detector_columns(days), "as effort.*day.1")
  expect_identical(first_session(survey, "effort"), effort)
  for (arguments in list(list(varying_covariates = list(day = names(days))),
                         list(columns = c(effort = NA)), list(effort = matrix(1, 4, 3)))) {
    survey <- expect_silent(with_detector_columns(days, arguments = arguments))
    expect_identical(first_session(survey, "effort"), matrix(1, 4, 3))
  }
  expect_cautioned(survey <- with_detector_columns(day1 = 30, day2 = 90, day3 = 180), "taken as 1")
  expect_identical(first_session(survey, "effort"), matrix(1, 4, 3))
  expect_cautioned(with_detector_columns(days = 7, arguments = list(occasions = 3)), "taken as 1")
  expect_told(survey <- with_detector_columns(X1 = 1, X2 = 1, X3 = c(0, 1, 1, 1)), "as effort")
  expect_identical(sum(first_session(survey, "effort")), 11)
})

test_that("effort may be in a file of its own, in any usual layout", {
  id <- small_detectors()$detector
  rows <- function(separator, ...) apply(cbind(...), 1, paste, collapse = separator)
  named <- `dimnames<-`(effort, list(id, paste0("occ", 1:3)))
  written <- function(write, x) {
    path <- withr::local_tempfile(.local_envir = parent.frame())
    write(x, path)
    path
  }
  long <- data.frame(trap = id, occasion = rep(1:3, each = 4), effort = c(effort))
  for (given in list(
    text_file(rows("\t", effort)), text_file("# nights", rows(" ", effort)),
    text_file(rev(rows(",", id, effort))), text_file("Station;1;2;3", rev(rows(";", id, effort))),
    text_file("board,a,b,c", rev(rows(",", id, effort))), written(utils::write.csv, effort),
    written(utils::write.csv, named[4:1, ]), written(utils::write.table, named[4:1, ]),
    written(utils::write.csv, t(named)), csv_file(long), long, effort, as.data.frame(effort),
    data.frame(X = rev(id), effort[4:1, ]), cbind(small_detectors(), effort)
  )) {
    expect_identical(effort_of(given), effort)
  }
  for (given in list(cbind(named, Total = rowSums(named))[, 4:1],
                     text_file("Nights,,,,", "trap,o1,o2,o3,Remarks",
                               rows(",", id, effort, "ok")))) {
    expect_told(expect_identical(effort_of(given), effort), "not an occasion")
  }
  expect_told(expect_identical(effort_of(long[long$effort > 0, ]), effort), "0 wherever")
  expect_identical(effort_of(text_file("A 101", "B 110", "C 010", "D 111")), 1 * (effort > 0))
})

test_that("a column of numeric ids is never an occasion", {
  detectors <- transform(small_detectors(), detector = c(11, 12, 13, 14))
  captures <- transform(small_captures(), detector = c(14, 12, 11, 14))
  lines <- function(id) {
    text_file(apply(cbind(id, effort[4:1, ]), 1, paste, collapse = " "), env = parent.frame())
  }
  expect_identical(effort_of(lines(14:11), detectors, captures), effort)
  expect_identical(effort_of(data.frame(V1 = 14:11, effort[4:1, ]), detectors, captures), effort)
  expect_refused(effort_of(lines(c(14:12, 99)), detectors, captures),
                 "no row named for detector \"11\"")
})

test_that("a bad file of effort is refused by its line", {
  expect_refused(effort_of(text_file("1 1 1", "1 1 1", "1 1", "1 1 1")), "line 3")
  expect_refused(effort_of(text_file("1 1 1", "1 1 1", "1 x 1", "1 1 1")), "line 3")
  expect_refused(effort_of(text_file("1 1 1", "1 1 1")), "each of the 4 detectors")
  expect_refused(effort_of(text_file()), "holds no data")
  expect_refused(effort_of("binry"), "mean \"binary\"")
  expect_refused(effort_of("absent.csv"), "'absent.csv'")
})

test_that("captures at a detector with no effort are dropped only on request", {
  effort[2, 2] <- 0
  read <- function(...) scr_data(small_captures(), small_detectors(), "count", effort, ...)
  expect_refused(read(), "zero effort.*drop_inactive")
  expect_told(survey <- read(drop_inactive = TRUE), "Left out 1 capture.*row 2")
  expect_identical(as.data.frame(survey)$detector, c("A", "D", "D"))
})
