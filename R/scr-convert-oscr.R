# oSCR's scrFrame: lists with an element for each session.

scr_frame_survey <- function(x, settings, has_units, pixels) {
  call <- settings$call
  # Besides those that are read, these follow from the histories.
  known <- c("caphist", "traps", "indCovs", "trapCovs", "sigCovs", "trapOperation", "occasions",
             "type", "mmdm", "mdm", "nocc", "telemetry")
  check_known_parts(unclass(x), known, "element", "`x`", call)
  parts <- lapply(seq_along(x$caphist), scr_frame_part, x, call)
  names(parts) <- seq_along(parts)
  check_session_names(parts, "x", call)
  parts <- with_scr_frame_fixes(parts, x[["telemetry"]], pixels, call)
  is_count <- any(unlist(lapply(parts, function(part) part$captures$count)) > 1)
  guesses <- c(
    if (is.null(settings[["detector"]])) {
      sprintf("Its detectors are taken as \"%s\". For others, give `detector`.",
              if (is_count) "count" else "proximity")
    },
    if (!has_units) "Its coordinates are taken as metres. If they are not, give `units = \"km\"`."
  )
  if (length(guesses) > 0) {
    inform_plain("A scrFrame does not say all that a survey needs.", bullets(guesses))
  }
  settings$detector <- settings[["detector"]] %||% if (is_count) "count" else "proximity"
  points <- Filter(function(type) !type$is_search, detector_types)
  check_choice(settings$detector, names(points), "detector", call)
  survey <- survey_of_parts(parts, do.call(survey_settings, settings, quote = TRUE))
  with_sigma_covariates(survey, x[["sigCovs"]], call)
}

scr_frame_part <- function(number, x, call) {
  own <- function(name) if (length(x[[name]]) >= number) x[[name]][[number]]
  history <- own("caphist")
  size <- c(dim(history), 1)[1:3]
  places <- as.data.frame(own("traps"))
  effort <- unname(as.matrix(own("trapOperation") %||% matrix(1, size[2], size[3])))
  animals <- lapply(as.list(own("indCovs")), frame_column, call)
  fits <- is.numeric(history) && isTRUE(all(history >= 0)) && ncol(places) >= 2 &&
    all(c(nrow(places), dim(effort)) == size[c(2, 2, 3)]) && all(lengths(animals) == size[1])
  if (!isTRUE(fits)) {
    abort_plain(
      sprintf("Session %d of `x` is not a valid scrFrame.", number),
      i = "It needs counts by animal, trap and occasion, and tables that agree with them.",
      call = call
    )
  }
  axes <- if (all(c("X", "Y") %in% names(places))) c("X", "Y") else 1:2
  covariates <- scr_frame_covariates(own("trapCovs"), size[3], number, call)
  # Without names, nothing links the animals of two sessions.
  ids <- dimnames(history)[[1]] %||% sprintf("%d-%d", number, seq_len(size[1]))
  part <- list(
    detectors = c(list(detector = as.character(seq_len(size[2])), x = places[[axes[1]]],
                       y = places[[axes[2]]]), covariates$constant),
    effort = effort, varying = covariates$varying, source = sprintf("`x$traps[[%d]]`", number),
    animals = c(list(animal = ids), animals[names(animals) != "removed"]), ids = ids,
    captures = array_captures(aperm(array(as.numeric(history), size), c(1, 3, 2)))
  )
  if (is.numeric(part$animals[["sex"]]) && all(part$animals$sex %in% c(0, 1, NA))) {
    part$animals$sex <- factor(part$animals$sex, 0:1)
  }
  unseen <- size[1] - length(unique(part$captures$animal))
  if (unseen > 0) {
    inform_plain(sprintf("Left out %s that session %d never caught.", counted(unseen, "animal"),
                         number))
  }
  cut_part(with_removals(part, animals[["removed"]], number, call))
}

# `tables` has one table for each occasion.
scr_frame_covariates <- function(tables, occasions, number, call) {
  if (length(tables) > 0 && length(tables) < occasions) {
    abort_plain(sprintf("`x$trapCovs[[%d]]` needs a table for each of %d occasions.", number,
                        occasions),
                i = "Make it again with `oSCR::make.scrFrame()`.", call = call)
  }
  tables <- lapply(utils::head(tables, occasions),
                   function(table) lapply(table, frame_column, call))
  names <- setdiff(names(c(tables, list(NULL))[[1]]), c("X", "Y", "x", "y", "session", "Session"))
  columns <- lapply(stats::setNames(nm = names), function(name) lapply(tables, `[[`, name))
  changes <- lengths(lapply(columns, unique)) > 1
  list(
    constant = lapply(columns[!changes], `[[`, 1),
    varying = lapply(columns[changes], columns_matrix)
  )
}

# `removed` is each animal's last occasion alive.
with_removals <- function(part, removed, number, call) {
  captures <- part$captures
  early <- which(removed < ncol(part$effort) & seq_along(removed) %in% captures$animal)
  part$captures$lost <- captures$animal %in% early &
    captures$occasion == c(removed, NA)[captures$animal]
  unexplained <- setdiff(early, captures$animal[part$captures$lost])
  if (length(unexplained) > 0) {
    abort_plain(
      sprintf("In session %d of `x`, animal %s is `removed` on an occasion when it was not caught.",
              number, listed(unexplained)),
      i = "gannet supports only losses on capture. Correct `removed` in `indCovs`.", call = call
    )
  }
  part
}

# `table` has a row for each session, or for each session and sex.
with_sigma_covariates <- function(survey, table, call) {
  size <- length(survey$sessions)
  for (name in setdiff(names(table), c("session", "sex"))) {
    session <- if (is.null(table[["session"]])) rep_len(seq_len(size), nrow(table)) else
      as.integer(factor(table$session))
    values <- table[[name]][match(seq_len(size), session)]
    if (!identical(as.vector(values[session]), as.vector(table[[name]]))) {
      abort_plain(sprintf("In `x$sigCovs`, %s changes within a session.", quoted(name)),
                  i = "gannet supports it only by session. Remove it.", call = call)
    }
    survey <- with_session_column(survey, name, as_covariate(values))
  }
  survey
}
