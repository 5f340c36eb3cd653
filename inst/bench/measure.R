# Times a call in a fresh R process, so that its peak memory is its own.

# Linux reports resident memory in kB. Elsewhere it is missing.
resident_mb <- function(field) {
  status <- if (file.exists("/proc/self/status")) readLines("/proc/self/status")
  line <- grep(paste0("^", field, ":"), status, value = TRUE)
  if (length(line) == 0) NA_real_ else as.numeric(gsub("\\D", "", line)) / 1024
}

# Sys.time() resolves microseconds, and proc.time() only milliseconds.
timed <- function(call) {
  gc()
  clock <- if (isTRUE(getOption("bench.processor_time"))) function() sum(proc.time()[-3]) else
    function() as.numeric(Sys.time())
  start <- clock()
  value <- call()
  list(value = value, seconds = clock() - start)
}

run_job <- function(job) {
  options(job$options)
  loadNamespace(job$package)
  call <- do.call(job$prepare, job$arguments)
  gc()
  before <- resident_mb("VmRSS")
  runs <- list(timed(call))
  peak <- resident_mb("VmHWM")
  if (job$package == "gannet" || runs[[1]]$seconds <= 60) {
    runs <- c(runs, lapply(seq_len(job$runs - 1), function(run) timed(call)))
  }
  list(
    value = job$combine(lapply(runs, `[[`, "value")),
    runs = length(runs), peak_mb = peak, added_mb = peak - before,
    seconds = stats::median(vapply(runs, `[[`, 0, "seconds"))
  )
}

# `prepare(...)` builds the data, untimed, and returns the function to time. The result has the
# median time of `runs` runs, or one run of a peer that takes over a minute. `combine` makes one
# value of the runs' own.
measure <- function(package, prepare, ..., runs = 3, combine = function(values) values[[1]]) {
  environment(combine) <- globalenv()
  file <- tempfile(fileext = ".rds")
  on.exit(unlink(file))
  job <- list(package = package, prepare = prepare, arguments = list(...), runs = runs,
              combine = combine,
              options = options("gannet.instruction_set", "bench.processor_time"))
  saveRDS(list(run = run_job, job = job, libraries = .libPaths()), file, compress = FALSE)
  code <- "f <- commandArgs(TRUE); x <- readRDS(f); .libPaths(x[[3]]); saveRDS(x[[1]](x[[2]]), f)"
  if (system2(file.path(R.home("bin"), "Rscript"), shQuote(c("-e", code, file))) != 0) {
    stop("The run of ", package, " failed: see its message above.", call. = FALSE)
  }
  readRDS(file)
}

show_run <- function(label, run) {
  cat(sprintf(
    "  %-32s %9.4g s (%s), peak %.0f MB, %.0f MB above the loaded data\n", label, run$seconds,
    if (run$runs > 1) paste("median of", run$runs) else "one run", run$peak_mb, run$added_mb
  ))
  invisible(run)
}

processor_name <- function() {
  info <- if (file.exists("/proc/cpuinfo")) readLines("/proc/cpuinfo")
  c(sub(".*: ", "", grep("^model name", info, value = TRUE)), Sys.info()[["machine"]])[1]
}

show_machine <- function(packages, threads) {
  versions <- vapply(packages, function(name) format(utils::packageVersion(name)), "")
  writeLines(c(
    paste("Date:     ", format(Sys.time(), "%Y-%m-%d %H:%M UTC", tz = "UTC")),
    sprintf("Processor: %s, %d cores, %d threads used", processor_name(), parallel::detectCores(),
            threads),
    paste("System:   ", utils::osVersion),
    paste0("Versions:  R ", getRversion(), ", ", paste(packages, versions, collapse = ", ")),
    paste("BLAS:     ", extSoftVersion()[["BLAS"]])
  ))
  print(gannet::gannet_backends())
}
