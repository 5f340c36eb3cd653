#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "bridge.h"
#include "infer/affine.hpp"
#include "infer/decoupled.hpp"
#include "infer/independence.hpp"
#include "infer/nuts.hpp"
#include "infer/optimiser.hpp"
#include "infer/posterior.hpp"

using namespace gannet;          // NOLINT(google-build-using-namespace)
using namespace gannet::bridge;  // NOLINT(google-build-using-namespace)

namespace {

infer::Link to_link(const std::string& name) {
  if (name == "log") return infer::Link::kLog;
  return name == "logit" ? infer::Link::kLogit : infer::Link::kIdentity;
}

std::vector<infer::Prior> to_priors(const Rcpp::List& list) {
  std::vector<infer::Prior> priors;
  for (SEXP item : list) {
    const Rcpp::List prior(item);
    const auto parameters = get<Vector>(prior, "parameters");
    require(parameters.size() == 2, "a prior's parameters");
    priors.push_back({{get<std::string>(prior, "distribution"), parameters[0], parameters[1],
                       get<double>(prior, "shift"), get<double>(prior, "scale")},
                      to_link(get<std::string>(prior, "link")),
                      get_count(prior, "spread") - 1});
  }
  return priors;
}

infer::Affine to_affine(infer::LogDensity& inner, const Rcpp::List& map) {
  auto centre = get<Vector>(map, "centre");
  Matrix scale = get_matrix(map, "scale");
  require(size_of(centre) == inner.dimension() && scale.rows() == inner.dimension() &&
              scale.columns() > 0,
          "scaling");
  return {inner, std::move(centre), std::move(scale)};
}

// The density that R's `target` list describes: a likelihood, times priors, in scaled coordinates,
// with any random effects decoupled from their spreads.
class Target {
 public:
  Target(const Rcpp::List& target, Monitor& monitor)
      : likelihood_(make_likelihood(get<Rcpp::List>(target, "specification"),
                                    get<Rcpp::List>(target, "backend"), monitor)),
        posterior_(*likelihood_, to_priors(get<Rcpp::List>(target, "priors"))),
        scaled_(to_affine(posterior_, get<Rcpp::List>(target, "scaling"))) {
    if (!target.containsElementNamed("summary")) return;
    const auto summary = get<Rcpp::List>(target, "summary");
    decoupled_.emplace(scaled_, infer::CoefficientSummary{get_matrix(summary, "precision"),
                                                          get<Vector>(summary, "linear"),
                                                          get_indices(summary, "spreads")});
  }

  infer::LogDensity& density() {
    return decoupled_ ? *decoupled_ : static_cast<infer::LogDensity&>(scaled_);
  }

