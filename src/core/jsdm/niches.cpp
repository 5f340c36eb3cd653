// What the species' niches share: the tree's signal rho, their covariance V and the trait effects
// G. Names that start with `rotated` are in the tree's eigenvectors, where the species are
// independent.
#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/special.hpp"
#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/steps.hpp"

namespace gannet::jsdm {
namespace {

constexpr int kRhoProposals = 3;

// Metropolis-Hastings on its grid.
template <typename LogLikelihood>
void update_rho(Chain& chain, const LogLikelihood& log_likelihood, RandomStream& random) {
  const Community& community = chain.community;
  double current = log_likelihood(community.tree_variances(chain.state.rho));
  for (int step = 0; step < kRhoProposals; ++step) {
    const auto proposal =
        community.model.tree.rho.propose(chain.state.rho, community.model.species(), random);
    if (proposal.index == chain.state.rho) continue;
    const double proposed = log_likelihood(community.tree_variances(proposal.index));
    if (!accepts(proposal.log_ratio + proposed - current, random)) continue;
    chain.state.rho = proposal.index;
    current = proposed;
  }
}

Matrix lower_root(Matrix a, const char* subject) {
  factorise_or_fail(a, subject);
  for (Index j = 1; j < a.columns(); ++j) std::fill_n(column_of(a, j), j, 0.0);
  return a;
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

void update_rho_given_niches(Chain& chain, const Matrix& rotated, RandomStream& random) {
  const Matrix white = multiply(rotated, lower_root(chain.state.v_inverse, "rho"));
  update_rho(
      chain,
      [&](const Vector& variances) {
        double sum = 0;
        for (Index j = 0; j < white.rows(); ++j) {
          sum -= static_cast<double>(white.columns()) * std::log(variances[j]);
          for (Index a = 0; a < white.columns(); ++a)
            sum -= white(j, a) * white(j, a) / variances[j];
        }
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
  Spectrum data =
      spectrum_of(multiply(multiply(inverse, community.covariate_gram), transpose(inverse)));
  for (double& value : data.values) value = std::max(value, 0.0) / chain.state.variances[0];
  const Matrix back = multiply(transpose(data.vectors), inverse);
  const Matrix white = multiply(rotated, multiply(root, data.vectors));
  Matrix linear = multiply(community.rotate(niche_gradients(chain, sums)), transpose(back));
  for (Index a = 0; a < white.columns(); ++a)
    add_scaled(column_of(linear, a), data.values[a], column_of(white, a), white.rows());
  const Index old_rho = chain.state.rho;
  update_rho(
      chain,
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

// Gibbs: V is inverse Wishart, and is drawn by Bartlett's decomposition.
void draw_v(Chain& chain, const Matrix& rotated, const Vector& precisions, RandomStream& random) {
  const Model& model = chain.community.model;
  const Index size = model.covariates();
  Matrix scale = weighted_gram(rotated, precisions);
  add_scaled(scale.data(), 1, model.v_scale.data(), size * size);
  factorise_or_fail(scale, "V");
  chain.state.v_inverse = Matrix(size, size);
  for (Index a = 0; a < size; ++a) {
    Vector column = normals(size, random);
    std::fill_n(column.begin(), a, 0.0);
    column[a] = std::sqrt(
        2 * random.gamma((model.v_degrees + static_cast<double>(model.species() - a)) / 2));
    solve_transposed(scale, column);
    add_outer_product(chain.state.v_inverse, 1, column, column);
  }
}

// Adds a step to G and gives it. Its log-likelihood has the `gradient` (covariates by traits) and
// the precision by_trait (x) by_covariate.
Matrix step_gamma(Chain& chain, const Matrix& gradient, const Matrix& by_trait,
                  const Matrix& by_covariate, RandomStream& random) {
  const Model& model = chain.community.model;
  const Index p = by_covariate.rows(), size = p * by_trait.rows();
  double* gamma = chain.state.gamma.data();
  Vector linear(gradient.data(), gradient.data() + size);
  add_product(linear, 1, model.gamma_precision,
              add_scaled(model.gamma_mean, -1, Vector(gamma, gamma + size)));
  Matrix precision = model.gamma_precision;
  for (Index t = 0; t < by_trait.rows(); ++t) {
    for (Index u = t; u < by_trait.rows(); ++u) {
      for (Index a = 0; a < p; ++a)
        add_scaled(column_of(precision, t * p + a) + u * p, by_trait(u, t),
                   column_of(by_covariate, a), p);
    }
  }
  Matrix step(p, by_trait.rows());
  add_scaled(step.data(), 1, draw_gaussian(precision, linear, random, "the trait effects").data(),
             size);
  add_scaled(gamma, 1, step.data(), size);
  return step;
}

// Gibbs, given the niches.
void draw_gamma(Chain& chain, Matrix rotated, const Vector& precisions, RandomStream& random) {
  const Matrix& traits = chain.community.rotated_traits;
  for (Index a = 0; a < rotated.columns(); ++a) {
    for (Index j = 0; j < rotated.rows(); ++j) rotated(j, a) *= precisions[j];
  }
  step_gamma(chain, multiply(chain.state.v_inverse, cross_product(rotated, traits)),
             weighted_gram(traits, precisions), chain.state.v_inverse, random);
}

// Where V is small the niches pin G. So a non-centred Gibbs step is interwoven (Yu and Meng 2011),
// which holds the niches' deviations from G T'.
void shift_gamma_with_niches(Chain& chain, const Sums& sums, RandomStream& random) {
  const Matrix& traits = chain.community.model.traits;
  Vector precisions = chain.state.variances;
  for (double& value : precisions) value = 1 / value;
  const Matrix step =
      step_gamma(chain, cross_product(niche_gradients(chain, sums), traits),
                 weighted_gram(traits, precisions), chain.community.covariate_gram, random);
  add_scaled(chain.state.coefficients.data(), 1, multiply(traits, transpose(step)).data(),
             traits.rows() * step.rows());
}

}  // namespace

void update_niches(Chain& chain, const Sums& sums) {
  const Community& community = chain.community;
  RandomStream random = chain.stream(Purpose::kCommunity, kNicheStream);
  Matrix rotated = community.rotate(
      copy_columns(deviations_of(community, chain.state), 0, community.model.covariates()));
  if (!community.model.tree.rho.is_fixed()) {
    const Vector& variances = chain.state.variances;
    if (std::equal(variances.begin() + 1, variances.end(), variances.begin())) {
      update_rho_with_niches(chain, sums, rotated, random);
    } else {
      update_rho_given_niches(chain, rotated, random);
    }
  }
  Vector precisions = community.tree_variances(chain.state.rho);
  for (double& value : precisions) value = 1 / value;
  draw_v(chain, rotated, precisions, random);
  draw_gamma(chain, rotated, precisions, random);
  if (chain.state.sweeps % community.gamma_period == 0)
    shift_gamma_with_niches(chain, sums, random);
}

}  // namespace gannet::jsdm
