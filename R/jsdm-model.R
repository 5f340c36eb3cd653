#' Build a joint species distribution model
#'
#' Describes the HMSC model of a community: each species responds to covariates, its responses
#' depend on its traits and its relatives, and latent factors at random levels make species occur
#' together. Fit it with [fit()][fit.gannet_jsdm_model].
#'
#' The linear predictor `L` of a species at a row is the offset, plus the covariates times the
#' species' coefficients `beta`, plus each level's factors times the species' loadings. A latent
#' value `Z` is normal about `L` with variance `s`. The coefficients are normal about the traits
#' times `gamma`, with covariance `V` between covariates, and correlation `rho * C` between species,
#' where `C` comes from the tree. For row \eqn{i}, species \eqn{j} and factors \eqn{h},
#' \deqn{L_{ij} = o_{ij} + x_i' \beta_j + \sum_h \eta_{ih} \lambda_{hj}.}{
#' L_ij = o_ij + x_i' beta_j + sum_h eta_ih lambda_hj.}
#' `vignette("methods")` has the sampler, and the papers to cite.
#'
#' | `family` | Response | `s` |
#' |---|---|---|
#' | `"probit"` | 1 if `Z` is above 0, otherwise 0 | 1 |
#' | `"normal"` | `Z` | Estimated |
#' | `"poisson"` | Poisson with mean `exp(Z)` | 0 |
#' | `"lognormal_poisson"` | Poisson with mean `exp(Z)` | Estimated |
#' | `"negative_binomial"` | Negative binomial with mean `exp(Z)` and an estimated `size` | 0 |
#' | `"binomial"` | Successes in `trials`, each with the chance `pnorm(L)` | 1 for each trial |
#' | `"hurdle_lognormal"` | A probit presence, times `exp(Z)` of a second predictor | Estimated |
#' | `"hurdle_negative_binomial"` | A probit presence, times a count above 0 | 0 |
#' | `"ordinal"` | A class: the number of the species' thresholds that `Z` is above | 1 |
#' | `"ordered_beta"` | A share: 0, 1, or between them a beta with mean `pnorm(L)` | 0 |
#'
#' The binomial is exact, and has the probit link, so with one trial it is the probit family. It has
#' no spare variance: for trials that vary more, add a level with a unit for each row. A sweep's
#' time grows with the trials, and a species mixes more slowly if its largest number of trials is
#' far above its mean.
#'
#' @section Hurdles:
#' Give `y` as it was recorded, with 0 for an absence. A species then has two linear predictors,
#' which share every level's factors. The first, under its own name, is for its presence. The
#' second, named as in `"sp01:amount"`, is for the log of its amount where it is present, or of the
#' mean of its negative binomial before zeros are cut off. Niches, associations and variance shares
#' are given for both. Predictions, scores and simulations join them.
#'
#' Amounts have their own effects of traits, named as in `"size:amount"`, and follow the tree apart
#' from presences. The two parts share `V` and `rho`. An offset applies to the amount alone.
#'
#' @section Classes and cover:
#' Give ordinal classes as whole numbers without gaps, or as ordered factors with the same levels.
#' The lowest is absence. It is 0, or 1 if no species has a 0. Results give a factor's classes as
#' numbers from 0, unless its levels are 1, 2, 3 and so on. Each species has its own thresholds, of
#' which the first is 0, and a rare one borrows from the others for the classes that it lacks.
#'
#' Give cover to the ordered beta (Kubinec 2023) as shares, so divide percentages by 100. A share is
#' 0 if `L` plus a standard normal is below the species' first `cutpoint`, and 1 if it is above the
#' second. The beta's precision is the `size`.
#'
#' In both families one predictor serves presence and cover. Where they respond differently, use a
#' hurdle.
#'
#' @section Imperfect detection:
#' With repeat visits, `y` is an array of rows by species by visits, with `NA` for a visit that was
#' not made. A probit species is then present or absent throughout a row's visits. Where it is
#' present, each visit detects it with the chance `pnorm(v' alpha)`, for the columns `v` of
#' `detection`. Each of a species' coefficients `alpha` is normal about a mean of the community.
#' Species of other families are seen without error, and have one value in each row.
#'
#' `y` may also be spOccupancy's list of `y`, `occ.covs`, `det.covs` and `coords`. It then gives
#' `visit_covariates`, and `data` with the coordinates and a column `site`, unless you give those.
#' spOccupancy's links are logits, so compare chances with it, and not coefficients.
#'
#' @section Curved niches:
#' `formula` may hold mgcv's smooths `s()`, `te()` and `ti()`, with their `k`, `bs` and `by`. Each
#' species gets its own curve, and the species share how much the curves bend, so a rare one borrows
#' that from the common ones. `s(x)` is a cubic spline of up to 10 knots. A cyclic one also needs
#' the ends of its cycle, as in `s(day, bs = "cc")` with `knots = list(day = c(0, 366))`.
#'
#' A smooth's first columns hold any linear trend, and are covariates like others. The rest are
#' penalised. Their coefficients vary about what the traits predict, with one SD for each smooth:
#' `smooth_sd` among the draws. It is the typical size, on the scale of `L`, of a species' own
#' bends. The community's mean curve, and each trait's effect on it, are penalised with SDs of their
#' own. `fx = TRUE` removes the penalty. Draw the curves with [predict_gradient()]. Like `V`,
#' `smooth_sd` pools the species, so a normal species with large values dominates it.
#'
#' @section Many covariates:
#' The covariates of `axis_formula` act only through a few `axes`, which are weighted sums of them
#' that all species share. This is reduced-rank regression, or constrained ordination. Each species
#' has a coefficient for each axis, which traits and the tree inform like any other. Only the
#' product of weights and coefficients is identified, so `beta`, `gamma` and `v` are given for the
#' covariates themselves. [ordination()] draws the axes.
#'
#' The terms in `select` are switched on or off for each species, and the chance that a term is on
#' is learned from all of them. A coefficient that is off is 0 in that draw, so predictions average
#' over the choices, and [niches()] gives the chance of `inclusion`. `gamma` describes the
#' coefficients that species have, or would have, when it is on. For more control, `select` may be a
#' list of selections. Each is a list of:
#'
#' | Name | Default | Meaning |
#' |---|---|---|
#' | `covariates` | | Names of terms or of columns, which are switched together. |
#' | `groups` | Each alone | A label for each species. Those with one label share a switch. |
#' | `chance` | Learned | The prior chance of being on: one, or one for each group by name. |
#'
#' A hurdle's presence and amount have a switch each, unless `groups` is given.
#'
#' @section Conventions:
#' Some of Hmsc's defaults give wrong answers on ordinary data, so gannet's differ.
#' `conventions = "hmsc"` keeps Hmsc's, and a fit then warns if they may have decided its answer.
#' Either only fills in priors, each of which can be set alone.
#'
#' | | `"gannet"` | `"hmsc"` | What goes wrong under Hmsc's |
#' |---|---|---|---|
#' | Niches and loadings | Related | Independent | A factor takes over a covariate's effect |
#' | Fixed `s` of counts | 0 | 0.01 | Standard errors of large counts are too large |
#' | Variances and sizes | Lomax | Gamma | Variances collapse to 0, and large sizes are cut |
#' | Normal species | In their own SDs | In their units | A level takes over large responses |
#' | Factors | Exchangeable | Ordered | Factors of like strength have several modes |
#' | Ranges | Spaced by ratio | Spaced evenly | Short ranges are missed |
#'
#' Where niches and loadings are related, the niches' prior mean is the traits times their effects
#' plus `A` times the loadings, for the covariates that vary mostly between a level's units.
#' `beta` is the whole effect of a covariate. `gamma`, `V` and `rho`
#' describe that whole, as they do in Hmsc: they are drawn given `beta`, without the loadings. The
#' likelihoods of counts are exact under both, where Hmsc's own is approximate.
#'
#' @section Scaling:
#' Priors apply to scaled covariates and traits, so scaling is part of the model. It is Hmsc's.
#' After a formula is expanded, each column is centred and divided by its SD, or without an
#' intercept is divided by its root mean square. The intercept and columns of only 0 and 1 are left
#' alone. Under gannet's conventions the priors of a normal species' niche and loadings apply
#' after it is standardised, less its offset.
#'
#' Results are on the scale of your data, but for one case: with `scale_y = TRUE`, the
#' offsets, coefficients and variances of a normal species are in SDs of that species, and only
#' predictions and simulations are in its own units.
#'
#' @section Priors:
#' `priors` is a named list. There are `q` columns of traits, and `p` of covariates: those of
#' `formula` that are not penalised, and then any axes. Each level's priors are set in
#' [jsdm_level()]. Hmsc's defaults are in brackets where they differ.
#'
#' | Name | Default | Meaning |
#' |---|---|---|
#' | `gamma_mean` | 0 | The mean of `gamma`: one number, or a `p` by `q` matrix. |
#' | `gamma_covariance` | 1 | Of `c(gamma)`: one variance, `p * q` of them, or a matrix. |
#' | `v_scale` | 1 | The scale of the inverse Wishart `V`: one number, `p`, or a matrix. |
#' | `v_df` | `p + 1` | Its degrees of freedom, at least `p`. |
#' | `rho_grid` | 0, 0.01, ..., 1 | The values that `rho` may take. |
#' | `rho_weights` | Half on 0, the rest even | Their chances. |
#' | `coupling_sd` | 1 (0) | The SD of each entry of `A`. |
#' | `smooth_scale` | 2 | The scale of the half-normal prior of the SDs of smooths. |
#' | `axis_nu` | 3 | As `nu` of ordered factors, for the weights of the axes. |
#' | `axis_a1`, `axis_b1` | 2, 2 over their covariates (1, 1) | As `a1` and `b1`. |
#' | `axis_a2`, `axis_b2` | 50, 50 (50, 1) | As `a2` and `b2`. |
#' | `variance_scale` | 3 (none) | An estimated `s` has density `(1 + s / variance_scale)^-4`. |
#' | `size_scale` | 1 (none) | `v = 1 / size` has density `(1 + v / size_scale)^-2`. |
#' | `variance_shape` | (1, or 0.5 for counts) | Of a gamma prior on `1 / s`, in place of that. |
#' | `variance_rate` | (0.01, or 0.0001 for counts) | Its rate. Either may be given by species. |
#' | `size_shape`, `size_rate` | (1, 0.1) | Of a gamma prior on `size`, in place of that. |
#' | `count_variance` | 0 (0.01) | The fixed `s` of Poisson and negative binomial species. |
#' | `share_precision` | From the data | About the median of a beta's precision. See below. |
#' | `detection_variance` | 1 | Of the community's mean of each `alpha`, about 0. |
#' | `detection_shape`, `detection_rate` | 0.5, 0.04 | Of a gamma, for the species' precision. |
#'
#' For counts, gannet centres the intercept of `gamma_mean` on the species' mean log count for each
#' unit of effort, so that the unit does not matter. It does the same for hurdles' amounts, whose
#' own effects of traits double `q`.
#'
#' The logs of the gaps between ordinal thresholds are normal about means that all species share.
#' Those means are normal with mean -0.5 and SD 1, and the precision about them is gamma with shape
#' 2 and rate 0.3.
#'
#' An ordered beta's first cutpoint is normal with mean -1 and SD 2, and the log of the gap to the
#' second is normal with mean 1.2 and SD 0.7. A precision that is `r` times `share_precision` has
#' the density `exp(-r / 50) / (1 + r)^2`. By default `share_precision` is 2 over the shares' mean
#' distance from 0 or 1. A value that recurs over 10 times is taken as rounded, and the prior then
#' also keeps the beta from being narrower than that rounding.
#'
#' @section Limits:
#' `y` may have 2 billion cells, counts up to 2 billion, 10,000 trials in a cell, 16 classes
#' and 1,000 visits. `detection` may have 64 columns. Columns of
#' covariates and factors may number 256 together. Cells are held in single precision, so under
#' Hmsc's conventions a normal species must lie within 10,000 SDs of zero. An offset must lie within
#' 50 of zero, or 10,000 for a normal species.
#'
#' @param y A matrix or data frame with a row for each sample and a named column for each species.
#'   A cell that is `NA` is left out of the likelihood. With repeat visits, an array: see below.
#' @param formula A one-sided formula of columns of `data`. It may hold `offset()` and smooths.
#' @param data A data frame with a row for each row of `y`, in the same order.
#' @param family One of those below, or one for each species, in order or by name.
#' @param traits A data frame with species as its row names, or in a column `species`. It is matched
#'   to `y` by name, and may hold other species too.
#' @param trait_formula A one-sided formula of columns of `traits`.
#' @param tree A `phylo` from the ape package, the path of a Newick file, or a
#'   correlation matrix with species as its names. Tips are matched to `y` by name, with a space
#'   equal to an underscore, and other tips are ignored. `C` is the Brownian correlation, with paths
#'   measured from the root of the whole tree.
#' @param levels A named list of random levels, each from [jsdm_level()]. They may be nested or
#'   crossed.
#' @param ... Must be empty.
#' @param offset An offset on the scale of `L`: a value for each row, or a matrix like `y`. One that
#'   all species share is better written in `formula`, where predictions can find it.
#' @param trials For binomial species, the number of trials: one for all, one for each row, one for
#'   each species by name, or a matrix like `y`. Or the name of a column of `data`, where
#'   predictions can find it. It may be 0 or `NA` where `y` is missing. Other species ignore it.
#' @param detection For repeat visits, a one-sided formula of `visit_covariates` and of columns of
#'   `data`. By default `~1`. For a curve, use `poly()` or `splines::ns()`, and not `s()`.
#' @param visit_covariates A named list of matrices or data frames, of rows by visits. They may be
#'   `NA` where no visit was made.
#' @param knots For smooths, a list of the knots of some variables, by name, as mgcv takes it. A
#'   cyclic smooth needs at least the two ends of its cycle.
#' @param axis_formula A one-sided formula of covariates that act only through learned axes.
#' @param axes The number of those axes, by default 2.
#' @param select The terms of `formula` that each species may have or lack, as a one-sided formula.
#'   `~ .` is all of them. Or a list, as below.
#' @param priors A named list. See below.
#' @param conventions `"gannet"` or `"hmsc"`: whose default priors to use. See below.
#' @param scale_x,scale_traits Whether to scale the columns of covariates and of traits.
#' @param scale_y Whether to standardise the normal species.
#' @return A model, of class `gannet_jsdm_model`. It is a plain list that can be saved. See
#'   [summary.gannet_jsdm_model()] for its methods.
#' @seealso [as_jsdm_model()] to convert an Hmsc model, and `vignette("communities")`.
#' @examples
#' path <- function(name) system.file("extdata", name, package = "gannet")
#' survey <- read.csv(path("simulated_community.csv"))
#' counts <- survey[startsWith(names(survey), "sp")]
#' model <- jsdm_model(
#'   counts > 0, ~ climate + habitat, survey,
#'   traits = read.csv(path("simulated_traits.csv")), trait_formula = ~size,
#'   levels = list(site = jsdm_level("site", coords = c("x", "y")))
#' )
#' model
#' @export
jsdm_model <- function(y, formula, data, family = "probit", traits = NULL, trait_formula = ~1,
                       tree = NULL, levels = list(), ..., offset = NULL, trials = NULL,
                       detection = NULL, visit_covariates = NULL, knots = NULL,
                       axis_formula = NULL, axes = NULL, select = NULL, priors = list(),
                       conventions = "gannet", scale_x = TRUE, scale_traits = TRUE,
                       scale_y = FALSE) {
  check_dots_unused(..., .aliases = jsdm_model_aliases)
  if (missing(y) || missing(formula)) {
    abort_input(c("{.arg y} and {.arg formula} are both needed.",
                  i = "For a model without covariates, give {.code formula = ~1}."))
  }
  if (!is.null(traits) && missing(trait_formula)) {
    warn_input(c("{.arg traits} has no effect on the fit without {.arg trait_formula}.",
                 i = "Name the traits there, or give {.code ~1} to keep them for gradients only."))
  }
  arguments <- list(
    y = y, formula = formula, data = if_given(data), family = family, traits = traits,
    trait_formula = trait_formula, tree = tree, levels = levels, offset = offset, priors = priors,
    scale_x = scale_x, scale_traits = scale_traits, scale_y = scale_y
  )
  arguments$trials <- trials
  arguments$detection <- detection
  arguments$visit_covariates <- visit_covariates
  terms <- list(knots = knots, axis_formula = axis_formula, axes = axes, select = select)
  arguments <- c(arguments, Filter(Negate(is.null), terms))
  arguments$conventions <- conventions
  new_jsdm_model(arguments, rlang::current_env())
}

