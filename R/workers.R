#' Use many processes or machines
#'
#' If the future package has a plan other than `sequential`, gannet sends work to its workers: the
#' chains of [fit()], the folds of [cross_validate()], the members of a [model_set()], and the
#' capture-recapture surveys and refits of [simulate()][simulate.gannet_scr_model], [check_fit()]
#' and [allow_for_grouping()]. One seed gives the same results under every plan, on machines of one
#' kind. Each worker needs the same version of gannet.
#'
#' On one machine, threads already use every core, so a plan helps most with many small fits.
#'
#' @section Threads and GPUs:
#' The workers on a machine share its cores equally, and `threads` is then the most that each may
#' take. If one machine has more workers than cores, only that many work at once.
#'
#' With a GPU, each worker of a `multisession` or `cluster` plan takes one card, and no more work at
#' once than there are cards. Give each machine one worker for each card. The calling process needs
#' a card too. A forked worker (`multicore`) has one thread and no GPU, since neither survives a
#' fork.
#'
#' In futures of your own, `multisession` and `multicore` workers default to one thread. On a
#' `cluster`, give `threads`.
#'
#' @section Chains:
#' The calling process does all that the chains share: it finds the mode, tunes filters, and runs a
#' warm-up that pools the chains. Workers hand each chain back about every `checkpoint_every`
#' seconds. That moves the progress bar and feeds the [checkpoint][gannet_checkpoints], so they need
#' no shared disk. A run may be resumed under another plan. The sampler is set up again for each
#' such piece, so raise `checkpoint_every` for a joint model with a large spatial level.
#'
#' @section A lost worker:
#' If a worker dies, only its piece is done again, and the result is the same. A warning says so. A
#' piece that is lost twice, or has no worker left, runs in the calling process. Recent versions of
#' future start a new worker, which takes over the threads and card of the dead one once the others
#' have ended their pieces. Otherwise, to replace dead workers, or to stop those that an interrupt
#' left busy, set `plan(sequential)` and then your plan.
#'
#' Those versions also keep to the `future.globals.maxSize` that a plan was set with. Work that is
#' larger runs in the calling process, with a warning.
#'
#' @section Slurm:
#' Within one allocation, such as `sbatch --nodes=4 --ntasks-per-node=1 --cpus-per-task=16
#' --exclusive`, start a worker on each node. If the job meets its time limit, submit it again.
#'
#' ```r
#' nodes <- system2("scontrol", c("show", "hostnames"), stdout = TRUE)
#' future::plan(future::cluster, workers = nodes)
#' posterior <- fit(readRDS("model.rds"), seed = 1, checkpoint = "run.ckpt")
#' ```
#'
#' With future.batchtools, each piece is a job that waits in the queue, so make the pieces long.
#'
#' ```r
#' future::plan(future.batchtools::batchtools_slurm, template = "slurm.tmpl",
#'              resources = list(ncpus = 16, walltime = 7200))
#' posterior <- fit(model, seed = 1, checkpoint = "run.ckpt", checkpoint_every = 3600)
#' ```
#'
#' gannet is tested with `multisession`, `multicore` and a local `cluster`. It has not been run
#' under Slurm, or on several GPUs.
#'
#' @examplesIf requireNamespace("future", quietly = TRUE)
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' model <- jsdm_model(survey[startsWith(names(survey), "sp")] > 0, ~climate, survey)
#' before <- future::plan(future::multisession, workers = 2)
#' posterior <- fit(model, chains = 2, draws = 400, thin = 2, seed = 1)
#' future::plan(before)
#' @name gannet_workers
NULL

# `f(item, ..., backend)` for each item of `x`, on the plan's workers if it has any. `f` and `...`
# are sent to them. `each` is called here on every result as it comes.
map_on_workers <- function(x, f, ..., backend, label = NULL, each = identity, call = NULL) {
  shared <- list(...)
  pool <- if (length(x) > 1) find_worker_pool(length(x), backend, call)
  if (is.null(pool)) {
    return(lapply_with_progress(x, function(item) {
      result <- f(item, ..., backend = backend)
      each(result)
      result
    }, label))
  }
  bar <- progress_bar(label)
  on.exit(bar$close())
  # A piece has a cost of its own, so many items go several at a time.
  batches <- split(seq_along(x), ceiling(seq_along(x) / ceiling(length(x) / (10 * pool$slots))))
  results <- vector("list", length(x))
  done <- 0
  piece_for <- function(i) list(items = x[batches[[i]]], f = f, shared = shared)
  run_on_pool(pool, map_piece, seq_along(batches), piece_for, NULL, function(i, made) {
    results[batches[[i]]] <<- made
    lapply(made, each)
    done <<- done + length(made)
    if (!is.null(label)) bar$report(done, length(x))
    NULL
  })
  results
}

map_piece <- function(items, f, shared, backend) {
  lapply(items, function(item) do.call(f, c(list(item), shared, list(backend = backend)), TRUE))
}

