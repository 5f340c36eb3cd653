# Lists that pass between files, or are stored, are made by a constructor that checks them here.

# `fields` gives the kind of each element: a class, "numeric" or "any", with several joined by "|".
# A final "?" lets it be NULL or absent. A mismatch is gannet's own fault, and not the user's.
checked_record <- function(values, fields, class = NULL) {
  fits <- function(value, kind) {
    kinds <- strsplit(sub("?", "", kind, fixed = TRUE), "|", fixed = TRUE)[[1]]
    if (is.null(value)) endsWith(kind, "?") else
      any(kinds %in% c(class(value), mode(value), "any"))
  }
  wrong <- c(setdiff(names(values), names(fields)),
             names(fields)[!mapply(fits, values[names(fields)], fields)])
  if (length(wrong) > 0) {
    stop("A record has unknown, missing or mistyped fields: ", listed(wrong), ".", call. = FALSE)
  }
  structure(values, class = class)
}
