# What `backend = "auto"` chooses. Each verb describes its `work`:
#
# * its `family`, and an estimate of the `seconds` that one thread would take
# * a `kind`, which is the same for work whose steps are of one sort and about one size
# * `trial(threads)`, which gives a short part of it as a workload (see backend-check.R)

backend_families <- c(scr = "capture-recapture", jsdm = "joint species", ssm = "state-space")

# Starting CUDA and trying a card take seconds, so they cannot repay on shorter work.
least_card_seconds <- 10

# The card must be quicker by more than a short timing's noise.
least_card_speed <- 1.1

# The `cpu` settings, or the card's if it has been seen to be right and quicker.
measured_backend <- function(cpu, work, call) {
  given <- given_card_speed(work$family, call)
  if (!isTRUE(work$seconds / cpu$threads >= least_card_seconds) || isTRUE(given <= 1)) {
    return(cpu)
  }
  device <- device_status()
  if (!device$built || device$emulated) {
    return(cpu)
  }
  verdict <- if (device$usable) card_verdict(cpu, work, device, given, call) else
    list(error = device$detail)
  if (is.null(verdict)) {
    return(cpu)
  }
  tell_of_verdict(verdict, work$family, device, cpu)
  if (isTRUE(verdict$is_taken)) on_card(cpu) else cpu
}

# NA unless the user has set one.
given_card_speed <- function(family, call) {
  given <- getOption("gannet.gpu_speed")
  if (is.null(given)) {
    return(NA)
  }
  is_named <- !is.null(names(given)) && all(names(given) %in% names(backend_families))
  if (!is.numeric(given) || !isTRUE(all(given > 0)) ||
        !(is_named || (length(given) == 1 && is.null(names(given))))) {
    abort_plain("The option `gannet.gpu_speed` must be a positive number, or some named by family.",
                i = "Give it as `10`, or as `c(scr = 2, jsdm = 10, ssm = 5)`.", call = call)
  }
  if (is_named) unname(given[family %||% ""]) else given
}

# Whether the card `agrees`, its `speed` and whether it `is_taken`, or else its `error`. NULL if the
# processor cannot do the work either, which the verb will explain.
card_verdict <- function(cpu, work, device, given, call) {
  key <- trial_key(device, work$family, work$kind, cpu)
  own <- remembered_trial(key, tryCatch(
    with_seed(1, race_backends(work$trial(cpu$threads), cpu, on_card(cpu), 1, call)),
    gannet_error_input = function(error) NULL
  ))
  if (!isTRUE(own$agrees)) {
    return(own)
  }
  is_quicker <- if (is.na(given)) own$speed > least_card_speed else TRUE
  family <- if (is_quicker) family_verdict(cpu, work$family, device, call) else own
  c(replace(family, "speed", own$speed), is_taken = is_quicker && family$agrees)
}

# The user's model shows a card at one point, and the simulated ones show it on every kind of model.
family_verdict <- function(cpu, family, device, call) {
  remembered_trial(trial_key(device, family, "simulated models"), {
    for (workload in family_workloads(family, "small")) {
      row <- race_backends(workload, cpu, on_card(cpu), 0, call)
      if (!row$agrees) break
    }
    row
  })
}

# Each outcome is told once in a session, for a card and a family.
tell_of_verdict <- function(verdict, family, device, cpu) {
  outcome <- if (!is.null(verdict$error)) "failed" else if (!verdict$agrees) "wrong" else
    if (verdict$is_taken) "taken" else "slow"
  told <- paste(device$detail, family, outcome)
  if (told %in% card_trials$told) {
    return(invisible())
  }
  card_trials$told <- c(card_trials$told, told)
  speed <- sprintf("In a trial, the %s had %s times the speed of %s.", device$detail,
                   format(signif(verdict$speed %||% NA, 2)), counted(cpu$threads, "thread"))
  inform_plain(
    sprintf("Using the %s for this %s model.", if (outcome == "taken") "GPU" else "CPU",
            backend_families[[family]]),
    i = switch(outcome, taken = , slow = speed,
      wrong = sprintf("In a trial, the %s gave other results. `gannet_check_backend()` says more.",
                      device$detail),
      failed = paste("The GPU could not be tried:", verdict$error)
    ),
    i = if (outcome == "taken") {
      paste("A seed gives other draws on a GPU, and this choice can change with `threads`.",
            "To repeat the draws, give `backend = \"cuda\"`.")
    }
  )
}

# A saved run goes on where it was, so that it gives the draws of an unbroken one.
resumed_backend <- function(run) {
  backend <- run$backend
  saved <- if (isTRUE(backend$may_fall_back)) journal_backend(run$journal)
  if (is.null(saved) || (saved == "cuda") == (backend$name == "cuda")) {
    return(backend)
  }
  if (saved != "cuda") {
    inform_plain("Using the CPU after all, as the checkpoint was made on one.")
    return(on_cpu(backend))
  }
  device <- device_status()
  if (device$usable && !device$emulated &&
        family_verdict(backend, backend$family, device, run$call)$agrees) {
    inform_plain("Using the GPU, as the checkpoint was made on one.")
    return(on_card(backend))
  }
  inform_plain("Using the CPU. The checkpoint was made on a GPU, but none here can be used.",
               i = "The draws are as valid, but not those of an unbroken run.")
  backend
}

# NULL for a new journal. Only one that has been on a card has the stage `backend`, and one of
# release 1.0.0 names it only in its pieces.
journal_backend <- function(journal) {
  if (length(journal$stages) + length(journal$records) == 0) {
    return(NULL)
  }
  named <- unlist(lapply(journal$records, function(record) lapply(record$pieces, `[[`, "backend")))
  utils::tail(c("cpu", named, journal$stages[["backend"]]), 1)
}

note_backend <- function(journal, backend) {
  name <- piece_backend(working_backend(backend))
  if (name == "cuda" || !is.null(journal$stages[["backend"]])) {
    journal$stages$backend <- name
  }
}

# `work(run)` for a run that has its journal. After a card's failure it finds there all that was
# done, as a resumed fit does.
journalled_work <- function(run, work) {
  chosen <- run$backend$name
  run$backend <- resumed_backend(run)
  if (run$backend$name != chosen && !is.null(run$meter)) {
    run$meter$on_gpu <- uses_card(run$backend)
  }
  if (is.null(journal_backend(run$journal))) {
    note_backend(run$journal, run$backend)
  }
  with_run_fallback(run, work)
}
