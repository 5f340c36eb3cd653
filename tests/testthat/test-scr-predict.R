local_quiet_results()

limits <- c("estimate", "se", "lower", "upper")

reference_map <- function(case, beta) {
  unname(unlist(lapply(reference_density(case, beta), rowSums)))
}

for (kind in c("plain", "sessions", "groups", "smooth")) {
  test_that(paste("the map of density is the plain-R model's, with its error:", kind), {
    own <- study(kind)
    map <- predict(own$fit, per = "km2")
    truth <- function(beta) log(100 * reference_map(own$case, beta))
    # Rounding, and for the limits central differences with different steps.
    expect_equal(map$estimate, exp(truth(coef(own$fit))), tolerance = 1e-9)
    expect_equal(map$upper, map$estimate * exp(qnorm(0.975) * reference_se(truth, own$fit)),
                 tolerance = 1e-6)
    expect_equal(map[c("x", "y")], as.data.frame(own$case$mesh)[c("x", "y")], ignore_attr = TRUE)
  })
}

test_that("density that varies in only the second group still varies on the map", {
  case <- study_case(formulas = list(D ~ I(slope * (g == "young"))), groups = "age")
  estimate <- quick_fit(case_model(case))
  expect_equal(predict(estimate)$estimate, reference_map(case, coef(estimate)), tolerance = 1e-9)
})

test_that("every kind of map adds up to the expected abundance", {
  for (kind in names(study_kinds)) {
    estimate <- study(kind)$fit
    map <- predict(estimate)
    table <- abundance(estimate)
    # The core and R sum the same cells.
    expect_equal(c(rowsum(map$estimate, map$session)) / 16,
                 table$estimate[table$type == "expected"], tolerance = 1e-9, label = kind)
  }
})

test_that("a new mesh keeps the fitted bases, levels and standard coordinates", {
  for (kind in c("sessions", "smooth", "penalised", "relative")) {
    own <- study(kind)
    cells <- own$case$mesh$sessions[[1]]$cells
    kept <- which(cells$y > 200 & cells$x < 100)
    part <- transform(cells[kept, ], soil = as.character(soil))
    map <- predict(own$fit, newdata = as_scr_mesh(part))
    expect_equal(map[map$session == "a", limits], predict(own$fit)[kept, limits],
                 tolerance = 1e-8, ignore_attr = TRUE, label = kind) # mgcv rebuilds its basis
  }
})

test_that("a conditional fit's map is that of the full likelihood", {
  # They factorise exactly. The intervals differ in how they turn an SE into a log SE.
  expect_equal(predict(study("relative")$fit)[limits], predict(study("hcov")$fit)[limits],
               tolerance = 0.02)
  expect_equal(predict(study("relative")$fit)$estimate, predict(study("hcov")$fit)$estimate,
               tolerance = 1e-3)
})

test_that("a posterior's map and curve are quantiles over its draws", {
  own <- study("hcov", "posterior")
  draws <- beta_draws(own$fit)
  summarised <- function(x) c(median(x), sd(x), quantile(x, c(0.1, 0.9), names = FALSE))
  slope <- own$case$mesh$sessions[[1]]$cells$slope[7]
  expect_equal(unname(unlist(predict(own$fit, level = 0.8)[7, limits])),
               summarised(exp(draws[, "D"] + slope * draws[, "D.slope"])))
  curve <- predict(own$fit, type = "detection", newdata = data.frame(h2 = "m"), distances = 40,
                   level = 0.8)
  sigma <- exp(draws[, "sigma"] + draws[, "sigma.h2m"])
  expect_equal(unname(unlist(curve[limits])),
               summarised(1 - exp(-exp(draws[, "lambda0"] - 40^2 / (2 * sigma^2)))))
})

