# Hmsc's reduced-rank regression and variable selection, as arguments of jsdm_model().

# The `data` with the candidates' columns added, and the `arguments` and `priors` that use them.
hmsc_axes <- function(x, data, is_scaled) {
  if (!isTRUE(x$ncRRR > 0)) {
    return(list(data = data))
  }
  given <- x[["XRRRData"]]
  terms <- if (!is.null(given)) stats::terms(x$XRRRFormula, data = given)
  given <- given[intersect(all.vars(terms), names(given))]
  # Factors and an intercept would get other columns in one design with the rest.
  if (!is.null(terms) && attr(terms, "intercept") == 0 && all(vapply(given, is.numeric, NA)) &&
        !any(names(given) %in% names(data))) {
    formula <- stats::reformulate(attr(terms, "term.labels"), env = environment(terms))
  } else {
    names <- utils::tail(make.unique(c(names(data), make.names(colnames(x[["XRRR"]])))), x$ncORRR)
    given <- stats::setNames(matrix_columns(unname(x[["XRRR"]])), names)
    formula <- stats::reformulate(names, env = baseenv())
  }
  data[names(given)] <- given
  priors <- stats::setNames(x[paste0(c("nu", "a1", "b1", "a2", "b2"), "RRR")],
                            names(hmsc_axis_priors))
  scale <- any(x$XRRRScalePar != c(0, 1))
  list(data = data, priors = if (any(unlist(priors) != unlist(hmsc_axis_priors))) priors,
       arguments = c(list(axis_formula = formula, axes = x$ncRRR),
                     if (scale != is_scaled) list(scale_axes = scale)))
}

# `order` lists Hmsc's columns in gannet's order.
hmsc_selections <- function(x, order) {
  if (isTRUE(x$ncsel > 0)) {
    lapply(x$XSelect, function(own) {
      list(covariates = match(own$covGroup, order),
           groups = stats::setNames(own$spGroup, x$spNames),
           chance = stats::setNames(own$q, seq_along(own$q)))
    })
  }
}
