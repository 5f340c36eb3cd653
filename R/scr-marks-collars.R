# Collars in the core's tables. A fix is a detection with a set of its own, and counts by its share
# of its track's `effective` number.

# The session's tracks as the model uses them. Under selection they keep the fixes that are in a
# `cell`, whose rows are `used`.
used_tracks <- function(model, session, mesh) {
  tracks <- as.list(session$tracks)
  tracks$weight <- tracks$effective / tracks$fixes
  if (takes_fixes_naively(model)) {
    tracks$weight[] <- tracks$power[] <- 1
  }
  fixes <- session$fixes
  cell <- if (has_selection(model)) cells_holding(mesh, fixes)
  used <- if (has_selection(model)) which(!is.na(cell)) else seq_along(fixes$x)
  if (length(used) < nrow(fixes)) {
    kept <- track_moments(pick_rows(fixes, used), length(tracks$weight))
    tracks[names(kept)] <- kept
  }
  tracks$effective <- tracks$weight * tracks$fixes
  structure(tracks, used = used, cell = cell[used])
}

# A covariate of each collar's animal: from the captures if it is known there, or else the fixes.
collar_covariate <- function(session, name, like) {
  values <- session$animals[[name]][collar_links(session)] %||% like[rep(NA, nrow(session$collars))]
  given <- session$collars[[name]]
  if (is.factor(values)) {
    given <- factor(as.character(given), levels(values))
  }
  gaps <- if (length(given) > 0) which(is.na(collar_links(session)))
  replace(values, gaps, given[gaps])
}

# A session's collars: their tracks, the `link` to an animal, any `known` class, and whether each is
# `on_mesh`, as its centre must be to be summed over. `variance` is that of its centre on each axis.
placed_collars <- function(model, number) {
  session <- model$data$sessions[[number]]
  mesh <- model_meshes(model)[[number]]
  tracks <- used_tracks(model, session, mesh)
  sigma <- max(guessed_movement(model$data), cell_side(mesh) / 10, na.rm = TRUE)
  tracks$variance <- sigma^2 / tracks$effective
  tracks$on_mesh <- tracks$fixes > 0 &
    distance_off_mesh(mesh, tracks) <= cell_side(mesh) + 2 * sqrt(tracks$variance)
  tracks$link <- collar_links(session)
  classes <- if (!is.null(model$hcov)) collar_covariate(session, model$hcov, NA)
  tracks$known <- match(as.character(classes %||% (NA * tracks$link)), model$classes, nomatch = 0L)
  tracks$collar <- seq_along(tracks$link)
  tracks
}

# By session, the rows of lambda0's design in each cell, less their mean. `run` gives the
# coefficients of the columns that vary.
resource_rows <- function(model, meshes, call) {
  design <- model$designs$lambda0
  names <- model$arguments$selection
  rows <- Map(function(mesh, label) {
    frame <- pick_rows(design$typical, rep(1, nrow(mesh$cells)))
    frame[names] <- lapply(names, cell_column, mesh$cells, NULL, label, call)
    own <- design_rows(design, new_frame(frame), call)
    x <- cbind(own$matrix, own$offset)
    x <- sweep(x, 2, x[1, ])
    sweep(x, 2, colMeans(x))
  }, meshes, names(meshes))
  varies <- Reduce(`|`, lapply(rows, function(x) colSums(x != 0) > 0))
  if (!any(varies)) {
    abort_input(c("The covariates of {.arg selection} are the same in every cell.",
                  i = "Remove {.arg selection}."), call = call)
  }
  list(rows = rows, varies = varies,
       run = rows_with_offset(diag(1, length(varies))[varies, , drop = FALSE], design$names))
}

# Design rows from a matrix whose last column is the offset.
rows_with_offset <- function(x, names) {
  list(matrix = matrix(x[, -ncol(x)], nrow(x), ncol(x) - 1, dimnames = list(NULL, names)),
       offset = unname(x[, ncol(x)]))
}

