test_that("secr's argument names are refused with ours", {
  expect_refused(shipped_model(model = list(g0 ~ b)), "`model` is not used.*`formulas`")
  expect_refused(shipped_model(CL = TRUE), "`conditional`")
  expect_refused(shipped_model(formulaz = list()), "`formulas`")
  expect_refused(scr_model(small_captures(), NULL), "read_scr")
})

test_that("a faulty formula is named, with what it may hold", {
  refused <- function(formula, pattern) expect_refused(shipped_model(formulas = formula), pattern)
  refused(list(lambda0 ~ bkk), "\"bkk\" is not a variable.*Did you mean")
  refused(list(sigmo ~ b), "\"sigmo\", which this model lacks.*sigma")
  refused(list(D ~ b), "not a variable that D may use")
  refused(list(D ~ x, D ~ y), "names D twice")
  refused(list(~x), "nothing on its left")
  refused("D ~ x", "list of formulas")
  refused(list(lambda0 ~ b, sigma ~ bk), "only one of b")
  refused(list(D ~ session), "only one level")
  refused(list(D ~ I(x / 0)), "missing or infinite")
  refused(list(D ~ (x | session)), "only one level|must be written")
  refused(list(sigma ~ 0), "has no term.*`fixed`")
  refused(list(D ~ I(x2 - mean(x2))), "summary of the data.*scale")
  refused(list(D ~ offset(x / max(x))), "summary of the data")
  refused(list(pmix ~ 1), "needs `hcov`")
  refused(list(resistance ~ x), "least-cost")
})

test_that("a formula does not read the caller's variables", {
  elevation <- seq_len(100)
  expect_refused(shipped_model(formulas = list(D ~ elevation)), "survey and mesh alone")
})

test_that("terms that keep their constants are accepted", {
  for (formula in list(D ~ scale(x2), D ~ I(x^2) + factor(y > 0), D ~ poly(x, 2))) {
    expect_s3_class(shipped_model(formulas = list(formula)), "gannet_scr_model")
  }
})

test_that("a mesh that misses many detectors is pointed out", {
  survey <- shipped_survey()
  cells <- as.data.frame(scr_mesh(survey, buffer = 3000, spacing = 400))[c("x", "y")]
  expect_cautioned(scr_model(survey, as_scr_mesh(cells[cells$x < 4300, ])), "nearest cell")
})

test_that("a redundant term is named before any fit", {
  expect_cautioned(shipped_model(formulas = list(D ~ x + I(2 * x))), "no data could fix D.x")
})

test_that("settings that clash are refused", {
  expect_refused(shipped_model(detectfn = "HNN"), "Did you mean")
  expect_refused(shipped_model(fixed = list(sigma = -1)), "fixed\\$sigma")
  expect_refused(shipped_model(fixed = list(z = 2)), "which this model lacks")
  expect_refused(shipped_model(fixed = c(sigma = 1), formulas = list(sigma ~ b)), "in both")
  expect_refused(shipped_model(fixed = c(D = 1, lambda0 = 1, sigma = 1)), "nothing to estimate")
  expect_refused(shipped_model(fixed = list(D = 1), conditional = TRUE), "has no D")
  expect_refused(shipped_model(binomial_size = 3), "not used with \"proximity\"")
  expect_refused(shipped_model(hcov = "colour"), "not a covariate of the animals")
  expect_refused(shipped_model(search_spacing = 10), "only with searches")
  expect_refused(shipped_model(tolerance = -1), "`tolerance`")
  expect_refused(shipped_model(distance = diag(3)), "numeric matrix of \\d+ detectors by")
})

test_that("a count above its binomial trials is named", {
  captures <- cbind(small_captures(), count = c(1, 4, 1, 1))
  expect_refused(small_model(captures, detector = "count", binomial_size = 3),
                 "animal \"a\" has 4 of 3 at \"B\" on occasion 2")
})

test_that("a covariate of animals needs the conditional likelihood, and no gaps", {
  captures <- cbind(small_captures(), mass = c(NA, 2, 2, NA))
  expect_refused(small_model(captures, formulas = list(sigma ~ mass)), "conditional = TRUE")
  expect_refused(small_model(captures, formulas = list(sigma ~ mass), conditional = TRUE),
                 "missing or infinite for animal \"b\"")
})

test_that("a survey that cannot fix sigma says so", {
  expect_cautioned(small_model(small_captures()[1:2, ]), "has no recaptures\\..*priors")
  expect_cautioned(small_model(small_captures()[c(1, 4), ]), "no recaptures at another place")
  expect_no_warning(small_model(small_captures()[1:2, ], fixed = list(sigma = 50)))
})

test_that("an animal that no cell can explain is named", {
  detectors <- replace(small_detectors(), "x", c(0, 3000, 0, 100))
  survey <- suppressMessages(scr_data(small_captures(), detectors, "proximity"))
  mesh <- as_scr_mesh(expand.grid(x = 50 * -1:3, y = 50 * -1:3))
  expect_cautioned(scr_model(survey, mesh), "No cell can well explain.*\"a\".*nearest cell")
  distance <- matrix(100, 4, 25)
  distance[1, 1:12] <- distance[2, 13:25] <- Inf
  expect_refused(scr_model(survey, mesh, distance = distance), "No cell can explain animal \"a\"")
})

test_that("a model too large for memory is refused before it is built", {
  survey <- shipped_survey()
  mesh <- scr_mesh(survey, buffer = 3000, spacing = 100)
  withr::local_options(gannet.memory_limit = 2^22)
  expect_refused(scr_model(survey, mesh, distance = "least-cost"), "table of distances.*coarser")
})

test_that("a model holds nothing of the workspace, and survives saving", {
  ballast <- numeric(1e6)
  model <- shipped_model(formulas = list(D ~ x), priors = list(sigma ~ dlnorm(6, 1)))
  bytes <- serialize(model, NULL)
  expect_lt(length(bytes), object.size(ballast) / 10)
  expect_identical(evaluate(unserialize(bytes), coef(model)), evaluate(model, coef(model)))
})

test_that("coefficients are matched by name, and faults in them are named", {
  model <- shipped_model()
  beta <- coef(model)
  expect_identical(evaluate(model, rev(beta)), evaluate(model, beta))
  expect_refused(evaluate(model, unname(beta)), "named vector")
  expect_refused(evaluate(model, beta[-1]), "lacks \"D\"")
  expect_refused(evaluate(model, c(beta, g0 = 1)), "\"g0\", which the model lacks")
  expect_refused(evaluate(model, rbind(beta, replace(beta, 3, NA))), "sigma in row 2")
  expect_identical(evaluate(model, replace(beta, "sigma", 1e6)), -Inf)
})
