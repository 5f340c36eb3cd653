made_up_fit <- function(..., size = 500) {
  structure(list(
    format_version = format_version, method = "posterior",
    usage = replace(no_usage, names(c(...)), c(...)),
    diagnostics = data.frame(variable = c("a", "b"), rhat = 1, ess_bulk = c(size, 4000),
                             ess_tail = 3000, judged = TRUE)
  ), class = c("gannet_posterior", "gannet_fit"))
}

# A made-up /sys and /proc, with one processor package and its memory.
write_counters <- function(root, package, memory, busy_ticks) {
  files <- list(
    "sys/class/powercap/intel-rapl:0/name" = "package-0",
    "sys/class/powercap/intel-rapl:0/max_energy_range_uj" = "262143328850",
    "sys/class/powercap/intel-rapl:0/energy_uj" = package,
    "sys/class/powercap/intel-rapl:0:0/name" = "dram",
    "sys/class/powercap/intel-rapl:0:0/max_energy_range_uj" = "65712999613",
    "sys/class/powercap/intel-rapl:0:0/energy_uj" = memory,
    "proc/stat" = sprintf("cpu  %d 0 0 %d 0 0 0 0 0 0", busy_ticks, 9 * busy_ticks)
  )
  for (name in names(files)) {
    dir.create(dirname(file.path(root, name)), FALSE, recursive = TRUE)
    writeLines(files[[name]], file.path(root, name))
  }
}

test_that("the estimate matches a worked example", {
  # Two hours on 8 cores, 16 GB and a card: 16 h x 12 W = 192 Wh, 32 GB h x 0.3725 W = 11.92 Wh and
  # 2 h x 200 W = 400 Wh. Their 603.92 Wh x 1.5 = 905.88 Wh, at 200 g a kWh, are 181.176 g.
  result <- footprint(
    made_up_fit(wall_seconds = 7200, cpu_seconds = 57600, peak_bytes = 16 * 2^30,
                unread_cpu_seconds = 57600, unread_byte_seconds = 16 * 2^30 * 7200,
                unread_gpu_seconds = 7200),
    grid_intensity = 200, overhead = 1.5, embodied = 10, water = 2, biodiversity = 3e-9
  )
  expect_equal(as.list(result)[-1], list(
    wall_seconds = 7200, cpu_seconds = 57600, peak_memory_mb = 16384, cpu_wh = 192,
    memory_wh = 11.92, gpu_wh = 400, cpu_basis = "estimated", memory_basis = "estimated",
    gpu_basis = "estimated", energy_wh = 905.88, carbon_g = 201.176, embodied_g = 20,
    water_l = 1.81176, species_years = 6.03528e-10, effective_draws = 500,
    joules_per_effective_draw = 6522.336
  ))
  expect_equal(result$species_years * 1e10, 6.03528)
  expect_output(print(result), "Processor \\(Wh\\) +192 \\(estimated\\)")
})

test_that("measured, estimated and unknown parts are told apart", {
  result <- footprint(
    read = made_up_fit(cpu_joules = 7200, memory_joules = 360, gpu_joules = 36000),
    mixed = made_up_fit(cpu_joules = 7200, unread_cpu_seconds = 300, unread_byte_seconds = NA)
  )
  expect_equal(result$fit, c("read", "mixed"))
  expect_equal(result$energy_wh, c(12.1, 3))
  expect_equal(result$cpu_basis, c("measured", "partly measured"))
  expect_equal(result$memory_basis, c("measured", "unknown"))
  expect_equal(result$gpu_basis, c("measured", "not used"))
  expect_equal(result$water_l, c(NA_real_, NA))
  expect_output(print(result[1:2]), "wall_seconds")
})

