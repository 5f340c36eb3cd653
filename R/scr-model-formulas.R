# Which parameters a closed model has, and where each variable in their formulas comes from.

# `code` is secr's number for the function.
detection_functions <- list(
  HN = list(code = 0, shape = "half-normal", parameters = c("g0", "sigma")),
  HR = list(code = 1, shape = "hazard rate", parameters = c("g0", "sigma", "z")),
  EX = list(code = 2, shape = "exponential", parameters = c("g0", "sigma")),
  HHN = list(code = 14, shape = "half-normal", parameters = c("lambda0", "sigma")),
  HHR = list(code = 15, shape = "hazard rate", parameters = c("lambda0", "sigma", "z")),
  HEX = list(code = 16, shape = "exponential", parameters = c("lambda0", "sigma")),
  HAN = list(code = 17, shape = "annular normal", parameters = c("lambda0", "sigma", "w")),
  HCG = list(code = 18, shape = "cumulative gamma", parameters = c("lambda0", "sigma", "z")),
  HVP = list(code = 19, shape = "variable power", parameters = c("lambda0", "sigma", "z")),
  SS = list(code = 10, shape = "signal", parameters = c("beta0", "beta1", "sdS")),
  SSS = list(code = 11, shape = "signal", parameters = c("beta0", "beta1", "sdS"))
)

scr_links <- c(D = "log", g0 = "logit", lambda0 = "log", sigma = "log", z = "log", w = "log",
               size = "log",
               pmix = "logit", resistance = "log", superD = "log", phi = "logit", b = "mlogit",
               f = "log", lambda = "log", move.a = "log", move.b = "log", drift = "identity",
               NT = "log", pID = "logit", beta0 = "identity", beta1 = "neglog", sdS = "log",
               sd.g0 = "log", sd.lambda0 = "log", sd.sigma = "log", sd.field = "log",
               range.field = "log")

learned_responses <- c("b", "B", "bk", "Bk", "k", "K")

detection_parameters <- function(model) {
  detection_functions[[model$detectfn]]$parameters
}

# With a hazard form, secr's users write g0 for lambda0.
as_parameter_names <- function(names, known, arg, model, call) {
  if ("g0" %in% names && "lambda0" %in% known && arg == "formulas") {
    inform_plain(sprintf("With %s, the formula for g0 is used for lambda0.", model$detectfn))
    names[names == "g0"] <- "lambda0"
  }
  if ("superD" %in% known && arg == "formulas") {
    names[names == "D"] <- "superD"
  }
  for (name in setdiff(names, known)) {
    abort_plain(
      sprintf("`%s` names %s, which this model lacks.", arg, quoted(name)),
      i = switch(name,
        resistance = "A resistance needs `distance = \"least-cost\"`, and a formula.",
        size = "A size needs `negative_binomial = TRUE`, in a closed model.",
        pID = "pID needs `unidentified` sightings in the survey.",
        sd.field = , range.field = "It needs `field`, in a closed model.",
        pmix = "A mixture needs `hcov`, or h2 or h3 in a detection formula.",
        b = , f = , lambda = population_traits(model)$hints$recruitment,
        move.a = , move.b = , drift = population_traits(model)$hints$movement,
        did_you_mean(name, known)
      ),
      i = sprintf("With %s its parameters are %s.", model$detectfn, listed(known)), call = call
    )
  }
  for (name in names[duplicated(names)]) {
    abort_plain(sprintf("`%s` names %s twice.", arg, name), i = "Keep one.", call = call)
  }
  names
}

# The one-sided formula of every estimated parameter, in the order of the coefficients.
scr_formulas <- function(model, call) {
  effects <- split_animal_effects(model, call)
  given <- effects$formulas
  targets <- vapply(given, formula_target, "")
  used <- unlist(lapply(given, function(formula) formula_variables(formula[[3]])))
  mixture <- c(intersect(c("h2", "h3"), used), "h2"[!is.null(model$hcov)])[1]
  known <- c(
    population_traits(model)$parameters, "size"[has_negative_binomial(model)],
    "pmix"[!is.na(mixture)],
    "resistance"[identical(model$arguments$distance, "least-cost") && "resistance" %in% targets],
    effects$parameters
  )
  names(given) <- as_parameter_names(targets, known, "formulas", model, call)
  as_parameter_names(names(model$fixed), setdiff(known, c("resistance", "b", "drift")), "fixed",
                     model, call)
  for (name in intersect(names(given), names(model$fixed))) {
    abort_plain(sprintf("%s is in both `formulas` and `fixed`.", name), i = "Keep one.",
                call = call)
  }
  formulas <- lapply(stats::setNames(nm = setdiff(known, names(model$fixed))), function(name) {
    portable_formula(given[[name]] %||% ~1)
  })
  if (!is.null(formulas$pmix)) {
    right <- formulas$pmix[[2]]
    formulas$pmix[[2]] <- if (identical(right, 1)) as.name(mixture) else
      if (mixture %in% all.vars(right)) right else call("+", as.name(mixture), right)
  }
  if (model$conditional && length(all.vars(formulas[[density_name(model)]])) == 0) {
    formulas[[density_name(model)]] <- NULL
  }
  list(formulas = formulas, mixture = if (!is.na(mixture)) mixture)
}

of_kind <- function(kind, names) {
  stats::setNames(rep(kind, length(names)), names)
}

# What each name that a parameter may use varies with, in the order in which names are looked up.
scr_usable_variables <- function(model, parameter) {
  UseMethod("scr_usable_variables")
}

