#' Draw a joint species distribution model's results
#'
#' Niches, trait effects and associations are drawn as grids, red where positive and blue where
#' negative, and blank where the support is too weak. A niche's colour is relative to the largest
#' for its covariate, as covariates have different units. The niches of one covariate or one species
#' are drawn as intervals. Species that are associated are put next to each other. Long names are
#' set smaller, and if they still do not fit they lose their middle.
#'
#' If the model has a tree, it is drawn beside the niches. It is rebuilt from the correlations that
#' the model uses, by average linkage. That gives back a tree whose tips are level, and only a
#' likeness of any other. Variance shares that were scaled are drawn in order of the variance
#' explained.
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
#' @param tree Whether to order the species by the model's tree, and draw it. By default it is drawn
#'   if there is one, unless there is only one covariate.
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
plot.gannet_niches <- function(x, ..., support = 0.95, tree = NULL) {
  second <- if ("trait" %in% names(x)) "trait" else "species"
  check_result_columns(x, c("covariate", second, "estimate", "lower", "upper", "support"))
  check_between(support, 0.5, 1)
  covariates <- unique(x$covariate)
  labels <- short_covariate_labels(covariates)
  rows <- unique(x[[second]])
  branches <- niche_branches(x, rows, tree, rlang::current_env())
  if (length(covariates) == 1 && is.null(branches)) {
    plot_named_intervals(x, x[[second]], labels, "coefficient", ...)
  } else if (length(rows) == 1) {
    plot_named_intervals(x, labels[match(x$covariate, covariates)], rows, "coefficient", ...)
  } else {
    largest <- stats::ave(abs(x$estimate), x$covariate, FUN = max)
    # Traits have their own units too, so only the sign of their effects compares.
    shade <- if (second == "trait") 0.7 * sign(x$estimate) else x$estimate / largest
    values <- matrix(NA_real_, length(rows), length(covariates), dimnames = list(rows, covariates))
    values[cbind(x[[second]], x$covariate)] <- ifelse(is_supported(x$support, support), shade, NA)
    colnames(values) <- labels
    if (second == "trait") {
      plot_jsdm_grid(values, "Effects of traits", "sign", c("-" = -0.7, "+" = 0.7), support, ...)
    } else {
      plot_jsdm_grid(values, "Niches", "share of the largest", key_ticks(1), support, ...,
                     branches = branches)
    }
  }
  invisible(x)
}

# The `species` as an hclust, or NULL if no tree is to be drawn.
niche_branches <- function(x, species, tree, call) {
  correlation <- attr(x, "correlation")
  has_tree <- all(species %in% rownames(correlation))
  tree <- check_flag(tree %||% (has_tree && any(x$covariate != x$covariate[1])), "tree", call)
  if (tree && !has_tree) {
    abort_input(c("{.arg tree} is {.code TRUE}, but {.arg x} has no tree for its rows.",
                  i = "Draw {.fn niches} of a model with a {.arg tree}, and keep their names."),
                call = call)
  }
  if (tree && length(species) > 1) {
    stats::hclust(stats::as.dist(1 - correlation[species, species]), "average")
  }
}

#' @export
`[.gannet_niches` <- function(x, ...) {
  result <- NextMethod()
  if (is.data.frame(result)) {
    attr(result, "correlation") <- attr(x, "correlation")
  }
  result
}

plot_named_intervals <- function(table, names, heading, axis, ...) {
  plot_intervals(table, fitted_labels(names, 25 / nrow(table)), heading, axis, ...)
}

is_supported <- function(chance, least) {
  pmax(chance, 1 - chance) >= least
}

#' @rdname plot.gannet_jsdm_fit
#' @export
plot.gannet_trait_r2 <- function(x, ...) {
  check_result_columns(x, c("covariate", "estimate", "lower", "upper"))
  plot_named_intervals(x, short_covariate_labels(x$covariate), "Niches explained by traits", "R2",
                       ...)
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
    heading <- if (levels[i] == environment_level) "Due to the environment" else
      paste("Associations:", levels[i])
    plot_jsdm_grid(values[order, order], heading,
                   if (any(own$species1 == own$species2)) "covariance" else "correlation",
                   key_ticks(largest), support, ...)
  })
  invisible(x)
}

