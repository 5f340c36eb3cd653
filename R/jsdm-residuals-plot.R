#' @rdname residuals.gannet_jsdm_fit
#' @export
plot.gannet_jsdm_residuals <- function(x, ..., along = NULL) {
  check_result_columns(x, c("row", "species", "link", "residual"))
  cells <- split(seq_len(nrow(x)), x$species, drop = TRUE)
  if (is.null(along)) {
    plot_residual_overview(x, cells, ...)
    return(invisible(x))
  }
  label <- if (rlang::is_string(along)) along else deparse1(substitute(along), nlines = 1)
  values <- residual_variable(along, attr(x, "prediction"), rlang::current_env())[x$row]
  cells <- Filter(length, lapply(cells, function(own) own[!is.na(values[own])]))
  if (length(cells) > 12) {
    inform_plain(sprintf("Drawing the 12 of %d species whose residuals vary most with it.",
                         length(cells)))
    trends <- vapply(cells, function(own) {
      groups <- split(x$residual[own], even_bins(values[own]), drop = TRUE)
      sum(lengths(groups) * vapply(groups, mean, 0)^2) / mean(x$residual[own]^2)
    }, 0)
    cells <- cells[order(-trends)[1:12]]
  }
  in_panels(length(cells), function(i) {
    plot_residual_trend(values[cells[[i]]], x$residual[cells[[i]]],
                        fitted_titles(names(cells)[i], label, "residual"), ...)
  })
  invisible(x)
}

# A value for each row of the model.
residual_variable <- function(along, about, call) {
  if (rlang::is_string(along)) {
    if (!along %in% names(about$data)) {
      abort_plain(sprintf("`along` is %s, which the model does not use.", quoted(along)),
                  i = did_you_mean(along, names(about$data)) %||%
                    "Give its values instead, one for each row of `y`.", call = call)
    }
    along <- about$data[[along]]
  }
  if (!is.atomic(along) || length(along) != about$rows || all(is.na(along))) {
    abort_input(c("{.arg along} must have a value for each of the {about$rows} rows of {.arg y}.",
                  i = "Give such a vector, or the name of a variable of the model."), call = call)
  }
  if (is.character(along) || is.logical(along)) text_factor(as.character(along)) else
    if (is.factor(along)) along else replace(c(along), is.infinite(along), NA)
}

plot_residual_overview <- function(x, cells, ...) {
  old <- graphics::par(mfrow = c(1, 2), mar = c(3, 3, 2, 0.5), mgp = c(1.8, 0.6, 0), cex.main = 1)
  on.exit(graphics::par(old))
  if (length(cells) > 1) {
    graphics::layout(cbind(1:2, 3))
  }
  plot_residual_quantiles(x$residual, ...)
  plot_residual_trend(x$link, x$residual, list(main = "Trend", xlab = "linear predictor",
                                               ylab = "residual"), ...)
  if (length(cells) > 1) {
    plot_species_residuals(lapply(cells, function(own) x$residual[own]), ...)
  }
}

plot_residual_quantiles <- function(residuals, ...) {
  size <- length(residuals)
  # The middle is thinned, and the tails are whole.
  ranks <- unique(c(thinned_rows(size, 2000), seq_len(min(size, 200)),
                    size + 1 - seq_len(min(size, 200))))
  expected <- stats::qnorm((ranks - 0.5) / size)
  open_plot(c(list(x = range(expected), y = range(residuals, expected)),
              main = "Distribution", xlab = "normal quantile", ylab = "residual"), ...)
  graphics::abline(0, 1, col = "grey60")
  graphics::points(expected, sort(residuals)[ranks], pch = 16, cex = 0.6, col = line_colours(1))
}

plot_residual_trend <- function(values, residuals, titles, ...) {
  discrete <- is.factor(values)
  x <- as.numeric(values)
  open_plot(c(list(x = if (discrete) c(0.5, nlevels(values) + 0.5) else range(values),
                   y = range(residuals, -3, 3), xaxt = if (discrete) "n" else "s"), titles), ...)
  if (discrete) {
    plot_category_axis(levels(values))
  }
  shown <- union(thinned_rows(length(x), 5000), utils::head(order(-abs(residuals)), 50))
  graphics::points(x[shown] + 0.5 * discrete * even_jitter(length(shown)), residuals[shown],
                   pch = 16, cex = 0.6,
                   col = grDevices::adjustcolor(line_colours(1), point_opacity(length(shown))))
  graphics::abline(h = -1:1, col = "grey50", lty = c(2, 1, 2))
  groups <- split(seq_along(x), even_bins(values), drop = TRUE)
  over <- function(values, f) vapply(groups, function(own) f(values[own]), 0)
  at <- over(x, stats::median)
  for (side in -1:1) {
    heights <- over(residuals, mean) + if (side == 0) 0 else side * over(residuals, stats::sd)
    style <- list(col = observed_colour, lty = 1 + abs(side), lwd = 2 - abs(side))
    if (discrete) {
      do.call(graphics::segments, c(list(at - 0.35, heights, at + 0.35), style))
    } else {
      do.call(graphics::lines, c(list(at, heights), style))
    }
  }
}

# Each species' range, and its mean with an SD either side. The least normal is at the top.
plot_species_residuals <- function(residuals, ...) {
  misfit <- vapply(residuals, function(own) sum(smooth_test_scores(own)^2), 0)
  residuals <- residuals[utils::head(order(-misfit), 30)]
  rows <- rev(seq_along(residuals))
  # The panel is the right half of the device.
  figure <- graphics::par("din") / 2:1
  size <- min(0.75, (figure[2] / line_inches() - 5) / length(rows))
  labels <- fitted_labels(names(residuals), size, figure[1] / 2.2)
  margin <- 1 + max(graphics::strwidth(labels, "inches", cex = size)) / line_inches()
  old <- graphics::par(mar = replace(graphics::par("mar"), 2, margin))
  on.exit(graphics::par(old))
  over <- function(f) vapply(residuals, f, 0)
  heading <- if (length(misfit) > 30) sprintf("Worst 30 of %d", length(misfit)) else "Species"
  open_plot(list(x = range(over(min), over(max), -3, 3), y = c(0.5, length(rows) + 0.5),
                 yaxt = "n", yaxs = "i", main = heading, xlab = "residual", ylab = ""), ...)
  graphics::abline(v = -1:1, col = "grey50", lty = c(2, 1, 2))
  graphics::segments(over(min), rows, over(max), col = line_colours(1))
  graphics::segments(over(mean) - over(stats::sd), rows, over(mean) + over(stats::sd), lwd = 3,
                     col = observed_colour)
  graphics::points(over(mean), rows, pch = 16, col = observed_colour)
  plot_jsdm_labels(2, rows, labels, size)
}
