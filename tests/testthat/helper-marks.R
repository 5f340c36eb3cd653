# Collars and sightings: a simulator in continuous space and a plain likelihood. Neither uses the
# package's code.

marks_design <- function(...) {
  utils::modifyList(list(
    across = 6, gap = 40, buffer = 100, density = 8, sigma = 25, lambda0 = 0.1, occasions = 5,
    detector = "proximity", marking = NULL, sighting_detector = NULL, sighting_rate = 0.1, read = 1,
    marks = 0, counted = FALSE, collars = 0, type = NULL, fixes = 20, timescale = 0, selection = 0,
    between = 0
  ), list(...))
}

# A covariate that is constant in squares of 12.5 m, laid from (-100, -100).
marks_cover <- function(x, y) {
  middle <- function(at) 12.5 * (floor((at + 100) / 12.5) + 0.5)
  sin(middle(x) / 14) + cos(middle(y) / 19 + middle(x) / 45)
}

# An Ornstein-Uhlenbeck track, whose steps are accepted by the selection of their ends.
plain_track <- function(centre, sigma, design, ends) {
  keep <- if (design$timescale > 0) exp(-1 / design$timescale) else 0
  if (design$selection == 0) {
    return(vapply(centre, function(middle) {
      noise <- stats::rnorm(design$fixes, 0, sigma * sqrt(1 - keep^2))
      middle + c(stats::filter(noise, keep, "recursive", init = stats::rnorm(1, 0, sigma)))
    }, numeric(design$fixes)))
  }
  track <- matrix(centre, design$fixes + 60, 2, byrow = TRUE)
  for (i in seq_len(nrow(track))[-1]) {
    at <- track[i - 1, ]
    to <- centre + keep * (at - centre) + stats::rnorm(2, 0, sigma * sqrt(1 - keep^2))
    gain <- design$selection * (marks_cover(to[1], to[2]) - marks_cover(at[1], at[2]))
    track[i, ] <- if (all(to > ends[1] & to < ends[2]) && log(stats::runif(1)) < gain) to else at
  }
  track[-(1:60), ]
}

# Visits by animal, detector and occasion.
plain_visits <- function(design, hazards) {
  marking <- design$marking %||% rep(TRUE, design$occasions)
  rates <- outer(hazards, ifelse(marking, design$lambda0, design$sighting_rate))
  visits <- array(stats::rpois(length(rates), rates), dim(rates))
  for (s in which(marking & design$detector == "multi")) {
    for (i in which(rowSums(visits[, , s]) > 0)) {
      first <- sample.int(ncol(hazards), 1, prob = visits[i, , s])
      visits[i, , s] <- seq_len(ncol(hazards)) == first
    }
  }
  visits
}

# The arguments of scr_data(). Collars go on animals that live among the detectors.
simulate_marks <- function(design) {
  line <- design$gap * (seq_len(design$across) - 1)
  grid <- data.frame(detector = seq_len(design$across^2), expand.grid(x = line, y = line))
  grid$cover <- marks_cover(grid$x, grid$y)
  ends <- range(line) + c(-1, 1) * design$buffer
  size <- stats::rpois(1, design$density * diff(ends)^2 / 1e4)
  centres <- matrix(stats::runif(2 * size, ends[1], ends[2]), size)
  sigmas <- design$sigma * exp(stats::rnorm(size, -design$between^2, design$between))
  squared <- outer(centres[, 1], grid$x, "-")^2 + outer(centres[, 2], grid$y, "-")^2
  visits <- plain_visits(design, t(t(exp(-squared / (2 * sigmas^2))) *
                                     exp(design$selection * grid$cover)))
  is_near <- rowSums(abs(centres - mean(line)) > max(line) / 2 + design$sigma) == 0
  may_wear <- if (identical(design$type, "dependent")) apply(visits, 1, sum) > 0 else is_near
  collared <- utils::head(which(may_wear), design$collars)
  marks <- if (identical(design$type, "marking")) collared else seq_len(min(design$marks, size))
  arguments <- c(plain_records(design, visits, seq_len(size) %in% marks), list(
    detectors = grid, detector = design$detector, occasions = design$occasions,
    marking = design$marking, sighting_detector = design$sighting_detector,
    marked = if (design$counted) length(marks), telemetry_type = design$type
  ))
  arguments$telemetry <- do.call(rbind, lapply(collared, function(i) {
    track <- rbind(plain_track(centres[i, ], sigmas[i], design, ends))
    data.frame(animal = i, x = track[, 1], y = track[, 2], time = seq_len(design$fixes))
  }))
  arguments
}

