# Simulated collars and sightings, and the statistics by which they are checked.

# As simulated_session(), from the `population` itself.
simulated_marked_session <- function(model, session, plan, population, point, truth, call) {
  number <- model$strata$session[plan$strata[1]]
  wearers <- if (identical(session$telemetry_type, "marking")) {
    nearest_wearers(placed_collars(model, number), plan, population)
  }
  drawn <- if (is.null(session$marking)) {
    list(captures = simulate_captures(model, plan, population, point, call))
  } else {
    simulate_sightings(model, plan, population, point, truth, wearers, call)
  }
  result <- simulated_session(model, session, plan, population, drawn$captures,
                              known_class_share(model))
  kinds <- intersect(sighting_kinds, names(session))
  result[kinds] <- drawn[kinds]
  result$marked <- if (!is.null(session$marked)) drawn$marked
  if (is.null(session$collars)) {
    return(result)
  }
  seen <- sort(unique(drawn$captures$animal))
  linked <- which(!is.na(collar_links(session)))
  if (is.null(wearers)) {
    # As many collars as before are on animals that were detected.
    wearers <- replace(rep(0L, nrow(session$collars)), linked,
                       seen[sample.int(length(seen))][seq_along(linked)])
  }
  with_simulated_fixes(result, model, plan, population, point, wearers, seen)
}

# For each collar the nearest animal, or 0 if it is off the mesh, or NA if no animal is left.
nearest_wearers <- function(collars, plan, population) {
  wearers <- integer(length(collars$x))
  for (i in which(collars$on_mesh)) {
    squared <- (plan$places$cell_x[population$cell] - collars$x[i])^2 +
      (plan$places$cell_y[population$cell] - collars$y[i])^2
    squared[stats::na.omit(wearers)] <- NA
    wearers[i] <- which.min(squared)[1]
  }
  wearers
}

# The `captures`, the matrix of each kind of sighting, and the number `marked` beforehand.
simulate_sightings <- function(model, plan, population, point, truth, wearers, call) {
  session <- model$data$sessions[[model$strata$session[plan$strata]]]
  visits <- if (length(population$cell) > 0 && !is.null(plan$sets)) {
    draw_visits(model, plan, population, point, call)
  }
  visits <- visits %||% list(animal = integer(), node = integer(), detector = integer(),
                             occasion = integer())
  visits <- pick_rows(visits, sample.int(length(visits$animal)))
  caught <- pick_rows(visits, which(session$marking[visits$occasion]))
  caught <- pick_rows(caught, recorded_visits(model, plan, caught))
  sighted <- pick_rows(visits, which(!session$marking[visits$occasion]))
  is_read <- stats::runif(length(sighted$animal)) < read_chances(model, plan, population, point,
                                                                 sighted)
  # A binary record is identified if any of its visits is.
  kept <- order(!is_read)
  kept <- kept[sighting_type(session, model$data)$recorded(pick_rows(sighted, kept))]
  sighted <- pick_rows(sighted, kept)
  is_read <- is_read[kept]
  marks <- if (is_premarked(session)) {
    wearers %||% draw_premarked(model, session, plan, population, truth, sighted$animal[is_read])
  }
  first <- order(caught$occasion)
  since <- caught$occasion[first][match(sighted$animal, caught$animal[first])]
  is_marked <- sighted$animal %in% marks | (!is.na(since) & since < sighted$occasion)
  counts <- function(is_kind) {
    slot <- sighted$detector[is_kind] + nrow(plan$effort) * (sighted$occasion[is_kind] - 1)
    most <- if (sighting_type(session, model$data)$counts) Inf else 1
    array(pmin(tabulate(slot, length(plan$effort)), most), dim(plan$effort))
  }
  list(captures = stack_columns(list(caught, pick_rows(sighted, which(is_marked & is_read)))),
       unmarked = counts(!is_marked), unidentified = counts(is_marked & !is_read),
       marked = as.numeric(length(marks)))
}

# The chance that a mark is read at each visit: the ratio of two hazards, whose intercepts differ by
# the factor pID.
read_chances <- function(model, plan, population, point, visits) {
  logits <- linear_predictor(scr_tables(model)$marks$runs$identification, point)
  share <- if (length(logits) > 0) stats::plogis(logits[plan$strata]) else 1
  detection <- core_detection(model)
  if (!detection$is_probability || share == 1 || length(visits$animal) == 0) {
    return(share)
  }
  sets <- set_key(plan$slots, plan$slots$kind[cbind(visits$detector, visits$occasion)], 0,
                  variant_of(model, population)[visits$animal])
  hazards <- cpp_scr_hazards(detection, detection_predictors(plan$sets, point), sets,
                             node_distances(plan, population$cell[visits$animal], visits$node))
  -log1p(share * expm1(-hazards)) / hazards
}

