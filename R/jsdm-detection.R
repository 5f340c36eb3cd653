# What a fit with visits says of detection.

# From the core's draws to the scale of the user's covariates.
detection_draws <- function(out, map) {
  if (!is.null(map)) {
    list(alpha = unscale_rows(out[["alpha"]], map), alpha_mean = unscale_rows(out$alpha_mean, map),
         alpha_sd = sqrt(unscale_rows(out$alpha_sd^2, map^2)))
  }
}

detection_arrays <- function(model, samples) {
  if (!is.null(model[["visits"]])) {
    own <- jsdm_property(model$family, "has_visits")
    c(list(alpha = samples[["alpha"]][, , own, drop = FALSE]), samples[c("alpha_mean", "alpha_sd")])
  }
}

# Detection is a probit regression on the visits. As a fit of that alone, it can be predicted, drawn
# along a gradient and mapped like any other. Its `places` are each visit's row and number.
detection_fit <- function(fit, call) {
  visits <- fit$model[["visits"]]
  if (is.null(visits)) {
    refuse_without_visits("detection", call)
  }
  own <- which(jsdm_property(fit$model$family, "has_visits"))
  made <- visits_made(visits$y, own)
  alpha <- fit$samples[["alpha"]][, , own, drop = FALSE]
  model <- list(
    format_version = format_version,
    y = matrix(NA_integer_, sum(made), length(own), dimnames = list(NULL, dimnames(alpha)[[3]])),
    y_centre = numeric(length(own)), y_scale = rep(1, length(own)),
    family = rep("probit", length(own)), data = visits$data, formula = visits$design$formula,
    design = visits$design, given_offset = FALSE, levels = list(), arguments = list()
  )
  fit$model <- structure(model, class = class(fit$model))
  fit$samples <- list(beta = alpha, variance = matrix(1, nrow(alpha), length(own)), levels = list())
  fit$places <- list(row = row(made)[made], visit = col(made)[made])
  fit
}

refuse_without_visits <- function(type, call) {
  abort_plain(sprintf("`type = %s` needs a model of imperfect detection.", quoted(type)),
              i = "Give `y` to `jsdm_model()` as rows by species by visits.", call = call)
}

# Under one draw, the chance that each visit would see each species: by row, column and visit, and
# missing where there was no visit.
drawn_detection <- function(fit, draw, rows, columns) {
  visits <- fit$model$visits
  x <- matrix(visits$x[rows, , ], ncol = ncol(visits$map))
  link <- x %times% matrix(fit$samples[["alpha"]][draw, , columns], ncol(x))
  link <- aperm(array(link, c(length(rows), ncol(visits$x), length(columns))), c(1, 3, 2))
  stats::pnorm(link) + 0 * visit_records(visits, fit$model, rows, columns)
}

# That any visit would, by row and column, or NULL.
drawn_detected <- function(fit, draw, rows, columns) {
  if (!is.null(fit$model[["visits"]])) {
    -expm1(rowSums(log1p(-drawn_detection(fit, draw, rows, columns)), na.rm = TRUE, dims = 2))
  }
}

# What the visits would record of a community `y`. Other species keep the place of their one value.
simulated_visits <- function(fit, draw, rows, species, y) {
  chances <- drawn_detection(fit, draw, rows, species)
  given <- fit$model$visits$y[rows, species, , drop = FALSE]
  0 * given + c(y) * (is.na(chances) | stats::runif(length(chances)) < chances)
}

# Of the species seen in a row, the share seen on a single visit. In a removal design, where
# visits stop at the first detection, that says nothing.
single_detections <- function(records, visited) {
  seen <- rowSums(records[, visited, , drop = FALSE], na.rm = TRUE, dims = 2)
  if (any(seen > 1)) sum(seen == 1) / sum(seen > 0) else NaN
}

# Draws by rows: how many species are present, where each is drawn with its chance given the visits.
realised_richness <- function(predictor, inputs, request) {
  chances <- predicted_draws(predictor, inputs, request)
  rowSums(matrix(stats::runif(length(chances)) < chances, inputs$draws * inputs$rows)) + 0
}

# A species that the visits would seldom find may be rare or everywhere, and the data cannot say.
detection_checks <- function(fit) {
  if (is.null(fit$model[["visits"]])) {
    return(NULL)
  }
  own <- which(jsdm_property(fit$model$family, "has_visits"))
  rows <- thinned_rows(nrow(fit$model$y), 500)
  visited <- pmax(colSums(!is.na(fit$model$y[rows, own, drop = FALSE])), 1)
  draws <- thinned_rows(nrow(fit$samples$beta), 40)
  found <- vapply(draws, function(draw) colSums(drawn_detected(fit, draw, rows, own)) / visited,
                  numeric(length(own)))
  found <- apply(matrix(found, length(own)), 1, stats::median)
  elusive <- colnames(fit$model$y)[own][found < 0.2]
  finding <- sprintf("A row's visits find the most elusive species %.0f%% of the time.",
                     100 * min(found))
  list(check_row(
    "detection", length(elusive) == 0, min(found),
    paste0(finding,
           sprintf(" That is under 20%% for %s.", listed_names(elusive))[length(elusive) > 0]),
    paste("The occupancy of such a species rests on the other species and the priors, and so does",
          "its part of richness. Report its interval, or leave it out of `species`.")
  ))
}
