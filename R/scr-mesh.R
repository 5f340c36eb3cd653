#' Build the integration mesh
#'
#' The mesh (secr's "mask") is the set of square cells in which an animal's activity centre may
#' lie. Each session gets cells round its own detectors. For the same buffer and spacing they are
#' the cells of `secr::make.mask()`.
#'
#' The buffer must be so wide that an animal centred beyond it is almost never detected, or density
#' is overestimated. A `buffer` or `spacing` that you give is kept, and a fit warns if it biases the
#' results. One that you leave out starts from the spread of recaptures, and
#' [fit()][fit.gannet_scr_model] changes it until the results move by under 1%. Such a mesh keeps a
#' copy of its `habitat` and `covariates`, or for a raster file of over a million values its name.
#'
#' With `covariates` and no `buffer`, the mesh also surrounds the mean place of each collar.
#'
#' A mesh of more than 20 million cells is refused.
#'
#' @param data A survey, from [read_scr()], [scr_data()] or [as_scr_data()].
#' @param buffer How far the mesh reaches beyond the detectors, in metres, whatever the survey's
#'   `units`. It may be of class `units`. By default it starts at 5 times the spread of recaptures.
#' @param spacing The side of a cell, in metres. By default it starts at half that spread.
#' @param habitat Polygons outside which no animal is centred: an sf or terra object, or a data
#'   frame with the `x` and `y` of one outline. Without a coordinate reference system it is taken
#'   to be in the survey's `units`. May be a list named by session.
#' @param ... Must be empty.
#' @param non_habitat Polygons inside which no animal is centred, such as lakes, or land for a
#'   dolphin. They take the same forms as `habitat`, and are cut out of it.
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
scr_mesh <- function(data, buffer, spacing, habitat = NULL, ..., non_habitat = NULL,
                     shape = "buffer", covariates = NULL, fill = "none", pooled = FALSE) {
  check_dots_unused(..., .aliases = c(poly = "habitat", type = "shape", nx = "spacing",
                                      poly.habitat = "non_habitat", exclude = "non_habitat"))
  call <- rlang::current_env()
  check_object(data, "gannet_scr_data", c("read_scr", "scr_data", "as_scr_data"))
  check_choice(shape, c("buffer", "rectangle"))
  check_choice(fill, c("none", "nearest", "drop"))
  check_flag(pooled)
  size <- mesh_size(data, if_given(buffer), if_given(spacing), call)
  polygons_of <- function(x, arg) {
    polygons <- lapply(if (is_session_list(x)) x else list(x), habitat_polygons, data, call, arg)
    by_session(polygons, names(data$sessions), arg, call)
  }
  # Resource selection needs the covariates round every collared animal.
  maps_tracks <- is.null(if_given(buffer)) && !is.null(covariates)
  plans <- Map(function(session, polygons, non_habitat) {
    places <- as.list(session$vertices %||% session$detectors[c("x", "y")])
    if (maps_tracks && is.null(session$vertices)) {
      places <- Map(c, places, session$tracks[c("x", "y")] %||% list(NULL))
    }
    Filter(Negate(is.null), list(places = places, polygons = polygons, non_habitat = non_habitat))
  }, data$sessions, polygons_of(habitat, "habitat"), polygons_of(non_habitat, "non_habitat"))
  if (pooled) {
    plans <- stats::setNames(list(pooled_plan(plans, call)), names(plans)[1])
  }
  recipe <- list(plans = plans, shape = shape, detector = data$detector, crs = data$crs)
  mesh <- recipe_mesh(recipe, size, call)
  left <- c("buffer"[is.null(if_given(buffer))], "spacing"[is.null(if_given(spacing))])
  if (length(left) > 0) {
    mesh$recipe <- checked_record(c(recipe, list(
      left = left, first_cells = most_session_cells(mesh), maps = list(), follows_survey = FALSE
    )), mesh_recipe_fields)
  }
  with_mesh_covariates(mesh, covariates, fill, data, call)
}

pooled_plan <- function(plans, call) {
  if (length(unique(lapply(plans, `[`, -1))) > 1) {
    abort_input(c("A pooled mesh needs one {.arg habitat} for all sessions.",
                  i = "Give one polygon, or remove {.arg pooled}."), call = call)
  }
  places <- stack_columns(Map(function(plan, number) {
    own <- plan$places
    # Transects of different sessions must not be joined end to end.
    if (is.null(own$detector)) own else replace(own, "detector", list(own$detector + 1e7 * number))
  }, plans, seq_along(plans)))
  replace(plans[[1]], "places", list(places))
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
  if (hears_signals(data)) {
    return(signal_mesh_size(data, size, absent, call))
  }
  sigma <- guessed_movement(data)
  if (is.na(sigma)) {
    abort_input(c(
      "No animal was detected in two places, so the data suggest no {.or {.arg {absent}}}.",
      i = "Give {.fn scr_mesh} a {.arg buffer} of 4 to 5 sigma and a {.arg spacing} of half a
           sigma, in metres."
    ), call = call)
  }
  size$buffer <- size$buffer %||% signif(5 * sigma, 2)
  size$spacing <- size$spacing %||% signif(min(sigma / 2, size$buffer / 4), 2)
  inform_plain(
    sprintf("Starting from %s.", paste0("`", absent, " = ", as_labels(unlist(size[absent])), "` m",
                                collapse = " and ")),
    i = sprintf("%s suggest a sigma near %s m. `fit()` will change the mesh if it must.",
                if (has_collars(data)) "The data" else "Recaptures", as_labels(signif(sigma, 3)))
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
  kept <- habitat_cells(lattice, kept, plan)
  if (length(kept) < 2) {
    abort_plain(
      sprintf("%s fewer than two cells of session %s.",
              if (is.null(plan$non_habitat)) "`habitat` covers" else "`non_habitat` leaves",
              quoted(label)),
      i = "Check that it has the coordinate system and units of the detectors.", call = call
    )
  }
  lattice_centres(lattice, kept)
}

habitat_cells <- function(lattice, cells, plan) {
  inside <- function(polygons) is_in_runs(cells, cells_in_polygons(lattice, polygons))
  is_habitat <- if (is.null(plan$polygons)) TRUE else inside(plan$polygons)
  is_cut <- if (is.null(plan$non_habitat)) FALSE else inside(plan$non_habitat)
  cells[rep_len(is_habitat & !is_cut, length(cells))]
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
