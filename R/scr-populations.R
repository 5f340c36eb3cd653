# The small questions that closed and open models answer differently. An open model inherits from a
# closed one. Larger generics, such as scr_compile() and density_map(), stand with their jobs.

# * `fields`: those of the stored model.
# * `parameters`: all but pmix and resistance, in the order of the coefficients.
# * `density`, `rates`: the name of its density, and those of the parameters that vary by interval.
# * `times`: the variables of time that formulas may use, with what each varies with.
# * `hcov_counts`: the core's term for the number seen, for maximum likelihood with `hcov`.
# * `has_superpopulation`: whether its density is that of all animals ever present.
# * `has_one_mesh`: whether all its sessions live on one mesh, as one stratum of the core.
# * `predictions`: the types of predict() that it adds.
# * `kind`: what two models must share for their likelihoods to be compared.
# * `hints`, `units`, `wider_mesh`: words for messages.
population_traits <- function(model) {
  UseMethod("population_traits")
}

#' @export
population_traits.gannet_scr_model <- function(model) {
  list(
    fields = scr_model_fields, density = "D",
    parameters = c("D", detection_parameters(model), "NT"[has_interference(model)],
                   "pID"[has_unidentified(model$data)]),
    times = c(of_kind("occasion", c("t", "T", "ts"[has_sightings(model$data)])),
              of_kind("response", learned_responses)),
    hcov_counts = if (has_closing_times(model)) "poisson" else "poisson as secr",
    has_superpopulation = FALSE, has_one_mesh = FALSE, wider_mesh = "give `region` as"
  )
}

#' @export
population_traits.gannet_scr_open_model <- function(model) {
  detection <- detection_parameters(model)
  recruitment <- setdiff(model$open$recruitment, "none")
  movement <- movement_parameters(model)
  list(
    fields = c(scr_model_fields, open_model_fields),
    # This is openCR's order.
    parameters = c(detection[1], "phi", recruitment, "superD"[!is_cjs(model)], detection[2],
                   movement, detection[-(1:2)]),
    density = "superD", rates = c("phi", recruitment, movement),
    times = of_kind("stratum", c("t", "T", "Time")), hcov_counts = "poisson",
    has_superpopulation = TRUE, has_one_mesh = TRUE, predictions = "demography",
    # A Cormack-Jolly-Seber model conditions on first records, which the order of sessions decides.
    kind = list(if (is_cjs(model)) names(model$data$sessions)),
    hints = list(recruitment = "`recruitment` chooses one of b, f and lambda.",
                 movement = "See `movement` and `drift`."),
    units = c("rates per unit of time", "b relative to the first session"["b" %in% recruitment]),
    wider_mesh = "fit on"
  )
}

density_name <- function(model) {
  population_traits(model)$density
}

is_cjs <- function(model) {
  identical(model$open$recruitment, "none")
}

centres_move <- function(model) {
  (model$open$movement %||% "static") != "static"
}

has_groups <- function(model) {
  length(model$groups) > 0
}

model_meshes <- function(model) {
  session_meshes(model$mesh, model$data)
}

session_animal_counts <- function(data) {
  vapply(data$sessions, function(session) nrow(session$animals), 0L)
}

# A closed model counts an animal again in each session, and an open one has its own list of them.
animals_seen <- function(model) {
  nrow(model[["animals"]]) %||% sum(session_animal_counts(model$data))
}

# The core's animals, in its order: the `row` of each in results, its id, and the `session` in which
# its centre is located.
core_animals <- function(model) {
  UseMethod("core_animals")
}

#' @export
core_animals.gannet_scr_model <- function(model) {
  before <- cumsum(c(0L, unname(session_animal_counts(model$data))))
  rows <- unlist(lapply(seq_len(nrow(model$strata)), function(i) {
    before[model$strata$session[i]] + stratum_animals(model, i)$rows
  }))
  animals <- as.data.frame(model$data, what = "animals")
  c(list(row = rows), pick_rows(animals[c("session", "animal")], rows))
}

#' @export
core_animals.gannet_scr_open_model <- function(model) {
  labels <- names(model$data$sessions)
  list(row = seq_len(animals_seen(model)), animal = model$animals$animal,
       session = factor(labels, labels)[sighting_sessions(model, last = TRUE)])
}
