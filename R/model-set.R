#' Compare and average models
#'
#' Ranks maximum-likelihood fits by AIC, and averages their predictions by their weights.
#'
#' Models that are not yet fitted are fitted here. Since each was checked when it was built, a
#' mistake in a formula shows before any fitting starts.
#'
#' Fits can be compared only if they have the same detections and effort, the same kind of
#' likelihood, and the same `hcov` and `groups`. Anything else is refused. To compare a model with
#' `hcov` to one without a class effect, give both the same `hcov`.
#'
#' Averages are weighted means on the natural scale. Their standard errors include the differences
#' between the models (Burnham and Anderson's revised formula), and intervals are made on the log
#' scale, or the logit scale for chances. Averaging density or abundance needs one mesh.
#'
#' @param ... For `model_set()`, fits or models, or one list of them. Their names label the table.
#'   For `predict()` and `abundance()`, passed to the method for a single fit.
#' @param criterion `"AIC"`, or `"AICc"`, whose sample size is the number of animals seen.
#' @param object,fit,x A model set.
#' @param type `"density"`, `"detection"` or `"parameters"`.
#' @inheritParams predict.gannet_scr_fit
#' @return `model_set()` returns a named list of fits, of class `gannet_model_set`. `summary()`,
#'   `tidy()` and `AIC()` return its table, best first: the `model`, its `detectfn` and `formulas`,
#'   `df`, `logLik`, `AIC`, `AICc`, the criterion's `delta`, and the `weight`. `predict()` and
#'   `abundance()` return what they do for one fit.
#' @examples
#' survey <- read_scr(
#'   system.file("extdata", "simulated_captures.txt", package = "gannet"),
#'   system.file("extdata", "simulated_detectors.txt", package = "gannet"),
#'   detector = "proximity"
#' )
#' plain <- scr_model(survey, scr_mesh(survey, buffer = 3000, spacing = 400), detectfn = "HHN")
#' models <- model_set(plain, trend = update(plain, formulas = list(D ~ x)))
#' models
#' abundance(models)
#' @export
model_set <- function(..., criterion = "AIC") {
  call <- rlang::current_env()
  check_choice(criterion, c("AIC", "AICc"))
  members <- stats::setNames(list(...), argument_labels(rlang::enexprs(...)))
  if (length(members) == 1 && rlang::is_bare_list(members[[1]])) {
    members <- stats::setNames(members[[1]], argument_labels(members[[1]]))
  }
  if (length(members) == 0) {
    abort_input(c("There is nothing to compare.", i = "Give fits, or models from {.fn scr_model}."))
  }
  check_comparable(members, call, c("gannet_fit", "gannet_model"))
  fits <- lapply_with_progress(members, function(member) {
    if (inherits(member, "gannet_model")) fit(member, method = "ml") else member
  }, "Fitting models")
  structure(stats::setNames(fits, names(members)), class = "gannet_model_set", criterion = criterion)
}

argument_labels <- function(expressions) {
  labels <- rlang::names2(expressions)
  for (i in which(!nzchar(labels))) {
    labels[i] <- if (is.name(expressions[[i]])) as.character(expressions[[i]]) else paste("model", i)
  }
  make.unique(labels)
}

# What must be the same for two likelihoods to be those of the same observations. It does not depend
# on the order of sessions, animals or detectors.
likelihood_basis <- function(model) {
  sessions <- model$data$sessions[order(names(model$data$sessions), method = "radix")]
  records <- lapply(sessions, function(session) {
    captures <- session$captures
    ids <- list(session$animals$animal[captures$animal], session$detectors$detector[captures$detector])
    rows <- order(ids[[1]], captures$occasion, ids[[2]], method = "radix")
    effort <- session$effort[order(session$detectors$detector, method = "radix"), ]
    classes <- lapply(session$animals[c(model$hcov, sort(model$groups))], function(values) {
      as.character(values)[captures$animal]
    })
    list(data = c(pick_rows(c(ids, captures[c("occasion", "count", "lost")]), rows), list(c(effort))),
         classes = unname(pick_rows(classes, rows)))
  })
  counts <- count_model(model, "posterior")
  list(
    data = list(model$data$detector, lapply(records, `[[`, "data")),
    likelihood = if (counts == "relative" && length(sessions) == 1) "conditional" else counts,
    hcov = if (!is.null(model$hcov)) list(sort(model$classes), lapply(records, `[[`, "classes")),
    groups = if (length(model$groups) > 0) lapply(records, `[[`, "classes")
  )
}

