// Independent units, the full Gaussian process and the predictive process.
#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "compute/dense.hpp"
#include "compute/interrupts.hpp"
#include "jsdm/relaxation.hpp"
#include "jsdm/space/correlation.hpp"

namespace gannet::jsdm {

void SolvedCorrelation::relax(const Evidence& evidence, Vector& x, RandomStream& random) const {
  Evidence split{evidence.rows, evidence.precision * implicit_share(evidence.friction),
                 evidence.linear, 1};
  const Vector noise = evidence.friction > 0 ? normals(size_of(x), random) : Vector();
  for (Index u = 0; u < size_of(x); ++u) {
    split.linear[u] -= (evidence.precision - split.precision) * evidence.rows[u] * x[u];
    if (noise.empty()) continue;
    split.linear[u] +=
        std::sqrt(evidence.friction * evidence.precision * evidence.rows[u]) * noise[u];
  }
  x = solve(split, random);
}

Vector SolvedCorrelation::propose(const Evidence& evidence, const Vector& /*carried*/,
                                  RandomStream& random) const {
  Vector x(evidence.linear.size());
  relax({evidence.rows, evidence.precision, evidence.linear, 1}, x, random);
  return x;
}

namespace {

class Independent final : public SolvedCorrelation {
 public:
  double log_determinant() const override { return 0; }
  Vector whiten(const Vector& x) const override { return x; }

  double log_weight(const Evidence& evidence, const Vector& x) const override {
    double sum = 0;
    for (Index u = 0; u < size_of(x); ++u) {
      const double precision = 1 + evidence.precision * evidence.rows[u];
      sum += evidence.linear[u] * evidence.linear[u] / precision - std::log(precision);
    }
    return sum / 2;
  }

