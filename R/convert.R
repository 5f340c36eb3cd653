# What every converter keeps to: it knows each part of an object that it may pass over, and uses or
# refuses any other. A part that a later version of another package adds could change the answer.

check_known_parts <- function(parts, known, kind, owner, call) {
  unknown <- setdiff(names(parts)[lengths(parts) > 0], known)
  if (length(unknown) > 0) {
    abort_plain(
      sprintf("%s has the %s %s, which gannet does not know.", owner, kind, listed_names(unknown)),
      i = "It could change the answer. If it does not, set it to NULL and convert again.",
      call = call
    )
  }
}
