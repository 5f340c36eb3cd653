# The values of formula variables, by stratum, animal, slot and cell. A stratum is a session, or one
# group in a session. A slot is one detector on one occasion.

animal_covariate <- function(model, name) {
  do.call(c, unname(lapply(model$data$sessions, function(session) session$animals[[name]])))
}

refuse_missing <- function(name, where, session, remedy, call) {
  if (length(where) > 0) {
    abort_plain(
      sprintf("Covariate %s is missing or infinite for %s%s.", quoted(name), listed(where),
              if (is.null(session)) "" else paste(" in session", quoted(session))),
      i = remedy, call = call
    )
  }
}

is_unusable <- function(values) {
  is.na(values) | is.infinite(values)
}

# A data frame of the strata: the `session` number, and with groups `g` and its covariates.
scr_strata <- function(model) {
  sessions <- seq_along(model$data$sessions)
  if (length(model$groups) == 0) {
    return(new_frame(list(session = sessions)))
  }
  levels <- lapply(stats::setNames(nm = model$groups), function(name) {
    levels(as.factor(animal_covariate(model, name)))
  })
  groups <- expand.grid(levels, KEEP.OUT.ATTRS = FALSE)
  labels <- do.call(paste, c(unname(groups), sep = "."))
  groups$g <- factor(labels, labels)
  new_frame(c(
    list(session = rep(sessions, each = nrow(groups))), lapply(groups, rep, length(sessions))
  ))
}

stratum_values <- function(model, names, call = NULL) {
  labels <- names(model$data$sessions)
  session <- model$strata$session
  lapply(stats::setNames(nm = names), function(name) {
    values <- switch(name,
      session = factor(labels, labels)[session],
      t = factor(seq_along(labels))[session],
      Session = , T = session - 1,
      Time = model$open$times[session],
      model$strata[[name]]
    ) %||% model$data$session_covariates[[name]][session]
    refuse_missing(name, sprintf("session %s", quoted(labels[session][is_unusable(values)])), NULL,
                   "Fill it in, or remove it from the formula.", call)
    values
  })
}

class_labels <- function(model, call) {
  size <- if (is.null(model$mixture)) 1 else as.integer(substring(model$mixture, 2))
  if (is.null(model$hcov)) {
    return(as.character(seq_len(size)))
  }
  labels <- levels(as.factor(animal_covariate(model, model$hcov)))
  if (length(labels) < size) {
    abort_plain(
      sprintf("`hcov` needs %d classes, but %s has %s.", size, quoted(model$hcov),
              counted(length(labels), "level")),
      i = "Make it a factor with a level for each class, even one that was never seen.", call = call
    )
  }
  if (length(labels) > size) {
    inform_plain(
      sprintf("The classes of `hcov` are %s. Taken as unknown: %s.",
              listed(quoted(labels[seq_len(size)])), listed(quoted(labels[-seq_len(size)]))),
      i = "If that is wrong, order the factor's levels so that the classes come first."
    )
  }
  labels[seq_len(size)]
}

# A stratum's animals: their `rows` in the session, their `known` class or 0, their `cohort`, and
# the covariate `values` of each cohort.
stratum_animals <- function(model, stratum, call = NULL) {
  UseMethod("stratum_animals")
}

#' @export
stratum_animals.gannet_scr_model <- function(model, stratum, call = NULL) {
  label <- names(model$data$sessions)[model$strata$session[stratum]]
  animals <- model$data$sessions[[label]]$animals
  names <- variables_of_kind(detection_variables(model), "animal")
  member <- rep(TRUE, nrow(animals))
  for (name in c(model$groups, names)) {
    refuse_missing(
      name, sprintf("animal %s", quoted(animals$animal[is_unusable(animals[[name]])])), label,
      "Fill it in. A class that is only partly known, such as sex, can be `hcov`.", call
    )
  }
  for (name in model$groups) {
    member <- member & as.character(animals[[name]]) == model$strata[[name]][stratum]
  }
  own <- animal_cohorts(model, animals, which(member), names)
  if (!any(member)) {
    # An empty stratum still needs a cohort, and borrows the first animal of the survey.
    own$values[] <- lapply(names, function(name) animal_covariate(model, name)[1])
  }
  own
}

# A cohort is the animals, among these `rows`, that have the same covariates of these `names`.
animal_cohorts <- function(model, animals, rows, names) {
  values <- pick_rows(as.list(animals)[names], rows)
  cohort <- row_ids(values, length(rows))
  known <- if (is.null(model$hcov)) integer(length(rows)) else
    match(as.character(animals[[model$hcov]][rows]), model$classes, nomatch = 0L)
  list(rows = rows, known = known, cohort = cohort, cohorts = max(cohort, 1),
       values = pick_rows(values, first_rows(cohort)))
}

