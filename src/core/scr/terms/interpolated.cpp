#include "scr/terms/interpolated.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/require.hpp"
#include "compute/threads.hpp"

namespace gannet::scr {
namespace {

using infer::Evaluation;

// Whether the likelihood is one term, with no step between its predictors and the kernels.
bool is_plain(const Model& model) {
  return !model.open && model.paths.empty() && model.capped_sites.empty() &&
         !model.survey.is_dispersed && !model.marks;
}

MeshTerm& mesh_term(Likelihood& likelihood) { return dynamic_cast<MeshTerm&>(likelihood.term(0)); }

// The coefficients that the sums depend on.
std::vector<Index> inputs_of(const MeshTerm& term) {
  const PredictorRuns& runs = term.runs();
  std::vector<Index> inputs;
  for (const DesignEntry& entry : term.model().design) {
    for (const Range run : {runs.surface, runs.intercept, runs.sigma, runs.shape, runs.effects}) {
      if (in_range(entry.predictor - run.begin, run.size())) inputs.push_back(entry.coefficient);
    }
  }
  std::sort(inputs.begin(), inputs.end());
  inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
  return inputs;
}

// The derivative by the log of a total is minus the number expected to be seen, which is seldom
// over this.
double usual_count(const Model& model) { return 2 * static_cast<double>(animal_count(model) + 5); }

// Bounds on the log-likelihood's derivatives by the logs of the histories' sums, of the totals and
// of the masses. The polynomials come in that order.
Vector weights_of(const MeshTerm& term) {
  const Layout& layout = term.layout();
  Vector weights(layout.arrays.histories.size());
  for (const std::vector<Index>& histories : layout.merged) {
    for (const Index history : histories) ++weights[history];
  }
  weights.insert(weights.end(), layout.arrays.totals.size() + layout.arrays.regions.size(),
                 usual_count(term.model()));
  return weights;
}

// Empty unless all are finite.
Vector logs_of(const Integrals& integrals) {
  Vector logs = integrals.log_sums;
  for (const double seen : integrals.seen) logs.push_back(std::log(seen));
  for (const double mass : integrals.masses) logs.push_back(std::log(mass));
  return all_finite(logs) ? logs : Vector();
}

std::vector<Vector> exact_logs(MeshTerm& term, const std::vector<Vector>& predictors,
                               Monitor& monitor) {
  for (const Vector& own : predictors) {
    if (!all_finite(own)) return std::vector<Vector>(predictors.size());
  }
  std::vector<Vector> logs;
  while (logs.size() < predictors.size()) {
    monitor.poll();
    const auto first = predictors.begin() + size_of(logs);
    const auto last = first + std::min<Index>(term.capacity(), predictors.end() - first);
    for (const Integrals& integrals : term.integrals({first, last})) {
      logs.push_back(logs_of(integrals));
    }
  }
  return logs;
}

Integrals integrals_of(Vector logs, const Layout& layout) {
  const Index histories = size_of(layout.arrays.histories);
  const Index totals = size_of(layout.arrays.totals);
  for (Index i = histories; i < size_of(logs); ++i) logs[i] = std::exp(logs[i]);
  return {slice(logs, 0, histories), slice(logs, histories, totals),
          slice(logs, histories + totals, size_of(layout.arrays.regions))};
}

class Interpolated final : public infer::LogDensity {
 public:
  Interpolated(Likelihood exact, InterpolatedSums sums, const Backend& backend, Monitor& monitor)
      : exact_(std::move(exact)),
        term_(mesh_term(exact_)),
        monitor_(monitor),
        threads_(usable_threads(backend.threads)),
        inputs_(inputs_of(term_)),
        centre_(std::move(sums.centre)),
        interpolant_(size_of(inputs_), std::move(sums.coefficients), weights_of(term_)) {
    require(size_of(centre_) == exact_.dimension() && sums.root.rows() == size_of(inputs_) &&
                sums.root.columns() == size_of(inputs_),
            "the interpolant");
    inverse_root_ = invert_lower_triangular(sums.root);
  }

