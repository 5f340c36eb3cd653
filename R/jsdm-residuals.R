#' Randomised quantile residuals of a joint model
#'
#' Gives each response's place in its fitted distribution, as a normal score. If the model is right
#' these Dunn-Smyth residuals are standard normal in every family, and show no trend with anything.
#' A discrete response covers a stretch of its distribution, and gets a random place within it.
#'
#' They come from one draw of the posterior. At the posterior mean they would be too narrow, as the
#' factors are fitted to the same responses. So they change with `seed`: trust a pattern that stays.
#' [check_fit()][check_fit.gannet_jsdm_fit] tests them over several draws.
#'
#' A level's factors can take up what the formula misses, such as a curve that species share. So by
#' default those of an unstructured level with a unit for each row are integrated out. The residuals
#' of one row are then correlated as its species are, but rows stay independent. With
#' `integrate = character()` all cells are independent, and a wrong family shows more clearly. To
#' look for a pattern between the units of another level, or in space, integrate that level out too.
#'
#' A hurdle has residuals for its presence and for its amount, which always keeps its factors. With
#' repeat visits, the response is whether any visit saw the species.
#'
#' `plot()` draws them against normal quantiles, against the linear predictor, and by species, for
#' the 30 whose residuals are least normal. Red lines are means and SDs, which should follow the
#' grey ones. With `along`, it draws a panel for each of the 12 species whose residuals vary most
#' with that variable, since species that bend opposite ways would cancel in one panel.
#'
#' @param object A fit, from [fit()][fit.gannet_jsdm_model].
#' @param ... Must be empty, but that `plot()` passes it to [graphics::plot.default()].
#' @param species The names of species. By default all.
#' @param integrate The names of the levels whose factors are integrated out.
#' @param seed A whole number. By default the fit's own.
#' @param x The result of `residuals()`, or some of its rows.
#' @param along The name of a variable of the model, or values for each row of `y`, such as a
#'   covariate that was left out.
#' @return A data frame with a row for each observed cell: its `row` and `species`, the `observed`
#'   response, the linear predictor `link` without the factors that were integrated out, and the
#'   `residual`, which is kept within 8 of 0. `pnorm()` of it is uniform, as DHARMa's residuals are.
#'   `as.matrix()` gives the residuals as a matrix of rows by species.
#' @references Dunn, P. K. and Smyth, G. K. (1996). Randomized quantile residuals. *Journal of
#'   Computational and Graphical Statistics* 5, 236-244.
#' @examples
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' counts <- survey[startsWith(names(survey), "sp")]
#' model <- jsdm_model(counts, ~ climate + offset(log(effort)), survey, family = "poisson")
#' result <- fit(model, chains = 2, draws = 250, seed = 1)
#' plot(residuals(result))
#' plot(residuals(result), along = survey$habitat)
#' @export
residuals.gannet_jsdm_fit <- function(object, ..., species = NULL, integrate = NULL,
                                      seed = object$seed) {
  call <- rlang::current_env()
  check_dots_unused(...)
  check_is_jsdm_fit(object)
  model <- object$model
  chosen <- chosen_species(object, species, "species", call)
  integrate <- integrated_levels(model, integrate, call)
  rows <- seq_len(nrow(model$y))
  check_memory(100 * length(rows) * length(chosen), "The table of residuals",
               "Name fewer `species`.", call)
  parts <- with_seed(checked_seed(seed), {
    draw <- jsdm_pick_draws(object, 1)
    lapply_with_progress(row_chunks(length(chosen), 20 * length(rows)), function(some) {
      cells <- residual_cells(object, draw, rows, chosen[some], integrate)
      list(link = c(cells$link), residual = c(quantile_residuals(cells)))
    }, "Residuals")
  })
  y <- model$y[, chosen, drop = FALSE]
  columns <- c(list(row = c(row(y)), species = structure(c(col(y)), levels = colnames(y),
                                                         class = "factor"),
                    observed = c(y)), stack_columns(parts))
  caption <- paste0("Randomised quantile residuals", if (length(integrate) > 0) {
    sprintf(", with the factors of %s integrated out", listed_names(integrate))
  })
  new_prediction(pick_rows(columns, which(!is.na(y))), "gannet_jsdm_residuals",
                 list(caption = caption, data = model$data, rows = nrow(y), names = rownames(y)))
}

