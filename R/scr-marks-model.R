# The settings of a model whose survey has collars or sightings.

marks_arguments <- c("selection", "naive_fixes", "overdispersion")

has_selection <- function(model) {
  !is.null(model$arguments$selection)
}

takes_fixes_naively <- function(model) {
  isTRUE(model$arguments$naive_fixes)
}

# Whether a collar's fixes alone can be integrated over the plane, with no mesh.
has_plane_fixes <- function(model) {
  core_detection(model)$shape == "half-normal" && !has_selection(model) &&
    !takes_fixes_naively(model)
}

# Checks the arguments, and stores only those that are used, since a checkpoint knows its model by a
# checksum.
with_marks_arguments <- function(model, meshes, call) {
  given <- model$arguments
  check_flag(given$naive_fixes %||% FALSE, "naive_fixes", call)
  given$naive_fixes <- if (isTRUE(given$naive_fixes)) TRUE
  used <- Filter(Negate(is.null), given[intersect(marks_arguments, names(given))])
  model$arguments <- c(given[!names(given) %in% marks_arguments], used)
  needs <- c(selection = "telemetry", naive_fixes = "telemetry", overdispersion = "sightings")
  has <- c(telemetry = has_collars(model$data), sightings = has_sightings(model$data))
  for (arg in names(used)[!has[needs[names(used)]]]) {
    abort_plain(sprintf("`%s` is not used, because the survey has no %s.", arg, needs[[arg]]),
                i = "Remove it, or see `?collars_and_sightings`.", call = call)
  }
  if (!any(has)) {
    return(model)
  }
  check_marks_settings_agree(model, call)
  check_overdispersion(used$overdispersion, names(model$data$sessions), call)
  Map(check_premarked, model$data$sessions, meshes, names(meshes), list(model), list(call))
  if (has_selection(model)) with_resource_covariates(model, meshes, call) else model
}

check_marks_settings_agree <- function(model, call) {
  sights <- has_sightings(model$data)
  clashes <- c(
    "An open model has no collars or sightings. Fit the sessions with `scr_model()`." =
      !is.null(model$open),
    "Collars and sightings use straight lines. Remove `distance`." =
      !is.null(model$arguments$distance),
    "Collars and sightings cannot go with closing times. Give `closing_times = FALSE`." =
      has_closing_times(model),
    "Collars cannot go with capped detectors. Take them as \"proximity\" ones in `as_scr_data()`." =
      model_detector(model)$competition,
    "Sightings need the full likelihood. Remove `conditional`." = sights & model$conditional,
    "Unmarked animals are in no known group. Use `hcov` in place of `groups`." =
      sights & has_groups(model),
    "Sightings are Poisson or binary. Remove `binomial_size` and `negative_binomial`." =
      sights & (!is.null(model$binomial_size) | has_negative_binomial(model)),
    "`selection` acts on lambda0. Use `detectfn = \"HHN\"`, and leave lambda0 out of `fixed`." =
      has_selection(model) & (model$detectfn != "HHN" | !is.null(model$fixed$lambda0))
  )
  for (clash in strsplit(names(clashes)[clashes], "(?<=[.]) ", perl = TRUE)) {
    abort_plain(clash[1], i = clash[2], call = call)
  }
}

# Where marks were counted, those never seen say how often marks are seen, so it matters where they
# could be.
is_mesh_of_marks <- function(session, mesh) {
  !is.null(session$marked) && is.null(mesh$cells[["marking"]])
}

check_premarked <- function(session, mesh, label, model, call) {
  if (!is_premarked(session)) {
    return(invisible())
  }
  if (is.null(session$unmarked) || (nrow(session$animals) > 0 && sum(session$unmarked) == 0)) {
    abort_plain(
      sprintf("Session %s marks no animals and sights no unmarked ones, so it has no density.",
              quoted(label)),
      i = "Give `scr_data()` the `unmarked` sightings.", call = call
    )
  }
  if (is_mesh_of_marks(session, mesh) && "buffer" %in% model$mesh$recipe$left) {
    abort_input(c(
      "The {.arg marked} animals are taken to be spread evenly over the mesh, so it must be given.",
      i = "Give it the {.arg buffer} within which they lived, or a covariate {.field marking}.",
      i = "If that is not known, leave {.arg marked} out of the survey."
    ), call = call)
  }
  if (!is.null(mesh$cells[["marking"]]) && !identical(session$telemetry_type, "marking")) {
    check_marking_covariate(cell_column("marking", mesh$cells, NULL, label, call), call)
  }
}

