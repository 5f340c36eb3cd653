#' Compare and average models
#'
#' Ranks maximum-likelihood fits by AIC, and averages their predictions by their weights.
#'
#' Models that are not yet fitted are fitted here, on any [workers][gannet_workers]. Since each was
#' checked when it was built, a mistake in a formula shows before any fitting starts. Models
#' whose mesh was left to the fit end on one mesh, the widest and finest that any of them needed.
#'
#' Fits can be compared only if they have the same records and effort, the same kind of
#' likelihood, and the same `hcov` and `groups`. Anything else is refused. To compare a model with
#' `hcov` to one without a class effect, give both the same `hcov`. Closed, Jolly-Seber and
#' Cormack-Jolly-Seber models describe different things, and cannot be mixed. Open models may differ
#' in their `recruitment` and `movement`, but must link the same animals across sessions.
#'
#' Averages are weighted means on the natural scale. Their standard errors include the differences
#' between the models (Burnham and Anderson's revised formula), and intervals are made on the scale
#' that a single fit uses. Averaging density or abundance needs one mesh. Of the
#' parameters, those of detection are left out if `detectfn` or `distance` differ, and those of
#' movement if its kind does. Averaging open models needs the same `intervals`. Their
#' `"demography"` is averaged whichever `recruitment` each has.
#'
#' @param ... For `model_set()`, fits or models, or one list of them. Their names label the table.
#'   Otherwise it must be empty.
#' @param criterion `"AIC"`, or `"AICc"`, whose sample size is the number of animals seen.
#' @param object,x A model set.
#' @param type `"density"`, `"detection"`, `"parameters"`, or for open models `"demography"`.
#' @inheritParams predict.gannet_scr_fit
#' @return `model_set()` returns a named list of fits, of class `gannet_model_set`. `summary()`,
#'   `tidy()` and `AIC()` return its table, best first: the `model`, its `detectfn`, an open one's
#'   `movement`, its `formulas`, `df`, `logLik`, `AIC`, `AICc`, the criterion's `delta`, and the
#'   `weight`. `predict()` and [abundance()] return what they do for one fit.
#' @examples
#' path <- function(name) system.file("extdata", name, package = "gannet")
#' survey <- read_scr(path("simulated_captures.txt"), path("simulated_detectors.txt"), "proximity")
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
  calls_again <- function(member) has_call_rate(member[["model"]] %||% member)
  for (label in names(Filter(calls_again, members))) {
    abort_plain(sprintf("%s allows for repeated calls, so it has no AIC.", quoted(label)),
                i = "Choose among models without `call_rate`, and give it to the best.",
                call = call)
  }
  for (label in names(Filter(function(member) !is.null(member[["grouping"]]), members))) {
    abort_plain(sprintf("%s allows for groups, so it has no AIC.", quoted(label)),
                i = "Compare the `QAIC` that `glance()` gives for fits with one `factor`.",
                call = call)
  }
  fits <- members
  unfitted <- vapply(members, inherits, NA, "gannet_model")
  work <- scr_total_work(lapply(members[unfitted], scr_fit_work, "ml"))
  backend <- choose_backend("auto", work = work)
  fits[unfitted] <- map_on_workers(members[unfitted], fit_by_likelihood, call = call,
                                   backend = backend, label = "Fitting models")
  fits <- on_common_meshes(on_common_overdispersion(fits, backend, call), backend, call)
  structure(fits, names = names(members), class = "gannet_model_set", criterion = criterion)
}

fit_by_likelihood <- function(model, backend, ...) {
  with_cpu_fallback(backend, function(backend) {
    fit(model, method = "ml", backend = backend$name, threads = backend$threads, ...)
  })
}

