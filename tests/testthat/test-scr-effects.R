local_quiet_results()

plain_point <- log(c(D = 3, lambda0 = 0.5, sigma = 30))
field_point <- c(plain_point, log(c(sd.field = 0.9, range.field = 40)))
both_effects <- list(lambda0 ~ (1 | animal), sigma ~ (1 | animal))

three_detector_model <- function(study, ...) {
  case_model(list(data = study$survey, mesh = study$mesh, detectfn = "HHN", ...))
}

field_reference <- function(study, type, correlation, learning = 0) {
  rule <- hermite_rule(12, 3)
  gaps <- as.matrix(dist(study$detectors[c("x", "y")])) / 40
  field <- 0.9 * rule$nodes %*% chol(correlation(gaps)) - 0.9^2 / 2
  hazards <- function(d) t(t(exp(field)) * 0.5 * exp(-d^2 / (2 * 30^2)))
  effects_reference(study$y, study$detectors, study$cells, type, 3 * 0.075, hazards, rule$weights,
                    learning)
}

# A simulated survey of 25 detectors, with a covariate of each kind.
effects_study <- function(..., type = "count", point = field_point, formulas = list()) {
  detectors <- cbind(detector = 1:25, expand.grid(x = 0:4 * 40, y = 0:4 * 40), bait = cos(1:25))
  none <- data.frame(animal = character(), occasion = integer(), detector = character())
  plan <- scr_data(none, detectors, type, occasions = 3, crs = NA)
  mesh <- scr_mesh(plan, buffer = 120, spacing = 22)
  model <- case_model(list(data = plan, mesh = mesh, detectfn = "HHN", formulas = formulas, ...))
  point <- replace(0 * model$start + 0.2, names(point), point)[names(model$start)]
  list(model = quietly(update(model, data = simulate(model, seed = 3, parameters = point)[[1]])),
       point = point)
}

test_that("normal effects give the likelihood of a finer rule in plain R", {
  rule <- hermite_rule(24, 2)
  hazards <- function(d) {
    0.5 * exp(0.7 * rule$nodes[, 1]) * exp(-outer(1 / (30 * exp(0.3 * rule$nodes[, 2]))^2, d^2) / 2)
  }
  point <- c(plain_point, log(c(sd.lambda0 = 0.7, sd.sigma = 0.3)))
  for (type in c("count", "proximity", "multi")) {
    study <- three_detector_study(type)
    expected <- effects_reference(study$y, study$detectors, study$cells, type, 3 * 0.075, hazards,
                                  rule$weights)$log_likelihood
    at <- function(...) evaluate(three_detector_model(study, formulas = both_effects, ...), point)
    expect_within(at(), expected, 0.02, type)
    expect_within(at(resolution = 4), expected, 1e-4, type)
  }
})

test_that("a field gives the likelihood of a product rule in plain R, and its error falls", {
  correlations <- list(count = function(t) exp(-t), proximity = function(t) (1 + t) * exp(-t),
                       multi = function(t) (1 + t + t^2 / 3) * exp(-t))
  fields <- c(count = "exponential", proximity = "matern32", multi = "matern52")
  for (type in names(fields)) {
    study <- three_detector_study(type)
    expected <- field_reference(study, type, correlations[[type]], 0.4)$log_likelihood
    at <- function(...) {
      model <- three_detector_model(study, field = fields[[type]], formulas = lambda0 ~ bk, ...)
      evaluate(model, c(field_point, lambda0.bkTRUE = 0.4))
    }
    expect_within(at(), expected, 0.05, type)
    expect_within(at(resolution = 7), expected, 0.01, type)
  }
})

test_that("effects that vanish give the plain model, and a long field is an effect on lambda0", {
  study <- three_detector_study("count")
  at <- function(point, ...) evaluate(three_detector_model(study, ...), point)
  expect_within(at(c(plain_point, sd.lambda0 = -15, sd.sigma = -15), formulas = both_effects),
                at(plain_point), 1e-8, "normal")
  expect_within(at(replace(field_point, "sd.field", -15), field = "matern32", tolerance = 0),
                at(plain_point), 1e-8, "field")
  median <- c(plain_point - c(0, 0.9^2 / 2, 0), sd.lambda0 = log(0.9))
  expect_within(at(replace(field_point, "range.field", 25), field = "exponential", resolution = 7),
                at(median, formulas = lambda0 ~ (1 | animal), resolution = 4), 0.005, "long range")
})

