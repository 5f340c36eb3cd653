# The core's tables for collars and sightings: further histories of each stratum, and its `marks`,
# which say what to make of them. core/scr/marks.hpp describes those records.

# A stratum's tables in an environment, so that adding rows can give their numbers.
edit_stratum <- function(stratum, edit) {
  draft <- list2env(stratum, parent = emptyenv())
  edit(draft)
  mget(union(names(stratum), "marks"), draft)
}

# The first of the new columns gives the number of rows.
with_rows <- function(table, ...) {
  rows <- list(...)
  Map(function(old, new) c(old, rep_len(new, length(rows[[1]]))), table, rows[names(table)])
}

new_marks <- function(session) {
  none <- function(...) lapply(stats::setNames(nm = c(...)), function(name) numeric())
  list(
    is_premarked = is_premarked(session), centre_fields = list(), never_identified = 0,
    counts_marks = !is.null(session$marked), is_binary = FALSE, scales_unidentified = FALSE,
    animals = none("power", "normaliser", "fixes", "squares"),
    classes = none("owner", "history", "set", "class"), constant = 0
  )
}

add_fields <- function(draft, count) {
  draft$field_count <- draft$field_count + count
  draft$field_count - count + seq_len(count)
}

# Adds each `field`, unless it is 0, to the exposure of its history.
add_exposures <- function(draft, histories, field, weight = 1) {
  used <- which(rep_len(field, length(histories)) > 0)
  draft$sum_parts <- with_rows(draft$sum_parts, owner = draft$exposures[histories[used]],
                               field = rep_len(field, length(histories))[used],
                               weight = rep_len(weight, length(histories))[used])
}

# New histories with no detections. Each has the fields of the sum that it is `like`, unless that is
# 0, and its own `field`.
add_histories <- function(draft, like, field = 0) {
  sums <- draft$sum_count + seq_along(like)
  histories <- length(draft$exposures) + seq_along(like)
  draft$sum_count <- draft$sum_count + length(like)
  draft$exposures <- c(draft$exposures, sums)
  if (any(like > 0)) {
    parts <- draft$sum_parts
    copied <- join_rows(like[like > 0], parts$owner)
    draft$sum_parts <- with_rows(parts, owner = sums[like > 0][copied$left],
                                 field = parts$field[copied$right],
                                 weight = parts$weight[copied$right])
  }
  add_exposures(draft, histories, field)
  histories
}

# `classes` has the `owner` among these animals, and the `history`, `set` and `class` of each row.
add_given_animals <- function(draft, power, normaliser, classes, fixes = 0, squares = 0) {
  before <- length(draft$marks$animals$power)
  draft$marks$animals <- with_rows(draft$marks$animals, power = power, normaliser = normaliser,
                                   fixes = fixes, squares = squares)
  draft$marks$classes <- with_rows(draft$marks$classes, owner = before + classes$owner,
                                   history = classes$history, set = classes$set %||% 0,
                                   class = classes$class)
  before + seq_along(power)
}

# The `field` that puts a history's centre where its `source` says, and the `normaliser` for such
# histories. That is "even", "marking" for the mesh's covariate, or the `tracks` of collars.
add_centres <- function(draft, model, source) {
  if (identical(source, "even") && !is.null(draft$marks$even)) {
    return(draft$marks$even)
  }
  is_density <- identical(source, "even") && !"cell" %in% model$variables$D
  field <- if (is_density) 0 else add_fields(draft, 1)
  if (!is_density) {
    own <- list(field = field, source = source)
    draft$marks$centre_fields <- c(draft$marks$centre_fields, list(own))
  }
  centres <- list(field = field, normaliser = add_histories(draft, 0, field))
  draft$marks$even <- if (identical(source, "even")) centres else draft$marks$even
  centres
}

