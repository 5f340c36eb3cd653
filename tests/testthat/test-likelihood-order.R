# The same survey with its animals, detectors, records and sessions in another order.
shuffled_case <- function(case) {
  tables <- attr(case, "tables")
  captures <- tables$captures[sample.int(nrow(tables$captures)), ]
  captures$animal <- sample.int(max(captures$animal))[captures$animal]
  captures$session <- factor(captures$session, rev(names(case$data$sessions)))
  layout <- tables$layout
  # Vertices keep their order within a shape. Effort and covariates follow by row name.
  layout$detectors <- lapply(layout$detectors, function(places) {
    places[order(match(places$detector, sample(unique(places$detector)))), ]
  })
  case$data <- layout_survey(layout, captures)
  case$mesh <- as_scr_mesh(lapply(case$mesh$sessions, function(session) {
    session$cells[sample.int(nrow(session$cells)), ]
  }))
  case
}

for (design in c(names(point_designs), "polygon", "transectX")) {
  test_that(paste("the order of animals, detectors, cells and sessions is nothing to", design), {
    withr::local_seed(1)
    options <- list(
      formulas = list(
        D ~ slope + rain, if (design == "capped") lambda0 ~ wind else lambda0 ~ bk + wind,
        sigma ~ h2
      ),
      detectfn = "HHN",
      hcov = "sex", sessions = 3, effort = "whole", losses = TRUE
    )
    detectors <- if (design %in% names(point_designs)) point_designs[[design]] else design
    case <- do.call(simulated_case, c(detectors, options))
    shuffled <- shuffled_case(case)
    expect_named(shuffled$data$sessions, c("c", "b", "a"))
    beta <- random_coefficients(case)
    values <- lapply(list(case, shuffled), function(case) {
      value <- evaluate(case_model(case, tolerance = 0), beta, gradient = TRUE)
      c(value, attr(value, "gradient"))
    })
    # Only the order of summation differs.
    expect_within(values[[2]], values[[1]], 1e-9, "value and gradient")
  })
}

test_that("coordinates in the millions change nothing", {
  withr::local_seed(2)
  case <- design_case("proximity", formulas = list(D ~ x + y))
  beta <- random_coefficients(case)
  far <- function(places) transform(places, x = x + 7e5, y = y + 9e6)
  layout <- attr(case, "tables")$layout
  layout$detectors <- lapply(layout$detectors, far)
  moved <- case
  moved$data <- layout_survey(layout, attr(case, "tables")$captures)
  moved$mesh <- as_scr_mesh(far(case$mesh$sessions[[1]]$cells))
  # Doubles near 9e6 are 2e-9 m apart.
  expect_within(evaluate(case_model(moved), beta), reference_log_likelihood(case, beta), 1e-7,
                "far")
})
