# Traps, binary detectors and counts take different routes through the kernels.
cases <- withr::with_seed(1, lapply(c("multi", "proximity", "poisson"), catalogue_case, list()))

for (name in names(model_catalogue())) {
  test_that(paste("a model with", name, "matches plain R"), {
    withr::local_seed(1)
    model <- model_catalogue()[[name]]
    for (case in cases) {
      expect_matches_reference(replace(case, names(model), model))
    }
  })
}

test_that("covariates, responses and classes carry over to binomial and capped detectors", {
  withr::local_seed(2)
  models <- model_catalogue()[c("bk", "K", "wind", "h2", "known classes", "density by session")]
  for (design in c("binomial", "trials", "capped")) {
    case <- catalogue_case(design, list())
    # Capped detectors allow no learned response.
    for (model in if (design == "capped") models[-(1:2)] else models) {
      expect_matches_reference(replace(case, names(model), model))
    }
  }
})

test_that("covariates, responses and classes carry over to searches", {
  withr::local_seed(3)
  formulas <- list(D ~ slope, lambda0 ~ bk + cover, sigma ~ h2)
  for (detector in c("polygon", "polygonX", "transect", "transectX")) {
    expect_matches_reference(search_case(detector, formulas = formulas, hcov = "sex"))
  }
})

test_that("an empty session counts under known classes, groups and relative density", {
  withr::local_seed(4)
  for (model in model_catalogue()[c("known classes", "groups", "relative density")]) {
    expect_matches_reference(catalogue_case("proximity", c(model, sessions = 3), empty = "b"))
  }
})

test_that("unpenalised smooths of density match plain R", {
  skip_if_not_installed("mgcv")
  withr::local_seed(5)
  for (formula in list(D ~ s(slope, k = 4), D ~ soil + s(x, y, k = 6), D ~ te(x, y, k = 3))) {
    expect_matches_reference(design_case("proximity", formulas = list(formula)))
  }
})
