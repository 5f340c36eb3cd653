density_traps <- function(usage = "", env = parent.frame()) {
  text_file(paste(c("A 0 0", "B 100 0", "C 0 100", "D 100 100"), usage), env = env)
}

test_that("DENSITY files give the same survey as data frames", {
  captures <- text_file(
    "# A comment", "1 b 3 D m # and another", "1\ta  2 B f", "", "1 a 1 A NA", "1 b 1 D m"
  )
  traps <- density_traps(c("111 / open 2", "011 /shut 3", "1 0 0 / open 4", "101/open 5"))
  survey <- read_scr(captures, traps, "multi", covariate_names = list(
    animals = "sex", detectors = c("cover", "height")
  ))
  expected <- scr_data(
    cbind(small_captures(), sex = c("m", "f", "f", "m")),
    cbind(small_detectors(), cover = c("open", "shut", "open", "open"), height = c(2, 3, 4, 5)),
    "multi", effort = rbind(c(1, 1, 1), c(0, 1, 1), c(1, 0, 0), c(1, 0, 1))
  )
  parts <- c("detectors", "effort", "animals", "captures")
  expect_identical(survey$sessions[[1]][parts], expected$sessions[[1]][parts])
})

test_that("a commented header names the covariates without upsetting the fixed order", {
  read <- function(...) as.data.frame(read_scr(text_file(...), density_traps(), "count"))
  expect_identical(read("# Session ID Occasion Detector Sex", "1 a 2 B f")$Sex, factor("f"))
  expect_identical(read("# Year ID Occasion Trap", "2020 a 2 B")$session, factor("2020"))
  expect_identical(read("# session animal id occasion trap", "1 a 2 B 7")$V1, 7)
  expect_identical(read("# session animal occasion trap count", "1 a 2 B 7")$count, 7L)
  expect_identical(read("1 a 2 100 0 f")$detector, "B")
  expect_identical(read("north a 2 B east")$V1, factor("east"))
  expect_refused(read("# occasion animal session trap", "2 a 1 B f"), "out of the fixed order")
})

test_that("effort is decided only where the files leave no doubt", {
  effort <- function(usage, occasion = 1, ...) {
    captures <- text_file(paste("1 a", occasion, "A"))
    read_scr(captures, density_traps(usage), "count", ...)$sessions[[1]]$effort[1, ]
  }
  expect_identical(effort(c("48", "10")), 48)
  expect_identical(effort(c("11", "1")), 11)
  expect_identical(effort("1.5 10"), c(1.5, 10))
  expect_identical(effort("1 0 1"), c(1, 0, 1))
  expect_identical(effort(c("11", "10"), occasion = 2), c(1, 1))
  expect_identical(effort(c("110", "011")), c(1, 1, 0))
  expect_refused(effort(c("11", "10")), "ambiguous.*line 1: \"11\".*effort = \"numeric\"")
  expect_identical(effort(c("11", "10"), effort = "numeric"), 11)
  expect_identical(effort(c("11", "10"), effort = "binary"), c(1, 1))
  expect_refused(effort("48", effort = "binary"), "0 or 1.*line 1")
  expect_refused(effort(c("1111", "111", "1111", "1111"), 3), "line 2: it has 3, where most have 4")
  expect_refused(effort(c("1111", "1121", "1111", "1111"), 3), "0 or 1.*line 2")
})

test_that("neither a covariate nor a gap is taken for effort", {
  read <- function(...) read_scr(text_file("1 a 1 A"), text_file(...), "count")$sessions[[1]]
  expect_refused(read("# trap x y height", "A 0 0 45", "B 90 0 7"), "\"height\".*effort or a cov")
  named <- read("# trap x y effort height", "A 0 0 3 45", "B 90 0 2 7")
  expect_identical(named$effort, cbind(c(3, 2)))
  expect_refused(read("A,0,0,2,,3", "B,90,0,,2,3"), "effort1.*line 2")
})

test_that("errors name the file and the line, counting comments and blank lines", {
  captures <- text_file("# notes", "", "1 a 1 A", "1 a 2 Z", "1 a 2 B")
  expect_refused(
    read_scr(captures, density_traps(), "count"),
    paste0(basename(captures), "', line 4: detector \"Z\"")
  )
  read <- function(...) read_scr(text_file(...), density_traps(c("11", "10")), "count")
  expect_refused(read("1 a 1 A", "1 a 2 B"), "zero effort.*line 2")
  expect_refused(read("1 a 1 A", "1 a 2"), "line 2: it has 3 of these 4")
  expect_refused(read("1 a 1 A", "1 a 2 A", "1 big cat 2 A"), "line 3: it has 5")
  expect_refused(read(character()), "holds no data")
  expect_refused(read_scr("absent.txt", density_traps(), "count"), "'absent.txt'")
  expect_refused(read_scr(captures, rep(density_traps(), 2), "count"), "never by position")
  expect_refused(read_scr(captures, captures, "count", noncapt = "0"), "mean `none`")
})

test_that("searches are read from DENSITY files", {
  outline <- text_file("p 0 0 11", "p 50 0 11", "p 50 50 11", "p 0 50 11")
  survey <- read_scr(text_file("1 a 2 10.5 20 f"), outline, "polygon")
  expect_identical(unlist(as.data.frame(survey)[c("x", "y")]), c(x = 10.5, y = 20))
  expect_identical(survey$sessions[[1]]$effort, matrix(1, 1, 2))
})

test_that("the leopard surveys read as their authors saved them", {
  survey <- leopard_survey()
  totals <- colSums(summary(survey)[c("detectors", "occasions", "animals", "detections")])
  expect_identical(totals, c(detectors = 1031, occasions = 27, animals = 425, detections = 1889))
  covariates <- read.csv(shared_data("leopard", "Session_covariates.csv"))
  expect_named(survey$sessions, covariates$SessionID)
  expect_identical(survey$session_covariates$log_PA, covariates$log_PA)
  files <- leopard_detector_files()
  expect_equal(c(survey$sessions$uMkhuze_2016$effort), read.table(files[["uMkhuze_2016"]])[[4]])
  expect_message(
    warnings <- capture_warnings(read_scr(shared_data("leopard", "ms.chcapt.txt"), files, "count")),
    "Atherstone_2016: ms.chtrapAtherstone_2016.txt"
  )
  expect_match(warnings, "none = \"9999\"")
  expect_length(warnings, 2)
})

test_that("the dunnart surveys keep their empty sessions", {
  table <- summary(dunnart_survey())
  expect_identical(colSums(table[c("animals", "detections")]), c(animals = 58, detections = 83))
  expect_identical(table$occasions[table$animals == 0], c(7, 3, 7))
  expect_identical(levels(table$site), c("campbells", "scrammy"))
})
