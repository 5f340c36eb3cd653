# Linear algebra that gives the same bits whatever the BLAS, its threads and `options(matprod)`.
# A chain magnifies any change in its set-up, so gannet's code uses these in place of R's own.

# As `%*%`.
`%times%` <- function(a, b) {
  if (!is.matrix(a)) a <- rbind(a, deparse.level = 0)
  if (!is.matrix(b)) b <- if (length(b) == ncol(a)) matrix(b) else matrix(b, 1)
  product <- cpp_product(a, b)
  if (!is.null(rownames(a) %||% colnames(b))) {
    dimnames(product) <- list(rownames(a), colnames(b))
  }
  product
}

cross_product <- function(a, b = a) {
  t(a) %times% b
}

tcross_product <- function(a, b = a) {
  as.matrix(a) %times% t(b)
}

# The upper triangular root, as chol() gives it.
cholesky <- function(x) {
  t(cpp_cholesky(x) %||% stop("A matrix is not positive definite.", call. = FALSE))
}

# The upper triangular root of a covariance, which may be singular.
covariance_root <- function(covariance) {
  sds <- sqrt(pmax(diag(covariance), 1e-24))
  correlation <- covariance / tcross_product(sds)
  diag(correlation) <- 1 + 1e-8
  cholesky(correlation) * rep(sds, each = length(sds))
}

is_positive_definite <- function(x) {
  !is.null(cpp_cholesky(x))
}

invert_upper <- function(x) {
  t(cpp_invert_lower(t(x)))
}

invert_positive_definite <- function(x) {
  tcross_product(invert_upper(cholesky(x)))
}

# The `values`, largest first, and the `vectors`. Only the lower triangle is read.
symmetric_eigen <- function(x) {
  parts <- cpp_eigen(x)
  largest_first <- rev(seq_along(parts$values))
  list(values = parts$values[largest_first], vectors = parts$vectors[, largest_first, drop = FALSE])
}

# Until the caller returns, makes other packages' code, such as poly() and mgcv's bases, give the
# same numbers and names in every session.
local_fixed_options <- function(frame = parent.frame()) {
  rlang::local_options(matprod = "default", OutDec = ".", scipen = 0, .frame = frame)
  threads <- RhpcBLASctl::blas_get_num_procs()
  if (threads > 1) {
    restore <- as.call(list(RhpcBLASctl::blas_set_num_threads, threads))
    do.call(on.exit, list(restore, add = TRUE), envir = frame)
    RhpcBLASctl::blas_set_num_threads(1)
  }
}
