test_that("a model prints its design, formulas and priors", {
  model <- update(study("groups")$model, priors = list(sigma ~ dlnorm(log(30), 0.5)),
                  fixed = list(lambda0 = 0.3))
  expect_match(printed(model), paste(
    "HHN detection, full likelihood, groups by age 108 animals in 2 sessions, .proximity.",
    "detectors, 760 cells D ~ g \\* slope, sigma ~ g, lambda0 = 0.3 Priors: D ~ .* default .*",
    "sigma ~ dlnorm\\(log\\(30\\), 0.5\\) # metres sigma.gyoung"
  ))
})

test_that("summary() has a row for each coefficient, with its link and prior", {
  table <- summary(study("random")$model)
  expect_identical(table$term, names(coef(study("random")$fit)))
  expect_identical(table$prior[2], "D.sessiona ~ dnorm(0, sd[D.session])")
  expect_identical(summary(study("traps")$model)$link, c("log", "logit", "logit", "log"))
})

test_that("update() builds the model that scr_model() would", {
  hcov <- study("hcov")
  changed <- update(study("plain")$model, formulas = hcov$case$formulas, hcov = "sex")
  expect_identical(evaluate(changed, coef(hcov$fit)), evaluate(hcov$model, coef(hcov$fit)))
  expect_identical(coef(update(changed, formulas = list(), hcov = NULL)),
                   coef(study("plain")$model))
  expect_refused(update(changed, model = list(g0 ~ b)), "Did you mean `formulas`")
  expect_refused(update(changed, D ~ slope), "An unnamed value")
  expect_refused(update(changed, formulas = list(D ~ slop)), "slope")
})