jsdm_model_aliases <- c(
  Y = "y", XFormula = "formula", XData = "data", X = "data", distr = "family", TrData = "traits",
  Tr = "traits", TrFormula = "trait_formula", phyloTree = "tree", C = "tree", ranLevels = "levels",
  studyDesign = "levels", Loff = "offset", XScale = "scale_x", TrScale = "scale_traits",
  YScale = "scale_y", Ntrials = "trials", weights = "trials", occ.formula = "formula",
  det.formula = "detection", det.covs = "visit_covariates", XSelect = "select",
  XRRR = "axis_formula", XRRRData = "axis_formula", XRRRFormula = "axis_formula", ncRRR = "axes"
)

most_jsdm_columns <- 256

jsdm_model_fields <- c(
  format_version = "integer",
  y = "matrix", # rows by species, as given, but see jsdm-hurdles.R and jsdm-visits.R
  y_centre = "numeric", y_scale = "numeric", # by species; 0 and 1, or see standardised_responses()
  family = "character", # by species: names in jsdm_family_table
  trials = "matrix?", # like y, if a family has them
  amounts = "integer?", classes = "integer?", visits = "list?", # if a family has them
  data = "data.frame", # the columns that the formula, levels and trials name
  formula = "formula", design = "list", # with what repeats its columns on new rows
  x = "matrix", x_map = "matrix", # the scaled columns, which are the raw ones times the map
  axes = "list?", # their `count`, and the `columns` of x and the `formula` that they are made from
  selections = "list?", # from jsdm_selections()
  offset = "numeric?", # by row, or like y: the formula's plus any that was given
  given_offset = "logical", # if so, new rows need one too
  traits = "matrix", trait_map = "matrix", # as x and x_map, by species
  trait_data = "data.frame?", trait_formula = "formula",
  correlation = "matrix?", # between species, from the tree
  levels = "list", # from resolve_level()
  conventions = "character?", # see jsdm_conventions()
  priors = "list", # with every default filled in
  arguments = "list" # for update()
)

