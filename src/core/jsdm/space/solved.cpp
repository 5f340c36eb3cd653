// Independent units, the full Gaussian process and the predictive process.
#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "compute/dense.hpp"
#include "compute/interrupts.hpp"
#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/space/correlation.hpp"

namespace gannet::jsdm {

namespace {

// One whose conditional distribution can be solved for whole.
class SolvedCorrelation : public Correlation {
 public:
  using Correlation::Correlation;

  void overrelax(const FactorLikelihood& likelihood, Vector& x, RandomStream& random) const final {
    const auto& [rows, precision, linear, noise_share] = likelihood;
    FactorLikelihood split{rows, precision * implicit_share(noise_share), linear, 1};
    const Vector noise = noise_share > 0 ? normals(size_of(x), random) : Vector();
    for (Index u = 0; u < size_of(x); ++u) {
      split.linear[u] -= (precision - split.precision) * rows[u] * x[u];
      if (!noise.empty())
        split.linear[u] += std::sqrt(noise_share * precision * rows[u]) * noise[u];
    }
    x = solve(split, random);
  }

  Vector propose(const FactorLikelihood& likelihood, const Vector& /*carried*/,
                 RandomStream& random) const final {
    Vector x(likelihood.linear.size());
    overrelax({likelihood.rows, likelihood.precision, likelihood.linear, 1}, x, random);
    return x;
  }

 private:
  // (K^-1 + precision diag(rows))^-1 (linear + noise), where the noise has covariance K^-1.
  virtual Vector solve(const FactorLikelihood& likelihood, RandomStream& random) const = 0;
};

class Independent final : public SolvedCorrelation {
 public:
  explicit Independent(Index units) : SolvedCorrelation(Vecchia(units)) {}

  double log_determinant() const override { return 0; }
  Vector precision_times(const Vector& x) const override { return x; }
  Vector whiten(const Vector& x) const override { return x; }

  double log_weight(const FactorLikelihood& likelihood, const Vector& x) const override {
    double sum = 0;
    for (Index u = 0; u < size_of(x); ++u) {
      const double precision = 1 + likelihood.precision * likelihood.rows[u];
      sum += likelihood.linear[u] * likelihood.linear[u] / precision - std::log(precision);
    }
    return sum / 2;
  }

 private:
  Vector solve(const FactorLikelihood& likelihood, RandomStream& random) const override {
    Vector x = normals(size_of(likelihood.linear), random);
    for (Index u = 0; u < size_of(x); ++u) {
      x[u] = (x[u] + likelihood.linear[u]) / (1 + likelihood.precision * likelihood.rows[u]);
    }
    return x;
  }
};

// With D = diag(rows), the eigenvectors of D^1/2 K D^1/2 make both the prior and the likelihood
// diagonal.
class FullProcess final : public SolvedCorrelation {
 public:
  FullProcess(const Process& process, const Vector& rows, const SharedPattern& pattern,
              Ranges range)
      : SolvedCorrelation(Vecchia(0)), rows_(rows) {
    const Index units = size_of(rows);
    Matrix scaled(units, units);
    for (Index u = 0; u < units; ++u) {
      heed_interrupt();
      for (Index v = u; v < units; ++v) {
        scaled(u, v) = scaled(v, u) =
            std::sqrt(rows[u] * rows[v]) *
            process.correlation(process.units, v, process.units, u, range);
      }
      scaled(u, u) *= 1 + spatial::kJitter;
    }
    Spectrum spectrum = spectrum_of(std::move(scaled));
    if (!(spectrum.values[0] > 0)) {
      throw std::runtime_error(
          "The distances of a spatial level give no valid correlation. Merge units at one place, "
          "or give coordinates.");
    }
    set_sparse(vecchia_of(process, pattern, range));
    variances_ = std::move(spectrum.values);
    basis_ = std::move(spectrum.vectors);
    for (Index v = 0; v < units; ++v) {
      log_determinant_ += std::log(variances_[v] / rows[v]);
      for (Index u = 0; u < units; ++u) basis_(u, v) /= std::sqrt(rows[u]);
    }
  }

