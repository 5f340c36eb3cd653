# What scr_model() refuses or warns of.

checked_settings <- function(data, meshes, arguments, call) {
  check_flag(arguments$conditional, "conditional", call)
  check_between(arguments$tolerance %||% 0, 0, 1, "tolerance", call)
  check_animal_covariates(arguments, data, call)
  if (is.character(arguments$distance)) {
    check_choice(arguments$distance, "least-cost", "distance", call)
  }
  list(
    detectfn = checked_detectfn(arguments$detectfn, data$detector, call),
    conditional = arguments$conditional, hcov = arguments$hcov, groups = arguments$groups,
    fixed = checked_fixed(arguments$fixed, call),
    binomial_size = checked_binomial_size(arguments$binomial_size, data, call),
    search_spacing = checked_search_spacing(arguments$search_spacing, data, meshes, call)
  )
}

checked_detectfn <- function(detectfn, detector, call) {
  codes <- vapply(detection_functions, `[[`, 0, "code")
  if (is_number(detectfn) && detectfn %in% codes) {
    detectfn <- names(codes)[codes == detectfn]
  }
  check_choice(detectfn, names(codes), call = call)
  if (detector %in% search_detectors && detection_functions[[detectfn]]$parameters[1] == "g0") {
    abort_input(c(
      "A search needs a hazard form for {.arg detectfn}, not {.val {detectfn}}.",
      i = "Use {.code detectfn = \"H{detectfn}\"}."
    ), call = call)
  }
  detectfn
}

check_animal_covariates <- function(arguments, data, call) {
  known <- survey_covariate_names(data)$Animal
  if (!is.null(arguments$hcov)) {
    check_string(arguments$hcov, "hcov", call)
  }
  if (!is.null(arguments$groups) && (!is.character(arguments$groups) ||
                                       anyDuplicated(c(arguments$groups, arguments$hcov)))) {
    abort_input(c(
      "{.arg groups} must name covariates of the animals, each once and none that is {.arg hcov}.",
      i = "Write it as {.code groups = \"sex\"}."
    ), call = call)
  }
  for (arg in c("hcov", "groups")) {
    for (name in setdiff(arguments[[arg]], known)) {
      abort_plain(
        sprintf("`%s` names %s, which is not a covariate of the animals.", arg, quoted(name)),
        i = did_you_mean(name, known),
        i = if (length(known) == 0) "Add it as a column of the captures." else
          sprintf("Their covariates are %s.", listed(known)),
        call = call
      )
    }
  }
}

checked_fixed <- function(fixed, call) {
  if (length(fixed) > 0 && !(rlang::is_named(fixed) && (is.list(fixed) || is.numeric(fixed)))) {
    abort_input(c(
      "{.arg fixed} must be a named list, not {describe_value(fixed)}.",
      i = "Write it as {.code fixed = list(sigma = 700)}."
    ), call = call)
  }
  fixed <- as.list(fixed)
  for (name in intersect(names(fixed), names(scr_links))) {
    check_positive(fixed[[name]], paste0("fixed$", name), call)
    if (scr_links[[name]] == "logit") {
      check_between(fixed[[name]], 0, 1, paste0("fixed$", name), call)
      # The logit of 1 is infinite.
      fixed[[name]] <- min(fixed[[name]], 1 - 1e-12)
    }
  }
  fixed
}

checked_binomial_size <- function(size, data, call) {
  if (is.null(size)) {
    return(NULL)
  }
  if (data$detector != "count") {
    abort_input(c(
      "{.arg binomial_size} is not used with {.val {data$detector}} detectors.",
      i = "Remove it, or read the survey with {.code detector = \"count\"}."
    ), call = call)
  }
  if (is.character(size)) {
    check_choice(size, "effort", "binomial_size", call)
  } else if (!is_number(size) || size < 2 || size != round(size)) {
    abort_input(c(
      "{.arg binomial_size} must be NULL, \"effort\" or a whole number from 2.",
      i = "secr's {.code binomN = 0} is NULL here, and its {.code binomN = 1} is \"effort\"."
    ), call = call)
  }
  for (label in names(data$sessions)) {
    check_counts_possible(data$sessions[[label]], label, size, call)
  }
  size
}

