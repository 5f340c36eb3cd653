local_quiet_results()

failed <- function(checks) {
  sub("^predictive: ", "", checks$check[!checks$passed])
}

test_that("a survey's statistics link its animals across sessions", {
  captures <- data.frame(
    session = c("p1", "p1", "p3", "p2", "p2", "p4", "p4"), animal = c(7, 7, 7, 8, 9, 9, 5),
    occasion = c(1, 2, 1, 1, 1, 1, 1), detector = c(2, 4, 2, 2, 7, 15, 2)
  )
  layout <- open_design()$layout
  layout$effort <- lapply(layout$effort, `+`, 1)
  statistics <- open_statistics(layout_survey(layout, captures))
  expect_equal(lapply(unname(statistics$profiles), unname),
               list(c(1, 2, 0, 1), c(2, 0, 2, 0), tabulate(c(2, 2, 2, 4, 7, 15), 16)))
  expect_equal(statistics$scalars[c("animals seen", "shift between sessions")],
               c(4, sqrt(mean(c(60, 120)^2)) / 60), ignore_attr = TRUE)
})

test_that("a true model passes, and its plot shows the counts against the simulations", {
  study <- open_study("entry")
  checks <- check_fit(study$fit, replicates = 100)
  expect_identical(failed(checks), character())
  calls <- drawing(plot(checks, checks = "new animals by session"))
  first <- as.data.frame(study$case$data, what = "animals")
  expect_equal(calls$C_plotXY[[2]][[1]]$y, tabulate(first$session[!duplicated(first$animal)]))
  expect_length(drawing(plot(checks))$C_plot_new, sum(startsWith(checks$check, "predictive")))
  expect_refused(plot(checks, checks = "new animals"), "Did you mean \"new animals by session\"")
  survival <- check_fit(open_study("survival")$fit, replicates = 100)
  expect_setequal(setdiff(checks$check, survival$check),
                  paste("predictive:", c("animals seen", "new animals by session")))
})

test_that("each kind of misfit fails its own check", {
  withr::local_seed(1)
  design <- open_design(intervals = rep(1, 4))
  slope <- design$case$mesh$sessions[[1]]$cells$slope
  # A pulse of recruits, of which many only pass through, on uneven ground.
  world <- open_world(density = 80 * exp(slope), rate = c(0.05, 0.05, 2, 0.05), phi = 0.99)
  world$classes[[2]] <- replace(world$classes[[1]], "phi", 0.01)
  world$shares <- c(0.4, 0.6)
  checks <- check_fit(quick_fit(open_model(open_case(design, world))), replicates = 100)
  expect_identical(setdiff(names(profile_notes), failed(checks)), character())
  moving <- open_case(open_design(movement = "BVN"), open_world(density = 20, move = list(35)))
  still <- quick_fit(open_model(moving[names(moving) != "movement"]))
  checks <- check_fit(still, replicates = 100)
  expect_match(rows_of(checks, check = "predictive: shift between sessions")$advice,
               "further than modelled. Try `movement`")
})

test_that("a kernel's radius is judged by the mass that it cuts off", {
  model <- update(open_study("classes")$model, formulas = list(), fixed = list(move.a = 25))
  beyond <- function(radius) integrate(function(r) r * exp(-r / 25) / 25^2, radius, Inf)$value
  row <- rows_of(check_fit(quick_fit(model), replicates = 0), check = "movement radius")
  # integrate()'s own accuracy.
  expect_equal(row$value, beyond(100), tolerance = 1e-4)
  expect_false(row$passed)
  expect_lt(beyond(row$proposed), 0.001)
  expect_gt(beyond(0.9 * row$proposed), 0.001)
  wider <- quick_fit(update(model, movement_radius = row$proposed))
  expect_true(rows_of(check_fit(wider, replicates = 0), check = "movement radius")$passed)
})

test_that("an open model's buffer is judged by what a wider one gives", {
  survey <- open_study("entry")$case$data
  for (setting in list(list(), list(conditional = TRUE), list(movement = "diffusion"))) {
    estimate <- function(buffer) {
      checked_fit(open_model(c(setting, list(
        data = survey, mesh = scr_mesh(survey, buffer, 20, pooled = TRUE), intervals = c(0.5, 1, 2),
        fixed = c(list(sigma = 28), if (!is.null(setting$movement)) list(move.a = 10))
      ))))
    }
    density <- function(fit) {
      rows_of(predict(fit, type = "parameters"), parameter = "superD")$estimate
    }
    expect_warning(narrow <- estimate(50), "buffer", class = "gannet_warning_fit")
    bias <- rows_of(check_fit(narrow, replicates = 0), check = "buffer")$value
    # One Newton step measures it.
    expect_equal(bias / (density(narrow) / density(estimate(150)) - 1), 1, tolerance = 0.1)
  }
})
