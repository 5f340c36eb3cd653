# From one parameter's formula to its design matrix, and the recipe that repeats it on new data.
# Columns come in the order: plain terms, smooths, random effects.

smooth_makers <- c("s", "te", "ti")

is_smooth <- function(expression) {
  rlang::is_call(expression, smooth_makers, ns = c("", "mgcv"))
}

formula_text <- function(parameter, formula) {
  paste(parameter, "~", paste(trimws(deparse(formula[[2]], width.cutoff = 500)), collapse = " "))
}

split_formula <- function(formula) {
  terms <- stats::terms(formula)
  labels <- attr(terms, "term.labels")
  parsed <- lapply(labels, str2lang)
  smooth <- vapply(parsed, is_smooth, NA)
  random <- vapply(parsed, rlang::is_call, NA, "|")
  if (any(smooth | random)) {
    offsets <- vapply(as.list(attr(terms, "variables"))[attr(terms, "offset") + 1], deparse1, "")
    formula <- stats::reformulate(
      c(labels[!smooth & !random], offsets, attr(terms, "intercept")), env = environment(formula)
    )
  }
  if (any(vapply(as.list(attr(stats::terms(formula), "variables")), is_smooth, NA))) {
    stop("a smooth cannot be in an interaction, but takes `by = `", call. = FALSE)
  }
  list(plain = formula, smooths = parsed[smooth], random = parsed[random])
}

random_effect <- function(term, frame) {
  if (!identical(term[[2]], 1) || !is.name(term[[3]])) {
    stop("a random effect must be written (1 | name)", call. = FALSE)
  }
  variable <- as.character(term[[3]])
  list(variable = variable, levels = levels(factor(frame[[variable]])))
}

# Returns the recipe, with the `rows` of `frame` beside it. `frame` holds only the formula's own
# variables. Without `intercept`, that column is left out although contrasts still assume it.
new_design <- function(parameter, formula, frame, call, intercept = TRUE) {
  frame[] <- lapply(frame, function(column) if (is.factor(column)) droplevels(column) else column)
  design <- list(parameter = parameter, formula = formula, variables = names(frame),
                 intercept = intercept)
  check_factors_vary(design, frame, call)
  with_formula_errors(design, call, {
    parts <- split_formula(formula)
    plain <- stats::model.frame(parts$plain, frame, na.action = stats::na.pass)
    design$terms <- with_fixed_scales(attr(plain, "terms"), frame)
    design$levels <- stats::.getXlevels(design$terms, plain)
    smooths <- unlist(lapply(parts$smooths, new_smooths, frame, environment(formula), call), FALSE)
    design$smooths <- lapply(smooths, function(smooth) smooth[names(smooth) != "rows"])
    design$random <- lapply(parts$random, random_effect, frame)
  })
  rows <- design_rows(design, frame, call, lapply(smooths, `[[`, "rows"))
  check_rows_stand_alone(design, frame, call)
  design$names <- colnames(rows$matrix)
  if (intercept && length(design$names) == 0 && is.null(attr(design$terms, "offset"))) {
    abort_plain(sprintf("`%s` has no term.", formula_text(parameter, formula)),
                i = "To hold a parameter at a value, use `fixed`.", call = call)
  }
  spreads <- c(
    unlist(lapply(smooths, function(smooth) ifelse(smooth$penalised, smooth$basis$label, NA))),
    unlist(lapply(design$random, function(term) rep(term$variable, length(term$levels))))
  )
  spreads <- c(rep(NA, length(design$names) - length(spreads)), spreads)
  design$spreads <- ifelse(is.na(spreads), NA_character_, paste0(parameter, ".", spreads))
  list(design = design, rows = rows)
}

# model.frame() keeps the constants of scale() only at the top of a term. This keeps them within
# one too, as in I(scale(x)^2).
with_fixed_scales <- function(terms, frame) {
  fixed <- function(code) {
    for (i in which(vapply(as.list(code), is.call, NA))) {
      code[[i]] <- fixed(code[[i]])
    }
    if (!rlang::is_call(code, "scale", n = 1)) code else
      stats::makepredictcall(eval(code, frame, environment(terms)), code)
  }
  `attr<-`(terms, "predvars", fixed(attr(terms, "predvars")))
}

# A term such as x - mean(x) would mean something else on any other rows. scale() and its kin keep
# their constants.
check_rows_stand_alone <- function(design, frame, call) {
  written <- as.list(attr(design$terms, "variables"))[-1]
  repeated <- as.list(attr(design$terms, "predvars"))[-1]
  for (i in which(!vapply(written, is.name, NA))) {
    if (!stands_alone(repeated[[i]], frame, environment(design$terms))) {
      abort_plain(
        sprintf("In `%s`, `%s` depends on a summary of the data, which predictions would change.",
                formula_text(design$parameter, design$formula), deparse1(written[[i]])),
        i = paste("Use `scale()` or `poly()` by itself, write the summary as a number, or add the",
                  "result as a covariate."),
        call = call
      )
    }
  }
}

