example <- jsdm_example()
model <- jsdm_model(example$counts[1:60, 1:5], ~climate, example$data[1:60, ], "negative_binomial",
                    levels = list(site = jsdm_level(factors = 2)))

run <- function(draws = 400, ...) {
  fit(model, draws = draws, seed = 1, backend = test_backend(), threads = 1, progress = FALSE, ...)
}

test_that("an easy model stops after one round, and a harder one goes on until it converges", {
  easy <- fit(jsdm_model(example$counts[, 1:2], ~1, family = "poisson"), seed = 1, progress = FALSE)
  expect_identical(easy$sweeps, 1300)
  expect_no_warning(result <- run())
  expect_gt(result$settings$thin, 1)
  draws <- posterior::subset_draws(posterior::as_draws(result), c("beta", "omega_site", "size"))
  expect_lt(max(apply(draws, 3, posterior::rhat)), 1.02)
  expect_gt(min(suppressWarnings(apply(draws, 3, posterior::ess_bulk))), 400)
  # Its draws are those of one run with the last round's settings, as nothing adapts for counts.
  fixed <- run(warmup = result$settings$warmup, thin = result$settings$thin)
  expect_identical(result$samples$beta, fixed$samples$beta)
  expect_gte(length(result$samples$scored), 800)
  both <- intersect(result$samples$scored, fixed$samples$scored)
  scores <- function(own) own$samples$levels$site$scores[match(both, own$samples$scored), , ]
  expect_identical(scores(result), scores(fixed))
})

test_that("a spent budget names what is affected, and its advice works", {
  told <- capture_warnings(short <- run(max_sweeps = 700))
  expect_identical(short$sweeps, 700)
  expect_match(told, "Affected: .*, in \"sp0")
  advised <- as.numeric(sub(".*max_sweeps = ([0-9]+).*", "\\1", told[1]))
  expect_no_warning(run(max_sweeps = advised))
})

test_that("a run in rounds resumes from its checkpoint, which a look at fewer draws leaves whole", {
  path <- withr::local_tempfile(fileext = ".ckpt")
  suppressWarnings(run(max_sweeps = 700, checkpoint = path))
  whole <- run(checkpoint = path)
  expect_identical(whole$resumed_at, 700)
  expect_identical(whole$samples, run()$samples)
  look <- suppressWarnings(run(20, checkpoint = path))
  expect_identical(look$samples$beta[1:20, , ], whole$samples$beta[1:20, , ])
  expect_identical(run(checkpoint = path)$samples, whole$samples)
})

test_that("a checkpoint gives its warm-up and thinning to a call that leaves them out", {
  path <- withr::local_tempfile(fileext = ".ckpt")
  first <- run(warmup = 200, thin = 10, checkpoint = path)
  expect_identical(run(checkpoint = path)$samples, first$samples)
})

test_that("the number of factors is the same for every seed, and at most the number of units", {
  factors <- function(seed, ...) {
    open <- jsdm_model(example$counts > 0, ~1, example$data, levels = list(a = jsdm_level(...)))
    brief_fit(open, 1, 2, seed = seed)$model$levels$a$factors
  }
  expect_length(unique(vapply(1:3, factors, 0, "site")), 1)
  expect_lte(factors(1, rep_len(1:3, nrow(example$data))), 3)
})
