# A closed model's own checks: its mesh against the fitted sigma, and its data against simulations.

# The half-normal sigma that each parameter set is most like.
fitted_sigmas <- function(fit) {
  detection_ranges(fit, exp(-2)) / 2
}

round_up <- function(x) {
  unit <- 10^(floor(log10(x)) - 1)
  ceiling(x / unit) * unit
}

mesh_checks <- function(fit, call) {
  model <- fit$model
  sigma <- min(fitted_sigmas(fit))
  side <- max(cell_sides(model_meshes(model)))
  spacing_row <- function(check, spacing, most, wanted, subject, advice) {
    proposed <- signif(wanted * sigma, 2)
    check_row(check, spacing <= most * sigma, spacing / sigma,
              sprintf("%s %s m apart, which is %.2f sigma.", subject, signif(spacing, 3), spacing / sigma),
              sprintf(advice, as_labels(proposed)), proposed)
  }
  c(
    list(buffer_check(fit, call),
         spacing_row("spacing", side, 1, 0.5, "Cells are", "Make the mesh with `spacing = %s`.")),
    if (!is.null(model$search_spacing)) {
      list(spacing_row("search spacing", model$search_spacing, 0.8, 0.4, "Points are",
                       "Build the model with `search_spacing = %s`."))
    }
  )
}

# A mesh that came from elsewhere is credited with its widest margin round the detectors.
mesh_buffer <- function(session, mesh) {
  places <- session$vertices %||% session$detectors
  margins <- c(range(mesh$cells$x) - range(places$x), range(mesh$cells$y) - range(places$y))
  if (is.na(mesh$buffer)) max(margins * c(-1, 1), 0) + 50 * sqrt(mesh$cell_area) else mesh$buffer
}

buffer_check <- function(fit, call) {
  model <- fit$model
  buffer <- min(unlist(Map(mesh_buffer, model$data$sessions, model_meshes(model))))
  sigma <- max(fitted_sigmas(fit))
  widest <- max(1.5 * buffer, min(max(detection_ranges(fit, 1e-7)), 30 * sigma))
  radii <- unique(round_up(exp(seq(log(buffer), log(widest), length.out = 25))))
  radii <- c(buffer, radii[radii > buffer])
  seen <- cumsum(seen_by_distance(fit, radii, sigma, call))
  bias <- seen[length(seen)] / seen - 1
  proposed <- radii[which(bias < 0.001)[1]]
  check_row(
    "buffer", isTRUE(bias[1] < 0.01), bias[1],
    sprintf("It is %s m, or %.1f sigma, and animals beyond it raise density by %s.",
            with_commas(buffer), buffer / sigma,
            if (isTRUE(bias[1] < 1e-4)) "under 0.01%" else sprintf("about %s%%", signif(100 * bias[1], 2))),
    sprintf("Unless the habitat ends there, make the mesh with `buffer = %s`, and check again.",
            as_labels(proposed)),
    proposed
  )
}

# The area of even density that is seen from each ring round the detectors, summed over sessions.
seen_by_distance <- function(fit, radii, sigma, call) {
  model <- fit$model
  meshes <- lapply(model$data$sessions, function(session) {
    places <- detector_nodes(session, max(sigma, model$search_spacing))
    extent <- (diff(range(places$x)) + 2 * max(radii)) * (diff(range(places$y)) + 2 * max(radii))
    lattice <- new_lattice(places$x, places$y, max(radii), max(sigma / 3, sqrt(extent / 2e5)), call)
    ring <- 1 + Reduce(`+`, lapply(radii, function(radius) {
      !cells_near_points(lattice, places$x, places$y, radius)
    }))
    cell <- which(ring <= length(radii)) - 1
    width <- length(lattice$x)
    list(cells = new_frame(list(x = lattice$x[cell %% width + 1], y = lattice$y[cell %/% width + 1])),
         cell_area = lattice$spacing^2 / 1e4, ring = ring[cell + 1])
  })
  strata <- seq_len(nrow(model$strata))
  parts <- with_cells(model, meshes, list(rows = constant_rows(length(strata), 0), stratum = strata))
  parts <- without_animals(parts)
  parts$strata <- lapply(parts$strata, function(tables) tables[!names(tables) %in% c("distances", "paths")])
  parts$capped_sites <- pick_rows(parts$capped_sites, 0)
  model$designs$resistance <- NULL
  sums <- zone_sums(model, parts, lapply(meshes, `[[`, "ring"), length(radii),
                    rbind(stats::coef(fit)), call)
  areas <- rep(sums$expected[1, ], lengths(lapply(parts$strata, `[[`, "totals")))
  colSums(areas * matrix(sums$seen, length(areas)))
}

