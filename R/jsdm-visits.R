# Repeat visits, for imperfect detection. The model's `y` says whether any visit saw a species, and
# its `visits` hold:
#   y        the records, by row, species and visit
#   x        the unscaled columns of detection, by row, visit and column, and 0 without a visit
#   map      what scales them, as the model's x_map does
#   design   what repeats them on new visits
#   data     their variables, for each visit that was made: all first visits, and then the second

most_jsdm_visits <- 1000
most_detection_columns <- 64

is_occupancy_list <- function(y) {
  is.list(y) && !is.data.frame(y) && "y" %in% names(y)
}

# spOccupancy's list has its species first, and its covariates with it.
from_occupancy_list <- function(arguments, call) {
  given <- arguments$y
  if (!is_occupancy_list(given)) {
    return(arguments)
  }
  check_known_parts(given, c("y", "occ.covs", "det.covs", "coords"), "element", "The list `y`",
                    call)
  if (length(dim(given[["y"]])) != 3) {
    abort_input(c("The list's {.field y} must be an array of species by sites by visits.",
                  i = "For one species, give {.code array(y, c(1, dim(y)))}."), call = call)
  }
  arguments$y <- aperm(given[["y"]], c(2, 1, 3))
  columns <- list()
  for (name in c("occ.covs", "coords")) {
    own <- given[[name]]
    if (!is.null(own) && NROW(own) != nrow(arguments$y)) {
      abort_plain(sprintf("The list's `%s` has %s, for %s.", name, counted(NROW(own), "row"),
                          counted(nrow(arguments$y), "site")),
                  i = "Its `y` is species by sites by visits.", call = call)
    }
    if (name == "coords" && !is.null(own) && is.null(colnames(own))) {
      colnames(own) <- c("X", "Y")[seq_len(ncol(own))]
    }
    columns <- c(columns, as.list(as.data.frame(own)))
  }
  columns <- c(columns, site = list(seq_len(nrow(arguments$y))))
  # A dot in a formula stands for the covariates alone.
  if (is.null(arguments$data)) {
    arguments$place_columns <- setdiff(names(columns), names(as.data.frame(given[["occ.covs"]])))
  }
  arguments$data <- arguments$data %||%
    new_frame(columns[!duplicated(names(columns))], nrow(arguments$y))
  arguments$visit_covariates <- arguments$visit_covariates %||% given$det.covs
  arguments
}

# The `records` of an array of visits, and the matrix `y` that they give. Or else `y` as it is.
pooled_visits <- function(arguments, call) {
  y <- arguments$y
  if (length(dim(y)) != 3) {
    if (!is.null(arguments$detection %||% arguments$visit_covariates)) {
      refuse_single_visit("`y` has a single visit, as it is not an array of three sides.", call)
    }
    return(list(y = y))
  }
  if (!(is.numeric(y) || is.logical(y)) || dim(y)[3] > most_jsdm_visits || length(y) > 2e9) {
    abort_plain("`y` must hold numbers, by row, species and visit.",
                i = "It may have 1,000 visits, and 2 billion cells in all.", call = call)
  }
  check_visit_sides(y, arguments$data, call)
  colnames(y) <- colnames(y) %||% paste0("sp", seq_len(ncol(y)))
  family <- species_families(arguments$family, colnames(y), call)
  is_binary <- jsdm_property(family, "is_binary")
  made <- rowSums(!is.na(y), dims = 2)
  if (!any(is_binary)) {
    abort_plain("`y` has repeat visits, which only the probit `family` takes.",
                i = "Give `y > 0` and that family, or combine each row's visits in a matrix.",
                call = call)
  }
  if (!any(made[, is_binary] > 1)) {
    refuse_single_visit("No row of `y` has more than a single visit for a probit species.", call)
  }
  check_visit_records(y, is_binary, made, call)
  list(y = pooled_records(y, is_binary), records = unclass(y) + 0L)
}

