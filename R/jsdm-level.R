#' Describe a random level
#'
#' A level groups the rows of a [jsdm_model()] into units, such as sites or years. Each unit has a
#' few latent factors, and the species' loadings on them give the [associations()] at that level.
#'
#' With `coords` or `distances`, each factor is a Gaussian process with its own range. One
#' coordinate makes a temporal level. Units that share a location become one unit, with a message.
#' With `t = distance / range`, the correlation between two units is:
#'
#' | `covariance` | Correlation | Falls to 0.05 at |
#' |---|---|---|
#' | `"exponential"` | `exp(-t)` | 3 ranges |
#' | `"matern32"` | `(1 + t) * exp(-t)` | 4.7 ranges |
#' | `"matern52"` | `(1 + t + t^2 / 3) * exp(-t)` | 5.9 ranges |
#'
#' These are the Matern family with smoothness 1/2, 3/2 and 5/2. The last two give smoother maps.
#' They are not valid along great circles, so with `lonlat` they take the straight line through the
#' sphere, which is 0.1% shorter at 1,000 km. An NNGP of either takes longer for each sweep.
#'
#' | `method` | Process | Suits |
#' |---|---|---|
#' | `"full"` | The Gaussian process itself | Up to a few hundred units |
#' | `"nngp"` | Each unit depends on its nearest earlier `neighbours` | Any number, and any range |
#' | `"gpp"` | A predictive process through `knots` | Ranges longer than the knots' spacing |
#'
#' `"auto"` is `"gpp"` if `knots` is given and `"nngp"` if `neighbours` is. Otherwise it is `"full"`
#' for up to 400 units, and `"nngp"` for more. The NNGP orders units so that each is far from those
#' before it. Hmsc's keeps fewer neighbours, so the two differ.
#'
#' @section Space and time:
#' With `time`, a unit is a place at a time, and each factor has a range in space and another in
#' time. The correlation is the product of the two, so the exponential is an autoregression of a
#' spatial pattern. At a range of 0 in time, each time has a new pattern. `predict()` needs the time
#' of each row, and forecasts where that is beyond the data. `"auto"` is `"full"` for up to 120
#' units, an NNGP has 20 neighbours, and `knots` are repeated at each time, or at 20 of them.
#'
#' @section A common effect:
#' With `common = TRUE`, each unit has one random effect, which is added to the linear predictor of
#' every species, and to both of a hurdle's. It suits read depth, or effort that was not recorded.
#' It follows the typical species, where an offset of the row's total follows the most abundant.
#' It is added in each species' own units, so any normal species should be in like ones.
#' Its SD is `sd_<level>` among the draws, and it gives no associations. It may have `coords` and
#' `time`. One over its variance is gamma with shape `a1` and rate `b1`, by default 0.5 and 0.005.
#'
#' @section Priors:
#' A loading is a t variate times its factor's scale. `"exchangeable"` factors have one prior for
#' their scales, and the data shrink those that they do not need. `"ordered"` factors have Hmsc's
#' multiplicative gamma prior, which shrinks each far more than the one before. They are the default
#' under Hmsc's conventions, or if any of `a1`, `b1`, `a2` and `b2` is given.
#'
#' | Name | Exchangeable | Ordered | Meaning |
#' |---|---|---|---|
#' | `shrinkage` | `"exchangeable"` | `"ordered"` | The kind of prior. |
#' | `nu` | 8 | 3 | The degrees of freedom of each loading. |
#' | `a1`, `b1` | 1, 0.1 | 50, 1 | The shape and rate of the first factor's precision. |
#' | `a2`, `b2` | | 50, 1 | Those of the multiple by which each later one's grows. |
#'
#' Every exchangeable factor has the shape `a1`, and `b1` over the number of factors as its rate.
#'
#' A spatial level also takes `range_grid`, the possible ranges, and `range_weights`, their chances.
#' At a range of 0 units are independent, and by default that has half of the weight. The default
#' grid then rises by about 10% a step, in at most 100 values, from half of the shortest distances
#' between neighbours (their 5th percentile) to the extent. Under Hmsc's conventions, or if
#' `range_weights` is given alone, it is 0, 1%, ..., 100% of the extent. The extent is the diagonal
#' of the units' bounding box, or the largest of `distances`.
#'
#' `time_range_grid` and `time_range_weights` do the same for `time`. By default 0 has half of the
#' weight, and the rest run from a third of the usual interval to 30 times the span. With under
#' 1,000 units, both grids then take longer steps.
#'
#' All `coords` go into one distance, so they must share a unit. One that is plainly a time is taken
#' as `time`, with a message. An axis under a thousandth of the widest is refused, unless it is
#' named like `x`, `z`, `elevation` or `depth`. Under Hmsc's conventions both stay in the distance,
#' with a warning.
#'
#' @param units The name of a column of `data` that labels each row's unit, which lets `predict()`
#'   find it in new data. Or the labels themselves, one for each row. If left out, each location is
#'   a unit, or without `coords` each row. Whole numbers are taken as labels, and other numbers are
#'   refused as a continuous variable.
#' @param coords The names of columns of `data` that hold coordinates or times. Or their values,
#'   with a row for each row of `y`. Or sf points, or the name of their column. Dates and
#'   date-times count in days, and lengths of class `units` in metres.
#' @param factors The number of factors. `NULL` lets a pilot run of
#'   [fit()][fit.gannet_jsdm_model] settle it.
#' @param method `"auto"`, `"full"`, `"nngp"` or `"gpp"`.
#' @param ... Must be empty.
#' @param covariance `"exponential"`, `"matern32"` or `"matern52"`.
#' @param time The name of a column of `data` that holds times, or their values, to go with
#'   `coords`. Dates and date-times count in days.
#' @param common Whether the level is one effect that all species share, in place of factors.
#' @param lonlat `TRUE` if `coords` are longitude and then latitude, in degrees. Distances and
#'   ranges are then in km along great circles of a sphere. By default coordinates are planar, with
#'   a warning if they look like degrees. `FALSE` silences it.
#' @param distances In place of `coords`, a matrix or `dist` of the distances between units, named
#'   by their labels. It may hold other units too.
#' @param neighbours The number of neighbours for `"nngp"`, 10 by default.
#' @param knots For `"gpp"`, a matrix of up to 2,000 places like `coords`. Or the number of knots
#'   along the shorter side of a square grid, of which those within two spacings of a unit are kept.
#'   The default is 10, or fewer if that would give over 400 knots.
#' @param min_factors,max_factors The limits of a number of factors that is left to the pilot run.
#'   By default 2 and 10, and neither is more than the number of species.
#' @param priors A named list. See below.
#' @param crs The coordinate reference system of `coords`, as [sf::st_crs()] takes it. sf points
#'   bring their own. Longitude and latitude mean `lonlat = TRUE`. A projection that is not true to
#'   scale is replaced as in [scr_data()]. `predict()` takes coordinates in the system given here.
#' @return A level, for the `levels` of [jsdm_model()].
#' @examples
#' jsdm_level("plot", factors = 2)
#' jsdm_level("site", coords = c("x", "y"), method = "nngp")
#' jsdm_level(coords = "year", priors = list(range_grid = 0:10))
#' jsdm_level(coords = c("x", "y"), time = "year")
#' jsdm_level(common = TRUE)
#' @export
jsdm_level <- function(units, coords = NULL, factors = NULL, method = "auto", ...,
                       covariance = "exponential", time = NULL, common = FALSE, lonlat = NULL,
                       distances = NULL, neighbours = NULL, knots = NULL, min_factors = NULL,
                       max_factors = NULL, priors = list(), crs = NULL) {
  check_dots_unused(..., .aliases = c(
    sData = "coords", sMethod = "method", distMat = "distances", nNeighbours = "neighbours",
    sKnot = "knots", longlat = "lonlat", nfMin = "min_factors", nfMax = "max_factors"
  ))
  call <- rlang::current_env()
  if (!missing(units) && is.null(units)) {
    abort_input(c("{.arg units} is NULL, as a misspelt column would be.",
                  i = "Name a column of {.arg data}, or leave {.arg units} out."))
  }
  units <- if (!missing(units)) units
  level <- list(
    format_version = format_version, units = units, coords = coords, factors = factors,
    method = check_choice(method, c("auto", "full", "nngp", "gpp")), lonlat = lonlat,
    distances = distances, neighbours = neighbours, knots = knots, min_factors = min_factors,
    max_factors = max_factors, units_column = if (rlang::is_string(units)) units,
    coords_columns = if (is.character(coords) && length(coords) > 0) c(coords),
    priors = level_priors(priors, !is.null(coords %||% distances), call)
  )
  level$crs <- crs
  level$time <- time
  level$time_column <- if (rlang::is_string(time)) time
  if (check_flag(common)) {
    check_common_priors(priors, call)
    level$common <- TRUE
  }
  given <- intersect(names(priors)[lengths(priors) > 0], names(hmsc_shrinkage))
  level$given_priors <- if (length(given) > 0) given
  # A level without this field is exponential.
  if (!identical(covariance, "exponential")) {
    level$covariance <- check_choice(covariance, cpp_jsdm_covariances())
  }
  check_level_settings(level, call)
  structure(level, class = "gannet_jsdm_level")
}

