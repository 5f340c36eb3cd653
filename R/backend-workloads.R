# The simulated work of gannet_check_backend(). A workload has a `run(backend)`, which gives numbers
# that two backends must match to within its `tolerance`.

backend_workloads <- function(large) {
  sized <- function(small, big) if (large) big else small
  with_seed(1, list(
    scr_workload("closed", simulated_scr_model(sized(5, 20), 1), sized(4, 128)),
    scr_workload("open", simulated_scr_model(sized(4, 16), sized(3, 8)), sized(4, 32)),
    scr_workload("open with movement", simulated_scr_model(sized(3, 12), sized(3, 5), TRUE), 2),
    jsdm_workload(sized(150, 10000), sized(8, 200)),
    ssm_workload(sized(100, 4096), sized(4, 64))
  ))
}

workload_truth <- c(D = log(0.01), superD = log(0.02), lambda0 = log(0.2), sigma = log(700),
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
      scr_open_model(plan, mesh, movement = if (moves) "diffusion" else "static")
    survey <- stats::simulate(model, seed = 1, parameters = workload_truth[names(model$start)])
    stats::update(model, data = survey[[1]])
  }))
}

# Rows that differ a little from `centre`.
points_near <- function(centre, count) {
  t(centre * matrix(1 + stats::rnorm(count * length(centre), 0, 0.005), ncol = count,
                    dimnames = list(names(centre), NULL)))
}

scr_workload <- function(name, model, count) {
  points <- points_near(workload_truth[names(model$start)], count)
  list(
    family = "scr", name = sprintf("%s, %d gradients", name, count), tolerance = 1e-5,
    run = function(backend) {
      values <- log_likelihood(model, points, backend$name, backend$threads, gradient = TRUE)
      c(values, attr(values, "gradient"))
    }
  )
}

# Chains drift apart once a rounding changes an acceptance, so only their first sweep is compared.
jsdm_workload <- function(sites, species, sweeps = 50) {
  normals <- function(rows, columns) matrix(stats::rnorm(rows * columns), rows)
  x <- normals(sites, 3)
  y <- x %times% normals(3, species) / 2 + normals(sites, species) > 0
  colnames(y) <- paste0("species", seq_len(species))
  model <- jsdm_model(y, ~climate, data.frame(site = factor(seq_len(sites)), climate = x[, 1]),
                      levels = list(jsdm_level("site", factors = 2)))
  specification <- jsdm_specification(model)
  list(
    family = "jsdm", name = sprintf("%d by %d, %d sweeps", sites, species, sweeps),
    tolerance = 2e-3,
    run = function(backend) {
      core <- cpp_jsdm_start(specification, backend, 1L, 2L, 1L)
      on.exit(cpp_jsdm_release(core))
      first <- cpp_jsdm_advance(core, 1, 1, FALSE, take_interrupt)
      cpp_jsdm_advance(core, 1, sweeps - 1, FALSE, take_interrupt)
      c(first$beta, first$levels[[1]]$lambda)
    }
  )
}

ssm_workload <- function(particles, count) {
  counts <- data.frame(year = 1:30, count = 200 * exp(stats::rnorm(30, 0, 0.1)))
  model <- ssm_model(
    counts, time = "year", initial = quote(n ~ dpois(200)),
    process = quote({
      fecundity ~ dgamma(50, 50 / f)
      recruits ~ dpois(fecundity * n)
      survivors ~ dbinom(n, phi)
      n <- recruits + survivors
    }),
    observe = quote(count ~ dlnorm(log(n), 0.1)),
    priors = list(f ~ dexp(1), phi ~ dbeta(2, 2))
  )
  points <- points_near(c(f = 0.3, phi = 0.7), count)
  list(
    family = "ssm", name = sprintf("%d filters of %d particles", count, particles),
    tolerance = 1e-6,
    run = function(backend) {
      log_likelihood(model, points, backend$name, backend$threads, particles = particles, seed = 1)
    }
  )
}
