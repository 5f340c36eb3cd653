#' Draw a fit or a prediction
#'
#' Maps of density and activity centres, detection curves, estimates with their intervals, and a
#' posterior's chains.
#'
#' Maps show the detectors as crosses. An activity centre has an ellipse of one SD along each axis.
#' The map of `"centre_map"` adds up the animals in its rows, so subset it to see one. That of
#' `"space_use"` has a panel for each of 12 animals, with rings sized by its detections. A parameter
#' that is predicted at more than five values of a numeric covariate is drawn as a curve.
#'
#' An open population's `"demography"` is drawn against the time since the first session, with each
#' rate as a bar across its interval. Survival over the interval is drawn only if the rows of
#' survival per unit of time have been left out.
#'
#' @param x A fit, or a prediction from [predict()][predict.gannet_scr_fit].
#' @param type `"coefficients"`, `"trace"` for a posterior's first 12 coefficients, or any type that
#'   [predict()][predict.gannet_scr_fit] has.
#' @param ... For a fit, passed to [predict()][predict.gannet_scr_fit]. For a prediction, passed to
#'   [graphics::plot.default()].
#' @param column The column that colours a map of density: `"estimate"`, `"se"`, `"lower"` or
#'   `"upper"`.
#' @inheritParams summary.gannet_scr_data
#' @return `x`, invisibly.
#' @examples
#' path <- function(name) system.file("extdata", name, package = "gannet")
#' survey <- read_scr(path("simulated_captures.txt"), path("simulated_detectors.txt"), "proximity")
#' mesh <- scr_mesh(survey, buffer = 3000, spacing = 400)
#' estimate <- fit(scr_model(survey, mesh, "HHN", list(D ~ x)), method = "ml")
#' plot(estimate)
#' plot(predict(estimate, type = "density", per = "100km2"), column = "se")
#' @export
plot.gannet_scr_prediction <- function(x, ..., column = "estimate", sessions = NULL) {
  about <- attr(x, "prediction")
  check_choice(column, estimate_columns)
  needed <- switch(about$type %||% "",
    detection = c("distance", "estimate", "lower", "upper"),
    parameters = c("parameter", "estimate", "lower", "upper"),
    demography = c("quantity", "session", "time", "interval", "estimate", "lower", "upper"),
    density = c("session", about$by, "x", "y", column),
    centres = c("session", "x", "sd_x", "y", "sd_y"),
    space_use = c("session", "animal", "x", "y", "share"),
    c("session", "x", "y", "chance")
  )
  if (is.null(about) || nrow(x) == 0 || !all(needed %in% names(x))) {
    abort_input(c("{.arg x} has no rows, or has lost a column that the plot needs.",
                  i = "Draw it as {.fn predict} returned it, or subset only its rows."))
  }
  check_scr_map_arguments(about$type, sessions, if (!missing(column)) column)
  table <- as.data.frame(x)
  if (about$type == "detection") {
    ylab <- if (about$searched) "Relative rate of finds" else "Chance of detection at unit effort"
    titles <- list(xlab = "Distance from activity centre (m)", ylab = ylab)
    plot_curves(table, "distance", titles, ...)
  } else if (about$type == "parameters") {
    plot_scr_parameters(table, about, ...)
  } else if (about$type == "demography") {
    plot_demography(table, about, ...)
  } else {
    labels <- sessions_to_draw(sessions, intersect(levels(table$session), table$session))
    table <- table[table$session %in% labels, ]
    if (about$type == "space_use") plot_space_use(table, about, ...) else
      plot_scr_maps(table, about, labels, column, ...)
  }
  invisible(x)
}

#' @rdname plot.gannet_scr_prediction
#' @export
plot.gannet_scr_fit <- function(x, type = "detection", ..., sessions = NULL) {
  check_is_fit(x)
  check_choice(type, c(scr_prediction_types(x$model), "coefficients", "trace"))
  check_scr_map_arguments(type, sessions)
  if (type == "trace") {
    check_dots_unused(...)
    check_is_posterior(x, rlang::current_env())
    names <- grep("^(beta|sd)\\[", dimnames(x$draws)[[3]], value = TRUE)
    plot_variable_traces(x, names[order(!startsWith(names, "sd"))])
  } else if (type == "coefficients") {
    check_dots_unused(...)
    table <- scr_coefficient_table(x, 0.95)
    plot_intervals(table, table$term, "Coefficients", "link scale, with 95% intervals")
  } else {
    plot(stats::predict(x, type = type, ...), sessions = sessions)
  }
  invisible(x)
}

check_scr_map_arguments <- function(type, sessions, column = NULL, call = rlang::caller_env()) {
  if (!is.null(sessions) && !type %in% c("density", "animal_density", animal_maps)) {
    abort_input(c("{.arg sessions} is used only by maps.",
                  i = "Remove it. To draw some rows of a prediction, subset it."), call = call)
  }
  if (!is.null(column) && type != "density") {
    abort_input(c("{.arg column} is used only by a map of density.", i = "Remove it."), call = call)
  }
}

# "h2 = f, b = TRUE" for each row, from the columns that have a value there.
covariate_labels <- function(frame) {
  if (ncol(frame) == 0) {
    return(character(nrow(frame)))
  }
  parts <- Map(function(name, values) {
    shown <- if (is.double(values)) signif(values, 3) else values
    ifelse(is.na(values), NA, paste(name, "=", shown))
  }, names(frame), frame)
  apply(do.call(cbind, parts), 1, function(row) paste(row[!is.na(row)], collapse = ", "))
}

