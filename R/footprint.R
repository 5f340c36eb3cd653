#' The time, energy and carbon of fits
#'
#' Every fit is metered as it runs, with its workers and any runs that it resumed. This turns those
#' readings into energy and its effects, and says which parts were measured and which estimated.
#'
#' @section Energy:
#' | Part | Measured by | Otherwise estimated as |
#' |---|---|---|
#' | Processor | Linux's RAPL counters of the packages | CPU time x `core_watts` |
#' | Memory | RAPL's counters of DRAM | Peak memory x wall time x 0.3725 W/GB |
#' | GPU | The card's counter, through NVML | Wall time x `gpu_watts` |
#'
#' RAPL counts the whole machine, so a fit is charged its share of the time that the processors were
#' busy. Most systems let only an administrator read it (`energy_uj` under `/sys/class/powercap`),
#' and virtual machines seldom have it. A card's counter includes any other work on that card.
#' Screens, disks and power supplies are left out.
#'
#' The estimates follow Green Algorithms, whose calculator also gives the defaults for power and for
#' the grid. They are rough: its table of processors runs from 4 to 24 W a core. That method charges
#' the memory that a job reserves, and here it is the memory that was used.
#'
#' Peak memory is that of the largest process, with all else that R held. Outside Linux it is the
#' peak since R started, and on Windows it is `NA` and its energy is left out.
#'
#' @section Effects:
#' Carbon, water and biodiversity are always estimates: energy times a factor. Water has no default,
#' because it depends on the site's cooling and power stations. Nor has biodiversity: take a factor
#' from a method of life-cycle assessment, such as ReCiPe. A factor for carbon covers only the harm
#' of warming, and leaves out such paths as mining and land use.
#'
#' @param fit A fit of any family, or a list of fits such as a [model_set()].
#' @param ... More fits to compare. Their names label the rows. For `print()` and `plot()` it is not
#'   used.
#' @param grid_intensity Grams of CO2-equivalent for each kWh. The default is the world's mean
#'   in 2019. Countries differ from it tenfold and more, so give your own.
#' @param overhead The data centre's power usage effectiveness, which multiplies the energy: 1 for a
#'   personal computer. Green Algorithms takes 1.56 for an unknown centre.
#' @param embodied The fit's share of making the hardware, in grams of CO2-equivalent for each hour
#'   of wall time: the carbon of making the machines, times the part of them that the fit held, over
#'   their hours of service. By default it is left out.
#' @param core_watts,gpu_watts The rated power of one core and of one card, for the estimates.
#' @param water Litres for each kWh.
#' @param biodiversity Species-years lost for each kg of CO2-equivalent.
#' @param x A footprint.
#' @return A data frame with a row for each `fit`:
#' * `wall_seconds`, `cpu_seconds` and `peak_memory_mb`, which are measured. Time in which the
#'   machine slept does not count on Linux.
#' * `cpu_wh`, `memory_wh` and `gpu_wh`, in watt-hours. Their `cpu_basis`, `memory_basis` and
#'   `gpu_basis` are `"measured"`, `"estimated"`, `"partly measured"`, `"not used"` or `"unknown"`.
#' * `energy_wh`, their sum times `overhead`.
#' * `carbon_g`, which includes `embodied_g`; and `water_l` and `species_years`, which are `NA`
#'   without their factors.
#' * `effective_draws`, the least bulk or tail size that the fit's diagnostics judge, and
#'   `joules_per_effective_draw`. Both are `NA` for maximum likelihood.
#'
#' `plot()` draws the energy for each effective draw, or the whole energy if a fit has no draws.
#' @references
#' Lannelongue, Grealey and Inouye. Green Algorithms: quantifying the carbon footprint of
#' computation. *Advanced Science*. The defaults are in the data of its calculator,
#' <https://github.com/GreenAlgorithms/green-algorithms-tool>.
#' @examples
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' model <- jsdm_model(survey[startsWith(names(survey), "sp")] > 0, ~climate, survey)
#' short <- fit(model, chains = 2, draws = 250, warmup = 200, seed = 1)
#' footprint(short, grid_intensity = 230)
#' long <- fit(model, chains = 2, draws = 1000, warmup = 200, seed = 1)
#' plot(footprint(short, long))
#' @export
footprint <- function(fit, ..., grid_intensity = 475, overhead = 1, embodied = 0, core_watts = 12,
                      gpu_watts = 200, water = NULL, biodiversity = NULL) {
  call <- rlang::current_env()
  labels <- argument_labels(c(if (!missing(fit)) list(substitute(fit)), rlang::enexprs(...)))
  fits <- stats::setNames(c(if (!missing(fit)) list(fit), list(...)), labels)
  if (length(fits) == 1 && rlang::is_list(fits[[1]]) &&
        (!is.object(fits[[1]]) || inherits(fits[[1]], "gannet_model_set"))) {
    fits <- stats::setNames(unclass(fits[[1]]), argument_labels(fits[[1]]))
  }
  check_metered(fits, call)
  check_between(grid_intensity, 0, 5000)
  check_between(overhead, 1, 10)
  check_between(embodied, 0, 1e9)
  check_between(core_watts, 0, 1000)
  check_between(gpu_watts, 0, 10000)
  check_between(water %||% 0, 0, 1000, "water")
  check_between(biodiversity %||% 0, 0, 1, "biodiversity")
  factors <- list(grid_intensity = grid_intensity, overhead = overhead, embodied = embodied,
                  core_watts = core_watts, gpu_watts = gpu_watts, water = water %||% NA_real_,
                  biodiversity = biodiversity %||% NA_real_)
  rows <- stack_columns(unname(lapply(fits, footprint_row, factors)))
  structure(result_frame(c(list(fit = names(fits)), rows), "gannet_footprint"), factors = factors)
}

