#' Predict along a gradient
#'
#' Shows how species, their richness or their mean traits change with one covariate, or with two.
#'
#' The first focal variable takes even `steps` over its range, and a second its 10th, 50th and 90th
#' percentiles. A factor takes each of its levels, in their order. Every other variable is set in
#' one of three ways:
#'
#' * `others = "regress"` predicts it from the focal variables, by a linear or multinomial
#'   regression. The gradient then shows the total effect, as one would meet it in the field.
#' * `others = "typical"` holds it at its mean or its commonest level, which shows the focal
#'   variables' own effect.
#' * `at` holds it at a given value.
#'
#' A variable that appears only in an offset, such as effort, is held at its mean unless `at` sets
#' it, and so are an `offset` and `trials` that the model was given. All rows share one new unit of
#' each level. At a level with coordinates it lies at the centre of the fitted units.
#'
#' @param fit A fit of a [jsdm_model()].
#' @param along The names of one or two variables of the formula.
#' @param others `"regress"` or `"typical"`.
#' @param at A named list. It gives one value for any other variable, or several for a focal one.
#' @param steps The number of values of a numeric first variable.
#' @inheritParams predict.gannet_jsdm_fit
#' @param type What to predict, as in [predict()][predict.gannet_jsdm_fit].
#' @return A data frame of the formula's variables, the `species` or `trait`, and the `statistics`.
#'   The `estimate` of a count is a median. It has a [plot()][plot.gannet_jsdm_prediction] method,
#'   which also draws the data.
#' @examples
#' survey <- read.csv(system.file("extdata", "simulated_community.csv", package = "gannet"))
#' present <- survey[startsWith(names(survey), "sp")] > 0
#' model <- jsdm_model(present, ~ climate * habitat, survey)
#' posterior <- fit(model, chains = 2, draws = 250, seed = 1)
#' plot(predict_gradient(posterior, c("climate", "habitat"), type = "richness"))
#' predict_gradient(posterior, "habitat", species = "sp01", at = list(climate = 0))
#' @export
predict_gradient <- function(fit, along, type = "response", ..., species = NULL, others = "regress",
                             at = list(), steps = 20, new_units = NULL, as_new = NULL,
                             at_least = NULL, statistics = NULL, level = 0.95, draws = 1000,
                             seed = NULL, threads = NULL) {
  check_dots_unused(..., .aliases = c(focalVariable = "along", non.focalVariables = "at",
                                      ngrid = "steps", measure = "type"))
  call <- rlang::current_env()
  check_is_jsdm_fit(fit)
  fit <- predicted_fit(fit, type, at_least, species, call)
  check_realised(type, TRUE, call)
  model <- fit$model
  check_choice(others, c("regress", "typical"))
  check_whole(steps, 2, 1e4)
  at <- as.list(at)
  check_gradient_variables(model, if_given(along), at, call)
  output <- list(type = type, species = prediction_species(fit, type, species, call),
                 level = check_level(level), at_least = at_least,
                 statistics = checked_statistics(statistics, "data.frame", call))
  settings <- prediction_settings(type, new_units, FALSE, draws, seed, threads, call)
  grid <- gradient_grid(model, along, others, at, steps)
  sites <- gradient_sites(model, grid, checked_as_new(as_new, model, call), call)
  values <- jsdm_predict_values(fit, sites, NULL, settings, output, call)
  # A covariate must not hide a column of the result.
  taken <- c(union(estimate_columns, statistics), "species", "trait")
  names(grid) <- make.unique(c(taken, names(grid)))[-seq_along(taken)]
  jsdm_prediction_frame(values, grid, output, "gannet_jsdm_gradient",
                        list(along = names(grid)[seq_along(along)],
                             observed = gradient_observed(model, along, sites, output, call)))
}

