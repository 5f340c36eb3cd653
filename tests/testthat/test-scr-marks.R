# Reading collars and sightings, and what the verbs do with them.

local_quiet_results()

changed_survey <- function(case, ...) {
  do.call(scr_data, replace(case$arguments, ...names(), list(...)))
}

sighting_case <- function(...) {
  small_marks(marking = 1:4 == 1, detector = "multi", sighting_detector = "count", read = 0.7,
              density = 25, ...)
}

test_that("a track counts as the fixes that it is worth", {
  withr::local_seed(1)
  design <- marks_design(fixes = 1500, timescale = 10)
  fixes <- do.call(rbind, lapply(1:12, function(i) {
    xy <- plain_track(c(0, 0), 25, design)
    data.frame(animal = i, x = xy[, 1], y = xy[, 2], time = 1:1500)[sort(sample(1500, 500)), ]
  }))
  measured <- function(fixes) {
    changed_survey(small_marks(), telemetry = fixes, telemetry_type = "independent")
  }
  survey <- measured(fixes[sample(nrow(fixes)), ])
  timescale <- survey$fix_dependence$timescale
  expect_equal(timescale, 10, tolerance = 0.2)
  collars <- as.data.frame(survey, what = "collars")
  times <- fixes$time[fixes$animal == collars$animal[1]]
  correlations <- exp(-abs(outer(times, times, "-")) / timescale)
  expect_equal(collars$effective[1], 1 / mean(correlations), tolerance = 1e-6)
  expect_equal(mean(collars$sigma), 25, tolerance = 0.05)
  expect_equal(measured(fixes[1:3])$fix_dependence$timescale, 10 / 3, tolerance = 0.25)
  dated <- transform(fixes, time = format(as.POSIXct("2024-03-01", "UTC") + 3600 * time, "%F %R"))
  expect_equal(measured(dated)$fix_dependence$timescale, 3600 * timescale, tolerance = 0.05)
  shuffled <- measured(transform(fixes, time = sample(nrow(fixes))))
  expect_identical(summary(shuffled)$effective_fixes, 6000)
  drifting <- transform(fixes, x = x + 5 * time)
  expect_cautioned(measured(drifting), "too short to show a home range")
})

test_that("fixes may be sf points in another projection", {
  skip_if_not_installed("sf")
  case <- small_marks(collars = 4, type = "dependent")
  shifted <- function(table) transform(table, x = x + 5e5, y = y + 5e6)
  fixes <- shifted(case$arguments$telemetry)
  points <- sf::st_transform(sf::st_as_sf(fixes, coords = c("x", "y"), crs = 32633), 4326)
  survey <- changed_survey(case, detectors = shifted(case$arguments$detectors), crs = 32633,
                           telemetry = points)
  expect_equal(as.data.frame(survey, what = "fixes")[c("x", "y")], fixes[c("x", "y")],
               tolerance = 1e-9)
  expect_refused(changed_survey(case, telemetry = points), "not in metres")
})

test_that("a stray fix or collar is named by its row", {
  case <- small_marks(collars = 4, type = "dependent")
  fixes <- case$arguments$telemetry
  renamed <- transform(fixes, animal = replace(animal, 7:12, "ghost"))
  expect_refused(changed_survey(case, telemetry = renamed), "row 7: collar \"ghost\"")
  expect_message(changed_survey(case, telemetry = renamed, telemetry_type = NULL),
                 "row 7: collar \"ghost\"")
  mesh <- as_scr_mesh(case$cells)
  moved <- function(rows, by) {
    changed_survey(case, telemetry = transform(fixes, x = x + by * seq_along(x) %in% rows))
  }
  expect_cautioned(scr_model(moved(9, 500), mesh), "row 9: .* m outside the mesh")
  expect_refused(scr_model(moved(7:12, 5000), mesh), "row 7: collar .* is centred")
  expect_refused(changed_survey(case, telemetry = transform(fixes, time = replace(time, 3, NA))),
                 "row 3")
  expect_refused(changed_survey(case, telemetry = NULL), "not used without")
})

test_that("a sighting that cannot be is named by its row", {
  case <- sighting_case()
  captures <- case$arguments$captures
  early <- rbind(data.frame(animal = 999, detector = 1, occasion = 3, count = 1), captures)
  expect_refused(changed_survey(case, captures = early), "row 1: \"999\" on occasion 3, and never")
  listed <- data.frame(detector = c(2, 3), occasion = c(2, 1))
  expect_refused(changed_survey(case, unmarked = listed), "marking occasion.*row 2")
  expect_refused(changed_survey(case, unmarked = replace(case$arguments$unmarked, 19, 0.5)),
                 "row 3, column 2")
  expect_refused(changed_survey(case, sighting_detector = NULL), "need a `sighting_detector`")
  expect_refused(changed_survey(case, marking = 9), "which of the 4 occasions")
  expect_refused(changed_survey(case, marked = 50), "only where no occasion marks")
  expect_refused(changed_survey(small_marks(), unmarked = listed), "no sighting occasions")
})

