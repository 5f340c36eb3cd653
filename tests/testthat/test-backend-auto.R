# The backend that a call's first choice gives. The call goes no further.
first_choice <- function(code) {
  local_wrapped("choose_backend", function(original) {
    function(backend, ...) {
      chosen <- original(backend, ...)
      if (backend == "auto") rlang::signal("", "chosen", name = chosen$name)
      chosen
    }
  })
  tryCatch(code, chosen = function(condition) condition$name)
}

test_that("small work of every verb stays on the processor, and never starts CUDA", {
  card <- local_card()
  closed <- run_model("closed")
  series <- run_model("series")
  estimate <- fit(closed, method = "ml", progress = FALSE)
  expect_identical(estimate$backend, "cpu")
  choices <- c(
    first_choice(fit(closed)), first_choice(fit(run_model("open"))),
    first_choice(fit(run_model("joint"))), first_choice(fit(series)),
    first_choice(log_likelihood(closed, closed$start)),
    first_choice(log_likelihood(series, coef(unbroken_run("state-space, by a walk")))),
    first_choice(model_set(closed, estimate)),
    first_choice(simulate(estimate, nsim = 2, seed = 1, refit = TRUE)),
    first_choice(cross_validate(unbroken_run("joint")))
  )
  expect_identical(choices, rep("cpu", 9))
  if (test_backend() == "cpu") expect_identical(card$asked, 0)
})

test_that("large work of every family is tried on a card, unless an option says not to", {
  large <- simulated_scr_model(32, 1)
  many <- matrix(large$start, 5000, 3, TRUE, list(NULL, names(large$start)))
  y <- matrix(c(TRUE, FALSE, FALSE), 20000, 150, dimnames = list(NULL, paste0("s", 1:150)))
  community <- jsdm_model(y, ~x, data.frame(x = sin(1:20000)))
  series <- run_model("series")
  choices <- function() {
    suppressMessages(c(
      first_choice(fit(large)), first_choice(log_likelihood(large, many)),
      first_choice(fit(community)), first_choice(fit(series, particles = 1e5)),
      first_choice(log_likelihood(series, coef(series), particles = 1e8))
    ))
  }
  withr::local_options(gannet.threads = 1)
  local_card()
  local_wrapped("card_verdict", function(original) {
    function(...) list(agrees = TRUE, speed = 5, is_taken = TRUE)
  })
  expect_identical(choices(), rep("cuda", 5))
  expect_identical(first_choice(log_likelihood(large, many[1:5, ])), "cpu")
  withr::with_options(list(gannet.gpu_speed = c(scr = 1, ssm = 0.5)), {
    expect_identical(choices(), c("cpu", "cpu", "cuda", "cpu", "cpu"))
  })
  withr::with_options(list(gannet.backend = "cpu"), expect_identical(choices(), rep("cpu", 5)))
  local_card(usable = FALSE)
  expect_message(first_choice(fit(community)), "could not be tried: pretended card")
  expect_identical(choices(), rep("cpu", 5))
})

test_that("a quick card is taken, and one that is slow, wrong or failing gives the CPU's fit", {
  cards <- list(
    "Using the GPU.* 5 times the speed of 1 thread.*can change with `threads`" = list(),
    "Using the CPU.* 0.5 times the speed of 1 thread" = list(speed = 0.5),
    "Using the CPU.*gave other results" = list(is_wrong = TRUE),
    "Using the CPU.*could not be tried: The mock failed" = list(calls_left = 0)
  )
  for (case in card_cases) {
    wanted <- short_run(case, "cpu")
    for (said in names(cards)) local({
      list2env(cards[[said]], local_mock_card())
      made <- with_said(short_run(case))
      expect_length(made$said, 1)
      expect_match(made$said, said)
      expect_identical(made$value$backend, if (length(cards[[said]]) == 0) "cuda" else "cpu")
      expect_same_run(made$value, wanted)
    })
  }
})

closed_choice <- function(threads = 1, points = 100) {
  choose_backend("auto", threads, work = scr_work(run_model("closed"), points))$name
}

test_that("a card that is wrong only on the simulated models is not taken", {
  card <- local_mock_card()
  local_wrapped("family_verdict", function(original) {
    function(...) {
      card$is_wrong <- TRUE
      original(...)
    }
  })
  expect_message(expect_identical(closed_choice(), "cpu"), "gave other results")
})

test_that("a trial is remembered by card, driver, version and threads, and told once", {
  card <- local_mock_card()
  withr::local_envvar("_R_CHECK_PACKAGE_NAME_" = NA)
  is_tried <- function(...) {
    before <- card$calls
    expect_identical(suppressMessages(closed_choice(...)), "cuda")
    card$calls > before
  }
  expect_true(is_tried())
  expect_silent(closed_choice())
  forget_trials()
  expect_message(closed_choice(), "Using the GPU")
  expect_false(is_tried())
  expect_identical(gannet_backends()$trials$speed, c(5, NA))
  if (cpp_cpu_status(2L)$threads == 2) expect_true(is_tried(threads = 2))
  for (part in c("detail", "driver")) {
    card[[part]] <- "another"
    expect_true(is_tried())
  }
  path <- gannet_backends()$trials_file
  spoils <- list(function(lines) sub(getNamespaceVersion("gannet"), "0.1", lines, fixed = TRUE),
                 function(lines) substr(lines, 1, 30), function(lines) character())
  for (spoil in spoils) {
    writeLines(spoil(readLines(path)), path)
    forget_trials()
    expect_true(is_tried())
  }
})

