# The reference summarises long runs of Hmsc 3.4-0 on the Finnish birds of 2014.

bird_model <- function(spatial, tree = spatial, ...) {
  data <- utils::read.csv(shared_data("finnish_birds", "data.csv"), stringsAsFactors = TRUE)
  data <- droplevels(data[data$Year == 2014, ])
  jsdm_model(
    (data[-(1:9)] > 0) + 0, ~ Habitat + AprMay + I(AprMay^2), data,
    traits = utils::read.csv(shared_data("finnish_birds", "traits.csv"), row.names = 1),
    trait_formula = ~ Migration + log(Mass),
    tree = if (tree) shared_data("finnish_birds", "tree.nwk"),
    levels = list(route = jsdm_level("Route", if (spatial) c("x", "y"), factors = 2, ...)),
    conventions = "hmsc"
  )
}

bird_draws <- function(posterior, quantities) {
  unclass(posterior::as_draws_array(posterior))[, , quantities]
}

for (case in c("birds_plain", "birds_full")) {
  test_that(paste(case, "has Hmsc's posterior under its conventions"), {
    skip_if_not_installed("ape")
    theirs <- utils::read.csv(shared_data("..", "reference", "jsdm_birds.csv"))
    # The usual run takes every fifth entry of omega.
    kept <- long_tests() | !startsWith(theirs$quantity, "omega") | seq_len(nrow(theirs)) %% 5 == 0
    theirs <- theirs[theirs$case == case & kept, ]
    posterior <- fit(bird_model(case == "birds_full"), backend = test_backend(), threads = 2,
                     thin = 6, seed = 1, progress = FALSE)
    draws <- bird_draws(posterior, theirs$quantity)
    is_beta <- startsWith(theirs$quantity, "beta[")
    expect_lt(max(apply(draws[, , is_beta], 3, posterior::rhat)), 1.01)

    errors <- apply(draws, 3, posterior::mcse_mean)
    expect_lt(stats::median(errors / theirs$mcse), 1.1)
    gaps <- (apply(draws, 3, mean) - theirs$mean) / sqrt(errors^2 + theirs$mcse^2)
    expect_lt(sqrt(mean(gaps^2)), 1.5)
    expect_lt(max(abs(gaps)), 5)

    # The reference has no error for its SDs, so it gets this run's, scaled as for the means.
    sd_errors <- apply(draws, 3, posterior::mcse_sd) * sqrt(1 + (theirs$mcse / errors)^2)
    sd_gaps <- (apply(draws, 3, stats::sd) - theirs$sd) / sd_errors
    expect_lt(sqrt(mean(sd_gaps[is_beta]^2)), 1.5)
    expect_lt(max(abs(sd_gaps[is_beta])), 5)
    # The tails of omega are too heavy for that error to be reliable.
    ratios <- apply(draws[, , !is_beta], 3, stats::sd) / theirs$sd[!is_beta]
    expect_within(stats::median(ratios), 1, 0.05, "SDs")
  })
}

test_that("finer approximations bring the birds' posterior closer to the full process's", {
  skip_unless_long_tests()
  means <- function(...) {
    posterior <- fit(bird_model(TRUE, FALSE, ...), threads = 2, seed = 1, progress = FALSE)
    draws <- posterior::as_draws_matrix(posterior)
    draws <- draws[, grepl("^(beta|omega)", colnames(draws))]
    list(mean = colMeans(draws), sd = apply(draws, 2, stats::sd))
  }
  full <- means(method = "full")
  gap <- function(...) sqrt(mean(((means(...)$mean - full$mean) / full$sd)^2))
  nearest <- c(gap(method = "nngp", neighbours = 1), gap(method = "nngp", neighbours = 15))
  knotted <- c(gap(method = "gpp", knots = 2), gap(method = "gpp", knots = 8))
  message("Gaps in SDs: ", toString(signif(c(nearest, knotted), 2)))
  expect_lt(nearest[2], nearest[1] / 2)
  expect_lt(knotted[2], knotted[1] / 2)
  expect_lt(max(nearest[2], knotted[2]), 0.06)
})
