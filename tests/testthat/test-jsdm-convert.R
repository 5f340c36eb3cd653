skip_if_not_installed("Hmsc")
example <- jsdm_example()
data <- transform(example$data, habitat = factor(habitat))
counts <- example$counts
design <- data.frame(site = factor(data$site), plot = factor(data$plot))
places <- `rownames<-`(as.matrix(data[50:1 * 4, c("x", "y")]), data$site[50:1 * 4])

hmsc <- function(..., level = NULL) {
  Hmsc::Hmsc(counts, ..., studyDesign = if (!is.null(level)) design,
             ranLevels = if (!is.null(level)) list(site = level))
}

test_that("scaling and default priors are Hmsc's", {
  traits <- `rownames<-`(transform(example$traits[-1], diet = factor(diet)), colnames(counts))
  tree <- ape::read.tree(example_path("simulated_tree.nwk"))
  distr <- rep(c("normal", "poisson", "lognormal poisson"), 4)
  for (formula in c(~ climate * habitat + I(climate^2), ~ 0 + habitat + climate)) {
    theirs <- hmsc(XFormula = formula, XData = data[c("climate", "habitat")], distr = distr,
                   TrFormula = ~ size + diet, TrData = traits, phyloTree = tree, YScale = TRUE,
                   level = Hmsc::HmscRandomLevel(sData = places))
    own <- jsdm_model(counts, formula, data, sub(" ", "_", distr), traits, ~ size + diet, tree,
                      jsdm_level("site", c("x", "y")), scale_y = TRUE, conventions = "hmsc")
    expect_equal(own$x, theirs$XScaled, ignore_attr = TRUE)
    expect_equal(own$traits, theirs$TrScaled, ignore_attr = TRUE)
    expect_equal(own$correlation, theirs$C)
    expect_equal(rbind(own$y_centre, own$y_scale), theirs$YScalePar, ignore_attr = TRUE)
    converted <- as_jsdm_model(theirs)
    free <- own$family %in% c("normal", "lognormal_poisson")
    for (name in c("variance_shape", "variance_rate")) {
      converted$priors[[name]][!free] <- own$priors[[name]][!free]
    }
    same <- c("y", "y_scale", "family", "x", "x_map", "traits", "correlation", "priors")
    expect_equal(converted[same], own[same])
    expect_equal(converted$levels$site[names(own$levels$site)], own$levels$site)
  }
})

test_that("changed priors are carried, and follow their columns", {
  x <- cbind(climate = data$climate, Intercept = 1, `wet days` = data$y)
  level <- Hmsc::setPriors(Hmsc::HmscRandomLevel(units = design$site), a1 = 5, nfMin = 3, nfMax = 3)
  theirs <- hmsc(X = x, distr = "poisson", level = level,
                 Loff = matrix(log(data$effort), 200, 12))
  model <- as_jsdm_model(Hmsc::setPriors(theirs, mGamma = 1:3, UGamma = diag(4:6), f0 = 9))
  expect_equal(model$x, cbind(1, scale(x[, -2])), ignore_attr = TRUE)
  expect_equal(model$priors[c("gamma_mean", "gamma_covariance", "v_df")],
               list(gamma_mean = c(2, 1, 3), gamma_covariance = diag(c(5, 4, 6)), v_df = 9))
  expect_equal(model$levels$site[c("a1", "factors")], list(a1 = 5, factors = 3))
  expect_equal(model$offset[, 7], log(data$effort))
})