check_counts_possible <- function(session, label, size, call) {
  captures <- session$captures
  trials <- if (is.numeric(size)) rep(size, nrow(captures)) else
    round(session$effort[cbind(captures$detector, captures$occasion)])
  bad <- which(captures$count > trials)
  if (length(bad) > 0) {
    abort_plain(
      sprintf("In session %s, counts exceed the trials that `binomial_size` gives.", quoted(label)),
      x = listed(sprintf(
        "animal %s has %d of %d at %s on occasion %d",
        quoted(session$animals$animal[captures$animal[bad]]), captures$count[bad], trials[bad],
        quoted(session$detectors$detector[captures$detector[bad]]), captures$occasion[bad]
      ), 3),
      i = "Correct them, or remove `binomial_size` for Poisson counts.", call = call
    )
  }
}

checked_search_spacing <- function(spacing, data, meshes, call) {
  if (!data$detector %in% search_detectors) {
    if (!is.null(spacing)) {
      abort_input(c("{.arg search_spacing} is used only with searches.", i = "Remove it."),
                  call = call)
    }
    return(NULL)
  }
  if (!is.null(spacing)) {
    return(check_positive(spacing, "search_spacing", call))
  }
  spread <- pooled_movement(data)
  side <- min(cell_sides(meshes))
  signif(if (is.na(spread)) 0.8 * side else max(0.4 * spread, side / 10), 2)
}

cell_sides <- function(meshes) {
  100 * sqrt(vapply(meshes, `[[`, 0, "cell_area"))
}

check_settings_agree <- function(model, call) {
  detector <- model$data$detector
  grouped <- length(model$groups) > 0
  learns <- learned_response(model, call) != "none"
  clashes <- c(
    "`groups` needs the full likelihood. Remove it, and use its covariates in the formulas." =
      model$conditional & grouped,
    "A conditional likelihood has no D. Remove it from `fixed`." =
      model$conditional & !is.null(model$fixed[[density_name(model)]]),
    "A conditional likelihood needs animals, and the survey has none. Use the full likelihood." =
      model$conditional & animals_seen(model) == 0,
    "`groups` names a covariate with no values. Give it as a factor with its levels." =
      nrow(model$strata) == 0,
    "Capped detectors allow no `conditional`, `groups` or learned response. Remove it." =
      detector == "capped" & (model$conditional | grouped | learns),
    "Searches use straight lines. Remove `distance`." =
      detector %in% search_detectors & !is.null(model$arguments$distance),
    "`fixed` can hold pmix only for two classes. Remove it, or use h2." =
      !is.null(model$fixed$pmix) & length(model$classes) > 2,
    "No detector was ever in use. Correct the effort." =
      !any(vapply(model$data$sessions, function(session) any(session$effort > 0), NA))
  )
  for (clash in strsplit(names(clashes)[clashes], "(?<=[.]) ", perl = TRUE)) {
    abort_plain(clash[1], i = clash[2], call = call)
  }
}

animals_seen <- function(model) {
  if (is_open(model)) {
    return(nrow(model$animals))
  }
  sum(vapply(model$data$sessions, function(session) nrow(session$animals), 0L))
}

inform_approximate_detectors <- function(model) {
  if (model$data$detector %in% c("single", "capped")) {
    inform_plain(
      if (model$data$detector == "single") "Single-catch traps are fitted as multi-catch ones." else
        "The likelihood for capped detectors is an approximation.",
      i = "Detection is biased if many detectors are full. Density is usually little affected."
    )
  }
}

check_survey_informs <- function(model, meshes, call) {
  inform_approximate_detectors(model)
  if (animals_seen(model) == 0) {
    return(invisible())
  }
  spread <- pooled_movement(model$data)
  if (is.na(spread) && is.null(model$fixed$sigma)) {
    repeats <- sum(vapply(model$data$sessions, function(s) sum(s$captures$count), 0))
    warn_input(c(
      if (repeats == animals_seen(model)) "{.arg data} has no recaptures." else
        "{.arg data} has no recaptures at another place.",
      x = "It cannot fix sigma, and so cannot fix density.",
      i = "Pool it with other sessions, or give sigma from elsewhere in {.arg priors} or
           {.arg fixed}."
    ))
  }
  for (i in seq_len(nrow(model$strata))) {
    check_animals_connected(model, i, call)
  }
  if (is.null(model$arguments$distance)) {
    warn_far_animals(model$data, meshes)
  }
}

