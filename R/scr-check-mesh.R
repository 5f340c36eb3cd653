# What a fit and its checks say of its mesh.

# For each parameter set, the sigma of the half-normal that falls to exp(-2) at the same distance.
fitted_sigmas <- function(fit) {
  detection_ranges(fit, exp(-2)) / 2
}

round_up <- function(x) {
  unit <- 10^(floor(log10(x)) - 1)
  ceiling(x / unit) * unit
}

mesh_checks <- function(fit, call) {
  model <- fit$model
  # Fits of release 1.0.0 hold none.
  errors <- fit$mesh_errors %||% mesh_errors(fit, choose_backend("cpu", call = call))
  rows <- lapply(c("buffer", "spacing"), function(part) {
    error <- errors[[part]]
    words <- mesh_words(model, part, error)
    value <- if (part == "buffer") error$change else error$size / error$sigma
    check_row(part, error$excess <= 1, value, words[1], words[2], error$proposed)
  })
  spacing <- model$search_spacing
  sigma <- min(fitted_sigmas(fit))
  proposed <- signif(0.4 * sigma, 2)
  c(rows, if (!is.null(spacing)) list(check_row(
    "search spacing", spacing <= 0.8 * sigma, spacing / sigma,
    sprintf("Points are %s m apart, which is %.2f sigma.", signif(spacing, 3), spacing / sigma),
    sprintf("Build the model with `search_spacing = %s`.", as_labels(proposed)), proposed
  )))
}

mesh_problems <- function(fit) {
  errors <- Filter(function(error) error$is_measured && error$excess > 1,
                   fit$mesh_errors[c("buffer", "spacing")])
  Map(function(part, error) mesh_words(fit$model, part, error), names(errors), errors)
}

# The finding and the remedy for the error of one `part`.
mesh_words <- function(model, part, error) {
  percent <- signif(100 * abs(error$change), 2)
  effect <- if (error$is_measured && percent >= 0.01) {
    sprintf(", and makes %s about %s%% too %s", error$result, as_labels(percent),
            if (error$change > 0) "high" else "low")
  } else if (!is.na(percent)) {
    sprintf(", and moves %s by under %s%%", if (is_cjs(model)) "the results" else "density",
            as_labels(max(percent, 0.01)))
  }
  # Signals have no sigma.
  size <- paste(as_labels(signif(error$size, 3)), "m")
  size <- if (has_signals(model)) paste("is", size) else
    sprintf("of %s is %.*f sigma", size, if (part == "buffer") 1L else 2L, error$size / error$sigma)
  finding <- sprintf("The %s %s%s.", part, size, effect %||% "")
  c(finding, if (part == "buffer") buffer_remedy(model, error) else paste(c(
    "The fit could not afford smaller cells."["spacing" %in% model$mesh$recipe$left],
    sprintf("Make the mesh with `spacing = %s`.", as_labels(error$proposed))
  ), collapse = " "))
}

buffer_remedy <- function(model, error) {
  recipe <- model$mesh$recipe
  is_left <- "buffer" %in% recipe$left && can_try_meshes(model)
  if (!is_left && !is.na(error$proposed)) {
    return(sprintf("Unless the habitat ends there, make the mesh with `buffer = %s`.",
                   as_labels(error$proposed)))
  }
  paste0(
    "The tail of detection is too long for any buffer", if (is_left) " that the fit could use",
    if (length(recipe$maps) > 0) ", or the covariates end there or gain a level",
    ". Say where `habitat` ends, or shorten the tail with another `detectfn`, `fixed` or `priors`."
  )
}
