read_with <- function(captures, detectors = small_detectors(), ...) {
  read_scr(captures, if (is.character(detectors)) detectors else csv_file(detectors), "count", ...)
}

places_of <- function(...) {
  survey <- read_with(text_file("animal,occasion,detector", "a,1,A", "a,2,B"), text_file(...))
  first_session(survey, "detectors")[c("x", "y")]
}

test_that("stray quotes in a notes column lose no row", {
  tables <- shipped_tables()
  clean <- read_with(csv_file(tables$captures), tables$detectors)
  size <- nrow(tables$captures)
  notes <- list(c("\"", "\""), c("\"big", "tail 5\""), c("\"", "ok"), c("5\" scar", "\""))
  for (separator in c(",", ";", "\t")) {
    for (note in notes) {
      for (rows in list(c(10, 120), c(1, 2), c(size - 1, size))) {
        noted <- cbind(tables$captures, note = replace(rep("ok", size), rows, note))
        lines <- c(paste(names(noted), collapse = separator),
                   do.call(paste, c(noted, sep = separator)))
        survey <- suppressWarnings(read_with(text_file(lines), tables$detectors))
        expect_identical(first_session(survey, "captures"), first_session(clean, "captures"))
      }
    }
  }
})

test_that("a ditto mark in the middle of a row, or on every row, loses none", {
  lines <- c("animal,note,occasion,detector", "a,wet,1,A", sprintf("%s,\",2,B", letters[2:8]))
  expect_identical(as.data.frame(read_with(text_file(lines)))$animal, letters[1:8])
  expect_refused(read_with(text_file("animal,occasion,detector", "a,1,A", "b,2,\"")),
                 "ditto|quotes")
})

test_that("a note may still hold line breaks and separators", {
  captures <- cbind(small_captures(), note = "wet, cold\nand windy, later")
  survey <- read_with(csv_file(captures))
  expect_identical(summary(survey)$detections, 4)
  captures$detector[4] <- "Z"
  expect_refused(read_with(csv_file(captures)), "line 8: detector \"Z\"")
})

test_that("tags that were rounded as numbers are refused", {
  read <- function(tags) read_with(text_file("animal;occasion;detector", paste0(tags, ";1;A")))
  for (tags in list(c("9.85121E+14", "9.85122E+14"), c("9,85121E+14", "9,85122E+14"),
                    c("9.85121e+14", "9.85122e+14"), c("985121000000000", "985122000000000"))) {
    expect_refused(read(tags), "rounded.*line 2")
  }
  tags <- c("985121000123456", "985121000123457", "1E5")
  expect_setequal(as.data.frame(read(tags))$animal, tags)
  captures <- data.frame(animal = 2^60 + c(0, 256), occasion = 1, detector = "A")
  expect_refused(scr_data(captures, small_detectors(), "count"), "rounded")
})

test_that("64-bit integers keep every digit", {
  skip_if_not_installed("bit64")
  tags <- c("851210001234567891", "851210001234567892")
  captures <- data.frame(animal = bit64::as.integer64(tags), occasion = bit64::as.integer64(1:2),
                         detector = "A")
  survey <- scr_data(captures, transform(small_detectors(), x = bit64::as.integer64(x)), "count")
  expect_identical(as.data.frame(survey)$animal, tags)
  expect_identical(first_session(survey, "detectors")$x, small_detectors()$x)
  y <- data.frame(a = c(3, 0, 7), b = c(1, 2, 0))
  long <- function(frame) new_frame(lapply(frame, bit64::as.integer64))
  data <- data.frame(area = c(1e10, 2e10, 5e10))
  model <- jsdm_model(long(y), ~area, long(data), "poisson")
  expect_identical(model[c("y", "x")], jsdm_model(y, ~area, data, "poisson")[c("y", "x")])
})

