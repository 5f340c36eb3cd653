# Finds the column that plays each role, whatever its case and under its common synonyms.

# Synonyms come in tiers. A later tier is tried only when no column matches an earlier one.
column_synonyms <- local({
  with_id <- function(x) c(outer(x, c("", "id", "name", "no", "number", "code"), paste0))
  deployment <- function(x) c(x, paste0(x, "date"), paste0("date", x), paste0(x, "datetime"))
  list(
    session = list("session", with_id(c("session", "sess", "sesion")), character()),
    animal = list("animal", with_id(c("animal", "individual", "indiv", "ind")), with_id("tag")),
    occasion = list(
      "occasion", with_id(c("occasion", "occassion", "ocassion", "occ", "samplingoccasion")), "so"
    ),
    detector = list(
      "detector", with_id(c("detector", "trap", "station", "polygon", "poly", "transect")),
      with_id(c("camera", "cam")), with_id(c("location", "loc", "site"))
    ),
    x = list(
      "x", c("easting", "eastings", "east", "utmx", "xutm", "utme", "xcoord", "xcoordinate"),
      c("longitude", "long", "lon", "lng", "decimallongitude")
    ),
    y = list(
      "y", c("northing", "northings", "north", "utmy", "yutm", "utmn", "ycoord", "ycoordinate"),
      c("latitude", "lat", "decimallatitude")
    ),
    count = list("count", c("counts", "detections", "ndetections")),
    lost = list("lost"),
    date = list(c("datetime", "timestamp", "datetimeoriginal"), c("date", "capturedate")),
    time = list("time"),
    start = list("start", deployment(c("start", "setup", "deployed", "deploymentstart", "from"))),
    end = list(
      "end", deployment(c("end", "stop", "retrieval", "retrieved", "deploymentend", "to"))
    )
  )
})

# The roles that each kind of table may hold, and the one whose last tier includes a bare "id".
table_roles <- list(
  captures = list(
    id = "animal",
    roles = c(
      "session", "animal", "occasion", "detector", "x", "y", "count", "lost", "date", "time"
    )
  ),
  detectors = list(id = "detector", roles = c("session", "detector", "x", "y", "start", "end")),
  sessions = list(id = "session", roles = "session"),
  occasions = list(roles = c("session", "occasion")),
  effort = list(
    id = "detector", roles = c("session", "detector", "occasion", "date", "x", "y")
  ),
  telemetry = list(id = "animal", roles = c("session", "animal", "x", "y", "date", "time")),
  sightings = list(roles = c("session", "detector", "occasion", "date", "count")),
  cells = list(roles = c("session", "x", "y"))
)

# "Trap ID", "trap_id" and "TRAP.ID" share a key, as do "X (m)" and "x". So do "#Session" and
# "X.Session", which read.csv() makes of it, as it does of a byte order mark.
header_key <- function(names) {
  bare <- gsub("[(\\[].*[)\\]]|[ _.]+k?m[.]?$", "", lower_case(names), perl = TRUE)
  letters_of <- function(text) gsub("[^\\p{L}0-9]", "", text, perl = TRUE)
  keys <- letters_of(bare)
  prefix <- "^(x[.]u[.]feff|\u00ef|i[.][.]|x[._]|number_)"
  mangled <- which(grepl(prefix, bare, perl = TRUE))
  rest <- letters_of(sub(prefix, "", bare[mangled], perl = TRUE))
  known <- c(unlist(column_synonyms[c("session", "animal", "occasion", "detector", "x")]), "id")
  # x_site, beside y_site, is a coordinate.
  restored <- rest %in% known & !paste0("y", rest) %in% keys
  replace(keys, mangled[restored], rest[restored])
}

# The names that `columns` gives for a role. NA says that no column plays it.
named_columns <- function(columns, role) {
  unname(columns[names(columns) == role])
}

# For each role of this kind of table, the positions of the columns that could play it.
role_candidates <- function(names, kind, columns = NULL) {
  keys <- header_key(names)
  spec <- table_roles[[kind]]
  chosen <- match(lower_case(columns), lower_case(names), incomparables = NA)
  names(chosen) <- names(columns)
  chosen <- chosen[!is.na(chosen) & names(chosen) %in% c(spec$roles, "effort")]
  # x and y come as a pair, so a column X of row numbers is not the partner of a northing.
  given <- keys[chosen[names(chosen) %in% c("x", "y")]]
  tier <- which(mapply(function(x, y) {
    any(keys %in% x) && any(keys %in% y) && all(given %in% c(x, y))
  }, column_synonyms$x, column_synonyms$y))
  keys[chosen] <- ""
  lapply(stats::setNames(nm = spec$roles), function(role) {
    if (role %in% names(chosen)) {
      return(chosen[[role]])
    }
    tiers <- column_synonyms[[role]]
    if (anyNA(named_columns(columns, role))) {
      tiers <- list()
    } else if (role %in% c("x", "y")) {
      tiers <- c(tiers[tier], tiers)
    } else if (identical(role, spec$id)) {
      tiers[[length(tiers)]] <- c(tiers[[length(tiers)]], "id")
      tiers <- c(tiers, "name")
    }
    found <- which(keys %in% Find(function(tier) any(keys %in% tier), tiers))
    if (role %in% names[found]) found[names[found] == role] else found
  })
}

