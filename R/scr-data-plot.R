#' @rdname summary.gannet_scr_data
#' @export
plot.gannet_scr_data <- function(x, ..., sessions = NULL) {
  labels <- sessions_to_draw(sessions, names(x$sessions))
  in_panels(length(labels), function(i) {
    session <- x$sessions[[labels[i]]]
    places <- session$vertices %||% session$detectors
    title <- paste0(if (length(x$sessions) > 1) paste0(labels[i], ": "),
                    counted(nrow(session$animals), counted_unit(x)))
    open_map(c(places$x, session$fixes$x), c(places$y, session$fixes$y), title, ...)
    plot_marks(session)
    plot_detectors(session)
    captures <- session$captures
    xy <- capture_places(session)
    if (is.null(session$vertices)) {
      # The golden angle sets apart the animals at one detector, with no random numbers.
      angle <- 2.39996 * captures$animal
      xy <- xy + 0.01 * diff(graphics::par("usr")[1:2]) * cbind(cos(angle), sin(angle))
    }
    colour <- grDevices::hcl((137.5 * captures$animal) %% 360, 75, 55, alpha = 0.85)
    from <- which(diff(captures$animal) == 0)
    graphics::segments(xy[from, 1], xy[from, 2], xy[from + 1, 1], xy[from + 1, 2], colour[from])
    graphics::points(xy, pch = 16, cex = 1.2, col = colour)
  })
  invisible(x)
}

sessions_to_draw <- function(sessions, labels, call = rlang::caller_env()) {
  if (is.null(sessions) && length(labels) > 12) {
    inform_plain(sprintf("Drew 12 of %d sessions. Choose others with `sessions`.", length(labels)))
  }
  for (label in as_labels(sessions)) {
    check_choice(label, labels, "sessions", call)
  }
  if (length(sessions) == 0) utils::head(labels, 12) else as_labels(sessions)
}

# Adds detectors or searched shapes to the current plot. `...` holds graphical parameters.
plot_detectors <- function(session, ..., col = "grey15") {
  col <- ifelse(rowSums(session$effort) > 0, col, "grey70")
  vertices <- session$vertices
  if (is.null(vertices)) {
    style <- list(pch = 3, cex = min(0.7, 12 / sqrt(nrow(session$detectors))), col = col)
    style <- utils::modifyList(style, list(...))
    do.call(graphics::points, c(session$detectors[c("x", "y")], style))
    return(invisible())
  }
  for (shape in seq_along(col)) {
    rows <- which(vertices$detector == shape)
    rows <- c(rows, if (identical(session$shape, "polygon")) rows[1])
    graphics::lines(vertices$x[rows], vertices$y[rows], col = col[shape], ...)
  }
}
