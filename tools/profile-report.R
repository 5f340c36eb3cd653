# Joins the times and instruction counts that tools/profile-kernels gathered.
#
#   Rscript tools/profile-report.R FOLDER REPEATS WORKLOAD...

arguments <- commandArgs(trailingOnly = TRUE)
path <- function(...) file.path(arguments[1], paste0(...))
limits <- scan(path("limits.txt"), quiet = TRUE)

short_name <- function(symbol) {
  symbol <- gsub("gannet::|(scr|jsdm|ssm|avx2|machine)::|\\(anonymous namespace\\)::", "", symbol)
  symbol <- gsub("\\(Op\\)|^(void|double|bool|[A-Za-z]*Pack<[0-9, ]*>|Range) | \\[clone.*", "",
                 symbol)
  gsub(" ", "", sub("\\(.*", "", symbol))
}

# Each instruction's name, by its address.
read_code <- function() {
  lines <- grep("^ *[0-9a-f]+:\t", readLines(path("code.txt")), value = TRUE)
  list(address = strtoi(trimws(sub(":.*", "", lines)), 16L), text = sub("^[^\t]*\t", "", lines))
}

read_counts <- function(workload, code) {
  lines <- readLines(path(workload, ".counts"))
  latest <- function(key) {
    is_key <- startsWith(lines, key)
    c("", substring(lines[is_key], nchar(key) + 1))[cumsum(is_key) + 1]
  }
  # The line after a call holds all that the callee ran.
  after_call <- c(FALSE, utils::head(startsWith(lines, "calls="), -1))
  own <- startsWith(lines, "0x") & !after_call & endsWith(latest("ob="), "gannet.so")
  text <- code$text[match(strtoi(sub(" .*", "", lines[own]), 16L), code$address)]
  count <- as.numeric(sub(".* ", "", lines[own]))
  rowsum(count * cbind(
    all = 1, multiplies = grepl("^v(fn?m(add|sub)[0-9]+|mul)[ps][sd]|^vpmul", text),
    stores = grepl("^v?mov[a-z0-9]* +%[a-z0-9]+,.*\\)$", text)
  ), short_name(latest("fn=")[own]))
}

read_seconds <- function(workload) {
  lines <- grep("[.]", readLines(path(workload, ".times")), fixed = TRUE, value = TRUE)
  seconds <- as.numeric(sub(" *\\[[.]\\].*", "", lines)) / 1e9 / as.numeric(arguments[2])
  sort(rowsum(seconds, short_name(trimws(sub(".*\\[[.]\\] ", "", lines))))[, 1], TRUE)
}

cat(sprintf("Limits of one thread: %.2g vector multiply-adds and %.2g bytes of memory a second.\n",
            limits[1], limits[2]),
    "A cycle is taken to be the time of two multiply-adds.\n", sep = "")
code <- read_code()
for (workload in arguments[-(1:2)]) {
  seconds <- read_seconds(workload)
  counts <- read_counts(workload, code)
  hot <- intersect(names(seconds)[seconds > 0.04 * sum(seconds)], rownames(counts))
  counts <- rbind(counts[hot, , drop = FALSE], "all compiled code" = colSums(counts))
  seconds <- c(seconds[hot], sum(seconds))
  cycles <- seconds * limits[1] / 2
  cat("\n", workload, "\n", sep = "")
  print(data.frame(
    "% of time" = round(100 * seconds / max(seconds)),
    "% of peak multiplies" = round(100 * counts[, "multiplies"] / (2 * cycles)),
    "instructions a cycle" = round(counts[, "all"] / cycles, 1),
    "stores a cycle" = round(counts[, "stores"] / cycles, 2),
    row.names = strtrim(rownames(counts), 36), check.names = FALSE
  ), width = 120)
}
