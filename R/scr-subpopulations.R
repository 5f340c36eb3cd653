# The parts into which `by` divides a population, such as its females and its males. A part is a
# `class` of the mixture, some `strata`, or some of a conditional model's `animals`, in the core's
# order. NULL is the whole population.

# A list of parts, named by level.
subpopulations <- function(model, by, call) {
  check_string(by, "by", call)
  covariates <- if (!is.null(model$open)) names(model$animals)[-1] else
    if (model$conditional) survey_covariate_names(model$data)$Animal
  groups <- c("g"[has_groups(model)], model$groups)
  known <- unique(c(model$hcov, model$mixture, groups, covariates))
  if (!by %in% known) {
    abort_plain(
      sprintf("`by` names %s, which does not divide this model's population.", quoted(by)),
      i = did_you_mean(by, known),
      i = if (length(known) > 0) sprintf("It may be %s.", listed(known)),
      i = "The model needs it as `hcov` or in `groups`, or in a formula with `conditional = TRUE`.",
      call = call
    )
  }
  if (by %in% c(model$hcov, model$mixture)) {
    return(stats::setNames(lapply(seq_along(model$classes), function(i) list(class = i)),
                           model$classes))
  }
  values <- if (by %in% groups) model$strata[[by]] else
    (model$animals[[by]] %||% animal_covariate(model, by))[core_animals(model)$row]
  values <- if (is.character(values)) text_factor(values) else as.factor(values)
  if (anyNA(values) || (!by %in% groups && nlevels(values) > 20)) {
    abort_plain(sprintf("`by` names %s, which has missing values or over 20 levels.", quoted(by)),
                i = "Fill it in and pool its values. A class that is partly known can be `hcov`.",
                call = call)
  }
  lapply(stats::setNames(nm = levels(values)), function(level) {
    stats::setNames(list(values == level), if (by %in% groups) "strata" else "animals")
  })
}

# What `table_of(part)` gives for each part, with a column for its level after the `session`.
by_subpopulation <- function(model, by, call, table_of) {
  if (is.null(by)) {
    return(table_of(NULL))
  }
  tables <- lapply(subpopulations(model, by, call), table_of)
  table <- stack_columns(unname(tables))
  level <- rep(factor(names(tables), names(tables)), vapply(tables, nrow, 0L))
  table <- c(table[1], list(level), table[-1])
  names(table)[2] <- by_column(by)
  new_frame(pick_rows(table, order(table$session)))
}

by_column <- function(by) {
  if (by %in% c(abundance_columns, "floor", "x", "y")) paste0(by, "_level") else by
}

# Models may number their latent classes differently.
check_set_by <- function(set, by, call) {
  for (fit in if (!is.null(by)) set) {
    subpopulations(fit$model, by, call)
    if (is.null(fit$model$hcov) && identical(by, fit$model$mixture)) {
      abort_input(c("Classes that are never known cannot be matched between models.",
                    i = "Give {.arg by} for one fit."), call = call)
    }
  }
}

# Points by strata: the part's share of the expected population, under a full likelihood.
subpopulation_shares <- function(model, points, part) {
  shares <- if (is.null(part$class)) matrix(1, nrow(points), nrow(model$strata)) else
    matrix(mixture_shares(model, points)[, part$class, ], nrow(points))
  t(t(shares) * (part$strata %||% TRUE))
}

# Which of an open model's cohorts are in the part.
cohorts_in <- function(model, part) {
  cohorts <- scr_tables(model)$strata[[1]]$cohorts
  (part$animals %||% rep(TRUE, length(cohorts)))[first_rows(cohorts)]
}
