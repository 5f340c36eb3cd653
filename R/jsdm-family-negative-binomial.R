jsdm_family_table$negative_binomial <- new_jsdm_count_family(
  "negative binomial", variance = "fixed", has_size = TRUE,
  draw = function(z, size, ...) stats::rnbinom(length(z), size, mu = jsdm_count_mean(z)),
  # The count is at most y if the odds of a Beta(y + 1, size) variate exceed its mean over its size.
  distribution = function(y, link, spread, variance, size, ...) {
    count_distribution(y, function(y) {
      threshold_chance(
        link, sqrt(variance + spread^2), sqrt(trigamma(y + 1) + trigamma(size)), list(y, size),
        chance = function(z, y, r) stats::pnbinom(y, r, mu = jsdm_count_mean(z)),
        threshold = function(p, y, r) log(r) - stats::qlogis(stats::qbeta(1 - p, r, y + 1))
      )
    })
  },
  log_constant = function(y, variance, size, ...) {
    total <- jsdm_poisson_constant(y, variance)
    for (j in seq_len(ncol(y))) {
      seen <- which(y[, j] > 0)
      counts <- unique(y[seen, j])
      terms <- outer(size[, j], counts, function(r, n) lgamma(r + n) - lgamma(r) - n * log(r))
      total[, seen] <- total[, seen] + terms[, match(y[seen, j], counts)]
    }
    total
  }
)
