# The covariates and traits of a joint model: their formulas, their columns and their scaling.

# Returns the `design` that repeats the columns on new rows, the `frame` of its variables, and their
# `x` and `offset`. A dot in the formula leaves out the columns that are `reserved`. The terms with
# the keys `shrunk` may be collinear.
new_jsdm_design <- function(formula, data, arg, source, call, reserved = NULL,
                            keep_unused_levels = FALSE, knots = NULL, shrunk = NULL) {
  formula <- checked_jsdm_formula(formula, data[setdiff(names(data), reserved)], arg, call)
  constants <- setdiff(c("T", "F"), names(data))
  design <- list(
    parameter = paste(arg, "="), formula = formula, intercept = TRUE,
    variables = union(setdiff(formula_variables(formula[[2]]), constants),
                      intersect(all.vars(formula), names(data)))
  )
  frame <- jsdm_variables(design, data, source, call)
  warn_numbers_as_text(frame, source)
  frame[] <- lapply(frame, function(column) {
    if (is.character(column)) text_factor(column) else
      if (is.factor(column) && !keep_unused_levels && any(table(column) == 0)) droplevels(column)
      else column
  })
  check_factors_vary(design, frame, call)
  with_formula_errors(design, call, {
    parts <- split_formula(formula)
    smooths <- jsdm_smooths(parts$smooths, frame, environment(formula), knots, call)
    plain <- stats::model.frame(parts$plain, frame, na.action = stats::na.pass)
    design$terms <- with_fixed_scales(attr(plain, "terms"), frame)
    design$levels <- stats::.getXlevels(design$terms, plain)
  })
  # An exact count is worth its memory only if it is near the limit.
  columns <- least_columns(design$terms, plain)
  if (columns <= 4 * most_jsdm_columns) {
    x <- with_formula_errors(design, call, stats::model.matrix(design$terms, plain))
    columns <- ncol(x)
  } else {
    columns <- columns + attr(design$terms, "intercept")
  }
  columns <- columns + sum(lengths(lapply(smooths, `[[`, "penalised")))
  if (columns == 0 || columns > most_jsdm_columns) {
    abort_plain(sprintf("`%s` gives %.0f columns, and must give from 1 to %d.", arg, columns,
                        most_jsdm_columns),
                i = "Write `~1` for an intercept alone. Give a factor of many values as a level.",
                call = call)
  }
  design$contrasts <- attr(x, "contrasts")
  design$assign <- attr(x, "assign")
  design$term_labels <- attr(design$terms, "term.labels")
  design <- with_smooths(design, smooths)
  rows <- jsdm_design_rows(design, frame, source, call, lapply(smooths, `[[`, "rows"))
  check_distinct_names(colnames(rows$x), sprintf("The columns of `%s`", arg), call)
  check_rows_stand_alone(design, frame, call)
  is_free <- is.na(design_penalties(design)) & !columns_of_terms(design, shrunk)
  warn_collinear(rows$x[, is_free, drop = FALSE], arg)
  c(list(design = design, frame = frame), rows)
}

checked_jsdm_formula <- function(formula, data, arg, call) {
  if (!inherits(formula, "formula") || length(formula) != 2) {
    abort_input(c("{.arg {arg}} must be a formula with nothing on its left.",
                  i = "Write it as {.code ~ a + b}."), call = call)
  }
  if ("." %in% all.vars(formula)) {
    every <- Reduce(function(a, b) base::call("+", a, b), lapply(names(data), as.name))
    formula[[2]] <- do.call(substitute, list(formula[[2]], list(. = every %||% 1)))
  }
  design <- list(parameter = paste(arg, "="), formula = formula)
  terms <- with_formula_errors(design, call, stats::terms(formula))
  terms <- lapply(attr(terms, "term.labels"), str2lang)
  if (any(vapply(terms, rlang::is_call, NA, "|"))) {
    remedy <- if (arg == "detection") "Give it as a factor." else "Give it in {.arg levels}."
    abort_input(c("{.arg {arg}} cannot hold a random effect.", i = remedy), call = call)
  }
  if (!arg %in% c("formula", "axis_formula") && any(vapply(terms, is_smooth, NA))) {
    abort_input(c("{.arg {arg}} cannot hold a penalised smooth.",
                  i = "Use {.fn poly} or {.fn splines::ns} for a curve."), call = call)
  }
  portable_formula(formula)
}

