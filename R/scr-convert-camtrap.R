# A Camtrap DP folder: deployments.csv and observations.csv.

camtrap_survey <- function(path, settings, species) {
  call <- settings$call
  folder <- if (basename(path) == "datapackage.json") dirname(path) else path
  if (!dir.exists(folder)) {
    abort_plain(sprintf("`x` names %s, which is not a Camtrap DP folder.", file_label(path)),
                i = "Unzip the package first. For other files, use `read_scr()`.", call = call)
  }
  deployments <- camtrap_table(folder, "deployments.csv", call, c(
    "deploymentID", "latitude", "longitude", "deploymentStart", "deploymentEnd"
  ))
  observations <- camtrap_table(folder, "observations.csv", call, c(
    "deploymentID", "eventStart", "observationLevel", "observationType", "scientificName",
    "individualID"
  ))
  observations <- once_an_event(identified_observations(observations, species))
  own <- label_column(deployments, "deploymentID")
  row <- match(observations$columns$deploymentID, own)
  bad <- which(duplicated(own))
  refuse_rows(deployments, bad, "Each deploymentID may be listed only once.", quoted(own[bad]),
              "Remove the repeat.")
  bad <- which(is.na(row))
  refuse_rows(observations, bad, "Some observations are of deployments that are not listed.",
              quoted(observations$columns$deploymentID[bad]), "Correct the deploymentID.")
  # Observations may be in UTC. Their day is that of the camera's own clock.
  offset <- iso_times(deployments, "deploymentStart")$offset
  local_date <- function(table, name, offset) {
    times <- iso_times(table, name)
    format_day(floor((times$clock +
                        ifelse(is.na(times$offset + offset), 0, offset - times$offset)) / 86400))
  }
  detector <- camtrap_locations(deployments$columns)
  detectors <- camtrap_roles(deployments, c("baitUse", "featureType", "habitat", "cameraModel",
                                            "cameraHeight", "detectionDistance"), list(
    detector = detector, x = deployments$columns$longitude, y = deployments$columns$latitude,
    start = local_date(deployments, "deploymentStart", offset),
    end = local_date(deployments, "deploymentEnd", offset)
  ))
  captures <- camtrap_roles(observations, c("sex", "lifeStage"), list(
    animal = observations$columns$individualID, detector = detector[row],
    date = local_date(observations, "eventStart", offset[row])
  ))
  settings[c("detector", "crs", "none")] <- list(settings[["detector"]] %||% "proximity", 4326, "")
  check_choice(settings$detector, c("proximity", "count"), "detector", call)
  build_survey(list(captures), list(detectors), do.call(survey_settings, settings, quote = TRUE))
}

camtrap_table <- function(folder, file, call, needed) {
  path <- file.path(folder, file)
  check_readable(path, "x", call)
  origin <- file_origin(file_label(path), "line", list(call = call, decimal = "."))
  rows <- split_rows(read_text(path, NULL, call, "export the package again"), ",", origin)
  check_not_empty(rows, origin)
  table <- headed_table(rows, 1L, origin, FALSE)
  absent <- setdiff(needed, names(table$columns))
  if (length(absent) > 0) {
    refuse_table(table, sprintf("has no column %s.", listed_names(absent)),
                 i = "Export it as Camtrap DP 1.0 or later, with commas between fields.")
  }
  table$from_file <- TRUE
  table
}

identified_observations <- function(table, species) {
  columns <- table$columns
  is_animal <- columns$observationType %in% "animal"
  known <- sort_labels(columns$scientificName[is_animal & !is.na(columns$individualID)])
  if (length(known) == 0) {
    abort_plain(sprintf("No animal in %s has an individualID.", table$source),
                i = "Capture-recapture needs animals that can be told apart.", call = table$call)
  }
  if (is.null(species) && length(known) > 1) {
    refuse_table(table, sprintf("has individuals of %s.", listed_names(known)),
                 i = sprintf("Choose one, as in `species = %s`.", quoted(known[1])))
  }
  species <- check_choice(species %||% known, known, "species", table$call)
  is_own <- is_animal & columns$scientificName %in% species
  kept <- which(is_own & !is.na(columns$individualID))
  inform_plain(sprintf("Of %s of %s, kept the %s with an individualID.",
                       counted(sum(is_own), "observation"), species, with_commas(length(kept))))
  table_rows(table, kept)
}

# One visit may be listed as an event, and again for each of its pictures.
once_an_event <- function(table) {
  columns <- table$columns
  is_event <- columns$observationLevel %in% "event"
  event <- columns[["eventID"]] %||% rep(NA, length(is_event))
  camera <- row_ids(columns[c("deploymentID", "individualID")])
  visit <- row_ids(list(camera, event, ifelse(is.na(event), columns$eventStart, "")))
  rows <- order(!is_event)
  is_covered <- !is_event & is.na(event) & camera %in% camera[is_event]
  table_rows(table, sort(rows[!duplicated(visit[rows]) & !is_covered[rows]]))
}

# The `clock` time in seconds, and its `offset` from UTC if it has one.
iso_times <- function(table, name) {
  text <- table$columns[[name]]
  parts <- stringi::stri_match_first_regex(
    text, "^(\\d{4}-\\d\\d-\\d\\d)[T ](\\d\\d):(\\d\\d)[0-9:.]*(?:(Z)|([-+])(\\d\\d):?(\\d\\d)?)?$"
  )
  seconds <- function(hours, minutes) {
    3600 * as.numeric(parts[, hours]) + 60 * pmax(as.numeric(parts[, minutes]), 0, na.rm = TRUE)
  }
  clock <- 86400 * as.numeric(on_distinct(parts[, 2], as.Date, "%Y-%m-%d")) + seconds(3, 4)
  bad <- which(is.na(clock))
  refuse_rows(table, bad, sprintf("Column %s needs a time in every row.", quoted(name)),
              sprintf("it is %s", describe_cell(text[bad])),
              "Write it as 2024-01-31T18:30:00+01:00.")
  list(clock = clock,
       offset = ifelse(is.na(parts[, 5]), ifelse(parts[, 6] == "-", -1, 1) * seconds(7, 8), 0))
}

# A detector is a location, for as long as its cameras stood in one place.
camtrap_locations <- function(columns) {
  name <- columns$deploymentID
  for (better in columns[intersect(c("locationID", "locationName"), names(columns))]) {
    name <- ifelse(is.na(better), name, better)
  }
  place <- row_ids(c(list(name), columns[c("longitude", "latitude")]))
  make.unique(name[first_rows(place)])[place]
}

# Of the `optional` columns, those that describe a detector or an animal become covariates.
camtrap_roles <- function(table, optional, roles) {
  group <- match(roles[[1]], roles[[1]])
  table$covariates <- Filter(function(values) {
    known <- which(!is.na(values))
    distinct <- first_rows(row_ids(list(group[known], values[known])))
    length(known) > 0 && !anyDuplicated(group[known][distinct])
  }, table$columns[intersect(optional, names(table$columns))])
  table$columns <- roles
  table$headers <- stats::setNames(nm = names(roles))
  table
}
