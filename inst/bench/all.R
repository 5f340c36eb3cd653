# Runs the benchmarks of every family, and ends with each ratio and its verdict.
#
#   Rscript inst/bench/all.R [--threads=N] [--backend=cpu|cuda] [--instructions=SET] [--no-peer]
#                            [--processor-time] [--smoke]
#
# It takes over an hour on two cores, which must be otherwise idle. Each family's script says
# what it runs. --instructions picks a narrower path than the processor's best, such as avx2.
# --processor-time counts that in place of the clock, for one thread of a machine that is not idle.
# The exit status is 1 if a script fails or two sides disagree, and 2 if a target is missed.

here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
flags <- commandArgs(trailingOnly = TRUE)

# Shows a script's lines as they come, and returns its ratios under their workloads' titles.
run_script <- function(name, flags, variables = character()) {
  command <- c(variables, shQuote(c(file.path(R.home("bin"), "Rscript"), file.path(here, name))))
  output <- pipe(paste(c(command, shQuote(flags)), collapse = " "), "r")
  title <- previous <- ""
  ratios <- character()
  while (length(line <- readLines(output, 1)) > 0) {
    writeLines(line)
    # A title follows a blank line, which the peers' own messages do not.
    if (previous == "") {
      title <- sub("[:,].*", "", line)
    }
    previous <- line
    if (startsWith(line, "  => ") || grepl(": skipped", line, fixed = TRUE)) {
      ratios <- c(ratios, sprintf("%-11s %s", sub("[.]R$", "", name),
                                  sub("^  => ", paste0(title, ": "), line)))
    }
  }
  list(ratios = ratios, failed = !identical(close(output), 0L))
}

runs <- list(
  scr.R = run_script("scr.R", flags),
  studies.R = run_script("studies.R", flags),
  single.R = run_script("single.R", flags),
  marks.R = run_script("marks.R", flags),
  effects.R = run_script("effects.R", flags),
  open.R = run_script("open.R", flags),
  # Hmsc runs a chain on each core, and pomp's filter has one thread.
  jsdm.R = run_script("jsdm.R", flags, "OPENBLAS_NUM_THREADS=1"),
  communities.R = run_script("communities.R", flags, "OPENBLAS_NUM_THREADS=1"),
  families.R = run_script("families.R", flags, "OPENBLAS_NUM_THREADS=1"),
  ssm.R = run_script("ssm.R", c("--threads=1", flags)),
  "ssm-jags.R" = run_script("ssm-jags.R", c("--threads=1", flags)),
  read.R = run_script("read.R", flags)
)
ratios <- unlist(lapply(runs, `[[`, "ratios"))
failed <- names(runs)[vapply(runs, `[[`, TRUE, "failed")]
missed <- sum(grepl("MISSED", ratios, fixed = TRUE))
writeLines(c(
  "", "Summary", ratios, sprintf("%s failed: see its message above.", failed),
  sprintf("Targets: %d met, %d missed", sum(endsWith(as.character(ratios), ": met)")), missed)
))
quit(status = if (length(failed) > 0) 1 else if (missed > 0) 2 else 0)
