// Each species' coefficients given Z and the factors.
#include <cmath>
#include <utility>

#include "compute/threads.hpp"
#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/masks.hpp"
#include "jsdm/species_priors.hpp"
#include "jsdm/steps.hpp"

namespace gannet::jsdm {
namespace {

constexpr Index kLeastSpeciesForDevice = 32;  // fewer would not fill a warp

// Hamiltonian steps do most for counts, but can stall far from the posterior, where Gibbs steps do
// not.
bool has_count_steps(const Chain& chain) {
  return chain.is_settling() || chain.state.sweeps % 4 == 0;
}

class SpeciesUpdate {
 public:
  SpeciesUpdate(Chain& chain, Sums& sums)
      : chain_(chain),
        state_(chain.state),
        sums_(sums),
        predictors_(sums.gram.rows()),
        priors_(chain) {}

  void run(Index j) {
    if (!is_drawn(j)) return;
    RandomStream random = chain_.stream(Purpose::kSpecies, j);
    const Vector before = whole_coefficients(state_, j);
    // The log prior is linear' theta - theta' prior theta / 2.
    const Matrix prior = priors_.precision(j);
    Vector theta = before, linear = priors_.gradient(j);
    add_product(linear, 1, prior, theta);
    const bool has_masks = chain_.community.has_masks();
    const Sums masked = has_masks ? masked_sums(j) : Sums{};
    const Data data{has_masks ? masked.gram : sums_.gram,
                    has_masks ? masked.cross.data() : column_of(sums_.cross, j)};
    overrelax(j, data, prior, linear, theta, random);
    if (is_rescaled(j)) rescale(j, data, prior, linear, theta, random);
    set_whole_coefficients(chain_, j, theta);
    priors_.moved(j, add_scaled(std::move(theta), -1, before).data());
  }

  // The same steps for all species at once, from the same random numbers.
  void run_all(SpeciesSolver& solver) {
    const Index species = state_.coefficients.rows();
    SpeciesBatch batch(species, predictors_);
    batch.set(kGram, sums_.gram);
    batch.power = scale_power();
    priors_.describe(batch);
    parallel_for(species, chain_.threads, 64, [&](Index j) { describe(j, batch); });
    const Matrix found = solver.solve(batch);
    for (Index j = 0; j < species; ++j) {
      const double scale = found(j, predictors_);
      if (scale == 0) {
        run(j);  // which says what is wrong with a matrix
        continue;
      }
      for (Index c = 0; c < predictors_; ++c) state_.coefficients(j, c) = scale * found(j, c);
      scale_latent(j, scale);
    }
  }

 private:
  struct Data {
    const Matrix& gram;
    const double* cross;
  };

  // Those of one species' whole coefficients, with any held loading's term taken from Z.
  Sums masked_sums(Index j) const {
    const Vector mask = mask_of(chain_, j);
    Sums out{
        masked_precision(chain_.community, sums_.gram, mask), copy_columns(sums_.cross, j, 1), {}};
    for (const Index c : chain_.community.common_columns)
      add_scaled(out.cross.data(), -state_.coefficients(j, c), column_of(sums_.gram, c),
                 predictors_);
    for (Index c = 0; c < predictors_; ++c) out.cross(c, 0) *= mask[c];
    return out;
  }

  bool is_drawn(Index j) const {
    const bool is_count = chain_.community.model.responses.family(j).stepping == Stepping::kCarries;
    return !is_count || (state_.variances[j] != 0 && has_count_steps(chain_));
  }

  bool is_rescaled(Index j) const {
    const SpeciesSummary& summary = chain_.community.model.responses.summary(j);
    return properties_of(summary.family).is_scale_free && !summary.has_offset &&
           chain_.community.common_columns.empty();
  }

  double noise_share_of(Index j) const {
    return state_.sweeps < 25 ? 1 : chain_.community.species[j].noise_share;
  }

  double scale_power() const {
    return static_cast<double>(chain_.community.model.responses.rows() + predictors_ - 1);
  }

