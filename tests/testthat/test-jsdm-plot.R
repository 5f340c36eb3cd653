test_that("scaled shares add up to each species' R2, from the fit or from given scores", {
  fit <- mixed_fit()
  scores <- score_fit(fit)
  r2 <- pmax(c(scores$tjur_r2[1:2], scores$r2[3:6]), 0)
  plain <- variance_shares(fit)
  scaled <- variance_shares(fit, scaled = TRUE)
  expect_equal(scaled$upper, plain$upper * r2[match(plain$species, scores$species)])
  expect_equal(c(rowsum(scaled$estimate, scaled$species, reorder = FALSE)), r2)
  scores$r2[3:4] <- c(-0.1, NA)
  given <- variance_shares(fit, scaled = scores[6:1, ])
  expect_equal(given$r2[!duplicated(given$species)], replace(r2, 3:4, c(0, NA)))
  bars <- drawing(plot(given))$C_rect[[1]]
  expect_equal(bars[[4]] - bars[[2]], given$estimate)
  expect_refused(variance_shares(fit, scaled = "yes"), "`scaled` must be")
  expect_refused(variance_shares(fit, scaled = scores[-1, ]), "`scaled` lacks 1 species")
})

test_that("correlations due to the environment are those of the species' fitted effects", {
  fit <- mixed_fit()
  x <- fit$model$x %*% solve(fit$model$x_map)
  over_draws <- function(f) apply(fit$samples$beta, 1, function(beta) f(x %*% beta))
  table <- associations(fit, due_to = "environment")
  expect_equal(c(as.matrix(table)), rowMeans(over_draws(stats::cor)), tolerance = 1e-6)
  covariances <- associations(fit, due_to = "environment", type = "covariance")
  expect_equal(c(as.matrix(covariances)), apply(over_draws(stats::cov), 1, stats::median),
               tolerance = 1e-6)
  both <- associations(fit, "site", due_to = c("environment", "levels"))
  expect_identical(unique(both$level), c("(environment)", "site"))
  expect_length(drawing(plot(both))$C_image, 2)
  expect_refused(associations(fit, "site", due_to = "environment"), "leaves out")
  expect_refused(associations(fit, due_to = "climate"), "`due_to` must be")
  flat <- brief_fit(jsdm_model(fit$model$y[, 1:2], ~1))
  expect_refused(associations(flat, due_to = "environment"), "no covariate")
})

test_that("niches follow the tree, which is drawn with its own branch lengths", {
  skip_if_not_installed("ape")
  example <- jsdm_example()
  y <- `colnames<-`(example$counts[, 1:4] > 0, c("a", "c", "b", "d"))
  tree <- ape::read.tree(text = "((a:1,b:1):3,(c:2,d:2):2);")
  table <- niches(brief_fit(jsdm_model(y, ~climate, example$data, tree = tree)))
  rows <- function(drawn) drawn$C_axis[[length(drawn$C_axis)]][[3]]
  drawn <- drawing(plot(table, support = 0.5))
  expect_identical(rows(drawn), c("a", "b", "c", "d"))
  slopes <- table[table$covariate == "climate", ]
  expect_identical(order(matrix(drawn$C_image[[1]][[3]], 2)[2, 4:1]),
                   order(slopes$estimate[match(rows(drawn), slopes$species)]))
  branches <- drawn$C_segments[[1]]
  lengths <- (branches[[1]] - branches[[3]])[1:6]
  expect_equal(3 * lengths[match(4:1, branches[[2]])] / max(lengths), c(1, 1, 2, 2))
  expect_identical(rows(drawing(plot(table, tree = FALSE))), colnames(y))
  expect_identical(rows(drawing(plot(subset(table, species != "d")))), c("c", "a", "b"))
  expect_refused(plot(niches(brief_fit(jsdm_model(y, ~1))), tree = TRUE), "has no tree")
})

test_that("a gradient shows what was observed of its own quantity", {
  example <- jsdm_example()
  data <- example$data
  y <- example$counts[, 1:3]
  fit <- brief_fit(jsdm_model(y, ~ climate + habitat + offset(log(effort)), data, "poisson",
                              traits = example$traits[1:3, ], trait_formula = ~size))
  gradient <- function(...) predict_gradient(fit, "climate", ..., at = list(effort = 5))
  seen <- function(...) unname(attr(gradient(...), "prediction")$observed$values)
  expect_equal(seen(), unname(5 * y / data$effort))
  expect_equal(c(seen("total")), unname(5 * rowSums(y) / data$effort))
  expect_equal(seen("traits")[, 1], c(y %*% example$traits$size[1:3] / rowSums(y)),
               ignore_attr = TRUE)
  drawn <- drawing(plot(gradient("richness")))$C_plotXY
  expect_equal(drawn[[2]][[1]][c("x", "y")], list(x = data$climate, y = unname(rowSums(y > 0))))
  expect_length(drawing(plot(gradient("richness"), observed = FALSE))$C_plotXY, length(drawn) - 1)
  expect_length(drawing(plot(gradient("link", species = "sp01")))$C_plotXY, length(drawn) - 1)
  shares <- brief_fit(jsdm_model(pmin(y, 4), ~climate, data, "binomial", trials = 4))
  expect_equal(attr(predict_gradient(shares, "climate"), "prediction")$observed$values,
               pmin(y, 4) / 4)
  present <- drawing(plot(gradient("presence", species = "sp01")))$C_plotXY[[3]][[1]]$y
  expect_equal(sum(present * table(even_bins(data$climate))), sum(y[, 1] > 0))
  expect_identical(usual_top(c(rep(0:9, 10), 1000), 5), 9)
})

test_that("long titles and terms are made to fit", {
  withr::local_pdf(NULL)
  graphics::par(mfrow = c(3, 4))
  titles <- fitted_titles(paste0(strrep("Genus.species.", 8), 1), strrep("temperature", 9))
  expect_lt(graphics::strwidth(titles$main, "inches", cex = titles$cex.main, font = 2), 7 / 4)
  expect_lt(graphics::strwidth(titles$xlab, "inches"), 7 / 4)
  expect_identical(short_covariate_labels(c("poly(heat, degree = 2, raw = TRUE)2", "poly(a, b)1")),
                   c("poly(heat)2", "poly(a, b)1"))
})
