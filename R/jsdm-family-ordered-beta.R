jsdm_family_table$ordered_beta <- new_jsdm_family(
  "ordered beta", variance = "none", has_amount = TRUE, has_size = TRUE, has_cutpoints = TRUE,
  is_whole = FALSE, is_stepped = TRUE, hidden_variance = 1, kind = "shares",
  outside = function(y, trials) y < 0 | y > 1,
  advice = "It takes shares from 0 to 1. Divide percentages by 100.",
  draw = function(link, size, thresholds, column, ...) {
    latent <- link + stats::rnorm(length(link))
    share <- stats::rbeta(length(link), size * stats::pnorm(link), size * stats::pnorm(-link))
    # Rounding must not turn a share into an absence.
    share <- pmin(pmax(share, .Machine$double.xmin), 1 - .Machine$double.eps)
    ifelse(latent > thresholds[2, column], 1, (latent > thresholds[1, column]) * share)
  },
  distribution = function(y, link, spread, size, thresholds, column, ...) {
    under <- function(k) stats::pnorm(thresholds[k, column], link, sqrt(1 + spread^2))
    is_share <- y > 0 & y < 1
    cells <- list(y = y, link = link, spread = spread, size = size,
                  lower = thresholds[1, column], upper = thresholds[2, column])
    up_to <- under(1)
    up_to[is_share] <- up_to[is_share] + do.call(share_chance, pick_rows(cells, which(is_share)))
    list(below = ifelse(y == 1, under(2), up_to * is_share), up_to = pmax(up_to, y == 1))
  },
  scores = function(...) score_counts(...),
  # What the core's beta_kernel() leaves out.
  log_constant = function(y, size, ...) {
    is_share <- !is.na(y) & y > 0 & y < 1
    tcross_product(lgamma(size) - size * log(size) + size + 2 - log(2 * pi), is_share + 0) -
      rep(rowSums(ifelse(is_share, log(y * (1 - y)), 0)), each = nrow(size))
  }
)

# The chance of a response above 0 and at most y, if the linear predictor is N(link, spread^2). A
# precise beta makes a step where its mean passes y, so the quadrature is split about there.
share_chance <- function(y, link, spread, size, lower, upper) {
  given <- function(z) {
    (stats::pnorm(upper - z) - stats::pnorm(lower - z)) *
      stats::pbeta(y, size * stats::pnorm(z), size * stats::pnorm(-z))
  }
  if (all(spread == 0)) {
    return(given(link))
  }
  middle <- stats::qnorm(y)
  width <- 4 * sqrt(y * (1 - y) / (size + 1)) / stats::dnorm(middle)
  ends <- lapply(list(-Inf, middle - width, middle, middle + width, Inf), stats::pnorm, link,
                 spread)
  nodes <- c(0.0198550718, 0.1016667613, 0.2372337950, 0.4082826788) # Gauss-Legendre, on (0, 1)
  weights <- c(0.0506142681, 0.1111905172, 0.1568533229, 0.1813418917)
  total <- 0
  for (part in 1:4) {
    mass <- ends[[part + 1]] - ends[[part]]
    for (i in 1:8) {
      place <- pmin(pmax(ends[[part]] + mass * c(nodes, 1 - nodes)[i], 1e-12), 1 - 1e-12)
      total <- total + mass * rep(weights, 2)[i] * given(link + spread * stats::qnorm(place))
    }
  }
  total
}
