#' Build the integration mesh
#'
#' The mesh (secr's "mask") is the set of square cells in which an animal's activity centre may
#' lie. Each session gets cells round its own detectors. For the same buffer and spacing they are
#' the cells of `secr::make.mask()`.
#'
#' The buffer must be so wide that an animal centred beyond it is almost never detected, or density
#' is overestimated. The defaults come from the spread of recaptures, which understates sigma when
#' the array is small beside a home range, so confirm them with [check_fit()].
#'
#' A mesh of more than 20 million cells is refused.
#'
#' @param data A survey, from [read_scr()], [scr_data()] or [as_scr_data()].
#' @param buffer How far the mesh reaches beyond the detectors, in metres, whatever the survey's
#'   `units`. It may be of class `units`. By default 5 times the spread of recaptures.
#' @param spacing The side of a cell, in metres. By default half the spread of recaptures.
#' @param habitat Polygons outside which no animal is centred: an sf or terra object, or a data
#'   frame with the `x` and `y` of one outline. Without a coordinate reference system it is taken
#'   to be in the survey's `units`. May be a list named by session.
#' @param ... Must be empty.
#' @param shape `"buffer"` keeps the cells within `buffer` of a detector or transect, or of the
#'   convex hull of searched polygons. `"rectangle"` keeps the whole bounding rectangle.
#' @param covariates Maps to read at each cell centre: a terra raster, sf or terra polygons, or a
#'   list of these. Each layer or column becomes a covariate.
#' @param fill What to do where a covariate is missing. `"none"` leaves it missing, with a warning,
#'   and a model that uses it is refused. `"nearest"` copies the nearest cell that has a value.
#'   `"drop"` removes the cell, which declares it not to be habitat.
#' @param pooled Whether all sessions share one mesh round all their detectors, as
#'   [scr_open_model()] needs.
#' @return A mesh, of class `gannet_scr_mesh`. See [summary.gannet_scr_mesh()] for its methods.
#' @examples
#' path <- function(name) system.file("extdata", name, package = "gannet")
#' survey <- read_scr(path("simulated_captures.txt"), path("simulated_detectors.txt"), "proximity")
#' mesh <- scr_mesh(survey, buffer = 3000, spacing = 300)
#' mesh
#' plot(mesh, data = survey)
#' @export
scr_mesh <- function(data, buffer, spacing, habitat = NULL, ..., shape = "buffer",
                     covariates = NULL, fill = "none", pooled = FALSE) {
  check_dots_unused(..., .aliases = c(poly = "habitat", type = "shape", nx = "spacing"))
  call <- rlang::current_env()
  check_object(data, "gannet_scr_data", c("read_scr", "scr_data", "as_scr_data"))
  check_choice(shape, c("buffer", "rectangle"))
  check_choice(fill, c("none", "nearest", "drop"))
  check_flag(pooled)
  size <- mesh_size(data, if_given(buffer), if_given(spacing), call)
  labels <- names(data$sessions)
  habitats <- if (is_session_list(habitat)) lapply(habitat, habitat_polygons, data, call) else
    list(habitat_polygons(habitat, data, call))
  plans <- Map(
    function(session, polygons) {
      list(places = as.list(session$vertices %||% session$detectors[c("x", "y")]),
           polygons = polygons)
    },
    data$sessions, by_session(habitats, labels, "habitat", call)
  )
  if (pooled) {
    plans <- list(pooled_plan(plans, call))
  }
  distinct <- which(!duplicated(plans))
  sessions <- lapply(distinct, function(i) {
    cells <- mesh_cells(plans[[i]], size, shape, data$detector, labels[i], call)
    new_mesh_session(cells, size$spacing^2 / 1e4, size$spacing, size$buffer)
  })
  if (length(distinct) > 1) {
    twin <- vapply(plans, function(plan) Position(function(p) identical(p, plan), plans[distinct]),
                   0L)
    sessions <- stats::setNames(sessions[twin], labels)
  }
  with_mesh_covariates(new_mesh(sessions, data$crs), covariates, fill, data, call)
}

pooled_plan <- function(plans, call) {
  if (length(unique(lapply(plans, `[[`, "polygons"))) > 1) {
    abort_input(c("A pooled mesh needs one {.arg habitat} for all sessions.",
                  i = "Give one polygon, or remove {.arg pooled}."), call = call)
  }
  places <- stack_columns(Map(function(plan, number) {
    own <- plan$places
    # Transects of different sessions must not be joined end to end.
    if (is.null(own$detector)) own else replace(own, "detector", list(own$detector + 1e7 * number))
  }, plans, seq_along(plans)))
  list(places = places, polygons = plans[[1]]$polygons)
}

new_mesh <- function(sessions, crs) {
  structure(
    list(format_version = format_version, crs = crs, sessions = sessions),
    class = "gannet_scr_mesh"
  )
}

new_mesh_session <- function(cells, cell_area, spacing, buffer, mean_sd = NULL) {
  mean_sd <- mean_sd %||% c(mean(cells$x), stats::sd(cells$x), mean(cells$y), stats::sd(cells$y))
  list(
    cells = new_frame(cells), cell_area = cell_area, spacing = spacing, buffer = buffer,
    mean_sd = matrix(mean_sd, 2, dimnames = list(c("mean", "sd"), c("x", "y")))
  )
}

