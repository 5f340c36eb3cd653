// Hamiltonian steps for the factors of a level. Unstructured units are independent items. A
// spatial factor is one item.
#include <cmath>
#include <utility>

#include "jsdm/factor_scale.hpp"
#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/hamiltonian.hpp"
#include "jsdm/steps.hpp"

namespace gannet::jsdm {
namespace {

// The cells' answers about some factors of a level, summed by unit. Matrices have a column for each
// unit.
class UnitQueries {
 public:
  UnitQueries(Chain& chain, Index level, Range columns)
      : cells_(chain.cells),
        units_(chain.community.model.levels[level].unit_of_row),
        count_(size_of(chain.community.levels[level].rows)),
        step_{columns.size(),
              to_floats(copy_columns(chain.state.coefficients, columns.begin, columns.size())),
              Floats(chain.community.model.responses.blocks() * kBlockRows * columns.size())} {}

  // `steps` has a run of the factors for each unit.
  Matrix ask(Query query, const double* steps = nullptr) {
    const Index factors = step_.factors;
    for (Index i = 0; i < size_of(units_) && steps != nullptr; ++i) {
      for (Index h = 0; h < factors; ++h)
        step_.steps[place_of(i, h, factors)] = static_cast<float>(steps[units_[i] * factors + h]);
    }
    const Floats by_row = cells_.query_rows(query, step_);
    Matrix out(outputs_of(query, factors), count_);
    for (Index i = 0; i < size_of(units_); ++i) {
      const Index first = place_of(i, 0, out.rows());
      for (Index h = 0; h < out.rows(); ++h) out(h, units_[i]) += by_row[first + h * kBlockRows];
    }
    return out;
  }

 private:
  Cells& cells_;
  const std::vector<Index>& units_;
  Index count_;
  RowStep step_;
};

class IndependentUnits final : public StepDensity {
 public:
  IndependentUnits(UnitQueries& queries, const Matrix& scores)
      : queries_(queries), scores_(scores) {
    const Matrix curvatures = queries.ask(Query::kCurvature),
                 prior = Matrix::identity(scores.columns());
    for (Index u = 0; u < scores.rows(); ++u)
      roots_.push_back(root_with(prior, column_of(curvatures, u), "the factors"));
  }

  Matrix gradient(const Matrix& steps) override {
    Matrix out = queries_.ask(Query::kDerivative, steps.data());
    for (Index u = 0; u < steps.columns(); ++u) {
      for (Index h = 0; h < steps.rows(); ++h) out(h, u) -= scores_(u, h) + steps(h, u);
    }
    return out;
  }

  Vector gain(const Matrix& steps) override {
    const Matrix data = queries_.ask(Query::kGain, steps.data());
    Vector out(data.data(), data.data() + steps.columns());
    for (Index u = 0; u < steps.columns(); ++u) {
      for (Index h = 0; h < steps.rows(); ++h)
        out[u] -= steps(h, u) * (scores_(u, h) + steps(h, u) / 2);
    }
    return out;
  }

  void colour(Index item, Vector& x) const override { solve_transposed(roots_[item], x); }
  void colour_transposed(Index item, Vector& x) const override { solve_lower(roots_[item], x); }

 private:
  UnitQueries& queries_;
  const Matrix& scores_;
  std::vector<Matrix> roots_;
};

class SpatialFactor final : public StepDensity {
 public:
  SpatialFactor(Chain& chain, Index level, Index column, Vector values)
      : queries_(chain, level, {column, column + 1}),
        scale_(chain, level, column, chain.state.sweeps >= kAnnealingSweeps),
        field_(*chain.community.levels[level].field),
        range_(chain.state.ranges[column]),
        x_(std::move(values)),
        data_(flat(queries_.ask(Query::kCurvature))),
        prior_(field_.at(range_)),
        posterior_(prior_->sparse().with_data(data_)) {}

  Matrix gradient(const Matrix& steps) override {
    Matrix out(size_of(x_), 1);
    const Vector total = add_scaled(flat(queries_.ask(Query::kDerivative, steps.data())), -1,
                                    prior_->precision_times(add_scaled(x_, 1, flat(steps))));
    std::copy(total.begin(), total.end(), out.data());
    return out;
  }

