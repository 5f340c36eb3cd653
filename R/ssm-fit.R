#' Fit a state-space model
#'
#' Draws parameters and states from their joint posterior by particle MCMC, which is exact for any
#' number of particles. It tunes itself in three stages.
#'
#' 1. It explores the posterior of a Gaussian approximation, which it derives from the statements.
#' 2. At points from there, the guided and bootstrap filters race with ever more particles, until
#'    the variance of one's log-likelihood is under 0.5. The guide is also dropped if the bootstrap
#'    filter finds clearly more likelihood. See [log_likelihood()][log_likelihood.gannet_ssm_model].
#' 3. It fits a heavy-tailed mixture to the posterior, for independence Metropolis. The
#'    approximation picks each proposal from 24 candidates, and the acceptance step corrects for
#'    that exactly.
#'
#' With `sampler = "auto"`, it changes to an adaptive random walk if there is no approximation, if
#' the proposals are less efficient than a random walk would be, or if an effective size is under a
#' fortieth of the draws.
#'
#' An interrupt (Escape, or Ctrl-C) stops a fit cleanly, and keeps the draws so far. See
#' [gannet_checkpoints] for long runs, and [gannet_workers] for running chains on many machines.
#'
#' @param object A model, from [ssm_model()] or [grey_seal_model()].
#' @param method Only `"posterior"`.
#' @inheritParams fit.gannet_scr_model
#' @param warmup The iterations that each chain adapts for and then discards. By default 200 for
#'   independence Metropolis, which takes at least 600 over all chains, and 1,000 for the random
#'   walk.
#' @param thin Keep one iteration in this many. For independence Metropolis the default is 1, or up
#'   to 20 if its proposals are under 30% efficient. For the random walk it is twice the number of
#'   parameters, and at least 5.
#' @param sampler `"auto"`, `"independence"` or `"random_walk"`.
#' @param filter `"auto"`, `"guided"` or `"bootstrap"`.
#' @param particles The number of particles in each filter. By default it is tuned, up to 16,384, or
#'   fewer for a long series.
#' @param blocks `"separate"` for a filter in each block, `"joint"` for all in one particle, or
#'   `"auto"`, which tries both if observations couple the blocks.
#' @return A [fit][gannet-package], of class `gannet_ssm_fit`. See [summary.gannet_ssm_fit()],
#'   [predict.gannet_ssm_fit()], [plot.gannet_ssm_fit()] and [check_fit.gannet_ssm_fit()].
#'
#'   [as_draws()][as_draws.gannet_fit] gives the parameters, and the states and derived quantities
#'   of the same draws. Those are named as `n[2005]`, or with blocks as `n[north,2005]`.
#' @eval ssm_example("posterior")
#' @export
fit.gannet_ssm_model <- function(object, method = "posterior", chains = 4, draws = 1000, warmup,
                                 thin, backend = "auto", threads, seed, checkpoint = NULL,
                                 checkpoint_every = 60, ..., sampler = "auto", filter = "auto",
                                 particles = NULL, blocks = "auto", progress = TRUE) {
  call <- rlang::current_env()
  aliases <- c(fit_aliases[fit_aliases != "target_acceptance"], Np = "particles", Nmcmc = "draws")
  object <- model_to_fit(..., .object = object, .aliases = aliases)
  check_is_ssm_model(object)
  if (identical(method, "ml")) {
    abort_input(c("A state-space model has no maximum-likelihood fit, as its likelihood is noisy.",
                  i = "Give {.code method = \"posterior\"}, which is the default."))
  }
  check_choice(method, "posterior")
  check_choice(filter, c("auto", "guided", "bootstrap"))
  sampling <- new_sampling(chains, draws, if_given(warmup), if_given(thin), list(sampler = sampler),
                           list(draws = 1e8, warmup = c(0, 1e5), iterations = 1e8), call)
  check_choice(sampling$sampler, c("auto", "independence", "random_walk"), "sampler", call)
  size <- length(object$priors)
  if (size > 200) {
    abort_plain(sprintf("The model has %d parameters, and the limit is 200.", size),
                i = "Share some between blocks, or draw them in `initial` as states.", call = call)
  }
  width <- size + (length(ssm_extents(object)) + 1) * length(object$columns[[1]])
  check_memory(40 * sampling$chains * sampling$draws * width, "Keeping these draws",
               "Lower `draws`, and raise `thin` instead.", call)
  check_memory(3000 * sampling$chains * (sampling$warmup %||% 0) * (size + 5) / 3,
               "The warm-up", "Lower `warmup`.", call)
  particles <- if (!is.null(particles)) check_whole(particles, 1, 1e9)
  work <- ssm_work(object, 100, particles %||% 64, calls = 80) # tuning mostly chooses few particles
  backend <- choose_backend(backend, if_given(threads), work = work)
  run <- c(new_run(object, backend, if_given(seed), checkpoint, checkpoint_every, progress, call),
           list(guides = if (filter == "auto") c(TRUE, FALSE) else filter == "guided",
                layouts = ssm_layouts(object, blocks, call), particles = particles))
  settings <- c(sampling[names(sampling) != "draws"],
                list(filter = filter, particles = particles, blocks = blocks))
  result <- metered_fit(run, function(run) {
    run$specifications <- ssm_specifications(object, run$layouts)
    with_journal(run, settings, draws, function(run) {
      new_ssm_fit(run, sample_ssm(run, sampling), sampling)
    })
  })
  warn_of_problems(ssm_problems(result))
  result
}

