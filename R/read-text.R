# From the bytes of a file to one string, whose every line ends in "\n".

file_label <- function(path) {
  sprintf("'%s'", path)
}

# Only opening a file shows whether it can be read. file.access() is wrong on network drives.
is_readable <- function(path) {
  connection <- if (utils::file_test("-f", path)) {
    tryCatch(suppressWarnings(file(path, "rb", raw = TRUE)), error = function(error) NULL)
  }
  if (!is.null(connection)) close(connection)
  !is.null(connection)
}

check_readable <- function(path, arg, call, advice = NULL) {
  if (!is_readable(path)) {
    abort_plain(
      sprintf("`%s` names %s, which is not a file that can be read.", arg, file_label(path)),
      i = did_you_mean(basename(path), list.files(dirname(path))),
      i = sprintf("Relative paths start from %s.", file_label(getwd())), i = advice, call = call
    )
  }
}

# `remedy` says what to do with a file in another encoding.
read_text <- function(path, encoding, call, remedy = "give its `encoding`, one of `iconvlist()`") {
  if (file.size(path) > 2^30) {
    abort_plain(sprintf("%s is over the limit of 1 GB for a text file.", file_label(path)),
                i = "Check that it is the right file.", call = call)
  }
  check_memory(30 * file.size(path), sprintf("Reading %s", file_label(path)),
               "Check that it is the right file, and remove columns that are not used.", call)
  bytes <- readBin(path, "raw", file.size(path))
  from <- encoding %||% if (stringi::stri_enc_isutf8(bytes)) "UTF-8"
  if (is.null(from)) {
    # ICU tells the forms of Unicode apart, but tables have too few words for its other guesses.
    guess <- stringi::stri_enc_detect(bytes)[[1]]
    from <- c(grep("^UTF", guess$Encoding[guess$Confidence > 0.1], value = TRUE), "Windows-1252")[1]
  }
  text <- tryCatch(stringi::stri_encode(bytes, from, "UTF-8"),
                   warning = function(warning) NULL, error = function(error) NULL)
  if (is.null(text)) {
    abort_plain(sprintf("%s is not text in the encoding %s.", file_label(path), quoted(from)),
                i = sprintf("Save it as UTF-8, or %s.", remedy), call = call)
  }
  if (is.null(encoding) && from == "Windows-1252") {
    inform_plain(
      sprintf("%s is not UTF-8, and was read as Windows-1252 (Western European).",
              file_label(path)),
      i = sprintf("If its letters come out wrong, %s.", remedy)
    )
  }
  text <- tidy_text(replace_bytes(text, "\r+\n?", "\n"))
  if (endsWith(text, "\n")) text else paste0(text, "\n")
}

# gsub() for an ASCII pattern. By characters, it takes quadratic time on one long string.
replace_bytes <- function(text, pattern, replacement) {
  found <- which(has_pattern(text, pattern))
  text[found] <- `Encoding<-`(gsub(pattern, replacement, text[found], perl = TRUE, useBytes = TRUE),
                              "UTF-8")
  text
}

has_pattern <- function(text, pattern) {
  grepl(pattern, text, perl = TRUE, useBytes = TRUE)
}

# Removes differences that nobody can see, so that one id is not read as two.
tidy_text <- function(text) {
  text <- replace_bytes(text, "\033\\[[0-9;]*m|[\001-\010\013\014\016-\037]", "")
  wide <- which(!stringi::stri_enc_isascii(text))
  plain <- stringi::stri_replace_all_charclass(text[wide], "[\ufeff\u200b\u200e\u200f\u00ad]", "")
  text[wide] <- stringi::stri_trans_nfc(stringi::stri_trans_char(
    plain, intToUtf8(c(0xa0, 0x2007, 0x2009, 0x202f, 0x3000, 0x2212, 0x2013, 0xff01:0xff5e)),
    intToUtf8(c(rep(0x20, 5), 0x2d, 0x2d, 0x21:0x7e))
  ))
  text
}

trim_blanks <- function(x) {
  stringi::stri_trim_both(x)
}

text_lines <- function(text) {
  utils::head(stringi::stri_split_fixed(text, "\n")[[1]], -1)
}

joined_lines <- function(lines) {
  stringi::stri_flatten(c(lines, ""), "\n")
}
