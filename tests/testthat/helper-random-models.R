# Models to compare: one for each predictor and option, and random combinations of them.

# Arguments of simulated_case(), with hazard half-normal detection unless they say otherwise.
model_catalogue <- function() {
  with_formulas <- function(...) list(formulas = list(...))
  both <- function(predictor) {
    list(formulas = lapply(paste(c("lambda0", "sigma"), "~", predictor), stats::as.formula))
  }
  predictors <- c(
    "t", "T", behaviours, "session", "Session", "h2", "h3", "rain", "heat", "cover", "bait", "wind",
    "tcov", "kcov"
  )
  c(lapply(stats::setNames(nm = predictors), both), list(
    interaction = with_formulas(lambda0 ~ bk * cover, sigma ~ h2:heat),
    transformed = with_formulas(lambda0 ~ cover + I(cover^2), D ~ exp(slope)),
    third = c(with_formulas(z ~ cover + b), detectfn = "HVP"),
    ring = c(with_formulas(w ~ session + heat), detectfn = "HAN"),
    probability = c(with_formulas(g0 ~ bk + wind, sigma ~ heat), detectfn = "HN"),
    `mesh covariates` = with_formulas(D ~ slope + soil),
    `mesh coordinates` = with_formulas(D ~ x + y + x2 + y2 + xy),
    `density by session` = with_formulas(D ~ session * slope),
    `density by session covariate` = with_formulas(D ~ rain),
    `density trend` = with_formulas(D ~ Session),
    groups = c(with_formulas(D ~ g + slope, lambda0 ~ g, sigma ~ g), groups = "age"),
    `crossed groups` = c(with_formulas(D ~ g), list(groups = c("age", "tag"))),
    `known classes` = c(both("h2"), hcov = "sex"),
    `three known classes` = c(both("h3"), hcov = "coat"),
    `a third level as unknown` = c(both("h2"), hcov = "coat"),
    `shares by session` = c(with_formulas(sigma ~ h2, pmix ~ h2 + session), hcov = "sex"),
    `known classes alone` = list(hcov = "sex"),
    `conditional known classes` = c(both("h2"), hcov = "sex", conditional = TRUE),
    `animal covariates` = c(with_formulas(lambda0 ~ age + b, sigma ~ mass), conditional = TRUE),
    `relative density` = c(with_formulas(D ~ slope), conditional = TRUE),
    `fixed scale` = list(fixed = list(sigma = 28)),
    `fixed intercept and shape` = list(fixed = list(g0 = 0.3, z = 4), detectfn = "HR"),
    `fixed shares` = c(both("h2"), list(fixed = list(pmix = 0.3))),
    offsets = with_formulas(D ~ offset(slope), lambda0 ~ b + offset(cover / 2)),
    `fixed density` = list(fixed = list(D = 3))
  ))
}

catalogue_case <- function(design, model, ...) {
  defaults <- list(detectfn = "HHN", sessions = 2, effort = "fractional", losses = TRUE, ...)
  if (design == "trials") {
    defaults$effort <- "whole"
  }
  do.call(design_case, c(design, model, defaults[setdiff(names(defaults), names(model))]))
}

pick <- function(values) {
  values[[sample.int(length(values), 1)]]
}

random_formula <- function(parameter, predictors) {
  chosen <- predictors[stats::runif(length(predictors)) < 1.5 / length(predictors)]
  if (length(chosen) > 0) stats::reformulate(chosen, parameter)
}

# A random detector type, detection function, effort, likelihood and set of formulas.
random_case <- function() {
  design <- pick(names(point_designs))
  kind <- pick(c("full", "mixture", "hcov", if (design != "capped") c("conditional", "groups")))
  model <- list(detectfn = pick(detection_functions), sessions = pick(1:3))
  several <- if (model$sessions > 1) pick(c("session", "Session", "rain"))
  own <- switch(kind,
    mixture = pick(c("h2", "h3")), hcov = "h2", conditional = pick(c("mass", "age")), groups = "g"
  )
  learned <- if (design != "capped") pick(behaviours)
  predictors <- c(pick(c("t", "T", "heat")), learned, "cover", "bait", "wind", several)
  formulas <- lapply(detection_parameters(model), random_formula, c(predictors, own, own))
  density <- random_formula("D", c("slope", "soil", "x", several, if (kind == "groups") "g"))
  do.call(design_case, c(design, model, list(
    formulas = Filter(Negate(is.null), c(formulas, if (kind != "conditional") list(density))),
    effort = pick(c("constant", "binary", "whole", if (design != "trials") "fractional")),
    losses = pick(c(TRUE, FALSE)), empty = if (model$sessions == 3) pick(list(NULL, "b")),
    conditional = kind == "conditional", hcov = if (kind == "hcov") "sex",
    groups = if (kind == "groups") "age"
  )))
}
