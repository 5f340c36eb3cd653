# How much a track of fixes says, when each is near the last.
#
# A session's `tracks` have a row for each collar: its number of `fixes`, their mean `x` and `y` and
# their sum of `squares` about it, the `effective` number of independent fixes whose mean would be
# as exact, and the `power` that gives their likelihood its right weight for the spread.

with_measured_tracks <- function(survey) {
  collared <- which(vapply(survey$sessions, function(session) !is.null(session$collars), NA))
  if (length(collared) == 0) {
    survey$fix_dependence <- NULL
    return(survey)
  }
  sessions <- survey$sessions[collared]
  sizes <- vapply(sessions, function(session) nrow(session$collars), 0L)
  fixes <- stack_columns(Map(function(session, before) {
    own <- session$fixes
    list(collar = before + own$collar, x = own$x, y = own$y, time = spread_times(own))
  }, sessions, cumsum(sizes) - sizes))
  tracks <- track_moments(fixes, sum(sizes))
  fixes$gap <- c(Inf, diff(fixes$time))
  fixes$gap[is.na(fixes$gap) | !duplicated(fixes$collar)] <- Inf
  dependence <- fix_timescale(fixes, tracks)
  tracks <- c(tracks, track_information(fixes, tracks$fixes, dependence$timescale))
  dependence$between <- between_collar_sd(fixes, tracks, collar_classes(sessions))
  degrees <- 1 / (1 / (tracks$degrees * tracks$certainty) + 4 * dependence$between^2)
  tracks$power <- ifelse(tracks$effective > 1 + 1e-9, degrees / (tracks$effective - 1), 1)
  tracks <- tracks[c("fixes", "x", "y", "squares", "effective", "power")]
  rows <- split(seq_len(sum(sizes)), rep(seq_along(sizes), sizes))
  for (i in seq_along(collared)) {
    survey$sessions[[collared[i]]]$tracks <- new_frame(pick_rows(tracks, rows[[i]]))
  }
  survey$fix_dependence <- dependence
  survey
}

# Without times, the rows are a step apart. Fixes that share a time, as when only the day is known,
# are spread evenly until the next.
spread_times <- function(fixes) {
  time <- as.numeric(fixes[["time"]] %||% seq_along(fixes$collar))
  gaps <- diff(time)[diff(fixes$collar) == 0]
  if (anyNA(time) || all(gaps > 0)) {
    return(time)
  }
  ties <- tabulate(row_ids(list(fixes$collar, time)))
  step <- if (any(gaps > 0)) min(gaps[gaps > 0]) else 1
  time + step * (sequence(ties) - 1) / rep(ties, ties)
}

track_moments <- function(fixes, size) {
  total <- function(values) group_sums(values, fixes$collar, size)
  count <- as.numeric(tabulate(fixes$collar, size))
  means <- lapply(fixes[c("x", "y")], function(at) total(at) / pmax(count, 1))
  c(list(fixes = count), means, list(squares = total(squares_from_means(fixes, means))))
}

squares_from_means <- function(fixes, tracks) {
  (fixes$x - tracks$x[fixes$collar])^2 + (fixes$y - tracks$y[fixes$collar])^2
}

# The solution of s[i] = a[i] s[i - 1] + b[i], by doubling the steps, which needs few passes.
linear_scan <- function(a, b) {
  step <- 1
  while (step < length(a) && max(a) > 1e-9) {
    kept <- seq_len(length(a) - step)
    b <- b + a * c(numeric(step), b[kept])
    a <- a * c(numeric(step), a[kept])
    step <- 2 * step
  }
  b
}

# For each fix, the sum of its correlations with the earlier fixes of its collar.
earlier_correlations <- function(gaps, timescale) {
  decay <- exp(-gaps / timescale)
  linear_scan(decay, decay)
}

effective_fixes <- function(fixes, counts, timescale) {
  earlier <- group_sums(earlier_correlations(fixes$gap, timescale), fixes$collar, length(counts))
  counts^2 / (counts + 2 * earlier)
}

# Where correlation falls as exp(-lag / timescale): the `effective` number of fixes for the mean,
# and Satterthwaite's `degrees` of freedom for the spread along one axis. A short track's spread
# is scaled up by an estimate, which leaves only the share `certainty` of those.
track_information <- function(fixes, counts, timescale) {
  if (timescale == 0) {
    return(list(effective = counts, degrees = counts - 1, certainty = 1))
  }
  total <- function(values) group_sums(values, fixes$collar, length(counts))
  rows <- 1 + earlier_correlations(fixes$gap, timescale) +
    rev(earlier_correlations(rev(c(fixes$gap[-1], Inf)), timescale))
  effective <- counts^2 / total(rows)
  squares <- counts^2 / effective_fixes(fixes, counts, timescale / 2)
  degrees <- (counts - counts / effective)^2 /
    (squares - 2 * total(rows^2) / counts + (counts / effective)^2)
  longer <- effective_fixes(fixes, counts, 1.05 * timescale)
  elasticity <- log((1 - 1 / effective) / (1 - 1 / longer)) / log(1.05)
  is_known <- effective > 1 + 1e-9
  list(effective = effective, degrees = ifelse(is_known, degrees, 0),
       certainty = ifelse(is_known, (1 - elasticity)^2, 1))
}

