#' Draw a joint species distribution model's results
#'
#' Niches, trait effects and associations are drawn as grids, red where positive and blue where
#' negative, and blank where the support is too weak. A niche's colour is relative to the largest
#' for its covariate, as covariates have different units. The niches of one covariate or one species
#' are drawn as intervals. Species that are associated are put next to each other. Long names are
#' set smaller, and if they still do not fit they lose their middle.
#'
#' An ordination stretches the species to the spread of the units, and draws the 30 farthest out,
#' with the names that there is room for.
#'
#' Each result is a plain data frame, so subset it to draw a part, or give it to another graphics
#' package.
#'
#' @param x A fit, or a result of [niches()], [trait_effects()], [trait_r2()], [associations()],
#'   [variance_shares()] or [ordination()].
#' @param type The name of one of those functions, or `"trace"` for the chains of the nine
#'   quantities with the worst R-hat.
#' @param ... For a fit, passed to the function that `type` names. For a result, passed to
#'   [graphics::plot.default()].
#' @param support The least posterior chance of its sign at which a cell is coloured. 0.5 colours
#'   all.
#' @param axes The two axes of an ordination to draw.
#' @param colour The name of a column that colours an ordination's units.
#' @return `x`, invisibly.
#' @examples
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' present <- survey[startsWith(names(survey), "sp")] > 0
#' model <- jsdm_model(present, ~ climate + habitat, survey, levels = list(jsdm_level("site")))
#' result <- fit(model, chains = 2, draws = 250, warmup = 200, thin = 4, seed = 1)
#' plot(result)
#' plot(associations(result), support = 0.9)
#' plot(result, "trace")
#' @export
plot.gannet_jsdm_fit <- function(x, type = "niches", ...) {
  check_is_jsdm_fit(x)
  makers <- list(niches = niches, trait_effects = trait_effects, trait_r2 = trait_r2,
                 associations = associations, variance_shares = variance_shares,
                 ordination = ordination)
  check_choice(type, c(names(makers), "trace"))
  if (type == "trace") {
    check_dots_unused(...)
    plot_jsdm_traces(x)
  } else {
    plot(makers[[type]](x, ...))
  }
  invisible(x)
}

plot_jsdm_traces <- function(fit) {
  blocks <- jsdm_judged_blocks(fit$model, fit$samples)
  size <- nrow(fit$samples$beta)
  worst <- fit$diagnostics$variable[order(-fit$diagnostics$rhat)]
  worst <- utils::head(intersect(worst, unlist(lapply(blocks, `[[`, "names"))), 9)
  plot_traces(worst, function(name) {
    block <- Find(function(block) name %in% block$names, blocks)
    matrix(block$draws[(match(name, block$names) - 1) * size + seq_len(size)], fit$settings$draws)
  })
}

#' @rdname plot.gannet_jsdm_fit
#' @export
plot.gannet_niches <- function(x, ..., support = 0.95) {
  second <- if ("trait" %in% names(x)) "trait" else "species"
  check_result_columns(x, c("covariate", second, "estimate", "lower", "upper", "support"))
  check_between(support, 0.5, 1)
  covariates <- unique(x$covariate)
  rows <- unique(x[[second]])
  if (length(covariates) == 1) {
    plot_intervals(x, fitted_labels(x[[second]], 25 / nrow(x)), covariates, "coefficient", ...)
  } else if (length(rows) == 1) {
    plot_intervals(x, fitted_labels(x$covariate, 25 / nrow(x)), rows, "coefficient", ...)
  } else {
    largest <- stats::ave(abs(x$estimate), x$covariate, FUN = max)
    # Traits have their own units too, so only the sign of their effects compares.
    shade <- if (second == "trait") 0.7 * sign(x$estimate) else x$estimate / largest
    values <- matrix(NA_real_, length(rows), length(covariates), dimnames = list(rows, covariates))
    values[cbind(x[[second]], x$covariate)] <- ifelse(is_supported(x$support, support), shade, NA)
    if (second == "trait") {
      plot_jsdm_grid(values, "Effects of traits", "sign", c("-" = -0.7, "+" = 0.7), support, ...)
    } else {
      plot_jsdm_grid(values, "Niches", "share of the largest", key_ticks(1), support, ...)
    }
  }
  invisible(x)
}

is_supported <- function(chance, least) {
  pmax(chance, 1 - chance) >= least
}

#' @rdname plot.gannet_jsdm_fit
#' @export
plot.gannet_trait_r2 <- function(x, ...) {
  check_result_columns(x, c("covariate", "estimate", "lower", "upper"))
  plot_intervals(x, fitted_labels(x$covariate, 25 / nrow(x)),
                 "Variation in niches that traits explain", "R2", ...)
  invisible(x)
}

