#' @rdname subset.gannet_scr_data
#' @export
c.gannet_scr_data <- function(..., by = "session") {
  call <- rlang::current_env()
  check_choice(by, c("session", "occasion", "detector", "animal"))
  surveys <- Filter(Negate(is.null), list(...))
  for (i in seq_along(surveys)) {
    check_object(surveys[[i]], "gannet_scr_data", "scr_data", sprintf("..%d", i), call)
  }
  types <- unique(vapply(surveys, `[[`, "", "detector"))
  if (length(types) > 1) {
    abort_input(c("The surveys have different types of detector: {.val {types}}.",
                  i = "Read them all with one {.arg detector}."), call = call)
  }
  crs <- surveys[[1]]$crs
  is_alike <- function(own) {
    if (is.null(own) || is.null(crs)) identical(own, crs) else same_crs(own, crs)
  }
  if (!all(vapply(lapply(surveys, `[[`, "crs"), is_alike, NA))) {
    abort_input(c("The surveys have different coordinate reference systems.",
                  i = "Read them in one call, or project their detectors to one system first."),
                call = call)
  }
  check_one_threshold(surveys, call)
  parts <- do.call(c, unname(lapply(surveys,
                                    function(survey) lapply(survey$sessions, session_part))))
  sizes <- lengths(lapply(surveys, `[[`, "sessions"))
  covariates <- stack_columns(pool_covariates(lapply(surveys, `[[`, "session_covariates"), sizes))
  intervals <- lapply(unname(surveys), function(survey) {
    c(survey$intervals %||% rep(NA, length(survey$sessions) - 1), NA)
  })
  names(parts) <- if (by == "session") joined_labels(surveys) else names(parts)
  first <- which(!duplicated(names(parts)))
  groups <- split(parts, factor(names(parts), names(parts)[first]))
  if (by != "session" && length(first) == length(parts) && length(surveys) > 1) {
    if (any(sizes > 1)) {
      abort_input(c("To join by {by}, the surveys need sessions of the same label.",
                    i = "To keep the sessions apart, leave out {.arg by}."))
    }
    groups <- stats::setNames(list(parts), names(parts)[1])
    first <- 1L
  }
  survey <- rebuilt_survey(Map(joined_part, groups, names(groups), by, list(call)), surveys[[1]],
                           call)
  survey$session_covariates <- new_frame(pick_rows(covariates, first), length(first))
  # The time between two surveys is not known, and an open model then asks for it.
  intervals <- utils::head(unlist(intervals)[first], -1)
  if (all(is.na(intervals))) survey else with_intervals(survey, intervals, call)
}

joined_labels <- function(surveys) {
  labels <- unlist(Map(function(survey, name) {
    own <- names(survey$sessions)
    if (!nzchar(name)) own else if (length(own) == 1) name else paste(name, own, sep = ".")
  }, unname(surveys), rlang::names2(surveys)))
  if (anyDuplicated(labels)) {
    inform_plain(
      sprintf("The label %s repeats, so the sessions are %s.",
              listed_names(unique(labels[duplicated(labels)])),
              listed_names(make.unique(labels))),
      i = "Name the surveys to label them. If they are parts of one session, give `by`."
    )
  }
  make.unique(labels)
}

# One session from several parts of it.
joined_part <- function(parts, label, by, call) {
  parts <- unname(parts)
  if (length(parts) == 1) {
    return(parts[[1]])
  }
  check_parts_agree(parts, label, by, call)
  widths <- vapply(parts, function(part) ncol(part$effort), 0L)
  before <- if (by == "occasion") cumsum(widths) - widths else 0 * widths
  pooled <- function(table) {
    tables <- lapply(parts, `[[`, table)
    columns <- stack_columns(pool_covariates(lapply(tables, `[`, -1),
                                             lengths(lapply(tables, `[[`, 1))))
    id <- unlist(lapply(tables, `[[`, 1))
    origin <- new_table(list(), "The surveys", call, quoted(id), unit = names(tables[[1]])[1])
    c(stats::setNames(list(unique(id)), origin$unit),
      first_known(columns, match(id, unique(id)), origin, origin$unit))
  }
  joined <- list(detectors = pooled("detectors"), animals = pooled("animals"),
                 source = parts[[1]]$source)
  rows <- lapply(parts, function(part) match(part$detectors$detector, joined$detectors$detector))
  laid_out <- function(values, blank) {
    result <- matrix(blank, length(joined$detectors$detector), max(before + widths))
    for (i in which(lengths(values) > 0)) {
      result[rows[[i]], before[i] + seq_len(widths[i])] <- values[[i]]
    }
    result
  }
  joined$effort <- laid_out(lapply(parts, `[[`, "effort"), 0)
  varying <- unique(unlist(lapply(parts, function(part) names(part$varying))))
  joined$varying <- lapply(stats::setNames(nm = varying), function(name) {
    laid_out(lapply(parts, function(part) part$varying[[name]]), NA)
  })
  joined$captures <- stack_columns(Map(function(part, rows, before) {
    captures <- part$captures
    captures$animal <- match(part$animals$animal, joined$animals$animal)[captures$animal]
    replace(captures, c("detector", "occasion"),
            list(rows[captures$detector], captures$occasion + before))
  }, parts, rows, before))
  if (!is.null(parts_nontarget(parts))) {
    # Where parts overlap, one's marks may be another's animals.
    marks <- lapply(seq_along(parts), function(i) {
      laid_out(replace(vector("list", length(parts)), i, list(parts[[i]]$nontarget)), FALSE)
    })
    marks <- Reduce(`|`, marks) & !filled_slots(joined)
    joined$nontarget <- if (by != "animal" || any(marks)) marks
  }
  seen <- integer()
  joined$vertices <- stack_columns(Map(function(part, own) {
    vertices <- part$vertices
    vertices$detector <- if (length(vertices) > 0) own[vertices$detector]
    vertices <- pick_rows(vertices, !vertices$detector %in% seen)
    seen <<- c(seen, own)
    vertices
  }, parts, rows))
  timed <- if (by == "occasion") seq_along(parts) else 1
  joined$occasions <- stack_columns(pool_covariates(lapply(parts[timed], `[[`, "occasions"),
                                                    widths[timed]))
  dates <- lapply(parts[timed], `[[`, "dates")
  joined$dates <- if (all(lengths(dates) > 0)) new_frame(stack_columns(dates))
  joined
}

check_parts_agree <- function(parts, label, by, call) {
  refuse <- function(is_wrong, need) {
    if (is_wrong) {
      abort_plain(sprintf("To join session %s by %s, %s.", quoted(label), by, need),
                  i = "Correct the surveys, or choose another `by`.", call = call)
    }
  }
  differ <- function(of) length(unique(lapply(parts, of))) > 1
  refuse(any(lengths(lapply(parts, `[[`, "marks")) > 0), "no survey may have collars or sightings")
  places <- stack_columns(lapply(parts, function(part) part$detectors[1:3]))
  refuse(anyDuplicated(places$detector[first_rows(row_ids(places))]) > 0,
         "a detector must be in the same place in every survey")
  refuse(by != "occasion" && differ(function(part) list(ncol(part$effort), part$dates)),
         "the surveys must have the same occasions")
  refuse(by == "detector" && anyDuplicated(places$detector) > 0,
         "no detector may be in two surveys")
  refuse(by == "animal" && differ(function(part) list(part$detectors$detector, part$effort)),
         "the surveys must have the same detectors and effort")
  refuse(by == "animal" && anyDuplicated(unlist(lapply(parts,
                                                       function(part) part$animals$animal))) > 0,
         "no animal may be in two surveys")
}
