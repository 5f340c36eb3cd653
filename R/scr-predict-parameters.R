# Parameters on their natural scale, at typical or given values of their covariates.

# `newdata` with the variables in `typical`, each of the type that it was fitted with.
checked_newdata <- function(newdata, typical, call) {
  if (is.null(newdata)) {
    return(typical)
  }
  check_newdata_has(newdata, names(typical), call)
  new_frame(lapply(stats::setNames(nm = names(typical)), function(name) {
    like <- typical[[name]]
    values <- newdata[[name]]
    # NA where a value cannot be of that type. secr's users write a learned response as 0 or 1.
    values <- if (is.factor(like)) {
      factor(as_labels(values), levels(like))
    } else if (is.logical(like)) {
      c(FALSE, TRUE, FALSE, TRUE)[match(as_labels(values), c("FALSE", "TRUE", "0", "1"))]
    } else if (is.numeric(values) || !is.numeric(like)) {
      values
    } else {
      rep(NA_real_, length(values))
    }
    bad <- which(is_unusable(values))
    if (length(bad) > 0) {
      wanted <- if (is.factor(like)) paste("one of", listed(quoted(levels(like)))) else
        if (is.logical(like)) "TRUE or FALSE" else "a finite number"
      abort_plain(
        sprintf("In row %s of `newdata`, %s is missing or not usable.", listed(bad), name),
        i = sprintf("Give %s.", wanted), call = call
      )
    }
    values
  }), nrow(newdata))
}

check_newdata_has <- function(newdata, names, call) {
  absent <- setdiff(names, names(newdata))
  problem <- if (!is.data.frame(newdata) || nrow(newdata) == 0) {
    "`newdata` must be a data frame with at least one row."
  } else if (length(absent) > 0) {
    sprintf("`newdata` lacks %s.", listed(absent))
  }
  if (!is.null(problem)) {
    remedy <- if (length(names) == 0) "Leave it out, since these formulas have no variables." else
      sprintf("Give it a column for each variable in the formulas: %s.", listed(names, 20))
    abort_plain(problem, i = remedy, call = call)
  }
}

# The parameters that formulas give on their natural scale.
scr_reported_names <- function(model) {
  setdiff(names(model$designs), c("resistance", density_name(model)[model$conditional]))
}

# `b` is reported as a ratio to the first session.
reported_link <- function(parameter) {
  if (parameter == "b") "log" else scr_links[[parameter]]
}

scr_parameter_table <- function(fit, newdata, level, hectares, call) {
  model <- fit$model
  designs <- model$designs[scr_reported_names(model)]
  if (!is.null(newdata)) {
    check_newdata_has(newdata, unique(unlist(lapply(designs, `[[`, "variables"))), call)
  }
  tables <- Map(function(parameter, design) {
    frame <- checked_newdata(newdata, design$typical, call)
    estimates <- scr_parameter_estimates(fit, parameter, frame, level, hectares, call)
    list(frame = frame, estimates = estimates)
  }, names(designs), designs)
  derived <- if (model$conditional && !is_cjs(model)) {
    # The mean density of each session, or of an open population's superpopulation.
    table <- abundance_table(fit, NULL, level, population_traits(model)$has_superpopulation, call)
    table <- table[table$type == "expected", ]
    areas <- unname(mesh_areas(model_meshes(model)))[seq_len(nrow(table))]
    own <- list(frame = if (nrow(table) > 1) table["session"] else new_frame(list(), 1),
                estimates = per_area(table[estimate_columns], hectares / areas))
    stats::setNames(list(own), density_name(model))
  }
  callers <- if (has_call_rate(model) && !is.null(tables$D)) {
    own <- replace(tables$D, "estimates", list(per_caller(tables$D$estimates, model, level)))
    list(D_animals = own)
  }
  stack_parameters(c(derived, callers, tables))
}

scr_parameter_estimates <- function(fit, parameter, frame, level, hectares, call) {
  model <- fit$model
  points <- fit_points(fit)
  check_memory(40 * nrow(frame) * nrow(points), "This prediction",
               "Give fewer rows of `newdata` at once.", call)
  values <- if (parameter == "pmix") mixture_logits(model, frame, points, call) else
    linear_predictor(scr_design_rows(model, parameter, frame, call), points)
  estimates <- summarise_points(fit, values, reported_link(parameter), level)
  # On the identity link, the standard error is the delta method's own.
  estimates$se <- estimates$se %||% sqrt(delta_variance(fit, values))
  per_area(estimates[estimate_columns], if (parameter == density_name(model)) hectares else 1)
}

# One table from each parameter's `frame` and `estimates`. A variable that it does not use is NA.
stack_parameters <- function(tables) {
  sizes <- vapply(tables, function(table) nrow(table$frame), 0L)
  variables <- unlist(lapply(unname(tables), function(table) as.list(table$frame)), FALSE)
  variables <- variables[!duplicated(names(variables))]
  new_frame(c(
    list(parameter = rep(names(tables), sizes)),
    stack_columns(Map(function(table, size) {
      c(utils::modifyList(pick_rows(variables, rep(NA_integer_, size)), as.list(table$frame)),
        table$estimates)
    }, tables, sizes))
  ))
}

# The logit of each row's class share.
mixture_logits <- function(model, frame, points, call) {
  size <- length(model$classes)
  row <- rep(seq_len(nrow(frame)), each = size)
  every <- new_frame(pick_rows(frame, row))
  every[[model$mixture]][] <- model$classes
  is_own <- every[[model$mixture]] == frame[[model$mixture]][row]
  # The first class is the base, so its predictor is zero.
  rows <- lapply(scr_design_rows(model, "pmix", every, call), `*`, duplicated(row))
  shares <- matrix(mixture_shares(model, points, rows), nrow(points))
  # The other classes are added up, since one minus a share near 1 has few digits.
  t(log(shares[, is_own, drop = FALSE])) -
    unname(log(rowsum(t(shares[, !is_own, drop = FALSE]), row[!is_own])))
}
