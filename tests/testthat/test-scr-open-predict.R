local_quiet_results()

reference_demography <- function(reference, intervals = c(0.5, 1, 2)) {
  alive <- colSums(summed(reference, "expected"))
  survival <- summed(reference, "survivors") / alive[1:3]
  c(alive, survival^(1 / intervals), survival, summed(reference, "entered")[-1],
    (alive[-1] / alive[1:3])^(1 / intervals))
}

test_that("demography, maps and centres are those of the plain model", {
  for (kind in c("entry", "classes", "drift", "conditional")) {
    study <- open_study(kind)
    reference <- fitted_reference(kind)
    # The core may be 1e-8 out in its log-likelihood.
    expect_within(predict(study$fit, type = "demography")$estimate, reference_demography(reference),
                  1e-6,
                  kind)
    map <- predict(study$fit, per = "km2")
    cells <- study$case$mesh$sessions[[1]]$cells
    expect_equal(map$x, rep(cells$x, 4))
    expect_within(map$estimate / 100, summed(reference, "expected") / 0.09, 1e-6, kind)
    centres <- predict(study$fit, type = "centres")
    animals <- as.data.frame(study$case$data, what = "animals")
    expect_identical(centres$animal, unique(animals$animal))
    last <- tapply(as.integer(animals$session), animals$animal, max)[centres$animal]
    expect_equal(as.integer(centres$session), as.vector(last))
    expect_within(centres$x, mapply(function(x, j) sum(cells$x * x$own[, j]), reference, last),
                  1e-5, kind)
  }
})

test_that("the table labels each rate by its interval", {
  table <- predict(open_study("entry")$fit, type = "demography")
  expect_named(table, c("quantity", "session", "time", "interval", estimate_columns))
  survival <- rows_of(table, quantity = "interval_survival")
  recruits <- rows_of(table, quantity = "recruits")
  expect_identical(as.character(c(survival$session, recruits$session)), paste0("p", c(1:3, 2:4)))
  expect_equal(survival$time + survival$interval, recruits$time)
  expect_equal(recruits$time, c(0.5, 1.5, 3.5))
})

test_that("survival's interval is that of its coefficients, raised to the interval's length", {
  fit <- open_study("entry")$fit
  x <- cbind(1, c(0, 0.5, 1.5))
  names <- c("phi", "phi.Time")
  se <- sqrt(rowSums((x %*% vcov(fit)[names, names]) * x))
  lower <- plogis(c(x %*% coef(fit)[names]) - qnorm(0.9) * se)
  table <- predict(fit, type = "demography", level = 0.8)
  # Central differences of 1e-3 standard errors.
  expect_equal(rows_of(table, quantity = "survival")$lower, lower, tolerance = 1e-6)
  expect_equal(rows_of(table, quantity = "interval_survival")$lower, lower^c(0.5, 1, 2),
               tolerance = 1e-6)
})

test_that("a conditional fit's growth allows for the chance mix of its animals", {
  study <- open_study("conditional")
  growth <- function(beta) log(reference_demography(open_reference(study, beta, TRUE))[14:16])
  alive <- vapply(fitted_reference("conditional"), function(x) colSums(x$expected), numeric(4))
  influence <- diff(proportions(alive, 1)) / c(0.5, 1, 2)
  table <- rows_of(predict(study$fit, type = "demography"), quantity = "growth")
  # Both sides take differences.
  expect_equal(log(table$upper / table$estimate) / qnorm(0.975),
               sqrt(reference_se(growth, study$fit)^2 + rowSums(influence^2)), tolerance = 1e-5)
})

