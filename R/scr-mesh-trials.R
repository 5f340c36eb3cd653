# Wider and finer meshes, on which a model is tried to measure what its own mesh costs it. Each cell
# of such a mesh has the density of its `source` in the model's mesh, and a `log_weight` for its
# area.

# The model whose sessions are those of the core's strata.
mesh_holder <- function(model) {
  if (population_traits(model)$has_one_mesh) as_one_stratum(model) else model
}

# For each of the holder's meshes, the points that it surrounds. A mesh that sessions share
# surrounds the detectors of them all.
surrounded_places <- function(model) {
  places <- lapply(model$data$sessions, function(session) {
    nodes <- detector_nodes(session, 2 * model$search_spacing)
    list(x = c(nodes$x, session$vertices$x), y = c(nodes$y, session$vertices$y))
  })
  if (length(model$mesh$sessions) > 1 && !population_traits(model)$has_one_mesh) {
    return(places)
  }
  places <- stack_columns(unique(places))
  rep(list(places), length(mesh_holder(model)$data$sessions))
}

# A converted mesh records no buffer. Habitat may have cut its narrower margins round the detectors,
# so it is credited with the widest, unless it is a whole rectangle.
mesh_buffer <- function(mesh, places) {
  if (!is.na(mesh$buffer)) {
    return(mesh$buffer)
  }
  box <- c(range(mesh$cells$x), range(mesh$cells$y))
  margins <- (box - c(range(places$x), range(places$y))) * c(-1, 1)
  whole <- prod(round((box[c(2, 4)] - box[c(1, 3)]) / mesh$spacing) + 1)
  max(if (isTRUE(whole == nrow(mesh$cells))) min(margins) else margins, 0) + cell_side(mesh) / 2
}

# The cell that holds each point, or NA.
cells_holding <- function(mesh, points) {
  side <- cell_side(mesh)
  if (is.na(mesh$spacing)) {
    nearest <- nearest_cells(points, mesh$cells)
    return(replace(nearest$cell, nearest$distance > side / sqrt(2), NA))
  }
  square <- function(at) {
    round((at$x - mesh$cells$x[1]) / mesh$spacing) +
      2^26 * round((at$y - mesh$cells$y[1]) / mesh$spacing)
  }
  match(square(points), square(mesh$cells))
}

# Each cell that `is_split` as `pieces` by `pieces` smaller ones.
split_mesh <- function(mesh, is_split, pieces) {
  steps <- cell_side(mesh) * ((seq_len(pieces) - 0.5) / pieces - 0.5)
  sizes <- rep_len(ifelse(is_split, pieces^2, 1), nrow(mesh$cells))
  source <- rep(seq_along(sizes), sizes)
  piece <- sequence(sizes) - 1
  is_piece <- sizes[source] > 1
  cells <- list(x = mesh$cells$x[source] + is_piece * steps[piece %% pieces + 1],
                y = mesh$cells$y[source] + is_piece * steps[piece %/% pieces + 1])
  list(cells = new_frame(cells), cell_area = mesh$cell_area / pieces^2,
       spacing = mesh$spacing / pieces, source = source, log_weight = 2 * log(pieces) * !is_piece)
}

# The mesh with rings of cells out to `reach`. If it `is_graded`, far cells are larger, so that a
# long tail costs few. `plan` gives the habitat, where that is known.
widened_mesh <- function(mesh, places, reach, is_graded, plan) {
  side <- cell_side(mesh)
  buffer <- mesh_buffer(mesh, places)
  ends <- c(max(buffer - side, 0), unique(pmin(1.5 * buffer * 2^(0:30), max(reach, 1.5 * buffer))))
  rings <- lapply(seq_len(length(ends) - 1), function(i) {
    growth <- if (is_graded && i > 1) 2^max(floor(log2(ends[i] / (8 * side))), 0) else 1
    ring <- mesh_ring(mesh, places, ends[i + 0:1], growth * side, buffer, plan)
    c(ring, list(log_weight = rep(2 * log(growth), length(ring$x))))
  })
  size <- nrow(mesh$cells)
  own <- c(mesh$cells[c("x", "y")], list(source = seq_len(size), log_weight = numeric(size)))
  all <- stack_columns(c(list(own), rings))
  c(list(cells = new_frame(all[c("x", "y")])), mesh[c("cell_area", "spacing")],
    all[c("source", "log_weight")])
}

# New cells between two `radii` from the places. Each copies the cell inward of it, at the rim of
# the buffer. Without a `plan`, habitat is taken to end wherever the mesh stops short of that rim.
mesh_ring <- function(mesh, places, radii, spacing, buffer, plan) {
  lattice <- lapply(c(x = "x", y = "y"), function(axis) {
    origin <- mesh$cells[[axis]][1]
    span <- (range(places[[axis]]) + c(-1, 1) * radii[2] - origin) / spacing
    origin + spacing * seq(floor(span[1]), ceiling(span[2]))
  })
  lattice$spacing <- spacing
  within <- function(radius) cells_near_points(lattice, places$x, places$y, radius)
  kept <- run_cells(within(radii[2]))
  kept <- habitat_cells(lattice, kept[!is_in_runs(kept, within(radii[1]))], plan)
  cells <- lattice_centres(lattice, kept)
  cells <- pick_rows(cells, which(is.na(cells_holding(mesh, cells))))
  nearest <- nearest_cells(cells, places)
  inward <- max(buffer - 1.5 * cell_side(mesh), 0) / pmax(nearest$distance, 1e-9)
  rim <- Map(function(to, from) from + (to - from) * inward, cells, pick_rows(places, nearest$cell))
  cells$source <- cells_holding(mesh, rim)
  apart <- which(is.na(cells$source))
  if (!is.null(plan)) {
    cells$source[apart] <- nearest_cells(pick_rows(rim, apart), mesh$cells)$cell
  }
  pick_rows(cells, which(!is.na(cells$source)))
}