  Index dimension() const override { return exact_.dimension(); }

  std::vector<Evaluation> evaluate(const std::vector<Vector>& points, infer::Need need) override {
    if (need == infer::Need::kGradient) return exact_.evaluate(points, need);
    monitor_.poll();
    std::vector<Evaluation> results(points.size());
    parallel_for(size_of(points), threads_, 16,
                 [&](Index i) { results[i] = interpolated(points[i]); });
    std::vector<Vector> left;
    for (Index i = 0; i < size_of(points); ++i) {
      if (!results[i].possible()) left.push_back(points[i]);
    }
    std::vector<Evaluation> rest = exact_.evaluate(left, need);
    auto next = rest.begin();
    for (Evaluation& result : results) {
      if (!result.possible()) result = std::move(*next++);
    }
    return results;
  }

 private:
  // Impossible unless it is within the tolerance.
  Evaluation interpolated(const Vector& point) const {
    const Model& model = term_.model();
    const Vector predictors = linear_predictors(model, point);
    Vector offsets;
    for (const Index input : inputs_) offsets.push_back(point[input] - centre_[input]);
    const Vector terms = interpolant_.terms_at(multiply(inverse_root_, offsets));
    const double error = interpolant_.error(terms);
    if (!(error <= model.tolerance && all_finite(predictors))) return {};
    const Integrals integrals = integrals_of(interpolant_.values(terms), term_.layout());
    MeshValue value = term_.value_of(predictors, integrals);
    for (Index t = 0; t < size_of(integrals.seen); ++t) {
      const double count = std::abs(value.adjoints.seen[t] * integrals.seen[t]);
      if (!(error * count <= model.tolerance * usual_count(model))) return {};
    }
    return exact_.evaluation_of(std::move(value), infer::Need::kValue);
  }

  Likelihood exact_;
  const MeshTerm& term_;
  Monitor& monitor_;
  int threads_;
  std::vector<Index> inputs_;
  Vector centre_;
  infer::Interpolant interpolant_;
  Matrix inverse_root_;
};

}  // namespace

std::optional<InterpolatedSums> interpolate_sums(Likelihood& likelihood, const Vector& centre,
                                                 const Matrix& covariance, double tolerance,
                                                 Index uses, Monitor& monitor) {
  const Index size = likelihood.dimension();
  require(size_of(centre) == size && covariance.rows() == size && covariance.columns() == size,
          "the mode");
  if (!is_plain(likelihood.model()) || !(tolerance > 0)) return std::nullopt;
  MeshTerm& term = mesh_term(likelihood);
  const std::vector<Index> inputs = inputs_of(term);
  Matrix own(size_of(inputs), size_of(inputs));
  for (Index j = 0; j < own.columns(); ++j) {
    for (Index i = 0; i < own.rows(); ++i) own(i, j) = covariance(inputs[i], inputs[j]);
  }
  const std::optional<Matrix> root = inputs.empty() ? std::nullopt : cholesky(own);
  if (!root) return std::nullopt;
  const auto sums_at = [&](const std::vector<Vector>& points) {
    std::vector<Vector> predictors;
    for (const Vector& standard : points) {
      const Vector offsets = multiply(*root, standard);
      Vector point = centre;
      for (Index j = 0; j < size_of(inputs); ++j) point[inputs[j]] += offsets[j];
      predictors.push_back(linear_predictors(term.model(), point));
    }
    return exact_logs(term, predictors, monitor);
  };
  const std::optional<infer::Interpolant> found =
      infer::interpolate(sums_at, size_of(inputs), weights_of(term), tolerance, uses);
  if (!found) return std::nullopt;
  return InterpolatedSums{centre, *root, found->coefficients()};
}

std::unique_ptr<infer::LogDensity> make_interpolated(Likelihood likelihood, InterpolatedSums sums,
                                                     const Backend& backend, Monitor& monitor) {
  require(is_plain(likelihood.model()), "the interpolant");
  return std::make_unique<Interpolated>(std::move(likelihood), std::move(sums), backend, monitor);
}

}  // namespace gannet::scr
