# Simulating an open population. Its `animals` each have a `cohort`, a `class`, the session of their
# `entry`, their `cell` then, and whether their class is `known`.

# As closed_simulator().
open_simulator <- function(model, call) {
  # Each session's plan takes the joined tables, whose sites are the places of all sessions.
  shared <- model
  shared$parts$strata <- rep(model$parts$strata, nrow(model$strata))
  plans <- lapply(seq_along(model$data$sessions), simulation_plan, shared, call)
  tables <- model$parts$strata[[1]]
  sites <- lapply(plans, function(plan) {
    places <- row_ids(list(c(tables$site_x, plan$nodes$x), c(tables$site_y, plan$nodes$y)))
    places[-seq_along(tables$site_x)]
  })
  starter <- if (is_cjs(model)) release_starter(model, call) else
    function(point) superpopulation_animals(model, point, call)
  function(point) {
    distances <- tabled_distances(tables, point)
    own <- if (is.null(distances)) plans else Map(function(plan, site) {
      replace(plan, "tables", list(list(distances = distances[, site, drop = FALSE])))
    }, plans, sites)
    animals <- starter(point)
    lives <- simulate_lives(model, own, animals, point, call)
    open_survey(model, animals, lives, point)
  }
}

superpopulation_animals <- function(model, point, call) {
  truth <- true_populations(model, point, call)
  size <- stats::rpois(1, truth$expected)
  pick <- function(weights) sample.int(length(weights), size, TRUE, weights)
  tables <- model$parts$strata[[1]]
  animals <- list(
    cohort = if (model$conditional) tables$cohorts[pick(truth$stands_for[[1]])] else rep(1L, size),
    class = pick(truth$shares[1, , 1]), cell = pick(truth$weights[[1]]),
    known = stats::runif(size) < known_class_share(model)
  )
  entered <- life_tables(model, point)$entered
  animals$entry <- pick_columns(t(entered)[variant_of(model, animals), , drop = FALSE])
  animals
}

variant_of <- function(model, animals) {
  (animals$cohort - 1) * length(model$classes) + animals$class
}

# One column for each row of `weights`, drawn in proportion to them.
pick_columns <- function(weights) {
  ends <- weights %times% upper.tri(diag(ncol(weights)), diag = TRUE)
  1L + as.integer(rowSums(ends < stats::runif(nrow(ends)) * ends[, ncol(ends)]))
}

# The first session in which each animal was seen, or the last.
sighting_sessions <- function(model, last = FALSE) {
  records <- model$parts$open$records
  rows <- order(records$primary, decreasing = last)
  records$primary[rows][match(seq_len(animals_seen(model)), records$animal[rows])]
}

# The model with each animal's first record alone, and nothing known of what came after.
first_records_model <- function(model) {
  records <- model$parts$open$records
  kept <- which(records$primary == sighting_sessions(model)[records$animal])
  tables <- model$parts$strata[[1]]
  tables$exposures <- tables$exposures[kept]
  for (name in c("detections", "captures")) {
    tables[[name]]$owner <- match(tables[[name]]$owner, kept)
    tables[[name]] <- pick_rows(tables[[name]], which(!is.na(tables[[name]]$owner)))
  }
  model$parts$strata[[1]] <- tables
  model$parts$open$records <- pick_rows(records, kept)
  model$parts$open$removed <- as.numeric(seq_len(animals_seen(model)))
  model
}

# For each class: the `chance` that each animal is of it, given its first record, and then the
# `centres` that it may have.
first_record_chances <- function(first, point, call) {
  backend <- choose_backend("cpu", call = call)
  lapply(seq_along(first$classes), function(class) {
    first$parts$strata[[1]]$known_classes[] <- class
    specification <- scr_specification(first)
    call_core(list(
      chance = exp(cpp_scr_describe(specification, backend, point, NULL)$animal_values[1, ]),
      centres = cpp_scr_centres(specification, backend$threads, point, NULL)
    ), call = call)
  })
}

