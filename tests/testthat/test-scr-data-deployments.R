stations <- data.frame(
  Station = c("P", "Q"), utm_x = c(500000, 501000), utm_y = 6000000, Setup_date = "2021-03-01",
  Retrieval_date = "2021-03-20", Problem1_from = c("", "2021-03-11"),
  Problem1_to = c("", "2021-03-20")
)
when <- as.POSIXct("2021-03-02 22:00", tz = "UTC") + 86400 * c(0, 2, 5)
records <- data.frame(
  Station = c("P", "Q", "P"), Species = "PBE", Individual = "u1", DateTimeOriginal = when,
  Date = as.Date(when), Time = "22:00:00", delta.time.secs = c(0, 0, 432000),
  FileName = paste0(1:3, ".jpg"),
  Directory = c("/p", "/q", "/p"), Camera = c("left", "left", "right")
)
operation <- matrix(1, 2, 20, dimnames = list(c("P", "Q"), format(as.Date("2021-03-01") + 0:19)))
operation[2, 11:20] <- 0

test_that("camtrapR's tables are read quietly, with their problems off the effort", {
  survey <- expect_silent(scr_data(records, stations, "count"))
  expect_identical(first_session(survey, "effort"), unname(operation))
  expect_named(first_session(survey, "detectors"), c("detector", "x", "y"))
  expect_named(first_session(survey, "animals"), c("animal", "Species"))
  expect_same_survey(expect_silent(read_scr(csv_file(records), csv_file(stations), "count")),
                     survey)
  stations[c("Problem2_from", "Problem2_to")] <- list(c("2021-03-18", "2021-03-09"),
                                                      c("2021-03-19", "2021-03-12"))
  expect_identical(rowSums(first_session(scr_data(records, stations, "count"), "effort")), c(18, 8))
})

test_that("a station works while any of its cameras does", {
  pairs <- cbind(stations[c(1, 2, 2), ], Camera = c("left", "left", "right"))
  pairs$Problem1_from[3] <- "2021-03-16"
  survey <- expect_silent(scr_data(records, pairs, "count"))
  expect_identical(rowSums(first_session(survey, "effort")), c(20, 15))
})

test_that("a record may fall on the first day of a problem, but not within it", {
  stations$Problem1_from[2] <- "2021-03-04"
  expect_identical(rowSums(first_session(scr_data(records, stations, "count"), "effort")), c(20, 4))
  stations$Problem1_from[2] <- "2021-03-03"
  expect_refused(scr_data(records, stations, "count"), "not deployed.*row 2")
  stations$Problem1_to[2] <- NA
  expect_refused(scr_data(records, stations, "count"), "Problem1_to must be a period.*row 2")
})

test_that("an operation matrix gives the effort of dated records", {
  expected <- scr_data(records, stations, "count", occasion_length = 7)
  read <- function(effort) scr_data(records, stations[1:3], "count", effort, occasion_length = 7)
  path <- withr::local_tempfile()
  utils::write.csv(replace(operation, operation == 0, NA), path)
  for (effort in list(operation, operation[2:1, 20:1], path, utils::read.csv(path), t(operation))) {
    expect_same_survey(read(effort), expected)
  }
  operation[, 1] <- 0.5
  expect_identical(first_session(read(operation), "effort")[, 1], c(6.5, 6.5))
  expect_refused(read(unname(operation)), "named by its date")
  expect_refused(read(`rownames<-`(operation, c("P__CAM_1", "Q__CAM_1"))), "byCamera")
})

test_that("days that begin at noon take the morning's records from the day before", {
  colnames(operation) <- paste0(colnames(operation), "+12h")
  records$DateTimeOriginal[3] <- records$DateTimeOriginal[3] + 4 * 3600
  survey <- scr_data(records, stations[1:3], "count", operation)
  expect_identical(as.data.frame(survey)$occasion, c(2L, 4L, 7L))
  turned <- t(replace(operation, is.na(operation), 0))
  expect_same_survey(scr_data(records, stations[1:3], "count", turned), survey)
  expect_refused(scr_data(records[c(1, 3, 5)], stations[1:3], "count", operation), "no time of day")
})

test_that("effort that settles the sessions of records is read once", {
  effort <- lapply(c(a = "2021-03-01", b = "2022-03-01"), function(first) {
    data.frame(detector = stations$Station, date = as.Date(first) + 0:1, effort = 1)
  })
  seen <- data.frame(Station = stations$Station[1], Individual = "u1",
                     date = c("2021-03-01", "2022-03-01"))
  told <- capture_messages(survey <- scr_data(seen, stations[1:3], "count", effort))
  expect_length(grep("Effort is 0 wherever", told), 2)
  expect_identical(summary(survey)$detections, c(1, 1))
})

test_that("dates settle the session of records, or of deployments", {
  later <- transform(stations[1:5], Setup_date = "2022-03-01", Retrieval_date = "2022-03-10")
  both <- cbind(rbind(stations[1:5], later), session = rep(2021:2022, each = 2))
  seen <- data.frame(Station = "P", Individual = "u1", date = c("2021-03-02", "2022-03-05"),
                     session = 2021:2022)
  expected <- scr_data(seen, both, "count")
  expect_identical(summary(expected)$effort, c(40, 20))
  expect_same_survey(scr_data(seen[1:3], both, "count"), expected)
  expect_same_survey(scr_data(seen, both[1:5], "count"), expected)
  days <- as.Date(c("2021-03-01", "2022-03-01"))[rep(1:2, c(20, 10))] + c(0:19, 0:9)
  matrix <- rbind(rep(c(1, NA), c(20, 10)), rep(c(NA, 1), c(20, 10)))[c(1, 1, 2, 2), ]
  dimnames(matrix) <- list(paste0(both$Station, "__SESS_", both$session), format(days))
  expect_same_survey(scr_data(seen[1:3], stations[1:3], "count", matrix), expected)
  expect_refused(scr_data(transform(seen[1:3], date = "2021-08-01"), both, "count"), "no session")
  both$Retrieval_date[1] <- "2022-03-06"
  expect_refused(scr_data(seen[1:3], both, "count"), "row 2.*several")
  expect_refused(scr_data(seen, both[1:5], "count"), "must name its session")
})
