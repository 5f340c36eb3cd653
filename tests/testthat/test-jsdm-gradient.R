test_that("a gradient is a prediction at one new, central unit of every kind of level", {
  places <- invented_places()[1:24, ]
  for (kind in every_level_kind) {
    fit <- invented_fit(invented_model(kind, family = jsdm_families[3:5]))
    for (type in c("response", "richness", "traits")) {
      gradient <- predict_gradient(fit, "heat", type, steps = 5)
      rows <- cbind(as.data.frame(gradient)[1:5, c("heat", "soil", "effort")],
                    t(colMeans(places[c("east", "north", "day")])))
      direct <- predict(fit, rows, type, as_new = kind %in% c("groups", "table"))
      # On the sphere the centre is not quite the mean of the degrees.
      expect_equal(gradient$upper, direct$upper, tolerance = if (kind == "lonlat") 0.02 else 1e-8)
    }
    expect_equal(rows$heat, seq(min(places$heat), max(places$heat), length.out = 5))
    expect_true(all(is.finite(predict_gradient(fit, "soil", "simulated", seed = 1)$estimate)))
  }
})

gradient_fit <- function(formula, ...) {
  withr::local_seed(1)
  height <- runif(90, 0, 3)
  noise <- rnorm(90)
  data <- data.frame(height, rain = 2 * height + noise, effort = 1 + height, year = 2001:2003,
                     zone = cut(height + noise / 5, c(-9, 0.8, 2.4, 9), c("low", "mid", "high")),
                     date = as.Date("2020-01-01") + 0:89, burnt = height > 2)
  invented_fit(jsdm_model(cbind(a = 0:89 %% 2, b = 0:89 %% 3 > 0), formula, data, ...))
}

test_that("other variables are regressed, typical or given", {
  fit <- gradient_fit(~ height + rain + zone + offset(log(effort)))
  data <- fit$model$data
  along <- function(...) predict_gradient(fit, "height", species = "a", steps = 3, ...)
  regressed <- along()
  expect_equal(regressed$rain, unname(predict(lm(rain ~ height, data), regressed)))
  expect_equal(regressed$zone, factor(c("low", "mid", "high"), levels(data$zone)))
  expect_equal(regressed$effort, rep(mean(data$effort), 3))
  typical <- along(others = "typical")
  expect_equal(typical$rain, rep(mean(data$rain), 3))
  expect_equal(as.character(typical$zone), rep("mid", 3))
  given <- along(at = list(zone = "high", effort = 7, height = c(1, 5)))
  expect_equal(given$estimate, predict(fit, species = "a", data.frame(
    height = c(1, 5), rain = predict(lm(rain ~ height, data), data.frame(height = c(1, 5))),
    zone = "high", effort = 7
  ))$estimate)
})

test_that("factors keep their order, and two variables cross", {
  fit <- gradient_fit(~ zone * rain + height)
  data <- fit$model$data
  both <- predict_gradient(fit, c("zone", "rain"), "richness")
  expect_equal(both$zone, factor(rep(levels(data$zone), 3), levels(data$zone)))
  expect_equal(both$rain, rep(unname(quantile(data$rain, c(0.1, 0.5, 0.9))), each = 3))
  expect_equal(both$height, unname(predict(lm(height ~ zone + rain, data), both)))
  expect_equal(drawing(plot(both))$C_axis[[3]][[3]], c("low", "mid", "high"))
  expect_length(drawing(plot(predict_gradient(fit, c("rain", "zone"))))$C_polygon, 6)
})

test_that("dates, flags, numbers used as factors and given offsets are followed", {
  fit <- gradient_fit(~ date + burnt + factor(year), offset = cbind(a = 1:90 / 90, b = 2))
  years <- predict_gradient(fit, "year", "link", others = "typical")
  expect_equal(years$year, rep(2001:2003, 2))
  expect_equal(years$estimate, predict(fit, as.data.frame(years)[1:3, ], "link",
                                       offset = cbind(rep(45.5 / 90, 3), 2))$estimate)
  dates <- predict_gradient(fit, c("date", "burnt"), steps = 2, species = "a")
  expect_equal(dates$date, as.Date("2020-01-01") + c(0, 89, 0, 89))
  expect_length(drawing(plot(dates))$C_polygon, 2)
})

test_that("a gradient that cannot be made says why", {
  fit <- gradient_fit(~ height + zone)
  expect_refused(predict_gradient(fit), "The formula has \"height\", \"zone\"")
  expect_refused(predict_gradient(fit, "hight"), "Did you mean \"height\"")
  expect_refused(predict_gradient(fit, "height", at = list(zone = "top")), "Its levels are")
  expect_refused(predict_gradient(fit, "zone", at = list(height = 1:2)), "must be one value")
  expect_refused(predict_gradient(fit, "zone", at = list(rain = 1)), "`rain` in `at` is not used")
  expect_refused(predict_gradient(gradient_fit(~1), "height"), "no covariate")
  expect_refused(predict_gradient(fit$model, "height"), "must be a <gannet_jsdm_fit>")
})
