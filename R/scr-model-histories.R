# One stratum's capture histories, as the tables of fields, sums and detections that the core
# integrates. docs/internals.md defines those terms. Here `set` columns hold keys from set_key().

stratum_tables <- function(model, session, slots, animals, nodes) {
  captures <- as.list(session$captures)
  captures$animal <- match(captures$animal, animals$rows)
  captures <- pick_rows(captures, which(!is.na(captures$animal)))
  size <- length(animals$rows)
  last <- rep(ncol(slots$weight), size)
  last[captures$animal[captures$lost]] <- captures$occasion[captures$lost]
  states <- learned_states(learned_response(model), captures, session$captures, slots, last,
                           animals$primed)
  states$unseen <- detectors_respond(model) && !takes_unseen_as_naive(model)
  states <- with_sighting_states(states, session, captures)
  histories <- histories_by_class(animals, length(model$classes))
  caught <- which(occasion_flags(model, session, "exclusive")[captures$occasion])
  trapped <- pick_rows(captures, caught)

  # Each animal has a sum for its exposure and one for each capture, repeated for each class.
  by_class <- function(animal, sum) {
    pairs <- join_rows(animal, histories$animal)
    list(row = pairs$left, history = pairs$right, variant = histories$variant[pairs$right],
         sum = (sum[pairs$left] - 1) * histories$classes + histories$class[pairs$right])
  }
  sums <- by_class(c(seq_len(size), trapped$animal), seq_len(size + length(caught)))
  variants <- seq_len(animals$cohorts * histories$classes)
  totals <- (size + length(caught)) * histories$classes + variants
  patterns <- exposure_patterns(slots, states, last, trapped)
  fields <- shared_fields(slots, states, patterns, list(
    sum = c(sums$sum, totals), variant = c(sums$variant, variants),
    pattern = c(patterns$of_sum[sums$row], rep(1L, length(variants)))
  ))
  own <- own_response_hazards(slots, states$own, trapped, size, by_class)
  is_capture <- sums$row > size
  c(
    list(
      site_x = c(nodes$x, captures$x), site_y = c(nodes$y, captures$y),
      field_count = fields$count, field_hazards = hazards_at_nodes(fields$hazards, nodes),
      sum_count = max(totals), sum_parts = fields$parts,
      sum_hazards = hazards_at_nodes(own, nodes),
      exposures = sums$sum[!is_capture], totals = totals,
      captures = list(owner = sums$history[is_capture], sum = sums$sum[is_capture],
                      count = rep(1, sum(is_capture))),
      cohorts = animals$cohort, known_classes = animals$known,
      detections = detection_rows(model, session, slots, captures, states, nodes, by_class)
    ),
    history_constants(model, session, captures, size)
  )
}

detectors_respond <- function(model, call = NULL) {
  learned_response(model, call) %in% c("k", "K")
}

# A closed model that stores no `naive_unseen` has secr's likelihood for k and K, as in format 1.
takes_unseen_as_naive <- function(model) {
  is.null(model$open) && (model$arguments$naive_unseen %||% detectors_respond(model))
}

# Stores `naive_unseen` only where its absence would mean otherwise, since a checkpoint knows its
# model by a checksum.
with_unseen_argument <- function(model, call) {
  if (is.null(model$open)) {
    implied <- detectors_respond(model, call)
    given <- model$arguments$naive_unseen %||% implied
    check_flag(given, "naive_unseen", call)
    model$arguments$naive_unseen <- NULL
    model$arguments$naive_unseen <- if (given != implied) given
  }
  model
}

# An animal has a history for each class that it may be in.
histories_by_class <- function(animals, classes) {
  allowed <- ifelse(animals$known > 0, 1L, classes)
  animal <- rep(seq_along(allowed), allowed)
  class <- sequence(allowed, pmax(animals$known, 1L))
  list(animal = animal, class = class, classes = classes,
       variant = (animals$cohort[animal] - 1) * classes + class)
}

