# Priors, written with R's own distributions: `name ~ shift + scale * dbeta(1.6, 1.2)`.

# Each prior's `forms`, as parse_distribution() takes them, those of R's arguments that must be
# `positive` or `increasing`, and any that is printed as `logged`. Its density and its change of
# variables are in core/infer/distribution.cpp.
prior_distributions <- list(
  dnorm = list(forms = list(dnorm = alist(mean, sd)), positive = "sd"),
  dlnorm = list(forms = list(dlnorm = alist(meanlog, sdlog)), positive = "sdlog", logged = 1),
  dgamma = list(forms = list(dgamma = alist(shape, rate), dgamma = alist(shape, 1 / scale)),
                positive = c("shape", "rate", "scale")),
  dexp = list(forms = list(dexp = alist(rate)), positive = "rate"),
  dbeta = list(forms = list(dbeta = alist(shape1, shape2)), positive = c("shape1", "shape2")),
  dunif = list(forms = list(dunif = alist(min, max)), increasing = c("min", "max")),
  dt = list(forms = list(dt = alist(df)), positive = "df"),
  dcauchy = list(forms = list(dcauchy = alist(location, scale)), positive = "scale"),
  dlogis = list(forms = list(dlogis = alist(location, scale)), positive = "scale"),
  dweibull = list(forms = list(dweibull = alist(shape, scale)), positive = c("shape", "scale"))
)

# Reads `shift + scale * distribution(...)`, for priors and for state-space statements. `forms` has,
# for each family, the ways to call it: by R's name, its arguments in terms of R's. `read()` checks
# any other expression, and gives its value or its code. `label` quotes a function in messages.
# A truncated distribution also has what parse_truncated() adds.
parse_distribution <- function(x, forms, read, refuse, label = "%s", is_prior = FALSE) {
  known <- setdiff(unlist(lapply(forms, names)), "truncated")
  if (calls_any(x, "T")) {
    refuse_bugs_truncation(refuse)
  }
  if (rlang::is_call(x, "truncated")) {
    return(parse_truncated(x, read, refuse, function(inner) {
      parse_distribution(inner, forms, read, refuse, label, is_prior)
    }))
  }
  if (rlang::is_call(x, known)) {
    return(c(match_distribution(x, forms, read, refuse, label), shift = 0, scale = 1))
  }
  parts <- if (rlang::is_call(x, c("(", "+", "-", "*", "/"))) unname(as.list(x)[-1])
  random <- vapply(parts, calls_any, NA, c(known, "truncated"))
  if (sum(random) != 1 || (rlang::is_call(x, "/") && !random[1])) {
    refuse("needs one known distribution, perhaps shifted and scaled",
           i = sprintf("The distributions are %s.", listed(known, 20)))
  }
  term <- parse_distribution(parts[[which(random)]], forms, read, refuse, label, is_prior)
  parts[!random] <- lapply(parts[!random], read)
  with_part <- function(part) read(as.call(c(x[[1]], replace(parts, random, list(part)))))
  if (is_prior) {
    # Checkpoints of format 1 know their model by a checksum, which takes in this rounding.
    term$scale <- (with_part(1) - with_part(0)) * term$scale
  } else if (rlang::is_call(x, c("*", "/"))) {
    term$scale <- with_part(term$scale)
  } else if (rlang::is_call(x, "-") && random[length(random)]) {
    term$scale <- read(call("-", 0, term$scale))
  }
  term$shift <- with_part(term$shift)
  term
}

calls_any <- function(x, functions) {
  any(setdiff(all.names(x), all.vars(x)) %in% functions)
}

refuse_bugs_truncation <- function(refuse) {
  refuse("uses BUGS's `T()`", i = paste(
    "Write `truncated(dnorm(mean, sd), lower = 0, upper = Inf)`.",
    "Unlike BUGS's, `dnorm()` takes an SD and not a precision."
  ))
}

# The term within `truncated()`, with its `bounds`. Its own shift and scale, which come before the
# truncation, are set aside as `inner`.
parse_truncated <- function(x, read, refuse, parse) {
  given <- tryCatch(as.list(match.call(function(distribution, lower, upper) NULL, x))[-1],
                    error = function(error) NULL)
  if (is.null(given$distribution) || length(given) < 2) {
    refuse("must give `truncated()` a distribution, and its `lower` or `upper` bound",
           i = "For example, `truncated(dnorm(0, 1), lower = 0)`.")
  }
  term <- parse(given$distribution)
  if (!is.null(term$bounds)) {
    refuse("has one `truncated()` inside another", i = "Give one of them both bounds.")
  }
  bounds <- lapply(list(given$lower %||% -Inf, given$upper %||% Inf), function(bound) {
    switch(deparse1(bound), "Inf" = , "+Inf" = Inf, "-Inf" = -Inf, read(bound))
  })
  if (identical(bounds[[1]], Inf) || identical(bounds[[2]], -Inf) ||
        (is.numeric(unlist(bounds)) && bounds[[1]] >= bounds[[2]])) {
    refuse("needs `lower` below `upper`")
  }
  c(term[c("family", "arguments", "given")],
    list(shift = 0, scale = 1, bounds = bounds, inner = term[c("shift", "scale")]))
}

