#include "jsdm_convert.h"

#include <algorithm>
#include <string>

namespace gannet::bridge {
namespace {

// Read in place, since a large integer matrix would double in size as a copy.
Vector numeric_column(SEXP matrix, Index rows, Index column) {
  if (TYPEOF(matrix) == REALSXP)
    return {REAL(matrix) + column * rows, REAL(matrix) + (column + 1) * rows};
  Vector values(rows);
  const int* source = INTEGER(matrix) + column * rows;
  std::transform(source, source + rows, values.begin(),
                 [](int x) { return x == NA_INTEGER ? NA_REAL : x; });
  return values;
}

jsdm::Responses to_responses(const Rcpp::List& specification) {
  const std::vector<jsdm::Family> families = to_jsdm_families(specification);
  const auto y = get<Rcpp::RObject>(specification, "y");
  const auto optional = [&](const char* name) {
    return has(specification, name) ? get<Rcpp::RObject>(specification, name) : Rcpp::RObject();
  };
  const Rcpp::RObject offset = optional("offset"), trials = optional("trials");
  const auto fits = [&](SEXP x) {
    return Rf_isMatrix(x) == TRUE &&
           (TYPEOF(x) == REALSXP || TYPEOF(x) == INTSXP || TYPEOF(x) == LGLSXP) &&
           Rf_ncols(x) == size_of(families) && Rf_nrows(x) == Rf_nrows(y);
  };
  require(fits(y) && (offset.isNULL() || fits(offset)) && (trials.isNULL() || fits(trials)),
          "the responses, offsets or trials");
  const Index rows = Rf_nrows(y);
  jsdm::Responses responses(rows, families, !offset.isNULL());
  RMonitor monitor;
  for (Index j = 0; j < size_of(families); ++j) {
    monitor.poll();
    const bool has_trials = responses.family(j).has_trials && !trials.isNULL();
    responses.set_species(j, numeric_column(y, rows, j),
                          offset.isNULL() ? Vector() : numeric_column(offset, rows, j),
                          has_trials ? numeric_column(trials, rows, j) : Vector());
  }
  return responses;
}

// `y` has a column for each species, and a row for each row within each visit.
void add_visits(const Rcpp::List& visits, jsdm::Model& model) {
  const Matrix design = get_matrix(visits, "design");
  const auto y = get<Rcpp::IntegerMatrix>(visits, "y");
  require(y.nrow() == design.rows() && y.ncol() == model.species(), "the visits");
  model.responses.set_visit_design(design);
  for (Index j = 0; j < model.species(); ++j) {
    if (model.responses.family(j).has_visits)
      model.responses.set_visits(j, numeric_column(y, y.nrow(), j));
  }
  model.detection_mean_variance = get<double>(visits, "mean_variance");
  model.detection_precision = {get<double>(visits, "shape"), get<double>(visits, "rate")};
}

jsdm::Level to_level(const Rcpp::List& given) {
  jsdm::Level level;
  level.unit_of_row = get_indices(given, "index");
  level.factors = get_count(given, "factors");
  level.nu = get<double>(given, "nu");
  level.first_delta = {get<double>(given, "a1"), get<double>(given, "b1")};
  level.later_delta = {get<double>(given, "a2"), get<double>(given, "b2")};
  level.is_exchangeable = get<bool>(given, "is_exchangeable");
  level.is_common = has(given, "is_common") && get<bool>(given, "is_common");
  level.process = to_process(get<Rcpp::List>(given, "process"));
  if (level.process.method == spatial::Method::kNone) return level;
  level.ranges = {get<Vector>(given, "ranges"), get<Vector>(given, "range_prior")};
  if (level.process.units.has_time())
    level.time_ranges = {get<Vector>(given, "time_ranges"), get<Vector>(given, "time_prior")};
  return level;
}

std::vector<std::vector<Index>> to_index_lists(const Rcpp::List& list, const char* name) {
  std::vector<std::vector<Index>> lists;
  for (const auto& own : get<Rcpp::List>(list, name)) lists.push_back(get_indices(own, "members"));
  return lists;
}

void add_niche_terms(const Rcpp::List& specification, jsdm::Model& model) {
  if (has(specification, "smooths")) {
    model.smooths = to_index_lists(specification, "smooths");
    model.smooth_scale = get<double>(specification, "smooth_scale");
  }
  if (has(specification, "axes")) {
    const auto axes = get<Rcpp::List>(specification, "axes");
    model.axes = {get_count(axes, "count"),
                  get_matrix(axes, "candidates"),
                  get_indices(axes, "places"),
                  get<double>(axes, "nu"),
                  {get<double>(axes, "a1"), get<double>(axes, "b1")},
                  {get<double>(axes, "a2"), get<double>(axes, "b2")}};
  }
  if (!has(specification, "selections")) return;
  for (const auto& own : get<Rcpp::List>(specification, "selections")) {
    model.selections.push_back(
        {get_indices(own, "columns"), to_index_lists(own, "groups"), get<Vector>(own, "chances")});
  }
}

}  // namespace

std::vector<jsdm::Family> to_jsdm_families(const Rcpp::List& list) {
  std::vector<jsdm::Family> families;
  for (const std::string& name : get<std::vector<std::string>>(list, "family"))
    families.push_back(jsdm::family_named(name));
  return families;
}

spatial::Places to_places(const Rcpp::List& list) {
  return {get_optional_matrix(list, "coords"), get_optional_matrix(list, "distances"),
          get<double>(list, "radius"),
          has(list, "time_scale") ? get<double>(list, "time_scale") : 0};
}

spatial::Process to_process(const Rcpp::List& list) {
  const std::vector<std::string> methods{"none", "full", "nngp", "gpp"};
  const auto method = std::find(methods.begin(), methods.end(), get<std::string>(list, "method"));
  require(method != methods.end(), "the method of a level");
  return {static_cast<spatial::Method>(method - methods.begin()),
          to_places(get<Rcpp::List>(list, "units")), to_places(get<Rcpp::List>(list, "knots")),
          get_count(list, "neighbours"),
          spatial::covariance_named(get<std::string>(list, "covariance"))};
}

jsdm::Model to_jsdm_model(const Rcpp::List& specification) {
  jsdm::Model model;
  model.responses = to_responses(specification);
  if (has(specification, "visits")) add_visits(get<Rcpp::List>(specification, "visits"), model);
  if (has(specification, "share_precision")) {
    model.share_precision.rate = 1 / get<double>(specification, "share_precision");
    model.share_damping = get<Vector>(specification, "share_damping");
  }
  if (has(specification, "classes")) model.classes = get_count(specification, "classes");
  model.x = get_matrix(specification, "x");
  model.traits = get_matrix(specification, "traits");
  if (has(specification, "tree_values")) {
    const auto values = get<Vector>(specification, "tree_values");
    model.tree = {get_matrix(specification, "tree_vectors"), values,
                  jsdm::rho_prior(get<Vector>(specification, "rho_grid"),
                                  get<Vector>(specification, "rho_prior"), values)};
  }
  model.gamma_mean = get<Vector>(specification, "gamma_mean");
  model.gamma_precision = get_matrix(specification, "gamma_precision");
  model.v_scale = get_matrix(specification, "v_scale");
  model.v_degrees = get<double>(specification, "v_df");
  add_niche_terms(specification, model);
  model.fixed_variances = get<Vector>(specification, "variance");
  const auto shapes = get<Vector>(specification, "variance_shape");
  const auto rates = get<Vector>(specification, "variance_rate");
  require(shapes.size() == rates.size(), "the priors of the variances");
  const bool is_lomax = get<bool>(specification, "variance_is_lomax");
  for (Index j = 0; j < size_of(shapes); ++j)
    model.precisions.push_back({{shapes[j], rates[j]}, is_lomax});
  model.size = {{get<double>(specification, "size_shape"), get<double>(specification, "size_rate")},
                get<bool>(specification, "size_is_lomax")};
  model.learning_sweeps = get_count(specification, "learning_sweeps");
  model.coupling_sd = get<double>(specification, "coupling_sd");
  model.niche_scales = get<Vector>(specification, "niche_scales");
  model.niche_origins = get<Vector>(specification, "niche_origins");
  for (const auto& level : get<Rcpp::List>(specification, "levels"))
    model.levels.push_back(to_level(level));
  return model;
}

}  // namespace gannet::bridge