test_that("thousands separators are read as such, or asked about", {
  expect_refused(places_of("detector\tx\ty", "A\t451.000\t206.000", "B\t452.500\t206.000"),
                 "ambiguous")
  expect_refused(places_of("detector,x,y", "A,451.200,206.300", "B,452.500,206.700"), "ambiguous")
  expect_refused(
    places_of("detector,x,y,cameras", "A,850,0,\"1,2\"", "B,\"1,200\",0,\"3,4\""),
    "ambiguous.*1,200"
  )
  expect_refused(places_of("A 500 100 6 200 000", "B 500 300 6 200 200"), "thousands")
  expected <- data.frame(x = c(500100, 500300), y = c(6200000, 6200200))
  expect_identical(places_of("detector,x,y", "A,\"500,100\",\"6,200,000\"",
                             "B,\"500,300\",\"6,200,200\""),
                   expected)
  expect_identical(places_of("detector;x;y", "A;500 100;6 200 000", "B;500 300;6 200 200"),
                   expected)
  expect_identical(places_of("detector;x;y", "A;500.100;6.200.000", "B;500.300;6.200.200"),
                   expected)
})

test_that("a workbook's numbers are never in doubt", {
  skip_if_not_installed("openxlsx")
  skip_if_not_installed("readxl")
  path <- withr::local_tempfile(fileext = ".xlsx")
  detectors <- cbind(small_detectors(), dist = c(120, 1.255, 2.125, 1.2))
  detectors$x <- c(850, 1.234, 451.125, 0)
  openxlsx::write.xlsx(detectors, path)
  expect_identical(first_session(read_with(csv_file(small_captures()), path), "detectors"),
                   detectors)
})

test_that("dates that a spreadsheet half converted are refused", {
  cameras <- cbind(small_detectors(), start = "2024-01-01", end = "2024-12-31")
  read <- function(date, ...) {
    scr_data(data.frame(animal = "a", detector = "A", date), cameras, "count", ...)
  }
  for (converted in list(c("2024-01-02", "2024-03-02"), c("45293", "45353"),
                         c("02-Jan-24", "02-Mar-24"))) {
    expect_refused(read(c(converted, "13/02/2024")), "half converted.*row 1")
    expect_refused(read(c(converted, "02/13/2024"), date_order = "mdy"), "half converted")
  }
  expect_identical(as.data.frame(read(c("2024-01-20", "13/02/2024")))$occasion, c(20L, 44L))
  cameras[c("start", "end")] <- list("2024-01-03", "15/04/2024")
  expect_refused(read("2024-03-20"), "half converted")
})

test_that("a file that can be opened is read, whatever file.access() says", {
  captures <- csv_file(small_captures())
  detectors <- csv_file(small_detectors())
  calls <- unlist(lapply(as.list(asNamespace("gannet")),
                         function(f) if (is.function(f)) all.names(body(f))))
  expect_false("file.access" %in% calls)
  expect_true(is_readable(captures))
  expect_false(is_readable(dirname(detectors)))
})

test_that("an id NA is kept if it is in quotes", {
  survey <- read_with(text_file("animal,occasion,detector", "\"NA\",1,A", "NB,1,A"))
  expect_identical(first_session(survey, "animals")$animal, c("NA", "NB"))
  expect_refused(read_with(text_file("animal,occasion,detector", "NA,1,A")), "in quotes")
})

test_that("a tree is read as people write it", {
  path <- text_file("[it's simulated] tits((Parus major:1,'Parus ater':1):1,Pica_pica:2);")
  expect_equal(unname(species_correlation(path, c("Parus major", "Parus ater", "Pica pica"), NULL)),
               rbind(c(1, 0.5, 0), c(0.5, 1, 0), c(0, 0, 1)))
  tree <- ape::read.tree(text = "((a,b),c);")
  tree$edge.length <- rep(1, length(tree$edge))
  expect_equal(species_correlation(tree, c("a", "b", "c"), NULL), ape::vcv(tree, corr = TRUE))
})