  double log_determinant() const override { return log_determinant_; }

  Vector whiten(const Vector& x) const override {
    Vector weighted = x;
    for (Index u = 0; u < size_of(x); ++u) weighted[u] *= rows_[u];
    Vector white = multiply_transposed(basis_, weighted);
    for (Index v = 0; v < size_of(x); ++v) white[v] /= std::sqrt(variances_[v]);
    return white;
  }

  Vector precision_times(const Vector& x) const override {
    Vector white = whiten(x), out(x.size());
    for (Index v = 0; v < size_of(x); ++v) white[v] /= std::sqrt(variances_[v]);
    add_product(out, 1, basis_, white);
    for (Index u = 0; u < size_of(x); ++u) out[u] *= rows_[u];
    return out;
  }

  double log_weight(const FactorLikelihood& likelihood, const Vector& /*x*/) const override {
    const Vector linear = multiply_transposed(basis_, likelihood.linear);
    double sum = 0;
    for (Index v = 0; v < size_of(linear); ++v) {
      const double shrinkage = 1 + likelihood.precision * variances_[v];
      sum += linear[v] * linear[v] * variances_[v] / shrinkage - std::log(shrinkage);
    }
    return sum / 2;
  }

 private:
  Vector solve(const FactorLikelihood& likelihood, RandomStream& random) const override {
    Vector weights = multiply_transposed(basis_, likelihood.linear);
    const Vector noise = normals(size_of(weights), random);
    for (Index v = 0; v < size_of(weights); ++v) {
      weights[v] = (weights[v] * variances_[v] + noise[v] * std::sqrt(variances_[v])) /
                   (1 + likelihood.precision * variances_[v]);
    }
    Vector x(weights.size());
    add_product(x, 1, basis_, weights);
    return x;
  }

  const Vector& rows_;
  Vector variances_;
  Matrix basis_;
  double log_determinant_ = 0;
};

// x = basis w + an independent part of variance `own`, where w is standard normal at the knots.
class PredictiveProcess final : public SolvedCorrelation {
 public:
  PredictiveProcess(const Process& process, const SharedPattern& pattern, Ranges range)
      : SolvedCorrelation(Vecchia(0)),
        basis_(process.units.size(), process.knots.size()),
        own_(process.units.size()) {
    const Index knots = process.knots.size();
    Matrix root(knots, knots);
    for (Index g = 0; g < knots; ++g) {
      for (Index h = g; h < knots; ++h)
        root(h, g) = process.correlation(process.knots, g, process.knots, h, range);
      root(g, g) += spatial::kJitter;
    }
    factorise_or_fail(root, "the knots of a predictive process");
    Vector row(knots), precisions(own_.size());
    for (Index u = 0; u < size_of(own_); ++u) {
      heed_interrupt();
      for (Index g = 0; g < knots; ++g)
        row[g] = process.correlation(process.units, u, process.knots, g, range);
      solve_lower(root, row);
      for (Index g = 0; g < knots; ++g) basis_(u, g) = row[g];
      own_[u] = std::max(1 - dot(row, row), spatial::kLeastOwnVariance);
      precisions[u] = 1 / own_[u];
      log_determinant_ += std::log(own_[u]);
    }
    given_units_ = knot_root(precisions);
    log_determinant_ += gannet::log_determinant(given_units_);
    const Matrix by_unit = transpose(basis_);
    set_sparse({pattern, [&](Index u, Index v) {
                  return dot(column_of(by_unit, u), column_of(by_unit, v), knots) *
                         (1 - spatial::kLeastOwnVariance);
                }});
  }

  double log_determinant() const override { return log_determinant_; }

