# Whether chains have converged. A problem is a finding and its remedy, named by its check.

# A fit warns beyond the first limits, and check_fit() holds it to the second.
warning_limits <- c(rhat = 1.05, size = 100)
checking_limits <- c(rhat = 1.01, size = 400)

# R-hat and effective sizes for an array whose first dimension holds the chains in turn.
convergence_of <- function(draws, chains, threads) {
  length <- NROW(draws) / chains
  size <- 2 * chains * (length %/% 2)
  ranks <- 1 + seq(0, length.out = max(2 * size - 1, 0)) / 2
  scores <- stats::qnorm((ranks - 3 / 8) / (size + 1 / 4))
  values <- call_core(cpp_convergence(draws, length, chains, scores, threads))
  values[is.nan(values)] <- NA
  list(rhat = values[, 1], ess_bulk = values[, 2], ess_tail = values[, 3])
}

# A fit's `diagnostics`. Only the variables that are `judged` can fail it.
diagnostics_table <- function(draws, variables, chains, threads, judged = TRUE) {
  new_frame(c(list(variable = variables), convergence_of(draws, chains, threads),
              list(judged = rep_len(judged, length(variables)))))
}

# The diagnostics that are judged. One that could not be computed counts as the worst, unless the
# variable has so few values that it lacks only a tail.
judged_diagnostics <- function(fit) {
  table <- fit$diagnostics[fit$diagnostics$judged, ]
  size <- pmin(table$ess_bulk, table$ess_tail, na.rm = TRUE)
  list(variable = table$variable, size = replace(size, is.na(size), 0),
       rhat = ifelse(is.na(table$rhat), ifelse(is.na(table$ess_bulk), Inf, 1), table$rhat))
}

worst_diagnostics <- function(fit) {
  table <- judged_diagnostics(fit)
  list(rhat = max(table$rhat), size = min(table$size))
}

convergence_line <- function(fit) {
  worst <- worst_diagnostics(fit)
  sprintf("Largest R-hat %.3f; least effective size %s.", worst$rhat, with_commas(worst$size))
}

# `longer` says how to run this sampler for longer, and `if_high` what to do if that fails.
convergence_problems <- function(fit, limits, longer,
                                 if_high = "the posterior may have several modes") {
  table <- judged_diagnostics(fit)
  culprits <- function(worst, wrong) {
    others <- sprintf(", and %s of the %s other quantities also fall short",
                      with_commas(sum(wrong) - 1), with_commas(length(wrong) - 1))
    paste0(table$variable[worst], if (sum(wrong) > 1) others)
  }
  high <- table$rhat > limits[["rhat"]]
  few <- table$size < limits[["size"]]
  list(
    "R-hat" = if (any(high)) c(
      sprintf("The chains have not converged: R-hat is %.3f for %s.", max(table$rhat),
              culprits(which.max(table$rhat), high)),
      sprintf("%s If it stays high, %s.", longer, if_high)
    ),
    "effective size" = if (any(few)) c(
      sprintf("The effective sample size is only %.0f for %s.", floor(min(table$size)),
              culprits(which.min(table$size), few)), longer
    )
  )
}

# NULL unless a failure cut the fit short.
failure_problem <- function(fit, remedy) {
  if (!is.null(fit$failure)) {
    c(sprintf("The sampler failed, and the %s of each chain before that are kept. %s",
              counted(chain_shape(fit)[["draws"]], "draw"), fit$failure), remedy)
  }
}

# NULL unless one of an independence sampler's proposals outweighed the rest by over `most`.
weight_problem <- function(fit, most, remedy) {
  weight <- fit$sampler$largest_weight
  if (isTRUE(weight > most)) {
    c(sprintf("One proposal had %.0f times the mean weight, so a tail may be missed.", weight),
      remedy)
  }
}

found_problems <- function(...) {
  problems <- c(...)
  problems[lengths(problems) > 0]
}

warn_of_problems <- function(problems) {
  for (problem in problems) {
    warn_plain(problem[1], i = problem[2], kind = "fit")
  }
}

# The end of a printed fit.
verdict_lines <- function(lines, problems) {
  strwrap(c(lines, vapply(problems, function(p) paste("!", p[1], p[2]), "")), exdent = 2)
}

as_weights <- function(log_weights) {
  weights <- exp(log_weights - max(log_weights))
  weights / sum(weights)
}

# The share of the sample that its weights leave it worth.
weight_efficiency <- function(log_weights) {
  if (all(log_weights == -Inf)) 0 else 1 / sum(as_weights(log_weights)^2) / length(log_weights)
}

# As a multiple of the mean. It is about the longest stay at one point that can be expected.
largest_weight <- function(log_weights) {
  if (all(log_weights == -Inf)) 0 else max(as_weights(log_weights)) * length(log_weights)
}
