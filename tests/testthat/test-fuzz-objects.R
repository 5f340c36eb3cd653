skip_on_cran()
skip_on_os("windows")

# Small models of every family, and what is done with each of them and its fit.
fuzz_uses <- function() {
  short <- function(model, ...) fit(model, ..., seed = 1, threads = 1, progress = FALSE)
  corner <- data.frame(x = c(0, 100, 100, 0), y = c(0, 0, 100, 100))
  closed <- function(case, build = scr_model) {
    list(
      model = case_model(case, build = build), fit = function(model) short(model, method = "ml"),
      uses = list(function(x) log_likelihood(x$model, x$model$start, gradient = TRUE), abundance,
                  function(x) predict(x, type = "centres"),
                  function(x) predict(x, type = "detection"), predict,
                  function(x) simulate(x, seed = 1))
    )
  }
  open <- function(...) {
    case <- withr::with_seed(1, open_case(open_design(side = 3), open_world()))
    closed(c(case, list(...)), scr_open_model)
  }
  example <- jsdm_example()
  rows <- which(example$data$site %in% unique(example$data$site)[1:12])
  away <- example$data[1:6, ]
  away[c("site", "x")] <- list(paste0("new", away$site), away$x + 1)
  joint <- function(method, ...) {
    y <- example$counts[rows, 1:5]
    y[, 1] <- y[, 1] > 0
    list(
      model = jsdm_model(y, ~climate, example$data[rows, ], jsdm_families, example$traits, ~size,
                         example_path("simulated_tree.nwk"), levels = list(
                           jsdm_level("site", c("x", "y"), factors = 2, method = method, ...),
                           jsdm_level("plot", factors = 1)
                         )),
      fit = function(model) short(model, chains = 1, draws = 8, warmup = 100, thin = 1),
      uses = list(associations, function(x) predict(x, away, "richness", species = "sp03"),
                  function(x) predict(x, away, "simulated", new_units = "joint", seed = 1),
                  function(x) predict(x, away, given = y[1:6, 1:2], seed = 1),
                  function(x) score_fit(x, by = "row"), function(x) {
                    apart <- stats::dist(c(a = 1, b = 2, c = 4))
                    level <- jsdm_level(letters[1:3], distances = apart, covariance = "matern32")
                    jsdm_model(cbind(a = c(0, 1, 1)), ~1, levels = list(site = level))
                  })
    )
  }
  plain <- closed(study_case())
  plain$uses <- c(plain$uses, function(x) abundance(x, region = corner),
                  function(x) check_fit(x, replicates = 100))
  plain$fit <- function(model) {
    short(model, chains = 1, draws = 4, warmup = 10, sampler = "nuts")
    short(model, chains = 1, draws = 4, sampler = "auto")
    short(model, chains = 1, draws = 4, warmup = 20, sampler = "independence")
  }
  truth <- log(c(D = 25, lambda0 = 0.5, sigma = 15, NT = 0.2))
  single <- replace(plain, "model", list(withr::with_seed(1, {
    trapping_model(trapping_design(side = 3, occasions = 3), truth)
  })))
  study <- three_detector_study("proximity")
  effects <- closed(list(data = study$survey, mesh = study$mesh, formulas = g0 ~ (1 | animal),
                         field = "exponential",
                         fixed = list(g0 = 0.3, sigma = 30, sd.g0 = 0.3, sd.field = 0.3)))
  effects$uses <- c(effects$uses, function(x) predict(x, type = "space_use"))
  calls <- data.frame(call = c(1, 1, 2), detector = 1:3, signal = c(60, 55, 52))
  calls <- scr_data(calls, study$detectors, "signal", threshold = 50, crs = NA)
  signals <- closed(list(data = calls, mesh = study$mesh, fixed = list(beta0 = 70, sdS = 4)))
  list(
    effects = effects, signals = signals,
    plain = plain, traps = closed(study_case(detector = "multi", hcov = "sex")),
    paths = closed(do.call(study_case, study_kinds$paths)),
    paths_fixed = list(model = NULL, fit = function(model) {
      list(model = case_model(study_case(distance = "least-cost")))
    }),
    capped = closed(study_case(detector = "capped", closing_times = FALSE)), single = single,
    marks = replace(closed(study_case()), "model", list(collared_scr_model())),
    open = open(), moving = open(movement = "BVN"),
    full = joint("full"), nngp = joint("nngp", neighbours = 3), gpp = joint("gpp", knots = 4),
    terms = list(
      model = jsdm_model(
        example$counts[rows, 1:3], ~ s(climate, k = 4),
        cbind(example$data[rows, ], year = rows %% 2), "poisson", axis_formula = ~ x + y, axes = 1,
        select = ~.,
        levels = list(jsdm_level("site", c("x", "y"), 1, time = "year"),
                      row = jsdm_level(common = TRUE))
      ),
      fit = joint("full")$fit, uses = list(function(x) predict(x, cbind(away, year = 2)))
    ),
    series = list(
      model = tally_model(), fit = function(model) short(model, chains = 1, draws = 8, warmup = 20),
      uses = list(function(x) log_likelihood(x$model, coef(x), particles = 20, seed = 1), predict)
    ),
    integrated = list(
      model = tally_model(priors = list(phi ~ dbeta(2, 2), arrivals[year] ~ dlnorm(phi, 0.1)),
                          auxiliary = quote(3 ~ dbinom(5, phi))),
      fit = function(model) short(model, chains = 1, draws = 4, warmup = 0),
      uses = list(function(x) predict(x, ahead = 1))
    ),
    seals = list(model = grey_seal_model(case_study_data("seal")), fit = function(model) {
      list(model = model)
    }, uses = list(function(x) log_likelihood(x$model, seal_point, particles = 8, seed = 1)))
  )
}

