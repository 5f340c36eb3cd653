# The helper-reference files hold a slow SCR model in plain R, which shares no code with the
# package. A "case" is a list of arguments of scr_model(). This file turns its formulas and
# coefficients into parameters.

behaviours <- c("b", "B", "bk", "Bk", "k", "K")

reference_detectfn <- function(case) {
  if (!is.null(case$detectfn)) case$detectfn else if (is_searched(case)) "HHN" else "HN"
}

is_searched <- function(case) {
  grepl("polygon|transect", case$data$detector)
}

# The names of the intercept, the scale and any third parameter of the detection function.
detection_parameters <- function(case) {
  detectfn <- reference_detectfn(case)
  c(
    if (detectfn %in% c("HN", "HR", "EX")) "g0" else "lambda0", "sigma",
    switch(detectfn, HR = , HHR = , HCG = , HVP = "z", HAN = "w")
  )
}

reference_formula <- function(case, parameter) {
  given <- Find(function(formula) all.vars(formula[[2]]) == parameter, case$formulas)
  if (is.null(given)) ~1 else given[-2]
}

case_predictors <- function(case) {
  unlist(lapply(case$formulas, function(formula) all.vars(formula[[3]])))
}

reference_classes <- function(case) {
  used <- case_predictors(case)
  size <- if ("h3" %in% used) 3 else if ("h2" %in% used || !is.null(case$hcov)) 2 else 1
  if (is.null(case$hcov)) as.character(seq_len(size)) else
    levels(case$data$sessions[[1]]$animals[[case$hcov]])[seq_len(size)]
}

reference_groups <- function(case, animals) {
  if (is.null(case$groups)) factor(rep(1, nrow(animals)), 1) else interaction(animals[case$groups])
}

group_levels <- function(case) {
  levels(reference_groups(case, case$data$sessions[[1]]$animals))
}

session_predictors <- function(case, j) {
  labels <- names(case$data$sessions)
  c(
    list(session = factor(labels[j], labels), Session = j - 1),
    case$data$session_covariates[j, , drop = FALSE]
  )
}

# Whether each response has been set off, for the animals by occasions by detectors array `y`.
learned_response <- function(y, response) {
  seen <- y > 0
  if (response %in% c("b", "B")) {
    seen[] <- rowSums(seen, dims = 2) > 0
  } else if (response %in% c("k", "K")) {
    seen[] <- rep(colSums(seen) > 0, each = nrow(y))
  }
  lasting <- response %in% c("b", "bk", "k")
  state <- array(FALSE, dim(y))
  for (s in seq_len(ncol(y))[-1]) {
    state[, s, ] <- seen[, s - 1, ] | (lasting & state[, s - 1, ])
  }
  c(state)
}

# One row for each element of `y`. `class` holds the number of each animal's class.
visit_predictors <- function(case, j, y, animals, class) {
  session <- case$data$sessions[[j]]
  animal <- c(slice.index(y, 1))
  occasion <- c(slice.index(y, 2))
  detector <- c(slice.index(y, 3))
  classes <- reference_classes(case)
  class <- factor(classes[rep_len(class, nrow(y))], classes)[animal]
  longest <- max(vapply(case$data$sessions, function(s) ncol(s$effort), 0))
  responses <- intersect(behaviours, case_predictors(case))
  columns <- c(
    list(
      t = factor(occasion, seq_len(longest)), T = occasion - 1, h2 = class, h3 = class,
      g = reference_groups(case, animals)[animal]
    ),
    lapply(stats::setNames(nm = responses), learned_response, y = y),
    lapply(animals, `[`, animal),
    lapply(session_predictors(case, j), rep, length(y)),
    lapply(session$occasion_covariates, `[`, occasion),
    lapply(session$detectors[-(1:3)], `[`, detector),
    lapply(session$varying_covariates, `[`, cbind(detector, occasion)),
    if ("tcov" %in% case_predictors(case)) list(tcov = session$occasion_covariates[occasion, 1]),
    if ("kcov" %in% case_predictors(case)) list(kcov = session$detectors[detector, 4])
  )
  list2DF(columns[!duplicated(names(columns))])
}

