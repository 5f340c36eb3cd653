survey_at <- function(x, y, ...) {
  scr_data(
    data.frame(animal = 1, occasion = 1, detector = 1), data.frame(detector = seq_along(x), x, y),
    "count", ...
  )
}

# Every cell against every detector.
plain_mesh <- function(x, y, buffer, spacing, shape = "buffer") {
  axis <- function(v) seq(min(v) - buffer + spacing / 2, max(v) + buffer, spacing)
  cells <- expand.grid(x = axis(x), y = axis(y), KEEP.OUT.ATTRS = FALSE)
  nearest <- apply(sqrt(outer(cells$x, x, "-")^2 + outer(cells$y, y, "-")^2), 1, min)
  cells <- cells[shape == "rectangle" | nearest <= buffer, ]
  rownames(cells) <- NULL
  cells
}

test_that("cells are those that a search of all distances keeps", {
  withr::local_seed(3)
  for (trial in 1:30) {
    # Whole tens put many centres exactly on the edge of the buffer.
    x <- 10 * sample(40, 6) + if (trial > 15) runif(6) + 6e5 else 0
    y <- 10 * sample(40, 6)
    buffer <- sample(c(25, 50, 65), 1)
    spacing <- sample(c(7.5, 10, 20), 1)
    shape <- if (trial %% 10 == 0) "rectangle" else "buffer"
    mesh <- scr_mesh(survey_at(x, y), buffer, spacing, shape = shape)$sessions[[1]]
    expected <- plain_mesh(x, y, buffer, spacing, shape)
    expect_identical(mesh$cells, expected)
  }
  expect_identical(mesh$cell_area, spacing^2 / 1e4)
  expect_equal(mesh$mean_sd, rbind(mean = colMeans(expected), sd = sapply(expected, sd)))
})

test_that("the real surveys get the cell counts that secr gives", {
  cells <- function(survey, ...) {
    sum(sapply(mesh_for_sessions(scr_mesh(survey, ...), survey), function(mesh) nrow(mesh$cells)))
  }
  expect_identical(cells(leopard_survey(), 15000, 1000), 49246L)
  expect_identical(cells(dunnart_survey(), 300, 25), 20016L)
})

test_that("many detectors are marked in batches with no seam", {
  grid <- expand.grid(x = 1:100 * 10, y = 1:100 * 10)
  cells <- scr_mesh(survey_at(grid$x, grid$y), 300, 20)$sessions[[1]]$cells
  all <- plain_mesh(c(10, 1000), c(10, 1000), 300, 20, "rectangle")
  beyond <- function(v) pmax(10 - v, v - 1000, 0)
  expect_identical(nrow(cells), sum(beyond(all$x)^2 + beyond(all$y)^2 <= 300^2))
})

test_that("defaults come from the recaptures and are reported, or are asked for", {
  survey <- scr_data(small_captures(), small_detectors(), "multi")
  expect_message(mesh <- scr_mesh(survey), "`buffer = 180` m and `spacing = 18` m.*35.4")
  expect_identical(mesh$sessions, scr_mesh(survey, 180, 18)$sessions)
  expect_refused(scr_mesh(survey_at(0, 0), 100), "no `spacing`")
})

test_that("polygons of non-habitat are cut out of the mesh, and out of any habitat", {
  survey <- survey_at(c(0, 200), c(0, 200))
  box <- function(from, to) data.frame(x = c(from, to, to, from), y = c(from, from, to, to))
  cells <- function(...) as.data.frame(scr_mesh(survey, 300, 20, ...))[c("x", "y")]
  all <- cells()
  inside <- function(from, to) pmin(all$x, all$y) > from & pmax(all$x, all$y) < to
  expect_equal(cells(non_habitat = box(40, 160)), all[!inside(40, 160), ], ignore_attr = TRUE)
  expect_equal(cells(box(-100, 120), non_habitat = box(40, 160)),
               all[inside(-100, 120) & !inside(40, 160), ], ignore_attr = TRUE)
  expect_refused(cells(non_habitat = box(-900, 900)), "`non_habitat` leaves fewer than two")
  expect_refused(cells(non_habitat = box(0, 1)[1:2, ]), "`non_habitat` needs at least three")
})

