#' Convert an Hmsc model
#'
#' Takes the object that `Hmsc::Hmsc()` returns, so that an existing script needs to change only
#' from `sampleMcmc()` on. Hmsc need not be installed.
#'
#' The data, formulas, families, offsets, traits, tree, levels, scaling and priors are all carried.
#' `XSelect` becomes `select`, and `XRRR` becomes `axis_formula`. The draws then have the effects of
#' the covariates of `XRRR` themselves, where Hmsc's have weights and the coefficients of each axis.
#' Each level's units and coordinates become columns of the model's `data`, and new data for
#' `predict()` needs the same columns. If the object was fitted, its draws are ignored.
#'
#' With `conventions = "gannet"`, each prior that still has Hmsc's default value gives way to
#' gannet's, and those that the author changed are kept. Priors that belong together are kept
#' together: a variance's shape and rate, a grid and its weights, and `a1`, `b1`, `a2` and `b2`.
#'
#' gannet refuses what it lacks: covariates that differ by species, selection of the intercept,
#' loadings that depend on covariates (`xData`), a phylogenetic signal that differs between
#' covariates (`covRhoGroup`), and residual variances that are fixed or free against their family's
#' rule. It also refuses any element of the object that it does not know.
#'
#' Four things change. A level whose `nfMax` is not below the number of species gets gannet's
#' default limit of 10 factors. The NNGP is the standard one. Distances between longitudes and
#' latitudes are on a sphere, which differs from Hmsc's ellipsoid by under 1%. And points in a
#' projection that is not true to scale are projected, as in [jsdm_level()].
#'
#' @param x An `Hmsc` object.
#' @param ... Must be empty.
#' @param conventions `"hmsc"` for Hmsc's own model, or `"gannet"` for the defaults of
#'   [jsdm_model()].
#' @param lonlat Whether plain coordinates are longitude and latitude, as in [jsdm_level()]. Hmsc
#'   takes them as planar.
#' @return A model, as from [jsdm_model()].
#' @seealso `vignette("hmsc")` translates Hmsc's other calls.
#' @examplesIf nzchar(system.file(package = "Hmsc"))
#' as_jsdm_model(Hmsc::TD$m)
#' @export
as_jsdm_model <- function(x, ..., conventions = "hmsc", lonlat = NULL) {
  check_dots_unused(...)
  call <- rlang::current_env()
  check_flag(lonlat %||% FALSE, "lonlat")
  check_choice(conventions, c("hmsc", "gannet"))
  if (inherits(x, "gannet_jsdm_model") && is.null(lonlat)) {
    check_is_jsdm_model(x)
    return(if (missing(conventions)) x else stats::update(x, conventions = conventions))
  }
  if (!inherits(x, "Hmsc") || !is.list(x) || !is.matrix(x[["Y"]])) {
    abort_input(c("{.arg x} must be an {.cls Hmsc} model, not {describe_value(x)}.",
                  i = "To build one from data, use {.fn jsdm_model}."))
  }
  check_hmsc_features(x, call)
  y <- `colnames<-`(x[["Y"]], x$spNames)
  rownames(y) <- NULL
  covariates <- hmsc_columns(x, "X", x$covNames[seq_len(ncol(x[["X"]]))])
  axes <- hmsc_axes(x, covariates$data, covariates$scaled)
  order <- union(covariates$order, seq_along(x$covNames))
  traits <- hmsc_columns(x, "Tr", x$trNames)
  placed <- hmsc_levels(x, axes$data, lonlat, conventions, call)
  family <- hmsc_families(x, call)
  tree <- hmsc_tree(x, x$spNames)
  # Hmsc goes by position, so its rows are those of the species whatever they are called.
  trait_data <- if (length(traits$data) > 0) {
    `rownames<-`(as.data.frame(traits$data)[lower_case(names(traits$data)) != "species"], x$spNames)
  }
  arguments <- list(
    y = y, formula = covariates$formula, data = placed$data, family = family,
    traits = trait_data, trait_formula = traits$formula, tree = tree,
    levels = placed$levels, offset = unname(x$Loff),
    priors = c(hmsc_priors(x, order, traits$order, family, !is.null(tree)), axes$priors),
    scale_x = covariates$scaled, scale_traits = traits$scaled,
    scale_y = any(x$YScalePar != c(0, 1)), keep_unused_levels = TRUE
  )
  arguments <- c(arguments, axes$arguments)
  arguments$select <- hmsc_selections(x, covariates$order)
  if (conventions == "gannet") {
    arguments <- without_hmsc_defaults(arguments, length(x$covNames),
                                       stats::setNames(family, x$spNames), NULL, call)
    arguments$conventions <- conventions
  }
  model <- new_jsdm_model(arguments, call)
  check_same_columns(model$x[, c(own_columns(model), model[["axes"]]$columns)],
                     c(x$XScaled[, covariates$order], x[["XRRRScaled"]]), "covariates", call)
  check_same_columns(model$traits, x$TrScaled[, traits$order], "traits", call)
  model
}

