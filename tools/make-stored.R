# Writes the stored examples of the installed gannet's format version, which every later release
# must open. All their data are simulated or invented. It never replaces one.
# Usage: Rscript tools/make-stored.R

library(gannet)

folder <- file.path("tests/testthat/fixtures", paste0("format-", gannet:::format_version))
dir.create(folder, showWarnings = FALSE)

store <- function(family, model, ..., has_ml = FALSE) {
  file <- file.path(folder, paste0(family, ".rds"))
  if (file.exists(file)) {
    return(message(file, " exists, and is left as it is."))
  }
  arguments <- list(chains = 2, seed = 1, backend = "cpu", threads = 1, progress = FALSE, ...)
  path <- tempfile()
  posterior <- suppressWarnings(fit(model, draws = 10, chains = 2, seed = 1, backend = "cpu",
                                    checkpoint = path, progress = FALSE, ...))
  estimate <- if (has_ml) fit(model, method = "ml")
  saveRDS(list(
    model = model, posterior = posterior, estimate = estimate, arguments = arguments,
    checkpoint = readBin(path, "raw", file.size(path)), coefficients = coef(posterior)
  ), file, version = 3, compress = "xz")
}

traps <- data.frame(detector = 1:16, expand.grid(x = 0:3 * 50, y = 0:3 * 50))
none <- data.frame(animal = character(), occasion = integer(), detector = character())
plan <- scr_data(none, traps, detector = "proximity", occasions = 4)
mesh <- scr_mesh(plan, buffer = 120, spacing = 30)
closed <- scr_model(plan, mesh, detectfn = "HHN")
truth <- log(c(D = 4, lambda0 = 0.4, sigma = 30))
closed <- update(closed, data = simulate(closed, seed = 1, parameters = truth)[[1]])
store("closed", closed, warmup = 150, thin = 1, sampler = "nuts", has_ml = TRUE)

years <- stats::setNames(rep(list(traps), 3), 2001:2003)
plan <- scr_data(cbind(none, session = character()), years, detector = "proximity", occasions = 4)
open <- scr_open_model(plan, scr_mesh(plan, buffer = 120, spacing = 30))
truth <- c(lambda0 = -1, phi = 1, b = -0.5, superD = 2, sigma = 3.4)
open <- update(open, data = simulate(open, seed = 1, parameters = truth)[[1]])
store("open", open, warmup = 50, thin = 1, sampler = "independence", has_ml = TRUE)

survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))[1:40, ]
joint <- jsdm_model(survey[c("sp01", "sp02", "sp03", "sp04")] > 0, ~climate, survey,
                    levels = list(jsdm_level("site", c("x", "y"), factors = 2)))
store("joint", joint, warmup = 100, thin = 2)

series <- ssm_model(
  data.frame(year = 1:6, count = c(3, 5, NA, 2, 6, 4)), time = "year",
  initial = quote(n ~ dpois(6)), process = quote(n ~ dpois(phi * n + 3)),
  observe = quote(count ~ dbinom(n, 0.6)), priors = list(phi ~ dbeta(2, 2))
)
store("state-space", series, warmup = 20, thin = 1, sampler = "independence")
store("state-space-walk", series, warmup = 20, thin = 1, sampler = "random_walk")

# The kinds of model that 2.0.0 added.
simulated <- function(...) {
  model <- gannet:::simulated_scr_model(3, 1, ...)
  update(model, mesh = scr_mesh(model$data, buffer = 2400, spacing = 500))
}
added <- list(
  marks = update(gannet:::collared_scr_model(), overdispersion = 1.5),
  signals = simulated(detector = "signal"),
  effects = simulated(formulas = list(sigma ~ (1 | animal))),
  fields = update(simulated(field = "exponential"),
                  fixed = list(range.field = 900, sd.field = 0.3)),
  counts = simulated(detector = "count")
)
for (name in names(added)) {
  store(paste0("closed-", name), added[[name]], warmup = 10, thin = 1, sampler = "independence",
        has_ml = TRUE)
}
store("closed-single", simulated(detector = "single"), warmup = 50, thin = 1, has_ml = TRUE)

counts <- as.matrix(survey[c("sp02", "sp03", "sp05", "sp06", "sp08", "sp09")])
visits <- array(NA, c(dim(counts), 2), c(dimnames(counts), list(NULL)))
visits[, , 1] <- cbind(counts[, 1] > 1, counts[, 2:3], pmin(counts[, 4:6], 3))
visits[, 1, 2] <- counts[, 1] %% 2
visits[, 5, 1] <- visits[, 5, 1] / 3
families <- c("probit", "hurdle_lognormal", "hurdle_negative_binomial", "ordinal", "ordered_beta",
              "binomial")
store("joint-families", warmup = 100, thin = 2, jsdm_model(
  visits, ~climate, survey, families, levels = list(row = jsdm_level(factors = 1)), trials = 3,
  detection = ~effort
))

survey$year <- rep_len(2001:2004, nrow(survey))
store("joint-terms", warmup = 100, thin = 2, jsdm_model(
  counts > 0, ~ s(climate, k = 4) + effort, survey, axis_formula = ~ x + y, axes = 1,
  select = ~effort,
  levels = list(place = jsdm_level(coords = c("x", "y"), time = "year", factors = 1),
                site = jsdm_level("site", common = TRUE))
))

stages <- ssm_model(
  data.frame(year = 1:6, count = c(30, 35, NA, 28, 36, 41)), time = "year",
  initial = quote(for (a in 1:2) n[a] ~ dnorm(15, 3)),
  process = quote(for (a in 1:2) n[a] ~ dnorm(n[a] + h, 1)),
  observe = quote(count ~ dnorm(sum(n[1:2]), 2)),
  priors = list(spread ~ dexp(1), h[year] ~ dnorm(0, spread))
)
store("state-space-effects", stages, warmup = 100, thin = 1, sampler = "hamiltonian")
