# An open model's starting values and default priors, in whatever unit its intervals have.

# Extends the `closed` model's scr_parameter_scales(). The guess is a steady population, of which
# three in four survive each interval.
open_parameter_scales <- function(model, meshes, closed) {
  interval <- mean(model$open$intervals)
  # What `move.a` is divided by, to give a typical move in a typical interval.
  duration <- if (model$open$movement == "diffusion") sqrt(interval) else 1
  habitat_sd <- stats::sd(model$open$habitat %||% 0:1)
  phi <- 0.75^(1 / interval)
  entrants <- 1 + 0.25 * length(model$open$intervals)
  rounded <- function(centre, sd) c(log(signif(centre, 2)), signif(sd, 2))
  list(
    guesses = c(closed$guesses, list(
      phi = stats::qlogis(phi), b = log(0.25), f = log1p(-phi), lambda = 0,
      superD = if (!model$conditional) closed$guesses$D + log(entrants), move.b = log(2), drift = 0,
      move.a = log(max(exp(closed$guesses$sigma), cell_sides(meshes)) / duration)
    )),
    priors = c(closed$priors, list(
      superD = closed$priors$D, phi = c(stats::qlogis(0.5^(1 / interval)), pi / sqrt(3)),
      b = c(-1, 2), f = rounded(0.3 / interval, 1.5), lambda = rounded(1, 0.7 / interval),
      move.a = rounded(exp(closed$priors$sigma[1]) / duration, 1.5), move.b = rounded(2, 1),
      drift = c(0, signif(2 / habitat_sd, 2))
    )),
    steps = list(lambda = 1 / interval, drift = 1 / habitat_sd)
  )
}