#' @rdname residuals.gannet_jsdm_fit
#' @export
as.matrix.gannet_jsdm_residuals <- function(x, ...) {
  check_dots_unused(...)
  check_result_columns(x, c("row", "species", "residual"))
  about <- attr(x, "prediction")
  species <- droplevels(as.factor(x$species))
  values <- matrix(NA_real_, about$rows, nlevels(species),
                   dimnames = list(about$names, levels(species)))
  replace(values, cbind(x$row, as.integer(species)), x$residual)
}

integrated_levels <- function(model, integrate, call) {
  if (length(integrate) > 0 && length(model$levels) == 0) {
    abort_input(c("{.arg integrate} is not used, as the model has no random level.",
                  i = "Remove it."), call = call)
  }
  for (name in integrate) {
    check_choice(name, names(model$levels), "integrate", call)
  }
  unique(as.character(integrate %||% row_levels(model)))
}

# The names of the unstructured levels that have a unit for each row.
row_levels <- function(model) {
  names(Filter(function(level) {
    level$method == "none" && anyDuplicated(level$index) == 0
  }, model$levels))
}

# What the families' distribution functions take, as matrices of rows by species, with the `family`
# and `thresholds` of each `column`. `draw` counts among the scored draws.
residual_cells <- function(fit, draw, rows, species, integrated) {
  model <- fit$model
  i <- fit$samples$scored[draw]
  by_species <- function(values) {
    if (!is.null(values)) matrix(values, length(rows), length(species), byrow = TRUE)
  }
  spread <- 0
  for (level in fit$samples$levels[integrated]) {
    spread <- spread + colSums(matrix(level$lambda[i, , species], ncol = length(species))^2)
  }
  # An amount is seen only where its factors allowed a presence, so it always keeps them.
  kept <- is_amount_column(model, species)
  link <- drawn_predictor(fit, draw, rows, species, function(scores, name) {
    scores * !name %in% integrated
  })
  if (any(kept)) {
    link[, kept] <- drawn_predictor(fit, draw, rows, species[kept], function(scores, name) scores)
  }
  list(
    family = model$family[species], thresholds = drawn_thresholds(fit$samples, i, species),
    y = standardised_responses(model$y[rows, species, drop = FALSE], model, species), link = link,
    spread = by_species(sqrt(spread) * !kept), column = by_species(seq_along(species)),
    variance = by_species(fit$samples$variance[i, species]),
    size = by_species(fit$samples[["size"]][i, species]),
    trials = model$trials[rows, species, drop = FALSE],
    detected = drawn_detected(fit, i, rows, species)
  )
}

# The chances of a response `below` each of `y`, and `up_to` it. They are missing where it is.
cell_chances <- function(cells, y = cells$y) {
  chances <- list(below = NA * y, up_to = NA * y)
  given <- replace(cells[!names(cells) %in% c("family", "thresholds")], "y", list(y))
  for (name in unique(cells$family)) {
    own <- which(!is.na(y) & rep(cells$family == name, each = nrow(y)))
    found <- do.call(jsdm_family_table[[name]]$distribution,
                     c(pick_rows(given, own), list(thresholds = cells$thresholds)))
    chances$below[own] <- found$below
    chances$up_to[own] <- found$up_to
  }
  chances
}

quantile_residuals <- function(cells) {
  chances <- cell_chances(cells)
  place <- chances$below + stats::runif(length(cells$y)) * (chances$up_to - chances$below)
  # Beyond this the upper tail is lost to rounding.
  stats::qnorm(pmin(pmax(place, stats::pnorm(-8)), stats::pnorm(8)))
}
