# How much work a community model is, and the work by which two backends are compared.

jsdm_fit_work <- function(model) {
  sweeps <- 20000
  list(family = "jsdm", seconds = sweeps * 5e-9 * length(model$y), requests = sweeps * 20)
}

backend_workloads$jsdm <- function(sized) {
  list(jsdm_workload(sized(150, 10000), sized(8, 200)))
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
