# The calls that the closed SCR benchmarks time. Each function builds one side's survey and mesh,
# and returns the user's whole call on them: the model, the fit and the standard errors.

gannet_inputs <- function(survey) {
  list(
    data = gannet::scr_data(survey$captures, survey$detectors, "proximity", survey$effort),
    mesh = gannet::as_scr_mesh(survey$cells)
  )
}

gannet_model <- function(inputs, formulas = list(), detectfn = "HHN") {
  gannet::scr_model(inputs$data, inputs$mesh, detectfn, formulas)
}

gannet_estimate <- function(survey, settings, formulas = list()) {
  inputs <- gannet_inputs(survey)
  function() {
    fit <- gannet::fit(
      gannet_model(inputs, formulas), method = "ml", backend = settings$backend,
      threads = settings$threads, progress = FALSE
    )
    list(
      estimate = stats::coef(fit), se = sqrt(diag(stats::vcov(fit))),
      log_likelihood = as.numeric(stats::logLik(fit))
    )
  }
}

gannet_posterior <- function(survey, settings, detectfn = "HHN", ...) {
  inputs <- gannet_inputs(survey)
  function() {
    gannet::fit(
      gannet_model(inputs, detectfn = detectfn), backend = settings$backend,
      threads = settings$threads, seed = 1, progress = FALSE, ...
    )
  }
}

gannet_likelihood <- function(survey, settings, parameters) {
  inputs <- gannet_inputs(survey)
  function() {
    gannet::log_likelihood(gannet_model(inputs), parameters, backend = settings$backend,
                           threads = settings$threads)
  }
}

secr_inputs <- function(survey) {
  traps <- secr::read.traps(data = survey$detectors[c("x", "y")], detector = "proximity")
  if (any(survey$effort != 1)) {
    secr::usage(traps) <- survey$effort
  }
  mask <- secr::read.mask(data = survey$cells[c("x", "y")], spacing = survey$spacing)
  if (ncol(survey$cells) > 2) {
    secr::covariates(mask) <- survey$cells[-(1:2)]
  }
  captures <- cbind(session = 1, survey$captures)
  list(capthist = secr::make.capthist(captures, traps, noccasions = ncol(survey$effort)),
       mask = mask)
}

# secr is fastest with a cut-off at six sigma, and with its default of collapsing the occasions.
# `exact` turns both off, which gives the likelihood that gannet computes.
secr_call <- function(inputs, settings, exact, details = list(), ...) {
  speed <- if (exact) list(fastproximity = FALSE) else list(maxdistance = 4200)
  secr::secr.fit(
    inputs$capthist, mask = inputs$mask, detectfn = "HHN", ncores = settings$threads,
    trace = FALSE, verify = FALSE, biasLimit = NA, details = c(speed, details), ...
  )
}

secr_estimate <- function(survey, settings, formulas = list(), exact = FALSE) {
  inputs <- secr_inputs(survey)
  function() {
    fit <- secr_call(inputs, settings, exact, model = formulas)
    table <- stats::coef(fit)
    list(
      estimate = stats::setNames(table$beta, rownames(table)), se = table$SE.beta,
      log_likelihood = as.numeric(stats::logLik(fit))
    )
  }
}

secr_likelihood <- function(survey, settings, parameters, formulas = list(), exact = FALSE) {
  inputs <- secr_inputs(survey)
  function() {
    as.numeric(secr_call(
      inputs, settings, exact, list(LLonly = TRUE), model = formulas, start = unname(parameters)
    ))
  }
}
