# Lists that pass between files, or are stored, are made by a constructor that checks them here.

# `fields` gives the kind of each element: a class, "numeric" or "any", with several joined by "|".
# A final "?" lets it be NULL or absent. A mismatch is gannet's own fault, and not the user's.
checked_record <- function(values, fields, class = NULL) {
  kinds <- strsplit(sub("?", "|NULL", fields, fixed = TRUE), "|", fixed = TRUE)
  fits <- function(value, kinds) {
    any(kinds %in% c(class(value), mode(value), "any"[!is.null(value)]))
  }
  wrong <- c(setdiff(names(values), names(fields)),
             names(fields)[!mapply(fits, values[names(fields)], kinds)])
  if (length(wrong) > 0) {
    stop("A record has unknown, missing or mistyped fields: ", listed(wrong), ".", call. = FALSE)
  }
  structure(values, class = class)
}