# Marks animals in turn, wherever the model says that marks were. It stops at their number if that
# is known, and otherwise when as many are `identified` as in the real survey.
draw_premarked <- function(model, session, plan, population, truth, identified) {
  mesh <- model_meshes(model)[[model$strata$session[plan$strata]]]
  chances <- ((mesh$cells[["marking"]] %||% 1) / truth$weights[[plan$strata]])[population$cell]
  turns <- order(stats::rexp(length(chances)) / chances)[seq_len(sum(chances > 0))]
  if (is.null(session$marked)) turns[cumsum(turns %in% identified) <= nrow(session$animals)] else
    utils::head(turns, session$marked)
}

# `wearers` has the animal of the population that wears each collar, or 0 for one that stays in its
# own place, or NA to leave it out. Each keeps the times of its fixes.
with_simulated_fixes <- function(session, model, plan, population, point, wearers, seen) {
  real <- model$data$sessions[[model$strata$session[plan$strata[1]]]]
  tables <- scr_tables(model)
  own <- stack_columns(lapply(plan$strata, function(i) {
    rows <- tables$strata[[i]]$marks$collars
    list(collar = rows$collar, set = rows$set,
         share = mixture_shares(model, point, tables$mixture)[1, rows$class, i])
  }))
  # A collar of unknown class draws one.
  turns <- order(stats::rexp(length(own$set)) / own$share)
  sets <- own$set[turns][match(seq_along(wearers), own$collar[turns])]
  shapes <- detection_predictors(tables$sets, point)[sets, , drop = FALSE]
  centres <- as.list(real$tracks[c("x", "y")])
  worn <- which(wearers > 0)
  animals <- pick_rows(population, wearers[worn])
  centres$x[worn] <- plan$places$cell_x[animals$cell]
  centres$y[worn] <- plan$places$cell_y[animals$cell]
  keys <- plan$sets_before[animals$position] + set_key(plan$slots, 1, 0, variant_of(model, animals))
  shapes[worn, ] <- detection_predictors(plan$sets, point)[keys, ]
  kept <- which(!is.na(wearers) & !is.na(shapes[, 2]))
  collars <- real$collars
  collars$animal <- ifelse(wearers %in% seen, match(wearers, seen), paste0("T", seq_along(wearers)))
  collars$animal <- as.character(collars$animal)
  for (name in intersect(model$hcov, names(collars))) {
    collars[[name]] <- as_covariate(replace(as.character(collars[[name]]), worn,
                                            model$classes[animals$class]))
  }
  fixes <- pick_rows(real$fixes, which(real$fixes$collar %in% kept))
  fixes[c("x", "y")] <- draw_fixes(model, plan, point, fixes, centres, shapes)
  fixes$collar <- match(fixes$collar, kept)
  session[c("collars", "fixes")] <- list(new_frame(pick_rows(collars, kept)), new_frame(fixes))
  session[c("collars", "fixes", "tracks", "telemetry_type")[length(kept) == 0]] <- NULL
  session
}

# Each track is an Ornstein-Uhlenbeck process with the survey's timescale, bent to the model's
# distribution of fixes. `shapes` has the linear predictors of each collar.
draw_fixes <- function(model, plan, point, fixes, centres, shapes) {
  timescale <- if (takes_fixes_naively(model)) 0 else model$data$fix_dependence$timescale
  decay <- exp(-c(Inf, diff(spread_times(fixes))) / timescale)[seq_along(fixes$x)]
  decay[is.na(decay) | !duplicated(fixes$collar)] <- 0
  track <- function() linear_scan(decay, sqrt(1 - decay^2) * stats::rnorm(length(decay)))
  places <- list(x = track(), y = track())
  weights <- if (has_selection(model)) resource_weights(model, plan, point)
  for (rows in split(seq_along(decay), fixes$collar)) {
    i <- fixes$collar[rows[1]]
    own <- pick_rows(places, rows)
    centre <- pick_rows(centres, i)
    own <- if (is.null(weights)) radial_fixes(model, own, centre, shapes[i, 2:3]) else
      selected_fixes(weights, own, centre, exp(shapes[i, 2]))
    places$x[rows] <- own$x
    places$y[rows] <- own$y
  }
  places
}