# What must be the same for two likelihoods to be those of the same observations. It does not depend
# on the order of sessions, animals or detectors.
likelihood_basis <- function(model) {
  sessions <- model$data$sessions[order(names(model$data$sessions), method = "radix")]
  records <- lapply(sessions, function(session) {
    captures <- session$captures
    ids <- list(session$animals$animal[captures$animal],
                session$detectors$detector[captures$detector])
    finds <- as.list(captures)[intersect(c("x", "y", "signal"), names(captures))]
    rows <- do.call(order, c(ids, list(captures$occasion), unname(finds), method = "radix"))
    effort <- session$effort[order(session$detectors$detector, method = "radix"), ]
    classes <- lapply(session$animals[c(model$hcov, sort(model$groups))], function(values) {
      as.character(values)[captures$animal]
    })
    detections <- pick_rows(c(ids, captures[c("occasion", "count", "lost")], finds), rows)
    list(data = c(detections, list(c(effort))),
         classes = unname(pick_rows(classes, rows)))
  })
  counts <- count_model(model, "posterior")
  list(
    data = c(list(model$data$detector, lapply(records, `[[`, "data")), closing_basis(model),
             marks_basis(model), model$data$threshold),
    population = population_traits(model)$kind,
    likelihood = if (counts == "relative" && length(sessions) == 1) "conditional" else counts,
    hcov = if (!is.null(model$hcov)) list(sort(model$classes), lapply(records, `[[`, "classes")),
    groups = if (has_groups(model)) lapply(records, `[[`, "classes")
  )
}

check_comparable <- function(members, call, classes = "gannet_fit") {
  for (label in names(members)) {
    check_object(members[[label]], classes, "fit", label, call)
    if (inherits(members[[label]], c("gannet_ssm_model", "gannet_ssm_fit"))) {
      refuse_ssm_comparison(sprintf("%s is state-space, and so has no AIC.", quoted(label)), call)
    }
    if (inherits(members[[label]], c("gannet_jsdm_model", "gannet_jsdm_fit"))) {
      refuse_jsdm_comparison(sprintf("%s is a joint model, with no AIC.", quoted(label)), call)
    }
    if (inherits(members[[label]], "gannet_fit")) {
      check_is_ml(members[[label]], call)
    }
  }
  if (length(members) < 2) {
    return(invisible())
  }
  bases <- lapply(members, function(member) likelihood_basis(member[["model"]] %||% member))
  differences <- c(
    data = "their data (detections, effort, type of detector, fixes or sightings)",
    hcov = "`hcov`",
    population = "their kind (closed, Jolly-Seber or Cormack-Jolly-Seber)",
    likelihood = "their likelihood (full, conditional or relative)", groups = "`groups`"
  )
  alike <- function(a, b) isTRUE(all.equal(a, b, tolerance = 1e-12))
  for (label in names(members)[-1]) {
    differs <- !mapply(alike, bases[[1]], bases[[label]])
    if (any(differs)) {
      abort_plain(
        sprintf("%s and %s cannot be compared.", quoted(names(members)[1]), quoted(label)),
        x = sprintf("They differ in %s.", differences[[names(which(differs))[1]]]),
        i = "Build one kind of model on one survey, with one `conditional`, `hcov` and `groups`.",
        call = call
      )
    }
  }
}

model_weights <- function(set, call = NULL) {
  criterion <- attr(set, "criterion")
  values <- vapply(set, switch(criterion, AIC = AIC.gannet_scr_fit, AICc = small_sample_aic), 0)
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
    c(list(detectfn = fit$model$detectfn), fit$model$open["movement"],
      list(formulas = scr_formulas_text(fit$model)),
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
    abort_input(c("Argument {.arg k} is not used.",
                  i = "Give {.arg criterion} to {.fn model_set}."))
  }
  summary(object, ...)
}

#' @export
`[.gannet_model_set` <- function(x, i) {
  model_set(unclass(x)[i], criterion = attr(x, "criterion"))
}

#' @export
print.gannet_model_set <- function(x, ...) {
  table <- summary(x)
  numbers <- c("df", "logLik", "AIC", "AICc", "delta", "weight")
  table[numbers] <- lapply(table[numbers], round, 2)
  writeLines(sprintf("%s, ranked by %s", counted(length(x), "model"), attr(x, "criterion")))
  print(table[names(table) != "formulas"], row.names = FALSE)
  doubtful <- names(x)[lengths(lapply(x, scr_problems)) > 0]
  writeLines(c("", sprintf("%s: %s", table$model, table$formulas),
               sprintf("! check_fit() finds a problem with %s.", doubtful)))
  invisible(x)
}
