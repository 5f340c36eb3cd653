// A level's factors can nearly mimic a covariate that varies little within its units, and steps on
// either alone creep along that ridge. So the factors gain the units' means of the covariates times
// a matrix C, and the niches lose C times the loadings. Only the variation within units then
// reaches the likelihood.
#include <algorithm>
#include <numeric>
#include <utility>

#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/hamiltonian.hpp"
#include "jsdm/steps.hpp"

namespace gannet::jsdm {
namespace {

constexpr Index kMostEntries = 64;  // of C, in one step

// One item, which is C, with a run over the covariates for each factor.
class ShiftDensity final : public NormalPriorDensity {
 public:
  // `chosen` are places among the level's near confounders.
  ShiftDensity(Chain& chain, Index level, const Matrix& scores, const std::vector<Index>& chosen)
      : chain_(chain),
        plan_(chain.community.levels[level]),
        means_(scores.rows(), size_of(chosen)),
        gaps_(chain.community.model.x.rows(), size_of(chosen)),
        loadings_(copy_columns(chain.state.coefficients, plan_.columns.begin, scores.columns())),
        step_{scores.columns(), to_floats(loadings_),
              Floats(chain.community.model.responses.blocks() * kBlockRows * scores.columns())} {
    const Model& model = chain.community.model;
    for (Index a = 0; a < size_of(chosen); ++a) {
      covariates_.push_back(plan_.near_confounders[chosen[a]]);
      std::copy_n(column_of(plan_.unit_means, chosen[a]), means_.rows(), column_of(means_, a));
      for (Index i = 0; i < gaps_.rows(); ++i)
        gaps_(i, a) = means_(model.levels[level].unit_of_row[i], a) - model.x(i, covariates_[a]);
    }
    Matrix precision(size(), size());
    Vector gradient(size());
    add_factor_priors(scores, precision, gradient);
    add_niche_priors(precision, gradient);
    add_item(std::move(precision), std::move(gradient), curvatures().data(), "a factor's location");
  }

  Index size() const { return means_.columns() * loadings_.columns(); }

  void take(const Matrix& steps, Matrix& scores) {
    ask(Query::kTakeStep, steps);
    const Model& model = chain_.community.model;
    for (Index i = 0; i < size(); ++i) {
      const Index a = i % means_.columns(), h = i / means_.columns();
      add_scaled(column_of(scores, h), steps(i, 0), column_of(means_, a), means_.rows());
      add_scaled(column_of(chain_.state.coefficients, covariates_[a]), -steps(i, 0),
                 column_of(loadings_, h), loadings_.rows());
      if (model.coupling_sd > 0)
        chain_.state.gamma(covariates_[a], model.coupling_of(plan_.columns.begin + h)) -=
            steps(i, 0);
    }
  }

 private:
  void add_factor_priors(const Matrix& scores, Matrix& precision, Vector& gradient) const {
    const Index count = means_.columns();
    for (Index h = 0; h < scores.columns(); ++h) {
      const auto prior = plan_.field->at(chain_.state.ranges[plan_.columns.begin + h]);
      const Vector own = prior->whiten(copy_column(scores, h));
      std::vector<Vector> white;
      for (Index a = 0; a < count; ++a) {
        white.push_back(prior->whiten(copy_column(means_, a)));
        gradient[h * count + a] = -dot(white[a], own);
        for (Index b = 0; b <= a; ++b) {
          precision(h * count + a, h * count + b) = precision(h * count + b, h * count + a) =
              dot(white[a], white[b]);
        }
      }
    }
  }

