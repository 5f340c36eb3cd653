# Bias and coverage with collars and sightings, by maximum likelihood on surveys from the simulator
# of helper-marks.R. Each design is also fitted naively, and by the plain model of its captures.

# By way of fitting: a row for each survey, with the estimates over the truth and whether their 95%
# intervals hold it.
marks_study <- function(design, naive, replicates = 200) {
  mesh <- as_scr_mesh(marks_mesh(design, 12.5))
  selection <- if (design$selection != 0) "cover"
  truth <- c(D = log(design$density), sigma = log(design$sigma), lambda0.cover = design$selection)
  judged <- function(arguments, ...) {
    estimate <- suppressWarnings(quietly(
      fit(scr_model(arguments, mesh, "HHN", ...), "ml", threads = 1, progress = FALSE)
    ))
    errors <- (coef(estimate)[names(truth)] - truth)
    c(ratio = exp(errors), covered = abs(errors) < 1.96 * sqrt(diag(vcov(estimate)))[names(truth)])
  }
  rows <- lapply(seq_len(replicates), function(seed) {
    arguments <- withr::with_seed(seed, simulate_marks(design))
    survey <- suppressWarnings(marks_survey(arguments))
    captures <- arguments[c("captures", "detectors", "occasions")]
    list(default = judged(survey, selection = selection),
         naive = do.call(judged, c(list(survey, selection = selection), naive)),
         plain = judged(marks_survey(c(captures, detector = design$sighting_detector %||%
                                         design$detector))))
  })
  columns <- c(outer(names(truth), c("ratio", "covered"), paste))
  results <- lapply(bind_pieces(rows), `colnames<-`, columns)
  print(round(do.call(rbind, lapply(results, colMeans)), 3))
  results
}

collared <- function(fixes = 200, collars = 10, ...) {
  list(marks_design(collars = collars, fixes = fixes, ...), list(naive_fixes = TRUE))
}
poisson_counts <- list(overdispersion = 1)
sighted <- function(...) marks_design(density = 20, read = 0.7, sighting_rate = 0.2, ...)
marks_studies <- list(
  "concurrent collars" = collared(timescale = 8),
  "short tracks" = collared(fixes = 100, timescale = 15),
  "dependent collars" = collared(timescale = 8, type = "dependent"),
  "independent collars" = collared(timescale = 8, type = "independent"),
  "collars that differ" = collared(between = 0.15),
  "resource selection" = collared(timescale = 3, selection = 0.6),
  "marking, then counts" = list(sighted(marking = 1:5 == 1, detector = "multi", lambda0 = 0.3,
                                        sighting_detector = "count"), poisson_counts),
  "marking, then binary records" = list(
    sighted(marking = 1:5 == 1, detector = "multi", lambda0 = 0.3, sighting_detector = "proximity"),
    poisson_counts
  ),
  "counted marks" = list(sighted(marking = logical(5), detector = "count", marks = 100,
                                 counted = TRUE), poisson_counts),
  "uncounted marks" =
    list(sighted(marking = logical(5), detector = "count", marks = 100), poisson_counts),
  "collars as marks" = list(sighted(marking = logical(5), detector = "count", collars = 25,
                                    type = "marking", fixes = 100, timescale = 4), poisson_counts)
)

for (name in names(marks_studies)) {
  test_that(paste("density is unbiased, and intervals cover:", name), {
    skip_unless_long_tests()
    results <- do.call(marks_study, marks_studies[[name]])
    own <- results$default
    # Maximum likelihood's own bias is of order 1 / n, which is about 2% here.
    expect_lt(abs(mean(own[, "D ratio"]) - 1), 0.02 + 3 * stats::sd(own[, "D ratio"]) / sqrt(200))
    expect_nominal_coverage(own[, "D covered"] == 1, "D")
    expect_nominal_coverage(own[, "sigma covered"] == 1, "sigma")
    if (marks_studies[[name]][[1]]$selection != 0) {
      # Cover changes faster than place does, so its fixes are worth more than they count for.
      expect_gt(mean(own[, "lambda0.cover covered"]), 0.92)
    }
  })
}

test_that("collars on most central animals bias density a little, and secr's likelihood a lot", {
  skip_unless_long_tests()
  results <- do.call(marks_study, collared(fixes = 20, collars = 30))
  ratios <- vapply(results, function(own) mean(own[, "D ratio"]), 0)
  expect_lt(ratios[["default"]] - ratios[["plain"]], 0.05)
  expect_gt(ratios[["naive"]] - ratios[["plain"]], 0.3)
  expect_nominal_coverage(results$default[, "D covered"] == 1, "D")
})
