# Hurdle species. A model has a column for each species, which for a hurdle is its presence, and
# after those one for each hurdle's amount. `model$amounts` gives each species' second column, or 0.
# What concerns niches and loadings goes by columns, and what concerns responses by species.

species_count <- function(model) {
  length(model[["amounts"]] %||% model$family)
}

species_names <- function(model) {
  colnames(model$y)[seq_len(species_count(model))]
}

# The column of each species' amount, or 0.
amount_columns <- function(model, species) {
  c(model[["amounts"]], integer(length(model$family)))[species]
}

with_amounts <- function(model, species) {
  union(species, setdiff(amount_columns(model, species), 0))
}

is_amount_column <- function(model, columns = seq_along(model$family)) {
  columns > species_count(model)
}

# The species of each column.
column_species <- function(model) {
  c(seq_len(species_count(model)), which(model[["amounts"]] > 0))
}

# The family of each species, where `model$family` has that of each column.
species_family <- function(model) {
  family <- model$family[seq_len(species_count(model))]
  hurdles <- which(model[["amounts"]] > 0)
  all <- names(jsdm_family_table)
  replace(family, hurdles,
          all[match(model$family[model[["amounts"]][hurdles]], jsdm_property(all, "amount"))])
}

# The responses as they were given, or with visits whether any saw the species.
species_responses <- function(model, rows = TRUE, species = seq_len(species_count(model))) {
  if (is.null(model[["amounts"]])) {
    return(model$y[rows, species, drop = FALSE])
  }
  joined_hurdles(model$y[rows, with_amounts(model, species), drop = FALSE], model, species)
}

# From the columns of with_amounts() to the species, and back.
joined_hurdles <- function(values, model, species) {
  y <- values[, seq_along(species), drop = FALSE]
  hurdles <- which(amount_columns(model, species) > 0)
  y[, hurdles] <- ifelse(y[, hurdles] > 0, values[, -seq_along(species)], 0L)
  y
}

split_hurdles <- function(y, model, species = seq_len(ncol(y))) {
  hurdles <- which(amount_columns(model, species) > 0)
  if (length(hurdles) == 0) {
    return(y)
  }
  amounts <- y[, hurdles, drop = FALSE]
  y[, hurdles] <- amounts > 0
  colnames(amounts) <- paste0(colnames(amounts), ":amount")
  cbind(y, replace(amounts, which(amounts == 0), NA))
}

# From an offset by row, or by row and species, to one by column. It scales an amount, whose link
# is the log. It leaves the presence alone, whose probit has no such unit.
hurdle_offset <- function(offset, model) {
  if (is.null(offset) || is.null(model[["amounts"]])) {
    return(offset)
  }
  offset <- matrix(offset, NROW(offset), species_count(model))
  offset <- offset[, column_species(model), drop = FALSE]
  offset[, which(model$amounts > 0)] <- 0
  offset
}

# And back again.
species_offset <- function(offset, model) {
  if (is.null(offset) || is.null(model[["amounts"]])) offset else
    offset[, pmax(model$amounts, seq_along(model$amounts)), drop = FALSE]
}

# From a model with a column for each species. Presences and amounts have their own effects of
# traits, and each follows the tree on its own.
with_hurdle_columns <- function(model, call) {
  amount <- jsdm_property(model$family, "amount")
  hurdles <- which(!is.na(amount))
  if (length(hurdles) == 0) {
    return(model)
  }
  check_amounts_vary(model, call)
  inform_hurdle_offset(model, hurdles)
  model$amounts <- replace(integer(length(amount)), hurdles, length(amount) + seq_along(hurdles))
  model$y <- split_hurdles(model$y, model)
  check_distinct_names(colnames(model$y), "The species and their amounts", call)
  owner <- column_species(model)
  model$family <- c(replace(model$family, hurdles, "probit"), amount[hurdles])
  model[c("y_centre", "y_scale")] <- lapply(model[c("y_centre", "y_scale")], `[`, owner)
  model["offset"] <- list(hurdle_offset(model$offset, model))
  model$trials <- model$trials[, owner, drop = FALSE]
  is_amount <- is_amount_column(model)
  traits <- model$traits[owner, , drop = FALSE]
  names <- c(colnames(traits), paste0(colnames(traits), ":amount"))
  model$traits <- `colnames<-`(cbind(traits * !is_amount, traits * is_amount), names)
  model$trait_map <- `dimnames<-`(kronecker(diag(2), model$trait_map), list(names, names))
  if (!is.null(model$correlation)) {
    check_memory(40 * length(owner)^2, "The tree's correlations", "Fit fewer species.", call)
    model$correlation <- `dimnames<-`(
      model$correlation[owner, owner] * outer(is_amount, is_amount, "=="),
      rep(list(colnames(model$y)), 2)
    )
  }
  model
}

# More equal amounts than coefficients would be fitted exactly, by a variance of 0.
check_amounts_vary <- function(model, call) {
  amount <- jsdm_property(model$family, "amount")
  equal <- Filter(function(j) {
    own <- model$y[which(model$y[, j] > 0), j]
    length(own) > max(ncol(model$x), 2) && all(own == own[1])
  }, which(jsdm_property(amount, "is_continuous")))
  if (length(equal) > 0) {
    abort_plain(
      sprintf("A lognormal amount must vary, and that of %s is the same wherever it is present.",
              listed_names(colnames(model$y)[equal])),
      i = "Give those species the family \"probit\" and `y > 0`.",
      i = "For counts, use \"hurdle_negative_binomial\", and for classes of cover \"ordinal\".",
      call = call
    )
  }
}

inform_hurdle_offset <- function(model, hurdles) {
  offset <- if (is.matrix(model$offset)) rowMeans(model$offset[, hurdles, drop = FALSE]) else
    model$offset
  local_fixed_options()
  if (!is.null(offset) && max(abs(qr.resid(qr(cbind(1, model$x)), offset))) > 0.1) {
    inform_plain("The offset scales a hurdle's amount, and not its chance of presence.",
                 i = "For that to rise with effort too, add the log of effort to `formula`.")
  }
}

# The community's typical log amount, for each unit of effort.
typical_amount <- function(model) {
  means <- vapply(which(is_amount_column(model)), function(j) {
    logs <- log(model$y[, j]) - (model$offset[, j] %||% 0)
    if (jsdm_property(model$family[j], "has_log_link")) log(mean(exp(logs), na.rm = TRUE)) else
      mean(logs, na.rm = TRUE)
  }, 0)
  if (any(is.finite(means))) mean(means[is.finite(means)]) else 0
}
