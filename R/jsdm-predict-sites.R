# The rows at which a joint model predicts.
#
# "Sites" hold their unscaled `x`, their `offset`, any `trials` and `visits`, and for each level:
#   index    each row's unit. Numbers past the fitted units' are new units.
#   places   where the new units lie, or NULL if they owe nothing to the fitted ones
#   scored   whether the level may need the fitted units' scores

fitted_sites <- function(model, as_new, call) {
  levels <- Map(function(level, name) {
    if (name %in% as_new) unplaced_units(level, level$index) else
      list(index = level$index, places = NULL, scored = TRUE)
  }, model$levels, names(model$levels))
  list(x = jsdm_rows(model, model$data, call)$x, offset = model$offset, trials = model$trials,
       visits = model[["visits"]], levels = levels)
}

unplaced_units <- function(level, groups) {
  list(index = length(level$labels) + match(groups, unique(groups)), places = NULL, scored = FALSE)
}

new_sites <- function(model, newdata, offset, as_new, call) {
  rows <- jsdm_rows(model, newdata, call)
  check_site_offset(model, offset, call)
  if (!is.null(offset)) {
    # Only the shape and names of `y` are read, so it need not be allocated.
    like_y <- new_frame(rep(list(NULL), species_count(model)), nrow(newdata))
    offset <- checked_offset(offset, `names<-`(like_y, species_names(model)), call)
    rows$offset <- offset + (rows$offset %||% 0)
  }
  rows["offset"] <- list(hurdle_offset(rows$offset, model))
  levels <- lapply(stats::setNames(nm = names(model$levels)), function(name) {
    site_units(model, name, newdata, name %in% as_new, call)
  })
  c(rows, list(levels = levels))
}

check_site_offset <- function(model, offset, call) {
  if (model$given_offset && is.null(offset)) {
    abort_input(c("The model was given an {.arg offset}, so new rows need one too.",
                  i = "Give {.arg offset}, or put it in the formula and in {.arg newdata}."),
                call = call)
  }
  if (!model$given_offset && !is.null(offset)) {
    abort_input(c("{.arg offset} is not used, because the model was given none.",
                  i = "An offset in the formula is read from {.arg newdata}."), call = call)
  }
}

# Units that were given as values are looked for under the level's name.
site_label_column <- function(model, name) {
  model$levels[[name]]$units_column %||%
    if (!is.null(named_levels(model$arguments$levels, NULL)[[name]]$units)) name
}

site_coordinate_columns <- function(level) {
  if (isTRUE(level$plane$is_geometry)) colnames(level$coords) else
    level$coords_columns %||% colnames(level$coords)
}

# Leaving out a level's column is the way to ask for new units, but it may also be a slip.
inform_unlabelled <- function(model, columns, as_new) {
  for (name in setdiff(names(model$levels), as_new)) {
    level <- model$levels[[name]]
    column <- site_label_column(model, name)
    if (level$method == "none" && anyDuplicated(level$index) > 0 && !any(column %in% columns)) {
      inform_plain(
        sprintf("`newdata` has no `%s`, so each row is a new unit of that level.", column),
        i = sprintf("`as_new = %s` says the same without this message.", quoted(name))
      )
    }
  }
}

# Labels that all miss, or places that are all far off, may be in another spelling or projection.
warn_unmatched_units <- function(model, sites, as_new) {
  for (name in setdiff(names(model$levels), as_new)) {
    level <- model$levels[[name]]
    units <- sites$levels[[name]]
    if (!units$scored || min(units$index) <= length(level$labels)) {
      next
    }
    remedy <- sprintf("If that is meant, give `as_new = %s`.", quoted(name))
    if (level$method == "none") {
      inform_plain(sprintf("No label of the level %s in `newdata` was fitted, so all are new.",
                           quoted(name)), i = remedy)
    } else if (!level$lonlat && identical(ncol(level$coords), 2L) &&
                 lies_far(apply(units$places$coords, 2, range)[, 1:2], level$coords)) {
      warn_plain(sprintf("`newdata` lies far from every unit of the level %s.", quoted(name)),
                 i = paste("Check its units and projection.", remedy))
    }
  }
}

# Whether a `box`, of two rows of limits, is further from the `coords` than they are wide.
lies_far <- function(box, coords) {
  fitted <- apply(coords, 2, range)
  reach <- max(diff(fitted))
  any(box[1, ] > fitted[2, ] + reach | box[2, ] < fitted[1, ] - reach)
}

