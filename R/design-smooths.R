# Smooth terms, whose bases come from mgcv. They are built and read under local_fixed_options().

# One smooth, or one for each level of its `by` factor, each with the `rows` of `frame`. As in secr
# a smooth is not penalised, unless it says `fx = FALSE`.
new_smooths <- function(term, frame, env, call) {
  need_package("mgcv", "for smooths in formulas", call)
  makers <- lapply(stats::setNames(nm = smooth_makers), getExportedValue, ns = "mgcv")
  penalised <- !is.null(term$fx) && !any(eval(term$fx, env))
  bases <- mgcv::smoothCon(eval(term, makers, env), frame, absorb.cons = TRUE)
  lapply(bases, function(basis) {
    x <- basis$X
    smooth <- list(rotation = diag(ncol(x)), penalised = logical(ncol(x)))
    if (penalised && length(basis$S) > 0) {
      smooth <- diagonal_penalty(x, Reduce(`+`, basis$S))
    }
    basis$X <- NULL
    smooth$basis <- basis
    smooth$rows <- smooth_rows(smooth, x = x)
    smooth
  })
}

# Rotates a basis so that its penalty is that of independent normal coefficients, whose one SD is
# the typical size of the wiggles on the link scale. Columns that escape the penalty come first.
diagonal_penalty <- function(x, penalty) {
  local_fixed_options()
  parts <- eigen(penalty, symmetric = TRUE)
  values <- rev(parts$values)
  rotation <- parts$vectors[, rev(seq_along(values)), drop = FALSE]
  # An eigenvector's sign is arbitrary, and would otherwise differ between machines.
  signs <- apply(rotation, 2, function(v) sign(v[which.max(abs(v))]))
  penalised <- values > 1e-10 * max(values)
  rotation <- t(t(rotation) * signs / sqrt(ifelse(penalised, values, 1)))
  wiggles <- rowSums((x %*% rotation[, penalised, drop = FALSE])^2)
  rotation[, penalised] <- rotation[, penalised] / sqrt(mean(wiggles[wiggles > 0]))
  list(rotation = rotation, penalised = penalised)
}

smooth_rows <- function(smooth, frame, x = NULL) {
  local_fixed_options()
  if (is.null(x)) {
    need_package("mgcv", "for smooths in formulas", NULL)
    x <- mgcv::PredictMat(smooth$basis, frame)
  }
  x <- x %*% smooth$rotation
  colnames(x) <- paste0(smooth$basis$label, ".", seq_len(ncol(x)))
  x
}
