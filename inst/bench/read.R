# Times read_scr() on simulated dated records, beside data.table::fread() on the same file.
#
#   Rscript inst/bench/read.R [--smoke]
#
# The target is at most 20 times fread()'s time for 200,000 records, and a time linear in the rows.

here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
timing <- new.env()
sys.source(file.path(here, "measure.R"), timing)
sizes <- if ("--smoke" %in% commandArgs()) c(2e3, 4e3) else c(2e5, 2e6)

write_records <- function(size, with_times) {
  set.seed(1)
  when <- as.POSIXct("2024-01-01", tz = "UTC") + stats::runif(size, 0, 365 * 86400)
  animal <- sample(500, size, TRUE)
  records <- data.frame(
    individual = sprintf("L%03d", animal), station = paste0("C", sample(200, size, TRUE)),
    date = format(when, if (with_times) "%Y-%m-%d %H:%M:%S" else "%Y-%m-%d"),
    sex = c("f", "m")[1 + animal %% 2]
  )
  path <- tempfile(fileext = ".csv")
  utils::write.csv(records, path, row.names = FALSE)
  path
}

stations <- tempfile(fileext = ".csv")
utils::write.csv(
  data.frame(station = paste0("C", 1:200), expand.grid(x = 1:20 * 500, y = 1:10 * 500),
             start = "2024-01-01", end = "2024-12-31"),
  stations, row.names = FALSE
)

for (with_times in c(FALSE, TRUE)) {
  for (size in sizes) {
    path <- write_records(size, with_times)
    cat(sprintf("\n%s records with %s\n", format(size, big.mark = ",", scientific = FALSE),
                if (with_times) "dates and times" else "dates"))
    own <- timing$show_run("gannet", timing$measure("gannet", function(path, stations) {
      function() summary(gannet::read_scr(path, stations, "count"))$detections
    }, path, stations, runs = 5))
    plain <- timing$show_run("fread", timing$measure("data.table", function(path) {
      function() nrow(data.table::fread(path))
    }, path, runs = 5))
    stopifnot(own$value == size, plain$value == size)
    ratio <- own$seconds / plain$seconds
    verdict <- if (size != 2e5) "" else if (ratio <= 20) " (target 20): met" else
      " (target 20): MISSED"
    cat(sprintf("  => %.1f times fread()'s time%s\n", ratio, verdict))
  }
}
