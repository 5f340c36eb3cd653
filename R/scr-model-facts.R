# Small questions that every part asks of a capture-recapture model.

model_meshes <- function(model) {
  labels <- names(model$data$sessions)
  stats::setNames(by_session(model$mesh$sessions, labels, "mesh", NULL), labels)
}

has_groups <- function(model) {
  length(model$groups) > 0
}

animals_seen <- function(model) {
  if (is_open(model)) {
    return(nrow(model$animals))
  }
  sum(vapply(model$data$sessions, function(session) nrow(session$animals), 0L))
}

is_open <- function(model) {
  !is.null(model$open)
}

density_name <- function(model) {
  if (is_open(model)) "superD" else "D"
}

is_cjs <- function(model) {
  identical(model$open$recruitment, "none")
}

# The stratum of each animal, in the core's order.
animal_strata <- function(model) {
  sizes <- lengths(lapply(model$parts$strata, `[[`, "cohorts"))
  rep(seq_along(sizes), sizes)
}

# The row of each of the core's animals among those of the whole survey.
animal_rows <- function(model) {
  if (is_open(model)) {
    return(seq_len(animals_seen(model)))
  }
  sizes <- vapply(model$data$sessions, function(session) nrow(session$animals), 0L)
  unlist(lapply(seq_len(nrow(model$strata)), function(i) {
    sum(sizes[seq_len(model$strata$session[i] - 1)]) + stratum_animals(model, i)$rows
  }))
}