# What the converter reads or refuses, what follows from that, and the record of a run.
hmsc_elements <- c(
  "Y", "Loff", "X", "XData", "XFormula", "Tr", "TrData", "TrFormula", "C", "phyloTree", "distr",
  "rL",
  "dfPi", "V0", "f0", "mGamma", "UGamma", "aSigma", "bSigma", "rhopw", "covRhoGroup", "XSelect",
  paste0("XRRR", c("", "Data", "Formula", "Scaled", "ScalePar")),
  paste0(c("nu", "a1", "b1", "a2", "b2"), "RRR"),
  outer(c("X", "Y", "Tr"), c("Scaled", "ScalePar", "InterceptInd"), paste0),
  paste0(c("sp", "cov", "tr", "rL"), "Names"),
  paste0("n", c("y", "s", "c", "cNRRR", "cRRR", "cORRR", "csel", "r", "t", "f", "cr", "cs", "p")),
  "studyDesign", "ranLevels", "ranLevelsUsed", "Pi", "rLPar", "rhoLen", "phyloFlag", "phyloFast",
  "phyloTreeList", "phyloTreeRoot", "samples", "transient", "thin", "verbose", "adaptNf", "initPar",
  "repN", "repList", "randSeed", "postList", "call", "HmscVersion"
)

hmsc_level_elements <- c(
  "s", "distMat", "spatialMethod", "nNeighbours", "sKnot", "nfMin", "nfMax", "nu", "a1", "b1", "a2",
  "b2", "alphapw", "x", "xMat", "xDim", "pi", "sDim", "N", "call"
)

check_hmsc_features <- function(x, call) {
  has_tree <- !is.null(x[["C"]] %||% x[["phyloTree"]])
  lacking <- c(
    "covariates that differ by species (a list as `X` or `XData`)"[!is.matrix(x[["X"]])],
    "a phylogenetic signal that differs between covariates (`covRhoGroup`)"[
      has_tree && length(unique(x[["covRhoGroup"]])) > 1
    ],
    "loadings that depend on covariates (`xData`)"[
      any(vapply(x[["rL"]], function(level) isTRUE(level$xDim > 0), NA))
    ]
  )
  if (length(lacking) > 0) {
    abort_plain(sprintf("The Hmsc model uses %s, which gannet lacks.", listed(lacking)),
                i = "Build it without that, or fit it with Hmsc.", call = call)
  }
  check_known_parts(unclass(x), hmsc_elements, "element", "The Hmsc model", call)
  for (level in x[["rL"]]) {
    check_known_parts(unclass(level), hmsc_level_elements, "element", "An Hmsc level", call)
  }
  if (inherits(x$XFormula, "formula") && "offset" %in% all.names(x$XFormula)) {
    warn_input(c("Hmsc ignores the {.fn offset} in {.arg XFormula}, but gannet uses it.",
                 i = "Remove it to fit the model that Hmsc would."))
  }
}

hmsc_families <- function(x, call) {
  # Hmsc's columns are the family (normal, probit, Poisson) and whether the variance is free.
  known <- c("1 1" = "normal", "2 0" = "probit", "3 0" = "poisson", "3 1" = "lognormal_poisson")
  family <- unname(known[paste(x$distr[, 1], x$distr[, 2])])
  if (anyNA(family)) {
    abort_plain(sprintf("gannet lacks the `distr` of %s.", listed_names(x$spNames[is.na(family)])),
                i = "It has no probit with a free variance, or normal with a fixed one.",
                call = call)
  }
  family
}

