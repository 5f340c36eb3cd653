years <- list("2020" = cbind(small_captures(), sex = c("m", "f", "f", "m")),
              "2021" = data.frame(animal = c("c", "a"), occasion = 1:2, detector = "C",
                                  sex = c("d", "f")))
labelled <- Map(cbind, session = names(years), years)
expected <- scr_data(do.call(rbind, labelled), small_detectors(), "count")

test_that("several tables of captures are one survey", {
  expect_same_survey(scr_data(unname(labelled), small_detectors(), "count"), expected)
  expect_same_survey(scr_data(years, small_detectors(), "count"), expected)
  files <- c(csv_file(labelled[[1]]),
             text_file("#session id occasion trap Sex", "2021 c 1 C d", "2021 a 2 C f"))
  traps <- csv_file(small_detectors())
  expect_same_survey(expect_silent(read_scr(files, traps, "count")), expected)
  expect_same_survey(read_scr(sapply(files, identity), traps, "count"), expected)
  expect_named(read_scr(c(wet = files[1], dry = files[2]), traps, "count")$sessions,
               c("dry", "wet"))
  files[2] <- text_file("2021 c 1 C", "2021 a 2 Z")
  expect_refused(read_scr(files, traps, "count"), paste0(basename(files[2]), "', line 2"))
})

test_that("tables that may or may not be one session are not merged in silence", {
  read <- function(captures) scr_data(captures, small_detectors(), "count")
  expect_refused(read(unname(years)), "not clear whether")
  expect_cautioned(read(lapply(unname(years), cbind, session = 1)), "pooled")
  expect_refused(read(unname(labelled[c(1, 1)])), "repeats the records")
  expect_refused(read(list(labelled[[1]], years[[2]])), "has none")
  halves <- unname(split(years[[1]], years[[1]]$occasion > 1))
  expect_same_survey(expect_silent(read(halves)), read(years[[1]]))
  expect_identical(summary(read(stats::setNames(years, c("a", "a"))))$detections, 6)
})

test_that("unnamed detectors find their sessions where something settles it", {
  grids <- list(small_detectors(), transform(small_detectors(), x = x + 1000))
  east_of <- function(survey) unname(vapply(survey$sessions, function(s) s$detectors$x[1], 0))
  expect_told(survey <- scr_data(unname(rev(labelled)), grids, "count"), "order of `captures`")
  expect_identical(east_of(survey), c(1000, 0))
  folder <- withr::local_tempdir()
  paths <- file.path(folder, c("traps_2021.csv", "traps2020.csv"))
  Map(utils::write.csv, grids, paths, row.names = FALSE)
  all <- do.call(rbind, labelled)
  expect_told(survey <- read_scr(csv_file(all), paths, "count"), "file names")
  expect_identical(east_of(survey), c(1000, 0))
  expect_refused(scr_data(all, grids, "count"), "never by position")
  expect_told(survey <- scr_data(transform(all, session = 2022 - as.numeric(session)), grids,
                                 "count"), "by number")
  expect_identical(east_of(survey), c(0, 1000))
  expect_told(survey <- scr_data(all, list(grids[[1]][3, ], grids[[2]][-3, ]), "count"),
              "ids of their")
  expect_identical(east_of(survey), c(1000, 0))
})
