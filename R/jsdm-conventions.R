# The defaults in which gannet differs from Hmsc. They fill in priors, and the sampler never sees
# which were chosen.

# Of a model, or of its arguments. Without the field they are Hmsc's, as in stored format 1.
jsdm_conventions <- function(x) {
  x[["conventions"]] %||% "hmsc"
}
