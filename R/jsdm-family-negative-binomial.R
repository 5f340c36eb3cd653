jsdm_family_table$negative_binomial <- new_jsdm_count_family(
  "negative binomial", variance = "fixed", has_size = TRUE,
  draw = function(z, size, ...) stats::rnbinom(length(z), size, mu = jsdm_count_mean(z)),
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
