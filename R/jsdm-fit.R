#' Fit a joint species distribution model
#'
#' Draws from the posterior by Gibbs and Hamiltonian steps, which `vignette("methods")` describes.
#' Unless `warmup` or `thin` is given, the chains run until they have converged.
#'
#' @section The length of a run:
#' A run goes in rounds. The first has 300 sweeps of warm-up. If it falls short the chains go on,
#' and are thinned further, so each round keeps the same number of `draws` and memory does not grow.
#'
#' | The run | R-hat | Effective size |
#' |---|---|---|
#' | Stops, as [check_fit()][check_fit.gannet_jsdm_fit] would pass it | 1.01 | 400 |
#' | Stops, if those would take over some seconds | 1.016 | 250 |
#' | Warns, once its budget is spent | 1.02 | 200 |
#'
#' The last two rows are for `beta` and omega. For the other quantities they are 1.05 and 100, as
#' they are for all if `warmup` or `thin` is given. With few `draws` the run asks for less. With
#' `target_ess` it goes on until every effective size reaches that, and every R-hat is at most 1.01.
#'
#' The budget is about 7 minutes of a core for each chain, and from 5,000 to 500,000 sweeps. It is
#' worked out from the model's size, so a slow machine gives the same draws. The progress bar
#' forecasts the round, and how long the rest of the budget would take. A warning names the
#' quantities and species that fall short, and the `max_sweeps` to try.
#'
#' Only what the model identifies is judged: `beta`, `gamma`, `rho`, the variances and sizes, any
#' thresholds and coefficients of detection, the range of each spatial factor that adds variance,
#' and each omega's diagonal and up to 171 more of its entries.
#'
#' @section The number of factors:
#' A level whose number is not fixed gets it from a short pilot run at its `max_factors`, or at its
#' number of units if that is less. The pilot has a seed of its own, so every `seed` fits the same
#' model. Of exchangeable factors, it drops the weakest while together they hold under 4% of the
#' average species' variance, and none holds a quarter of any species'. Of ordered ones, it keeps
#' those on which some species' mean squared loading is above 0.001, or for a normal species 0.001
#' of its residual variance. The pilot holds down the precision of shares, so that no factor is kept
#' only to reproduce one species.
#'
#' @section Memory and failures:
#' Memory is estimated before the start, and a run that would pass the option `gannet.memory_limit`
#' is refused. The progress bar forecasts the time left. If a step fails numerically, the draws made
#' so far are returned with a warning. An interrupt (Escape, or Ctrl-C) stops a fit cleanly.
#' See [gannet_checkpoints] for long runs, and [gannet_workers] for running chains on many machines.
#'
#' @param object A model, from [jsdm_model()] or [as_jsdm_model()].
#' @param method `"posterior"`, the only method for this model.
#' @param warmup The sweeps that each chain discards first, at least 100. If only `thin` is given,
#'   it is 1,000.
#' @param thin Keep one sweep in this many. An even number mixes best. If only `warmup` is given, it
#'   is 10 for up to 50,000 cells of `y` and otherwise 4, and twice that if there are counts.
#' @inheritParams fit.gannet_scr_model
#' @param target_ess The least bulk and tail effective size to run until. It may be up to half of
#'   `chains * draws`.
#' @param max_sweeps The most sweeps that a chain may make to converge, in place of the budget.
#' @param score_draws The number of draws that keep the units' factor scores, which predictions,
#'   simulations and ordinations use. By default 1,000, or as many as fit in 128 MB.
#' @return A [fit][gannet-package], of class `gannet_jsdm_fit`. Its `settings` hold the `chains`,
#'   `draws`, `warmup` and `thin` that were used. See [summary.gannet_jsdm_fit()], [niches()],
#'   [associations()], [variance_shares()], [ordination()] and [as_draws.gannet_jsdm_fit()].
#' @examples
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' present <- survey[startsWith(names(survey), "sp")] > 0
#' model <- jsdm_model(present, ~ climate + habitat, survey, levels = list(jsdm_level("site")))
#' fit(model, chains = 2, draws = 250, warmup = 200, thin = 4, seed = 1)
#' @export
fit.gannet_jsdm_model <- function(object, method = "posterior", chains = 4, draws = 1000, warmup,
                                  thin, backend = "auto", threads, seed, checkpoint = NULL,
                                  checkpoint_every = 60, ..., target_ess = NULL, max_sweeps = 1e5,
                                  score_draws = NULL, progress = TRUE) {
  call <- rlang::current_env()
  aliases <- c(fit_aliases, nChains = "chains", transient = "warmup", nParallel = "threads")
  object <- model_to_fit(..., .object = object, .aliases = aliases)
  check_is_jsdm_model(object)
  check_choice(method, "posterior")
  own <- list(target_ess = target_ess, score_draws = score_draws,
              max_sweeps = if (!missing(max_sweeps) || !is.null(target_ess)) max_sweeps)
  settings <- jsdm_settings(object, chains, draws, if_given(warmup), if_given(thin), own, call)
  backend <- choose_backend(backend, if_given(threads), work = jsdm_fit_work(object, chains))
  run <- new_run(object, backend, if_given(seed), checkpoint, checkpoint_every, progress, call)
  result <- metered_fit(run, function(run) run_jsdm(run, settings))
  warn_of_problems(c(jsdm_problems(result), jsdm_convention_problems(result)))
  result
}

