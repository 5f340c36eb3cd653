# Real surveys may not be shipped, so tests that need them look under GANNET_DATA_DIR.
shared_data <- function(...) {
  root <- Sys.getenv("GANNET_DATA_DIR")
  testthat::skip_if(!nzchar(root), "GANNET_DATA_DIR is not set, so the real surveys are absent")
  path <- file.path(root, ...)
  testthat::skip_if(!all(file.exists(path)), paste("GANNET_DATA_DIR has no", file.path(...)[1]))
  path
}

leopard_detector_files <- function() {
  files <- list.files(shared_data("leopard"), "^ms[.]chtrap", full.names = TRUE)
  stats::setNames(files, sub("^ms[.]chtrap(.*)[.]txt$", "\\1", basename(files)))
}

leopard_survey <- function() {
  survey <- suppressMessages(read_scr(
    shared_data("leopard", "ms.chcapt.txt"), leopard_detector_files(),
    detector = "count", none = "9999", covariate_names = list(animals = "sex"),
    session_covariates = shared_data("leopard", "Session_covariates.csv")
  ))
  survey$sessions <- lapply(survey$sessions, function(session) {
    session$animals$sex <- factor(session$animals$sex, 1:2, c("f", "m"))
    session
  })
  survey
}

dunnart_survey <- function() {
  # The authors' covariates have no session column, and follow this order.
  site <- rep(c("campbells", "scrammy"), each = 6)
  session <- paste0(site, c("five", "four", "seven", "six", "three", "two"))
  season <- utils::read.csv(shared_data("dunnart", "covariates.csv"))[[2]]
  files <- shared_data("dunnart", sprintf("trapfile_%s_MGA2020.txt", site))
  suppressMessages(read_scr(
    shared_data("dunnart", "captfile_zeros.txt"), stats::setNames(files, session),
    detector = "multi", session_covariates = data.frame(session, site, season)
  ))
}

# Four invented traps and four detections, small enough to check by eye.
small_detectors <- function() {
  data.frame(detector = c("A", "B", "C", "D"), x = c(0, 100, 0, 100), y = c(0, 0, 100, 100))
}

small_captures <- function() {
  data.frame(
    animal = c("b", "a", "a", "b"), occasion = c(3, 2, 1, 1), detector = c("D", "B", "A", "D")
  )
}

text_file <- function(..., env = parent.frame()) {
  path <- withr::local_tempfile(fileext = ".txt", .local_envir = env)
  writeLines(enc2utf8(as.character(c(...))), path, useBytes = TRUE)
  path
}

# Matches `pattern` whatever the width at which the message was wrapped.
expect_input_condition <- function(code, pattern, class) {
  condition <- testthat::expect_condition(code, class = class)
  testthat::expect_match(gsub("\\s+", " ", cli::ansi_strip(conditionMessage(condition))), pattern)
}

expect_refused <- function(code, pattern) {
  expect_input_condition(code, pattern, "gannet_error_input")
}

expect_cautioned <- function(code, pattern) {
  expect_input_condition(code, pattern, "gannet_warning_input")
}

secr_dataset <- function(name) {
  testthat::skip_if_not_installed("secr")
  getExportedValue("secr", name)
}

quietly <- function(code) {
  suppressMessages(code, "gannet_message")
}

first_session <- function(survey, part) {
  survey$sessions[[1]][[part]]
}

# A survey is the same wherever it was read from.
expect_same_survey <- function(actual, expected, ...) {
  plain <- function(survey) {
    survey$sessions <- lapply(survey$sessions, replace, c("source", "occasions_inferred"), NULL)
    survey
  }
  testthat::expect_equal(plain(actual), plain(expected), ...)
}

# The shipped survey as plain tables, with every detector in use throughout.
shipped_tables <- function() {
  survey <- shipped_survey()
  list(captures = as.data.frame(survey)[c("animal", "occasion", "detector")],
       detectors = as.data.frame(survey, what = "detectors")[c("detector", "x", "y")])
}

csv_file <- function(frame, ..., env = parent.frame()) {
  path <- withr::local_tempfile(fileext = ".csv", .local_envir = env)
  utils::write.csv(frame, path, row.names = FALSE, ...)
  path
}