new_jsdm_model <- function(arguments, call) {
  conventions <- check_choice(jsdm_conventions(arguments), c("gannet", "hmsc"), "conventions", call)
  arguments$conventions <- if (conventions != "hmsc") conventions
  arguments <- from_occupancy_list(arguments, call)
  visits <- pooled_visits(arguments, call)
  numbered <- numbered_classes(visits$y, call)
  y <- species_matrix(numbered$y, call)
  levels <- named_levels(arguments$levels, call)
  units <- unlist(lapply(levels, `[[`, "units_column"))
  data <- jsdm_data_frame(arguments$data, y, units, call)
  for (name in c("offset", "trials")) {
    given <- arguments[[name]]
    check_row_order(if (is.null(dim(given))) names(given) else rownames(given), name,
                    c(list("the rows of `y`" = rownames(y)), data), units, call)
  }
  family <- species_families(arguments$family, colnames(y), call)
  trials <- jsdm_model_trials(arguments$trials, y, data, family, call)
  response <- checked_responses(y, family, trials, arguments$scale_y, conventions, call)
  reserved <- c(unlist(lapply(levels, `[`, c("units_column", "coords_columns", "time_column"))),
                if (is.character(arguments$trials)) arguments$trials)
  covariates <- jsdm_covariates(arguments, data, c(reserved, colnames(y), arguments$place_columns),
                                call)
  arguments$place_columns <- NULL
  traits <- species_traits(arguments, colnames(y), call)
  x <- covariates$x
  correlation <- species_correlation(arguments$tree, colnames(y), call)
  columns <- ncol(y) + sum(!is.na(jsdm_property(family, "amount")))
  levels <- Map(function(level, name) resolve_level(level, name, data, columns, conventions, call),
                levels, names(levels))
  check_levels_together(levels, ncol(x$values), call)
  data[names(covariates$frame)] <- covariates$frame
  model <- c(list(format_version = format_version), response, list(
    family = family, data = data[union(names(covariates$frame), reserved)],
    formula = covariates$formula, design = covariates$design, x = x$values, x_map = x$map,
    offset = jsdm_total_offset(covariates$offset, arguments$offset, response, family, call),
    given_offset = !is.null(arguments$offset), traits = traits$values, trait_map = traits$map,
    trait_data = traits$data, trait_formula = traits$formula, correlation = correlation,
    levels = levels
  ))
  model$trials <- trials
  model <- with_visits(with_classes(model, numbered, call), visits$records, arguments, data, call)
  model <- with_hurdle_columns(model, call)
  model$conventions <- arguments$conventions
  model$axes <- covariates[["axes"]]
  model$selections <- jsdm_selections(arguments[["select"]], model, call)
  model$priors <- jsdm_priors(arguments$priors, model, call)
  # For update(). What the model already holds is not stored twice.
  arguments[c("y", "tree", "data", "formula", "trait_formula")] <-
    list(NULL, NULL, data, model$formula, model$trait_formula)
  arguments$detection <- model[["visits"]]$design$formula
  arguments <- with_portable_terms(arguments, model)
  if (conventions == "hmsc") {
    arguments$levels <- without_given_priors(arguments$levels)
  }
  model$arguments <- named_by_species(arguments, colnames(y))
  checked_record(model, jsdm_model_fields, c("gannet_jsdm_model", "gannet_model"))
}

