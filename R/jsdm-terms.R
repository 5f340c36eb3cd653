# What becomes of the terms of a joint model's formulas: their own coefficients, a share in some
# axes, or selection.

# The `design`, `frame`, `offset` and scaled columns `x` of `formula` and `axis_formula` together,
# with the first of those `formula`s and any `axes`.
jsdm_covariates <- function(arguments, data, reserved, call) {
  formulas <- covariate_formulas(arguments, data[setdiff(names(data), reserved)], call)
  keys <- if (!is.null(formulas$axes)) term_keys(formula_terms(formulas$axes))
  built <- new_jsdm_design(formulas$whole, data, "formula", "data", call, reserved,
                           isTRUE(arguments$keep_unused_levels), arguments[["knots"]], keys)
  is_candidate <- columns_of_terms(built$design, keys)
  is_penalised <- !is.na(design_penalties(built$design))
  if (all(is_penalised) && !any(is_candidate)) {
    abort_input(c("{.arg formula} has only penalised columns.", i = "Keep its intercept."),
                call = call)
  }
  scale <- check_flag(arguments$scale_x, "scale_x", call)
  is_scaled <- ifelse(is_candidate, arguments[["scale_axes"]] %||% scale, scale) & !is_penalised
  built$x <- scaled_columns(built$x, TRUE, "scale_x", call, is_scaled)
  built$formula <- formulas$own %||% built$design$formula
  if (any(is_candidate)) {
    most <- sum(is_candidate)
    built$axes <- list(
      count = as.integer(check_whole(arguments[["axes"]] %||% min(2, most), 1, most, "axes", call)),
      columns = which(is_candidate), formula = formulas$axes
    )
  }
  built
}

# The `whole` formula, and if there are axes its two parts. A dot in one leaves out what the other
# names.
covariate_formulas <- function(arguments, data, call) {
  axes <- arguments[["axis_formula"]]
  if (is.null(axes)) {
    if (!is.null(arguments[["axes"]])) {
      abort_input(c("{.arg axes} is not used without {.arg axis_formula}.",
                    i = "Name there the covariates from which axes are made."), call = call)
    }
    return(list(whole = arguments$formula))
  }
  apart_from <- function(other) {
    data[setdiff(names(data), if (inherits(other, "formula")) all.vars(other))]
  }
  own <- checked_jsdm_formula(arguments$formula, apart_from(axes), "formula", call)
  axes <- checked_jsdm_formula(axes, apart_from(own), "axis_formula", call)
  terms <- formula_terms(axes)
  if (length(terms) == 0 || !is.null(attr(stats::terms(axes), "offset"))) {
    abort_input(c("{.arg axis_formula} must hold some covariates, and no offset.",
                  i = "Write it as {.code ~ a + b + c}."), call = call)
  }
  both <- term_keys(terms) %in% term_keys(formula_terms(own))
  if (any(both)) {
    abort_plain(sprintf("`formula` and `axis_formula` both have %s.", listed_names(terms[both])),
                i = "Keep each term in one of them.", call = call)
  }
  objects <- lapply(list(axes, own), function(formula) {
    if (!identical(environment(formula), baseenv())) as.list(environment(formula), all.names = TRUE)
  })
  right <- Reduce(function(a, b) base::call("+", a, str2lang(b)), terms, own[[2]])
  list(own = own, axes = axes, whole = rlang::new_formula(
    NULL, right, list2env(c(list(), unlist(objects, FALSE)), parent = baseenv())
  ))
}

# The model's arguments as update() needs them, with nothing of the workspace.
with_portable_terms <- function(arguments, model) {
  arguments$axis_formula <- model[["axes"]]$formula
  select <- arguments[["select"]]
  if (inherits(select, "formula")) {
    environment(arguments$select) <- baseenv()
  } else if (length(select) > 0) {
    arguments$select <- lapply(select, function(own) {
      if (length(own[["groups"]]) > 1 && is.null(names(own$groups))) {
        names(own$groups) <- species_names(model)
      }
      # Under a new formula, a number would be another column's.
      if (is.numeric(own[["covariates"]])) {
        own$covariates <- colnames(model$x)[own_columns(model)[own$covariates]]
      }
      own
    })
  }
  arguments
}

formula_terms <- function(formula) {
  attr(stats::terms(formula), "term.labels")
}

# These are the same for a:b and b:a, and for a smooth whatever its settings.
term_keys <- function(terms) {
  vapply(terms, function(term) {
    code <- str2lang(term)
    parts <- stats::terms(stats::reformulate(if (is_smooth(code)) smooth_label(code) else term))
    paste(sort_labels(rownames(attr(parts, "factors"))), collapse = ":")
  }, "", USE.NAMES = FALSE)
}

columns_of_terms <- function(design, keys) {
  design$assign %in% if (length(keys) > 0) which(term_keys(design$term_labels) %in% keys)
}

# The columns of `x` that have coefficients of their own. In the core, any axes follow them.
own_columns <- function(model) {
  setdiff(seq_len(ncol(model$x)), model[["axes"]]$columns)
}

# The covariates to which the priors of gamma and V apply.
unpenalised_names <- function(model) {
  c(setdiff(colnames(model$x)[own_columns(model)], jsdm_penalised_names(model)),
    sprintf("axis%d", seq_len(model[["axes"]]$count %||% 0)))
}

# The defaults of the priors of any smooths and axes. gannet's make the axes alike, each with about
# the variance 1. Hmsc's make each seven times smaller than the last.
jsdm_term_priors <- function(model) {
  candidates <- length(model[["axes"]]$columns)
  axes <- if (jsdm_conventions(model) == "hmsc") hmsc_axis_priors else
    list(axis_nu = 3, axis_a1 = 2, axis_b1 = 2 / candidates, axis_a2 = 50, axis_b2 = 50)
  c(if (length(jsdm_smooth_columns(model)) > 0) list(smooth_scale = 2), if (candidates > 0) axes)
}

hmsc_axis_priors <- list(axis_nu = 3, axis_a1 = 1, axis_b1 = 1, axis_a2 = 50, axis_b2 = 1)

# The parts of jsdm_specification() that describe the covariates.
jsdm_term_specification <- function(model) {
  own <- own_columns(model)
  axes <- model[["axes"]]
  members <- function(sets) unname(lapply(sets, function(set) list(members = set)))
  smooths <- lapply(jsdm_smooth_columns(model), match, own)
  c(
    list(x = cbind(model$x[, own, drop = FALSE], matrix(0, nrow(model$x), axes$count %||% 0))),
    if (length(smooths) > 0) {
      list(smooths = members(smooths), smooth_scale = model$priors$smooth_scale)
    },
    if (!is.null(axes)) {
      priors <- model$priors[names(hmsc_axis_priors)]
      list(axes = c(list(count = axes$count, candidates = model$x[, axes$columns, drop = FALSE],
                         places = c(own, axes$columns)),
                    stats::setNames(priors, sub("axis_", "", names(priors)))))
    },
    if (!is.null(model[["selections"]])) {
      list(selections = lapply(model$selections, function(selection) {
        list(columns = match(selection$columns, own), groups = members(selection$groups),
             chances = as.numeric(selection$chances))
      }))
    }
  )
}

jsdm_term_lines <- function(model) {
  axes <- model[["axes"]]
  selected <- unique(model$design$assign[jsdm_selected_columns(model)])
  c(if (!is.null(axes)) {
    formula_text(sprintf("%d learned %s:", axes$count, if (axes$count == 1) "axis" else "axes"),
                 axes$formula)
  }, if (length(selected) > 0) paste("Selected:", listed(model$design$term_labels[selected], 20)))
}
