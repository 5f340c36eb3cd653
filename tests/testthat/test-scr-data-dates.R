deployed <- function() {
  data.frame(
    station = c("A", "B", "B"), x = c(0, 500, 500), y = 0,
    start = as.Date(c("2024-02-25", "2024-02-27", "2024-03-08")),
    end = as.Date(c("2024-03-11", "2024-03-03", "2024-03-09"))
  )
}

photographed <- function(date = c("2024-03-02", "2024-03-03", "2024-03-11")) {
  data.frame(individual = "a", date = date, station = c("A", "B", "A"))
}

weekly <- function(photos, cameras = deployed(), ...) {
  scr_data(photos, cameras, "count", occasion_length = 7, ...)$sessions[[1]]
}

test_that("dates become occasions, and deployments become days of effort", {
  session <- weekly(photographed())
  # Weeks start on 25 February, 3 March and 10 March of a leap year.
  expect_identical(session$effort, rbind(c(7, 7, 2), c(5, 3, 0)))
  expect_identical(session$captures$occasion, 1:3)
  expect_identical(format(session$occasion_dates$end), c("2024-03-02", "2024-03-09", "2024-03-11"))
  effort <- function(...) scr_data(photographed(), deployed(), "count", ...)$sessions[[1]]$effort
  expect_identical(effort(occasion_length = Inf), cbind(c(16, 8)))
  expect_identical(which(effort()[2, ] == 1), c(3:8, 13:14))
  expect_identical(weekly(photographed(), deployed()[c(1:3, 2), ])$effort, session$effort)
})

test_that("every common way to write a date gives the same survey", {
  days <- as.Date(c("2024-03-02", "2024-03-03", "2024-03-11"))
  day <- c(2, 3, 11)
  expected <- weekly(photographed())
  for (date in list(
    days, as.POSIXct(paste(days, "23:59"), tz = "Pacific/Auckland"),
    paste0(days, "T23:30:00-05:00"), format(days, "%Y/%m/%d"),
    format(days, "%Y%m%d"), format(days, "%Y:%m:%d 01:02:03"),
    paste(day, "Mar 2024"), paste0(day, "-MAR-24"), paste0("March ", day, ", 2024 9:05 PM"),
    45351.75 + day
  )) {
    expect_identical(weekly(photographed(date)), expected)
  }
  expect_identical(weekly(photographed(format(days, "%d.%m.%Y")), date_order = "dmy"), expected)
  expect_identical(weekly(photographed(format(days, "%m/%d/%y")), date_order = "mdy"), expected)
  cameras <- transform(deployed(), start = format(start, "%d/%m/%Y"), end = format(end, "%d/%m/%Y"))
  expect_identical(weekly(photographed(), cameras), expected)
})

test_that("dates that are ambiguous, impossible or outside a deployment are refused", {
  expect_refused(
    weekly(photographed(c("02/03/2024", "03/03/2024", "11/03/2024"))),
    "row 1: \"02/03/2024\" could be 2024-03-02 or 2024-02-03.*date_order"
  )
  expect_refused(weekly(photographed(c("2024-03-02", "2024-02-30", NA))), "row 2.*row 3: date")
  expect_refused(weekly(photographed(c("25/02/2024", "02/27/2024", "26/02/2024"))), "row 2")
  expect_refused(weekly(photographed(rep("2024-03-05", 3))), "not deployed.*row 2")
  expect_refused(weekly(photographed(), transform(deployed(), end = start - 1)), "end before")
  expect_refused(weekly(photographed(), transform(deployed(), x = 1:3 * 100)), "same place.*row 3")
  expect_refused(weekly(photographed(), deployed()[1:3]), "no column for the start")
  expect_refused(weekly(cbind(photographed(), session = 1:3)), "must name its session")
  expect_refused(weekly(photographed(), occasions = 3), "`occasions` is not used")
})

test_that("each session counts occasions from its own start", {
  cameras <- cbind(deployed(), session = c("early", "early", "late"))
  photos <- data.frame(
    animal = "a", date = c("2024-03-02", "2024-03-09"), station = "B", session = c("early", "late")
  )
  expect_identical(as.data.frame(scr_data(photos, cameras, "count"))$occasion, c(7L, 2L))
})
