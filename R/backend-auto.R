# What `backend = "auto"` chooses. Each verb describes its `work`: its family, the `seconds` that
# one thread would take, and the `requests` (launches, transfers and allocations) that a GPU would
# get. docs/gpu.md says where the figures come from. All are estimates.
#
# Backends round differently, so the choice must not depend on threads, workers, chains or draws.
# One seed then gives the same draws with any of them, and a resumed fit stays where it began.

assumed <- list(threads = 8, start_seconds = 1, request_seconds = 30e-6, gpu_speed = 4)

backend_families <- c("scr", "jsdm", "ssm")

# No `work` stands for work of any size.
gpu_repays <- function(work, call) {
  speeds <- gpu_speeds(call)
  if (is.null(work)) {
    return(any(speeds > 1))
  }
  on_cpu <- work$seconds / assumed$threads
  on_gpu <- assumed$start_seconds + assumed$request_seconds * work$requests +
    on_cpu / speeds[[work$family]]
  isTRUE(on_gpu < on_cpu)
}

gpu_speeds <- function(call) {
  given <- getOption("gannet.gpu_speed", assumed$gpu_speed)
  is_named <- !is.null(names(given)) && all(names(given) %in% backend_families)
  if (!is.numeric(given) || !isTRUE(all(given > 0)) ||
        !(is_named || (length(given) == 1 && is.null(names(given))))) {
    abort_plain("The option `gannet.gpu_speed` must be a positive number, or some named by family.",
                i = "Give it as `10`, or as `c(scr = 2, jsdm = 10, ssm = 5)`.", call = call)
  }
  speeds <- stats::setNames(rep(assumed$gpu_speed, 3), backend_families)
  replace(speeds, names(given) %||% backend_families, given)
}

# Several capture-recapture jobs, each done `times` times.
total_work <- function(works, times = 1) {
  total <- function(part) times * sum(vapply(works, `[[`, 0, part))
  list(family = "scr", seconds = total("seconds"), requests = total("requests"))
}

# Likelihoods at so many `points`, of which the caller has `together` at a time.
scr_work <- function(model, points, gradient = FALSE, together = points) {
  moves <- is_open(model) && !identical(model$open$movement, "static")
  seconds <- sum(vapply(model$parts$strata, stratum_seconds, 0, model, moves))
  # The GPU takes such models a point at a time, and others about 100 at a time.
  together <- if (moves || !is.null(model$designs$resistance)) 1 else min(max(together, 1), 100)
  requests <- 35 + moves * 100 * length(model$open$intervals)
  share <- if (gradient) 1 else 0.4
  list(family = "scr", seconds = share * points * seconds,
       requests = 100 + share * ceiling(points / together) * requests)
}

# Of one gradient. Each hazard is needed at every cell in its reach, and with movement each record
# at every cell.
stratum_seconds <- function(stratum, model, moves) {
  cells <- length(stratum$cell_x)
  sigma <- c(model$fixed$sigma, exp(model$start[names(model$start) == "sigma"]), Inf)[[1]]
  reach <- if (isTRUE(model$detectfn %in% c("HN", "HHN"))) 9 * sigma else Inf
  in_reach <- min(cells, pi * reach^2 / 1e4 / exp(stratum$log_cell_area))
  hazards <- length(stratum$site_x) + length(stratum$detections$site) +
    length(stratum$sum_hazards$site)
  # A half-normal is summed over windows, unless animals move or have hazards of their own.
  windowed <- is.finite(reach) && !moves && length(stratum$sum_hazards$site) == 0
  (if (windowed) 1.3e-9 else 4.5e-9) * hazards * in_reach +
    moves * 80e-9 * length(stratum$exposures) * cells
}

scr_fit_work <- function(model, method) {
  if (method == "ml") scr_work(model, 50, TRUE, together = 1) else scr_work(model, 5000)
}

jsdm_fit_work <- function(model) {
  sweeps <- 20000
  list(family = "jsdm", seconds = sweeps * 5e-9 * length(model$y), requests = sweeps * 20)
}

# Filters at so many `points`, in each of several `calls`.
ssm_work <- function(model, points, particles, guided = TRUE, calls = 1) {
  draws <- sum(vapply(model$program$process, function(statement) !is.null(statement$family), NA))
  moves <- prod(calls, points, particles, length(model$blocks), length(model$times))
  list(family = "ssm", seconds = moves * (draws + 1) * if (guided) 30e-9 else 15e-9,
       requests = calls * (40 + 6 * length(model$times)))
}

# Unless `particles` is given, it is tuned later, and mostly to few.
ssm_fit_work <- function(model, particles) {
  ssm_work(model, 100, particles %||% 64, calls = 80)
}
