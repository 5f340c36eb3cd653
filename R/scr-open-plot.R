#' @rdname plot.gannet_scr_prediction
#' @export
plot.gannet_scr_open_fit <- function(x, type = "demography", ..., sessions = NULL) {
  plot.gannet_scr_fit(x, type, ..., sessions = sessions)
}

demography_titles <- list(
  abundance = c("Expected abundance", "animals"), survival = c("Survival", "per unit of time"),
  interval_survival = c("Survival", "over the interval"),
  recruits = c("Recruits", "animals in the interval"), growth = c("Growth", "per unit of time")
)

# Sessions are placed by their time. A rate is a bar across its interval.
plot_demography <- function(table, about, ...) {
  quantities <- unique(table$quantity)
  if ("survival" %in% quantities) {
    quantities <- setdiff(quantities, "interval_survival")
  }
  colour <- line_colours(1)
  in_panels(length(quantities), function(i) {
    quantity <- quantities[i]
    own <- table[table$quantity == quantity, ]
    marks <- switch(quantity, abundance = , recruits = 0, 1)
    titles <- demography_titles[[quantity]]
    open_plot(list(x = range(about$times), main = titles[1], xlab = "session", ylab = titles[2],
                   y = range(marks, own$estimate, own$lower, own$upper, finite = TRUE),
                   xaxt = "n"), ...)
    graphics::axis(1, about$times, names(about$sessions))
    if (quantity == "abundance") {
      graphics::lines(own$time, own$estimate, col = colour)
      graphics::segments(own$time, own$lower, y1 = own$upper, col = colour, lwd = 2)
      graphics::points(own$time, own$estimate, pch = 16, col = colour)
      return()
    }
    if (quantity == "growth") {
      graphics::abline(h = 1, lty = 3)
    }
    from <- own$time - (quantity == "recruits") * own$interval
    graphics::rect(from, own$lower, from + own$interval, own$upper, border = "white",
                   col = grDevices::adjustcolor(colour, 0.2))
    graphics::segments(from, own$estimate, from + own$interval, col = colour, lwd = 2, lend = 1)
  })
}
