# Argument checks shared by every public function. Each reports against the user's call.

# The layout of stored surveys, meshes, models and fits.
format_version <- 1L

abort_input <- function(message, call = rlang::caller_env(), .envir = parent.frame()) {
  cli::cli_abort(message, class = "gannet_error_input", call = call, .envir = .envir)
}

warn_input <- function(message, .envir = parent.frame()) {
  cli::cli_warn(message, class = "gannet_warning_input", .envir = .envir)
}

describe_value <- function(x) {
  if (is.null(x)) {
    "NULL"
  } else if (is.atomic(x) && length(x) == 1 && !is.object(x)) {
    if (is.character(x)) encodeString(x, quote = "\"") else format(x)
  } else {
    sprintf("an object of class <%s> and length %d", class(x)[1], length(x))
  }
}

# The choice that `name` is most likely a slip for, or NULL when none is close.
nearest_name <- function(name, choices) {
  if (length(choices) == 0) {
    return(NULL)
  }
  distance <- drop(utils::adist(name, choices, ignore.case = TRUE))
  prefixed <- startsWith(choices, name) | startsWith(name, choices)
  distance[prefixed] <- pmin(distance[prefixed], 1)
  if (min(distance) <= max(1, nchar(name) %/% 2)) choices[which.min(distance)]
}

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

check_flag <- function(x, arg = rlang::caller_arg(x), call = rlang::caller_env()) {
  if (!rlang::is_bool(x)) {
    abort_input("{.arg {arg}} must be TRUE or FALSE, not {describe_value(x)}.", call = call)
  }
  invisible(x)
}

check_string <- function(x, arg = rlang::caller_arg(x), call = rlang::caller_env()) {
  if (!rlang::is_string(x)) {
    abort_input("{.arg {arg}} must be one string, not {describe_value(x)}.", call = call)
  }
  invisible(x)
}

is_number <- function(x) {
  is.numeric(x) && length(x) == 1 && is.finite(x)
}

check_positive <- function(x, arg = rlang::caller_arg(x), call = rlang::caller_env()) {
  if (!is_number(x) || x <= 0) {
    abort_input("{.arg {arg}} must be one positive number, not {describe_value(x)}.", call = call)
  }
  invisible(x)
}

check_between <- function(x, lower, upper, arg = rlang::caller_arg(x),
                          call = rlang::caller_env()) {
  if (!is_number(x) || x < lower || x > upper) {
    abort_input(
      "{.arg {arg}} must be one number from {lower} to {upper}, not {describe_value(x)}.",
      call = call
    )
  }
  invisible(x)
}

check_whole <- function(x, lower = 1, upper = .Machine$integer.max, arg = rlang::caller_arg(x),
                        call = rlang::caller_env()) {
  if (!is_number(x) || x != round(x) || x < lower || x > upper) {
    abort_input(
      "{.arg {arg}} must be one whole number from {lower} to {upper}, not {describe_value(x)}.",
      call = call
    )
  }
  invisible(x)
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
