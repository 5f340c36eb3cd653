# How much work a capture-recapture model is, and the work by which two backends are compared.

# Several capture-recapture jobs, each done `times` times.
scr_total_work <- function(works, times = 1) {
  total <- function(part) times * sum(vapply(works, `[[`, 0, part))
  list(family = "scr", seconds = total("seconds"), requests = total("requests"))
}

# Likelihoods at so many `points`, of which the caller has `together` at a time.
scr_work <- function(model, points, gradient = FALSE, together = points) {
  moves <- centres_move(model)
  sigma <- c(model$fixed$sigma, exp(model$start[names(model$start) == "sigma"]), Inf)[[1]]
  reach <- if (isTRUE(model$detectfn %in% c("HN", "HHN"))) 9 * sigma else Inf
  # A gradient takes each hazard at every cell in reach, and with movement each record at all cells.
  seconds <- sum(vapply(scr_tables(model)$strata, function(stratum) {
    cells <- length(stratum$cell_x)
    in_reach <- min(cells, pi * reach^2 / 1e4 / exp(stratum$log_cell_area))
    own <- length(stratum$sum_hazards$site)
    hazards <- length(stratum$site_x) + length(stratum$detections$site) + own
    # A half-normal is summed over windows, unless animals move or have hazards of their own.
    (if (is.finite(reach) && !moves && own == 0) 1.3e-9 else 4.5e-9) * hazards * in_reach +
      moves * 80e-9 * length(stratum$exposures) * cells
  }, 0))
  # The GPU takes such models a point at a time, and others about 100 at a time.
  together <- if (moves || !is.null(model$designs$resistance)) 1 else min(max(together, 1), 100)
  requests <- 35 + moves * 100 * length(model$open$intervals)
  share <- if (gradient) 1 else 0.4
  list(family = "scr", seconds = share * points * seconds,
       requests = 100 + share * ceiling(points / together) * requests)
}

scr_fit_work <- function(model, method) {
  if (method == "ml") scr_work(model, 50, TRUE, together = 1) else scr_work(model, 5000)
}

backend_workloads$scr <- function(sized) {
  list(
    scr_workload("closed", simulated_scr_model(sized(5, 20), 1), sized(4, 128)),
    scr_workload("open", simulated_scr_model(sized(4, 16), sized(3, 8)), sized(4, 32)),
    scr_workload("open with movement", simulated_scr_model(sized(3, 12), sized(3, 5), TRUE), 2)
  )
}

scr_workload_truth <- c(D = log(0.01), superD = log(0.02), lambda0 = log(0.2), sigma = log(700),
                        phi = 1.5, b = -1, move.a = log(500))

# A square grid, with `across` detectors on each side.
simulated_scr_model <- function(across, sessions, moves = FALSE) {
  line <- 1000 * seq_len(across)
  grid <- data.frame(detector = seq_len(across^2), expand.grid(x = line, y = line))
  none <- data.frame(session = character(), animal = character(), occasion = integer(),
                     detector = character())
  grids <- stats::setNames(rep(list(grid), sessions), 2000 + seq_len(sessions))
  suppressMessages(suppressWarnings({
    plan <- scr_data(none, grids, "proximity", occasions = 4)
    mesh <- scr_mesh(plan, buffer = 3000, spacing = if (sessions == 1) 250 else 500)
    model <- if (sessions == 1) scr_model(plan, mesh, "HHN") else
      scr_open_model(plan, mesh, recruitment = "b", movement = if (moves) "diffusion" else "static")
    survey <- stats::simulate(model, seed = 1, parameters = scr_workload_truth[names(model$start)])
    stats::update(model, data = survey[[1]])
  }))
}

scr_workload <- function(name, model, count) {
  points <- points_near(scr_workload_truth[names(model$start)], count)
  list(
    family = "scr", name = sprintf("%s, %d gradients", name, count), tolerance = 1e-5,
    run = function(backend) {
      values <- log_likelihood(model, points, backend$name, backend$threads, gradient = TRUE)
      c(values, attr(values, "gradient"))
    }
  )
}