# A trial has the core's `tables`, the `meshes` of its strata, and a conditional model's `density`.
own_trial <- function(model) {
  holder <- mesh_holder(model)
  meshes <- model_meshes(holder)
  list(tables = scr_tables(model), meshes = meshes[holder$strata$session],
       density = if (model$conditional) density_rows(holder, meshes))
}

# `meshes` come from split_mesh() or widened_mesh().
copied_trial <- function(model, meshes) {
  holder <- mesh_holder(model)
  by_stratum <- meshes[holder$strata$session]
  density <- density_rows(holder, model_meshes(holder))
  rows <- unlist(Map(function(rows, mesh) rows[pmin(mesh$source, length(rows))],
                     split(seq_along(density$stratum), density$stratum), by_stratum), FALSE, FALSE)
  density <- list(rows = take_design_rows(density$rows, rows), stratum = density$stratum[rows])
  density$rows$offset <- density$rows$offset +
    unlist(lapply(by_stratum, `[[`, "log_weight"), use.names = FALSE)
  tables <- with_mesh_tables(holder, scr_tables(model), meshes, density)
  if (!is.null(model$arguments$distance)) {
    tables$strata <- Map(function(own, mesh) {
      paths <- path_graph(new_frame(list(x = own$site_x, y = own$site_y)), mesh, "", NULL)
      replace(own, "distances", list(least_costs(paths)))
    }, tables$strata, by_stratum)
  }
  if (!is.null(model$open$habitat)) {
    tables$open$movement$habitat <- model$open$habitat[meshes[[1]]$source]
  }
  list(tables = tables, meshes = by_stratum, density = density)
}

# Paths and moves step between cells of one size.
may_mix_cells <- function(model) {
  is.null(model$arguments$distance) && !centres_move(model)
}

wider_trial <- function(model, reach, sigma) {
  meshes <- model_meshes(mesh_holder(model))
  habitats <- model$mesh$habitats
  is_graded <- may_mix_cells(model)
  copied_trial(model, Map(function(mesh, places, label) {
    most <- if (is_graded) Inf else max(2 * mesh_buffer(mesh, places), 4 * sigma)
    plan <- habitats[[match(label, names(habitats), nomatch = 1)]]
    widened_mesh(mesh, places, min(reach, most), is_graded, plan)
  }, meshes, surrounded_places(model), names(meshes)))
}

# Whether a finer mesh would learn more of the habitat or of the covariates.
has_finer_maps <- function(model) {
  recipe <- model$mesh$recipe
  mapped <- setdiff(names(model$mesh$sessions[[1]]$cells), c("x", "y"))
  used <- c(names(model$variables[[density_name(model)]]), model$arguments$drift,
            model$arguments$selection, "marking"[has_sightings(model$data)])
  "spacing" %in% recipe$left &&
    (any(lengths(recipe$plans) > 1) || any(used %in% mapped) ||
       "drop" %in% vapply(recipe$maps, `[[`, "", "fill"))
}

# For each cell, whether it is within `radius` of a place.
is_near_places <- function(mesh, places, radius) {
  spacing <- mesh$spacing
  if (is.na(spacing)) {
    return(nearest_cells(mesh$cells, places)$distance < radius)
  }
  steps <- lapply(mesh$cells[c("x", "y")], function(at) round((at - min(at)) / spacing))
  lattice <- Map(function(at, own) min(at) + spacing * 0:max(own), mesh$cells[c("x", "y")], steps)
  is_in_runs(1 + steps$x + steps$y * length(lattice$x),
             cells_near_points(c(lattice, spacing = spacing), places$x, places$y, radius))
}

# `sigmas` are the least and the largest.
finer_trial <- function(model, sigmas) {
  meshes <- model_meshes(mesh_holder(model))
  pieces <- if (centres_move(model)) 2 else
    min(max(ceiling(max(cell_sides(meshes)) / (0.6 * sigmas[1])), 2), 4)
  size <- recipe_size(model$mesh)
  finer <- if (has_finer_maps(model)) {
    resized_if_possible(model, replace(size, "spacing", size$spacing / pieces))
  }
  if (!is.null(finer)) {
    return(own_trial(finer))
  }
  copied_trial(model, Map(function(mesh, places) {
    # A long tail is smooth far from the detectors. A half-normal is quicker on one lattice.
    is_split <- if (may_mix_cells(model) && core_detection(model)$shape != "half-normal") {
      is_near_places(mesh, places, 5 * sigmas[2] + 2 * cell_side(mesh))
    }
    split_mesh(mesh, is_split %||% TRUE, pieces)
  }, meshes, surrounded_places(model)))
}
