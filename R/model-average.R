# Averaging the abundances and predictions of a model set by its weights.

average_abundance <- function(set, region, level, call) {
  check_one_mesh(set, call)
  tables <- lapply(set, abundance_table, region, level, call)
  floor <- do.call(pmin, unname(lapply(tables, `[[`, "floor")))
  average_tables(tables, model_weights(set, call)$weight, level, FALSE, floor)
}

check_one_mesh <- function(set, call) {
  cells <- lapply(set, function(fit) {
    lapply(model_meshes(fit$model), function(mesh) mesh$cells[c("x", "y")])
  })
  for (label in names(set)[!vapply(cells, function(x) isTRUE(all.equal(x, cells[[1]])), NA)]) {
    abort_plain(
      sprintf("%s and %s have different meshes, so cannot be averaged.", quoted(names(set)[1]),
              quoted(label)),
      i = "Fit them on one mesh.", call = call
    )
  }
}

#' @rdname model_set
#' @export
predict.gannet_model_set <- function(object, type = "density", newdata = NULL, ..., level = 0.95,
                                     distances = NULL, format = "data.frame") {
  call <- rlang::current_env()
  check_choice(type, c("density", "detection", "parameters"))
  check_prediction(type, newdata, distances, format, call)
  weights <- model_weights(object, call)$weight
  if (type == "density") {
    check_one_mesh(object, call)
  } else {
    newdata <- newdata %||% shared_covariates(object, type)
  }
  if (type == "detection") {
    reach <- detection_ranges(object[[which.max(weights)]], 0.002)
    distances <- distances %||% seq(0, signif(max(reach), 2), length.out = 101)
  }
  tables <- lapply(object, stats::predict, type, newdata, ..., level = level, distances = distances)
  per <- attr(tables[[1]], "prediction")$per
  tables <- lapply(tables, as.data.frame)
  if (type != "density") {
    tables <- aligned_tables(tables, object, type, newdata, distances, call)
  }
  chances <- type == "detection" | (tables[[1]][["parameter"]] %||% "") %in% c("g0", "pmix")
  as_prediction(average_tables(tables, weights, level, chances), object[[1]]$model, type, newdata,
                per, format, call)
}

# Every combination of the rows at which the fits report, which each of them can predict for.
shared_covariates <- function(set, type) {
  frames <- unlist(lapply(unname(set), function(fit) {
    unused <- c("resistance", "D"[type != "parameters"])
    designs <- fit$model$designs[setdiff(names(fit$model$designs), unused)]
    lapply(designs, `[[`, "typical")
  }), recursive = FALSE)
  Reduce(function(a, b) {
    # Means differ slightly between models, so only factors are joined on.
    known <- intersect(names(a), names(b))
    if (all(names(b) %in% known)) a else if (ncol(a) == 0) b else
      unique(merge(a, b[setdiff(names(b), known[vapply(b[known], is.numeric, NA)])], sort = FALSE))
  }, frames)
}

# Gives all fits the same rows. A parameter is averaged only if it means the same in each.
aligned_tables <- function(tables, set, type, newdata, distances, call) {
  estimates <- c("estimate", "se", "lower", "upper")
  if (type == "detection") {
    where <- c(pick_rows(newdata, rep(seq_len(nrow(newdata)), each = length(distances))),
               list(distance = rep(distances, nrow(newdata))))
    return(lapply(tables, function(table) new_frame(c(where, table[estimates]))))
  }
  functions <- unique(vapply(set, function(fit) fit$model$detectfn, ""))
  shared <- Reduce(intersect, lapply(tables, `[[`, "parameter"))
  shared <- if (length(functions) > 1) intersect(shared, "D") else shared
  if (set[[1]]$model$conditional) {
    shared <- setdiff(shared, "D")
  }
  if (length(shared) == 0) {
    abort_input(c(
      "These models share no parameter with one meaning.",
      i = "Average {.code type = \"density\"} or {.code type = \"detection\"}."
    ), call = call)
  }
  where <- c(list(parameter = rep(shared, each = nrow(newdata))),
             pick_rows(newdata, rep(seq_len(nrow(newdata)), length(shared))))
  lapply(tables, function(table) new_frame(c(where, table[table$parameter %in% shared, estimates])))
}

average_tables <- function(tables, weights, level, chances, floor = 0) {
  column <- function(name) do.call(cbind, lapply(tables, `[[`, name))
  estimate <- drop(column("estimate") %*% weights)
  se <- sqrt(drop((column("se")^2 + (column("estimate") - estimate)^2) %*% weights))
  z <- stats::qnorm((1 + level) / 2)
  limit <- function(side) {
    excess <- pmax(estimate - floor, 1e-300)
    bounded <- pmin(pmax(estimate, 1e-300), 1 - 1e-15)
    ifelse(
      rep_len(chances, length(se)),
      stats::plogis(stats::qlogis(bounded) + side * z * se / (bounded * (1 - bounded))),
      floor + excess * exp(side * z * sqrt(log1p((se / excess)^2)))
    )
  }
  table <- tables[[1]]
  table[c("estimate", "se", "lower", "upper")] <- list(estimate, se, limit(-1), limit(1))
  table
}
