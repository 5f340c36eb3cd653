# What each type of detector can record on one occasion.

# Applies what the detector type allows, and merges repeated records.
session_captures <- function(records, layout, settings) {
  type <- detector_type(settings[["detector"]])
  if (type$has_signals) {
    return(signal_captures(records, layout))
  }
  if (type$exclusive) {
    records <- first_of_occasion(records, settings[["detector"]])
  }
  columns <- records$columns
  if (type$holds_one) {
    key <- pair_key(columns$detector, columns$occasion)
    bad <- which(columns$animal != columns$animal[match(key, key)])
    # Two animals can enter a trap together.
    report <- if (type$competition) refuse_rows else warn_rows
    report(
      records, bad,
      sprintf("A \"%s\" detector takes one animal an occasion.", settings[["detector"]]),
      sprintf("%s is a second animal at %s on occasion %d", quoted(columns$id[bad]),
              quoted(layout$id[columns$detector[bad]]), columns$occasion[bad]),
      sprintf("Correct the record, or use `detector = \"%s\"`.", type$instead[["others"]])
    )
  }
  if (settings$search) {
    rows <- order(columns$animal, columns$occasion, columns$detector, columns$x, columns$y)
    rows <- rep(rows, columns$count[rows])
    columns$count[] <- 1L
    kept <- columns[c("animal", "occasion", "detector", "count", "lost", "x", "y")]
    return(new_frame(lapply(kept, `[`, rows)))
  }
  captures <- new_scr_captures(
    columns$animal, columns$occasion, columns$detector, columns$count, columns$lost
  )
  if (!type$counts && any(captures$count > 1)) {
    report_repeats(records, layout, settings)
    captures$count[] <- 1L
  }
  captures
}

# One row for each distinct animal, occasion and detector, in that order, with counts summed.
new_scr_captures <- function(animal, occasion, detector, count = 1L, lost = FALSE) {
  size <- length(animal)
  rows <- order(animal, occasion, detector)
  keys <- lapply(list(animal = animal, occasion = occasion, detector = detector), function(key) {
    as.integer(key)[rows]
  })
  changes <- diff(keys$animal) != 0 | diff(keys$occasion) != 0 | diff(keys$detector) != 0
  last <- which(c(changes, size > 0))
  total <- function(x) diff(c(0, cumsum(rep_len(as.numeric(x), size)[rows])[last]))
  new_frame(c(
    lapply(keys, `[`, last), list(count = as.integer(total(count)), lost = total(lost) > 0)
  ))
}

pair_key <- function(a, b) {
  (a - 1) * as.numeric(most_occasions) + b
}

first_of_occasion <- function(records, type) {
  columns <- records$columns
  key <- pair_key(columns$animal, columns$occasion)
  again <- duplicated(key)
  bad <- which(again | columns$count > 1)
  warn_rows(
    records, bad,
    sprintf("A \"%s\" detector takes an animal once an occasion, so later records were dropped.",
            type),
    sprintf("%s again on occasion %d", quoted(columns$id[bad]), columns$occasion[bad]),
    sprintf("Correct them, or keep them with `detector = \"%s\"`.",
            detector_type(type)$instead[["repeats"]])
  )
  records$columns$lost <- key %in% key[columns$lost]
  records$columns$count[] <- 1L
  table_rows(records, which(!again))
}

report_repeats <- function(records, layout, settings) {
  columns <- records$columns
  problem <- "Repeated detections of an animal at a detector on one occasion count once."
  remedy <- "To use them all, give `detector = \"count\"`."
  if (settings$dated) {
    return(inform_plain(problem, i = remedy))
  }
  key <- complex(real = pair_key(columns$animal, columns$occasion), imaginary = columns$detector)
  bad <- which(duplicated(key) | columns$count > 1)
  warn_rows(
    records, bad, problem,
    sprintf("%s at %s on occasion %d", quoted(columns$id[bad]),
            quoted(layout$id[columns$detector[bad]]), columns$occasion[bad]),
    remedy
  )
}