test_that("a failed trial is not remembered, and nothing is written where it may not be", {
  card <- local_mock_card()
  withr::local_envvar("_R_CHECK_PACKAGE_NAME_" = "gannet")
  card$calls_left <- 0
  expect_identical(suppressMessages(closed_choice()), "cpu")
  card$calls_left <- Inf
  expect_identical(suppressMessages(closed_choice()), "cuda")
  expect_length(list.files(Sys.getenv("R_USER_CACHE_DIR"), recursive = TRUE), 0)
  forget_trials()
  withr::local_envvar("_R_CHECK_PACKAGE_NAME_" = NA,
                      R_USER_CACHE_DIR = withr::local_tempfile(lines = "not a folder"))
  expect_no_warning(expect_identical(suppressMessages(closed_choice()), "cuda"))
})

test_that("a speed that the user gives replaces the timing, but not the comparison", {
  withr::local_options(gannet.gpu_speed = c(scr = 3))
  card <- local_mock_card(speed = 0.5)
  expect_identical(suppressMessages(closed_choice()), "cuda")
  list2env(list(detail = "another", is_wrong = TRUE), card)
  expect_identical(suppressMessages(closed_choice()), "cpu")
})

test_that("a resumed fit keeps its backend, whichever is now quicker", {
  for (speeds in list(c(5, 0.5), c(0.5, 5))) local({
    path <- withr::local_tempfile()
    run <- function(speed, draws) {
      local_mock_card(speed)
      with_said(short_run("joint", draws = draws, checkpoint = path))
    }
    first <- run(speeds[1], 10)$value
    later <- run(speeds[2], 20)
    expect_identical(first$backend, if (speeds[1] > 1) "cuda" else "cpu")
    expect_identical(later$value$backend, first$backend)
    expect_null(later$value$hardware$backends)
    expect_match(later$said[2], "as the checkpoint was made on one")
    if (first$backend == "cuda") {
      local_mock_card(is_wrong = TRUE)
      moved <- with_said(short_run("joint", draws = 30, checkpoint = path))
      expect_identical(moved$value$hardware$backends, c("cuda", "cpu"))
      expect_match(moved$said[2], "none here can be used")
    }
  })
})

test_that("the option gannet.backend stands in for \"auto\", and for nothing else", {
  model <- run_model("closed")
  withr::local_options(gannet.backend = "cuda")
  local_card()
  expect_identical(first_choice(model_set(model)), "cuda")
  expect_identical(choose_backend("cpu")$name, "cpu")
  local_card(usable = FALSE)
  expect_refused(fit(model), "`gannet.backend` is \"cuda\", but no GPU.*pretended card")
})

test_that("a worker without a card uses its processor only if the card was not asked for", {
  local_card()
  automatic <- on_card(choose_backend("auto"))
  asked_for <- choose_backend("cuda")
  expect_identical(worker_backend(list(backend = automatic))$name, "cuda")
  local_card(usable = FALSE)
  expect_identical(worker_backend(list(backend = automatic))$name, "cpu")
  expect_identical(worker_backend(list(backend = asked_for))$name, "cuda")
})

test_that("a fit whose workers had no card says that it ran on the processor", {
  skip_if_not_installed("future")
  skip_if(gannet_backends()$cuda$usable, "the workers would have a card")
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep))
  wanted <- unbroken_run("joint")
  future::plan(future::multisession, workers = 2)
  withr::defer(future::plan(future::sequential))
  local_card()
  local_wrapped("measured_backend", function(original) function(cpu, ...) on_card(cpu))
  made <- with_said(run_case("joint", backend = "auto"))
  expect_length(made$said, 1)
  expect_match(made$said, "A worker cannot use a GPU")
  expect_identical(made$value$backend, "cpu")
  expect_same_run(made$value, wanted)
})

test_that("a device passes its trials, and the work that \"auto\" then sends to it runs there", {
  skip_without_device()
  local_card()
  withr::local_options(gannet.gpu_speed = 2)
  local_short_trials()
  for (case in card_cases) {
    made <- suppressMessages(short_run(case))
    expect_identical(made$backend, "cuda")
    expect_same_run(made, short_run(case, "cuda"))
  }
})

test_that("a resumed fit records each backend that made draws, and no other", {
  skip_without_device()
  path <- withr::local_tempfile()
  resumed <- function(backend, draws) {
    run_case("closed, by independence", backend = backend, draws = draws, checkpoint = path)
  }
  expect_null(resumed("cuda", 10)$hardware$backends)
  reopened <- resumed("cpu", 10)
  expect_identical(reopened$backend, "cuda")
  expect_identical(reopened$hardware$emulated, gannet_backends()$cuda$emulated)
  extended <- resumed("cpu", 20)
  expect_identical(extended$backend, "cpu")
  other <- if (reopened$hardware$emulated) "emulation" else "cuda"
  expect_identical(extended$hardware$backends, c(other, "cpu"))
  expect_match(printed(extended), paste("1 thread), and in part on", other), fixed = TRUE)
})
