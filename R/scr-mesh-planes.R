# A mesh that was made in another projection than its survey's.

# The mesh in the plane of `data`. One with no system of its own is in that plane, or in the one
# in which the detectors were given.
aligned_mesh <- function(mesh, data, call) {
  cells <- mesh$sessions[[1]]$cells
  from <- mesh$crs %||% if (is_in_given_crs(cells$x, cells$y, data)) data$given_crs
  if (is.null(from) || is.null(data$crs) || same_crs(from, data$crs)) {
    return(mesh)
  }
  projected_mesh(mesh, from, data$crs, call)
}

# Whether plain metres lie nearer the detectors if they are read as the detectors were.
is_in_given_crs <- function(x, y, data) {
  if (is.null(data$given_crs)) {
    return(FALSE)
  }
  detector <- data$sessions[[1]]$detectors[1, ]
  gap <- function(place) (mean(x) - place$x)^2 + (mean(y) - place$y)^2
  gap(project_points(detector$x, detector$y, data$crs, data$given_crs)) < gap(detector)
}

# Cells keep their place and their ground area, but are no longer in rows and columns.
projected_mesh <- function(mesh, from, to, call, has_true_area = FALSE) {
  need_package("sf", "to project a mesh", call)
  sessions <- lapply(mesh$sessions, function(session) {
    cells <- as.list(session$cells)
    before <- if (has_true_area) 1 else ground_scale(cells$x, cells$y, from)$area
    cells[c("x", "y")] <- project_points(cells$x, cells$y, from, to)
    growth <- before / ground_scale(cells$x, cells$y, to)$area
    if (length(growth) == 0 || max(abs(growth / mean(growth) - 1)) > 0.01) {
      abort_plain(
        sprintf("The cells of a mesh in %s would differ in area in %s.", crs_label(from),
                crs_label(to)),
        i = "Use `scr_mesh()`, or `terra::project()` to the survey's `crs` before `as_scr_mesh()`.",
        call = call
      )
    }
    new_mesh_session(cells, session$cell_area * mean(growth), NA_real_,
                     session$buffer * sqrt(mean(growth)))
  })
  new_mesh(sessions, to)
}
