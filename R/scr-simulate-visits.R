# Detections as a Poisson process of visits, of which each type of detector records some.

# A source is a detector on those occasions when it has the same covariates. `starts` and `ends` are
# cumulative efforts, from which a visit's occasion is drawn by inversion.
slot_sources <- function(slots) {
  active <- which(slots$weight > 0)
  detector <- row(slots$weight)[active]
  source <- row_ids(list(detector, slots$kind[active]))
  weight <- group_sums(slots$weight[active], source, max(source, 0))
  sorted <- active[order(source)]
  ends <- cumsum(slots$weight[sorted])
  list(
    detector = detector[first_rows(source)], kind = slots$kind[active][first_rows(source)],
    weight = weight, starts = c(0, ends)[first_rows(sort(source))], ends = ends,
    occasion = col(slots$weight)[sorted]
  )
}

# Each animal with each source that is within `reach` of it.
near_sources <- function(plan, cells, reach, point) {
  distances <- tabled_distances(plan$places, point)[cells, , drop = FALSE]
  nodes <- plan$nodes
  pairs <- if (is.null(distances)) {
    x <- plan$places$cell_x[cells]
    by_x <- order(nodes$x)
    before <- findInterval(x - reach, nodes$x[by_x], left.open = TRUE)
    sizes <- findInterval(x + reach, nodes$x[by_x]) - before
    animal <- rep(seq_along(cells), sizes)
    node <- by_x[sequence(sizes, before + 1L)]
    distance <- node_distances(plan, cells[animal], node)
    pick_rows(list(animal = animal, node = node, distance = distance), which(distance <= reach))
  } else {
    near <- distances <= min(reach, 1e30)
    list(animal = row(near)[near], node = col(near)[near], distance = distances[near])
  }
  joined <- join_rows(nodes$detector[pairs$node], plan$sources$detector)
  c(pick_rows(pairs, joined$left), list(source = joined$right))
}

node_distances <- function(plan, cell, node) {
  sqrt((plan$places$cell_x[cell] - plan$nodes$x[node])^2 +
         (plan$places$cell_y[cell] - plan$nodes$y[node])^2)
}

# Visits at the larger of the naive and the learned hazard, with whether thinning keeps each of them
# `if_naive` and `if_learned`.
draw_visits <- function(model, plan, population, point, call) {
  detection <- core_detection(model)
  predictors <- detection_predictors(plan$sets, point)
  sources <- plan$sources
  # An animal makes under a millionth of a visit to all the detectors beyond this reach.
  negligible <- 1e-6 / sum(plan$nodes$weight * rowSums(plan$slots$weight)[plan$nodes$detector])
  variant <- variant_of(model, population)
  effects <- draw_animal_effects(model, plan$nodes, length(variant), point, call)
  widest <- if (is.null(effects)) predictors else t(t(predictors) + apply(effects$shifts, 2, max))
  reach <- max(call_core(cpp_scr_reaches(detection, widest, negligible), call = call))
  size <- count_sizes(model, point)
  width <- length(plan$nodes$x) * length(sources$kind) / nrow(plan$effort)
  # No shape is over 1.
  peak <- max(predictors[, 1])
  peak <- if (detection$is_probability) -stats::plogis(-peak, log.p = TRUE) else exp(peak)
  if (plan$may_thin && detection$search != "none") {
    sets <- seq_len(nrow(predictors))
    peak <- max(cpp_scr_hazards(detection, predictors, sets, numeric(length(sets))))
  }
  sampled <- plan$may_thin && peak * mean(sources$weight) * mean(plan$nodes$weight) < 1
  near <- if (sampled) {
    max(call_core(cpp_scr_reaches(detection, predictors, far_hazard_share * peak), call = call), 1)
  }
  stack_columns(lapply(row_chunks(length(variant), width), function(chunk) {
    cells <- population$cell[chunk]
    pairs <- if (sampled) draw_candidate_visits(plan, cells, peak, near, point) else
      near_sources(plan, cells, reach, point)
    animal <- chunk[pairs$animal]
    hazard <- function(state) {
      sets <- plan$sets_before[population$position[animal]] +
        set_key(plan$slots, sources$kind[pairs$source], state, variant[animal])
      hazards_with_effects(detection, predictors, sets, pairs$distance, effects, animal, pairs$node)
    }
    naive <- hazard(0)
    learned <- if (learned_response(model) == "none") naive else hazard(1)
    largest <- pmax(naive, learned)
    bouts <- bout_rates(largest, size)
    rates <- bouts * sources$weight[pairs$source] * plan$nodes$weight[pairs$node]
    expected <- if (is.null(size)) rates else largest * sources$weight[pairs$source]
    check_memory(200 * sum(expected), "Simulating so many detections",
                 "Check that `parameters` are on the link scale.", call)
    visit <- if (sampled) which(stats::runif(length(rates)) * pairs$ceiling < bouts) else
      rep(seq_along(rates), stats::rpois(length(rates), rates))
    source <- pairs$source[visit]
    place <- sources$starts[source] + stats::runif(length(visit)) * sources$weight[source]
    if (!is.null(size)) {
      # A thinned negative binomial keeps its size, so a learned response needs nothing more.
      bout <- rep(seq_along(visit), draw_bout_lengths(largest[visit], size))
      visit <- visit[bout]
      source <- source[bout]
      place <- place[bout]
    }
    height <- stats::runif(length(visit)) * largest[visit]
    list(
      animal = animal[visit], node = pairs$node[visit], detector = sources$detector[source],
      occasion = sources$occasion[findInterval(place, sources$ends, left.open = TRUE) + 1L],
      if_naive = height < naive[visit], if_learned = height < learned[visit]
    )
  }))
}

