# The kernels' tables are made from a model when they are needed, and are never stored in it. So
# their layout may change in any release. Those of the models last used are kept in memory.

scr_table_cache <- list2env(list(entries = list(), most = 200, bytes = 2^27), parent = emptyenv())

# `model` must be whole, and not a copy that was cut down for some other purpose.
scr_tables <- function(model) {
  scr_compiled(model)$tables
}

# What scr_compile() gives. `compiled` is evaluated only if the cache lacks the model.
scr_compiled <- function(model, compiled = scr_compile(model, NULL)) {
  cache <- scr_table_cache
  entries <- cache$entries
  found <- Position(function(entry) identical(entry$model, model), entries)
  if (is.na(found)) {
    bytes <- as.numeric(utils::object.size(list(model, compiled[c("rows", "tables")])))
    entries <- c(list(c(compiled, bytes = bytes)), utils::head(entries, cache$most - 1))
    # The newest stays whatever its size, since it is in use.
    entries <- entries[c(TRUE, cumsum(vapply(entries, `[[`, 0, "bytes"))[-1] <= cache$bytes)]
  } else {
    entries <- c(entries[found], entries[-found])
  }
  # identical() is instant for the very same object, and reads all of a copy.
  entries[[1]]$model <- model
  cache$entries <- entries
  entries[[1]]
}

# One column of every stratum's tables, joined.
strata_column <- function(tables, name) {
  unlist(lapply(tables$strata, `[[`, name))
}

strata_lengths <- function(tables, name) {
  lengths(lapply(tables$strata, `[[`, name))
}

# The stratum of each animal, in the core's order.
animal_strata <- function(tables) {
  rep(seq_along(tables$strata), strata_lengths(tables, "cohorts"))
}
