clean_captures <- c(
  "animal,occasion,detector,weight", "007,1,A,1234.5", "1E3,2,B,12.25", "Zo\u00eb,2,A,NA"
)

read_captures <- function(path, ...) {
  traps <- text_file("detector,x,y", "A,0,0", "B,100,0")
  as.data.frame(read_scr(path, traps, "count", ...))[c("animal", "occasion", "detector", "weight")]
}

bytes_file <- function(bytes, env = parent.frame()) {
  path <- withr::local_tempfile(.local_envir = env)
  writeBin(bytes, path)
  path
}

expected_captures <- data.frame(
  animal = c("007", "1E3", "Zo\u00eb"), occasion = c(1L, 2L, 2L), detector = c("A", "B", "A"),
  weight = c(1234.5, 12.25, NA)
)

test_that("layouts that people save read like the clean file", {
  semicolons <- chartr(",.", ";,", clean_captures)
  variants <- list(
    clean_captures, semicolons, chartr(",", "\t", clean_captures), chartr(",", " ", clean_captures),
    gsub(",", " | ", clean_captures), gsub("([^,]+)", "\"\\1\"", clean_captures),
    c("sep=;", semicolons), sub("1234,5", "1.234,5", semicolons),
    sub("1234,5", "1\u00a0234,5", semicolons), sub("1234.5", "\"1,234.5\"", clean_captures),
    c("Animal survey, session 2", "", clean_captures[1:2], "  ", clean_captures[3:4], ",,,"),
    paste0(clean_captures, ","), sub("NA", "#N/A", clean_captures), sub("NA", "", clean_captures),
    c("Individual ID,OCC,Trap_No.,weight", clean_captures[-1]),
    sub("\u00eb", "e\u0308", clean_captures), sub("007", "\uff10\uff107", clean_captures)
  )
  for (lines in variants) {
    expect_identical(read_captures(text_file(lines)), expected_captures)
  }
})

test_that("encodings, byte order marks and line ends make no difference", {
  encode <- function(end, encoding, mark = "") {
    iconv(paste0(mark, paste(clean_captures, collapse = end)), "UTF-8", encoding, toRaw = TRUE)[[1]]
  }
  for (bytes in list(
    encode("\r", "UTF-8"), encode("\r\n", "UTF-8", "\ufeff"), encode("\r\n", "UTF-16LE", "\ufeff"),
    encode("\n", "UTF-16BE", "\ufeff"), encode("\n", "UTF-16LE"), encode("\n", "UTF-16BE")
  )) {
    expect_identical(read_captures(bytes_file(bytes)), expected_captures)
  }
  expect_message(western <- read_captures(bytes_file(encode("\n", "latin1"))), "Windows-1252")
  expect_identical(western, expected_captures)
  expect_identical(
    read_captures(bytes_file(encode("\n", "CP850")), encoding = "CP850"), expected_captures
  )
  expect_refused(read_captures(bytes_file(encode("\n", "latin1")), encoding = "UTF-8"), "not text")
})

test_that("quotes protect separators and line breaks, and a stray quote swallows nothing", {
  path <- text_file(
    clean_captures[1], "\"a, \"\"b\"\"\",1,A,1", "\"two", "lines\",1,A,2", "5\" tail,1,B,3",
    "7\" tail,1,Z,4"
  )
  expect_refused(read_captures(path), "line 6: detector \"Z\"")
  writeLines(readLines(path)[1:5], path)
  expect_identical(read_captures(path)$animal, c("5\" tail", "a, \"b\"", "two lines"))
})

test_that("a decimal mark that is in doubt is asked for", {
  path <- text_file("animal;occasion;detector;weight", "a;1;A;1,234")
  expect_refused(read_captures(path), "ambiguous.*line 2: \"1,234\".*decimal")
  expect_identical(read_captures(path, decimal = ",")$weight, 1.234)
  expect_identical(read_captures(path, decimal = ".")$weight, 1234)
  traps <- text_file("trap;x;y", "A;609.409;7.506.292", "B;609.509;7.506.392")
  settled <- read_scr(text_file("1 a 1 A"), traps, "count")
  expect_identical(settled$sessions[[1]]$detectors$x, c(609409, 609509))
  blanks <- read_scr(text_file("1 a 1 A"), text_file("A 100,5 200,5", "B 300,5 200,5"), "count")
  expect_identical(blanks$sessions[[1]]$detectors$x, c(100.5, 300.5))
})

test_that("rows and columns that do not fit are named", {
  read <- function(..., columns = NULL) read_captures(text_file(...), columns = columns)
  expect_refused(read(clean_captures, "a,1,A,12,5"), "4 fields.*line 5: it has 5")
  expect_refused(read(clean_captures[c(2, 1, 3)]), "above the header.*line 1")
  expect_refused(read(clean_captures, "Total,5,,"), "totals.*line 5")
  expect_cautioned(read(clean_captures, "#12,1,A,3"), "skipped as comments.*line 5")
  expect_cautioned(read(clean_captures, "a,1,A,about 3"), "mixes numbers and text.*line 5")
  expect_cautioned(read(clean_captures, "1e3,1,A,3"), "differ only in case.*line 5")
  expect_cautioned(read_captures(text_file(clean_captures[1]), occasions = 2), "no detections")
  expect_refused(read("ind,occ,trap,station", "a,1,A,B"), "several columns.*detector")
  renamed <- c("Katze,Nacht,Falle,weight", clean_captures[-1])
  expect_refused(read(renamed), "neither data nor a known header")
  expect_identical(
    read(renamed, columns = c(animal = "katze", occasion = "Nacht", detector = "Falle")),
    expected_captures
  )
})

