# Drawing that all families share.

observed_colour <- "#C0392B"

line_colours <- function(size) {
  if (size == 1) "#1F5A85" else grDevices::hcl.colors(size, "Dark 3")
}

colour_scale <- function(values) {
  if (!is.numeric(values) || !any(is.finite(values))) {
    labels <- levels(as.factor(values))
    key <- grDevices::hcl.colors(length(labels), "Set 2")
    return(list(labels = c(labels, "missing"[anyNA(values)]), key = c(key, NA),
                colour = function(v) key[match(as.character(v), labels)]))
  }
  ticks <- pretty(values[is.finite(values)])
  palette <- grDevices::hcl.colors(101, "viridis")
  colour <- function(v) palette[1 + round(100 * (v - ticks[1]) / max(diff(range(ticks)), 1e-300))]
  list(labels = format(rev(ticks)), key = colour(rev(ticks)), colour = colour)
}

# One panel leaves the graphical parameters alone, so that the caller can add to it.
in_panels <- function(size, draw, layout = rev(grDevices::n2mfrow(size))) {
  if (size > 1) {
    old <- graphics::par(mfrow = layout, mar = c(3, 3, 2, 0.5), mgp = c(1.8, 0.6, 0), cex.main = 1)
    on.exit(graphics::par(old))
  }
  lapply(seq_len(size), draw)
}

open_plot <- function(defaults, ...) {
  do.call(graphics::plot.default, utils::modifyList(c(defaults, type = "n"), list(...)))
}

open_map <- function(across, up, heading, ...) {
  defaults <- list(main = heading, xlab = "x (m)", ylab = "y (m)", asp = 1, type = "n")
  old <- options(scipen = 10)
  on.exit(options(old))
  do.call(graphics::plot.default, c(
    list(grDevices::extendrange(across, f = 0.02), grDevices::extendrange(up, f = 0.02)),
    utils::modifyList(defaults, list(...))
  ))
}

# A range that can be drawn even if nothing is finite.
finite_range <- function(...) {
  values <- c(...)
  if (any(is.finite(values))) range(values, finite = TRUE) else c(0, 1)
}

plot_band <- function(x, lower, upper, colour) {
  graphics::polygon(c(x, rev(x)), c(lower, rev(upper)), border = NA,
                    col = grDevices::adjustcolor(colour, 0.2))
}

plot_intervals <- function(table, labels, heading, axis, ...) {
  rows <- rev(seq_len(nrow(table)))
  margins <- graphics::par("mar")
  line <- graphics::par("cin")[2] * graphics::par("cex") * graphics::par("mex")
  room <- max(graphics::par("fin")[2] / line - margins[1] - margins[3], 1)
  size <- min(1, room / nrow(table))
  widest <- max(graphics::strwidth(labels, "inches", cex = size))
  margins[2] <- 1.5 + min(widest, graphics::par("fin")[1] / 2) / line
  old <- graphics::par(mar = margins)
  on.exit(graphics::par(old))
  ends <- unlist(table[c("estimate", "lower", "upper")])
  open_plot(c(list(x = range(ends, finite = TRUE), y = c(0.5, nrow(table) + 0.5), yaxt = "n"),
              fitted_titles(heading, axis)), ...)
  graphics::axis(2, rows, labels, las = 1, tick = FALSE, cex.axis = size, gap.axis = -1)
  graphics::segments(table$lower, rows, table$upper, col = line_colours(1), lwd = 2)
  graphics::points(table$estimate, rows, pch = 16, col = line_colours(1))
}

# A panel for each of `names`. `chains_of(name)` gives a matrix of draws by chains.
plot_traces <- function(names, chains_of) {
  in_panels(length(names), function(i) {
    draws <- chains_of(names[i])
    titles <- fitted_titles(names[i])
    graphics::matplot(draws, type = "l", lty = 1, main = titles$main, cex.main = titles$cex.main,
                      xlab = "draw", ylab = "",
                      col = grDevices::adjustcolor(line_colours(ncol(draws)), 0.6))
  }, grDevices::n2mfrow(length(names)))
}

# The first 12 of these variables of a fit's `draws`.
plot_variable_traces <- function(fit, names) {
  plot_traces(utils::head(names, 12), function(name) matrix(fit$draws[, , name], nrow(fit$draws)))
}

# The lines of margin that labels need, up to a third of the figure.
label_margin <- function(labels, size) {
  line <- graphics::par("cin")[2] * graphics::par("cex") * graphics::par("mex")
  widest <- max(graphics::strwidth(labels, "inches", cex = size))
  1 + min(widest, min(graphics::par("fin")) / 3) / line
}
