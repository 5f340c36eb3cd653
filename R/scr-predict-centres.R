# Where each animal that was seen has its activity centre.

centre_chances <- function(fit, call) {
  model <- fit$model
  points <- if (fit$method == "ml") rbind(fit$coefficients) else fit_points(fit, 200)
  # An animal's centre has a chance only in the cells within reach of one of its detections.
  area <- pi * max(detection_ranges(fit, 1e-12))^2 / 1e4
  cells <- vapply(model_meshes(model), function(mesh) {
    min(nrow(mesh$cells), area / mesh$cell_area)
  }, 0)
  check_memory(100 * max(cells) * animals_seen(model), "Locating every centre",
               "Use a coarser mesh.", call)
  specification <- scr_specification(model, fit$method)
  backend <- choose_backend("cpu", call = call)
  found <- call_core(cpp_scr_centres(specification, backend, points, report), "Locating centres",
                     call)
  animals <- core_animals(model)
  found <- found[order(animals$row[found[, 1]], found[, 2]), , drop = FALSE]
  tables <- scr_tables(model)
  sizes <- strata_lengths(tables, "cell_x")
  cell <- (cumsum(sizes) - sizes)[animal_strata(tables)[found[, 1]]] + found[, 2]
  new_frame(c(pick_rows(animals[c("session", "animal")], found[, 1]), list(
    x = strata_column(tables, "cell_x")[cell], y = strata_column(tables, "cell_y")[cell],
    chance = found[, 3]
  )))
}

centre_table <- function(map) {
  animal <- row_ids(map[c("session", "animal")])
  mean <- function(x) group_sums(x * map$chance, animal, max(animal, 0))
  centre <- lapply(map[c("x", "y")], function(x) mean(x) / mean(1))
  spread <- function(axis) sqrt(mean((map[[axis]] - centre[[axis]][animal])^2))
  likeliest <- order(animal, -map$chance)[first_rows(animal)]
  new_frame(c(
    pick_rows(map[c("session", "animal")], first_rows(animal)), centre,
    list(sd_x = spread("x"), sd_y = spread("y")),
    list(mode_x = map$x[likeliest], mode_y = map$y[likeliest])
  ))
}