# The `data` and `formula` of Hmsc's "X" or "Tr", and whether it is `scaled`. `order` lists its
# columns in gannet's order, which has the intercept first.
hmsc_columns <- function(x, part, names) {
  values <- x[[part]]
  data <- x[[paste0(part, "Data")]]
  scaled <- any(x[[paste0(part, "ScalePar")]] != c(0, 1))
  if (!is.null(data)) {
    formula <- x[[paste0(part, "Formula")]]
    # Expanded here, before the levels add their columns.
    formula <- stats::formula(stats::terms(formula[c(1, length(formula))], data = data))
    return(list(data = data, formula = formula, scaled = scaled, order = seq_along(names)))
  }
  intercept <- x[[paste0(part, "InterceptInd")]]
  if (ncol(values) == 1 && all(values == 1)) {
    intercept <- 1
  }
  others <- setdiff(seq_along(names), intercept)
  terms <- vapply(names, function(name) deparse1(as.name(name), backtick = TRUE), "")
  list(
    data = new_frame(stats::setNames(matrix_columns(unname(values)), names)[others], nrow(values)),
    formula = stats::reformulate(c(length(intercept), terms[others]), env = baseenv()),
    scaled = scaled, order = c(intercept, others)
  )
}

hmsc_tree <- function(x, species) {
  if (is.null(x[["C"]])) {
    if (isTRUE(x[["phyloFast"]]) && any(abs(diag(ape::vcv(x[["phyloTree"]])) - 1) > 1e-6)) {
      warn_input("The tips of the tree are not at depth 1. gannet rescales it, and Hmsc does not.")
    }
    return(x[["phyloTree"]])
  }
  correlation <- as.matrix(x[["C"]])
  if (any(abs(diag(correlation) - 1) > 1e-6)) {
    warn_input("The diagonal of {.arg C} is not 1. gannet rescales it, and Hmsc does not.")
  }
  names <- rownames(correlation)
  if (!setequal(names, species)) {
    names <- species
  } else if (!identical(names, species)) {
    warn_input(c("The species of {.arg C} are not in the order of {.arg Y}.",
                 i = "gannet matches them by name, where Hmsc goes by position."))
  }
  `dimnames<-`(correlation, list(names, names))
}

hmsc_priors <- function(x, covariates, traits, family, has_tree) {
  entries <- c(outer(covariates, length(covariates) * (traits - 1), "+"))
  free <- jsdm_property(family, "variance") == "estimated"
  c(
    list(gamma_mean = as.vector(x$mGamma)[entries],
         gamma_covariance = unname(x$UGamma)[entries, entries, drop = FALSE],
         v_scale = unname(x$V0)[covariates, covariates, drop = FALSE], v_df = x$f0),
    if (has_tree) list(rho_grid = x$rhopw[, 1], rho_weights = x$rhopw[, 2]),
    if (any(free)) list(variance_shape = ifelse(free, x$aSigma, 1),
                        variance_rate = ifelse(free, x$bSigma, 1))
  )
}

