#' Predict density, detection and activity centres
#'
#' What a fit says about the map, the detectors and the animals, with intervals.
#'
#' | `type` | Gives | `newdata` |
#' |---|---|---|
#' | `"density"` | Density in each cell. | A mesh. By default the fitted one. |
#' | `"detection"` | The chance of detection by distance, for one unit of effort. | Covariates. |
#' | `"parameters"` | Each parameter on its natural scale. | Covariates. |
#' | `"centres"` | Each animal's activity centre: its mean, SDs and likeliest cell. | |
#' | `"centre_map"` | The chance that each animal's centre is in each cell. | |
#'
#' Covariates are a data frame with the variables of the formulas. By default there is a row for each
#' combination of factor levels, with other covariates at their means. `x` and `y` there are
#' standardised, as in formulas. For a search, `"detection"` is the rate of finds relative to its
#' peak.
#'
#' Density adds groups together. For a conditional fit it is derived, as in [abundance()]. A
#' posterior's maps use at most 1,000 of its draws, and its centres 200. Centres from maximum
#' likelihood take the coefficients as known.
#'
#' @param object A fit, from [fit()][fit.gannet_model].
#' @param type What to predict. See the table.
#' @param newdata Where to predict. See the table.
#' @param ... Must be empty.
#' @inheritParams summary.gannet_fit
#' @param distances For `"detection"`, the distances in metres. By default 101 from zero.
#' @param format For `"density"` and `"centres"`, a `"data.frame"` or `"sf"` points. Density may also
#'   be a `"terra"` raster, or a list of them by session.
#' @return By default a data frame, which has a [plot()][plot.gannet_prediction] method. Its columns
#'   say where, and then give the `estimate`, `se`, `lower` and `upper`. For `"centres"` they are
#'   `x`, `y`, `sd_x`, `sd_y`, `mode_x` and `mode_y`, and for `"centre_map"` the `chance`.
#' @examples
#' survey <- read_scr(
#'   system.file("extdata", "simulated_captures.txt", package = "gannet"),
#'   system.file("extdata", "simulated_detectors.txt", package = "gannet"),
#'   detector = "proximity"
#' )
#' mesh <- scr_mesh(survey, buffer = 3000, spacing = 400)
#' estimate <- fit(scr_model(survey, mesh, "HHN", list(D ~ x)), method = "ml")
#' plot(predict(estimate, type = "density", per = "100km2"))
#' predict(estimate, type = "parameters", newdata = data.frame(x = c(-1, 1)))
#' head(predict(estimate, type = "centres"))
#' @importFrom stats predict
#' @export
predict.gannet_scr_fit <- function(object, type = "density", newdata = NULL, ..., level = 0.95,
                                   per = "ha", distances = NULL, format = "data.frame") {
  check_dots_unused(..., .aliases = c(mesh = "newdata", mask = "newdata", alpha = "level"))
  call <- rlang::current_env()
  check_is_fit(object)
  check_prediction(type, newdata, distances, format, call)
  check_level(level)
  hectares <- hectares_per(per, call)
  table <- switch(type,
    density = density_map(object, newdata, level, hectares, call),
    detection = detection_table(object, newdata, distances, level, call),
    parameters = parameter_table(object, newdata, level, hectares, call),
    centres = centre_table(centre_chances(object, call)),
    centre_map = centre_chances(object, call)
  )
  as_prediction(table, object$model, type, newdata, per, format, call)
}

check_prediction <- function(type, newdata, distances, format, call) {
  check_choice(type, c("density", "detection", "parameters", "centres", "centre_map"), call = call)
  check_choice(format, c("data.frame", "sf"[type %in% c("density", "centres", "centre_map")],
                         "terra"[type == "density"]), call = call)
  unused <- c("newdata"[!is.null(newdata) && startsWith(type, "centre")],
              "distances"[!is.null(distances) && type != "detection"])
  for (arg in unused) {
    abort_input(c("Argument {.arg {arg}} is not used for {.val {type}}.", i = "Remove it."),
                call = call)
  }
}

