test_that("code that is too deep or too long is refused", {
  with_process <- function(value) {
    process <- call("~", quote(n), call("dpois", value))
    ssm_model(data.frame(year = 1:2, count = 1:2), "year", quote(n <- a), process,
              quote(count ~ dpois(n)), list(a ~ dexp(1)))
  }
  nested <- function(depth) Reduce(function(x, i) call("abs", x), seq_len(depth), quote(n))
  value <- function(model) log_likelihood(model, c(a = 2), seed = 1)
  plain <- value(with_process(quote(n)))
  expect_equal(value(with_process(nested(47))), plain)
  expect_equal(value(with_process(as.call(c(quote(max), quote(n), as.list(-(1:19)))))), plain)
  expect_refused(with_process(nested(1e5)), "nested too deeply")
  doubled <- Reduce(function(x, i) call("+", x, x), 1:60, quote(n))
  expect_refused(with_process(doubled), "over 100,000 names")
})

test_that("a design too wide to allocate is refused", {
  rows <- 2e5
  y <- cbind(a = rep(0:1, rows / 2), b = rep(1:0, rows / 2))
  expect_refused(jsdm_model(y, ~id, data.frame(id = paste0("site", seq_len(rows)))),
                 "gives 200000 columns")
  survey <- shipped_survey()
  cells <- expand.grid(x = 30 * 1:300, y = 30 * 1:300)
  cells$id <- as.character(seq_len(nrow(cells)))
  expect_refused(scr_model(survey, as_scr_mesh(cells), formulas = list(D ~ id)),
                 "design of 89,999 columns needs about")
})

test_that("one very long line does not fill memory", {
  path <- text_file(c(rep("1 a 1 A1", 5e4), strrep("1 ", 1e5)))
  expect_refused(read_scr(path, example_path("simulated_detectors.txt"), "proximity"),
                 "line 50001, which has 100,000 fields")
})

test_that("every family estimates its memory before a fit and a prediction", {
  closed <- quick_fit(shipped_model())
  open <- quick_fit(open_model(withr::with_seed(1, open_case(open_design(side = 3), open_world()))))
  series <- suppressWarnings(fit_ssm(tally_model(), chains = 1, draws = 8, warmup = 20))
  joint <- mixed_fit()
  withr::local_options(gannet.memory_limit = 100)
  for (result in list(closed, open, series, joint)) {
    expect_refused(fit(result$model), "needs .* MB")
    expect_refused(predict(result), "needs .* MB")
  }
  expect_refused(fit(closed$model, method = "ml"), "needs .* MB")
  for (type in c("detection", "parameters", "centres")) {
    expect_refused(predict(closed, type = type), "needs .* MB")
  }
})

test_that("the core bounds the threads that it is given, and a fork takes one", {
  expect_lte(cpp_cpu_status(1e9)$threads, 1024)
  skip_on_os("windows")
  draws <- matrix(sin(1:800), 100)
  here <- convergence_of(draws, 2, threads = 2)
  trial <- run_trials(1, function(seed, note) identical(convergence_of(draws, 2, 1e9), here))
  expect_equal(trial$outcome, "TRUE")
})

test_that("noise past the limit of memory is refused", {
  sweep <- list(seed = 1L, number = 0, steps = 1, keys = 1:6)
  expect_error(cpp_jsdm_noise(1e9, sweep, choose_backend("cpu")), "size of the noise")
})

test_that("the core's maps of centres and regions heed the limit on memory", {
  estimate <- study("plain")$fit
  moving <- open_study("drift")$fit
  backend <- replace(choose_backend("cpu"), "memory_limit", 100)
  maps <- function(f, fit) f(scr_specification(fit$model), backend, rbind(coef(fit)), NULL)
  expect_error(maps(cpp_scr_centres, estimate), "raise the option gannet.memory_limit")
  expect_error(maps(cpp_scr_presence, moving), "raise the option gannet.memory_limit")
  withr::local_options(gannet.memory_limit = 100)
  expect_refused(abundance(estimate, west), "raise the option gannet.memory_limit")
})
