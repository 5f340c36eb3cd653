test_that("the backends say what is built, and which one \"auto\" takes", {
  withr::local_options(gannet.threads = 1)
  backends <- gannet_backends()
  cuda <- backends$cuda
  expect_identical(backends$auto, if (cuda$usable && !cuda$emulated) "cuda" else "cpu")
  expect_match(printed(backends), sprintf("^cpu: 1 thread; instruction sets %s.* cuda: .* uses .%s",
                                          backends$instruction_sets[1], backends$auto))
})

test_that("asking for a GPU that is not usable says why, and what to do", {
  cuda <- gannet_backends()$cuda
  skip_if(cuda$usable, "a GPU or its emulation is usable")
  expect_gt(nchar(cuda$detail), 10)
  error <- expect_error(fit(study("plain")$model, backend = "cuda"), class = "gannet_error_input")
  text <- gsub("\\s+", " ", conditionMessage(error))
  expect_match(text, cuda$detail, fixed = TRUE)
  expect_match(text, "backend = \"cpu\"", fixed = TRUE)
})

test_that("the options choose the instruction set, and limit memory", {
  model <- study("plain")$model
  narrowest <- rev(gannet_backends()$instruction_sets)[1]
  withr::local_options(gannet.instruction_set = narrowest)
  estimate <- fit(model, method = "ml", backend = "cpu", threads = 1, progress = FALSE)
  expect_match(printed(estimate), sprintf("on cpu (%s, 1 thread)", narrowest), fixed = TRUE)
  withr::local_options(gannet.memory_limit = 1e6)
  expect_refused(quick_fit(model, "posterior", draws = 1e5), "limit is 1 MB.*gannet.memory_limit")
})

test_that("a bad backend or option is named", {
  model <- study("plain")$model
  expect_refused(fit(model, backend = "gpu"), "`backend` must be")
  expect_refused(fit(model, threads = 0), "`threads` must be")
  refused_with <- function(...) {
    withr::with_options(list(...), expect_refused(gannet_backends(), ...names()))
  }
  refused_with(gannet.instruction_set = "sse9")
  refused_with(gannet.memory_limit = "8GB")
  refused_with(gannet.threads = 0)
  refused_with(gannet.backend = "gpu")
  for (speed in list("fast", -1, NA_real_, c(2, 3), c(open = 2), numeric())) {
    refused_with(gannet.gpu_speed = speed)
  }
})
