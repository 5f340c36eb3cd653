example <- jsdm_example()
data <- example$data
counts <- example$counts
present <- counts > 0

test_that("columns are scaled after expansion, and those of 0 and 1 are left alone", {
  model <- jsdm_model(present, ~ climate + I(climate^2) + habitat, data)
  plain <- stats::model.matrix(~ climate + I(climate^2) + habitat, data)
  expect_equal(model$x, cbind(1, scale(plain[, 2:3]), plain[, 4]), ignore_attr = TRUE)
  expect_equal(plain %*% model$x_map, model$x, ignore_attr = TRUE)
  expect_identical(colnames(model$x), colnames(plain))
  bare <- jsdm_model(present, ~ 0 + climate + habitat, data)
  expect_equal(bare$x[, 1], data$climate / sqrt(sum(data$climate^2) / 199))
  expect_equal(jsdm_model(present, ~climate, data, scale_x = FALSE)$x[, 2], data$climate)
})

test_that("only normal species are standardised, from their observed cells", {
  y <- cbind(a = replace(counts[, 1], 1:50, NA), b = counts[, 2])
  model <- jsdm_model(y, ~1, family = c(b = "poisson", a = "normal"), scale_y = TRUE)
  expect_identical(model$family, c("normal", "poisson"))
  expect_equal(model$y_centre, c(mean(counts[-(1:50), 1]), 0))
  expect_equal(model$y_scale, c(stats::sd(counts[-(1:50), 1]), 1))
})

test_that("new rows use the fitted basis, levels and offset", {
  data$habitat <- factor(data$habitat, c("open", "marsh", "forest"), ordered = TRUE)
  model <- jsdm_model(counts, ~ poly(climate, 2) + habitat + offset(log(effort)), data, "poisson")
  new <- transform(data[c(9, 150), ], habitat = as.character(habitat))
  rows <- jsdm_rows(model, new, NULL)
  expect_equal(rows$x %*% model$x_map, model$x[c(9, 150), ])
  expect_equal(rows$offset, log(new$effort))
  expect_refused(jsdm_rows(model, new[names(new) != "effort"], NULL), "lacks \"effort\"")
  expect_refused(jsdm_rows(model, transform(new, habitat = "marsh"), NULL), "has \"marsh\"")
  surface <- jsdm_model(present, ~ poly(x, y, degree = 2), data)
  expect_equal(drop(jsdm_rows(surface, data[9, ], NULL)$x %*% surface$x_map), surface$x[9, ])
  expect_refused(jsdm_model(present, ~ I(x - mean(x)), data), "summary of the data")
})

test_that("offsets add up, and a matrix is matched by name", {
  given <- matrix(1:12 / 10, 200, 12, byrow = TRUE, dimnames = list(NULL, colnames(counts)))
  model <- jsdm_model(counts, ~ offset(log(effort)), data, "poisson", offset = given[, 12:1])
  expect_equal(model$offset, unname(given) + log(data$effort))
  expect_refused(jsdm_model(present, ~1, offset = 1:3), "200 numbers")
  expect_refused(jsdm_model(present, ~1, offset = rep(500, 200)), "log\\(effort\\)")
  expect_refused(jsdm_model(present, ~ offset(log(effort - 1)), data), "offset is infinite.* row")
})

test_that("bad responses are named", {
  expect_refused(jsdm_model(counts, ~1), "\"sp01\" has \\d+ in row \\d+, which the probit")
  expect_refused(jsdm_model(cbind(a = c(1, 2.5)), ~1, family = "poisson"), "\"a\" has 2.5 in row 2")
  expect_refused(jsdm_model(log(counts), ~1, family = "normal"), "-Inf .* hurdle")
  expect_refused(jsdm_model(cbind(a = 1e6 + 1:3), ~1, family = "normal", conventions = "hmsc"),
                 "\"a\".*scale_y")
  expect_refused(jsdm_model(cbind(a = c(2, 2)), ~1, family = "normal"), "must vary")
  expect_refused(jsdm_model(cbind(data["site"], present), ~1), "\"site\" must hold numbers")
  expect_refused(jsdm_model(present[, c(1, 1)], ~1), "repeat \"sp01\"")
  expect_refused(jsdm_model(counts, ~1, family = "lognormal poisson"), "mean \"lognormal_poisson")
  expect_refused(jsdm_model(counts, ~1, family = rep("poisson", 2)), "2 values, for 12")
  expect_cautioned(jsdm_model(cbind(present, none = 0, all = 1, gap = NA), ~1),
                   "recorded: \"gap\".*Never present: \"none\".*Always present: \"all\"")
})

