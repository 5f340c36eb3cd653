# Results must not depend on the session: its BLAS, options, locale or workspace.

example <- jsdm_example()
presence <- example$counts > 0

test_that("gannet's algebra is R's", {
  withr::local_seed(1)
  a <- matrix(stats::rnorm(35), 7, dimnames = list(NULL, letters[1:5]))
  square <- crossprod(a)
  expect_equal(cross_product(a), square)
  expect_equal(a %times% (1:5), a %*% 1:5)
  expect_equal(cholesky(square), chol(square), ignore_attr = TRUE)
  expect_equal(invert_positive_definite(square), solve(square), ignore_attr = TRUE)
  expect_equal(symmetric_eigen(square)$values, eigen(square)$values)
  expect_false(is_positive_definite(-square))
})

test_that("a function that calls the BLAS first fixes its settings", {
  through_blas <- c("%*%", "%o%", "crossprod", "tcrossprod", "chol", "chol2inv", "solve",
                    "backsolve",
                    "forwardsolve", "eigen", "svd", "qr", "det", "determinant", "lm.fit")
  functions <- Filter(is.function, as.list(asNamespace("gannet")))
  calls <- vapply(functions, function(f) {
    called <- called_names(body(f))
    any(called %in% through_blas) && !"local_fixed_options" %in% called
  }, NA)
  expect_identical(names(which(calls)), character())
})

test_that("one seed gives one result, whatever the BLAS and the options", {
  draws <- function(matprod, threads) {
    withr::local_options(matprod = matprod)
    before <- RhpcBLASctl::blas_get_num_procs()
    withr::defer(RhpcBLASctl::blas_set_num_threads(before))
    RhpcBLASctl::blas_set_num_threads(threads)
    community <- jsdm_model(presence, ~ poly(climate, 2) + habitat, example$data, "probit",
                            example$traits,
                            ~size, example_path("simulated_tree.nwk"),
                            jsdm_level("site", c("x", "y"), 2))
    closed <- shipped_model(formulas = list(D ~ poly(x, 2)))
    lapply(list(brief_fit(community), quick_fit(closed, "posterior", draws = 50, seed = 1)),
           posterior::as_draws)
  }
  expect_identical(suppressWarnings(draws("internal", 1)), suppressWarnings(draws("default", 2)))
})

test_that("a model holds the functions of its formula, and all that they read", {
  workspace <- globalenv()
  withr::defer(rm("gannet_centre", "gannet_shift", envir = workspace))
  evalq({
    gannet_centre <- 10
    gannet_shift <- function(v) v - gannet_centre
  }, workspace)
  community <- brief_fit(jsdm_model(presence, evalq(~ gannet_shift(climate), workspace),
                                    example$data))
  closed <- quick_fit(shipped_model(formulas = list(evalq(D ~ gannet_shift(x), workspace))))
  results <- function(community, closed) {
    list(predict(community)$estimate, gannet::abundance(closed)$estimate)
  }
  before <- results(community, closed)
  workspace$gannet_centre <- 0
  expect_identical(results(community, closed), before)
  skip_if_not_installed("callr")
  elsewhere <- callr::r(function(community, closed) {
    list(gannet::abundance(closed)$estimate, predict(community)$estimate)[2:1]
  }, list(community, closed))
  expect_identical(elsewhere, before)
})

test_that("a formula may have as many terms as the limit allows", {
  withr::local_seed(1)
  data <- as.data.frame(matrix(stats::rnorm(300 * 255), 300))
  y <- cbind(a = rep(0:1, 150), b = rep(0:1, each = 150))
  expect_identical(ncol(jsdm_model(y, ~., data)$x), 256L)
  expect_identical(ncol(jsdm_model(y, stats::reformulate(names(data)), data)$x), 256L)
})

test_that("a decimal comma changes no name", {
  names_of <- function(mark) {
    withr::local_options(OutDec = mark)
    data <- transform(example$data, depth = rep(c(0.5, 1.5), 100))
    series <- ssm_model(data.frame(year = 2000 + 0:3 / 2, count = 100), "year",
                        quote(n ~ dpois(100)),
                        quote(n ~ dpois(n * r)), quote(count ~ dpois(n)), list(r ~ dexp(1)))
    list(colnames(jsdm_model(presence, ~ factor(depth), data)$x),
         dimnames(confint(quick_fit(shipped_model()))),
         posterior::variables(posterior::as_draws(suppressWarnings(fit(series, chains = 1,
                                                                       draws = 20, seed = 1)))))
  }
  expect_identical(names_of(","), names_of("."))
})

test_that("the C and Turkish locales change no result", {
  captures <- text_file("ANIMAL ID,OCCASION,STATION ID,kind", "\u00d6d,1,A,I", "b,2,B,h")
  detectors <- csv_file(small_detectors())
  data <- transform(example$data, habitat = rep(c("\u00d6d", "a", "B", "a"), 50))
  results <- function() {
    model <- jsdm_model(presence, ~habitat, data)
    list(read_scr(captures, detectors, "count"), model$x, jsdm_rows(model, data[1:4, ], NULL)$x)
  }
  expected <- results()
  for (locale in c("C", "tr_TR.UTF-8")) {
    before <- c(LC_CTYPE = Sys.getlocale("LC_CTYPE"), LC_COLLATE = Sys.getlocale("LC_COLLATE"))
    is_set <- nzchar(suppressWarnings(vapply(names(before), Sys.setlocale, "", locale)))
    actual <- tryCatch(results(), finally = Map(Sys.setlocale, names(before), before))
    skip_if_not(all(is_set), paste("The locale", locale, "is not installed"))
    expect_identical(actual, expected)
  }
})
