#' Look at a model, or change it
#'
#' `print()` and `summary()` show the formulas and priors, `plot()` the mesh and detectors, and
#' `coef()` the names of the coefficients with their starting values. `update()` builds the model
#' again with some arguments changed.
#'
#' @param x,object A model, from [scr_model()] or [scr_open_model()].
#' @param ... For `update()`, arguments of that function to replace. For `plot()`, passed to
#'   [plot.gannet_scr_mesh()]. Otherwise it must be empty.
#' @return `summary()` returns a data frame with each coefficient's `term`, `parameter`, `link`,
#'   `start` and `prior`. `coef()` returns a named vector on the link scale, and `update()` a model.
#'   `print()` and `plot()` return `x`, invisibly.
#' @examples
#' path <- function(name) system.file("extdata", name, package = "gannet")
#' survey <- read_scr(path("simulated_captures.txt"), path("simulated_detectors.txt"), "proximity")
#' model <- scr_model(survey, scr_mesh(survey, buffer = 3000, spacing = 400))
#' summary(update(model, formulas = list(g0 ~ b)))
#' @export
summary.gannet_scr_model <- function(object, ...) {
  check_dots_unused(...)
  names <- lapply(object$designs, `[[`, "names")
  parameter <- rep(names(names), lengths(names))
  priors <- vapply(object$priors, format_prior, "")[names(object$start)]
  random <- sprintf("%s ~ dnorm(0, sd[%s])", names(object$start), object$spreads)
  new_frame(list(
    term = names(object$start), parameter = parameter, link = unname(scr_links[parameter]),
    start = unname(object$start), prior = unname(ifelse(is.na(object$spreads), priors, random))
  ))
}

#' @rdname summary.gannet_scr_model
#' @export
print.gannet_scr_model <- function(x, ...) {
  writeLines(c(scr_model_lines(x), "", scr_prior_lines(x)))
  invisible(x)
}

scr_model_lines <- function(model) {
  distance <- model$arguments$distance
  population <- population_heading(model)
  cells <- sum(vapply(population$meshes, function(mesh) nrow(mesh$cells), 0L))
  details <- c(
    population$details, paste(model$detectfn, "detection"),
    if (model$conditional) "conditional likelihood" else "full likelihood",
    if (!is.null(model$binomial_size)) paste("binomial size", model$binomial_size),
    if (has_negative_binomial(model)) "negative binomial counts", effect_details(model),
    if (has_call_rate(model)) paste(signif(mean_call_rate(model), 3), "calls of each animal"),
    if (has_selection(model)) paste("selection of", listed(model$arguments$selection)),
    if (detectors_respond(model) && takes_unseen_as_naive(model)) "unseen animals naive",
    if (!is.null(model$hcov)) paste("classes by", model$hcov),
    if (has_groups(model)) paste("groups by", paste(model$groups, collapse = " and ")),
    if (!is.null(distance)) paste(if (is.character(distance)) distance else "given", "distances")
  )
  c(
    paste(population$title, paste(details, collapse = ", ")),
    sprintf("%s in %s, \"%s\" detectors, %s",
            counted(animals_seen(model), counted_unit(model$data)),
            counted(length(model$data$sessions), "session"), model$data$detector,
            counted(cells, "cell")),
    if (has_marks(model$data)) {
      c(marks_lines(model$data, takes_fixes_naively(model)), overdispersion_line(model))
    },
    population$lines, scr_formulas_text(model)
  )
}

population_heading <- function(model) {
  UseMethod("population_heading")
}

#' @export
population_heading.gannet_scr_model <- function(model) {
  list(title = "Closed-population SCR:", meshes = model_meshes(model))
}

#' @export
population_heading.gannet_scr_open_model <- function(model) {
  list(
    title = "Open-population SCR:", meshes = model_meshes(model)[1],
    details = c(if (is_cjs(model)) "Cormack-Jolly-Seber" else "Jolly-Seber",
                if (centres_move(model)) paste("movement by", model$open$movement) else
                  "fixed centres"),
    lines = c(paste("Sessions:", listed(names(model$data$sessions), 12)),
              paste("Intervals:", listed(signif(model$open$intervals, 3), 12)))
  )
}

scr_formulas_text <- function(model) {
  paste(c(
    unlist(Map(formula_text, names(model$formulas), model$formulas)),
    sprintf("%s = %s", names(model$fixed), signif(as.numeric(model$fixed), 6))
  ), collapse = ", ")
}

scr_prior_lines <- function(model) {
  lines <- vapply(model$priors, function(prior) {
    unit <- switch(prior$name, D = , superD = paste0(counted_unit(model$data), "s per hectare"),
                   sigma = , w = , move.a = , range.field = "metres", NULL)
    notes <- c(unit, "link scale"[prior$link == "identity"], "default"[prior$is_default])
    comment <- if (length(notes) > 0) paste("  #", paste(notes, collapse = "; "))
    paste0("  ", format_prior(prior), comment)
  }, "")
  hidden <- length(lines) - 20
  c("Priors:", utils::head(lines, 20),
    if (hidden > 0) sprintf("  and %d more, which summary() of the model shows", hidden))
}

#' @rdname summary.gannet_scr_model
#' @export
plot.gannet_scr_model <- function(x, ...) {
  plot(x$mesh, ..., data = x$data)
  invisible(x)
}

#' @rdname summary.gannet_scr_model
#' @importFrom stats coef
#' @export
coef.gannet_scr_model <- function(object, ...) {
  check_dots_unused(...)
  object$start
}

#' @rdname summary.gannet_scr_model
#' @importFrom stats update
#' @export
update.gannet_scr_model <- function(object, ...) {
  call <- rlang::current_env()
  check_object(object, "gannet_scr_model", "scr_model")
  changes <- list(...)
  arguments <- c(object[c("data", "mesh")], object$arguments)
  if (model_detector(object)$holds_one) {
    arguments$closing_times <- has_closing_times(object)
  }
  optional <- c("negative_binomial", "naive_unseen", marks_arguments, effect_arguments)
  known <- union(names(arguments), if (is.null(object$open)) optional)
  arguments$naive_unseen <- if (is.null(object$open)) takes_unseen_as_naive(object)
  check_changes(changes, known, sub("^gannet_", "", class(object)[1]), scr_model_aliases, call)
  if (isTRUE(object$mesh$recipe$follows_survey) && inherits(changes$data, "gannet_scr_data")) {
    layout <- function(data) lapply(data$sessions, `[`, c("detectors", "vertices"))
    arguments["mesh"] <- list(if (identical(layout(changes$data), layout(object$data))) object$mesh)
  }
  if (any(c("field", "formulas") %in% names(changes))) {
    arguments$resolution <- NULL # it suited other effects
  }
  arguments[names(changes)] <- changes
  if ("formulas" %in% names(changes)) {
    arguments$formulas <- portable_formulas(changes$formulas, call)
  }
  if ("priors" %in% names(changes)) {
    arguments$priors <- parse_priors(changes$priors, call)
  }
  build_scr_model(class(object), arguments$data, arguments$mesh, arguments[-(1:2)], call)
}
