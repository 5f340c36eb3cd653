local_quiet_results()

# From the plain-R model, one session's expected and realised number in each cell, for the `animals`
# that are in a part, or for those of one `class`.
reference_part <- function(case, beta, j, animals = TRUE, group = 1, class = NULL) {
  own <- reference_cells(case, beta, j)
  session <- case$data$sessions[[j]]
  centres <- own$density[, group] * own$area
  share <- 1
  missed <- own$missed[, group]
  located <- own$centres
  if (!is.null(class)) {
    everyone <- with_unseen_animals(case, session$animals)
    chances <- function(captures) exp(class_histories(case, j, beta, everyone, class, captures))
    real <- seq_len(nrow(session$animals))
    known <- match(session$animals$sex, reference_classes(case))
    share <- class_shares(case, j, beta)[class]
    missed <- chances(session$captures[0, ])[, nrow(everyone)]
    weights <- ifelse(is.na(known), share, known == class) / colSums(own$joint)
    located <- t(t(chances(session$captures)[, real] * own$density[, 1]) * weights)
  }
  expected <- share * centres
  unseen <- expected * missed
  if (isTRUE(case$conditional)) {
    stands_for <- outer(centres, 1 / colSums(centres * (1 - own$own_missed)))
    expected <- rowSums(stands_for[, animals])
    unseen <- rowSums((stands_for * own$own_missed)[, animals])
  }
  cbind(expected, realised = rowSums(located[, animals]) + unseen)
}

# `part(level)` gives the other arguments of reference_part().
expect_parts <- function(study, by, levels, part) {
  table <- abundance(study$fit, by = by)
  inside <- abundance(study$fit, data.frame(x = c(-50, 100, 100, -50), y = c(0, 0, 250, 250)),
                      by = by)
  map <- predict(study$fit, by = by)
  expect_identical(levels(table[[by]]), levels)
  for (level in seq_along(levels)) {
    truth <- do.call(reference_part, c(list(study$case, coef(study$fit), 1), part(level)))
    own <- function(x) x[as.integer(x$session) == 1 & x[[by]] == levels[level], ]
    cells <- own(map)
    # Only rounding, and the skipping of far pairs at 1e-8, separate the two.
    expect_equal(own(table)$estimate, unname(colSums(truth)), tolerance = 1e-6)
    expect_equal(cells$estimate * 0.0625, unname(truth[, 1]), tolerance = 1e-6)
    is_inside <- cells$x > -50 & cells$x < 100 & cells$y > 0 & cells$y < 250
    expect_equal(own(inside)$estimate, unname(colSums(truth[is_inside, ])), tolerance = 1e-6)
  }
}

test_that("abundance and density by class, group or covariate are the plain-R model's", {
  expect_parts(study("hcov"), "sex", reference_classes(study("hcov")$case),
               function(level) list(class = level))
  for (kind in c("groups", "conditional")) {
    age <- as.factor(first_session(study(kind)$case$data, "animals")$age)
    expect_parts(study(kind), "age", levels(age), function(level) {
      list(animals = as.integer(age) == level, group = if (kind == "groups") level else 1)
    })
  }
})

test_that("the parts of a conditional fit with classes add up to the whole", {
  estimate <- study("relative")$fit
  parts <- abundance(estimate, by = "h2")
  expect_equal(c(rowsum(parts$estimate, parts$type)), abundance(estimate)$estimate)
})

test_that("a class's error follows the delta method, and its posterior is made of the draws", {
  estimate <- study("hcov")$fit
  area <- sum(summary(estimate$model$mesh)$area)
  slope <- as.data.frame(estimate$model$mesh)$slope
  second <- function(beta) {
    area * mean(exp(beta[["D"]] + beta[["D.slope"]] * slope)) * plogis(beta[[length(beta)]])
  }
  expect_equal(abundance(estimate, by = "sex")$se[3], reference_se(second, estimate),
               tolerance = 1e-5)
  posterior <- study("hcov", "posterior")$fit
  draws <- apply(beta_draws(posterior), 1, second)
  table <- abundance(posterior, by = "sex")
  expect_equal(unlist(table[3, estimate_columns]), ignore_attr = TRUE, tolerance = 1e-6,
               c(median(draws), sd(draws), quantile(draws, c(0.025, 0.975))))
  expect_lt(table$se[4], table$se[3])
})

test_that("an open population's cohorts are those of the plain-R model", {
  study <- open_study("conditional")
  table <- abundance(study$fit, by = "mass")
  for (mass in 0:2) {
    own <- fitted_reference("conditional")[study$model$animals$mass == mass]
    total <- function(name) colSums(summed(own, name))
    expect_within(table$estimate[table$mass == mass],
                  rbind(total("expected"), total("own") + total("unseen")), 1e-6, "cohort")
  }
})

test_that("an open population's classes are those of the plain-R model, as they move", {
  study <- open_study("classes")
  case <- study$case
  world <- with_open_tables(case, kind_world("classes", case, coef(study$fit)))
  animals <- study$model$animals
  alive <- function(class, captures) {
    world$shares[class] * open_smoothed(case, world, world$classes[[class]], captures)
  }
  males <- alive(2, open_captures(case, ""))
  for (i in which(animals$sex %in% c("m", NA))) {
    captures <- open_captures(case, animals$animal[i])
    first <- which(vapply(captures, nrow, 0) > 0)[1]
    own <- alive(2, captures)
    other <- if (is.na(animals$sex[i])) sum(alive(1, captures)[, first]) else 0
    males <- males + own / (sum(own[, first]) + other)
  }
  expect_within(rows_of(abundance(study$fit, by = "sex"), sex = "m")$estimate,
                rbind(colSums(alive(2, NULL)), colSums(males)), 1e-6, "males")
  expect_within(0.09 * rows_of(predict(study$fit, by = "sex"), sex = "m")$estimate, alive(2, NULL),
                1e-6, "map")
})

test_that("parts are averaged, drawn and made rasters, and a name that parts nothing is refused", {
  estimate <- study("hcov")$fit
  set <- model_set(a = estimate, b = estimate)
  expect_equal(abundance(set, by = "sex")[1:5], abundance(estimate, by = "sex")[1:5])
  map <- predict(estimate, by = "sex")
  expect_equal(predict(set, by = "sex")$estimate, map$estimate)
  expect_length(drawing(plot(map))$C_plot_window, 2)
  expect_refused(abundance(estimate, by = "age"), "does not divide.*may be sex")
  expect_refused(abundance(study("conditional")$fit, by = "sex"), "missing values")
  expect_refused(predict(estimate, type = "detection", by = "sex"), "`by` is not used")
  expect_refused(abundance(open_study("classes")$fit, by = "sex", superpopulation = TRUE),
                 "undivided")
  skip_if_not_installed("terra")
  rasters <- predict(estimate, by = "sex", format = "terra")
  expect_equal(sum(terra::values(rasters[[2]])[, "estimate"], na.rm = TRUE),
               sum(map$estimate[as.integer(map$sex) == 2]))
})