 private:
  std::unique_ptr<infer::LogDensity> likelihood_;
  infer::Posterior posterior_;
  infer::Affine scaled_;
  std::optional<infer::Decoupled> decoupled_;
};

infer::Schedule to_schedule(const Rcpp::List& list) {
  const infer::Schedule schedule{get_count(list, "chains"), get_count(list, "warmup"),
                                 get_count(list, "draws"), get_count(list, "thin"),
                                 static_cast<std::uint32_t>(get_count(list, "seed"))};
  require(schedule.chains > 0 && schedule.warmup >= 0 && schedule.draws > 0 && schedule.thin > 0,
          "number of draws");
  return schedule;
}

// One row a draw, chain after chain.
Rcpp::NumericMatrix to_r(const infer::Chains& chains) {
  std::vector<Vector> rows;
  for (const std::vector<Vector>& chain : chains)
    rows.insert(rows.end(), chain.begin(), chain.end());
  return bind_rows(rows, rows.empty() ? 0 : size_of(rows[0]));
}

Rcpp::List to_r(const infer::Maximum& maximum) {
  const std::array<const char*, 4> outcomes{"converged", "stalled", "out of iterations",
                                            "impossible start"};
  return Rcpp::List::create(
      Rcpp::Named("outcome") = outcomes[static_cast<std::size_t>(maximum.outcome)],
      Rcpp::Named("point") = maximum.point, Rcpp::Named("value") = maximum.evaluation.value,
      Rcpp::Named("derived") = maximum.evaluation.derived,
      Rcpp::Named("information") = bridge::to_r(maximum.information),
      Rcpp::Named("remaining_gain") = maximum.remaining_gain,
      Rcpp::Named("iterations") = static_cast<double>(maximum.iterations));
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_evaluate(const Rcpp::List& specification, const Rcpp::List& backend,
                        const Rcpp::NumericMatrix& points, bool gradient, SEXP report) {
  RMonitor monitor(report);
  const std::unique_ptr<infer::LogDensity> likelihood =
      make_likelihood(specification, backend, monitor);
  const std::vector<Vector> rows = rows_of(points);
  Vector values;
  std::vector<Vector> gradients;
  std::vector<Vector> derived;
  Index derived_count = 0;
  constexpr Index kRowsBetweenReports = 256;
  for (Index first = 0; first < size_of(rows); first += kRowsBetweenReports) {
    monitor.progress(first, size_of(rows));
    const auto end = rows.begin() + std::min(first + kRowsBetweenReports, size_of(rows));
    for (infer::Evaluation& result :
         likelihood->evaluate({rows.begin() + first, end},
                              gradient ? infer::Need::kGradient : infer::Need::kValue)) {
      derived_count = std::max(derived_count, size_of(result.derived));
      values.push_back(result.value);
      gradients.push_back(std::move(result.gradient));
      derived.push_back(std::move(result.derived));
    }
  }
  return Rcpp::List::create(
      Rcpp::Named("value") = values,
      Rcpp::Named("gradient") = bind_rows(gradients, gradient ? likelihood->dimension() : 0),
      Rcpp::Named("derived") = bind_rows(derived, derived_count));
}

// One maximum for each row of `starts`.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_maximise(const Rcpp::List& target, const Rcpp::NumericMatrix& starts, SEXP report) {
  RMonitor monitor(report);
  Target built(target, monitor);
  require(starts.ncol() == built.density().dimension(), "starting values");
  Rcpp::List maxima;
  for (const Vector& start : rows_of(starts)) {
    maxima.push_back(to_r(infer::maximise(built.density(), start, monitor)));
  }
  return maxima;
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_sample_independence(const Rcpp::List& target, const Rcpp::List& whitening,
                                   const Rcpp::List& schedule, double least_efficiency,
                                   SEXP report) {
  RMonitor monitor(report);
  Target built(target, monitor);
  infer::Affine whitened = to_affine(built.density(), whitening);
  const infer::IndependenceResult result =
      infer::sample_independence(whitened, to_schedule(schedule), least_efficiency, monitor);
  return Rcpp::List::create(Rcpp::Named("draws") = to_r(result.chains),
                            Rcpp::Named("acceptance") = result.acceptance,
                            Rcpp::Named("efficiency") = result.efficiency,
                            Rcpp::Named("largest_weight") = result.largest_weight);
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_sample_nuts(const Rcpp::List& target, const Rcpp::List& whitening,
                           const Rcpp::List& schedule, double target_acceptance, SEXP report) {
  RMonitor monitor(report);
  Target built(target, monitor);
  infer::Affine whitened = to_affine(built.density(), whitening);
  const infer::NutsResult result =
      infer::sample_nuts(whitened, to_schedule(schedule), target_acceptance, monitor);
  return Rcpp::List::create(
      Rcpp::Named("draws") = to_r(result.chains), Rcpp::Named("acceptance") = result.acceptance,
      Rcpp::Named("step_sizes") = result.step_sizes, Rcpp::Named("mean_steps") = result.mean_steps,
      Rcpp::Named("divergences") = static_cast<double>(result.divergences),
      Rcpp::Named("depth_limited") = static_cast<double>(result.depth_limited));
}
