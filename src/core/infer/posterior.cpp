#include "infer/posterior.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/require.hpp"

namespace gannet::infer {
namespace {

double apply_link(Link link, double x) {
  if (link == Link::kIdentity) return x;
  if (link == Link::kLog) return std::log(std::max(x, 0.0));
  const double p = std::clamp(x, 0.0, 1.0);
  return std::log(p) - std::log1p(-p);
}

// The density of the coefficient, with the Jacobian of its link.
ValueAndDerivative on_link_scale(const Prior& prior, double coefficient) {
  if (prior.link == Link::kIdentity) return prior.distribution.log_density(coefficient);
  if (prior.link == Link::kLog) {
    const double x = std::exp(coefficient);
    const ValueAndDerivative natural = prior.distribution.log_density(x);
    return {natural.value + coefficient, natural.derivative * x + 1};
  }
  const double p = logistic(coefficient);
  const ValueAndDerivative natural = prior.distribution.log_density(p);
  return {natural.value - softplus(coefficient) - softplus(-coefficient),
          natural.derivative * p * (1 - p) + 1 - 2 * p};
}

double soft_clamp(double u, Interval bounds) {
  return std::clamp(u + softplus(bounds.low - u) - softplus(u - bounds.high), bounds.low,
                    bounds.high);
}

}  // namespace

Posterior::Posterior(LogDensity& likelihood, std::vector<Prior> priors)
    : likelihood_(likelihood), priors_(std::move(priors)) {
  require(dimension() >= likelihood_.dimension(), "number of priors");
  for (const Prior& prior : priors_) {
    const Interval support = prior.distribution.support();
    bounds_.push_back({apply_link(prior.link, support.low), apply_link(prior.link, support.high)});
    require(bounds_.back().low < bounds_.back().high && prior.spread < dimension(), "a prior");
  }
}

Evaluation Posterior::combine(const Vector& point, Vector coefficients,
                              const Evaluation& likelihood, Need need) const {
  if (!likelihood.possible()) return {};
  Evaluation out{0, Vector(dimension()), {}};
  for (Index i = 0; i < dimension(); ++i) {
    const Index spread = priors_[i].spread;
    if (spread < 0) {
      const ValueAndDerivative term = on_link_scale(priors_[i], coefficients[i]);
      out.value += term.value;
      out.gradient[i] += term.derivative;
    } else {
      const double inverse_sd = std::exp(-coefficients[spread]);
      const double z = coefficients[i] * inverse_sd;
      out.value -= 0.5 * z * z + coefficients[spread];
      out.gradient[i] -= z * inverse_sd;
      out.gradient[spread] += z * z - 1;
    }
  }
  out.value += likelihood.value;
  for (Index i = 0; i < size_of(likelihood.gradient); ++i)
    out.gradient[i] += likelihood.gradient[i];
  for (Index i = 0; i < dimension(); ++i) {
    const double under = bounds_[i].low - point[i];
    const double over = point[i] - bounds_[i].high;
    const double log_jacobian =
        std::log(-std::expm1(bounds_[i].low - bounds_[i].high)) - softplus(under) - softplus(over);
    out.value += log_jacobian;
    out.gradient[i] = out.gradient[i] * std::exp(log_jacobian) + logistic(under) - logistic(over);
  }
  if (!out.possible() || !all_finite(out.gradient)) return {};
  if (need == Need::kValue) out.gradient.clear();
  out.derived = std::move(coefficients);
  out.derived.insert(out.derived.end(), likelihood.derived.begin(), likelihood.derived.end());
  return out;
}

std::vector<Evaluation> Posterior::evaluate(const std::vector<Vector>& points, Need need) {
  std::vector<Vector> coefficients = points;
  std::vector<Vector> model_points;
  for (Vector& values : coefficients) {
    std::transform(values.begin(), values.end(), bounds_.begin(), values.begin(), soft_clamp);
    model_points.emplace_back(values.begin(), values.begin() + likelihood_.dimension());
  }
  std::vector<Evaluation> results = likelihood_.evaluate(model_points, need);
  for (Index i = 0; i < size_of(points); ++i) {
    results[i] = combine(points[i], std::move(coefficients[i]), results[i], need);
  }
  return results;
}

}  // namespace gannet::infer
