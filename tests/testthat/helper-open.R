# Small simulated open studies.

# A square of detectors 60 m apart, with uneven effort. The mesh has 30 m cells, the covariate
# `slope`, and with `lake` a hole that animals must go round. `...` holds more arguments of
# scr_open_model().
open_design <- function(..., detector = "proximity", side = 4, intervals = c(0.5, 1, 2),
                        lake = FALSE) {
  places <- expand.grid(x = 60 * seq_len(side), y = 60 * seq_len(side))
  number <- seq_len(length(intervals) + 1)
  labels <- paste0("p", number)
  effort <- lapply(number, function(j) {
    matrix(c(1, 0.5, 1, 2, 0, 1, 1)[(seq_len(side^2 * (2 + j %% 2)) + j) %% 7 + 1], side^2)
  })
  layout <- list(
    detectors = cbind(detector = seq_len(side^2), places, cover = sin(seq_len(side^2))),
    detector = detector, effort = stats::setNames(effort, labels),
    session_covariates = data.frame(session = labels, rain = cos(number))
  )
  survey <- layout_survey(layout)
  line <- seq(-15, 60 * side + 75, by = 30)
  cells <- expand.grid(x = line, y = line)
  cells <- cells[!(lake & abs(cells$x - 150) < 30 & cells$y > 80), ]
  cells$slope <- (cells$x - mean(line)) / 100
  list(layout = layout,
       case = list(data = survey, mesh = as_scr_mesh(cells), intervals = intervals, ...))
}

open_world <- function(..., density = 8) {
  class <- list(lambda0 = 0.4, sigma = 28, phi = 0.7, rate = 0.3)
  list(density = density, classes = list(replace(class, ...names(), list(...))))
}

# The design's case with data from `world`. `edit` may change the captures first.
open_case <- function(design, world, edit = identity) {
  captures <- open_simulate(design$case, world)
  design$case$data <- layout_survey(design$layout, edit(captures))
  structure(design$case, alive = attr(captures, "alive"), super = attr(captures, "super"))
}

# The plain-R model takes `b` unless a case says otherwise.
open_model <- function(case, ...) {
  if (!"recruitment" %in% c(names(case), ...names()) && !"CJS" %in% c(case, list(...))["type"]) {
    case$recruitment <- "b"
  }
  case_model(case, ..., build = scr_open_model)
}

open_small <- function() {
  read <- function(name) utils::read.csv(shared_data("open_small", name))
  captures <- read("captures.csv")
  detectors <- read("detectors.csv")
  times <- read("intervals.csv")
  captures$occasion <- captures$occasion - match(captures$primary, times$primary) + 1
  names(captures)[names(captures) == "primary"] <- "session"
  effort <- lapply(split(times$occasion, times$primary), function(s) {
    unname(as.matrix(detectors[3 + s]))
  })
  list(data = scr_data(captures, detectors[1:3], "proximity", effort),
       mesh = as_scr_mesh(read("mesh.csv")[c("x", "y")]), intervals = diff(unique(times$time)))
}