# A function of a point, which gives the animals seen a class and a centre that fit their first
# records. It keeps the last point's chances, since an estimate is simulated from many times.
release_starter <- function(model, call) {
  first <- first_records_model(model)
  tables <- model$parts$strata[[1]]
  last <- NULL
  function(point) {
    if (!identical(point, last$point)) {
      last <<- list(point = point, chances = first_record_chances(first, point, call))
    }
    class <- pick_columns(do.call(cbind, lapply(last$chances, `[[`, "chance")))
    cell <- integer(length(class))
    for (own in split(seq_along(class), class)) {
      cell[own] <- pick_centres(last$chances[[class[own[1]]]]$centres, own)
    }
    list(cohort = tables$cohorts, class = class, cell = cell, known = tables$known_classes > 0,
         entry = sighting_sessions(model))
  }
}

# `centres` has the columns animal, cell and chance, in order of animal.
pick_centres <- function(centres, animals) {
  ends <- c(0, cumsum(centres[, 3]))
  from <- ends[findInterval(animals - 1, centres[, 1]) + 1]
  to <- ends[findInterval(animals, centres[, 1]) + 1]
  as.integer(centres[findInterval(from + stats::runif(length(from)) * (to - from), ends), 2])
}

# By session, the number `alive` and their `captures`.
simulate_lives <- function(model, plans, animals, point, call) {
  variant <- variant_of(model, animals)
  survival <- exp(life_tables(model, point)$log_survival)
  cell <- animals$cell
  living <- integer()
  lives <- vector("list", length(plans))
  for (j in seq_along(plans)) {
    if (j > 1) {
      living <- living[stats::runif(length(living)) < survival[j - 1, variant[living]]]
      cell[living] <- moved_cells(model, point, j - 1, cell[living], variant[living], call)
    }
    entrants <- which(animals$entry == j)
    exposed <- if (is_cjs(model)) living else c(living, entrants)
    population <- c(pick_rows(animals[c("cohort", "class")], exposed),
                    list(cell = cell[exposed], position = rep(1L, length(exposed))))
    visits <- simulate_captures(model, plans[[j]], population, point, call)
    captures <- list(animal = exposed[visits$animal], occasion = visits$occasion,
                     detector = visits$detector, count = rep(1L, length(visits$animal)),
                     lost = logical(length(visits$animal)))
    if (is_cjs(model)) {
      captures <- with_first_records(model, j, entrants, captures)
    }
    living <- c(living, entrants)
    lives[[j]] <- list(alive = length(living), captures = captures)
    living <- setdiff(living, captures$animal[captures$lost])
  }
  lives
}

# Adds the real records of the animals first seen in this session.
with_first_records <- function(model, session, entrants, captures) {
  real <- as.list(model$data$sessions[[session]]$captures)[names(captures)]
  real$animal <- study_numbers(model, session)[real$animal]
  real <- pick_rows(real, which(real$animal %in% entrants))
  if (model$data$detector == "single") {
    slot <- function(x) pair_key(x$detector, x$occasion)
    captures <- pick_rows(captures, which(!slot(captures) %in% slot(real)))
  }
  stack_columns(list(captures, real))
}

open_survey <- function(model, animals, lives, point) {
  seen <- unique(unlist(lapply(lives, function(life) sort(unique(life$captures$animal)))))
  table <- c(
    list(animal = if (is_cjs(model)) model$animals$animal else
      as.character(match(seq_along(animals$class), seen))),
    pick_rows(open_animals(model)$values, animals$cohort)
  )
  if (!is.null(model$hcov)) {
    class <- replace(animals$class, !animals$known, NA)
    table[[model$hcov]] <- factor(model$classes, model$classes)[class]
  }
  survey <- model$data
  survey$sessions <- Map(function(session, life) {
    captures <- life$captures
    own <- intersect(seen, captures$animal)
    session$animals <- new_frame(pick_rows(table, own))
    session$occasions_inferred <- FALSE
    session$captures <- new_scr_captures(match(captures$animal, own), captures$occasion,
                                         captures$detector, captures$count, captures$lost)
    session
  }, survey$sessions, lives)
  by_session <- function(x) stats::setNames(x, names(survey$sessions))
  alive <- by_session(vapply(lives, `[[`, 0L, "alive"))
  truth <- if (is_cjs(model)) list(marked = alive) else list(
    abundance = alive, recruits = by_session(tabulate(animals$entry, length(lives)))[-1],
    superpopulation = length(animals$entry)
  )
  survey$simulation <- c(list(parameters = point[1, ]), truth)
  survey
}
