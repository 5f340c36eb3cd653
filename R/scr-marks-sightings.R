# Sightings in the core's tables. In the keys of sets, the learned state stands for a sighting whose
# mark was read, since a model with sightings has no learned response.

# An animal can be identified on the sighting occasions after it was marked. One that was never seen
# had only the marking occasions, unless all marks were put on beforehand.
with_sighting_states <- function(states, session, captures) {
  marking <- session$marking
  if (is.null(marking)) {
    return(states)
  }
  size <- nrow(states$by_occasion)
  states$by_occasion <- matrix(rep(!marking, each = size), size, length(marking))
  states$unseen <- !marking
  states$at_capture <- !marking[captures$occasion]
  if (any(marking)) {
    marked <- c(Inf, captures$occasion[match(seq_len(size), captures$animal)])
    states$is_exposed <- outer(marked, seq_along(marking), "<") | rep(marking, each = size + 1)
  }
  states
}

# Whether each of these occasions has detectors with this flag of their type.
occasion_flags <- function(model, session, flag) {
  ifelse(is_marking_occasion(session), model_detector(model)[[flag]],
         sighting_type(session, model$data)[[flag]])
}

# The sighting slots in use, by their `slot` in the effort and their `pool`. A pool's slots have one
# `detector`, `kind`, number of marking occasions `before`, share of marks `kept` alive and, if they
# are binary, `trial` of effort.
sighting_pools <- function(session, slots, is_binary) {
  slot <- which(slots$weight > 0 & rep(!session$marking, each = nrow(slots$weight)))
  occasion <- col(slots$weight)[slot]
  captures <- session$captures
  so_far <- function(at) cumsum(c(0, tabulate(at, length(session$marking))))[occasion]
  marked <- if (is_premarked(session)) session$marked %||% nrow(session$animals) else
    so_far(captures$occasion[first_rows(captures$animal)])
  lost <- pick_rows(captures, which(captures$lost))
  columns <- list(
    detector = row(slots$weight)[slot], kind = slots$kind[slot],
    before = cumsum(session$marking)[occasion],
    kept = pmax(1 - so_far(lost$occasion[first_rows(lost$animal)]) / pmax(marked, 1), 1e-6),
    trial = slots$weight[slot] * is_binary
  )
  pool <- row_ids(columns)
  pools <- pick_rows(columns, first_rows(pool))
  pools$effort <- group_sums(if (is_binary) pool > 0 else slots$weight[slot], pool, max(pool, 0))
  structure(pools, slot = slot, pool = pool)
}

with_sighting_tables <- function(stratum, model, number, slots, animals) {
  if (!has_marks(model$data)) {
    return(stratum)
  }
  session <- model$data$sessions[[number]]
  stratum$marks <- new_marks(session)
  if (is.null(session$marking)) {
    return(stratum)
  }
  edit_stratum(stratum, function(draft) {
    is_binary <- !sighting_type(session, model$data)$counts
    pools <- sighting_pools(session, slots, is_binary)
    # Where reading a mark only scales the mean, the sightings identified need no sums of their own.
    scales <- if (core_detection(model)$is_probability) is_binary && all(pools$trial == 1) else
      !is_binary
    draft$marks$is_binary <- is_binary
    draft$marks$scales_unidentified <- scales && !is.null(session$unidentified) &&
      length(pools$kind) > 0
    rows <- if (is_premarked(session)) {
      premarked_rows(draft, model, slots, pools, add_premarked(draft, model, number, animals))
    } else {
      unmarked_rows(draft, model, session, slots, pools)
    }
    for (kind in intersect(sighting_kinds, names(session))) {
      draft$marks[[kind]] <- pooled_sightings(session, kind, pools, rows[[kind]](), is_binary)
    }
  })
}

pooled_sightings <- function(session, kind, pools, rows, is_binary) {
  counts <- session[[kind]][attr(pools, "slot")]
  effort <- session$effort[attr(pools, "slot")]
  rows$weight <- rows$weight * if (kind == "unidentified") pools$kept[rows$owner] else 1
  list(sightings = group_sums(counts, attr(pools, "pool"), length(pools$kind)),
       effort = pools$effort, rows = rows,
       constant = if (is_binary) 0 else sum(counts * log(effort) - lgamma(counts + 1)))
}

# Mean rows for each pool in each of the `classes`: of a history with one sighting there, and with
# the `fields` (pools by classes) in its exposure.
add_sighting_rows <- function(draft, slots, pools, classes, fields = 0, is_read = FALSE) {
  pool <- rep(seq_along(pools$kind), length(classes))
  class <- rep(classes, each = length(pools$kind))
  histories <- add_histories(draft, 0 * pool, c(fields))
  set <- set_key(slots, pools$kind[pool], is_read, class)
  trial <- pools$trial[pool]
  draft$detections <- with_rows(draft$detections, owner = histories, site = pools$detector[pool],
                                count = 1, set = set, saturation = trial)
  own <- which(trial > 0)
  draft$sum_hazards <- with_rows(draft$sum_hazards, owner = draft$exposures[histories[own]],
                                 site = pools$detector[pool[own]], set = set[own],
                                 weight = trial[own])
  list(owner = pool, history = histories, normaliser = 0 * pool, class = class,
       weight = ifelse(trial > 0, trial, 1))
}

