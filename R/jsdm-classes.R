# The classes of ordinal species. All have the same ones, and the core numbers them from 0.

most_jsdm_classes <- 16

# Ordered factors become their classes. Gives `y`, the `labels` of any factors' levels, and the
# number of the `lowest`. That is 1 for the levels 1, 2, 3 and so on, so that each keeps its number.
numbered_classes <- function(y, call) {
  is_ordered <- if (is.data.frame(y)) vapply(y, is.ordered, NA) else FALSE
  if (!any(is_ordered)) {
    return(list(y = y))
  }
  labels <- lapply(y[is_ordered], levels)
  differing <- !vapply(labels, identical, NA, labels[[1]])
  if (any(differing)) {
    abort_plain(sprintf("In `y`, the levels of %s differ from those of %s.",
                        listed_names(names(labels)[differing]), quoted(names(labels)[1])),
                i = "Give every ordered factor the same `levels`, used or not.", call = call)
  }
  lowest <- as.integer(all(labels[[1]] == seq_along(labels[[1]])))
  y[is_ordered] <- lapply(y[is_ordered], function(own) as.integer(own) - 1L + lowest)
  list(y = y, labels = labels[[1]], lowest = lowest, ordered = which(is_ordered))
}

# The model with its number of `classes`. If they start at 1, so does `y_centre`.
with_classes <- function(model, numbered, call) {
  own <- which(jsdm_property(model$family, "has_classes"))
  if (!all(numbered$ordered %in% own)) {
    abort_plain(sprintf("In `y`, %s is an ordered factor.",
                        listed_names(colnames(model$y)[setdiff(numbered$ordered, own)])),
                i = "Give `family = \"ordinal\"`, or make it numeric.", call = call)
  }
  if (length(own) == 0) {
    return(model)
  }
  counts <- vapply(own, function(j) tabulate(model$y[, j] + 1, most_jsdm_classes + 1),
                   numeric(most_jsdm_classes + 1))
  used <- which(rowSums(counts) > 0) - 1
  lowest <- if (0 %in% used) 0 else numbered$lowest %||% 1
  classes <- seq(lowest, max(used, lowest, length(numbered$labels) - 1 + lowest))
  check_classes(classes, used, numbered$labels, call)
  if (lowest == 1) {
    inform_plain("No ordinal species has a 0, so class 1 is taken as absence.",
                 i = "If absences were left blank, make them 0.")
  }
  skips <- apply(counts > 0, 2, function(seen) any(diff(which(seen)) > 1))
  if (any(skips)) {
    inform_plain(sprintf("Some classes are empty for %s.",
                         listed_names(colnames(model$y)[own[skips]])),
                 i = "Their widths there rest mostly on the other species.")
  }
  model$y_centre[own] <- lowest
  model$classes <- length(classes)
  model
}

check_classes <- function(classes, used, labels, call) {
  empty <- setdiff(classes, used)
  if (length(classes) < 2 || length(classes) > most_jsdm_classes) {
    abort_plain(sprintf("The ordinal species of `y` must have from 2 to %d classes, not %d.",
                        most_jsdm_classes, length(classes)),
                i = "Merge neighbouring classes, or choose another `family`.", call = call)
  }
  if (length(empty) > 0) {
    abort_plain(
      sprintf("Class %s is empty: no ordinal species of `y` has it.",
              listed(if (is.null(labels)) empty else quoted(labels[empty + 1 - classes[1]]))),
      i = if (is.null(labels)) "Number the classes without gaps, from 0 for absence." else
        "Drop that level from every factor.", call = call
    )
  }
}

# Each species' response where it is absent.
absent_values <- function(model) {
  own <- seq_len(species_count(model))
  model$y_centre[own] * jsdm_property(model$family[own], "has_classes")
}

