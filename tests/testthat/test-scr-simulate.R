local_quiet_results()

# At the true coefficients a likelihood's gradient has mean zero only if the data follow its model.
# The likelihood shares no logic with the simulator, and is itself tested against plain R.
score_statistics <- function(model, beta, surveys) {
  scores <- vapply(surveys, function(survey) {
    rebuilt <- without_cautions(update(model, data = survey))
    attr(evaluate(rebuilt, beta, gradient = TRUE), "gradient")
  }, beta)
  rowMeans(scores) / apply(scores, 1, stats::sd) * sqrt(length(surveys))
}

without_cautions <- function(code) {
  suppressMessages(withCallingHandlers(
    code, gannet_warning_input = function(condition) invokeRestart("muffleWarning")
  ))
}

# Strong effects, and hundreds of animals a survey, so that a small fault shows.
strong_coefficients <- function(model) {
  beta <- random_coefficients(model)
  effects <- grepl(".", names(beta), fixed = TRUE)
  beta[effects] <- ifelse(startsWith(names(beta)[effects], "sigma"), -0.25, 0.7)
  replace(beta, "D", log(120))
}

simulation_cases <- list(
  list("multi", formulas = list(g0 ~ b + t, D ~ slope), detectfn = "HN"),
  list("multi", formulas = list(lambda0 ~ Bk + wind), detectfn = "HEX"),
  list("proximity", formulas = list(lambda0 ~ bk + cover, sigma ~ bk), detectfn = "HHN"),
  list("proximity", formulas = list(g0 ~ B, sigma ~ h2), detectfn = "HR", hcov = "sex"),
  list("count", formulas = list(D ~ g + session, sigma ~ g + heat), groups = "age", sessions = 2),
  list("count", formulas = list(lambda0 ~ h2), detectfn = "HHN", binomial_size = 3),
  list("count", formulas = list(g0 ~ b), binomial_size = "effort", effort = "whole"),
  list("proximity", formulas = list(resistance ~ slope), distance = "least-cost"),
  list("polygon", formulas = list(lambda0 ~ cover), search_spacing = 12),
  list("polygonX", formulas = list(lambda0 ~ b), search_spacing = 12),
  list("transect", formulas = list(sigma ~ heat), search_spacing = 12),
  list("transectX", search_spacing = 12)
)

for (arguments in simulation_cases) {
  test_that(paste("simulated surveys follow the likelihood:", deparse1(arguments)), {
    withr::local_seed(1)
    case <- do.call(simulated_case, arguments)
    model <- case_model(case)
    beta <- strong_coefficients(case)
    surveys <- simulate(model, if (long_tests()) 120 else 24, parameters = beta)
    # A t statistic on 23 degrees of freedom passes 4.2 once in 3,000 times.
    expect_within(score_statistics(model, beta, surveys), 0 * beta, 4.2, case_label(case))
  })
}

test_that("that test catches a sigma that is 6% wrong", {
  withr::local_seed(1)
  case <- simulated_case("proximity")
  model <- case_model(case)
  beta <- strong_coefficients(case)
  surveys <- simulate(model, 24, parameters = beta + c(0, 0, 0.06))
  expect_gt(score_statistics(model, beta, surveys)[["sigma"]], 4.2)
})

test_that("each learned response reaches exactly the detections that it should", {
  plain <- study("plain")$model
  # Which pairs of detections, on different occasions, a response of total avoidance forbids.
  pair_kinds <- function(records) {
    same <- function(name) outer(records[[name]], records[[name]], "==")
    gap <- outer(records$occasion, records$occasion, "-")
    unique(paste(same("animal"), same("detector"), gap == 1)[gap > 0])
  }
  both <- c(TRUE, FALSE)
  kinds <- expand.grid(animal = both, detector = both, next_day = both)
  forbidden <- with(kinds, list(
    b = animal, B = animal & next_day, bk = animal & detector, Bk = animal & detector & next_day,
    k = detector, K = detector & next_day
  ))
  for (response in behaviours) {
    model <- update(plain, formulas = list(reformulate(response, "lambda0")))
    beta <- setNames(c(log(8), -1, -25, log(30)), names(coef(model)))
    records <- lapply(simulate(model, 5, seed = 1, parameters = beta), as.data.frame)
    expect_setequal(unlist(lapply(records, pair_kinds)),
                    do.call(paste, kinds)[!forbidden[[response]]])
  }
})

# The likelihood only approximates these, so the plain-R simulator judges them.
for (arguments in list(list("single"), list("capped"), list("proximity", formulas = list(g0 ~ k)),
                       list("multi", formulas = list(g0 ~ K)))) {
  test_that(paste("simulated surveys are like plain R's:", deparse1(arguments)), {
    withr::local_seed(1)
    case <- do.call(simulated_case, arguments)
    beta <- replace(random_coefficients(case), "D", log(6))
    beta[startsWith(names(beta), "g0.")] <- 1.5
    describe <- function(records) {
      c(length(unique(records$animal)), tabulate(records$occasion, 4), sum(records$detector == "A"))
    }
    ours <- vapply(simulate(case_model(case), 100, parameters = beta), function(survey) {
      describe(as.data.frame(survey))
    }, numeric(6))
    theirs <- replicate(100, describe(reference_simulate(case, beta)))
    error <- sqrt((apply(ours, 1, var) + apply(theirs, 1, var)) / 100)
    # Four standard errors: once in 10,000 times.
    expect_within(rowMeans(ours), rowMeans(theirs), 4 * error, case_label(case))
  })
}

