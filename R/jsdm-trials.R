# The trials of a joint model's responses, as a matrix of rows by species. A species whose family
# has none gets 1.

most_jsdm_trials <- 10000

# NULL if no species has trials.
jsdm_model_trials <- function(trials, y, data, family, call) {
  wanted <- jsdm_property(family, "has_trials")
  if (any(wanted) && is.null(trials)) {
    abort_plain(sprintf("The %s family needs `trials`.", family[wanted][1]),
                i = "Give `trials`, or use `family = \"probit\"` for presences.", call = call)
  }
  if (!any(wanted) && !is.null(trials)) {
    abort_plain(sprintf("`trials` is not used, as the model has no %s species.",
                        jsdm_family_labels("has_trials", TRUE)),
                i = "Give such a `family`, or `trials = NULL`.", call = call)
  }
  if (any(wanted)) jsdm_trials(trials, data, colnames(y), wanted, call, y)
}

# Those of the rows of `data`, or of the fitted rows, for the species whose prediction needs them.
jsdm_predicted_trials <- function(model, data, output, call) {
  species <- species_names(model)
  needed <- c(if (output$type %in% c("presence", "richness", "simulated")) species[output$species],
              output$given)
  wanted <- jsdm_property(species_family(model), "has_trials") & species %in% needed
  trials <- output$trials
  if (!any(wanted) && !is.null(trials)) {
    abort_input(c("{.arg trials} is not used by this prediction.",
                  i = "A binomial's expected response is its chance of success in one trial."),
                call = call)
  }
  if (!any(wanted) || is.null(trials %||% data)) {
    return(if (any(wanted)) model$trials)
  }
  trials <- trials %||% model$arguments$trials
  if (is.null(output$trials) && length(trials) > 1 && !all(species[wanted] %in% names(trials))) {
    abort_input(c("The model's {.arg trials} go by row, so new rows need their own.",
                  i = "Give {.arg trials}, such as {.code trials = 1}."), call = call)
  }
  trials <- jsdm_trials(trials, data %||% model$arguments$data, species, wanted, call)
  trials[, column_species(model), drop = FALSE]
}

# Where `y` is missing there may have been no trials.
jsdm_trials <- function(trials, data, species, wanted, call, y = NULL) {
  values <- matrix(1L, nrow(data), length(species))
  given <- jsdm_trial_columns(trials, data, species, wanted, call)
  for (i in seq_len(ncol(given))) {
    j <- which(wanted)[i]
    unseen <- if (is.null(y)) FALSE else is.na(y[, j])
    own <- replace(given[, i], unseen & is.na(given[, i]), 0)
    row <- which(is.na(own) | own != round(own) | own < 1 - unseen | own > most_jsdm_trials)[1]
    if (!is.na(row)) {
      abort_plain(
        sprintf("Species %s has %s for its `trials` in row %d.", quoted(species[j]),
                format(own[row]), row),
        i = sprintf("Give a whole number from 1 to %s.", with_commas(most_jsdm_trials)),
        i = if (!is.null(y)) "Where no trial was made, make `y` missing.", call = call
      )
    }
    values[, j] <- as.integer(own)
  }
  values
}

# A column for each species that is `wanted`.
jsdm_trial_columns <- function(trials, data, species, wanted, call) {
  rows <- nrow(data)
  if (rlang::is_string(trials)) {
    if (!trials %in% names(data)) {
      abort_plain(sprintf("The data lack the column %s, for `trials`.", quoted(trials)),
                  i = did_you_mean(trials, names(data)) %||% "Add it, or give `trials` as numbers.",
                  call = call)
    }
    trials <- data[[trials]]
  }
  if (is.null(dim(trials)) && any(species %in% names(trials))) {
    trials <- matrix(trials, rows, length(trials), TRUE, list(NULL, names(trials)))
  }
  trials <- if (is.data.frame(trials)) as.matrix(trials) else plain_column(trials, call)
  is_table <- is.matrix(trials) && nrow(trials) == rows &&
    (!is.null(colnames(trials)) || ncol(trials) == length(species))
  if (!is.numeric(trials) || !(is_table || all(length(dim(trials)) < 2,
                                               length(trials) %in% c(1, rows)))) {
    abort_input(c(
      "{.arg trials} must be one number, {rows} numbers, or a matrix like {.arg y}.",
      i = "It may also name a column of the data, or have one number for each species, by name."
    ), call = call)
  }
  if (!is_table) {
    return(matrix(trials, rows, sum(wanted)))
  }
  trials[, match_species(species[wanted], colnames(trials) %||% species, "`trials`", call),
         drop = FALSE]
}