# A test cheap enough to follow every fit.
buffer_problem <- function(fit) {
  buffer <- min(vapply(fit$model$mesh$sessions, `[[`, 0, "buffer"))
  if (!is.na(buffer) && is.null(fit$model$arguments$distance) &&
        buffer < max(detection_ranges(fit, 0.02))) {
    list(buffer = c(
      sprintf("The buffer of %s m is only %.1f sigma, so density may be too high.",
              with_commas(buffer), buffer / max(fitted_sigmas(fit))),
      "Unless the habitat ends there, widen it. `check_fit()` proposes a width."
    ))
  }
}

# What an unusually high value of each statistic suggests, and what a low one does.
predictive_advice <- list(
  "animals seen" = rep("Check the priors, and any fixed parameter.", 2),
  "recaptures per animal" = rep("Check the priors, and try a learned response such as `bk`.", 2),
  "share seen once" = c("Animals may differ, or pass through. Try `h2`, `hcov` or `b`.",
                        "Animals may be drawn back to detectors. Try `b` or `bk`."),
  "dispersion between animals" = c("Animals differ in detection. Try `h2`, `hcov` or `bk`.",
                                   "Animals are more alike than modelled. Try another `detectfn`."),
  "dispersion between detectors" = c(
    "Detectors or places differ. Try a covariate of detectors or of density.",
    "Detectors may fill up. Check the type of `detector`."
  ),
  "dispersion between occasions" = c("Detection varies in time. Try `t`, `T` or an occasion covariate.",
                                     "Detectors may fill up. Check the type of `detector`."),
  "spread of recaptures" = rep("Try another `detectfn`, or sigma by class.", 2),
  "longest move" = c("Check that animal's identity, or try a longer tail such as \"HEX\".",
                     "Try a `detectfn` with a shorter tail.")
)

# Pearson's statistic for counts that should follow effort, and its degrees of freedom.
dispersion_sums <- function(counts, effort) {
  expected <- (sum(counts) * effort / sum(effort))[effort > 0]
  if (sum(counts) == 0) c(0, 0) else
    c(sum((counts[effort > 0] - expected)^2 / expected), length(expected) - 1)
}

survey_statistics <- function(survey) {
  parts <- lapply(survey$sessions, function(session) {
    captures <- session$captures
    total <- function(group, size) group_sums(captures$count, group, size)
    xy <- capture_places(session)
    centre <- rowsum(xy * captures$count, captures$animal) / total(captures$animal, nrow(session$animals))
    list(
      counts = total(captures$animal, nrow(session$animals)),
      squared = unname(rowSums((xy - centre[captures$animal, , drop = FALSE])^2)),
      weights = captures$count,
      detectors = dispersion_sums(total(captures$detector, nrow(session$effort)), rowSums(session$effort)),
      occasions = dispersion_sums(total(captures$occasion, ncol(session$effort)), colSums(session$effort))
    )
  })
  pooled <- stack_columns(parts)
  ratio <- function(sums) sum(sums[c(TRUE, FALSE)]) / sum(sums[c(FALSE, TRUE)])
  counts <- pooled$counts
  stats::setNames(c(
    length(counts), mean(counts) - 1, mean(counts == 1), stats::var(counts) / mean(counts),
    ratio(pooled$detectors), ratio(pooled$occasions),
    sqrt(sum(pooled$weights * pooled$squared) / (2 * sum(counts - 1))), sqrt(max(pooled$squared, 0))
  ), names(predictive_advice))
}

predictive_statistics <- function(fit, replicates, call) {
  observed <- survey_statistics(fit$model$data)
  simulated <- do.call(rbind, simulate_surveys(fit$model, replicate_points(fit, replicates), call,
                                               survey_statistics))
  usable <- is.finite(observed) & colSums(is.finite(simulated)) > 0
  list(observed = observed[usable], simulated = simulated[, usable, drop = FALSE])
}

predictive_checks <- function(predictive) {
  lapply(names(predictive$observed), function(name) {
    simulated <- predictive$simulated[, name]
    simulated <- simulated[is.finite(simulated)]
    observed <- predictive$observed[[name]]
    tails <- (1 + c(sum(simulated >= observed), sum(simulated <= observed))) / (1 + length(simulated))
    usual <- signif(stats::quantile(simulated, c(0.025, 0.975), names = FALSE), 3)
    check_row(
      paste("predictive:", name), min(tails) > 0.005, tails[1],
      sprintf("Observed %s, and 95%% of simulations give %s to %s.", signif(observed, 3), usual[1], usual[2]),
      predictive_advice[[name]][which.min(tails)]
    )
  })
}
