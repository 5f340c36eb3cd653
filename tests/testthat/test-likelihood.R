for (design in names(point_designs)) {
  test_that(paste(design, "detectors match plain R for every detection function"), {
    withr::local_seed(1)
    effort <- if (design == "trials") "whole" else "fractional"
    case <- design_case(design, sessions = 2, effort = effort, losses = TRUE)
    for (detectfn in detection_functions) {
      case$detectfn <- detectfn
      expect_matches_reference(case)
    }
  })

  test_that(paste(design, "detectors match plain R with constant and with on-off effort"), {
    withr::local_seed(2)
    for (effort in c("constant", "binary")) {
      case <- design_case(design, effort = effort)
      for (detectfn in c("HN", "HHN")) {
        case$detectfn <- detectfn
        expect_matches_reference(case)
      }
    }
  })

  test_that(paste("a session in which", design, "detectors caught nothing still counts"), {
    withr::local_seed(3)
    expect_matches_reference(design_case(design, sessions = 3, effort = "whole", empty = "a"))
  })
}

for (design in setdiff(names(point_designs), "capped")) {
  test_that(paste("the conditional likelihood of", design, "detectors matches plain R"), {
    withr::local_seed(4)
    expect_matches_reference(
      design_case(design, conditional = TRUE, sessions = 3, effort = "whole", empty = "b")
    )
  })
}

for (detector in c("polygon", "polygonX", "transect", "transectX")) {
  test_that(paste(detector, "searches match plain R for every hazard function"), {
    withr::local_seed(5)
    case <- search_case(detector, losses = TRUE)
    for (detectfn in hazard_functions) {
      case$detectfn <- detectfn
      beta <- random_coefficients(case)
      fine <- expect_matches_reference(case, beta)
      # The default spacing may cost a little of the two units that matter to an interval.
      coarse <- case_model(case[names(case) != "search_spacing"])
      expect_within(evaluate(coarse, beta), fine, 0.05, case_label(case))
    }
  })
}

test_that("each row of a matrix gets its own value and gradient, with columns matched by name", {
  withr::local_seed(6)
  case <- design_case("proximity", formulas = list(D ~ slope, g0 ~ bk), sessions = 2)
  model <- case_model(case, tolerance = 0)
  points <- t(replicate(7, random_coefficients(case)))
  batch <- evaluate(model, points[, rev(colnames(points))], gradient = TRUE)
  expect_within(batch, apply(points, 1, reference_log_likelihood, case = case), 1e-9, "values")
  slopes <- t(apply(points, 1, finite_differences, model = model))
  expect_within(attr(batch, "gradient")[, colnames(points)], slopes, 1e-5, "gradients")
})

test_that("every instruction set of this machine matches plain R", {
  skip_if(test_backend() != "cpu", "instruction sets belong to the CPU path")
  withr::local_seed(7)
  designs <- c(rep_len(names(point_designs), 9), rep_len(names(point_designs)[6:1], 9))
  cases <- Map(function(design, detectfn, formulas) {
    design_case(design, detectfn = detectfn, formulas = formulas, effort = "whole")
  }, designs, detection_functions, rep(list(list(), list(D ~ slope, sigma ~ bk + h2)), each = 9))
  cases <- c(cases, lapply(c("polygon", "transectX"), search_case))
  sets <- gannet_backends()$instruction_sets
  expect_gte(length(sets), 1)
  for (case in cases) {
    beta <- random_coefficients(case)
    expected <- reference_log_likelihood(case, beta)
    for (set in sets) {
      withr::local_options(gannet.instruction_set = set)
      expect_matches_reference(case, beta, expected = expected)
    }
  }
})
