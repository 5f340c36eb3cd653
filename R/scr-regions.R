# Which cells of the fitted mesh lie in a region, and the other meshes that a fit may predict on.

# Unlike a mesh to fit on, this one may lie anywhere.
prediction_meshes <- function(model, mesh, arg, call) {
  check_object(mesh, "gannet_scr_mesh", c("scr_mesh", "as_scr_mesh"), arg, call)
  session_meshes(aligned_mesh(mesh, model$data, call), model$data, arg, call)
}

# The `shares` of each session's cells that lie in `region`, and if that is a mesh its `meshes`.
region_shares <- function(model, region, call) {
  if (inherits(region, "mask")) {
    region <- as_scr_mesh(region)
  }
  if (!inherits(region, "gannet_scr_mesh")) {
    return(list(shares = shares_within_polygons(model, region, call)))
  }
  meshes <- prediction_meshes(model, region, "region", call)
  list(shares = Map(shares_within_mesh, model_meshes(model), meshes), meshes = meshes)
}

# The share of each cell that a region covers, judged at 16 points in distinct rows and columns.
# `holds` says which cells have their centre in the region, once shifted by its arguments.
covered_shares <- function(mesh, holds) {
  side <- cell_side(mesh)
  shift <- function(step) side * ((step %% 16 + 0.5) / 16 - 0.5)
  Reduce(function(total, i) total + holds(shift(i), shift(5 * i + 2)), 0:15, 0) / 16
}

# The share of each cell that lies in cells of `other`.
shares_within_mesh <- function(mesh, other) {
  side <- cell_side(other)
  if (is.na(other$spacing)) {
    return(as.numeric(nearest_cells(mesh$cells, other$cells)$distance <= side / sqrt(2)))
  }
  square <- function(x, y) {
    floor((x - other$cells$x[1]) / side + 0.5) + 2^26 * floor((y - other$cells$y[1]) / side + 0.5)
  }
  squares <- square(other$cells$x, other$cells$y)
  covered_shares(mesh, function(dx, dy) square(mesh$cells$x + dx, mesh$cells$y + dy) %in% squares)
}

shares_within_polygons <- function(model, region, call) {
  meshes <- model_meshes(model)
  regions <- by_session(region, names(meshes), "region", call)
  polygons <- lapply(regions, function(own) {
    if (!inherits(own, c("data.frame", "matrix", "sfc", "sfg", "SpatVector", "Spatial"))) {
      abort_input(c(
        "{.arg region} must be polygons or a mesh, not {describe_value(own)}.",
        i = "Give sf or terra polygons, or a data frame of vertices.",
        i = "For a raster, set the cells outside the region to NA, and give it to
             {.fn as_scr_mesh}."
      ), call = call)
    }
    habitat_polygons(own, model$data, call, "region")
  })
  shares <- Map(function(mesh, shapes) {
    lattice <- lapply(mesh$cells[c("x", "y")], function(v) sort(unique(v)))
    column <- match(mesh$cells$x, lattice$x)
    cell <- column + length(lattice$x) * (match(mesh$cells$y, lattice$y) - 1)
    covered_shares(mesh, function(dx, dy) {
      is_in_runs(cell, cells_in_polygons(list(x = lattice$x + dx, y = lattice$y + dy), shapes))
    })
  }, meshes, polygons)
  area <- function(ring) polygon_area(shape_edges(list(x = ring[, 1], y = ring[, 2]), TRUE))
  without_holes <- function(rings) area(rings[[1]]) - sum(vapply(rings[-1], area, 0))
  areas <- vapply(polygons, function(shapes) sum(vapply(shapes, without_holes, 0)), 0)
  warn_uncovered(model, shares, areas / 1e4)
  shares
}

# `areas` has the hectares of the region in each session.
warn_uncovered <- function(model, shares, areas) {
  meshes <- model_meshes(model)
  covered <- vapply(shares, sum, 0) * vapply(meshes, `[[`, 0, "cell_area") / areas
  if (!isTRUE(all(covered >= 0.95))) {
    covered[is.na(covered)] <- 0
    warn_plain(
      sprintf("The fitted mesh covers only %d%% of `region` in session %s.",
              floor(100 * min(covered)), quoted(names(meshes)[which.min(covered)])),
      i = paste("Only that part is counted. If the rest is habitat,",
                population_traits(model)$wider_mesh, "a mesh that has it.")
    )
  }
}