#' @rdname plot.gannet_jsdm_fit
#' @export
plot.gannet_variance_shares <- function(x, ...) {
  check_result_columns(x, c("species", "component", "estimate"))
  is_scaled <- "r2" %in% names(x)
  species <- unique(x$species[if (is_scaled) order(-x$r2) else TRUE])
  components <- unique(x$component)
  at <- match(x$species, species)
  top <- stats::ave(x$estimate, at, FUN = cumsum)
  colours <- share_colours(components)
  means <- tapply(x$estimate, match(x$component, components), mean, na.rm = TRUE)
  key_size <- min(0.8, 0.75 * graphics::par("fin")[2] / line_inches() / length(components))
  key <- sprintf("%s (%.*f%%)", short_covariate_labels(components), as.integer(is_scaled),
                 100 * means)
  key <- fitted_labels(key, key_size)
  right <- label_margin(key, key_size) + 1.5
  size <- fitting_label_size(species, graphics::par("fin")[1] - (right + 4) * line_inches())
  labels <- fitted_labels(species, size)
  old <- graphics::par(mar = c(max(jsdm_label_margin(labels, size), 1), 4, 3, right))
  on.exit(graphics::par(old))
  height <- if (is_scaled) max(pretty(finite_range(0, top))) else 1
  open_plot(list(x = c(0.5, length(species) + 0.5), y = c(0, height), xlab = "", xaxt = "n",
                 ylab = paste("share of", if (is_scaled) "all" else "the explained", "variance"),
                 main = "Variance partitioning", xaxs = "i", yaxs = "i", bty = "n", las = 1), ...)
  half <- if (length(species) > 60) 0.5 else 0.42
  graphics::rect(at - half, top - x$estimate, at + half, top, border = NA,
                 col = colours[match(x$component, components)])
  plot_jsdm_labels(1, seq_along(species), labels, size)
  graphics::legend(graphics::par("usr")[2], graphics::par("usr")[4], rev(key), fill = rev(colours),
                   border = NA, bty = "n", cex = key_size, xpd = TRUE)
  invisible(x)
}

# Covariates are in colour and levels in grey. Many hues lie close, so every other one is paler.
share_colours <- function(components) {
  is_level <- startsWith(components, "level: ")
  place <- seq_len(sum(!is_level))
  colours <- character(length(components))
  colours[!is_level] <- grDevices::hcl(10 + 360 * (place - 1) / length(place), 65,
                                       ifelse(place %% 2 == 0, 78, 55))
  colours[is_level] <- grDevices::grey(seq(0.75, 0.35, length.out = sum(is_level)))
  colours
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
  key <- if (!is.null(scale)) {
    graphics::legend("topright", legend = fitted_labels(scale$labels, 0.8), fill = scale$key,
                     title = fitted_labels(colour, 0.8), bty = "n", cex = 0.8, border = NA)$rect
  }
  plot_covariate_arrows(ordination_places(x, "covariate", columns), x$name[x$kind == "covariate"],
                        single)
  plot_loadings(species, x$name[x$kind == "species"], single, key)
  invisible(x)
}

# Species and covariates are stretched to the units' spread. One axis gives a line, so its points go
# by rank.
ordination_places <- function(x, kind, columns) {
  places <- as.matrix(as.data.frame(x)[columns])
  own <- places[x$kind == kind, , drop = FALSE]
  if (kind != "unit" && nrow(own) > 0 && "unit" %in% x$kind) {
    # Covariates reach less far, so that their labels keep clear of the species'.
    own <- own * max(abs(places[x$kind == "unit", ])) / max(abs(own)) *
      if (kind == "species") 1 else 0.8
  }
  if (length(columns) == 1) cbind(own, (2 * rank(own) - 1) / nrow(own) - 1) else own
}

# The 8 that are most correlated with the axes are drawn.
plot_covariate_arrows <- function(places, names, single) {
  reach <- places[, 1]^2 + places[, 2]^2 * !single
  drawn <- utils::head(order(-reach), min(8, sum(reach > 0.01 * max(reach, 0))))
  if (length(drawn) > 0) {
    places <- places[drawn, , drop = FALSE]
    graphics::arrows(0, places[, 2] * single, places[, 1], places[, 2], 0.06, col = "grey20")
    labels <- fitted_labels(names[drawn], 0.75)
    width <- graphics::strwidth(labels, cex = 0.75, font = 2)
    places[, 1] <- places[, 1] + sign(places[, 1]) * 0.55 * width
    shown <- clear_labels(places, width)
    graphics::text(places[shown, , drop = FALSE], labels[shown], cex = 0.75, font = 2, xpd = TRUE)
  }
}

# Those that overlap no earlier one.
clear_labels <- function(places, width) {
  clash <- abs(outer(places[, 1], places[, 1], "-")) < outer(width, width, "+") / 2 &
    abs(outer(places[, 2], places[, 2], "-")) < 1.3 * graphics::strheight("M", cex = 0.75)
  Reduce(function(shown, i) c(shown, i[!any(clash[i, shown])]), seq_along(width), NULL)
}

# The 30 that lie farthest out are drawn. `key` is the rectangle of any legend.
plot_loadings <- function(places, names, single, key) {
  if (length(names) > 0) {
    named <- utils::head(order(-places[, 1]^2 - places[, 2]^2 * !single), 30)
    places <- places[named, , drop = FALSE]
    graphics::segments(0, places[, 2] * single, places[, 1], places[, 2],
                       col = grDevices::adjustcolor(observed_colour, 0.4))
    # Labels stay within the frame, and one that would overlap an earlier one is left out.
    labels <- fitted_labels(names[named], 0.75)
    width <- graphics::strwidth(labels, cex = 0.75)
    frame <- graphics::par("usr")
    right <- rep(frame[2], length(named))
    if (!is.null(key)) {
      right[places[, 2] > key$top - key$h] <- key$left
    }
    places[, 1] <- pmin(pmax(places[, 1], frame[1] + width / 2), right - width / 2)
    shown <- clear_labels(places, width)
    graphics::text(places[shown, , drop = FALSE], labels[shown], cex = 0.75, col = observed_colour)
  }
}
