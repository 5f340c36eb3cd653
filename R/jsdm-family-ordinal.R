jsdm_family_table$ordinal <- new_jsdm_family(
  "ordinal", has_amount = TRUE, has_classes = TRUE, kind = "classes",
  outside = function(y, trials) y < 0 | y > most_jsdm_classes | y != round(y),
  advice = paste("It takes up to 16 classes, as an ordered factor or numbered from 0. To number",
                 "a matrix of cover, run `y[] <- match(y, sort(unique(c(y)))) - 1`."),
  draw = function(z, thresholds, column, ...) {
    Reduce(`+`, lapply(seq_len(nrow(thresholds)), function(k) z > thresholds[k, column]))
  },
  distribution = function(y, link, spread, thresholds, column, ...) {
    limits <- rbind(-Inf, thresholds, Inf)
    under <- function(k) stats::pnorm(limits[cbind(k + 1, column)], link, sqrt(1 + spread^2))
    list(below = under(y), up_to = under(y + 1))
  },
  scores = function(...) score_counts(...)
)