check_level_settings <- function(level, call) {
  given <- c(names(level)[lengths(level) > 0 & names(level) != "method"],
             "method"[level$method != "auto"])
  unused <- function(args, when, reason) {
    for (arg in if (when) intersect(args, given)) {
      abort_plain(sprintf("`%s` is not used %s.", arg, reason), i = "Remove one or the other.",
                  call = call)
    }
  }
  unused(c("method", "covariance", "lonlat", "crs", "neighbours", "knots"),
         !any(c("coords", "distances") %in% given), "by a level without `coords`")
  unused(c("coords", "lonlat", "crs", "knots"), "distances" %in% given, "with `distances`")
  unused(c("min_factors", "max_factors"), "factors" %in% given, "when `factors` is fixed")
  unused(c("factors", "min_factors", "max_factors"), "common" %in% given, "by a common level")
  if ("time" %in% given && !"coords" %in% given) {
    abort_input(c("{.arg time} needs {.arg coords}.",
                  i = "For a level of times alone, give them as {.arg coords}.",
                  i = "{.fn cmdscale} makes coordinates from {.arg distances}."), call = call)
  }
  unused("knots", level$method %in% c("full", "nngp"), "by this `method`")
  unused("neighbours", level$method %in% c("full", "gpp") || "knots" %in% given,
         "by the full or the predictive process")
  if ("distances" %in% given && (level$method == "gpp" || !"units" %in% given)) {
    abort_input("{.arg distances} needs {.arg units}, and a {.arg method} other than {.val gpp}.",
                call = call)
  }
  for (arg in intersect(c("factors", "min_factors", "max_factors", "neighbours"), given)) {
    check_whole(level[[arg]], 1, if (arg == "neighbours") 100 else most_jsdm_columns - 1, arg, call)
  }
  if (isTRUE(level$min_factors > level$max_factors)) {
    abort_input("{.arg min_factors} must not be above {.arg max_factors}.", call = call)
  }
  check_flag(level$lonlat %||% FALSE, "lonlat", call)
}

