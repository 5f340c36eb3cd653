# The simulated survey that ships with the package, on a coarse mesh.

shipped_survey <- function(...) {
  path <- function(name) system.file("extdata", name, package = "gannet")
  suppressMessages(read_scr(
    path("simulated_captures.txt"), path("simulated_detectors.txt"), detector = "proximity", ...
  ))
}

shipped_model <- function(..., detectfn = "HHN") {
  survey <- shipped_survey()
  scr_model(survey, scr_mesh(survey, buffer = 3000, spacing = 600), detectfn = detectfn, ...)
}

small_model <- function(captures = small_captures(), ..., detector = "proximity") {
  survey <- suppressMessages(scr_data(captures, small_detectors(), detector, occasions = 3))
  scr_model(survey, scr_mesh(survey, buffer = 300, spacing = 50), ...)
}

on_one_thread <- function(model, ...) {
  suppressWarnings(fit(model, ..., backend = test_backend(), threads = 1, progress = FALSE),
                   "gannet_warning_mesh")
}
