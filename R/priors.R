# Priors, written with R's own distributions: `name ~ shift + scale * dbeta(1.6, 1.2)`.

# Each distribution's arguments in the core's order, and which of them must be positive.
prior_distributions <- list(
  dnorm = c(mean = FALSE, sd = TRUE), dlnorm = c(meanlog = FALSE, sdlog = TRUE),
  dgamma = c(shape = TRUE, rate = TRUE), dexp = c(rate = TRUE),
  dbeta = c(shape1 = TRUE, shape2 = TRUE), dunif = c(min = FALSE, max = FALSE), dt = c(df = TRUE),
  dcauchy = c(location = FALSE, scale = TRUE), dlogis = c(location = FALSE, scale = TRUE),
  dweibull = c(shape = TRUE, scale = TRUE)
)

# `link` is the one between `name` and its coefficient.
new_prior <- function(name, distribution, parameters, link = "identity", shift = 0, scale = 1,
                      is_default = TRUE) {
  list(name = name, distribution = distribution, parameters = unname(parameters), link = link,
       shift = shift, scale = scale, is_default = is_default)
}

as_formula_list <- function(x, arg, example, call) {
  x <- if (rlang::is_formula(x)) list(x) else x %||% list()
  if (!is.list(x) || !all(vapply(x, inherits, NA, "formula"))) {
    abort_input(c(
      "{.arg {arg}} must be a list of formulas, not {describe_value(x)}.",
      i = "Write it as {.code {arg} = list({example})}."
    ), call = call)
  }
  for (i in which(lengths(lapply(x, unclass)) == 2)) {
    name <- rlang::names2(x)[i]
    if (!nzchar(name)) {
      abort_input(c(
        "Formula {i} of {.arg {arg}} has nothing on its left.",
        i = "Name the parameter, as in {.code {example}}."
      ), call = call)
    }
    x[[i]] <- rlang::new_formula(as.name(name), x[[i]][[2]], environment(x[[i]]))
  }
  unname(x)
}

formula_target <- function(formula) {
  left <- formula[[2]]
  if (rlang::is_call(left, "[", n = 2)) {
    return(sprintf("%s[%s]", deparse1(left[[2]]), formula_target(call("~", left[[3]], 1))))
  }
  if (is.name(left) || is.character(left)) as.character(left) else deparse1(left)
}

# A name within a prior is looked up in the workspace, where a simulation may have left values under
# the names of the model's parameters and `constants`.
parse_priors <- function(priors, call, constants = list()) {
  formulas <- as_formula_list(priors, "priors", "sigma ~ dlnorm(log(700), 0.5)", call)
  targets <- base_name(vapply(formulas, formula_target, ""))
  Map(function(formula, own) {
    used <- all.vars(formula[[3]])
    differs <- function(name) {
      !isTRUE(all.equal(get0(name, environment(formula) %||% baseenv()), constants[[name]]))
    }
    for (name in c(intersect(used, setdiff(targets, own)),
                   Filter(differs, intersect(used, names(constants))))) {
      abort_plain(
        sprintf("The prior `%s` uses %s, which is a %s of the model.", deparse1(formula), name,
                if (name %in% targets) "parameter" else "constant"),
        i = "A prior takes only numbers, so write the number.",
        i = "In a state-space model, draw what depends on a parameter in `initial`.", call = call
      )
    }
    parse_prior(formula, call)
  }, formulas, targets)
}

parse_prior <- function(formula, call) {
  refuse <- function(problem) {
    abort_plain(
      sprintf("The prior `%s` %s.", deparse1(formula), problem),
      i = "Write it as `sigma ~ dlnorm(log(700), 0.5)` or `g0 ~ 0.1 + 0.5 * dbeta(2, 2)`.",
      i = sprintf("The distributions are %s.", listed(names(prior_distributions), 20)), call = call
    )
  }
  number <- function(expression) {
    value <- tryCatch(eval(expression, environment(formula)), error = function(error) NULL)
    if (!is_number(value)) {
      refuse(sprintf("needs one finite number for `%s`", deparse1(expression)))
    }
    as.numeric(value)
  }
  term <- linear_term(formula[[3]], number, refuse)
  if (term$scale == 0 || !is.finite(term$scale + term$shift)) {
    refuse("needs a scale that is finite and not zero")
  }
  distribution <- rlang::call_name(term$call)
  new_prior(formula_target(formula), distribution, prior_parameters(term$call, number, refuse),
            shift = term$shift, scale = term$scale, is_default = FALSE)
}

