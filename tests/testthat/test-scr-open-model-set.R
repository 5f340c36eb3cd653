local_quiet_results()

# Burnham and Anderson's average, and its standard error.
averaged <- function(tables, set) {
  aic <- vapply(set, AIC, 0)
  weights <- proportions(exp((min(aic) - aic) / 2))
  estimates <- sapply(tables, `[[`, "estimate")
  mean <- c(estimates %*% weights)
  list(estimate = mean,
       se = sqrt(c((sapply(tables, `[[`, "se")^2 + (estimates - mean)^2) %*% weights)))
}

test_that("open models are averaged by their weights, whatever their recruitment", {
  study <- open_study("entry")
  set <- model_set(
    b = study$fit, f = update(study$model, recruitment = "f", formulas = list(D ~ slope)),
    session = update(study$model, formulas = list(D ~ slope, phi ~ session, b ~ Time))
  )
  expect_gt(sort(summary(set)$weight)[2], 0.01)
  expect_identical(summary(set)$movement, rep("static", 3))
  verbs <- list(abundance, function(x) abundance(x, west), predict,
                function(x) abundance(x, superpopulation = TRUE),
                function(x) predict(x, type = "demography"))
  for (verb in verbs) {
    expect_equal(as.list(verb(set))[c("estimate", "se")], averaged(lapply(set, verb), set))
    # Limits are made again from the standard error, on the same link.
    single <- verb(set["b"])
    linked <- if (is.null(single$quantity)) TRUE else single$quantity != "interval_survival"
    expect_equal(single$lower[linked], verb(study$fit)$lower[linked])
  }
  parameters <- predict(set, type = "parameters")
  expect_setequal(parameters$parameter, c("lambda0", "phi", "superD", "sigma"))
  expect_equal(rows_of(parameters, parameter = "phi")$estimate,
               rows_of(predict(set, type = "demography"), quantity = "survival")$estimate)
  entries <- rows_of(predict(set[c("b", "session")], type = "parameters"), parameter = "b")
  expect_identical(as.character(entries$session), c("p2", "p3", "p4"))
})

test_that("movement is averaged only where it means the same", {
  study <- open_study("drift")
  expect_equal(predict(model_set(study$fit), type = "parameters"),
               predict(study$fit, type = "parameters"))
  set <- model_set(study$fit, update(study$model, movement = "BVN", drift = NULL,
                                     movement_radius = 150))
  expect_setequal(predict(set, type = "parameters")$parameter,
                  c("lambda0", "phi", "lambda", "superD", "sigma"))
})

test_that("Cormack-Jolly-Seber models average their survival alone", {
  study <- open_study("survival")
  set <- model_set(study$fit, quick_fit(update(study$model, formulas = list(sigma ~ h2))))
  expect_equal(as.list(predict(set, type = "demography"))[c("estimate", "se")],
               averaged(lapply(set, predict, type = "demography"), set))
  expect_refused(abundance(set), "has no abundance")
  expect_refused(predict(set), "has no density")
})

test_that("fits of different things are neither compared nor averaged", {
  study <- open_study("entry")
  plain <- update(study$model, formulas = list(), recruitment = "f")
  conditional <- update(plain, conditional = TRUE)
  closed <- case_model(c(study$case[c("data", "mesh")], detectfn = "HHN"))
  expect_refused(model_set(plain, closed), "closed, Jolly-Seber or Cormack")
  expect_refused(AIC(study$fit, quick_fit(closed)), "closed, Jolly-Seber or Cormack")
  expect_refused(model_set(conditional, update(plain, type = "CJS")), "Jolly-Seber or Cormack")
  expect_refused(model_set(plain, conditional), "full, conditional or relative")
  relinked <- study$case$data
  relinked$sessions$p4$animals$animal <- paste("new", relinked$sessions$p4$animals$animal)
  expect_refused(model_set(plain, update(plain, data = relinked)), "their data")
  months <- model_set(plain, update(plain, intervals = c(6, 12, 24)))
  expect_refused(predict(months, type = "demography"), "different intervals")
  expect_refused(abundance(model_set(closed), superpopulation = TRUE), "only by open models")
})

test_that("a fit that allows for groups has no place in a set", {
  plain <- study("plain")$fit
  grouped <- allow_for_grouping(plain, 2)
  expect_refused(model_set(plain, grouped), "allows for groups.*QAIC")
})
