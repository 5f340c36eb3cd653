local_quiet_results()

plot_types <- c("detection", "density", "parameters", "centres", "centre_map", "coefficients")

test_that("every kind of fit draws every plot, and leaves the device as it was", {
  withr::local_pdf(NULL)
  settings <- c("mar", "mai", "mfrow", "cex", "mgp")
  before <- graphics::par(settings)
  for (kind in c("groups", "relative", "conditional", "random", "paths")) {
    for (type in plot_types) {
      plot(study(kind)$fit, type)
    }
    expect_equal(graphics::par(settings), before, label = kind)
  }
})

test_that("a map colours each cell by its value, and an even map's key gives that value", {
  map <- predict(study("sloped")$fit)
  cells <- drawing(plot(map, column = "se"))$C_rect[[1]]
  expect_equal(cells[[1]], map$x - 12.5)
  # The palette's green rises throughout.
  expect_false(is.unsorted(grDevices::col2rgb(cells$col)["green", order(map$se)]))
  estimate <- study("plain")$fit
  texts <- lapply(drawing(plot(estimate, "density", per = "km2"))$C_text, `[[`, 2)
  expect_identical(unlist(texts), format(signif(100 * exp(coef(estimate)[["D"]]), 3)))
})

test_that("curves are drawn with their bands, for detection and along a covariate", {
  curves <- predict(study("sloped")$fit, type = "detection")
  bands <- drawing(plot(curves))$C_polygon
  expect_equal(bands[[2]][[2]], with(curves[curves$b, ], c(lower, rev(upper))))
  table <- predict(study("sloped")$fit, type = "parameters", expand.grid(slope = -3:3, b = 0:1))
  bands <- drawing(plot(table))$C_polygon
  expect_length(bands, 1)
  expect_equal(bands[[1]][[2]], c(table$lower[1:7], table$upper[7:1]))
})

test_that("there is a panel for each session, chain plot or statistic", {
  panels <- function(code) length(drawing(code)$C_plot_new)
  expect_identical(panels(plot(study("random")$fit, "density")), 4L)
  expect_identical(panels(plot(study("random")$fit, "centres", sessions = c("a", "d"))), 2L)
  expect_identical(panels(plot(study("hcov", "posterior")$fit, "trace")), 6L)
  checks <- check_fit(study("plain")$fit, replicates = 100)
  expect_identical(panels(plot(checks)), sum(startsWith(checks$check, "predictive")))
})

test_that("a search's map outlines its polygons", {
  withr::local_seed(1)
  case <- simulated_case("polygon", fixed = list(sigma = 30))
  drawn <- drawing(plot(quick_fit(case_model(case)), "density"))
  lines <- Filter(function(call) identical(call[[2]], "l"), drawn$C_plotXY)
  expect_setequal(unlist(lapply(lines, function(call) call[[1]]$x)),
                  case$data$sessions$a$vertices$x)
})

test_that("a plot that cannot be drawn says why", {
  withr::local_pdf(NULL)
  estimate <- study("plain")$fit
  expect_refused(plot(estimate, "trace"), "has no draws")
  expect_refused(plot(estimate, "map"), "`type` must be")
  expect_refused(plot(estimate, "density", sessions = "z"), "`sessions` must be")
  expect_refused(plot(estimate, "detection", sessions = "a"), "`sessions` is used only by maps")
  expect_refused(plot(predict(estimate), column = "sd"), "`column` must be")
  expect_refused(plot(predict(estimate)[c("x", "y")]), "lost a column")
})
