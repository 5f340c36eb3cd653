# Predictions over a terra raster, read and written a band of rows at a time.

predict_raster <- function(fit, raster, offset, as_new, settings, output, filename, call) {
  need_package("terra", "to predict over a raster", call)
  model <- fit$model
  plan <- raster_plan(model, raster, as_new, output$trials %||% model$arguments$trials, call)
  check_raster_output(model, raster, offset, filename, call)
  inform_unlabelled(model, plan$layers, as_new)
  predictor <- new_jsdm_predictor(fit, plan$scored, replace(settings, "progress", FALSE), call)
  on.exit(release_krigers(predictor))
  request <- prediction_request(predictor, output$type, output$species, output$statistics,
                                output$level)
  names <- if (identical(output$statistics, "estimate")) request$names else
    c(outer(request$names, output$statistics, paste, sep = "_"))
  result <- terra::rast(raster, nlyrs = length(names))
  names(result) <- names
  inputs <- if (length(plan$layers) > 0) raster[[plan$layers]] else raster[[1]]
  predict_band <- function(rows) {
    band <- raster_band(model, inputs, offset, plan, rows)
    values <- matrix(NA_real_, length(band$complete), length(names))
    if (any(band$complete)) {
      sites <- new_sites(model, band$data, band$offset, as_new, call)
      sites$trials <- jsdm_predicted_trials(model, band$data, output, call)
      predictor$first_key <- (rows[1] - 1) * ncol(raster)
      values[band$complete, ] <- unlist(predict_sites(predictor, sites, list(request)), TRUE, FALSE)
    }
    values
  }
  bands <- row_chunks(nrow(raster), ncol(raster) * max(length(names), 40))
  write_bands(result, bands, predict_band, filename, settings$progress)
}

write_bands <- function(result, bands, predict_band, filename, progress) {
  bar <- progress_bar(if (progress) "Predicting")
  on.exit(bar$close())
  terra::writeStart(result, filename %||% "", progress = 0)
  finished <- FALSE
  on.exit(if (!finished) {
    # Half a map would pass for a whole one.
    suppressWarnings(try(terra::writeStop(result), silent = TRUE))
    unlink(filename, expand = FALSE)
  }, add = TRUE)
  for (rows in bands) {
    values <- predict_band(rows)
    terra::writeValues(result, values, rows[1], length(rows))
    if (progress && length(bands) > 1) bar$report(max(rows), nrow(result))
  }
  finished <- TRUE
  terra::writeStop(result)
}

# The `layers` to read, the `axes` that name the cells' centres, and the levels that are `scored`.
raster_plan <- function(model, raster, as_new, trials, call) {
  if (!terra::hasValues(raster)) {
    abort_input(c("{.arg newdata} is a raster without values.",
                  i = "Give it a layer that is missing outside the study area."), call = call)
  }
  levels <- stats::setNames(nm = as.character(names(model$levels)))
  axes <- lapply(model$levels, site_coordinate_columns)
  labels <- lapply(levels, site_label_column, model = model)
  times <- unlist(lapply(model$levels, function(level) level[["time"]]$column))
  wanted <- unique(c(model$design$variables, unlist(labels), unlist(axes), times,
                     if (is.character(trials)) trials))
  check_distinct_names(names(raster)[names(raster) %in% wanted], "The layers of `newdata`", call)
  layered <- vapply(axes, function(own) all(own %in% names(raster)), NA)
  centred <- levels[lengths(axes) == 2 & !layered]
  for (name in setdiff(centred, as_new)) {
    check_raster_overlaps(raster, model$levels[[name]], name, call)
  }
  scored <- vapply(levels, function(name) {
    model$levels[[name]]$method != "none" || any(labels[[name]] %in% names(raster))
  }, NA)
  list(layers = intersect(wanted, names(raster)), axes = lapply(axes[centred], raster_axes),
       scored = setdiff(levels[scored], as_new))
}

# A level's two coordinates, the horizontal first. That is their own order unless a name says not.
raster_axes <- function(axes) {
  vertical <- grepl("^y$|^y_|_y$|^(decimal)?_?lat|north", lower_case(axes))
  if (vertical[1] && !vertical[2]) rev(axes) else axes
}

# Where a level has no `crs`, this is all that can show a raster to be in another.
check_raster_overlaps <- function(raster, level, name, call) {
  if (!is.null(level$plane)) {
    return(invisible())
  }
  box <- matrix(as.vector(terra::ext(raster)), 2)
  axes <- site_coordinate_columns(level)
  if (lies_far(box, level$coords[, match(raster_axes(axes), axes)])) {
    warn_plain(
      sprintf("The raster lies far from every unit of the level %s.", quoted(name)),
      i = sprintf("Its axes are taken as %s. Project it to those if they differ.",
                  listed_names(raster_axes(axes)))
    )
  }
}

check_raster_output <- function(model, raster, offset, filename, call) {
  check_site_offset(model, offset, call)
  is_layer <- inherits(offset, "SpatRaster") && terra::nlyr(offset) == 1 &&
    terra::compareGeom(raster, offset, stopOnError = FALSE)
  if (!is.null(offset) && !is_number(offset) && !is_layer) {
    abort_input("For a raster, {.arg offset} must be one number or one layer on the same grid.",
                call = call)
  }
  if (!is.null(filename) && file.exists(check_string(filename, call = call))) {
    abort_plain(sprintf("The file %s exists.", quoted(filename)),
                i = "Remove it, or give another `filename`.", call = call)
  }
}

# Which cells of these rows are `complete`, and their `data` and `offset`.
raster_band <- function(model, inputs, offset, plan, rows) {
  read <- function(x) terra::values(x, dataframe = TRUE, row = rows[1], nrows = length(rows))
  data <- stats::setNames(read(inputs), names(inputs))
  centres <- list(rep(terra::xFromCol(inputs, seq_len(ncol(inputs))), length(rows)),
                  rep(terra::yFromRow(inputs, rows), each = ncol(inputs)))
  for (name in names(plan$axes)) {
    axes <- plan$axes[[name]]
    absent <- !axes %in% names(data)
    plane <- model$levels[[name]]$plane
    # As the level's own coordinates were given.
    places <- if (is.null(plane$crs) || !nzchar(terra::crs(inputs))) centres else
      Map(`/`, project_points(centres[[1]], centres[[2]], terra::crs(inputs), plane$from),
          plane$scales)
    data[axes[absent]] <- places[absent]
  }
  # A raster holds TRUE and FALSE as numbers.
  for (name in intersect(plan$layers, names(Filter(is.logical, model$data)))) {
    data[[name]] <- if (is.numeric(data[[name]])) data[[name]] != 0 else data[[name]]
  }
  offset <- if (inherits(offset, "SpatRaster")) read(offset)[[1]] else rep(offset, nrow(data))
  complete <- stats::complete.cases(data) & !is.na(offset %||% 0)
  # So that an error names the cell.
  cells <- sprintf("cell %.0f", (rows[1] - 1) * ncol(inputs) + which(complete))
  list(complete = complete, offset = offset[complete],
       data = structure(new_frame(pick_rows(data, complete)), row.names = cells))
}