# Standard normal `places`, each moved along its radius to the same quantile of the model's shape.
radial_fixes <- function(model, places, centre, shape) {
  stretch <- exp(shape[1])
  detection <- list(shape = core_detection(model)$shape, is_probability = FALSE, search = "none")
  if (detection$shape != "half-normal") {
    radii <- stretch * 2^seq(-8, 12, by = 1 / 32)
    rings <- radii^2 * cpp_scr_hazards(detection, rbind(c(0, shape)), rep(1L, length(radii)), radii)
    squared <- places$x^2 + places$y^2
    ring <- findInterval(-expm1(-squared / 2), cumsum(rings) / sum(rings), left.open = TRUE) + 1
    stretch <- radii[pmin(ring, length(radii))] / sqrt(squared)
  }
  list(x = centre$x + stretch * places$x, y = centre$y + stretch * places$y)
}

# The pixels in order of x and then y, with the `log` of each one's weight.
resource_weights <- function(model, plan, point) {
  tables <- scr_tables(model)
  map <- Find(Negate(is.null), lapply(tables$strata[plan$strata], function(s) s$marks$resources))
  weights <- map$covariates %times% linear_predictor(tables$marks$runs$selection, point)
  pick_rows(list(x = map$x, y = map$y, log = c(weights)), order(map$x, map$y))
}

# The first of the normal `places` chooses a column of pixels, and the second a pixel in it.
selected_fixes <- function(pixels, places, centre, sigma) {
  logs <- pixels$log - ((pixels$x - centre$x)^2 + (pixels$y - centre$y)^2) / (2 * sigma^2)
  ends <- cumsum(exp(logs - max(logs)))
  columns <- c(0, ends[!duplicated(pixels$x, fromLast = TRUE)])
  column <- findInterval(stats::pnorm(places$x) * max(ends), columns, left.open = TRUE)
  at <- columns[column] + stats::pnorm(places$y) * diff(columns)[column]
  pick_rows(pixels[c("x", "y")], pmin(findInterval(at, ends, left.open = TRUE) + 1, length(ends)))
}

# What an unusually high value of each statistic suggests, and what a low one does.
marks_advice <- list(
  "spread of fixes" = c(
    "Collared animals range further than detections suggest. Check that they cover the same time.",
    "Collared animals range less than detections suggest. Try sigma by class, with `hcov`."
  ),
  "tail of fixes" = c("Look for errors and excursions, or try a longer tail such as \"HEX\".",
                      "Try a `detectfn` with a shorter tail."),
  "unmarked sightings" = rep("Check the priors, and let detection differ by `ts`.", 2),
  "unidentified sightings" = rep("Check `marking`, and whether marks were lost.", 2),
  "dispersion of unmarked" = c(
    "Detectors or places differ. Try a covariate of detectors or of density.",
    "Sightings are more even than modelled. Check the `sighting_detector`."
  )
)

marks_statistics <- function(survey) {
  if (!has_marks(survey)) {
    return(NULL)
  }
  sums <- rowSums(vapply(survey$sessions, function(session) {
    fixes <- session$fixes
    tracks <- session$tracks
    squared <- squares_from_means(fixes, tracks)
    typical <- (tracks$squares / tracks$fixes)[fixes$collar]
    effort <- rowSums(session$effort[, !is_marking_occasion(session), drop = FALSE])
    counts <- if (!is.null(session$unmarked)) rowSums(session$unmarked)[effort > 0]
    means <- sum(counts) * effort[effort > 0] / sum(effort)
    c(fixes = length(squared), squares = sum(squared),
      tail = sum((squared / typical)[typical > 0]^2),
      unmarked = sum(session$unmarked), unidentified = sum(session$unidentified),
      pearson = sum((counts - means)^2 / pmax(means, 1e-300)), detectors = length(counts))
  }, numeric(7)))
  has <- function(kind) if (kind %in% unlist(lapply(survey$sessions, names))) 1 else NA
  stats::setNames(c(
    sqrt(sums[["squares"]] / (2 * sums[["fixes"]])), sums[["tail"]] / sums[["fixes"]],
    has("unmarked") * sums[["unmarked"]], has("unidentified") * sums[["unidentified"]],
    sums[["pearson"]] / sums[["detectors"]]
  ), names(marks_advice))
}
