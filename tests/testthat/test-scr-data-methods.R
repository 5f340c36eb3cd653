test_that("summary and print count what was caught", {
  survey <- scr_data(cbind(small_captures(), count = c(1, 1, 3, 1)), small_detectors(), "count")
  expect_identical(unlist(summary(survey)[2:9]), c(
    detectors = 4, occasions = 3, effort = 12, animals = 2, detections = 6, recaptures = 4,
    moved = 1, lost = 0
  ))
  expect_output(print(survey), "2 animals, 6 detections, 4 recaptures.*set `occasions`")
})

test_that("as.data.frame lists effort by detector and occasion", {
  survey <- scr_data(small_captures(), small_detectors(), "count", effort = matrix(1:12, 4))
  effort <- as.data.frame(survey, what = "effort")
  expect_identical(effort$effort[effort$detector == "B" & effort$occasion == 3], 10)
  expect_identical(data.frame(survey), as.data.frame(survey))
  expect_refused(as.data.frame(survey, wht = "effort"), "mean `what`")
})

test_that("plots cover the detectors, and leave the layout and the seed alone", {
  withr::local_pdf(NULL)
  withr::local_seed(1)
  seed <- .Random.seed
  records <- rbind(cbind(small_captures(), session = "a"), list("NONE", 2, "0", "b"))
  survey <- scr_data(records, small_detectors(), "multi")
  expect_invisible(plot(survey))
  expect_identical(par("mfrow"), c(1L, 1L))
  plot(survey, sessions = "a", main = "Title")
  expect_true(all(par("usr") * c(-1, 1) > c(0, 100)))
  expect_identical(.Random.seed, seed)
  expect_refused(plot(survey, sessions = "c"), "`sessions` must be")
})
