# How much work a community model is, and the work by which two backends are compared.

jsdm_fit_work <- function(model, chains = 4) {
  seconds <- 5e-9 * length(model$y)
  kind <- paste(c(
    counted(chains, "chain"), "of", size_label(nrow(model$y)), "by", size_label(ncol(model$y)),
    unique(model$family), vapply(model$levels, `[[`, "", "method"),
    "tree"[!is.null(model$correlation)]
  ), collapse = " ")
  list(family = "jsdm", seconds = 20000 * seconds, kind = kind, trial = function(threads) {
    jsdm_trial(model, chains, trial_steps(chains * seconds, threads, 4, 200))
  })
}

# Set-up is not timed, nor are the first five sweeps, which lack some steps. A rounding may change
# an acceptance, and with it a few species' coefficients.
jsdm_trial <- function(model, chains, sweeps) {
  model$levels <- lapply(model$levels, function(level) {
    replace(level, "factors", level$factors %||% max(level$min_factors, min(level$max_factors, 4)))
  })
  specification <- jsdm_specification(model)
  check_memory(call_core(cpp_jsdm_bytes(specification, chains)), "The sampler", "Use fewer chains.",
               NULL)
  list(family = "jsdm", name = "trial", tolerance = 2e-3, share = 0.9, run = function(backend) {
    core <- cpp_jsdm_start(specification, backend, 1L, chains, 1L)
    on.exit(cpp_jsdm_release(core))
    advance <- function(count) cpp_jsdm_advance(core, 1, count, FALSE, take_interrupt)
    first <- advance(1)
    advance(4)
    structure(asinh(c(first$beta)), seconds = seconds_taken(advance(sweeps)))
  })
}

backend_workloads$jsdm <- function(sized) {
  list(jsdm_workload(sized(150, 10000), sized(8, 200)), jsdm_counts_workload(),
       jsdm_shapes_workload())
}

# Chains drift apart once a rounding changes an acceptance, so only their first sweep is compared.
jsdm_workload <- function(sites, species, sweeps = 50) {
  normals <- function(rows, columns) matrix(stats::rnorm(rows * columns), rows)
  x <- normals(sites, 3)
  y <- x %times% normals(3, species) / 2 + normals(sites, species) > 0
  colnames(y) <- paste0("species", seq_len(species))
  model <- jsdm_model(y, ~climate, data.frame(site = factor(seq_len(sites)), climate = x[, 1]),
                      levels = list(jsdm_level("site", factors = 2)))
  jsdm_sweeps_workload(sprintf("%d by %d, %d sweeps", sites, species, sweeps), model, 1, sweeps)
}

# Enough species for a card to update them, and enough sweeps to take Hamiltonian steps.
jsdm_counts_workload <- function(sites = 60, species = 36) {
  family <- rep_len(c("poisson", "lognormal_poisson", "negative_binomial", "binomial", "normal",
                      "probit"), species)
  x <- stats::rnorm(sites)
  y <- matrix(stats::rbinom(sites * species, 6, stats::pnorm(x / 2 - 1)), sites,
              dimnames = list(NULL, paste0("species", seq_len(species))))
  y[, family == "probit"] <- y[, family == "probit"] > 0
  y[, family == "normal"] <- y[, family == "normal"] + stats::rnorm(sites)
  model <- jsdm_model(y, ~climate, data.frame(site = factor(seq_len(sites)), climate = x), family,
                      levels = list(jsdm_level("site", factors = 2)), trials = 6)
  jsdm_sweeps_workload("counts, 7 sweeps", model, 7, 7)
}

jsdm_shapes_workload <- function(sites = 60, species = 20) {
  family <- rep_len(c("probit", "ordinal", "ordered_beta", "hurdle_lognormal",
                      "hurdle_negative_binomial"), species)
  x <- stats::rnorm(sites)
  y <- array(stats::rbinom(2 * sites * species, 3, stats::pnorm(x / 2)), c(sites, species, 2))
  y[, family == "probit", ] <- y[, family == "probit", ] > 1
  y[, family == "ordered_beta", ] <- y[, family == "ordered_beta", ] / 3
  y[, family != "probit", 2] <- NA
  model <- suppressMessages(
    jsdm_model(y, ~climate, data.frame(site = factor(seq_len(sites)), climate = x), family,
               levels = list(jsdm_level("site", factors = 2)), detection = ~climate)
  )
  jsdm_sweeps_workload("thresholds, hurdles and visits, 7 sweeps", model, 7, 7)
}

# The coefficients are `compared` after so many of the `sweeps`.
jsdm_sweeps_workload <- function(name, model, compared, sweeps) {
  specification <- jsdm_specification(model)
  list(family = "jsdm", name = name, tolerance = 2e-3, run = function(backend) {
    core <- cpp_jsdm_start(specification, backend, 1L, 2L, 1L)
    on.exit(cpp_jsdm_release(core))
    first <- cpp_jsdm_advance(core, 1, compared, FALSE, take_interrupt)
    if (sweeps > compared) cpp_jsdm_advance(core, 1, sweeps - compared, FALSE, take_interrupt)
    c(first$beta, first$levels[[1]]$lambda)
  })
}