# What was seen of the predicted quantity, in up to 2,000 rows: the `focal` variables, and `values`
# with the prediction's columns. NULL for what is never seen, as the linear predictor.
gradient_observed <- function(model, along, sites, output, call) {
  if (output$type %in% c("link", "detection")) {
    return(NULL)
  }
  species <- output$species
  rows <- thinned_rows(nrow(model$y), 2000)
  y <- species_responses(model, rows, species)
  present <- y > rep((output$at_least %||% (absent_values(model)[species] + 1)) - 1, each = nrow(y))
  if (output$type %in% c("presence", "richness")) {
    y <- present + 0
  } else {
    y[output$type == "amount" & !present] <- NA
    y <- y * gradient_effort(model, sites, rows, species, output$type == "simulated")
  }
  if (output$type == "traits") {
    traits <- suppressMessages(community_traits(model, species, call))
    y <- y - rep(absent_values(model)[species], each = nrow(y))
    y <- `colnames<-`(y %times% traits / rowSums(y), colnames(traits))
  } else if (output$type %in% c("richness", "total")) {
    y <- matrix(rowSums(y))
  }
  list(focal = model$data[rows, along, drop = FALSE], values = y)
}

# What puts each response on the footing of the gradient, whose offset and trials are constant.
gradient_effort <- function(model, sites, rows, species, with_trials) {
  ratio <- matrix(1, length(rows), length(species))
  if (!is.null(model$trials)) {
    ratio <- ratio / model$trials[rows, species]
    ratio <- ratio * if (with_trials) rep(sites$trials[1, species], each = length(rows)) else 1
  }
  if (!is.null(model$offset)) {
    steps <- nrow(sites$x)
    amounts <- amount_columns(model, species)
    species <- pmax(species, amounts)
    used <- matrix(site_offset(sites, seq_len(steps), species), steps, length(species))
    scaled <- (jsdm_property(model$family[species], "has_log_link") | amounts > 0) &
      apply(used, 2, function(own) diff(range(own)) < 1e-8)
    gap <- matrix(used[1, ], length(rows), length(species), byrow = TRUE) -
      site_offset(model, rows, species)
    ratio[, scaled] <- exp(gap[, scaled])
  }
  ratio
}

check_gradient_variables <- function(model, along, at, call) {
  variables <- model$design$variables
  if (length(variables) == 0) {
    abort_input("The model has no covariate to follow.", call = call)
  }
  if (!is.character(along) || !length(along) %in% 1:2 || anyDuplicated(along) > 0) {
    abort_plain("`along` must name one or two variables.",
                i = sprintf("The formula has %s.", listed_names(variables)), call = call)
  }
  for (name in along) {
    check_choice(name, variables, "along", call)
  }
  for (name in names(Filter(is.matrix, model$data[variables]))) {
    abort_plain(sprintf("The variable `%s` is a matrix, which a gradient cannot set.", name),
                i = "Make the rows yourself, and give them to `predict()`.", call = call)
  }
  check_named_list(at, variables, "at", call)
  for (name in names(at)) {
    check_gradient_value(at[[name]], name, model$data[[name]], name %in% along, call)
  }
}

check_gradient_value <- function(value, name, fitted, focal, call) {
  valid <- is.atomic(value) && length(value) > 0 && (focal || length(value) == 1) && !anyNA(value)
  valid <- valid && if (is.factor(fitted)) all(as_labels(value) %in% levels(fitted)) else
    identical(stats::.MFclass(value), stats::.MFclass(fitted))
  if (!valid) {
    abort_plain(
      sprintf("In `at`, `%s` must be %s like those in the data.", name,
              if (focal) "values" else "one value"),
      i = if (is.factor(fitted)) sprintf("Its levels are %s.", listed_names(levels(fitted))),
      call = call
    )
  }
}

# Numbers count as discrete where the formula makes a factor of them, as factor(year) does.
gradient_is_discrete <- function(model, name) {
  values <- model$data[[name]]
  terms <- as.list(attr(model$design$terms, "variables"))[-1]
  as_factor <- terms[attr(model$design$terms, "dataClasses") %in% c("factor", "ordered")]
  is.factor(values) || is.logical(values) ||
    (name %in% unlist(lapply(as_factor, all.vars)) && length(unique(values)) <= 50)
}

# Numbers in the class of `like`, which may be a date.
gradient_numbers <- function(numbers, like) {
  `attributes<-`(as.numeric(numbers), attributes(unname(like[1])))
}

