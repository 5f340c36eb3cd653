# A hurdle species is two columns of the model: its presence, which is probit, and its `amount`
# where present. See jsdm-hurdles.R.

jsdm_family_table$hurdle_lognormal <- new_jsdm_family(
  "hurdle lognormal", amount = "log_amount", has_amount = TRUE, is_whole = FALSE, point = "median",
  kind = "amounts", variance = "estimated", outside = function(y, trials) y < 0 | is.infinite(y),
  advice = "It takes 0 for an absence, and otherwise the amount itself, not its log.",
  draw = NULL, distribution = NULL, scores = function(...) score_counts(...)
)

jsdm_family_table$hurdle_negative_binomial <- new_jsdm_count_family(
  "hurdle negative binomial", variance = "none", amount = "positive_count", has_size = TRUE,
  draw = NULL, distribution = NULL
)

jsdm_family_table$log_amount <- new_jsdm_family(
  "log amount", core = "normal", is_offered = FALSE, variance = "estimated", is_continuous = TRUE,
  outside = function(y, trials) y <= 0, advice = "It takes positive numbers.", to_core = log,
  draw = function(z, ...) exp(z), scores = NULL,
  distribution = function(...) jsdm_family_table$normal$distribution(...),
  # The density is of the amount, and `y` is its log.
  log_constant = function(y, variance, ...) {
    jsdm_family_table$normal$log_constant(y, variance) -
      rep(rowSums(y, na.rm = TRUE), each = nrow(variance))
  }
)

jsdm_family_table$positive_count <- new_jsdm_family(
  "positive count", is_offered = FALSE, variance = "none", has_size = TRUE, has_log_link = TRUE,
  outside = function(y, trials) y < 1, advice = "It takes counts above 0.", scores = NULL,
  draw = function(link, size, ...) draw_positive_counts(positive_count_mean(link), size),
  # An amount's factors are never integrated out, since its presence has told of them.
  distribution = function(y, link, size, ...) {
    above <- function(y) stats::pnbinom(y, size, mu = positive_count_mean(link), lower.tail = FALSE)
    count_distribution(y, function(y) 1 - above(y) / above(0))
  },
  log_constant = function(...) jsdm_family_table$negative_binomial$log_constant(...)
)

# Below the floor, every count is 1.
positive_count_mean <- function(link) {
  exp(pmin(pmax(link, -40), 300))
}

# The count is that of a Poisson process over a unit of time, with a gamma rate. The time of its
# first event is drawn given that there is one, and then the rate and the rest.
draw_positive_counts <- function(mean, size) {
  odds <- mean / size
  seen <- -expm1(-size * log1p(odds))
  first <- pmin(expm1(-log1p(-stats::runif(length(mean)) * seen) / size) / odds, 1)
  rate <- stats::rgamma(length(mean), size + 1, 1 / odds + first)
  1 + stats::rpois(length(mean), rate * (1 - first))
}