check_comparable <- function(members, call, classes = "gannet_fit") {
  for (label in names(members)) {
    check_object(members[[label]], classes, "fit", label, call)
    if (inherits(members[[label]], "gannet_fit")) {
      check_is_ml(members[[label]], call)
    }
  }
  if (length(members) < 2) {
    return(invisible())
  }
  bases <- lapply(members, function(member) likelihood_basis(member[["model"]] %||% member))
  differences <- c(data = "their data (detections, effort or type of detector)", hcov = "`hcov`",
                   likelihood = "their likelihood (full, conditional or relative)", groups = "`groups`")
  for (label in names(members)[-1]) {
    differs <- !mapply(function(a, b) isTRUE(all.equal(a, b, tolerance = 1e-12)), bases[[1]], bases[[label]])
    if (any(differs)) {
      abort_plain(
        sprintf("%s and %s cannot be compared.", quoted(names(members)[1]), quoted(label)),
        x = sprintf("They differ in %s.", differences[[names(which(differs))[1]]]),
        i = "Build both on one survey, with the same `conditional`, `hcov` and `groups`.", call = call
      )
    }
  }
}

model_weights <- function(set, call = NULL) {
  criterion <- attr(set, "criterion")
  values <- vapply(set, if (criterion == "AIC") function(fit) stats::AIC(fit) else small_sample_aic, 0)
  if (anyNA(values)) {
    abort_input(c("There are too few animals for AICc.", i = "Use {.code criterion = \"AIC\"}."),
                call = call)
  }
  delta <- unname(values - min(values))
  list(delta = delta, weight = exp(-delta / 2) / sum(exp(-delta / 2)))
}

#' @rdname model_set
#' @export
summary.gannet_model_set <- function(object, ...) {
  check_dots_unused(...)
  rows <- stack_columns(lapply(object, function(fit) {
    c(list(detectfn = fit$model$detectfn, formulas = model_formulas_text(fit$model)),
      glance(fit)[c("df", "logLik", "AIC", "AICc")])
  }))
  table <- c(list(model = names(object)), rows, model_weights(object, rlang::current_env()))
  new_frame(pick_rows(table, order(table$delta)))
}

#' @rdname model_set
#' @export
tidy.gannet_model_set <- function(x, ...) {
  summary(x, ...)
}

#' @param k Not used.
#' @rdname model_set
#' @export
AIC.gannet_model_set <- function(object, ..., k) {
  if (!missing(k)) {
    abort_input(c("Argument {.arg k} is not used.", i = "Give {.arg criterion} to {.fn model_set}."))
  }
  summary(object, ...)
}

#' @export
print.gannet_model_set <- function(x, ...) {
  table <- summary(x)
  numbers <- c("df", "logLik", "AIC", "AICc", "delta", "weight")
  table[numbers] <- lapply(table[numbers], round, 2)
  writeLines(sprintf("%s, ranked by %s", counted(length(x), "model"), attr(x, "criterion")))
  print(table[names(table) != "formulas"], row.names = FALSE)
  doubtful <- names(x)[lengths(lapply(x, fit_problems)) > 0]
  writeLines(c("", sprintf("%s: %s", table$model, table$formulas),
               sprintf("! check_fit() finds a problem with %s.", doubtful)))
  invisible(x)
}

#' @rdname model_set
#' @export
abundance.gannet_model_set <- function(fit, ..., level = 0.95) {
  call <- rlang::current_env()
  check_level(level)
  check_one_mesh(fit, call)
  tables <- lapply(fit, abundance, ..., level = level)
  # A realised abundance cannot fall below the number certainly there, which bounds each interval.
  floors <- lapply(tables, function(table) {
    with(table, (lower * upper - estimate^2) / (lower + upper - 2 * estimate))
  })
  floor <- pmax(do.call(pmin, c(unname(floors), na.rm = TRUE)), 0, na.rm = TRUE)
  average_tables(tables, model_weights(fit, call)$weight, level, FALSE, floor)
}

check_one_mesh <- function(set, call) {
  cells <- lapply(set, function(fit) lapply(model_meshes(fit$model), function(m) m$cells[c("x", "y")]))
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
    designs <- fit$model$designs[setdiff(names(fit$model$designs), c("resistance", "D"[type != "parameters"]))]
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
    abort_input(c("These models share no parameter with one meaning.",
                  i = "Average {.code type = \"density\"} or {.code type = \"detection\"}."), call = call)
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