entry_points <- ls(asNamespace("gannet"), pattern = "^cpp_")

# The arguments of the first call of each entry point in `code`. What they point to is kept alive.
recorded_calls <- function(code) {
  namespace <- asNamespace("gannet")
  originals <- mget(entry_points, namespace)
  swap <- function(name, value) utils::assignInNamespace(name, value, namespace)
  on.exit(Map(swap, entry_points, originals))
  calls <- list()
  Map(function(name, original) {
    swap(name, function(...) {
      calls[[name]] <<- calls[[name]] %||% list(...)
      if (!grepl("^cpp_(jsdm|chains|closing)_release", name)) original(...)
    })
  }, entry_points, originals)
  force(code)
  calls
}

fuzz_cases <- suppressMessages(suppressWarnings(lapply(fuzz_uses(), function(case) {
  case$calls <- recorded_calls({
    case$fitted <- case$fit(case$model)
    lapply(case$uses, function(use) use(case$fitted))
    gannet_backends()
    note_earlier_fork()
  })
  case
})))

saved_runs <- vapply(setdiff(names(run_cases), c("open", "joint, with a pilot")), function(case) {
  path <- withr::local_tempfile(.local_envir = teardown_env())
  run_case(case, chains = 1, draws = 4, checkpoint = path)
  path
}, "")

test_that("a checkpoint with any change to its bytes is refused", {
  path <- withr::local_tempfile()
  expect_survives("checkpoint files", 100, function() {
    case <- one_of(names(saved_runs))
    bytes <- file_bytes(saved_runs[[case]])
    header <- seq_len(header_bytes)
    changed <- switch(sample.int(3, 1, prob = c(1, 5, 5)), bytes, damaged_bytes(bytes),
                      c(damaged_bytes(bytes[header]), bytes[-header]))
    writeBin(changed, path)
    list(label = case, is_intact = identical(changed, bytes))
  }, function(input) {
    read_checkpoint(path)
    stopifnot(input$is_intact)
  })
})

test_that("a checkpoint that was edited and sealed again resumes or gives an error", {
  path <- withr::local_tempfile()
  saved <- lapply(saved_runs, read_checkpoint)
  expect_survives("checkpoint contents", 40, function() {
    case <- one_of(names(saved))
    c(damaged_object(saved[[case]], case), case = case)
  }, function(input) {
    write_checkpoint(input$value, path)
    run_case(input$case, chains = 1, draws = 6, checkpoint = path)
  }, strict = FALSE)
})

test_that("every entry point survives damaged arguments", {
  calls <- do.call(c, unname(lapply(fuzz_cases, `[[`, "calls")))
  cases <- rep(names(fuzz_cases), lengths(lapply(fuzz_cases, `[[`, "calls")))
  for (case in c("closed, by NUTS", "closed, by independence", "joint")) {
    path <- withr::local_tempfile()
    file.copy(saved_runs[[case]], path)
    resumed <- recorded_calls(run_case(case, chains = 1, draws = 6, checkpoint = path))
    calls <- c(calls, resumed)
    cases <- c(cases, rep(case, length(resumed)))
  }
  expect_setequal(names(calls), entry_points)
  paths <- lapply(calls, part_paths)
  expect_survives("entry points", 500, function() {
    i <- sample.int(length(calls), 1, prob = pmin(lengths(paths), 100))
    c(damaged_object(calls[[i]], paste(cases[i], names(calls)[i]), paths[[i]]),
      entry = names(calls)[i])
  }, function(input) do.call(input$entry, input$value, quote = TRUE), strict = FALSE)
})

test_that("edited models and fits give a result or an error", {
  paths <- lapply(fuzz_cases, function(case) part_paths(case$fitted))
  expect_survives("models and fits", 40, function() {
    name <- one_of(names(fuzz_cases))
    case <- fuzz_cases[[name]]
    c(damaged_object(case$fitted, name, paths[[name]]),
      use = one_of(c(case$uses, function(x) case$fit(x$model))))
  }, function(input) input$use(input$value), strict = FALSE)
})
