small_check <- function() {
  gannet_check_backend("small", threads = 1, runs = 2, progress = FALSE)
}

test_that("without a GPU the check says why, and is not passed", {
  cuda <- gannet_backends()$cuda
  skip_if(cuda$usable, "a GPU or its emulation is usable")
  check <- small_check()
  expect_identical(check$outcome, "skipped")
  expect_identical(nrow(check$checks), 0L)
  expect_match(printed(check), paste("nothing was checked. Reason:", cuda$detail), fixed = TRUE)
})

test_that("every family agrees, and an emulation is given no speed", {
  cuda <- gannet_backends()$cuda
  skip_if_not(cuda$usable, "there is neither a GPU nor its emulation")
  withr::local_seed(1)
  state <- .Random.seed
  check <- expect_silent(small_check())
  expect_identical(.Random.seed, state)
  checks <- check$checks
  expect_setequal(checks$family, c("scr", "jsdm", "ssm"))
  expect_identical(check$outcome, if (cuda$emulated) "emulated" else "passed")
  expect_true(all(checks$difference < checks$tolerance))
  expect_true(all(checks$gpu_least <= checks$gpu_seconds & checks$gpu_seconds <= checks$gpu_most))
  expect_identical(is.na(checks$speed), rep(cuda$emulated, 15))
  expect_match(printed(check), if (cuda$emulated) "No GPU was checked" else "Passed")
})

test_that("the check notices a GPU that is wrong, gives NaN or fails, and does not time it", {
  skip_if_not(gannet_backends()$cuda$usable, "there is neither a GPU nor its emulation")
  spoil <- function(name, change) {
    local_wrapped(name, function(original) {
      function(specification, backend, ...) {
        if (backend$name == "cuda") change(original, specification, backend, ...) else
          original(specification, backend, ...)
      }
    }, parent.frame())
  }
  spoil("cpp_evaluate", function(original, specification, ...) {
    result <- original(specification, ...)
    result$gradient[1] <- if (is.null(specification$open)) NaN else result$gradient[1] + 1e-4
    result
  })
  spoil("cpp_jsdm_start", function(original, specification, backend, seed, ...) {
    original(specification, backend, seed + 1L, ...)
  })
  spoil("cpp_ssm_filter", function(...) stop("The GPU fell over."))
  check <- small_check()
  expect_identical(check$outcome, "failed")
  expect_identical(check$checks$agrees, rep(FALSE, 15))
  expect_equal(check$checks$difference[2:3], c(1e-4, 1e-4), tolerance = 1e-3)
  expect_true(all(is.na(check$checks[c("cpu_seconds", "gpu_seconds", "speed")])))
  expect_match(printed(check), "NO.*The GPU fell over. Failed: do not use this GPU")
})

test_that("a card's speed is the ratio of the two sides' median times", {
  clock <- c(2, 9, 1, 10, 30, 12) # the card's runs, and then the processor's
  local_wrapped("seconds_taken", function(original) {
    function(code) {
      on.exit(clock <<- clock[-1])
      clock[1]
    }
  })
  workload <- list(family = "scr", name = "sums", tolerance = 0, run = function(backend) 1:3)
  row <- race_backends(workload, list(), list(emulated = FALSE), 3, NULL)
  expect_equal(unlist(row[c("cpu_seconds", "gpu_least", "gpu_most", "speed")], use.names = FALSE),
               c(12, 1, 9, 6))
  check <- structure(list(outcome = "passed", device = "a card", threads = 2,
                          instruction_set = "avx2", checks = row), class = "gannet_backend_check")
  expect_match(printed(check), "scr: sums yes 0 12 2 6 Passed", fixed = TRUE)
})

test_that("the check's arguments are checked", {
  expect_refused(gannet_check_backend("huge"), "`size` must be")
  expect_refused(gannet_check_backend(runs = 0), "`runs` must be")
  expect_refused(gannet_check_backend(threads = -1), "`threads` must be")
})
