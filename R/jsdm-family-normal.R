jsdm_family_table$normal <- new_jsdm_family(
  "normal", variance = "estimated", is_continuous = TRUE,
  outside = function(y, trials) is.infinite(y),
  advice = "It takes finite numbers. For amounts with zeros, use a hurdle `family`.",
  draw = function(z, ...) z,
  distribution = function(y, link, spread, variance, ...) {
    chance <- stats::pnorm(y, link, sqrt(variance + spread^2))
    list(below = chance, up_to = chance)
  },
  scores = function(y, estimate, ...) list(r2 = score_correlation(y, estimate, "pearson")),
  log_constant = function(y, variance, ...) tcross_product(-log(2 * pi * variance) / 2, !is.na(y))
)
