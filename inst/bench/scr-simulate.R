# Simulated surveys for the closed SCR benchmarks. Plain R, so neither side makes its own data.

truth <- list(lambda0 = 0.1, sigma = 700, bk = log(2), cover = 0.5)
detector_spacing <- 1000
buffer <- 3000

# Grids and meshes are square: `detectors` and `cells` count one side. Density is per hectare.
# M10 has just over ten times the detectors, cells and animals of M.
sizes <- list(
  S = list(detectors = 10, cells = 50, occasions = 5, density = 0.01),
  M = list(detectors = 20, cells = 100, occasions = 5, density = 0.01),
  L = list(detectors = 32, cells = 150, occasions = 10, density = 0.0145),
  M10 = list(detectors = 64, cells = 317, occasions = 5, density = 0.0104)
)

# With `covariates`, effort varies, density follows the cells' `cover`, and an animal is more
# likely to return to a detector that it has visited.
simulate_survey <- function(size, covariates = FALSE, seed = 1) {
  set.seed(seed)
  plan <- sizes[[size]]
  line <- (seq_len(plan$detectors) - 1) * detector_spacing
  detectors <- expand.grid(x = line, y = line)
  detectors$detector <- seq_len(nrow(detectors))
  spacing <- (max(line) + 2 * buffer) / plan$cells
  centres <- (seq_len(plan$cells) - 0.5) * spacing - buffer
  cells <- expand.grid(x = centres, y = centres)
  effort <- matrix(1, nrow(detectors), plan$occasions)
  relative_density <- rep(1, nrow(cells))
  if (covariates) {
    effort[] <- sample(c(0, 0.5, 1, 1.5), length(effort), TRUE, c(0.1, 0.2, 0.4, 0.3))
    cells$cover <- sin(cells$x / 1700) + cos(cells$y / 2300)
    relative_density <- exp(truth$cover * cells$cover)
  }
  animals <- place_animals(cells, spacing, plan$density, relative_density)
  captures <- detect_animals(animals, detectors, effort, if (covariates) truth$bk else 0)
  list(captures = captures, detectors = detectors, effort = effort, cells = cells,
       spacing = spacing)
}

# The population has its expected size, which keeps each workload near its stated one.
place_animals <- function(cells, spacing, density, relative_density) {
  n <- round(density * nrow(cells) * spacing^2 / 1e4)
  cell <- sample.int(nrow(cells), n, TRUE, relative_density)
  data.frame(
    x = cells$x[cell] + spacing * stats::runif(n, -0.5, 0.5),
    y = cells$y[cell] + spacing * stats::runif(n, -0.5, 0.5)
  )
}

detect_animals <- function(animals, detectors, effort, bk) {
  records <- lapply(seq_len(nrow(animals)), function(animal) {
    squared <- (detectors$x - animals$x[animal])^2 + (detectors$y - animals$y[animal])^2
    hazard <- truth$lambda0 * exp(-squared / (2 * truth$sigma^2))
    seen <- matrix(FALSE, nrow(effort), ncol(effort))
    visited <- logical(nrow(effort))
    for (occasion in seq_len(ncol(effort))) {
      total <- effort[, occasion] * hazard * exp(bk * visited)
      seen[, occasion] <- stats::rexp(nrow(effort)) < total
      visited <- visited | seen[, occasion]
    }
    found <- which(seen, arr.ind = TRUE)
    cbind(animal = rep(animal, nrow(found)), occasion = found[, 2], detector = found[, 1])
  })
  as.data.frame(do.call(rbind, records))
}
