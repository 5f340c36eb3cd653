# Predictions as data frames that can draw themselves, as sf points, or as terra rasters.

as_scr_prediction <- function(table, model, type, newdata, per, format, by, call) {
  unit <- if (type == "animal_density") "animal" else counted_unit(model$data)
  type <- sub("^animal_", "", type)
  meshes <- density_meshes(model, if (type == "density") newdata, call)
  crs <- model$data$crs
  if (format == "sf") {
    need_package("sf", "for `format = \"sf\"`", call)
    return(sf::st_as_sf(table, coords = c("x", "y"), remove = FALSE,
                        crs = if (is.null(crs)) NA else sf::st_crs(crs)))
  }
  if (format == "terra") {
    rasters_of <- function(table) {
      rasters <- Map(density_raster, split(table, table$session), meshes, list(crs), list(call))
      if (length(rasters) == 1) rasters[[1]] else rasters
    }
    return(if (is.null(by)) rasters_of(table) else lapply(split(table, table[[2]]), rasters_of))
  }
  new_prediction(table, "gannet_scr_prediction", list(
    type = type, per = per, unit = unit, spacing = vapply(meshes, `[[`, 0, "spacing"),
    searched = !is.null(model$search_spacing), times = model$open$times,
    detections = if (type == "space_use") detection_places(model$data),
    by = if (!is.null(by)) by_column(by),
    caption = switch(type, density = paste("Density in", per_label(per, unit)),
                     parameters = parameters_caption(per, model), demography = demography_caption),
    sessions = lapply(model$data$sessions, function(session) {
      session[intersect(c("detectors", "effort", "vertices", "shape"), names(session))]
    })
  ))
}

density_raster <- function(table, mesh, crs, call) {
  need_package("terra", "for `format = \"terra\"`", call)
  side <- mesh$spacing
  if (is.na(side)) {
    abort_input(c("A raster needs a mesh that is a square lattice.",
                  i = "Give {.code format = \"sf\"} for points."), call = call)
  }
  column <- round((table$x - min(table$x)) / side)
  row <- round((max(table$y) - table$y) / side)
  layers <- estimate_columns
  values <- matrix(NA_real_, (max(column) + 1) * (max(row) + 1), length(layers))
  values[1 + column + (max(column) + 1) * row, ] <- as.matrix(table[layers])
  terra::rast(
    nrows = max(row) + 1, ncols = max(column) + 1, nlyrs = length(layers),
    xmin = min(table$x) - side / 2, xmax = min(table$x) + (max(column) + 0.5) * side,
    ymin = max(table$y) - (max(row) + 0.5) * side, ymax = max(table$y) + side / 2,
    crs = if (is.null(crs)) "" else sf::st_crs(crs)$wkt, names = layers, vals = values
  )
}
