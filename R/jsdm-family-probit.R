jsdm_family_table$probit <- new_jsdm_family(
  "probit", is_binary = TRUE,
  outside = function(y, trials) y != 0 & y != 1,
  advice = "It takes 0 and 1. Give `y > 0` for presence, or a `family` for counts.",
  draw = function(z, ...) z > 0,
  distribution = function(y, link, spread, ...) {
    absent <- stats::pnorm(-link / sqrt(1 + spread^2))
    list(below = y * absent, up_to = pmax(y, absent))
  },
  scores = function(y, estimate, ...) score_presence(y > 0, estimate)
)