check_marking_covariate <- function(shares, call) {
  if (!(is.numeric(shares) || is.logical(shares)) || any(shares < 0) || all(shares == 0)) {
    abort_input(c("The mesh's covariate {.field marking} must say where marked animals lived.",
                  i = "Give numbers of 0 or more, in proportion to their density."), call = call)
  }
}

# Detectors that lack a covariate of `selection` take it from the map.
with_resource_covariates <- function(model, meshes, call) {
  names <- model$arguments$selection
  mapped <- names(meshes[[1]]$cells)[-(1:2)]
  if (!is.character(names) || length(names) == 0 || !all(names %in% mapped)) {
    abort_plain(
      "`selection` must name covariates of the mesh, such as `selection = \"elevation\"`.",
      i = if (length(mapped) > 0) sprintf("It has %s.", listed(mapped)) else
        "Give `scr_mesh()` their maps as `covariates`.", call = call
    )
  }
  for (mesh in meshes) {
    if (prod(lengths(lapply(mesh$cells[c("x", "y")], unique))) > 4e6) {
      abort_input(c("{.arg selection} needs cells in rows and columns that span 4 million at most.",
                    i = "Make a coarser mesh with {.fn scr_mesh}."), call = call)
    }
  }
  # What an earlier model took from its map is taken again, since update() may change the mesh.
  own <- setdiff(survey_covariate_names(model$data)$Detector, model$data[["mapped_covariates"]])
  absent <- setdiff(names, own)
  if (length(absent) > 0) {
    model$data$mapped_covariates <- union(model$data[["mapped_covariates"]], absent)
  }
  model$data$sessions <- Map(function(session, mesh) {
    places <- session$detectors[c("x", "y")]
    nearest <- nearest_cells(places, mesh$cells)$cell
    exact <- if (length(absent) > 0) mapped_values(model$mesh, places)
    for (name in absent) {
      values <- mesh$cells[[name]][nearest]
      known <- which(!is.na(exact[[name]]) & (!is.factor(values) | exact[[name]] %in% values))
      values[known] <- as.vector(exact[[name]][known])
      session$detectors[[name]] <- values
    }
    for (name in intersect(names, own)) {
      warn_other_scale(name, session$detectors[[name]], mesh$cells[[name]], nearest)
    }
    session
  }, model$data$sessions, meshes)
  model
}

# One coefficient serves both, so a covariate that was standardised in only one place biases it.
warn_other_scale <- function(name, at_detectors, in_cells, nearest) {
  if (!is.numeric(at_detectors) || !is.numeric(in_cells)) {
    return(invisible())
  }
  spreads <- vapply(list(at_detectors, in_cells[nearest]), stats::sd, 0, na.rm = TRUE)
  if (length(nearest) >= 5 && isTRUE(max(spreads) > 3 * min(spreads))) {
    warn_plain(
      sprintf("The detectors and the mesh seem to have %s on different scales.", quoted(name)),
      x = sprintf("Its SD is %s at the detectors, and %s in their cells.", signif(spreads[1], 2),
                  signif(spreads[2], 2)),
      i = "Scale both alike, or leave it out of `detectors`, which then take it from the map."
    )
  }
}

# A mesh that the fit may refine keeps its maps, which know a place better than its first cells do.
mapped_values <- function(mesh, places) {
  points <- list(sessions = list(list(cells = places)))
  maps <- lapply(mesh$recipe$maps, replace, "fill", "none")
  Reduce(with_stored_maps, maps, points)$sessions[[1]]$cells
}

