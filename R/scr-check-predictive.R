# A survey's statistics against those of surveys simulated from its fit.

# What an unusually high value of each statistic suggests, and what a low one does.
scr_advice <- list(
  "animals seen" = rep("Check the priors, and any fixed parameter.", 2),
  "recaptures per animal" = rep("Check the priors, and try a learned response such as `bk`.", 2),
  "share seen once" = c("Animals may differ, or pass through. Try `h2`, `hcov` or `b`.",
                        "Animals may be drawn back to detectors. Try `b` or `bk`."),
  "dispersion between animals" = c("Animals differ in detection. Try `h2`, `hcov` or `bk`.",
                                   "Animals are more alike than modelled. Try another `detectfn`."),
  "dispersion between detectors" = c(
    "Detectors or places differ. Try a covariate of detectors or of density.",
    "Detectors may fill up. Check the type of `detector`."
  ),
  "dispersion between occasions" = c(
    "Detection varies in time. Try `t`, `T` or an occasion covariate.",
    "Detectors may fill up. Check the type of `detector`."
  ),
  "spread of recaptures" = rep("Try another `detectfn`, or sigma by class.", 2),
  "farthest recapture" = c("Check that animal's identity, or try a longer tail such as \"HEX\".",
                           "Try a `detectfn` with a shorter tail."),
  "companions per sighting" = c(
    paste("Animals may travel in groups, which makes intervals too narrow.",
          "Give the fit to `allow_for_grouping()`."),
    "Animals may avoid each other, or detectors fill up. Check the type of `detector`."
  ),
  "share of histories copied" = c(
    paste("Animals may travel in groups, or have two ids. Check the ids, and for groups give the",
          "fit to `allow_for_grouping()`."),
    "Animals may avoid each other, or detectors fill up. Check the type of `detector`."
  )
)

# Pearson's statistic for counts that should follow effort, and its degrees of freedom.
dispersion_sums <- function(counts, effort) {
  expected <- (sum(counts) * effort / sum(effort))[effort > 0]
  if (sum(counts) == 0) c(0, 0) else
    c(sum((counts[effort > 0] - expected)^2 / expected), length(expected) - 1)
}

survey_statistics <- function(survey) {
  parts <- lapply(survey$sessions, function(session) {
    captures <- session$captures
    total <- function(group, size) group_sums(captures$count, group, size)
    xy <- capture_places(session)
    counts <- total(captures$animal, nrow(session$animals))
    centre <- rowsum(xy * captures$count, captures$animal) / counts
    effort <- session$effort
    list(
      counts = counts, weights = captures$count,
      squared = unname(rowSums((xy - centre[captures$animal, , drop = FALSE])^2)),
      detectors = dispersion_sums(total(captures$detector, nrow(effort)), rowSums(effort)),
      occasions = dispersion_sums(total(captures$occasion, ncol(effort)), colSums(effort))
    )
  })
  pooled <- stack_columns(parts)
  ratio <- function(sums) sum(sums[c(TRUE, FALSE)]) / sum(sums[c(FALSE, TRUE)])
  counts <- pooled$counts
  stats::setNames(c(
    length(counts), mean(counts) - 1, mean(counts == 1), stats::var(counts) / mean(counts),
    ratio(pooled$detectors), ratio(pooled$occasions),
    sqrt(sum(pooled$weights * pooled$squared) / (2 * sum(counts - 1))),
    sqrt(max(pooled$squared, 0)), grouping_statistics(survey)
  ), names(scr_advice))
}
