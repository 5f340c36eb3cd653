# The factors of a level's units under each draw: known, kriged, or drawn.
#
# "Factors" hold each row's `unit`, and for each unit a column of `mean` and of `variance`, which
# runs over the draws and then the factors. `variance` is NULL once they are all known.

most_joint_units <- 2000

# Made when first needed, and kept until release_krigers().
kriger_of <- function(predictor, name) {
  if (is.null(predictor$krigers[[name]])) {
    level <- predictor$fit$model$levels[[name]]
    draws <- predictor$fit$samples$levels[[name]]
    ranges <- c(draws$range[predictor$padded, ])
    process <- jsdm_process(level)
    process$time_ranges <- c(draws[["time_range"]][predictor$padded, ])
    if (!is.null(predictor$neighbours) && level$method != "gpp") {
      process[c("method", "neighbours")] <- list("nngp", predictor$neighbours)
    }
    if (process$method != "nngp") {
      knots <- knot_points(level)
      distinct <- max(row_ids(matrix_columns(cbind(ranges, process$time_ranges))))
      anchors <- nrow(knots) %||% length(level$labels)
      check_memory(
        8 * anchors * (anchors * distinct * (1 + !is.null(knots)) +
                         3 * length(level$labels) * predictor$backend$threads),
        sprintf("Kriging the level %s", quoted(name)),
        "Lower `draws`, or to predict from a full process give `neighbours`.", predictor$call
      )
    }
    predictor$krigers[[name]] <- call_core(
      cpp_jsdm_kriger(process, ranges, predictor$scores[[name]], predictor$backend),
      call = predictor$call
    )
  }
  predictor$krigers[[name]]
}

# The `chosen` new units, with their distances from the units labelled `from` if they have no
# coordinates.
kriging_targets <- function(level, places, chosen, from = level$labels) {
  if (is.null(places$labels)) {
    return(jsdm_places(level, places$coords[chosen, , drop = FALSE], NULL))
  }
  jsdm_places(level, NULL, level$all_distances[from, places$labels[chosen], drop = FALSE])
}

# What is known of the factors at `rows` before any are drawn. `fresh` numbers the new units.
level_factors <- function(predictor, name, units, rows) {
  level <- predictor$fit$model$levels[[name]]
  fitted <- length(level$labels)
  index <- units$index[rows]
  if (is.null(units$places) && predictor$new_units %in% c("average", "mean")) {
    # Such new units are all alike.
    index <- pmin(index, fitted + 1)
  }
  distinct <- unique(index)
  known <- distinct <= fitted
  factors <- list(unit = match(index, distinct), keys = distinct + predictor$first_key,
                  is_new = !known, fresh = distinct[!known] - fitted)
  if (all(known)) {
    return(c(factors, list(mean = predictor$scores[[name]][, distinct, drop = FALSE],
                           variance = NULL)))
  }
  width <- length(predictor$padded) * dim(predictor$fit$samples$levels[[name]]$lambda)[2]
  moments <- if (is.null(units$places)) {
    list(mean = matrix(0, width, sum(!known)), variance = matrix(1, width, sum(!known)))
  } else {
    kriger <- kriger_of(predictor, name)
    targets <- kriging_targets(level, units$places, factors$fresh)
    call_core(cpp_jsdm_krige(kriger, targets, predictor$backend), call = predictor$call)
  }
  if (any(known)) {
    position <- order(c(which(known), which(!known)))
    before <- list(predictor$scores[[name]][, distinct[known]], matrix(0, width, sum(known)))
    moments[] <- Map(function(a, b) cbind(a, b)[, position], before, moments)
  }
  c(factors, moments)
}

# Standard normals in the shape of the factors. Each `number` gives others.
factor_noise <- function(predictor, factors, number) {
  sweep <- list(seed = predictor$seed, number = number, steps = 0, keys = factors$keys)
  cpp_jsdm_noise(nrow(factors$mean), sweep, predictor$backend)
}

# Applies the choice of `new_units`.
new_unit_factors <- function(predictor, name, units, factors) {
  if (is.null(factors$variance) || predictor$new_units == "average") {
    return(factors)
  }
  if (predictor$new_units != "mean") {
    noise <- factor_noise(predictor, factors, match(name, names(predictor$fit$model$levels)))
    if (predictor$new_units == "joint" && !is.null(units$places)) {
      noise[, factors$is_new] <- joint_noise(predictor, name, units$places, factors$fresh,
                                             noise[, factors$is_new])
    }
    factors$mean <- factor_values(factors, noise)
  }
  factors["variance"] <- list(NULL)
  factors
}

joint_noise <- function(predictor, name, places, fresh, noise) {
  level <- predictor$fit$model$levels[[name]]
  if (level$method == "nngp") {
    return(noise)
  }
  if (length(fresh) > most_joint_units) {
    abort_plain(
      sprintf("The level %s has %s, and at most %s can be drawn jointly.", quoted(name),
              counted(length(fresh), "new unit"), with_commas(most_joint_units)),
      i = "`new_units = \"draw\"` gives each row the same summaries.", call = predictor$call
    )
  }
  targets <- kriging_targets(level, places, fresh)
  among <- kriging_targets(level, places, fresh, places$labels[fresh])
  call_core(cpp_jsdm_join(kriger_of(predictor, name), targets, among, noise, predictor$backend),
            call = predictor$call)
}
