local_quiet_results()

jolly_seber <- c("entry", "classes", "drift", "conditional")

test_that("abundance by session is that of the plain model, on the mesh and in a region", {
  for (kind in jolly_seber) {
    study <- open_study(kind)
    reference <- fitted_reference(kind)
    for (region in list(NULL, west)) {
      shares <- if (is.null(region)) 1 else west_shares(study$case)
      total <- function(name) colSums(shares * summed(reference, name))
      table <- abundance(study$fit, region)
      expect_identical(as.character(table$session), rep(paste0("p", 1:4), each = 2))
      # The core may be 1e-8 out in its log-likelihood, and a slope of it somewhat more.
      expect_within(table$estimate, rbind(total("expected"), total("own") + total("unseen")), 1e-6,
                    kind)
    }
  }
})

test_that("standard errors add the delta method's variance to that of the animals themselves", {
  for (kind in c("entry", "conditional")) {
    study <- open_study(kind)
    reference <- fitted_reference(kind)
    weights <- cbind(1, west_shares(study$case))
    sums <- function(x) c(crossprod(x, weights))
    by_animal <- function(name) vapply(reference, function(x) sums(x[[name]]), numeric(8))
    # The plain model is slow, so the slopes of the realised mean come from the estimates that the
    # test above confirms.
    realised <- function(beta) {
      c(vapply(list(NULL, rep(list(weights[, 2]), 4)), function(shares) {
        realised_means(study$fit, rbind(beta), shares, NULL)[1, ]
      }, numeric(4)))
    }
    expected <- function(beta) sums(summed(open_reference(study, beta, TRUE), "expected"))
    counted <- function(name) (kind == "conditional") * rowSums(by_animal(name)^2)
    own <- by_animal("own")
    table <- rbind(abundance(study$fit), abundance(study$fit, west))
    relative <- sqrt(reference_se(expected, study$fit)^2 + counted("expected")) /
      expected(coef(study$fit))
    # Both sides take differences, and a mark of 1e-4 is that far from linear in a split cell.
    expect_equal(rows_of(table, type = "expected")$upper,
                 expected(coef(study$fit)) * exp(qnorm(0.975) * relative), tolerance = 1e-5)
    expect_equal(rows_of(table, type = "realised")$se^2,
                 reference_se(realised, study$fit)^2 + rowSums(own * (1 - own)) +
                   rowSums(by_animal("unseen")) + counted("unseen"), tolerance = 1e-4)
    seen <- vapply(study$case$data$sessions, function(session) nrow(session$animals), 0L)
    expect_true(all(rows_of(table, type = "realised")$lower[1:4] > seen))
  }
})

test_that("the superpopulation is the plain model's, and both likelihoods agree on it", {
  for (kind in jolly_seber) {
    reference <- fitted_reference(kind)
    size <- summed(reference, "size")
    expect_within(abundance(open_study(kind)$fit, superpopulation = TRUE)$estimate,
                  c(size, length(reference) + size - summed(reference, "seen")), 1e-6, kind)
  }
  # The full likelihood is the conditional one times a Poisson count, so only the optimiser's
  # precision separates their estimates and errors.
  full <- open_study("entry")
  conditional <- quick_fit(update(full$model, conditional = TRUE))
  for (whole in c(TRUE, FALSE)) {
    expect_equal(abundance(conditional, superpopulation = whole),
                 abundance(full$fit, superpopulation = whole), tolerance = 2e-3)
  }
  expect_equal(predict(conditional, type = "demography"), predict(full$fit, type = "demography"),
               tolerance = 2e-3)
})

test_that("a region that is the whole mesh changes nothing, whatever the detection or distance", {
  case <- open_study("entry")$case
  settings <- list(
    list(detectfn = "HN"), list(detectfn = "HR", fixed = list(z = 5)),
    list(detectfn = "HAN", fixed = list(w = 10)), list(detectfn = "HCG", fixed = list(z = 3)),
    list(detectfn = "HVP", fixed = list(z = 2)), list(detectfn = "HEX"),
    list(distance = "least-cost"),
    list(distance = "least-cost", formulas = list(resistance ~ slope))
  )
  for (setting in settings) {
    fit <- quick_fit(open_model(replace(case, names(setting), setting)))
    # The two routes differ by rounding in their differences.
    expect_equal(abundance(fit, case$mesh), abundance(fit), tolerance = 1e-5,
                 label = deparse1(setting))
  }
})

test_that("a posterior's abundance is near that of maximum likelihood", {
  for (kind in c("entry", "conditional"[long_tests()])) {
    for (arguments in list(list(), list(region = west), list(superpopulation = TRUE))) {
      drawn <- do.call(abundance, c(list(open_study(kind, "posterior")$fit), arguments))
      table <- do.call(abundance, c(list(open_study(kind)$fit), arguments))
      # Weak priors, skew and a few hundred effective draws separate them, and so do whole numbers.
      expect_within(drawn$estimate, table$estimate, 0.4 * table$se + 0.5, kind)
      expect_within(drawn$se / table$se, rep(1, nrow(table)), 0.2, kind)
    }
  }
})

test_that("drawn counts have the mean and variance asked for", {
  withr::local_seed(1)
  drawn <- draw_counts(matrix(c(40, 40, 40, 0), 4, 20000), c(1, 0.5, 1, 1), c(0, 0, 0.02, 0))
  # Over four standard errors.
  expect_within(rowMeans(drawn), c(40, 40, 40, 0), 0.25, "mean")
  expect_within(apply(drawn, 1, var), c(40, 20, 72, 0), 0.05 * c(40, 20, 72, 1), "variance")
})

test_that("abundance refuses what an open model cannot give", {
  fit <- open_study("entry")$fit
  expect_refused(abundance(open_study("survival")$fit), "has no abundance.*never seen.*JS")
  expect_refused(abundance(fit, west, superpopulation = TRUE), "only on the whole mesh")
  expect_refused(abundance(fit, superpopulation = "yes"), "`superpopulation` must be TRUE or FALSE")
  expect_refused(abundance(fit, superpop = TRUE), "Did you mean `superpopulation`")
  wider <- as_scr_mesh(expand.grid(x = seq(-15, 675, 30), y = seq(-15, 315, 30)))
  expect_cautioned(abundance(fit, wider), "covers only (49|50)% of `region`.*fit on a mesh")
})

test_that("two sessions are enough, and a session without effort has its animals by inference", {
  withr::local_seed(1)
  case <- open_case(open_design(intervals = 2), open_world(density = 20))
  table <- abundance(quick_fit(open_model(case)))
  # With a free number of recruits, the score equations make the two kinds of abundance equal.
  expect_equal(table$estimate[c(2, 4)], table$estimate[c(1, 3)], tolerance = 1e-3)
  design <- open_design(recruitment = "f")
  design$layout$effort$p2[] <- 0
  design$case$data <- layout_survey(design$layout)
  case <- open_case(design, open_world(density = 20))
  fit <- quick_fit(open_model(case))
  idle <- rows_of(abundance(fit), session = "p2")
  # One draw of the truth, at a level that it leaves once in 2,000.
  expect_within(idle$estimate[2], attr(case, "alive")[2], 3.5 * idle$se[2], "idle session")
  expect_identical(nrow(simulate(fit, seed = 1)[[1]]$sessions$p2$captures), 0L)
})
