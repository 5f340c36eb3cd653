test_that("damaged surveys are read or refused", {
  folder <- withr::local_tempdir()
  pairs <- list(c("simulated_captures.txt", "simulated_detectors.txt"),
                c("simulated_open_captures.csv", "simulated_open_detectors.csv"))
  expect_survives("survey files", 30, function() {
    paths <- example_path(one_of(pairs))
    side <- sample.int(2, 1)
    damaged <- file.path(folder, basename(paths[side]))
    damaged_file(paths[side], damaged)
    list(paths = replace(paths, side, damaged), label = basename(damaged),
         detector = one_of(c("proximity", "count", "multi")))
  }, function(input) summary(read_scr(input$paths[1], input$paths[2], input$detector)))
})

test_that("damaged workbooks are read or refused", {
  skip_if_not_installed("readxl")
  path <- withr::local_tempfile(fileext = ".xlsx")
  expect_survives("workbooks", 20, function() {
    damaged_file(test_path("fixtures", "survey.xlsx"), path, is_text = FALSE)
    list(label = "survey.xlsx")
  }, function(input) read_scr(path, path, "proximity"))
})

test_that("Newick files are read as ape reads them", {
  skip_if_not_installed("ape")
  withr::local_seed(1)
  for (tips in c(2, 3, 40)) {
    tree <- ape::di2multi(ape::makeNodeLabel(ape::rtree(tips)), 0.3)
    path <- text_file(ape::write.tree(tree, digits = 17))
    expect_equal(species_correlation(path, tree$tip.label, NULL), ape::vcv(tree, corr = TRUE))
  }
  long <- strrep("a", 400)
  path <- text_file(c("[&R] ( ('it''s, (b)' : 1[a:2], c_d:1e0)0.95:3,",
                      sprintf("%s:4.%s )root:7 ;", long, strrep("0", 40))))
  expect_equal(unname(species_correlation(path, c("it's, (b)", "c d", long), NULL)),
               rbind(c(1, 0.75, 0), c(0.75, 1, 0), c(0, 0, 1)))
  for (text in c("(a:1,b:1)", "(a:1,b:1));", "(a:1,b:x);", "(a:1 b:1);", "((a:1,b:1)(c:1):1);",
                 "(a:1,b:1);(a:1,b:1);", "(a:1,'b:1);", "",
                 sprintf("(a:1,%s:1);", strrep("b", 5000)),
                 sprintf("(a:1,b:1.%s);", strrep("0", 400)))) {
    expect_refused(read_tree(text_file(text), NULL), "one Newick tree")
  }
})

test_that("damaged trees are refused, or give correlations", {
  path <- withr::local_tempfile(fileext = ".nwk")
  expect_survives("Newick files", 60, function() {
    damaged_file(example_path("simulated_tree.nwk"), path)
    list(label = encodeString(readLines(path, 1, warn = FALSE, skipNul = TRUE)[1]))
  }, function(input) {
    correlation <- species_correlation(path, sprintf("sp%02d", 1:12), NULL)
    stopifnot(isSymmetric(correlation), min(eigen(correlation)$values) > -1e-9)
  })
})