  void describe(Index j, SpeciesBatch& batch) const {
    if (!is_drawn(j)) return;
    RandomStream random = chain_.stream(Purpose::kSpecies, j);
    const Vector noise = normals(predictors_, random);
    for (Index c = 0; c < predictors_; ++c) {
      batch.at(kTheta, j, c) = state_.coefficients(j, c);
      batch.at(kCross, j, c) = sums_.cross(c, j);
      batch.at(kNormals, j, c) = noise[c];
    }
    const double noise_share = noise_share_of(j), normal = random.normal();
    batch.tasks[j] = {true,
                      is_rescaled(j),
                      1 / state_.variances[j],
                      noise_share,
                      implicit_share(noise_share),
                      sums_.squares[j],
                      normal,
                      std::log(random.uniform())};
  }

  Matrix with_data(Matrix prior, const Data& data, double share) const {
    add_scaled(prior.data(), share, data.gram.data(), predictors_ * predictors_);
    factorise_or_fail(prior, "a species' coefficients");
    return prior;
  }

  // Over-relaxed Gibbs, for the niche and loadings as one block.
  void overrelax(Index j, const Data& data, const Matrix& prior, const Vector& linear,
                 Vector& theta, RandomStream& random) const {
    const double precision = 1 / state_.variances[j];
    const double noise_share = noise_share_of(j);
    Vector push = normals(predictors_, random);
    if (noise_share > 0) {
      multiply_lower(with_data(prior, data, noise_share * precision), push);
    } else {
      priors_.colour(j, push);
    }
    // M (theta + step) = linear + noise + precision W'z - (P - M) theta
    const double share = implicit_share(noise_share);
    for (Index c = 0; c < predictors_; ++c) push[c] += linear[c] + precision * data.cross[c];
    add_product(push, (share - 1) * precision, data.gram, theta);
    theta = solved(with_data(prior, data, share * precision), std::move(push));
  }

  // Parameter-expanded data augmentation (Liu and Wu 1999): z and theta are multiplied by a c of
  // density c^power exp(b c - a c^2 / 2). It is proposed from the normal that fits that at its
  // mode.
  void rescale(Index j, const Data& data, const Matrix& prior, const Vector& linear, Vector& theta,
               RandomStream& random) const {
    double a = sums_.squares[j];
    for (Index c = 0; c < predictors_; ++c) {
      a += theta[c] * (dot(column_of(data.gram, c), theta.data(), predictors_) +
                       dot(column_of(prior, c), theta.data(), predictors_) - 2 * data.cross[c]);
    }
    const double b = dot(linear, theta);
    const double power = scale_power();
    const double mode = (b + std::sqrt(b * b + 4 * a * power)) / (2 * a);
    const double curvature = a + power / (mode * mode);
    const auto log_weight = [&](double c) {
      return power * std::log(c) + b * c - a * c * c / 2 + curvature * (c - mode) * (c - mode) / 2;
    };
    const double scale = mode + random.normal() / std::sqrt(curvature);
    if (!(scale > 0) || !accepts(log_weight(scale) - log_weight(1), random)) return;
    for (double& value : theta) value *= scale;
    scale_latent(j, scale);
  }

  void scale_latent(Index j, double scale) const {
    for (Index c = 0; c < predictors_; ++c) sums_.cross(c, j) *= scale;
    sums_.squares[j] *= scale * scale;
    state_.pending[j].value *= scale;
  }

  Chain& chain_;
  State& state_;
  Sums& sums_;
  Index predictors_;
  SpeciesPriors priors_;
};

}  // namespace

void update_species(Chain& chain, Sums& sums) {
  if (!chain.community.has_conjugates &&
      !(has_count_steps(chain) && largest_magnitude(chain.state.variances) > 0))
    return;
  const Model& model = chain.community.model;
  SpeciesUpdate update(chain, sums);
  SpeciesSolver* solver = chain.cells.species_solver();
  if (solver != nullptr && !chain.community.has_masks() && model.tree.is_absent() &&
      model.species() >= kLeastSpeciesForDevice)
    return update.run_all(*solver);
  parallel_for(model.species(), model.tree.is_absent() ? chain.threads : 1, 16,
               [&](Index j) { update.run(j); });
}

}  // namespace gannet::jsdm
