# Programs written against a release must keep working. tools/record-interface.R adds to the record.

test_that("every recorded name, argument, default, class and column is still there", {
  recorded <- read_interface(test_path("fixtures", "interface.txt"))
  expect_gt(length(recorded), 300)
  current <- public_interface(test_path("fixtures", "format-1"))
  # List here any default corrected since the last release, and give its upgrade step in NEWS.
  corrected <- character()
  expect_identical(broken_promises(recorded, current), corrected)
})

test_that("a removal or a new order breaks a promise, and an addition does not", {
  recorded <- argument_entries(function(a, b = 1, ..., c = 2) NULL, "f")
  broken <- function(f) broken_promises(recorded, argument_entries(f, "f"))
  expect_length(broken(function(a, b = 1, new = 0, ..., d = 3, c = 2) NULL), 0)
  expect_length(broken(function(b = 1, a, ..., c = 2) NULL), 2)
  expect_identical(broken(function(a, b = 2, ..., c = 2) NULL), "f takes in order: b = 1")
  expect_identical(broken(function(a, b = 1, ...) NULL), "f takes by name: c = 2")
  expect_length(broken_promises(recorded, list()), 3)
})

test_that("no export masks one of R's own packages, a peer's or the tidyverse's", {
  own <- setdiff(getNamespaceExports("gannet"), getNamespaceExports("generics"))
  others <- c("stats", "utils", "graphics", "grDevices", "methods", "tools", "posterior", "loo",
              "secr", "openCR", "Hmsc", "pomp", "dplyr", "ggplot2", "tidyr", "purrr", "readr",
              "stringr", "tibble", "forcats", "lubridate")
  expect_identical(intersect(own, ls(baseenv())), character())
  for (package in others[nzchar(vapply(others, function(name) system.file(package = name), ""))]) {
    # Read, and not loaded, which takes seconds.
    theirs <- parseNamespaceFile(package, dirname(system.file(package = package)))$exports
    expect_identical(intersect(own, theirs), character(), label = package)
  }
})

test_that("the families' verbs begin with the same arguments", {
  leading <- function(verb, family) {
    arguments <- names(formals(utils::getS3method(verb, paste0("gannet_", family))))
    arguments[seq_len(match("...", arguments))]
  }
  verbs <- c("summary", "coef", "vcov", "confint", "tidy", "glance", "predict", "plot", "simulate",
             "check_fit")
  for (family in c("jsdm", "ssm")) {
    expect_identical(leading("fit", paste0(family, "_model")), leading("fit", "scr_model"))
    for (verb in verbs) {
      expect_identical(leading(verb, paste0(family, "_fit")), leading(verb, "scr_fit"))
    }
  }
})

test_that("conditions have their documented classes", {
  classes <- function(code) class(tryCatch(code, condition = identity))
  expect_identical(classes(case_study_data("otter"))[1:2], c("gannet_error_input", "gannet_error"))
  expect_identical(classes(read_checkpoint(tempdir()))[1:3],
                   c("gannet_error_checkpoint", "gannet_error_input", "gannet_error"))
  expect_identical(classes(jsdm_model(cbind(a = 0:1, b = 0), ~1))[1:2],
                   c("gannet_warning_input", "gannet_warning"))
  expect_identical(classes(warn_of_workers("Lost."))[1:2],
                   c("gannet_warning_worker", "gannet_warning"))
})

for (family in c("closed", "open", "joint", "state-space")) {
  stored <- readRDS(test_path("fixtures", "format-1", paste0(family, ".rds")))
  posterior <- stored$posterior

  test_that(paste("the shared verbs mean the same:", family), {
    table <- tidy(posterior, conf.level = 0.8)
    draws <- unclass(posterior::as_draws_matrix(posterior))[, 1]
    expect_equal(unlist(table[1, 2:5]), ignore_attr = TRUE,
                 c(stats::median(draws), stats::sd(draws), stats::quantile(draws, c(0.1, 0.9))))
    expect_equal(coef(posterior)[[1]], table$estimate[1])
    expect_equal(c(confint(posterior, 1, 0.8)), c(table$conf.low[1], table$conf.high[1]))
    expect_refused(confint(posterior, 1000), "positions from 1 to")
    expect_identical(names(glance(posterior))[1:7],
                     c("method", "nobs", "sampler", "chains", "draws", "rhat", "ess"))
    expect_refused(predict(posterior, "link"), "name the argument: `type = \"link\"`")
    expect_refused(fitted(posterior), "predict")
    if (family == "joint") {
      expect_identical(is.na(as.matrix(residuals(posterior))), is.na(posterior$model$y))
    } else {
      expect_refused(residuals(posterior), "check_fit")
    }
    expect_refused(footprint(posterior, 230), "Name its argument")
    expect_refused(predict(stored$model), "not been fitted")
    expect_refused(update(stored$model, prior = list()), "mean `priors`")
  })

  test_that(paste("simulations without a seed move R's generator on:", family), {
    twice <- function() withr::with_seed(1, list(simulate(posterior), simulate(posterior)))
    both <- twice()
    expect_false(identical(both[[1]], both[[2]]))
    expect_identical(twice(), both)
  })
}
