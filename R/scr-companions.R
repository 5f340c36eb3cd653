# How often animals are detected together, and what that says of their groups. A sighting is one
# animal at one detector on one occasion, and its companions are the other animals there.

# Animals and `meeting`s, which are pairs of detector and occasion, are numbered across sessions.
survey_sightings <- function(survey) {
  rows <- stack_columns(Map(function(session, number) {
    c(session$captures[c("animal", "occasion", "detector")],
      list(session = rep(number, nrow(session$captures))))
  }, survey$sessions, seq_along(survey$sessions)))
  sightings <- list(animal = row_ids(rows[c("session", "animal")]),
                    meeting = row_ids(rows[c("session", "occasion", "detector")]))
  sorted <- pick_rows(sightings, order(sightings$animal, sightings$meeting))
  pick_rows(sorted, first_rows(row_ids(sorted)))
}

ordered_pairs <- function(sizes) {
  sum(as.numeric(sizes) * (sizes - 1))
}

grouping_statistics <- function(survey) {
  sightings <- survey_sightings(survey)
  histories <- unname(split(sightings$meeting, sightings$animal))
  histories <- histories[lengths(histories) > 1]
  values <- c(
    "companions per sighting" = ordered_pairs(tabulate(sightings$meeting)) /
      length(sightings$meeting),
    "share of histories copied" = mean(duplicated(histories) |
                                         duplicated(histories, fromLast = TRUE))
  )
  # These detectors cannot record a companion.
  if (detector_type(survey$detector)$holds_one) values + NA else values
}

# Counts of ordered pairs. Two animals in one meeting are `together`, and two in the same two
# meetings are together `again`. Chance makes both in proportion to the `strangers`, the pairs of
# sightings of different animals.
pair_counts <- function(sightings) {
  sizes <- tabulate(sightings$animal)
  recaptured <- pick_rows(sightings, which(sizes[sightings$animal] > 1))
  pairs <- lapply(join_rows(recaptured$animal, recaptured$animal), function(rows) {
    recaptured$meeting[rows]
  })
  pairs <- pick_rows(pairs, which(pairs$left != pairs$right))
  c(together = ordered_pairs(tabulate(sightings$meeting)),
    again = ordered_pairs(tabulate(row_ids(pairs))),
    strangers = sum(sizes)^2 - sum(sizes^2))
}

# Below this cohesion, the estimated number of mates is mostly sampling error.
least_cohesion <- 0.1

# If an animal has m mates, each of which is in a share p of its sightings, then beyond chance a
# sighting has m p companions, and two sightings of one animal have m p^2 in common.
estimate_grouping <- function(fit, replicates, call) {
  sightings <- survey_sightings(fit$model$data)
  sizes <- tabulate(sightings$animal)
  observed <- pair_counts(sightings)
  simulated <- do.call(rbind, simulate_surveys(
    fit$model, replicate_points(fit, replicates), call,
    function(survey) pair_counts(survey_sightings(survey))
  ))
  simulated <- simulated[simulated[, "strangers"] > 0, , drop = FALSE]
  if (observed[["strangers"]] == 0 || all(sizes == 1) || nrow(simulated) < replicates / 2) {
    abort_input(c("Too few animals were seen, and seen again, to measure their grouping.",
                  i = "Give a {.arg factor} from a larger survey."), call = call)
  }
  chance <- observed[["strangers"]] * simulated / simulated[, "strangers"]
  excess <- observed - colMeans(chance)
  companions <- max(excess[["together"]], 0) / sum(sizes)
  # Dividing a chance excess by a small cohesion would find groups where there are none.
  cohesion <- if (excess[["together"]] <= 3 * stats::sd(chance[, "together"])) 1 else
    min(max(excess[["again"]] / ordered_pairs(sizes) / companions, least_cohesion), 1)
  mates <- companions / cohesion
  list(factor = 1 + mates * mate_seen_share(sizes, cohesion), mates = mates, cohesion = cohesion)
}

# The chance that a mate of an animal seen was seen too. Where an animal is sighted with chance g,
# neither of the two is with chance 1 - g (2 - p). The product of those over meetings is the mean of
# (p - 1)^sightings, so this holds however animals and detectors differ in g.
mate_seen_share <- function(sizes, cohesion) {
  min(max(mean(1 + (cohesion - 1)^sizes), cohesion), 1)
}
