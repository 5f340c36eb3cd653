# Large enough for its tiles and sessions to be shared between threads.
threaded_model <- function() {
  case <- design_case("proximity", formulas = list(g0 ~ bk), sessions = 3)
  case$mesh <- scr_mesh(case$data, buffer = 110, spacing = 10)
  case_model(case)
}

test_that("the likelihood and its gradient are identical on one thread and two", {
  withr::local_seed(1)
  model <- threaded_model()
  points <- t(coef(model) + matrix(rnorm(4 * 9, sd = 0.1), 4, dimnames = list(names(coef(model)))))
  for (beta in list(points, points[1, ])) {
    expect_identical(evaluate(model, beta, TRUE, threads = 2), evaluate(model, beta, TRUE, 1))
  }
})

for (sampler in c("independence", "nuts")) {
  test_that(paste("one seed gives the same", sampler, "draws on one thread and two"), {
    withr::local_seed(2)
    model <- threaded_model()
    draw <- function(threads, seed) {
      # So short a run may be reported as unconverged.
      posterior::as_draws_matrix(suppressWarnings(fit(
        model, chains = 2, draws = 30, warmup = 30, backend = test_backend(), threads = threads,
        seed = seed, sampler = sampler, progress = FALSE
      )))
    }
    draws <- draw(1, seed = 1)
    expect_identical(draw(2, seed = 1), draws)
    expect_false(identical(draw(2, seed = 2), draws))
  })
}
