#' Fit a joint species distribution model
#'
#' Draws from the posterior by Gibbs sampling, with over-relaxation, parameter expansion and
#' generalised Gibbs steps that help the chains mix.
#'
#' A level whose number of factors is not fixed gets it from a short pilot run at its `max_factors`.
#' A factor is kept if some species' mean squared loading on it is above 0.001 (for a normal
#' species, 0.001 of its residual variance). All chains then share that number.
#'
#' The fit warns if an R-hat is above 1.05 or an effective size is below 100, and
#' [check_fit()][check_fit.gannet_jsdm_fit] is stricter. Both read only quantities that the model
#' identifies: `beta`, `gamma`, `rho`, the variances and sizes, and each level's mean range and up
#' to 200 entries of its omega.
#'
#' With many rows and several factors of like strength, the posterior can have several modes. Chains
#' then disagree however long they run, and `plot(fit, "trace")` shows them at different heights.
#' Try another number of factors, or report the chains apart.
#'
#' With `target_ess`, a run that falls short becomes more warm-up, and the chains go on with the
#' larger `thin` that it suggests. So memory does not grow. This repeats until every effective size
#' reaches the target and every R-hat is at most 1.01, or `max_sweeps` is spent.
#'
#' Memory is estimated before the start, and a run that would pass the option `gannet.memory_limit`
#' is refused. The progress bar forecasts the time left. If a step fails numerically, the draws made
#' so far are returned with a warning. An interrupt (Escape, or Ctrl-C) stops a fit cleanly.
#' See [gannet_checkpoints] for long runs, and [gannet_workers] for running chains on many machines.
#'
#' @param object A model, from [jsdm_model()] or [as_jsdm_model()].
#' @param method `"posterior"`, the only method for this model.
#' @param warmup The sweeps that each chain discards first: 1,000 by default, and at least 100.
#' @param thin Keep one sweep in this many. An even number mixes best. By default it is 10 for up to
#'   50,000 cells of `y` and otherwise 4, and twice that if there are counts, which mix more slowly.
#' @inheritParams fit.gannet_scr_model
#' @param target_ess The least bulk and tail effective size to run until. It may be up to half of
#'   `chains * draws`.
#' @param max_sweeps With `target_ess`, the most sweeps that a chain may make in all.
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
  if (is.null(target_ess) && !missing(max_sweeps)) {
    abort_input(c("{.arg max_sweeps} is used only with {.arg target_ess}.",
                  i = "Otherwise {.arg warmup}, {.arg draws} and {.arg thin} set the length."))
  }
  has_counts <- any(jsdm_property(object$family, "is_count"))
  usual_thin <- (if (length(object$y) <= 5e4) 10 else 4) * (1 + has_counts)
  settings <- new_sampling(
    chains, draws, if_given(warmup) %||% 1000, if_given(thin) %||% usual_thin,
    list(target_ess = target_ess, max_sweeps = max_sweeps, score_draws = score_draws),
    list(draws = 1e6, warmup = c(100, 1e8), iterations = 1e9), call
  )
  check_jsdm_settings(settings, call)
  backend <- choose_backend(backend, if_given(threads), work = jsdm_fit_work(object))
  run <- new_run(object, backend, if_given(seed), checkpoint, checkpoint_every, progress, call)
  result <- metered_fit(run, function(run) run_jsdm(run, settings))
  warn_of_problems(jsdm_problems(result))
  result
}

check_jsdm_settings <- function(settings, call) {
  check_whole(settings$score_draws %||% 1, 1, 1e9, "score_draws", call)
  if (is.null(settings$target_ess)) {
    return(invisible())
  }
  check_positive(settings$target_ess, "target_ess", call)
  check_whole(settings$max_sweeps, jsdm_sweeps(settings), 1e9, "max_sweeps", call)
  needed <- max(ceiling(2 * settings$target_ess / settings$chains), 50)
  if (settings$draws < needed) {
    abort_plain("`draws` is too few to reach `target_ess`.",
                i = sprintf("Give `draws = %.0f` or more.", needed), call = call)
  }
}

# A fit, without warnings.
run_jsdm <- function(run, settings) {
  fixed <- settings[c("chains", "warmup", "thin", "score_draws")]
  with_journal(run, fixed, settings$draws, function(run) {
    specification <- jsdm_specification(run$model)
    run$model$levels <- jsdm_choose_factors(run$model, specification, settings, run)
    specification$levels <- unname(lapply(run$model$levels, level_specification))
    check_jsdm_memory(specification, settings, run)
    new_fit(run, "posterior", sample_jsdm(run$model, specification, settings, run))
  })
}

# The levels, each with its `factors`. Those that the pilot settled also say how many `mattered`.
jsdm_choose_factors <- function(model, specification, settings, run) {
  open <- vapply(model$levels, function(level) {
    is.null(level$factors) && level$min_factors < level$max_factors
  }, NA)
  levels <- lapply(model$levels, function(level) {
    replace(level, "factors", level$factors %||% level$max_factors)
  })
  if (!any(open)) {
    return(levels)
  }
  # A run that cannot fit even with the fewest factors is refused before the pilot.
  specification$levels <- unname(Map(function(level, open) {
    level_specification(if (open) replace(level, "factors", level$min_factors) else level)
  }, levels, open))
  check_jsdm_memory(specification, settings, replace(run, "progress", FALSE))
  specification$levels <- unname(lapply(levels, level_specification))
  mattered <- remembered(run, "factors", pilot_factors(model, specification, run))
  run$journal$records$pilot <- run$journal$latest <- NULL
  for (i in which(open)) {
    levels[[i]]$mattered <- mattered[i]
    levels[[i]]$factors <- max(mattered[i], levels[[i]]$min_factors)
  }
  levels
}

# The number of each level's factors that matter in a short run.
pilot_factors <- function(model, specification, run) {
  settings <- list(chains = 1, draws = 50, warmup = 300, thin = 4, score_draws = 1)
  check_jsdm_memory(specification, settings, replace(run, "progress", FALSE))
  record <- run_chains(run, jsdm_sampler("pilot", model, specification, settings, run), 1,
                       jsdm_sweeps(settings), "Choosing the number of factors", together = TRUE)
  if (!is.null(record$failure)) {
    record$pieces <- list()
  }
  at <- iterations_of_draws(record, settings$draws, jsdm_remedy, run$call)
  mean_of <- function(name, power) colMeans(gather_table(record, name, at)^power)
  scale <- ifelse(jsdm_property(model$family, "is_continuous"), mean_of("variance", 1), 1)
  vapply(seq_along(model$levels), function(i) {
    squares <- matrix(mean_of(paste0("lambda", i), 2), ncol = length(scale))
    sum(colSums(t(squares) / scale > 1e-3) > 0)
  }, 0L)
}

# The numbers that one draw holds: those of each parameter, and each level's scores.
jsdm_stored_sizes <- function(specification) {
  species <- ncol(specification$y)
  p <- ncol(specification$x)
  factors <- vapply(specification$levels, `[[`, 0, "factors")
  units <- vapply(specification$levels, function(level) max(level$index), 0)
  list(parameters = p * (species + p + ncol(specification$traits)) + 2 * species + 1 +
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
  # Draws are made in pieces and then joined. A run towards a target also holds the last round's.
  copies <- settings$chains * if (is.null(settings$target_ess)) 2 else 3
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
