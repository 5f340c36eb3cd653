#' Predict density, detection and activity centres
#'
#' What a fit says about the map, the detectors and the animals, with intervals.
#'
#' | `type` | Gives | `newdata` |
#' |---|---|---|
#' | `"density"` | Density in each cell. | A mesh. By default the fitted one. |
#' | `"detection"` | The chance of detection by distance, for one unit of effort. | Covariates. |
#' | `"parameters"` | Each parameter on its natural scale. | Covariates. |
#' | `"demography"` | An open population's abundance and rates through time. | |
#' | `"centres"` | Each animal's activity centre: its mean, SDs and likeliest cell. | |
#' | `"centre_map"` | The chance that each animal's centre is in each cell. | |
#' | `"space_use"` | With [animal_effects], each animal's `share` of visits in each cell. | |
#' | `"animal_density"` | With a [call rate][acoustic_surveys], density of animals. | A mesh. |
#'
#' Covariates are a data frame with the variables of the formulas. By default there is a row for
#' each combination of factor levels, with other covariates at their means. `x` and `y` there are
#' standardised, as in formulas. A covariate of detection is averaged over its distinct values. For
#' a search, `"detection"` is the rate of finds relative to its peak. Maximum likelihood makes the
#' curve's intervals on the scale log(-log(chance)).
#'
#' Without `by`, a map of density adds groups together, whereas the parameter `D` is that of one
#' group. Both include all classes of a mixture.
#'
#' For a conditional fit density is derived, as in [abundance()],
#' and `D` is its mean in each session whatever `newdata` holds. A posterior's maps and detection
#' curves use at most 1,000 of its draws, and its centres 200. Centres from maximum likelihood take
#' the coefficients as known. Coordinates are in metres.
#'
#' @section Open populations:
#' `"demography"` has a row for each `quantity` and `session`, with that session's `time` since the
#' first, and the length of the `interval`.
#'
#' | `quantity` | Meaning | `session` |
#' |---|---|---|
#' | `"abundance"` | The number expected to be alive on the mesh | Each |
#' | `"survival"` | Apparent survival for one unit of time | At the interval's start |
#' | `"interval_survival"` | The same, over the whole interval | At its start |
#' | `"recruits"` | The number expected to be new in a session | At its end |
#' | `"growth"` | The factor by which abundance changes in one unit of time | At its start |
#'
#' These describe the whole population. Where survival differs between classes or animals, it is the
#' share of those alive that survive, and `"parameters"` gives that of each. A Cormack-Jolly-Seber
#' model has only survival. It averages over the covariates of the animals seen and over the classes
#' by `pmix`, with the same weights in every interval. Maximum likelihood's intervals are made on
#' the logit of survival and the log of the rest. Where `lambda` is below `phi` there are no
#' recruits, and that estimate has no standard error.
#'
#' `"density"` is that of the animals alive in each session, whereas the parameter `superD` is that
#' of all that were ever present, where they first lived. Where centres move, the map is carried
#' forward by that movement, and only on the fitted mesh. `b` is the number that first appear in a
#' session over the number in the first, and not openCR's share of the superpopulation. An animal's
#' centre is where it lived in the last `session` in which it was seen, given all its records.
#'
#' @param object A fit, from [fit()][fit.gannet_scr_model].
#' @param newdata Where to predict. See the table.
#' @param type What to predict. See the table.
#' @param ... Must be empty.
#' @param level The coverage of intervals.
#' @inheritParams summary.gannet_scr_fit
#' @param distances For `"detection"`, the distances in metres. By default 101 from zero.
#' @param format For any type that is a map, a `"data.frame"` or `"sf"` points.
#'   Density may also be a `"terra"` raster, or a list of them by session.
#' @param by For `"density"`, a name by which to divide the population, as in [abundance()]. A
#'   column of that name has the level, and rasters come in a list by level.
#' @return By default a data frame, which has a [plot()][plot.gannet_scr_prediction] method. Its
#'   columns say where, and then give the `estimate`, `se`, `lower` and `upper`. For `"centres"`
#'   they are `x`, `y`, `sd_x`, `sd_y`, `mode_x` and `mode_y`, and for `"centre_map"` the `chance`.
#' @examples
#' path <- function(name) system.file("extdata", name, package = "gannet")
#' survey <- read_scr(path("simulated_captures.txt"), path("simulated_detectors.txt"), "proximity")
#' mesh <- scr_mesh(survey, buffer = 3000, spacing = 400)
#' estimate <- fit(scr_model(survey, mesh, "HHN", list(D ~ x)), method = "ml")
#' plot(predict(estimate, type = "density", per = "100km2"))
#' predict(estimate, type = "parameters", newdata = data.frame(x = c(-1, 1)))
#' head(predict(estimate, type = "centres"))
#'
#' years <- read_scr(
#'   path("simulated_open_captures.csv"), path("simulated_open_detectors.csv"), "proximity"
#' )
#' open <- scr_open_model(years, scr_mesh(years, buffer = 2500, spacing = 500))
#' plot(predict(fit(open, method = "ml"), type = "demography"))
#' @importFrom stats predict
#' @export
predict.gannet_scr_fit <- function(object, newdata = NULL, type = "density", ..., level = 0.95,
                                   per = "ha", distances = NULL, format = "data.frame", by = NULL) {
  check_dots_unused(..., .aliases = scr_prediction_aliases)
  call <- rlang::current_env()
  check_is_fit(object)
  check_scr_prediction(object$model, type, newdata, distances, format, by, call)
  check_level(level)
  hectares <- hectares_per(per, call)
  table <- switch(type,
    density = density_maps(object, newdata, level, hectares, by, call),
    animal_density = per_caller(density_maps(object, newdata, level, hectares, by, call),
                                object$model, level),
    space_use = space_use_table(object, call),
    detection = detection_table(object, newdata, distances, level, call),
    parameters = scr_parameter_table(object, newdata, level, hectares, call),
    demography = demography_table(object, level, call),
    centres = centre_table(centre_chances(object, call)),
    centre_map = centre_chances(object, call)
  )
  as_scr_prediction(table, object$model, type, newdata, per, format, by, call)
}