# The example of the help pages, which ends with `...`.
ssm_example <- function(...) {
  c("@examples", "counts <- data.frame(year = 2001:2012, # invented",
    "                     count = c(118, 151, 170, 228, NA, 301, 322, 371, 360, 402, 385, 410))",
    "model <- ssm_model(counts, time = \"year\",", "  initial = quote(n ~ dpois(100)),",
    "  process = quote(n ~ dpois(n * exp(r * (1 - n / K)))),",
    "  observe = quote(count ~ dnorm(n, tau)),",
    "  priors = list(r ~ dlnorm(-1, 0.5), K ~ dlnorm(6, 1), tau ~ dgamma(4, 0.3))", ")",
    "posterior <- fit(model, draws = 250, seed = 1)", ...)
}

new_ssm_fit <- function(run, result, sampling) {
  model <- run$model
  kept <- result$kept
  if (anyNA(kept[, 1])) {
    abort_plain("A chain found no parameters at which a particle explains the data.",
                i = "Raise `particles` and `warmup`, or give narrower priors.", call = run$call)
  }
  filter <- result$filter
  size <- length(model$priors)
  times <- length(model$times)
  cells <- times * if (filter$joint) 1 else length(model$blocks)
  points <- matrix(kept[, seq_len(size)], ncol = size, dimnames = list(NULL, names(model$priors)))
  # A block's paths are its states and then any accumulators, each over all times.
  block_width <- (ncol(kept) - size - cells) / length(model$blocks)
  columns <- size + cells + outer(block_width * (seq_along(model$blocks) - 1), seq_len(times), "+")
  states <- lapply(seq_along(model$program$states) - 1, function(state) {
    matrix(kept[, columns + state * times], ncol = times)
  })
  variables <- ssm_with_derived(model, points, stats::setNames(states, model$program$states))
  names <- c(colnames(points), unlist(lapply(names(variables), ssm_variable_names, model)))
  fit <- new_fit(run, "posterior", list(
    sampler = result$sampler,
    draws = array(c(points, unlist(variables, use.names = FALSE)),
                  c(nrow(kept) / sampling$chains, sampling$chains, length(names)),
                  list(NULL, NULL, names)),
    filter = c(filter[c("guided", "joint", "particles", "variance")], list(
      effective_size = matrix(colMeans(kept[, size + seq_len(cells), drop = FALSE]), times)
    )),
    diagnostics = diagnostics_table(points, colnames(points), sampling$chains, run$backend$threads)
  ))
  fit$failure <- result$failure
  fit
}

# In the order of the variable's values: by time, and within that by block.
ssm_variable_names <- function(name, model, extent = ssm_extents(model)[[name]]) {
  index <- list(if (extent[["block"]] && !is.null(model$arguments$block)) model$blocks,
                if (extent[["time"]]) shown_time(model$times))
  index <- expand.grid(index[lengths(index) > 0], stringsAsFactors = FALSE)
  if (ncol(index) == 0) name else sprintf("%s[%s]", name, do.call(paste, c(index, sep = ",")))
}