# Matrices of detectors by occasions: the `weight` of each slot's hazard, and its `kind`, of which
# there are `kinds`. Slots of one kind share their `values`, and if capped their `detector`.
session_slots <- function(model, number, call = NULL) {
  session <- model$data$sessions[[number]]
  size <- model$binomial_size
  weight <- if (identical(size, "effort")) round(session$effort) else session$effort * (size %||% 1)
  active <- which(weight > 0)
  detector <- (active - 1L) %% nrow(weight) + 1L
  occasion <- (active - 1L) %/% nrow(weight) + 1L
  kinds <- detection_variables(model)
  names <- variables_of_kind(kinds, c("occasion", "detector", "slot"))
  longest <- max(vapply(model$data$sessions, function(other) ncol(other$effort), 0L))
  values <- lapply(stats::setNames(nm = names), function(name) {
    column <- switch(kinds[[name]],
      slot = session$varying_covariates[[name]][cbind(detector, occasion)],
      detector = (session$detectors[[name]] %||% session$detectors[[4]])[detector],
      occasion = switch(name,
        t = structure(occasion, levels = as.character(seq_len(longest)), class = "factor"),
        T = occasion - 1,
        ts = session$occasion_covariates[["ts"]][occasion] %||%
          factor(is_marking_occasion(session), c(TRUE, FALSE), c("marking", "sighting"))[occasion],
        (session$occasion_covariates[[name]] %||% session$occasion_covariates[[1]])[occasion]
      )
    )
    bad <- is_unusable(column)
    where <- list(
      detector = sprintf("detector %s", quoted(session$detectors$detector[detector[bad]])),
      occasion = sprintf("occasion %d", occasion[bad])
    )
    refuse_missing(
      name, unique(where[[kinds[[name]]]] %||% sprintf("%s on %s", where$detector, where$occasion)),
      names(model$data$sessions)[number], "Fill it in, or set the effort there to 0.", call
    )
    if (is.character(column)) text_factor(column) else column
  })
  ids <- row_ids(c(values, if (model_detector(model)$competition) list(detector)), length(active))
  kind <- array(0L, dim(weight))
  kind[active] <- ids
  first <- first_rows(ids)
  list(weight = unname(weight), kind = kind, kinds = length(first),
       values = pick_rows(values, first), detector = detector[first])
}

# One number for a kind of slot, a learned state and a variant, which is a cohort and class.
set_key <- function(slots, kind, state, variant = 1) {
  kind + slots$kinds * (state + 2 * (variant - 1))
}

# The detection variables that each key stands for.
key_values <- function(model, stratum, slots, animals, keys) {
  kinds <- detection_variables(model)
  classes <- length(model$classes)
  rest <- (keys - 1) %/% slots$kinds
  variant <- rest %/% 2
  each <- function(kind, values) {
    lapply(stats::setNames(nm = variables_of_kind(kinds, kind)), function(name) values)
  }
  c(
    pick_rows(stratum_values(model, variables_of_kind(kinds, "stratum")),
              rep(stratum, length(keys))),
    pick_rows(slots$values, (keys - 1) %% slots$kinds + 1),
    pick_rows(animals$values, variant %/% classes + 1),
    each("response", rest %% 2 == 1),
    each("class", factor(model$classes, model$classes)[variant %% classes + 1]),
    # With sightings, the state says that a mark was read.
    if (has_unidentified(model$data)) list(.identified = stratum * (rest %% 2))
  )
}

# The variables of D or resistance, with a row for each stratum and cell, or only for each stratum
# if nothing varies by cell. x and y are standardised as in the model's own mesh.
cell_frame <- function(model, parameter, meshes, call = NULL) {
  kinds <- model$variables[[parameter]]
  names <- variables_of_kind(kinds, "cell")
  own <- model_meshes(model)
  values <- lapply(seq_along(meshes), function(i) {
    lapply(stats::setNames(nm = names), cell_column, meshes[[i]]$cells, own[[i]]$mean_sd,
           names(meshes)[i], call)
  })[model$strata$session]
  sizes <- if (length(names) == 0) rep(1L, length(values)) else
    vapply(values, function(columns) length(columns[[1]]), 0L)
  stratum <- rep(seq_along(sizes), sizes)
  shared <- pick_rows(stratum_values(model, variables_of_kind(kinds, "stratum"), call), stratum)
  list(frame = new_frame(c(shared, stack_columns(values)), length(stratum)), stratum = stratum)
}

cell_column <- function(name, cells, mean_sd, label, call) {
  standard <- function(axis) (cells[[axis]] - mean_sd["mean", axis]) / mean_sd["sd", axis]
  values <- switch(name,
    x = , y = standard(name), x2 = standard("x")^2, y2 = standard("y")^2,
    xy = standard("x") * standard("y"), cells[[name]]
  )
  if (is.null(values)) {
    abort_plain(sprintf("The mesh has no covariate %s.", quoted(name)),
                i = "Give it every covariate that the density formula uses.", call = call)
  }
  bad <- which(is_unusable(values))
  refuse_missing(
    name, sprintf("cell %d (x = %.10g, y = %.10g)", bad, cells$x[bad], cells$y[bad]), label,
    "Make the mesh with `fill = \"nearest\"` to copy a neighbour, or `fill = \"drop\"`.", call
  )
  values
}

# The rows at which parameters are reported: each combination of levels that occurs, with the other
# numbers at their mean.
typical_rows <- function(frame, kinds) {
  for (name in setdiff(names(frame), variables_of_kind(kinds, "stratum"))) {
    if (is.numeric(frame[[name]])) {
      # The mean of a centred covariate is zero, and not its rounding error.
      frame[[name]][] <- zapsmall(c(mean(frame[[name]]), max(abs(frame[[name]]))), 12)[1]
    }
  }
  # At the centre of the mesh these are zero, whatever their means.
  frame[intersect(variables_of_kind(kinds, "cell"), c("x2", "y2", "xy"))] <- 0
  rows <- first_rows(row_ids(frame, nrow(frame)))
  if (ncol(frame) > 0) {
    rows <- rows[do.call(order, unname(pick_rows(frame, rows)))]
  }
  new_frame(pick_rows(frame, rows), length(rows))
}
