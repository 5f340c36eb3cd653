local_quiet_results()

# Its sides follow those of the first session's cells, and cut the second's 10 m from a side.
box <- data.frame(x = c(0, 150, 150, 0), y = c(0, 0, 250, 250))

# The share of each 25 m cell that the box covers, to the sixteenth that the manual states.
box_shares <- function(cells) {
  overlap <- function(v, top) pmax(pmin(v + 12.5, top) - pmax(v - 12.5, 0), 0) / 25
  round(16 * overlap(cells$x, 150) * overlap(cells$y, 250)) / 16
}

# From the plain-R model, the expected and realised number in each session: on the mesh in the
# first column, and in the box in the second.
reference_abundance <- function(case, beta) {
  do.call(rbind, lapply(seq_along(case$data$sessions), function(j) {
    own <- reference_cells(case, beta, j)
    centres <- own$density * own$area
    missed <- own$missed
    if (isTRUE(case$conditional)) {
      missed <- own$own_missed
      centres <- outer(c(centres), 1 / colSums(c(centres) * (1 - missed)))
    }
    numbers <- rbind(rowSums(centres), rowSums(own$centres) + rowSums(centres * missed))
    numbers %*% cbind(1, box_shares(own$cells))
  }))
}

# The plain-R model is much quicker with two animals, and a full likelihood's unseen are the same.
with_two_animals <- function(case) {
  session <- case$data$sessions[[1]]
  session$animals <- session$animals[1:2, ]
  session$captures <- session$captures[session$captures$animal <= 2, ]
  case$data$sessions[[1]] <- session
  case
}

for (kind in c("sloped", "groups", "hcov", "conditional", "relative", "traps", "capped")) {
  test_that(paste("abundance on the mesh and in a polygon is the plain-R model's:", kind), {
    own <- study(kind)
    truth <- reference_abundance(own$case, coef(own$fit))
    # Only rounding, and the skipping of far pairs at 1e-8, separate the two.
    expect_equal(abundance(own$fit)$estimate, truth[, 1], tolerance = 1e-6)
    expect_equal(abundance(own$fit, region = box)$estimate, truth[, 2], tolerance = 1e-6)
  })
}

test_that("standard errors and limits follow the delta method and the lognormal rule", {
  own <- study("sloped")
  table <- abundance(own$fit, level = 0.9)
  seen <- nobs(own$fit)
  se <- reference_se(function(beta) reference_abundance(with_two_animals(own$case), beta)[, 1],
                     own$fit)
  se[2] <- sqrt(se[2]^2 + table$estimate[2] - seen)
  ratio <- exp(qnorm(0.95) * sqrt(log(1 + (se / (table$estimate - c(0, seen)))^2)))
  # Both sides take central differences, with different steps.
  expect_equal(table$se, se, tolerance = 1e-5)
  expect_equal(table$upper, c(0, seen) + (table$estimate - c(0, seen)) * ratio, tolerance = 1e-5)
  expect_equal(table$lower, c(0, seen) + (table$estimate - c(0, seen)) / ratio, tolerance = 1e-5)
})

test_that("abundance is that of secr's region.N(), on the mesh and on a wider one", {
  own <- study("sloped")
  theirs <- secr_fit(own)
  wider <- study_mesh(own$case$data, buffer = 200, spacing = 20)
  expected <- secr::region.N(theirs)
  # The two maxima differ by under 0.001 SE, and secr's Hessian is good to about 0.1%.
  expect_equal(abundance(own$fit)[3:6], expected[1:4], tolerance = 2e-3, ignore_attr = TRUE)
  expected <- secr::region.N(theirs, secr_mask(wider$sessions[[1]]))
  table <- abundance(own$fit, region = wider)
  expect_equal(table$estimate, expected$estimate, tolerance = 2e-3)
  expect_equal(table$se[1], expected$SE.estimate[1], tolerance = 2e-3)
  expect_equal(abundance(own$fit, region = secr_mask(wider$sessions[[1]])), table)
})

test_that("with even density, expected abundance is D and its limits times the area", {
  estimate <- study("plain")$fit
  expect_equal(abundance(estimate, region = box)[1, 3:6],
               3.75 * as.data.frame(predict(estimate, type = "parameters"))[1, 2:5])
})

test_that("a conditional fit derives the density that secr does", {
  skip_unless_long_tests() # secr takes half a minute
  own <- study("conditional")
  theirs <- secr::derived(secr_fit(own))
  table <- as.data.frame(predict(own$fit, type = "parameters"))
  for (session in c("a", "b")) {
    # As above.
    expect_equal(table[table$session %in% session, c("estimate", "se", "lower", "upper")],
                 theirs[[session]]["D", 1:4], tolerance = 2e-3, ignore_attr = TRUE)
  }
})

test_that("full and conditional likelihoods give one abundance, with one standard error", {
  full <- study("hcov")
  # They factorise exactly, so only the optimisers' tolerance of 0.001 SE separates them.
  expect_equal(abundance(study("relative")$fit), abundance(full$fit), tolerance = 1e-3)
  expect_equal(abundance(study("relative")$fit, box), abundance(full$fit, box), tolerance = 1e-3)
})

test_that("regions add up, and a region's own mesh agrees with its polygon", {
  estimate <- study("groups")$fit
  count <- function(region) abundance(estimate, region = region)$estimate
  # A diagonal cuts cells, but each point that judges a cell is on one side of it.
  expect_equal(count(box[-2, ]) + count(box[-4, ]), count(box), tolerance = 1e-9)
  expect_equal(count(estimate$model$mesh), abundance(estimate)$estimate, tolerance = 1e-9)
  cells <- study("hcov")$case$mesh$sessions[[1]]$cells
  part <- as_scr_mesh(cells[box_shares(cells) == 1, ])
  expect_equal(abundance(study("hcov")$fit, part), abundance(study("hcov")$fit, box),
               tolerance = 1e-6)
})

