# Heat maps of a joint model's results, with their labels, key and tree.

# Labels that would be too small to read are left out.
least_label_size <- 0.25

plot_jsdm_labels <- function(side, at, labels, size, las = 2) {
  if (size >= least_label_size) {
    graphics::axis(side, at, labels, las = las, tick = FALSE, cex.axis = size, gap.axis = -1,
                   mgp = c(0, 0.3, 0))
  }
}

# The lines of margin for labels that plot_jsdm_labels() draws end on.
jsdm_label_margin <- function(labels, size) {
  if (size >= least_label_size) label_margin(labels, size) else 0.5
}

# `values` lie from -1 to 1, with the first row drawn at the top. The key has a `title`, and `ticks`
# on that scale, which are named by their labels. `branches` is an hclust of the rows.
plot_jsdm_grid <- function(values, heading, title, ticks, support, ..., branches = NULL) {
  values <- values[branches$order %||% TRUE, , drop = FALSE]
  rows <- nrow(values)
  columns <- ncol(values)
  line <- line_inches()
  figure <- graphics::par("fin")
  tree_inches <- if (is.null(branches)) 0 else 0.2 * figure[1]
  room <- pmax(figure - min(figure) / 3 - c(5.5, 4.5) * line - c(tree_inches, 0), 0.1)
  sizes <- c(fitting_label_size(colnames(values), room[1]),
             fitting_label_size(rownames(values), room[2]))
  labels <- Map(fitted_labels, rev(dimnames(values)), sizes)
  is_flat <- max(graphics::strwidth(labels[[1]], "inches", cex = sizes[1])) < room[1] / columns
  margins <- c(if (is_flat) 2 else jsdm_label_margin(labels[[1]], sizes[1]),
               jsdm_label_margin(labels[[2]], sizes[2]) + tree_inches / line, 3.5, 4.5)
  old <- graphics::par(mar = margins)
  on.exit(graphics::par(old))
  open_plot(c(list(x = c(0.5, columns + 0.5), y = c(0.5, rows + 0.5), xaxt = "n", yaxt = "n",
                   xaxs = "i", yaxs = "i"), fitted_titles(heading)), ...)
  colours <- grDevices::hcl.colors(41, "Blue-Red")
  graphics::image(0:columns + 0.5, 0:rows + 0.5, t(values[rows:1, , drop = FALSE]), add = TRUE,
                  col = colours, zlim = c(-1.001, 1.001), useRaster = length(values) > 1e4)
  note <- sprintf("blank: support under %s%%", 100 * support)
  size <- min(0.75, 1.15 * graphics::par("pin")[1] / graphics::strwidth(note, "inches"))
  graphics::mtext(note, line = 0.2, cex = size * graphics::par("cex"))
  plot_jsdm_labels(1, seq_len(columns), labels[[1]], sizes[1], if (is_flat) 1 else 2)
  plot_jsdm_labels(2, rows:1, labels[[2]], sizes[2])
  plot_colour_key(colours, title, ticks)
  if (!is.null(branches)) {
    plot_margin_tree(branches, tree_inches, labels[[2]], sizes[2])
  }
  graphics::box()
}

key_ticks <- function(largest) {
  stats::setNames(-2:2 / 2, signif(largest * -2:2 / 2, 2))
}

# A bar in a right margin of 4.5 lines, whose `colours` run from -1 to 1.
plot_colour_key <- function(colours, title, ticks) {
  line <- graphics::xinch(line_inches())
  left <- graphics::par("usr")[2] + 0.5 * line
  height <- function(value) graphics::grconvertY(0.5 + 0.4 * value, "npc")
  edges <- height(seq(-1, 1, length.out = length(colours) + 1))
  graphics::rect(left, edges[-length(edges)], left + 0.7 * line, edges[-1], col = colours,
                 border = NA, xpd = TRUE)
  graphics::text(left + 0.9 * line, height(ticks), names(ticks), adj = 0, cex = 0.7, xpd = TRUE)
  graphics::mtext(fitted_labels(title, 0.75, graphics::par("pin")[2] + 2 * line_inches()), 4, 3.2,
                  cex = 0.75 * graphics::par("cex"))
}

# The tree fills the outer `inches` of the left margin, and dots lead from its tips to their labels.
plot_margin_tree <- function(branches, inches, labels, size) {
  tips <- length(branches$order)
  root <- graphics::grconvertX(0, "nfc") + graphics::xinch(0.1 * inches)
  end <- graphics::grconvertX(0, "nfc") + graphics::xinch(inches)
  # Tips come first, and then the nodes in the order in which they join.
  children <- ifelse(branches$merge < 0, -branches$merge, tips + branches$merge)
  depth <- c(numeric(tips), branches$height / max(branches$height, 1e-12))
  x <- end + (root - end) * depth
  y <- c(tips + 1 - order(branches$order), numeric(tips - 1))
  nodes <- tips + seq_len(tips - 1)
  for (node in nodes) {
    y[node] <- mean(y[children[node - tips, ]])
  }
  graphics::segments(c(x[children], x[nodes]), c(y[children], y[children[, 1]]), x[nodes],
                     c(y[children], y[children[, 2]]), xpd = TRUE, lwd = min(1, 0.3 + 50 / tips))
  if (size >= least_label_size) {
    starts <- graphics::par("usr")[1] - graphics::xinch(0.5 * line_inches()) -
      graphics::strwidth(labels, cex = size)
    graphics::segments(end, tips:1, pmax(starts, end), lty = 3, col = "grey70", xpd = TRUE)
  }
}
