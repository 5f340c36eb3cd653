# A short fit to a community simulated in plain R. `heat` is constant within a site, and there is
# one factor for the sites. `curve` is the mean effect of the square of heat, which the fit lacks,
# `noise` the SD of lognormal noise, and `zeros` the share of cells that are set to 0.
residual_fit <- function(family, seed, sites = 100, visits = 1, species = 10, curve = 0, noise = 0,
                         zeros = 0, intercept = NULL) {
  withr::local_seed(seed)
  data <- data.frame(site = rep(seq_len(sites), each = visits))
  data$heat <- stats::rnorm(sites)[data$site]
  data$rain <- stats::rexp(nrow(data))
  intercept <- intercept %||% if (family %in% c("probit", "binomial")) -0.5 else 1
  effects <- matrix(stats::rnorm(5 * species, c(intercept, 0, 0, 0, curve),
                                 c(0.7, 0.4, 0.2, 0.7, abs(curve) / 4)), 5)
  link <- cbind(1, data$heat, data$rain, stats::rnorm(sites)[data$site], data$heat^2 - 1) %*%
    effects
  size <- length(link)
  link <- link + stats::rnorm(size, 0, noise)
  y <- switch(family,
    probit = stats::rbinom(size, 1, stats::pnorm(link)),
    binomial = stats::rbinom(size, 8, stats::pnorm(link)),
    normal = 50 + 10 * stats::rnorm(size, link), poisson = stats::rpois(size, exp(link)),
    lognormal_poisson = stats::rpois(size, exp(stats::rnorm(size, link, 0.6))),
    negative_binomial = stats::rnbinom(size, 2, mu = exp(link))
  )
  y <- matrix(y * (stats::runif(size) >= zeros), ncol = species,
              dimnames = list(NULL, paste0("sp", seq_len(species))))
  y[sample.int(size, size %/% 50)] <- NA
  model <- suppressWarnings(jsdm_model(y, ~ heat + rain, data, family,
                                       levels = list(jsdm_level("site", factors = 2)),
                                       trials = if (family == "binomial") 8))
  brief_fit(model, chains = 1, draws = 25, warmup = 200, thin = 4, seed = seed)
}

residual_families <- c("probit", "binomial", "normal", "poisson", "lognormal_poisson",
                       "negative_binomial")

# The p-value of each check of residuals.
residual_chances <- function(fit) {
  checks <- stack_columns(with_seed(1, residual_checks(fit)))
  stats::setNames(checks$value, sub("residuals: ", "", checks$check))
}
