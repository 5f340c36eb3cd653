# The flat specification that the core evaluates, and the `tables` that it is made from: those of
# each stratum, and the design rows of each run of linear predictors.

# A model's `tables`, its `designs` with the `rows` of each, and its `typical_detection`. Designs
# that the model already has are reused, so its coefficients keep their meaning.
scr_compile <- function(model, call) {
  UseMethod("scr_compile")
}

#' @export
scr_compile.gannet_scr_model <- function(model, call) {
  detection <- detection_tables(model, call)
  distances <- session_distances(model, model_meshes(model), call)[model$strata$session]
  detection$strata <- unname(Map(c, detection$strata, distances))
  compiled <- with_marks_tables(compile_with_cells(model, detection, call), model, call)
  with_closing_tables(compiled, model, call)
}

# Adds what varies by cell or class to the tables of `detection`.
compile_with_cells <- function(model, detection, call) {
  meshes <- model_meshes(model)
  density <- density_name(model)
  built <- detection$built
  built[[density]] <- cell_design(model, density, meshes, call)
  if (!is.null(model$formulas$pmix)) {
    size <- nrow(model$strata)
    shared <- stratum_values(model, variables_of_kind(model$variables$pmix, "stratum"), call)
    frame <- pick_rows(shared, rep(seq_len(size), each = length(model$classes)))
    frame[[model$mixture]] <- rep(factor(model$classes, model$classes), size)
    built$pmix <- scr_design(model, "pmix", new_frame(frame), call, intercept = FALSE)
    # The first class is the base, so its predictor is zero.
    built$pmix$rows <- lapply(built$pmix$rows, `*`, as.integer(frame[[model$mixture]]) > 1)
  }
  built$resistance <- cell_design(model, "resistance", meshes, call)
  built$size <- if (!is.null(model$formulas$size)) {
    scr_design(model, "size", new_frame(list(), 1), call)
  }
  for (name in intersect(effect_slots(model), names(model$formulas))) {
    built[[name]] <- scr_design(model, name, new_frame(list(), 1), call)
  }
  built <- built[intersect(names(model$formulas), names(built))]
  strata <- detection$strata
  if (!is.null(built$resistance)) {
    x <- built$resistance$rows$matrix
    if (ncol(x) == 0 || any(built$resistance$rows$offset != 0)) {
      abort_input(c(
        "The formula for resistance needs a covariate of the mesh, and cannot have an offset.",
        i = "Write it as {.code resistance ~ elevation}, or remove it for equal resistance."
      ), call = call)
    }
    # Covariates are centred, so that sigma is in metres of ground with the mean resistance.
    x <- sweep(x, 2, colMeans(x))
    for (i in seq_along(strata)) {
      strata[[i]]$paths$covariates <- x[built$resistance$stratum == i, , drop = FALSE]
    }
  }
  fixed_mixture <- constant_rows(nrow(model$strata) * length(model$classes),
                                 c(0, stats::qlogis(model$fixed$pmix %||% 0.5)))
  tables <- c(detection[c("sets", "capped_sites")], list(
    strata = strata, mixture = built$pmix$rows %||% fixed_mixture,
    resistance = identity_rows(built$resistance$design$names)
  ))
  tables$identified <- detection$identified
  surface <- built[[density]] %||% density_rows(model, meshes)
  list(tables = with_mesh_tables(model, tables, meshes, surface),
       designs = lapply(built, `[[`, "design"), rows = lapply(built, `[[`, "rows"),
       typical_detection = detection$typical)
}

constant_rows <- function(size, value) {
  list(matrix = matrix(0, size, 0, dimnames = list(NULL, character())),
       offset = rep_len(as.numeric(value), size))
}

# Each of these coefficients as a predictor of its own.
identity_rows <- function(names) {
  list(matrix = structure(diag(1, length(names)), dimnames = list(NULL, names)),
       offset = numeric(length(names)))
}

take_design_rows <- function(rows, i) {
  list(matrix = rows$matrix[i, , drop = FALSE], offset = rows$offset[i])
}

# A parameter's `design`, which is made unless the model has it, and its `rows` for `frame`.
scr_design <- function(model, parameter, frame, call, intercept = TRUE) {
  design <- model$designs[[parameter]]
  if (!is.null(design)) {
    is_kept <- identical(design$basis$frame, frame)
    rows <- if (is_kept) design$basis$rows else design_rows(design, droplevels(frame), call)
    return(list(design = design, rows = rows))
  }
  built <- new_design(parameter, model$formulas[[parameter]], frame, call, intercept)
  built$design$typical <- typical_rows(frame, model$variables[[parameter]])
  # mgcv is slow to evaluate a smooth again, and would not repeat its last digits.
  built$design$basis <- if (length(built$design$smooths) > 0) list(frame = frame, rows = built$rows)
  built
}