# One row for each detection. Animals of other species are numbered below 0.
simulate_captures <- function(model, plan, population, point, call) {
  if (has_signals(model) && length(population$cell) > 0 && !is.null(plan$sets)) {
    return(simulate_signals(model, plan, population, point))
  }
  visits <- if (length(population$cell) > 0 && !is.null(plan$sets)) {
    draw_visits(model, plan, population, point, call)
  }
  if (!is.null(plan$interference)) {
    visits <- stack_columns(c(list(draw_interference(plan, point)), list(visits)[!is.null(visits)]))
  }
  if (is.null(visits)) {
    return(list(animal = integer(), node = integer(), detector = integer(), occasion = integer()))
  }
  # Within an occasion, visits come in a random order.
  visits <- pick_rows(visits, sample.int(length(visits$animal)))
  response <- learned_response(model)
  if (response == "none") {
    return(pick_rows(visits, recorded_visits(model, plan, visits)))
  }
  learner <- row_ids(visits[switch(lower_case(response), b = "animal", k = "detector",
                                   c("animal", "detector"))])
  latest <- rep(-Inf, max(learner, 0))
  memory <- if (response %in% c("b", "bk", "k")) Inf else 1.5
  kept <- logical(length(learner))
  # In an open population the response may be on from an earlier session.
  is_primed <- if (is.null(population$is_primed)) kept else population$is_primed(visits)
  for (rows in split(seq_along(learner), visits$occasion)) {
    occasion <- visits$occasion[rows[1]]
    learned <- is_primed[rows] | occasion - latest[learner[rows]] < memory
    rows <- rows[ifelse(learned, visits$if_learned[rows], visits$if_naive[rows])]
    rows <- rows[recorded_visits(model, plan, pick_rows(visits, rows))]
    kept[rows] <- TRUE
    latest[learner[rows[visits$animal[rows] > 0]]] <- occasion
  }
  pick_rows(visits, which(kept))
}

# The rows of the visits, which are in order of time, that the detectors record. A binomial count
# takes the first in each of its trials.
recorded_visits <- function(model, plan, visits) {
  trials <- model$binomial_size
  if (is.null(trials)) {
    return(model_detector(model)$recorded(visits))
  }
  if (!is.numeric(trials)) {
    trials <- round(plan$effort[cbind(visits$detector, visits$occasion)])
  }
  visits$trial <- ceiling(stats::runif(length(visits$animal)) * trials)
  first_visits("animal", "detector", "trial")(visits)
}