# Whether a term has the same values in parts of the rows: in single ones, and in the lower and the
# upper half of each variable that it reads.
stands_alone <- function(term, frame, env) {
  frame <- frame[intersect(all.vars(term), names(frame))]
  size <- nrow(frame)
  values_at <- function(rows) {
    values <- suppressWarnings(eval(term, frame[rows, , drop = FALSE], env))
    matrix(if (is.factor(values)) as.character(values) else unclass(values), length(rows))
  }
  halves <- lapply(frame, function(column) {
    sorted <- order(if (is.matrix(column)) column[, 1] else column)
    lapply(split(sorted, seq_len(size) > size / 2), function(rows) {
      rows[thinned_rows(length(rows), 200)]
    })
  })
  whole <- values_at(seq_len(size))
  parts <- c(as.list(thinned_rows(size, 3)), unlist(halves, recursive = FALSE))
  all(vapply(parts, function(rows) {
    rows <- rep_len(rows, max(length(rows), 2)) # poly(a, b) takes a single b for its degree
    # A term that fails on some rows will also fail openly wherever it cannot be used.
    alone <- tryCatch(values_at(rows), error = function(error) NULL)
    is.null(alone) || isTRUE(all.equal(alone, whole[rows, , drop = FALSE]))
  }, NA))
}

check_factors_vary <- function(design, frame, call) {
  for (name in names(frame)[vapply(frame, function(v) is.factor(v) && nlevels(v) < 2, NA)]) {
    abort_plain(
      sprintf("In `%s`, `%s` has only one level.", formula_text(design$parameter, design$formula),
              name),
      i = "Remove it from the formula.", call = call
    )
  }
}

with_formula_errors <- function(design, call, code) {
  local_fixed_options()
  withCallingHandlers(code, error = function(error) {
    if (!inherits(error, "gannet_error_input")) {
      abort_plain(
        sprintf("The formula `%s` failed: %s.", formula_text(design$parameter, design$formula),
                sub("[.]$", "", strtrim(conditionMessage(error), 300))),
        i = "Correct the formula or its variables. The model's help page lists what it may hold.",
        call = call
      )
    }
  })
}

# The design `matrix` and `offset` for the rows of `frame`.
design_rows <- function(design, frame, call = NULL, smooths = NULL) {
  # Most formulas are constant, and a model matrix is slow to make.
  if (design$intercept && identical(design$formula[[length(design$formula)]], 1)) {
    return(list(matrix = matrix(1, nrow(frame), 1, dimnames = list(NULL, design$parameter)),
                offset = numeric(nrow(frame))))
  }
  with_formula_errors(design, call, {
    plain <- stats::model.frame(design$terms, frame, na.action = stats::na.pass,
                                xlev = design$levels)
    stats::.checkMFClasses(attr(design$terms, "dataClasses"), plain)
    discrete <- vapply(plain, function(v) is.factor(v) || is.logical(v) || is.character(v), NA)
    contrasts <- if (any(discrete)) lapply(plain[discrete], function(v) "contr.treatment")
    # The square is for the contrasts, and for the coefficients' covariance.
    columns <- least_columns(design$terms, plain)
    check_memory(24 * columns * (nrow(plain) + columns),
                 sprintf("A design of %s", counted(columns, "column")),
                 "Look for a factor with very many levels, such as a number read as text.", NULL)
    x <- stats::model.matrix(design$terms, plain, contrasts)
    x <- x[, design$intercept | colnames(x) != "(Intercept)", drop = FALSE]
    offset <- as.numeric(stats::model.offset(plain) %||% numeric(nrow(x)))
    smooths <- smooths %||% lapply(design$smooths, smooth_rows, frame)
    x <- do.call(cbind, c(list(x), smooths, lapply(design$random, random_rows, frame)))
    broken <- c(colnames(x)[!is.finite(colSums(x))], "its offset"[!all(is.finite(offset))])
    if (length(broken) > 0) {
      stop(sprintf("%s has missing or infinite values", listed(broken)), call. = FALSE)
    }
  })
  names <- sprintf("%s.%s", design$parameter, unescaped(colnames(x)))
  names[colnames(x) == "(Intercept)"] <- design$parameter
  list(matrix = matrix(x, nrow(x), dimnames = list(NULL, names)), offset = offset)
}

random_rows <- function(term, frame) {
  values <- as.character(frame[[term$variable]])
  level <- match(values, term$levels)
  if (anyNA(level)) {
    stop(sprintf("%s has the new level %s", term$variable, quoted(values[is.na(level)][1])),
         call. = FALSE)
  }
  x <- diag(1, length(term$levels))[level, , drop = FALSE]
  colnames(x) <- paste0(term$variable, term$levels)
  x
}

# The linear predictor: a row for each design row, and a column for each row of `points`.
linear_predictor <- function(rows, points) {
  tcross_product(rows$matrix, points[, colnames(rows$matrix), drop = FALSE]) + rows$offset
}

# A matrix that turns steps of 1 into root-mean-square changes of 1 in the linear predictor, so that
# no covariate's units or origin matter to the optimiser. `aliased` marks redundant columns.
design_scaling <- function(x) {
  if (ncol(x) == 0) {
    return(list(scale = matrix(0, 0, 0), aliased = logical()))
  }
  size <- sqrt(colMeans(x^2))
  size[size == 0] <- 1
  parts <- cpp_singular(x / rep(size * sqrt(nrow(x)), each = nrow(x)))
  null <- parts$values < 1e-10
  list(
    scale = parts$vectors %times% (t(parts$vectors) / ifelse(null, 1, parts$values)) / size,
    aliased = rowSums(parts$vectors[, null, drop = FALSE]^2) > 1e-8
  )
}

# The fewest columns that model.matrix() can give for a model frame, without an intercept.
least_columns <- function(terms, frame) {
  widths <- vapply(frame, function(v) {
    if (is.factor(v)) nlevels(v) - 1 else if (is.character(v)) length(unique(v)) - 1 else NCOL(v)
  }, 0)
  used <- attr(terms, "factors")
  if (length(used) == 0) 0 else sum(apply(used > 0, 2, function(term) prod(widths[which(term)])))
}