# The stratum's collars, with the `values` of the covariates that their spread depends on.
stratum_collars <- function(model, i, call) {
  number <- model$strata$session[i]
  session <- model$data$sessions[[number]]
  label <- names(model$data$sessions)[number]
  collars <- placed_collars(model, number)
  kinds <- unlist(unname(model$variables[detection_parameters(model)[-1]]))
  names <- unique(c(model$groups, variables_of_kind(kinds, "animal")))
  values <- lapply(stats::setNames(nm = names), function(name) {
    own <- collar_covariate(session, name, animal_covariate(model, name))
    refuse_missing(name, sprintf("collar %s", quoted(session$collars$animal[is_unusable(own)])),
                   label, "Give it as a column of `telemetry`, with values that `captures` has.",
                   call)
    own
  })
  is_member <- collars$fixes > 0
  for (name in model$groups) {
    is_member <- is_member & as.character(values[[name]]) == model$strata[[name]][i]
  }
  is_stranded <- is_member & !collars$on_mesh & (!is.na(collars$link) | !has_plane_fixes(model))
  bad <- first_rows(session$fixes$collar)[is_stranded]
  refuse_rows(
    fix_rows(session, label, call), bad, "Some collared animals are centred outside the mesh.",
    sprintf("collar %s is centred %s m outside", quoted(session$collars$animal[is_stranded]),
            with_commas(distance_off_mesh(model_meshes(model)[[number]], collars)[is_stranded])),
    "Check the collar's id and coordinates. Then widen the mesh's `buffer`, or leave it out."
  )
  list(tracks = pick_rows(collars, which(is_member)), values = pick_rows(values, which(is_member)),
       used = attr(collars, "used"), cell = attr(collars, "cell"))
}

# The design rows of a set for each of the `rows`, which are collars in a class.
fix_set_rows <- function(model, i, collars, rows, resources, call) {
  size <- length(rows$animal)
  kinds <- unlist(unname(model$variables[detection_parameters(model)[-1]]))
  frame <- c(pick_rows(stratum_values(model, variables_of_kind(kinds, "stratum")), rep(i, size)),
             pick_rows(collars$values, rows$animal))
  frame[model$mixture] <- list(factor(model$classes, model$classes)[rows$class])
  frame <- new_frame(frame[!duplicated(names(frame))], size)
  spreads <- lapply(detection_parameters(model)[-1], scr_design_rows, model = model, frame = frame,
                    call = call)
  names <- model$designs[[detection_parameters(model)[1]]]$names
  means <- matrix(0, size, length(names) + 1)
  if (!is.null(resources)) {
    number <- model$strata$session[i]
    collar <- model$data$sessions[[number]]$fixes$collar[collars$used]
    sums <- rowsum(resources$rows[[number]][collars$cell, , drop = FALSE], collar)
    own <- match(collars$tracks$collar, sort(unique(collar)))
    means <- (sums[own, , drop = FALSE] / collars$tracks$fixes)[rows$animal, , drop = FALSE]
  }
  c(list(rows_with_offset(means, names)), spreads, list(constant_rows(size, 0)))[1:3]
}

with_collar_tables <- function(tables, model, i, resources, call) {
  number <- model$strata$session[i]
  session <- model$data$sessions[[number]]
  collars <- if (!is.null(session$collars)) stratum_collars(model, i, call)
  if (length(collars$tracks$collar) == 0) {
    return(tables)
  }
  rows <- histories_by_class(c(collars$tracks, cohort = 1), length(model$classes))[1:2]
  sets <- fix_set_rows(model, i, collars, rows, resources, call)
  rows$set <- length(tables$sets[[1]]$offset) + seq_along(rows$animal)
  tables$sets <- Map(function(old, new) {
    list(matrix = rbind(old$matrix, new$matrix), offset = c(old$offset, new$offset))
  }, tables$sets, sets)
  tables$strata[[i]] <- edit_stratum(tables$strata[[i]], function(draft) {
    rows$field <- add_resources(draft, model, number, resources, rows$set, sets[[2]])
    draft$marks$collars <- list(collar = collars$tracks$collar[rows$animal], set = rows$set,
                                class = rows$class)
    places <- add_fix_places(draft, model, session, collars)
    add_collars(draft, model, i, collars$tracks, rows, places)
  })
  tables
}

# The selection field of each of the `sets`, or 0. Sets with the same `sigmas` share one.
add_resources <- function(draft, model, number, resources, sets, sigmas) {
  if (is.null(resources)) {
    return(0 * sets)
  }
  mesh <- model_meshes(model)[[number]]
  ids <- row_ids(c(matrix_columns(sigmas$matrix), list(sigmas$offset)))
  fields <- add_fields(draft, max(ids))
  draft$marks$resources <- list(
    field = fields, set = sets[first_rows(ids)], x = mesh$cells$x, y = mesh$cells$y,
    covariates = unname(resources$rows[[number]][, resources$varies, drop = FALSE]),
    pixel_area = 1e4 * mesh$cell_area
  )
  fields[ids]
}