hectares_per <- function(per, call) {
  check_string(per, call = call)
  parts <- regmatches(per, regexec("^ *([0-9]*[.]?[0-9]+)? *(ha|km\\^?2|m\\^?2) *$", per))[[1]]
  multiple <- if (identical(parts[2], "")) 1 else as.numeric(parts[2])
  if (!isTRUE(multiple > 0)) {
    abort_input(c(
      "{.arg per} must be an area, not {describe_value(per)}.",
      i = "Give \"ha\", \"km2\" or \"m2\", or a multiple such as \"100km2\"."
    ), call = call)
  }
  multiple * c(h = 1, k = 100, m = 1e-4)[[substr(parts[3], 1, 1)]]
}

per_label <- function(per) {
  paste("animals per", trimws(sub("([0-9]) *([a-z])", "\\1 \\2", per)))
}

parameters_caption <- function(per) {
  sprintf("Parameters (D in %s, distances in metres)", per_label(per))
}

in_units <- function(estimates, hectares) {
  lapply(estimates, function(x) unname(x) * hectares)
}

# What a conditional fit adds to log relative density, by stratum and point, and the relative
# `variance` that the count adds.
derived_levels <- function(fit, points, call) {
  model <- fit$model
  population <- mesh_population(fit, points, call)
  expected <- population$expected
  if (fit$method == "posterior") {
    expected <- expected * with_seed(fit$seed, count_factors(fit, nrow(points)))
  }
  meshes <- model_meshes(model)
  relative <- relative_totals(density_rows(model, meshes), points, meshes[model$strata$session])
  squares <- group_sums(population$stands_for[1, ]^2, animal_strata(model), nrow(model$strata))
  list(log_level = log(t(expected) / relative), variance = squares / pmax(expected[1, ], 1e-300)^2)
}

# Density summed over each stratum's mesh: strata by points.
relative_totals <- function(density, points, meshes) {
  do.call(rbind, Map(function(rows, mesh) {
    sums <- lapply(row_chunks(length(rows), nrow(points)), function(chunk) {
      colSums(exp(linear_predictor(take_design_rows(density$rows, rows[chunk]), points)))
    })
    Reduce(`+`, sums) / length(rows) * nrow(mesh$cells) * mesh$cell_area
  }, split(seq_along(density$stratum), density$stratum), meshes))
}

# Density at each of `rows` of the design. Its columns are the strata to add together.
summarise_density <- function(fit, points, density, rows, levels, level) {
  strata <- density$stratum[rows[1, ]]
  values <- Reduce(`+`, lapply(seq_len(ncol(rows)), function(j) {
    own <- linear_predictor(take_design_rows(density$rows, rows[, j]), points)
    exp(if (is.null(levels)) own else sweep(own, 2, levels$log_level[strata[j], ], "+"))
  }))
  if (is.null(levels)) summarise_points(fit, log(values), "log", level) else
    summarise_points(fit, values, "count", level, values[, 1]^2 * levels$variance[strata])
}

density_map <- function(fit, newdata, level, hectares, call) {
  model <- fit$model
  meshes <- density_meshes(model, newdata, call)
  points <- fit_points(fit, 1000)
  density <- density_rows(model, meshes, call)
  levels <- if (model$conditional) derived_levels(fit, points, call)
  by_stratum <- split(seq_along(density$stratum), density$stratum)
  bind_sessions(Map(function(mesh, session) {
    rows <- do.call(cbind, by_stratum[model$strata$session == session])
    own <- take_design_rows(density$rows, rows[, 1])
    ids <- row_ids(c(matrix_columns(own$matrix), list(own$offset)))
    rows <- rows[first_rows(ids), , drop = FALSE]
    estimates <- stack_columns(lapply_with_progress(row_chunks(nrow(rows), nrow(points)), function(i) {
      summarise_density(fit, points, density, rows[i, , drop = FALSE], levels, level)
    }, "Mapping density"))
    c(mesh$cells[c("x", "y")],
      pick_rows(in_units(estimates, hectares), rep_len(ids, nrow(mesh$cells))))
  }, meshes, seq_along(meshes)))
}

density_meshes <- function(model, newdata, call) {
  if (is.null(newdata)) {
    return(model_meshes(model))
  }
  check_object(newdata, "gannet_scr_mesh", c("scr_mesh", "as_scr_mesh"), call = call)
  prediction_meshes(model, newdata, "newdata", call)
}