test_that("bad covariates are named", {
  expect_refused(jsdm_model(present, ~climat, data), "lacks \"climat\".*mean \"climate\"")
  expect_refused(jsdm_model(present, ~x, transform(data, x = replace(x, 7, NA))), "`x`.* row 7")
  expect_refused(jsdm_model(present, ~x, data[-1, ]), "200 rows")
  expect_refused(jsdm_model(present, y ~ x, data), "nothing on its left")
  expect_refused(jsdm_model(present, ~ (1 | site), data), "levels")
  expect_refused(jsdm_model(present, ~ 0 + I(0 * x + 2), data, XScale = FALSE), "mean `scale_x`")
  expect_cautioned(jsdm_model(present, ~ x + I(2 * x), data), "cannot tell I\\(2 \\* x\\)")
  named <- `rownames<-`(data, data$plot)
  expect_refused(jsdm_model(`rownames<-`(present, rev(data$plot)), ~x, named), "different orders")
})

test_that("a dot stands for the columns that no level uses", {
  model <- jsdm_model(present, ~., data[c("site", "climate", "x")], levels = jsdm_level("site"))
  expect_identical(colnames(model$x), c("(Intercept)", "climate", "x"))
})

test_that("traits are matched by name", {
  build <- function(traits) jsdm_model(present[, 1:8], ~1, traits = traits, trait_formula = ~size)
  expect_equal(build(example$traits[12:1, ])$traits[, 2], c(scale(example$traits$size[1:8])))
  expect_equal(build(`rownames<-`(example$traits[-1], example$traits$species))$traits,
               build(example$traits)$traits)
  expect_refused(build(transform(example$traits, species = sub("sp03", "Sp3", species))),
                 "lacks 1 species of `y`: \"sp03\".*unmatched names are \"Sp3\"")
  expect_refused(build(example$traits[-1]), "names its species")
  expect_refused(build(example$traits[c(1:12, 2), ]), "repeat \"sp02\"")
  expect_refused(build(transform(example$traits, size = replace(size, 2, NA))), "row \"sp02\"")
  expect_cautioned(jsdm_model(present, ~1, traits = example$traits), "no effect")
})

test_that("a tree gives the Brownian correlation of its matched tips", {
  skip_if_not_installed("ape")
  tree <- withr::with_seed(1, ape::rtree(15, tip.label = sprintf("sp%02d", 1:15)))
  expect_told(model <- jsdm_model(present, ~1, tree = tree), "Ignoring 3 tips")
  expected <- ape::vcv(tree, corr = TRUE)[colnames(present), colnames(present)]
  expect_equal(model$correlation, expected)
  expect_equal(jsdm_model(present, ~1, tree = 4 * expected[12:1, 12:1])$correlation, expected)
  from_file <- jsdm_model(present, ~1, tree = example_path("simulated_tree.nwk"))
  expect_equal(from_file$correlation[1, c(2, 4, 7)], c(0.8, 0.5, 0), ignore_attr = TRUE)
  spaced <- jsdm_model(cbind(`a b` = 0:1, c = 1:0), ~1, tree = text_file("(a_b:1,c:1);"))
  expect_identical(rownames(spaced$correlation), c("a b", "c"))
  expect_refused(jsdm_model(present, ~1, tree = ape::drop.tip(tree, "sp04")), "lacks.*\"sp04\"")
  expect_refused(jsdm_model(cbind(a = 0:1, b = 1:0), ~1, tree = text_file("(a,b);")), "length")
  expect_refused(jsdm_model(present, ~1, tree = text_file("no tree")), "one Newick tree")
  expect_refused(jsdm_model(present, ~1, tree = 1 - expected), "not a correlation")
})

