# A level has one distance, so its coordinates must share a unit.

# `dated` says which columns came as dates or with units of time. Hmsc's conventions only warn,
# since they must still give Hmsc's model.
check_axes_alike <- function(coords, dated, conventions, what, call) {
  extents <- apply(coords, 2, function(values) diff(range(values)))
  is_spatial <- !dated & grepl(spatial_axis_pattern, lower_case(colnames(coords)))
  is_time <- time_axes(coords, dated)
  # A constant axis adds nothing to any distance.
  varies <- extents > 0
  odd <- varies & (is_time | !is_spatial & extents < 1e-3 * max(extents))
  if (!any(odd) || !any(varies & !odd)) {
    return(invisible())
  }
  spans <- sprintf("`%s` spans %s", colnames(coords), signif(extents, 3))
  tell <- if (conventions == "hmsc") warn_plain else function(...) abort_plain(..., call = call)
  tell(
    sprintf("The coordinates of the %s mix %s in one distance: %s, while %s.", what,
            if (any(is_time & odd)) "time and space" else "unlike scales", listed(spans[odd]),
            listed(spans[varies & !odd])),
    i = "Give a time as `time`, so that it has a range of its own.",
    i = paste("Or multiply that axis by the distance that one unit of it is worth, and give the",
              "product as plain numbers in a column with a name such as `stretched`.")
  )
}

time_axes <- function(coords, dated) {
  extents <- apply(coords, 2, function(values) diff(range(values)))
  names <- lower_case(colnames(coords))
  dated | !grepl(spatial_axis_pattern, names) & vapply(seq_along(names), function(i) {
    looks_like_time(coords[, i], names[i], extents[i] / max(extents[-i], 0))
  }, NA)
}

dated_columns <- function(frame) {
  vapply(frame, function(values) {
    inherits(values, c("Date", "POSIXt", "difftime")) ||
      (has_units(values) && level_unit(values) == "day")
  }, NA)
}

spatial_axis_pattern <- paste0("(^|[^a-z])[xyz]([^a-z]|$)|^(coord|utm)|east|north|",
                               "^(decimal)?_?(lon|lat)|elev|^alt|depth|height")

time_axis_pattern <- paste0("year|date|time|month|week|season|hour|julian|days?([^a-z]|$)|^day|",
                            "(^|[^a-z])(t|yr|doy)([^a-z]|$)")

# Whether an axis is a time in its own units. `ratio` is its extent over the widest other's.
looks_like_time <- function(values, name, ratio) {
  is_whole <- all(values == round(values))
  like_years <- all(values >= 1800 & values <= 2200)
  if (!grepl(time_axis_pattern, name)) {
    return(is_whole && like_years)
  }
  like_years || (is_whole && any(diff(sort(values)) == 1)) ||
    isTRUE(ratio > 1e3 || (ratio < 0.1 && max(abs(values)) <= 366))
}