session_mesh <- function(case, j) {
  sessions <- case$mesh$sessions
  if (length(sessions) == 1) sessions[[1]] else sessions[[names(case$data$sessions)[j]]]
}

# One row for each cell, group and session.
cell_predictors <- function(case) {
  groups <- group_levels(case)
  do.call(rbind, lapply(seq_along(case$data$sessions), function(j) {
    cells <- session_mesh(case, j)$cells
    cells[c("x", "y")] <- scale(cells[c("x", "y")])
    data.frame(
      cells[rep(seq_len(nrow(cells)), length(groups)), ],
      x2 = cells$x^2, y2 = cells$y^2, xy = cells$x * cells$y,
      g = factor(rep(groups, each = nrow(cells)), groups), session_predictors(case, j),
      row.names = NULL
    )
  }))
}

reference_design <- function(case, parameter, frame) {
  formula <- reference_formula(case, parameter)
  if (any(c("s", "te") %in% all.names(formula))) {
    frame$response <- 0
    # On a square mesh, mgcv's choice of basis turns on the last bits that the BLAS gives.
    local_fixed_options()
    setup <- mgcv::gam(stats::update(formula, response ~ .), data = frame, fit = FALSE)
    design <- `colnames<-`(setup$X, setup$term.names)
  } else {
    design <- stats::model.matrix(formula, frame)
  }
  colnames(design) <- sub(".(Intercept)", "", paste0(parameter, ".", colnames(design)),
                          fixed = TRUE)
  # The conditional likelihood cannot see the level of density.
  design[, !(isTRUE(case$conditional) & colnames(design) == "D"), drop = FALSE]
}

natural_values <- function(case, parameter, frame, beta) {
  if (parameter %in% names(case$fixed)) {
    return(rep(case$fixed[[parameter]], nrow(frame)))
  }
  design <- reference_design(case, parameter, frame)
  linear <- c(design %*% beta[colnames(design)])
  formula <- reference_formula(case, parameter)
  if ("offset" %in% all.names(formula)) {
    linear <- linear + stats::model.offset(stats::model.frame(formula, frame))
  }
  if (parameter == "g0") stats::plogis(linear) else exp(linear)
}

# For each session, a matrix of cells by groups.
reference_density <- function(case, beta) {
  frame <- cell_predictors(case)
  lapply(
    split(natural_values(case, "D", frame, beta), frame$session), matrix,
    ncol = length(group_levels(case))
  )
}

# Sessions by coefficients for each class but the first, which is the base. Only two classes may
# have shares that vary.
share_designs <- function(case) {
  classes <- reference_classes(case)
  frame <- do.call(rbind, lapply(seq_along(case$data$sessions), function(j) {
    data.frame(session_predictors(case, j), h2 = 0)
  }))
  design <- stats::model.matrix(stats::update(reference_formula(case, "pmix"), ~ . - h2), frame)
  lapply(sprintf("h%d%s", length(classes), classes[-1]), function(class) {
    `colnames<-`(design, paste0("pmix.", c(class, colnames(design)[-1])))
  })
}

class_shares <- function(case, j, beta) {
  if (!is.null(case$fixed$pmix)) {
    return(c(1 - case$fixed$pmix, case$fixed$pmix))
  }
  odds <- exp(c(0, vapply(share_designs(case), function(x) sum(x[j, ] * beta[colnames(x)]), 0)))
  odds / sum(odds)
}

reference_names <- function(case) {
  session <- case$data$sessions[[1]]
  y <- array(0, c(1, rev(dim(session$effort))))
  frame <- visit_predictors(case, 1, y, session$animals[1, , drop = FALSE], 1)
  names_of <- function(parameter, frame) {
    if (!parameter %in% names(case$fixed)) colnames(reference_design(case, parameter, frame))
  }
  c(
    names_of("D", cell_predictors(case)),
    unlist(lapply(detection_parameters(case), names_of, frame)),
    if (is.null(case$fixed$pmix)) unlist(lapply(share_designs(case), colnames)),
    names_of("resistance", cell_predictors(case))[-1]
  )
}
