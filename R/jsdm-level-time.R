# Levels in space and time. Their units are places at times, and their `time` holds:
#   column           the name under which new data have it
#   values           of each unit
#   origin, scale    which make a time a coordinate, for finding neighbours
#   ranges, prior    the grid of ranges in time, and their chances
#   knots            the times at which a predictive process repeats its knots

# The `coords` of a level as a data frame, less any time among them, and that `time` or the given
# one as another.
level_frames <- function(level, data, conventions, what, call) {
  coords <- level_values(level$coords, level$coords_columns, data, "coords", what, call)
  time <- level_values(level[["time"]], level[["time_column"]], data, "time", what, call)
  if (!is.null(time) || conventions == "hmsc" || length(coords) < 2 ||
        !is.null(frame_geometry(coords))) {
    return(list(coords = coords, time = time))
  }
  values <- level_coordinates(coords, what, call)
  varies <- apply(values, 2, function(own) any(own != own[1]))
  is_time <- varies & time_axes(values, dated_columns(coords))
  if (sum(is_time) != 1 || !any(varies & !is_time)) {
    return(list(coords = coords, time = NULL))
  }
  inform_plain(
    sprintf("In the %s, `%s` is taken as a time, with a range of its own.", what,
            names(coords)[is_time]),
    i = "Give it as `time` to say so. If it is a distance, give it a name such as `z`."
  )
  list(coords = coords[!is_time], time = coords[is_time])
}

level_times <- function(frame, what, call) {
  if (ncol(frame) != 1) {
    abort_plain(sprintf("In the %s, `time` must be one column.", what), call = call)
  }
  c(level_coordinates(frame, what, call))
}

# A label at each time is a unit.
timed_units <- function(units, time, what, call) {
  grouping <- labelled_units(units, TRUE, what, call)
  new_frame(list(units = paste(grouping$labels[grouping$index], as_labels(time[[1]]))))
}

# The distinct places of a level, without their times.
level_sites <- function(space) {
  if (is.null(space[["time"]])) {
    return(space)
  }
  points <- round(core_coordinates(space$coords, space$lonlat), if (space$lonlat) 12 else Inf)
  list(coords = space$coords[first_rows(row_ids(matrix_columns(points))), , drop = FALSE],
       lonlat = space$lonlat)
}

# Completes the level's `time`, if it has one, which so far has its `column` and `values`.
settled_time <- function(space, priors, what, call) {
  time <- space[["time"]]
  if (is.null(time)) {
    for (name in names(priors)[startsWith(names(priors), "time_")]) {
      abort_plain(sprintf("The prior `%s` is not used, as the %s has no `time`.", name, what),
                  i = "Remove it.", call = call)
    }
    return(NULL)
  }
  distinct <- sort(unique(time$values))
  sites <- nrow(level_sites(space)$coords)
  if (length(distinct) < 2 || sites < 2) {
    abort_plain(
      sprintf("The %s has only one %s.", what, if (sites < 2) "place" else "time"),
      i = if (sites < 2) "Give the times as `coords`." else "Remove `time`.", call = call
    )
  }
  grid <- priors[["time_range_grid"]]
  if (has_units(grid)) {
    grid <- in_unit(grid, "day", "`time_range_grid`", call)
  }
  time$origin <- distinct[1]
  time$scale <- time_scale(space, sites, distinct)
  time$ranges <- as.numeric(grid %||% default_time_ranges(distinct, range_step(space)))
  time$prior <- grid_weights(grid %||% time$ranges, priors[["time_range_weights"]], Inf,
                             "time_range", call)
  time$knots <- if (space$method == "gpp") distinct[thinned_rows(length(distinct), 20)]
  time
}

# The log of the ratio between one default range and the next. Each pair of ranges is costly, but
# many units fix a range so closely that the chains could not take long steps.
range_step <- function(space) {
  max(log(1.1), if (!is.null(space[["time"]])) 3 / sqrt(length(space$labels)))
}

# They reach far beyond the span of the times, since a pattern may hardly change.
default_time_ranges <- function(distinct, step) {
  longest <- 30 * diff(range(distinct))
  span <- log(longest / (stats::median(diff(distinct)) / 3))
  steps <- min(ceiling(span / step), 98)
  c(0, longest * signif(exp(-span * steps:0 / steps), 6))
}

# Whatever the ranges, a unit's neighbours should include nearby places at its own time, and its own
# place at nearby times. So a typical step in time counts as a typical spacing of the places.
time_scale <- function(space, sites, distinct) {
  times <- space$time$values
  spacing <- 2 * stats::median(nearest_distances(space))
  place <- row_ids(matrix_columns(space$coords))
  sorted <- order(place, times)
  returns <- diff(times[sorted])[diff(place[sorted]) == 0]
  scale <- if (length(returns) >= sites / 2) spacing / stats::median(returns) else
    min(spacing * sqrt(sites * length(distinct) / length(times)) / stats::median(diff(distinct)),
        level_extent(space) / diff(range(distinct)))
  # An uneven multiple keeps steps in time from tying with those on a lattice.
  signif(1.07 * scale / if (space$lonlat) earth_radius else 1, 3)
}

# Places as the core takes them, from those of core_coordinates().
timed_points <- function(level, points, times) {
  time <- level[["time"]]
  if (is.null(time)) points else cbind(points, (times - time$origin) * time$scale)
}

level_points <- function(level) {
  timed_points(level, core_coordinates(level$coords, level$lonlat), level[["time"]]$values)
}

knot_points <- function(level) {
  points <- core_coordinates(level$knots, level$lonlat)
  times <- level[["time"]]$knots
  if (is.null(times)) points else
    timed_points(level, points[rep(seq_len(nrow(points)), length(times)), , drop = FALSE],
                 rep(times, each = nrow(points)))
}

# The mean place and time of a level's units, as the core takes it.
level_centre <- function(level) {
  centre <- t(colMeans(core_coordinates(level$coords, level$lonlat)))
  timed_points(level, centre / if (level$lonlat) sqrt(sum(centre^2)) else 1,
               mean(level[["time"]]$values %||% 0))
}

# Adds the times in `newdata` to its `points`, or to NULL.
site_points <- function(model, name, points, newdata, as_new, call) {
  level <- model$levels[[name]]
  column <- level[["time"]]$column
  if (is.null(column) || is.null(points) || (as_new && !column %in% names(newdata))) {
    return(points)
  }
  if (!column %in% names(newdata)) {
    abort_plain(
      sprintf("`newdata` needs %s, the time of each row in the level %s.", quoted(column),
              quoted(name)),
      i = sprintf("For times far from all that were fitted, give `as_new = %s`.", quoted(name)),
      call = call
    )
  }
  frame <- as.data.frame(newdata)[column]
  if (column %in% names(model$data)) {
    check_same_times(model$data, lapply(frame, plain_column, call), call)
  }
  timed_points(level, points, level_times(frame, sprintf("level %s of `newdata`", quoted(name)),
                                          call))
}
