#' Draw a joint model's predictions
#'
#' A panel for each species or trait, up to the first 12. To see others, subset the rows.
#'
#' Rows with coordinates are drawn as a map, and others in the order of their estimates, with their
#' intervals. A gradient is drawn against its first variable, with a colour for each value of the
#' second.
#'
#' A gradient's points are the data, from up to 2,000 rows. Each has its own values of the other
#' variables, so they follow the curve best with `others = "regress"`. Counts are rescaled to the
#' gradient's offset, and a binomial's are shares of their trials. Richness, totals and mean traits
#' leave out rows with a missing species. A point has the colour of the nearest value of the second
#' variable, and one far above the rest is drawn as a triangle at the top. For presences, rings show
#' the share in each of some bins. With repeat visits the points say whether any visit saw the
#' species, so they lie below a curve of true presence.
#'
#' @param x A result of [predict()][predict.gannet_jsdm_fit] or [predict_gradient()].
#' @param ... Passed to [graphics::plot.default()].
#' @param column The statistic to draw. By default the first.
#' @param observed Whether a gradient shows the data. The linear predictor has none.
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
      plot_ranked_rows(panels[[i]], column, names(panels)[i], label, ...)
    } else {
      heading <- if (is.null(about$key)) label else names(panels)[i]
      plot_jsdm_map(about$coords[panels[[i]]$row, ], panels[[i]][[column]], heading,
                    if (is.null(about$key)) "" else label, ...)
    }
  })
  invisible(x)
}

