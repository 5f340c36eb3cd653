# The studies and timed calls of families.R. Each call returns the function to time.

packaged <- function(name, package) {
  objects <- new.env()
  utils::data(list = name, package = package, envir = objects)
  objects[[name]]
}

birds <- function(spatial) {
  list(y = packaged("hbef2015", "spOccupancy"), spatial = spatial,
       formula = ~ scale(Elevation) + I(scale(Elevation)^2),
       detection = ~ scale(day) + scale(tod) + I(scale(day)^2))
}

shore <- function() {
  all <- packaged("Skabbholmen", "gllvm")
  list(y = all$Y, data = as.data.frame(scale(all$X[c("Elevation", "Year")])), family = "ordinal",
       formula = ~ Elevation + Year, factors = 2,
       peer = list(family = "ordinal", zeta.struc = "common"))
}

# The algae that were found 10 times or more. With factors gllvm's fit is singular, so the two are
# compared without, where its likelihood is exact.
kelp <- function(factors) {
  all <- packaged("kelpforest", "gllvm")
  y <- as.matrix(all$Y[all$SPinfo$GROUP == "ALGAE"])
  data <- data.frame(fronds = log1p(all$X$KELP_FRONDS), rock = all$X$PERCENT_ROCKY)
  list(y = y[, colSums(y > 0, na.rm = TRUE) >= 10], data = as.data.frame(scale(data)),
       family = "ordered_beta", formula = ~ fronds + rock, factors = factors,
       peer = if (identical(factors, 0)) list(family = "orderedBeta", method = "EVA"))
}

# Its authors fitted the presences and the log counts apart.
shrubs <- function(root, family) {
  objects <- new.env()
  load(file.path(root, "shrubs", "models.RData"), objects)
  first <- suppressMessages(gannet::as_jsdm_model(objects$models[[1]], conventions = "gannet",
                                                  lonlat = FALSE))
  counts <- round(exp(objects$models[[2]]$Y))
  stats::update(first, y = replace(counts, is.na(counts), 0), family = family,
                levels = list(gannet::jsdm_level("plot")))
}

# The levels are the peers': two factors, and for space an NNGP of 15 neighbours.
occupancy_model <- function(study) {
  level <- if (study$spatial) gannet::jsdm_level("site", c("X", "Y"), 2, neighbours = 15) else
    gannet::jsdm_level("site", factors = 2)
  gannet::jsdm_model(study$y, study$formula, detection = study$detection, levels = list(level))
}

cover_model <- function(study) {
  levels <- if (!identical(study$factors,
                           0)) list(row = gannet::jsdm_level(factors = study$factors))
  suppressMessages(gannet::jsdm_model(study$y, study$formula, study$data, study$family,
                                      levels = as.list(levels)))
}

default_fit <- function(build, study, settings) {
  function() {
    suppressWarnings(gannet::fit(build(study), backend = settings$backend,
                                 threads = settings$threads, seed = 1, progress = FALSE))
  }
}

# A chain for each thread, each in a process of its own. It gives the draws in the shape of a gannet
# fit's samples, and the posterior means of occupancy and of detection on each visit that was made.
spoccupancy_fit <- function(study, threads, sweeps) {
  chain <- function(seed) {
    set.seed(seed)
    arguments <- list(study$formula, study$detection, study$y, n.factors = 2, verbose = FALSE,
                      n.burn = sweeps / 4, n.thin = 10)
    result <- if (study$spatial) {
      do.call(spOccupancy::sfMsPGOcc, c(arguments, n.batch = sweeps / 25, batch.length = 25))
    } else {
      do.call(spOccupancy::lfMsPGOcc, c(arguments, n.samples = sweeps))
    }
    c(lapply(result[c("beta.samples", "alpha.samples", "lambda.samples")], unclass),
      list(presence = t(colMeans(result$psi.samples)), visits = result$X.p))
  }
  function() {
    chains <- parallel::mclapply(seq_len(threads), chain, mc.cores = threads)
    species <- nrow(study$y$y)
    stacked <- function(name) {
      draws <- do.call(rbind, lapply(chains, `[[`, name))
      aperm(array(draws, c(nrow(draws), species, ncol(draws) / species)), c(1, 3, 2))
    }
    alpha <- stacked("alpha.samples")
    list(
      beta = stacked("beta.samples"), alpha = alpha,
      levels = list(list(lambda = stacked("lambda.samples"))),
      presence = Reduce(`+`, lapply(chains, `[[`, "presence")) / threads,
      detection = apply(alpha, 3,
                        function(own) rowMeans(stats::plogis(chains[[1]]$visits %*% t(own))))
    )
  }
}

# With standard errors, which is its default. It gives the slopes.
gllvm_fit <- function(study) {
  arguments <- list(study$y, study$data, formula = study$formula, num.lv = study$factors, seed = 1)
  function() t(suppressWarnings(do.call(gllvm::gllvm, c(arguments, study$peer)))$params$Xcoef)
}

# A community in which a quarter of the cells hold a species. "visits" is probit, with that many.
simulated_model <- function(family, rows, species, visits = 3) {
  set.seed(1)
  normals <- function(rows, columns) matrix(stats::rnorm(rows * columns), rows)
  x <- normals(rows, 4)
  link <- cbind(x, normals(rows, 5)) %*% (0.3 * normals(9, species)) - 0.9
  latent <- link + normals(rows, species)
  cells <- length(link)
  y <- switch(family,
    probit = latent > 0, ordinal = array(findInterval(latent, 0:3 / 2), dim(link)),
    hurdle_lognormal = (latent > 0) * exp(link + normals(rows, species)),
    hurdle_negative_binomial = (latent > 0) * (1 + stats::rnbinom(cells, 2, mu = exp(1 + link))),
    ordered_beta = (latent > 0) *
      stats::rbeta(cells, 8 * stats::pnorm(link), 8 * stats::pnorm(-link)),
    visits = array(c(latent > 0) & stats::runif(cells * visits) < 0.5, c(rows, species, visits))
  )
  has_visits <- family == "visits"
  suppressMessages(gannet::jsdm_model(
    y, ~., as.data.frame(x), if (has_visits) "probit" else family,
    levels = list(row = gannet::jsdm_level(factors = 5)), detection = if (has_visits) ~wind,
    visit_covariates = if (has_visits) list(wind = normals(rows, visits))
  ))
}

# The processor's seconds for a sweep of one chain after its warm-up. Set-up is left out.
sweep_seconds <- function(build, family, size, sweeps) {
  model <- do.call(build, c(list(family), size))
  seconds <- function(thin) {
    system.time(suppressWarnings(gannet::fit(
      model, chains = 1, warmup = 100, draws = 1, thin = thin, backend = "cpu", threads = 1,
      seed = 1, progress = FALSE
    )))[["user.self"]]
  }
  function() {
    seconds(1) # which loads what R needs
    (seconds(1 + sweeps) - seconds(1)) / sweeps
  }
}