test_that("priors have their defaults, and can be changed", {
  family <- rep(c("normal", "lognormal_poisson"), 6)
  priors <- jsdm_model(counts, ~climate, data, family)$priors
  expect_equal(priors[c("v_scale", "v_df")], list(v_scale = diag(2), v_df = 3))
  expect_equal(priors$rho_weights, c(0.5, rep(0.005, 100)))
  expect_equal(priors$variance_rate, rep(c(0.01, 1e-4), 6))
  changed <- jsdm_model(present, ~climate, data, priors = list(gamma_covariance = 2:3))$priors
  expect_equal(changed$gamma_covariance, diag(c(2, 3)))
  with_priors <- function(...) jsdm_model(present, ~climate, data, priors = list(...))
  expect_refused(with_priors(V0 = 1), "mean `v_scale`")
  expect_refused(with_priors(v_scale = matrix(1, 2, 2)), "positive definite")
  expect_refused(with_priors(v_df = 1), "v_df")
  expect_refused(with_priors(rho_grid = 0:1), "has no tree")
  expect_refused(with_priors(gamma ~ dnorm(0, 1)), "must be named")
})

test_that("update() and a subset keep the rest of the model", {
  levels <- list(site = jsdm_level("site", c("x", "y"), method = "gpp"), jsdm_level("plot"))
  model <- jsdm_model(counts, ~climate, data, "poisson", levels = levels)
  expect_identical(update(model, ~ . + habitat)$x,
                   jsdm_model(counts, ~ climate + habitat, data, "poisson")$x)
  expect_identical(update(model, family = "lognormal_poisson")$levels, model$levels)
  expect_refused(update(model, distr = "normal"), "mean `family`")
  rows <- c(200, 9:12)
  part <- jsdm_subset(model, rows)
  expect_identical(part$x, model$x[rows, ])
  site <- part$levels$site
  expect_identical(site$labels[site$index], data$site[rows])
  expect_equal(site$coords[site$index, "x"], data$x[rows])
  expect_identical(site[c("ranges", "knots")], model$levels$site[c("ranges", "knots")])
  expect_output(print(model), "12 species in 200 rows.*Level plot: 200 units, 2 to 10 factors")
  expect_equal(summary(model)$present, unname(colSums(present)))
})

shuffled <- withr::with_seed(2, {
  data.frame(x = stats::rnorm(60, 10, 3), z = stats::runif(60), site = sample(sprintf("s%d", 1:60)),
             plot = sample(60), day = as.Date("2020-01-01") + 1:60)
})
pair <- cbind(a = shuffled$x > 10, b = shuffled$z > 0.5) + 0

test_that("a term that would change with the other rows is refused", {
  for (formula in c(
    ~ cut(x, quantile(x, 0:3 / 3), labels = FALSE, include.lowest = TRUE),
    ~ cut(x, quantile(x, 0:2 / 2), c("low", "high"), include.lowest = TRUE),
    ~ poly(x, 2)[, 1], ~ I(x > quantile(x, 0.9)),
    ~ pmin(x, quantile(x, 0.95)), ~ poly(x, z, degree = 2) + I(z - mean(z))
  )) {
    expect_refused(jsdm_model(pair, formula, shuffled), "depends on a summary of the data")
  }
  for (formula in c(~ poly(x, z, degree = 2), ~ splines::ns(x, 3) + scale(z), ~ factor(plot %% 3),
                    ~ splines::ns(scale(x), 2) + I(scale(z)^2),
                    ~ cut(x, c(-Inf, 9, Inf)) + offset(log(z)), ~ I(as.numeric(day) - 18262))) {
    model <- jsdm_model(pair, formula, shuffled)
    rows <- order(shuffled$x)[1:9]
    expect_equal(jsdm_rows(model, shuffled[rows, ], NULL)$x,
                 jsdm_rows(model, shuffled, NULL)$x[rows, ])
  }
})

