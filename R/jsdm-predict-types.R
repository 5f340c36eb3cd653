# What a joint model can predict, and for which species.

# The core's `quantity`, and the field of a family's record that a species `needs` for it.
jsdm_prediction_types <- matrix(c(
  "response", "response", NA, "Expected response",
  "presence", "presence", "has_presence", "Chance of presence",
  "amount", "amount", "has_mean_amount", "Expected amount where present",
  "link", "link", NA, "Linear predictor",
  "simulated", "link", NA, "Simulated response",
  "richness", "presence", "has_presence", "Expected richness",
  "total", "response", NA, "Expected total",
  "traits", "response", "has_presence", "Community-weighted mean",
  "detection", "presence", NA, "Chance of detection",
  "realised_presence", "realised", "has_visits", "Chance of presence, given the visits",
  "realised_richness", "realised", "has_visits", "Species present, seen or not",
  "detected", "detected", "has_visits", NA # only for scores
), ncol = 4, byrow = TRUE)
dimnames(jsdm_prediction_types) <- list(jsdm_prediction_types[, 1],
                                        c("type", "quantity", "needs", "caption"))

# These draw in R, from what the core gives for each draw.
drawn_types <- c("simulated", "realised_richness")

# The fit as the prediction sees it: its model of detection, or with a higher class as presence.
predicted_fit <- function(fit, type, at_least, species, call) {
  check_choice(type, setdiff(rownames(jsdm_prediction_types), "detected"), call = call)
  if (is.null(fit$model[["visits"]]) && jsdm_prediction_types[type, "quantity"] == "realised") {
    refuse_without_visits(type, call)
  }
  if (type == "detection") {
    fit <- detection_fit(fit, call)
  }
  fit$classes_passed <- checked_at_least(at_least, fit$model,
                                         named_species(fit, species, "species", call), type, call)
  fit
}

# As chosen_species(), without the columns of amounts.
named_species <- function(fit, species, arg, call) {
  columns <- chosen_species(fit, species, arg, call)
  unique(column_species(fit$model)[columns])
}

# `elsewhere` is NULL if the prediction is at the fitted rows, as they were fitted.
check_realised <- function(type, elsewhere, call) {
  if (jsdm_prediction_types[type, "quantity"] == "realised" && !is.null(elsewhere)) {
    abort_plain(sprintf("`type = %s` is only for the fitted rows, with their visits.",
                        quoted(type)),
                i = "For other rows or units, use \"presence\" or \"richness\".", call = call)
  }
}

prediction_species <- function(fit, type, species, call) {
  model <- fit$model
  if (type == "link") {
    return(chosen_species(fit, species, "species", call))
  }
  if (type == "traits" && length(model$trait_data) == 0) {
    abort_input(c("The model has no traits to average.",
                  i = "Give {.arg traits} to {.fn jsdm_model}."), call = call)
  }
  chosen <- species_with(model, named_species(fit, species, "species", call), type,
                         !is.null(species), call)
  if (type %in% c("total", "traits") || (type == "richness" && has_hurdle_counts(model, chosen))) {
    check_like_families(model, chosen, type, call)
  }
  if (jsdm_prediction_types[type, "quantity"] %in% c("response", "amount")) {
    inform_heavy_tails(fit, chosen)
  }
  chosen
}

# Those of the `chosen` that have what the type needs. If they were named, all must.
species_with <- function(model, chosen, type, were_named, call) {
  needs <- jsdm_prediction_types[type, "needs"]
  family <- species_family(model)[chosen]
  unfit <- if (is.na(needs)) FALSE else !jsdm_property(family, needs)
  if (all(unfit) || (any(unfit) && were_named)) {
    wanted <- c(has_presence = "presences or counts", has_visits = "repeat visits",
                has_mean_amount = "hurdles, counts, classes or shares")[[needs]]
    abort_plain(
      sprintf("`type = %s` needs %s, and %s is %s.", quoted(type), wanted,
              listed_names(colnames(model$y)[chosen[unfit]]),
              paste(unique(given_families(model)[chosen[unfit]]), collapse = " or ")),
      i = "Choose other `species`, or use `type = \"response\"` or `\"total\"`.", call = call
    )
  }
  chosen[!unfit]
}

# Counts that are missing wherever a species is absent would count that species twice.
has_hurdle_counts <- function(model, chosen) {
  y <- model$y[, chosen, drop = FALSE]
  absent <- !is.na(y) & y == 0
  gaps <- is.na(y[, colSums(absent) == 0 & colSums(is.na(y)) > 0, drop = FALSE])
  any(apply(gaps, 2, function(gap) any(colSums(absent != gap) == 0)))
}

# Half of a lognormal mean comes from latent values over sqrt(s) SDs above their own mean. If the
# rows are too few to hold one, the expected count is an extrapolation, whatever its summary.
inform_heavy_tails <- function(fit, chosen) {
  model <- fit$model
  own <- pmax(chosen, amount_columns(model, chosen))[
    jsdm_property(species_family(model)[chosen], "point") == "median"
  ]
  if (length(own) == 0) {
    return(invisible())
  }
  reach <- max(stats::qnorm(1 / nrow(model$y), lower.tail = FALSE), 2)
  heavy <- own[colMeans(fit$samples$variance[, own, drop = FALSE] > reach^2) > 0.5]
  if (length(heavy) > 0) {
    inform_plain(
      sprintf("The expected counts of %s may be far above any that were seen.",
              listed_names(colnames(model$y)[heavy], 3)),
      i = "Their latent variance is so large that counts too rare to observe decide the mean.",
      i = "Use `type = \"simulated\"` for typical counts, or fit the negative binomial."
    )
  }
}

check_like_families <- function(model, chosen, type, call) {
  kind <- jsdm_property(species_family(model)[chosen], "kind")
  if (all(kind == kind[1])) {
    return(invisible())
  }
  groups <- split(colnames(model$y)[chosen], factor(kind, unique(kind)))
  abort_plain(
    sprintf("`type = %s` cannot combine %s.", quoted(type),
            paste0(names(groups), " (", vapply(groups, listed_names, "", 3), ")",
                   collapse = " and ")),
    i = "Name species of one kind in `species`.",
    i = if (type == "total") "For a species' presence and amount in one, use a hurdle `family`.",
    call = call
  )
}
