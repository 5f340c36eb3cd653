# Each animal's use of space, under its own random effects.

# A cell with less of an animal's visits than this has no row.
least_use_share <- 1e-6

space_use_table <- function(fit, call) {
  model <- fit$model
  if (!is.null(model$arguments$distance)) {
    abort_input(c("With {.arg distance}, the model knows the way only to its detectors.",
                  i = "Map the centres instead, with {.code type = \"centre_map\"}."), call = call)
  }
  points <- if (fit$method == "ml") rbind(fit$coefficients) else fit_points(fit, 20)
  specification <- scr_specification(model, fit$method)
  maps <- call_core(
    cpp_scr_space_use(specification, choose_backend("cpu", call = call), points, report),
    "Mapping space use", call
  )
  animals <- core_animals(model)
  tables <- scr_tables(model)
  rows <- order(animals$row)
  found <- stack_columns(Map(function(shares, stratum) {
    kept <- which(shares >= least_use_share)
    list(x = stratum$cell_x[kept], y = stratum$cell_y[kept], share = shares[kept])
  }, maps[rows], tables$strata[animal_strata(tables)[rows]]))
  sizes <- vapply(maps[rows], function(shares) sum(shares >= least_use_share, na.rm = TRUE), 0)
  new_frame(c(pick_rows(animals[c("session", "animal")], rep(rows, sizes)), found))
}

# For each session, how often each animal was detected at each place.
detection_places <- function(data) {
  lapply(data$sessions, function(session) {
    xy <- capture_places(session)
    rows <- list(animal = session$animals$animal[session$captures$animal], x = xy[, 1], y = xy[, 2])
    place <- row_ids(rows)
    c(pick_rows(rows, first_rows(place)),
      list(count = group_sums(session$captures$count, place, max(place, 0))))
  })
}

# A panel for each animal, over the cells that hold nearly all of its visits.
plot_space_use <- function(table, about, ...) {
  animals <- split(table, row_ids(table[c("session", "animal")]))
  if (length(animals) > 12) {
    inform_plain(sprintf("Drew 12 of %d animals. Choose others by subsetting the rows.",
                         length(animals)))
  }
  colours <- grDevices::hcl.colors(64, "YlGnBu", rev = TRUE)
  in_panels(min(length(animals), 12), function(i) {
    own <- animals[[i]]
    own <- own[order(-own$share), ]
    own <- own[cumsum(own$share) - own$share < 0.995 * sum(own$share), ]
    label <- as.character(own$session[1])
    seen <- pick_rows(about$detections[[label]], about$detections[[label]]$animal == own$animal[1])
    open_map(c(own$x, seen$x), c(own$y, seen$y),
             paste0(if (length(about$sessions) > 1) paste0(label, ": "), "Animal ", own$animal[1]),
             ...)
    plot_mesh_cells(list(cells = own, spacing = about$spacing[[label]]),
                    colours[ceiling(52 * sqrt(own$share / own$share[1]))])
    plot_detectors(about$sessions[[label]])
    graphics::points(seen$x, seen$y, pch = 21, cex = pmin(0.9 * sqrt(seen$count), 4), lwd = 1.5,
                     col = "#D7301F")
  })
}