test_that("the true abundance is Poisson about density times area", {
  model <- study("plain")$model
  surveys <- simulate(model, 200, seed = 1, parameters = log(c(D = 2, lambda0 = 0.1, sigma = 30)))
  sizes <- vapply(surveys, function(survey) survey$simulation$abundance[["a"]], 0)
  expected <- 2 * 380 / 16
  # Four standard errors, of a mean and of a variance.
  expect_within(c(mean(sizes), var(sizes)), rep(expected, 2),
                4 * c(sqrt(expected / 200), expected * sqrt(2 / 200)), "abundance")
})

test_that("a conditional fit's surveys see as many animals as it did, and animals like them", {
  case <- study_case(formulas = list(sigma ~ age), conditional = TRUE)
  beta <- c(lambda0 = -1.2, sigma = log(15), sigma.ageyoung = log(2))
  counts <- vapply(simulate(case_model(case), 100, 1, beta), function(survey) {
    c(table(survey$sessions$a$animals$age))
  }, numeric(2))
  seen <- c(table(case$data$sessions$a$animals$age))
  # Four Poisson standard errors. Unweighted covariates would give twice as many young as adults.
  expect_within(rowMeans(counts), seen, 4 * sqrt(seen / 100), "animals by age")
})

test_that("a layout with no captures gives the precision that its surveys then have", {
  cameras <- data.frame(detector = 1:36, expand.grid(x = 0:5 * 1000, y = 0:5 * 1000))
  none <- data.frame(animal = character(), occasion = integer(), detector = character())
  plan <- scr_data(none, cameras, detector = "proximity", occasions = 10)
  model <- scr_model(plan, scr_mesh(plan, buffer = 2400, spacing = 500), detectfn = "HHN")
  truth <- log(c(D = 0.02, lambda0 = 0.1, sigma = 600))
  results <- vapply(simulate(model, 60, seed = 1, parameters = truth), function(survey) {
    estimate <- quick_fit(update(model, data = survey))
    c(coef(estimate)[["D"]], sqrt(vcov(estimate)["D", "D"]))
  }, numeric(2))
  # Four standard errors, of a mean and of an SD of 60.
  expect_within(c(mean(results[1, ]), sd(results[1, ])), c(truth[["D"]], mean(results[2, ])),
                4 * mean(results[2, ]) / sqrt(c(60, 120)), "log density")
})

test_that("a seed fixes the surveys, and leaves R's generator alone", {
  estimate <- study("plain")$fit
  withr::local_seed(1)
  before <- .Random.seed
  surveys <- simulate(estimate, 2, seed = 5)
  expect_identical(.Random.seed, before)
  expect_identical(simulate(estimate, 2, seed = 5), surveys)
  expect_false(identical(surveys[[1]]$sessions, surveys[[2]]$sessions))
  expect_identical(withr::with_seed(2, simulate(estimate)), withr::with_seed(2, simulate(estimate)))
})

test_that("each survey records its coefficients: an estimate, a draw or a row", {
  used <- function(surveys) t(sapply(surveys, function(survey) survey$simulation$parameters))
  estimate <- study("hcov")$fit
  expect_identical(used(simulate(estimate, seed = 1))[1, ], coef(estimate))
  posterior <- study("hcov", "posterior")$fit
  points <- used(simulate(posterior, 3, seed = 1))
  expect_identical(beta_draws(posterior)[match(points[, 1], beta_draws(posterior)[, 1]), ], points)
  expect_identical(anyDuplicated(points), 0L)
  expect_identical(used(simulate(estimate$model, seed = 1, parameters = points)), points)
})

test_that("a population too small to be seen gives an empty survey that is still valid", {
  model <- study("groups")$model
  survey <- simulate(model, seed = 1, parameters = replace(coef(model), "D", -30))[[1]]
  expect_identical(nrow(as.data.frame(survey)), 0L)
  expect_identical(names(coef(update(model, data = survey))), names(coef(model)))
})

test_that("coefficients that cannot be simulated are refused", {
  model <- study("plain")$model
  beta <- coef(model)
  expect_refused(simulate(model), "needs `parameters`.* D, lambda0, sigma")
  expect_refused(simulate(model, parameters = beta[-1]), "lacks .D")
  expect_refused(simulate(model, parameters = replace(beta, "D", 20)), "link scale")
  expect_refused(simulate(model, parameters = replace(beta, "lambda0", 30)), "link scale")
  expect_refused(simulate(model, parameters = c(D = 4, lambda0 = 0.1, sigma = 600)), "link scale")
  expect_refused(simulate(model, 3, parameters = rbind(beta, beta)), "2 rows, for 3 simulations")
  expect_refused(simulate(model, 0, parameters = beta), "`nsim` must be")
  expect_refused(simulate(study("plain")$fit, parameters = beta), "`parameters` is not used")
})

test_that("each type of detector records the visits that its record describes", {
  # Animal 1 comes twice to detector 1 and then to 2. Animal 2 comes to 1 and then to 2.
  visits <- list(animal = c(1, 1, 1, 2, 2), detector = c(1, 1, 2, 1, 2), occasion = rep(1, 5))
  wanted <- list(multi = c(1, 4), single = c(1, 5), proximity = c(1, 3:5), count = 1:5,
                 capped = c(1, 3), polygon = 1:5, polygonX = c(1, 4), transect = 1:5,
                 transectX = c(1, 4), signal = c(1, 3:5))
  expect_equal(lapply(detector_types, function(type) type$recorded(visits)), wanted)
  for (name in names(wanted)) {
    kept <- pick_rows(visits, wanted[[name]])
    expect_identical(
      unlist(detector_type(name)[c("counts", "exclusive", "holds_one")]),
      c(counts = anyDuplicated(row_ids(kept)) > 0, exclusive = !anyDuplicated(kept$animal),
        holds_one = !anyDuplicated(kept$detector)),
      label = name
    )
  }
})
