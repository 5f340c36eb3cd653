jsdm_family_table$binomial <- new_jsdm_family(
  "binomial", is_count = TRUE, has_trials = TRUE,
  outside = function(y, trials) y < 0 | y > trials | y != round(y),
  advice = "It takes whole numbers from 0 to the row's `trials`. Give counts, and not shares.",
  draw = function(link, trials, ...) stats::rbinom(length(link), trials, stats::pnorm(link)),
  # There are at most y successes if a Beta(y + 1, trials - y) variate exceeds their chance.
  distribution = function(y, link, spread, trials, ...) {
    count_distribution(y, function(y) {
      fewer <- pmin(y, trials - 1)
      share <- (fewer + 1) / (trials + 1)
      width <- sqrt(share * (1 - share) / (trials + 2)) / stats::dnorm(stats::qnorm(share))
      pmax(y >= trials, threshold_chance(
        link, spread, width, list(fewer, trials),
        chance = function(z, y, n) stats::pbinom(y, n, stats::pnorm(z)),
        threshold = function(p, y, n) stats::qnorm(stats::qbeta(p, y + 1, n - y))
      ))
    })
  },
  scores = function(...) score_counts(...),
  log_constant = function(y, variance, trials, ...) {
    matrix(rowSums(lchoose(trials, y), na.rm = TRUE), nrow(variance), nrow(y), byrow = TRUE)
  }
)
