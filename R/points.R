# Points are values of a model's parameters: a matrix with a row for each set of them.

# A matrix with the `wanted` columns, in order. `renamed()` maps other names to those.
as_points <- function(parameters, wanted, call, arg = "parameters", scale = "",
                      renamed = identity) {
  points <- if (is.data.frame(parameters)) as.matrix(parameters) else
    if (is.numeric(parameters) && !is.matrix(parameters)) t(parameters) else parameters
  refuse <- function(problem, ...) {
    abort_plain(sprintf("`%s` %s.", arg, problem), ...,
                i = sprintf("Give %s%s.", listed(wanted, 30), scale), call = call)
  }
  given <- colnames(points)
  if (!is.numeric(points) || !is.matrix(points) || is.null(given) || nrow(points) == 0) {
    refuse("must be a named vector of numbers, or a matrix with rows and named columns")
  }
  given <- renamed(given)
  for (name in c(setdiff(given, wanted), given[duplicated(given)])) {
    refuse(sprintf(if (name %in% wanted) "has %s twice" else "has %s, which the model lacks",
                   quoted(name)),
           i = did_you_mean(name, setdiff(wanted, given)))
  }
  if (!all(wanted %in% given)) {
    refuse(sprintf("lacks %s", listed(quoted(setdiff(wanted, given)))))
  }
  bad <- which(!is.finite(points), arr.ind = TRUE)
  if (nrow(bad) > 0) {
    refuse(sprintf("has a missing or infinite %s in row %d", given[bad[1, 2]], bad[1, 1]))
  }
  matrix(as.numeric(points[, match(wanted, given)]), nrow(points), dimnames = list(NULL, wanted))
}

# A row of `points` for each of `nsim` simulations. NULL asks for one from each row.
simulation_points <- function(points, nsim, call) {
  nsim <- nsim %||% nrow(points)
  if (!nrow(points) %in% c(1, nsim)) {
    abort_input(c("{.arg parameters} has {nrow(points)} rows, for {nsim} simulation{?s}.",
                  i = "Give one row, or one for each simulation."), call = call)
  }
  points[rep_len(seq_len(nrow(points)), nsim), , drop = FALSE]
}

# `size` of the rows, none of which comes twice unless there are too few.
sampled_points <- function(points, size) {
  points[sample.int(nrow(points), size, replace = size > nrow(points)), , drop = FALSE]
}
