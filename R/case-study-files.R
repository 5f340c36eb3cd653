# Finding a published file that may not be shipped. A `source` has the file's `path` within a data
# folder, its `url`, its `md5` checksum and its `credit`. No path is returned unless the checksum
# holds, because loading an R data file can run code.

case_study_file <- function(source, call) {
  folder <- Sys.getenv("GANNET_DATA_DIR")
  path <- file.path(if (nzchar(folder)) folder else tools::R_user_dir("gannet", "cache"),
                    source$path)
  if (has_checksum(path, source$md5)) {
    return(path)
  }
  if (nzchar(folder)) {
    problem <- if (file.exists(path)) "does not match the published checksum" else "does not exist"
    abort_plain(
      sprintf("`GANNET_DATA_DIR` is set, but %s %s.", path, problem),
      i = sprintf("Save %s there, or unset `GANNET_DATA_DIR` to download it.", source$url),
      call = call
    )
  }
  unlink(path)
  download_case_file(source, path, call)
  inform_plain(sprintf("Downloaded the data to %s.", path), i = source$credit)
  path
}

has_checksum <- function(path, md5) {
  utils::file_test("-f", path) && identical(unname(tools::md5sum(path)), md5)
}

# The file takes its name in the cache only once it is whole.
download_case_file <- function(source, cached, call) {
  mirror <- getOption("gannet.data_mirror")
  url <- if (is.null(mirror)) source$url else
    paste0(sub("/$", "", check_string(mirror, "gannet.data_mirror", call)), "/", source$path)
  partial <- tempfile("download", dirname(cached))
  on.exit(unlink(partial))
  dir.create(dirname(cached), showWarnings = FALSE, recursive = TRUE)
  # R gives the cause of a failure as a warning, and then a vaguer error.
  causes <- character()
  note <- function(condition) causes <<- c(causes, conditionMessage(condition))
  withCallingHandlers({
    tryCatch(utils::download.file(url, partial, mode = "wb", quiet = TRUE), error = note)
    saved <- has_checksum(partial, source$md5) && file.rename(partial, cached)
  }, warning = function(warning) {
    note(warning)
    invokeRestart("muffleWarning")
  })
  if (!saved) {
    abort_plain(
      sprintf("Could not download %s.", url),
      x = c(causes, "What arrived does not match the published checksum.")[1],
      i = sprintf("Try again, or save it as %s in a folder and set `GANNET_DATA_DIR` to that.",
                  source$path),
      call = call
    )
  }
}