# The `levels`, and the `data` with their columns added.
hmsc_levels <- function(x, data, lonlat, conventions, call) {
  data <- as.data.frame(data)
  # A column that already holds the values is used as it is. Otherwise the new one gets a free name.
  add_column <- function(name, values) {
    same <- if (is.factor(values)) identical(as_labels(data[[name]]), as_labels(values)) else
      is.numeric(data[[name]]) && all(data[[name]] == values)
    if (!same) {
      name <- utils::tail(make.unique(c(names(data), name)), 1)
      data[[name]] <<- values
    }
    name
  }
  levels <- lapply(seq_along(x$rLNames), function(i) {
    level <- x[["rL"]][[i]]
    units <- as.factor(x$dfPi[[i]])
    factors <- if (level$nfMin == level$nfMax) list(factors = level$nfMin) else
      list(min_factors = level$nfMin, max_factors = if (level$nfMax < ncol(x$Y)) level$nfMax)
    arguments <- c(units = add_column(x$rLNames[i], units), factors, hmsc_process(level, lonlat))
    if (conventions == "gannet" && has_default_hmsc_ranges(level)) {
      arguments$priors[c("range_grid", "range_weights")] <- NULL
    }
    if (!is.null(level[["s"]])) {
      coords <- hmsc_coordinates(level[["s"]])
      rows <- match(as.character(units), rownames(coords) %||% seq_len(nrow(coords)))
      if (anyNA(rows)) {
        abort_plain(sprintf("In level %s, `sData` lacks unit %s.", quoted(x$rLNames[i]),
                            listed_names(unique(units[is.na(rows)]))), call = call)
      }
      axes <- colnames(coords) %||% paste0(x$rLNames[i], "_", seq_len(ncol(coords)))
      arguments$coords <- unname(mapply(add_column, axes,
                                        matrix_columns(unname(coords[rows, , drop = FALSE]))))
    }
    do.call("jsdm_level", arguments)
  })
  list(levels = stats::setNames(levels, x$rLNames), data = data)
}

hmsc_process <- function(level, lonlat) {
  priors <- level[c("nu", "a1", "b1", "a2", "b2")]
  if (is.null(level[["s"]] %||% level$distMat)) {
    return(list(priors = priors))
  }
  method <- lower_case(level$spatialMethod)
  ranges <- level$alphapw[, 1]
  # An sp object's slots are attributes, so sp need not be installed.
  crs <- stats::na.omit(attr(attr(level[["s"]], "proj4string"), "projargs"))
  coords <- if (!is.null(level[["s"]])) hmsc_coordinates(level[["s"]])
  degrees <- any(grepl("+proj=longlat", crs, fixed = TRUE))
  plane <- list(lonlat = if (degrees) TRUE else if (identical(ncol(coords), 2L)) lonlat)
  # The grid of ranges keeps its place within the extent, whose unit changes.
  extent <- function(coords, lonlat) level_extent(list(coords = coords, lonlat = lonlat))
  if (!degrees && isTRUE(plane$lonlat)) {
    ranges <- ranges * extent(coords, TRUE) / extent(coords, FALSE)
  } else if (!degrees && length(crs) > 0 && ncol(coords) == 2) {
    places <- suppressMessages(level_places(as.data.frame(coords), list(crs = crs), NULL, "level",
                                            NULL))
    if (!identical(unname(places$coords), unname(coords + 0))) {
      plane$crs <- crs
      ranges <- ranges * extent(places$coords, FALSE) / extent(coords, FALSE)
    }
  }
  c(plane, list(
    priors = c(priors, list(range_grid = ranges, range_weights = level$alphapw[, 2])),
    method = method, distances = level$distMat,
    neighbours = if (method == "nngp") level$nNeighbours,
    knots = if (method == "gpp") unname(hmsc_coordinates(level$sKnot))
  ))
}

# Hmsc's grid spans the diagonal of all the places given, whether or not they were sampled.
has_default_hmsc_ranges <- function(level) {
  if (is.null(level[["s"]] %||% level$distMat)) {
    return(FALSE)
  }
  crs <- attr(attr(level[["s"]], "proj4string"), "projargs")
  corners <- if (!is.null(level[["s"]])) apply(hmsc_coordinates(level[["s"]]), 2, range)
  extent <- level_extent(list(coords = corners, distances = level$distMat,
                              lonlat = any(grepl("+proj=longlat", crs, fixed = TRUE))))
  is_hmsc_grid(level$alphapw[, 1], level$alphapw[, 2], extent, 0.02)
}

hmsc_coordinates <- function(places) {
  if (isS4(places)) attr(places, "coords") else
    if (is.data.frame(places)) as.matrix(places, rownames.force = TRUE) else as.matrix(places)
}

check_same_columns <- function(own, theirs, what, call) {
  if (length(own) != length(theirs) || !isTRUE(all.equal(c(own), c(theirs), tolerance = 1e-7))) {
    abort_plain(sprintf("The Hmsc model's scaled %s differ from those of its formula.", what),
                i = "If it was edited after `Hmsc()` made it, make it again.", call = call)
  }
}
