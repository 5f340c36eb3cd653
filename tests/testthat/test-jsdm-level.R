example <- jsdm_example()
data <- example$data

level_of <- function(..., frame = data, conventions = "gannet") {
  y <- cbind(a = rep_len(0:1, nrow(frame)), b = rep_len(1:0, nrow(frame)))
  jsdm_model(y, ~1, frame, levels = list(own = jsdm_level(...)),
             conventions = conventions)$levels$own
}

test_that("units come from a column, from values, from locations or from rows", {
  level <- level_of("site")
  expect_identical(level$labels[level$index], data$site)
  expect_identical(level_of(data$site)$index, level$index)
  expect_identical(level_of()$index, 1:200)
  expect_told(placed <- level_of(coords = c("x", "y")), "200 rows have 50 units")
  expect_identical(placed$index, level$index)
  expect_identical(level_of(factor(data$habitat, c("open", "bog", "forest")))$labels,
                   c("open", "forest"))
  expect_identical(level[c("min_factors", "max_factors")], list(min_factors = 2L, max_factors = 2L))
})

test_that("bad units are refused with the alternatives", {
  expect_refused(level_of("climate"), "`climate`.*continuous.*`formula`.*`coords`.*cut")
  expect_refused(level_of("sites"), "lacks \"sites\".*mean \"site\"")
  expect_refused(level_of(replace(data$site, 3, NA)), "no unit in row 3")
  expect_refused(level_of(rep("a", 200)), "only one unit")
  expect_refused(level_of(1:5), "5 values")
  expect_refused(jsdm_level(data$absent), "is NULL")
  expect_refused(level_of("habitat", c("x", "y")), "different coordinates")
  expect_refused(jsdm_level("site", method = "nngp"), "without `coords`")
  expect_refused(jsdm_level("site", factors = 2, max_factors = 3), "when `factors` is fixed")
  expect_refused(jsdm_level("site", nfMax = 3), "mean `max_factors`")
  twins <- list(a = jsdm_level("plot"), b = jsdm_level())
  expect_cautioned(jsdm_model(example$counts > 0, ~1, data, levels = twins), "same way")
})

test_that("units that share a location become one", {
  expect_told(level <- level_of("plot", c("x", "y")), "\"s01b\" with \"s01a\"")
  expect_equal(level$coords[level$index, ], as.matrix(data[c("x", "y")]), ignore_attr = TRUE)
  expect_identical(level$labels[level$merged[["s07c"]]], "s07a")
})

test_that("the method follows the size, and the ranges the extent", {
  level <- level_of("site", c("x", "y"), conventions = "hmsc")
  expect_identical(level$method, "full")
  expect_equal(level$ranges, 0:100 / 100 * sqrt(diff(range(data$x))^2 + diff(range(data$y))^2))
  expect_equal(level$range_prior, c(0.5, rep(0.005, 100)))
  days <- level_of(coords = "day", frame = data.frame(day = as.Date("2020-01-01") + 0:400))
  expect_identical(days[c("method", "neighbours")], list(method = "nngp", neighbours = 10L))
  expect_equal(max(days$ranges), 400)
  own <- level_of("site", c("x", "y"), priors = list(range_grid = c(5, 10), a1 = 2))
  expect_equal(own[c("range_prior", "a1", "a2")], list(range_prior = c(0.5, 0.5), a1 = 2, a2 = 50))
})

test_that("the default ranges grow by a ratio, from below the nearest neighbours to the extent", {
  sites <- unique(data[c("site", "x", "y")])
  apart <- stats::dist(`rownames<-`(sites[-1], sites$site))
  nearest <- unname(apply(as.matrix(apart) + diag(Inf, 50), 1, min))
  for (level in list(level_of("site", c("x", "y")), level_of("site", distances = apart))) {
    expect_equal(nearest_distances(level), nearest)
    ranges <- level$ranges[-1]
    expect_equal(c(level$ranges[1], range(ranges)),
                 c(0, stats::quantile(nearest, 0.05, names = FALSE) / 2, level_extent(level)),
                 tolerance = 1e-5)
    expect_lt(max(abs(ranges[-1] / ranges[-length(ranges)] - 1.1)), 0.005)
  }
  clustered <- level_of(coords = "x", frame = data.frame(x = c(1:9, 1e7)))
  expect_length(clustered$ranges, 100)
  degrees <- level_of(coords = c("lon", "lat"), lonlat = TRUE,
                      frame = data.frame(lon = c(0, 1, 90), lat = 0))
  expect_equal(nearest_distances(degrees), c(1, 1, 89) * 6371.0088 * pi / 180)
})