test_that("parameters, density and centres are secr's", {
  skip_unless_long_tests() # the plain-R model checks these too, and far sooner
  own <- study("hcov")
  theirs <- secr_fit(own)
  at <- data.frame(slope = 0.5, h2 = factor(c("f", "m")))
  ours <- as.data.frame(predict(own$fit, type = "parameters", newdata = at))
  expected <- predict(theirs, at)
  # The two maxima differ by under 0.001 SE, and secr's Hessian is good to about 0.1%.
  for (i in 1:2) {
    expect_equal(ours[seq(i, 8, by = 2), limits], expected[[i]][2:5], tolerance = 2e-3,
                 ignore_attr = TRUE)
  }
  surface <- secr::covariates(secr::predictDsurface(theirs, se.D = TRUE, cl.D = TRUE))
  expect_equal(as.data.frame(predict(own$fit))[limits], surface[c("D.0", "SE.0", "lcl.0", "ucl.0")],
               tolerance = 2e-3, ignore_attr = TRUE)
  cells <- own$case$mesh$sessions[[1]]$cells
  chances <- secr::fxi(theirs, i = 1:3, X = as.matrix(cells[c("x", "y")]))
  expect_equal(predict(own$fit, type = "centres")$x[1:3],
               unname(vapply(chances, weighted.mean, 0, x = cells$x)), tolerance = 2e-3)
})

test_that("each detection function's curve is its formula, with a delta-method error", {
  distances <- c(0, 10, 45, 120)
  for (detectfn in detection_functions) {
    case <- replace(study("plain")$case, "detectfn", detectfn)
    estimate <- quick_fit(case_model(case))
    curve <- predict(estimate, type = "detection", distances = distances)
    truth <- function(beta) {
      -expm1(-exp(point_log_hazard(case, distances, detection_values(case, data.frame(1), beta))))
    }
    # The core's gamma function is good to 1e-9, and differences to 1e-5.
    expect_equal(curve$estimate, truth(coef(estimate)), tolerance = 1e-8, label = detectfn)
    expect_equal(curve$se, reference_se(truth, estimate), tolerance = 1e-4, label = detectfn)
  }
})

test_that("a search's curve has the limits of sigma, so they never rise with distance", {
  withr::local_seed(1)
  estimate <- quick_fit(case_model(simulated_case("transect", sessions = 2)))
  curve <- predict(estimate, type = "detection")
  sigma <- exp(confint(estimate)["sigma", ])
  # The curve is differenced in steps of 0.001 SE.
  expect_equal(curve$lower, exp(-curve$distance^2 / (2 * sigma[[1]]^2)), tolerance = 1e-5)
  expect_equal(curve$upper, exp(-curve$distance^2 / (2 * sigma[[2]]^2)), tolerance = 1e-5)
})

test_that("parameters are given at each level, or at new covariates", {
  estimate <- study("random")$fit
  beta <- coef(estimate)
  table <- predict(estimate, type = "parameters", per = "100km2")
  expect_equal(table$estimate, unname(exp(c(log(1e4) + beta[1] + beta[2:5], beta[6:7]))))
  estimate <- study("sloped")$fit
  beta <- coef(estimate)
  table <- predict(estimate, type = "parameters", newdata = data.frame(slope = c(-1, 2), b = 0:1))
  expect_equal(table$estimate[1:4], exp(unname(c(beta[1] + c(-1, 2) * beta[2], cumsum(beta[3:4])))))
  expect_equal(table$lower[3], exp(confint(estimate)["lambda0", 1]))
})

test_that("the shares of three classes are the plain-R model's", {
  case <- study_case(formulas = list(sigma ~ h3), hcov = "coat")
  estimate <- quick_fit(case_model(case))
  table <- predict(estimate, type = "parameters")
  shares <- function(beta) class_shares(case, 1, beta)
  expect_equal(table$estimate[table$parameter == "pmix"], shares(coef(estimate)))
  expect_equal(table$se[table$parameter == "pmix"], reference_se(shares, estimate),
               tolerance = 1e-6) # central differences
})

