#include <algorithm>
#include <cstdint>
#include <utility>

#include "compute/polled.hpp"
#include "jsdm/associations.hpp"
#include "jsdm/predict/summaries.hpp"
#include "jsdm/predict/units.hpp"
#include "jsdm_convert.h"
#include "spatial/kriging.hpp"
#include "spatial/neighbours.hpp"

using namespace gannet;                 // NOLINT(google-build-using-namespace)
using namespace gannet::bridge;         // NOLINT(google-build-using-namespace)
using namespace gannet::jsdm::predict;  // NOLINT(google-build-using-namespace)

using spatial::Kriger;

namespace {

// A view of R's own memory, so the type must be right as it comes. NULL is empty.
Values borrow(SEXP x, const char* what) {
  if (Rf_isNull(x) == TRUE) return {};
  require(TYPEOF(x) == REALSXP, what);
  return {REAL(x), Rf_xlength(x)};
}

Values borrow(const Rcpp::List& list, const char* name) {
  return borrow(get<SEXP>(list, name), name);
}

Buffer buffer_of(Rcpp::NumericVector& x) { return {x.begin(), x.size()}; }

// Inputs that borrow from `list`, with the few arrays that must be converted.
class HeldInputs {
 public:
  explicit HeldInputs(const Rcpp::List& list) : families_(to_jsdm_families(list)) {
    const auto levels = get<Rcpp::List>(list, "levels");
    units_.reserve(levels.size());
    for (SEXP item : levels) {
      const Rcpp::List level(item);
      units_.push_back(get_indices(level, "unit"));
      levels_.push_back({count(level, "factors"), count(level, "units"), borrow(level, "loadings"),
                         borrow(level, "mean"), borrow(level, "variance"),
                         view_of(std::as_const(units_.back()))});
    }
    if (has(list, "amounts")) amounts_ = get_indices(list, "amounts");
    inputs = {count(list, "draws"),
              count(list, "stride"),
              count(list, "rows"),
              count(list, "covariates"),
              size_of(families_),
              borrow(list, "x"),
              borrow(list, "offset"),
              borrow(list, "trials"),
              borrow(list, "beta"),
              borrow(list, "variance"),
              borrow(list, "size"),
              view_of(std::as_const(families_)),
              view_of(std::as_const(levels_)),
              0,
              {},
              {},
              view_of(std::as_const(amounts_))};
    if (has(list, "threshold")) {
      inputs.threshold_count = count(list, "threshold_count");
      inputs.thresholds = borrow(list, "threshold");
    }
    if (has(list, "visits")) {
      const auto visits = get<Rcpp::List>(list, "visits");
      inputs.visits = {count(visits, "count"), count(visits, "covariates"), borrow(visits, "y"),
                       borrow(visits, "design"), borrow(visits, "alpha")};
    }
    validate(inputs);
  }

  Inputs inputs;

 private:
  static Index count(const Rcpp::List& list, const char* name) {
    const Index value = get_count(list, name);
    require(in_range(value, Index{1} << 31), name);
    return value;
  }

  std::vector<jsdm::Family> families_;
  std::vector<std::vector<Index>> units_;
  std::vector<Level> levels_;
  std::vector<Index> amounts_;
};

// R's arrays for the summaries that `wanted` asks for.
class HeldSummaries {
 public:
  HeldSummaries(const Rcpp::List& wanted, Index cells, Index draws)
      : probabilities_(get<Vector>(wanted, "probabilities")),
        mean_(get<bool>(wanted, "mean") ? cells : 0),
        sd_(get<bool>(wanted, "sd") ? cells : 0),
        quantiles_(cells * size_of(probabilities_)),
        draws_(get<bool>(wanted, "draws") ? cells * draws : 0) {}

  Summaries views() {
    return {buffer_of(mean_), buffer_of(sd_), probabilities_, buffer_of(quantiles_),
            buffer_of(draws_)};
  }

  Rcpp::List to_list() const {
    return Rcpp::List::create(Rcpp::Named("mean") = mean_, Rcpp::Named("sd") = sd_,
                              Rcpp::Named("quantiles") = quantiles_, Rcpp::Named("draws") = draws_);
  }

