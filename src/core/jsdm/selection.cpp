// Variable selection. An indicator switches some covariates on or off for a group of species, and
// coefficients that are off keep their prior (Kuo and Mallick 1998).
//
// A flip proposes those coefficients afresh, from the normal approximation to their new conditional
// distribution, and the species' other coefficients keep their standardised place given them. Given
// Z that normal is exact, so the ratio is that of the likelihoods with all coefficients integrated
// out.
#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/interrupts.hpp"
#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/masks.hpp"
#include "jsdm/species_likelihood.hpp"
#include "jsdm/species_priors.hpp"
#include "jsdm/steps.hpp"
#include "jsdm/trait_effects.hpp"

namespace gannet::jsdm {
namespace {

constexpr Index kSelectionsAtOnce = 2;  // since each costs more than the species' own update

// One species' part of a proposal. Vectors run over the predictors.
struct Flip {
  Index species;
  Vector theta, from, to;  // the whole coefficients, and their masks
  Vector prior_gradient, step;
  double log_ratio;
};

class Flips {
 public:
  Flips(Chain& chain, Index selection, const SpeciesLikelihood& likelihood, RandomStream& random)
      : chain_(chain),
        number_(selection),
        selection_(chain.community.model.selections[selection]),
        likelihood_(likelihood),
        random_(random),
        priors_(chain),
        size_(size_of(chain.state.delta)),
        kept_(size_ - size_of(selection_.columns)) {
    const std::vector<Index>& own = selection_.columns;
    for (Index c = 0; c < size_; ++c) {
      if (std::find(own.begin(), own.end(), c) == own.end()) order_.push_back(c);
    }
    order_.insert(order_.end(), own.begin(), own.end());
    for (const std::vector<Index>& group : selection_.groups) on_ += is_on(group) ? 1 : 0;
  }

  // The groups' priors must be independent, given the rest.
  void run(Range groups) {
    Range species{selection_.groups[groups.begin][0], 0};
    for (Index g = groups.begin; g < groups.end; ++g) {
      species = {std::min(species.begin, selection_.groups[g].front()),
                 std::max(species.end, selection_.groups[g].back() + 1)};
    }
    Matrix steps(size_, species.size());
    const Matrix before = likelihood_.gradient(species, steps);
    std::vector<std::vector<Flip>> proposals;
    for (Index g = groups.begin; g < groups.end; ++g) {
      // With a tree each proposal sees those before it, so the way back has the opposite order.
      std::vector<Index> members = selection_.groups[g];
      if (is_on(members)) std::reverse(members.begin(), members.end());
      std::vector<Flip>& flips = proposals.emplace_back();
      for (const Index j : members) {
        const Flip& flip = flips.emplace_back(propose(j, copy_column(before, j - species.begin)));
        for (Index c = 0; c < size_; ++c) {
          steps(c, j - species.begin) =
              flip.to[c] * flip.step[c] + (flip.to[c] - flip.from[c]) * flip.theta[c];
        }
      }
    }
    const Matrix after = likelihood_.gradient(species, steps);
    const Vector gains = likelihood_.gain(species, steps);
    for (Index g = groups.begin; g < groups.end; ++g) {
      const std::vector<Flip>& flips = proposals[g - groups.begin];
      double log_ratio = prior_log_ratio(g);
      for (const Flip& flip : flips) {
        const Index i = flip.species - species.begin;
        log_ratio += flip.log_ratio + gains[i] + log_return(flip, copy_column(after, i));
      }
      const bool is_accepted = std::isfinite(log_ratio) && accepts(log_ratio, random_);
      if (is_accepted) on_ += is_on(selection_.groups[g]) ? -1 : 1;
      for (const Flip& flip : flips)
        settle(flip, is_accepted, column_of(steps, flip.species - species.begin));
    }
    likelihood_.take(species, steps);
  }

 private:
  // The normal approximation under a new mask, with the selected columns last.
  struct Approximation {
    Matrix root;
    Vector gradient, shear;  // whitened; the second is the part that the change of mask adds
  };

  bool is_on(const std::vector<Index>& group) const {
    return chain_.state.included(group[0], number_) != 0;
  }
  void toggle(Index j) const {
    chain_.state.included(j, number_) = 1 - chain_.state.included(j, number_);
  }

  // A chance that is not given is uniform, and is integrated out.
  double prior_log_ratio(Index g) const {
    const bool was_on = is_on(selection_.groups[g]);
    const auto others = static_cast<double>(on_ - (was_on ? 1 : 0));
    const double chance = selection_.chances.empty()
                              ? (others + 1) / static_cast<double>(selection_.groups.size() + 1)
                              : selection_.chances[g];
    return (was_on ? -1 : 1) * std::log(chance / (1 - chance));
  }

  Approximation approximate(const Flip& flip, const Matrix& prior, const Vector& gradient) const {
    const Matrix curvature = likelihood_.curvature(flip.species);
    Vector change(size_), pull(size_);
    for (Index c = 0; c < size_; ++c) change[c] = (flip.to[c] - flip.from[c]) * flip.theta[c];
    add_product(pull, -1, curvature, change);
    const Matrix data = masked_precision(chain_.community, curvature, flip.to);
    Approximation out{Matrix(size_, size_), Vector(size_), Vector(size_)};
    for (Index i = 0; i < size_; ++i) {
      const Index c = order_[i];
      out.shear[i] = flip.to[c] * pull[c];
      out.gradient[i] = flip.prior_gradient[c] + flip.to[c] * gradient[c] + out.shear[i];
      for (Index l = i; l < size_; ++l) out.root(l, i) = prior(order_[l], c) + data(order_[l], c);
    }
    factorise_or_fail(out.root, "a selected covariate");
    solve_lower(out.root, out.gradient);
    solve_lower(out.root, out.shear);
    return out;
  }