test_that("a Cormack-Jolly-Seber fit has survival, averaged over its classes, and no density", {
  fit <- open_study("survival")$fit
  beta <- coef(fit)
  phi <- plogis(beta[["phi"]] + c(0, beta[["phi.h2m"]]))
  survival <- c(plogis(c(-1, 1) * beta[["pmix.h2m"]]) %*% outer(phi, c(0.5, 1, 2), "^"))
  expect_equal(predict(fit, type = "demography")$estimate, c(survival^c(2, 1, 0.5), survival))
  expect_setequal(predict(fit, type = "parameters")$parameter, c("lambda0", "phi", "sigma", "pmix"))
  expect_refused(predict(fit), "has no density.*demography")
  expect_no_match(printed(summary(fit)), "superD|Abundance|Superpopulation")
  expect_match(printed(summary(fit)), "interval_survival")
})

test_that("parameters are on their natural scale, in the unit asked for", {
  fit <- open_study("entry")$fit
  beta <- coef(fit)
  table <- predict(fit, type = "parameters", per = "km2")
  expect_equal(rows_of(table, parameter = "b")$estimate,
               exp(beta[["b"]] + c(0, beta[["b.sessionp3"]], beta[["b.sessionp4"]])))
  expect_equal(rows_of(table, parameter = "superD")$estimate, 100 * exp(beta[["superD"]]))
  expect_match(printed(fit, per = "km2"), "superD in animals per km2.*b relative to the first")
  fit <- open_study("drift")$fit
  drift <- rows_of(predict(fit, type = "parameters", per = "km2"), parameter = "drift")
  expect_equal(unlist(drift[estimate_columns], use.names = FALSE),
               unname(c(coef(fit)["drift"], sqrt(vcov(fit)["drift", "drift"]),
                        confint(fit, "drift"))))
  derived <- predict(open_study("conditional")$fit, type = "parameters", per = "km2")
  expect_equal(rows_of(derived, parameter = "superD")$estimate,
               100 * summed(fitted_reference("conditional"), "size") / (144 * 0.09))
  curve <- predict(fit, type = "detection", distances = c(0, 40))
  natural <- exp(coef(fit))
  expect_equal(curve$estimate,
               1 - exp(-natural[["lambda0"]] * exp(-c(0, 40)^2 / (2 * natural[["sigma"]]^2))))
})

test_that("fixed centres can be mapped on another mesh, and moving ones cannot", {
  fit <- open_study("entry")$fit
  other <- as_scr_mesh(cbind(expand.grid(x = c(900, 950), y = c(0, 50)), slope = 1:4))
  map <- predict(fit, newdata = other)
  own <- predict(fit)[1 + 144 * 0:3, ]
  # The first cell's slope is -1.65.
  ratios <- exp(coef(fit)[["superD.slope"]] * (1:4 + 1.65))
  expect_equal(map$estimate, c(outer(ratios, own$estimate)))
  expect_refused(predict(open_study("drift")$fit, newdata = other), "only on the fitted mesh")
  expect_refused(predict(fit, type = "demography", newdata = other), "`newdata` is not used")
  expect_refused(predict(study("plain")$fit, type = "demography"), "`type` must be")
})

test_that("no recruits is an estimate without an upper limit", {
  case <- replace(open_study("entry")$case, c("recruitment", "formulas"), list("lambda", list()))
  fit <- quick_fit(open_model(case, fixed = list(lambda = 0.1)))
  recruits <- rows_of(predict(fit, type = "demography"), quantity = "recruits")
  expect_equal(unlist(recruits[estimate_columns], use.names = FALSE),
               rep(c(0, NA, 0, NA), each = 3))
})