# Half the mean squared step along one axis, in bins of the time `lag`.
fix_variogram <- function(fixes, longest) {
  strides <- unique(round(1.4^(0:60)))
  pairs <- stack_columns(lapply(strides[strides < longest], function(stride) {
    from <- seq_len(length(fixes$collar) - stride)
    from <- from[fixes$collar[from] == fixes$collar[from + stride] & !is.na(fixes$time[from])]
    step <- function(at) at[from + stride] - at[from]
    list(lag = step(fixes$time), value = (step(fixes$x)^2 + step(fixes$y)^2) / 4)
  }))
  sums <- rowsum(cbind(1, pairs$lag, pairs$value), as.integer(round(log(pairs$lag) / log(1.4))))
  sums <- sums[sums[, 1] >= max(sums[, 1]) / 20, , drop = FALSE]
  list(lag = unname(sums[, 2] / sums[, 1]), value = unname(sums[, 3] / sums[, 1]))
}

# The area under a correlogram, with exponential pieces and tail. Read much below a quarter it is
# mostly noise, and cut off much above that it would miss slow movements.
correlogram_area <- function(lags, correlations) {
  last <- match(TRUE, correlations <= 0.25, nomatch = length(lags))
  values <- c(1, pmin(pmax(correlations[seq_len(last)], 0.02), 0.999))
  falls <- -diff(log(values))
  heights <- ifelse(abs(falls) > 1e-9, -diff(values) / falls, values[-1])
  sum(diff(c(0, lags[seq_len(last)])) * heights) / (1 - values[last + 1])
}

# One `timescale` for all collars, which is 0 unless successive fixes are clearly alike. A track's
# spread understates the range's, by more the longer the timescale, so the two are found in turn.
fix_timescale <- function(fixes, tracks) {
  counts <- tracks$fixes
  variance_at <- function(effective) sum(tracks$squares) / sum(2 * counts * (1 - 1 / effective))
  later <- which(is.finite(fixes$gap))
  steps <- (fixes$x[later] - fixes$x[later - 1])^2 + (fixes$y[later] - fixes$y[later - 1])^2
  correlation <- 1 - mean(steps) / 4 / variance_at(counts)
  if (!isTRUE(correlation * sqrt(2 * length(later)) > stats::qnorm(0.99))) {
    return(list(timescale = 0, is_cut_short = FALSE))
  }
  variogram <- fix_variogram(fixes, max(counts))
  durations <- group_sums(fixes$gap[later], fixes$collar[later], length(counts))
  longest <- sum(durations * counts) / sum(counts[durations > 0])
  timescale <- 0
  effective <- counts
  for (round in 1:50) {
    before <- timescale
    correlations <- 1 - variogram$value / variance_at(effective)
    timescale <- min(correlogram_area(variogram$lag, correlations), longest)
    if (abs(timescale - before) < 0.005 * timescale) break
    effective <- effective_fixes(fixes, counts, timescale)
  }
  list(timescale = timescale, is_cut_short = timescale > longest / 4)
}

# Numbers the collars by the factors, such as sex, that a formula for sigma might use.
collar_classes <- function(sessions) {
  parts <- lapply(sessions, function(session) {
    links <- collar_links(session)
    columns <- pick_rows(Filter(is.factor, session$animals), links)
    for (name in names(Filter(is.factor, session$collars))) {
      known <- as.character(columns[[name]] %||% rep(NA, length(links)))
      columns[[name]] <- ifelse(is.na(known), as.character(session$collars[[name]]), known)
    }
    columns
  })
  sizes <- vapply(sessions, function(session) nrow(session$collars), 0L)
  columns <- stack_columns(pool_covariates(parts, sizes))
  row_ids(Filter(function(values) !anyNA(values) && nlevels(values) <= 3, columns), sum(sizes))
}

# The SD of log sigma between collared animals of one class, by DerSimonian and Laird's method,
# and raised as a t interval would be. It is 0 unless they clearly differ. Many fixes of a few
# animals then say less of the population.
between_collar_sd <- function(fixes, tracks, classes) {
  used <- which(tracks$degrees >= 1 & tracks$squares > 0)
  class <- row_ids(list(classes[used]))
  if (length(used) - max(class, 0) < 2) {
    class[] <- 1L
  }
  free <- length(used) - max(class, 1)
  if (free < 1) {
    return(0)
  }
  own <- pick_rows(tracks[c("fixes", "squares", "effective", "degrees")], used)
  # A long tail makes the spread vary more.
  relative <- squares_from_means(fixes, tracks) / (tracks$squares / tracks$fixes)[fixes$collar]
  weights <- 1 / trigamma(own$degrees) / max(mean((relative[fixes$collar %in% used] - 1)^2), 1)
  values <- log(own$squares / own$fixes / (1 - 1 / own$effective)) - digamma(own$degrees) +
    log(own$degrees)
  total <- function(x) group_sums(x, class, max(class))
  excess <- sum(weights * (values - (total(weights * values) / total(weights))[class])^2)
  if (excess < stats::qchisq(0.99, free)) {
    return(0)
  }
  sd <- sqrt((excess - free) / sum(total(weights) - total(weights^2) / total(weights))) / 2
  sd * stats::qt(0.975, free) / stats::qnorm(0.975)
}

# The half-normal sigma that the fixes give, and its `degrees` of freedom along one axis.
fix_spread <- function(data) {
  tracks <- stack_columns(Filter(Negate(is.null), lapply(data$sessions, `[[`, "tracks")))
  degrees <- sum(tracks$effective - 1)
  list(sigma = sqrt(sum(tracks$squares * tracks$effective / tracks$fixes) / (2 * degrees)),
       degrees = degrees)
}

# A first guess at the half-normal sigma. Recaptures are cut off by the array, and fixes are not.
guessed_movement <- function(data) {
  spread <- if (has_collars(data)) fix_spread(data)
  sigmas <- c(spread$sigma[spread$degrees >= 5], pooled_movement(data), spread$sigma)
  sigmas[is.finite(sigmas) & sigmas > 0][1]
}