# The call's `family`, its `arguments` in the family's order, and those that were `given`.
match_distribution <- function(x, forms, read, refuse, label) {
  name <- as.character(x[[1]])
  density <- getExportedValue("stats", name)
  formals(density) <- formals(density)[-1]
  given <- tryCatch(as.list(match.call(density, x))[-1], error = function(error) list(x = 0))
  defaults <- Filter(is.numeric, as.list(formals(density)))
  family <- names(Filter(function(own) name %in% names(own), forms))
  forms <- forms[[family]][names(forms[[family]]) == name]
  needs <- lapply(forms, function(form) all.vars(as.expression(form)))
  form <- Position(function(need) {
    all(names(given) %in% need) && all(need %in% c(names(given), names(defaults)))
  }, needs)
  if (is.na(form)) {
    wanted <- paste(vapply(needs, paste, "", collapse = " and "), collapse = ", or its ")
    refuse(sprintf("must give %s its %s", sprintf(label, name), wanted),
           i = "The value goes on the left of `~`, and not among the arguments.",
           i = "Give a t its place and width as `location + scale * dt(df)`."[name == "dt"])
  }
  given <- lapply(given, read)
  arguments <- lapply(forms[[form]], function(argument) {
    value <- do.call(substitute, list(argument, c(given, defaults)))
    if (is.call(argument)) read(value) else value
  })
  list(family = family, arguments = arguments, given = given)
}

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

# Names in a prior are looked up in the workspace. One that is also a parameter or a constant of the
# model is refused, since its value there may be left over from a simulation.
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
  refuse <- function(problem, ...) {
    abort_plain(
      sprintf("The prior `%s` %s.", deparse1(formula), problem), ..., call = call,
      i = "Write it as `sigma ~ dlnorm(log(700), 0.5)` or `g0 ~ 0.1 + 0.5 * dbeta(2, 2)`."
    )
  }
  number <- function(expression) {
    value <- tryCatch(eval(expression, environment(formula)), error = function(error) NULL)
    if (!is_number(value)) {
      refuse(sprintf("needs one finite number for `%s`", deparse1(expression)))
    }
    as.numeric(value)
  }
  forms <- lapply(prior_distributions, `[[`, "forms")
  term <- parse_distribution(formula[[3]], forms, number, refuse, is_prior = TRUE)
  entry <- prior_distributions[[term$family]]
  parameters <- unlist(term$arguments)
  for (name in intersect(entry$positive, names(Filter(function(x) x <= 0, term$given)))) {
    refuse(sprintf("needs a positive `%s`", name))
  }
  if (!is.null(entry$increasing) && is.unsorted(parameters, strictly = TRUE)) {
    refuse(sprintf("needs `%s` below `%s`", entry$increasing[1], entry$increasing[2]))
  }
  if (term$scale == 0 || isTRUE(term$inner$scale == 0)) {
    refuse("needs a scale that is finite and not zero")
  }
  prior <- new_prior(formula_target(formula), term$family, parameters, shift = term$shift,
                     scale = term$scale, is_default = FALSE)
  if (is.null(term$bounds)) prior else truncated_prior(prior, term$bounds, term$inner, refuse)
}

# Adds its `truncation`: the two bounds, the log of the mass between them, and its median, all
# before the shift and scale. A prior that its bounds do not cut has none.
truncated_prior <- function(prior, bounds, inner, refuse) {
  prior$shift <- prior$shift + prior$scale * inner$shift
  prior$scale <- prior$scale * inner$scale
  support <- unscaled_prior_quantile(prior, c(0, 1))
  ends <- pmin(pmax(sort((unlist(bounds) - inner$shift) / inner$scale), support[1]), support[2])
  if (identical(ends, support)) {
    return(prior)
  }
  part <- distribution_part(prior$distribution, as.list(prior$parameters), ends[1], ends[2])
  median <- part$quantile(0.5)
  if (!is.finite(part$log_mass) || !isTRUE(median > ends[1] && median < ends[2])) {
    refuse("has no mass between its bounds", i = "Move the bounds, or the distribution.")
  }
  c(prior, list(truncation = c(ends, part$log_mass, median)))
}

