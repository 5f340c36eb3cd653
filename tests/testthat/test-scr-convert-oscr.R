# Animals by traps by occasions.
counts <- array(0, c(3, 2, 3))
counts[rbind(c(1, 1, 1), c(1, 2, 3), c(2, 2, 2))] <- 1
frame <- structure(list(
  caphist = list(counts), traps = list(data.frame(X = c(500, 500.2), Y = 4700)),
  indCovs = list(data.frame(sex = c(0, NA, 1), removed = c(3, 2, 3))),
  trapCovs = list(lapply(1:3, function(k) data.frame(cover = c(0.2, 0.7), day = 10 * k + 0:1))),
  trapOperation = list(rbind(c(1, 0, 1), 1)), sigCovs = data.frame(session = 1, snow = 4),
  nocc = 3
), class = "scrFrame")

test_that("a scrFrame is the survey of the same tables", {
  expect_told(survey <- as_scr_data(frame, units = "km", detector = "proximity"),
              "1 animal that session 1 never caught")
  expected <- quietly(scr_data(
    data.frame(animal = c("1-1", "1-1", "1-2"), occasion = c(1, 3, -2), detector = c(1, 2, 2),
               sex = factor(c(0, 0, NA), 0:1)),
    data.frame(detector = 1:2, x = c(500, 500.2), y = 4700, cover = c(0.2, 0.7)), "proximity",
    rbind(c(1, 0, 1), 1), units = "km", varying_covariates = list(day = outer(0:1, 10 * 1:3, "+")),
    session_covariates = data.frame(session = 1, snow = 4)
  ))
  expect_same_survey(survey, expected)
})

test_that("what a scrFrame does not say is reported, and what gannet lacks is refused", {
  changed <- function(name, value) quietly(as_scr_data(replace(frame, name, list(value))))
  expect_match(capture_messages(as_scr_data(frame)), "\"proximity\".*metres", all = FALSE)
  expect_identical(changed("caphist", list(2 * counts))$detector, "count")
  expect_refused(changed("telemetry", list(fixfreq = 1)), "telemetry")
  expect_refused(changed("weights", 1), "element \"weights\"")
  expect_refused(changed("indCovs", list(data.frame(removed = c(2, 3, 3)))),
                 "animal 1 is `removed`")
  expect_refused(changed("trapOperation", list(matrix(1, 3, 2))), "not a valid scrFrame")
  expect_refused(as_scr_data(frame, species = "a"), "`species` is not used")
})

test_that("an ssDF is a mesh for each numbered session", {
  cells <- cbind(expand.grid(X = 0:3 / 5, Y = 0:2 / 5), Tr = 1)
  cells$cover <- scale(1:12)
  mesh <- as_scr_mesh(structure(list(cells, cells[1:8, ]), class = "ssDF"), units = "km")
  expect_named(mesh$sessions, c("1", "2"))
  expect_equal(mesh$sessions[[2]]$cell_area, 4)
  expect_identical(mesh$sessions[[1]]$cells$cover, c(scale(1:12)))
})