# Other packages put the species first or last, and such an array would fit without complaint.
check_visit_sides <- function(y, data, call) {
  sides <- lower_case(names(dimnames(y)) %||% character(3))
  species <- grep("^(sp|spp|species|taxon|taxa)$", sides)
  remedy <- paste("For species by rows by visits, give `aperm(y, c(2, 1, 3))`. For rows by visits",
                  "by species, give `aperm(y, c(1, 3, 2))`.")
  is_turned <- is.data.frame(data) && nrow(data) != nrow(y) && nrow(data) %in% dim(y)
  if (is_turned || any(species != 2) || grepl("^(visit|rep|replicate|occasion)s?$", sides[2])) {
    abort_plain("The sides of `y` must be rows, species and visits, in that order.",
                x = if (is_turned) {
                  sprintf("It is %s, and `data` has %s.", paste(dim(y), collapse = " by "),
                          counted(nrow(data), "row"))
                }, i = remedy, call = call)
  }
  if (length(species) == 0 && has_species_last(y)) {
    warn_plain(sprintf("`y` is taken as %d species on %d visits, but looks like the reverse.",
                       ncol(y), dim(y)[3]),
               i = remedy, i = "If it is right, give `names(dimnames(y))[2] <- \"species\"`.")
  }
}

# Species have names and are many, and a missed visit leaves a gap for all of them.
has_species_last <- function(y) {
  if (ncol(y) < 2 || dim(y)[3] <= ncol(y)) {
    return(FALSE)
  }
  is_numbered <- function(labels) {
    all(grepl("^(v|visit|rep|occ|occasion|survey)?[ ._]?[0-9]+$", lower_case(as.character(labels))))
  }
  gaps <- rowSums(is.na(y), dims = 2)
  (is_numbered(colnames(y)) && !is_numbered(dimnames(y)[[3]])) ||
    (all(gaps %in% c(0, dim(y)[3])) && any(gaps != gaps[, 1]))
}

# Whether any visit saw each `visited` species, and the one value of any other.
pooled_records <- function(records, visited) {
  pooled <- rowSums(records, na.rm = TRUE, dims = 2)
  pooled[, visited] <- pooled[, visited] > 0
  replace(pooled, rowSums(!is.na(records), dims = 2) == 0, NA)
}

refuse_single_visit <- function(problem, call) {
  abort_plain(problem, x = "`detection` needs repeat visits to tell absence from being missed.",
              i = "Give `y` as rows by species by visits, or a matrix and no `detection`.",
              call = call)
}

check_visit_records <- function(y, is_binary, made, call) {
  wrong <- which(y != 0 & y != 1 & rep(is_binary, each = nrow(y)), arr.ind = TRUE)
  if (nrow(wrong) > 0) {
    abort_plain(sprintf("Species %s has %s in row %d on visit %d, where it needs 0 or 1.",
                        quoted(colnames(y)[wrong[1, 2]]), format(y[wrong[1, , drop = FALSE]]),
                        wrong[1, 1], wrong[1, 3]),
                i = "Give `y > 0` for detections.", call = call)
  }
  repeated <- which(made > 1 & rep(!is_binary, each = nrow(y)), arr.ind = TRUE)
  if (nrow(repeated) > 0) {
    abort_plain(sprintf("Species %s has several visits in row %d, but is not probit.",
                        quoted(colnames(y)[repeated[1, 2]]), repeated[1, 1]),
                i = "Only presences can be missed. Give other species one value in each row.",
                call = call)
  }
}

