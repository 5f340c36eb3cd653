# What the families' distribution functions share. Arguments have a value for each cell.

# `up_to` is the distribution function of whole numbers from 0.
count_distribution <- function(y, up_to) {
  list(below = if (any(y > 0)) (y > 0) * up_to(pmax(y - 1, 0)) else 0 * y, up_to = up_to(y))
}

# The mean of f(x) over a standard normal x, by Gauss-Hermite quadrature on 15 points.
normal_average <- function(f) {
  nodes <- c(0.799129068324548, 1.60671006902873, 2.43243682700976, 3.28908242439877,
             4.19620771126902, 5.19009359130478, 6.36394788882984)
  weights <- c(0.232462293609732, 0.0894177953998444, 0.0173657744921376, 0.00156735750354996,
               5.64214640518902e-05, 5.9754195979206e-07, 8.58964989963318e-10)
  total <- (1 - 2 * sum(weights)) * f(0)
  for (i in seq_along(nodes)) {
    total <- total + weights[i] * (f(nodes[i]) + f(-nodes[i]))
  }
  total
}

# The chance that Z ~ N(link, sd^2) is below a random threshold, whose SD is about `width`.
# `chance(z, ...)` is that chance given Z, and `threshold(p, ...)` the threshold's quantile. Their
# dots are the `parameters`. Quadrature runs over the narrower of the two variables, since over the
# wider it would meet a step.
threshold_chance <- function(link, sd, width, parameters, chance, threshold) {
  at <- function(f, x, cells) do.call(f, c(list(x), lapply(parameters, `[`, cells)))
  result <- numeric(length(link))
  known <- which(sd == 0)
  result[known] <- at(chance, link[known], known)
  narrow <- which(sd > 0 & sd <= width)
  result[narrow] <- normal_average(function(x) at(chance, link[narrow] + x * sd[narrow], narrow))
  wide <- which(sd > width)
  # Quantiles are slow, and many cells share them.
  key <- Reduce(function(key, values) {
    match(key, key) + length(wide) * (match(values[wide], values[wide]) - 1)
  }, parameters, numeric(length(wide)))
  first <- !duplicated(key)
  shared <- match(key, key[first])
  result[wide] <- normal_average(function(x) {
    stats::pnorm(at(threshold, stats::pnorm(x), wide[first])[shared], link[wide], sd[wide])
  })
  result
}
