# The constrained ordination that a joint model's learned axes give.

# Each draw's axes may be mixed and scaled freely, but their effect on the linear predictor is
# identified. So these are the principal axes of that effect's mean. The rows' scores have SD 1.
axis_ordination <- function(fit) {
  model <- fit$model
  columns <- model$axes$columns
  x <- unscaled_columns(model$x, model$x_map)[, columns, drop = FALSE]
  x <- t(t(x) - colMeans(x))
  beta <- matrix(colMeans(fit$samples$beta[, columns, , drop = FALSE]), length(columns))
  # Otherwise the normal species with the largest units would decide.
  beta <- t(t(beta) / jsdm_response_units(model)$scale)
  effects <- x %times% beta
  spectrum <- symmetric_eigen(cross_product(beta, cross_product(x, effects)) / (nrow(x) - 1))
  kept <- seq_len(min(model$axes$count, sum(spectrum$values > 1e-12 * spectrum$values[1])))
  # Each axis points towards its strongest species, so that two runs draw the same picture.
  turned <- apply(spectrum$vectors[, kept, drop = FALSE], 2, function(own) {
    own * sign(own[which.max(abs(own))])
  })
  turned <- matrix(turned, ncol = length(kept))
  sds <- sqrt(spectrum$values[kept])
  scores <- t(t(effects %times% turned) / sds)
  correlations <- cross_product(x, scores) / sqrt(pmax(colSums(x^2), 1e-300) * (nrow(x) - 1))
  places <- matrix_columns(rbind(scores, t(t(turned) * sds), unname(correlations)))
  sizes <- c(unit = nrow(x), species = ncol(beta), covariate = length(columns))
  result <- c(
    list(kind = rep(names(sizes), sizes),
         name = c(seq_len(nrow(x)), colnames(model$y), colnames(model$x)[columns])),
    stats::setNames(places, paste0("axis", kept))
  )
  plain <- Filter(function(values) is.null(dim(values)), as.list(model$data))
  plain <- plain[setdiff(names(plain), names(result))]
  result_frame(c(result, pick_rows(plain, c(seq_len(nrow(x)), rep(NA, sum(sizes[-1]))))),
               "gannet_ordination")
}