# `newdata` with the variables in `typical`, each of the type that it was fitted with.
checked_newdata <- function(newdata, typical, call) {
  if (is.null(newdata)) {
    return(typical)
  }
  absent <- setdiff(names(typical), names(newdata))
  if (!is.data.frame(newdata) || nrow(newdata) == 0 || length(absent) > 0) {
    abort_plain(
      if (is.data.frame(newdata) && length(absent) > 0) sprintf("`newdata` lacks %s.", listed(absent))
      else "`newdata` must be a data frame with at least one row.",
      i = sprintf("Give it a column for each variable in the formulas: %s.", listed(names(typical))),
      call = call
    )
  }
  new_frame(lapply(stats::setNames(nm = names(typical)), function(name) {
    values <- newdata[[name]]
    known <- levels(typical[[name]])
    values <- if (is.null(known)) values else factor(as_labels(values), known)
    bad <- which(is_unusable(values))
    if (length(bad) > 0) {
      abort_plain(
        sprintf("In row %s of `newdata`, %s is missing or unknown.", listed(bad), name),
        i = if (is.null(known)) "Fill it in." else sprintf("Give one of %s.", listed(quoted(known))),
        call = call
      )
    }
    values
  }), nrow(newdata))
}

reported_parameters <- function(fit, level, per, call) {
  parameter_table(fit, NULL, level, hectares_per(per, call), call)
}

parameter_table <- function(fit, newdata, level, hectares, call) {
  model <- fit$model
  points <- fit_points(fit)
  parameters <- setdiff(names(model$designs), c("resistance", "D"[model$conditional]))
  tables <- lapply(stats::setNames(nm = parameters), function(parameter) {
    frame <- checked_newdata(newdata, model$designs[[parameter]]$typical, call)
    values <- if (parameter == "pmix") mixture_logits(model, frame, points, call) else
      linear_predictor(parameter_rows(model, parameter, frame, call), points)
    estimates <- summarise_points(fit, values, scr_links[[parameter]], level)
    list(frame = frame, estimates = in_units(estimates, if (parameter == "D") hectares else 1))
  })
  if (model$conditional) {
    tables <- c(list(D = derived_density(fit, level, hectares)), tables)
  }
  sizes <- vapply(tables, function(table) nrow(table$frame), 0L)
  variables <- unlist(lapply(unname(tables), function(table) as.list(table$frame)), FALSE)
  variables <- variables[!duplicated(names(variables))]
  new_frame(c(
    list(parameter = rep(names(tables), sizes)),
    stack_columns(Map(function(table, size) {
      c(utils::modifyList(pick_rows(variables, rep(NA_integer_, size)), as.list(table$frame)),
        table$estimates)
    }, tables, sizes))
  ))
}

# The logit of each row's class share.
mixture_logits <- function(model, frame, points, call) {
  odds <- lapply(seq_along(model$classes), function(class) {
    frame[[model$mixture]][] <- model$classes[class]
    exp(linear_predictor(parameter_rows(model, "pmix", frame, call), points) * (class > 1))
  })
  own <- Reduce(`+`, Map(function(x, class) x * (frame[[model$mixture]] == class), odds, model$classes))
  log(own) - log(Reduce(`+`, odds) - own)
}

# A conditional fit's mean density in each session.
derived_density <- function(fit, level, hectares) {
  table <- abundance(fit, level = level)
  table <- table[table$type == "expected", ]
  list(
    frame = if (nrow(table) > 1) table["session"] else new_frame(list(), 1),
    estimates = in_units(table[c("estimate", "se", "lower", "upper")],
                         hectares / unname(mesh_areas(model_meshes(fit$model))))
  )
}

# A matrix of intercept, sigma and shape, for each row of `frame` at each point in turn.
detection_predictors <- function(model, frame, points, call = NULL) {
  columns <- lapply(detection_parameters(model), function(parameter) {
    c(linear_predictor(parameter_rows(model, parameter, frame, call), points))
  })
  do.call(cbind, c(columns, 0)[1:3])
}