test_that("sightings may be listed, and survive cutting and joining", {
  case <- sighting_case(collars = 5)
  survey <- marks_survey(case$arguments)
  counts <- case$arguments$unmarked
  listed <- data.frame(detector = rep(row(counts), counts), occasion = rep(col(counts), counts))
  expect_identical(quietly(changed_survey(case, unmarked = listed, marking = 1)), survey)
  model <- small_marks_model(case)
  twice <- quietly(update(model, data = c(a = survey, b = subset(survey))))
  expect_equal(evaluate(twice, coef(model)), 2 * evaluate(model, coef(model)))
  expect_identical(summary(subset(survey, occasions = 1:2))$unmarked, sum(counts[, 2]))
  expect_false(has_sightings(subset(survey, occasions = 1)))
  expect_refused(subset(survey, animals = as.character(survey$sessions[[1]]$animals$animal[1])),
                 "cannot be left out")
  expect_refused(c(survey, survey, by = "occasion"), "collars or sightings")
})

test_that("what cannot go with collars or sightings is refused", {
  model <- small_marks_model(sighting_case(collars = 5))
  expect_refused(update(model, conditional = TRUE), "full likelihood")
  expect_refused(update(model, formulas = list(lambda0 ~ b)), "learned response")
  expect_refused(update(model, formulas = list(sigma ~ ts)), "cannot depend on ts")
  expect_refused(update(model, distance = "least-cost"), "straight lines")
  expect_refused(update(model, selection = "height"), "must name covariates of the mesh")
  expect_refused(update(model, selection = "cover", formulas = list(lambda0 ~ cover * ts)), "mixes")
  expect_refused(update(model, overdispersion = 0.5), "1 or more")
  expect_refused(scr_open_model(c(`1` = model$data, `2` = model$data), model$mesh, intervals = 1),
                 "no collars")
  expect_refused(small_marks_model(small_marks(), naive_fixes = TRUE), "no telemetry")
  counted <- small_marks(marking = logical(4), marks = 30, counted = TRUE)
  expect_refused(quietly(scr_model(marks_survey(counted$arguments))), "spread evenly over the mesh")
})

test_that("a collar takes its class or group from its animal, or from its own column", {
  case <- small_marks(collars = 10, fixes = 30)
  sex <- function(table) cbind(table, sex = c("f", "m")[table$animal %% 2 + 1])
  case$arguments[c("captures", "telemetry")] <- lapply(case$arguments[c("captures", "telemetry")],
                                                       sex)
  sigmas <- function(...) unname(utils::tail(coef(quick_fit(small_marks_model(case, ...))), 2))
  grouped <- sigmas(groups = "sex", formulas = list(D ~ g, sigma ~ g))
  expect_equal(sigmas(conditional = TRUE, formulas = list(sigma ~ sex)), grouped, tolerance = 1e-3)
  classes <- quick_fit(small_marks_model(case, hcov = "sex", formulas = list(sigma ~ h2)))
  expect_equal(unname(coef(classes)[3:4]), grouped, tolerance = 1e-3)
  expect_length(simulate(classes, seed = 1)[[1]]$sessions[[1]]$tracks$x, 10)
  case$arguments$telemetry$sex <- NULL
  expect_refused(small_marks_model(case, groups = "sex"), "missing or infinite for collar")
})

test_that("the overdispersion found is that of simulated counts", {
  for (marks in c(0, 40)) {
    case <- small_marks(marking = 1:4 == 1 & marks == 0, detector = "count", marks = marks,
                        counted = marks > 0, density = 25, read = 0.5)
    estimate <- quick_fit(small_marks_model(case))
    totals <- t(vapply(simulate(estimate, 400, seed = 1), function(survey) {
      vapply(survey$sessions[[1]][sighting_kinds], sum, 0)
    }, numeric(2)))
    # A variance from 400 surveys has an SE of 7%.
    expect_equal(apply(totals, 2, stats::var) / colMeans(totals),
                 estimate$model$overdispersion[1, ], tolerance = 0.2)
  }
  poisson <- quick_fit(update(estimate$model, overdispersion = 1))
  expect_gt(vcov(estimate)["D", "D"], 1.1 * vcov(poisson)["D", "D"])
  expect_equal(log_likelihood(estimate$model, coef(estimate)), c(logLik(estimate)))
  expect_refused(AIC(estimate, poisson), "different overdispersion")
  set <- quietly(model_set(estimate, trend = update(estimate$model, formulas = list(D ~ east))))
  expect_identical(nrow(AIC(set[[1]], set[[2]])), 2L)
})

