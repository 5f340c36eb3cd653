#' Predict a community
#'
#' What a joint model expects of each species, or of all together, at the fitted rows, at new rows
#' or over a raster.
#'
#' | `type` | Gives |
#' |---|---|
#' | `"response"` | The expected response: a chance of presence, or a mean count, class or share. |
#' | `"presence"` | The chance that the response is above 0, or above the lowest class. |
#' | `"amount"` | The expected response where the species is present. |
#' | `"link"` | The linear predictor, or a hurdle's two. |
#' | `"simulated"` | A response simulated under each draw, so that intervals are predictive. |
#' | `"richness"` | The expected number of species present. |
#' | `"total"` | The sum of the expected responses. |
#' | `"traits"` | Each trait's mean, weighted by the expected responses. A factor gives shares. |
#' | `"detection"` | The chance that one visit detects a species that is present. |
#' | `"realised_presence"` | The chance of presence at a fitted row, given its visits. |
#' | `"realised_richness"` | The number of species present there, seen or not. |
#'
#' Each is computed under each draw and then summarised. Offsets are always included, and
#' standardised species are put back on their own scale. `"presence"`, `"richness"` and `"traits"`
#' leave out normal species, and `"amount"` also leaves out probit and binomial ones.
#'
#' `"total"` and `"traits"` need species of one kind: presences, counts, lognormal amounts, classes,
#' shares or, for a total, normal values. So does `"richness"` if `y` has one column for a species'
#' presence and another for its count. In a model of several kinds, choose one with `species`.
#'
#' As in [stats::glm()], the expected response of a binomial species is its chance of success in one
#' trial. Its presence is at least one success in its `trials`, and it is simulated as a count.
#'
#' @section Estimates:
#' Counts are so skewed that one draw can decide their mean. So the `estimate` is the median over
#' draws for an expected or simulated count or hurdle, their total, and a numeric trait weighted by
#' them. Medians do not add up: a total is not the sum of its species' estimates. The `se` is
#' always the SD of the draws, so judge a count by its interval. A lognormal Poisson species with a
#' large latent variance has an expected count far above its typical one, and a message says so.
#'
#' For chances, classes, shares, richness, normal species and the link, the `estimate` is the
#' mean. An interval has equal tails, but is widened to hold such a mean if need be, as for a chance
#' that is near 0 in almost every draw. `statistics = "mean"` or `"median"` gives either for any
#' type.
#'
#' @section Known and new units:
#' A row belongs to a fitted unit if `newdata` gives that unit's label or location, in the columns
#' that [jsdm_level()] named. It then has that unit's factors. Any other label or location is a new
#' unit, and so is each row if `newdata` lacks the column of labels. A new unit's factors are
#' standard normal, or at a spatial level are kriged from the fitted units by that level's method.
#'
#' | `new_units` | The factors of a new unit are |
#' |---|---|
#' | `"average"` | Integrated out. Intervals describe the average of such units. |
#' | `"draw"` | Drawn, one unit at a time. Intervals also hold the variation between units. |
#' | `"joint"` | Drawn together, for up to 2,000 units of a full or predictive process. |
#' | `"mean"` | Set to their mean, which is not the same as averaging over them. |
#'
#' `"joint"` differs from `"draw"` only in how the draws of different rows vary together. An NNGP's
#' new units are independent, given the fitted ones. Fitted and spatial units need the factor
#' scores, so only the draws that kept them are used: see [fit()][fit.gannet_jsdm_model].
#'
#' @section Given other species:
#' With `given`, the factors of each new unit are drawn given the species seen in its own rows,
#' while each draw's parameters and the fitted units are held. That takes a Markov chain for each
#' draw. They run until they have forgotten their start and then twice as long again, and a warning
#' says if they could not. A given species is predicted as in a second sample of the same unit. To
#' condition at the fitted rows, give `as_new = TRUE`.
#'
#' @section Maps:
#' A raster needs a layer for each covariate. The centres of its cells are the coordinates of any
#' level that has two, unless layers bear their names. The first is taken as horizontal unless it is
#' named like `y`, `lat` or `north`. Cells with a missing layer stay missing.
#'
#' Rows are predicted in chunks, so memory holds only the `statistics`, or with `filename` not even
#' those. Time grows with cells, `draws` and `species`, and 100 draws give a mean to within about a
#' tenth of its `se`. Kriging a full process costs the square of its units for each cell, unless
#' `neighbours` is given.
#'
#' @section Hurdles and classes:
#' A hurdle's `"response"` is its `"presence"` times its `"amount"`, in every draw. Both parts
#' depend on the same factors, so at a new unit the amount is that of the units where the species is
#' found. An ordinal species' response is its mean class. For the chance of some class or a higher
#' one, give `type = "presence"` and `at_least`. Traits are weighted by the classes above absence.
#'
#' @section Imperfect detection:
#' Predictions and simulated responses are of true presence, so richness counts the species that
#' would be missed, and `given` takes true presences and absences. The two `"realised"` types also
#' use what the row's own visits saw. So `"realised_richness"` is never below the number seen, and
#' its interval is for the row's own number. `"detection"` is for each visit that was made, with its
#' `row` and `visit`, or for `newdata` with the variables of `detection`.
#'
#' @param object A fit of a [jsdm_model()].
#' @param newdata A data frame or a terra raster. By default the fitted rows.
#' @param type What to predict. See the table.
#' @param ... Must be empty.
#' @param species The names of the species to predict, or to sum over. By default all.
#' @param given A matrix or data frame of responses at the same rows, with a named column for each
#'   of some species and `NA` where one is unknown.
#' @param new_units How to treat the factors of new units. By default `"average"`, or `"draw"` for
#'   simulated responses and with `given`.
#' @param as_new The names of levels, or `TRUE` for all, whose units are taken to be new and far
#'   from any that were fitted. Rows that share a unit still do.
#' @param offset For a model that was given an `offset`, that of the new rows, in the same form or
#'   as one number. An offset in the formula is read from `newdata`.
#' @param trials For a binomial species' presence or simulation, or if it is `given`: the trials of
#'   the rows, in any form that [jsdm_model()] takes. By default the model's, which serve for new
#'   rows if they name a column or do not go by row.
#' @param at_least For ordinal species, the number of the lowest class that counts towards presence
#'   and richness.
#' @param neighbours Krige a full process or an NNGP from this many nearest fitted units.
#' @param statistics Some of `"estimate"`, `"se"`, `"lower"`, `"upper"`, `"mean"` and `"median"`.
#'   By default a data frame has the first four, and a matrix or raster only the estimate.
#' @param level The coverage of intervals.
#' @param draws The most draws to use. They are spread evenly over the chains.
#' @param format `"data.frame"`, `"matrix"` for one statistic by rows and species, or `"draws"` for
#'   an array by draws, rows and species. A raster always gives a raster.
#' @param filename For a raster, a new file to write the result to.
#' @param seed A whole number, for predictions that draw. By default it comes from R's generator.
#' @param threads The number of threads. Predictions run on the processor, wherever the fit did.
#' @param progress Whether long work shows a progress bar.
#' @return By default a data frame of the `row`, the `species` or `trait` unless the type is a sum,
#'   and the statistics. It has a [plot()][plot.gannet_jsdm_prediction] method. A raster has a layer
#'   for each species, or for each species and statistic, as in `sp01_se`.
#' @seealso [predict_gradient()], [score_fit()], [cross_validate()]
#' @examples
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' present <- survey[startsWith(names(survey), "sp")] > 0
#' levels <- list(jsdm_level("site", c("x", "y"), factors = 2))
#' model <- jsdm_model(present, ~climate, survey, levels = levels)
#' posterior <- fit(model, chains = 2, seed = 1)
#'
#' map <- expand.grid(x = quantile(survey$x, 0:20 / 20), y = quantile(survey$y, 0:20 / 20))
#' map$climate <- mean(survey$climate)
#' plot(predict(posterior, map, type = "richness"))
#'
#' # One species at a far site, where another was and was not found.
#' predict(posterior, map[c(1, 2), ], species = "sp01", given = cbind(sp02 = 0:1), as_new = TRUE)
#' @export
predict.gannet_jsdm_fit <- function(object, newdata = NULL, type = "response", ..., species = NULL,
                                    given = NULL, new_units = NULL, as_new = NULL, offset = NULL,
                                    trials = NULL, at_least = NULL, neighbours = NULL,
                                    statistics = NULL, level = 0.95, draws = 1000,
                                    format = "data.frame", filename = NULL, seed = NULL,
                                    threads = NULL, progress = TRUE) {
  check_dots_unused(..., .aliases = c(
    XData = "newdata", X = "newdata", studyDesign = "newdata", Gradient = "newdata", Yc = "given",
    expected = "type", predictEtaMean = "new_units", predictEtaMeanField = "new_units",
    Loff = "offset", nParallel = "threads"
  ))
  call <- rlang::current_env()
  check_is_jsdm_fit(object)
  object <- predicted_fit(object, type, at_least, species, call)
  model <- object$model
  is_raster <- inherits(newdata, "SpatRaster")
  species <- prediction_species(object, type, species, call)
  check_realised(type, newdata %||% as_new %||% given, call)
  as_new <- checked_as_new(as_new, model, call)
  settings <- prediction_settings(type, new_units, !is.null(given), draws, seed, threads, call)
  settings$neighbours <- checked_neighbours(neighbours, model, settings$new_units, call)
  settings$progress <- check_flag(progress)
  check_prediction_target(newdata, given, offset, format, filename, settings$new_units, call)
  output <- list(type = type, species = species, level = check_level(level), trials = trials,
                 given = colnames(given), at_least = at_least,
                 statistics = checked_statistics(statistics, if (is_raster) "raster" else format,
                                                 call))
  if (is_raster) {
    return(predict_raster(object, newdata, offset, as_new, settings, output, filename, call))
  }
  if (is.null(newdata)) {
    sites <- fitted_sites(model, as_new, call)
  } else {
    offset <- if (is_number(offset)) rep(offset, nrow(newdata)) else offset
    sites <- new_sites(model, newdata, offset, as_new, call)
    inform_unlabelled(model, names(newdata), as_new)
    warn_unmatched_units(model, sites, as_new)
  }
  sites$trials <- jsdm_predicted_trials(model, newdata, output, call)
  values <- jsdm_predict_values(object, sites, given, settings, output, call)
  if (format != "data.frame") {
    return(values[[1]])
  }
  where <- (if (is.null(newdata)) object$places) %||% list(row = seq_len(nrow(sites$x)))
  jsdm_prediction_frame(values, where, output, "gannet_jsdm_prediction",
                        list(coords = prediction_coordinates(model, newdata)))
}

