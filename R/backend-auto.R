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
  given <- getOption("gannet.gpu_speed", assumed$gpu_speed)
  is_named <- !is.null(names(given)) && all(names(given) %in% backend_families)
  if (!is.numeric(given) || !isTRUE(all(given > 0)) ||
        !(is_named || (length(given) == 1 && is.null(names(given))))) {
    abort_plain("The option `gannet.gpu_speed` must be a positive number, or some named by family.",
                i = "Give it as `10`, or as `c(scr = 2, jsdm = 10, ssm = 5)`.", call = call)
  }
  speeds <- stats::setNames(rep(assumed$gpu_speed, 3), backend_families)
  speeds <- replace(speeds, names(given) %||% backend_families, given)
  if (is.null(work)) {
    return(any(speeds > 1))
  }
  on_cpu <- work$seconds / assumed$threads
  on_gpu <- assumed$start_seconds + assumed$request_seconds * work$requests +
    on_cpu / speeds[[work$family]]
  isTRUE(on_gpu < on_cpu)
}