# The focal variables come first.
gradient_grid <- function(model, along, others, at, steps) {
  data <- model$data
  for (name in names(Filter(is.factor, data[names(at)]))) {
    at[[name]] <- factor(as_labels(at[[name]]), levels(data[[name]]),
                         ordered = is.ordered(data[[name]]))
  }
  focal <- lapply(stats::setNames(nm = along), function(name) {
    numbers <- as.numeric(data[[name]])
    at[[name]] %||% if (gradient_is_discrete(model, name)) sort(unique(data[[name]])) else
      gradient_numbers(if (name == along[1]) seq(min(numbers), max(numbers), length.out = steps)
                       else unique(stats::quantile(numbers, c(0.1, 0.5, 0.9))), data[[name]])
  })
  grid <- expand.grid(focal, KEEP.OUT.ATTRS = FALSE, stringsAsFactors = FALSE)
  basis <- gradient_basis(model, grid)
  in_terms <- unlist(lapply(model$design$term_labels, function(term) all.vars(str2lang(term))))
  for (name in setdiff(model$design$variables, along)) {
    # A regression on the intercept alone gives the mean or the commonest level.
    used <- if (others == "regress" && name %in% in_terms) seq_len(ncol(basis$fitted)) else 1
    grid[[name]] <- at[[name]] %||%
      gradient_regression(data[[name]], gradient_is_discrete(model, name),
                          basis$fitted[, used, drop = FALSE], basis$new[, used, drop = FALSE])
  }
  grid
}

# An intercept and the focal variables, in the `fitted` rows and in the `new` ones.
gradient_basis <- function(model, grid) {
  lapply(list(fitted = model$data, new = grid), function(frame) {
    columns <- lapply(names(grid), function(name) {
      fitted <- model$data[[name]]
      if (gradient_is_discrete(model, name)) {
        return(outer(as.character(frame[[name]]), unique(as.character(fitted))[-1], "=="))
      }
      numbers <- as.numeric(fitted)
      (as.numeric(frame[[name]]) - mean(numbers)) / max(stats::sd(numbers), 1e-300)
    })
    do.call(cbind, c(1, columns))
  })
}

gradient_regression <- function(values, discrete, x, new_x) {
  local_fixed_options()
  if (!discrete) {
    beta <- stats::lm.fit(x, as.numeric(values))$coefficients
    return(gradient_numbers(new_x %times% replace(beta, is.na(beta), 0), values))
  }
  kinds <- sort(unique(values))
  kind <- match(values, kinds)
  if (ncol(x) == 1) {
    return(rep(kinds[which.max(tabulate(kind))], nrow(new_x)))
  }
  kinds[max.col(new_x %times% multinomial_coefficients(x, kind), "first")]
}

# A slight ridge keeps the coefficients finite where the classes are separated.
multinomial_coefficients <- function(x, kind) {
  seen <- diag(max(kind))[kind, , drop = FALSE]
  log_chances <- function(beta) {
    scores <- x %times% matrix(beta, ncol(x))
    scores <- scores - scores[cbind(seq_along(kind), max.col(scores, "first"))]
    scores - log(rowSums(exp(scores)))
  }
  best <- stats::optim(
    numeric(ncol(x) * ncol(seen)),
    function(beta) 1e-4 * sum(beta^2) - sum(seen * log_chances(beta)),
    function(beta) 2e-4 * beta - cross_product(x, seen - exp(log_chances(beta))),
    method = "BFGS", control = list(maxit = 500)
  )
  matrix(best$par, ncol(x))
}

gradient_sites <- function(model, grid, as_new, call) {
  sites <- jsdm_rows(model, grid, call)
  if (model$given_offset) {
    given <- as.matrix(species_offset(model$offset, model) -
                         (jsdm_rows(model, model$data, call)$offset %||% 0))
    sites$offset <- (sites$offset %||% 0) +
      matrix(colMeans(given), nrow(grid), species_count(model), byrow = TRUE)
  }
  sites["offset"] <- list(hurdle_offset(sites$offset, model))
  if (!is.null(model$trials)) {
    usual <- round(colSums(model$trials) / pmax(colSums(model$trials > 0), 1))
    sites$trials <- matrix(usual, nrow(grid), ncol(model$y), byrow = TRUE)
  }
  sites$levels <- Map(function(level, name) {
    units <- unplaced_units(level, rep(1, nrow(grid)))
    if (!is.null(level$coords) && !name %in% as_new) {
      units$places <- list(coords = level_centre(level))
      units$scored <- TRUE
    }
    units
  }, model$levels, names(model$levels))
  sites
}