#' @export
print.gannet_jsdm_level <- function(x, ...) {
  units <- x$units_column %||% if (!is.null(x$units)) "given labels" else
    if (is.null(x$coords)) "rows" else "locations"
  place <- if (!is.null(x$coords %||% x$distances)) {
    sprintf(", placed by %s (%s)",
            listed(c(x$coords_columns %||% "given values",
                     x$time_column %||% "given times"[!is.null(x[["time"]])])),
            toString(c(paste("method", quoted(x$method)), x$covariance)))
  }
  writeLines(paste0("Random level of ", units, place, ", with ",
                    if (is_common_level(x)) "an effect common to all species" else
                      if (is.null(x$factors)) "an adapted number of factors" else
                        counted(x$factors, "factor")))
  invisible(x)
}

named_levels <- function(levels, call) {
  levels <- if (inherits(levels, "gannet_jsdm_level")) list(levels) else as.list(levels)
  names <- rlang::names2(levels)
  for (i in seq_along(levels)) {
    level <- levels[[i]]
    check_object(level, "gannet_jsdm_level", "jsdm_level", sprintf("levels[[%d]]", i), call)
    if (!nzchar(names[i])) {
      names[i] <- level$units_column %||% ""
    }
  }
  check_distinct_names(names, "The elements of `levels`", call)
  # A name becomes part of a variable's, as in omega_site[a,b].
  if (any(grepl("[][]", names))) {
    abort_input("The names of {.arg levels} cannot hold square brackets.", call = call)
  }
  stats::setNames(levels, names)
}