plain_records <- function(design, visits, is_marked) {
  marking <- design$marking %||% rep(TRUE, design$occasions)
  most <- function(type) if (type == "count") Inf else 1
  sighted <- most(design$sighting_detector %||% design$detector)
  unmarked <- unidentified <- 0 * visits[1, , ]
  for (s in seq_along(marking)) {
    own <- visits[, , s]
    if (marking[s]) {
      visits[, , s] <- pmin(own, most(design$detector))
      is_marked <- is_marked | rowSums(own) > 0
      next
    }
    read <- array(stats::rbinom(length(own), own, design$read), dim(own)) * is_marked
    visits[, , s] <- pmin(read, sighted)
    unmarked[, s] <- pmin(colSums(own * !is_marked), sighted)
    unidentified[, s] <- pmin(colSums((pmin(own, sighted) - visits[, , s]) * is_marked), sighted)
  }
  at <- which(visits > 0, arr.ind = TRUE)
  list(captures = data.frame(animal = at[, 1], detector = at[, 2], occasion = at[, 3],
                             count = visits[at]),
       unmarked = if (!all(marking)) unmarked, unidentified = if (design$read < 1) unidentified)
}

marks_survey <- function(arguments) {
  suppressMessages(do.call(scr_data, arguments))
}

# The simulator's own square, in cells of this side.
marks_mesh <- function(design, spacing = 25) {
  width <- design$gap * (design$across - 1)
  line <- seq(spacing / 2 - design$buffer, width + design$buffer, spacing)
  cells <- expand.grid(x = line, y = line)
  cbind(cells, cover = marks_cover(cells$x, cells$y), east = (cells$x - 100) / 100)
}

small_marks <- function(..., fixes = 6, seed = 1) {
  design <- marks_design(across = 4, buffer = 75, gap = 50, lambda0 = 0.2, sighting_rate = 0.2,
                         occasions = 4, fixes = fixes, ...)
  list(arguments = withr::with_seed(seed, simulate_marks(design)), cells = marks_mesh(design))
}

small_marks_model <- function(case, ...) {
  quietly(scr_model(marks_survey(case$arguments), as_scr_mesh(case$cells), ...))
}

# A class's hazards, by cell, detector and occasion. `beta` has the package's names.
plain_hazards <- function(arguments, cells, beta, detectfn, class, read = 1) {
  own <- function(name) if (name %in% names(beta)) beta[[name]] else 0
  marking <- arguments$marking %||% rep(TRUE, arguments$occasions)
  grid <- arguments$detectors
  sigma <- exp(own("sigma") + own("sigma.h22") * (class == 2))
  shape <- function(x, y) {
    distance <- sqrt(outer(cells$x, x, "-")^2 + outer(cells$y, y, "-")^2)
    if (detectfn == "HEX") exp(-distance / sigma) else exp(-distance^2 / (2 * sigma^2))
  }
  link <- own("lambda0") + own("g0") + outer(own("lambda0.cover") * grid$cover,
                                             (own("lambda0.tssighting") + own("g0.tssighting")) *
                                               !marking, "+")
  peaks <- t(t(if (detectfn == "HN") stats::plogis(link) else exp(link)) * ifelse(marking, 1, read))
  rates <- vapply(seq_along(marking), function(s) t(t(shape(grid$x, grid$y)) * peaks[, s]),
                  matrix(0, nrow(cells), nrow(grid)))
  structure(if (detectfn == "HN") -log1p(-rates) else rates, shape = shape, sigma = sigma)
}