  // If the niches are coupled, A takes the step and their deviations stay.
  void add_niche_priors(Matrix& precision, Vector& gradient) const {
    const Community& community = chain_.community;
    const State& state = chain_.state;
    const Index count = means_.columns();
    if (const double sd = community.model.coupling_sd; sd > 0) {
      for (Index i = 0; i < size(); ++i) {
        precision(i, i) += 1 / (sd * sd);
        gradient[i] += state.gamma(covariates_[i % count],
                                   community.model.coupling_of(plan_.columns.begin + i / count)) /
                       (sd * sd);
      }
      return;
    }
    const Vector weights = community.tree_precisions(state.rho);
    Matrix rotated = community.rotate(loadings_);
    const Matrix squares = weighted_gram(rotated, weights);
    for (Index i = 0; i < rotated.rows() * rotated.columns(); ++i)
      rotated.data()[i] *= weights[i % rotated.rows()];
    const Matrix deviations =
        copy_columns(deviations_of(community, state), 0, state.v_inverse.rows());
    const Matrix pulls =
        multiply(state.v_inverse, cross_product(community.rotate(deviations), rotated));
    for (Index i = 0; i < size(); ++i) {
      gradient[i] += pulls(covariates_[i % count], i / count);
      for (Index l = 0; l < size(); ++l) {
        precision(l, i) += squares(l / count, i / count) *
                           state.v_inverse(covariates_[l % count], covariates_[i % count]);
      }
    }
  }

  // As if the rows' curvatures were multiples of one matrix.
  Vector curvatures() {
    const Index factors = loadings_.columns(), count = means_.columns();
    const Matrix by_row = ask(Query::kCurvature, Matrix(size(), 1));
    Vector traces(by_row.rows()), out;
    for (Index h = 0; h < factors; ++h)
      add_scaled(traces.data(), 1, column_of(by_row, h * (h + 3) / 2), by_row.rows());
    const Vector totals = multiply_transposed(by_row, Vector(by_row.rows(), 1.0));
    const double trace = std::accumulate(traces.begin(), traces.end(), 1e-30);
    const Matrix gram = weighted_gram(gaps_, traces);
    for (Index i = 0; i < size(); ++i) {
      for (Index l = 0; l <= i; ++l) {
        const Index h = i / count;
        out.push_back(totals[h * (h + 1) / 2 + l / count] / trace * gram(i % count, l % count));
      }
    }
    return out;
  }

  // Rows by outputs.
  Matrix ask(Query query, const Matrix& steps) {
    const Index factors = loadings_.columns();
    Matrix shifts(means_.columns(), factors);
    std::copy_n(steps.data(), size(), shifts.data());
    const Matrix by_row = multiply(gaps_, shifts);
    for (Index h = 0; h < factors; ++h) {
      for (Index i = 0; i < by_row.rows(); ++i)
        step_.steps[place_of(i, h, factors)] = static_cast<float>(by_row(i, h));
    }
    const Floats answers = chain_.cells.query_rows(query, step_);
    Matrix out(by_row.rows(), outputs_of(query, factors));
    for (Index h = 0; h < out.columns(); ++h) {
      for (Index i = 0; i < out.rows(); ++i) out(i, h) = answers[place_of(i, h, out.columns())];
    }
    return out;
  }

  Matrix data_gradient(const Matrix& steps) override {
    Matrix out(size(), 1);
    std::copy_n(cross_product(gaps_, ask(Query::kDerivative, steps)).data(), size(), out.data());
    return out;
  }

  Vector data_gain(const Matrix& steps) override {
    return multiply_transposed(ask(Query::kGain, steps), Vector(gaps_.rows(), 1.0));
  }

  Chain& chain_;
  const LevelPlan& plan_;
  std::vector<Index> covariates_;
  Matrix means_, gaps_;  // by unit, and by row what its unit's mean exceeds it by
  Matrix loadings_;
  RowStep step_;
};

}  // namespace

void step_shifts(Chain& chain, Index level, RandomStream& random) {
  const LevelPlan& plan = chain.community.levels[level];
  if (plan.near_confounders.empty()) return;
  std::vector<Index> chosen(plan.near_confounders.size());
  std::iota(chosen.begin(), chosen.end(), 0);
  while (size_of(chosen) > std::max<Index>(1, kMostEntries / plan.columns.size()))
    chosen.erase(chosen.begin() + random.below(size_of(chosen)));
  Matrix scores = scores_of(chain, level);
  ShiftDensity density(chain, level, scores, chosen);
  density.take(hamiltonian_steps(density, density.size(), 1, random), scores);
  set_scores(chain, level, std::move(scores));
}

}  // namespace gannet::jsdm
