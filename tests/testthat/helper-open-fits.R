# Fits of open models, and what the plain-R model says of them.

# Each kind has arguments of open_design(), true coefficients, and the `world` that coefficients
# give to an animal of some `mass` on a mesh with this `slope`.
open_kinds <- list(
  entry = list(
    design = list(formulas = list(b ~ session, D ~ slope, phi ~ Time)),
    beta = c(lambda0 = -0.9, phi = 1.2, phi.Time = -0.4, b = -1, b.sessionp3 = 0.3,
             b.sessionp4 = 0.5, superD = 2.1, superD.slope = 0.5, sigma = 3.3),
    world = function(x, slope, mass) {
      open_world(lambda0 = exp(x$lambda0), sigma = exp(x$sigma),
                 phi = plogis(x$phi + x$phi.Time * c(0, 0.5, 1.5)),
                 rate = exp(x$b + c(0, x$b.sessionp3, x$b.sessionp4)),
                 density = exp(x$superD + x$superD.slope * slope))
    }
  ),
  classes = list(
    design = list(recruitment = "f", hcov = "sex", movement = "BVE", movement_radius = 100,
                  formulas = list(phi ~ h2, f ~ h2, move.a ~ h2)),
    beta = c(lambda0 = -0.9, phi = 1.4, phi.h2m = -0.9, f = -1.5, f.h2m = 0.5, superD = 2.3,
             sigma = 3.3, move.a = 2.8, move.a.h2m = 0.4, pmix.h2m = 0.3),
    world = function(x, slope, mass) {
      classes <- lapply(0:1, function(m) {
        list(lambda0 = exp(x$lambda0), sigma = exp(x$sigma), phi = plogis(x$phi + m * x$phi.h2m),
             rate = exp(x$f + m * x$f.h2m), move = list(exp(x$move.a + m * x$move.a.h2m)))
      })
      list(classes = classes, density = exp(x$superD), shares = plogis(c(-1, 1) * x$pmix.h2m))
    }
  ),
  drift = list(
    design = list(recruitment = "lambda", movement = "diffusion", drift = "slope", lake = TRUE,
                  detector = "multi"),
    beta = c(lambda0 = -0.5, phi = 1, lambda = -0.05, superD = 2.3, sigma = 3.3, move.a = 3.5,
             drift = 1),
    world = function(x, slope, mass) {
      open_world(lambda0 = exp(x$lambda0), sigma = exp(x$sigma), phi = plogis(x$phi),
                 rate = exp(x$lambda), move = list(exp(x$move.a), x$drift), density = exp(x$superD))
    }
  ),
  conditional = list(
    design = list(recruitment = "f", conditional = TRUE, detector = "count",
                  formulas = list(phi ~ mass, sigma ~ mass, D ~ slope)),
    beta = c(lambda0 = -1.2, phi = 1.2, phi.mass = -0.3, f = -1.2, superD.slope = 0.4, sigma = 3.1,
             sigma.mass = 0.1),
    world = function(x, slope, mass) {
      open_world(lambda0 = exp(x$lambda0), sigma = exp(x$sigma + x$sigma.mass * mass),
                 phi = plogis(x$phi + x$phi.mass * mass), rate = exp(x$f),
                 density = 8 * exp(x$superD.slope * slope))
    }
  ),
  survival = list(
    design = list(type = "CJS", hcov = "sex", formulas = list(phi ~ h2, sigma ~ h2)),
    beta = c(lambda0 = -0.9, phi = 1.4, phi.h2m = -0.9, sigma = 3.1, sigma.h2m = 0.4,
             pmix.h2m = 0.3),
    world = function(x, slope, mass) {
      classes <- lapply(0:1, function(m) {
        list(lambda0 = exp(x$lambda0), sigma = exp(x$sigma + m * x$sigma.h2m), rate = 0.3,
             phi = plogis(x$phi + m * x$phi.h2m))
      })
      list(classes = classes, density = 8, shares = plogis(c(-1, 1) * x$pmix.h2m))
    }
  )
)

kind_world <- function(kind, case, beta, mass = 0) {
  open_kinds[[kind]]$world(as.list(beta), case$mesh$sessions[[1]]$cells$slope, mass)
}

# Gives each animal a mass and perhaps its sex.
with_traits <- function(captures) {
  number <- as.integer(sub(".*-", "", captures$animal))
  sex <- factor(substr(captures$animal, 1, 1), 1:2, c("f", "m"))
  cbind(captures, sex = replace(sex, number %% 4 == 0, NA), mass = number %% 3)
}

# Also removes a few at their last capture.
with_traits_and_losses <- function(captures) {
  number <- as.integer(sub(".*-", "", captures$animal))
  key <- paste(captures$animal, captures$session, captures$occasion)
  rows <- order(captures$session, captures$occasion, decreasing = TRUE)
  lost <- key %in% key[rows][!duplicated(captures$animal[rows])] & number %% 20 == 1
  captures$occasion[lost] <- -captures$occasion[lost]
  with_traits(captures)
}

# `times` multiplies the density.
open_kind_case <- function(kind, times = 2.5, edit = with_traits_and_losses) {
  design <- do.call(open_design, open_kinds[[kind]]$design)
  world <- kind_world(kind, design$case, open_kinds[[kind]]$beta)
  world$density <- times * world$density
  withr::with_seed(1, open_case(design, world, edit))
}

