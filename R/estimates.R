# Tables of estimates. Every family has these columns, and the same rule for a posterior.

estimate_columns <- c("estimate", "se", "lower", "upper")

# The median, SD and equal-tailed interval of each row.
summarise_rows <- function(values, level) {
  size <- ncol(values)
  place <- 1 + (size - 1) * c(0.5, (1 - level) / 2, (1 + level) / 2)
  ranks <- unique(c(floor(place), ceiling(place)))
  across <- t(values)
  quantiles <- vapply(seq_len(nrow(values)), function(i) {
    if (anyNA(across[, i])) {
      return(rep(NA_real_, 3))
    }
    sorted <- sort.int(across[, i], partial = ranks)
    sorted[floor(place)] + (place %% 1) * (sorted[ceiling(place)] - sorted[floor(place)])
  }, numeric(3))
  list(estimate = quantiles[1, ], se = sqrt(rowSums((values - rowMeans(values))^2) / (size - 1)),
       lower = quantiles[2, ], upper = quantiles[3, ])
}

# A row for each `term`, with its convergence. `variables` are their names in the diagnostics.
posterior_table <- function(fit, terms, estimates, variables = terms) {
  found <- fit$diagnostics[match(variables, fit$diagnostics$variable), ]
  new_frame(c(list(term = terms), lapply(estimates[estimate_columns], unname),
              list(rhat = found$rhat, ess_bulk = round(found$ess_bulk))))
}

# At most `most` rows of each parameter, so that one with many rows does not hide the others.
print_estimates <- function(caption, table, most = Inf, parameter = table[["parameter"]]) {
  rows <- seq_len(nrow(table))
  kept <- rows[stats::ave(rows, parameter %||% rows, FUN = seq_along) <= most]
  shown <- lapply(table, function(column) {
    text <- if (is.double(column)) formatC(column, digits = 4, format = "fg") else column
    trimws(as.character(text))
  })
  for (name in setdiff(names(table), estimate_columns)) {
    shown[[name]][is.na(table[[name]])] <- ""
  }
  writeLines(c("", strwrap(paste0(caption, ":"), getOption("width"), exdent = 2)))
  print(new_frame(pick_rows(shown, kept)), row.names = FALSE)
  if (length(kept) < length(rows)) {
    writeLines(sprintf("and %d more of %s, which tidy() and predict() give", length(rows[-kept]),
                       listed(unique(parameter[-kept]))))
  }
}
