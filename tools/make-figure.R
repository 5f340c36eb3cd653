# Draws the README's picture with the installed package, from the data that it ships.
library(gannet)
options(cli.progress_show_after = Inf)
path <- function(name) system.file("extdata", name, package = "gannet")

# The shipped layout, with a patchy population simulated over it.
survey <- read_scr(path("simulated_captures.txt"), path("simulated_detectors.txt"), "proximity")
mesh <- scr_mesh(survey, buffer = 2000, spacing = 150)
model <- scr_model(survey, mesh, "HHN", list(D ~ x * y + I(x^2) + I(y^2)))
truth <- c(D = log(0.04), D.x = 0.4, D.y = 0, "D.I(x^2)" = -0.5, "D.I(y^2)" = -0.6, "D.x:y" = 0.5,
           lambda0 = log(0.2), sigma = log(600))
survey <- simulate(model, parameters = truth, seed = 1)[[1]]
density <- predict(fit(update(model, data = survey), method = "ml"), type = "density", per = "km2")

community <- utils::read.csv(path("simulated_community.csv"))
present <- community[startsWith(names(community), "sp")] > 0
model <- jsdm_model(present, ~ climate + habitat, community,
                    levels = list(jsdm_level("site", factors = 2)))
pairs <- as.matrix(associations(fit(model, seed = 1)))

seals <- predict(fit(grey_seal_model(case_study_data("seal")), seed = 1), variables = "total")

heading <- function(title, subtitle) {
  graphics::mtext(title, line = 1.5, adj = 0, font = 2)
  graphics::mtext(subtitle, line = 0.4, adj = 0, cex = 0.8)
}

draw_density <- function() {
  x <- sort(unique(density$x))
  y <- sort(unique(density$y))
  values <- matrix(NA, length(x), length(y))
  values[cbind(match(density$x, x), match(density$y, y))] <- density$estimate
  graphics::image(x / 1000, y / 1000, values, col = grDevices::hcl.colors(24, "YlGnBu", rev = TRUE),
                  asp = 1, xlab = "km", ylab = "", useRaster = TRUE)
  graphics::contour(x / 1000, y / 1000, values, levels = 1:4, add = TRUE, labcex = 0.7)
  graphics::points(as.data.frame(survey, what = "detectors")[c("x", "y")] / 1000, pch = 21,
                   bg = "white", cex = 0.6)
  heading("Capture-recapture", "Animals per km\u00b2, and detectors (simulated)")
}

draw_associations <- function() {
  sorted <- order(eigen(pairs)$vectors[, 1])
  places <- seq_along(sorted)
  graphics::image(places, places, pairs[sorted, rev(sorted)], zlim = c(-1, 1), axes = FALSE,
                  col = grDevices::hcl.colors(21, "RdBu"), xlab = "species", ylab = "")
  graphics::axis(1, places, sorted, tick = FALSE, gap.axis = 0, cex.axis = 0.8)
  graphics::axis(2, places, rev(sorted), tick = FALSE, gap.axis = 0, cex.axis = 0.8)
  heading("Communities", "Together in blue, apart in red (simulated)")
}

draw_seals <- function() {
  plot(seals$time, seals$upper / 1000, type = "n", ylim = c(0, max(seals$upper) / 1000),
       xlab = "year", ylab = "")
  graphics::polygon(c(seals$time, rev(seals$time)), c(seals$lower, rev(seals$upper)) / 1000,
                    col = "#C6DBEF", border = NA)
  graphics::lines(seals$time, seals$estimate / 1000, col = "#08519C", lwd = 2)
  heading("State-space models", "Thousands of grey seals, with 95% interval")
}

dir.create("man/figures", showWarnings = FALSE)
grDevices::png("man/figures/overview.png", width = 1050, height = 330, res = 100)
graphics::par(mfrow = c(1, 3), mar = c(3, 2.6, 3, 1), mgp = c(1.8, 0.5, 0), tcl = -0.25, las = 1,
              bty = "n", cex = 0.9)
draw_density()
draw_associations()
draw_seals()
invisible(grDevices::dev.off())