test_that("rows that a table has sorted are not matched by position", {
  long <- cbind(shuffled, species = rep(c("a", "b"), each = 60), y = c(pair))
  by_site <- stats::xtabs(y ~ site + species, long)
  expect_refused(jsdm_model(by_site, ~x, shuffled), "`y` are named by site, but are in another")
  expect_equal(c(jsdm_model(by_site[shuffled$site, ], ~x, shuffled)$y), c(pair))
  expect_refused(jsdm_model(stats::xtabs(y ~ plot + species, long), ~x, shuffled), "named by plot")
  # Row numbers that happen to be a column's values say nothing.
  expect_equal(c(jsdm_model(`rownames<-`(pair, 1:60), ~x, shuffled)$y), c(pair))
  offset <- stats::setNames(shuffled$z, shuffled$site)
  expect_refused(jsdm_model(pair, ~x, shuffled, offset = offset[sort(names(offset))]), "`offset`")
  expect_equal(jsdm_model(pair, ~x, shuffled, offset = offset)$offset, shuffled$z)
})

test_that("what is given by species follows them through update()", {
  model <- jsdm_model(pair, ~x, shuffled, c("probit", "normal"), offset = cbind(shuffled$z, 0),
                      priors = list(variance_shape = c(1, 7)))
  swapped <- update(model, y = pair[, 2:1])
  expect_identical(swapped$family, c("normal", "probit"))
  expect_identical(swapped$priors$variance_shape, c(7, 1))
  expect_identical(swapped$offset[, 2], shuffled$z)
})

test_that("names, classes and text that contradict their use are not passed over", {
  with_priors <- function(...) jsdm_model(pair, ~x, shuffled, priors = list(...))
  expect_refused(with_priors(gamma_mean = c(x = 5, "(Intercept)" = 0)), "in the order .*Intercept")
  expect_refused(with_priors(v_scale = c(x = 5, "(Intercept)" = 1)), "`v_scale` is named")
  expect_equal(with_priors(gamma_mean = c("(Intercept)" = 0, x = 5))$priors$gamma_mean, c(0, 5))
  dated <- jsdm_model(pair, ~day, shuffled)
  expect_refused(jsdm_rows(dated, data.frame(day = as.POSIXct("2020-01-05")), NULL), "to <Date>")
  texts <- data.frame(x = replace(as.character(round(shuffled$x, 1)), 3, "n/a"))
  expect_warning(jsdm_model(pair, ~x, texts), "no number in row 3", class = "gannet_warning_input")
  places <- data.frame(x = shuffled$x, y = shuffled$z)
  swapped <- list(place = jsdm_level(coords = c("y", "x"), lonlat = TRUE))
  expect_refused(jsdm_model(pair, ~1, places, levels = swapped), "longitude and then latitude")
})

test_that("new rows that miss every unit are pointed out", {
  levels <- list(jsdm_level("group", factors = 1),
                 place = jsdm_level(coords = c("x", "z"), factors = 1, lonlat = FALSE))
  data <- cbind(shuffled, group = 1e5 + shuffled$plot %% 5)
  result <- suppressWarnings(classes = "gannet_warning_fit", fit(
    jsdm_model(pair, ~1, data, levels = levels), chains = 1, draws = 4, warmup = 100, thin = 1,
    seed = 1, progress = FALSE
  ))
  expect_silent(predict(result, transform(data[1:5, ], x = x + 1)))
  expect_identical(predict(result, transform(data, group = factor(group))), predict(result, data))
  respelt <- transform(data[1:5, ], group = paste0(" ", group))
  expect_message(predict(result, respelt), "No label of the level \"group\"")
  expect_silent(predict(result, respelt, as_new = "group"))
  expect_warning(predict(result, transform(data[1:5, ], x = 1000 * x)), "far from every unit")
})

test_that("another package's name for a family is pointed to gannet's", {
  expect_refused(jsdm_model(cbind(a = 0:1), ~1, family = "logit"), "not support.*\"probit\"")
})
