# Pretends that there is a card, and counts how often it is asked for. In a build for the emulation,
# work that is sent to it really takes the GPU's path.
local_card <- function(usable = TRUE, env = parent.frame()) {
  card <- list2env(list(asked = 0))
  local_wrapped("cpp_device_status", function(original) {
    function() {
      card$asked <- card$asked + 1
      list(built = TRUE, emulated = FALSE, usable = usable, detail = "a pretended card", cards = 1)
    }
  }, env)
  card
}

chosen_for <- function(work) {
  choose_backend("auto", work = work)$name
}

# The backend that a call's first choice gives. The call goes no further.
first_choice <- function(code) {
  local_wrapped("choose_device", function(original) {
    function(backend, ...) {
      chosen <- original(backend, ...)
      if (backend == "auto") rlang::signal("", "chosen", name = chosen$name)
      chosen
    }
  })
  tryCatch(code, chosen = function(condition) condition$name)
}

skip_without_device <- function() {
  skip_if_not(gannet_backends()$cuda$usable, "there is neither a GPU nor its emulation")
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

test_that("large work of every family goes to a card", {
  large <- simulated_scr_model(32, 1)
  many <- matrix(large$start, 5000, 3, TRUE, list(NULL, names(large$start)))
  y <- matrix(c(TRUE, FALSE, FALSE), 20000, 150, dimnames = list(NULL, paste0("s", 1:150)))
  community <- jsdm_model(y, ~x, data.frame(x = sin(1:20000)))
  series <- run_model("series")
  point <- coef(unbroken_run("state-space, by a walk"))
  choices <- function() {
    c(first_choice(fit(large)), first_choice(log_likelihood(large, many)),
      first_choice(fit(community)), first_choice(fit(series, particles = 1e5)),
      first_choice(log_likelihood(series, point, particles = 1e8)))
  }
  local_card()
  expect_identical(choices(), rep("cuda", 5))
  expect_identical(first_choice(log_likelihood(large, many[1:5, ])), "cpu")
  # Otherwise one seed would give other draws with other settings.
  expect_identical(c(first_choice(fit(large, threads = 1000, chains = 1, draws = 1)),
                     first_choice(fit(run_model("closed"), threads = 1, draws = 1e5))),
                   c("cuda", "cpu"))
  withr::with_options(list(gannet.gpu_speed = c(scr = 1, ssm = 0.5)), {
    expect_identical(choices(), c("cpu", "cpu", "cuda", "cpu", "cpu"))
  })
  withr::with_options(list(gannet.backend = "cpu"), expect_identical(choices(), rep("cpu", 5)))
  local_card(usable = FALSE)
  expect_identical(choices(), rep("cpu", 5))
})

test_that("a card must repay its start and its requests", {
  local_card()
  work <- function(seconds, requests) list(family = "scr", seconds = seconds, requests = requests)
  # On 8 threads, 16 s take 2. A card takes 1 to start, 0.5 to compute, and 0.3 for 10,000 requests.
  expect_identical(chosen_for(work(16, 1e4)), "cuda")
  expect_identical(chosen_for(work(16, 2e4)), "cpu")
  expect_identical(chosen_for(work(10, 0)), "cpu")
  expect_identical(chosen_for(scr_total_work(list(work(4, 0), work(1, 0)), 3)), "cuda")
  withr::local_options(gannet.gpu_speed = 100)
  expect_identical(chosen_for(work(16, 2e4)), "cuda")
})

test_that("the option gannet.backend stands in for \"auto\", and for nothing else", {
  model <- run_model("closed")
  withr::local_options(gannet.backend = "cuda")
  local_card()
  expect_identical(first_choice(model_set(model)), "cuda")
  expect_identical(choose_backend("cpu")$name, "cpu")
  local_card(usable = FALSE)
  expect_refused(fit(model), "`gannet.backend` is \"cuda\", but no GPU.*a pretended card")
})

test_that("a worker without a card uses its processor only if the card was not asked for", {
  local_card()
  automatic <- choose_backend("auto")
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
  local_wrapped("gpu_repays", function(original) function(...) TRUE)
  made <- run_case("joint", backend = "auto")
  expect_identical(made$backend, "cpu")
  expect_same_run(made, wanted)
})

test_that("work that \"auto\" sends to a card runs there, and its fit says so", {
  skip_without_device()
  local_card()
  local_wrapped("gpu_repays", function(original) function(...) TRUE)
  for (case in c("closed, by independence", "joint", "state-space, by a walk")) {
    made <- run_case(case, backend = "auto", chains = 1, draws = 5)
    expect_identical(made$backend, "cuda")
    expect_same_run(made, run_case(case, backend = "cuda", chains = 1, draws = 5))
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