jsdm_variables <- function(design, data, source, call) {
  absent <- setdiff(design$variables, names(data))
  if (length(absent) > 0) {
    abort_plain(
      sprintf("`%s` lacks %s, which `%s` needs.", source, listed_names(absent),
              formula_text(design$parameter, design$formula)),
      i = did_you_mean(absent[1], names(data)),
      i = "Every variable of a formula must be a column. Write a constant as a number.", call = call
    )
  }
  check_distinct_names(names(data)[names(data) %in% design$variables],
                       sprintf("The columns of `%s`", source), call)
  frame <- as.data.frame(data)[design$variables]
  frame[] <- lapply(frame, plain_column, call)
  for (name in names(frame)[vapply(frame, anyNA, NA)]) {
    abort_plain(
      sprintf("In `%s`, `%s` is missing in row %s.", source, name,
              listed(row_names_of(frame, !stats::complete.cases(frame[name])))),
      i = "Only `y` may have gaps. Fill these in, or drop them.", call = call
    )
  }
  frame
}

# Traits are known by their species, and other rows by their number.
row_names_of <- function(frame, chosen) {
  if (is.character(attr(frame, "row.names"))) quoted(rownames(frame)[chosen]) else which(chosen)
}

# `smooths` has their rows, if those are already known.
jsdm_design_rows <- function(design, frame, source, call, smooths = NULL) {
  # The stored contrasts apply, and model.frame() would warn that it drops a factor's own.
  frame[] <- lapply(frame, `attr<-`, "contrasts", NULL)
  with_formula_errors(design, call, {
    plain <- stats::model.frame(design$terms, frame, na.action = stats::na.pass,
                                xlev = design$levels)
    stats::.checkMFClasses(attr(design$terms, "dataClasses"), plain)
    x <- stats::model.matrix(design$terms, plain, design$contrasts)
    smooths <- smooths %||% lapply(design[["smooths"]], smooth_rows, smooth_frame(frame))
    x <- do.call(cbind, c(list(x), smooths))
  })
  offset <- stats::model.offset(plain)
  broken <- c(colnames(x)[!is.finite(colSums(x))], "the offset"[!all(is.finite(offset))])
  if (length(broken) > 0) {
    rows <- !is.finite(rowSums(x) + (offset %||% 0))
    abort_plain(
      sprintf("In `%s`, %s is infinite or undefined in row %s.", source, listed(broken),
              listed(row_names_of(frame, rows))),
      i = "Correct those rows, or drop them. The log of zero is a common cause.", call = call
    )
  }
  list(x = matrix(x, nrow(x), ncol(x), dimnames = list(NULL, unescaped(colnames(x)))),
       offset = if (!is.null(offset)) as.numeric(offset))
}

# The unscaled columns of new rows on the model's own basis, and the formula's offset or NULL.
jsdm_rows <- function(model, newdata, call) {
  if (!is.data.frame(newdata)) {
    abort_input("{.arg newdata} must be a data frame, not {describe_value(newdata)}.", call = call)
  }
  frame <- jsdm_variables(model$design, newdata, "newdata", call)
  check_same_times(model$data, frame, call)
  for (name in names(frame)[vapply(model$data[names(frame)], is.factor, NA)]) {
    fitted <- model$data[[name]]
    values <- as_labels(frame[[name]])
    known <- as_labels(levels(fitted))
    unseen <- setdiff(values, known)
    if (length(unseen) > 0) {
      abort_plain(
        sprintf("In `newdata`, `%s` has %s, which the fitted rows lack.", name,
                listed_names(unseen)),
        i = sprintf("Drop those rows, or use one of %s.", listed_names(levels(fitted))), call = call
      )
    }
    frame[[name]] <- factor(values, known, levels(fitted), ordered = is.ordered(fitted))
  }
  if (nrow(frame) != 1) {
    return(jsdm_design_rows(model$design, frame, "newdata", call))
  }
  # poly(a, b) takes a single value of b for its degree.
  twice <- jsdm_design_rows(model$design, frame[c(1, 1), , drop = FALSE], "newdata", call)
  list(x = twice$x[1, , drop = FALSE], offset = twice$offset[1])
}

