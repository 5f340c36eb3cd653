# An open model's starting values and default priors, in whatever unit its intervals have.

mean_interval <- function(model) {
  mean(model$open$intervals)
}

# The metres of `move.a` that give a typical move of this length in a typical interval.
movement_scale <- function(model, length) {
  length / if (model$open$movement == "diffusion") sqrt(mean_interval(model)) else 1
}

# A steady population, of which three in four survive each interval.
open_guesses <- function(model, meshes) {
  closed <- scr_guesses(model, meshes)
  phi <- 0.75^(1 / mean_interval(model))
  entrants <- 1 + 0.25 * length(model$open$intervals)
  c(closed[names(closed) != "D"], list(
    phi = stats::qlogis(phi), b = log(0.25), f = log1p(-phi), lambda = 0,
    superD = if (!model$conditional) closed$D + log(entrants), move.b = log(2), drift = 0,
    move.a = log(movement_scale(model, max(exp(closed$sigma), cell_sides(meshes))))
  ))
}

# By coefficient, the size of a step that matters.
open_units <- function(model) {
  units <- c(lambda = 1 / mean_interval(model), drift = 1 / stats::sd(model$open$habitat %||% 0:1))
  parameter <- rep(names(model$designs), lengths(lapply(model$designs, `[[`, "names")))
  unname(ifelse(parameter %in% names(units) & is.na(model$spreads), units[parameter], 1))
}

# As intercept_priors(), whose result is `closed`.
open_intercept_priors <- function(model, closed) {
  interval <- mean_interval(model)
  rounded <- function(centre, sd) c(log(signif(centre, 2)), signif(sd, 2))
  c(closed, list(
    superD = closed$D, phi = c(stats::qlogis(0.5^(1 / interval)), pi / sqrt(3)), b = c(-1, 2),
    f = rounded(0.3 / interval, 1.5), lambda = rounded(1, 0.7 / interval),
    move.a = rounded(movement_scale(model, exp(closed$sigma[1])), 1.5), move.b = rounded(2, 1),
    drift = c(0, signif(2 / stats::sd(model$open$habitat %||% 0:1), 2))
  ))
}
