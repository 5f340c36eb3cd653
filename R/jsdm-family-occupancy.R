# A probit species with visits. Its response is whether any visit saw it, and its draws are of its
# true presence. See jsdm-visits.R.
jsdm_family_table$occupancy <- new_jsdm_family(
  "occupancy", is_offered = FALSE, is_binary = TRUE, has_visits = TRUE,
  outside = function(y, trials) y != 0 & y != 1, advice = "It takes 0 and 1.",
  draw = function(z, ...) z > 0,
  distribution = function(y, link, spread, detected, ...) {
    unseen <- 1 - detected * stats::pnorm(link / sqrt(1 + spread^2))
    list(below = y * unseen, up_to = pmax(y, unseen))
  },
  scores = function(y, estimate, ...) score_presence(y > 0, estimate)
)