# By cell, the log probability of `y` (detectors by occasions) on the occasions that are `used`.
plain_history <- function(y, hazards, types, used) {
  Reduce(`+`, lapply(which(used), function(s) {
    h <- hazards[, , s]
    counts <- rep(y[, s], each = nrow(h))
    switch(types[s],
      count = rowSums(matrix(stats::dpois(counts, h, log = TRUE), nrow(h))),
      proximity = rowSums(matrix(ifelse(counts > 0, log(-expm1(-h)), -h), nrow(h))),
      multi = if (all(y[, s] == 0)) -rowSums(h) else
        log(-expm1(-rowSums(h)) * h[, y[, s] > 0] / rowSums(h))
    )
  }), numeric(dim(hazards)[1]))
}

# By cell, the log density of an animal's fixes.
plain_fixes <- function(fixes, hazards, cells, area, selection) {
  shape <- attr(hazards, "shape")
  if (is.na(selection)) {
    return(rowSums(log(shape(fixes$x, fixes$y) / (2 * pi * attr(hazards, "sigma")^2))))
  }
  cell <- apply(outer(fixes$x, cells$x, "-")^2 + outer(fixes$y, cells$y, "-")^2, 1, which.min)
  weights <- exp(selection * cells$cover)
  rowSums(log(shape(fixes$x, fixes$y))) + sum(log(weights[cell])) -
    nrow(fixes) * log(area * c(shape(cells$x, cells$y) %*% weights))
}

plain_counts <- function(counts, means, used, is_binary) {
  if (is.null(counts)) 0 else if (is_binary) {
    sum(stats::dbinom(pmin(counts, 1), 1, -expm1(-means), log = TRUE)[, used])
  } else {
    sum(stats::dpois(counts, means, log = TRUE)[, used])
  }
}

# What the parts of the plain likelihood share. Fixes are independent, and classes are not known.
plain_marks_setting <- function(arguments, cells, beta, detectfn, selects) {
  own <- function(name, absent = 0) if (name %in% names(beta)) beta[[name]] else absent
  marking <- arguments$marking %||% rep(TRUE, arguments$occasions)
  area <- min(diff(sort(unique(cells$x))))^2
  shares <- if ("pmix.h22" %in% names(beta)) stats::plogis(c(-1, 1) * own("pmix.h22")) else 1
  by_class <- function(read) {
    lapply(seq_along(shares), plain_hazards, arguments = arguments, cells = cells, beta = beta,
           detectfn = detectfn, read = read)
  }
  types <- ifelse(marking, arguments$detector, arguments$sighting_detector %||% arguments$detector)
  read <- by_class(stats::plogis(own("pID", Inf)))
  # By cell, an animal's probability. NULL for `y` leaves out its history.
  probability <- function(id, y, used = TRUE) {
    fixes <- arguments$telemetry[arguments$telemetry$animal %in% id, ]
    Reduce(`+`, Map(function(share, hazards) {
      share * exp(
        (if (is.null(y)) 0 else plain_history(y, hazards, types, used | marking)) +
          if (NROW(fixes) == 0) 0 else
            plain_fixes(fixes, hazards, cells, area, if (selects) own("lambda0.cover") else NA)
      )
    }, shares, read))
  }
  list(marking = marking, shares = shares, all = by_class(1), read = read, types = types,
       numbers = exp(own("D") + own("D.east") * cells$east) * area / 1e4, probability = probability,
       zeros = matrix(0, nrow(arguments$detectors), length(marking)))
}

# Detectors by occasions: the records expected of animals whose `numbers(class, occasion)` are in
# each cell.
plain_means <- function(setting, hazards, numbers) {
  Reduce(`+`, Map(function(class, h) {
    vapply(seq_along(setting$marking), function(s) {
      rates <- if (setting$types[s] == "count") h[, , s] else -expm1(-h[, , s])
      setting$shares[class] * colSums(numbers(class, s) * rates)
    }, numeric(dim(h)[2]))
  }, seq_along(hazards), hazards))
}