# The sites that stand for each track (`owner`), and their `count`. A half-normal knows only the
# fixes' mean and sum of squares, which two sites give.
add_fix_places <- function(draft, model, session, collars) {
  tracks <- collars$tracks
  if (core_detection(model)$shape == "half-normal") {
    owner <- rep(seq_along(tracks$x), 2)
    reach <- sqrt(tracks$squares / tracks$fixes)
    places <- list(x = c(tracks$x - reach, tracks$x + reach), y = tracks$y[owner],
                   count = tracks$effective[owner] / 2)
  } else {
    fixes <- pick_rows(session$fixes, which(session$fixes$collar %in% tracks$collar))
    owner <- match(fixes$collar, tracks$collar)
    places <- list(x = fixes$x, y = fixes$y, count = tracks$weight[owner])
  }
  site <- length(draft$site_x) + seq_along(owner)
  draft$site_x <- c(draft$site_x, places$x)
  draft$site_y <- c(draft$site_y, places$y)
  list(owner = owner, site = site, count = places$count)
}

# Gives each of the `histories` the fixes of its row, whose `animal` is a track.
add_fixes <- function(draft, histories, rows, tracks, places) {
  pairs <- join_rows(rows$animal, places$owner)
  draft$detections <- with_rows(
    draft$detections, owner = histories[pairs$left], site = places$site[pairs$right],
    count = places$count[pairs$right], set = rows$set[pairs$left], saturation = 0
  )
  add_exposures(draft, histories, rows$field, tracks$effective[rows$animal])
}

# A collar's fixes join its animal's history, if it has one. What else they are worth comes from
# their likelihood alone, with the centre anywhere. On the plane that is exact, so it then replaces
# the same sum over the mesh, whose cells are coarse beside a well-known centre.
add_collars <- function(draft, model, i, tracks, rows, places) {
  session <- model$data$sessions[[model$strata$session[i]]]
  is_naive <- takes_fixes_naively(model)
  is_mark <- session$telemetry_type == "marking"
  animals <- stratum_animals(model, i)
  own <- histories_by_class(animals, length(model$classes))
  linked <- pick_rows(rows, which(!is.na(tracks$link[rows$animal])))
  add_fixes(draft, match(pair_key(match(tracks$link[linked$animal], animals$rows), linked$class),
                         pair_key(own$animal, own$class)), linked, tracks, places)
  centres <- if (is_naive && !is_mark) list(field = 0, normaliser = add_histories(draft, 0)) else
    add_centres(draft, model, "even")
  # secr gives the centre a probability in each cell. A density does not depend on the mesh.
  log_area <- (!is_naive) * log(1e4 * mesh_areas(model_meshes(model))[[model$strata$session[i]]])
  add_alone <- function(power, on_mesh, is_exposed = FALSE) {
    chosen <- which(power != 0)
    kept <- pick_rows(rows, which(rows$animal %in% chosen))
    histories <- 0
    if (on_mesh) {
      histories <- add_histories(draft, is_exposed * draft$totals[kept$class], centres$field)
      add_fixes(draft, histories, kept, tracks, places)
      draft$marks$constant <- draft$marks$constant + log_area * sum(power)
    }
    is_sample <- tracks$known[kept$animal] == 0 | (is_mark & is_exposed)
    add_given_animals(
      draft, power[chosen], on_mesh * centres$normaliser,
      list(owner = match(kept$animal, chosen), history = histories, set = kept$set,
           class = kept$class * is_sample),
      tracks$effective[chosen], (tracks$weight * tracks$squares)[chosen]
    )
  }
  is_missed <- is.na(tracks$link) & tracks$on_mesh & exposes_lone_collars(model, session)
  add_alone(as.numeric(is_missed), TRUE, TRUE)
  summed <- !is.na(tracks$link) | is_missed
  draft$marks$constant <- draft$marks$constant + is_mark * log_area * sum(!is.na(tracks$link))
  add_alone(tracks$power * (!has_plane_fixes(model)) - summed, TRUE)
  add_alone(tracks$power * has_plane_fixes(model), FALSE)
}

# Whether a collar that was never detected counts as a history of zeros. That is right where all
# collars are scored alike. Beside a count of the animals detected it is secr's, and is biased.
exposes_lone_collars <- function(model, session) {
  switch(session$telemetry_type, marking = TRUE,
         concurrent = takes_fixes_naively(model) && !is_premarked(session), FALSE)
}

# Whether the mesh must resolve the centres of collared animals, which their fixes place well.
sums_fixes_on_mesh <- function(model) {
  has_collars(model$data) && !has_plane_fixes(model)
}
