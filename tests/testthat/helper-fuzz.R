# Runs seeded trials in forked processes, so that a crash, a hang or a runaway allocation is seen.

# GANNET_FUZZ multiplies the number of trials. GANNET_FUZZ_FROM is the first seed.
fuzz_seeds <- function(count) {
  as.numeric(Sys.getenv("GANNET_FUZZ_FROM", "1")) - 1 +
    seq_len(count * as.numeric(Sys.getenv("GANNET_FUZZ", "1")))
}

# `make()` gives a list that describes an input in `label`, and `use()` tries it. With `strict`, an
# error or warning must be one of gannet's own.
expect_survives <- function(what, count, make, use, strict = TRUE) {
  testthat::skip_on_cran()
  testthat::skip_on_os("windows")
  trials <- run_trials(fuzz_seeds(count), function(seed, note) {
    input <- withr::with_seed(seed, make())
    note(input$label)
    outcome_of(use(input), strict)
  })
  sound <- trials$outcome %in% c("accepted", "refused", "interrupted")
  if (nzchar(Sys.getenv("GANNET_FUZZ"))) {
    counts <- table(ifelse(sound, trials$outcome, "faults"))
    cat(sprintf("\n%s: %d inputs; %s\n", what, nrow(trials),
                toString(paste(counts, names(counts)))))
  }
  faults <- sprintf("seed %s: %s [%s]", trials$seed, trials$outcome, trials$label)[!sound]
  testthat::expect(all(sound), paste(c(what, utils::head(faults, 60)), collapse = "\n"))
  # Otherwise the trials would not be reaching the code.
  testthat::expect_true(all(c("accepted", "refused") %in% trials$outcome))
}

# Damage may ask for long work. The time limit then acts where an interrupt would.
outcome_of <- function(code, strict) {
  # The limit ends before an error is judged, because formatting its message takes time too.
  run_limited <- function() {
    on.exit(setTimeLimit())
    setTimeLimit(cpu = 1.5)
    suppressMessages(code)
    "accepted"
  }
  judge <- function(condition) {
    if (grepl("CPU time limit", conditionMessage(condition))) "interrupted" else
      if (!strict || any(startsWith(class(condition), "gannet_"))) "refused" else
        paste(class(condition)[1], conditionMessage(condition), deparse(condition$call)[1])
  }
  tryCatch(
    withCallingHandlers(run_limited(), warning = function(warning) {
      if (judge(warning) == "refused") invokeRestart("muffleWarning")
    }),
    error = judge, warning = judge, interrupt = function(condition) "interrupted"
  )
}

run_trials <- function(seeds, trial) {
  log <- withr::local_tempfile()
  write_line <- function(...) {
    line <- gsub("\n", " ", paste(..., sep = "\t"), useBytes = TRUE)
    cat(line, "\n", sep = "", file = log, append = TRUE)
  }
  read_log <- function() {
    fields <- strsplit(iconv(readLines(log), "UTF-8", "ASCII", "?"), "\t")
    parts <- lapply(1:3, function(i) vapply(fields, `[`, "", i))
    lapply(split(stats::setNames(parts[[3]], parts[[1]]), parts[[2]]), substr, 1, 300)
  }
  file.create(log)
  left <- seeds
  while (length(left) > 0) {
    child <- parallel::mcparallel({
      sink(file(nullfile(), "w"), type = "message")
      for (seed in left) {
        write_line(seed, "outcome", trial(seed, function(label) write_line(seed, "label", label)))
      }
      "done"
    }, silent = TRUE, mc.set.seed = FALSE)
    ending <- watch_child(child, log)
    left <- setdiff(left, as.numeric(names(read_log()$outcome)))
    if (length(left) > 0) {
      write_line(left[1], "outcome", ending)
      left <- left[-1]
    }
  }
  found <- lapply(read_log(), function(values) unname(values[as.character(seeds)]))
  data.frame(seed = seeds, outcome = found$outcome, label = found$label %||% NA)
}

watch_child <- function(child, log) {
  size <- 0
  since <- Sys.time()
  repeat {
    result <- suppressWarnings(parallel::mccollect(child, wait = FALSE, timeout = 0.2))
    if (!is.null(result)) {
      return(paste("crash", result[[1]]))
    }
    if (file.size(log) > size) {
      size <- file.size(log)
      since <- Sys.time()
    }
    ending <- c("hang"[Sys.time() > since + 40], "over 3 GB"[resident_bytes(child$pid) > 3e9])
    if (length(ending) > 0) {
      tools::pskill(child$pid, tools::SIGKILL)
      suppressWarnings(parallel::mccollect(child))
      return(ending[1])
    }
  }
}

# 0 where there is no /proc.
resident_bytes <- function(pid = Sys.getpid()) {
  status <- tryCatch(suppressWarnings(readLines(sprintf("/proc/%d/status", pid))),
                     error = function(error) NULL)
  1024 * sum(as.numeric(gsub("[^0-9]", "", grep("^VmRSS", status, value = TRUE))))
}

one_of <- function(values) {
  values[[sample.int(length(values), 1)]]
}