#' @rdname plot.gannet_jsdm_prediction
#' @export
plot.gannet_jsdm_gradient <- function(x, ..., observed = TRUE) {
  check_flag(observed)
  about <- attr(x, "prediction")
  panels <- jsdm_plot_panels(x, c(about$along, "estimate", "lower", "upper"), rlang::current_env())
  in_panels(length(panels), function(i) {
    titles <- fitted_titles(names(panels)[i], about$along[1], about$caption)
    seen <- if (observed && !is.null(about$observed)) {
      values <- about$observed$values[, if (is.null(about$key)) 1 else names(panels)[i]]
      c(unname(as.list(about$observed$focal)), list(y = values))
    }
    plot_gradient(panels[[i]], about$along, seen, titles, i == 1, ...)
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

plot_ranked_rows <- function(table, column, heading, label, ...) {
  table <- table[order(table[[column]]), ]
  rank <- seq_len(nrow(table))
  is_centre <- column %in% c("estimate", "mean", "median")
  limits <- table[names(table) %in% c("lower", "upper") & is_centre]
  heights <- finite_range(table[[column]], unlist(limits, FALSE, FALSE))
  open_plot(c(list(x = range(rank), y = heights),
              fitted_titles(heading, "Rows, lowest to highest", label)), ...)
  if (length(limits) == 2) {
    graphics::segments(rank, limits$lower, rank, limits$upper,
                       col = grDevices::adjustcolor(line_colours(1), 0.3))
  }
  graphics::points(rank, table[[column]], pch = 16, cex = if (nrow(table) > 50) 0.5 else 1,
                   col = line_colours(1))
}

# A regular grid is drawn as an image, and other rows as points.
plot_jsdm_map <- function(coords, values, heading, title, ...) {
  scale <- colour_scale(values)
  across <- finite_range(coords[[1]])
  # One panel keeps its margins, so that the caller can add to the map. Its key goes inside.
  is_alone <- all(graphics::par("mfrow") == 1)
  if (!is_alone) {
    old <- graphics::par(mar = replace(graphics::par("mar"), 4, 4.5))
    on.exit(graphics::par(old))
  }
  titles <- utils::modifyList(fitted_titles(heading, names(coords)[1], names(coords)[2]), list(...))
  do.call(open_map, c(list(across + c(0, 0.3 * diff(across) * is_alone), finite_range(coords[[2]]),
                           heading), titles))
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
  if (is_alone || !any(is.finite(values))) {
    graphics::legend("right", legend = scale$labels, fill = scale$key, bty = "n", cex = 0.8,
                     border = NA, inset = 0.02, title = if (nzchar(title)) sub(" ", "\n", title))
  } else {
    ticks <- pretty(values[is.finite(values)])
    plot_colour_key(scale$colour(seq(min(ticks), max(ticks), length.out = 41)), title,
                    stats::setNames(seq(-1, 1, length.out = length(ticks)), signif(ticks, 6)))
  }
}

# `seen` has the data's values of the focal variables, and then `y`.
plot_gradient <- function(table, along, seen, titles, with_key, ...) {
  focal <- table[[along[1]]]
  discrete <- is.factor(focal) || is.logical(focal)
  kinds <- sort(unique(focal))
  position <- if (discrete) match(focal, kinds) else as.numeric(focal)
  second <- if (length(along) == 2) table[[along[2]]] else rep(1, nrow(table))
  series <- sort(unique(second))
  colours <- line_colours(length(series))
  dodge <- 0.5 * (seq_along(series) - (length(series) + 1) / 2) / length(series)
  points <- gradient_points(seen, kinds, discrete, series, dodge)
  heights <- finite_range(table$estimate, table$lower, table$upper)
  top <- usual_top(points$y, heights[2])
  heights <- range(heights, points$y[points$y <= top], top)
  heights[2] <- heights[2] + diff(heights) * 0.08 * length(series) * (length(along) == 2)
  own_axis <- discrete || is.object(focal)
  open_plot(c(list(x = range(position) + c(-0.5, 0.5) * discrete, y = heights,
                   xaxt = if (own_axis) "n" else "s"), titles), ...)
  if (discrete) {
    plot_category_axis(kinds)
  } else if (own_axis) {
    graphics::Axis(focal, side = 1)
  }
  plot_gradient_points(points, top, if (length(series) == 1) "grey30" else colours,
                       !discrete && length(series) == 1)
  for (i in seq_along(series)) {
    rows <- which(second == series[i])
    rows <- rows[order(position[rows])]
    if (discrete) {
      x <- position[rows] + dodge[i]
      graphics::segments(x, table$lower[rows], x, table$upper[rows], col = colours[i], lwd = 2)
      graphics::points(x, table$estimate[rows], pch = 16, col = colours[i])
    } else {
      plot_band(position[rows], table$lower[rows], table$upper[rows], colours[i])
      graphics::lines(position[rows], table$estimate[rows], col = colours[i], lwd = 2)
    }
  }
  if (with_key && length(along) == 2) {
    shown <- if (is.numeric(series)) signif(series, 3) else as.character(series)
    room <- graphics::par("pin")[1] - 3 * line_inches()
    name <- fitted_labels(along[2], 0.85, 0.6 * room)
    graphics::legend("topleft", paste(name, "=", fitted_labels(shown, 0.85, 0.4 * room)),
                     col = colours, lwd = 2, bty = "n", cex = 0.85)
  }
}

# The `x`, `y` and `series` of the data on the plot. `kinds` are the first variable's values.
gradient_points <- function(seen, kinds, discrete, series, dodge) {
  if (is.null(seen)) {
    return(list(y = numeric()))
  }
  own <- if (length(seen) == 2) {
    rep(1, length(seen$y))
  } else if (is.factor(series) || is.logical(series)) {
    match(seen[[2]], series)
  } else {
    max.col(-abs(outer(as.numeric(seen[[2]]), as.numeric(series), "-")), "first")
  }
  x <- if (discrete) {
    match(seen[[1]], kinds) + dodge[own] + 0.4 / length(series) * even_jitter(length(own))
  } else {
    x <- as.numeric(seen[[1]])
    replace(x, x < min(as.numeric(kinds)) | x > max(as.numeric(kinds)), NA)
  }
  pick_rows(list(x = x, y = seen$y, series = own), which(is.finite(x + seen$y + own)))
}

plot_gradient_points <- function(points, top, colours, with_shares) {
  size <- length(points$y)
  if (size == 0) {
    return(invisible())
  }
  beyond <- points$y > top
  shades <- colours[points$series]
  shades[!beyond] <- grDevices::adjustcolor(shades[!beyond], point_opacity(size))
  graphics::points(points$x, pmin(points$y, top), pch = 16 + beyond, cex = 0.6 + 0.5 * beyond,
                   col = shades)
  # Two lines of dots say little about a chance.
  if (with_shares && size >= 50 && all(points$y %in% 0:1)) {
    bins <- even_bins(points$x)
    graphics::points(tapply(points$x, bins, mean), tapply(points$y, bins, mean), col = colours)
  }
}

# Groups of like size, or a factor's levels.
even_bins <- function(values) {
  if (is.factor(values)) {
    return(values)
  }
  bins <- min(max(round(sqrt(length(values)) / 2), 2), 20)
  ceiling(bins * rank(as.numeric(values), ties.method = "max") / length(values))
}

# From -0.5 to 0.5, by the golden ratio. It leaves R's generator alone.
even_jitter <- function(size) {
  (seq_len(size) * 0.618034) %% 1 - 0.5
}

point_opacity <- function(size) {
  min(0.5, max(0.1, 7 / sqrt(size)))
}

# The greatest height to draw. A few huge counts would otherwise flatten a curve that reaches `top`.
usual_top <- function(y, top) {
  if (length(y) == 0) {
    return(top)
  }
  usual <- max(top, stats::quantile(y, 0.98), if (max(y) <= 1) max(y))
  max(top, y[y <= usual + (usual - min(y, usual))])
}
