# Which workers the plan has, and each one's share of its machine.

# A fork must not speak on its parent's connections to workers.
has_plan <- function() {
  is_wanted <- isNamespaceLoaded("future") || nzchar(Sys.getenv("R_FUTURE_PLAN")) ||
    !is.null(getOption("future.plan"))
  is_wanted && !cpp_cpu_status(1L)$forked && requireNamespace("future", quietly = TRUE) &&
    !inherits(future::plan(), c("sequential", "uniprocess"))
}

uses_card <- function(backend) {
  backend$name == "cuda" && !backend$emulated
}

# NULL if the work is to run here. Otherwise the `slots` for pieces at once, the `workers` that can
# be lost, and either the `seats` of known workers or the number `sharing` a machine.
find_crew <- function(pieces, backend, call) {
  if (!has_plan()) {
    return(NULL)
  }
  plan <- future::plan()
  slots <- min(pieces, future::nbrOfWorkers())
  crew <- if (inherits(plan, "cluster")) {
    seat_workers(roll_call(call), pieces, if (uses_card(backend)) cpp_device_status()$cards)
  } else if (any(startsWith(class(plan), "batchtools"))) {
    list(slots = slots, workers = Inf, sharing = 1, is_queued = TRUE)
  } else if (!uses_card(backend)) {
    slots <- min(slots, machine_cores())
    list(slots = slots, workers = Inf, sharing = slots)
  }
  if (!is.null(crew)) c(crew, list(backend = backend))
}

# Those that a container or a scheduler allows. The option `mc.cores` is 1 in any worker, so it is
# left out.
machine_cores <- function() {
  limits <- c("system", "cgroups.cpuset", "cgroups.cpuquota", "_R_CHECK_LIMIT_CORES_", "LSF", "PBS",
              "SGE", "Slurm")
  min(cpp_cpu_status(1L)$default_threads, future::availableCores(methods = limits))
}

worker_name <- function() {
  paste(Sys.info()[["nodename"]], Sys.getpid())
}

describe_worker <- function() {
  # Read once, since a worker that has taken a card sees only that one.
  leftovers$cards <- leftovers$cards %||% Sys.getenv("CUDA_VISIBLE_DEVICES")
  list(name = worker_name(), machine = Sys.info()[["nodename"]], cores = machine_cores(),
       cards = leftovers$cards, version = unname(getNamespaceVersion("gannet")))
}

# A table of the cluster's free workers, or NULL if none answers. A future keeps its worker until it
# is collected, so each of these goes to another.
roll_call <- function(call) {
  wait_for_abandoned()
  lost <- function(error) NULL
  futures <- lapply(seq_len(future::nbrOfFreeWorkers()), function(i) {
    tryCatch(launch(describe_worker, list()), FutureError = lost)
  })
  answers <- lapply(Filter(Negate(is.null), futures), function(future) {
    tryCatch(future::value(future), FutureError = lost, error = function(error) {
      abort_plain("A worker could not start gannet.", x = conditionMessage(error),
                  i = "Install it on every machine of the plan.", call = call)
    })
  })
  answers <- answers[lengths(answers) > 0]
  if (length(answers) == 0) {
    warn_of_workers("The plan's workers are busy or cannot be reached, so this runs without them.")
    return(NULL)
  }
  roll <- new_frame(stack_columns(answers))
  for (version in setdiff(roll$version, getNamespaceVersion("gannet"))) {
    abort_plain(sprintf("A worker has gannet %s, and this process has %s.", version,
                        getNamespaceVersion("gannet")),
                i = "Install one version on every machine of the plan.", call = call)
  }
  roll[!duplicated(roll$name), ]
}

wait_for_abandoned <- function() {
  abandoned <- leftovers$abandoned
  has_ended <- function(future) tryCatch(future::resolved(future), error = function(error) TRUE)
  futures <- if (identical(abandoned$plan, future::plan())) abandoned$futures
  if (!all(vapply(futures, has_ended, NA))) {
    inform_plain("Waiting for the workers to end the pieces of a call that was stopped.")
    while (!all(vapply(futures, has_ended, NA))) Sys.sleep(0.1)
  }
  leftovers$abandoned <- NULL
}

# `cards` is the number in a machine that does not list its own, or NULL for work on processors.
seat_workers <- function(roll, pieces, cards = NULL) {
  if (is.null(roll)) {
    return(NULL)
  }
  by_machine <- function(f) stats::ave(seq_along(roll$machine), roll$machine, FUN = f)
  rank <- by_machine(seq_along)
  room <- roll$cores
  if (!is.null(cards)) {
    visible <- lapply(strsplit(roll$cards, ",", fixed = TRUE), function(listed) {
      if (length(listed) > 0) listed else as.character(seq_len(cards) - 1)
    })
    # A scheduler may already have given each worker a card of its own.
    turn <- stats::ave(rank, roll$machine, roll$cards, FUN = seq_along)
    roll$card <- unlist(Map(function(own, turn) own[(turn - 1) %% length(own) + 1], visible, turn))
    room <- pmin(room, by_machine(function(i) length(unique(roll$card[i]))))
  }
  slots <- min(pieces, sum(rank <= room))
  at_once <- pmin(by_machine(length), slots)
  roll$threads <- pmax(roll$cores %/% at_once, 1)
  list(slots = slots, workers = nrow(roll), seats = roll)
}

# The caller's backend, as this worker can run it.
worker_backend <- function(crew) {
  backend <- crew$backend
  seat <- match(worker_name(), crew$seats$name)
  share <- if (!is.na(seat)) crew$seats$threads[seat] else
    if (is.null(crew$sharing)) 1 else max(machine_cores() %/% crew$sharing, 1)
  if (!is.na(seat) && !is.null(crew$seats[["card"]])) {
    Sys.setenv(CUDA_VISIBLE_DEVICES = crew$seats[["card"]][seat])
  }
  if (uses_card(backend) && backend$may_fall_back && !cpp_device_status()$usable) {
    backend$name <- "cpu"
  }
  cpu <- cpp_cpu_status(min(share, backend$most_threads))
  backend$threads <- cpu$threads
  if (!backend$instruction_set %in% cpu$instruction_sets) {
    backend$instruction_set <- cpu$instruction_sets[1]
  }
  backend
}
