local_trusted_card <- function(env = parent.frame()) {
  local_wrapped("measured_backend", function(original) function(cpu, ...) on_card(cpu), env)
  local_mock_card(env = env)
}

test_that("a card that fails early or late in a fit leaves the draws of an unbroken one", {
  card <- local_trusted_card()
  for (case in card_cases) {
    card$calls <- 0
    card$calls_left <- Inf
    wanted <- short_run(case, checkpoint_every = 0)
    for (sound in c(0, floor(0.6 * card$calls))) {
      card$calls_left <- sound
      made <- with_said(short_run(case, checkpoint_every = 0))
      expect_match(made$said, "Going on with the CPU.*The mock failed")
      expect_length(made$said, 1)
      expect_null(made$value$failure)
      expect_same_run(made$value, wanted)
    }
  }
})

test_that("a joint model's chains go on from the last copy of their states", {
  wanted <- short_run("joint", "cpu")
  card <- local_trusted_card()
  starts <- numeric()
  local_wrapped("open_sampler", function(original) {
    function(job, chains, states, from) {
      starts <<- c(starts, from)
      original(job, chains, states, from)
    }
  })
  starts_after <- function(sound, every) {
    starts <<- numeric()
    card$calls_left <- sound
    expect_same_run(suppressMessages(short_run("joint", checkpoint_every = every)), wanted)
    starts
  }
  # The calls are the start, one sweep, a copy, more sweeps, and a second copy.
  expect_identical(starts_after(3, 0), c(0, 1))
  expect_identical(starts_after(4, 0), c(0, 1))

  # With no copy since the start, the draws that the card made are dropped.
  local_wrapped("note_segment", function(original) {
    function(record, ...) {
      original(record, ...)
      if (length(record$pieces) > 0) card$calls_left <- 0
    }
  })
  local_wrapped("advance_jsdm", function(original) {
    function(core, sampler, from, to) original(core, sampler, from, min(to, max(from, 100) + 6))
  })
  card$calls_left <- Inf
  made <- with_said(short_run("joint"))
  expect_match(made$said, "Going on with the CPU")
  expect_null(made$value$hardware$backends)
  expect_same_run(made$value, wanted)
})

test_that("estimates, likelihoods, sets and folds fall back too, and say so once", {
  closed <- run_model("closed")
  series <- run_model("series")
  joint <- short_run("joint", "cpu")
  filtered <- unbroken_run("state-space, by independence")
  verbs <- list(
    function() {
      suppressWarnings(marginal_likelihood(filtered, proposals = 1000, seed = 1, progress = FALSE))
    },
    function() coef(fit(closed, method = "ml", progress = FALSE)),
    function() log_likelihood(closed, closed$start),
    function() log_likelihood(series, coef(series), seed = 1),
    function() lapply(model_set(a = closed, b = update(closed, detectfn = "HHN")), coef),
    function() suppressWarnings(cross_validate(joint, 2, seed = 1, progress = FALSE))$scores
  )
  wanted <- lapply(verbs, function(verb) verb())
  card <- local_trusted_card()
  for (i in seq_along(verbs)) {
    card$calls_left <- 0
    made <- with_said(verbs[[i]]())
    expect_gt(length(made$value), 0)
    expect_identical(made$value, wanted[[i]])
    expect_identical(sum(grepl("Going on with the CPU", made$said)), 1L)
    expect_identical(card$calls_left, -1)
  }
})

test_that("a card that was asked for by name does not fall back", {
  card <- local_trusted_card()
  card$calls_left <- 0
  closed <- run_model("closed")
  expect_refused(log_likelihood(closed, closed$start, "cuda"), "mock failed.*backend = \"cpu\"")
  expect_refused(run_case("joint", backend = "cuda"), "mock failed.*backend = \"cpu\"")
})

test_that("a worker's piece falls back, and the pieces after it do not try a card", {
  card <- local_trusted_card()
  local_wrapped("find_worker_pool", function(original) {
    function(pieces, backend, call) list(backend = backend)
  })
  # Each piece gets a copy of the settings, as it would in another process.
  local_wrapped("run_on_pool", function(original) {
    function(pool, f, queue, piece_for, meter, receive) {
      while (length(queue) > 0) {
        backend <- unserialize(serialize(pool$backend, NULL))
        made <- do.call(f, c(piece_for(queue[1]), list(backend = backend)), TRUE)
        queue <- c(queue[-1], receive(queue[1], made))
      }
    }
  })
  card$calls_left <- 2
  made <- with_said(short_run("joint"))
  expect_identical(card$calls_left, -1)
  expect_identical(made$value$backend, "cpu")
  expect_same_run(made$value, short_run("joint", "cpu"))
})

# These faults are thrown by the core, from within the GPU's own path.
local_emulated_card <- function(env = parent.frame()) {
  skip_if_not(gannet_backends()$cuda$emulated, "only the emulation can be given faults")
  local_card(env = env)
  local_wrapped("measured_backend", function(original) function(cpu, ...) on_card(cpu), env)
}

test_that("an emulated card that is full, busy or lost from the start gives the CPU's fit", {
  local_emulated_card()
  faults <- c("full 0" = "too little free memory", "busy 0" = "is busy", "lost 0" = "R restarts")
  for (i in seq_along(faults)) {
    made <- withr::with_envvar(c(GANNET_EMULATED_FAULT = names(faults)[i]),
                               with_said(short_run(card_cases[i])))
    expect_match(made$said, faults[[i]])
    expect_identical(made$value$backend, "cpu")
    expect_same_run(made$value, short_run(card_cases[i], "cpu"))
  }
})

test_that("a card that is full or busy when it is first sought is found once it is free", {
  skip_if_not(gannet_backends()$cuda$emulated, "only the emulation can be given faults")
  skip_if_not_installed("callr")
  usable <- callr::r(function() {
    vapply(c("full 0", "busy 0", ""), function(fault) {
      Sys.setenv(GANNET_EMULATED_FAULT = fault)
      gannet::gannet_backends()$cuda$usable
    }, NA, USE.NAMES = FALSE)
  })
  expect_identical(usable, c(FALSE, FALSE, TRUE))
})

test_that("an emulated card that is lost in mid-run gives the draws of a run moved by checkpoint", {
  local_emulated_card()
  # The requests that still succeed. A joint model has enough for some sweeps, which are lost.
  sound <- stats::setNames(c(20, 150, 12), card_cases)
  for (case in card_cases) local({
    path <- withr::local_tempfile()
    short_run(case, "cuda", draws = 5, checkpoint = path)
    wanted <- short_run(case, "cpu", checkpoint = path)
    withr::local_envvar(GANNET_EMULATED_FAULT = NA)
    local_wrapped("advance_in_segments", function(original) {
      function(job, record, rows, to, chains) {
        if (record$done[1] >= wanted$resumed_at || to <= wanted$resumed_at) {
          return(original(job, record, rows, to, chains))
        }
        original(replace(job, "keeps_states", TRUE), record, rows, wanted$resumed_at, chains)
        Sys.setenv(GANNET_EMULATED_FAULT = paste("lost", sound[[case]]))
      }
    })
    made <- with_said(short_run(case))
    expect_match(made$said, "Going on with the CPU.*illegal address")
    expect_identical(made$value$hardware$backends, c("cuda", "cpu"))
    expect_identical(made$value[c("draws", "samples")], wanted[c("draws", "samples")])
  })
})