check_known_classes <- function(y, model, species, call) {
  for (i in which(jsdm_property(model$family[species], "has_classes"))) {
    classes <- model$y_centre[species[i]] + seq_len(model$classes) - 1
    row <- which(!is.na(y[, i]) & !y[, i] %in% classes)[1]
    if (!is.na(row)) {
      abort_plain(sprintf("Species %s has class %s in row %d, which the model lacks.",
                          quoted(colnames(y)[i]), y[row, i], row),
                  i = sprintf("Its classes are %d to %d.", min(classes), max(classes)), call = call)
    }
  }
}

# The core holds them all in one array, by draw, threshold and column, and pads it.
threshold_count <- function(model) {
  max(model[["classes"]] - 1, 2 * jsdm_property(model$family, "has_cutpoints"))
}

# An ordinal species' threshold is named by the class above it. The first is always 0.
threshold_arrays <- function(model, samples) {
  if (threshold_count(model) == 0) {
    return(list())
  }
  named <- function(flag, rows, names) {
    own <- which(jsdm_property(model$family, flag))
    if (length(own) > 0 && length(rows) > 0) {
      `dimnames<-`(samples$threshold[, rows, own, drop = FALSE],
                   list(NULL, names, colnames(model$y)[own]))
    }
  }
  free <- seq_len((model[["classes"]] %||% 1) - 1)[-1]
  list(threshold = named("has_classes", free, free + max(absent_values(model))),
       cutpoint = named("has_cutpoints", 1:2, c("zero", "one")))
}

# Under one draw, as a matrix with a column for each of `columns`, or NULL.
drawn_thresholds <- function(samples, draw, columns) {
  if (!is.null(samples$threshold)) {
    matrix(samples$threshold[draw, , columns], ncol = length(columns))
  }
}

# How many thresholds a response must pass to reach the class `at_least`, less one.
checked_at_least <- function(at_least, model, species, type, call) {
  if (is.null(at_least)) {
    return(0)
  }
  if (!type %in% c("presence", "richness") ||
        !all(jsdm_property(model$family[species], "has_classes"))) {
    abort_input(c("{.arg at_least} is used only for the presence or richness of ordinal species.",
                  i = "Give {.code type = \"presence\"}, and name such {.arg species}."),
                call = call)
  }
  lowest <- model$y_centre[species[1]]
  check_whole(at_least, lowest + 1, lowest + model$classes - 1, "at_least", call) - lowest - 1
}

# A beta's precision must be large to give small shares, so its prior is centred where the typical
# share has the shape 2.
share_priors <- function(model) {
  own <- jsdm_property(model$family, "has_cutpoints")
  if (any(own)) {
    shares <- pmin(model$y[, own], 1 - model$y[, own])
    shares <- shares[which(shares > 0)]
    list(share_precision = if (length(shares) > 0) min(2 / mean(shares), 1e6) else 10)
  }
}

# What each unit of a species' precision costs in log density. A share that was rounded to a step d
# is off by a variance of d^2 / 12, which costs that over 2 y (1 - y) on average. So no precision
# can claim to know the shares better than they were recorded.
share_damping <- function(model) {
  own <- which(jsdm_property(model$family, "has_cutpoints"))
  if (length(own) == 0) {
    return(NULL)
  }
  y <- model$y[, own, drop = FALSE]
  rounded <- rounding_steps(y[which(y > 0 & y < 1)])
  costs <- matrix(rounded$steps[match(y, rounded$values)]^2 / (24 * y * (1 - y)), nrow(y))
  replace(numeric(ncol(model$y)), own,
          colSums(costs, na.rm = TRUE) + 0.02 / model$priors$share_precision)
}

# The `values` that recur often, and their `steps`: how far each is from another that is not rare.
rounding_steps <- function(shares) {
  values <- unique(shares)
  counts <- tabulate(match(shares, values), length(values))
  common <- utils::head(order(-counts), min(sum(counts > 10), 200))
  list(values = values[common], steps = vapply(common, function(i) {
    min(abs(c(0, 1, values[-i][counts[-i] >= counts[i] / 10]) - values[i]))
  }, 0))
}