check_metered <- function(fits, call) {
  if (length(fits) == 0) {
    abort_plain("There is no fit.", i = "Give one or more results of `fit()`.", call = call)
  }
  for (label in names(fits)) {
    fit <- fits[[label]]
    meant <- if (!is.list(fit)) nearest_name(label, names(formals(footprint))[-(1:2)])
    if (!is.null(meant)) {
      abort_plain(sprintf("Argument `%s` is not used.", label),
                  i = sprintf("Did you mean `%s`?", meant), call = call)
    }
    if (is.numeric(fit)) {
      abort_plain("A number was given where a fit belongs.",
                  i = "Name its argument, as in `grid_intensity = 230`.", call = call)
    }
    check_object(fit, "gannet_fit", "fit", label, call)
    if (!is_usage(fit$usage)) {
      abort_plain(sprintf("`%s` holds no readings of its run.", label),
                  i = "Fit the model again.", call = call)
    }
  }
}

footprint_row <- function(fit, factors) {
  usage <- as.list(fit$usage)
  read <- c(usage$cpu_joules, usage$memory_joules, usage$gpu_joules)
  unread <- c(usage$unread_cpu_seconds, usage$unread_byte_seconds / 2^30, usage$unread_gpu_seconds)
  wh <- (read + unread * c(factors$core_watts, memory_watts_per_gb, factors$gpu_watts)) / 3600
  basis <- c("not used", "measured", "estimated", "partly measured")
  basis <- replace(basis[1 + (read > 0) + 2 * (unread > 0)], is.na(wh), "unknown")
  energy <- sum(wh, na.rm = TRUE) * factors$overhead
  embodied <- factors$embodied * usage$wall_seconds / 3600
  carbon <- energy / 1000 * factors$grid_intensity + embodied
  draws <- if (fit$method == "posterior") worst_diagnostics(fit)$size else NA_real_
  list(
    wall_seconds = usage$wall_seconds, cpu_seconds = usage$cpu_seconds,
    peak_memory_mb = usage$peak_bytes / 2^20, cpu_wh = wh[1], memory_wh = wh[2], gpu_wh = wh[3],
    cpu_basis = basis[1], memory_basis = basis[2], gpu_basis = basis[3], energy_wh = energy,
    carbon_g = carbon, embodied_g = embodied, water_l = energy / 1000 * factors$water,
    species_years = carbon / 1000 * factors$biodiversity, effective_draws = draws,
    joules_per_effective_draw = if (isTRUE(draws > 0)) 3600 * energy / draws else NA_real_
  )
}