test_that("simulated surveys follow the likelihood", {
  skip_unless_long_tests()
  cases <- list(
    list(small_marks(marking = 1:4 == 1, read = 0.6, density = 25), "HN"),
    list(small_marks(collars = 8, fixes = 40, type = "dependent", selection = 0.5),
         selection = "cover"),
    list(small_marks(collars = 8, fixes = 10, type = "independent"), "HEX")
  )
  for (case in cases) {
    model <- do.call(small_marks_model, case)
    beta <- coef(quick_fit(model))
    scores <- t(vapply(simulate(model, 100, seed = 1, parameters = beta), function(survey) {
      own <- suppressWarnings(quietly(update(model, data = survey)))
      attr(evaluate(own, beta, TRUE), "gradient")
    }, beta))
    expect_lt(max(abs(colMeans(scores)) / apply(scores, 2, stats::sd) * sqrt(100)), 3.5)
  }
})

test_that("every verb works with collars as the marks", {
  case <- small_marks(marking = logical(4), detector = "count", collars = 15, type = "marking",
                      fixes = 40, timescale = 2, read = 0.7, density = 25)
  model <- small_marks_model(case)
  estimate <- quick_fit(model)
  path <- withr::local_tempfile()
  posterior <- quick_fit(model, "posterior", draws = 100, seed = 1, checkpoint = path)
  expect_lt(max(abs(coef(posterior) - coef(estimate)) / sqrt(diag(vcov(estimate)))), 0.5)
  longer <- quick_fit(model, "posterior", draws = 120, seed = 1, checkpoint = path)
  expect_identical(longer$draws[1:100, , "beta[D]"], posterior$draws[, , "beta[D]"])
  expect_output(print(estimate), "Overdispersion is allowed for")
  whole <- data.frame(x = c(-75, 225, 225, -75), y = c(-75, -75, 225, 225))
  expect_equal(abundance(estimate, whole)$estimate, abundance(estimate)$estimate, tolerance = 1e-6)
  wider <- scr_mesh(model$data, buffer = 200, spacing = 25)
  expect_equal(abundance(estimate, wider)$estimate,
               rep(exp(coef(estimate)[["D"]]) * mesh_areas(wider$sessions)[[1]], 2))
  centres <- merge(predict(estimate, type = "centres"), as.data.frame(model$data, what = "collars"),
                   "animal")
  expect_lt(max(abs(centres$x.x - centres$x.y)), 15)
  checks <- check_fit(estimate, replicates = 100)
  expect_true(all(paste("predictive:", names(marks_advice)) %in% checks$check[checks$passed]))
  drawn <- lapply(drawing(plot(model$data))$C_plotXY, function(call) call[[1]]$x)
  expect_true(list(model$data$sessions[[1]]$fixes$x) %in% drawn)
  skip_if_not_installed("loo")
  expect_identical(nrow(suppressWarnings(loo::loo(posterior))$pointwise), nobs(posterior))
})

test_that("oSCR's bears are fitted from their own objects", {
  load(shared_data("oscr", "nybears.RData"))
  pixels <- data.frame(X = nybears$ss[[1]], Y = nybears$ss[[2]], z = nybears$elevation)
  survey <- scr_data(nybears$edf, nybears$tdf, "proximity", occasions = 5,
                     telemetry = nybears$teldata, telemetry_type = "independent")
  expect_lt(summary(survey)$effective_fixes, 30)
  estimate <- quick_fit(scr_model(survey, as_scr_mesh(pixels), selection = "z"))
  expect_identical(estimate$optimiser$outcome, "converged")

  # As oSCR's own example has them: every tenth fix, counted in its nearest pixel.
  fixes <- nybears$teldata[seq(1, 1948, length.out = 195), ]
  nearest <- function(x, y) nearest_cells(list(x = x, y = y), list(x = pixels$X, y = pixels$Y))$cell
  counts <- table(fixes$animalid, factor(nearest(fixes$X_UTM, fixes$Y_UTM), seq_len(4341)))
  caught <- array(0, c(33, 103, 5))
  caught[as.matrix(nybears$edf[c("id", "trap", "occasion")])] <- 1
  frame <- structure(class = "scrFrame", list(
    caphist = list(caught), traps = list(stats::setNames(nybears$tdf[2:3], c("X", "Y"))),
    telemetry = list(fixfreq = list(unclass(counts)))
  ))
  expect_refused(as_scr_data(frame), "`pixels` must give their places")
  model <- quietly(scr_model(as_scr_data(frame, pixels = pixels), as_scr_mesh(pixels),
                             selection = "z", naive_fixes = TRUE))
  points <- rbind(c(D = -8.5, lambda0 = -3, lambda0.z = -0.3, sigma = 8.3),
                  c(-8.8, -2.7, 0.1, 8.45))
  # From oSCR's own likelihood, with encmod = "CLOG", RSF = TRUE and telemetry = "ind". The
  # constants differ.
  expect_equal(diff(evaluate(model, points)), -7.06047313299, tolerance = 1e-8)
})
