# The array of signed counts that secr would hold.
signed_counts <- function(session) {
  captures <- session$captures
  counts <- array(0, c(nrow(session$animals), rev(dim(session$effort))))
  counts[as.matrix(captures[1:3])] <- captures$count * ifelse(captures$lost, -1, 1)
  counts
}

test_that("a capthist converts without secr, in its old form too", {
  traps <- structure(
    data.frame(x = c(0, 50), y = 0, row.names = c("A", "B")), class = c("traps", "data.frame"),
    detector = "multi", usage = rbind(c(1, 2), c(3, 4)),
    covariates = data.frame(w1 = 1:2, w2 = 3:4, cover = c("a", "b")),
    timevaryingcov = list(wind = 2:1)
  )
  capthist <- function(x) structure(x, class = "capthist", traps = traps, session = "2020")
  counts <- array(c(1, 0, 0, 0, 0, 1, -1, 0), c(2, 2, 2), list(c("z", "NONE"), NULL, NULL))
  survey <- as_scr_data(capthist(counts))
  session <- survey$sessions[["2020"]]
  expect_identical(signed_counts(session), unname(counts))
  expect_identical(session$animals$animal, c("z", "NONE"))
  expect_identical(session$effort, attr(traps, "usage"))
  expect_identical(session$varying_covariates, list(wind = cbind(c(3, 4), c(1, 2))))
  expect_identical(as_scr_data(capthist(rbind(z = c(1, -2), NONE = c(2, 0)))), survey)
  expect_refused(as_scr_data(capthist(counts * c(1, 0))), "not a valid capture history")
  attr(traps, "markocc") <- c(1, -1)
  expect_refused(as_scr_data(capthist(counts)), "marks were not looked for")
  expect_refused(as_scr_data(small_captures()), "must be a <capthist>")
})

test_that("secr's sessions, losses and covariates carry over", {
  birds <- secr_dataset("ovenCH")
  survey <- as_scr_data(birds)
  expect_named(survey$sessions, names(birds))
  for (name in names(birds)) {
    session <- survey$sessions[[name]]
    expect_equal(c(signed_counts(session)), as.vector(birds[[name]]))
    expect_identical(session$animals$Sex, secr::covariates(birds[[name]])$Sex)
  }
  noisy <- secr_dataset("signalCH")
  attr(attr(noisy, "traps"), "detector") <- "signalnoise"
  expect_refused(as_scr_data(noisy), "\"signalnoise\"")
})

test_that("reading, movement and meshes agree with secr", {
  mice <- secr_dataset("captdata")
  survey <- as_scr_data(mice)
  expect_equal(pooled_movement(survey), secr::RPSV(mice, CC = TRUE))
  mask <- secr::make.mask(secr::traps(mice), 100, 7.5, type = "trapbuffer")
  parts <- c("cells", "cell_area", "spacing", "mean_sd")
  mesh <- scr_mesh(survey, 100, 7.5)
  expect_equal(mesh$sessions[[1]][parts], as_scr_mesh(mask)$sessions[[1]][parts])
  files <- system.file("extdata", c("stoatcapt.txt", "stoattrap.txt"), package = "secr")
  theirs <- as_scr_data(secr::read.capthist(files[1], files[2], "proximity", verify = FALSE))
  ours <- read_scr(files[1], files[2], "proximity")
  expect_identical(as.data.frame(ours), as.data.frame(theirs))
})

test_that("simulated searches keep each find with its animal, and get secr's mesh", {
  skip_if_not_installed("secr")
  withr::local_seed(5)
  outlines <- text_file(
    "1 0 0", "1 100 10", "1 120 90", "1 10 100", "2 200 50", "2 300 40", "2 260 170"
  )
  records <- expand.grid(session = 1, animal = 1:7, occasion = 1:3)[sample(21, 15), ]
  shape <- sample(2, 15, TRUE)
  along <- sample(9, 15, TRUE) / 10
  for (type in c("polygon", "polygonX", "transect", "transectX")) {
    # Along each shape's first edge, or just inside it.
    records$x <- c(0, 200)[shape] + 100 * along
    records$y <- c(0, 50)[shape] + c(10, -10)[shape] * along + 2 * startsWith(type, "polygon")
    finds <- text_file(do.call(paste, records))
    theirs <- secr::read.capthist(finds, outlines, type, fmt = "XY", verify = FALSE)
    survey <- read_scr(finds, outlines, type)
    expect_equal(as.data.frame(as_scr_data(theirs)), as.data.frame(survey))
    mask <- secr::make.mask(secr::traps(theirs), 60, 7, type = "trapbuffer")
    expect_equal(as.data.frame(scr_mesh(survey, 60, 7)), as.data.frame(as_scr_mesh(mask)))
  }
})