#' @export
scr_usable_variables.gannet_scr_model <- function(model, parameter) {
  covariates <- survey_covariate_names(model$data)
  sessions <- of_kind("stratum", covariates$Session)
  groups <- of_kind("stratum", c("g"[has_groups(model)], model$groups))
  reserved <- of_kind("stratum", c("session", "Session"))
  cells <- of_kind("cell", names(model$mesh$sessions[[1]]$cells)[-(1:2)])
  places <- of_kind("cell", c("x", "y", "x2", "y2", "xy"))
  classes <- of_kind("class", model$mixture)
  switch(parameter,
    D = c(reserved, groups, places, sessions, cells),
    superD = , resistance = c(places, cells),
    pmix = c(reserved, classes, sessions),
    pID = c(reserved, sessions),
    c(
      reserved, groups, population_traits(model)$times, classes,
      if (model$conditional) of_kind("animal", setdiff(covariates$Animal, model$groups)), sessions,
      of_kind("occasion", covariates$Occasion), of_kind("detector", covariates$Detector),
      of_kind("slot", covariates[["Time-varying detector"]]),
      of_kind("occasion", "tcov"[length(covariates$Occasion) > 0]),
      of_kind("detector", c("detector", "kcov"[length(covariates$Detector) > 0]))
    )
  )
}

#' @export
scr_usable_variables.gannet_scr_open_model <- function(model, parameter) {
  kinds <- NextMethod()
  if (parameter %in% detection_parameters(model)) {
    return(c(kinds, of_kind("response", setdiff(names(open_responses), names(kinds)))))
  }
  if (!parameter %in% c(population_traits(model)$rates, "pmix")) {
    return(kinds)
  }
  c(kinds[kinds == "class"], if (parameter != "pmix") kinds[kinds %in% c("stratum", "animal")])
}

# The kind of each variable in a parameter's formula, named by variable.
scr_formula_variables <- function(model, parameter, call) {
  formula <- model$formulas[[parameter]]
  catalogue <- scr_usable_variables(model, parameter)
  names <- formula_variables(formula[[2]])
  for (name in setdiff(names, names(catalogue))) {
    abort_plain(
      sprintf("In `%s`, %s is not a variable that %s may use.", formula_text(parameter, formula),
              quoted(name), parameter),
      i = scr_variable_hint(model, parameter, name, names(catalogue)),
      i = sprintf("It may use %s.", listed(unique(names(catalogue)), 40)), call = call
    )
  }
  for (name in intersect(names, names(catalogue)[duplicated(names(catalogue))])) {
    warn_plain(
      sprintf("In `%s`, %s has several meanings, and the first that `?scr_model` lists is used.",
              formula_text(parameter, formula), quoted(name)),
      i = "Rename the covariate, so that there is no doubt."
    )
  }
  catalogue[names]
}

# Why a formula may not use `name`, which is not among the `known` ones.
scr_variable_hint <- function(model, parameter, name, known) {
  if (identical(name, model$hcov) && parameter != density_name(model)) {
    return("The classes of `hcov` are called h2 in formulas.")
  }
  UseMethod("scr_variable_hint")
}

#' @export
scr_variable_hint.gannet_scr_model <- function(model, parameter, name, known) {
  detection <- parameter %in% detection_parameters(model)
  if (name %in% survey_covariate_names(model$data)$Animal) {
    paste0("It describes animals, and those never seen have no value. Use `groups`",
           if (detection) ", `hcov` or `conditional = TRUE`", ".")
  } else if (name == "animal") {
    "Write it as `+ (1 | animal)`. See `?animal_effects`."
  } else if (name == "g") {
    "Say which covariates of the animals make the groups, in `groups`."
  } else if (name %in% c("h2", "h3")) {
    "A model has h2 or h3 but not both, and only in detection and pmix."
  } else if (detection && name %in% names(model$mesh$sessions[[1]]$cells)) {
    "It describes mesh cells. For detection, give its value at each detector."
  } else {
    did_you_mean(name, known) %||% "Names are looked up in the survey and mesh alone."
  }
}

#' @export
scr_variable_hint.gannet_scr_open_model <- function(model, parameter, name, known) {
  if (name %in% names(open_responses)) {
    "A learned response acts only on detection."
  } else if (name %in% learned_responses) {
    sprintf("In an open model, the response that lasts one occasion is %ssession.", name)
  } else if (name %in% survey_covariate_names(model$data)$Animal) {
    "It describes animals, and those never seen have no value. Use `hcov` or `conditional = TRUE`."
  } else {
    did_you_mean(name, known) %||% "`?scr_open_model` lists what each parameter may vary with."
  }
}

# The variables of all detection parameters together.
detection_variables <- function(model) {
  kinds <- unlist(unname(model$variables[intersect(detection_parameters(model),
                                                   names(model$variables))]))
  kinds <- kinds[!duplicated(names(kinds))]
  if (length(kinds) == 0) stats::setNames(character(), character()) else kinds
}

variables_of_kind <- function(kinds, wanted) {
  as.character(names(kinds)[kinds %in% wanted])
}

# The response that acts within a session, by a closed model's name for it, or "none".
learned_response <- function(model, call = NULL) {
  responses <- variables_of_kind(detection_variables(model), "response")
  if (length(responses) > 1) {
    abort_plain(
      sprintf("`formulas` has the learned responses %s.", paste(responses, collapse = " and ")),
      i = "A model may have only one of b, B, bk and their kin. Fit one model for each.",
      call = call
    )
  }
  if (length(responses) == 0) {
    return("none")
  }
  if (is.null(model$open)) responses else open_responses[[responses]]$acts_as
}