# Where the learned response is on. It is on for an animal in a slot if both `by_occasion` (animals
# by occasions) and `by_slot` are, or if the slot is among the animal's `own`. The learners
# that an earlier session `primed` count as captures on occasion 0.
learned_states <- function(response, captures, all_captures, slots, last, primed = NULL) {
  occasions <- ncol(slots$weight)
  with_primed <- function(rows, columns) {
    rows <- as.list(rows)[c(columns, "occasion")]
    Map(c, rows, c(primed, list(occasion = integer(length(primed[[1]]))))[names(rows)])
  }
  after <- function(owner, occasion, owners) {
    seen <- matrix(FALSE, owners, occasions)
    seen[cbind(owner, occasion + 1L)[occasion < occasions, , drop = FALSE]] <- TRUE
    for (s in seq_len(if (response %in% c("b", "bk", "k")) occasions else 0)[-1]) {
      seen[, s] <- seen[, s] | seen[, s - 1]
    }
    seen
  }
  states <- list(
    by_occasion = matrix(response %in% c("k", "K"), length(last), occasions),
    by_slot = array(TRUE, dim(slots$weight)),
    own = list(animal = integer(), detector = integer(), occasion = integer())
  )
  if (response %in% c("b", "B")) {
    lessons <- with_primed(captures, "animal")
    states$by_occasion <- after(lessons$animal, lessons$occasion, length(last))
  } else if (response %in% c("k", "K")) {
    lessons <- with_primed(all_captures, "detector")
    states$by_slot <- after(lessons$detector, lessons$occasion, nrow(slots$weight))
  }
  states$at_capture <- states$by_occasion[cbind(captures$animal, captures$occasion)] &
    states$by_slot[cbind(captures$detector, captures$occasion)]
  if (response %in% c("bk", "Bk")) {
    lessons <- with_primed(captures, c("animal", "detector"))
    pair <- row_ids(lessons[c("animal", "detector")])
    seen <- after(pair, lessons$occasion, max(pair, 0))
    states$at_capture <- seen[cbind(pair[seq_along(captures$animal)], captures$occasion)]
    own <- pick_rows(lessons[c("animal", "detector")], first_rows(pair)[row(seen)[seen]])
    own$occasion <- col(seen)[seen]
    in_use <- slots$weight[cbind(own$detector, own$occasion)] > 0
    states$own <- pick_rows(own, which(in_use & own$occasion <= last[own$animal]))
  }
  states
}

# Occasions with the same effort and covariates have the same hazards. An `atom` is one such kind of
# occasion in one learned state, and a `pattern` counts the atoms that an animal was exposed to. The
# first pattern is that of an animal never seen.
exposure_patterns <- function(slots, states, last, trapped) {
  hashes <- vapply(seq_len(ncol(slots$weight)), function(s) {
    rlang::hash(list(slots$weight[, s], slots$kind[, s], states$by_slot[, s]))
  }, "")
  kind <- match(hashes, unique(hashes))
  atoms <- 2L * max(kind)
  atom <- rbind(states$unseen, states$by_occasion)
  atom <- array(kind[col(atom)] + max(kind) * atom, dim(atom))
  is_exposed <- col(atom) <= c(ncol(atom), last) & (states$is_exposed %||% TRUE)
  place <- (row(atom) + nrow(atom) * (atom - 1L))[is_exposed]
  counts <- matrix(tabulate(place, nrow(atom) * atoms), nrow(atom))
  pattern <- row_ids(matrix_columns(counts))
  counts <- counts[first_rows(pattern), , drop = FALSE]
  caught <- atom[cbind(trapped$animal + 1L, trapped$occasion)]
  single <- unique(caught)
  used <- counts > 0
  list(
    occasions = first_rows(kind), of_sum = c(pattern[-1], nrow(counts) + match(caught, single)),
    pattern = c(row(counts)[used], nrow(counts) + seq_along(single)),
    atom = c(col(counts)[used], single), weight = c(counts[used], rep(1, length(single)))
  )
}

pattern_hazards <- function(atoms, patterns) {
  source <- row_ids(atoms[c("detector", "set")])
  sources <- pick_rows(atoms[c("detector", "set")], first_rows(source))
  stack_columns(lapply(split(seq_along(patterns$pattern), patterns$pattern), function(rows) {
    pairs <- join_rows(patterns$atom[rows], atoms$owner)
    weight <- group_sums(patterns$weight[rows][pairs$left] * atoms$weight[pairs$right],
                         source[pairs$right], length(sources$set))
    kept <- which(weight > 0)
    c(pick_rows(sources, kept),
      list(owner = rep(patterns$pattern[rows[1]], length(kept)), weight = weight[kept]))
  }))
}