# The design rows of any parameter, whether estimated or fixed.
scr_design_rows <- function(model, parameter, frame, call = NULL) {
  design <- model$designs[[parameter]]
  if (!is.null(design)) {
    return(design_rows(design, frame[design$variables], call))
  }
  fixed <- model$fixed[[parameter]]
  constant_rows(nrow(frame), if (is.null(fixed)) 0 else link_value(fixed, scr_links[[parameter]]))
}

cell_design <- function(model, parameter, meshes, call) {
  if (!is.null(model$formulas[[parameter]])) {
    cells <- cell_frame(model, parameter, meshes, call)
    intercept <- parameter == density_name(model) && !model$conditional
    c(scr_design(model, parameter, cells$frame, call, intercept), cells["stratum"])
  }
}

# Log density on any meshes: its design `rows`, and the `stratum` of each.
density_rows <- function(model, meshes, call = NULL) {
  cells <- cell_frame(model, density_name(model), meshes, call)
  list(rows = scr_design_rows(model, density_name(model), cells$frame, call),
       stratum = cells$stratum)
}

# Each stratum's tables, with their keys turned into the numbers of distinct parameter sets.
detection_tables <- function(model, call) {
  tables <- c("field_hazards", "sum_hazards", "detections")
  responds <- learned_response(model, call) != "none"
  slots <- lapply(seq_along(model$data$sessions), session_slots, model = model, call = call)
  nodes <- lapply(model$data$sessions, detector_nodes, model$search_spacing, call)
  stratum_values(model, variables_of_kind(detection_variables(model), "stratum"), call)
  pieces <- Map(function(i, number) {
    own <- slots[[number]]
    animals <- stratum_animals(model, i, call)
    stratum <- stratum_tables(model, model$data$sessions[[number]], own, animals, nodes[[number]])
    stratum <- with_sighting_tables(stratum, model, number, own, animals)
    used <- unique(unlist(lapply(stratum[tables], `[[`, "set"), use.names = FALSE))
    # The design also covers learned states that these data lack, so that it can simulate them.
    learned <- (used - 1) %/% own$kinds %% 2
    keys <- unique(c(used, if (responds) used + own$kinds * (1 - 2 * learned)))
    list(stratum = stratum, keys = keys, values = key_values(model, i, own, animals, keys),
         places = list(stratum = rep(i, length(keys)), used = seq_along(keys) <= length(used),
                       site = own$detector[(keys - 1) %% own$kinds + 1]))
  }, seq_len(nrow(model$strata)), model$strata$session)
  places <- stack_columns(lapply(pieces, `[[`, "places"))
  frame <- new_frame(stack_columns(lapply(pieces, `[[`, "values")), length(places$used))
  capped <- if (model_detector(model)$competition) places[c("stratum", "site")]
  used <- which(places$used)
  set <- row_ids(pick_rows(c(frame, capped), used), length(used))
  first <- used[first_rows(set)]
  strata <- Map(function(piece, sets) {
    for (table in tables) {
      piece$stratum[[table]]$set <- sets[match(piece$stratum[[table]]$set, piece$keys)]
    }
    piece$stratum
  }, pieces, split(set, factor(places$stratum[used], seq_along(pieces))))
  c(detection_designs(model, frame, first, call), list(
    strata = strata, identified = frame[[".identified"]][first],
    typical = typical_rows(frame[names(frame) != ".identified"], detection_variables(model)),
    capped_sites = pick_rows(places[c("stratum", "site")], if (!is.null(capped)) first)
  ))
}

detection_designs <- function(model, frame, sets, call) {
  parameters <- stats::setNames(nm = detection_parameters(model))
  built <- lapply(parameters[parameters %in% names(model$formulas)], function(parameter) {
    own <- frame[names(model$variables[[parameter]])]
    ids <- row_ids(own, nrow(frame))
    distinct <- new_frame(pick_rows(own, first_rows(ids)), max(ids))
    c(scr_design(model, parameter, distinct, call), list(of_set = ids[sets]))
  })
  rows <- lapply(parameters, function(parameter) {
    own <- built[[parameter]]
    if (is.null(own)) scr_design_rows(model, parameter, new_frame(list(), length(sets))) else
      take_design_rows(own$rows, own$of_set)
  })
  list(built = built, sets = unname(c(rows, list(constant_rows(length(sets), 0)))[1:3]))
}

