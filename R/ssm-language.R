# The language of state-space models: quoted R, read into checked statements.

# The core's own operations, with their numbers of arguments.
ssm_operations <- c(
  ifelse = 3, "+" = 2, "-" = 2, "*" = 2, "/" = 2, "^" = 2, min = 2, max = 2, "<" = 2, "==" = 2,
  abs = 1, floor = 1, round = 1, sqrt = 1, exp = 1, expm1 = 1, log = 1, log1p = 1, lgamma = 1,
  sin = 1
)

# The other functions, written with those.
ssm_macros <- alist(
  ">" = y < x, "<=" = 1 - (y < x), ">=" = 1 - (x < y), "!=" = 1 - (x == y), "!" = x == 0,
  "&" = (x != 0) * (y != 0), "|" = max(x != 0, y != 0), "%/%" = floor(x / y),
  "%%" = x - y * floor(x / y), ceiling = -floor(-x), sign = (0 < x) - (x < 0),
  log2 = log(x) / log(2), log10 = log(x) / log(10), plogis = 1 / (1 + exp(-x)),
  qlogis = log(x / (1 - x)), cos = sin(x + 1.5707963267948966), tan = sin(x) / cos(x),
  tanh = 1 - 2 / (1 + exp(2 * x))
)

ssm_synonyms <- c(pmin = "min", pmax = "max", "&&" = "&", "||" = "|", "if" = "ifelse")

replace_names <- function(expression, values) {
  if (is.name(expression)) {
    return(values[[as.character(expression)]] %||% expression)
  }
  if (is.call(expression)) {
    expression <- as.call(c(expression[[1]],
                            lapply(as.list(expression)[-1], replace_names, values)))
  }
  expression
}

# A function that stops with a problem of one statement.
statement_refuser <- function(statement, call) {
  function(problem, ...) {
    abort_plain(sprintf("In `%s`, the statement `%s` %s.", statement$section, statement$text,
                        problem), ..., call = call)
  }
}

# The lines of quoted code, each with its `section` and `text`.
code_lines <- function(code, section, call) {
  if (is.expression(code)) {
    code <- as.call(c(as.name("{"), as.list(code)))
  }
  if (!is.call(code) && !is.null(code)) {
    abort_plain(sprintf("`%s` must be quoted R code, not %s.", section, describe_value(code)),
                i = sprintf("Write `%s = quote({ ... })`.", section), call = call)
  }
  flatten <- function(x) if (rlang::is_call(x, "{")) do.call(c, lapply(x[-1], flatten)) else list(x)
  lapply(if (!is.null(code)) flatten(code), function(line) {
    text <- gsub("\\s+", " ", deparse1(line))
    list(section = section, code = line,
         text = if (nchar(text) > 200) paste0(substr(text, 1, 197), "...") else text)
  })
}

# A statement has a `target`, and then a `value`, or a `family` with its arguments `a`, `b` and so
# on, R's arguments as they were `given`, a `shift` and a `scale`.
ssm_parse_statements <- function(code, section, call) {
  lapply(code_lines(code, section, call), function(line) {
    refuse <- statement_refuser(line, call)
    code <- line$code
    check_ssm_depth(list(code), refuse)
    line$code <- NULL
    if (section == "constraints") {
      if (!rlang::is_call(code, c("<", "<=", ">", ">=", "&", "&&", "|", "||"))) {
        refuse("is not a comparison", i = "Write a condition such as `a + b < 1`.")
      }
      return(c(line, list(value = checked_expression(code, refuse))))
    }
    kinds <- c("<-", "=", "~"[section != "derived"])
    if (!rlang::is_call(code, kinds, n = 2) || !is.name(code[[2]])) {
      refuse("is not allowed", i = paste0(
        "Write `name <- value`", " or `name ~ distribution`"[section != "derived"],
        ". There are no loops or indices, and a choice is written with `ifelse()`."
      ))
    }
    line$target <- as.character(code[[2]])
    read <- function(x) checked_expression(x, refuse)
    if (!rlang::is_call(code, "~")) {
      return(c(line, list(value = read(code[[3]]))))
    }
    term <- parse_distribution(code[[3]], ssm_forms, read, refuse, "`%s()`")
    # The stored format always has a `b`, and a checkpoint knows its model by a checksum.
    arguments <- c(term$arguments, list(0)[length(term$arguments) == 1])
    c(line, term["family"], stats::setNames(arguments, letters[seq_along(arguments)]),
      term[c("given", "shift", "scale")])
  })
}