  Flip propose(Index j, const Vector& gradient) {
    heed_interrupt();
    Flip flip{j,
              whole_coefficients(chain_.state, j),
              mask_of(chain_, j),
              {},
              priors_.gradient(j),
              Vector(size_),
              0};
    toggle(j);
    flip.to = mask_of(chain_, j);
    toggle(j);
    const Matrix prior = priors_.precision(j);
    const Approximation normal = approximate(flip, prior, gradient);
    Vector x = normal.shear;
    for (Index i = kept_; i < size_; ++i) {
      const double noise = random_.normal();
      x[i] = normal.gradient[i] + noise;
      flip.log_ratio += noise * noise / 2 - std::log(normal.root(i, i));
    }
    solve_transposed(normal.root, x);
    for (Index i = 0; i < size_; ++i) flip.step[order_[i]] = x[i];
    flip.log_ratio +=
        dot(flip.step, add_scaled(flip.prior_gradient, -0.5, multiply(prior, flip.step)));
    priors_.moved(j, flip.step.data());
    return flip;
  }

  // The log density of proposing the way back.
  double log_return(Flip flip, const Vector& gradient) const {
    const Matrix prior = priors_.precision(flip.species);
    add_product(flip.prior_gradient, -1, prior, flip.step);
    flip.theta = add_scaled(flip.theta, 1, flip.step);
    flip.from.swap(flip.to);
    const Approximation normal = approximate(flip, prior, gradient);
    double sum = 0;
    for (Index i = kept_; i < size_; ++i) {
      double noise = normal.gradient[i];
      for (Index l = i; l < size_; ++l) noise += normal.root(l, i) * flip.step[order_[l]];
      sum += std::log(normal.root(i, i)) - noise * noise / 2;
    }
    return sum;
  }

  void settle(const Flip& flip, bool is_accepted, double* cells_step) {
    if (is_accepted) {
      toggle(flip.species);
      set_whole_coefficients(chain_, flip.species, add_scaled(flip.theta, 1, flip.step));
    } else {
      priors_.moved(flip.species, add_scaled(Vector(size_), -1, flip.step).data());
      std::fill_n(cells_step, size_, 0.0);
    }
  }

  Chain& chain_;
  Index number_;
  const Selection& selection_;
  const SpeciesLikelihood& likelihood_;
  RandomStream& random_;
  SpeciesPriors priors_;
  Index size_, kept_;  // the predictors, and those of them that the selection leaves alone
  std::vector<Index> order_;
  Index on_ = 0;  // groups
};

// Dormant coefficients would pin G, so they move with one entry of each row. Only priors enter.
void shift_gamma_with_dormant(Chain& chain, const Selection& selection, RandomStream& random) {
  const Community& community = chain.community;
  const Model& model = community.model;
  State& state = chain.state;
  const Vector precisions = community.tree_precisions(state.rho);
  Matrix deviations = copy_columns(deviations_of(community, state), 0, model.covariates());
  for (const Index a : selection.columns) {
    const Index t = random.below(model.traits.columns());
    Matrix pair(model.species(), 2);  // what the deviations lose, and their pull
    add_scaled(column_of(pair, 1), 1, multiply(deviations, copy_column(state.v_inverse, a)).data(),
               model.species());
    for (Index j = 0; j < model.species(); ++j)
      pair(j, 0) = is_active(chain, j, a) ? model.traits(j, t) : 0;
    const Matrix products = weighted_gram(community.rotate(pair), precisions);
    NormalTerms terms = gamma_prior(community, state, {a}, t);
    terms.precision(0, 0) += products(0, 0) * state.v_inverse(a, a);
    terms.gradient[0] += products(1, 0);
    const double step = draw_gaussian(terms.precision, terms.gradient, random, "a selection")[0];
    state.gamma(a, t) += step;
    for (Index j = 0; j < model.species(); ++j) {
      deviations(j, a) -= step * pair(j, 0);
      state.dormant(j, a) += step * (model.traits(j, t) - pair(j, 0));
    }
  }
}

}  // namespace

void step_selections(Chain& chain, const SpeciesLikelihood& likelihood, RandomStream& random) {
  const Model& model = chain.community.model;
  const Index count = size_of(model.selections);
  if (count == 0 || chain.state.sweeps < kAnnealingSweeps / 2) return;
  const Index first = random.below(count);
  for (Index turn = 0; turn < std::min(count, kSelectionsAtOnce); ++turn) {
    const Index s = (first + turn) % count, groups = size_of(model.selections[s].groups);
    const Index together = model.tree.is_absent() ? groups : 1;
    Flips flips(chain, s, likelihood, random);
    for (Index g = 0; g < groups; g += together) flips.run({g, g + together});
    shift_gamma_with_dormant(chain, model.selections[s], random);
  }
}

}  // namespace gannet::jsdm
