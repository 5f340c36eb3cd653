#' Collars and sightings
#'
#' A closed survey may have telemetry fixes, occasions on which animals are only sighted, or both.
#' Give them to [scr_data()] or [read_scr()], or convert them with [as_scr_data()]. [scr_model()]
#' then uses them with no further argument, and every verb works as usual.
#'
#' @section Telemetry:
#' A fix has the density of the detection function's shape round the animal's centre, so fixes and
#' detections share `sigma`. It may vary by session, class or animal. Columns of `telemetry` that
#' stay the same for an animal, such as `sex`, describe the collars that were never detected. Fixes
#' have the `units` and `crs` of the detectors, unless they are sf points with their own.
#'
#' | `telemetry_type` | Collars | A collar's id that matches no capture |
#' |---|---|---|
#' | `"concurrent"` | Were worn during the survey | Is an animal never detected, with a message |
#' | `"dependent"` | Were put on animals that were detected | Is refused |
#' | `"independent"` | Are from another time, or their ids cannot be matched | Is not looked for |
#' | `"marking"` | Are the only marks of a survey of sightings | Is a mark never identified |
#'
#' Fixes that are near in time are near in space, and would make `sigma` falsely precise. So the
#' survey measures one timescale of autocorrelation for all its collars, from the `time` (or `date`)
#' of the fixes, or else from the order of the rows. Each track then counts as the fewer independent
#' fixes that it is worth. That also allows for the part of its range that a short track misses.
#' Where collared animals clearly differ in their spread, within each sex or other class, their
#' weight is lowered again. Printing the survey reports both. A `time` of `NA` says that the order
#' is not known, and the fixes then count as independent.
#'
#' Collars are seldom a random sample of the mesh. So a collar that was never detected informs
#' `sigma` and selection, but not density or the rate of detection. With a half-normal and no
#' selection, it need not even be on the mesh. Collars on animals that were detected do stand for
#' the rest of those. If most animals among the detectors wear one and none outside do, density is
#' a few percent high, and `"independent"` avoids that.
#'
#' `naive_fixes = TRUE` gives secr's likelihood. Fixes are then independent, collars follow density,
#' and a concurrent collar that was never detected adds its history of zeros. Nothing offsets
#' those zeros, so density is then too high: see `vignette("secr")`.
#'
#' @section Resource selection:
#' `selection = "cover"` names covariates of the mesh. They are added to the formula for `lambda0`,
#' unless it has them already, as in `lambda0 ~ poly(cover, 2)`. Their terms then multiply both the
#' rate at a detector and the density of a fix, which is scaled to sum to 1 over the mesh (Royle and
#' others 2013). `lambda0.cover` is the coefficient of selection. A detector that lacks the
#' covariate takes it from the map. It needs `"HHN"`, and a factor needs a detector at each of its
#' levels. Fixes outside the mesh are left out, with a warning. A covariate that changes within a
#' range is less autocorrelated than place is, so the interval of its coefficient errs wide.
#'
#' @section Mark-resight:
#' `marking` says which occasions mark animals. On the others, a sighting is of an animal that was
#' identified (a row of `captures`), of a mark that could not be read (`unidentified`), or of an
#' animal with no mark (`unmarked`). Where traps and cameras stand apart, list both as detectors and
#' give each zero effort on the other's occasions.
#'
#' By default the intercept of detection is `~ ts`, and so differs between marking and sighting.
#' With `unidentified` sightings the model has `pID`, the chance that a mark is read. It multiplies
#' that intercept, has a logit link, and may vary by session.
#'
#' With `marking = FALSE`, all marks were put on beforehand:
#'
#' | The survey has | The marked animals are |
#' |---|---|
#' | `telemetry` | The collared ones, where their fixes place them |
#' | `marked` | So many, spread evenly over the mesh, which must then be given |
#' | Neither | As dense everywhere as those identified suggest |
#'
#' In the last two, a covariate of the mesh named `marking` can say instead where they lived. That
#' matters: marks are often commoner near the detectors, and neither model can tell.
#'
#' One animal is sighted many times, so counts of sightings vary more than Poisson ones. A fit finds
#' by how much, from a first fit that ignores it, and divides their log-likelihood by that factor.
#' The factors are `fit$model$overdispersion`. [log_likelihood()] of a model that was not fitted
#' takes them as 1, unless it was given `overdispersion`. AIC compares only fits with the same
#' factors, and [model_set()] sees to that. [loo()][loo.gannet_scr_fit] leaves out these counts.
#' The interval of realised abundance is a little wide, since it does not use what the counts say
#' of the unmarked animals that were really there.
#'
#' @section Checks and limits:
#' [check_fit()] adds the spread of fixes and the weight of their tail, the totals of unmarked and
#' unidentified sightings, and the dispersion of the unmarked between detectors. [simulate()] keeps
#' the times of the fixes and their autocorrelation. Under selection it puts them at cells' centres.
#'
#' Sightings cannot go with `conditional`, `groups`, learned responses, searches, or binomial or
#' negative binomial counts. Neither they nor collars can go with `distance`, capped or acoustic
#' detectors, random effects or fields for each animal, or an open model. Single-catch traps are
#' fitted as multi-catch ones.
#'
#' @references
#' Efford, M. G. and Hunter, C. M. (2018). Spatial capture-mark-resight estimation of animal
#' population density. *Biometrics* 74, 411-420.
#'
#' Royle, J. A., Chandler, R. B., Sun, C. C. and Fuller, A. K. (2013). Integrating resource
#' selection information with spatial capture-recapture. *Methods in Ecology and Evolution* 4,
#' 520-530.
#' @examples
#' # A simulated survey: animals are marked on the first occasion, and sighted on four more.
#' cameras <- data.frame(detector = 1:36, expand.grid(x = 0:5 * 400, y = 0:5 * 400))
#' none <- data.frame(animal = character(), occasion = integer(), detector = character())
#' plan <- scr_data(none, cameras, "multi", occasions = 5, marking = 1, sighting_detector = "count",
#'                  unmarked = matrix(0, 36, 5), unidentified = matrix(0, 36, 5))
#' model <- scr_model(plan, scr_mesh(plan, buffer = 1200, spacing = 150))
#' truth <- c(D = log(0.2), lambda0 = -1, lambda0.tssighting = -1, sigma = log(250), pID = 1)
#' survey <- simulate(model, seed = 1, parameters = truth)[[1]]
#' fit(update(model, data = survey), method = "ml")
#' @name collars_and_sightings
NULL
