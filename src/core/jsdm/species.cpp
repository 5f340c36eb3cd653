// Each species' coefficients given Z and the factors, and the shrinkage of the loadings.
#include <algorithm>
#include <cmath>

#include "compute/threads.hpp"
#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/steps.hpp"

namespace gannet::jsdm {
namespace {

constexpr Index kAnnealingSweeps = kSettlingSweeps * 4 / 5;

bool shrinkage_is_held(const Chain& chain) { return chain.state.sweeps < kAnnealingSweeps; }

// At first all loadings have one prior, whose precision is a falling share of the number of rows.
// Factors then form from the broadest patterns, and seldom stick in a minor mode where one serves
// only a few species.
void anneal_shrinkage(Chain& chain) {
  const double share =
      0.05 * std::pow(0.1, static_cast<double>(chain.state.sweeps) / kAnnealingSweeps);
  const auto rows = static_cast<double>(chain.community.model.responses.rows());
  for (const LevelPlan& plan : chain.community.levels) {
    chain.state.delta[plan.columns.begin] = std::max(1.0, share * rows);
  }
}

// Given the other species, the niche has precision weight V^-1, and its log density has gradient
// -V^-1 deviation.
struct NichePrior {
  double weight;
  Vector deviation;
};

class SpeciesUpdate {
 public:
  SpeciesUpdate(Chain& chain, Sums& sums)
      : chain_(chain),
        state_(chain.state),
        sums_(sums),
        covariates_(state_.v_inverse.rows()),
        predictors_(sums.gram.rows()),
        taus_(taus_of(chain.community, state_)),
        v_root_(state_.v_inverse) {
    factorise_or_fail(v_root_, "the niches");
  }

  void run(Index j, const NichePrior& niche) const {
    RandomStream random = chain_.stream(Purpose::kSpecies, j);
    Vector theta(predictors_);
    for (Index c = 0; c < predictors_; ++c) theta[c] = state_.coefficients(j, c);
    if (!shrinkage_is_held(chain_)) draw_psi(j, theta, random);
    const Matrix prior = prior_precision(j, niche.weight);
    // The log prior is linear' theta - theta' prior theta / 2.
    Vector linear(predictors_);
    for (Index a = 0; a < covariates_; ++a) {
      add_scaled(linear.data(), niche.weight * theta[a] - niche.deviation[a],
                 column_of(state_.v_inverse, a), covariates_);
    }
    overrelax(j, prior, niche.weight, linear, theta, random);
    const SpeciesSummary& summary = chain_.community.model.responses.summary(j);
    if (properties_of(summary.family).is_scale_free && !summary.has_offset)
      rescale(j, prior, linear, theta, random);
    for (Index c = 0; c < predictors_; ++c) state_.coefficients(j, c) = theta[c];
  }

 private:
  // Gibbs, for the local precisions of the loadings.
  void draw_psi(Index j, const Vector& theta, RandomStream& random) const {
    for (Index r = 0; r < size_of(chain_.community.levels); ++r) {
      const Range columns = chain_.community.levels[r].columns;
      const double nu = chain_.community.model.levels[r].nu;
      for (Index c = columns.begin; c < columns.end; ++c) {
        state_.psi(j, c) = 2 * random.gamma((nu + 1) / 2) / (nu + taus_[c] * theta[c] * theta[c]);
      }
    }
  }

  Matrix prior_precision(Index j, double weight) const {
    Matrix prior(predictors_, predictors_);
    for (Index a = 0; a < covariates_; ++a)
      add_scaled(column_of(prior, a), weight, column_of(state_.v_inverse, a), covariates_);
    for (Index c = covariates_; c < predictors_; ++c) prior(c, c) = state_.psi(j, c) * taus_[c];
    return prior;
  }

  Matrix with_data(Matrix prior, double share) const {
    add_scaled(prior.data(), share, sums_.gram.data(), predictors_ * predictors_);
    factorise_or_fail(prior, "a species' coefficients");
    return prior;
  }

  // Over-relaxed Gibbs, for the niche and loadings as one block.
  void overrelax(Index j, const Matrix& prior, double weight, const Vector& linear, Vector& theta,
                 RandomStream& random) const {
    const double precision = 1 / state_.variances[j];
    const double noise_share = state_.sweeps < 25 ? 1 : chain_.community.species[j].noise_share;
    Vector push = normals(predictors_, random);
    if (noise_share > 0) {
      multiply_lower(with_data(prior, noise_share * precision), push);
    } else {
      multiply_lower(v_root_, push);
      for (Index c = 0; c < predictors_; ++c)
        push[c] *= std::sqrt(c < covariates_ ? weight : prior(c, c));
    }
    // M (theta + step) = linear + noise + precision W'z - (P - M) theta
    const double share = implicit_share(noise_share);
    for (Index c = 0; c < predictors_; ++c) push[c] += linear[c] + precision * sums_.cross(c, j);
    add_product(push, (share - 1) * precision, sums_.gram, theta);
    theta = solved(with_data(prior, share * precision), push);
  }

