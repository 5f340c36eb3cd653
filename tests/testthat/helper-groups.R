# Surveys of animals in groups, simulated in plain R. A group has one centre and meets detectors as
# one. At a meeting each member is recorded with chance `cohesion`, or with 0 each is on its own.
# Either way one animal follows the half-normal model exactly, so the true coefficients are known.

group_detectors <- data.frame(detector = 1:49, expand.grid(x = 60 * 1:7, y = 60 * 1:7))
group_cells <- expand.grid(x = seq(-60, 540, 30), y = seq(-60, 540, 30))
group_cells$slope <- c(scale(group_cells$x))

# `groups` is the number expected on the mesh. Sizes are 1 plus a geometric number, of mean `size`.
# If `fluid`, a meeting takes in whichever animals are near, so that no bond lasts.
grouped_study <- function(size, cohesion, groups = 150, fluid = FALSE, g0 = 0.2) {
  weight <- exp(0.4 * group_cells$slope)
  centres <- group_cells[sample.int(length(weight), stats::rpois(1, groups), TRUE, weight), ]
  group <- rep(seq_len(nrow(centres)), 1 + stats::rgeom(nrow(centres), 1 / size))
  squared <- outer(centres$x, group_detectors$x, "-")^2 + outer(centres$y, group_detectors$y, "-")^2
  chance <- g0 * exp(-squared / (2 * 35^2))
  draw <- function(chance) array(stats::runif(length(chance)) < chance, dim(chance))
  captures <- do.call(rbind, lapply(1:5, function(occasion) {
    seen <- if (fluid) {
      met <- stats::runif(ncol(chance)) < g0 / cohesion
      draw(sweep(chance[group, ] * cohesion / g0, 2, met, "*"))
    } else if (cohesion == 0) {
      draw(chance[group, ])
    } else {
      draw(cohesion * draw(chance / cohesion)[group, ])
    }
    at <- unname(which(seen, arr.ind = TRUE))
    data.frame(animal = at[, 1], occasion = rep(occasion, nrow(at)), detector = at[, 2])
  }))
  survey <- scr_data(captures, group_detectors, "proximity", occasions = 5)
  density <- groups * size * weight / sum(weight) / 0.09
  list(
    model = scr_model(survey, as_scr_mesh(group_cells), "HN", list(D ~ slope)),
    density = density, expected = groups * size, realised = length(group),
    beta = c(D.slope = 0.4, g0 = stats::qlogis(g0), sigma = log(35)),
    seen = tabulate(group[unique(captures$animal)])
  )
}

# An open population of groups, which enter and die as one. Survival is 0.7 and recruitment 0.3, so
# `groups` are expected in each of four years.
grouped_open_study <- function(size, cohesion, groups = 90, type = "JS") {
  entry <- rep(1:4, stats::rpois(4, groups * c(1, 0.3, 0.3, 0.3)))
  last <- entry + stats::rgeom(length(entry), 0.3)
  centres <- group_cells[sample.int(nrow(group_cells), length(entry), TRUE), ]
  group <- rep(seq_along(entry), 1 + stats::rgeom(length(entry), 1 / size))
  squared <- outer(centres$x, group_detectors$x, "-")^2 + outer(centres$y, group_detectors$y, "-")^2
  draw <- function(chance) array(stats::runif(length(chance)) < chance, dim(chance))
  times <- expand.grid(occasion = 1:3, year = 1:4)
  captures <- do.call(rbind, Map(function(occasion, year) {
    chance <- (entry <= year & year <= last) * 0.2 * exp(-squared / (2 * 35^2))
    at <- unname(which(draw(cohesion * draw(chance / cohesion)[group, ]), arr.ind = TRUE))
    data.frame(session = 2000 + year, animal = at[, 1], occasion = occasion, detector = at[, 2])
  }, times$occasion, times$year))
  survey <- scr_data(captures, group_detectors, "proximity", occasions = 3)
  list(model = scr_open_model(survey, as_scr_mesh(group_cells), "HN", type = type),
       expected = groups * size, realised = sum(entry[group] <= 3 & 3 <= last[group]),
       beta = c(phi = stats::qlogis(0.7), f = if (type == "JS") log(0.3), sigma = log(35)))
}

# Abundance is that of the third year.
grouped_open_coverage <- function(fit, study) {
  truth <- c(if (!is_cjs(fit$model)) unlist(study[c("expected", "realised")]), study$beta)
  limits <- rbind(if (!is_cjs(fit$model)) as.matrix(abundance(fit)[5:6, c("lower", "upper")]),
                  confint(fit, names(study$beta)))
  stats::setNames(limits[, 1] <= truth & truth <= limits[, 2], names(truth))
}

# A fit that takes animals to be independent, without its warning that they are not.
plain_fit <- function(...) {
  withCallingHandlers(quick_fit(...), gannet_warning_fit = function(warning) {
    if (grepl("detected together", conditionMessage(warning))) invokeRestart("muffleWarning")
  })
}

# Whether each of a fit's intervals holds the truth. Density is that of one cell.
grouped_coverage <- function(fit, study) {
  cell <- sample.int(length(study$density), 1)
  limits <- rbind(as.matrix(abundance(fit)[c("lower", "upper")]),
                  as.matrix(predict(fit, type = "density")[cell, c("lower", "upper")]),
                  confint(fit, names(study$beta)))
  truth <- c(unlist(study[c("expected", "realised")]), density = study$density[cell], study$beta)
  stats::setNames(limits[, 1] <= truth & truth <= limits[, 2], names(truth))
}
