# Comparisons of the package with the plain-R model and with secr.

# CI runs the same tests through the Thrust kernels by setting this to "cuda".
test_backend <- function() {
  Sys.getenv("GANNET_TEST_BACKEND", "cpu")
}

long_tests <- function() {
  Sys.getenv("GANNET_LONG_TESTS") == "true"
}

skip_unless_long_tests <- function() {
  testthat::skip_if_not(long_tests(), "GANNET_LONG_TESTS is not true")
}

case_model <- function(case, ..., build = scr_model) {
  suppressMessages(withCallingHandlers(
    do.call(function(...) build(...), c(case, list(...))),
    # Tiny simulated surveys earn cautions that are not what these tests are about.
    gannet_warning_input = function(condition) invokeRestart("muffleWarning")
  ))
}

evaluate <- function(model, beta, gradient = FALSE, threads = 1) {
  log_likelihood(model, beta, backend = test_backend(), threads = threads, gradient = gradient)
}

case_label <- function(case) {
  options <- unlist(case[c("hcov", "groups", "conditional", "binomial_size")])
  paste(c(
    case$data$detector, reference_detectfn(case), vapply(case$formulas, deparse1, ""),
    sprintf("%s = %s", names(options), options), sprintf("fixed %s", names(case$fixed))
  ), collapse = ", ")
}

expect_within <- function(actual, expected, bound, label) {
  gap <- abs(as.vector(actual) - as.vector(expected))
  worst <- which.max(ifelse(is.na(gap), Inf, gap / bound))
  testthat::expect(
    length(actual) == length(expected) && isTRUE(all(gap <= bound)),
    sprintf("%s: element %d is %.12g, not %.12g (allowed gap %.2g).", label, worst, actual[worst],
            expected[worst], rep_len(bound, length(gap))[worst])
  )
}

# Five-point differences. With this step, truncation and rounding are both near 1e-9.
finite_differences <- function(model, beta, step = 1e-3) {
  moves <- kronecker(diag(length(beta)), c(-2, -1, 1, 2) * step)
  points <- `colnames<-`(sweep(moves, 2, beta, "+"), names(beta))
  c(c(1, -8, 8, -1) %*% matrix(evaluate(model, points), 4)) / (12 * step)
}

# Both sides sum the same terms in another order, so only rounding may separate them: 1e-9 of a
# log-likelihood near 100. Both integrate searches numerically, which is nearly exact for the
# half-normal, but slow to converge at the cusps and shoulders of the other functions.
likelihood_bound <- function(case) {
  if (!is_searched(case)) 1e-9 else if (reference_detectfn(case) == "HHN") 1e-7 else 1e-3
}

expect_matches_reference <- function(case, beta = random_coefficients(case), step = 1e-3,
                                     expected = reference_log_likelihood(case, beta)) {
  label <- case_label(case)
  model <- case_model(case, tolerance = 0)
  testthat::expect_identical(names(coef(model)), names(beta), label = label)
  value <- evaluate(model, beta, gradient = TRUE)
  bound <- likelihood_bound(case) * max(1, abs(expected) / 100)
  expect_within(c(value, evaluate(model, beta)), rep(expected, 2), bound, label)
  slopes <- finite_differences(model, beta, step)
  expect_within(attr(value, "gradient"), slopes, 1e-6 * (1 + abs(slopes)), paste(label, "gradient"))
  invisible(value)
}
