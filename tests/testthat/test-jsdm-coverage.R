# Coverage when the truth is not drawn from the prior: each species' loading is related to its
# response to x, and x is independent of the hidden factor. One interval of each kind is taken from
# each replicate, so the counts are binomial.

related_community <- function(rows, species, family, is_structured) {
  data <- data.frame(x = stats::rnorm(rows), east = stats::runif(rows), north = stats::runif(rows))
  names <- paste0("sp", seq_len(species))
  traits <- data.frame(species = names, size = stats::rnorm(species))
  clade <- (seq_len(species) - 1) %/% 5
  tree <- `dimnames<-`(0.9 * outer(clade, clade, "==") + diag(0.1, species), list(names, names))
  rho <- 0.7 * is_structured
  deviations <- function() {
    sqrt(0.9 * rho) * stats::rnorm(max(clade) + 1)[clade + 1] +
      sqrt(1 - 0.9 * rho) * stats::rnorm(species)
  }
  beta <- 0.2 + 0.3 * traits$size + 0.5 * deviations()
  kernel <- if (is_structured) exp(-as.matrix(stats::dist(data[-1])) / 0.2) else diag(rows)
  hidden <- c(stats::rnorm(rows) %*% chol(kernel))
  link <- rep(0.6 * deviations(), each = rows) + data$x %o% beta +
    hidden %o% (0.7 * beta + stats::rnorm(species, 0, 0.3))
  y <- switch(family, normal = link + stats::rnorm(length(link), 0, 0.7),
              probit = link + stats::rnorm(length(link)) > 0,
              negative_binomial = stats::rnbinom(length(link), 2, mu = exp(1 + link)))
  level <- jsdm_level(coords = if (is_structured) c("east", "north"), factors = 2,
                      lonlat = if (is_structured) FALSE)
  list(beta = beta, rho = rho, model = suppressWarnings(jsdm_model(
    matrix(y, rows, dimnames = list(NULL, names)), ~x, data, family, traits, ~size,
    if (is_structured) tree, list(row = level)
  )))
}

related_coverage <- function(..., conventions = "gannet") {
  covered <- replicate_with(200, function() {
    truth <- related_community(...)
    model <- if (conventions == "gannet") truth$model else
      suppressWarnings(update(truth$model, conventions = conventions))
    drawn <- brief_fit(model, 1, 150, 150, seed = sample.int(1e6, 1), threads = 1)$samples
    covers <- function(draws, value) {
      ends <- stats::quantile(draws, c(0.025, 0.975), type = 6)
      ends[[1]] <= value && value <= ends[[2]]
    }
    c(beta = covers(drawn$beta[, "x", 1], truth$beta[1]), mean = covers(drawn$gamma[, "x", 1], 0.2),
      trait = covers(drawn$gamma[, "x", "size"], 0.3),
      rho = if (truth$rho > 0) covers(drawn$rho, truth$rho))
  })
  message(toString(c(..., conventions)), ": ",
          toString(paste(rownames(covered), rowMeans(covered))))
  rowSums(covered)
}

band <- binomial_band(200, 0.95, 0.002)

test_that("effects related to loadings are covered, with traits, a tree and a spatial level", {
  skip_unless_long_tests()
  for (family in c("probit", "negative_binomial")) {
    covered <- related_coverage(50, 60, family, TRUE)
    expect_true(all(covered >= band[1] & covered <= band[2]), label = family)
  }
})

test_that("they are covered with 50 rows by 1,000 species, and are not under Hmsc's conventions", {
  skip_unless_long_tests()
  covered <- related_coverage(50, 1000, "normal", FALSE)
  expect_true(all(covered >= band[1] & covered <= band[2]))
  expect_lt(related_coverage(50, 200, "normal", FALSE, conventions = "hmsc")[["beta"]], band[1])
})