# Gives each variant a field for each of its patterns or for each of its atoms, whichever are fewer.
shared_fields <- function(slots, states, patterns, sums) {
  # The hazards of each atom, by detector.
  occasions <- patterns$occasions
  atoms <- sort(unique(patterns$atom))
  occasion <- occasions[(atoms - 1L) %% length(occasions) + 1L]
  active <- slots$weight[, occasion, drop = FALSE] > 0
  atom <- atoms[col(active)[active]]
  slot <- cbind(row(active)[active], occasion[col(active)[active]])
  hazards <- list(
    owner = atom, detector = slot[, 1], weight = slots$weight[slot],
    set = set_key(slots, slots$kind[slot], atom > length(occasions) & states$by_slot[slot])
  )
  whole <- row_ids(sums[c("variant", "pattern")])
  distinct <- pick_rows(sums, first_rows(whole))
  pairs <- join_rows(distinct$pattern, patterns$pattern)
  pieces <- list(variant = distinct$variant[pairs$left], owner = patterns$atom[pairs$right])
  piece <- row_ids(pieces)
  if (max(whole) < max(piece)) {
    hazards <- pattern_hazards(hazards, patterns)
    fields <- list(variant = distinct$variant, owner = distinct$pattern)
    parts <- list(owner = sums$sum, field = whole, weight = rep(1, length(whole)))
  } else {
    fields <- pick_rows(pieces, first_rows(piece))
    uses <- join_rows(whole, pairs$left)
    parts <- list(owner = sums$sum[uses$left], field = piece[uses$right],
                  weight = patterns$weight[pairs$right[uses$right]])
  }
  rows <- join_rows(fields$owner, hazards$owner)
  hazards <- pick_rows(hazards, rows$right)
  hazards$owner <- rows$left
  hazards$set <- set_key(slots, hazards$set, 0, fields$variant[rows$left])
  list(count = length(fields$owner), hazards = hazards, parts = parts)
}

# A response at one detector (bk or Bk) is one animal's own. Its sums take off the naive hazard
# there, and add the learned one.
own_response_hazards <- function(slots, own, trapped, size, by_class) {
  capture <- match(pair_key(own$animal, own$occasion), pair_key(trapped$animal, trapped$occasion))
  rows <- c(seq_along(capture), which(!is.na(capture)))
  sums <- by_class(own$animal[rows], c(own$animal, size + capture[!is.na(capture)]))
  slot <- cbind(own$detector, own$occasion)[rows[sums$row], , drop = FALSE]
  learned <- rep(c(TRUE, FALSE), each = nrow(slot))
  list(
    owner = rep(sums$sum, 2), detector = rep(slot[, 1], 2),
    set = set_key(slots, slots$kind[slot], learned, sums$variant),
    weight = slots$weight[slot] * (2 * learned - 1)
  )
}

# A searched shape's hazard is the weighted total of those at its nodes.
hazards_at_nodes <- function(hazards, nodes) {
  pairs <- join_rows(hazards$detector, nodes$detector)
  list(owner = hazards$owner[pairs$left], site = pairs$right, set = hazards$set[pairs$left],
       weight = hazards$weight[pairs$left] * nodes$weight[pairs$right])
}

detection_rows <- function(model, session, slots, captures, states, nodes, by_class) {
  slot <- cbind(captures$detector, captures$occasion)
  has <- function(flag) occasion_flags(model, session, flag)[captures$occasion]
  # A binary or binomial record has the chance 1 - exp(-hazard), where others have the hazard.
  saturates <- !(has("counts") | has("exclusive")) | !is.null(model$binomial_size)
  saturation <- if (identical(model$binomial_size, "effort")) rep(1, nrow(slot)) else
    session$effort[slot] * saturates
  if (has_signals(model)) {
    saturation <- captures$signal - model$data$threshold # see core/scr/signals/records.hpp
  }
  site <- if (is.null(captures$x)) captures$detector else length(nodes$x) + seq_along(captures$x)
  rows <- by_class(captures$animal, captures$animal)
  list(
    owner = rows$history, site = site[rows$row], count = captures$count[rows$row],
    set = set_key(slots, slots$kind[slot][rows$row], states$at_capture[rows$row], rows$variant),
    saturation = saturation[rows$row]
  )
}

# The likelihood's constants: each animal's own, and secr's multinomial coefficient.
history_constants <- function(model, session, captures, size) {
  effort <- session$effort[cbind(captures$detector, captures$occasion)]
  count <- captures$count
  trials <- model$binomial_size
  searched <- !is.null(captures$x)
  terms <- if (identical(trials, "effort")) {
    lchoose(round(effort), count)
  } else if (!is.null(trials)) {
    lchoose(trials, count) + count * log(effort)
  } else if (searched) {
    visit <- row_ids(captures[c("animal", "occasion", "detector")])
    finds <- tabulate(visit)[visit]
    log(effort) - lgamma(finds + 1) / finds
  } else {
    count * log(effort) - lgamma(count + 1)
  }
  record <- row_ids(captures[c("occasion", "detector", "count", "lost")])
  histories <- split(record, captures$animal)
  again <- vapply(histories[duplicated(histories)], paste, "", collapse = " ")
  repeats <- tabulate(match(again, again)) + 1
  list(animal_constants = group_sums(terms, captures$animal, size),
       orderings = if (searched || has_signals(model)) 0 else
         lgamma(size + 1) - sum(lgamma(repeats + 1)))
}