# A design takes days and seconds, or metres and kilometres, alike as plain numbers.
check_same_times <- function(fitted, frame, call) {
  kind_of <- function(x) {
    if (inherits(x, c("Date", "POSIXt", "difftime"))) {
      paste(c(sprintf("<%s>", class(x)[1]), attr(x, "units")), collapse = " in ")
    } else if (!is.null(attr(x, "measured_in"))) {
      sprintf("<units> in %s", attr(x, "measured_in"))
    }
  }
  for (name in names(frame)) {
    # Plain numbers are taken to be in the unit that was fitted.
    is_plain <- is.null(kind_of(frame[[name]])) && is.numeric(fitted[[name]])
    if (!is_plain && !identical(kind_of(frame[[name]]), kind_of(fitted[[name]]))) {
      abort_plain(sprintf("In `newdata`, `%s` is not of the class that was fitted.", name),
                  i = sprintf("Convert it to %s.",
                              kind_of(fitted[[name]]) %||% class(fitted[[name]])[1]), call = call)
    }
  }
}

# One "n/a" makes read.csv() read a column of numbers as text.
warn_numbers_as_text <- function(frame, source) {
  for (name in names(Filter(is.character, frame))) {
    is_number <- fits_mark(frame[[name]], ".") | fits_mark(frame[[name]], ",")
    if (mean(is_number) > 0.5 && length(unique(frame[[name]][is_number])) > 10) {
      warn_plain(
        sprintf("In `%s`, `%s` holds numbers as text, and is taken as categories.", source, name),
        x = if (!all(is_number)) {
          sprintf("It has no number in row %s.", listed(row_names_of(frame, !is_number)))
        },
        i = "Make it numeric, or a factor if they are categories."
      )
    }
  }
}

warn_collinear <- function(x, arg) {
  local_fixed_options()
  parts <- qr(x, tol = 1e-10)
  if (parts$rank < ncol(x)) {
    warn_plain(
      sprintf("In `%s`, the data cannot tell %s from the other columns.", arg,
              listed(colnames(x)[parts$pivot[seq(parts$rank + 1, ncol(x))]])),
      i = "Those effects rest on the prior. Remove the terms that repeat others."
    )
  }
}

# The scaled `values`, and the `map` that gives them: values = x %*% map.
scaled_columns <- function(x, scale, arg, call, allowed = TRUE) {
  intercept <- colnames(x) == "(Intercept)"
  chosen <- check_flag(scale, arg, call) & allowed & colSums(x != 0 & x != 1) > 0
  centre <- colMeans(x) * (chosen & any(intercept))
  centred <- sweep(x, 2, centre)
  spread <- ifelse(chosen, sqrt(colSums(centred^2) / (nrow(x) - 1)), 1)
  flat <- !is.finite(spread) | spread <= 1e-12 * abs(centre)
  if (any(flat)) {
    abort_plain(sprintf("The column %s does not vary, so it cannot be scaled.",
                        listed(colnames(x)[flat])), i = "Remove it from the formula.", call = call)
  }
  map <- diag(1 / spread, ncol(x)) - tcross_product(intercept, centre / spread)
  dimnames(map) <- list(colnames(x), colnames(x))
  list(values = sweep(centred, 2, spread, "/"), map = map)
}

species_traits <- function(arguments, species, call) {
  data <- if (!is.null(arguments$traits)) matched_traits(arguments$traits, species, call)
  built <- new_jsdm_design(
    arguments$trait_formula, data %||% new_frame(list(), length(species)), "trait_formula",
    "traits", call, keep_unused_levels = isTRUE(arguments$keep_unused_levels)
  )
  if (!is.null(built$offset)) {
    abort_input(c("{.arg trait_formula} cannot hold an offset.", i = "Remove it."), call = call)
  }
  c(scaled_columns(built$x, arguments$scale_traits, "scale_traits", call),
    list(data = data, formula = built$design$formula))
}

matched_traits <- function(traits, species, call) {
  traits <- if (is.matrix(traits)) as.data.frame(traits) else traits
  column <- which(lower_case(names(traits)) == "species")
  if (!is.data.frame(traits) || (length(column) != 1 && !has_row_names(traits))) {
    abort_input(c("{.arg traits} must be a data frame that names its species.",
                  i = "Give them as row names, or in a column {.field species}."), call = call)
  }
  traits <- as.data.frame(traits)
  names <- if (length(column) == 1) as_labels(traits[[column]]) else rownames(traits)
  traits <- traits[match_species(species, names, "`traits`", call),
                   setdiff(seq_along(traits), column), drop = FALSE]
  rownames(traits) <- species
  traits
}