  // Parameter-expanded data augmentation (Liu and Wu 1999): z and theta are multiplied by a c of
  // density c^power exp(b c - a c^2 / 2). It is proposed from the normal that fits that at its
  // mode.
  void rescale(Index j, const Matrix& prior, const Vector& linear, Vector& theta,
               RandomStream& random) const {
    double* cross = column_of(sums_.cross, j);
    double a = sums_.squares[j];
    for (Index c = 0; c < predictors_; ++c) {
      a += theta[c] * (dot(column_of(sums_.gram, c), theta.data(), predictors_) +
                       dot(column_of(prior, c), theta.data(), predictors_) - 2 * cross[c]);
    }
    const double b = dot(linear, theta);
    const auto power =
        static_cast<double>(chain_.community.model.responses.rows() + predictors_ - 1);
    const double mode = (b + std::sqrt(b * b + 4 * a * power)) / (2 * a);
    const double curvature = a + power / (mode * mode);
    const auto log_weight = [&](double c) {
      return power * std::log(c) + b * c - a * c * c / 2 + curvature * (c - mode) * (c - mode) / 2;
    };
    const double scale = mode + random.normal() / std::sqrt(curvature);
    if (!(scale > 0) || !accepts(log_weight(scale) - log_weight(1), random)) return;
    for (Index c = 0; c < predictors_; ++c) {
      theta[c] *= scale;
      cross[c] *= scale;
    }
    sums_.squares[j] *= scale * scale;
    state_.pending[j].value *= scale;
  }

  const Chain& chain_;
  State& state_;
  Sums& sums_;
  Index covariates_, predictors_;
  Vector taus_;
  Matrix v_root_;
};

// One species at a time. In the tree's eigenvectors each costs species times covariates.
void update_related_species(Chain& chain, const SpeciesUpdate& update, const Matrix& deviations) {
  const Index species = deviations.rows(), covariates = deviations.columns();
  Vector precisions = chain.community.tree_variances(chain.state.rho), weighted(species),
         before(covariates);
  for (double& value : precisions) value = 1 / value;
  Matrix rotated = chain.community.rotate(deviations);
  NichePrior prior{0, Vector(covariates)};
  for (Index j = 0; j < species; ++j) {
    const double* row = column_of(chain.community.tree_rows, j);
    for (Index l = 0; l < species; ++l) weighted[l] = row[l] * precisions[l];
    prior.weight = dot(weighted.data(), row, species);
    for (Index a = 0; a < covariates; ++a) {
      prior.deviation[a] = dot(weighted.data(), column_of(rotated, a), species);
      before[a] = chain.state.coefficients(j, a);
    }
    update.run(j, prior);
    for (Index a = 0; a < covariates; ++a) {
      add_scaled(column_of(rotated, a), chain.state.coefficients(j, a) - before[a], row, species);
    }
  }
}

}  // namespace

void update_species(Chain& chain, Sums& sums) {
  const Model& model = chain.community.model;
  const SpeciesUpdate update(chain, sums);
  const Matrix deviations =
      copy_columns(deviations_of(chain.community, chain.state), 0, model.covariates());
  if (!model.tree.is_absent()) return update_related_species(chain, update, deviations);
  parallel_for(model.species(), chain.threads, 16, [&](Index j) {
    NichePrior prior{1, Vector(model.covariates())};
    for (Index a = 0; a < model.covariates(); ++a) prior.deviation[a] = deviations(j, a);
    update.run(j, prior);
  });
}

// Gibbs (Bhattacharya and Dunson 2011).
void update_shrinkage(Chain& chain) {
  if (shrinkage_is_held(chain)) return anneal_shrinkage(chain);
  State& state = chain.state;
  RandomStream random = chain.stream(Purpose::kCommunity, kShrinkageStream);
  const Index species = state.psi.rows();
  Vector squares(state.delta.size());
  for (Index c = state.gamma.rows(); c < size_of(squares); ++c) {
    for (Index j = 0; j < species; ++j)
      squares[c] += state.psi(j, c) * state.coefficients(j, c) * state.coefficients(j, c);
  }
  for (Index r = 0; r < size_of(chain.community.levels); ++r) {
    const Range columns = chain.community.levels[r].columns;
    const Level& level = chain.community.model.levels[r];
    for (Index c = columns.begin; c < columns.end; ++c) {
      GammaPrior given = c == columns.begin ? level.first_delta : level.later_delta;
      given.shape += static_cast<double>(species * (columns.end - c)) / 2;
      double others = 1;  // tau without this delta
      for (Index l = columns.begin; l < columns.end; ++l) {
        if (l != c) others *= state.delta[l];
        if (l >= c) given.rate += others * squares[l] / 2;
      }
      state.delta[c] = random.gamma(given.shape) / given.rate;
    }
  }
}

}  // namespace gannet::jsdm
