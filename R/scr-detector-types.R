# A type of detector is one record, which all other code asks. A survey stores only its name.

detector_type_fields <- c(
  geometry = "character", # "point", or the "polygon" or "transect" that is searched
  counts = "logical", # it records each of an animal's visits in an occasion, and not only one
  exclusive = "logical", # an animal is detected once an occasion, so detectors compete for it
  holds_one = "logical", # it takes one animal an occasion
  competition = "logical", # its approximate likelihood has a term for animals that compete for it
  in_open_models = "logical",
  has_signals = "logical", # it records the strength of each call that it hears
  approximation = "character?", # what users are told if it is fitted without closing times
  instead = "character?", # the types that keep `repeats` of an animal, or `others` with it
  recorded = "function", # which of some simulated visits, in order of time, it records
  is_search = "logical" # follows from the geometry
)

new_detector_type <- function(recorded, geometry = "point", counts = FALSE, exclusive = FALSE,
                              holds_one = FALSE, competition = FALSE, in_open_models = FALSE,
                              approximation = NULL, instead = NULL, has_signals = FALSE) {
  checked_record(c(as.list(environment()), is_search = geometry != "point"), detector_type_fields)
}

every_visit <- function(visits) {
  seq_along(visits$animal)
}

# Records each occasion's first visit for each value of these columns.
first_visits <- function(...) {
  columns <- c("occasion", ...)
  function(visits) first_rows(row_ids(visits[columns]))
}

# A visit is a catch if it is the first left for both its animal and its trap.
single_catches <- function(visits) {
  animal <- pair_key(visits$animal, visits$occasion)
  trap <- pair_key(visits$detector, visits$occasion)
  caught <- integer()
  left <- seq_along(animal)
  while (length(left) > 0) {
    first <- left[!duplicated(animal[left]) & !duplicated(trap[left])]
    caught <- c(caught, first)
    left <- left[!animal[left] %in% animal[first] & !trap[left] %in% trap[first]]
  }
  caught
}

detector_types <- list(
  multi = new_detector_type(first_visits("animal"), exclusive = TRUE, in_open_models = TRUE,
                            instead = c(repeats = "count")),
  single = new_detector_type(
    single_catches, exclusive = TRUE, holds_one = TRUE, in_open_models = TRUE,
    approximation = "Single-catch traps are fitted as multi-catch ones.",
    instead = c(repeats = "count", others = "multi")
  ),
  proximity = new_detector_type(first_visits("animal", "detector"), in_open_models = TRUE),
  count = new_detector_type(every_visit, counts = TRUE, in_open_models = TRUE),
  capped = new_detector_type(
    first_visits("detector"), holds_one = TRUE, competition = TRUE,
    approximation = "The likelihood for capped detectors is an approximation.",
    instead = c(others = "proximity")
  ),
  polygon = new_detector_type(every_visit, "polygon", counts = TRUE),
  polygonX = new_detector_type(first_visits("animal"), "polygon", exclusive = TRUE,
                               instead = c(repeats = "polygon")),
  transect = new_detector_type(every_visit, "transect", counts = TRUE),
  transectX = new_detector_type(first_visits("animal"), "transect", exclusive = TRUE,
                                instead = c(repeats = "transect")),
  signal = new_detector_type(first_visits("animal", "detector"), has_signals = TRUE)
)

detector_type <- function(name) {
  detector_types[[name]]
}

# Closing times take the place of any approximation.
model_detector <- function(model) {
  type <- detector_type(model$data$detector)
  if (has_closing_times(model)) {
    type[c("competition", "approximation")] <- list(FALSE, NULL)
  }
  type
}