# As study().
open_study <- function(kind, method = "ml") {
  key <- paste("open", kind, method)
  if (is.null(studies[[key]])) {
    case <- open_kind_case(kind)
    model <- open_model(case)
    settings <- if (method == "posterior") {
      list(chains = 2, draws = 300, warmup = 100, sampler = "nuts", seed = 1)
    }
    studies[[key]] <- list(kind = kind, case = case, model = model,
                           fit = do.call(quick_fit, c(list(model, method), settings)))
  }
  studies[[key]]
}

# Cells by sessions: the expected number of animals of one class that are alive there and have these
# `captures`, by the forward and backward algorithm. With NULL it counts them whatever their record.
open_smoothed <- function(case, world, class, captures) {
  mesh <- case$mesh$sessions[[1]]
  w <- rep_len(world$density, nrow(mesh$cells)) * mesh$cell_area
  sessions <- seq_along(case$data$sessions)
  seen <- which(vapply(captures, nrow, 0) > 0)
  end <- if (any(unlist(lapply(captures, `[[`, "lost")))) max(seen) else max(sessions)
  record <- lapply(sessions, function(j) {
    if (j %in% seen) open_record(case, class$hazards[[j]], j, captures[[j]]) else
      if (is.null(captures)) 1 else
        exp(-colSums(rowSums(case$data$sessions[[j]]$effort) * class$hazards[[j]]))
  })
  survival <- rep_len(class$phi, length(case$intervals))^case$intervals
  forward <- outer(w, open_entries(case, class) * (sessions <= min(seen, end)))
  backward <- outer(1 + 0 * w, sessions == end)
  forward[, 1] <- forward[, 1] * record[[1]]
  for (j in seq_len(end - 1)) {
    forward[, j + 1] <- record[[j + 1]] *
      (forward[, j + 1] + survival[j] * forward[, j] %*% class$moves[[j]])
  }
  for (j in rev(seq_len(end - 1))) {
    backward[, j] <- survival[j] * class$moves[[j]] %*% (record[[j + 1]] * backward[, j + 1]) +
      (1 - survival[j]) * all(seen <= j)
  }
  forward * backward
}

# For each animal seen, the part of the population that it stands for: that part's `size`, its
# `expected` and `unseen` numbers by cell and session, its `entered` by session and `survivors` by
# interval, and unless `brief` the animal's `own` chance of being alive in each cell and session.
open_reference <- function(study, beta = coef(study$fit), brief = FALSE) {
  case <- study$case
  animals <- as.data.frame(case$data, what = "animals")
  animals <- animals[!duplicated(animals$animal), ]
  masses <- if (isTRUE(case$conditional)) animals$mass else 0 * animals$mass
  cohorts <- lapply(0:max(masses), function(mass) {
    world <- with_open_tables(case, kind_world(study$kind, case, beta, mass))
    mixed <- function(f, shares = world$shares %||% 1) {
      Reduce(`+`, Map(function(share, class) share * f(class), shares, world$classes))
    }
    alive <- function(class, captures = NULL) open_smoothed(case, world, class, captures)
    none <- open_captures(case, "")
    size <- sum(rep_len(world$density, nrow(case$mesh$sessions[[1]]$cells))) * 0.09
    list(
      world = world, mixed = mixed, alive = alive, size = size, expected = mixed(alive),
      unseen = mixed(function(class) alive(class, none)),
      seen = size - mixed(function(class) sum(open_forward(case, world, class, none))),
      entered = size * mixed(function(class) open_entries(case, class)),
      survivors = mixed(function(class) colSums(alive(class))[1:3] * class$phi^case$intervals)
    )
  })
  lapply(seq_along(masses), function(i) {
    cohort <- cohorts[[masses[i] + 1]]
    weight <- if (isTRUE(case$conditional)) 1 / cohort$seen else 1 / length(masses)
    result <- lapply(cohort[c("size", "seen", "expected", "unseen", "entered", "survivors")], `*`,
                     weight)
    if (!brief) {
      captures <- open_captures(case, animals$animal[i])
      shares <- cohort$world$shares %||% 1
      if (!is.null(case$hcov) && !is.na(animals$sex[i])) {
        shares <- shares * (levels(animals$sex) == animals$sex[i])
      }
      joint <- cohort$mixed(function(class) cohort$alive(class, captures), shares)
      total <- sum(joint[, as.integer(animals$session[i])])
      result[c("own", "likelihood")] <- list(joint / total, total / cohort$seen)
    }
    result
  })
}

# The reference at the estimate, made once.
fitted_reference <- function(kind) {
  key <- paste("open reference", kind)
  studies[[key]] <- studies[[key]] %||% open_reference(open_study(kind))
}

summed <- function(reference, name) {
  Reduce(`+`, lapply(reference, `[[`, name))
}

# Its edge at x = 135 halves a column of cells.
west <- data.frame(x = c(-30, 135, 135, -30), y = c(-30, -30, 90, 90))

west_shares <- function(case) {
  cells <- case$mesh$sessions[[1]]$cells
  (cells$y < 90) * pmin(pmax((150 - cells$x) / 30, 0), 1)
}

rows_of <- function(table, ...) {
  table[table[[...names()]] == ..1, ]
}
