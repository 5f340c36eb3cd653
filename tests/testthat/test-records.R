test_that("a record holds exactly its fields, each of its kind", {
  fields <- c(size = "numeric", table = "data.frame|matrix", note = "character?")
  good <- list(size = 1L, table = diag(2))
  expect_identical(checked_record(good, fields, "thing"), structure(good, class = "thing"))
  expect_error(checked_record(good[1], fields), "fields: table")
  expect_error(checked_record(c(good, note = 1), fields), "fields: note")
  expect_error(checked_record(c(good, colour = "red"), fields), "fields: colour")
})