# The log-likelihood with `naive_fixes` and Poisson sightings, less the multinomial coefficient.
# `as_secr` takes an animal to be among the marked if any occasion could have detected it, and a
# binary record's mean to be its hazard.
plain_marks_likelihood <- function(arguments, cells, beta, detectfn = "HHN", selects = FALSE,
                                   as_secr = FALSE) {
  setting <- plain_marks_setting(arguments, cells, beta, detectfn, selects)
  marking <- setting$marking
  numbers <- setting$numbers
  type <- arguments$telemetry_type %||% "concurrent"
  histories <- lapply(split(arguments$captures, arguments$captures$animal), function(own) {
    replace(setting$zeros, cbind(own$detector, own$occasion), own$count)
  })
  if (!any(marking)) {
    return(plain_premarked_likelihood(arguments, cells, setting, histories))
  }
  seen <- Map(function(id, y) {
    used <- seq_along(marking) > min(col(y)[y > 0])
    log(sum(numbers * setting$probability(if (type != "independent") id, y, used)))
  }, names(histories), histories)
  lone <- setdiff(arguments$telemetry$animal, if (type != "independent") names(histories))
  lone <- lapply(lone, function(id) {
    y <- if (type != "independent") setting$zeros
    log(sum(numbers * setting$probability(id, y, FALSE)) / sum(numbers))
  })
  missed <- setting$probability(NULL, setting$zeros, as_secr)
  unmarked <- function(class, s) {
    exp(-apply(setting$all[[class]][, , which(marking[seq_len(s)]), drop = FALSE], 1, sum))
  }
  is_binary <- any(setting$types[!marking] == "proximity")
  setting$types[as_secr] <- "count"
  marked <- function(hazards) {
    plain_means(setting, hazards, function(class, s) numbers * (1 - unmarked(class, s)))
  }
  unread <- if (as_secr) stats::plogis(-beta[["pID"]]) * marked(setting$all) else
    marked(setting$all) - marked(setting$read)
  means <- plain_means(setting, setting$all, function(class, s) numbers * unmarked(class, s))
  sum(unlist(c(seen, lone))) - sum(numbers * (1 - missed)) - lgamma(length(seen) + 1) +
    plain_counts(arguments$unmarked, means, !marking, is_binary) +
    plain_counts(arguments$unidentified, pmax(unread, 0), !marking, is_binary)
}

plain_premarked_likelihood <- function(arguments, cells, setting, histories) {
  where <- rep_len(cells$marking %||% 1, nrow(cells))
  where <- where / sum(where)
  score <- function(id, y) log(sum(where * setting$probability(id, y)))
  value <- sum(unlist(Map(score, names(histories), histories)))
  missed <- score(NULL, setting$zeros)
  seen <- length(histories)
  fixes <- arguments$telemetry
  if (!is.null(fixes)) {
    value <- value + sum(vapply(setdiff(fixes$animal, names(histories)), score, 0, setting$zeros))
    tracks <- split(fixes[c("x", "y")], fixes$animal)
    variance <- mean(vapply(tracks, function(xy) mean(diag(stats::cov(xy))), 0))
    marks <- Reduce(`+`, lapply(tracks, function(xy) {
      squared <- (cells$x - mean(xy$x))^2 + (cells$y - mean(xy$y))^2
      weights <- exp(-nrow(xy) * squared / (2 * variance))
      weights / sum(weights)
    }))
  } else if (is.null(arguments$marked)) {
    value <- value - seen * log(-expm1(missed))
    marks <- where * seen / -expm1(missed)
  } else {
    value <- value + (arguments$marked - seen) * missed + lchoose(arguments$marked, seen)
    marks <- where * arguments$marked
  }
  all <- plain_means(setting, setting$all, function(...) setting$numbers)
  marked <- function(hazards) plain_means(setting, hazards, function(...) marks)
  is_binary <- setting$types[1] == "proximity"
  of_marks <- marked(setting$all)
  value + plain_counts(arguments$unmarked, all * (1 - sum(of_marks) / sum(all)), TRUE, is_binary) +
    plain_counts(arguments$unidentified, of_marks - marked(setting$read), TRUE, is_binary)
}

plain_orderings <- function(captures) {
  records <- sort(paste(captures$occasion, captures$detector, captures$count), index.return = TRUE)
  histories <- tapply(records$x, captures$animal[records$ix], paste, collapse = ",")
  lgamma(length(unique(captures$animal)) + 1) - sum(lgamma(table(histories) + 1))
}
