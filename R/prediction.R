# A prediction is a data frame that keeps what its caption and its plot need.

new_prediction <- function(columns, class, about) {
  structure(result_frame(columns, c(class, "gannet_prediction")), prediction = about)
}

#' @export
`[.gannet_prediction` <- function(x, ...) {
  result <- NextMethod()
  if (is.data.frame(result)) {
    attr(result, "prediction") <- attr(x, "prediction")
  }
  result
}

#' @export
print.gannet_prediction <- function(x, ...) {
  writeLines(strwrap(attr(x, "prediction")$caption, getOption("width"), exdent = 2))
  long <- nrow(x) > 200
  print(as.data.frame(if (long) utils::head(x, 10) else x), ...)
  if (long) {
    writeLines(sprintf("and %s more rows, which as.data.frame() shows", with_commas(nrow(x) - 10)))
  }
  invisible(x)
}
