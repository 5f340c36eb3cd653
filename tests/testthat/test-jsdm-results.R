result <- mixed_fit()
samples <- result$samples
data <- jsdm_example()$data
x <- stats::model.matrix(~ poly(climate, 2, raw = TRUE) + habitat, data)

over_draws <- function(f) {
  sapply(seq_len(120), f)
}

omega_at <- function(i, level = "site") {
  crossprod(matrix(samples$levels[[level]]$lambda[i, , ], ncol = 6))
}

# `values` has a row for each row of `table`, and a column for each draw.
expect_summarises <- function(table, values, centre = stats::median) {
  expected <- cbind(apply(values, 1, centre), apply(values, 1, stats::sd),
                    t(apply(values, 1, stats::quantile, c(0.025, 0.975))), rowMeans(values > 0))
  columns <- intersect(c(estimate_columns, "support"), names(table))
  expect_equal(as.matrix(as.data.frame(table)[columns]), expected[, seq_along(columns)],
               ignore_attr = TRUE, tolerance = 1e-6)
}

test_that("draws are named, kept in their chains, and hold omega on request", {
  draws <- posterior::as_draws_df(result)
  expect_identical(draws[["beta[habitatopen,sp04]"]], samples$beta[, 4, 4])
  expect_identical(draws[["gamma[(Intercept),size]"]], samples$gamma[, 1, 2])
  expect_equal(draws[["omega_site[sp02,sp05]"]], over_draws(function(i) omega_at(i)[2, 5]))
  expect_identical(draws[["range_site[2]"]], samples$levels$site$range[, 2])
  expect_equal(draws$.chain, rep(1:2, each = 60))
  expect_identical(grep("^(variance|size)", names(draws), value = TRUE),
                   c("variance[sp03]", "variance[sp05]", "size[sp06]"))
  expect_false(any(startsWith(names(posterior::as_draws_df(result, omega = FALSE)), "omega")))
  rvars <- posterior::as_draws_rvars(result, omega = c("sp05", "sp02"))
  expect_identical(dimnames(rvars$beta), list(colnames(x), sprintf("sp%02d", 1:6)))
  expect_equal(c(posterior::draws_of(rvars$omega_site[1, 2])), draws[["omega_site[sp02,sp05]"]])
  expect_refused(posterior::as_draws(result, omega = "sp5"), "\"sp5\".*mean \"sp05\"")
})

test_that("omega is left out beyond 100 species", {
  y <- withr::with_seed(1, matrix(stats::rnorm(2020), 20))
  model <- jsdm_model(y, ~1, family = "normal", levels = list(row = jsdm_level(factors = 1)))
  wide <- brief_fit(model, draws = 2)
  omegas <- function(...) sum(grepl("^omega", dimnames(posterior::as_draws(wide, ...))[[3]]))
  expect_equal(c(omegas(), omegas(omega = TRUE)), c(0, 101^2))
})

test_that("the usual verbs agree with the draws", {
  flat <- matrix(samples$beta, 120)
  expect_summarises(niches(result), t(flat))
  expect_summarises(trait_effects(result), t(matrix(samples$gamma, 120)))
  table <- niches(result, species = c("sp04", "sp02"))
  expect_equal(table$estimate, coef(result)[cbind(table$covariate, table$species)])
  expect_equal(vcov(result), stats::cov(flat), ignore_attr = TRUE)
  expect_equal(c(confint(result, "beta[habitatopen,sp02]", 0.5)),
               stats::quantile(samples$beta[, 4, 2], c(0.25, 0.75), names = FALSE))
  expect_equal(with(tidy(result), estimate[term == "rho"]), stats::median(samples$rho))
  expect_equal(with(summary(result, statistics = "mean")$parameters, mean[term == "size[sp06]"]),
               mean(samples$size[, 6]))
  expect_equal(unlist(glance(result)[c("nobs", "species", "factors")]), c(200, 6, 3),
               ignore_attr = TRUE)
  expect_output(print(summary(result)),
                "Level site: 50 units, 2 factors.*range_site\\[2\\].*level: plot")
  expect_refused(confint(result, "climate"), "names such as")
  expect_refused(AIC(result), "no maximised")
  expect_refused(model_set(result), "joint model.*cross_validate")
  expect_refused(allow_for_grouping(result), "not of capture-recapture")
  expect_refused(abundance(result), "capture-recapture")
  expect_refused(coef(result$model), "not been fitted")
  expect_refused(update(result), "fit\\$model")
  expect_refused(niches(result$model), "gannet_jsdm_fit")
})