scr_prediction_aliases <- c(mesh = "newdata", mask = "newdata", alpha = "level")

scr_prediction_types <- function(model) {
  c("density", "detection", "parameters", population_traits(model)$predictions, "centres",
    "centre_map", "space_use"[has_effects(model)], "animal_density"[has_call_rate(model)])
}

# The types that map the animals seen.
animal_maps <- c("centres", "centre_map", "space_use")

check_scr_prediction <- function(model, type, newdata, distances, format, by, call) {
  check_type_named(newdata, call)
  check_choice(type, scr_prediction_types(model), call = call)
  type <- sub("^animal_", "", type)
  check_choice(format, c("data.frame", "sf"[type %in% c("density", animal_maps)],
                         "terra"[type == "density"]), call = call)
  unused <- c("newdata"[!is.null(newdata) && type %in% c("demography", animal_maps)],
              "distances"[!is.null(distances) && type != "detection"],
              "by"[!is.null(by) && type != "density"])
  for (arg in unused) {
    abort_input(c("Argument {.arg {arg}} is not used for {.val {type}}.", i = "Remove it."),
                call = call)
  }
  usable <- is.numeric(distances) && length(distances) > 0 &&
    all(is.finite(distances) & distances >= 0)
  if (!is.null(distances) && !usable) {
    abort_input(c("{.arg distances} must be numbers, with none missing or negative.",
                  i = "Give metres from the activity centre, such as {.code 0:500}."), call = call)
  }
}

hectares_per <- function(per, call) {
  check_string(per, call = call)
  parts <- regmatches(per, regexec("^ *([0-9]*[.]?[0-9]+)? *(ha|km\\^?2|m\\^?2) *$", per))[[1]]
  multiple <- if (identical(parts[2], "")) 1 else as.numeric(parts[2])
  if (!isTRUE(multiple > 0)) {
    abort_input(c(
      "{.arg per} must be an area, not {describe_value(per)}.",
      i = "Give \"ha\", \"km2\" or \"m2\", or a multiple such as \"100km2\"."
    ), call = call)
  }
  multiple * c(h = 1, k = 100, m = 1e-4)[[substr(parts[3], 1, 1)]]
}

per_label <- function(per, unit = NULL) {
  paste(paste0(unit %||% "animal", "s per"), trimws(sub("([0-9]) *([a-z])", "\\1 \\2", per)))
}

parameters_caption <- function(per, model) {
  notes <- c(
    sprintf("%s in %s%s", density_name(model), per_label(per, counted_unit(model$data)),
            if (has_groups(model)) " of each group" else "")[!is_cjs(model)],
    paste("D_animals in", per_label(per))[has_call_rate(model)], "distances in metres",
    population_traits(model)$units
  )
  sprintf("Parameters (%s)", paste(notes, collapse = ", "))
}

demography_caption <- "Demography (survival and growth per unit of time)"

per_area <- function(estimates, hectares) {
  lapply(estimates, function(x) unname(x) * hectares)
}