# A first bound on quoted code. It is checked level by level, before anything recursive or R's own
# deparsing meets the code. Statements have a tighter limit on depth, which can name them.
check_code_size <- function(code, section, call) {
  level <- list(code)
  parts <- 0
  for (depth in 1:200) {
    level <- level[vapply(level, typeof, "") %in% c("language", "expression", "pairlist", "list")]
    parts <- parts + sum(lengths(level))
    if (length(level) == 0) {
      return(invisible())
    }
    if (parts > 1e5) {
      abort_plain(sprintf("`%s` has over 100,000 names and numbers.", section),
                  i = "Name what is repeated, and put what differs by block in `data`.",
                  call = call)
    }
    level <- do.call(c, lapply(unname(level), as.list))
  }
  abort_plain(sprintf("`%s` is nested too deeply.", section),
              i = "Split its longest statement into several, or group a long sum's terms.",
              call = call)
}

# Expressions are read by recursion, and R's stack holds only so much of it.
check_ssm_depth <- function(expressions, refuse) {
  for (level in seq_len(50)) {
    expressions <- do.call(c, lapply(Filter(is.call, expressions), function(x) as.list(x)[-1]))
    if (length(expressions) == 0) {
      return(invisible())
    }
  }
  refuse("is nested 50 deep", i = "Split it into several statements, or group a long sum's terms.")
}

# The expression in terms of `ssm_operations`, `ssm_macros` and sum(), with no names of arguments.
checked_expression <- function(x, refuse) {
  if (is.name(x) && nzchar(as.character(x))) {
    return(x)
  }
  if (!is.call(x)) {
    if (!rlang::is_bool(x) && !is_number(x)) {
      refuse(sprintf("has `%s` where a finite number or a name belongs", deparse1(x)))
    }
    return(as.numeric(x))
  }
  name <- checked_function(x, refuse)
  checked_call(name, lapply(unname(as.list(x)[-1]), checked_expression, refuse), refuse)
}

checked_call <- function(name, arguments, refuse) {
  count <- length(arguments)
  if (count == 1 && name %in% c("(", "+", "-")) {
    return(if (name == "-") call("-", 0, arguments[[1]]) else arguments[[1]])
  }
  if (count %in% 3:20 && name %in% c("min", "max")) {
    return(Reduce(function(a, b) call(name, a, b), arguments))
  }
  wanted <- if (name %in% names(ssm_macros)) length(all.vars(ssm_macros[[name]])) else
    c(ssm_operations, sum = 1, "(" = 1)[[name]]
  if (count != wanted) {
    refuse(sprintf("gives `%s` %s, and it takes %d", name, counted(count, "argument"), wanted))
  }
  as.call(c(as.name(name), arguments))
}

checked_function <- function(x, refuse) {
  name <- deparse1(x[[1]])
  known <- c(names(ssm_operations), names(ssm_macros), names(ssm_synonyms), "sum")
  if (sub("^r", "d", name) %in% ssm_distribution_calls) {
    refuse(sprintf("uses `%s()` inside an expression", name),
           i = sprintf("Draw it in a statement of its own: `name ~ d%s(...)`.", substring(name, 2)))
  }
  if (!name %in% c(known, "(")) {
    words <- grep("^[a-z]", known, value = TRUE)
    refuse(sprintf("uses `%s`, which the language lacks", name), i = did_you_mean(name, words),
           i = "A parameter that differs by block is written without its index."[name == "["],
           i = sprintf("The functions are %s.", listed(sort(words), 40)))
  }
  if (any(nzchar(names(x)))) {
    refuse(sprintf("names an argument of `%s()`", name), i = "Give its arguments by position.")
  }
  if (name %in% names(ssm_synonyms)) ssm_synonyms[[name]] else name
}

expressions_of <- function(statement) {
  statement[names(statement) %in% c("value", letters, "shift", "scale")]
}

names_read <- function(statements) {
  expressions <- unlist(lapply(statements, expressions_of))
  unique(as.character(unlist(lapply(expressions, all.vars))))
}

targets_of <- function(statements) {
  vapply(statements, `[[`, "", "target")
}

# The arguments of the expression's sums over blocks.
sums_in <- function(x) {
  if (rlang::is_call(x, "sum")) list(x[[2]]) else
    if (is.call(x)) do.call(c, lapply(as.list(x)[-1], sums_in))
}

names_outside_sums <- function(x) {
  if (is.name(x)) as.character(x) else
    if (is.call(x) && !rlang::is_call(x, "sum")) unlist(lapply(as.list(x)[-1], names_outside_sums))
}

is_coupling <- function(statement) {
  length(unlist(lapply(expressions_of(statement), sums_in))) > 0
}
