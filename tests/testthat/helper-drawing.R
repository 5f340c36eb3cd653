# The arguments of each drawing call that `code` makes, named by graphics' own routines.
drawing <- function(code) {
  withr::local_pdf(NULL)
  grDevices::dev.control("enable")
  force(code)
  calls <- lapply(grDevices::recordPlot()[[1]], function(step) as.list(step[[2]]))
  routines <- vapply(calls, function(call) if (is.list(call[[1]])) call[[1]]$name else "", "")
  split(lapply(calls, `[`, -1), routines)
}
