#' Look at a joint model, or change it
#'
#' `print()` describes the model, and `summary()` its species. `update()` builds it again with some
#' arguments changed. A dot in a new formula stands for the old one.
#'
#' A model keeps its `conventions` unless new ones are given. On a change from `"hmsc"` to
#' `"gannet"`, priors that have Hmsc's default values are dropped, as in [as_jsdm_model()].
#'
#' @param x,object A model, from [jsdm_model()] or [as_jsdm_model()].
#' @param ... For `update()`, arguments of [jsdm_model()] to replace. Otherwise it must be empty.
#' @return `summary()` returns a data frame with each `species`, its `family`, the rows in which it
#'   was `observed` and `present`, and its `mean`. `update()` returns a model, and `print()` returns
#'   `x`, invisibly.
#' @examples
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' counts <- survey[startsWith(names(survey), "sp")]
#' model <- jsdm_model(counts > 0, ~ climate + habitat, survey)
#' summary(model)
#' update(model, y = counts, formula = ~ . + offset(log(effort)), family = "poisson")
#' @export
summary.gannet_jsdm_model <- function(object, ...) {
  check_dots_unused(...)
  y <- species_responses(object)
  family <- given_families(object)
  present <- as.integer(colSums(y > rep(absent_values(object), each = nrow(y)), na.rm = TRUE))
  new_frame(list(
    species = colnames(y), family = family, observed = as.integer(colSums(!is.na(y))),
    present = replace(present, jsdm_property(family, "is_continuous"), NA),
    mean = unname(colMeans(y, na.rm = TRUE))
  ))
}

given_families <- function(model) {
  family <- unname(species_family(model))
  replace(family, jsdm_property(family, "has_visits"), "probit")
}

#' @rdname summary.gannet_jsdm_model
#' @export
print.gannet_jsdm_model <- function(x, ...) {
  check_is_jsdm_model(x)
  writeLines(jsdm_model_lines(x))
  invisible(x)
}

jsdm_model_lines <- function(model) {
  family <- given_families(model)
  families <- table(factor(family, unique(family)))
  gaps <- if (anyNA(model$y)) sum(colSums(is.na(model$y))[seq_along(family)]) else 0
  lines <- c(
    sprintf("Joint species distribution model of %s species in %s%s", with_commas(length(family)),
            counted(nrow(model$y), "row"),
            if (gaps > 0) paste(", with", counted(gaps, "missing cell")) else ""),
    paste("Family:", if (length(families) == 1) names(families) else
      listed(sprintf("%s (%d)", names(families), families))),
    paste0(formula_text("Covariates:", model$formula), ", and a given offset"[model$given_offset]),
    jsdm_term_lines(model),
    if (!is.null(model[["visits"]])) {
      formula_text(sprintf("Detection, on up to %d visits:", dim(model$visits$y)[3]),
                   model$visits$design$formula)
    },
    formula_text("Traits:", model$trait_formula)[!is.null(model$trait_data)],
    "Tree: related species may have similar niches"[!is.null(model$correlation)],
    "Conventions: Hmsc's model and default priors"[jsdm_conventions(model) == "hmsc"],
    unlist(Map(level_line, model$levels, names(model$levels)))
  )
  strwrap(lines, getOption("width"), exdent = 2)
}

#' @rdname summary.gannet_jsdm_model
#' @export
update.gannet_jsdm_model <- function(object, ...) {
  call <- rlang::current_env()
  check_is_jsdm_model(object)
  changes <- list(...)
  known <- setdiff(names(formals(jsdm_model)), "...")
  if (length(changes) > 0 && !nzchar(rlang::names2(changes)[1]) &&
        rlang::is_formula(changes[[1]])) {
    names(changes) <- replace(rlang::names2(changes), 1, "formula")
  }
  check_changes(changes, known, "jsdm_model", jsdm_model_aliases, call)
  changes <- with_updated_formulas(changes, object)
  arguments <- object$arguments
  if ("conventions" %in% names(changes)) {
    wanted <- check_choice(changes$conventions, c("gannet", "hmsc"), "conventions", call)
    if (wanted == "gannet" && jsdm_conventions(object) == "hmsc") {
      family <- stats::setNames(species_family(object), species_names(object))
      columns <- nrow(object$priors$v_scale)
      arguments <- without_hmsc_defaults(arguments, columns, family, object$levels, call)
    }
  }
  own <- seq_len(species_count(object))
  arguments[c("y", "tree")] <- list(object[["visits"]]$y %||% species_responses(object),
                                    object$correlation[own, own, drop = FALSE])
  arguments[superseded_arguments(changes[["y"]])] <- NULL
  arguments[names(changes)] <- changes
  new_jsdm_model(arguments, call)
}

# Those that a new `y` has no use for, or brings with it as spOccupancy's list.
superseded_arguments <- function(y) {
  if (length(dim(y)) == 2) {
    c("detection", "visit_covariates")
  } else if (is_occupancy_list(y)) {
    c("data"[!is.null(y[["occ.covs"]] %||% y[["coords"]])],
      "visit_covariates"[!is.null(y[["det.covs"]])])
  }
}

# A dot in a new formula stands for the old one.
with_updated_formulas <- function(changes, object) {
  formulas <- c("formula", "trait_formula", "detection", "axis_formula"[!is.null(object[["axes"]])])
  for (name in intersect(formulas, names(changes))) {
    new <- changes[[name]]
    old <- object[[name]] %||% object$arguments[[name]] %||% ~1
    if (rlang::is_formula(new, lhs = FALSE) && "." %in% all.vars(new)) {
      changes[[name]] <- stats::update(old, new)
      kept <- mget(unique(all.names(old)), environment(old), ifnotfound = list(NULL))
      environment(changes[[name]]) <- list2env(kept[lengths(kept) > 0], parent = environment(new))
    }
  }
  changes
}
