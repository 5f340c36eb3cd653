#include "compute/threads.hpp"
#include "scr/cpu/kernels.hpp"
#include "scr/open/demography.hpp"
#include "scr/predict/maps.hpp"
#include "scr/terms/interpolated.hpp"
#include "scr/terms/terms.hpp"
#include "scr_convert.h"
#include "single_convert.h"

using namespace gannet;          // NOLINT(google-build-using-namespace)
using namespace gannet::bridge;  // NOLINT(google-build-using-namespace)

namespace {

// Moves one member of each record into a row.
template <typename Record>
Rcpp::NumericMatrix stacked(std::vector<Record>& records, Vector Record::*part, Index columns) {
  std::vector<Vector> rows(records.size());
  for (Index i = 0; i < size_of(rows); ++i) rows[i] = std::move(records[i].*part);
  return bind_rows(rows, columns);
}

Rcpp::NumericMatrix stacked(const std::vector<scr::ZoneSums>& sums, Matrix scr::ZoneSums::*part) {
  std::vector<Vector> rows;
  for (const scr::ZoneSums& sum : sums) {
    const Matrix& x = sum.*part;
    rows.emplace_back(x.data(), x.data() + x.rows() * x.columns());
  }
  return bind_rows(rows);
}

// `predictors` has a row for each set, and the columns intercept, sigma and shape.
std::vector<scr::DetectionSet> to_sets(const scr::DetectionFunction& function,
                                       const Rcpp::NumericMatrix& predictors) {
  require(predictors.ncol() == 3, "detection parameters");
  std::vector<scr::DetectionSet> sets;
  for (const Vector& row : rows_of(predictors)) {
    const std::optional<scr::DetectionSet> set = scr::make_set(function, {row[0], row[1], row[2]});
    if (!set) throw std::domain_error("The detection parameters are too extreme to work with.");
    sets.push_back(*set);
  }
  return sets;
}

}  // namespace

std::unique_ptr<infer::LogDensity> bridge::make_likelihood(const Rcpp::List& specification,
                                                           const Rcpp::List& backend,
                                                           Monitor& monitor) {
  if (has_closings(specification)) return to_mean_field(specification, backend, monitor);
  auto likelihood = std::make_unique<scr::Likelihood>(
      scr::make_likelihood(to_scr_model(specification), to_backend(backend), monitor));
  likelihood->temper(get<double>(specification, "power"));
  if (!has(specification, "interpolant")) return likelihood;
  const auto sums = get<Rcpp::List>(specification, "interpolant");
  return scr::make_interpolated(
      std::move(*likelihood),
      {get<Vector>(sums, "centre"), get_matrix(sums, "root"), get_matrix(sums, "coefficients")},
      to_backend(backend), monitor);
}

// A specification's `interpolant`, or NULL.
// [[Rcpp::export(rng = false)]]
SEXP cpp_scr_interpolate(const Rcpp::List& specification, const Rcpp::List& backend,
                         const std::vector<double>& centre, const Rcpp::NumericMatrix& covariance,
                         double tolerance, int uses) {
  RMonitor monitor;
  require(!has_closings(specification) && in_range(uses, 100'000), "the interpolant");
  scr::Likelihood likelihood =
      scr::make_likelihood(to_scr_model(specification), to_backend(backend), monitor);
  const std::optional<scr::InterpolatedSums> sums =
      scr::interpolate_sums(likelihood, centre, from_r(covariance), tolerance, uses, monitor);
  if (!sums) return R_NilValue;
  return Rcpp::List::create(Rcpp::Named("centre") = sums->centre,
                            Rcpp::Named("root") = to_r(sums->root),
                            Rcpp::Named("coefficients") = to_r(sums->coefficients));
}

// Matrices with a row for each point, and a column for each stratum or animal.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_scr_describe(const Rcpp::List& specification, const Rcpp::List& backend,
                            const Rcpp::NumericMatrix& points, SEXP report) {
  RMonitor monitor(report);
  if (has_closings(specification))
    return describe_closings(specification, backend, points, monitor);
  scr::Likelihood likelihood =
      scr::make_likelihood(to_scr_model(specification), to_backend(backend), monitor);
  std::vector<scr::Summary> summaries;
  for (const Vector& point : rows_of(points)) {
    monitor.progress(size_of(summaries), points.nrow());
    summaries.push_back(likelihood.summarise(point).value_or(scr::Summary{}));
  }
  const scr::Model& model = likelihood.model();
  const Index strata = model.open && !model.open->recruits() ? 0 : size_of(model.populations);
  const Index animals = animal_count(model);
  return Rcpp::List::create(
      Rcpp::Named("expected") = stacked(summaries, &scr::Summary::expected, strata),
      Rcpp::Named("unseen") = stacked(summaries, &scr::Summary::unseen, strata),
      Rcpp::Named("animal_values") = stacked(summaries, &scr::Summary::animal_values, animals),
      Rcpp::Named("animal_chances") =
          stacked(summaries, &scr::Summary::animal_probabilities, animals));
}

// A matrix with the columns animal, cell and probability.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_scr_centres(const Rcpp::List& specification, const Rcpp::List& backend,
                                    const Rcpp::NumericMatrix& points, SEXP report) {
  RMonitor monitor(report);
  const std::vector<scr::CentreProbability> centres =
      has_closings(specification)
          ? scr::single::activity_centres(*to_mean_field(specification, backend, monitor),
                                          rows_of(points), monitor)
          : scr::activity_centres(to_scr_model(specification), rows_of(points), to_backend(backend),
                                  monitor);
  Matrix out(size_of(centres), 3);
  for (Index i = 0; i < out.rows(); ++i) {
    out(i, 0) = static_cast<double>(centres[i].animal + 1);
    out(i, 1) = static_cast<double>(centres[i].cell + 1);
    out(i, 2) = centres[i].probability;
  }
  return to_r(out);
}

