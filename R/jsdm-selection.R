# Variable selection in a joint model. A selection has the `columns` of `x` that it switches, the
# `groups` of species that share a switch, and their `chances`, or none if one is learned.

# NULL without any. `model` has its design and axes.
jsdm_selections <- function(select, model, call) {
  if (length(select) == 0) {
    return(NULL)
  }
  if (rlang::is_formula(select, lhs = FALSE)) {
    own <- model$design$assign[own_columns(model)]
    terms <- model$design$term_labels[unique(own)]
    every <- str2lang(sprintf("(%s)", paste(c(1, terms), collapse = " + ")))
    select[[2]] <- do.call(substitute, list(select[[2]], list(. = every)))
    select <- lapply(formula_terms(select), function(term) list(covariates = term))
  }
  if (length(select) == 0 || !is.list(select) || !all(vapply(select, is.list, NA))) {
    abort_input(c("{.arg select} must be a formula of some terms, or a list of selections.",
                  i = "Write {.code ~ a + b}, or {.code ~ .} for every term of {.arg formula}."),
                call = call)
  }
  selections <- lapply(unname(select), function(given) {
    check_named_list(given, c("covariates", "groups", "chance"), "select", call)
    c(list(columns = selected_columns(given[["covariates"]], model, call)),
      selection_groups(given[["groups"]], given[["chance"]], model, call))
  })
  selections <- Filter(function(selection) length(selection$groups) > 0, selections)
  if (length(selections) > 0) selections
}

selected_columns <- function(covariates, model, call) {
  design <- model$design
  own <- own_columns(model)
  allowed <- own[design$assign[own] > 0]
  found <- lapply(covariates, function(name) {
    if (!rlang::is_string(name)) {
      return(if (is_number(name) && name %in% seq_along(own)) own[name])
    }
    if (name %in% colnames(model$x)) match(name, colnames(model$x)) else
      which(columns_of_terms(design, tryCatch(term_keys(name), error = function(error) NULL)))
  })
  wrong <- !vapply(found, function(columns) length(columns) > 0 && all(columns %in% allowed), NA)
  if (length(found) == 0 || any(wrong)) {
    abort_plain(
      sprintf("`select` must name covariates of `formula`%s.",
              if (any(wrong)) paste(", and has", listed_names(paste(covariates[wrong]))) else ""),
      i = "The intercept and the terms of `axis_formula` cannot be selected.", call = call
    )
  }
  sort(unique(unlist(found)))
}

# A group whose chance is 1 always has the covariates, and so needs no switch. A hurdle's two
# parts have a switch each, unless `groups` is given.
selection_groups <- function(groups, chance, model, call) {
  if (is.null(groups) && !is.null(names(chance))) {
    # An amount that is not named has its species' chance.
    owners <- species_names(model)[column_species(model)]
    chance <- c(chance, stats::setNames(chance[owners], colnames(model$y)))
  }
  groups <- if (is.null(groups)) colnames(model$y) else
    by_species(groups, species_names(model), "groups", call)[column_species(model)]
  if (!is.atomic(groups) || anyNA(groups)) {
    abort_input("In {.arg select}, {.field groups} must have a label for each species.",
                call = call)
  }
  labels <- as_labels(groups)
  groups <- split(seq_along(labels), factor(labels, unique(labels)))
  if (is.null(chance)) {
    return(list(groups = unname(groups), chances = NULL))
  }
  chances <- if (!is.null(names(chance))) chance[names(groups)] else
    if (length(chance) == 1) rep(chance, length(groups))
  if (!all_finite(chances) || any(chances <= 0 | chances > 1)) {
    abort_input(c("In {.arg select}, {.field chance} must be above 0 and at most 1.",
                  i = "Give one number, or one for each group by name."), call = call)
  }
  list(groups = unname(groups)[chances < 1], chances = unname(chances)[chances < 1])
}

jsdm_selected_columns <- function(model) {
  sort(unique(unlist(lapply(model[["selections"]], `[[`, "columns"))))
}

# The names of their coefficients among the draws.
jsdm_selected_names <- function(model) {
  c(outer(colnames(model$x)[jsdm_selected_columns(model)], colnames(model$y), sprintf,
          fmt = "beta[%s,%s]"))
}

# The chance that a value is above zero, with half of any chance that it is zero. So a coefficient
# that selection leaves out supports neither sign.
sign_support <- function(draws) {
  colMeans(draws > 0) + colMeans(draws == 0) / 2
}
