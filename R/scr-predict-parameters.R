# Parameters on their natural scale, at typical or given values of their covariates.

# `newdata` with the variables in `typical`, each of the type that it was fitted with.
checked_newdata <- function(newdata, typical, call) {
  if (is.null(newdata)) {
    return(typical)
  }
  absent <- setdiff(names(typical), names(newdata))
  if (!is.data.frame(newdata) || nrow(newdata) == 0 || length(absent) > 0) {
    abort_plain(
      if (is.data.frame(newdata) && length(absent) > 0) {
        sprintf("`newdata` lacks %s.", listed(absent))
      } else {
        "`newdata` must be a data frame with at least one row."
      },
      i = sprintf("Give it a column for each variable in the formulas: %s.",
                  listed(names(typical))),
      call = call
    )
  }
  new_frame(lapply(stats::setNames(nm = names(typical)), function(name) {
    values <- newdata[[name]]
    known <- levels(typical[[name]])
    values <- if (is.null(known)) values else factor(as_labels(values), known)
    bad <- which(is_unusable(values))
    if (length(bad) > 0) {
      abort_plain(
        sprintf("In row %s of `newdata`, %s is missing or unknown.", listed(bad), name),
        i = if (is.null(known)) "Fill it in." else sprintf("Use one of %s.", listed(quoted(known))),
        call = call
      )
    }
    values
  }), nrow(newdata))
}

reported_parameters <- function(fit, level, per, call) {
  parameter_table(fit, NULL, level, hectares_per(per, call), call)
}

parameter_table <- function(fit, newdata, level, hectares, call) {
  model <- fit$model
  points <- fit_points(fit)
  parameters <- setdiff(names(model$designs), c("resistance", "D"[model$conditional]))
  tables <- lapply(stats::setNames(nm = parameters), function(parameter) {
    frame <- checked_newdata(newdata, model$designs[[parameter]]$typical, call)
    values <- if (parameter == "pmix") mixture_logits(model, frame, points, call) else
      linear_predictor(parameter_rows(model, parameter, frame, call), points)
    estimates <- summarise_points(fit, values, scr_links[[parameter]], level)
    list(frame = frame, estimates = in_units(estimates, if (parameter == "D") hectares else 1))
  })
  if (model$conditional) {
    tables <- c(list(D = derived_density(fit, level, hectares)), tables)
  }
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
  odds <- lapply(seq_along(model$classes), function(class) {
    frame[[model$mixture]][] <- model$classes[class]
    exp(linear_predictor(parameter_rows(model, "pmix", frame, call), points) * (class > 1))
  })
  classes <- frame[[model$mixture]]
  own <- Reduce(`+`, Map(function(x, class) x * (classes == class), odds, model$classes))
  log(own) - log(Reduce(`+`, odds) - own)
}

# A conditional fit's mean density in each session.
derived_density <- function(fit, level, hectares) {
  table <- abundance(fit, level = level)
  table <- table[table$type == "expected", ]
  list(
    frame = if (nrow(table) > 1) table["session"] else new_frame(list(), 1),
    estimates = in_units(table[c("estimate", "se", "lower", "upper")],
                         hectares / unname(mesh_areas(model_meshes(fit$model))))
  )
}
