#' Draw measures of fit
#'
#' Draws each measure against the share of rows in which a species is present, since rare species
#' score differently, or by species if some are normal. A dashed line marks the mean. Scores by row
#' are drawn as each row's WAIC against its penalty, which is unreliable above the line at 0.4.
#'
#' @param x A result of [score_fit()] or [cross_validate()].
#' @param ... Passed to [graphics::plot.default()].
#' @param measures The columns to draw. By default all that have a value.
#' @return `x`, invisibly.
#' @examples
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' present <- survey[startsWith(names(survey), "sp")] > 0
#' posterior <- fit(jsdm_model(present, ~climate, survey), chains = 2, draws = 250, seed = 1)
#' plot(score_fit(posterior), measures = "auc")
#' @export
plot.gannet_jsdm_scores <- function(x, ..., measures = NULL) {
  if (nrow(x) > 0 && all(c("waic", "p_waic") %in% names(x)) && is.null(measures)) {
    open_plot(list(x = range(x$waic), y = range(0, 0.4, x$p_waic), xlab = "WAIC of the row",
                   ylab = "Penalty", main = sprintf("WAIC %.1f", sum(x$waic))), ...)
    graphics::abline(h = 0.4, lty = 2, col = "grey40")
    graphics::points(x$waic, x$p_waic, pch = 16, col = line_colours(1))
    return(invisible(x))
  }
  available <- Filter(function(name) any(is.finite(x[[name]])), intersect(score_names, names(x)))
  if (length(available) == 0 || !all(c("species", "present", "observed") %in% names(x))) {
    abort_input(c("{.arg x} has no measure of species to draw, or has lost a column.",
                  i = "Draw it as it was returned, or subset only its rows."))
  }
  for (name in measures) {
    check_choice(name, available, "measures")
  }
  measures <- measures %||% available
  in_panels(length(measures), function(i) plot_jsdm_scores(x, measures[i], ...))
  invisible(x)
}

#' @rdname plot.gannet_jsdm_scores
#' @export
plot.gannet_cross_validation <- function(x, ..., measures = NULL) {
  plot(x$scores, ..., measures = measures)
  invisible(x)
}

plot_jsdm_scores <- function(table, measure, ...) {
  table <- table[is.finite(table[[measure]]), ]
  values <- table[[measure]]
  by_share <- !anyNA(table$present)
  position <- if (by_share) table$present / table$observed else seq_along(values)
  if (!by_share) {
    size <- fitting_label_size(table$species, graphics::par("pin")[1])
    labels <- fitted_labels(table$species, size)
    margins <- replace(graphics::par("mar"), 1, jsdm_label_margin(labels, size))
    old <- graphics::par(mar = margins)
    on.exit(graphics::par(old))
  }
  open_plot(list(x = if (by_share) c(0, 1) else range(position), y = range(values),
                 xlab = if (by_share) "Share of rows present" else "", ylab = measure,
                 xaxt = if (by_share) "s" else "n",
                 main = sprintf("%s: mean %.3g", measure, mean(values))), ...)
  if (!by_share) {
    plot_jsdm_labels(1, position, labels, size)
  }
  graphics::abline(h = mean(values), lty = 2, col = "grey40")
  graphics::points(position, values, pch = 16, col = line_colours(1))
}