test_that("row names from write.csv() are the detector ids, or are dropped", {
  paths <- c(text_file(), text_file())
  write.csv(small_captures(), paths[1])
  write.csv(data.frame(small_detectors(), row.names = "detector"), paths[2])
  expect_identical(
    as.data.frame(expect_silent(read_scr(paths[1], paths[2], "multi"))),
    as.data.frame(scr_data(small_captures(), small_detectors(), "multi"))
  )
  expect_refused(read_scr(paths[1], paths[2], "multi", sheets = c(captures = "a")), "not used")
})

test_that("one detector file may hold sessions of different lengths", {
  effort <- function(...) {
    survey <- read_scr(text_file("a z 1 A", "b z 2 A"), text_file(...), "count")
    lapply(survey$sessions, function(session) c(session$effort))
  }
  expected <- list(a = c(1, 0, 1), b = c(1, 1))
  expect_identical(effort("session,trap,x,y,usage", "a,A,0,0,101", "b,A,9,9,11"), expected)
  expect_identical(effort("session,trap,x,y,1,2,3", "a,A,0,0,1,0,1", "b,A,9,9,1,1,"), expected)
})

test_that("captures by camera are not matched to stations", {
  captures <- text_file("animal,occasion,camera", "a,1,2")
  traps <- text_file("station,camera,x,y", "1,2,0,0", "2,1,500,0")
  expect_refused(read_scr(captures, traps, "count"), "has both that and \"station\"")
  survey <- read_scr(captures, traps, "count", columns = c(detector = "camera"))
  expect_identical(survey$sessions[[1]]$captures$detector, 1L)
})

test_that("a workbook's sheets are found by their headers", {
  skip_if_not_installed("readxl")
  book <- test_path("fixtures", "survey.xlsx")
  survey <- read_scr(book, book, "count", occasion_length = 30)
  expect_identical(as.data.frame(survey)[2:4], data.frame(
    animal = c("007", "007", "1E3", "bob"), occasion = c(1L, 1L, 2L, 2L),
    detector = c("T1", "T2", "T3", "T1")
  ))
  expect_identical(survey$sessions[[1]]$effort, rbind(c(30, 24), c(19, 24), c(29, 13)))
  expect_identical(survey$sessions[[1]]$detectors$y[1], 7506292.645)
  traps <- text_file("station,x,y,start,end", "T1,0,0,2024-02-01,2024-04-01")
  expect_refused(read_scr(book, traps, "count"), "sheet \"Photos\", row 5: detector \"T2\"")
  expect_refused(read_scr(book, book, "count", sheets = c(captures = "Foto")), "\"Photos\"")
  expect_refused(read_scr(bytes_file(readBin(book, "raw", 99)), traps, "count"), "Excel workbook")
})

test_that("a blank occasion between tabs does not move the later ones forward", {
  effort <- function(...) {
    read_scr(text_file("1 a 1 A"), text_file(...), "count")$sessions[[1]]$effort
  }
  expect_refused(effort("A\t0\t0\t1\t\t2", "B\t500\t0\t3\t\t4"), "effort2.*line 1")
  expected <- rbind(c(1, 2), c(3, 4))
  expect_identical(effort("A\t\t0\t\t0\t\t1\t\t2", "B\t\t500\t\t0\t\t3\t\t4"), expected)
  expect_identical(effort("A\t0\t0\t\t100", "B\t500\t0\t\t011"), rbind(c(1, 0, 0), c(0, 1, 1)))
})

test_that("a question mark in a covariate is a missing value", {
  captures <- text_file("animal,occasion,trap,sex", "a,1,A,m", "b,1,A,?", "c,1,A,f")
  survey <- read_scr(captures, text_file("A 0 0", "B 500 0"), "count")
  expect_identical(survey$sessions[[1]]$animals$sex, factor(c("m", NA, "f")))
})

test_that("units and layouts that cannot be used are named", {
  read <- function(...) read_scr(text_file("1 a 2 A"), text_file(...), "count")
  expect_refused(read("trap,X (ft),Y (ft)", "A,0,0", "B,900,0"), "\"X \\(ft\\)\".*is in ft")
  expect_refused(read("trap,x,y,Nights", "A,0,0,48", "B,900,0,24"), "\"Nights\" was read as")
  expect_refused(
    read("trap,x,y,occasion,effort", "A,0,0,1,2", "A,0,0,2,2", "B,900,0,1,2"),
    "line 3.*one row, with its effort in columns"
  )
})

test_that("a point that may mark thousands is not silently read as decimal", {
  captures <- withr::local_tempfile(lines = c("animal,occasion,detector", "a,1,A"))
  read_x <- function(x, y = c(0, 0, 0), separator = ",", ...) {
    rows <- paste(c("detector", "A", "B", "C"), c("x", x), c("y", y), sep = separator)
    survey <- read_scr(captures, withr::local_tempfile(lines = rows), "multi", crs = NA, ...)
    as.data.frame(survey, what = "detectors")$x
  }
  expect_refused(read_x(c("0", "1.000", "2.000")), "ambiguous.*line 3")
  expect_refused(read_x(c("850", "1.234", "1.618"), separator = "\t"), "ambiguous")
  expect_refused(read_x(c("1.001", "2.001", "3.001"), separator = ";"), "ambiguous")
  expect_equal(read_x(c("0", "1.000", "2.000"), decimal = ","), c(0, 1000, 2000))
  expect_equal(read_x(c("0", "1.000", "2.000"), decimal = "."), 0:2)
  expect_equal(read_x(c("0", "1.000", "2.000"), c("0.5", "1", "2")), 0:2)
  expect_equal(read_x(c("1.000", "2.000", "3.000")), 1:3)
  expect_equal(read_x(c("120", "130.125", "140.375")), c(120, 130.125, 140.375))
})
