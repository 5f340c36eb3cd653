with_columns <- function(headers, ...) {
  detectors <- small_detectors()
  detectors[headers] <- 1
  scr_data(small_captures(), detectors, "count", ...)
}

with_animals <- function(animal, ...) {
  captures <- data.frame(animal, occasion = 1, detector = "A", ...)
  scr_data(captures, small_detectors(), "count")
}

test_that("columns that may be effort are not passed over in silence", {
  for (columns in list(
    c("week1", "week2"), c("01-Mar", "02-Mar"), c("Mar 1", "Mar 2"), c("2024-03-01", "2024-03-02"),
    c("X2024.03.01", "X2024.03.02")
  )) {
    expect_cautioned(with_columns(columns), paste0("taken as 1.*", columns[2]))
  }
  weeks <- paste0("week", 1:3)
  survey <- expect_silent(with_columns(weeks, columns = stats::setNames(weeks, rep("effort", 3))))
  expect_named(survey$sessions[[1]]$detectors, c("detector", "x", "y"))
  expect_silent(with_columns(weeks, varying_covariates = list(bait = weeks)))
  expect_silent(with_columns(c("pc1", "pc2", "pc3", "d1", "marsh1")))
})

test_that("breakdowns listed beside a deployment are pointed out", {
  photos <- data.frame(animal = "a", detector = "A", date = "2024-03-02")
  cameras <- cbind(small_detectors(), start = "2024-03-01", end = "2024-03-20")
  read <- function(...) scr_data(photos, cbind(cameras, ...), "count")
  expect_cautioned(read(Problem1_from = c("2024-03-05", NA)), "every day.*Problem1_from")
  expect_cautioned(read(trap_nights = 12), "every day.*trap_nights")
  expect_silent(read(Problem1_from = NA, height = 40))
})

test_that("ids that stand for no known animal are pointed out", {
  for (id in c("Unknown", "UNID", "no id", "?")) {
    expect_cautioned(with_animals(c("a", id, id)), "not identified.*row 2")
  }
  expect_silent(with_animals(c("unk1", "Unkas")))
})

test_that("an id that a spreadsheet respelt is pointed out, and kept apart", {
  for (id in c("7", "7.0", "'007")) {
    expect_cautioned(survey <- with_animals(c("007", id)), "zeros.*row 2.*elsewhere \"007\"")
    expect_setequal(survey$sessions[[1]]$animals$animal, c("007", id))
  }
  expect_silent(with_animals(c("7", "70", "0", "1.1", "1.10", "A07", "A7")))
  expect_refused(with_animals(c("a", "b"), session = c("01", "1")), "session labels.*row 2")
})

test_that("several species, or several UTM zones, are pointed out", {
  expect_cautioned(with_animals(c("a", "b"), Species = c("lion", "lynx")), "species.*row 2")
  expect_silent(with_animals(c("a", "b"), Species = c("lion", NA)))
  zoned <- function(zone) {
    scr_data(small_captures(), cbind(small_detectors(), UTM_zone = zone), "count")
  }
  expect_cautioned(zoned(c(35, 35, 36, 36)), "several zones.*row 3")
  expect_silent(zoned(35))
})
