# What a run takes from the machine. A reading is a named vector that adds up over workers and
# resumed runs, and footprint() prices it. Each part of the machine has the joules that its counter
# gave, and apart from them the time that no counter covered.

no_usage <- c(
  wall_seconds = 0, cpu_seconds = 0, peak_bytes = 0, cpu_joules = 0, unread_cpu_seconds = 0,
  memory_joules = 0, unread_byte_seconds = 0, gpu_joules = 0, unread_gpu_seconds = 0
)

metered <- new.env(parent = emptyenv())

# A `piece` of a larger run gets no meter in a process that has one, so that nothing counts twice.
start_meter <- function(backend, piece = FALSE, root = "") {
  if (piece && identical(metered$process, Sys.getpid())) {
    return(NULL)
  }
  on_gpu <- identical(backend$name, "cuda") && !isTRUE(backend$emulated)
  meter <- list2env(list(
    counters = cpp_meter_start(root, on_gpu), on_gpu = on_gpu, cpu_seconds = cpu_seconds(),
    outer = metered$process, earlier = no_usage, workers = no_usage
  ), parent = emptyenv())
  metered$process <- Sys.getpid()
  meter
}

stop_meter <- function(meter) {
  if (!is.null(meter)) {
    metered$process <- meter$outer
    cpp_meter_release(meter$counters)
  }
}

cpu_seconds <- function() {
  sum(proc.time()[c("user.self", "sys.self")])
}

read_meter <- function(meter) {
  if (is.null(meter)) {
    return(NULL)
  }
  # A card's counter holds all work on it, so workers that use the cards are left to read them.
  on_gpu <- meter$on_gpu && sum(meter$workers[c("gpu_joules", "unread_gpu_seconds")]) == 0
  own <- usage_of(cpp_meter_read(meter$counters), cpu_seconds() - meter$cpu_seconds, on_gpu)
  add_usage(add_usage(own, meter$workers), meter$earlier)
}

usage_of <- function(reading, cpu_seconds, on_gpu) {
  # The processors' counters hold every process's work.
  share <- if (isTRUE(reading$busy_seconds > cpu_seconds)) cpu_seconds / reading$busy_seconds else 1
  part <- function(joules, instead) if (is.na(joules)) c(0, instead) else c(joules, 0)
  stats::setNames(c(
    reading$seconds, cpu_seconds, reading$peak_bytes,
    part(share * reading$package_joules, cpu_seconds),
    part(share * reading$memory_joules, reading$peak_bytes * reading$seconds),
    if (on_gpu) part(reading$card_joules, reading$seconds) else c(0, 0)
  ), names(no_usage))
}

add_usage <- function(a, b) {
  replace(a + b, "peak_bytes", max(a[["peak_bytes"]], b[["peak_bytes"]]))
}

is_usage <- function(x) {
  is.numeric(x) && identical(names(x), names(no_usage)) && !any(x < 0 | x == Inf, na.rm = TRUE)
}

# A worker's time passed within the meter's own.
add_worker_usage <- function(meter, usage) {
  if (!is.null(meter) && is_usage(usage)) {
    meter$workers <- add_usage(meter$workers, replace(usage, "wall_seconds", 0))
  }
}

add_earlier_usage <- function(meter, usage) {
  if (!is.null(meter) && is_usage(usage)) {
    meter$earlier <- add_usage(meter$earlier, usage)
  }
}

seconds_now <- function() {
  proc.time()[["elapsed"]]
}
