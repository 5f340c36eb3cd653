#' Use your own cells as a mesh
#'
#' Converts a secr mask, oSCR's `ssDF`, a data frame, an sf object or a terra raster. secr need not
#' be installed.
#'
#' @param x One of these, or a list of them named by session:
#'   * A secr `mask`, which keeps its cell area, its covariates and its scaling of `x` and `y`.
#'   * An `ssDF`, whose sessions are numbered as those of a `scrFrame`.
#'   * A data frame with the `x` and `y` of cell centres, optionally `session`, and covariates.
#'   * An sf object of cell centres, or of cells as polygons of equal area.
#'   * A terra `SpatRaster`. Cells that are `NA` in every layer are not habitat, and the layers
#'     become covariates.
#'
#'   Cells in a projection that is not true to scale are projected, as detectors are by
#'   [scr_data()], and get their area on the ground. They then no longer form a lattice.
#' @param cell_area The area of one cell, in hectares. Needed unless the cells show it, as a square
#'   lattice does.
#' @param units The unit of the coordinates, `"m"` or `"km"`. They are stored in metres.
#' @inheritParams scr_mesh
#' @inheritParams scr_data
#' @inherit scr_mesh return
#' @examples
#' cells <- expand.grid(x = seq(0, 2000, 100), y = seq(0, 1000, 100))
#' cells$elevation <- 300 + cells$x / 20
#' as_scr_mesh(cells)
#' @export
as_scr_mesh <- function(x, ..., cell_area = NULL, units = "m", crs = NULL, covariates = NULL,
                        fill = "none") {
  check_dots_unused(..., .aliases = c(area = "cell_area", spacing = "cell_area"))
  call <- rlang::current_env()
  check_choice(units, c("m", "km"))
  check_choice(fill, c("none", "nearest", "drop"))
  if (!is.null(cell_area)) {
    cell_area <- check_positive(in_unit(cell_area, "hectare", "`cell_area`", call), "cell_area")
  }
  if (inherits(x, "gannet_scr_mesh")) {
    check_object(x, "gannet_scr_mesh", "scr_mesh")
    if (!is.null(cell_area) || !is.null(crs)) {
      abort_input("{.arg x} is already a mesh, so leave out {.arg cell_area} and {.arg crs}.")
    }
    return(with_mesh_covariates(x, covariates, fill, list(crs = x$crs, units = units), call))
  }
  parts <- if (is_session_list(x)) unclass(x) else list(x)
  if (inherits(x, "ssDF") && length(parts) > 1) {
    # As in a scrFrame, oSCR's sessions go by number.
    names(parts) <- seq_along(parts)
  }
  check_session_names(parts, "x", call)
  tables <- Map(cell_table, parts, element_labels(parts, "x"), list(list(units = units, crs = crs)),
                list(call))
  plain <- is.null(crs) && inherits(parts[[1]], "mask")
  frame <- coordinate_frame(pooled_coordinates(tables), units, if (plain) NA else crs)
  # The cells are measured in the plane in which they form a lattice.
  own <- frame
  if (!is.null(frame$given_crs)) {
    own <- list(scale = frame$scale, from = if (!is_in_metres(frame$from)) frame$from,
                crs = frame$given_crs)
  }
  mesh <- new_mesh(lapply(split_by_session(tables), table_mesh_session, own, cell_area), own$crs)
  habitats <- lapply(parts, mask_habitat, units)
  mesh$habitats <- if (any(lengths(habitats) > 0)) habitats
  mesh <- with_mesh_covariates(mesh, covariates, fill, list(crs = own$crs, units = units), call)
  if (is.null(frame$given_crs)) mesh else
    projected_mesh(mesh, own$crs, frame$crs, call, has_true_area = !is.null(cell_area))
}

# The polygons by which secr clipped a mask. They serve only to test its buffer, so any that cannot
# be read are passed over.
mask_habitat <- function(mask, units) {
  outline <- if (inherits(mask, "mask")) attr(mask, "polygon")
  if (is.null(outline)) {
    return(NULL)
  }
  tryCatch({
    if (!is.matrix(outline) && !identical(class(outline), "data.frame")) {
      outline <- sf::st_set_crs(sf::st_as_sf(outline), NA)
    }
    role <- if (isFALSE(attr(mask, "poly.habitat"))) "non_habitat" else "polygons"
    stats::setNames(list(habitat_polygons(outline, list(units = units), NULL)), role)
  }, error = function(error) NULL)
}

# Besides those that are read, these say only how secr made the mask.
mask_attributes <- c(
  "area", "spacing", "meanSD", "covariates", "names", "row.names", "class", "type", "boundingbox",
  "polygon", "poly.habitat", "pdotmin", "out.attrs", "parameter", "scale", "seed", "OK",
  "markingpoints"
)