# Leaves the columns that play a role in `columns`, under the role's name, and the rest in
# `covariates`.
assign_roles <- function(table, kind, columns = NULL) {
  if (!is.null(table$headers)) {
    return(table)
  }
  headers <- names(table$columns)
  found <- role_candidates(headers, kind, columns)
  for (role in names(found)[lengths(found) > 1]) {
    rivals <- headers[found[[role]]]
    refuse_table(
      table, sprintf("has several columns that could be the %s: %s.", role, listed_names(rivals)),
      i = sprintf("Rename one, or choose with `columns = c(%s = %s)`.", role, quoted(rivals[1]))
    )
  }
  spare <- if (isTRUE(table$row_names) && !1 %in% unlist(found)) 1L
  id <- table_roles[[kind]]$id
  if (kind %in% c("detectors", "sessions") && length(found[[id]]) == 0) {
    # secr and oSCR know the id by its place, just before x and y, so their users name it freely.
    first <- 1L + length(spare)
    is_placed <- identical(c(found$x, found$y), first + 1:2) && !first %in% unlist(found)
    found[[id]] <- if (is_placed) first else spare
  }
  found <- unlist(found)
  table$covariates <- table$columns[!seq_along(headers) %in% c(found, spare)]
  table$columns <- stats::setNames(table$columns[found], names(found))
  table$headers <- stats::setNames(headers[found], names(found))
  check_covariate_names(table)
  table
}

check_covariate_names <- function(table) {
  names <- names(table$covariates)
  if (anyDuplicated(names)) {
    refuse_table(table, sprintf("has two columns named %s.", quoted(names[duplicated(names)][1])),
                 i = "Rename or remove one.")
  }
}

has_columns <- function(table, ...) {
  all(c(...) %in% names(table$columns))
}

require_columns <- function(table, roles, remedy = NULL) {
  absent <- setdiff(roles, names(table$columns))
  if (length(absent) > 0) {
    refuse_table(
      table, sprintf("has no column for the %s.", absent[1]),
      x = sprintf("Its columns are %s.", listed(quoted(c(table$headers, names(table$covariates))))),
      i = remedy %||% sprintf(
        "Add a column `%1$s`, or name it with `columns = c(%1$s = \"its name\")`.", absent[1]
      )
    )
  }
}

# Captures that have the very column by which the detectors are named are matched on it.
with_shared_id_column <- function(captures, detectors, columns) {
  keys <- header_key(names(captures$covariates))
  header <- vapply(detectors, function(table) unname(table$headers["detector"]), "")
  shared <- which(keys %in% setdiff(header_key(header), c("id", "name", "x", "v1", NA)))
  own <- captures$headers["detector"]
  # Any other name for the detector is a better guess than a site or a location.
  is_weak <- is.na(own) || header_key(own) %in% column_synonyms$detector[[4]]
  if (length(shared) != 1 || !is_weak ||
        lower_case(own) %in% lower_case(columns[!is.na(columns)])) {
    return(captures)
  }
  displaced <- if (!is.na(own)) stats::setNames(captures$columns["detector"], own)
  captures$columns$detector <- captures$covariates[[shared]]
  captures$headers[["detector"]] <- names(captures$covariates)[shared]
  captures$covariates <- c(captures$covariates[-shared], displaced)
  captures
}

# Captures by "camera" must not be matched to "station" when the detectors list both.
check_same_id_column <- function(detectors, captures) {
  header <- if (has_columns(captures, "detector")) captures$headers[["detector"]] else "detector"
  if (header != "detector" && has_columns(detectors, "detector") &&
        header_key(header) %in% header_key(names(detectors$covariates))) {
    refuse_table(
      captures,
      sprintf("names detectors by %s, but %s has both that and %s.",
              quoted(header), detectors$source, quoted(detectors$headers[["detector"]])),
      i = sprintf("To match on it, give `columns = c(detector = %s)`.", quoted(header))
    )
  }
}

# A name in `columns` that no table has would otherwise be ignored without a word.
check_columns_found <- function(columns, tables, call) {
  present <- unique(unlist(lapply(tables, function(t) c(t$headers, names(t$covariates)))))
  absent <- columns[!lower_case(columns) %in% c(lower_case(present), NA)]
  if (length(absent) > 0) {
    abort_plain(
      sprintf("`columns` names %s, which no table has.", quoted(absent[1])),
      i = did_you_mean(absent[1], present) %||% sprintf("Use one of %s.", listed(quoted(present))),
      call = call
    )
  }
}