test_that("gradients are exact, on every path, with each other part of a model", {
  normal <- c(plain_point, log(c(sd.lambda0 = 0.6, sd.sigma = 0.2, size = 1)))
  studies <- list(
    effects_study(formulas = list(D ~ x, lambda0 ~ bait + (1 | animal), sigma ~ (1 | animal)),
                  point = normal, negative_binomial = TRUE, tolerance = 0),
    effects_study(formulas = list(D ~ y, lambda0 ~ bk + bait, sigma ~ h2), type = "proximity",
                  field = "exponential", tolerance = 0),
    effects_study(formulas = list(lambda0 ~ t), type = "multi", field = "matern52", tolerance = 0)
  )
  for (study in studies) {
    expect_exact_gradient(study$model, study$point)
    expect_same_everywhere(study$model, study$point)
  }
  small <- three_detector_study("proximity")
  mixed <- case_model(list(data = small$survey, mesh = small$mesh, detectfn = "HR", tolerance = 0,
                           formulas = g0 ~ (1 | animal), field = "matern32", conditional = TRUE))
  expect_exact_gradient(mixed, mixed$start)
  paths <- case_model(list(data = small$survey, mesh = scr_mesh(small$survey, 60, 20),
                           formulas = list(resistance ~ x + y, sigma ~ (1 | animal)),
                           distance = "least-cost", field = "exponential", tolerance = 0))
  expect_exact_gradient(paths, paths$start + 0.13 * seq_along(paths$start) / 7, 1e-3)
})

test_that("what a field skips stays within its tolerance", {
  study <- effects_study(field = "exponential")
  for (shift in list(0, c(0, 1, -0.5, 0.6, 1), c(0, -1, 0.4, -1, -1))) {
    at <- function(x) evaluate(update(study$model, tolerance = x), study$point + shift)
    expect_within(c(at(NULL), at(0.1)), rep(at(0), 2), c(1e-4, 0.1), "skipping")
  }
})

test_that("centres, abundance and space use agree with plain R", {
  study <- three_detector_study("count")
  model <- three_detector_model(study, field = "exponential", resolution = 7,
                                fixed = as.list(exp(field_point[-1])))
  estimate <- quick_fit(model)
  expected <- field_reference(study, "count", function(t) exp(-t))
  density <- exp(coef(estimate)[["D"]]) * 0.075
  expect_equal(density, 4 / sum(expected$seen), tolerance = 0.003)
  centres <- predict(estimate, type = "centres")
  expect_within(centres$x, colSums(expected$centres * study$cells$x), 0.3, "centres")
  west <- data.frame(x = c(-63, 12.5, 12.5, -63), y = c(-68, -68, 108, 108))
  inside <- study$cells$x < 12.5
  expect_equal(abundance(estimate, region = west)$estimate[2],
               sum(expected$centres[inside, ]) + density * sum(1 - expected$seen[inside]),
               tolerance = 0.05)

  # The field at the detectors is integrated by a product rule, and kriged to each cell.
  rule <- hermite_rule(12, 3)
  root <- chol(exp(-as.matrix(dist(study$detectors[c("x", "y")])) / 40))
  distances <- distances_between(study$cells, study$detectors)
  weights <- 0.9 * exp(-distances / 40) %*% solve(root)
  multipliers <- exp(weights %*% t(rule$nodes) - rowSums(weights^2) / 2)
  field <- exp(0.9 * rule$nodes %*% root - 0.9^2 / 2)
  joint <- rule$weights * apply(distances, 1, function(d) {
    history_chances(study$y[1, , ], t(t(field) * 0.5 * exp(-d^2 / 1800)), "count")
  })
  falloff <- exp(-distances_between(study$cells, study$cells)^2 / 1800)
  use <- rowSums(falloff %*% t(joint) * multipliers)
  ours <- predict(estimate, type = "space_use")
  ours <- ours[ours$animal == "1", ]
  cell <- match(paste(ours$x, ours$y), paste(study$cells$x, study$cells$y))
  expect_within(ours$share, use[cell] / sum(use), 0.02 * max(ours$share), "space use")
  expect_equal(sum(ours$share), 1, tolerance = 1e-4)
})

test_that("maps under an effect on sigma agree with plain R", {
  study <- three_detector_study("count")
  model <- three_detector_model(study, formulas = sigma ~ (1 | animal), resolution = 3,
                                fixed = list(lambda0 = 0.5, sigma = 30, sd.sigma = 0.4))
  estimate <- quick_fit(model)
  rule <- hermite_rule(30)
  hazards <- function(d) 0.5 * exp(-outer(1 / (30 * exp(0.4 * rule$nodes[, 1]))^2, d^2) / 2)
  expected <- effects_reference(study$y, study$detectors, study$cells, "count", 1, hazards,
                                rule$weights)
  expect_within(predict(estimate, type = "centres")$y, colSums(expected$centres * study$cells$y),
                0.01, "centres")
  expect_equal(abundance(estimate, region = study$mesh)$estimate, abundance(estimate)$estimate)
  between <- distances_between(study$cells, study$cells)
  chances <- apply(distances_between(study$cells, study$detectors), 1, function(d) {
    rule$weights * history_chances(study$y[2, , ], hazards(d), "count")
  })
  use <- rowSums(sapply(seq_len(ncol(chances)), function(s) chances[, s] %*% hazards(between[s, ])))
  ours <- predict(estimate, type = "space_use")
  ours <- ours[ours$animal == "2", ]
  cell <- match(paste(ours$x, ours$y), paste(study$cells$x, study$cells$y))
  expect_within(ours$share, use[cell] / sum(use), 1e-4, "space use")
})

