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
