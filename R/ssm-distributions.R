# The distributions of state-space statements. Each has a struct of the same name and arguments in
# core/ssm/distributions.cpp. These draw with R's own samplers, so that they can test the core.

# * `forms`: each of R's ways to write it, as its arguments in terms of R's (parse_distribution()).
# * `ranges`: the limits of those of R's arguments that have any.
# * `support`: the values that may be observed, as a name in `ssm_supports`.
# * `draw(n, ...)` and `moments(...)`, which gives the mean and SD, take its arguments in order.
# * `log_scale`: whether those moments are of its log.
ssm_family <- function(forms, ranges, support, draw, moments, log_scale = FALSE) {
  stopifnot(support %in% names(ssm_supports), lengths(forms) == length(formals(moments)))
  list(forms = forms, ranges = ranges, support = support, draw = draw, moments = moments,
       log_scale = log_scale)
}

ssm_supports <- list(
  real = list(text = "a finite number", holds = function(y) is.finite(y)),
  positive = list(text = "positive", holds = function(y) y > 0 & is.finite(y)),
  unit = list(text = "between 0 and 1", holds = function(y) y > 0 & y < 1),
  count = list(text = "a whole number of 0 or more",
               holds = function(y) y >= 0 & y == round(y) & is.finite(y))
)

ssm_families <- list(
  normal = ssm_family(
    list(dnorm = alist(mean, sd)), list(sd = c(0, Inf)), "real",
    function(n, mean, sd) stats::rnorm(n, mean, sd), function(mean, sd) list(mean, sd)
  ),
  lognormal = ssm_family(
    list(dlnorm = alist(meanlog, sdlog)), list(sdlog = c(0, Inf)), "positive", log_scale = TRUE,
    function(n, mean, sd) stats::rlnorm(n, mean, sd), function(mean, sd) list(mean, sd)
  ),
  uniform = ssm_family(
    list(dunif = alist(min, max)), list(), "real",
    function(n, a, b) stats::runif(n, a, b), function(a, b) list((a + b) / 2, (b - a) / sqrt(12))
  ),
  gamma = ssm_family(
    list(dgamma = alist(shape, 1 / rate), dgamma = alist(shape, scale), dexp = alist(1, 1 / rate)),
    list(shape = c(0, Inf), rate = c(0, Inf), scale = c(0, Inf)), "positive",
    function(n, shape, scale) stats::rgamma(n, shape, scale = scale),
    function(shape, scale) list(shape * scale, sqrt(shape) * scale)
  ),
  beta = ssm_family(
    list(dbeta = alist(shape1, shape2)), list(shape1 = c(0, Inf), shape2 = c(0, Inf)), "unit",
    function(n, a, b) stats::rbeta(n, a, b),
    function(a, b) list(a / (a + b), sqrt(a * b / (a + b + 1)) / (a + b))
  ),
  binomial = ssm_family(
    list(dbinom = alist(size, prob)), list(size = c(0, Inf), prob = c(0, 1)), "count",
    function(n, size, p) stats::rbinom(n, size, p),
    function(size, p) list(size * p, sqrt(size * p * (1 - p)))
  ),
  poisson = ssm_family(
    list(dpois = alist(lambda)), list(lambda = c(0, Inf)), "count",
    function(n, mean) stats::rpois(n, mean), function(mean) list(mean, sqrt(mean))
  ),
  "negative binomial" = ssm_family(
    list(dnbinom = alist(size, (1 - prob) / prob), dnbinom = alist(size, mu / size)),
    list(size = c(0, Inf), prob = c(0, 1), mu = c(0, Inf)), "count",
    function(n, size, odds) stats::rpois(n, stats::rgamma(n, size, scale = odds)),
    function(size, odds) list(size * odds, sqrt(size * odds * (1 + odds)))
  )
)

ssm_forms <- lapply(ssm_families, `[[`, "forms")
ssm_distribution_calls <- unlist(lapply(ssm_forms, names), use.names = FALSE)

# A statement holds its distribution's arguments in order, as `a`, `b` and so on.
ssm_arguments <- function(statement) {
  unname(statement[letters[seq_along(ssm_forms[[statement$family]][[1]])]])
}

# The rest take a statement whose expressions have been evaluated, by ssm_distribution().
ssm_draw <- function(distribution) {
  draw <- ssm_families[[distribution$family]]$draw
  arguments <- c(length(distribution$shift), ssm_arguments(distribution))
  distribution$shift + distribution$scale * suppressWarnings(do.call(draw, arguments))
}

# The mean, or a lognormal's median.
ssm_centre <- function(distribution) {
  family <- ssm_families[[distribution$family]]
  mean <- suppressWarnings(do.call(family$moments, ssm_arguments(distribution)))[[1]]
  distribution$shift + distribution$scale * if (family$log_scale) exp(mean) else mean
}

ssm_residual <- function(distribution, y) {
  family <- ssm_families[[distribution$family]]
  moments <- suppressWarnings(do.call(family$moments, ssm_arguments(distribution)))
  x <- (y - distribution$shift) / distribution$scale
  ((if (family$log_scale) suppressWarnings(log(x)) else x) - moments[[1]]) / moments[[2]]
}