# Each centre field's weights on these meshes, which may be trials of the model's own.
with_centre_weights <- function(model, tables, meshes) {
  if (is.null(tables$marks)) {
    return(tables)
  }
  tables$strata <- Map(function(stratum, mesh, own) {
    area <- exp(mesh$log_weight %||% numeric(nrow(mesh$cells)))
    stratum$marks$centre_fields <- lapply(stratum$marks$centre_fields, function(field) {
      weights <- if (is.list(field$source)) collar_centres(field$source, mesh$cells, area) else
        if (field$source == "even") area else area * own$cells$marking[mesh$source %||% TRUE]
      replace(field, "log_weights", list(log(pmax(weights, 1e-15 * max(weights)))))
    })
    stratum
  }, tables$strata, meshes[model$strata$session], model_meshes(model)[model$strata$session])
  tables
}

# The number of these collars' centres in each cell, as their fixes alone place them.
collar_centres <- function(tracks, cells, area) {
  Reduce(`+`, Map(function(x, y, variance) {
    squared <- (cells$x - x)^2 + (cells$y - y)^2
    weights <- area * exp((min(squared) - squared) / (2 * variance))
    weights / sum(weights)
  }, tracks$x, tracks$y, tracks$variance))
}

# Adds the collars and the sets of their fixes to what scr_compile() gives.
with_marks_tables <- function(compiled, model, call) {
  if (!has_marks(model$data)) {
    return(compiled)
  }
  model$designs <- compiled$designs
  tables <- compiled$tables
  meshes <- model_meshes(model)
  resources <- if (has_selection(model)) resource_rows(model, meshes, call)
  detector_sets <- length(tables$sets[[1]]$offset)
  for (i in seq_along(tables$strata)) {
    tables <- with_collar_tables(tables, model, i, resources, call)
  }
  identified <- which(tables$identified > 0)
  sessions <- new_frame(stratum_values(model, names(model$variables$pID), call), nrow(model$strata))
  built <- if (!is.null(model$formulas$pID)) scr_design(model, "pID", sessions, call)
  for (part in c("designs", "rows")[!is.null(built)]) {
    compiled[[part]]$pID <- built[[if (part == "rows") "rows" else "design"]]
    compiled[[part]] <- compiled[[part]][names(model$formulas)]
  }
  tables$marks <- list(
    identified_sets = list(set = identified, stratum = as.numeric(tables$identified[identified])),
    fix_sets = seq_along(tables$sets[[1]]$offset)[-seq_len(detector_sets)],
    selection_count = length(resources$run$offset),
    runs = list(
      identification = if (length(identified) == 0) constant_rows(0, 0) else
        built$rows %||% scr_design_rows(model, "pID", sessions),
      selection = resources$run %||% constant_rows(0, 0)
    )
  )
  compiled$tables <- with_centre_weights(model, tables, meshes)
  compiled
}

# What the marks add to a specification. Animals that were marked beforehand have no Poisson count.
with_marks_specification <- function(specification, model, tables) {
  if (is.null(tables$marks)) {
    return(specification)
  }
  constants <- vapply(tables$strata, function(stratum) {
    stratum$marks$constant + stratum$marks$is_premarked * lgamma(length(stratum$cohorts) + 1)
  }, 0)
  specification$constant <- specification$constant + sum(constants)
  factors <- sighting_overdispersion(model)[model$strata$session, , drop = FALSE]
  specification$marks <- c(tables$marks[names(tables$marks) != "runs"],
                           list(overdispersion = unname(factors)))
  specification
}

# For tables that have lost their histories.
without_marks <- function(tables) {
  tables$marks <- NULL
  tables$strata <- lapply(tables$strata, replace, "marks", NULL)
  tables
}

# Where marks were put on beforehand, the animals unseen are all but those identified. `parts` are
# as mesh_population() gives them.
with_premarked_unseen <- function(parts, model) {
  premarked <- vapply(model$data$sessions, is_premarked, NA)[model$strata$session]
  if (any(premarked)) {
    seen <- column_sums_by(parts$inside, animal_strata(scr_tables(model)), length(premarked))
    parts$unseen[, premarked] <- pmax(parts$expected - seen, 0)[, premarked]
  }
  parts
}
