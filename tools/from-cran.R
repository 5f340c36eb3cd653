# Installs those of the packages named on the command line that are missing.

missing_packages <- function() setdiff(commandArgs(TRUE), rownames(utils::installed.packages()))

if (length(missing_packages()) > 0) {
  if ("@CRAN@" %in% getOption("repos")) utils::chooseCRANmirror(ind = 1, local.only = TRUE)
  utils::install.packages(missing_packages())
}
if (length(missing_packages()) > 0) {
  stop("Could not install ", toString(missing_packages()), ".", call. = FALSE)
}
