# The smooths of a joint model's formula. Their bases come from mgcv, and smooth_rows() repeats
# them.

# As mgcv labels it, without its settings.
smooth_label <- function(term) {
  parts <- as.list(term)[-1]
  variables <- vapply(parts[!nzchar(rlang::names2(parts))], deparse1, "")
  paste0(rlang::call_name(term), "(", paste(variables, collapse = ","), ")",
         if (!is.null(parts[["by"]])) paste0(":", deparse1(parts[["by"]])))
}

# Each smooth, or one for each level of its `by` factor, with its `term` and the `rows` of `frame`.
jsdm_smooths <- function(terms, frame, env, knots, call) {
  if (length(terms) > 0) {
    need_package("mgcv", "for smooths in formulas", call)
    frame <- smooth_frame(frame)
  }
  recipes <- lapply(terms, smooth_recipe, frame, env)
  knots <- checked_smooth_knots(knots, recipes, frame, call)
  unlist(Map(function(term, recipe) {
    lapply(mgcv::smoothCon(recipe, frame, knots, absorb.cons = TRUE), function(basis) {
      x <- basis$X
      smooth <- c(separated_basis(x, basis$S, frame[[all.vars(term[[2]])[1]]]),
                  list(basis = replace(basis, "X", NULL), term = smooth_label(term)))
      c(smooth, list(rows = smooth_rows(smooth, x = x)))
    })
  }, terms, recipes), FALSE)
}

# mgcv reads only numbers and factors.
smooth_frame <- function(frame) {
  frame[] <- lapply(frame, function(v) if (is.numeric(v) || is.factor(v)) v else as.numeric(v))
  frame
}

# Of one variable, a cubic spline has the same penalty as mgcv's default thin plate, and costs a
# hundredth as much at each cell of a map.
smooth_recipe <- function(term, frame, env) {
  names <- rlang::names2(as.list(term)[-1])
  if (any(c("sp", "id") %in% names)) {
    stop("each smooth's penalty is learned, so it takes no `sp` or `id`", call. = FALSE)
  }
  if (rlang::call_name(term) == "s" && sum(!nzchar(names)) == 1) {
    if (!any(c("bs", "m") %in% names)) term$bs <- "cr"
    # mgcv's 10 knots would be refused by a variable with fewer values.
    distinct <- length(unique(eval(term[[1 + which(!nzchar(names))]], frame, env)))
    if (!"k" %in% names && distinct %in% 3:9) term$k <- distinct
  }
  eval(term, lapply(stats::setNames(nm = smooth_makers), getExportedValue, ns = "mgcv"), env)
}

# mgcv would join the ends of a cycle at the least and the greatest value, and so take December for
# January.
checked_smooth_knots <- function(knots, recipes, frame, call) {
  margins <- unlist(lapply(recipes, function(recipe) recipe$margin %||% list(recipe)), FALSE)
  variables <- unique(unlist(lapply(margins, `[[`, "term")))
  if (length(knots) > 0 && length(variables) == 0) {
    abort_input(c("{.arg knots} is not used, as the formula has no smooth.", i = "Remove it."),
                call = call)
  }
  check_named_list(knots %||% list(), variables, "knots", call)
  for (name in names(knots)[!vapply(knots, all_finite, NA)]) {
    abort_plain(sprintf("In `knots`, `%s` must be numbers.", name), call = call)
  }
  cyclic <- Filter(function(own) inherits(own, c("cc.smooth.spec", "cp.smooth.spec")), margins)
  for (name in unlist(lapply(cyclic, `[[`, "term"))) {
    ends <- knots[[name]]
    if (length(ends) < 2 || any(frame[[name]] < min(ends) | frame[[name]] > max(ends))) {
      abort_plain(
        sprintf("The cyclic smooth of `%s` needs the two ends of its cycle, round all its values.",
                name),
        i = sprintf("For days of the year, give `knots = list(%s = c(0, 366))`.", name),
        i = "For months, the ends are 0.5 and 12.5.", call = call
      )
    }
  }
  knots
}

# The `rotation` of a basis, and which columns are then `penalised`. The others come first, and hold
# the whole of any linear trend, which rises with `along`. The penalised ones are orthogonal, from
# the broadest bend to the finest, and with coefficients of SD 1 their sum typically has the size 1.
separated_basis <- function(x, penalties, along) {
  if (length(penalties) == 0) {
    return(list(rotation = diag(ncol(x)), penalised = logical(ncol(x))))
  }
  parts <- diagonal_penalty(x, Reduce(`+`, penalties))
  free <- parts$rotation[, !parts$penalised, drop = FALSE]
  bends <- parts$rotation[, parts$penalised, drop = FALSE]
  rows <- sum(rowSums(x^2) > 0)
  if (ncol(free) > 0) {
    trends <- x %times% free
    free <- free %times% invert_upper(cholesky(cross_product(trends) / rows))
    trends <- x %times% free
    bends <- bends - free %times% cross_product(trends, x %times% bends) / rows
    falls <- colSums(trends * (as.numeric(along) - mean(as.numeric(along)))) < 0
    free[, falls] <- -free[, falls]
  }
  spectrum <- symmetric_eigen(cross_product(x %times% bends) / rows)
  bends <- bends %times% spectrum$vectors / sqrt(sum(spectrum$values))
  # An eigenvector's sign is arbitrary, and would otherwise differ between machines.
  signs <- apply(bends, 2, function(v) sign(v[abs(v) > 0.7 * max(abs(v))][1]))
  list(rotation = cbind(free, t(t(bends) * signs)), penalised = parts$penalised)
}

# Adds the smooths to a design whose other columns are settled. `penalties` then names the smooth
# that penalises each column, if any does.
with_smooths <- function(design, smooths) {
  if (length(smooths) == 0) {
    return(design)
  }
  terms <- vapply(smooths, `[[`, "", "term")
  widths <- vapply(smooths, function(smooth) length(smooth$penalised), 0)
  design$penalties <- c(rep(NA, length(design$assign)), unlist(lapply(smooths, function(smooth) {
    ifelse(smooth$penalised, smooth$basis$label, NA_character_)
  })))
  design$term_labels <- c(design$term_labels, unique(terms))
  design$assign <- c(design$assign, rep(match(terms, design$term_labels), widths))
  design$smooths <- lapply(smooths, function(smooth) smooth[names(smooth) != "rows"])
  design
}

# For each column of a design, the smooth that penalises it, or NA.
design_penalties <- function(design) {
  design[["penalties"]] %||% rep(NA_character_, length(design$assign))
}

# The columns of the model's `x` whose coefficients have each smooth's SD.
jsdm_smooth_columns <- function(model) {
  penalties <- replace(design_penalties(model$design), model[["axes"]]$columns, NA)
  split(seq_along(penalties), factor(penalties, unique(stats::na.omit(penalties))))
}

jsdm_penalised_names <- function(model) {
  colnames(model$x)[!is.na(design_penalties(model$design))]
}

jsdm_smooth_blocks <- function(model, samples) {
  columns <- jsdm_smooth_columns(model)
  if (length(columns) > 0) {
    sds <- lapply(columns, function(own) sqrt(samples[["v"]][, own[1], own[1]]))
    list(smooth_sd = jsdm_block("smooth_sd", do.call(cbind, sds)))
  }
}