# If `warmup` and `thin` are both left out, they stay NULL until the run chooses them.
jsdm_settings <- function(model, chains, draws, warmup, thin, own, call) {
  is_fixed <- !is.null(warmup %||% thin)
  own$until_converged <- !is_fixed || !is.null(own$target_ess)
  if (!own$until_converged && !is.null(own$max_sweeps)) {
    abort_input(c("With {.arg warmup} or {.arg thin}, {.arg max_sweeps} needs {.arg target_ess}.",
                  i = "Leave both out to run until the chains converge."), call = call)
  }
  if (is_fixed) {
    has_counts <- any(jsdm_property(model$family, "is_count") |
                        jsdm_property(model$family, "is_stepped"))
    warmup <- warmup %||% 1000
    thin <- thin %||% ((if (length(model$y) <= 5e4) 10 else 4) * (1 + has_counts))
  }
  settings <- new_sampling(chains, draws, warmup, thin, own,
                           list(draws = 1e6, warmup = c(100, 1e8), iterations = 1e9), call)
  check_whole(own$score_draws %||% 1, 1, 1e9, "score_draws", call)
  check_whole(own$max_sweeps %||% 1e9, jsdm_sweeps(jsdm_first_round(settings, model)), 1e9,
              "max_sweeps", call)
  if (!is.null(own$target_ess)) {
    check_positive(own$target_ess, "target_ess", call)
    needed <- max(ceiling(2 * own$target_ess / chains), 50)
    if (draws < needed) {
      abort_plain("`draws` is too few to reach `target_ess`.",
                  i = sprintf("Give `draws = %.0f` or more.", needed), call = call)
    }
  }
  settings
}

# A fit, without warnings.
run_jsdm <- function(run, settings) {
  fixed <- settings[c("chains", "warmup", "thin", "score_draws")]
  with_journal(run, fixed, settings$draws, function(run) {
    settings[c("warmup", "thin")] <- run$journal$settings[c("warmup", "thin")]
    specification <- jsdm_specification(run$model)
    run$model$levels <- jsdm_choose_factors(run$model, specification, settings, run)
    specification$levels <- unname(lapply(run$model$levels, level_specification))
    check_jsdm_memory(specification, settings, run)
    settings <- jsdm_first_round(settings, run$model)
    new_fit(run, "posterior", sample_jsdm(run$model, specification, settings, run))
  }, inherited = c("warmup", "thin"))
}

# The numbers that one draw holds: those of each parameter, and each level's scores.
jsdm_stored_sizes <- function(specification) {
  species <- ncol(specification$y)
  p <- max(ncol(specification$x), length(specification[["axes"]]$places))
  factors <- vapply(specification$levels, `[[`, 0, "factors")
  units <- vapply(specification$levels, function(level) max(level$index), 0)
  further <- max(specification$classes, 2) + length(specification$visits$design[1, ])
  list(parameters = p * (species + p + ncol(specification$traits)) + (2 + further) * species + 1 +
         sum(factors) * (species + 1), scores = sum(factors * units))
}

# The draws of each chain that keep their scores: every 2^k-th, for ever smaller k. So a longer run
# wants none of the early scores that a shorter one let go.
jsdm_scored_draws <- function(specification, settings) {
  size <- 8 * jsdm_stored_sizes(specification)$scores
  wanted <- settings$score_draws %||% min(1000, 2^27 %/% max(size, 1))
  places <- 0
  while (length(places) < settings$draws) {
    places <- c(2 * places, 2 * places + 1)
  }
  places <- places[places < settings$draws]
  sort(utils::head(places, ceiling(wanted / settings$chains))) + 1
}

check_jsdm_memory <- function(specification, settings, run) {
  sizes <- jsdm_stored_sizes(specification)
  # Draws are made in pieces and then joined. A run in rounds also holds the last round's.
  copies <- settings$chains * if (isTRUE(settings$until_converged)) 3 else 2
  draws <- 8 * copies * sizes$parameters * settings$draws
  scores <- 8 * copies * sizes$scores * length(jsdm_scored_draws(specification, settings))
  working <- call_core(cpp_jsdm_bytes(specification, settings$chains), call = run$call)
  remedies <- c(
    "Most is for the draws. Lower `draws`, and raise `thin` instead.",
    "Most is for factor scores. Lower `score_draws`.",
    "Most is for the sampler. Use fewer chains or factors, or `method = \"nngp\"` for a level."
  )
  bytes <- c(draws, scores, working)
  check_memory(sum(bytes), "This fit", remedies[which.max(bytes)], run$call)
  if (run$progress && sum(bytes) > 2^29) {
    inform_plain(sprintf("This fit will take about %s MB of memory.",
                         with_commas(sum(bytes) / 2^20)))
  }
}
