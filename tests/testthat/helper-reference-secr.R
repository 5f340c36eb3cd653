# The same cases in secr's objects, to ask secr for its log-likelihood.

secr_traps <- function(session, detector) {
  detectors <- session$detectors
  traps <- if (is.null(session$vertices)) {
    secr::read.traps(
      data = data.frame(detectors[c("x", "y")], row.names = detectors$detector), detector = detector
    )
  } else {
    shapes <- split(session$vertices[c("x", "y")], detectors$detector[session$vertices$detector])
    outlines <- withr::local_tempfile()
    writeLines(unlist(Map(function(id, xy) paste(id, xy$x, xy$y), names(shapes), shapes)), outlines)
    secr::read.traps(outlines, detector = detector)
  }
  secr::usage(traps) <- unname(session$effort)
  varying <- session$varying_covariates
  covariates <- do.call(data.frame, c(detectors[-(1:3)], varying))
  secr::covariates(traps) <- covariates
  secr::timevaryingcov(traps) <- lapply(stats::setNames(nm = names(varying)), function(name) {
    which(startsWith(names(covariates), paste0(name, ".")))
  })
  traps
}

secr_session <- function(session, label, detector) {
  capthist <- count_array(session, signed = TRUE)
  dimnames(capthist) <- c(list(session$animals$animal), lapply(dim(capthist)[-1], seq_len))
  captures <- session$captures
  finds <- if (!is.null(session$vertices)) {
    captures[order(captures$detector, captures$occasion, captures$animal), c("x", "y")]
  }
  structure(
    capthist, class = "capthist", traps = secr_traps(session, detector), session = label,
    covariates = session$animals[-1], detectedXY = finds
  )
}

secr_mask <- function(mesh) {
  mask <- secr::read.mask(data = mesh$cells[c("x", "y")], spacing = mesh$spacing)
  secr::covariates(mask) <- mesh$cells[-(1:2)]
  mask
}

secr_sessions <- function(parts, class) {
  if (length(parts) == 1) parts[[1]] else structure(parts, class = c(class, "list"))
}

# secr's coefficient names are the attribute "coefficients". Its warnings are about its own
# approximations.
secr_log_likelihood <- function(case, beta) {
  sessions <- case$data$sessions
  capthist <- Map(secr_session, sessions, names(sessions), case$data$detector)
  masks <- lapply(stats::setNames(seq_along(sessions), names(sessions)), function(j) {
    secr_mask(session_mesh(case, j))
  })
  size <- case$binomial_size
  relative <- isTRUE(case$conditional) && any(startsWith(names(beta), "D."))
  fit <- suppressWarnings(secr::secr.fit(
    secr_sessions(capthist, "capthist"), mask = secr_sessions(masks, "mask"),
    model = if (length(case$formulas) > 0) case$formulas else list(),
    detectfn = reference_detectfn(case), CL = isTRUE(case$conditional),
    binomN = if (identical(size, "effort")) 1 else size, fixed = as.list(case$fixed),
    hcov = case$hcov, groups = case$groups, sessioncov = case$data$session_covariates,
    timecov = if (length(sessions) == 1) sessions[[1]]$occasion_covariates else
      lapply(sessions, `[[`, "occasion_covariates"),
    verify = FALSE, trace = FALSE, ncores = 1,
    # secr wants a place for the coefficients that it then fixes.
    start = c(if (relative) 0, unname(beta), if (!is.null(case$fixed$pmix)) 0),
    method = "BFGS", control = list(maxit = 0), biasLimit = NA,
    details = list(fastproximity = FALSE, hessian = FALSE, userdist = case$distance)
  ))
  structure(as.numeric(stats::logLik(fit)), coefficients = fit$betanames)
}

# secr 5.5 departs from its own mathematics in these cases, so it cannot judge them.
secr_can_judge <- function(case) {
  used <- case_predictors(case)
  sessions <- case$data$sessions
  empty_group <- vapply(sessions, function(session) {
    any(table(reference_groups(case, session$animals)) == 0)
  }, NA)
  individual <- c("h2", "h3", names(sessions[[1]]$animals))
  mapped <- any(all.vars(reference_formula(case, "D")) %in% c("slope", "soil", "x", "y"))
  !any(
    # An animal that was never caught gets the parameters of one that was.
    "K" %in% used,
    # The value for several sessions is not the sum of secr's own values for each.
    length(sessions) > 1 && ("wind" %in% used || (mapped && !is.null(case$groups))),
    # It stops, or returns -1e10.
    any(empty_group) && (!is.null(c(case$hcov, case$groups)) || any(individual %in% used)),
    "D" %in% names(case$fixed), length(sessions) > 1 && "tcov" %in% used,
    # It ignores an offset.
    "offset" %in% unlist(lapply(case$formulas, all.names))
  )
}

# `ours` is a log-likelihood at `beta`.
expect_matches_secr <- function(ours, case, beta, bound = 1e-8) {
  theirs <- secr_log_likelihood(case, beta)
  expect_within(ours, theirs, bound, paste("secr,", case_label(case)))
  # With several sessions, secr drops the "TRUE" from the name of a learned response.
  testthat::expect_identical(sub("TRUE", "", names(beta)),
                             sub("TRUE", "", attr(theirs, "coefficients")))
}