#' @rdname plot.gannet_jsdm_fit
#' @export
plot.gannet_associations <- function(x, ..., support = 0.95) {
  check_result_columns(x, c("level", "species1", "species2", "estimate", "support"))
  check_between(support, 0.5, 1)
  levels <- unique(x$level)
  in_panels(length(levels), function(i) {
    own <- x[x$level == levels[i], ]
    values <- as.matrix(own)
    largest <- max(abs(values), na.rm = TRUE)
    values <- values / largest
    order <- stats::hclust(stats::as.dist(1 - replace(values, is.na(values), 0)), "average")$order
    values[which(!is_supported(as.matrix(own, column = "support"), support))] <- NA
    plot_jsdm_grid(values[order, order], paste("Associations:", levels[i]),
                   if (any(own$species1 == own$species2)) "covariance" else "correlation",
                   key_ticks(largest), support, ...)
  })
  invisible(x)
}

# The size at which labels fit side by side in so many `inches`. Long ones shrink further, to fit a
# margin, for as long as they stay easy to read.
fitting_label_size <- function(labels, inches) {
  line <- graphics::par("cin")[2] * graphics::par("cex")
  across <- min(graphics::par("fin")) / 3 / max(graphics::strwidth(labels, "inches"))
  min(0.9, 1.1 * inches / (line * length(labels)), max(across, 0.6))
}

# Labels that are wider than a third of the figure lose their middle, since names tend to differ at
# their ends.
fitted_labels <- function(labels, size) {
  full <- labels
  for (kept in seq(max(nchar(full), 4), 4)) {
    wide <- graphics::strwidth(labels, "inches", cex = min(size, 1)) >
      1.02 * min(graphics::par("fin")) / 3
    if (!any(wide)) break
    labels[wide] <- paste0(substr(full[wide], 1, kept %/% 2), "..",
                           substring(full[wide], nchar(full[wide]) - (kept - 1) %/% 2))
  }
  labels
}

# Labels that would be too small to read are left out.
plot_jsdm_labels <- function(side, at, labels, size) {
  if (size >= 0.25) {
    graphics::axis(side, at, labels, las = 2, tick = FALSE, cex.axis = size, gap.axis = -1,
                   mgp = c(0, 0.3, 0))
  }
}

# `values` lie from -1 to 1, with the first row drawn at the top. The key has a `title`, and `ticks`
# on that scale, which are named by their labels.
plot_jsdm_grid <- function(values, heading, title, ticks, support, ...) {
  rows <- nrow(values)
  columns <- ncol(values)
  line <- graphics::par("cin")[2] * graphics::par("cex")
  room <- pmax(graphics::par("fin") - min(graphics::par("fin")) / 3 - c(5.5, 4.5) * line, 0.1)
  sizes <- c(fitting_label_size(colnames(values), room[1]),
             fitting_label_size(rownames(values), room[2]))
  labels <- Map(fitted_labels, rev(dimnames(values)), sizes)
  old <- graphics::par(mar = c(label_margin(labels[[1]], sizes[1]),
                               label_margin(labels[[2]], sizes[2]), 3.5, 4.5))
  on.exit(graphics::par(old))
  open_plot(list(x = c(0.5, columns + 0.5), y = c(0.5, rows + 0.5), main = heading, xlab = "",
                 ylab = "", xaxt = "n", yaxt = "n", xaxs = "i", yaxs = "i"), ...)
  colours <- grDevices::hcl.colors(41, "Blue-Red")
  graphics::image(0:columns + 0.5, 0:rows + 0.5, t(values[rows:1, , drop = FALSE]), add = TRUE,
                  col = colours, zlim = c(-1.001, 1.001), useRaster = length(values) > 1e4)
  note <- sprintf("blank: support under %s%%", 100 * support)
  size <- min(0.75, 1.15 * graphics::par("pin")[1] / graphics::strwidth(note, "inches"))
  graphics::mtext(note, line = 0.2, cex = size * graphics::par("cex"))
  plot_jsdm_labels(1, seq_len(columns), labels[[1]], sizes[1])
  plot_jsdm_labels(2, rows:1, labels[[2]], sizes[2])
  plot_colour_key(colours, title, ticks)
  graphics::box()
}

key_ticks <- function(largest) {
  stats::setNames(-2:2 / 2, signif(largest * -2:2 / 2, 2))
}

# A bar in the right margin, whose `colours` run from -1 to 1.
plot_colour_key <- function(colours, title, ticks) {
  line <- graphics::xinch(graphics::par("cin")[2] * graphics::par("cex"))
  left <- graphics::par("usr")[2] + 0.5 * line
  height <- function(value) graphics::grconvertY(0.5 + 0.4 * value, "npc")
  edges <- height(seq(-1, 1, length.out = length(colours) + 1))
  graphics::rect(left, edges[-length(edges)], left + 0.7 * line, edges[-1], col = colours,
                 border = NA, xpd = TRUE)
  graphics::text(left + 0.9 * line, height(ticks), names(ticks), adj = 0, cex = 0.7, xpd = TRUE)
  graphics::mtext(title, 4, 3.2, cex = 0.75 * graphics::par("cex"))
}