prediction_settings <- function(type, new_units, conditional, draws, seed, threads, call) {
  drawn <- conditional || type == "simulated"
  new_units <- new_units %||% if (drawn) "draw" else "average"
  check_choice(new_units, c("average", "draw", "joint", "mean"), call = call)
  if ((conditional && new_units != "draw") || (drawn && new_units == "average")) {
    abort_input(c(
      paste("{.code new_units = {quoted(new_units)}} cannot be used",
            if (conditional) "with {.arg given}." else "for simulated responses."),
      i = "Leave out {.arg new_units}."
    ), call = call)
  }
  # A prediction that draws nothing leaves R's generator alone.
  random <- drawn || new_units %in% c("draw", "joint") || type == "realised_richness"
  list(new_units = new_units, draws = check_whole(draws, call = call),
       seed = checked_seed(seed %||% if (!random) 1, call),
       backend = choose_backend("cpu", threads, call))
}

checked_neighbours <- function(neighbours, model, new_units, call) {
  if (is.null(neighbours)) {
    return(NULL)
  }
  if (new_units == "joint" || all(vapply(model$levels, `[[`, "", "method") %in% c("none", "gpp"))) {
    abort_input(c("{.arg neighbours} is used only by a full process or an NNGP, and never jointly.",
                  i = "Remove it."), call = call)
  }
  check_whole(neighbours, 1, 100, call = call)
}

