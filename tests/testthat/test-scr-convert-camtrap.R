skip_if_not_installed("sf")
deployments <- data.frame(
  deploymentID = c("d1", "d2", "d3"), locationID = c("l1", "l1", "l2"),
  locationName = c("ford", "ford", ""),
  latitude = c(51.501, 51.501, 51.51), longitude = 4.775,
  deploymentStart = c("2021-03-01T09:00:00+02:00", "2021-03-08T09:00:00+02:00",
                      "2021-03-01T12:00:00+02:00"),
  deploymentEnd = c("2021-03-04T10:00:00+02:00", "2021-03-10T09:00:00+02:00",
                    "2021-03-10T12:00:00+02:00"),
  baitUse = c("true", "true", "false"), cameraModel = c("a", "b", "a")
)
observations <- data.frame(
  deploymentID = c("d1", "d1", "d1", "d2", "d3", "d3", "d3"),
  eventID = c("e1", "e1", "e1", "e2", "e3", "e4", "e5"),
  eventStart = c(rep("2021-03-01T23:30:00Z", 3), "2021-03-09T03:00:00Z",
                 rep("2021-03-05T12:00:00+02:00", 3)),
  observationLevel = c("media", "event", "media", "event", "media", "event", "event"),
  observationType = c(rep("animal", 6), "blank"), scientificName = c(rep("Lynx lynx", 6), ""),
  count = 2,
  sex = c(rep("female", 4), "male", "", ""), individualID = c(rep("L1", 4), "L2", "", "")
)
package <- function(seen = observations, env = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = env)
  utils::write.csv(deployments, file.path(folder, "deployments.csv"), row.names = FALSE)
  utils::write.csv(seen, file.path(folder, "observations.csv"), row.names = FALSE)
  folder
}

test_that("each event counts once, on its camera's day", {
  survey <- quietly(as_scr_data(package(), detector = "count"))
  expect_identical(
    as.data.frame(survey)[c("animal", "occasion", "detector", "count", "sex")],
    data.frame(animal = c("L1", "L1", "L2"), occasion = c(2L, 9L, 5L),
               detector = c("ford", "ford", "l2"),
               count = 1L, sex = factor(c("female", "female", "male")))
  )
  expect_identical(rowSums(first_session(survey, "effort")), c(7, 10))
  detectors <- first_session(survey, "detectors")
  expect_named(detectors, c("detector", "x", "y", "baitUse"))
  expect_equal(diff(detectors$y), 0.009 * 111257, tolerance = 1e-3)
  expect_identical(summary(quietly(as_scr_data(package(), occasion_length = 5)))$occasions, 2)
})

test_that("one species is chosen, and a package that cannot serve says why", {
  read <- function(seen, ...) quietly(as_scr_data(package(seen), ...))
  mixed <- observations
  mixed$scientificName[5] <- "Felis silvestris"
  expect_refused(read(mixed), "species = \"Felis silvestris\"")
  expect_identical(summary(read(mixed, species = "Lynx lynx"))$animals, 1)
  expect_refused(read(transform(observations, individualID = "")), "No animal")
  expect_refused(read(observations[-3]), "no column \"eventStart\"")
  expect_refused(read(transform(observations, deploymentID = "d9")), "line 3: \"d9\"")
  expect_refused(read(transform(observations, eventStart = "1/3/21")), "needs a time.*line 3")
  expect_refused(as_scr_data("absent"), "not a Camtrap DP folder")
})
