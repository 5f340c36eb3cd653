# The examples of every format version, which tools/make-stored.R wrote. None is ever replaced.

local_quiet_results()

stored_files <- Sys.glob(test_path("fixtures", "format-*", "*.rds"))

test_that("every format version has an example of every family", {
  wanted <- outer(paste0("format-", seq_len(format_version)),
                  paste0(c("closed", "open", "joint", "state-space"), ".rds"), file.path)
  expect_true(all(file.exists(test_path("fixtures", wanted))))
})

# A likelihood that is simulated has a standard error.
expect_same_maximum <- function(model, estimate) {
  value <- log_likelihood(model, coef(estimate))
  testthat::expect_lt(abs(c(value) - c(logLik(estimate))),
                      1e-5 * abs(c(value)) + 6 * max(attr(value, "se"), 0))
}

for (file in stored_files) {
  label <- file.path(basename(dirname(file)), basename(file))
  stored <- readRDS(file)
  refit <- function(model = stored$model, ...) {
    arguments <- utils::modifyList(stored$arguments, list(backend = test_backend(), ...))
    suppressWarnings(do.call(function(...) fit(model, ...), arguments), "gannet_warning_fit")
  }
  # Those that the sampler made, and not those drawn from them afterwards.
  sampled <- function(fit) unclass(posterior::as_draws_array(fit))[, , 1]

  test_that(paste("stored fits open and work:", label), {
    expect_equal(coef(stored$posterior), stored$coefficients)
    for (result in Filter(Negate(is.null), stored[c("posterior", "estimate")])) {
      expect_output(print(summary(result)))
      expect_gt(nrow(tidy(result)), 0)
      expect_gt(nrow(predict(result)), 0)
      expect_length(simulate(result, nsim = 1, seed = 1), 1)
    }
    if (!is.null(stored$estimate)) {
      expect_same_maximum(stored$model, stored$estimate)
    }
  })

  test_that(paste("a stored model is fitted, and its checkpoint goes on:", label), {
    expect_output(print(stored$model))
    expect_identical(dim(sampled(refit(draws = 4))), c(4L, 2L))
    path <- withr::local_tempfile()
    writeBin(stored$checkpoint, path)
    longer <- refit(draws = 15, checkpoint = path)
    expect_gt(longer$resumed_at, 10)
    expect_identical(c(sampled(longer)[1:10, ]), c(sampled(stored$posterior)))
    expect_true(all(is.finite(sampled(longer)[11:15, ])))
  })

  if (inherits(stored$model, "gannet_scr_model")) {
    test_that(paste("stored tables are ignored, and a model built again goes on too:", label), {
      spoilt <- replace(stored$model, "parts", list("tables of another layout"))
      expect_same_maximum(spoilt, stored$estimate)
      rebuilt <- update(stored$model)
      for (models in list(list(stored$model, rebuilt), list(rebuilt, stored$model))) {
        path <- withr::local_tempfile()
        writeBin(stored$checkpoint, path)
        first <- refit(models[[1]], draws = 12, checkpoint = path)
        second <- refit(models[[2]], draws = 14, checkpoint = path)
        expect_identical(second$resumed_at, first$resumed_at + 2)
        expect_identical(c(sampled(second)[1:10, ]), c(sampled(stored$posterior)))
        expect_false("parts" %in% c(names(first$model), names(second$model)))
      }
    })
  }

  test_that(paste("a newer model or fit is refused:", label), {
    newer <- function(x) replace(x, "format_version", format_version + 1L)
    expect_refused(refit(newer(stored$model)), "format version.*Update gannet")
    for (verb in list(print, summary, coef, predict, simulate, check_fit, posterior::as_draws)) {
      expect_refused(verb(newer(stored$posterior)), "format version.*Update gannet")
    }
  })
}

test_that("a state-space checkpoint of 1.0.0 goes on with its model written another way", {
  stored <- readRDS(test_path("fixtures", "format-1", "state-space.rds"))
  resume <- function(process) {
    path <- withr::local_tempfile()
    writeBin(stored$checkpoint, path)
    model <- update(stored$model, process = process)
    suppressWarnings(do.call(fit, c(list(model, draws = 12, checkpoint = path), stored$arguments)))
  }
  longer <- resume(quote(n ~ dpois(sum(c(phi * n, 3)))))
  expect_identical(c(longer$draws[1:10, , ]), c(stored$posterior$draws))
  expect_refused(resume(quote(n ~ dpois(phi * n + 3.01))), "belongs to another model")
})
