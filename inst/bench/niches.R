# How well curved niches predict held-out spatial blocks of the New Zealand plants: gannet's shared
# smooths, its quadratics, and one mgcv GAM for each species.
#
#   Rscript inst/bench/niches.R [WORKLOAD...] [the options of all.R]
#
#   survey  each fold is fitted to 2,000 sites of the other blocks, as in a usual survey
#   whole   only if named: each is fitted to all the sites of the other blocks, about 14,000
#
# It needs GANNET_DATA_DIR. Squares of 50 km are dealt at random to four folds, and every site is
# predicted once. Fits have their defaults and no level. A species is rare if it is in under 1% of
# the sites. Skill is the share of a constant's log loss that a model removes.

load_file <- function(name) {
  module <- new.env()
  here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
  sys.source(file.path(here, name), module)
  module
}

studies <- load_file("jsdm-studies.R")
timing <- load_file("measure.R")
report <- load_file("report.R")

variables <- c("mat", "rain", "vpd", "slope", "mas", "tseas")

gannet_predictor <- function(pattern) {
  function(y, data, new, settings) {
    formula <- stats::reformulate(sprintf(pattern, variables))
    # A rare species may be absent from a fold, which gives a warning.
    model <- suppressWarnings(gannet::jsdm_model(y, formula, data))
    result <- gannet::fit(model, seed = 1, backend = settings$backend, threads = settings$threads,
                          progress = FALSE)
    judged <- result$diagnostics[result$diagnostics$judged, ]
    structure(stats::predict(result, new, format = "matrix", progress = FALSE),
              rhat = max(judged$rhat), size = min(judged$ess_bulk))
  }
}

# The same splines, with mgcv's quickest method.
gam_predictions <- function(y, data, new, settings) {
  formula <- stats::reformulate(sprintf("s(%s, bs = \"cr\")", variables), "present")
  apply(y, 2, function(present) {
    if (sum(present) == 0) {
      return(numeric(nrow(new)))
    }
    model <- suppressWarnings(mgcv::bam(formula, stats::binomial("probit"), cbind(data, present),
                                        discrete = TRUE, nthreads = settings$threads))
    stats::predict(model, new, type = "response")
  })
}

predictors <- list(smooths = gannet_predictor("s(%s)"),
                   quadratics = gannet_predictor("poly(%s, 2)"), GAMs = gam_predictions)

# No model is charged for a chance beyond 1 in 100,000, which spares a GAM that has separated.
log_losses <- function(y, chances) {
  chances <- pmin(pmax(chances, 1e-5), 1 - 1e-5)
  -colMeans(y * log(chances) + (1 - y) * log1p(-chances))
}

aucs <- function(y, chances) {
  present <- colSums(y)
  (colSums(apply(chances, 2, rank) * y) / present - (present + 1) / 2) / (nrow(y) - present)
}

held_out <- function(name, predictor, study, plan, settings) {
  chances <- study$y * NA
  rhat <- size <- NULL
  seconds <- system.time(for (fold in seq_along(plan$fitted)) {
    rows <- plan$fitted[[fold]]
    own <- predictor(study$y[rows, ], study$data[rows, ], study$data[plan$fold == fold, ], settings)
    chances[plan$fold == fold, ] <- own
    rhat <- c(rhat, attr(own, "rhat"))
    size <- c(size, attr(own, "size"))
  })[["user.self"]]
  if (!is.null(name)) {
    cat(sprintf("  %s: %.0f s of processor time%s\n", name, seconds, if (is.null(rhat)) "" else
      sprintf(", largest R-hat %.3f, least effective size %.0f", max(rhat), min(size))))
  }
  chances
}

spatial_folds <- function(data, most) {
  set.seed(1)
  block <- factor(paste(data$x %/% 5e4, data$y %/% 5e4))
  fold <- sample(rep_len(1:4, nlevels(block)))[block]
  list(fold = fold, fitted = lapply(1:4, function(own) {
    sort(utils::head(sample(which(fold != own)), most))
  }))
}

bench_niches <- function(most, settings) {
  study <- studies$open_study("plants")
  if (is.null(study)) {
    return(invisible())
  }
  plan <- spatial_folds(study$data, most)
  chosen <- predictors[c("smooths", "quadratics", "GAMs"[settings$peer])]
  chances <- Map(held_out, names(chosen), chosen, list(study), list(plan), list(settings))
  constant <- held_out(NULL, function(y, data, new, settings) {
    matrix((colSums(y) + 0.5) / (nrow(y) + 1), nrow(new), ncol(y), byrow = TRUE)
  }, study, plan, settings)
  skill <- 1 - sapply(chances, log_losses, y = study$y) / log_losses(study$y, constant)
  auc <- sapply(chances, aucs, y = study$y)
  groups <- split(seq_len(ncol(study$y)), ifelse(colMeans(study$y) < 0.01, "rare", "common"))
  for (group in names(groups)) {
    own <- groups[[group]]
    cat(sprintf("  %d %s species, %s: mean skill %.3f, median %.3f, mean AUC %.3f\n", length(own),
                group, names(chosen), colMeans(skill[own, ]), apply(skill[own, ], 2, stats::median),
                colMeans(auc[own, ])), sep = "")
    for (other in names(chosen)[-1]) {
      gains <- skill[own, "smooths"] - skill[own, other]
      report$show_ratio(sprintf("%s species, gain in skill over %s (SE %.3f, better in %d)", group,
                                other, stats::sd(gains) / sqrt(length(own)), sum(gains > 0)),
                        mean(gains), 0)
    }
  }
}

settings <- report$read_settings(c("survey", "whole"), "whole", character(), "mgcv")
timing$show_machine(c("gannet", settings$peers), settings$threads)
for (name in settings$workloads) {
  bench_niches(if (name == "survey") 2000 else Inf, settings)
}