 private:
  Vector solve(const Evidence& evidence, RandomStream& random) const override {
    Vector x = normals(size_of(evidence.linear), random);
    for (Index u = 0; u < size_of(x); ++u) {
      x[u] = (x[u] + evidence.linear[u]) / (1 + evidence.precision * evidence.rows[u]);
    }
    return x;
  }
};

// With D = diag(rows), the eigenvectors of D^1/2 K D^1/2 make both the prior and the likelihood
// diagonal.
class FullProcess final : public SolvedCorrelation {
 public:
  FullProcess(const Space& space, const Vector& rows, double range) : rows_(rows) {
    const Index units = size_of(rows);
    Matrix scaled(units, units);
    for (Index u = 0; u < units; ++u) {
      heed_interrupt();
      for (Index v = u; v < units; ++v) {
        scaled(u, v) = scaled(v, u) =
            std::sqrt(rows[u] * rows[v]) * std::exp(-distance(space, v, u) / range);
      }
      scaled(u, u) *= 1 + kJitter;
    }
    Spectrum spectrum = spectrum_of(std::move(scaled));
    if (!(spectrum.values[0] > 0)) {
      throw std::runtime_error(
          "The distances of a spatial level give no valid correlation. Merge units at one place, "
          "or give coordinates.");
    }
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

  double log_weight(const Evidence& evidence, const Vector& /*x*/) const override {
    const Vector linear = multiply_transposed(basis_, evidence.linear);
    double sum = 0;
    for (Index v = 0; v < size_of(linear); ++v) {
      const double shrinkage = 1 + evidence.precision * variances_[v];
      sum += linear[v] * linear[v] * variances_[v] / shrinkage - std::log(shrinkage);
    }
    return sum / 2;
  }

 private:
  Vector solve(const Evidence& evidence, RandomStream& random) const override {
    Vector weights = multiply_transposed(basis_, evidence.linear);
    const Vector noise = normals(size_of(weights), random);
    for (Index v = 0; v < size_of(weights); ++v) {
      weights[v] = (weights[v] * variances_[v] + noise[v] * std::sqrt(variances_[v])) /
                   (1 + evidence.precision * variances_[v]);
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
  PredictiveProcess(const Space& space, double range)
      : basis_(space.coordinates.rows(), space.knots.rows()), own_(space.coordinates.rows()) {
    const Index knots = space.knots.rows();
    Matrix root(knots, knots);
    for (Index g = 0; g < knots; ++g) {
      for (Index h = g; h < knots; ++h)
        root(h, g) = std::exp(-distance(space, space.knots, g, space.knots, h) / range);
      root(g, g) += kJitter;
    }
    factorise_or_fail(root, "the knots of a predictive process");
    Vector row(knots), precisions(own_.size());
    for (Index u = 0; u < size_of(own_); ++u) {
      heed_interrupt();
      for (Index g = 0; g < knots; ++g)
        row[g] = std::exp(-distance(space, space.coordinates, u, space.knots, g) / range);
      solve_lower(root, row);
      for (Index g = 0; g < knots; ++g) basis_(u, g) = row[g];
      own_[u] = std::max(1 - dot(row, row), kLeastOwnVariance);
      precisions[u] = 1 / own_[u];
      log_determinant_ += std::log(own_[u]);
    }
    given_units_ = knot_root(precisions);
    log_determinant_ += gannet::log_determinant(given_units_);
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

  double log_weight(const Evidence& evidence, const Vector& /*x*/) const override {
    const Solution solution = solve_for(evidence, evidence.linear);
    double sum = dot(evidence.linear, solution.x) - gannet::log_determinant(solution.root);
    for (Index u = 0; u < size_of(own_); ++u)
      sum -= std::log1p(evidence.precision * evidence.rows[u] * own_[u]);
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
  Solution solve_for(const Evidence& evidence, const Vector& linear) const {
    const Index units = size_of(own_);
    Vector kept(units), weights(units), x(units);
    for (Index u = 0; u < units; ++u) {
      kept[u] = 1 / (1 + evidence.precision * evidence.rows[u] * own_[u]);
      weights[u] = evidence.precision * evidence.rows[u] * kept[u];
      x[u] = kept[u] * linear[u];
    }
    Solution solution{knot_root(weights), Vector(units)};
    add_product(solution.x, 1, basis_, solved(solution.root, multiply_transposed(basis_, x)));
    for (Index u = 0; u < units; ++u) solution.x[u] = kept[u] * solution.x[u] + own_[u] * x[u];
    return solution;
  }

  // A prior draw, corrected for the evidence.
  Vector solve(const Evidence& evidence, RandomStream& random) const override {
    Vector x = normals(size_of(own_), random), linear = evidence.linear;
    for (Index u = 0; u < size_of(x); ++u) x[u] *= std::sqrt(own_[u]);
    add_product(x, 1, basis_, normals(basis_.columns(), random));
    for (Index u = 0; u < size_of(x); ++u)
      linear[u] -= evidence.precision * evidence.rows[u] * x[u];
    return add_scaled(x, 1, solve_for(evidence, linear).x);
  }

  Matrix basis_, given_units_;
  Vector own_;
  double log_determinant_ = 0;
};

template <typename Make>
class MakerFrom final : public CorrelationMaker {
 public:
  explicit MakerFrom(Make make) : make_(make) {}
  std::shared_ptr<const Correlation> make(double range) const override { return make_(range); }

 private:
  Make make_;
};

template <typename Make>
std::unique_ptr<CorrelationMaker> maker_from(Make make) {
  return std::make_unique<MakerFrom<Make>>(make);
}

}  // namespace

std::shared_ptr<const Correlation> no_correlation() { return std::make_shared<Independent>(); }

std::unique_ptr<CorrelationMaker> full_process(const Space& space, const Vector& rows) {
  return maker_from(
      [&](double range) { return std::make_shared<FullProcess>(space, rows, range); });
}

std::unique_ptr<CorrelationMaker> predictive_process(const Space& space) {
  return maker_from(
      [&](double range) { return std::make_shared<PredictiveProcess>(space, range); });
}

}  // namespace gannet::jsdm