test_that("gannet's conventions replace Hmsc's default priors, and keep the author's", {
  level <- Hmsc::HmscRandomLevel(sData = places)
  build <- function(level) {
    hmsc(XFormula = ~climate, XData = data["climate"], distr = "lognormal poisson", level = level,
         phyloTree = ape::read.tree(example_path("simulated_tree.nwk")))
  }
  own <- function(priors = list(), ...) {
    jsdm_model(counts, ~climate, data, "lognormal_poisson", priors = priors,
               tree = example_path("simulated_tree.nwk"),
               levels = jsdm_level("site", c("x", "y"), priors = list(...)))
  }
  expect_converts_to <- function(theirs, expected) {
    for (model in list(as_jsdm_model(theirs, conventions = "gannet"),
                       update(as_jsdm_model(theirs), conventions = "gannet"))) {
      expect_equal(model[c("conventions", "priors")], expected[c("conventions", "priors")])
      expect_equal(model$levels$site[names(expected$levels$site)], expected$levels$site)
    }
  }
  expect_converts_to(build(level), own())
  grid <- cbind(0:100 / 50, c(0.5, rep(0.005, 100)))
  changed <- build(Hmsc::setPriors(level, a2 = 5, alphapw = grid))
  expect_converts_to(Hmsc::setPriors(changed, f0 = 9, aSigma = rep(2, 12)),
                     own(list(v_df = 9, variance_shape = 2, variance_rate = 1e-4), a2 = 5,
                         range_grid = grid[, 1]))
  wider <- Hmsc::HmscRandomLevel(sData = rbind(places, unsampled = 1e4))
  expect_equal(as_jsdm_model(build(wider), conventions = "gannet")$levels$site$ranges,
               own()$levels$site$ranges)
})

test_that("a model keeps its conventions, and prints Hmsc's", {
  model <- as_jsdm_model(hmsc(XData = data["climate"], distr = "poisson"))
  expect_output(print(update(model, formula = ~1, priors = list())), "Conventions: Hmsc's")
  ours <- as_jsdm_model(model, conventions = "gannet")
  expect_identical(jsdm_conventions(update(ours, formula = ~1)), "gannet")
  expect_identical(as_jsdm_model(ours), ours)
  expect_false(any(grepl("Hmsc", utils::capture.output(print(ours)))))
  expect_identical(jsdm_conventions(update(ours, conventions = "hmsc")), "hmsc")
  expect_refused(update(ours, conventions = NULL), "`conventions` must be")
})

test_that("every kind of spatial level is carried", {
  level_from <- function(...) {
    theirs <- hmsc(XData = data["x"] + 1, level = Hmsc::HmscRandomLevel(...))
    as_jsdm_model(theirs)$levels$site
  }
  nngp <- level_from(sData = places, sMethod = "NNGP", nNeighbours = 7)
  expect_identical(nngp[c("method", "neighbours")], list(method = "nngp", neighbours = 7L))
  expect_equal(nngp$coords[nngp$index, ], as.matrix(data[c("x", "y")]), ignore_attr = TRUE)
  expect_identical(nngp$coords_columns, c("x.1", "y"))
  knots <- Hmsc::constructKnots(places, nKnots = 4)
  expect_equal(level_from(sData = places, sMethod = "GPP", sKnot = knots)$knots, as.matrix(knots),
               ignore_attr = TRUE)
  distances <- as.matrix(stats::dist(places))
  expect_equal(level_from(distMat = distances)$distances, distances[50:1, 50:1])
  expect_true(level_from(sData = as.data.frame(places / 10), longlat = TRUE)$lonlat)
})

test_that("on the same draws, Hmsc finds the same associations, trait R2 and level's share", {
  theirs <- hmsc(XData = data[c("climate", "habitat")], distr = "poisson", TrFormula = ~size,
                 TrData = data.frame(size = example$traits$size, row.names = colnames(counts)),
                 level = Hmsc::HmscRandomLevel(units = design$site))
  result <- brief_fit(as_jsdm_model(theirs), chains = 1)
  samples <- result$samples
  theirs$samples <- 30
  theirs$postList <- list(lapply(1:30, function(i) {
    list(Beta = samples$beta[i, , ], Gamma = samples$gamma[i, , ], sigma = samples$variance[i, ],
         Lambda = list(samples$levels$site$lambda[i, , ]))
  }))
  expect_equal(as.matrix(associations(result)), Hmsc::computeAssociations(theirs)[[1]]$mean)
  partition <- Hmsc::computeVariancePartitioning(theirs)
  expect_equal(trait_r2(result)$estimate, unlist(partition$R2T), ignore_attr = TRUE)
  expect_equal(matrix(variance_shares(result)$estimate, 3)[3, ], unname(partition$vals[3, ]))
})

