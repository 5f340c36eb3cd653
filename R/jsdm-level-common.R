# Common levels: one random effect that every species shares. It is a factor on which all species
# have the same loading, which is the effect's SD.

is_common_level <- function(level) {
  isTRUE(level[["common"]])
}

# The names of the levels that give associations.
associated_levels <- function(model) {
  as.character(names(Filter(Negate(is_common_level), model$levels)))
}

check_common_priors <- function(given, call) {
  for (name in intersect(c("nu", "a2", "b2", "shrinkage"), names(given))) {
    abort_plain(sprintf("The prior `%s` is not used by a common level.", name),
                i = "Remove it, as `a1` and `b1` set the prior of the effect's SD.", call = call)
  }
}

# Its SD then has the prior median 0.15, and the tail of a Cauchy.
common_shrinkage <- function(priors, given) {
  own <- list(a1 = 0.5, b1 = 0.005)
  unset <- setdiff(names(own), given)
  c(replace(priors, unset, own[unset]), common = TRUE)
}

jsdm_common_blocks <- function(model, samples) {
  names <- names(Filter(is_common_level, model$levels))
  Map(function(label, name) jsdm_block(label, unname(samples$levels[[name]]$lambda[, 1, 1])),
      sprintf("sd_%s", names), names)
}
