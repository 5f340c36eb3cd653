# The families of responses. Each jsdm-family-*.R adds one record to this table, under the name that
# the core's struct has. Other code asks the record, and never tests a family's name.
jsdm_family_table <- list()

new_jsdm_family <- function(
  label, # in messages
  outside, # function(y, trials): which values the family cannot give
  advice, # for such a value
  draw, # function(z, link, size, trials, thresholds, column): responses, as jsdm_draw_y() asks
  # function(y, link, spread, variance, size, trials), of vectors with a value for each cell: the
  # chances of a response `below` y and `up_to` it, if the linear predictor is N(link, spread^2).
  # residual_cells() has further arguments, for thresholds and visits.
  distribution,
  scores, # function(y, estimate, presence, amount): measures of fit beside the RMSE
  # function(y, variance, size, trials): by draw and row, the log-likelihood's terms that are free
  # of the linear predictor. `y` and `trials` are rows by species, and the others draws by species.
  log_constant = function(...) 0,
  variance = "unit", # of Z: "unit", "none", "fixed" or "estimated"
  hidden_variance = 0, # of any noise that the family adds to Z on the same scale
  variance_shape = 1, variance_rate = 0.01, # the default prior of its inverse
  point = "estimate", # the summary of the expected response that is scored, or "median"
  is_continuous = FALSE, # it can be standardised, and has no presence
  is_binary = FALSE,
  is_count = FALSE, is_whole = !is_continuous,
  has_amount = is_count, # it has a presence, and an abundance where present
  has_log_link = FALSE, has_trials = FALSE, has_size = FALSE, has_visits = FALSE,
  has_classes = FALSE, has_cutpoints = FALSE, # the two kinds of thresholds
  has_count_size = has_size && has_log_link,
  has_presence = !is_continuous, has_mean_amount = has_amount && !has_trials,
  kind = if (is_continuous) "normal values" else if (has_log_link) "counts" else "presences",
  is_stepped = has_log_link, # every sweep has Hamiltonian steps
  amount = NA_character_, # of a hurdle, the family of its second column
  is_offered = TRUE, # to users, where the rest are parts of those
  core = NA_character_, # the name of the core's struct, if it differs
  to_core = NULL # function(y): what that struct is given, if not y
) {
  as.list(environment())
}

# One field of the record of each of `family`.
jsdm_property <- function(family, name) {
  unname(unlist(lapply(jsdm_family_table, `[[`, name))[family])
}

# The labels of the families whose field `name` has this `value`, for a message.
jsdm_family_labels <- function(name, value) {
  all <- offered_families()
  paste(jsdm_property(all[jsdm_property(all, name) == value], "label"), collapse = " or ")
}

offered_families <- function() {
  names(Filter(function(family) family$is_offered, jsdm_family_table))
}

core_families <- function(family) {
  core <- jsdm_property(family, "core")
  ifelse(is.na(core), family, core)
}

# What other packages call the nearest family.
jsdm_family_aliases <- c(
  bernoulli = "probit", logit = "probit", binary = "probit", gaussian = "normal",
  nb = "negative_binomial", negbin = "negative_binomial", nbinom = "negative_binomial",
  orderedBeta = "ordered_beta", ordbeta = "ordered_beta", beta = "ordered_beta",
  hurdle = "hurdle_lognormal", ZINB = "hurdle_negative_binomial", ZIP = "hurdle_negative_binomial"
)

# A family of counts with mean exp(Z), which by default are Poisson.
new_jsdm_count_family <- function(label, variance, draw = jsdm_draw_poisson,
                                  log_constant = jsdm_poisson_constant,
                                  distribution = jsdm_poisson_distribution, ...) {
  new_jsdm_family(
    label, outside = function(y, trials) y < 0 | y > 2e9 | y != round(y),
    advice = "It takes whole numbers from 0 to 2 billion. For rates, give counts with an offset.",
    draw = draw, scores = function(...) score_counts(...), log_constant = log_constant,
    distribution = distribution,
    variance = variance, variance_shape = 0.5, variance_rate = 1e-4, point = "median",
    is_count = TRUE, has_log_link = TRUE, ...
  )
}

# The cap keeps a wild draw finite.
jsdm_count_mean <- function(z) exp(pmin(z, 700))

jsdm_draw_poisson <- function(z, ...) stats::rpois(length(z), jsdm_count_mean(z))

# A Poisson count is at most y if a gamma variate of shape y + 1 exceeds its mean.
jsdm_poisson_distribution <- function(y, link, spread, variance, ...) {
  count_distribution(y, function(y) {
    threshold_chance(
      link, sqrt(variance + spread^2), sqrt(trigamma(y + 1)), list(y),
      chance = function(z, y) stats::ppois(y, jsdm_count_mean(z)),
      threshold = function(p, y) log(stats::qgamma(p, y + 1))
    )
  })
}

jsdm_poisson_constant <- function(y, variance, ...) {
  matrix(-rowSums(lfactorial(y), na.rm = TRUE), nrow(variance), nrow(y), byrow = TRUE)
}