# Traps and cameras seldom detect alike, and animals are detected more where they choose to be.
with_marks_formulas <- function(model, call) {
  name <- detection_parameters(model)[1]
  formula <- model$formulas[[name]]
  is_default <- !any(vapply(model$arguments$formulas, formula_target, "") %in% c(name, "g0"))
  kinds <- unique(unlist(lapply(model$data$sessions, is_marking_occasion)))
  added <- c("ts"[is_default && length(kinds) > 1],
             setdiff(model$arguments$selection, all.vars(formula)))
  if (is.null(formula) || length(added) == 0) {
    return(model)
  }
  terms <- c(if (!identical(formula[[2]], 1)) list(formula[[2]]), lapply(added, as.name))
  model$formulas[[name]][[2]] <- Reduce(function(left, right) call("+", left, right), terms)
  model
}

check_marks_formulas <- function(model, call) {
  if (has_sightings(model$data) && learned_response(model, call) != "none") {
    abort_input(c("A learned response needs every animal's past, which sightings do not give.",
                  i = "Remove it from {.arg formulas}."), call = call)
  }
  kinds <- unlist(unname(model$variables[detection_parameters(model)[-1]]))
  timed <- setdiff(names(kinds), variables_of_kind(kinds, c("stratum", "class", "animal")))
  if (has_collars(model$data) && length(timed) > 0) {
    abort_plain(
      sprintf("With collars, the spread of detection cannot depend on %s.", listed(timed)),
      i = "A fix is at no detector and on no occasion. Let it vary by session, class or animal.",
      call = call
    )
  }
  selected <- model$arguments$selection
  labels <- if (has_selection(model)) attr(stats::terms(model$formulas$lambda0), "term.labels")
  for (label in labels) {
    used <- intersect(all.vars(str2lang(label)), names(model$variables$lambda0))
    if (any(used %in% selected) && !all(used %in% selected)) {
      abort_plain(sprintf("The term `%s` mixes a covariate of `selection` with another.", label),
                  i = "All animals select alike. Remove the term.", call = call)
    }
  }
}

# Mentions fixes that the mesh cannot explain, when a model is built.
check_fix_places <- function(model, meshes) {
  for (label in names(meshes)) {
    session <- model$data$sessions[[label]]
    if (is.null(session$collars)) next
    warn_far_fixes(session, meshes[[label]], label)
    bad <- if (has_selection(model)) which(is.na(cells_holding(meshes[[label]], session$fixes)))
    warn_rows(
      fix_rows(session, label), bad,
      sprintf("Left out %d of the fixes, since `selection` has no covariate outside the mesh.",
              length(bad)),
      sprintf("collar %s", quoted(session$collars$animal[session$fixes$collar[bad]])),
      "To use them, make the mesh with a wider `buffer`."
    )
  }
}

# Starting values. The moments of the animals identified leave out the other sightings.
with_marks_guesses <- function(guesses, model, meshes) {
  if (!has_sightings(model$data)) {
    return(guesses)
  }
  totals <- lapply(marks_summary(model$data), sum)
  named <- sum(vapply(model$data$sessions, function(session) sum(session$captures$count), 0))
  resighted <- sum(vapply(model$data$sessions, function(session) {
    sum(session$captures$count[!is_marking_occasion(session)[session$captures$occasion]])
  }, 0))
  marked <- unlist(Map(function(session, area) session$marked / area, model$data$sessions,
                       mesh_areas(meshes)))
  guesses$D <- max(guesses$D + log1p(totals$unmarked / max(named + totals$unidentified, 1)),
                   log(2 * c(marked, 0)))
  guesses$pID <- log((resighted + 1) / (totals$unidentified + 1))
  guesses
}

# What two likelihoods must share, as likelihood_basis() gives it.
marks_basis <- function(model) {
  if (!has_marks(model$data)) {
    return(NULL)
  }
  labels <- sort(names(model$data$sessions), method = "radix")
  list(takes_fixes_naively(model), Map(function(session, mesh) {
    rows <- order(session$detectors$detector, method = "radix")
    tracks <- if (!is.null(session$collars)) used_tracks(model, session, mesh)
    list(session$marking, session$marked, session$sighting_detector, session$telemetry_type,
         session$unmarked[rows, ], session$unidentified[rows, ], sort(c(tracks$squares, 0)))
  }, model$data$sessions[labels], model_meshes(model)[labels]))
}
