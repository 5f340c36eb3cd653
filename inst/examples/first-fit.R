# A first fit, to a simulated survey whose true density is 100 animals per 100 km2.
library(gannet)

survey <- read_scr(
  system.file("extdata", "simulated_captures.txt", package = "gannet"),
  system.file("extdata", "simulated_detectors.txt", package = "gannet"),
  detector = "proximity"
)
mesh <- scr_mesh(survey, buffer = 3000, spacing = 300)
posterior <- fit(scr_model(survey, mesh, detectfn = "HHN"), seed = 1)
print(posterior, per = "100km2")
print(abundance(posterior))
