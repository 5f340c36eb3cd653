local_quiet_results()

forget_tables <- function() {
  scr_table_cache$entries <- list()
}

test_that("a model that is saved and read again has the tables that it was built with", {
  skip_if_not_installed("mgcv")
  closed <- lapply(study_kinds, function(kind) case_model(do.call(study_case, kind)))
  smooth <- list(phi ~ s(Time, k = 3), lambda0 ~ s(cover, k = 4), D ~ poly(slope, 2))
  open <- list(open_model(open_kind_case("classes", times = 1)),
               update(open_model(open_kind_case("entry", times = 1)), formulas = smooth,
                      recruitment = "f"))
  built <- lapply(c(closed, open), scr_tables)
  read <- unserialize(serialize(c(closed, open), NULL))
  forget_tables()
  expect_identical(lapply(read, scr_tables), built)
})

test_that("no model or fit stores its tables", {
  for (fit in list(study("plain")$fit, open_study("entry")$fit)) {
    expect_false(any(grepl("field_hazards", names(unlist(unclass(fit))))))
  }
})

test_that("tables are built once for a whole analysis, and again for a model that was edited", {
  builds <- 0
  local_wrapped("detection_tables", function(original) {
    function(...) {
      builds <<- builds + 1
      original(...)
    }
  })
  model <- shipped_model()
  estimate <- quick_fit(model)
  summary(estimate)
  simulate(estimate, nsim = 2, seed = 1)
  expect_identical(builds, 1)
  # Twice the effort is twice the hazard.
  doubled <- model
  doubled$data$sessions[[1]]$effort <- 2 * model$data$sessions[[1]]$effort
  point <- coef(estimate)
  expect_equal(log_likelihood(doubled, replace(point, "lambda0", point[["lambda0"]] - log(2))),
               log_likelihood(model, point))
})

test_that("the cache drops the models that were used longest ago", {
  limits <- mget(c("most", "bytes"), scr_table_cache)
  withr::defer(list2env(limits, scr_table_cache))
  held <- function() vapply(scr_table_cache$entries, function(entry) entry$model$detectfn, "")
  forget_tables()
  scr_table_cache$most <- 2
  first <- shipped_model(detectfn = "HN")
  shipped_model(detectfn = "EX")
  scr_tables(first)
  shipped_model(detectfn = "HHN")
  expect_identical(held(), c("HHN", "HN"))
  scr_table_cache$bytes <- 1
  shipped_model(detectfn = "HEX")
  expect_identical(held(), "HEX")
})

test_that("a checkpoint sees a change to a function that a formula calls", {
  model_with <- function(bend) shipped_model(formulas = list(D ~ bend(x)))
  short <- function(model) {
    suppressWarnings(quick_fit(model, "posterior", chains = 1, draws = 5, warmup = 5, seed = 1,
                               sampler = "independence", checkpoint = path))
  }
  path <- withr::local_tempfile()
  short(model_with(function(x) x))
  expect_gt(short(model_with(function(x) 1 * x))$resumed_at, 0)
  expect_refused(short(model_with(function(x) -x)), "another model")
})
