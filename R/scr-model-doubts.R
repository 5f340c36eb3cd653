# Whether a survey can inform its model, and whether the mesh can explain its animals.

# Warns of parameters that the recaptures cannot fix, and refuses those that no path can join.
check_recaptures <- function(model, call) {
  UseMethod("check_recaptures")
}

#' @export
check_recaptures.gannet_scr_model <- function(model, call) {
  moved <- vapply(model$data$sessions, function(session) any(is_move(session)), NA)
  if (has_signals(model)) {
    warn_of_lone_signals(model, any(moved))
  } else if (!any(moved) && is.null(model$fixed$sigma) && !has_collars(model$data)) {
    repeats <- sum(vapply(model$data$sessions, function(s) sum(s$captures$count), 0))
    warn_input(c(
      if (repeats == animals_seen(model)) "{.arg data} has no recaptures." else
        "{.arg data} has no recaptures at another place.",
      x = "It cannot fix sigma, and so cannot fix density.",
      i = "Pool it with other sessions, or give sigma from elsewhere in {.arg priors} or
           {.arg fixed}."
    ))
  }
  Map(function(stratum, label) {
    session <- model$data$sessions[[label]]
    check_connected(stratum, split(session$captures$detector, session$captures$animal),
                    session$animals$animal, paste(" in session", quoted(label)), call)
  }, scr_tables(model)$strata, names(model$data$sessions)[model$strata$session])
}

# Detections that the mesh, or the other animals' movements, make all but impossible.
warn_far_animals <- function(data, meshes) {
  moves <- stack_columns(Map(animal_moves, data$sessions, meshes, names(data$sessions)))
  # The typical move leaves out the widest 5% of animals, so that one error does not hide another.
  widest_first <- order(-moves$squares / pmax(moves$repeats, 1))
  wide <- utils::head(widest_first, sum(moves$repeats > 0) %/% 20 + 1)
  typical <- sqrt(sum(moves$squares[-wide]) / (2 * max(sum(moves$repeats[-wide]), 1)))
  known <- sum(moves$repeats[-wide]) >= 10 && typical > 0
  scale <- pmax(typical, moves$side, moves$gap / 2)
  # One detector may well stand outside the habitat, but not those of many animals.
  leeway <- if (mean(moves$off_mesh > 1.5 * scale) > 0.2) 1.5 else 5
  for (fault in list(
    list(moves$off_mesh, leeway * scale, "is %s m from the nearest cell", "`habitat` or the mesh"),
    list(moves$farthest * known, 10 * scale, "is %s m from its mean place", "its identity")
  )) {
    bad <- which(fault[[1]] > fault[[2]])
    if (length(bad) > 0) {
      warn_plain(
        "No cell can well explain some animals, which will inflate sigma.",
        x = listed(sprintf(paste("a detection of %s in session %s", fault[[3]]),
                           quoted(moves$animal[bad]), quoted(moves$session[bad]),
                           with_commas(fault[[1]][bad])), 4),
        i = sprintf("Check the detector's coordinates, and %s.", fault[[4]])
      )
    }
  }
}

animal_moves <- function(session, mesh, label) {
  captures <- session$captures
  size <- nrow(session$animals)
  xy <- capture_places(session)
  total <- function(x) unname(rowsum(x, captures$animal))
  largest <- function(x) {
    rising <- order(x)
    replace(numeric(size), captures$animal[rising], x[rising])
  }
  sums <- total(cbind(captures$count, xy * captures$count))
  squared <- rowSums((xy - sums[captures$animal, -1, drop = FALSE] / sums[captures$animal, 1])^2)
  side <- cell_side(mesh)
  # Only places that share no square of two cells' width with a cell need a search.
  square <- function(x, y) floor(x / (2 * side)) + 1e7 * floor(y / (2 * side))
  own <- square(xy[, 1], xy[, 2])
  neighbours <- tabulate(match(square(mesh$cells$x, mesh$cells$y), own), length(own))
  apart <- which(neighbours[match(own, own)] == 0)
  off_mesh <- numeric(nrow(xy))
  if (length(apart) > 0) {
    off_mesh[apart] <- nearest_cells(list(x = xy[apart, 1], y = xy[apart, 2]), mesh$cells)$distance
  }
  gap <- if (is.null(session$vertices)) max(0, detector_gaps(session)) else 0
  list(
    session = rep(label, size), animal = session$animals$animal, side = rep(side, size),
    gap = rep(gap, size), squares = c(total(squared * captures$count)), repeats = sums[, 1] - 1,
    farthest = sqrt(largest(squared)), off_mesh = largest(off_mesh)
  )
}