site_units <- function(model, name, newdata, as_new, call) {
  level <- model$levels[[name]]
  what <- sprintf("level %s of `newdata`", quoted(name))
  # With a time, a label is not enough to find a unit.
  labels <- if (is.null(level[["time"]])) site_labels(newdata, site_label_column(model, name), call)
  axes <- site_coordinate_columns(level)
  coords <- if (!is.null(level$plane$crs) && !is.null(frame_geometry(newdata))) {
    site_coordinates(level, newdata, what, call)
  } else if (length(axes) > 0 && all(axes %in% names(newdata))) {
    site_coordinates(level, as.data.frame(newdata)[axes], what, call)
  }
  coords <- site_points(model, name, coords, newdata, as_new, call)
  if (as_new || (level$method == "none" && is.null(labels))) {
    groups <- if (is.null(coords)) labels else row_ids(matrix_columns(coords))
    return(unplaced_units(level, groups %||% seq_len(nrow(newdata))))
  }
  fitted <- unabbreviated(c(level$labels, names(level$merged)))
  known <- c(seq_along(level$labels), level$merged)[
    if (is.null(labels)) rep(NA_integer_, nrow(newdata)) else match(unabbreviated(labels), fitted)
  ]
  units <- if (!is.null(coords)) {
    units_by_location(level, unname(known), coords, labels, what, call)
  } else {
    units_by_label(level, unname(known), labels, name, call)
  }
  c(units, scored = TRUE)
}

# factor() writes the id 100000 as "1e+05", which must still match the number.
unabbreviated <- function(labels) {
  short <- grepl("^[1-9]([.][0-9]+)?e[+][0-9]{2}$", labels)
  replace(labels, short, as_labels(as.numeric(labels[short])))
}

site_labels <- function(newdata, column, call) {
  if (!any(column %in% names(newdata))) {
    return(NULL)
  }
  labels <- as_labels(newdata[[column]])
  blank <- is.na(labels) | !nzchar(labels)
  if (any(blank)) {
    abort_plain(sprintf("In `newdata`, `%s` is missing in row %s.", column, listed(which(blank))),
                i = "Give a new unit any label that the fit has not seen.", call = call)
  }
  labels
}

site_coordinates <- function(level, frame, what, call) {
  coords <- placed_coordinates(frame, level$plane, what, call)
  if (level$lonlat) {
    check_degrees(coords, TRUE, what, call)
  }
  core_coordinates(coords, level$lonlat)
}

units_by_location <- function(level, known, coords, labels, what, call) {
  fitted <- level_points(level)
  extent <- max(apply(fitted, 2, function(v) diff(range(v))))
  gaps <- abs(coords[!is.na(known), , drop = FALSE] - fitted[known[!is.na(known)], , drop = FALSE])
  moved <- rowSums(gaps > 1e-6 * extent) > 0
  if (any(moved)) {
    abort_plain(sprintf("In the %s, unit %s is not where it was fitted.", what,
                        listed_names(unique(labels[!is.na(known)][moved]))),
                i = "Give a new place a new label, or leave out the labels.", call = call)
  }
  unknown <- coords[is.na(known), , drop = FALSE]
  place <- row_ids(matrix_columns(rbind(fitted, unknown)))[-seq_len(nrow(fitted))]
  fresh <- unknown[place > nrow(fitted) & !duplicated(place), , drop = FALSE]
  list(index = replace(known, is.na(known), place), places = list(coords = fresh))
}

units_by_label <- function(level, known, labels, name, call) {
  fresh <- unique(labels[is.na(known)])
  needs_places <- level$method != "none" && anyNA(known)
  if (needs_places) {
    check_units_placed(level, labels, fresh, name, call)
  }
  index <- replace(known, is.na(known), length(level$labels) + match(labels[is.na(known)], fresh))
  if (!needs_places) {
    return(list(index = index, places = NULL))
  }
  distances <- level$all_distances[level$labels, fresh, drop = FALSE]
  # A new label at no distance from a fitted unit is that unit.
  same <- apply(distances == 0, 2, match, x = TRUE)
  renumbered <- c(seq_along(level$labels), same)
  renumbered[is.na(renumbered)] <- length(level$labels) + seq_len(sum(is.na(same)))
  list(index = unname(renumbered[index]), places = list(labels = fresh[is.na(same)]))
}

check_units_placed <- function(level, labels, fresh, name, call) {
  remote <- sprintf("For units far from all that were fitted, give `as_new = %s`.", quoted(name))
  if (!is.null(level$coords) || is.null(labels)) {
    columns <- site_coordinate_columns(level) %||% level$units_column %||% name
    abort_plain(sprintf("`newdata` needs %s, to place its rows in the level %s.",
                        listed_names(columns), quoted(name)), i = remote, call = call)
  }
  absent <- setdiff(fresh, rownames(level$all_distances))
  if (length(absent) > 0) {
    abort_plain(
      sprintf("The level %s has no distances to unit %s.", quoted(name), listed_names(absent)),
      i = "Include such units in the `distances` of `jsdm_level()`.", i = remote, call = call
    )
  }
}

checked_as_new <- function(as_new, model, call) {
  if (rlang::is_bool(as_new)) {
    return(if (as_new) names(model$levels))
  }
  if (length(as_new) > 0 && length(model$levels) == 0) {
    abort_input("{.arg as_new} is not used, because the model has no levels.", call = call)
  }
  for (name in if (is.character(as_new)) as_new else list(as_new)[!is.null(as_new)]) {
    check_choice(name, names(model$levels), "as_new", call)
  }
  as_new
}

# The offset of these rows and species, as the core takes it.
site_offset <- function(sites, rows, species) {
  if (is.matrix(sites$offset)) sites$offset[rows, species, drop = FALSE] else sites$offset[rows]
}
