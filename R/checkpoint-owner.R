# Whether a checkpoint belongs to the model that is being fitted.

# The parts of a model that other packages help to compute, as with poly() and smooths. Their last
# digits differ between machines.
computed_parts <- c("designs", "rows", "scale", "start", "priors", "x", "x_map", "design",
                    "traits", "trait_map")

# A list of the `whole` model, less anything that depends on where it was built, and of the `fields`
# by which one that is built again is recognised.
model_identity <- function(model) {
  UseMethod("model_identity")
}

#' @export
model_identity.default <- function(model) {
  list(whole = model, fields = unclass(model))
}

journal_owner <- function(journal) {
  if (is.null(journal$owner)) {
    identity <- model_identity(journal$model)
    fields <- identity$fields[order(names(identity$fields), method = "radix")]
    computed <- names(fields) %in% computed_parts & any(c("design", "designs") %in% names(fields))
    journal$owner <- list(
      family = class(journal$model)[1],
      data = cpp_checksum_object(fields[["y"]] %||% fields[["data"]]),
      model = cpp_checksum_object(identity$whole), given = cpp_checksum_object(fields[!computed]),
      sums = weighted_sums(fields[computed]), settings = journal$settings
    )
  }
  journal$owner
}

# For each array of numbers in the list `x`, a sum that any edit would change, and its scale.
weighted_sums <- function(x) {
  sums <- rapply(x, function(values) {
    if (is.numeric(values)) {
      values <- values[is.finite(values)]
      c(sum(values * cos(seq_along(values))), sum(abs(values)))
    }
  }, how = "unlist")
  matrix(as.numeric(sums), 2)
}

# Why the `saved` journal is another model's, or NULL if it is this one's.
owner_difference <- function(saved, owner, run) {
  same <- function(part) identical(saved$owner[[part]], owner[[part]])
  if (!same("family")) {
    return("belongs to another kind of model")
  }
  matches <- if (is.null(saved$owner$given)) {
    # Release 1.0.0 stored only the checksum, which a model that is built again need not have.
    same("model") || (!is.null(run$made_stages) && run$made_stages(saved$stages))
  } else {
    same("given") && identical(dim(saved$owner$sums), dim(owner$sums)) &&
      all(abs(saved$owner$sums[1, ] - owner$sums[1, ]) <= 1e-7 * owner$sums[2, ] + 1e-9)
  }
  if (isTRUE(matches)) NULL else if (!same("data")) "belongs to a model of other data" else
    "belongs to another model, or to one with other covariates or priors"
}
