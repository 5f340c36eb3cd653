jsdm_family_table$binomial <- new_jsdm_family(
  "binomial", is_count = TRUE, has_trials = TRUE,
  outside = function(y, trials) y < 0 | y > trials | y != round(y),
  advice = "It takes whole numbers from 0 to the row's `trials`. Give counts, and not shares.",
  draw = function(link, trials, ...) stats::rbinom(length(link), trials, stats::pnorm(link)),
  scores = function(...) score_counts(...),
  log_constant = function(y, variance, trials, ...) {
    matrix(rowSums(lchoose(trials, y), na.rm = TRUE), nrow(variance), nrow(y), byrow = TRUE)
  }
)