# Reads an expression as shift + scale * call, where the call is its only distribution.
linear_term <- function(expression, number, refuse) {
  if (rlang::is_call(expression, names(prior_distributions))) {
    return(list(call = expression, shift = 0, scale = 1))
  }
  parts <- if (rlang::is_call(expression, c("(", "+", "-", "*", "/"))) as.list(expression)[-1]
  random <- vapply(parts, function(part) any(all.names(part) %in% names(prior_distributions)), NA)
  if (sum(random) != 1 || (rlang::is_call(expression, "/") && random[2])) {
    refuse("must be one known distribution, perhaps shifted and scaled")
  }
  term <- linear_term(parts[[which(random)]], number, refuse)
  parts[!random] <- lapply(parts[!random], number)
  at <- function(value) do.call(as.character(expression[[1]]), replace(parts, random, value))
  list(call = term$call, shift = at(term$shift), scale = (at(1) - at(0)) * term$scale)
}

prior_parameters <- function(call, number, refuse) {
  distribution <- rlang::call_name(call)
  positive <- prior_distributions[[distribution]]
  density <- getExportedValue("stats", distribution)
  formals(density) <- formals(density)[-1]
  given <- tryCatch(as.list(match.call(density, call))[-1], error = function(error) list(x = 0))
  if (distribution == "dgamma" && !is.null(given$scale) && is.null(given$rate)) {
    given <- c(given[names(given) != "scale"], rate = 1 / number(given$scale))
  }
  arguments <- utils::modifyList(as.list(formals(density))[names(positive)], given)
  if (length(arguments) > length(positive) || any(vapply(arguments, rlang::is_missing, NA))) {
    refuse(sprintf("must give %s its %s", distribution, paste(names(positive), collapse = " and ")))
  }
  values <- vapply(arguments, number, 0)
  if (any(positive & values <= 0)) {
    refuse(sprintf("needs a positive `%s`", names(positive)[positive & values <= 0][1]))
  }
  if (distribution == "dunif" && values[1] >= values[2]) {
    refuse("needs `min` below `max`")
  }
  values
}

prior_quantile <- function(prior, p) {
  sort(prior$shift + prior$scale * prior_function(prior, "q", p))
}

# Puts the user's priors in place of the defaults, which are named by coefficient or spread.
# `natural` holds the links of those whose bare name means the natural scale.
merge_priors <- function(defaults, given, natural, call) {
  spread <- startsWith(names(defaults), "sd[")
  choices <- c(names(defaults), sprintf("beta[%s]", names(defaults)[!spread]))
  targets <- c(names(defaults), names(defaults)[!spread])
  for (prior in given) {
    target <- targets[match(prior$name, choices)]
    if (is.na(target) || !defaults[[target]]$is_default) {
      abort_plain(
        if (is.na(target)) sprintf("`priors` names %s, which the model lacks.", quoted(prior$name))
        else sprintf("`priors` has two priors for %s.", quoted(target)),
        i = if (is.na(target)) did_you_mean(prior$name, choices),
        i = sprintf("Give at most one for each of %s.", listed(names(defaults), 30)), call = call
      )
    }
    prior$link <- if (prior$name %in% names(natural)) natural[[prior$name]] else "identity"
    check_prior_support(prior, call)
    defaults[[target]] <- prior
  }
  defaults
}

check_prior_support <- function(prior, call) {
  allowed <- switch(prior$link, log = c(0, Inf), logit = c(0, 1), c(-Inf, Inf))
  # A prior that is almost all outside the range was meant for the link scale.
  bulk <- prior_quantile(prior, c(0.01, 0.99))
  if (bulk[2] <= allowed[1] || bulk[1] >= allowed[2]) {
    abort_plain(
      sprintf("The prior `%s` lies outside the range of %s, %s to %s.", format_prior(prior),
              prior$name, allowed[1], allowed[2]),
      i = sprintf("A bare name is on the natural scale. For the %s scale write `beta[%s] ~ `.",
                  prior$link, prior$name),
      call = call
    )
  }
}

format_prior <- function(prior) {
  short <- function(x) as.character(signif(x, 4))
  values <- short(prior$parameters)
  if (prior$distribution == "dlnorm") {
    values[1] <- sprintf("log(%s)", short(exp(prior$parameters[1])))
  }
  paste0(
    prior$name, " ~ ", if (prior$shift != 0) paste(short(prior$shift), "+ "),
    if (prior$scale != 1) paste(short(prior$scale), "* "),
    prior$distribution, "(", paste(values, collapse = ", "), ")"
  )
}

# `spread` is the position of the log SD of a coefficient that is a random effect.
core_prior <- function(prior = new_prior("", "flat", 0), spread = 0) {
  c(prior[c("distribution", "link", "shift", "scale")],
    list(parameters = c(prior$parameters, 0)[1:2], spread = spread))
}

link_value <- function(x, link) {
  switch(link, log = log(x), logit = stats::qlogis(x), x)
}

natural_value <- function(x, link) {
  switch(link, log = exp(x), logit = stats::plogis(x), x)
}

# The prior's own variate's density or quantile, by the `letter` that R gives them.
prior_function <- function(prior, letter, x, ...) {
  f <- getExportedValue("stats", sub("^d", letter, prior$distribution))
  do.call(f, c(list(x), as.list(prior$parameters), list(...)))
}