covariate_columns <- function(table) {
  table[setdiff(names(table), c("parameter", "distance", "estimate", "se", "lower", "upper"))]
}

# Estimates against the column `along`, with a line for each combination of the other covariates.
plot_curves <- function(table, along, defaults, ...) {
  others <- covariate_columns(table)
  others <- others[names(others) != along]
  curves <- split(table, row_ids(others, nrow(table)))
  labels <- unname(covariate_labels(others)[first_rows(row_ids(others, nrow(table)))])
  colours <- line_colours(length(curves))
  heights <- c(0, max(table$estimate, table$upper, na.rm = TRUE))
  open_plot(c(list(x = range(table[[along]]), y = heights), defaults), ...)
  few <- length(curves) <= 8
  for (i in seq_along(curves)) {
    curve <- curves[[i]][order(curves[[i]][[along]]), ]
    x <- curve[[along]]
    if (few) {
      plot_band(x, curve$lower, curve$upper, colours[i])
    }
    graphics::lines(x, curve$estimate, col = colours[i], lwd = 1 + few)
  }
  if (length(curves) > 1) {
    graphics::legend("topright", labels, col = colours, lwd = 2, bty = "n",
                     cex = if (few) 1 else 0.6, ncol = ceiling(length(curves) / 20))
  }
}

plot_scr_parameters <- function(table, about, ...) {
  parameters <- unique(table$parameter)
  in_panels(length(parameters), function(i) {
    own <- unique(table[table$parameter == parameters[i], ])
    unit <- switch(parameters[i],
      D = , superD = per_label(about$per, about$unit), D_animals = per_label(about$per),
      sigma = , w = , move.a = , range.field = "metres", beta0 = , sdS = "decibels",
      beta1 = "decibels per metre",
      phi = , f = , lambda = "per unit of time", b = "relative to the first session", ""
    )
    frame <- covariate_columns(own)
    # A curve needs a run of some number's values at every combination of the other covariates.
    along <- Find(function(name) {
      runs <- row_ids(frame[names(frame) != name], nrow(frame))
      is.numeric(frame[[name]]) && !anyNA(frame[[name]]) && min(tabulate(runs)) > 5
    }, names(frame))
    if (is.null(along)) {
      plot_intervals(own, covariate_labels(frame), parameters[i], unit, ...)
    } else {
      plot_curves(own, along, list(main = parameters[i], xlab = along, ylab = unit), ...)
    }
  }, grDevices::n2mfrow(length(parameters)))
}

plot_scr_maps <- function(table, about, labels, column, ...) {
  if (about$type == "centre_map") {
    cell <- row_ids(table[c("session", "x", "y")])
    chance <- group_sums(table$chance, cell, max(cell))
    table <- cbind(table[first_rows(cell), c("session", "x", "y")], estimate = chance)
    column <- "estimate"
  }
  scale <- if (about$type != "centres") map_scale(table[[column]])
  centres <- if (is.null(about$times)) "Activity centres" else "Centres when last seen"
  heading <- switch(about$type, centres = centres, centre_map = paste0(centres, ", by cell"),
                    paste0(if (column == "estimate") "Density" else paste("Density:", column),
                           " (", sub("^animals ", "", per_label(about$per, about$unit)), ")"))
  level <- if (is.null(about$by)) character(nrow(table)) else
    paste0(", ", about$by, " = ", table[[about$by]])
  levels <- rep(unique(level), length(labels))
  labels <- rep(labels, each = length(unique(level)))
  in_panels(length(labels), function(i) {
    own <- table[table$session == labels[i] & level == levels[i], ]
    session <- about$sessions[[labels[i]]]
    places <- session$vertices %||% session$detectors
    extent <- function(axis) {
      margin <- own[[paste0("sd_", axis)]] %||% 0
      range(own[[axis]] - margin, own[[axis]] + margin, places[[axis]])
    }
    across <- extent("x")
    open_map(across + c(0, 0.25 * diff(across) * !is.null(scale)), extent("y"),
             paste0(if (length(about$sessions) > 1) paste0(labels[i], ": "), heading, levels[i]),
             ...)
    if (is.null(scale)) {
      angle <- c(seq(0, 2 * pi, length.out = 40), NA)
      ring <- function(at, sd, turn) rep(at, each = length(angle)) + c(outer(turn(angle), sd))
      graphics::polygon(ring(own$x, own$sd_x, cos), ring(own$y, own$sd_y, sin),
                        col = grDevices::adjustcolor(line_colours(1), 0.12), border = NA)
      graphics::points(own$x, own$y, pch = 16, cex = 0.8, col = line_colours(1))
    } else {
      mesh <- list(cells = own, spacing = about$spacing[[labels[i]]])
      plot_mesh_cells(mesh, scale$colour(own[[column]]))
      graphics::legend("right", legend = scale$labels, fill = scale$key, bty = "n", cex = 0.8,
                       border = NA)
    }
    plot_detectors(session, col = if (is.null(scale)) "grey15" else "#FF6B57")
  })
}

# An even map's key gives its one value.
map_scale <- function(values) {
  if (!isTRUE(diff(range(values)) <= 1e-9 * max(values))) {
    return(colour_scale(values))
  }
  key <- grDevices::hcl.colors(3, "viridis")[2]
  list(labels = format(signif(values[1], 3)), key = key, colour = function(v) rep(key, length(v)))
}
