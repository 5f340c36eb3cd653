residual_alarms <- function(fit) names(which(residual_chances(fit) < 0.005))

test_that("under the true model, residuals are normal in every family and no check fails", {
  for (family in residual_families) {
    fit <- residual_fit(family, 1)
    given <- as.matrix(residuals(fit, integrate = character()))
    expect_identical(is.na(given), is.na(fit$model$y))
    expect_gt(stats::ks.test(c(given), "pnorm")$p.value, 0.001, label = family)
    # With the factors integrated out only rows are independent, so each species is tested alone.
    chances <- apply(as.matrix(residuals(fit)), 2, function(x) stats::ks.test(x, "pnorm")$p.value)
    expect_gt(min(chances), 0.0005, label = family)
    expect_identical(residual_alarms(fit), character(), label = family)
  }
})

test_that("residuals lie where one draw puts them, with offsets, scaling and a level left in", {
  fit <- mixed_fit()
  model <- fit$model
  table <- residuals(fit, integrate = "plot", seed = 3)
  x <- model$x %*% solve(model$x_map)
  site <- fit$samples$levels$site
  links <- lapply(seq_along(fit$samples$scored), function(i) {
    (x %*% fit$samples$beta[i, , ] + model$offset +
       site$scores[i, model$levels$site$index, ] %*% site$lambda[i, , ])[!is.na(model$y)]
  })
  draw <- which.min(vapply(links, function(link) max(abs(link - table$link)), 0))
  expect_equal(table$link, links[[draw]])
  spread <- fit$samples$levels$plot$lambda[draw, 1, ]^2
  normal <- table[table$species == colnames(model$y)[3], ]
  expect_equal(normal$residual, (c(scale(normal$observed)) - normal$link) /
                 sqrt(fit$samples$variance[[draw, 3]] + spread[[3]]))
  probit <- table[table$species == colnames(model$y)[1], ]
  expect_identical(probit$residual > -probit$link / sqrt(1 + spread[[1]]), probit$observed == 1)
  expect_identical(residuals(fit, integrate = "plot", seed = 3), table)
})

test_that("the checks catch overdispersion, excess zeros and a missed curve", {
  expect_true("spread" %in% residual_alarms(residual_fit("poisson", 2, noise = 0.6)))
  expect_true("zeros" %in% residual_alarms(residual_fit("poisson", 2, zeros = 0.15)))
  expect_identical(residual_alarms(residual_fit("probit", 2, 200, curve = -0.5)), "curve in heat")
  visited <- residual_fit("negative_binomial", 2, 60, 3, curve = -0.6)
  checks <- check_fit(visited, replicates = 100)
  expect_match(checks$advice[checks$check == "residuals: curve in heat"], "along = \"heat\"")
  expect_true(checks$passed[checks$check == "residuals: curve in rain"])
})

test_that("a shared curve hides in the rows' factors, unless they are integrated out", {
  fit <- residual_fit("poisson", 3, curve = -0.5)
  bend <- function(table) stats::cor(table$residual, fit$model$data$heat[table$row]^2)
  expect_lt(bend(residuals(fit)), -0.3)
  expect_gt(bend(residuals(fit, integrate = character())), bend(residuals(fit)) / 2)
})

test_that("the score of summed terms is normal, however their columns correlate", {
  withr::local_seed(1)
  scores <- replicate(500, {
    summed_terms_score((stats::rnorm(60) + matrix(stats::rnorm(600), 60)) * stats::rexp(60)^0.5)
  })
  expect_gt(stats::binom.test(sum(scores > stats::qnorm(0.9)), 500, 0.1)$p.value, 0.001)
  expect_lt(max(scores), 4)
  # For equal chances it is the signed root of the binomial deviance.
  expect_equal(event_count_score(3, rep(0.1, 100)),
               -sqrt(2 * (3 * log(3 / 10) + 97 * log(97 / 90))), tolerance = 1e-6)
})

test_that("residuals draw themselves, and refuse what they cannot use", {
  fit <- mixed_fit()
  table <- residuals(fit)
  expect_length(drawing(plot(table))$C_plot_new, 3)
  one <- table[table$species == "sp01", ]
  expect_equal(drawing(plot(one, along = "climate"))$C_plotXY[[2]][[1]][c("x", "y")],
               list(x = fit$model$data$climate[one$row], y = one$residual))
  expect_length(drawing(plot(table, along = "habitat"))$C_plot_new, ncol(fit$model$y))
  expect_refused(plot(table, along = "climat"), "Did you mean \"climate\"")
  expect_refused(plot(table, along = 1:3), "a value for each of the")
  expect_refused(residuals(fit, integrate = "plt"), "`integrate` must be")
  expect_refused(residuals(fit, type = "pearson"), "type")
})

test_that("true models give uniform residuals, and few alarms, over many surveys", {
  skip_unless_long_tests()
  runs <- lapply(1:204, function(seed) {
    is_nested <- seed > 102
    fit <- residual_fit(residual_families[1 + seed %% 6], seed, if (is_nested) 40 else 100,
                        if (is_nested) 3 else 1)
    given <- residuals(fit, integrate = character())$residual
    first <- residuals(fit, species = "sp1")$residual
    list(given = stats::ks.test(given, "pnorm")$p.value,
         first = stats::ks.test(first, "pnorm")$p.value, checks = residual_chances(fit))
  })
  runs <- stack_columns(runs)
  expect_gt(stats::ks.test(runs$given, "punif")$p.value, 0.001)
  expect_gt(stats::ks.test(runs$first, "punif")$p.value, 0.001)
  expect_lte(mean(runs$checks < 0.005), 0.005)
})