test_that("impossible meshes are refused before they are built", {
  survey <- survey_at(c(0, 1e6), c(0, 1e6))
  expect_refused(scr_mesh(survey, 100, 0.01), "too large.*Raise `spacing` to 226 m")
  expect_refused(scr_mesh(survey_at(0, 0), 10, 500), "fewer than two cells")
  expect_refused(scr_mesh(survey, -1, 10), "`buffer` must be")
  expect_refused(scr_mesh(survey, 100, 1000, poly = 1), "mean `habitat`")
  expect_cautioned(scr_mesh(survey_at(0, 0, units = "km"), 15, 1), "buffer = 15000")
})

test_that("meshes are matched to sessions by name", {
  far <- transform(small_detectors(), x = x + 9000)
  records <- cbind(small_captures(), session = c("a", "b"))
  survey <- scr_data(records, list(a = small_detectors(), b = far), "multi")
  mesh <- scr_mesh(survey, 100, 50)
  reversed <- mesh
  reversed$sessions <- rev(mesh$sessions)
  expect_identical(mesh_for_sessions(reversed, survey), mesh$sessions)
  names(reversed$sessions) <- c("a", "b")
  expect_refused(mesh_for_sessions(reversed, survey), "\"a\" lies far from its detectors")
  names(reversed$sessions) <- c("c", "a")
  expect_refused(mesh_for_sessions(reversed, survey), "nothing for session \"b\"")
})

test_that("a mesh prints, plots and lists its cells", {
  withr::local_pdf(NULL)
  survey <- survey_at(0, 0)
  mesh <- scr_mesh(survey, 100, 50, shape = "rectangle")
  expect_identical(summary(mesh)$area, 4)
  expect_output(print(mesh), "16 cells")
  expect_identical(as.data.frame(mesh), plain_mesh(0, 0, 100, 50, "rectangle"))
  expect_invisible(plot(mesh, covariate = "x", data = survey))
  expect_refused(plot(mesh, covariate = "z"), "`covariate` must be")
})

test_that("grids that lie far apart cost no more than their own cells", {
  grid <- expand.grid(x = 0:6 * 10, y = 0:6 * 10)
  caught <- data.frame(animal = c(1, 1, 2, 2), occasion = 1:2, detector = c(1, 2, 50, 58))
  build <- function(apart) {
    survey <- scr_data(caught, data.frame(detector = 1:98, rbind(grid, grid + apart)), "multi")
    scr_model(survey, scr_mesh(survey, 60, 4))
  }
  far <- build(2e5)
  near <- build(400)
  expect_identical(summary(far$mesh)$cells, summary(near$mesh)$cells)
  expect_equal(log_likelihood(far, near$start), log_likelihood(near, near$start))
})

test_that("the nearest cell is the one that a search of all would find first", {
  withr::local_seed(1)
  cells <- expand.grid(x = 5e6 + 1:60, y = 1:60)[sample.int(3600, 2500), ]
  # Ties on the lattice, scattered places, repeats of one place, and places far outside.
  places <- list(x = 5e6 + c(sample(120, 500, TRUE) / 2, runif(500, 0, 60), rep(7, 50), 1e4 + 1:50),
                 y = c(sample(120, 500, TRUE) / 2, runif(500, 0, 60), rep(9, 50), -3e3 * 1:50))
  squared <- Map(function(x, y) (cells$x - x)^2 + (cells$y - y)^2, places$x, places$y)
  expect_identical(nearest_cells(places, cells), list(
    cell = vapply(squared, which.min, 0L), distance = sqrt(vapply(squared, min, 0))
  ))
  expect_length(nearest_cells(pick_rows(places, 0), cells)$cell, 0)
})
