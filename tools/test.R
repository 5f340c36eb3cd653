# Runs the R tests on the installed package, and appends the numbers of tests that passed, failed
# and were skipped to a file. Usage: Rscript tools/test.R FILE [PATTERN]

arguments <- commandArgs(TRUE)
Sys.setenv(NOT_CRAN = "true")
results <- as.data.frame(testthat::test_dir(
  "tests/testthat",
  package = "gannet", load_package = "installed",
  filter = if (length(arguments) > 1) arguments[2],
  reporter = testthat::SummaryReporter$new(max_reports = 50), stop_on_failure = FALSE
))

# A warning that no test expected is a failure.
failed <- results$failed > 0 | results$error | results$warning > 0
skipped <- results$skipped & !failed
cat(sum(!failed & !skipped), sum(failed), sum(skipped), "\n", file = arguments[1], append = TRUE)

slowest <- utils::head(results[order(-results$real), ], 5)
cat("Slowest tests:", sprintf("%6.1f s  %s", slowest$real, slowest$test), sep = "\n")
quit(status = as.integer(any(failed)))
