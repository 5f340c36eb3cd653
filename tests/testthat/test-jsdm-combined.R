local_quiet_results()

# Simulated classes of four species that share a factor.
class_survey <- function(rows = 80) {
  withr::local_seed(4)
  data <- heat_survey(rows)
  shared <- 1.5 * stats::rnorm(rows)
  y <- vapply(c(a = 0.5, b = 0.5, c = 0, d = -2), function(mean) {
    findInterval(mean + shared + stats::rnorm(rows), c(0, 0.7, 1.5))
  }, integer(rows))
  list(data = data, y = y, traits = data.frame(size = 1:4, row.names = colnames(y)))
}

class_fit <- function(y, survey, ...) {
  model <- suppressMessages(jsdm_model(y, ~heat, survey$data, "ordinal", survey$traits, ~size, ...))
  brief_fit(model)
}

as_classes <- function(y, labels) {
  as.data.frame(lapply(as.data.frame(y), ordered, 0:3, labels))
}

some_visits <- function(rows = 30, species = 5) {
  withr::local_seed(1)
  array(stats::rbinom(3 * rows * species, 1, 0.4), c(rows, species, 3),
        list(NULL, letters[seq_len(species)], NULL))
}

test_that("`at_least` leaves the thresholds of given species alone", {
  survey <- class_survey()
  fit <- class_fit(survey$y, survey, levels = list(row = jsdm_level(factors = 1)))
  given <- function(..., y = cbind(b = 0:3)) {
    predict(fit, data.frame(heat = numeric(4)), ..., species = "a", given = y, seed = 1)$estimate
  }
  chances <- vapply(1:3, function(class) given("presence", at_least = class), numeric(4))
  expect_equal(rowSums(chances), given())
  expect_equal(given(y = as_classes(cbind(b = 0:3), c("none", "r", "+", "1"))), given())
  expect_refused(given(y = data.frame(b = ordered(c(0, 0, 1, 1)))), "not those fitted")
})

test_that("an absent species has no weight in a mean trait, however classes are numbered", {
  survey <- class_survey()
  fits <- lapply(0:1, function(lowest) class_fit(survey$y + lowest, survey))
  classes <- predict(fits[[1]], format = "draws")[, 1, ]
  expect_equal(predict(fits[[2]], type = "traits")$estimate[1],
               mean(classes %*% 1:4 / rowSums(classes)))
  seen <- attr(predict_gradient(fits[[2]], "heat", "traits"), "prediction")$observed$values
  expect_equal(c(seen), c(survey$y %*% 1:4 / rowSums(survey$y)))
})

test_that("classes from 1 keep their numbers, and the lowest is known as absence", {
  survey <- class_survey()
  build <- function(y) suppressMessages(jsdm_model(y, ~1, family = "ordinal"))
  expect_told(jsdm_model(survey$y + 1, ~1, family = "ordinal"), "class 1 is taken as absence")
  expect_equal(build(as_classes(survey$y, 1:4))$y, survey$y + 1)
  expect_equal(build(as_classes(survey$y, letters[1:4]))$y, survey$y)
  expect_refused(build(as_classes(survey$y * (survey$y != 1), 1:4)), "Class \"2\" is empty")
  expect_warning(build(cbind(survey$y + 1, e = 1)), "Never present: \"e\"")
})

test_that("update() takes the covariates of a new occupancy list", {
  survey <- function(sign) {
    list(y = aperm(some_visits(), c(2, 1, 3)), occ.covs = data.frame(heat = sign * 1:30),
         det.covs = list(wind = sign * matrix(sin(1:90), 30)))
  }
  build <- function(y) jsdm_model(y, ~heat, detection = ~wind)
  parts <- c("x", "visits")
  expect_equal(update(build(survey(1)), y = survey(-1))[parts], build(survey(-1))[parts])
})

test_that("data frames of visit covariates keep their dates and levels, and their rows' order", {
  y <- some_visits()
  y[, , 1] <- NA
  days <- as.Date("2020-05-01") + 1:30
  sky <- factor(rep(c("sun", "cloud"), 15), c("sun", "cloud"))
  model <- jsdm_model(y, ~1, detection = ~ day + sky, visit_covariates = list(
    day = data.frame(NA, days, days + 9), sky = data.frame(NA, sky, rev(sky))
  ))
  expect_equal(model$visits$x[, 3, 2], as.numeric(days + 9))
  expect_equal(colnames(model$visits$map), c("(Intercept)", "day", "skycloud"))
  rownames(y) <- paste0("plot", 1:30)
  wind <- matrix(sin(1:90), 30, dimnames = list(sort(rownames(y)), NULL))
  expect_refused(jsdm_model(y, ~1, detection = ~wind, visit_covariates = list(wind = wind)),
                 "another order")
})

test_that("an array with its sides in another order is noticed", {
  y <- some_visits()
  expect_refused(jsdm_model(aperm(y, c(2, 1, 3)), ~heat, heat_survey(30)), "5 by 30 by 3")
  last <- aperm(y, c(1, 3, 2))
  expect_warning(jsdm_model(last, ~1), "3 species on 5 visits")
  expect_warning(jsdm_model(unname(replace(last, cbind(1, 2, 1:5), NA)), ~1), "the reverse")
  names(dimnames(last)) <- c("site", "round", "species")
  expect_refused(jsdm_model(last, ~1), "in that order")
  expect_no_warning(jsdm_model(some_visits(species = 2), ~1))
})

test_that("what is given by species leaves out hurdles' amounts", {
  survey <- class_survey()
  model <- jsdm_model(
    survey$y[, 1:2], ~heat, survey$data, c("hurdle_negative_binomial", "binomial"), trials = 3,
    levels = list(row = jsdm_level(common = TRUE)),
    select = list(list(covariates = 2, chance = c(b = 0.2, a = 0.7)))
  )
  expect_equal(model$selections[[1]]$chances, c(0.7, 0.2, 0.7))
  longer <- update(model, ~ I(heat^2) + heat)
  expect_equal(colnames(longer$x)[longer$selections[[1]]$columns], "heat")
  fit <- brief_fit(model)
  expect_equal(predict(fit, type = "presence", trials = matrix(2, 80, 2)),
               predict(fit, type = "presence", trials = 2))
  expect_equal(residuals(fit, integrate = "row"), residuals(fit))
  expect_refused(predict(fit, type = "realised_richness"), "model of imperfect detection")
})

test_that("a dot takes only an occupancy list's covariates, and unused ones are noticed", {
  survey <- list(y = aperm(some_visits(), c(2, 1, 3)), occ.covs = data.frame(heat = sin(1:30)),
                 det.covs = list(wind = matrix(sin(1:90), 30)), coords = matrix(cos(1:60), 30))
  expect_warning(model <- jsdm_model(survey, ~.), "no effect on the fit without `detection`")
  expect_equal(colnames(model$x), c("(Intercept)", "heat"))
  expect_refused(jsdm_model(survey, ~1, family = "binomial"), "only the probit")
})
