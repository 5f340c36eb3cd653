# How much work a capture-recapture model is, and the work by which two backends are compared.

# Several capture-recapture jobs, each done `times` times.
scr_total_work <- function(works, times = 1) {
  seconds <- vapply(works, `[[`, 0, "seconds")
  largest <- if (length(works) > 0) works[[which.max(seconds)]] else list(family = "scr")
  replace(largest, "seconds", times * sum(seconds))
}

# Likelihoods at so many `points`, of which the caller has `together` at a time.
scr_work <- function(model, points, gradient = FALSE, together = points, tolerance = 1e-8) {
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
  seconds <- seconds * effects_cost(model) * if (gradient) 1 else 0.4
  is_alone <- together == 1 && !moves
  kind <- paste(c(
    "open"[inherits(model, "gannet_scr_open_model")], "moving"[moves],
    "least-cost"[!is.null(model$designs$resistance)], model$detectfn,
    effect_parameters(model), if (gradient) "gradients" else "values", "one at a time"[is_alone],
    "of size", size_label(1e9 * seconds)
  ), collapse = " ")
  list(family = "scr", seconds = points * seconds, kind = kind, trial = function(threads) {
    scr_trial(model, trial_steps(seconds, threads, 1, min(points, 1024)), gradient, is_alone,
              model$arguments$tolerance %||% tolerance)
  })
}

scr_fit_work <- function(model, method) {
  if (method == "ml") scr_work(model, 50, TRUE, together = 1) else
    scr_work(model, 5000, tolerance = 1e-4)
}

# Each side skips its own far cells, within the `tolerance` of each term. Gradients are compared in
# the optimiser's units, and large numbers by their ratio.
scr_trial <- function(model, count, gradient, is_alone, tolerance) {
  specification <- replace(scr_specification(model), "tolerance", tolerance)
  points <- points_near(model$start, count)
  list(family = "scr", name = "trial", tolerance = max(1e-4, 100 * tolerance),
       run = function(backend) {
         backend$batch_bytes <- if (is_alone && backend$name == "cuda") 1 else backend$batch_bytes
         result <- cpp_evaluate(specification, backend, points, gradient, NULL)
         asinh(c(result$value, if (gradient) result$gradient %times% unname(model$scale)))
       })
}

backend_workloads$scr <- function(sized) {
  list(
    scr_workload("closed", simulated_scr_model(sized(5, 20), 1), sized(4, 128)),
    scr_workload("open", simulated_scr_model(sized(4, 16), sized(3, 8)), sized(4, 32)),
    scr_workload("open with movement", simulated_scr_model(sized(3, 12), sized(3, 5), TRUE), 2),
    scr_workload("open with learning", simulated_scr_model(3, 3, TRUE, list(lambda0 ~ bk)), 2),
    scr_workload("negative binomial", simulated_scr_model(4, 1, detector = "count"), 2),
    scr_workload("single-catch", simulated_scr_model(4, 1, detector = "single"), 2),
    scr_workload("animal effects", simulated_scr_model(3, 1, FALSE, list(sigma ~ (1 | animal))), 2),
    scr_workload("animal fields", simulated_scr_model(3, 1, field = "exponential"), 1),
    scr_workload("signals", simulated_scr_model(3, 1, detector = "signal"), 2),
    scr_workload("collars and sightings", collared_scr_model(), 2)
  )
}

scr_workload_truth <- c(D = log(0.01), superD = log(0.02), lambda0 = log(0.2), sigma = log(700),
                        phi = 1.5, b = -1, move.a = log(500), lambda0.bkTRUE = 0.5, size = 0,
                        sd.sigma = -2, sd.field = 0, range.field = 7, beta0 = 75, beta1 = -4,
                        sdS = 1, lambda0.cover = 0.3, D.x = 0.2)

# A square grid, with `across` detectors on each side. Any counts are negative binomial.
simulated_scr_model <- function(across, sessions, moves = FALSE, formulas = list(),
                                detector = "proximity", field = NULL) {
  line <- 1000 * seq_len(across)
  grid <- data.frame(detector = seq_len(across^2), expand.grid(x = line, y = line))
  none <- data.frame(session = character(), animal = character(), occasion = integer(),
                     detector = character())
  grids <- stats::setNames(rep(list(grid), sessions), 2000 + seq_len(sessions))
  suppressMessages(suppressWarnings({
    hears <- detector_type(detector)$has_signals
    none$signal <- if (hears) numeric()
    plan <- scr_data(none, grids, detector, occasions = if (hears) 1 else 4,
                     threshold = if (hears) 50)
    mesh <- scr_mesh(plan, buffer = 3000, spacing = if (sessions == 1) 250 else 500)
    model <- if (sessions == 1) {
      scr_model(plan, mesh, if (hears) "SS" else "HHN", formulas, field = field,
                negative_binomial = detector == "count")
    } else {
      scr_open_model(plan, mesh, formulas = formulas, recruitment = "b",
                     movement = if (moves) "diffusion" else "static")
    }
    survey <- stats::simulate(model, seed = 1, parameters = scr_workload_truth[names(model$start)])
    stats::update(model, data = survey[[1]])
  }))
}

# Collars as the marks, with selection and a trend, so that it has both kinds of given field.
collared_scr_model <- function() {
  grid <- data.frame(detector = 1:9, expand.grid(x = 1000 * 1:3, y = 1000 * 1:3))
  fixes <- data.frame(animal = rep(1:3, each = 5), x = rep(1000 * 1:3, each = 5) + 700 * sin(1:15),
                      y = 2000 + 700 * cos(2 * 1:15), time = NA)
  cells <- expand.grid(x = 500 * -3:11, y = 500 * -3:11)
  suppressMessages(scr_model(
    scr_data(data.frame(animal = 1:2, occasion = 1:2, detector = 4:5), grid, "count",
             marking = FALSE, unmarked = matrix(0:2, 9, 2), telemetry = fixes),
    as_scr_mesh(cbind(cells, cover = sin(cells$x / 700))), formulas = list(D ~ x),
    selection = "cover"
  ))
}

# For single-catch traps these are of the mean-field bound, which needs no random numbers.
scr_workload <- function(name, model, count) {
  points <- points_near(scr_workload_truth[names(model$start)], count)
  list(
    family = "scr", name = sprintf("%s, %d gradients", name, count), tolerance = 1e-5,
    run = function(backend) {
      result <- cpp_evaluate(scr_specification(model), backend, points, TRUE, NULL)
      c(result$value, result$gradient)
    }
  )
}