check_prediction_target <- function(newdata, given, offset, format, filename, new_units, call) {
  check_type_named(newdata, call)
  check_choice(format, c("data.frame", "matrix", "draws"), call = call)
  refuse <- function(wrong, ...) if (wrong) abort_plain(..., call = call)
  if (inherits(newdata, "SpatRaster")) {
    refuse(!is.null(given) || format != "data.frame" || new_units == "joint",
           "A raster takes no `given`, `format` or joint draws.",
           i = "Give `terra::as.data.frame(newdata, xy = TRUE)` for those.")
    return(invisible())
  }
  refuse(!is.null(filename), "`filename` is used only when `newdata` is a raster.",
         i = "Remove it.")
  refuse(is.null(newdata) && !is.null(offset), "The fitted rows keep their own offset.",
         i = "Remove `offset`, or give `newdata`.")
  refuse(!is.null(newdata) && (!is.data.frame(newdata) || nrow(newdata) == 0),
         sprintf("`newdata` must be a raster, or a data frame with some rows, not %s.",
                 describe_value(newdata)))
}

jsdm_statistics <- c("estimate", "se", "lower", "upper", "mean", "median")

checked_statistics <- function(statistics, format, call) {
  most <- switch(format, draws = 0, matrix = 1, length(jsdm_statistics))
  if (is.null(statistics)) {
    return(switch(format, data.frame = estimate_columns, draws = "draws", "estimate"))
  }
  if (!is.character(statistics) || !length(statistics) %in% seq_len(most)) {
    abort_input(switch(format,
      draws = "{.arg statistics} is not used when {.arg format} is {.val draws}.",
      matrix = "A matrix holds one statistic, so {.arg statistics} must name one.",
      "{.arg statistics} must name from one to six statistics."
    ), call = call)
  }
  for (name in statistics) {
    check_choice(name, jsdm_statistics, "statistics", call)
  }
  unique(statistics)
}

