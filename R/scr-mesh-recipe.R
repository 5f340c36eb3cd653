# A mesh whose buffer or spacing was left out keeps its `recipe`, from which a fit makes it again at
# another size.

mesh_recipe_fields <- c(
  plans = "list", # by session, or one for all: its `places`, and any `polygons` and `non_habitat`
  shape = "character",
  detector = "character",
  crs = "any?",
  left = "character", # "buffer", "spacing" or both
  first_cells = "numeric", # in the largest session of the mesh as it was first made
  maps = "list", # the arguments of each call that added covariates
  follows_survey = "logical" # whether a model made it, and so makes it again for other detectors
)

# The mesh without its covariates.
recipe_mesh <- function(recipe, size, call) {
  plans <- recipe$plans
  distinct <- which(!duplicated(plans))
  sessions <- lapply(distinct, function(i) {
    cells <- mesh_cells(plans[[i]], size, recipe$shape, recipe$detector, names(plans)[i], call)
    new_mesh_session(cells, size$spacing^2 / 1e4, size$spacing, size$buffer)
  })
  if (length(distinct) > 1) {
    twin <- vapply(plans, function(plan) Position(function(p) identical(p, plan), plans[distinct]),
                   0L)
    sessions <- stats::setNames(sessions[twin], names(plans))
  }
  mesh <- new_mesh(sessions, recipe$crs)
  # A fit that tests the buffer needs to know where habitat goes on beyond it.
  mesh$habitats <- if (any(lengths(plans) > 1)) lapply(plans, `[`, -1)
  mesh
}

most_session_cells <- function(mesh) {
  max(vapply(mesh$sessions, function(session) nrow(session$cells), 0L))
}

recipe_size <- function(mesh) {
  mesh$sessions[[1]][c("buffer", "spacing")]
}

default_mesh <- function(data, pooled) {
  mesh <- scr_mesh(data, pooled = pooled)
  mesh$recipe$follows_survey <- TRUE
  mesh
}

# terra's objects point into memory, so they are packed. A large raster in a file is kept by name.
stored_maps <- function(maps, fill, plane) {
  maps <- lapply(maps, function(map) {
    if (inherits(map, "SpatRaster")) {
      terra::wrap(map, proxy = terra::ncell(map) * terra::nlyr(map) > 1e6)
    } else if (inherits(map, "SpatVector")) {
      sf::st_as_sf(map)
    } else {
      map
    }
  })
  first <- list(list(detectors = plane$sessions[[1]]$detectors[1, c("x", "y")]))
  plane <- c(unclass(plane)[intersect(c("crs", "units", "given_crs"), names(plane))],
             list(sessions = first))
  list(maps = maps, fill = fill, plane = plane)
}

with_stored_maps <- function(mesh, stored) {
  maps <- lapply(stored$maps, function(map) {
    if (isS4(map) && class(map)[1] == "PackedSpatRaster") terra::rast(map) else map
  })
  suppressMessages(suppressWarnings(
    with_mesh_covariates(mesh, if (length(maps) > 0) maps, stored$fill, stored$plane, NULL)
  ))
}

# The model on its mesh at another `size`, or NULL if that has over `most` cells. It keeps its
# designs, its priors and the standard of x and y, so its coefficients keep their meaning.
resized_model <- function(model, size, most = Inf) {
  if (identical(size, recipe_size(model$mesh))) {
    return(model)
  }
  recipe <- model$mesh$recipe
  mesh <- recipe_mesh(recipe, size, NULL)
  if (most_session_cells(mesh) > most) {
    return(NULL)
  }
  mesh <- Reduce(with_stored_maps, recipe$maps, mesh)
  mesh$sessions <- Map(function(new, old) replace(new, "mean_sd", old["mean_sd"]), mesh$sessions,
                       model$mesh$sessions)
  mesh$recipe <- recipe
  model$mesh <- mesh
  if (!is.null(model$open$habitat)) {
    model$open$habitat <- checked_movement(model$arguments, model_meshes(model)[[1]], NULL)$habitat
  }
  scr_compiled(model)
  model
}

# NULL also where the maps lack a covariate there, or have a level that the model has not.
resized_if_possible <- function(model, size, most = Inf) {
  tryCatch(resized_model(model, size, most), error = function(error) NULL)
}