memory_watts_per_gb <- 0.3725

#' @rdname footprint
#' @export
print.gannet_footprint <- function(x, ...) {
  factors <- attr(x, "factors")
  if (is.null(factors) || nrow(x) == 0 || !all(names(footprint_labels) %in% names(x))) {
    return(NextMethod())
  }
  shown <- lapply(names(footprint_labels), function(name) {
    basis <- x[[sub("_wh$", "_basis", name)]]
    values <- vapply(signif(x[[name]], 3), format, "", big.mark = ",", scientific = 3)
    if (is.character(basis)) sprintf("%s (%s)", values, basis) else values
  })
  table <- matrix(unlist(shown), ncol = nrow(x), byrow = TRUE,
                  dimnames = list(footprint_labels, x$fit))
  wanted <- vapply(x[names(footprint_labels)], function(values) any(values > 0, na.rm = TRUE), NA)
  print(table[wanted, , drop = FALSE], quote = FALSE, right = TRUE)
  estimated <- function(basis) any(basis %in% c("estimated", "partly measured"))
  assumed <- c(
    sprintf("%g W a core", factors$core_watts)[estimated(x$cpu_basis)],
    sprintf("%g W a GB", memory_watts_per_gb)[estimated(x$memory_basis)],
    sprintf("%g W a card", factors$gpu_watts)[estimated(x$gpu_basis)],
    sprintf("an overhead of %g", factors$overhead),
    sprintf("%g g CO2e a kWh", factors$grid_intensity),
    sprintf("%g g CO2e an hour for making the hardware", factors$embodied),
    sprintf("%g litres a kWh", factors$water)[!is.na(factors$water)],
    sprintf("%g species-years a kg CO2e", factors$biodiversity)[!is.na(factors$biodiversity)]
  )
  note <- "Times and peak memory are measured, and effects estimated. Assumed: %s."
  writeLines(c("", strwrap(sprintf(note, listed(assumed)))))
  invisible(x)
}

footprint_labels <- c(
  wall_seconds = "Wall time (s)", cpu_seconds = "CPU time (s)", peak_memory_mb = "Peak memory (MB)",
  cpu_wh = "Processor (Wh)", memory_wh = "Memory (Wh)", gpu_wh = "GPU (Wh)",
  energy_wh = "Energy in all (Wh)", carbon_g = "Carbon (g CO2e)", water_l = "Water (litres)",
  species_years = "Biodiversity (species-years)", effective_draws = "Effective draws",
  joules_per_effective_draw = "Joules per effective draw"
)

#' @rdname footprint
#' @export
plot.gannet_footprint <- function(x, ...) {
  check_dots_unused(...)
  check_result_columns(x, c("fit", "energy_wh", "joules_per_effective_draw", "cpu_basis"))
  by_draw <- !anyNA(x$joules_per_effective_draw)
  values <- if (by_draw) x$joules_per_effective_draw else x$energy_wh
  labels <- ifelse(nchar(x$fit) > 24, paste0(substr(x$fit, 1, 21), "..."), x$fit)
  size <- min(1, 25 / nrow(x))
  saved <- graphics::par(mar = c(4.1, label_margin(labels, size) + 0.5, 3.5, 2.1))
  on.exit(graphics::par(saved))
  rows <- rev(seq_len(nrow(x)))
  # There is room for three bars at least, so that one does not fill the plot.
  open_plot(list(x = range(pretty(c(0, values))), y = mean(rows) + c(-0.5, 0.5) * max(nrow(x), 3),
                 main = "Energy", xlab = if (by_draw) "joules per effective draw" else "watt-hours",
                 ylab = "", xaxs = "i", yaxt = "n", bty = "n"))
  graphics::rect(0, rows - 0.35, values, rows + 0.35, col = line_colours(1), border = NA)
  graphics::axis(2, rows, labels, las = 1, tick = FALSE, cex.axis = size, gap.axis = -1)
  graphics::mtext(paste("the processor's part is", listed(unique(x$cpu_basis))), line = 0.1,
                  cex = 0.85 * graphics::par("cex"))
  invisible(x)
}
