# How often animals are detected together, and what that says of their groups. A sighting is one
# animal at one detector on one occasion, and its companions are the other animals there.

shows_companions <- function(model) {
  !model_detector(model)$holds_one && !model_detector(model)$is_search && !has_signals(model)
}

# Animals and `meeting`s, which are pairs of detector and occasion, are numbered across sessions. An
# open `model` follows an animal through them all.
survey_sightings <- function(survey, model = NULL) {
  rows <- stack_columns(Map(function(session, number) {
    c(session$captures[c("occasion", "detector")],
      list(animal = session$animals$animal[session$captures$animal],
           session = rep(number, nrow(session$captures))))
  }, survey$sessions, seq_along(survey$sessions)))
  if (is_cjs(model)) {
    # Its simulations repeat the real first records.
    rows <- pick_rows(rows, which(rows$session > rows$session[match(rows$animal, rows$animal)]))
  }
  sightings <- list(animal = row_ids(rows[c("session"[is.null(model$open)], "animal")]),
                    meeting = row_ids(rows[c("session", "occasion", "detector")]))
  sorted <- pick_rows(sightings, order(sightings$animal, sightings$meeting))
  pick_rows(sorted, first_rows(row_ids(sorted)))
}

ordered_pairs <- function(sizes) {
  sum(as.numeric(sizes) * (sizes - 1))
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

# Workers get this function, so it holds nothing of the fit.
pair_counter <- function(model) {
  force(model)
  function(survey) pair_counts(survey_sightings(survey, model))
}

# Below this cohesion, the estimated number of mates is mostly sampling error.
least_cohesion <- 0.1

# If an animal has m mates, each of which is in a share p of its sightings, then beyond chance a
# sighting has m p companions, and two sightings of one animal have m p^2 in common.
estimate_grouping <- function(fit, replicates, call) {
  kind <- fit$model["open"]
  sightings <- survey_sightings(fit$model$data, kind)
  sizes <- tabulate(sightings$animal)
  observed <- pair_counts(sightings)
  simulated <- do.call(rbind, simulate_surveys(
    fit$model, replicate_points(fit, replicates), call,
    pair_counter(kind)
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
  is_clear <- excess[["together"]] > 3 * stats::sd(chance[, "together"])
  cohesion <- if (!is_clear) 1 else
    min(max(excess[["again"]] / ordered_pairs(sizes) / companions, least_cohesion), 1)
  mates <- companions / cohesion
  list(factor = 1 + mates * mate_seen_share(sizes, cohesion), mates = mates, cohesion = cohesion,
       is_clear = is_clear)
}

# The chance that a mate of an animal seen was seen too. Where an animal is sighted with chance g,
# neither of the two is with chance 1 - g (2 - p). The product of those over meetings is the mean of
# (p - 1)^sightings, so this holds however animals and detectors differ in g.
mate_seen_share <- function(sizes, cohesion) {
  min(max(mean(1 + (cohesion - 1)^sizes), cohesion), 1)
}

# The pairs of animals that were `together`, and the number expected by `chance` if each detector's
# sightings fell independently on its occasions, in proportion to effort and to each occasion's
# rate.
session_pairs <- function(session) {
  captures <- session$captures
  effort <- session$effort
  size <- nrow(effort)
  totals <- tabulate(captures$detector, size)
  visit <- (captures$animal - 1) * size + captures$detector
  repeats <- tabulate(match(visit, visit), length(visit))
  strangers <- totals^2 - group_sums(repeats^2, captures$detector, size)
  shares <- effort[totals > 0, , drop = FALSE] / rowSums(effort)[totals > 0]
  rates <- tabulate(captures$occasion, ncol(effort)) / pmax(colSums(shares * totals[totals > 0]),
                                                            1e-300)
  weights <- t(t(shares) * rates)
  meeting <- pair_key(captures$detector, captures$occasion)
  c(together = ordered_pairs(tabulate(match(meeting, meeting))),
    chance = sum(strangers[totals > 0] * rowSums(weights^2) / rowSums(weights)^2)) / 2
}

# The chance of so many pairs among independent animals. A Poisson number overstates it a little.
companions_p_value <- function(survey) {
  pairs <- rowSums(vapply(survey$sessions, session_pairs, numeric(2)))
  stats::ppois(pairs[1] - 1, pairs[2], lower.tail = FALSE)[[1]]
}

# Simulation is slow, so it only confirms. It allows for all that the model says of detection.
with_group_signs <- function(fit) {
  is_suspect <- is.null(fit$grouping) && shows_companions(fit$model) &&
    isTRUE(companions_p_value(fit$model$data) < 0.001)
  signs <- if (is_suspect) {
    tryCatch(with_seed(fit$seed, estimate_grouping(fit, 20, NULL)),
             gannet_error_input = function(error) NULL)
  }
  fit$signs_of_groups <- if (isTRUE(signs$is_clear) && signs$factor >= 1.2) signs
  fit
}

group_problems <- function(fit) {
  signs <- fit$signs_of_groups
  if (!is.null(signs) && is.null(fit$grouping)) list(groups = c(
    sprintf(paste("Animals are detected together more often than chance allows. If they live in",
                  "groups, variances are about %s times too small."), signif(signs$factor, 2)),
    "Give the fit to `allow_for_grouping()`, or model what else makes detections bunch."
  ))
}