  Vector whiten(const Vector& x) const override {
    Vector white = x;
    for (Index u = 0; u < size_of(x); ++u) white[u] /= own_[u];
    const Vector at_knots = solved(given_units_, multiply_transposed(basis_, white));
    white = x;
    add_product(white, -1, basis_, at_knots);
    for (Index u = 0; u < size_of(x); ++u) white[u] /= std::sqrt(own_[u]);
    white.insert(white.end(), at_knots.begin(), at_knots.end());
    return white;
  }

  Vector precision_times(const Vector& x) const override {
    Vector out = whiten(x);
    out.resize(x.size());
    for (Index u = 0; u < size_of(x); ++u) out[u] /= std::sqrt(own_[u]);
    return out;
  }

  double log_weight(const FactorLikelihood& likelihood, const Vector& /*x*/) const override {
    const Solution solution = solve_for(likelihood, likelihood.linear);
    double sum = dot(likelihood.linear, solution.x) - gannet::log_determinant(solution.root);
    for (Index u = 0; u < size_of(own_); ++u)
      sum -= std::log1p(likelihood.precision * likelihood.rows[u] * own_[u]);
    return sum / 2;
  }

 private:
  struct Solution {
    Matrix root;  // of the precision of w
    Vector x;
  };

  Matrix knot_root(const Vector& weights) const {
    Matrix root = weighted_gram(basis_, weights);
    for (Index g = 0; g < root.rows(); ++g) root(g, g) += 1;
    factorise_or_fail(root, "a predictive process");
    return root;
  }

  // By Woodbury's identity.
  Solution solve_for(const FactorLikelihood& likelihood, const Vector& linear) const {
    const Index units = size_of(own_);
    Vector kept(units), weights(units), x(units);
    for (Index u = 0; u < units; ++u) {
      kept[u] = 1 / (1 + likelihood.precision * likelihood.rows[u] * own_[u]);
      weights[u] = likelihood.precision * likelihood.rows[u] * kept[u];
      x[u] = kept[u] * linear[u];
    }
    Solution solution{knot_root(weights), Vector(units)};
    add_product(solution.x, 1, basis_, solved(solution.root, multiply_transposed(basis_, x)));
    for (Index u = 0; u < units; ++u) solution.x[u] = kept[u] * solution.x[u] + own_[u] * x[u];
    return solution;
  }

  // Conditioning by kriging: a draw from the prior, corrected for the likelihood.
  Vector solve(const FactorLikelihood& likelihood, RandomStream& random) const override {
    Vector x = normals(size_of(own_), random), linear = likelihood.linear;
    for (Index u = 0; u < size_of(x); ++u) x[u] *= std::sqrt(own_[u]);
    add_product(x, 1, basis_, normals(basis_.columns(), random));
    for (Index u = 0; u < size_of(x); ++u)
      linear[u] -= likelihood.precision * likelihood.rows[u] * x[u];
    return add_scaled(x, 1, solve_for(likelihood, linear).x);
  }

  Matrix basis_, given_units_;
  Vector own_;
  double log_determinant_ = 0;
};

SharedPattern pattern_for(const Process& process, Monitor& monitor) {
  return neighbour_pattern(process.units, std::min(kSparseNeighbours, process.units.size() - 1),
                           monitor);
}

}  // namespace

std::shared_ptr<const Correlation> no_correlation(Index units) {
  return std::make_shared<Independent>(units);
}

CorrelationMaker full_process(const Process& process, const Vector& rows, Monitor& monitor) {
  return [&process, &rows, pattern = pattern_for(process, monitor)](Ranges range) {
    return std::make_shared<FullProcess>(process, rows, pattern, range);
  };
}

CorrelationMaker predictive_process(const Process& process, Monitor& monitor) {
  return [&process, pattern = pattern_for(process, monitor)](Ranges range) {
    return std::make_shared<PredictiveProcess>(process, pattern, range);
  };
}

}  // namespace gannet::jsdm