# The level as a model holds it: tied to the rows of `data`, with every default filled in.
resolve_level <- function(level, name, data, species, conventions, call) {
  what <- sprintf("level %s", quoted(name))
  units <- level_values(level$units, level$units_column, data, "units", what, call)
  frames <- level_frames(level, data, conventions, what, call)
  places <- if (!is.null(frames$coords)) level_places(frames$coords, level, data, what, call)
  if (!is.null(frames$time)) {
    places$time <- list(column = names(frames$time), values = level_times(frames$time, what, call))
    level["coords_columns"] <- list(intersect(level$coords_columns, names(frames$coords)))
    units <- if (!is.null(units)) timed_units(units, frames$time, what, call)
  }
  level$factors <- if (is_common_level(level)) 1 else level[["factors"]]
  coords <- places$coords
  grouping <- if (is.null(units)) {
    index <- if (is.null(coords)) seq_len(nrow(data)) else
      row_ids(matrix_columns(cbind(coords, places$time$values)))
    list(index = index, labels = as.character(seq_len(max(index))), implied = TRUE)
  } else {
    labelled_units(units, !is.null(coords), what, call)
  }
  space <- level_space(level, grouping, places, conventions, what, call)
  if (length(space$labels) < 2) {
    abort_plain(sprintf("The %s has only one unit.", what),
                i = "Remove it, as the intercepts already do its work.", call = call)
  }
  most <- level$max_factors %||% max(min(10, species), level$min_factors)
  shrinkage <- level_shrinkage(level, conventions)
  c(space, level[c("units_column", "coords_columns")], shrinkage,
    list(factors = if (!is.null(level$factors)) as.integer(level$factors),
         min_factors = as.integer(level$factors %||% min(level$min_factors %||% 2, most, species)),
         max_factors = as.integer(level$factors %||% min(most, species))))
}

# A data frame of the named `columns`, or of the `values` themselves.
level_values <- function(values, columns, data, arg, what, call) {
  if (is.null(values)) {
    return(NULL)
  }
  for (name in setdiff(columns, names(data))) {
    abort_plain(sprintf("`data` lacks %s, which the %s needs.", quoted(name), what),
                i = did_you_mean(name, names(data)) %||% "Add it as a column.", call = call)
  }
  if (!is.null(columns)) {
    return(data[columns])
  }
  if (inherits(values, "sfc")) {
    values <- new_frame(list(geometry = values))
  }
  if (!(is.atomic(values) || is.data.frame(values)) || NROW(values) != nrow(data)) {
    abort_plain(sprintf("In the %s, `%s` has %d values, and `y` has %d rows.", what, arg,
                        NROW(values), nrow(data)),
                i = "Name columns of `data`, or give a value for each row.", call = call)
  }
  if (is.null(dim(values))) new_frame(stats::setNames(list(values), arg)) else as.data.frame(values)
}