test_that("associations are the correlations of omega", {
  table <- associations(result, "site")
  expect_summarises(table, over_draws(function(i) stats::cov2cor(omega_at(i))[lower.tri(diag(6))]),
                    mean)
  expect_equal(c(as.matrix(table)), rowMeans(over_draws(function(i) stats::cov2cor(omega_at(i)))))
  own <- associations(result, "plot", species = c("sp06", "sp01"), type = "covariance")
  omegas <- over_draws(function(i) omega_at(i, "plot")[c(6, 1), c(6, 1)])
  expect_equal(c(as.matrix(own)), apply(omegas, 1, stats::median))
  own <- associations(result, "plot", species = c("sp06", "sp01"), type = "covariance",
                      statistics = "mean")
  expect_equal(c(as.matrix(own, column = "mean")), rowMeans(omegas))
  result$samples$levels$plot$lambda[, 1, 1:2] <- c(-1, rep(1, 239))
  own <- associations(result, "plot", species = c("sp01", "sp02"))
  expect_equal(c(own$lower, own$estimate, own$upper), c(118, 118, 120) / 120)
  expect_identical(unique(associations(result)$level), c("site", "plot"))
  expect_refused(associations(result, level = "site"), "Name levels in `at`")
  expect_refused(as.matrix(associations(result)), "several levels")
})

test_that("variance is shared as the variances of the linear predictor's parts", {
  shares <- function(i, j) {
    part <- function(own) stats::var(c(x[, own, drop = FALSE] %*% samples$beta[i, own, j]))
    groups <- c(part(2:3), part(4))
    prop.table(c(part(1:4) * groups / sum(groups), omega_at(i)[j, j], omega_at(i, "plot")[j, j]))
  }
  table <- variance_shares(result, species = "sp04")
  expect_identical(table$component[-1], c("habitat", "level: site", "level: plot"))
  expect_summarises(table, over_draws(function(i) shares(i, 4)), mean)
  joined <- variance_shares(result, list(all = table$component[1:2]), species = "sp04")
  expect_equal(joined$estimate, c(sum(table$estimate[1:2]), table$estimate[3:4]))
  expect_refused(variance_shares(result, list(a = "habitats")), "mean \"habitat\"")
  expect_refused(variance_shares(result, list(habitat = table$component[1])), "repeat")
})

test_that("trait R2 compares the niches with those that traits predict", {
  traits <- cbind(1, jsdm_example()$traits$size[1:6])
  expect_summarises(trait_r2(result), centre = mean, over_draws(function(i) {
    beta <- samples$beta[i, , ]
    expected <- samples$gamma[i, , ] %*% t(traits)
    own <- t(x %*% beta)
    predicted <- t(x %*% expected)
    c(diag(stats::cor(t(beta), t(expected)))^2, sum(diag(stats::cov(own, predicted))^2) /
        sum(diag(stats::cov(own)) * diag(stats::cov(predicted))))
  }))
})

test_that("an ordination undoes any rotation of the draws", {
  withr::local_seed(1)
  scores <- samples$levels$site$scores[1, , ]
  lambda <- samples$levels$site$lambda[1, , ]
  for (i in 1:120) {
    rotation <- qr.Q(qr(matrix(stats::rnorm(4), 2))) * sample(c(-1, 1), 2, TRUE)
    result$samples$levels$site$scores[i, , ] <- scores %*% t(rotation)
    result$samples$levels$site$lambda[i, , ] <- rotation %*% lambda
  }
  table <- as.data.frame(ordination(result, "site"))
  places <- lapply(split(table[c("axis1", "axis2")], table$kind), as.matrix)
  expect_equal(tcrossprod(places$unit, places$species), scores %*% lambda, ignore_attr = TRUE)
  expect_equal(crossprod(places$species), diag(svd(lambda)$d^2), ignore_attr = TRUE)
  expect_identical(table$climate[1:50], data$climate[1:50 * 4])
  expect_false("habitat" %in% names(table))
  expect_refused(ordination(result), "one level")
})

