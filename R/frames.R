# Building, grouping and joining tables as plain vectors, which is many times quicker than as data
# frames.

# Numbers the distinct rows of equally long columns, in order of appearance.
row_ids <- function(columns, size = length(columns[[1]])) {
  id <- rep(1, size)
  for (column in columns) {
    codes <- unclass(column)
    key <- (id - 1) * size + match(codes, codes)
    id <- match(key, key)
  }
  match(id, unique(id))
}

first_rows <- function(ids) {
  which(!duplicated(ids))
}

pick_rows <- function(columns, rows) {
  lapply(columns, `[`, rows)
}

matrix_columns <- function(x) {
  lapply(seq_len(ncol(x)), function(j) x[, j])
}

# Factors become text.
columns_matrix <- function(columns) {
  do.call(cbind, unname(lapply(columns, as.vector)))
}

# Stacks lists of columns that have the same names.
stack_columns <- function(parts) {
  lapply(stats::setNames(nm = names(parts[[1]])), function(name) {
    do.call(c, unname(lapply(parts, `[[`, name)))
  })
}

# Pairs each of `keys` (left) with every row (right) whose `owner` it is. Both count from 1.
join_rows <- function(keys, owner) {
  sizes <- tabulate(owner, max(keys, owner, 1))
  check_memory(
    100 * sum(as.numeric(sizes[keys])), "The model's table of hazards",
    "Use fewer continuous covariates of animals, or pool occasions.", call = NULL
  )
  starts <- cumsum(sizes) - sizes + 1L
  list(
    left = rep(seq_along(keys), sizes[keys]),
    right = order(owner)[sequence(sizes[keys], starts[keys])]
  )
}

# The total of `x` in each of `size` groups, including the empty ones.
group_sums <- function(x, group, size) {
  sums <- numeric(size)
  sums[unique(group)] <- rowsum(as.numeric(x), group, reorder = FALSE)
  sums
}

# Runs of 1:size, each of which keeps a matrix with `width` columns under 32 MB.
row_chunks <- function(size, width) {
  unname(split(seq_len(size), as.integer((seq_len(size) - 1) %/% max(1, 4e6 %/% max(width, 1)))))
}

`%||%` <- function(x, y) if (is.null(x)) y else x

# data.frame() without its checks, which cost more than a small fit.
new_frame <- function(columns, size = length(columns[[1]])) {
  force(size)
  attributes(columns) <- list(
    names = as.character(names(columns)), class = "data.frame", row.names = .set_row_names(size)
  )
  columns
}

result_frame <- function(columns, class) {
  structure(new_frame(columns), class = c(class, "data.frame"))
}

# Lists of matrices with the same names, joined by rows.
bind_pieces <- function(pieces) {
  lapply(stats::setNames(nm = names(pieces[[1]])), function(name) {
    do.call(rbind, lapply(pieces, `[[`, name))
  })
}

# The columns of `x` added up by `group`, including empty groups.
column_sums_by <- function(x, group, size) {
  x %times% outer(group, seq_len(size), "==")
}

thinned_rows <- function(size, most) {
  round(seq(1, size, length.out = min(size, most)))
}

base_name <- function(name) {
  sub("\\[.*", "", name)
}