// For each animal, a share for each cell of its stratum.
// [[Rcpp::export(rng = false)]]
SEXP cpp_scr_space_use(const Rcpp::List& specification, const Rcpp::List& backend,
                       const Rcpp::NumericMatrix& points, SEXP report) {
  RMonitor monitor(report);
  require(!has_closings(specification) && points.nrow() > 0, "space use");
  return Rcpp::wrap(
      scr::space_use(to_scr_model(specification), rows_of(points), to_backend(backend), monitor));
}

// Matrices with a row for each point. Their columns run through the first zone, then the next.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_scr_zones(const Rcpp::List& specification, const Rcpp::List& backend,
                         const Rcpp::List& zones, int zone_count, const Rcpp::NumericMatrix& points,
                         SEXP report) {
  RMonitor monitor(report);
  require(zone_count > 0 && points.nrow() > 0, "zones");
  std::vector<std::vector<Index>> numbers;
  for (SEXP stratum : zones) numbers.push_back(get_indices(stratum, "zone"));
  std::vector<scr::ZoneSums> sums =
      has_closings(specification)
          ? closing_zones(specification, backend, numbers, zone_count, points, monitor)
          : scr::zone_sums(to_scr_model(specification), numbers, zone_count, rows_of(points),
                           to_backend(backend), monitor);
  return Rcpp::List::create(
      Rcpp::Named("expected") = stacked(sums, &scr::ZoneSums::expected, size_of(numbers)),
      Rcpp::Named("masses") = stacked(sums, &scr::ZoneSums::masses),
      Rcpp::Named("seen") = stacked(sums, &scr::ZoneSums::seen),
      Rcpp::Named("animals") = stacked(sums, &scr::ZoneSums::animals),
      Rcpp::Named("members") = stacked(sums, &scr::ZoneSums::members));
}

// A matrix of cells by primaries, with cohorts side by side, for each point.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_scr_presence(const Rcpp::List& specification, const Rcpp::List& backend,
                            const Rcpp::NumericMatrix& points, SEXP report) {
  RMonitor monitor(report);
  const std::vector<Matrix> maps = scr::presence_maps(to_scr_model(specification), rows_of(points),
                                                      to_backend(backend), monitor);
  Rcpp::List out(size_of(maps));
  for (Index i = 0; i < size_of(maps); ++i) out[i] = to_r(maps[i]);
  return out;
}

// `survival` and `recruitment` are linear predictors, with a row for each variant and a column for
// each interval. The results have those rows, and hold shares of the superpopulation.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_scr_demography(const Rcpp::List& open, const Rcpp::NumericMatrix& survival,
                              const Rcpp::NumericMatrix& recruitment) {
  const scr::OpenDesign design = to_demography_design(open);
  const Index intervals = size_of(design.intervals);
  require(survival.ncol() == intervals && recruitment.ncol() == intervals &&
              survival.nrow() == recruitment.nrow(),
          "survival and recruitment");
  const std::vector<Vector> survivals = rows_of(survival);
  const std::vector<Vector> recruitments = rows_of(recruitment);
  std::vector<Vector> alive, entered, died(survivals.size(), Vector(intervals));
  for (Index i = 0; i < size_of(survivals); ++i) {
    const scr::Demography demography(design, survivals[i], recruitments[i]);
    alive.push_back(demography.alive());
    entered.push_back(demography.entries());
    for (Index j = 0; j < intervals; ++j)
      died[i][j] = -std::expm1(demography.log_survival(j)) * alive[i][j];
  }
  return Rcpp::List::create(Rcpp::Named("alive") = bind_rows(alive, intervals + 1),
                            Rcpp::Named("entered") = bind_rows(entered, intervals + 1),
                            Rcpp::Named("died") = bind_rows(died, intervals));
}

// The hazard of each of `sets` at its distance. The baseline kernel is alike on every processor.
// [[Rcpp::export(rng = false)]]
std::vector<double> cpp_scr_hazards(const Rcpp::List& detection,
                                    const Rcpp::NumericMatrix& predictors,
                                    const std::vector<int>& sets, std::vector<double> distances) {
  const scr::DetectionFunction function = to_detection_function(detection);
  const std::vector<scr::DetectionSet> made = to_sets(function, predictors);
  const auto hazard = scr::baseline::cpu_kernels(function.shape).hazard;
  require(sets.size() == distances.size(), "distances");
  for (Index i = 0; i < size_of(sets); ++i) {
    require(in_range(Index{sets[i]} - 1, size_of(made)), "detection parameters");
    distances[i] = hazard(made[sets[i] - 1], distances[i] * distances[i]);
  }
  return distances;
}

// For each set, a distance beyond which its hazard is under `negligible`.
// [[Rcpp::export(rng = false)]]
std::vector<double> cpp_scr_reaches(const Rcpp::List& detection,
                                    const Rcpp::NumericMatrix& predictors, double negligible) {
  const scr::DetectionFunction function = to_detection_function(detection);
  Vector reaches;
  for (scr::DetectionSet& set : to_sets(function, predictors)) {
    scr::limit_reach(set, function.shape, negligible);
    reaches.push_back(std::sqrt(set.squared_reach));
  }
  return reaches;
}

// Cells by sites.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_least_costs(const Rcpp::List& paths,
                                    const std::vector<double>& coefficients, int threads) {
  RMonitor monitor;
  const scr::PathGraph graph = to_path_graph(paths);
  scr::validate(graph);
  require(size_of(coefficients) == graph.covariates.columns(), "resistance");
  return to_r(
      scr::least_costs(graph, coefficients, false, usable_threads(threads), monitor).distances);
}
