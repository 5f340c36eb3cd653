skip_if_not_installed("mgcv")

curved <- withr::with_seed(1, {
  data <- data.frame(a = stats::runif(200, -2, 2), b = stats::rnorm(200),
                     day = stats::runif(200, 20, 340), kind = gl(2, 1, 200))
  truth <- outer(data$a, 1:6, function(a, j) sin(2 * a + j)) + outer(data$b, 1:6 / 6)
  y <- truth + stats::rnorm(1200, 0, 0.5)
  colnames(y) <- letters[1:6]
  list(data = data, truth = truth, y = y)
})

curved_model <- function(formula, ...) {
  jsdm_model(curved$y, formula, curved$data, "normal", ...)
}

test_that("a smooth spans mgcv's basis, and its penalised coefficients have mgcv's penalty", {
  model <- curved_model(~ s(a, k = 6))
  theirs <- mgcv::smoothCon(mgcv::s(a, k = 6, bs = "cr"), curved$data, absorb.cons = TRUE)[[1]]
  map <- qr.solve(theirs$X, model$x[, -1])
  expect_equal(theirs$X %*% map, model$x[, -1])
  penalty <- crossprod(map, theirs$S[[1]] %*% map)
  expect_equal(penalty / penalty[5, 5], diag(c(0, 1, 1, 1, 1)), ignore_attr = TRUE)
  expect_equal(model$x[, 2], c(scale(curved$data$a)))
  expect_equal(mean(rowSums(model$x[, 3:6]^2)), 1)
  expect_equal(dim(model$priors$v_scale), c(2, 2))
})

test_that("curves follow one penalised regression for each species, and a straight line stays so", {
  result <- brief_fit(curved_model(~ s(a) + s(b)), draws = 200)
  fitted <- predict(result, format = "matrix")
  theirs <- apply(curved$y, 2, function(y) {
    stats::fitted(mgcv::gam(y ~ s(a) + s(b), data = curved$data, method = "REML"))
  })
  error <- function(values) sqrt(mean((values - curved$truth)^2))
  expect_lt(error(fitted), 1.05 * error(theirs))
  expect_gt(stats::cor(c(fitted), c(theirs)), 0.995)
  sds <- summary(result)$parameters
  sds <- stats::setNames(sds$estimate, sds$term)
  expect_gt(sds[["smooth_sd[s(a)]"]], 0.5)
  expect_lt(sds[["smooth_sd[s(b)]"]], 0.08)
  expect_equal(predict(result, curved$data[7, ], format = "matrix"), fitted[7, , drop = FALSE])
  expect_equal(unique(variance_shares(result)$component), c("s(a)", "s(b)"))
})

test_that("a cyclic smooth joins the ends that it is given, and needs them", {
  formula <- ~ s(day, bs = "cc", k = 6)
  model <- curved_model(formula, knots = list(day = c(0, 365)))
  x <- jsdm_rows(model, data.frame(day = c(0, 365, 10, 375, 340)), NULL)$x
  expect_equal(x[c(1, 3), ], x[c(2, 4), ])
  expect_gt(max(abs(x[5, ] - x[1, ])), 0.1)
  expect_equal(update(model, ~ . + b)$design$term_labels, c("b", "s(day)"))
  expect_refused(curved_model(formula), "two ends of its cycle")
  expect_refused(curved_model(formula, knots = list(day = c(0, 100))), "round all its values")
  expect_refused(curved_model(~a, knots = list(a = 1:2)), "no smooth")
  expect_refused(curved_model(~ s(a), knots = list(b = 1:2)), "`b` in `knots`")
})

test_that("each level of `by` has its own SD, a tensor product one, and a fixed smooth none", {
  model <- curved_model(~ kind + s(a, by = kind, k = 4) + te(b, day, k = 3))
  expect_named(jsdm_smooth_columns(model), c("s(a):kind1", "s(a):kind2", "te(b,day)"))
  expect_equal(model$design$term_labels, c("kind", "s(a):kind", "te(b,day)"))
  expect_equal(jsdm_rows(model, curved$data, NULL)$x %*% model$x_map, model$x)
  expect_length(jsdm_smooth_columns(curved_model(~ s(a, k = 4, fx = TRUE))), 0)
})

test_that("a variable may have few values, be a date, or be transformed", {
  data <- transform(curved$data, few = round(a), when = as.Date("2020-01-01") + round(day))
  model <- jsdm_model(curved$y, ~ s(few) + s(when, k = 4) + s(exp(b), k = 4), data, "normal")
  expect_equal(lengths(jsdm_smooth_columns(model)), c("s(few)" = 3, "s(when)" = 2, "s(exp(b))" = 2))
  expect_equal(jsdm_rows(model, data[3:4, ], NULL)$x %*% model$x_map, model$x[3:4, ])
})

test_that("smooths that cannot be fitted are refused", {
  expect_refused(curved_model(~ s(a):b), "by = ")
  expect_refused(curved_model(~ s(a, sp = 1)), "no `sp`")
  expect_refused(curved_model(~ s(kind)), "s\\(kind\\)")
  expect_refused(curved_model(~a, priors = list(smooth_scale = 1)), "no penalised smooth")
  expect_refused(curved_model(~ 0 + s(day, bs = "cc"), knots = list(day = c(0, 365))), "intercept")
  traits <- data.frame(size = 1:6, row.names = letters[1:6])
  expect_refused(curved_model(~a, traits = traits, trait_formula = ~ s(size)), "cannot hold")
})