for (kind in c("groups", "hcov", "traps")) {
  test_that(paste("activity centres are the plain-R model's:", kind), {
    own <- study(kind)
    j <- length(own$case$data$sessions)
    truth <- reference_cells(own$case, coef(own$fit), j)
    centres <- predict(own$fit, type = "centres")
    centres <- centres[centres$session == letters[j], ]
    expect_identical(centres$animal, own$case$data$sessions[[j]]$animals$animal)
    # Cells with a chance under 1e-12 are left out.
    mean <- colSums(truth$centres * truth$cells$y)
    expect_equal(centres$y, mean, tolerance = 1e-6)
    expect_equal(centres$sd_y, sqrt(colSums(truth$centres * truth$cells$y^2) - mean^2),
                 tolerance = 1e-6)
    cell <- function(x, y) match(paste(x, y), paste(truth$cells$x, truth$cells$y))
    expect_equal(truth$centres[cbind(cell(centres$mode_x, centres$mode_y), seq_along(mean))],
                 apply(truth$centres, 2, max), tolerance = 1e-6)
    map <- predict(own$fit, type = "centre_map")
    map <- map[map$session == letters[j], ]
    expect_equal(map$chance,
                 truth$centres[cbind(cell(map$x, map$y), match(map$animal, centres$animal))],
                 tolerance = 1e-6)
  })
}

test_that("a posterior's centres are near those of maximum likelihood", {
  estimate <- predict(study("hcov")$fit, type = "centres")
  drawn <- predict(study("hcov", "posterior")$fit, type = "centres")
  # With 57 animals, doubt about sigma moves a centre by a small part of its own SD.
  expect_within(drawn$x, estimate$x, 0.1 * estimate$sd_x, "centres")
})

test_that("sf points and terra rasters hold each cell's values in its place", {
  skip_if_not_installed("sf")
  skip_if_not_installed("terra")
  own <- study("sessions")
  own$case$data$crs <- scr_data(small_captures(), small_detectors(), "multi", crs = 32630)$crs
  estimate <- quick_fit(case_model(own$case))
  map <- predict(estimate)
  points <- predict(estimate, format = "sf")
  expect_equal(sf::st_coordinates(points), cbind(map$x, map$y), ignore_attr = TRUE)
  expect_identical(points$upper, map$upper)
  expect_identical(sf::st_crs(predict(estimate, type = "centres", format = "sf"))$epsg, 32630L)
  rasters <- predict(estimate, format = "terra")
  map <- as.data.frame(map[map$session == "b", ])
  expect_equal(terra::extract(rasters$b, cbind(map$x, map$y)), map[limits], ignore_attr = TRUE)
  expect_identical(sum(!is.na(terra::values(rasters$b$estimate))), nrow(map))
  expect_identical(terra::crs(rasters$b, describe = TRUE)$code, "32630")
})

test_that("a printed prediction names its unit, and stays short", {
  expect_match(printed(predict(study("plain")$fit, per = "100km2")),
               "^Density in animals per 100 km2 .* and 370 more rows")
  expect_match(printed(predict(study("groups")$fit, type = "parameters")), "per ha of each group")
})

test_that("a prediction that cannot be made says what to change", {
  estimate <- study("sloped")$fit
  at <- function(...) predict(estimate, type = "parameters", newdata = data.frame(...))
  expect_refused(at(slop = 1), "lacks slope, b")
  expect_refused(at(slope = c(1, NA), b = TRUE), "row 2 of `newdata`, slope .* finite number")
  expect_refused(at(slope = "steep", b = TRUE), "slope .* finite number")
  expect_refused(at(slope = 1, b = 2), "TRUE or FALSE")
  expect_refused(predict(study("hcov")$fit, type = "detection", newdata = data.frame(h2 = "male")),
                 "one of .f., .m")
  expect_refused(predict(estimate, newdata = data.frame(slope = 1)), "type = \"parameters\"")
  expect_refused(predict(estimate, type = "centers"), "Did you mean \"centres\"")
  expect_refused(predict(estimate, per = "acre"), "`per` must be an area")
  expect_refused(predict(estimate, type = "detection", distances = -1), "`distances` must be")
  expect_refused(predict(estimate, distances = 1), "`distances` is not used")
  expect_refused(predict(estimate, type = "detection", format = "sf"), "`format` must be")
  expect_refused(predict(estimate, mask = 1), "Did you mean `newdata`")
})
