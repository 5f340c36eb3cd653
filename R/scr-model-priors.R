# Default priors, which follow the scale of the design and never look at the detections.

# Priors by coefficient, then by SD. A random effect's coefficients have none of their own.
scr_priors <- function(model, intercepts, call) {
  # The SD that gives each coefficient an equal share in a variance of 1 in the linear predictor. It
  # grows for an intercept that lies far from the covariates' values.
  widths <- sqrt(rowSums(model$scale^2))
  defaults <- list()
  for (parameter in names(model$designs)) {
    names <- model$designs[[parameter]]$names
    names <- names[is.na(model$spreads[names])]
    for (name in names) {
      width <- widths[[name]] / sqrt(length(names))
      defaults[[name]] <- if (name == parameter) {
        intercept_prior(name, intercepts[[name]], width, model)
      } else {
        absent <- if (!parameter %in% names) intercepts[[parameter]]
        slope_prior(name, parameter, absent, width, model)
      }
    }
  }
  spreads <- sprintf("sd[%s]", unique(stats::na.omit(model$spreads)))
  defaults[spreads] <- lapply(spreads, new_prior, "dexp", 1, "log")
  natural <- c(scr_links[intersect(setdiff(names(scr_links), "b"), names(defaults))],
               stats::setNames(rep("log", length(spreads)), spreads))
  given <- lapply(model$arguments$priors, function(prior) {
    replace(prior, "name", sub("^((beta|sd)\\[)?D\\b", paste0("\\1", density_name(model)),
                               prior$name))
  })
  merge_priors(defaults, given, natural, call)
}

intercept_prior <- function(name, usual, width, model) {
  if (startsWith(name, "sd.")) {
    return(new_prior(name, "dexp", if (name == "sd.sigma") 3 else 1, "log"))
  }
  if (name == "beta0") {
    width <- width / signal_step
  }
  sd <- signif(if (width < 1.5) usual[2] else max(usual[2], 2.5) * width, 2)
  link <- scr_links[[name]]
  if (link == "log") {
    new_prior(name, "dlnorm", c(usual[1], sd), "log")
  } else if (link == "neglog") {
    new_prior(name, "dlnorm", c(usual[1], sd), link, scale = -1)
  } else if (link == "logit" && width < 1.5) {
    # For survival, this makes the chance of lasting a typical interval uniform.
    shape <- if (name == "phi") signif(mean(model$open$intervals), 2) else 1
    new_prior(name, "dbeta", c(shape, 1), "logit")
  } else {
    new_prior(if (link == "logit") sprintf("beta[%s]", name) else name, "dnorm",
              c(signif(usual[1], 2), sd))
  }
}

# `absent` is the centre and SD of an intercept that the formula lacks. This coefficient must then
# reach the parameter's whole value, so its prior is wider.
slope_prior <- function(name, parameter, absent, width, model) {
  if (parameter == "pmix" && length(model$variables$pmix) == 1) {
    return(new_prior(name, "dlogis", c(0, 1)))
  }
  sd <- if (parameter == "resistance") 1 else 2.5
  if (!is.null(absent) && !(parameter == density_name(model) && model$conditional)) {
    sd <- max(sd, absent[2]) + abs(absent[1])
  }
  new_prior(name, "dnorm", c(0, signif(sd * width, 2)))
}
