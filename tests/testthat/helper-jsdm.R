# Those that need no `trials`.
jsdm_families <- c("probit", "normal", "poisson", "lognormal_poisson", "negative_binomial")

example_path <- function(name) {
  system.file("extdata", name, package = "gannet")
}

# The shipped simulated community: its `data`, `counts` and `traits`.
jsdm_example <- function() {
  survey <- utils::read.csv(example_path("simulated_community.csv"))
  species <- startsWith(names(survey), "sp")
  list(data = survey[!species], counts = as.matrix(survey[species]),
       traits = utils::read.csv(example_path("simulated_traits.csv")))
}

# A run too short to converge, for tests of what is done with its draws.
brief_fit <- function(model, chains = 2, draws = 30, warmup = 100, thin = 2, seed = 1, ...) {
  withCallingHandlers(
    fit(model, chains = chains, draws = draws, warmup = warmup, thin = thin, seed = seed,
        backend = test_backend(), progress = FALSE, ...),
    gannet_warning_fit = function(warning) invokeRestart("muffleWarning")
  )
}

expect_told <- function(code, pattern) {
  expect_input_condition(code, pattern, "gannet_message")
}

# Every family and kind of input at once, fitted on first use.
mixed_fit <- local({
  result <- NULL
  function() {
    result <<- result %||% brief_fit(mixed_model(), draws = 60)
    result
  }
})

mixed_model <- function() {
  example <- jsdm_example()
  y <- example$counts[, 1:6]
  y[, 1:2] <- y[, 1:2] > 0
  y[, 3] <- 500 + 100 * log1p(y[, 3])
  y[cbind(1:60, 1:6)] <- NA
  family <- c("probit", jsdm_families)
  offset <- outer(log(example$data$effort), family %in% jsdm_families[3:5])
  related <- 0.5 * (diag(6) + kronecker(diag(2), matrix(1, 3, 3)))
  jsdm_model(
    y, ~ poly(climate, 2, raw = TRUE) + habitat, example$data, family, example$traits, ~size,
    `dimnames<-`(related, list(colnames(y), colnames(y))), offset = offset, scale_y = TRUE,
    levels = list(jsdm_level("site", c("x", "y"), factors = 2), jsdm_level("plot", factors = 1))
  )
}
