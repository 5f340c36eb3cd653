local_quiet_results()

test_that("a set ranks its fits, and fits any models among them", {
  plain <- study("plain")$fit
  set <- model_set(plain, sloped = study("sloped")$model)
  values <- c(AIC(study("sloped")$fit), AIC(plain))
  expect_equal(summary(set)[c("model", "df", "AIC", "delta", "weight")], data.frame(
    model = c("sloped", "plain"), df = c(5, 3), AIC = values, delta = values - values[1],
    weight = proportions(exp((values[1] - values) / 2))
  ), tolerance = 1e-6) # the two fits may use different backends
  expect_identical(AIC(set), tidy(set))
  expect_identical(summary(set["plain"])$weight, 1)
  expect_match(printed(set), "2 models, ranked by AIC .* sloped: D ~ slope, lambda0 ~ b")
  small <- summary(model_set(list(a = plain, b = study("sloped")$fit), criterion = "AICc"))
  expect_equal(small$delta[2], glance(plain)$AICc - glance(study("sloped")$fit)$AICc)
})

test_that("fits of different data or likelihoods are refused, with what differs", {
  plain <- study("plain")
  changed <- function(...) update(plain$model, ...)
  expect_refused(model_set(plain$fit, study("traps")$fit), "differ in their data")
  expect_refused(model_set(plain$fit, changed(data = study_case(seed = 2)$data)), "their data")
  busier <- plain$case$data
  busier$sessions$a$effort[1, 1] <- 2
  expect_refused(model_set(plain$fit, changed(data = busier)), "their data")
  expect_refused(model_set(plain$fit, changed(conditional = TRUE)), "their likelihood")
  expect_refused(model_set(plain$fit, changed(groups = "age")), "`groups`")
  expect_refused(AIC(plain$fit, study("hcov")$fit), "`hcov`")
  expect_refused(BIC(study("hcov")$fit, quick_fit(changed(hcov = "age"))), "`hcov`")
  expect_refused(model_set(plain$fit, study("hcov", "posterior")$fit), "loo")
  expect_refused(model_set(plain$fit, criteria = "AICc"), "`criteria` must be")
  expect_refused(model_set(), "nothing to compare")
})

test_that("the order of detectors, and the mesh, do not stop a comparison", {
  withr::local_seed(1)
  case <- simulated_case("proximity", effort = "constant")
  case$mesh <- scr_mesh(case$data, 150, 25)
  tables <- attr(case, "tables")
  tables$layout$detectors$a <- tables$layout$detectors$a[6:1, ]
  model <- case_model(case)
  shuffled <- update(model, data = layout_survey(tables$layout, tables$captures))
  # The optimiser stops within 1e-4 of each maximum.
  expect_within(summary(model_set(model, shuffled))$delta, c(0, 0), 2e-4, "delta")
  finer <- model_set(model, finer = update(model, mesh = scr_mesh(case$data, 150, 20)))
  expect_identical(nrow(predict(finer, type = "parameters")), 3L)
  expect_refused(abundance(finer), "different meshes")
  expect_refused(predict(finer), "different meshes")
})

# Burnham and Anderson's formulas, from each fit's own results.
expect_averaged <- function(set, result) {
  weights <- proportions(exp((AIC(set[[1]]) - vapply(set, AIC, 0)) / 2))
  own <- lapply(set, result)
  estimate <- Reduce(`+`, Map(function(x, w) w * x$estimate, own, weights))
  squares <- Map(function(x, w) w * (x$se^2 + (x$estimate - estimate)^2), own, weights)
  testthat::expect_equal(result(set)$estimate, estimate)
  testthat::expect_equal(result(set)$se, sqrt(Reduce(`+`, squares)))
}

square <- data.frame(x = c(0, 100, 100, 0), y = c(0, 0, 100, 100))
averaged_results <- list(
  function(x) abundance(x, level = 0.8),
  function(x) abundance(x, region = square),
  function(x) predict(x, per = "km2"),
  function(x) {
    predict(x, type = "detection", newdata = data.frame(b = TRUE), distances = c(0, 50),
            level = 0.8)
  },
  function(x) {
    predict(x, type = "parameters", newdata = data.frame(b = c(FALSE, TRUE), slope = 1:2),
            per = "km2")
  }
)

test_that("averages are weighted means whose errors include the models' differences", {
  sloped <- study("sloped")
  set <- model_set(sloped$fit, update(sloped$model, formulas = list(D ~ slope)), study("plain")$fit)
  for (result in averaged_results) {
    expect_averaged(set, result)
  }
})

test_that("the average of one fit has that fit's intervals", {
  columns <- c("estimate", "se", "lower", "upper")
  for (result in averaged_results) {
    expect_equal(result(model_set(study("sloped")$fit))[columns],
                 result(study("sloped")$fit)[columns])
  }
  chances <- function(x) predict(x, type = "parameters")[columns]
  expect_equal(chances(model_set(study("hcov")$fit)), chances(study("hcov")$fit))
})

test_that("variables that describe one session or occasion are averaged in step", {
  model <- study("sessions")$model
  with_formulas <- function(...) update(model, formulas = lapply(c(...), as.formula))
  set <- model_set(with_formulas("D ~ session", "lambda0 ~ t"), with_formulas("D ~ rain"),
                   with_formulas("D ~ Session", "lambda0 ~ T"))
  table <- as.data.frame(predict(set, type = "parameters"))
  expect_equal(table[table$parameter == "D", c("session", "Session", "rain")],
               data.frame(session = factor(c("a", "b")), Session = 0:1, rain = c(1, 4)))
  expect_equal(table[table$parameter == "lambda0", "T"], 0:4)
  expect_equal(table$estimate[1:2] * 380 / 16, abundance(set)$estimate[c(1, 3)])
})

test_that("only parameters with one meaning are averaged", {
  plain <- study("plain")
  expect_identical(predict(model_set(plain$fit, study("paths")$fit), type = "parameters")$parameter,
                   "D")
  other <- update(plain$model, detectfn = "HEX")
  expect_identical(predict(model_set(plain$fit, quick_fit(other)), type = "parameters")$parameter,
                   "D")
  set <- model_set(update(plain$model, conditional = TRUE),
                   quick_fit(update(other, conditional = TRUE)))
  expect_refused(predict(set, type = "parameters"), "type = \"density\"")
  expect_refused(predict(set, type = "centres"), "`type` must be")
})
