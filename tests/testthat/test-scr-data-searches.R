# A closed square, and a right triangle that shares its eastern side.
plots <- function() {
  data.frame(
    detector = rep(c("square", "wedge"), c(5, 3)),
    x = c(0, 90, 90, 0, 0, 90, 180, 90), y = c(0, 0, 90, 90, 0, 0, 0, 90)
  )
}

finds <- function(x = c(100, 10, 10), y = c(10, 80, 20)) {
  data.frame(animal = "a", occasion = 1, x = x, y = y)
}

test_that("polygons keep their vertices and centres, and each find its place", {
  session <- scr_data(finds(), plots(), "polygon")$sessions[[1]]
  expect_equal(session$detectors, data.frame(detector = c("square", "wedge"), x = c(45, 120),
                                             y = c(45, 30)))
  expect_identical(session$vertices$detector, rep(1:2, c(4, 3)))
  expect_identical(session$captures[c("detector", "count", "x", "y")], data.frame(
    detector = c(1L, 1L, 2L), count = 1L, x = c(10, 10, 100), y = c(20, 80, 10)
  ))
  expect_cautioned(exclusive <- scr_data(finds(), plots(), "polygonX"), "detector = \"polygon\"")
  expect_identical(exclusive$sessions[[1]]$captures$x, 100)
})

test_that("a find must lie in its polygon", {
  expect_refused(scr_data(finds(c(10, 170), 80), plots(), "polygon"), "row 2: x = 170, y = 80")
  expect_refused(
    scr_data(cbind(finds(), detector = "square"), plots(), "polygon"), "row 1.*off \"square\""
  )
  expect_silent(scr_data(finds(c(90, 0), c(45, 0)), plots(), "polygon"))
  overlapping <- transform(plots(), x = x - 50 * (detector == "wedge"))
  expect_refused(scr_data(finds(50, 10), overlapping, "polygon"), "more than one polygon")
})

test_that("a find must lie on its transect", {
  lines <- data.frame(
    detector = c(1, 1, 1, 2, 2), x = c(0, 100, 100, 0, 0), y = c(0, 0, 100, 50, 90)
  )
  session <- scr_data(finds(c(100.5, 0), c(30, 60)), lines, "transect")$sessions[[1]]
  expect_identical(session$captures$detector, 1:2)
  expect_equal(session$detectors$x, c(75, 0))
  expect_refused(scr_data(finds(60, 30), lines, "transect"), "within 1 m.*row 1")
  expect_refused(scr_data(finds(0, 0), lines[1:4, ], "transect"), "two distinct vertices.*row 4")
})

test_that("broken outlines are refused", {
  expect_refused(scr_data(finds(), plots()[c(1, 3, 2, 4), ], "polygon"), "crossed edges")
  expect_refused(scr_data(finds(), plots()[1:7, ], "polygon"), "three vertices.*row 6")
  expect_refused(scr_data(finds(), plots()[c(1:3, 6:8, 4), ], "polygon"), "row 7.*starts again")
})

test_that("sf shapes give the same survey as their vertices", {
  skip_if_not_installed("sf")
  rings <- list(as.matrix(plots()[1:5, 2:3]), as.matrix(plots()[c(6:8, 6), 2:3]))
  shapes <- sf::st_sf(
    detector = c("square", "wedge"), effort = c(2, 3),
    geometry = sf::st_sfc(sf::st_polygon(rings[1]), sf::st_multipolygon(list(rings[2])))
  )
  survey <- scr_data(sf::st_as_sf(finds(), coords = c("x", "y")), shapes, "polygon")
  expect_identical(survey, scr_data(finds(), plots(), "polygon", effort = c(2, 3)))
  expect_refused(scr_data(finds(), shapes, "transect"), "holds polygons")
  line <- sf::st_sf(detector = 1, geometry = sf::st_sfc(sf::st_linestring(rings[[1]])))
  expect_identical(nrow(scr_data(finds(0, 5), line, "transectX")$sessions[[1]]$vertices), 5L)
  shapes$geometry[[1]] <- sf::st_polygon(list(rings[[1]], rings[[1]] / 9 + 40))
  expect_refused(scr_data(finds(), shapes, "polygon"), "row 1: it has several parts or a hole")
})

test_that("inside and outside agree with sf for a concave polygon", {
  skip_if_not_installed("sf")
  withr::local_seed(2)
  angle <- 2 * pi * (1:15) / 15
  outline <- cbind(x = cos(angle), y = sin(angle)) * runif(15, 20, 100)
  points <- data.frame(x = runif(300, -100, 100), y = runif(300, -100, 100))
  polygon <- sf::st_sfc(sf::st_polygon(list(outline[c(1:15, 1), ])))
  distance <- shape_distance(points$x, points$y, as.data.frame(outline), closed = TRUE)
  expect_equal(pmax(distance, 0), c(sf::st_distance(sf::st_as_sf(points, coords = 1:2), polygon)))
})