times_weight <- function(rows, factor) {
  replace(rows, "weight", list(rows$weight * factor))
}

# The mean of unidentified sightings, from a function that gives that of all, or of those read.
unread_rows <- function(draft, rows_of) {
  rows <- rows_of(FALSE)
  if (draft$marks$scales_unidentified) rows else
    stack_columns(list(rows, times_weight(rows_of(TRUE), -1)))
}

# For each kind of sighting, a function that adds its histories and gives its rows. An animal is
# still unmarked with the chance exp(-field), for the hazards of the marking occasions so far.
unmarked_rows <- function(draft, model, session, slots, pools) {
  classes <- seq_along(model$classes)
  states <- setdiff(pools$before, 0)
  fields <- matrix(add_fields(draft, length(states) * length(classes)), length(states),
                   length(classes))
  marking <- which(slots$weight > 0 & rep(session$marking, each = nrow(slots$weight)))
  rank <- cumsum(session$marking)[col(slots$weight)[marking]]
  for (i in seq_along(fields)) {
    slot <- marking[rank <= states[row(fields)[i]]]
    draft$field_hazards <- with_rows(
      draft$field_hazards, site = row(slots$weight)[slot], owner = fields[i],
      set = set_key(slots, slots$kind[slot], 0, col(fields)[i]), weight = slots$weight[slot]
    )
  }
  fields <- rbind(0, fields)[match(pools$before, c(0, states)), , drop = FALSE]
  unmarked <- add_sighting_rows(draft, slots, pools, classes, fields)
  draft$marks$pools <- c(pools["effort"], list(trial = pools$trial, fields = fields,
                                               histories = unmarked$history))
  marked <- function(is_read) {
    still <- if (is_read) add_sighting_rows(draft, slots, pools, classes, fields, TRUE) else
      unmarked
    # The excess keeps the difference positive where marking is all but impossible.
    stack_columns(list(times_weight(add_sighting_rows(draft, slots, pools, classes, 0, is_read),
                                    1 + 1e-12), times_weight(still, -1)))
  }
  list(unmarked = function() unmarked, unidentified = function() unread_rows(draft, marked))
}

# The same, for `groups` of marks that were put on beforehand.
premarked_rows <- function(draft, model, slots, pools, groups) {
  classes <- seq_along(model$classes)
  all <- add_sighting_rows(draft, slots, pools, classes)
  draft$marks$pools <- c(pools["effort"], list(trial = pools$trial, histories = all$history))
  draft$marks$groups <- groups
  marked <- function(is_read) {
    stack_columns(c(list(pick_rows(all, 0)), lapply(groups, function(group) {
      rows <- add_sighting_rows(draft, slots, pools, if (group$known > 0) group$known else classes,
                                group$field, is_read)
      rows$normaliser[] <- group$normaliser
      rows$class <- rows$class * (group$known == 0)
      times_weight(rows, group$size)
    })))
  }
  list(unmarked = function() stack_columns(list(all, marked(FALSE))),
       unidentified = function() unread_rows(draft, marked))
}

# Scores the animals that were identified, and gives the groups of marks: the `size` of each, any
# `known` class, and the `field` and `normaliser` of its centres.
add_premarked <- function(draft, model, number, animals) {
  session <- model$data$sessions[[number]]
  classes <- seq_along(model$classes)
  is_collared <- identical(session$telemetry_type, "marking")
  is_mapped <- !is_collared && !is.null(model_meshes(model)[[number]]$cells[["marking"]])
  own <- histories_by_class(animals, length(classes))
  centres <- add_centres(draft, model, if (is_mapped) "marking" else "even")
  add_exposures(draft, seq_along(own$animal), centres$field)
  seen <- length(animals$rows)
  add_given_animals(draft, rep(1, seen), centres$normaliser,
                    list(owner = own$animal, history = seq_along(own$animal), class = own$class))
  if (is_collared) {
    collars <- placed_collars(model, number)
    return(lapply(unique(collars$known[collars$on_mesh]), function(known) {
      rows <- which(collars$on_mesh & collars$known == known)
      c(add_centres(draft, model, pick_rows(collars[c("x", "y", "variance")], rows)),
        size = length(rows), known = known)
    }))
  }
  size <- session$marked %||% seen
  missed <- add_histories(draft, draft$totals[classes], centres$field)
  never <- add_given_animals(draft, size - seen, centres$normaliser,
                             list(owner = 0 * classes + 1, history = missed, class = classes))
  draft$marks$never_identified <- never
  draft$marks$constant <- lchoose(size, seen)
  list(c(centres, size = size, known = 0))
}