# The part of one of R's distributions, such as "dnorm", between two bounds: its `log_mass`, and
# its quantile(). They are found from the log of the nearer tail, so the part may be far out.
distribution_part <- function(name, arguments, lower, upper) {
  in_tail <- function(kind, x, is_lower) {
    do.call(getExportedValue("stats", sub("^d", kind, name)),
            c(list(x), arguments, lower.tail = is_lower, log.p = TRUE))
  }
  is_high <- in_tail("p", lower, TRUE) > log(0.5)
  near <- if (is_high) in_tail("p", lower, FALSE) else in_tail("p", upper, TRUE)
  share <- -expm1((if (is_high) in_tail("p", upper, FALSE) else in_tail("p", lower, TRUE)) - near)
  list(log_mass = near + log(share), quantile = function(p) {
    x <- in_tail("q", near + log1p(-share * if (is_high) p else 1 - p), !is_high)
    pmin(pmax(x, lower), upper)
  })
}

prior_quantile <- function(prior, p) {
  prior$shift + prior$scale * unscaled_prior_quantile(prior, if (prior$scale < 0) 1 - p else p)
}

unscaled_prior_quantile <- function(prior, p) {
  if (!is.null(prior$truncation)) {
    return(distribution_part(prior$distribution, as.list(prior$parameters), prior$truncation[1],
                             prior$truncation[2])$quantile(p))
  }
  do.call(getExportedValue("stats", sub("^d", "q", prior$distribution)),
          c(list(p), as.list(prior$parameters)))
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
    if (!is.null(prior$truncation)) {
      abort_plain(
        sprintf("The prior `%s` is truncated, which only state-space models allow.",
                format_prior(prior)),
        i = "A prior on a bare name is cut to its range, so `sigma ~ dnorm(0, 9)` is half-normal.",
        i = "For other bounds, write `dunif(a, b)` or `a + (b - a) * dbeta(2, 2)`.", call = call
      )
    }
    prior$link <- if (prior$name %in% names(natural)) natural[[prior$name]] else "identity"
    # A prior that is almost all outside the range was meant for the link scale.
    allowed <- sort(natural_value(c(-Inf, Inf), prior$link))
    bulk <- prior_quantile(prior, c(0.01, 0.99))
    if (bulk[2] <= allowed[1] || bulk[1] >= allowed[2]) {
      abort_plain(
        sprintf("The prior `%s` lies outside the range of %s, %s to %s.", format_prior(prior),
                prior$name, allowed[1], allowed[2]),
        i = sprintf("A bare name is on the natural scale. For the %s scale write `beta[%s] ~ `.",
                    prior$link, prior$name), call = call
      )
    }
    defaults[[target]] <- prior
  }
  defaults
}

format_prior <- function(prior) {
  short <- function(x) as.character(signif(x, 4))
  values <- short(prior$parameters)
  logged <- prior_distributions[[prior$distribution]]$logged
  values[logged] <- sprintf("log(%s)", short(exp(prior$parameters[logged])))
  text <- paste0(
    if (prior$shift != 0) paste(short(prior$shift), "+ "),
    if (prior$scale != 1) paste(short(prior$scale), "* "),
    prior$distribution, "(", paste(values, collapse = ", "), ")"
  )
  if (!is.null(prior$truncation)) {
    ends <- sort(prior$shift + prior$scale * prior$truncation[1:2])
    # Undoing the shift can leave a bound of 0 as a rounding error.
    ends[abs(ends) < 1e-12 * abs(prior$shift)] <- 0
    bounds <- paste(c("lower =", "upper ="), short(ends))[is.finite(ends)]
    text <- sprintf("truncated(%s, %s)", text, paste(bounds, collapse = ", "))
  }
  paste(prior$name, "~", text)
}

# `spread` is the position of the log SD of a coefficient that is a random effect.
core_prior <- function(prior = new_prior("", "flat", 0), spread = 0) {
  if (prior$link == "neglog") {
    prior[c("shift", "scale", "link")] <- list(-prior$shift, -prior$scale, "log")
  }
  c(prior, spread = spread)
}

link_value <- function(x, link) {
  switch(link, log = log(x), neglog = log(-x), logit = stats::qlogis(x), x)
}

natural_value <- function(x, link) {
  switch(link, log = exp(x), neglog = -exp(x), logit = stats::plogis(x), x)
}
