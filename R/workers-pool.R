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

# NULL if the work is to run here. Otherwise the `slots` for pieces at once, and either the
# `assignments` of known workers or the number `sharing` a machine.
find_worker_pool <- function(pieces, backend, call) {
  if (!has_plan()) {
    return(NULL)
  }
  plan <- future::plan()
  slots <- min(pieces, future::nbrOfWorkers())
  pool <- if (inherits(plan, "cluster")) {
    workers <- list_workers(call)
    if (is.null(workers)) {
      warn_of_workers(
        "The plan's workers are busy or cannot be reached, so this runs without them."
      )
    }
    assign_workers(workers, pieces, if (uses_card(backend)) cpp_device_status()$cards)
  } else if (any(startsWith(class(plan), "batchtools"))) {
    list(slots = slots, sharing = 1, is_queued = TRUE)
  } else if (!uses_card(backend)) {
    slots <- min(slots, machine_cores())
    list(slots = slots, sharing = slots)
  }
  if (!is.null(pool)) c(pool, list(backend = backend))
}

worker_name <- function() {
  paste(Sys.info()[["nodename"]], Sys.getpid())
}

describe_worker <- function() {
  # Read once, since a worker that has taken a card sees only that one.
  unfinished_work$cards <- unfinished_work$cards %||% Sys.getenv("CUDA_VISIBLE_DEVICES")
  list(name = worker_name(), machine = Sys.info()[["nodename"]], cores = machine_cores(),
       cards = unfinished_work$cards, version = unname(getNamespaceVersion("gannet")))
}

# A table of the cluster's free workers, or NULL if none answers. A future keeps its worker until it
# is collected, so each of these goes to another.
list_workers <- function(call) {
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
    return(NULL)
  }
  workers <- new_frame(stack_columns(answers))
  for (version in setdiff(workers$version, getNamespaceVersion("gannet"))) {
    abort_plain(sprintf("A worker has gannet %s, and this process has %s.", version,
                        getNamespaceVersion("gannet")),
                i = "Install one version on every machine of the plan.", call = call)
  }
  workers[!duplicated(workers$name), ]
}

wait_for_abandoned <- function() {
  abandoned <- unfinished_work$abandoned
  has_ended <- function(future) tryCatch(future::resolved(future), error = function(error) TRUE)
  futures <- if (identical(abandoned$plan, future::plan())) abandoned$futures
  if (!all(vapply(futures, has_ended, NA))) {
    inform_plain("Waiting for the workers to end the pieces of a call that was stopped.")
    while (!all(vapply(futures, has_ended, NA))) Sys.sleep(0.1)
  }
  unfinished_work$abandoned <- NULL
}

# `cards` is the number in a machine that does not list its own, or NULL for work on processors.
assign_workers <- function(workers, pieces, cards = NULL) {
  if (is.null(workers)) {
    return(NULL)
  }
  by_machine <- function(f) stats::ave(seq_along(workers$machine), workers$machine, FUN = f)
  rank <- by_machine(seq_along)
  room <- workers$cores
  if (!is.null(cards)) {
    visible <- lapply(strsplit(workers$cards, ",", fixed = TRUE), function(listed) {
      if (length(listed) > 0) listed else as.character(seq_len(cards) - 1)
    })
    # A scheduler may already have given each worker a card of its own.
    turn <- stats::ave(rank, workers$machine, workers$cards, FUN = seq_along)
    workers$card <- unlist(Map(function(own, turn) own[(turn - 1) %% length(own) + 1], visible,
                               turn))
    room <- pmin(room, by_machine(function(i) length(unique(workers$card[i]))))
  }
  slots <- min(pieces, sum(rank <= room))
  at_once <- pmin(by_machine(length), slots)
  workers$threads <- pmax(workers$cores %/% at_once, 1)
  list(slots = slots, assignments = workers)
}

# The `assignments` once a cluster's workers are those `found`. One that is new takes the threads
# and card of one that is gone from its machine. The others keep theirs, since a process cannot
# change cards.
reassign_workers <- function(assignments, found) {
  for (i in which(!found$name %in% assignments$name)) {
    is_vacant <- assignments$machine == found$machine[i] & !assignments$name %in% found$name
    row <- c(which(is_vacant), nrow(assignments) + 1)[1]
    if (!any(is_vacant)) {
      assignments[row, c("machine", "threads")] <- list(found$machine[i], 1)
    }
    assignments$name[row] <- found$name[i]
  }
  assignments
}

# The caller's backend, as this worker can run it.
worker_backend <- function(pool) {
  backend <- pool$backend
  assigned <- match(worker_name(), pool$assignments$name)
  share <- pool$assignments$threads[assigned] %||% max(machine_cores() %/% pool$sharing, 1)
  for (card in stats::na.omit(pool$assignments[["card"]][assigned])) {
    Sys.setenv(CUDA_VISIBLE_DEVICES = card)
  }
  device <- if (uses_card(backend) && backend$may_fall_back) device_status()
  if (isFALSE(device$usable)) {
    backend[c("name", "missing_card")] <- list("cpu", device$detail)
  }
  cpu <- cpp_cpu_status(min(share, backend$most_threads))
  backend$threads <- cpu$threads
  if (!backend$instruction_set %in% cpu$instruction_sets) {
    backend$instruction_set <- cpu$instruction_sets[1]
  }
  backend
}
