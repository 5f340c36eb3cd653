local_quiet_results()

# The band that a sum of Poisson counts leaves with a chance under 1e-4.
expect_poisson <- function(observed, expected, label) {
  expect_within(observed, expected, 4 * sqrt(expected) + 1, label)
}

test_that("centres move as the plain model's matrices say", {
  withr::local_seed(1)
  movements <- list(
    list(movement = "BVN", move = c(move.a = 35)),
    list(movement = "BVE", move = c(move.a = 20), movement_radius = 70),
    list(movement = "BVT", move = c(move.a = 40, move.b = 1.5)),
    list(movement = "diffusion", move = c(move.a = 45)),
    list(movement = "diffusion", move = c(move.a = 30, drift = exp(1.5)), drift = "slope")
  )
  for (settings in movements) {
    move <- settings$move
    case <- do.call(open_design, c(settings[names(settings) != "move"], lake = TRUE))$case
    model <- open_model(case)
    point <- rbind(replace(coef(model), names(move), log(move)))
    natural <- ifelse(names(move) == "drift", log(move), move)
    chances <- open_moves(case, list(move = as.list(natural)), 3)
    # A corner, the end of a row, and the lake's shore.
    for (from in c(1, 12, 63)) {
      counts <- tabulate(draw_moves(model, point, 3, rep(from, 5000), rep(1, 5000), NULL),
                         ncol(chances))
      limits <- binomial_band(5000, chances[from, ], 1e-6)
      expect_true(all(counts >= limits[, 1] & counts <= limits[, 2]), label = settings$movement)
    }
  }
})

test_that("simulated numbers have the plain model's means", {
  size <- if (long_tests()) 100 else 12
  for (kind in c("entry", "classes", "drift", "conditional")) {
    reference <- fitted_reference(kind)
    surveys <- simulate(open_study(kind)$fit, size, seed = 1)
    truth <- function(name) summed(lapply(surveys, `[[`, "simulation"), name)
    expect_poisson(truth("abundance"), size * colSums(summed(reference, "expected")), kind)
    expect_poisson(truth("recruits"), size * summed(reference, "entered")[-1], kind)
    expect_poisson(truth("superpopulation"), size * summed(reference, "size"), kind)
    ids <- lapply(surveys, function(survey) unique(as.data.frame(survey)$animal))
    expect_poisson(sum(lengths(ids)), size * summed(reference, "seen"), kind)
  }
})

test_that("a large simulated study gives back the coefficients that made it", {
  for (kind in names(open_kinds)) {
    beta <- open_kinds[[kind]]$beta
    # These two take their numbers from the animals seen.
    given <- kind %in% c("conditional", "survival")
    model <- open_model(open_kind_case(kind, if (given) 40 else 1, with_traits))
    beta[names(beta) == "superD"] <- log(if (long_tests()) 1000 else 150)
    survey <- simulate(model, seed = 1, parameters = beta)[[1]]
    fit <- quick_fit(suppressMessages(update(model, data = survey)), start = beta)
    # Some 45 coefficients, of which one would be out by 3.7 standard errors 1% of the time.
    expect_within(coef(fit), beta, 3.7 * sqrt(diag(vcov(fit))), kind)
  }
})

test_that("detection follows each session's own detectors and paths", {
  design <- open_design(lake = TRUE, distance = "least-cost", formulas = list(lambda0 ~ rain))
  design$layout$detectors <- lapply(c(p1 = 0, p2 = -40, p3 = 0, p4 = 45), function(shift) {
    transform(design$layout$detectors, y = y + shift)
  })
  model <- open_model(replace(design$case, "data", list(layout_survey(design$layout))))
  beta <- c(lambda0 = -1.2, lambda0.rain = 0.5, phi = 1, b = -1, superD = log(200), sigma = 3.5)
  fit <- quick_fit(open_model(replace(design$case, "data", simulate(model, 1, 1, beta))))
  # As above.
  expect_within(coef(fit), beta, 3.7 * sqrt(diag(vcov(fit))), "paths")
})