# From a model whose probit species are seen without fail. It comes before any hurdle's columns.
with_visits <- function(model, records, arguments, data, call) {
  if (is.null(records)) {
    return(model)
  }
  visited <- jsdm_property(model$family, "is_binary")
  model$family[visited] <- "occupancy"
  made <- visits_made(records, visited)
  if (is.null(arguments$detection) && length(arguments$visit_covariates) > 0) {
    warn_plain("The covariates of visits have no effect on the fit without `detection`.",
               i = "Name them there, or give `detection = ~1`.")
  }
  formula <- arguments$detection %||% ~1
  for (given in if (is.list(arguments$visit_covariates)) arguments$visit_covariates) {
    check_row_order(if (!is.data.frame(given) || has_row_names(given)) rownames(given),
                    "visit_covariates", c(list("the rows of `y`" = rownames(records)), data), NULL,
                    call)
  }
  frame <- visit_frame(arguments$visit_covariates, data, formula, made, call)
  built <- new_jsdm_design(formula, frame, "detection", "visit_covariates", call, names(data))
  if (!is.null(built$offset) || ncol(built$x) > most_detection_columns) {
    abort_plain("`detection` can have no offset, and at most 64 columns.",
                i = "Give the log of a visit's effort as a covariate.", call = call)
  }
  x <- matrix(0, length(made), ncol(built$x))
  x[made, ] <- built$x
  model$visits <- list(
    y = records, x = array(x, c(dim(made), ncol(x))), design = built$design,
    map = scaled_columns(built$x, arguments$scale_x, "scale_x", call)$map,
    data = new_frame(as.list(built$frame), sum(made))
  )
  model
}

# Rows by visits: whether any of the `visited` species has a record.
visits_made <- function(records, visited) {
  colSums(aperm(!is.na(records[, visited, , drop = FALSE]), c(2, 1, 3))) > 0
}

# A row for each visit that was made, with the formula's variables of visits and of rows.
visit_frame <- function(covariates, data, formula, made, call) {
  covariates <- covariates %||% list()
  if (!is.list(covariates)) {
    abort_input(c("{.arg visit_covariates} must be a named list.",
                  i = "Give a matrix of rows by visits for each covariate."), call = call)
  }
  check_distinct_names(rlang::names2(covariates), "The elements of `visit_covariates`", call)
  row <- row(made)[made]
  columns <- Map(function(values, name) {
    if (identical(dim(values), dim(made))) {
      return((if (is.data.frame(values)) stacked_visits(values) else values)[c(made)])
    }
    values <- if (is.data.frame(values) && ncol(values) == 1) values[[1]] else values
    if (!is.atomic(values) || NROW(values) != nrow(made) || NCOL(values) != 1) {
      abort_plain(sprintf("In `visit_covariates`, `%s` must be a %d by %d matrix.", name,
                          nrow(made), ncol(made)),
                  i = "Give a value for each row and visit, or one for each row.", call = call)
    }
    values[row]
  }, covariates, names(covariates))
  of_rows <- setdiff(intersect(all.vars(formula), names(data)), names(columns))
  structure(c(columns, data[row, of_rows, drop = FALSE]), class = "data.frame",
            row.names = sprintf("%d, visit %d", row, col(made)[made]))
}

# A data frame's columns, end to end. as.matrix() would make text of dates and factors.
stacked_visits <- function(frame) {
  # read.csv() makes an empty column logical.
  filled <- Filter(function(column) !all(is.na(column)), frame)
  if (length(unique(lapply(filled, class))) != 1) {
    return(c(as.matrix(frame)))
  }
  do.call(c, lapply(unname(as.list(frame)), function(column) {
    if (all(is.na(column))) filled[[1]][rep(NA_integer_, nrow(frame))] else column
  }))
}

# The visits to some rows.
visits_at <- function(visits, rows) {
  if (!is.null(visits)) {
    list(y = visits$y[rows, , , drop = FALSE], x = visits$x[rows, , , drop = FALSE],
         map = visits$map)
  }
}

# By row, column and visit. A column without visits is missing throughout.
visit_records <- function(visits, model, rows, columns) {
  records <- visits$y[rows, column_species(model)[columns], , drop = FALSE]
  records[, !jsdm_property(model$family[columns], "has_visits"), ] <- NA
  records
}

visit_specification <- function(model) {
  visits <- model[["visits"]]
  if (is.null(visits)) {
    return(NULL)
  }
  records <- aperm(visit_records(visits, model, TRUE, seq_along(model$family)), c(1, 3, 2))
  list(
    y = matrix(as.integer(records), ncol = length(model$family)),
    design = matrix(visits$x, ncol = ncol(visits$map)) %times% visits$map,
    mean_variance = model$priors$detection_variance, shape = model$priors$detection_shape,
    rate = model$priors$detection_rate
  )
}

detection_priors <- list(detection_variance = 1, detection_shape = 0.5, detection_rate = 0.04)