test_that("each draw's demography is that of its coefficients", {
  study <- open_study("entry", "posterior")
  draws <- as.data.frame(posterior::as_draws_df(study$fit))
  reference <- open_reference(study, beta_draws(study$fit)[500, ], brief = TRUE)
  names <- sprintf("%s[p%d]", rep(c("N_expected_by_session", "survival", "interval_survival",
                                    "recruits", "growth"), c(4, 3, 3, 3, 3)),
                   c(1:4, 1:3, 1:3, 2:4, 1:3))
  expect_equal(unlist(draws[500, c("N_expected", names)], use.names = FALSE),
               c(summed(reference, "size"), reference_demography(reference)))
  expect_equal(predict(study$fit, type = "demography")$upper,
               unname(vapply(draws[names], quantile, 0, 0.975)))
  expect_length(posterior::as_draws_rvars(study$fit)$survival, 3)
  cell <- draws$`N_expected_by_session[p2]` / draws$N_expected *
    exp(draws$`beta[superD]` - 1.65 * draws$`beta[superD.slope]`)
  expect_equal(predict(study$fit)$lower[145], quantile(cell, 0.025, names = FALSE))
})

test_that("loo scores each animal's whole history, given that it was seen", {
  skip_if_not_installed("loo")
  study <- open_study("entry", "posterior")
  reference <- open_reference(study, beta_draws(study$fit)[500, ])
  # The core may be 1e-8 out.
  expect_within(animal_log_likelihoods(study$fit, NULL)[500, ],
                log(vapply(reference, `[[`, 0, "likelihood")), 1e-7, "animals")
})

test_that("a Cormack-Jolly-Seber posterior scores the animals that could be seen again", {
  skip_if_not_installed("loo")
  model <- open_study("survival")$model
  # Too few draws for a verdict, of which both fit() and loo() warn.
  fit <- suppressWarnings(quick_fit(model, "posterior", chains = 1, draws = 50, seed = 1,
                                    sampler = "independence"))
  scores <- suppressWarnings(loo::loo(fit))
  values <- animal_log_likelihoods(fit, NULL)
  expect_lt(nrow(scores$pointwise), nobs(fit))
  expect_equal(rowSums(values), evaluate(model, beta_draws(fit)))
  expect_true(all(apply(values, 2, sd) > 1e-6))
  expect_false(identical(attr(scores, "yhash"), rlang::hash(
    likelihood_basis(update(model, type = "JS"))[c("data", "hcov", "population")]
  )))
  draws <- posterior::as_draws_df(fit)
  phi <- plogis(draws$`beta[phi]` + cbind(0, draws$`beta[phi.h2m]`))
  expect_equal(draws$`interval_survival[p3]`,
               rowSums(cbind(draws$`pmix[f]`, draws$`pmix[m]`) * phi^2))
})

test_that("a summary holds the tables that the verbs give", {
  fit <- open_study("classes")$fit
  result <- summary(fit, level = 0.8)
  expect_identical(result$abundance, abundance(fit, level = 0.8))
  expect_identical(result$superpopulation, abundance(fit, level = 0.8, superpopulation = TRUE))
  expect_identical(result$demography$lower, predict(fit, type = "demography", level = 0.8)$lower)
  expect_match(printed(result), "Abundance on the mesh.*Superpopulation.*per unit of time.*growth")
  expect_identical(tidy(fit)$term, names(open_kinds$classes$beta))
  expect_identical(glance(fit)$nobs, length(fitted_reference("classes")))
})

test_that("open fits draw every plot, and a rate spans its interval", {
  withr::local_pdf(NULL)
  before <- graphics::par("mar", "mfrow")
  for (kind in c("drift", "conditional")) {
    for (type in c(scr_prediction_types(open_study(kind)$model), "coefficients")) {
      plot(open_study(kind)$fit, type)
    }
  }
  plot(open_study("survival")$fit)
  expect_equal(graphics::par("mar", "mfrow"), before)
  table <- predict(open_study("entry")$fit, type = "demography")
  expect_length(drawing(plot(open_study("entry")$fit))$C_plot_new, 4)
  for (quantity in c("interval_survival", "recruits")) {
    own <- rows_of(table, quantity = quantity)
    expect_equal(unname(drawing(plot(own))$C_rect[[1]][1:4]),
                 list(c(0, 0.5, 1.5), own$lower, c(0.5, 1.5, 3.5), own$upper))
  }
})