# A list of the statistics, with their species named.
jsdm_predict_values <- function(fit, sites, given, settings, output, call) {
  if (!is.null(given)) {
    given <- checked_given(given, fit, sites, call)
    has_new <- Map(function(level, units) max(units$index) > length(level$labels),
                   fit$model$levels, sites$levels)
    check_can_condition(fit$model, any(unlist(has_new)), call)
  }
  predictor <- new_jsdm_predictor(fit, scored_levels(sites), settings, call)
  on.exit(release_krigers(predictor))
  request <- prediction_request(predictor, output$type, output$species, output$statistics,
                                output$level)
  each <- if (request$wanted$draws) length(predictor$draws) else 1 + 2 * length(output$statistics)
  check_memory(8 * each * nrow(sites$x) * length(request$names), "This prediction",
               "Ask for fewer `species`, `statistics` or rows, or give a raster and a `filename`.",
               call)
  values <- predict_sites(predictor, sites, list(request), given)[[1]]
  warn_conditioning(predictor)
  for (name in names(values)) {
    dimnames(values[[name]]) <- c(if (name == "draws") list(predictor$draws),
                                  list(NULL, request$names))
  }
  values
}

check_can_condition <- function(model, has_new, call) {
  if (length(model$levels) == 0) {
    abort_input(c("Other species say nothing in a model without levels.",
                  i = "Fit one with {.arg levels}, whose factors carry the associations."),
                call = call)
  }
  if (!has_new) {
    abort_input(c(
      "{.arg given} would change nothing, because every row is in fitted units.",
      i = "Give {.code as_new = TRUE} to learn their factors from the given species alone."
    ), call = call)
  }
}

# One row for each row of `where` and each column of the values.
jsdm_prediction_frame <- function(values, where, output, class, about) {
  names <- colnames(values[[1]])
  size <- nrow(values[[1]])
  key <- list(structure(rep(seq_along(names), each = size), levels = names, class = "factor"))
  names(key) <- if (output$type == "traits") "trait" else "species"
  key <- if (!output$type %in% c("richness", "realised_richness", "total")) key
  columns <- c(lapply(where, rep, length(names)), key, lapply(values, as.vector))
  caption <- paste0(jsdm_prediction_types[output$type, "caption"],
                    sprintf(", class %d up", output$at_least))
  about <- c(about, list(type = output$type, key = names(key), caption = caption))
  new_prediction(columns, class, about)
}

# Two columns that place the rows on a map, or NULL.
prediction_coordinates <- function(model, newdata) {
  planar <- Filter(function(level) identical(ncol(level$coords), 2L), model$levels)
  if (is.null(newdata) && length(planar) > 0) {
    return(as.data.frame(planar[[1]]$coords[planar[[1]]$index, , drop = FALSE]))
  }
  data <- as.data.frame(newdata %||% model$data)
  axes <- Find(function(axes) all(axes %in% names(data)) && all(vapply(data[axes], is.numeric, NA)),
               c(lapply(planar, site_coordinate_columns), list(c("x", "y"))))
  if (!is.null(axes)) data[axes]
}