labelled_units <- function(frame, placed, what, call) {
  values <- frame[[1]]
  if (ncol(frame) != 1 || !is.atomic(values) || !is.null(dim(values))) {
    abort_plain(sprintf("In the %s, `units` must be one column of labels.", what),
                i = "Join several with `paste()`, or give coordinates as `coords`.", call = call)
  }
  labels <- as_labels(values)
  blank <- is.na(labels) | !nzchar(labels)
  if (any(blank)) {
    abort_plain(sprintf("The %s has no unit in row %s.", what, listed(which(blank))),
                i = "Label every row, or drop those.", call = call)
  }
  if (!placed && is.numeric(values) && any(values != round(values))) {
    abort_plain(
      sprintf("The %s has `%s` as its units, but that is a continuous variable.", what,
              names(frame)),
      i = "For a trend, put it in `formula`. If near values should be alike, give it as `coords`.",
      i = "For classes of it, use `cut()`. If these are labels after all, use `factor()`.",
      call = call
    )
  }
  distinct <- if (is.factor(values)) intersect(levels(values), labels) else sort_labels(labels)
  list(index = match(labels, distinct), labels = distinct, implied = FALSE)
}

check_levels_together <- function(levels, columns, call) {
  factors <- sum(vapply(levels, `[[`, 0L, "max_factors"))
  if (columns + factors > most_jsdm_columns) {
    abort_plain(sprintf("The model has %d columns and up to %d factors, and %d in all may be used.",
                        columns, factors, most_jsdm_columns),
                i = "Use fewer covariates, or lower `factors` or `max_factors`.", call = call)
  }
  plain <- Filter(function(level) level$method == "none", levels)
  groupings <- lapply(plain, function(level) {
    c(is_common_level(level), match(level$index, level$index))
  })
  for (i in which(duplicated(groupings))) {
    twin <- Position(function(other) identical(other, groupings[[i]]), groupings)
    warn_plain(
      sprintf("The levels %s group the rows in the same way.",
              listed_names(names(plain)[c(twin, i)])),
      i = "Only the prior can tell them apart. Remove one."
    )
  }
}

level_subset <- function(level, rows) {
  kept <- sort(unique(level$index[rows]))
  level$index <- match(level$index[rows], kept)
  if (!is.null(level$distances)) {
    level$all_distances <- level$all_distances %||% level$distances
    level$distances <- level$distances[kept, kept, drop = FALSE]
  }
  level$labels <- level$labels[kept]
  if (!is.null(level$coords)) {
    level$coords <- level$coords[kept, , drop = FALSE]
  }
  if (!is.null(level[["time"]])) {
    level$time$values <- level$time$values[kept]
  }
  if (!is.null(level$merged)) {
    merged <- level$merged[level$merged %in% kept]
    level$merged <- stats::setNames(match(merged, kept), names(merged))
  }
  level
}

level_line <- function(level, name) {
  process <- switch(level$method,
    full = "a full Gaussian process", nngp = paste("an NNGP of", level$neighbours, "neighbours"),
    gpp = paste("a predictive process of", nrow(level$knots), "knots")
  )
  factors <- if (is_common_level(level)) {
    "an effect common to all species"
  } else if (is.null(level$factors) && level$min_factors < level$max_factors) {
    sprintf("%d to %d factors", level$min_factors, level$max_factors)
  } else {
    counted(level$factors %||% level$max_factors, "factor")
  }
  sprintf("Level %s: %s", name, listed(c(counted(length(level$labels), "unit"), factors, process,
                                         sprintf("the %s covariance", level$covariance),
                                         sprintf("a range in %s", level[["time"]]$column))))
}