# What was given in the order of the species must follow them if update() reorders `y`.
named_by_species <- function(arguments, species) {
  named <- function(x) if (length(x) > 1 && is.null(names(x))) stats::setNames(x, species) else x
  arguments$family <- named(arguments$family)
  for (name in intersect(c("variance_shape", "variance_rate"), names(arguments$priors))) {
    arguments$priors[name] <- list(named(arguments$priors[[name]]))
  }
  for (name in c("offset", "trials")) {
    if (is.matrix(arguments[[name]]) && is.null(colnames(arguments[[name]]))) {
      colnames(arguments[[name]]) <- species
    }
  }
  arguments
}

check_is_jsdm_model <- function(x, arg = rlang::caller_arg(x), call = rlang::caller_env()) {
  check_object(x, "gannet_jsdm_model", c("jsdm_model", "as_jsdm_model"), arg, call)
}

# The identical model on some of its rows: it keeps its scaling, priors, grids and knots.
jsdm_subset <- function(model, rows) {
  for (name in intersect(c("y", "x", "data", "trials"), names(model))) {
    model[[name]] <- model[[name]][rows, , drop = FALSE]
  }
  if (!is.null(model$offset)) {
    model$offset <- if (is.matrix(model$offset)) model$offset[rows, , drop = FALSE] else
      model$offset[rows]
  }
  model$visits <- visits_at(model[["visits"]], rows)
  model$levels <- lapply(model$levels, level_subset, rows)
  model$arguments <- NULL
  model
}
