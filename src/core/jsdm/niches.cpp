// What the species' niches share: the tree's signal rho, their covariance V and the trait effects
// G. Names that start with `rotated` are in the tree's eigenvectors, where the species are
// independent.
#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/special.hpp"
#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/species_likelihood.hpp"
#include "jsdm/steps.hpp"
#include "jsdm/trait_effects.hpp"

namespace gannet::jsdm {
namespace {

constexpr int kRhoProposals = 3;

// Metropolis-Hastings on its grid.
template <typename LogLikelihood>
void update_rho(const Community& community, Index& rho, const LogLikelihood& log_likelihood,
                RandomStream& random) {
  double current = log_likelihood(community.tree_variances(rho));
  for (int step = 0; step < kRhoProposals; ++step) {
    const auto proposal = community.model.tree.rho.propose(rho, community.model.species(), random);
    if (proposal.index == rho) continue;
    const double proposed = log_likelihood(community.tree_variances(proposal.index));
    if (!accepts(proposal.log_ratio + proposed - current, random)) continue;
    rho = proposal.index;
    current = proposed;
  }
}

// X'X, which changes if there are axes.
Matrix covariate_gram(const Sums& sums, Index covariates) {
  Matrix gram(covariates, covariates);
  for (Index a = 0; a < covariates; ++a)
    std::copy_n(column_of(sums.gram, a), covariates, column_of(gram, a));
  return gram;
}

// The gradient of the log-likelihood of Z by each species' niche: species by covariates.
Matrix niche_gradients(const Chain& chain, const Sums& sums) {
  const Index covariates = chain.state.gamma.rows();
  Matrix gradients = multiply(chain.state.coefficients, copy_columns(sums.gram, 0, covariates));
  for (Index a = 0; a < covariates; ++a) {
    for (Index j = 0; j < gradients.rows(); ++j)
      gradients(j, a) = (sums.cross(a, j) - gradients(j, a)) / chain.state.variances[j];
  }
  return gradients;
}

void update_rho_given_niches(const Community& community, NicheDistribution& niches,
                             const Matrix& rotated, RandomStream& random) {
  const Matrix white = multiply(rotated, lower_root(niches.v_inverse, "rho"));
  Vector squares(white.rows());
  for (Index a = 0; a < white.columns(); ++a) {
    for (Index j = 0; j < white.rows(); ++j) squares[j] += white(j, a) * white(j, a);
  }
  update_rho(
      community, niches.rho,
      [&](const Vector& variances) {
        double sum = 0;
        for (Index j = 0; j < white.rows(); ++j)
          sum -= static_cast<double>(white.columns()) * std::log(variances[j]) +
                 squares[j] / variances[j];
        return sum / 2;
      },
      random);
}

// A collapsed Gibbs step. With one residual variance, a basis that diagonalises V and X'X
// makes every entry independent, so the niches can be integrated out. Each then keeps its
// standardised place in its new distribution.
void update_rho_with_niches(Chain& chain, const Sums& sums, Matrix& rotated, RandomStream& random) {
  const Community& community = chain.community;
  const Matrix root = lower_root(chain.state.v_inverse, "rho");
  const Matrix inverse = invert_lower_triangular(root);
  Spectrum data = spectrum_of(
      multiply(multiply(inverse, covariate_gram(sums, root.rows())), transpose(inverse)));
  for (double& value : data.values) value = std::max(value, 0.0) / chain.state.variances[0];
  const Matrix back = multiply(transpose(data.vectors), inverse);
  const Matrix white = multiply(rotated, multiply(root, data.vectors));
  Matrix linear = multiply(community.rotate(niche_gradients(chain, sums)), transpose(back));
  for (Index a = 0; a < white.columns(); ++a)
    add_scaled(column_of(linear, a), data.values[a], column_of(white, a), white.rows());
  const Index old_rho = chain.state.rho;
  update_rho(
      community, chain.state.rho,
      [&](const Vector& variances) {
        double sum = 0;
        for (Index j = 0; j < white.rows(); ++j) {
          double product = 1;
          for (Index a = 0; a < white.columns(); ++a) {
            const double kept = 1 / (1 + variances[j] * data.values[a]);
            sum += linear(j, a) * linear(j, a) * variances[j] * kept;
            product *= kept;
            if (product < 1e-200) sum += std::log(std::exchange(product, 1));
          }
          sum += std::log(product);
        }
        return sum / 2;
      },
      random);
  if (chain.state.rho == old_rho) return;
  const Vector before = community.tree_variances(old_rho),
               after = community.tree_variances(chain.state.rho);
  Matrix steps(white.rows(), white.columns());
  for (Index a = 0; a < white.columns(); ++a) {
    for (Index j = 0; j < white.rows(); ++j) {
      const double from = 1 / (1 / before[j] + data.values[a]),
                   to = 1 / (1 / after[j] + data.values[a]);
      steps(j, a) = to * linear(j, a) + std::sqrt(to / from) * (white(j, a) - from * linear(j, a)) -
                    white(j, a);
    }
  }
  steps = multiply(steps, back);
  const Index entries = steps.rows() * steps.columns();
  add_scaled(rotated.data(), 1, steps.data(), entries);
  add_scaled(chain.state.coefficients.data(), 1,
             multiply(community.model.tree.vectors, steps).data(), entries);
}

// Gibbs: but for any smooths V is inverse Wishart, and is drawn by Bartlett's decomposition.
void draw_v_inverse(const Community& community, NicheDistribution& niches, const Matrix& rotated,
                    RandomStream& random) {
  const Model& model = community.model;
  const std::vector<Index>& dense = community.unpenalised;
  const Index size = size_of(dense);
  const Matrix squares = weighted_gram(rotated, community.tree_precisions(niches.rho));
  Matrix scale = model.v_scale;
  for (Index b = 0; b < size; ++b) {
    for (Index a = 0; a < size; ++a) scale(a, b) += squares(dense[a], dense[b]);
  }
  factorise_or_fail(scale, "V");
  Matrix inverse(size, size);
  for (Index a = 0; a < size; ++a) {
    Vector column = normals(size, random);
    std::fill_n(column.begin(), a, 0.0);
    column[a] = std::sqrt(
        2 * random.gamma((model.v_degrees + static_cast<double>(model.species() - a)) / 2));
    solve_transposed(scale, column);
    add_outer_product(inverse, 1, column, column);
  }
  for (Index b = 0; b < size; ++b) {
    for (Index a = 0; a < size; ++a) niches.v_inverse(dense[a], dense[b]) = inverse(a, b);
  }
  draw_smooth_sds(model, squares, niches, random);
}

// Given the niches. `rotated` follows.
void draw_gamma(const Community& community, NicheDistribution& niches, const Matrix& traits,
                Matrix& rotated, RandomStream& random) {
  const Vector precisions = community.tree_precisions(niches.rho);
  Matrix weighted = rotated;
  for (Index a = 0; a < rotated.columns(); ++a) {
    for (Index j = 0; j < rotated.rows(); ++j) weighted(j, a) *= precisions[j];
  }
  const Matrix step = step_gamma(community, niches,
                                 {multiply(niches.v_inverse, cross_product(weighted, traits)),
                                  weighted_gram(traits, precisions), niches.v_inverse},
                                 random);
  add_scaled(rotated.data(), -1, multiply(traits, transpose(step)).data(),
             rotated.rows() * rotated.columns());
}

// Where V is small the niches pin G. So a non-centred Gibbs step is interwoven (Yu and Meng 2011),
// which holds the niches' deviations from their means.
void shift_gamma_with_niches(Chain& chain, const Sums& sums, RandomStream& random) {
  const Matrix traits = regressors_of(chain.community, chain.state);
  Vector precisions = chain.state.variances;
  for (double& value : precisions) value = 1 / value;
  const Matrix step = step_gamma(
      chain.community, chain.state,
      {cross_product(niche_gradients(chain, sums), traits), weighted_gram(traits, precisions),
       covariate_gram(sums, chain.state.gamma.rows())},
      random);
  add_scaled(chain.state.coefficients.data(), 1, multiply(traits, transpose(step)).data(),
             traits.rows() * step.rows());
}

}  // namespace

void update_terms(Chain& chain, const Sums& sums) {
  if (!chain.is_gaussian()) return;
  RandomStream random = chain.stream(Purpose::kCommunity, kNicheTermStream);
  const SpeciesLikelihood likelihood(chain, sums);
  if (chain.state.sweeps % 2 == 0) step_smooths(chain, likelihood, random);
  step_selections(chain, likelihood, random);
}

void update_niches(Chain& chain, const Sums& sums) {
  const Community& community = chain.community;
  const Model& model = community.model;
  State& state = chain.state;
  RandomStream random = chain.stream(Purpose::kCommunity, kNicheStream);
  Matrix rotated =
      community.rotate(copy_columns(deviations_of(community, state), 0, model.covariates()));
  if (!model.tree.rho.is_fixed()) {
    const Vector& variances = state.variances;
    if (!community.has_counts && model.selections.empty() &&
        std::equal(variances.begin() + 1, variances.end(), variances.begin())) {
      update_rho_with_niches(chain, sums, rotated, random);
    } else {
      update_rho_given_niches(community, state, rotated, random);
    }
  }
  draw_v_inverse(community, state, rotated, random);
  Matrix traits(model.species(), state.gamma.columns());
  const Index own = model.species() * model.traits.columns();
  std::copy_n(community.rotated_traits.data(), own, traits.data());
  std::copy_n(
      community
          .rotate(copy_columns(state.coefficients, model.covariates(), model.coupled_factors()))
          .data(),
      model.species() * model.coupled_factors(), traits.data() + own);
  draw_gamma(community, state, traits, rotated, random);
  if (state.sweeps % community.gamma_period == 0 && chain.is_gaussian() && model.selections.empty())
    shift_gamma_with_niches(chain, sums, random);
}

// G comes first, since it alone must keep up with a shift that all niches share.
void describe_niches(Chain& chain) {
  const Community& community = chain.community;
  if (!community.describes_niches()) return;
  const Model& model = community.model;
  NicheDistribution& described = chain.state.described;
  RandomStream random = chain.stream(Purpose::kCommunity, kDescriptionStream);
  Matrix rotated = copy_columns(chain.state.coefficients, 0, model.covariates());
  const Matrix& dormant = chain.state.dormant;
  add_scaled(rotated.data(), 1, dormant.data(), dormant.rows() * dormant.columns());
  for (Index j = 0; j < size_of(model.niche_scales); ++j) {
    for (Index a = 0; a < rotated.columns(); ++a) rotated(j, a) *= model.niche_scales[j];
    rotated(j, 0) += model.niche_origins[j];
  }
  add_scaled(rotated.data(), -1, multiply(model.traits, transpose(described.gamma)).data(),
             rotated.rows() * rotated.columns());
  rotated = community.rotate(rotated);
  draw_gamma(community, described, community.rotated_traits, rotated, random);
  draw_v_inverse(community, described, rotated, random);
  if (!model.tree.rho.is_fixed()) update_rho_given_niches(community, described, rotated, random);
}

}  // namespace gannet::jsdm