# The tables on these meshes. Each stratum's mean row gives its density, and the columns that vary
# about that mean give the surface.
with_mesh_tables <- function(model, tables, meshes, density) {
  x <- cbind(density$rows$matrix, density$rows$offset)
  stratum <- density$stratum
  varies <- colSums(x != x[match(stratum, stratum), , drop = FALSE]) > 0
  means <- rowsum(x, stratum) / tabulate(stratum)
  as_rows <- function(m) {
    list(matrix = matrix(m[, -ncol(x)], nrow(m), ncol(x) - 1,
                         dimnames = dimnames(density$rows$matrix)),
         offset = unname(m[, ncol(x)]))
  }
  tables$density <- as_rows(means)
  tables$surface <- as_rows(diag(1, ncol(x))[varies, , drop = FALSE])
  surface <- unname(x[, varies, drop = FALSE] - means[stratum, varies, drop = FALSE])
  tables$strata <- Map(function(own, mesh, rows) {
    own[c("cell_x", "cell_y", "log_cell_area", "surface")] <- list(
      mesh$cells$x, mesh$cells$y, log(mesh$cell_area),
      if (any(varies)) surface[rows, , drop = FALSE] else matrix(0, nrow(mesh$cells), 0)
    )
    own
  }, tables$strata, meshes[model$strata$session], split(seq_along(stratum), stratum))
  with_centre_weights(model, tables, meshes)
}

# The same detectors with no animals, to ask only how likely one is to be seen.
without_animals <- function(tables) {
  tables$strata <- lapply(tables$strata, function(own) {
    for (name in c("detections", "captures", "sum_hazards")) {
      own[[name]] <- pick_rows(own[[name]], 0)
    }
    own[c("exposures", "cohorts", "known_classes", "animal_constants")] <- list(numeric())
    own
  })
  without_marks(tables)
}

# The core's name for the likelihood's term for the number of animals seen.
count_model <- function(model, method) {
  if (model$conditional) {
    if (is.null(model$formulas$D)) "conditional" else "relative"
  } else {
    if (method == "ml" && !is.null(model$hcov)) population_traits(model)$hcov_counts else "poisson"
  }
}

core_detection <- function(model) {
  detector <- model_detector(model)
  c(list(shape = detection_functions[[model$detectfn]]$shape,
         is_probability = detection_parameters(model)[1] == "g0",
         search = if (detector$is_search) detector$geometry else "none"),
    if (detector$has_signals) list(signals = core_signals(model)))
}

scr_specification <- function(model, method = "ml", tables = scr_tables(model),
                              counts = count_model(model, method)) {
  runs <- c(tables[c("density", "surface")], tables$sets, tables[c("mixture", "resistance")],
            if (has_effects(model)) effect_rows(model),
            tables$open_runs, if (has_negative_binomial(model)) list(size_rows(model)),
            unname(tables$marks$runs))
  offsets <- lapply(runs, `[[`, "offset")
  design <- stack_columns(Map(function(rows, before) {
    x <- rows$matrix
    list(predictor = before + row(x)[x != 0], value = x[x != 0],
         coefficient = match(colnames(x), names(model$start))[col(x)[x != 0]])
  }, runs, cumsum(lengths(offsets)) - lengths(offsets)))
  seen <- strata_lengths(tables, "cohorts")
  constant <- sum(unlist(lapply(tables$strata, `[`, c("animal_constants", "orderings")))) +
    switch(counts, conditional = 0, -sum(lgamma(seen + 1))) +
    switch(counts, relative = lgamma(sum(seen) + 1), 0)
  own <- tables[names(tables) %in% c("strata", "capped_sites", "open")]
  specification <- c(core_detection(model), own, list(
    set_count = length(tables$sets[[1]]$offset), surface_count = length(tables$surface$offset),
    count_model = counts, classes = length(model$classes), constant = constant,
    coefficient_count = length(model$start), offsets = unlist(offsets, use.names = FALSE),
    design = design, tolerance = scr_tolerance(model), power = 1
  ), if (has_negative_binomial(model)) list(count_tallies = count_tallies(model$data)))
  specification$effects <- if (has_effects(model)) core_effects(model)
  with_marks_specification(specification, model, tables)
}
