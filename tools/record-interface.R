# Records the installed gannet's public interface, which every later release must keep. Run it at
# each release. It refuses to forget anything but the corrected defaults that it is given, as
# test-interface.R lists them.
# Usage: Rscript tools/record-interface.R [CORRECTED...]

library(gannet)

helpers <- new.env(parent = asNamespace("gannet"))
sys.source("tests/testthat/helper-interface.R", helpers)
path <- "tests/testthat/fixtures/interface.txt"
current <- helpers$public_interface("tests/testthat/fixtures/format-1")
broken <- if (file.exists(path)) helpers$broken_promises(helpers$read_interface(path), current)
broken <- setdiff(broken, commandArgs(TRUE))
if (length(broken) > 0) {
  stop(paste(c("These were released, and must stay:", broken), collapse = "\n"), call. = FALSE)
}
writeLines(c("# Written by tools/record-interface.R, and held to by test-interface.R.",
             paste0(names(current), ": ", vapply(current, paste, "", collapse = "; "))), path)
