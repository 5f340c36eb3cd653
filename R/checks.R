# Argument checks shared by every public function. Each reports against the user's call.

# The layout of stored surveys, meshes, models and fits.
format_version <- 1L

# Refuses anything in the caller's `...`. `aliases` maps other packages' names to ours.
check_dots_unused <- function(..., .aliases = character(), .call = rlang::caller_env()) {
  if (...length() == 0) {
    return(invisible())
  }
  name <- c(...names(), "")[1]
  known <- setdiff(names(formals(rlang::frame_fn(.call))), "...")
  if (is.na(name) || !nzchar(name)) {
    abort_input(c(
      "An unnamed argument was not used.",
      i = "Name it as one of {.or {.arg {known}}}, or remove it."
    ), call = .call)
  }
  meant <- if (name %in% names(.aliases)) .aliases[[name]] else nearest_name(name, known)
  abort_input(c(
    "Argument {.arg {name}} is not used.",
    i = if (is.null(meant)) "Use {.or {.arg {known}}}." else "Did you mean {.arg {meant}}?"
  ), call = .call)
}

check_choice <- function(x, choices, arg = rlang::caller_arg(x), call = rlang::caller_env()) {
  is_string <- rlang::is_string(x)
  if (is_string && x %in% choices) {
    return(invisible(x))
  }
  meant <- if (is_string) nearest_name(x, choices)
  abort_input(c(
    "{.arg {arg}} must be {.or {.val {choices}}}, not {describe_value(x)}.",
    i = if (!is.null(meant)) "Did you mean {.val {meant}}?"
  ), call = call)
}

# `wanted` says what `x` must be.
check_value <- function(x, is_wanted, wanted, arg, call) {
  if (!is_wanted) {
    abort_input("{.arg {arg}} must be {wanted}, not {describe_value(x)}.", call = call)
  }
  invisible(x)
}

check_flag <- function(x, arg = rlang::caller_arg(x), call = rlang::caller_env()) {
  check_value(x, rlang::is_bool(x), "TRUE or FALSE", arg, call)
}

check_string <- function(x, arg = rlang::caller_arg(x), call = rlang::caller_env()) {
  check_value(x, rlang::is_string(x), "one string", arg, call)
}

is_number <- function(x) {
  is.numeric(x) && !has_units(x) && length(x) == 1 && is.finite(x)
}

check_positive <- function(x, arg = rlang::caller_arg(x), call = rlang::caller_env()) {
  check_value(x, is_number(x) && x > 0, "one positive number", arg, call)
}

check_between <- function(x, lower, upper, arg = rlang::caller_arg(x),
                          call = rlang::caller_env()) {
  check_value(x, is_number(x) && x >= lower && x <= upper,
              cli::format_inline("one number from {lower} to {upper}"), arg, call)
}

check_whole <- function(x, lower = 1, upper = .Machine$integer.max, arg = rlang::caller_arg(x),
                        call = rlang::caller_env()) {
  check_value(x, is_number(x) && x == round(x) && x >= lower && x <= upper,
              cli::format_inline("one whole number from {lower} to {upper}"), arg, call)
}

# `makers` names the functions that return the wanted class.
check_object <- function(x, class, makers, arg = rlang::caller_arg(x),
                         call = rlang::caller_env()) {
  if (!inherits(x, class) || !is.list(x)) {
    abort_input(c(
      "{.arg {arg}} must be a {.cls {class}}, not {describe_value(x)}.",
      i = "Make one with {.or {.fn {makers}}}."
    ), call = call)
  }
  if (!identical(x$format_version, format_version)) {
    abort_input(c(
      "{.arg {arg}} has format version {describe_value(x$format_version)}.",
      i = "This gannet reads version {format_version}. Update gannet, or make the object again."
    ), call = call)
  }
  invisible(x)
}

check_level <- function(level, call = rlang::caller_env()) {
  check_between(level, 0.001, 0.99999, call = call)
}

check_is_fit <- function(x, arg = rlang::caller_arg(x), call = rlang::caller_env()) {
  check_object(x, "gannet_fit", "fit", arg, call)
}

need_package <- function(package, reason, call) {
  if (!requireNamespace(package, quietly = TRUE)) {
    abort_input(c(
      "Package {.pkg {package}} is needed {reason}.",
      i = "Install it with {.code install.packages(\"{package}\")}."
    ), call = call)
  }
}

check_distinct_names <- function(names, what, call) {
  if (anyNA(names) || !all(nzchar(names))) {
    abort_plain(sprintf("%s need names, and number %d has none.", what,
                        which(is.na(names) | !nzchar(names))[1]), call = call)
  }
  if (anyDuplicated(names) > 0) {
    abort_plain(sprintf("%s repeat %s.", what, listed_names(unique(names[duplicated(names)]))),
                i = "Give each its own name, or remove the repeats.", call = call)
  }
}

check_named_list <- function(x, known, arg, call, aliases = character()) {
  if (!is.list(x) || !all(nzchar(rlang::names2(x)))) {
    abort_input(c("Every element of {.arg {arg}} must be named.",
                  i = "Give a list with some of {.or {.arg {known}}}."), call = call)
  }
  check_distinct_names(rlang::names2(x), sprintf("The elements of `%s`", arg), call)
  for (name in setdiff(names(x), known)) {
    meant <- if (name %in% names(aliases)) intersect(aliases[[name]], known) else
      nearest_name(name, known)
    abort_input(c(
      "{.arg {name}} in {.arg {arg}} is not used.",
      i = if (length(meant) == 0) "Use {.or {.arg {known}}}." else "Did you mean {.arg {meant}}?"
    ), call = call)
  }
}

check_result_columns <- function(x, needed, call = rlang::caller_env()) {
  if (nrow(x) == 0 || !all(needed %in% names(x))) {
    abort_input(c("{.arg x} has no rows, or has lost a column that is needed.",
                  i = "Use it as it was returned, or subset only its rows."), call = call)
  }
}

argument_labels <- function(expressions) {
  labels <- rlang::names2(expressions)
  for (i in which(!nzchar(labels))) {
    given <- expressions[[i]]
    labels[i] <- if (is.name(given)) as.character(given) else paste("model", i)
  }
  make.unique(labels)
}

# The second argument of predict() is easily taken for the type.
check_type_named <- function(newdata, call) {
  if (rlang::is_string(newdata)) {
    abort_plain(sprintf("`newdata` cannot be the text %s.", quoted(newdata)),
                i = sprintf("To choose what is predicted, name the argument: `type = %s`.",
                            quoted(newdata)), call = call)
  }
}

# The `changes` of update() must be among the `known` arguments of the function named `maker`.
check_changes <- function(changes, known, maker, aliases, call) {
  for (name in setdiff(rlang::names2(changes), known)) {
    meant <- if (name %in% names(aliases)) aliases[[name]] else
      if (nzchar(name)) nearest_name(name, known)
    abort_plain(
      sprintf("%s is not an argument of `%s()`.",
              if (nzchar(name)) sprintf("`%s`", name) else "An unnamed value", maker),
      i = if (isTRUE(meant %in% known)) sprintf("Did you mean `%s`?", meant),
      i = sprintf("Name one of %s.", listed(known, 20)), call = call
    )
  }
  check_distinct_names(rlang::names2(changes), "The arguments", call)
}

# NULL for an argument that was left out.
if_given <- function(argument) {
  if (!missing(argument)) argument
}