test_that("simulations have the means that the draws imply, in the user's units", {
  offset <- log(data$effort)
  expected <- rowMeans(over_draws(function(i) {
    levels <- samples$levels
    predictor <- x %*% samples$beta[i, , ] +
      levels$site$scores[i, data$site, ] %*% levels$site$lambda[i, , ] +
      outer(levels$plot$scores[i, data$plot, 1], levels$plot$lambda[i, 1, ])
    normal <- result$model$y[, 3]
    means <- cbind(
      stats::pnorm(predictor[, 1:2]),
      mean(normal, na.rm = TRUE) + stats::sd(normal, na.rm = TRUE) * predictor[, 3],
      exp(offset + sweep(predictor[, 4:6], 2, c(0.01, samples$variance[i, 5], 0.01) / 2, "+"))
    )
    colMeans(replace(means, is.na(result$model$y), NA), na.rm = TRUE)
  }))
  simulated <- simulate(result, 480, seed = 1)
  means <- sapply(simulated, colMeans, na.rm = TRUE)
  expect_lt(max(abs(rowMeans(means) - expected) / (apply(means, 1, stats::sd) / sqrt(480))), 4)
  expect_identical(is.na(simulated[[1]]), is.na(result$model$y))
  expect_identical(simulate(result, seed = 1), simulated[1])
})

test_that("each family is drawn with its own variance", {
  y <- withr::with_seed(1, jsdm_draw_y(matrix(1, 1e5, 4), jsdm_families[-1], c(4, 0.01, 0.3, 0.01),
                                       c(NA, NA, NA, 2)))
  s <- c(0.01, 0.3, 0.01)
  mean <- exp(1 + s / 2)
  exact <- c(4, mean + mean^2 * (exp(s) * c(1, 1, 1.5) - 1))
  expect_lt(max(abs(apply(y, 2, stats::var) / exact - 1)), 0.04)
})

test_that("plots colour only what is supported, and keep the caller's settings", {
  table <- niches(result)
  cells <- drawing(plot(table))$C_image[[1]][[3]]
  expect_identical(sum(!is.na(cells)), sum(table$support >= 0.95 | table$support <= 0.05))
  bars <- drawing(plot(result, "variance_shares"))$C_rect[[1]]
  expect_equal(bars[[4]] - bars[[2]], variance_shares(result)$estimate)
  withr::local_pdf(NULL)
  before <- graphics::par("mar", "mfrow")
  for (type in c("trait_effects", "trait_r2", "associations", "trace")) {
    expect_identical(plot(result, type), result)
  }
  plot(ordination(result, "site"), colour = "climate")
  plot(ordination(result, "plot"), colour = "habitat")
  plot(table[table$species == "sp01", ])
  expect_identical(graphics::par("mar", "mfrow"), before)
  expect_refused(plot(table[1:3]), "lost a column")
})

test_that("long labels fit their margin, and a grid has a key in the values' units", {
  withr::local_pdf(NULL)
  labels <- fitted_labels(c("short", paste0(strrep("Genus.species.", 8), 1:2)), 0.6)
  expect_lt(max(graphics::strwidth(labels, "inches", cex = 0.6)), 1.03 * 7 / 3)
  expect_match(paste(labels, collapse = " "), "^short Genus.*[.][.].*1 Genus.*2$")
  table <- associations(result, "site", type = "covariance")
  drawn <- drawing(plot(table))
  expect_length(drawn$C_rect, 1)
  expect_equal(as.numeric(drawn$C_text[[1]][[2]][5]), signif(max(table$estimate), 2))
})
