# The public interface as a named list of character vectors, which fixtures/interface.txt records.
# A later release may append to an entry that ends in "in order", and add anywhere to the others.

public_functions <- function() {
  namespace <- asNamespace("gannet")
  methods <- getNamespaceInfo(namespace, "S3methods")
  exports <- getNamespaceExports(namespace)
  names <- sort(c(exports, paste(methods[, 1], methods[, 2], sep = ".")), method = "radix")
  mget(names, namespace, inherits = TRUE)
}

# Arguments before the dots may be given by position.
argument_entries <- function(f, name) {
  defaults <- vapply(formals(f), function(default) gsub("\\s+", " ", deparse1(default)), "")
  arguments <- ifelse(nzchar(defaults), paste(names(defaults), "=", defaults), names(defaults))
  late <- cumsum(names(defaults) == "...") > 0
  stats::setNames(list(arguments[!late], arguments[late][-1]),
                  paste(name, c("takes in order", "takes by name")))
}

# A result's classes, and its columns or elements. `hidden` are those that its help page leaves out.
result_entries <- function(result, name, hidden = c("heading", "caption", "priors", "verdict")) {
  parts <- if (posterior::is_draws(result)) unique(base_name(posterior::variables(result))) else
    if (inherits(result, "gannet_fit")) intersect(public_elements, names(result)) else
      if (!inherits(result, c("gannet_model", "gannet_scr_data", "gannet_scr_mesh"))) {
        setdiff(names(result) %||% colnames(result), hidden)
      }
  stats::setNames(list(grep("^gannet|^data|^draws$", class(result), value = TRUE), parts),
                  paste(name, c("is", "has")))
}

public_elements <- c("model", "method", "seed", "backend", "seconds", "diagnostics", "resumed_at",
                     "settings", "grouping")

each_type <- function(fit, types, ...) {
  results <- lapply(types, function(type) predict(fit, type = type, ...))
  stats::setNames(results, paste("predict", types))
}

common_results <- function(fit) {
  summary <- summary(fit)
  tables <- Filter(is.data.frame, unclass(summary))
  c(list(fit = fit, model = fit$model, "model summary" = summary(fit$model), summary = summary,
         tidy = tidy(fit), glance = glance(fit), confint = confint(fit), footprint = footprint(fit),
         check_fit = check_fit(fit, replicates = 0), diagnostics = fit$diagnostics,
         draws = if (fit$method == "posterior") posterior::as_draws(fit)),
    stats::setNames(tables, paste("summary", names(tables))))
}

scr_results <- function(fit) {
  types <- c("density", "detection", "parameters", "centres", "centre_map",
             if (inherits(fit, "gannet_scr_open_fit")) "demography")
  c(common_results(fit), each_type(fit, types),
    list(abundance = abundance(fit), simulation = simulate(fit, seed = 1)[[1]]$simulation))
}

survey_results <- function(estimate) {
  survey <- estimate$model$data
  mesh <- estimate$model$mesh
  set <- model_set(a = estimate, b = estimate)
  grouped <- allow_for_grouping(estimate, factor = 2)
  tables <- stats::setNames(nm = c("captures", "animals", "detectors", "effort"))
  c(lapply(tables, function(what) as.data.frame(survey, what = what)),
    list(data = survey, "data summary" = summary(survey), mesh = mesh,
         "mesh summary" = summary(mesh), cells = as.data.frame(mesh), set = set,
         "set summary" = summary(set), grouped = grouped, "grouped glance" = glance(grouped)))
}

jsdm_results <- function() {
  path <- function(name) system.file("extdata", name, package = "gannet")
  survey <- utils::read.csv(path("simulated_community.csv"))[1:60, ]
  model <- jsdm_model(survey[sprintf("sp%02d", 1:4)], ~climate, survey, "negative_binomial",
                      utils::read.csv(path("simulated_traits.csv")), ~size,
                      levels = list(jsdm_level("site", c("x", "y"), factors = 2)))
  fit <- fit(model, chains = 2, draws = 10, warmup = 100, thin = 1, seed = 1, backend = "cpu")
  folds <- cross_validate(fit, 2, seed = 1, backend = "cpu", progress = FALSE)
  verbs <- c("niches", "trait_effects", "trait_r2", "associations", "variance_shares", "ordination",
             "score_fit", "residuals")
  c(common_results(fit), lapply(stats::setNames(nm = verbs), do.call, list(fit)),
    each_type(fit, c("response", "presence", "link", "simulated", "richness", "total", "traits"),
              seed = 1),
    list("score_fit by row" = score_fit(fit, "row"), gradient = predict_gradient(fit, "climate"),
         cross_validate = folds, folds = folds$folds, "fold predictions" = folds$predictions))
}

ssm_results <- function(fit) {
  c(common_results(fit), each_type(fit, c("states", "observations")),
    list("predicted draws" = predict(fit, format = "draws"),
         simulation = attributes(simulate(fit, seed = 1)[[1]])))
}

# `folder` holds stored fits.
public_interface <- function(folder) {
  stored <- function(family) readRDS(file.path(folder, paste0(family, ".rds")))
  families <- stored("joint-families")$posterior
  terms <- stored("joint-terms")$posterior
  later_types <- c("amount", "detection", "realised_presence", "realised_richness")
  race <- gannet_check_backend("small", runs = 1, progress = FALSE)
  results <- suppressMessages(suppressWarnings(classes = "gannet_warning", unlist(list(
    survey = survey_results(stored("closed")$estimate),
    closed = scr_results(stored("closed")$posterior), open = scr_results(stored("open")$posterior),
    ml = scr_results(stored("closed")$estimate), joint = jsdm_results(),
    series = ssm_results(stored("state-space")$posterior),
    families = c(common_results(families), each_type(families, later_types, seed = 1)),
    terms = c(common_results(terms),
              list(niches = niches(terms), axes = ordination(terms, "axes"))),
    added = lapply(stats::setNames(nm = c("marks", "signals", "fields", "single")), function(name) {
      posterior::as_draws(stored(paste0("closed-", name))$posterior)
    }),
    package = list(backends = gannet_backends(), seals = case_study_data("seal"), race = race,
                   "race checks" = race$checks)
  ), recursive = FALSE)))
  functions <- public_functions()
  entries <- c(
    list("gannet exports" = sort(getNamespaceExports("gannet"), method = "radix")),
    unlist(unname(Map(argument_entries, functions, names(functions))), recursive = FALSE),
    unlist(unname(Map(result_entries, results, names(results))), recursive = FALSE)
  )
  lapply(entries[lengths(entries) > 0], unname)
}

read_interface <- function(path) {
  lines <- grep("^#", readLines(path), value = TRUE, invert = TRUE)
  stats::setNames(strsplit(sub("^[^:]*: ", "", lines), "; ", fixed = TRUE), sub(":.*", "", lines))
}

# What `current` has lost of `recorded`, in words.
broken_promises <- function(recorded, current) {
  as.character(unlist(Map(function(promised, name) {
    now <- as.character(current[[name]])
    kept <- if (endsWith(name, "in order")) promised == now[seq_along(promised)] else
      promised %in% now
    sprintf("%s: %s", name, promised[!kept %in% TRUE])
  }, recorded, names(recorded))))
}
