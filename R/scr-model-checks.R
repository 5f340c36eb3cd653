# The settings that scr_model() refuses.

checked_scr_settings <- function(model, meshes, call) {
  data <- model$data
  arguments <- model$arguments
  check_flag(arguments$conditional, "conditional", call)
  check_between(arguments$tolerance %||% 0, 0, 1, "tolerance", call)
  check_animal_covariates(arguments, data, call)
  if (is.character(arguments$distance)) {
    check_choice(arguments$distance, "least-cost", "distance", call)
  }
  detectfn <- arguments$detectfn
  codes <- vapply(detection_functions, `[[`, 0, "code")
  if (is_number(detectfn) && detectfn %in% codes) {
    detectfn <- names(codes)[codes == detectfn]
  }
  check_choice(detectfn, names(codes), call = call)
  check_signal_function(model, detectfn, call)
  if (model_detector(model)$is_search && detection_functions[[detectfn]]$parameters[1] == "g0") {
    abort_input(c(
      "A search needs a hazard form for {.arg detectfn}, not {.val {detectfn}}.",
      i = "Use {.code detectfn = \"H{detectfn}\"}."
    ), call = call)
  }
  list(
    detectfn = detectfn, conditional = arguments$conditional || is_cjs(model),
    hcov = arguments$hcov, groups = arguments$groups, fixed = checked_fixed(arguments$fixed, call),
    binomial_size = checked_binomial_size(arguments$binomial_size, data, call),
    search_spacing = checked_search_spacing(
      in_metres(arguments$search_spacing, "search_spacing", call), data, meshes, call
    )
  )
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

parameter_units <- c(sigma = "m", w = "m", move.a = "m", D = "1/hectare", superD = "1/hectare",
                     range.field = "m")

checked_fixed <- function(fixed, call) {
  if (length(fixed) > 0 && !(rlang::is_named(fixed) && (is.list(fixed) || is.numeric(fixed)))) {
    abort_input(c(
      "{.arg fixed} must be a named list, not {describe_value(fixed)}.",
      i = "Write it as {.code fixed = list(sigma = 700)}."
    ), call = call)
  }
  fixed <- as.list(fixed)
  for (name in intersect(names(fixed), names(scr_links))) {
    if (name %in% names(parameter_units)) {
      fixed[name] <- list(in_unit(fixed[[name]], parameter_units[[name]],
                                  sprintf("`fixed$%s`", name), call))
    }
    check_fixed_sign(fixed[[name]], name, call)
    if (scr_links[[name]] == "logit") {
      check_between(fixed[[name]], 0, 1, paste0("fixed$", name), call)
      # The logit of 1 is infinite.
      fixed[[name]] <- min(fixed[[name]], 1 - 1e-12)
    }
  }
  fixed
}

check_fixed_sign <- function(value, name, call) {
  arg <- paste0("fixed$", name)
  if (!name %in% c("beta0", "beta1")) {
    check_positive(value, arg, call)
  } else if (!is_number(value) || (name == "beta1" && value >= 0)) {
    wanted <- if (name == "beta1") "negative number" else "number"
    abort_plain(sprintf("`%s` must be one %s.", arg, wanted),
                i = "Give beta0 in decibels, and beta1 in decibels per metre.", call = call)
  }
}

checked_binomial_size <- function(size, data, call) {
  if (is.null(size)) {
    return(NULL)
  }
  type <- detector_type(data$detector)
  if (!type$counts || type$is_search) {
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
    session <- data$sessions[[label]]
    captures <- session$captures
    trials <- if (is.numeric(size)) rep(size, nrow(captures)) else
      round(session$effort[cbind(captures$detector, captures$occasion)])
    bad <- which(captures$count > trials)
    if (length(bad) > 0) {
      abort_plain(
        sprintf("In session %s, counts exceed the trials that `binomial_size` gives.",
                quoted(label)),
        x = listed(sprintf(
          "animal %s has %d of %d at %s on occasion %d",
          quoted(session$animals$animal[captures$animal[bad]]), captures$count[bad], trials[bad],
          quoted(session$detectors$detector[captures$detector[bad]]), captures$occasion[bad]
        ), 3),
        i = "Correct them, or remove `binomial_size` for Poisson counts.", call = call
      )
    }
  }
  size
}

checked_search_spacing <- function(spacing, data, meshes, call) {
  is_search <- detector_type(data$detector)$is_search
  if (!is_search && !is.null(spacing)) {
    abort_input(c("{.arg search_spacing} is used only with searches.", i = "Remove it."),
                call = call)
  }
  if (!is_search || !is.null(spacing)) {
    return(if (is_search) check_positive(spacing, "search_spacing", call))
  }
  spread <- pooled_movement(data)
  side <- min(cell_sides(meshes))
  signif(if (is.na(spread)) 0.8 * side else max(0.4 * spread, side / 10), 2)
}

check_scr_settings_agree <- function(model, call) {
  detector <- model_detector(model)
  grouped <- has_groups(model)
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
    "The approximation has no `conditional`, `groups` or learned response. Use `closing_times`." =
      detector$competition & (model$conditional | grouped | learns),
    "Searches use straight lines. Remove `distance`." =
      detector$is_search & !is.null(model$arguments$distance),
    "`fixed` can hold pmix only for two classes. Remove it, or use h2." =
      !is.null(model$fixed$pmix) & length(model$classes) > 2,
    "No detector was ever in use. Correct the effort." =
      !any(vapply(model$data$sessions, function(session) any(session$effort > 0), NA))
  )
  for (clash in strsplit(names(clashes)[clashes], "(?<=[.]) ", perl = TRUE)) {
    abort_plain(clash[1], i = clash[2], call = call)
  }
}