test_that("reduced-rank regression keeps Hmsc's columns, scaling and priors", {
  theirs <- hmsc(XData = data["x"], XRRRData = data[c("y", "climate", "effort")], ncRRR = 2)
  model <- as_jsdm_model(Hmsc::setPriors(theirs, a2RRR = 5, f0 = 9))
  specification <- jsdm_specification(model)
  expect_equal(specification$axes$candidates, theirs$XRRRScaled, ignore_attr = TRUE)
  expect_equal(specification$axes[c("count", "nu", "a1", "b1", "a2", "b2")],
               list(count = 2, nu = 3, a1 = 1, b1 = 1, a2 = 5, b2 = 1))
  expect_equal(model$priors[c("v_scale", "v_df")], list(v_scale = diag(4), v_df = 9))
  expect_equal(as_jsdm_model(theirs, conventions = "gannet")$priors$axis_b1, 2 / 3)
  # A factor, a covariate that is in both parts, and columns that are left unscaled.
  theirs <- hmsc(XData = data["x"], XRRRData = data[c("x", "habitat")], ncRRR = 1,
                 XRRRScale = FALSE)
  expect_equal(jsdm_specification(as_jsdm_model(theirs))$axes$candidates, theirs$XRRR,
               ignore_attr = TRUE)
})

test_that("selections keep Hmsc's columns, groups and chances", {
  x <- cbind(climate = data$climate, "(Intercept)" = 1, effort = data$effort)
  model <- as_jsdm_model(hmsc(X = x, XSelect = list(
    list(covGroup = 1, spGroup = rep(3:1, 4), q = c(0.1, 1, 0.3)),
    list(covGroup = c(1, 3), spGroup = rep(1, 12), q = 0.5)
  )))
  expect_equal(colnames(model$x), c("(Intercept)", "climate", "effort"))
  expect_equal(model$selections, list(
    list(columns = 2, groups = list(0:3 * 3 + 1, 1:4 * 3), chances = c(0.3, 0.1)),
    list(columns = 2:3, groups = list(1:12), chances = 0.5)
  ))
})

test_that("what gannet lacks is refused by name", {
  expect_refused(as_jsdm_model(hmsc(XData = rep(list(data["x"]), 12))), "differ by species")
  selection <- list(list(covGroup = 1, spGroup = rep(1, 12), q = 0.5))
  expect_refused(as_jsdm_model(hmsc(XData = data["x"], XSelect = selection)), "The intercept")
  varying <- Hmsc::HmscRandomLevel(xData = as.data.frame(places))
  expect_refused(as_jsdm_model(hmsc(XData = data["x"], level = varying)), "xData")
  expect_refused(as_jsdm_model(counts), "must be an <Hmsc>")
})

test_that("an element of an Hmsc model is used or refused, and never passed over", {
  theirs <- hmsc(XFormula = ~climate, XData = data["climate"], distr = "poisson",
                 phyloTree = ape::read.tree(example_path("simulated_tree.nwk")),
                 level = Hmsc::HmscRandomLevel(sData = places))
  changed <- function(name, value) as_jsdm_model(replace(theirs, name, list(value)))
  expect_refused(changed("covRhoGroup", 1:2), "covRhoGroup")
  expect_identical(changed("covRhoGroup", c(1, 1)), as_jsdm_model(theirs))
  expect_refused(changed("weights", 1), "element \"weights\"")
  theirs$rL[[1]]$conMat <- diag(2)
  expect_refused(as_jsdm_model(theirs), "element \"conMat\"")
})

test_that("longitudes and latitudes convert, named or not, and on request", {
  degrees <- data.frame(lon = -6.5 + places[, 1] / 200, lat = 37 + places[, 2] / 200,
                        row.names = NULL)
  convert <- function(level, ...) {
    model <- Hmsc::Hmsc(counts, XFormula = ~climate, XData = data["climate"], distr = "poisson",
                        studyDesign = data.frame(site = factor(rep(1:50, each = 4))),
                        ranLevels = list(site = level))
    as_jsdm_model(model, ...)$levels$site
  }
  theirs <- convert(Hmsc::HmscRandomLevel(sData = degrees, longlat = TRUE))
  expect_true(theirs$lonlat)
  expect_equal(theirs$coords, as.matrix(degrees), ignore_attr = TRUE)
  planar <- Hmsc::HmscRandomLevel(sData = `rownames<-`(as.matrix(degrees), 1:50))
  expect_cautioned(convert(planar), "as_jsdm_model")
  expect_equal(convert(planar, lonlat = TRUE)$ranges, theirs$ranges, tolerance = 0.05)
})