# Runs `f` on `piece_for(id)` for each id in the `queue`. `receive(id, result)` gives ids to add.
run_on_pool <- function(pool, f, queue, piece_for, meter, receive) {
  state <- list2env(list(queue = queue, running = list(), lost = NULL, slots = pool$slots,
                         is_stale = FALSE))
  on.exit(unfinished_work$abandoned <- if (length(state$running) > 0) {
    list(plan = future::plan(), futures = lapply(state$running, `[[`, "future"))
  })
  quiet_since <- seconds_now()
  while (length(state$queue) + length(state$running) > 0) {
    # Only idle workers can be asked who they are, so those at work end their pieces first.
    if (state$is_stale && length(state$running) == 0) {
      found <- list_workers(NULL)
      pool$assignments <- reassign_workers(pool$assignments, found)
      state$slots <- min(pool$slots, NROW(found))
      state$is_stale <- FALSE
    }
    if (!state$is_stale) {
      launch_pieces(state, pool, f, piece_for)
    }
    if (length(state$running) == 0) {
      id <- state$queue[1]
      made <- do.call(f, c(piece_for(id), list(backend = pool$backend)), TRUE)
      state$queue <- c(state$queue[-1], receive(id, made))
    } else if (collect_piece(state, pool, meter, receive)) {
      quiet_since <- seconds_now()
    } else {
      Sys.sleep(min((seconds_now() - quiet_since) / 50, 1))
    }
  }
  if (!is.null(state$reason)) {
    warn_of_workers("A worker was lost, and its piece was done again. The result is the same.",
                    state$reason)
  }
}

launch_pieces <- function(state, pool, f, piece_for) {
  # A piece that has killed two workers would kill the rest.
  for (id in setdiff(state$queue, state$lost[duplicated(state$lost)])) {
    if (length(state$running) >= state$slots) {
      break
    }
    future <- tryCatch(launch(run_piece, list(f, piece_for(id), pool)), FutureError = identity)
    if (inherits(future, "error")) {
      state$slots <- 0
      if (is_over_size_limit(future)) warn_of_size_limit() else
        state$reason <- state$reason %||% conditionMessage(future)
    } else {
      state$running <- c(state$running, list(list(id = id, future = future)))
      state$queue <- setdiff(state$queue, id)
    }
  }
}

# Whether a piece had ended.
collect_piece <- function(state, pool, meter, receive) {
  for (i in seq_along(state$running)) {
    piece <- state$running[[i]]
    made <- tryCatch(if (future::resolved(piece$future)) future::value(piece$future),
                     FutureError = identity)
    if (is.null(made)) {
      next
    }
    state$running[[i]] <- NULL
    if (inherits(made, "error") || isTRUE(made$is_unassigned)) {
      state$reason <- state$reason %||% if (inherits(made, "error")) conditionMessage(made)
      state$lost <- c(state$lost, piece$id)
      # A cluster may or may not replace its dead.
      state$is_stale <- !is.null(pool$assignments)
      state$queue <- c(piece$id, state$queue)
    } else {
      add_worker_usage(meter, made$usage)
      tell_of_missing_card(pool$backend, made$missing_card)
      state$queue <- c(state$queue, receive(piece$id, made$value))
    }
    return(TRUE)
  }
  FALSE
}

launch <- function(f, arguments) {
  # The sizes were checked against gannet's own limit of memory. Later versions of future keep to
  # the limit that the plan was set with.
  rlang::local_options(future.globals.maxSize = Inf)
  future::future(quote(do.call(f, arguments, TRUE)), substitute = FALSE, envir = baseenv(),
                 globals = list(f = f, arguments = arguments), packages = "gannet", seed = NULL)
}

# future gives this error no class of its own.
is_over_size_limit <- function(error) {
  grepl("size of the globals", conditionMessage(error), fixed = TRUE)
}

warn_of_size_limit <- function() {
  # At once, as the run may be long.
  rlang::local_options(warn = if (getOption("warn") == 0) 1 else getOption("warn"))
  warn_plain(
    "The work is larger than the plan lets a worker be sent, so it runs in this process.",
    i = "To use the workers, raise the option `future.globals.maxSize`.",
    i = "Then set `plan(sequential)`, and your plan again.", kind = "worker"
  )
}

# What a worker runs. One that has replaced another hands the piece back until it has an assignment.
run_piece <- function(f, arguments, pool) {
  if (!is.null(pool$assignments) && !worker_name() %in% pool$assignments$name) {
    return(list(is_unassigned = TRUE))
  }
  backend <- worker_backend(pool)
  rlang::local_options(
    gannet.threads = backend$threads, gannet.instruction_set = backend$instruction_set,
    gannet.memory_limit = backend$memory_limit, cli.progress_show_after = Inf
  )
  meter <- start_meter(backend, piece = TRUE)
  on.exit(stop_meter(meter), add = TRUE)
  value <- do.call(f, c(arguments, list(backend = backend)), TRUE)
  list(value = value, usage = read_meter(meter), missing_card = backend$missing_card)
}

# Once in a call, whose copies of the settings share `card_state`.
tell_of_missing_card <- function(backend, reason) {
  if (!is.null(reason) && is.null(backend[["card_state"]]$told_of_worker)) {
    backend$card_state$told_of_worker <- TRUE
    inform_plain("A worker cannot use a GPU, so it uses its CPU.", x = reason)
  }
}

warn_of_workers <- function(problem, reason = NULL) {
  warn_plain(problem, x = reason, kind = "worker",
             i = "For new workers, set `plan(sequential)` and then your plan again.")
}