test_that("rare and common visits each come at the hazard of their detector and occasion", {
  case <- open_design(detector = "count", detectfn = "HN", formulas = list(g0 ~ cover))$case
  model <- open_model(case)
  cells <- case$mesh$sessions[[1]]$cells
  session <- case$data$sessions$p1
  # Rare visits are drawn at the peak hazard and thinned, and common ones pair by pair.
  for (g0 in c(-3, 1)) {
    beta <- c(g0 = g0, g0.cover = 0.5, phi = 0, b = -20, superD = log(1000), sigma = log(30))
    survey <- simulate(model, seed = 1, parameters = beta)[[1]]
    chances <- plogis(g0 + 0.5 * session$detectors$cover) *
      exp(-straight_distances(session$detectors, cells)^2 / (2 * 30^2))
    hazards <- -log1p(-chances)
    counts <- xtabs(count ~ factor(detector, 1:16) + factor(occasion, 1:3),
                    survey$sessions$p1$captures)
    means <- 90 * session$effort * rowSums(hazards)
    # Four SDs, to which the number of animals in each cell adds.
    expect_within(counts, means, 4 * sqrt(means + 90 * session$effort^2 * rowSums(hazards^2)), "g0")
  }
})

first_records <- function(survey) {
  rows <- as.data.frame(survey)[c("session", "animal", "occasion", "detector", "count", "lost")]
  rows <- rows[as.integer(rows$session) == ave(as.integer(rows$session), rows$animal, FUN = min), ]
  `rownames<-`(rows[do.call(order, rows), ], NULL)
}

test_that("a Cormack-Jolly-Seber simulation keeps first records, and draws centres given them", {
  study <- open_study("survival")
  case <- study$case
  survey <- simulate(study$fit, seed = 1)[[1]]
  expect_identical(first_records(survey), first_records(case$data))
  expect_false(identical(as.data.frame(survey)$animal, as.data.frame(case$data)$animal))
  expect_named(survey$simulation, c("parameters", "marked"))
  # This refuses an animal that is seen after its loss.
  expect_identical(animals_seen(open_model(replace(case, "data", list(survey)))), nobs(study$fit))

  world <- with_open_tables(case, kind_world("survival", case, coef(study$fit)))
  id <- study$model$animals$animal[5]
  joint <- mapply(function(class, share) {
    share * open_record(case, class$hazards[[1]], 1, open_captures(case, id)[[1]])
  }, world$classes, world$shares)
  withr::local_seed(1)
  start <- cjs_release_sampler(study$model, NULL)
  drawn <- replicate(1000, with(start(rbind(coef(study$fit))), cell[5] + 144 * (class[5] - 1)))
  limits <- binomial_band(1000, c(proportions(joint)), 1e-6)
  expect_true(all(tabulate(drawn, 288) >= limits[, 1] & tabulate(drawn, 288) <= limits[, 2]))
})

test_that("one seed gives the same surveys, and a posterior uses a new draw for each", {
  fit <- open_study("entry", "posterior")$fit
  surveys <- simulate(fit, 2, seed = 3)
  expect_identical(simulate(fit, 2, seed = 3), surveys)
  expect_false(identical(surveys[[1]]$simulation$parameters, surveys[[2]]$simulation$parameters))
})

test_that("extreme coefficients give an empty survey or an error that says why", {
  model <- open_study("drift")$model
  beta <- open_kinds$drift$beta
  empty <- simulate(model, seed = 1, parameters = replace(beta, "superD", -30))[[1]]
  expect_identical(nrow(as.data.frame(empty)), 0L)
  expect_identical(empty$simulation$abundance, c(p1 = 0L, p2 = 0L, p3 = 0L, p4 = 0L))
  expect_refused(simulate(model, parameters = replace(beta, "superD", 20)), "superD is the log")
  expect_refused(simulate(model, parameters = replace(beta, "move.a", 40)), "move.a.*link scale")
})

test_that("traps, moving centres and covariates carry through a Cormack-Jolly-Seber simulation", {
  design <- open_design(detector = "multi", type = "CJS", movement = "BVN", movement_radius = 100,
                        formulas = list(phi ~ mass))
  still <- replace(design, "case", list(replace(design$case, "movement", "static")))
  design$case$data <- withr::with_seed(1, {
    open_case(still, open_world(density = 150), with_traits)$data
  })
  beta <- c(lambda0 = -0.7, phi = 1.5, phi.mass = -0.5, sigma = 3.3, move.a = 3.3)
  survey <- simulate(open_model(design$case), seed = 1, parameters = beta)
  fit <- quick_fit(open_model(replace(design$case, "data", survey)), start = beta)
  # As for the other large studies.
  expect_within(coef(fit), beta, 3.7 * sqrt(diag(vcov(fit))), "CJS")
})
