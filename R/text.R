# Values as the words of messages.

quoted <- function(x) {
  encodeString(as.character(x), quote = "\"")
}

listed <- function(x, most = 8) {
  more <- if (length(x) > most) sprintf(" and %d more", length(x) - most)
  paste0(paste(utils::head(x, most), collapse = ", "), more)
}

listed_names <- function(x, most = 8) {
  listed(quoted(x), most)
}

with_commas <- function(x) {
  format(round(x), big.mark = ",", decimal.mark = ".", scientific = FALSE, trim = TRUE)
}

counted <- function(n, noun) {
  sprintf("%s %s%s", with_commas(n), noun, if (n == 1) "" else "s")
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
  if (length(choices) == 0 || is.na(name)) {
    return(NULL)
  }
  distance <- drop(utils::adist(lower_case(name), lower_case(choices)))
  prefixed <- startsWith(choices, name) | startsWith(name, choices)
  distance[prefixed] <- pmin(distance[prefixed], 1)
  if (min(distance) <= max(1, nchar(name) %/% 2)) choices[which.min(distance)]
}

did_you_mean <- function(name, choices) {
  meant <- nearest_name(name, choices)
  # Any one character is a single slip away from any other.
  if (!is.null(meant) && (nchar(name) > 1 || lower_case(name) == lower_case(meant))) {
    sprintf("Did you mean %s?", quoted(meant))
  }
}

# Lines of a message, of which only the first few are shown.
bullets <- function(lines, more = "and %d more") {
  if (length(lines) > 6) {
    lines <- c(lines[1:5], sprintf(more, length(lines) - 5))
  }
  stats::setNames(lines, rep("*", length(lines)))
}