mesh_size <- function(data, buffer, spacing, call) {
  size <- list(buffer = in_metres(buffer, call = call), spacing = in_metres(spacing, call = call))
  absent <- names(size)[vapply(size, is.null, NA)]
  for (arg in setdiff(names(size), absent)) {
    check_positive(size[[arg]], arg, call)
  }
  if (data$units == "km" && !has_units(buffer) && isTRUE(buffer < 100)) {
    warn_input(c(
      "{.arg buffer} and {.arg spacing} are in metres, although the survey was given in km.",
      i = "For {buffer} km, give {.code buffer = {buffer * 1000}}."
    ))
  }
  if (length(absent) == 0) {
    return(lapply(size, as.numeric))
  }
  sigma <- pooled_movement(data)
  if (is.na(sigma)) {
    abort_input(c(
      "No animal was detected in two places, so the data suggest no {.or {.arg {absent}}}.",
      i = "Give a {.arg buffer} of 4 to 5 sigma and a {.arg spacing} of half a sigma, in metres."
    ), call = call)
  }
  size$buffer <- size$buffer %||% signif(5 * sigma, 2)
  size$spacing <- size$spacing %||% signif(min(sigma / 2, size$buffer / 4), 2)
  inform_plain(
    sprintf("Using %s.", paste0("`", absent, " = ", as_labels(unlist(size[absent])), "` m",
                                collapse = " and ")),
    i = sprintf("Recaptures suggest a sigma near %s m. After fitting, `check_fit()` tests both.",
                as_labels(signif(sigma, 3)))
  )
  lapply(size, as.numeric)
}

mesh_cells <- function(plan, size, shape, detector, label, call) {
  places <- plan$places
  lattice <- new_lattice(places$x, places$y, size$buffer, size$spacing, call)
  runs <- list(from = 1, to = as.numeric(length(lattice$x)) * length(lattice$y))
  if (shape == "buffer" && runs$to > 0) {
    runs <- switch(detector_type(detector)$geometry,
      polygon = cells_in_polygons(lattice, list(list(buffered_hull(places, size$buffer)))),
      transect = cells_near_transects(lattice, places, size$buffer),
      cells_near_points(lattice, places$x, places$y, size$buffer)
    )
  }
  check_cell_count(sum(runs$to - runs$from + 1), lattice, call)
  kept <- run_cells(runs)
  if (length(kept) < 2) {
    abort_plain(
      sprintf("The mesh of session %s has fewer than two cells.", quoted(label)),
      i = "Lower `spacing` or raise `buffer`. Both are in metres.", call = call
    )
  }
  if (!is.null(plan$polygons)) {
    kept <- kept[is_in_runs(kept, cells_in_polygons(lattice, plan$polygons))]
    if (length(kept) < 2) {
      abort_plain(
        sprintf("`habitat` covers fewer than two cells of session %s.", quoted(label)),
        i = "Check that it has the coordinate system and units of the detectors.", call = call
      )
    }
  }
  lattice_centres(lattice, kept)
}

# As in secr, the convex hull of a 60-gon round every vertex.
buffered_hull <- function(vertices, buffer) {
  corner <- grDevices::chull(vertices$x, vertices$y)
  angle <- 2 * pi * seq_len(60) / 60
  xy <- cbind(
    c(outer(vertices$x[corner], buffer * cos(angle), "+")),
    c(outer(vertices$y[corner], buffer * sin(angle), "+"))
  )
  xy[grDevices::chull(xy), ]
}

# As in secr, 100 points stand for each segment. Long segments get more, so that the edge of the
# mesh is never scalloped by more than 0.2% of the buffer.
cells_near_transects <- function(lattice, vertices, buffer) {
  from <- which(diff(vertices$detector) == 0)
  dx <- diff(vertices$x)[from]
  dy <- diff(vertices$y)[from]
  steps <- pmax(99, ceiling(10 * sqrt(dx^2 + dy^2) / buffer))
  segment <- rep(seq_along(from), steps + 1)
  along <- (sequence(steps + 1) - 1) / steps[segment]
  cells_near_points(
    lattice, vertices$x[from][segment] + along * dx[segment],
    vertices$y[from][segment] + along * dy[segment], buffer
  )
}

# The mesh of each session of `data`, in its order.
session_meshes <- function(mesh, data, arg = "mesh", call = NULL) {
  labels <- names(data$sessions)
  stats::setNames(by_session(mesh$sessions, labels, arg, call), labels)
}

# The same, if each lies near its detectors. A mesh in the wrong units, or another site's, lies
# further off than it is wide.
mesh_for_sessions <- function(mesh, data, call = rlang::caller_env()) {
  meshes <- session_meshes(mesh, data, "mesh", call)
  box <- function(places) vapply(places[c("x", "y")], function(v) c(min(v), max(v)), numeric(2))
  span <- function(ends) paste(with_commas(ends), collapse = " to ")
  for (label in names(meshes)) {
    cells <- box(meshes[[label]]$cells)
    survey <- box(data$sessions[[label]]$detectors)
    width <- max(cells[2, ] - cells[1, ])
    gaps <- pmax(cells[1, ] - survey[2, ], survey[1, ] - cells[2, ])
    for (axis in names(which(gaps > width & width > 0))) {
      abort_plain(
        sprintf("The mesh of session %s lies far from its detectors.", quoted(label)),
        x = sprintf("In %s the cells span %s m, and the detectors %s m.", axis, span(cells[, axis]),
                    span(survey[, axis])),
        i = "Check the `units` and `crs` of both, and the session names.", call = call
      )
    }
  }
  meshes
}

# In metres.
cell_side <- function(mesh) {
  100 * sqrt(mesh$cell_area)
}

cell_sides <- function(meshes) {
  vapply(meshes, cell_side, 0)
}
