#' Draw a joint model's predictions
#'
#' A panel for each species or trait, up to the first 12. To see others, subset the rows.
#'
#' Rows with coordinates are drawn as a map, and others in the order of their estimates, with their
#' intervals. A gradient is drawn against its first variable, with a colour for each value of the
#' second.
#'
#' @param x A result of [predict()][predict.gannet_jsdm_fit] or [predict_gradient()].
#' @param ... Passed to [graphics::plot.default()].
#' @param column The statistic to draw. By default the first.
#' @return `x`, invisibly.
#' @examples
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' present <- survey[startsWith(names(survey), "sp")] > 0
#' posterior <- fit(jsdm_model(present, ~climate, survey), chains = 2, draws = 250, seed = 1)
#' plot(predict(posterior, survey, species = c("sp01", "sp02")), column = "se")
#' plot(predict_gradient(posterior, "climate"))
#' @export
plot.gannet_jsdm_prediction <- function(x, ..., column = NULL) {
  call <- rlang::current_env()
  about <- attr(x, "prediction")
  statistics <- intersect(names(x), jsdm_statistics)
  panels <- jsdm_plot_panels(x, c("row", statistics[1]), call)
  column <- check_choice(column %||% statistics[1], statistics, "column")
  label <- paste0(about$caption, if (column != "estimate") paste(":", column))
  in_panels(length(panels), function(i) {
    if (is.null(about$coords)) {
      plot_ranked_rows(panels[[i]], column, list(main = names(panels)[i], ylab = label), ...)
    } else {
      heading <- if (is.null(about$key)) label else names(panels)[i]
      plot_jsdm_map(about$coords[panels[[i]]$row, ], panels[[i]][[column]], heading, ...)
    }
  })
  invisible(x)
}

#' @rdname plot.gannet_jsdm_prediction
#' @export
plot.gannet_jsdm_gradient <- function(x, ...) {
  about <- attr(x, "prediction")
  panels <- jsdm_plot_panels(x, c(about$along, "estimate", "lower", "upper"), rlang::current_env())
  in_panels(length(panels), function(i) {
    labels <- list(main = names(panels)[i], xlab = about$along[1],
                   ylab = if (length(panels) <= 4) about$caption else "")
    plot_gradient(panels[[i]], about$along, labels, i == 1, ...)
  })
  invisible(x)
}

jsdm_plot_panels <- function(x, needed, call) {
  about <- attr(x, "prediction")
  if (is.null(about) || nrow(x) == 0 || !all(c(needed, about$key) %in% names(x))) {
    abort_input(c("{.arg x} has no rows, or has lost a column that the plot needs.",
                  i = "Draw it as it was returned, or subset only its rows."), call = call)
  }
  table <- as.data.frame(x)
  if (is.null(about$key)) {
    return(stats::setNames(list(table), ""))
  }
  rows <- split(seq_len(nrow(table)), table[[about$key]], drop = TRUE)
  if (length(rows) > 12) {
    inform_plain(sprintf("Drawing the first 12 of %d. Subset the rows for others.", length(rows)))
  }
  lapply(utils::head(rows, 12), function(own) table[own, ])
}

plot_ranked_rows <- function(table, column, labels, ...) {
  table <- table[order(table[[column]]), ]
  rank <- seq_len(nrow(table))
  is_centre <- column %in% c("estimate", "mean", "median")
  limits <- table[names(table) %in% c("lower", "upper") & is_centre]
  open_plot(c(list(x = range(rank), y = finite_range(table[[column]], unlist(limits, FALSE, FALSE)),
                   xlab = "Rows, from lowest to highest"), labels), ...)
  if (length(limits) == 2) {
    graphics::segments(rank, limits$lower, rank, limits$upper,
                       col = grDevices::adjustcolor(line_colours(1), 0.3))
  }
  graphics::points(rank, table[[column]], pch = 16, cex = if (nrow(table) > 50) 0.5 else 1,
                   col = line_colours(1))
}

# A regular grid is drawn as an image, and other rows as points.
plot_jsdm_map <- function(coords, values, heading, ...) {
  scale <- colour_scale(values)
  across <- finite_range(coords[[1]])
  labels <- utils::modifyList(list(xlab = names(coords)[1], ylab = names(coords)[2]), list(...))
  do.call(open_map, c(list(across + c(0, 0.3 * diff(across)), finite_range(coords[[2]]), heading),
                      labels))
  lines <- lapply(coords, function(v) sort(unique(v)))
  cells <- prod(lengths(lines))
  if (min(lengths(lines)) > 2 && cells <= 4 * nrow(coords) && !anyNA(coords) &&
        any(is.finite(values))) {
    colours <- scale$colour(values)
    palette <- unique(colours)
    grid <- matrix(NA, length(lines[[1]]), length(lines[[2]]))
    grid[mapply(match, coords, lines)] <- match(colours, palette)
    graphics::image(lines[[1]], lines[[2]], grid, col = palette, add = TRUE,
                    breaks = 0:length(palette) + 0.5)
  } else {
    graphics::points(coords, pch = 16, col = scale$colour(values))
  }
  graphics::legend("right", legend = scale$labels, fill = scale$key, bty = "n", cex = 0.8,
                   border = NA)
}

plot_gradient <- function(table, along, labels, with_key, ...) {
  focal <- table[[along[1]]]
  discrete <- is.factor(focal) || is.logical(focal)
  kinds <- sort(unique(focal))
  position <- if (discrete) match(focal, kinds) else as.numeric(focal)
  second <- if (length(along) == 2) table[[along[2]]] else rep(1, nrow(table))
  series <- sort(unique(second))
  colours <- line_colours(length(series))
  heights <- finite_range(table$estimate, table$lower, table$upper)
  heights[2] <- heights[2] + diff(heights) * 0.08 * length(series) * (length(along) == 2)
  own_axis <- discrete || is.object(focal)
  open_plot(c(list(x = range(position) + c(-0.5, 0.5) * discrete, y = heights,
                   xaxt = if (own_axis) "n" else "s"), labels), ...)
  if (discrete) {
    graphics::axis(1, seq_along(kinds), as.character(kinds))
  } else if (own_axis) {
    graphics::Axis(focal, side = 1)
  }
  for (i in seq_along(series)) {
    rows <- which(second == series[i])
    rows <- rows[order(position[rows])]
    if (discrete) {
      x <- position[rows] + 0.5 * (i - (length(series) + 1) / 2) / length(series)
      graphics::segments(x, table$lower[rows], x, table$upper[rows], col = colours[i], lwd = 2)
      graphics::points(x, table$estimate[rows], pch = 16, col = colours[i])
    } else {
      plot_band(position[rows], table$lower[rows], table$upper[rows], colours[i])
      graphics::lines(position[rows], table$estimate[rows], col = colours[i], lwd = 2)
    }
  }
  if (with_key && length(along) == 2) {
    shown <- if (is.numeric(series)) signif(series, 3) else as.character(series)
    graphics::legend("topleft", paste(along[2], "=", shown), col = colours, lwd = 2, bty = "n",
                     cex = 0.85)
  }
}
