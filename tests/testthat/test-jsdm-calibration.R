# The truth is drawn from the prior and the data from the model, in plain R. Covariates and traits
# lie far from zero, so a slip in scaling, or in undoing it, moves the ranks.
community_design <- function() {
  species <- paste0("sp", 1:5)
  site <- rep(1:10, each = 3)
  related <- 0.3 * diag(5) + 0.7 * outer(1:5 > 2, 1:5 > 2, "==")
  list(
    data = data.frame(site, time = site^1.3, rain = 50 + 10 * sin(1:30), effort = rep(1:2, 15)),
    traits = data.frame(species, mass = c(3, 9, 4, 6, 8)), ranges = c(0, 2, 5, 20),
    tree = `dimnames<-`(related, list(species, species))
  )
}

shrunk_loadings <- function(factors) {
  precision <- cumprod(stats::rgamma(factors, 6, c(1, 2)[seq_len(factors)]))
  matrix(stats::rnorm(5 * factors) / sqrt(stats::rgamma(5 * factors, 4, 4) * precision), factors)
}

community_truth <- function(design) {
  data <- design$data
  mass <- design$traits$mass
  gamma <- matrix(stats::rnorm(4, c(0.3, 0, 0, -0.2), 0.4), 2)
  v <- solve(stats::rWishart(1, 10, diag(1 / 2, 2))[, , 1])
  rho <- sample(0:100 / 100, 1, prob = c(100, rep(1, 100)))
  beta <- gamma %*% rbind(1, c(scale(mass))) +
    t(chol(v)) %*% matrix(stats::rnorm(10), 2) %*% chol(rho * design$tree + (1 - rho) * diag(5))
  range <- sample(design$ranges, 1, prob = c(3, 1, 1, 1))
  kernel <- if (range == 0) diag(10) else exp(-as.matrix(stats::dist(unique(data$time))) / range)
  site <- shrunk_loadings(1)
  row <- shrunk_loadings(2)
  variance <- c(1, 1 / stats::rgamma(1, 6, 2), 0.01, 1 / stats::rgamma(1, 6, 2), 0.01)
  size <- stats::rgamma(1, 4, 1)
  z <- log(data$effort) + cbind(1, scale(data$rain)) %*% beta +
    drop(stats::rnorm(10) %*% chol(kernel))[data$site] %*% site +
    matrix(stats::rnorm(60), 30) %*% row + stats::rnorm(150, 0, rep(sqrt(variance), each = 30))
  y <- cbind(z[, 1] > 0, z[, 2], matrix(stats::rpois(60, exp(z[, 3:4])), 30),
             stats::rnbinom(30, size, mu = exp(z[, 5])))
  y[cbind(1:10 * 3, 1:5)] <- NA
  unscale <- function(u) rbind(c(1, -mean(u) / stats::sd(u)), c(0, 1 / stats::sd(u)))
  a <- unscale(data$rain)
  list(y = `colnames<-`(y, design$traits$species), values = c(
    stats::setNames(c(a %*% beta), sprintf("beta[%s,sp%d]", c("(Intercept)", "rain"),
                                           rep(1:5, each = 2))),
    stats::setNames(c(a %*% gamma %*% t(unscale(mass))), sprintf(
      "gamma[%s,%s]", c("(Intercept)", "rain"), rep(c("(Intercept)", "mass"), each = 2)
    )),
    "v[(Intercept),rain]" = (a %*% v %*% t(a))[1, 2], rho = rho, range_site = range,
    "variance[sp2]" = variance[2], "variance[sp4]" = variance[4], "size[sp5]" = size,
    "omega_site[sp2,sp3]" = site[2] * site[3], "omega_row[sp1,sp1]" = sum(row[, 1]^2),
    "omega_row[sp4,sp5]" = sum(row[, 4] * row[, 5])
  ))
}

community_ranks <- function(replicates, tamper = identity) {
  design <- community_design()
  shrinkage <- list(nu = 8, a1 = 6, b1 = 1, a2 = 6, b2 = 2)
  levels <- list(
    site = jsdm_level("site", "time", 1, priors = c(shrinkage, list(range_grid = design$ranges))),
    row = jsdm_level(factors = 2, priors = shrinkage)
  )
  priors <- list(gamma_mean = c(0.3, 0, 0, -0.2), gamma_covariance = 0.16, v_scale = 2, v_df = 10,
                 variance_shape = 6, variance_rate = 2, size_shape = 4, size_rate = 1)
  t(replicate_with(replicates, function() {
    truth <- community_truth(design)
    # A species may by chance be always present, which warns.
    model <- suppressWarnings(jsdm_model(
      truth$y, ~ rain + offset(log(effort)), design$data, jsdm_families, design$traits, ~mass,
      design$tree, levels, priors = priors, conventions = "hmsc"
    ))
    result <- brief_fit(tamper(model), 1, calibration_draws, warmup = 400, thin = 40,
                        seed = sample.int(1e6, 1), threads = 1)
    draws <- as.data.frame(posterior::as_draws_df(result))
    mapply(rank_among, truth$values, draws[names(truth$values)])
  }))
}

test_that("the posterior is calibrated, from the user's data to the draws", {
  skip_unless_long_tests()
  expect_identical(miscalibrated(community_ranks(400)), character())
})

test_that("calibration fails when a trait's centring is not undone", {
  skip_unless_long_tests()
  failed <- miscalibrated(community_ranks(200, function(model) {
    model$trait_map[1, 2] <- 0
    model
  }))
  expect_true(all(c("gamma[(Intercept),(Intercept)]", "gamma[rain,(Intercept)]") %in% failed))
})