test_that("a polygon that cuts cells is counted by its own area, less its holes", {
  skip_if_not_installed("sf")
  estimate <- study("plain")$fit
  disc <- function(radius) sf::st_buffer(sf::st_sfc(sf::st_point(c(117, 131))), radius)
  ring <- sf::st_difference(disc(90), disc(40))
  # 32 cells are cut, each with an error near 1/16 of a cell, in an area of 33 cells.
  expect_equal(abundance(estimate, region = ring)$estimate[1],
               exp(coef(estimate)[["D"]]) * sf::st_area(ring) / 1e4, tolerance = 0.015)
})

test_that("a region is read in the survey's units, or projected to its coordinate system", {
  own <- study("plain")
  count <- function(detectors, region, ...) {
    survey <- suppressMessages(scr_data(as.data.frame(own$case$data)[1:4], detectors, "proximity",
                                        ...))
    abundance(quick_fit(scr_model(survey, scr_mesh(survey, 125, 25), "HHN")), region)[3:6]
  }
  moved <- function(table, unit) {
    replace(table, c("x", "y"), list((table$x + 5e5) / unit, (table$y + 4e6) / unit))
  }
  detectors <- own$case$data$sessions$a$detectors[1:3]
  expected <- abundance(own$fit, box)[3:6]
  # Each optimiser stops within 0.001 SE of the maximum.
  expect_equal(count(moved(detectors, 1000), moved(box, 1000), units = "km"), expected,
               tolerance = 1e-3)
  skip_if_not_installed("sf")
  ring <- sf::st_sfc(sf::st_polygon(list(as.matrix(moved(box, 1)[c(1:4, 1), ]))), crs = 32630)
  expect_equal(count(moved(detectors, 1), sf::st_transform(ring, 4326), crs = 32630), expected,
               tolerance = 1e-3)
})

test_that("a posterior's abundance is drawn from the model at each draw", {
  own <- study("hcov", "posterior")
  draws <- as.data.frame(posterior::as_draws_df(own$fit))
  rows <- c(1, 400, 1000)
  exact <- apply(beta_draws(own$fit)[rows, ], 1, reference_abundance,
                 case = with_two_animals(own$case))
  expect_equal(draws$N_expected[rows], exact[1, ], tolerance = 1e-6)
  table <- abundance(own$fit, level = 0.8)
  expect_equal(unlist(table[2, c("lower", "estimate", "upper")], use.names = FALSE),
               quantile(draws$N_realised, c(0.1, 0.5, 0.9), names = FALSE))
  expect_true(all(draws$N_realised >= nobs(own$fit) & draws$N_realised %% 1 == 0))
})

test_that("posteriors and maximum likelihood agree on abundance and its uncertainty", {
  for (kind in c("hcov", "relative")) {
    for (region in list(NULL, box)) {
      estimate <- abundance(study(kind)$fit, region)
      drawn <- abundance(study(kind, "posterior")$fit, region)
      # With 400 effective draws a median is good to 0.06 SE and an SD to 4%. Realised medians are
      # also whole numbers. Without the Poisson draw, a realised SD would be 25% too small.
      expect_within(drawn$estimate, estimate$estimate, 0.3 * estimate$se, kind)
      expect_within(drawn$se, estimate$se, 0.12 * estimate$se, kind)
    }
  }
})

test_that("a session that saw nothing has unseen animals, or if conditional no upper limit", {
  full <- quick_fit(case_model(study_case(sessions = 2, empty = "b")))
  table <- abundance(full)
  # The sessions are alike, so each expects to see half of the animals seen.
  expect_equal(table$estimate[4], table$estimate[3] - nobs(full) / 2, tolerance = 1e-3)
  conditional <- quick_fit(update(full$model, conditional = TRUE))
  expect_identical(is.na(abundance(conditional)$upper), c(FALSE, FALSE, TRUE, TRUE))
  map <- predict(conditional)
  expect_identical(is.na(map$se), map$session == "b")
})

test_that("intervals for the realised number hold the truth 95% of the time", {
  skip_unless_long_tests()
  model <- case_model(study_case(formulas = list(D ~ slope), sessions = 2))
  covered <- vapply(simulate(model, 400, seed = 1, parameters = study_truth), function(survey) {
    table <- abundance(quick_fit(update(model, data = survey)))
    truth <- survey$simulation$abundance[["a"]]
    table$lower[2] <= truth && truth <= table$upper[2]
  }, NA)
  expect_nominal_coverage(covered, "realised abundance where sessions share a density")
})

test_that("a region that cannot be counted says why", {
  estimate <- study("sloped")$fit
  expect_cautioned(abundance(estimate, region = box * 4), "covers only 2.% of `region`")
  expect_refused(abundance(estimate, scr_mesh(estimate$model$data, 200, 50)), "no covariate .slope")
  expect_refused(abundance(estimate, region = box[1:2, ]), "`region` needs at least three")
  expect_refused(abundance(estimate, region = "reserve"), "`region` must be polygons or a mesh")
  expect_refused(abundance(estimate, mask = box), "Did you mean `region`")
  expect_refused(abundance(estimate, level = 95), "`level` must be")
  expect_refused(abundance(estimate$model), "Make one with `fit")
  paths <- study("paths")$fit
  expect_refused(abundance(paths, region = paths$model$mesh), "Give `region` as polygons")
})