check_animals_connected <- function(model, stratum, call) {
  tables <- model$parts$strata[[stratum]]
  distances <- tables[["distances"]] %||% if (!is.null(tables$paths)) least_costs(tables$paths)
  if (is.null(distances) || all(is.finite(distances))) {
    return(invisible())
  }
  session <- model$data$sessions[[model$strata$session[stratum]]]
  visited <- split(session$captures$detector, session$captures$animal)
  bad <- !vapply(visited, function(k) any(is.finite(rowSums(distances[, k, drop = FALSE]))), NA)
  if (any(bad)) {
    abort_plain(
      sprintf("No cell can explain animal %s in session %s.",
              listed(quoted(session$animals$animal[bad])),
              quoted(names(model$data$sessions)[model$strata$session[stratum]])),
      x = "No cell has a path to all the detectors at which it was seen.",
      i = "Check its records, or join the habitat with a finer or wider mesh.", call = call
    )
  }
}

# Detections that the mesh, or the other animals' movements, make all but impossible.
warn_far_animals <- function(data, meshes) {
  moves <- stack_columns(Map(animal_moves, data$sessions, meshes, names(data$sessions)))
  # Leaving out the few widest animals keeps one mistake from hiding another.
  widest_first <- order(-moves$squares / pmax(moves$repeats, 1))
  wide <- utils::head(widest_first, sum(moves$repeats > 0) %/% 20 + 1)
  typical <- sqrt(sum(moves$squares[-wide]) / (2 * max(sum(moves$repeats[-wide]), 1)))
  known <- sum(moves$repeats[-wide]) >= 10 && typical > 0
  scale <- pmax(typical, moves$side, moves$gap / 2)
  # One detector may well stand outside the habitat, but not those of many animals.
  leeway <- if (mean(moves$off_mesh > 1.5 * scale) > 0.2) 1.5 else 5
  for (fault in list(
    list(moves$off_mesh, leeway * scale, "is %s m from the nearest cell", "`habitat` or the mesh"),
    list(moves$farthest * known, 10 * scale, "is %s m from its mean place", "its identity")
  )) {
    bad <- which(fault[[1]] > fault[[2]])
    if (length(bad) > 0) {
      warn_input(plain_bullets(
        "No cell can well explain some animals, which will inflate sigma.",
        x = listed(sprintf(paste("a detection of %s in session %s", fault[[3]]),
                           quoted(moves$animal[bad]), quoted(moves$session[bad]),
                           with_commas(fault[[1]][bad])), 4),
        i = sprintf("Check the detector's coordinates, and %s.", fault[[4]])
      ))
    }
  }
}

animal_moves <- function(session, mesh, label) {
  captures <- session$captures
  size <- nrow(session$animals)
  xy <- capture_places(session)
  total <- function(x) group_sums(x * captures$count, captures$animal, size)
  largest <- function(x) replace(numeric(size), captures$animal[order(x)], sort(x))
  centre <- cbind(total(xy[, 1]), total(xy[, 2])) / total(1)
  squared <- rowSums((xy - centre[captures$animal, , drop = FALSE])^2)
  side <- 100 * sqrt(mesh$cell_area)
  # Only places that share no square of two cells' width with a cell need a search.
  square <- function(x, y) floor(x / (2 * side)) + 1e7 * floor(y / (2 * side))
  apart <- which(!square(xy[, 1], xy[, 2]) %in% square(mesh$cells$x, mesh$cells$y))
  off_mesh <- numeric(nrow(xy))
  off_mesh[apart] <- nearest_cells(list(x = xy[apart, 1], y = xy[apart, 2]), mesh$cells)$distance
  gap <- if (is.null(session$vertices)) max(0, detector_gaps(session)) else 0
  list(
    session = rep(label, size), animal = session$animals$animal, side = rep(side, size),
    gap = rep(gap, size), squares = total(squared), repeats = total(1) - 1,
    farthest = sqrt(largest(squared)), off_mesh = largest(off_mesh)
  )
}
