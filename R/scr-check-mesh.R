# A model's mesh, tested against the fitted sigma.

# For each parameter set, the sigma of the half-normal that falls to exp(-2) at the same distance.
fitted_sigmas <- function(fit) {
  detection_ranges(fit, exp(-2)) / 2
}

round_up <- function(x) {
  unit <- 10^(floor(log10(x)) - 1)
  ceiling(x / unit) * unit
}

mesh_checks <- function(fit, call) {
  model <- fit$model
  sigma <- min(fitted_sigmas(fit))
  side <- max(cell_sides(model_meshes(model)))
  spacing_row <- function(check, spacing, most, wanted, subject, advice) {
    proposed <- signif(wanted * sigma, 2)
    finding <- sprintf("%s %s m apart, which is %.2f sigma.", subject, signif(spacing, 3),
                       spacing / sigma)
    check_row(check, spacing <= most * sigma, spacing / sigma, finding,
              sprintf(advice, as_labels(proposed)), proposed)
  }
  c(
    list(buffer_check(fit, call),
         spacing_row("spacing", side, 1, 0.5, "Cells are", "Make the mesh with `spacing = %s`.")),
    if (!is.null(model$search_spacing)) {
      list(spacing_row("search spacing", model$search_spacing, 0.8, 0.4, "Points are",
                       "Build the model with `search_spacing = %s`."))
    }
  )
}

buffer_check <- function(fit, call) {
  model <- fit$model
  # A converted mesh records no buffer, so its widest margin round the detectors is used.
  buffer <- min(unlist(Map(function(session, mesh) {
    places <- session$vertices %||% session$detectors
    margins <- c(range(mesh$cells$x) - range(places$x), range(mesh$cells$y) - range(places$y))
    if (is.na(mesh$buffer)) max(margins * c(-1, 1), 0) + cell_side(mesh) / 2 else mesh$buffer
  }, model$data$sessions, model_meshes(model))))
  sigma <- max(fitted_sigmas(fit))
  widest <- max(1.5 * buffer, min(max(detection_ranges(fit, 1e-7)), 30 * sigma))
  radii <- unique(round_up(exp(seq(log(buffer), log(widest), length.out = 25))))
  radii <- c(buffer, radii[radii > buffer])
  seen <- cumsum(seen_by_distance(fit, radii, sigma, call))
  bias <- seen[length(seen)] / seen - 1
  proposed <- radii[which(bias < 0.001)[1]]
  size <- if (isTRUE(bias[1] < 1e-4)) "under 0.01" else paste("about", signif(100 * bias[1], 2))
  check_row(
    "buffer", isTRUE(bias[1] < 0.01), bias[1],
    sprintf("It is %s m, or %.1f sigma, and animals beyond it raise %s by %s%%.",
            with_commas(buffer), buffer / sigma, if (is_cjs(model)) "sightings" else "density",
            size),
    sprintf("Unless the habitat ends there, make the mesh with `buffer = %s`, and check again.",
            as_labels(proposed)),
    proposed
  )
}

# The effective sampling area within each ring round the detectors, summed over sessions.
seen_by_distance <- function(fit, radii, sigma, call) {
  model <- fit$model
  meshes <- lapply(model$data$sessions, function(session) {
    places <- detector_nodes(session, max(sigma, model$search_spacing))
    side <- function(axis) diff(range(places[[axis]])) + 2 * max(radii)
    extent <- min(side("x") * side("y"), length(places$x) * pi * max(radii)^2)
    lattice <- new_lattice(places$x, places$y, max(radii), max(sigma / 3, sqrt(extent / 2e5)), call)
    discs <- lapply(radii, cells_near_points, lattice = lattice, x = places$x, y = places$y)
    kept <- run_cells(discs[[which.max(radii)]])
    ring <- 1 + Reduce(`+`, lapply(discs, function(runs) !is_in_runs(kept, runs)))
    list(cells = new_frame(lattice_centres(lattice, kept)), cell_area = lattice$spacing^2 / 1e4,
         ring = ring)
  })
  strata <- seq_len(nrow(model$strata))
  even <- list(rows = constant_rows(length(strata), 0), stratum = strata)
  closed <- closed_tables(model)
  # The rings reach beyond the mesh, so they use straight lines and leave out competition.
  tables <- without_animals(with_mesh_tables(model, closed, meshes, even))
  tables$strata <- lapply(tables$strata, replace, c("distances", "paths"), NULL)
  tables$capped_sites <- pick_rows(tables$capped_sites, 0)
  tables$resistance <- identity_rows(NULL)
  point <- rbind(stats::coef(fit))
  sums <- zone_sums(model, tables, lapply(meshes, `[[`, "ring"), length(radii), point, call)
  # Each ring takes the place of a point, so that classes are mixed by their shares.
  units <- population_units(model, closed)
  seen <- seen_shares(model, tables, point[rep(1, length(radii)), , drop = FALSE],
                      t(matrix(sums$seen, ncol = length(radii))), units)
  drop(seen %times% sums$expected[1, units$stratum])
}
