local_quiet_results()

# By replicate: whether the widened intervals hold the truth, whether the plain one for abundance
# does, the factor, and what it estimates, which the simulation knows.
grouping_trials <- function(replicates, ...) {
  arguments <- list(...)
  replicate_with(replicates, function() {
    study <- do.call(grouped_study, arguments)
    plain <- plain_fit(study$model)
    # Surveys whose factor is in doubt count too.
    grouped <- suppressWarnings(allow_for_grouping(plain, replicates = 20), "gannet_warning_fit")
    limits <- abundance(plain)[1, ]
    c(grouped_coverage(grouped, study),
      plain = limits$lower <= study$expected && study$expected <= limits$upper,
      factor = grouped$grouping$factor, true_factor = sum(study$seen^2) / sum(study$seen))
  })
}

test_that("the factor is near 1 without groups, and near the truth with them", {
  for (setting in list(c(1, 1), c(4, 1), c(4, 0.5))) {
    trials <- grouping_trials(15, setting[1], setting[2])
    # One ratio has an SD of up to 0.2, so this is four SDs of their mean.
    expect_within(mean(trials["factor", ] / trials["true_factor", ]), 1, 0.2, "factor over truth")
  }
})

group_settings <- list(
  "no groups" = c(1, 1), "whole groups" = c(4, 1), "half-seen groups" = c(4, 0.5),
  "quarter-seen groups" = c(4, 0.25), "a few large groups" = c(10, 0.5, groups = 40)
)

for (name in names(group_settings)) {
  test_that(paste("widened intervals hold the truth 95% of the time with", name), {
    skip_unless_long_tests()
    setting <- group_settings[[name]]
    trials <- do.call(grouping_trials, as.list(c(200, setting)))
    for (quantity in c("expected", "realised", "density", "D.slope", "g0", "sigma")) {
      if (setting[2] == 1 || quantity %in% c("expected", "density", "D.slope")) {
        expect_nominal_coverage(trials[quantity, ], paste0(name, ", ", quantity))
      } else {
        # The manual says that these are wider than they need be.
        expect_gte(sum(trials[quantity, ]), binomial_band(200, 0.95, 0.002)[1])
      }
    }
    if (setting[1] > 1) {
      expect_failure(expect_nominal_coverage(trials["plain", ], paste0(name, ", not widened")))
    } else {
      # Intervals are then under 5% wider on average.
      expect_lt(mean(trials["factor", ]), 1.1)
    }
  })
}

test_that("mates that are detected independently are only partly allowed for, as the manual says", {
  skip_unless_long_tests()
  held <- rowSums(grouping_trials(200, 4, 0))
  expect_gt(held[["expected"]], held[["plain"]])
  expect_lt(held[["expected"]], binomial_band(200, 0.95, 0.002)[1])
})

test_that("animals that gather with no lasting bonds get intervals that are too wide", {
  skip_unless_long_tests()
  held <- rowSums(grouping_trials(200, 1, 1, fluid = TRUE))
  expect_gt(held[["expected"]], 195)
})

# By replicate, whether each interval held the truth. The plain fit's is that of the first quantity.
remedy_trials <- function(replicates, type, methods) {
  coverage <- if (type == "closed") grouped_coverage else grouped_open_coverage
  replicate_with(replicates, function() {
    study <- if (type == "closed") grouped_study(4, 0.5) else
      grouped_open_study(4, 0.5, type = type)
    plain <- plain_fit(study$model)
    # The factor that the fit noticed is the one that allow_for_grouping() estimates.
    factor <- plain$signs_of_groups$factor %||% 1
    held <- lapply(stats::setNames(nm = methods), function(method) {
      grouped <- if (method == "ml") allow_for_grouping(plain, factor) else
        suppressWarnings(quick_fit(study$model, method, chains = 1, draws = 400, warmup = 200,
                                   sampler = "independence", seed = 1, grouping = factor))
      coverage(grouped, study)
    })
    c(unlist(held), noticed = factor > 1, plain = coverage(plain, study)[[1]])
  })
}

remedy_methods <- list(closed = "posterior", JS = c("ml", "posterior"), CJS = "ml")

for (type in names(remedy_methods)) {
  test_that(paste("half-seen groups are noticed, and allowed for:", type), {
    skip_unless_long_tests()
    held <- rowSums(remedy_trials(200, type, remedy_methods[[type]]))
    cat(sprintf("\n%s: %s\n", type, paste(names(held), held, collapse = ", ")))
    band <- binomial_band(200, 0.95, 0.002)
    expect_gte(min(held[names(held) != "plain"]), band[1])
    # The manual says that the other intervals are wider than they need be.
    expect_lte(max(held[endsWith(names(held), "expected")], 0), band[2])
    expect_lt(held[["plain"]], band[1])
  })
}