  Vector gain(const Matrix& steps) override { return {gain_under(*prior_, 1, flat(steps))}; }
  void colour(Index /*item*/, Vector& x) const override { x = posterior_.unwhiten(std::move(x)); }
  void colour_transposed(Index /*item*/, Vector& x) const override {
    x = posterior_.unwhiten_transposed(std::move(x));
  }

  const Vector& updated(RandomStream& random) {
    take(flat(hamiltonian_steps(*this, size_of(x_), 1, random)));
    update_range(random);
    return x_;
  }

 private:
  static Vector flat(const Matrix& a) { return {a.data(), a.data() + a.rows() * a.columns()}; }

  // Without the priors' determinants.
  double gain_under(const Correlation& prior, double sd, const Vector& step) {
    const Vector before = prior_->whiten(x_), after = prior.whiten(add_scaled(x_, 1, step));
    double sum = (dot(before, before) - dot(after, after) / (sd * sd)) / 2;
    for (const double own : flat(queries_.ask(Query::kGain, step.data()))) sum += own;
    return sum;
  }

  void take(const Vector& step) {
    if (largest_magnitude(step) == 0) return;
    queries_.ask(Query::kTakeStep, step.data());
    x_ = add_scaled(std::move(x_), 1, step);
  }

  // Surrogate data are drawn round x, as precise as the real ones. Given them, x keeps its
  // standardised place as the range and the SD change.
  void update_range(RandomStream& random) {
    const FactorScale::Proposal proposal = scale_.propose(random);
    if (!std::isfinite(proposal.log_ratio)) return;
    const auto prior = field_.at(proposal.range);
    const double sd = std::exp(-proposal.t / 2);
    const Vecchia posterior = prior->sparse().with_data(data_, sd);
    Vector noise = normals(size_of(x_), random), linear(x_.size());
    for (Index u = 0; u < size_of(x_); ++u) {
      noise[u] *= std::sqrt(data_[u]);
      linear[u] = data_[u] * x_[u] + noise[u];
    }
    const Vector place =
        add_scaled(posterior_.whiten(x_), -1, posterior_.unwhiten_transposed(linear));
    const Vector step = add_scaled(
        posterior.unwhiten(add_scaled(place, 1, posterior.unwhiten_transposed(linear))), -1, x_);
    double log_ratio =
        proposal.log_ratio + gain_under(*prior, sd, step) +
        (static_cast<double>(size_of(x_)) * proposal.t + prior_->log_determinant() -
         prior->log_determinant() + posterior.log_determinant() - posterior_.log_determinant()) /
            2;
    for (Index u = 0; u < size_of(x_); ++u)
      log_ratio += step[u] * (noise[u] - data_[u] * step[u] / 2);
    if (!std::isfinite(log_ratio) || !accepts(log_ratio, random)) return;
    range_ = proposal.range;
    take(step);
    scale_.apply(proposal.t);
    for (double& value : x_) value /= sd;
  }

  UnitQueries queries_;
  FactorScale scale_;
  const Field& field_;
  Index& range_;
  Vector x_, data_;  // the factor, and the typical precision of each unit's data
  std::shared_ptr<const Correlation> prior_;
  Vecchia posterior_;
};

}  // namespace

void step_factors(Chain& chain, Index level, RandomStream& random) {
  const Range columns = chain.community.levels[level].columns;
  Matrix scores = scores_of(chain, level);
  if (chain.community.model.levels[level].process.method == Method::kNone) {
    UnitQueries queries(chain, level, columns);
    IndependentUnits density(queries, scores);
    const Matrix steps = hamiltonian_steps(density, columns.size(), scores.rows(), random);
    queries.ask(Query::kTakeStep, steps.data());
    add_scaled(scores.data(), 1, transpose(steps).data(), scores.rows() * scores.columns());
  } else {
    for (Index h = 0; h < columns.size(); ++h) {
      SpatialFactor factor(chain, level, columns.begin + h, copy_column(scores, h));
      std::copy_n(factor.updated(random).data(), scores.rows(), column_of(scores, h));
    }
  }
  set_scores(chain, level, std::move(scores));
}

}  // namespace gannet::jsdm