test_that("the simulator has the moments that the effects imply", {
  detectors <- data.frame(detector = 1:2, x = c(0, 40), y = 0)
  none <- data.frame(animal = character(), occasion = integer(), detector = character())
  model <- case_model(list(
    data = scr_data(none, detectors, "count", occasions = 1, crs = NA), detectfn = "HHN",
    mesh = as_scr_mesh(data.frame(x = 20, y = c(-10, 10)), cell_area = 0.5), field = "exponential",
    formulas = both_effects
  ))
  point <- log(c(D = 20000, lambda0 = 2, sigma = 30, sd.lambda0 = 0.3, sd.sigma = 0.4,
                 sd.field = 0.5, range.field = 40))
  survey <- simulate(model, seed = 1, parameters = point)[[1]]
  y <- xtabs(count ~ animal + detector, as.data.frame(survey))
  rule <- hermite_rule(30)
  falloff <- exp(-500 / (2 * (30 * exp(0.4 * rule$nodes[, 1]))^2))
  square <- 4 * exp(2 * 0.3^2) * sum(rule$weights * falloff^2)
  expect_equal(c(sum(y[, 1]), sum(y[, 1] * (y[, 1] - 1)), sum(y[, 1] * y[, 2])) / 20000,
               c(2 * exp(0.3^2 / 2) * sum(rule$weights * falloff), square * exp(0.25 * exp(0:-1))),
               tolerance = 0.04)
})

test_that("a fit refines its integral, and states an error that a far finer one bears out", {
  point <- log(c(D = 2, lambda0 = 8, sigma = 25, sd.lambda0 = 1))
  study <- effects_study(formulas = lambda0 ~ (1 | animal), point = point)
  estimate <- quick_fit(study$model)
  expect_gt(estimate$model$arguments$resolution, 1)
  finest <- quick_fit(update(study$model, resolution = 6))
  expect_within(coef(estimate), coef(finest), 0.2 * sqrt(diag(vcov(finest))), "estimates")
  expect_within(logLik(estimate), logLik(finest), 0.25, "log-likelihood")
  expect_equal(c(logLik(estimate)), evaluate(estimate$model, coef(estimate)), tolerance = 1e-8)
  expect_match(printed(estimate), "animals differ in lambda0.*errs by about")
  expect_null(update(estimate$model, formulas = list())$arguments$resolution)

  estimate$integral_error$shift <- 0.5
  checks <- check_fit(estimate, replicates = 0)
  expect_false(checks$passed[checks$check == "integral"])
})

test_that("a field's fit works with the verbs, by both methods and through a checkpoint", {
  study <- effects_study(field = "exponential", fixed = list(range.field = 40))
  estimate <- quick_fit(study$model)
  expect_lt(estimate$integral_error$shift, 0.2)
  checks <- check_fit(estimate, replicates = 100)
  expect_true(all(checks$passed[startsWith(checks$check, "predictive")]))
  expect_length(drawing(quietly(plot(estimate, type = "space_use")))$C_plot_new, 12)
  plain <- quick_fit(update(study$model, field = NULL, fixed = list()))
  expect_equal(AIC(plain, estimate)$df, 3:4)
  expect_gt(logLik(estimate), logLik(plain))

  small <- three_detector_model(three_detector_study("count"), field = "matern32",
                                fixed = list(sigma = 30, lambda0 = 0.5, range.field = 40))
  path <- withr::local_tempfile()
  draw <- function(draws, ...) {
    suppressWarnings(quick_fit(small, "posterior", chains = 1, draws = draws, seed = 1, ...))
  }
  draw(20, checkpoint = path)
  posterior <- draw(60, checkpoint = path)
  expect_identical(beta_draws(posterior), beta_draws(draw(60)))
  expect_true("sd.field" %in% dimnames(posterior$draws)[[3]])
  expect_equal(sum(predict(posterior, type = "space_use")$share), 4, tolerance = 1e-4)
})

test_that("effects are refused where they do not apply", {
  study <- three_detector_study("count")
  build <- function(...) three_detector_model(study, ...)
  expect_refused(build(field = "gaussian"), "`field` must be")
  expect_refused(build(resolution = 2), "`resolution` is used only")
  expect_refused(build(field = "matern32", resolution = 8), "`resolution`")
  expect_refused(build(formulas = D ~ (1 | animal)), "formula for D cannot have")
  expect_refused(build(formulas = sigma ~ (t | animal)), "1 | animal")
  expect_refused(build(field = "matern32", formulas = sd.field ~ t), "takes no formula")
  expect_refused(build(fixed = list(sd.field = 1)), "It needs `field`")
  expect_refused(build(field = "matern32", fixed = list(sd.field = 6)), "sd.field")
  expect_refused(build(field = "matern32", negative_binomial = TRUE), "negative binomial counts")
  traps <- suppressWarnings(as_scr_data(three_detector_study("multi")$survey, detector = "single"))
  expect_refused(scr_model(traps, study$mesh, formulas = g0 ~ (1 | animal)), "detectors that close")
  expect_refused(scr_open_model(c(a = study$survey, b = study$survey), study$mesh, intervals = 1,
                                formulas = sigma ~ (1 | animal)), "in a closed model")
  expect_refused(predict(quick_fit(build()), type = "space_use"), "`type`")
})