#' @rdname plot.gannet_jsdm_fit
#' @export
plot.gannet_variance_shares <- function(x, ...) {
  check_result_columns(x, c("species", "component", "estimate"))
  species <- unique(x$species)
  components <- unique(x$component)
  at <- match(x$species, species)
  top <- stats::ave(x$estimate, at, FUN = cumsum)
  colours <- grDevices::hcl.colors(length(components), "Dark 3")
  means <- group_sums(x$estimate, match(x$component, components), length(components))
  key <- sprintf("%s (%.0f%%)", components, 100 * means / length(species))
  key <- fitted_labels(key, 0.8)
  size <- fitting_label_size(species, 0.65 * graphics::par("fin")[1])
  labels <- fitted_labels(species, size)
  old <- graphics::par(mar = c(label_margin(labels, size), 4, 3, label_margin(key, 0.8) + 2))
  on.exit(graphics::par(old))
  open_plot(list(x = c(0.5, length(species) + 0.5), y = 0:1, main = "Variance partitioning",
                 xlab = "", ylab = "share of the explained variance", xaxt = "n", xaxs = "i",
                 yaxs = "i", bty = "n", las = 1), ...)
  half <- if (length(species) > 60) 0.5 else 0.42
  graphics::rect(at - half, top - x$estimate, at + half, top, border = NA,
                 col = colours[match(x$component, components)])
  plot_jsdm_labels(1, seq_along(species), labels, size)
  graphics::legend(graphics::par("usr")[2], 1, rev(key), fill = rev(colours), border = NA,
                   bty = "n", cex = 0.8, xpd = TRUE)
  invisible(x)
}

#' @rdname plot.gannet_jsdm_fit
#' @export
plot.gannet_ordination <- function(x, ..., axes = 1:2, colour = NULL) {
  check_result_columns(x, c("kind", "name", "axis1"))
  single <- missing(axes) && !"axis2" %in% names(x)
  columns <- if (single) "axis1" else paste0("axis", axes)
  if (length(axes) != 2 || !all(columns %in% names(x))) {
    abort_input("{.arg axes} must be two numbers up to {sum(grepl('^axis[0-9]+$', names(x)))}.")
  }
  scale <- NULL
  if (!is.null(colour)) {
    values <- x[[check_choice(colour, names(x))]][x$kind == "unit"]
    scale <- colour_scale(values)
  }
  units <- ordination_places(x, "unit", columns)
  species <- ordination_places(x, "species", columns)
  both <- 1.15 * rbind(units, species, 0)
  across <- range(both[, 1])
  open_plot(list(x = across + c(0, 0.25 * diff(across) * !is.null(scale)), y = range(both[, 2]),
                 main = "Ordination", xlab = columns[1], ylab = c(columns, "rank")[2],
                 asp = if (single) NA else 1), ...)
  graphics::abline(h = 0, v = 0, col = "grey85")
  graphics::points(units, pch = 16, col = if (is.null(scale)) "grey60" else scale$colour(values))
  plot_loadings(species, x$name[x$kind == "species"], single)
  if (!is.null(scale)) {
    graphics::legend("topright", legend = scale$labels, fill = scale$key, title = colour,
                     bty = "n", cex = 0.8, border = NA)
  }
  invisible(x)
}

# Species are stretched to the units' spread. One axis gives a line, so its points go by rank.
ordination_places <- function(x, kind, columns) {
  places <- as.matrix(as.data.frame(x)[columns])
  own <- places[x$kind == kind, , drop = FALSE]
  if (kind == "species" && length(unique(x$kind)) == 2) {
    own <- own * max(abs(places[x$kind == "unit", ])) / max(abs(own))
  }
  if (length(columns) == 1) cbind(own, (2 * rank(own) - 1) / nrow(own) - 1) else own
}

# The 30 that lie farthest out are drawn.
plot_loadings <- function(places, names, single) {
  if (length(names) > 0) {
    named <- utils::head(order(-places[, 1]^2 - places[, 2]^2 * !single), 30)
    places <- places[named, , drop = FALSE]
    graphics::segments(0, places[, 2] * single, places[, 1], places[, 2],
                       col = grDevices::adjustcolor(observed_colour, 0.4))
    # Labels stay within the frame, and one that would overlap an earlier one is left out.
    labels <- fitted_labels(names[named], 0.75)
    width <- graphics::strwidth(labels, cex = 0.75)
    frame <- graphics::par("usr")
    places[, 1] <- pmin(pmax(places[, 1], frame[1] + width / 2), frame[2] - width / 2)
    clash <- abs(outer(places[, 1], places[, 1], "-")) < outer(width, width, "+") / 2 &
      abs(outer(places[, 2], places[, 2], "-")) < 1.3 * graphics::strheight("M", cex = 0.75)
    shown <- Reduce(function(shown, i) c(shown, i[!any(clash[i, shown])]), seq_along(named), NULL)
    graphics::text(places[shown, , drop = FALSE], labels[shown], cex = 0.75, col = observed_colour)
  }
}