# `stated` holds what the object says of its cells, with lengths in its own units.
cell_table <- function(x, arg, settings, call) {
  stated <- list()
  if (inherits(x, "SpatRaster")) {
    table <- raster_cells(x, arg, call)
    stated$area <- prod(terra::res(x))
  } else if (inherits(x, "mask")) {
    if (inherits(x, "linearmask")) {
      abort_input("{.arg {arg}} is a linear mask, but a mesh must cover an area.", call = call)
    }
    check_known_parts(attributes(x), mask_attributes, "attribute", sprintf("`%s`", arg), call)
    table <- frame_table(new_frame(list(x = x$x, y = x$y)), arg, call)
    stated <- list(
      area = attr(x, "area") * 1e4, spacing = attr(x, "spacing"),
      mean_sd = unlist(attr(x, "meanSD"), use.names = FALSE)[1:4]
    )
  } else {
    x <- if (inherits(x, "SpatVector")) sf::st_as_sf(x) else x
    if (inherits(x, c("sf", "sfc")) && all(sf::st_dimension(x) %in% 2)) {
      area <- as.numeric(sf::st_area(sf::st_set_crs(sf::st_geometry(x), NA)))
      if (length(area) < 2 || max(area) > 1.001 * min(area)) {
        abort_input(c(
          "The polygons of {.arg {arg}} must be cells of equal area.",
          i = "To fill an outline with cells, give it to {.fn scr_mesh} as {.arg habitat}."
        ), call = call)
      }
      stated$area <- mean(area)
      x <- sf::st_set_geometry(sf::st_as_sf(x), sf::st_centroid(sf::st_geometry(x)))
    }
    table <- frame_table(x, arg, call)
    check_geometry(table, "count")
  }
  table <- with_numeric_coordinates(assign_roles(table, "cells"), settings)
  table$covariates$cell_area <- in_unit(table$covariates[["cell_area"]], "hectare",
                                        "The column `cell_area`", call)
  table$covariates <- typed_covariates(table)
  if (inherits(x, "mask")) {
    own <- as.list(attr(x, "covariates"))
    table$covariates <- own[!names(own) %in% c("x", "y")]
  }
  table$stated <- stated[lengths(stated) > 0]
  table
}

raster_cells <- function(x, arg, call) {
  need_package("terra", "to read rasters", call)
  if (terra::ncell(x) > most_candidate_cells) {
    abort_input(c(
      "{.arg {arg}} is too large for memory: it has {with_commas(terra::ncell(x))} cells.",
      i = "Use {.fn terra::crop} or {.fn terra::aggregate} to reach 20 million or fewer."
    ), call = call)
  }
  if (terra::hasValues(x)) {
    cells <- terra::as.data.frame(x, xy = TRUE, na.rm = FALSE)
    cells <- cells[rowSums(!is.na(cells[-(1:2)])) > 0, ]
  } else {
    cells <- terra::xyFromCell(x, seq_len(terra::ncell(x)))
  }
  table <- frame_table(cells, arg, call)
  table$crs <- if (nzchar(terra::crs(x))) parse_crs(terra::crs(x), call)
  table
}

table_mesh_session <- function(table, frame, cell_area) {
  stated <- table$stated
  if (!is.null(frame$from) && length(stated) > 0) {
    abort_plain(
      sprintf("The cells of %s are not laid out in true metres.", table$source),
      i = "Project it to the survey's `crs`, with `terra::project()` or `sf::st_transform()`.",
      call = table$call
    )
  }
  cells <- table_in_metres(table, frame)$columns[c("x", "y")]
  rows <- order(cells$x, cells$y)
  again <- sort(rows[-1][diff(cells$x[rows]) == 0 & diff(cells$y[rows]) == 0])
  refuse_rows(
    table, again, "Each cell may be listed only once.",
    sprintf("x = %.10g, y = %.10g again", table$columns$x[again], table$columns$y[again]),
    "Remove the repeats, or tell them apart by a session column."
  )
  area <- table$covariates[["cell_area"]]
  if (is.null(cell_area) && !is.null(area)) {
    if (!is.numeric(area) || !isTRUE(all(area > 0 & abs(area / mean(area) - 1) < 0.01))) {
      abort_plain(
        sprintf("The column `cell_area` of %s is not one positive number.", table$source),
        i = "Cells must be of equal area. Give the argument `cell_area`, in hectares, to use one.",
        call = table$call
      )
    }
    cell_area <- mean(area)
  }
  spacing <- if (is.null(stated$spacing)) lattice_spacing(cells$x, cells$y) else
    stated$spacing * frame$scale
  own_area <- (if (is.null(stated$area)) spacing^2 else stated$area * frame$scale^2) / 1e4
  if (is.null(cell_area) && is.na(own_area)) {
    abort_plain(
      sprintf("The cells of %s do not fill a square lattice, so their area is unknown.",
              table$source),
      i = "Give `cell_area`, the area of one cell in hectares.", call = table$call
    )
  }
  if (isTRUE(abs(cell_area / own_area - 1) > 0.01)) {
    warn_input(c(
      "{.arg cell_area} is {cell_area} ha, but the cells' own size is {signif(own_area, 6)} ha.",
      i = "The value given is used. If it is not in hectares, correct it or leave it out."
    ))
  }
  new_mesh_session(
    c(cells, table$covariates), cell_area %||% own_area, spacing, NA_real_,
    if (!is.null(stated$mean_sd)) stated$mean_sd * frame$scale
  )
}