test_that("counters that wrap are read, and shared out by processor time", {
  skip_on_os(c("windows", "mac"))
  root <- withr::local_tempdir()
  write_counters(root, "262140328850", "1000000", 1000)
  meter <- start_meter(list(name = "cpu"), root = root)
  withr::defer(stop_meter(meter))
  write_counters(root, "37000000", "9000000", 1400)
  reading <- cpp_meter_read(meter$counters)
  expect_equal(reading[c("package_joules", "memory_joules", "busy_seconds")],
               list(package_joules = 40, memory_joules = 8, busy_seconds = 4))
  usage <- usage_of(reading, cpu_seconds = 1, on_gpu = FALSE)
  expect_equal(unname(usage[c("cpu_joules", "memory_joules", "unread_cpu_seconds")]), c(10, 2, 0))

  write_counters(root, "", "9000000", 1400)
  usage <- usage_of(cpp_meter_read(meter$counters), cpu_seconds = 1, on_gpu = FALSE)
  expect_equal(unname(usage[c("cpu_joules", "memory_joules", "unread_cpu_seconds")]), c(0, 2, 1))
})

test_that("workers and earlier runs add up, and a piece at home is not counted twice", {
  meter <- start_meter(list(name = "cpu"))
  expect_null(start_meter(list(name = "cpu"), piece = TRUE))
  other <- replace(no_usage, c("wall_seconds", "cpu_seconds", "peak_bytes"), c(1e6, 2e6, 1e15))
  add_worker_usage(meter, other)
  add_worker_usage(meter, other)
  add_earlier_usage(meter, other)
  expect_equal(unname(read_meter(meter)[1:3] / c(1e6, 1e6, 1e15)), c(1, 6, 1), tolerance = 1e-3)
  stop_meter(meter)
  piece <- start_meter(list(name = "cpu"), piece = TRUE)
  expect_true(is_usage(read_meter(piece)))
  stop_meter(piece)
})

test_that("peak memory is the run's own", {
  skip_on_os(c("windows", "mac", "solaris"))
  peak <- function(count) {
    gc()
    meter <- start_meter(list(name = "cpu"))
    on.exit(stop_meter(meter))
    held <- numeric(count)
    read_meter(meter)[["peak_bytes"]] + 0 * length(held)
  }
  expect_equal(peak(2.5e7) - peak(1), 2e8, tolerance = 0.1)
})

test_that("real fits are metered and compared", {
  survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
  model <- jsdm_model(survey[startsWith(names(survey), "sp")] > 0, ~climate, survey)
  joint <- fit(model, chains = 2, draws = 250, warmup = 200, seed = 1, progress = FALSE)
  survey <- read_scr(system.file("extdata", "simulated_captures.txt", package = "gannet"),
                     system.file("extdata", "simulated_detectors.txt", package = "gannet"),
                     detector = "proximity")
  model <- scr_model(survey, scr_mesh(survey, buffer = 3000, spacing = 400), detectfn = "HHN")
  closed <- fit(model, draws = 250, seed = 1, progress = FALSE)
  result <- footprint(joint, closed)
  expect_equal(result$fit, c("joint", "closed"))
  expect_true(all(result$cpu_seconds > 0 & result$energy_wh > 0))
  expect_equal(result$effective_draws[1], min(joint$diagnostics[c("ess_bulk", "ess_tail")]))
  expect_equal(footprint(list(joint = joint, closed = closed)), result)
  expect_equal(footprint(model_set(plain = model))$effective_draws, NA_real_)
  series <- suppressWarnings(fit_ssm(tally_model(), chains = 1, draws = 40, warmup = 20))
  expect_equal(footprint(series)$effective_draws,
               min(series$diagnostics[c("ess_bulk", "ess_tail")]))
  withr::local_pdf(NULL)
  expect_identical(plot(result), result)
})

test_that("bad arguments are named", {
  fit <- made_up_fit()
  expect_error(footprint(fit, grid_intesity = 3), "Did you mean `grid_intensity`")
  expect_error(footprint(fit, overhead = 0.5), "overhead", class = "gannet_error_input")
  expect_error(footprint(fit, other = data.frame()), "`other` must be a <gannet_fit>")
  expect_error(footprint(), "no fit")
  fit$usage <- NULL
  expect_error(footprint(fit), "holds no readings")
})