 private:
  Vector probabilities_;
  Rcpp::NumericVector mean_, sd_, quantiles_, draws_;
};

Outcome to_outcome(const Rcpp::List& list) {
  const std::vector<std::string> names{"link",   "response", "presence",
                                       "amount", "realised", "detected"};
  const auto name = std::find(names.begin(), names.end(), get<std::string>(list, "quantity"));
  require(name != names.end(), "the quantity");
  return {static_cast<Quantity>(name - names.begin()), get<Vector>(list, "centre"),
          get<Vector>(list, "scale"), get_optional_matrix(list, "weights"),
          get<bool>(list, "relative")};
}

Sweep to_sweep(const Rcpp::List& list, const std::vector<Index>& keys) {
  return {static_cast<std::uint32_t>(get<int>(list, "seed")), get_count(list, "number"),
          get_count(list, "steps"), view_of(keys)};
}

constexpr Handles<Kriger> kKrigers{"the kriger"};

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_jsdm_predict(const Rcpp::List& inputs, const Rcpp::List& outcome,
                            const Rcpp::List& wanted, const Rcpp::List& backend) {
  RMonitor monitor;
  const HeldInputs held(inputs);
  const Outcome chosen = to_outcome(outcome);
  HeldSummaries out(wanted, held.inputs.rows * columns_of(held.inputs, chosen), held.inputs.draws);
  predict_rows(held.inputs, chosen, out.views(), {to_backend(backend), monitor});
  return out.to_list();
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_jsdm_summarise(SEXP values, int draws, const Rcpp::List& wanted,
                              const Rcpp::List& backend) {
  RMonitor monitor;
  require(draws > 0, "draws");
  const Values view = borrow(values, "values");
  HeldSummaries out(wanted, view.size() / draws, draws);
  summarise_draws(view, draws, out.views(), {to_backend(backend), monitor});
  return out.to_list();
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_jsdm_integrate(const Rcpp::List& inputs, int level, SEXP y, int pairs,
                              int first_unit, const Rcpp::List& backend) {
  RMonitor monitor;
  const HeldInputs held(inputs);
  require(in_range(Index{level} - 1, held.inputs.levels.size()), "the level");
  const Index units = held.inputs.levels[level - 1].units;
  Rcpp::NumericVector values(held.inputs.draws * units);
  Rcpp::NumericVector errors(units);
  integrate_units(held.inputs, level - 1, borrow(y, "responses"),
                  {pairs, first_unit, buffer_of(values), buffer_of(errors)},
                  {to_backend(backend), monitor});
  return Rcpp::List::create(Rcpp::Named("values") = values, Rcpp::Named("errors") = errors);
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector cpp_jsdm_condition(const Rcpp::List& inputs, int level, SEXP y,
                                       const Rcpp::List& sweep, const Rcpp::NumericVector& noise,
                                       const Rcpp::List& backend) {
  RMonitor monitor;
  const HeldInputs held(inputs);
  const std::vector<Index> keys = get_indices(sweep, "keys");
  Rcpp::NumericVector moved = Rcpp::clone(noise);
  update_units(held.inputs, Index{level} - 1, borrow(y, "responses"), to_sweep(sweep, keys),
               buffer_of(moved), {to_backend(backend), monitor});
  return moved;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_jsdm_noise(int columns, const Rcpp::List& sweep,
                                   const Rcpp::List& backend) {
  RMonitor monitor;
  require(columns > 0, "draws");
  const std::vector<Index> keys = get_indices(sweep, "keys");
  require(columns * size_of(keys) <= to_backend(backend).memory_limit / 8, "the size of the noise");
  Rcpp::NumericMatrix noise(columns, static_cast<int>(keys.size()));
  draw_noise(to_sweep(sweep, keys), buffer_of(noise), {to_backend(backend), monitor});
  return noise;
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_jsdm_kriger(const Rcpp::List& process, const std::vector<double>& ranges,
                     const Rcpp::NumericMatrix& scores, const Rcpp::List& backend) {
  RMonitor monitor;
  spatial::Process given = to_process(process);
  spatial::Realisations known{
      ranges, from_r(scores),
      given.units.has_time() ? get<Vector>(process, "time_ranges") : Vector()};
  return kKrigers.make(
      given.method == spatial::Method::kNearestNeighbours
          ? make_near_kriger(std::move(given), std::move(known))
          : make_dense_kriger(std::move(given), std::move(known), {to_backend(backend), monitor}));
}

// [[Rcpp::export(rng = false)]]
std::vector<double> cpp_jsdm_correlations(std::vector<double> distances, double range,
                                          const std::string& covariance) {
  const Index chosen = spatial::covariance_named(covariance);
  for (double& value : distances) value = spatial::correlation(chosen, value, range);
  return distances;
}

// [[Rcpp::export(rng = false)]]
std::vector<std::string> cpp_jsdm_covariances() {
  std::vector<std::string> names(spatial::covariances().size());
  for (Index i = 0; i < size_of(names); ++i) names[i] = spatial::covariances()[i].name;
  return names;
}

// From each place to the nearest other.
// [[Rcpp::export(rng = false)]]
std::vector<double> cpp_jsdm_nearest_distances(const Rcpp::List& places) {
  const spatial::Places units = to_places(places);
  spatial::validate(units, units);
  require(units.size() > 1, "the places");
  const spatial::NeighbourSearch search(units);
  std::vector<double> distances(units.size());
  RMonitor monitor;
  for (Index unit = 0; unit < units.size(); ++unit) {
    monitor.poll();
    // The first is the place itself.
    distances[unit] = spatial::distance(units, search.nearest(units, unit, 2).back(), units, unit);
  }
  return distances;
}

// [[Rcpp::export(rng = false)]]
void cpp_jsdm_release_kriger(SEXP kriger) { kKrigers.release(kriger); }

// Without `targets`, each fitted unit is kriged from the others.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_jsdm_krige(SEXP kriger, SEXP targets, const Rcpp::List& backend) {
  RMonitor monitor;
  const Runner runner(to_backend(backend), monitor);
  const Kriger& chosen = kKrigers.open(kriger);
  const bool fitted = Rf_isNull(targets) == TRUE;
  const spatial::Places places = fitted ? spatial::Places() : to_places(targets);
  const auto count = static_cast<int>(fitted ? chosen.units() : places.size());
  Rcpp::NumericMatrix mean(static_cast<int>(chosen.slots()), count);
  Rcpp::NumericMatrix variance(static_cast<int>(chosen.slots()), count);
  if (fitted) {
    chosen.leave_out(buffer_of(mean), buffer_of(variance), runner);
  } else {
    chosen.krige(places, buffer_of(mean), buffer_of(variance), runner);
  }
  return Rcpp::List::create(Rcpp::Named("mean") = mean, Rcpp::Named("variance") = variance);
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector cpp_jsdm_join(SEXP kriger, const Rcpp::List& targets, const Rcpp::List& among,
                                  const Rcpp::NumericVector& noise, const Rcpp::List& backend) {
  RMonitor monitor;
  Rcpp::NumericVector joined = Rcpp::clone(noise);
  kKrigers.open(kriger).join(to_places(targets), to_places(among), buffer_of(joined),
                             {to_backend(backend), monitor});
  return joined;
}

// `loadings` is draws by factors by species. Returns a row for each pair of `first` and `second`.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_jsdm_associations(const Rcpp::NumericVector& loadings,
                                          const std::vector<int>& first,
                                          const std::vector<int>& second, double tail, int threads,
                                          SEXP report) {
  const auto sides = Rcpp::as<std::vector<int>>(loadings.attr("dim"));
  require(sides.size() == 3 && sides[0] > 0 && first.size() == second.size() && tail >= 0 &&
              tail <= 1 && all_finite(loadings.begin(), loadings.size()),
          "the loadings");
  const jsdm::LoadingDraws view{loadings.begin(), sides[0], sides[1]};
  Matrix out(size_of(first), 5);
  RMonitor monitor(report);
  polled_for(out.rows(), usable_threads(threads), monitor, [&](Index i) {
    const Index a = Index{first[i]} - 1;
    const Index b = Index{second[i]} - 1;
    require(in_range(a, sides[2]) && in_range(b, sides[2]), "a species");
    const auto summary = jsdm::summarise_association(view, a, b, tail);
    out(i, 0) = summary.mean;
    out(i, 1) = summary.sd;
    out(i, 2) = summary.lower;
    out(i, 3) = summary.upper;
    out(i, 4) = summary.support;
  });
  return to_r(out);
}
