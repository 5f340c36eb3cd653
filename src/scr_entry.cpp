#include "compute/threads.hpp"
#include "scr/centres.hpp"
#include "scr/likelihood.hpp"
#include "scr_convert.h"

using namespace gannet;          // NOLINT(google-build-using-namespace)
using namespace gannet::bridge;  // NOLINT(google-build-using-namespace)

std::unique_ptr<infer::LogDensity> bridge::make_likelihood(const Rcpp::List& specification,
                                                           const Rcpp::List& backend,
                                                           Monitor& monitor) {
  return std::make_unique<scr::Likelihood>(to_scr_model(specification), to_backend(backend),
                                           monitor);
}

// Matrices with a row for each point, and a column for each stratum or animal.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_scr_describe(const Rcpp::List& specification, const Rcpp::List& backend,
                            const Rcpp::NumericMatrix& points, SEXP report) {
  RMonitor monitor(report);
  scr::Likelihood likelihood(to_scr_model(specification), to_backend(backend), monitor);
  Index animals = 0;
  for (const scr::Population& population : likelihood.model().populations) {
    animals += size_of(population.animals);
  }
  std::vector<Vector> expected;
  std::vector<Vector> unseen;
  std::vector<Vector> values;
  std::vector<Vector> chances;
  for (const Vector& point : rows_of(points)) {
    monitor.progress(size_of(values), points.nrow());
    const scr::Assembly assembly = likelihood.describe(point).value_or(scr::Assembly{});
    expected.push_back(assembly.expected);
    unseen.push_back(assembly.unseen);
    values.push_back(assembly.animal_values);
    chances.push_back(assembly.animal_chances);
  }
  const Index strata = size_of(likelihood.model().populations);
  return Rcpp::List::create(Rcpp::Named("expected") = bind_rows(expected, strata),
                            Rcpp::Named("unseen") = bind_rows(unseen, strata),
                            Rcpp::Named("animal_values") = bind_rows(values, animals),
                            Rcpp::Named("animal_chances") = bind_rows(chances, animals));
}

// A matrix with the columns animal, cell and chance.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_scr_centres(const Rcpp::List& specification, int threads,
                                    const Rcpp::NumericMatrix& points, SEXP report) {
  RMonitor monitor(report);
  const std::vector<scr::CentreChance> chances =
      scr::activity_centres(to_scr_model(specification), rows_of(points), threads, monitor);
  Matrix out(size_of(chances), 3);
  for (Index i = 0; i < out.rows(); ++i) {
    out(i, 0) = static_cast<double>(chances[i].animal + 1);
    out(i, 1) = static_cast<double>(chances[i].cell + 1);
    out(i, 2) = chances[i].chance;
  }
  return to_r(out);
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
