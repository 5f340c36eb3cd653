#' Look at a mesh
#'
#' `print()` and `summary()` give the size of each session's mesh, `plot()` draws it, and
#' `as.data.frame()` lists its cells.
#'
#' @param x,object A mesh.
#' @param covariate The name of a covariate by which to colour the cells.
#' @param data A survey, whose detectors are drawn over the cells.
#' @inheritParams summary.gannet_scr_data
#' @return `summary()` returns a data frame with, for each session, the number of `cells`, their
#'   `spacing` and the `buffer` in metres, and the `cell_area` and total `area` in hectares. A mesh
#'   that serves every session has one row, `"(all)"`. `as.data.frame()` returns `x` and `y` in
#'   metres and the covariates, with the `session` where sessions differ. `print()` and `plot()`
#'   return `x`, invisibly.
#' @examples
#' cells <- expand.grid(x = seq(0, 2000, 100), y = seq(0, 1000, 100))
#' cells$elevation <- 300 + cells$x / 20
#' mesh <- as_scr_mesh(cells)
#' summary(mesh)
#' plot(mesh, covariate = "elevation")
#' @export
summary.gannet_scr_mesh <- function(object, ...) {
  check_dots_unused(...)
  field <- function(name) unname(vapply(object$sessions, `[[`, 0, name))
  cells <- unname(vapply(object$sessions, function(session) nrow(session$cells), 0L))
  new_frame(list(
    session = names(object$sessions) %||% "(all)", cells = cells, spacing = field("spacing"),
    buffer = field("buffer"), cell_area = field("cell_area"), area = cells * field("cell_area")
  ))
}

#' @rdname summary.gannet_scr_mesh
#' @export
print.gannet_scr_mesh <- function(x, ...) {
  table <- summary(x)
  writeLines(c(
    sprintf("Integration mesh: %s", counted(sum(table$cells), "cell")), coordinates_line(x$crs),
    covariate_lines(list(Cell = names(x$sessions[[1]]$cells)[-(1:2)])),
    if (!is.null(x$recipe)) paste("Left to the fit:", paste(x$recipe$left, collapse = " and ")), ""
  ))
  names(table)[3:6] <- c("spacing (m)", "buffer (m)", "cell (ha)", "area (ha)")
  print_rows(table[colSums(!is.na(table)) > 0])
  invisible(x)
}

#' @rdname summary.gannet_scr_mesh
#' @export
as.data.frame.gannet_scr_mesh <- function(x, row.names = NULL, # nolint: object_name_linter.
                                          optional = FALSE, ...) {
  check_frame_dots(..., .call = rlang::current_env())
  bind_sessions(lapply(x$sessions, `[[`, "cells"))
}

#' @rdname summary.gannet_scr_mesh
#' @export
plot.gannet_scr_mesh <- function(x, ..., covariate = NULL, data = NULL, sessions = NULL) {
  meshes <- x$sessions
  if (!is.null(data)) {
    check_object(data, "gannet_scr_data", c("read_scr", "scr_data", "as_scr_data"))
    meshes <- mesh_for_sessions(x, data)
  }
  if (!is.null(covariate)) {
    check_choice(covariate, names(meshes[[1]]$cells))
  }
  labels <- if (!is.null(names(meshes))) sessions_to_draw(sessions, names(meshes))
  shown <- if (is.null(labels)) meshes else meshes[labels]
  scale <- if (!is.null(covariate)) {
    colour_scale(do.call(c, unname(lapply(shown, function(mesh) mesh$cells[[covariate]]))))
  }
  in_panels(length(shown), function(i) {
    cells <- shown[[i]]$cells
    half <- cell_side(shown[[i]]) / 2
    title <- paste0(if (length(meshes) > 1) paste0(labels[i], ": "), counted(nrow(cells), "cell"))
    across <- range(cells$x) + c(-half, half)
    # The key gets a strip of its own, so that it hides no cell.
    open_map(across + c(0, 0.25 * diff(across) * !is.null(scale)), range(cells$y) + c(-half, half),
             title, ...)
    colour <- if (is.null(scale)) "#D5E3CF" else scale$colour(cells[[covariate]])
    plot_mesh_cells(shown[[i]], colour)
    if (!is.null(data)) {
      plot_detectors(data$sessions[[labels[i]]])
    }
    if (!is.null(scale) && i == length(shown)) {
      graphics::legend("right", legend = scale$labels, fill = scale$key, title = covariate,
                       bty = "n", cex = 0.8, border = NA)
    }
  })
  invisible(x)
}

plot_mesh_cells <- function(mesh, colour) {
  cells <- mesh$cells
  half <- mesh$spacing / 2
  if (is.na(half)) {
    graphics::points(cells$x, cells$y, pch = 16, col = colour)
  } else {
    # A border of the cell's own colour closes the seams that anti-aliasing leaves.
    graphics::rect(cells$x - half, cells$y - half, cells$x + half, cells$y + half, col = colour,
                   border = colour, lwd = 0.5)
  }
}
