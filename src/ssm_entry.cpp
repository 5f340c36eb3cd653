#include "ssm/approximation.hpp"
#include "ssm/filter.hpp"
#include "ssm_convert.h"

using namespace gannet;          // NOLINT(google-build-using-namespace)
using namespace gannet::bridge;  // NOLINT(google-build-using-namespace)

namespace {

std::vector<ssm::RunName> to_names(const Vector& chains, const Vector& iterations) {
  require(chains.size() == iterations.size(), "the names of runs");
  std::vector<ssm::RunName> names;
  names.reserve(chains.size());
  for (Index i = 0; i < size_of(chains); ++i) {
    names.push_back({static_cast<std::uint32_t>(to_index(chains[i])),
                     static_cast<std::uint32_t>(to_index(iterations[i]))});
  }
  return names;
}

// A row for each estimate.
Rcpp::NumericMatrix bind_parts(std::vector<ssm::Estimate>& estimates, Vector ssm::Estimate::*part) {
  std::vector<Vector> rows;
  rows.reserve(estimates.size());
  for (ssm::Estimate& estimate : estimates) rows.push_back(std::move(estimate.*part));
  return bind_rows(rows);
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_ssm_filter(const Rcpp::List& specification, const Rcpp::List& backend,
                          const Rcpp::List& settings, const Rcpp::NumericMatrix& points,
                          const std::vector<double>& chains, const std::vector<double>& iterations,
                          SEXP report) {
  RMonitor monitor(report);
  const ssm::Model model = to_ssm_model(specification);
  ssm::Filter filter(
      model,
      {get_count(settings, "particles"), get<bool>(settings, "guided"),
       get<bool>(settings, "paths"), static_cast<std::uint32_t>(get_count(settings, "seed"))},
      to_backend(backend));
  std::vector<ssm::Estimate> estimates =
      filter.run(rows_of(points), to_names(chains, iterations), monitor);
  Vector values;
  Vector undefined;
  for (const ssm::Estimate& estimate : estimates) {
    values.push_back(estimate.value);
    undefined.push_back(estimate.undefined);
  }
  return Rcpp::List::create(
      Rcpp::Named("value") = values, Rcpp::Named("undefined") = undefined,
      Rcpp::Named("guided") = filter.is_guided(),
      Rcpp::Named("blocks") = bind_parts(estimates, &ssm::Estimate::blocks),
      Rcpp::Named("sizes") = bind_parts(estimates, &ssm::Estimate::effective_sizes),
      Rcpp::Named("paths") = bind_parts(estimates, &ssm::Estimate::path));
}

// [[Rcpp::export(rng = false)]]
std::vector<double> cpp_ssm_approximate(const Rcpp::List& specification, const Rcpp::List& backend,
                                        const Rcpp::NumericMatrix& points) {
  RMonitor monitor;
  const ssm::Model model = to_ssm_model(specification);
  return ssm::Approximation(model, to_backend(backend)).evaluate(rows_of(points), monitor);
}

// A row of uniforms for each chain and iteration, which no filter reads.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_ssm_uniforms(int seed, const std::vector<double>& chains,
                                     const std::vector<double>& iterations, int columns) {
  require(columns >= 0, "the number of uniforms");
  const std::vector<ssm::RunName> names = to_names(chains, iterations);
  Matrix values(size_of(names), columns);
  for (Index i = 0; i < values.rows(); ++i) {
    const DrawAddress at{static_cast<std::uint32_t>(seed), names[i].chain, names[i].iteration, 0,
                         0xffff};
    for (Index j = 0; j < columns; ++j) values(i, j) = uniform_at(at, j);
  }
  return to_r(values);
}