detection_table <- function(fit, newdata, distances, level, call) {
  model <- fit$model
  frame <- checked_newdata(newdata, model$typical_detection, call)
  points <- fit_points(fit, 1000)
  predictors <- detection_predictors(model, frame, points, call)
  detection <- core_detection(model)
  searched <- detection$search != "none"
  if (searched) {
    detection$search <- "none"
    predictors[, 1] <- 0
  }
  distances <- distances %||% seq(0, signif(max(detection_ranges(fit, 0.002)), 2), length.out = 101)
  if (!is.numeric(distances) || length(distances) == 0 || !all(is.finite(distances) & distances >= 0)) {
    abort_input("{.arg distances} must be metres, with none missing or negative.", call = call)
  }
  estimates <- lapply(seq_len(nrow(frame)), function(i) {
    sets <- rep(seq_len(nrow(points)), each = length(distances))
    own <- predictors[seq(i, nrow(predictors), by = nrow(frame)), , drop = FALSE]
    hazards <- call_core(cpp_scr_hazards(detection, own, sets, rep(distances, nrow(points))))
    chances <- if (searched) hazards else -expm1(-hazards)
    logits <- stats::qlogis(pmin(pmax(chances, 1e-300), 1 - 1e-15))
    summarise_points(fit, matrix(logits, length(distances)), "logit", level)
  })
  new_frame(c(
    pick_rows(frame, rep(seq_len(nrow(frame)), each = length(distances))),
    list(distance = rep(distances, nrow(frame))), stack_columns(estimates)
  ))
}

# For each parameter set, the distance at which the fitted shape has fallen to `share` of its peak.
detection_ranges <- function(fit, share) {
  model <- fit$model
  point <- rbind(stats::coef(fit))
  shapes <- vapply(model$parts$sets[2:3], function(rows) c(linear_predictor(rows, point)),
                   model$parts$sets[[1]]$offset)
  shapes <- unique(cbind(0, matrix(shapes, ncol = 2)))
  detection <- list(shape = core_detection(model)$shape, is_probability = FALSE, search = "none")
  low <- if (detection$shape == "annular normal") exp(shapes[, 3]) else exp(shapes[, 2]) / 1000
  high <- pmin(call_core(cpp_scr_reaches(detection, shapes, share)), 1e6 * exp(shapes[, 2]))
  for (step in 1:30) {
    middle <- sqrt(low * high)
    beyond <- call_core(cpp_scr_hazards(detection, shapes, seq_along(middle), middle)) < share
    high[beyond] <- middle[beyond]
    low[!beyond] <- middle[!beyond]
  }
  high
}

centre_chances <- function(fit, call) {
  model <- fit$model
  points <- if (fit$method == "ml") rbind(fit$coefficients) else fit_points(fit, 200)
  found <- call_core(
    cpp_scr_centres(scr_specification(model, fit$method), choose_backend("cpu")$threads, points, report),
    "Locating centres", call
  )
  animal <- animal_rows(model)[found[, 1]]
  rows <- order(animal, found[, 2])
  stratum <- animal_strata(model)[found[rows, 1]]
  sizes <- lengths(lapply(model$parts$strata, `[[`, "cell_x"))
  cell <- (cumsum(sizes) - sizes)[stratum] + found[rows, 2]
  pooled <- function(name) unlist(lapply(model$parts$strata, `[[`, name))[cell]
  animals <- as.data.frame(model$data, what = "animals")[c("session", "animal")]
  new_frame(c(pick_rows(animals, animal[rows]),
              list(x = pooled("cell_x"), y = pooled("cell_y"), chance = found[rows, 3])))
}

centre_table <- function(map) {
  animal <- row_ids(map[c("session", "animal")])
  mean <- function(x) group_sums(x * map$chance, animal, max(animal, 0))
  centre <- lapply(map[c("x", "y")], function(x) mean(x) / mean(1))
  spread <- function(axis) sqrt(mean((map[[axis]] - centre[[axis]][animal])^2))
  likeliest <- order(animal, -map$chance)[first_rows(animal)]
  new_frame(c(
    pick_rows(map[c("session", "animal")], first_rows(animal)), centre,
    list(sd_x = spread("x"), sd_y = spread("y"), mode_x = map$x[likeliest], mode_y = map$y[likeliest])
  ))
}
