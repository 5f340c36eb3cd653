# What a formula reads. A model keeps a copy of all of it that is not data, so that its results
# never depend on the workspace.

# The variables that must come from the data. A smooth's settings, such as `k`, do not.
formula_variables <- function(expression) {
  found <- character()
  # A sum nests as deeply as it is long, which is too deep for recursion.
  pending <- list(expression)
  while (length(pending) > 0) {
    part <- pending[1]
    pending <- pending[-1]
    if (!is.call(part[[1]])) {
      found <- c(found, all.vars(part[[1]]))
      next
    }
    parts <- as.list(part[[1]])[-1]
    if (is_smooth(part[[1]])) {
      parts <- parts[rlang::names2(parts) %in% c("", "by")]
    }
    pending <- c(parts, pending)
  }
  setdiff(found, "pi")
}

# A one-sided formula that holds the few objects it needs, and sees no others but base R's.
portable_formula <- function(formula) {
  right <- formula[[length(formula)]]
  called <- called_names(right)
  names <- setdiff(c(called, setdiff(all.vars(right), formula_variables(right))), smooth_makers)
  kept <- new.env(parent = baseenv())
  copy_objects(names, called, environment(formula) %||% globalenv(), kept, new.env())
  rlang::new_formula(NULL, right, if (length(kept) == 0) baseenv() else kept)
}

called_names <- function(code) {
  names <- all.names(code)
  distinct <- unique(names)
  uses <- function(names) tabulate(match(names, distinct), length(distinct))
  distinct[uses(names) > uses(all.vars(code, unique = FALSE))]
}

# Copies what `names` mean in `source` to `target`, unless its parent already has it. As in R, a
# name that is `called` passes over data to find a function.
copy_objects <- function(names, called, source, target, copies) {
  for (name in names) {
    mode <- if (name %in% called && exists(name, source, mode = "function")) "function" else "any"
    value <- get0(name, source, mode = mode)
    provided <- get0(name, parent.env(target), mode = mode, inherits = FALSE) %||%
      get0(name, baseenv(), mode = mode)
    if (exists(name, source, mode = mode) && (is.null(value) || !identical(value, provided))) {
      assign(name, self_contained(value, copies), envir = target)
    }
  }
}

# `copies` records what has been copied, as functions may call each other in a circle.
self_contained <- function(x, copies) {
  if (rlang::is_bare_list(x)) {
    return(replace(x, seq_along(x), lapply(x, self_contained, copies)))
  }
  home <- if (is.environment(x)) x else if (rlang::is_closure(x) && !isS4(x)) environment(x)
  if (is.null(home) || isNamespace(home) || identical(home, baseenv())) {
    return(x)
  }
  address <- rlang::obj_address(x)
  if (is.null(copies[[address]])) {
    # A function that a package made, as approxfun() does, still needs that package.
    kept <- new.env(parent = if (isNamespace(topenv(home))) topenv(home) else baseenv())
    if (is.environment(x)) {
      attributes(kept) <- attributes(x)
      copies[[address]] <- kept
      copy_objects(ls(x, all.names = TRUE), NULL, x, kept, copies)
    } else {
      copies[[address]] <- `environment<-`(utils::removeSource(x), kept)
      names <- globals::findGlobals(x, home, method = "ordered", dotdotdot = "ignore")
      # A method, or an object fetched by get(), is named only in a string.
      words <- strings_in(body(x))
      methods <- if ("UseMethod" %in% names) {
        Filter(function(name) any(startsWith(name, paste0(words, "."))), ls(home))
      }
      names <- c(names, methods, words[any(c("get", "get0", "do.call", "match.fun") %in% names)])
      copy_objects(names, setdiff(all.names(body(x)), all.vars(body(x))), home, kept, copies)
    }
  }
  copies[[address]]
}

strings_in <- function(code) {
  if (is.call(code)) unlist(lapply(as.list(code), strings_in)) else
    if (is.character(code)) code[nzchar(code)]
}
