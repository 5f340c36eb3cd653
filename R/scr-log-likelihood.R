#' @rdname log_likelihood
#' @export
log_likelihood.gannet_scr_model <- function(model, parameters, # nolint: object_name_linter.
                                            backend = "auto", threads, ..., gradient = FALSE) {
  check_dots_unused(...)
  call <- rlang::current_env()
  rlang::check_required(parameters)
  check_flag(gradient)
  model <- model_for_coefficients(model, parameters)
  points <- as_scr_points(parameters, model, call)
  backend <- choose_backend(backend, if_given(threads),
                            work = scr_work(model, nrow(points), gradient))
  result <- call_core(
    cpp_evaluate(scr_specification(model), backend, points, gradient, report), "Evaluating", call
  )
  if (gradient) {
    colnames(result$gradient) <- colnames(points)
    attr(result$value, "gradient") <- if (is.null(dim(parameters))) result$gradient[1, ] else
      result$gradient
  }
  result$value
}

# Coefficients may also have the names of their draws, such as beta[D].
as_scr_points <- function(parameters, model, call, arg = "parameters") {
  as_points(parameters, names(model$start), call, arg, ", on the link scale",
            function(names) sub("^beta\\[(.*)\\]$", "\\1", names))
}
