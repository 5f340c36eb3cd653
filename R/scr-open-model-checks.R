# The settings that scr_open_model() refuses.

checked_open_settings <- function(data, meshes, arguments, call) {
  check_choice(arguments$type, c("JS", "CJS"), "type", call)
  recruitment <- arguments$recruitment %||% "f"
  check_choice(recruitment, c("b", "f", "lambda"), "recruitment", call)
  if (!is.null(arguments$distance)) {
    check_choice(arguments$distance, "least-cost", "distance", call)
  }
  if (length(data$sessions) < 2) {
    abort_input(c(
      "{.arg data} has a single session, and an open model needs two or more primary periods.",
      i = "Mark each capture's primary in a {.field session} column, or use {.fn scr_model}."
    ), call = call)
  }
  if (!detector_type(data$detector)$in_open_models) {
    abort_input(c(
      "An open model cannot take {.val {data$detector}} detectors.",
      i = "It takes traps, and proximity and count detectors. Divide searched ground into cells."
    ), call = call)
  }
  if (!all(vapply(meshes, identical, NA, meshes[[1]]))) {
    abort_input(c(
      "{.arg mesh} differs between sessions, and an open population lives on one mesh.",
      i = "Make it with {.code scr_mesh(pooled = TRUE)}."
    ), call = call)
  }
  check_losses_final(data, call)
  intervals <- checked_intervals(arguments$intervals %||% data$intervals, names(data$sessions),
                                 call)
  # Survival for a unit much longer than the intervals is too near zero to compute with.
  if (mean(intervals) < 0.015) {
    abort_plain(
      sprintf("The intervals average only %s of the unit of time.", signif(mean(intervals), 2)),
      i = "Give `intervals` in a shorter unit, such as days or weeks.", call = call
    )
  }
  checked_record(c(
    list(intervals = intervals, times = cumsum(c(0, intervals)),
         recruitment = if (arguments$type == "CJS") "none" else recruitment),
    checked_movement(arguments, meshes[[1]], call)
  ), open_setting_fields)
}

check_losses_final <- function(data, call) {
  gone <- character()
  for (label in names(data$sessions)) {
    session <- data$sessions[[label]]
    again <- intersect(session$animals$animal, gone)
    if (length(again) > 0) {
      abort_plain(
        sprintf("Animal %s was not released, but is seen again in session %s.",
                listed(quoted(again)), quoted(label)),
        i = "Correct the loss or the id. An id must name the same animal in every session.",
        call = call
      )
    }
    gone <- c(gone, session$animals$animal[session$captures$animal[session$captures$lost]])
  }
}

checked_movement <- function(arguments, mesh, call) {
  movement <- check_choice(arguments$movement, c("static", "BVN", "BVE", "BVT", "diffusion"),
                           "movement", call)
  side <- cell_side(mesh)
  unused <- c(movement_radius = !startsWith(movement, "BV"), drift = movement != "diffusion")
  for (arg in names(which(unused & lengths(arguments[names(unused)]) > 0))) {
    abort_input(c("{.arg {arg}} is not used with {.code movement = \"{movement}\"}.",
                  i = "Remove it, or change {.arg movement}."), call = call)
  }
  if (movement == "diffusion" && is.na(mesh$spacing)) {
    abort_input(c("Diffusion needs a square lattice, and {.arg mesh} is not one.",
                  i = "Make it with {.fn scr_mesh}, or use a kernel."), call = call)
  }
  radius <- in_metres(arguments$movement_radius, "movement_radius", call) %||% (30.5 * side)
  check_positive(radius, "movement_radius", call)
  if (radius < side) {
    abort_input(c("{.arg movement_radius} is {radius} m, so no animal could leave its cell.",
                  i = "Give it in metres. A cell is {signif(side, 3)} m wide."), call = call)
  }
  habitat <- if (!is.null(arguments$drift)) {
    name <- check_string(arguments$drift, "drift", call)
    values <- mesh$cells[-(1:2)][[name]]
    if (!is.numeric(values) || length(unique(values)) < 2) {
      abort_plain(
        sprintf("`drift` names %s, which is not a mesh covariate of varying numbers.",
                quoted(name)),
        i = did_you_mean(name, setdiff(names(mesh$cells)[-(1:2)], name)),
        i = "Add it with `scr_mesh(covariates = )`.", call = call
      )
    }
    as.numeric(cell_column(name, mesh$cells, mesh$mean_sd, NULL, call))
  }
  list(movement = movement, radius = radius, habitat = habitat)
}
