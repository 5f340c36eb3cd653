# An invented file behind a file:// address, and an empty cache. The checksum is that of "abc" in
# the definition of MD5.
local_source <- function(content = "abc", env = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = env)
  cache <- withr::local_tempdir(.local_envir = env)
  withr::local_envvar(GANNET_DATA_DIR = NA, R_USER_CACHE_DIR = cache, .local_envir = env)
  withr::local_options(gannet.data_mirror = NULL, .local_envir = env)
  dir.create(file.path(folder, "study"))
  original <- file.path(folder, "study", "file")
  writeBin(charToRaw(content), original)
  list(path = "study/file", md5 = "900150983cd24fb0d6963f7d28e17f72", credit = "By somebody.",
       url = paste0("file://", original), original = original, folder = folder, cache = cache)
}

cached_files <- function(source) {
  list.files(source$cache, recursive = TRUE, all.files = TRUE, full.names = TRUE)
}

test_that("a download credits its authors, and is made only once", {
  source <- local_source()
  expect_message(path <- case_study_file(source, NULL), "By somebody")
  expect_identical(cached_files(source), path)
  unlink(source$original)
  expect_silent(again <- case_study_file(source, NULL))
  expect_identical(readChar(again, 10), "abc")
})

test_that("a damaged cache is replaced", {
  source <- local_source()
  path <- suppressMessages(case_study_file(source, NULL))
  writeLines("damaged", path)
  expect_message(case_study_file(source, NULL), "Downloaded")
  expect_identical(readChar(path, 10), "abc")
})

test_that("a partial or failed download leaves nothing, and gives the remedy", {
  source <- local_source("ab")
  expect_refused(case_study_file(source, NULL), "published checksum.*set `GANNET_DATA_DIR`")
  expect_length(cached_files(source), 0)
  unlink(source$original)
  expect_refused(case_study_file(source, NULL), "Could not download.*set `GANNET_DATA_DIR`")
  expect_length(cached_files(source), 0)
})

test_that("a cache that cannot be written gives the remedy", {
  source <- local_source()
  withr::local_envvar(R_USER_CACHE_DIR = source$original)
  expect_refused(case_study_file(source, NULL), "Could not download.*set `GANNET_DATA_DIR`")
})

test_that("a mirror takes the place of the address", {
  source <- local_source()
  source$url <- paste0(source$url, "-absent")
  withr::local_options(gannet.data_mirror = paste0("file://", source$folder, "/"))
  expect_identical(readChar(suppressMessages(case_study_file(source, NULL)), 10), "abc")
  unlink(cached_files(source))
  withr::local_options(gannet.data_mirror = 1)
  expect_refused(case_study_file(source, NULL), "`gannet.data_mirror` must be one string")
})

test_that("GANNET_DATA_DIR is read in place, and is checked too", {
  source <- local_source()
  withr::local_envvar(GANNET_DATA_DIR = source$folder)
  expect_identical(case_study_file(source, NULL), source$original)
  writeLines("changed", source$original)
  expect_refused(case_study_file(source, NULL), "published checksum.*unset `GANNET_DATA_DIR`")
  unlink(source$original)
  expect_refused(case_study_file(source, NULL), "does not exist.*unset `GANNET_DATA_DIR`")
  expect_length(cached_files(source), 0)
})

test_that("case_study_data() refuses an unknown study, and a file that is not the authors'", {
  source <- local_source()
  withr::local_envvar(GANNET_DATA_DIR = source$folder)
  expect_refused(case_study_data("dolphins"), "`name` must be \"dolphin\"")
  dir.create(file.path(source$folder, "dolphin"))
  save(source, file = file.path(source$folder, "dolphin", "SCR5.rdata"))
  expect_refused(case_study_data("dolphin"), "does not match the published checksum")
})