test_that("a time among the coordinates gets its own range, unless it is stretched", {
  places <- withr::with_seed(1, data.frame(x = stats::runif(12, 0, 1e5),
                                           y = stats::runif(12, 0, 1e5)))
  with_axis <- function(..., scale = 1, conventions = "gannet") {
    frame <- data.frame(places * scale, ...)
    level_of(coords = names(frame), frame = frame, lonlat = FALSE, conventions = conventions)
  }
  for (scale in c(1, 1e-4)) {
    expect_told(with_axis(year = 2001:2004, scale = scale), "`year` is taken as a time")
    expect_told(with_axis(survey = c(1995, 2000, 2010), scale = scale), "as a time")
    expect_told(with_axis(when = as.Date("2020-01-01") + 0:3 * 9, scale = scale), "as a time")
    expect_told(with_axis(Year = 1:4, scale = scale), "as a time")
    expect_told(with_axis(time = 1.6e9 + 0:3 * 1e8, scale = scale), "as a time")
  }
  expect_told(with_axis(doy = c(10, 150, 300)), "as a time")
  expect_refused(with_axis(doy = c(10, 150, 300), year = 2001:2004), "time and space.*`time`")
  expect_refused(with_axis(visit = 1:4), "unlike scales")
  expect_cautioned(with_axis(year = 2001:2004, conventions = "hmsc"), "time and space")
  for (axis in list(list(elevation = 2001:2004), list(z = 1:4), list(stretched = 2001:2004 * 1e6),
                    list(year = 0:3 * 2e4), list(year = 2001))) {
    expect_length(do.call(with_axis, axis)$labels, 12)
  }
})

test_that("degrees are noticed, and measured along great circles", {
  places <- data.frame(lon = c(0, 90), lat = c(0, 0))
  expect_cautioned(level_of(coords = c("lon", "lat"), frame = places), "look like degrees")
  expect_cautioned(level_of("site", cbind(24 + data$x / 50, 61 + data$y / 50)), "like degrees")
  expect_no_warning(level_of(coords = c("lon", "lat"), lonlat = FALSE, frame = places))
  level <- level_of(coords = c("lon", "lat"), lonlat = TRUE, frame = places)
  expect_equal(max(level$ranges), 10007.5, tolerance = 1e-4) # a quarter of the equator
  expect_refused(level_of(coords = c("lat", "lon"), lonlat = TRUE, frame = places), "and then lat")
})

test_that("distances are matched by name and checked", {
  sites <- unique(data[c("site", "x", "y")])
  distances <- stats::dist(`rownames<-`(sites[50:1, -1], sites$site[50:1]))
  level <- level_of("site", distances = distances, frame = data[1:40, ])
  expect_equal(level$distances, as.matrix(stats::dist(sites[1:10, -1])), ignore_attr = TRUE)
  expect_identical(dim(level$all_distances), c(50L, 50L))
  expect_refused(level_of("site", distances = as.matrix(distances)[-1, -1]), "lacks unit \"s50\"")
  expect_refused(level_of("site", distances = unname(as.matrix(distances))), "named by unit")
  expect_refused(level_of("site", distances = as.matrix(distances)^3), "no valid correlation")
})

test_that("knots lie on a square grid near the units", {
  corner <- data.frame(x = c(0:18, numeric(9)), y = c(numeric(19), 1:9))
  knots <- level_of(coords = c("x", "y"), method = "gpp", frame = corner)$knots
  grid <- expand.grid(x = 0:18, y = 0:9)
  expect_equal(knots, as.matrix(grid[grid$x <= 2 | grid$y <= 2, ]), ignore_attr = TRUE)
  thin <- data.frame(x = 1:500 * 100, y = rep(0:1, 250))
  expect_lte(nrow(level_of(coords = c("x", "y"), method = "gpp", frame = thin)$knots), 400)
  given <- level_of("site", c("x", "y"), knots = data.frame(y = 1:2, x = 3:4))
  expect_equal(given$knots, cbind(x = 3:4, y = 1:2))
  expect_refused(level_of("site", c("x", "y"), knots = 500), "over 2,000 knots")
})
