// Generalised Gibbs steps (Liu and Sabatti 2000). Each draws a transformation of a level's factors
// from a group, and the coefficients take its inverse. The likelihood is unchanged, so only the
// priors and the Jacobian enter. A factor's column of A is transformed with it, like further units,
// so coupled niches keep their deviations.
#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <utility>

#include "jsdm/factor_scale.hpp"
#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/masks.hpp"
#include "jsdm/steps.hpp"

namespace gannet::jsdm {
namespace {

// A level of many units takes only a few confounders in each sweep, since each costs a pass over
// them.
constexpr Index kUnitsTimesConfounders = 20000;
constexpr Index kSpatialPeriod = 3;  // the sweeps between the costlier steps of a spatial factor

// The positions, other than the last, of vectors that the earlier ones do not nearly span.
std::vector<Index> independent_among(Matrix gram) {
  const Matrix whole = gram;
  std::vector<Index> kept;
  for (Index a = 0; a + 1 < gram.rows(); ++a) {
    if (!(gram(a, a) > 1e-4 * whole(a, a))) continue;
    kept.push_back(a);
    for (Index b = a + 1; b < gram.rows(); ++b)
      add_scaled(column_of(gram, b), -gram(a, b) / gram(a, a), column_of(gram, a), gram.rows());
  }
  return kept;
}

// The second column is multiplied by `stretch` before, and divided by it after.
void rotate_columns(Matrix& a, Index first, Index second, double angle, double stretch) {
  const double cosine = std::cos(angle), sine = std::sin(angle);
  for (Index i = 0; i < a.rows(); ++i) {
    const double x = a(i, first), y = a(i, second);
    a(i, first) = cosine * x + sine * stretch * y;
    a(i, second) = cosine * y - sine / stretch * x;
  }
}

void scale_column(Matrix& a, Index column, double factor) {
  for (Index i = 0; i < a.rows(); ++i) a(i, column) *= factor;
}

void swap_columns(Matrix& a, Index first, Index second) {
  std::swap_ranges(column_of(a, first), column_of(a, first) + a.rows(), column_of(a, second));
}

// The factors of a level in the cells are held as combinations of the predictors, whose inner
// products are known. Those of another level are held as their values. `rotated` has the
// coefficients' deviations in the tree's eigenvectors, and follows every transformation.
class GeneralisedGibbs {
 public:
  GeneralisedGibbs(Chain& chain, Index level, const Matrix& gram, Matrix& rotated,
                   RandomStream& random)
      : chain_(chain),
        state_(chain.state),
        level_(level),
        plan_(chain.community.levels[level]),
        gram_(gram),
        rotated_(rotated),
        random_(random),
        taus_(taus_of(chain.community, state_)),
        is_coupled_(chain.community.model.coupling_sd > 0),
        holds_tau_(!chain.community.model.levels[level].is_common &&
                   (state_.sweeps < kAnnealingSweeps || random.uniform() < 0.5)),
        tree_variances_(chain.community.tree_variances(state_.rho)),
        scores_(plan_.in_cells ? combinations_ : state_.scores[level]) {
    if (plan_.in_cells)
      combinations_ = copy_columns(Matrix::identity(gram.rows()), first(), plan_.columns.size());
    for (Index r = 0; r < size_of(chain.community.levels) && this->level().is_common; ++r) {
      if (chain.community.levels[r].in_cells) drawn_scores_ = scores_of(chain, r);
    }
  }

  void run() {
    const Index factors = plan_.columns.size();
    const bool is_large = most_confounders() < size_of(plan_.confounders) - 1;
    for (Index h = 0; h < factors; ++h) {
      const bool is_turn =
          level().process.method == Method::kNone || (state_.sweeps + h) % kSpatialPeriod == 0;
      if (is_turn) shift(first() + h);
      rescale(first() + h);
      if (h + 1 == factors) break;
      if (!level().is_exchangeable) swap(first() + h);
      if (is_turn && (!is_large || random_.below(factors) < 2))
        rotate(first() + h, first() + h + 1 + random_.below(factors - h - 1));
    }
    if (plan_.in_cells) {
      chain_.cells.transform(plan_.columns, to_floats(combinations_));
    } else {
      expand_scores(chain_, level_);
    }
  }

 private:
  Index first() const { return plan_.columns.begin; }
  const Level& level() const { return chain_.community.model.levels[level_]; }
  Index coupling_of(Index c) const { return chain_.community.model.coupling_of(c); }
  Index most_confounders() const {
    return std::max<Index>(2, kUnitsTimesConfounders / scores_.rows());
  }
  Vector factor(Index c) const { return copy_column(scores_, c - first()); }

  Vector values_of(const Confounder& confounder) const {
    if (confounder.level == level_) return factor(confounder.column);
    Vector values(scores_.rows());
    if (plan_.in_cells) {
      values[confounder.column] = 1;
      return values;
    }
    const Community& community = chain_.community;
    const Model& model = community.model;
    const Index other = confounder.level, axis = confounder.column - model.first_axis();
    if (other >= 0) {
      const Matrix& scores =
          community.levels[other].in_cells ? drawn_scores_ : state_.scores[other];
      const Index h = confounder.column - community.levels[other].columns.begin;
      for (Index u = 0; u < size_of(values); ++u)
        values[u] = scores(model.levels[other].unit_of_row[plan_.first_row[u]], h);
      return values;
    }
    const Vector by_axis =
        axis < 0 ? Vector() : multiply(model.axes.candidates, copy_column(state_.weights, axis));
    const double* by_row = axis < 0 ? column_of(model.x, confounder.column) : by_axis.data();
    for (Index u = 0; u < size_of(values); ++u) values[u] = by_row[plan_.first_row[u]];
    return values;
  }

  // A species that lacks a covariate could not give up any of its effect.
  bool is_shared(Index column) const {
    for (Index j = 0; j < state_.included.rows() && state_.included.columns() > 0; ++j) {
      if (!is_active(chain_, j, column)) return false;
    }
    return true;
  }

  // What a factor's column of A gains with a multiple of this predictor, in prior SDs.
  Vector coupling(Index column) const {
    Vector values(is_coupled_ ? state_.gamma.rows() : 0);
    for (Index a = 0; a < size_of(values); ++a) {
      const double own = a == column ? -1 : 0;
      values[a] = (column < size_of(values) ? own : state_.gamma(a, coupling_of(column))) /
                  chain_.community.model.coupling_sd;
    }
    return values;
  }

  // Each x' K^-1 y.
  Matrix inner_products(Index range, const std::vector<Vector>& vectors) const {
    const auto correlation = plan_.field->at(range);
    std::vector<Vector> mapped;
    mapped.reserve(vectors.size());
    for (const Vector& x : vectors)
      mapped.push_back(plan_.in_cells ? multiply_transposed(gram_, x) : correlation->whiten(x));
    const std::vector<Vector>& left = plan_.in_cells ? vectors : mapped;
    Matrix products(size_of(vectors), size_of(vectors));
    for (Index a = 0; a < products.rows(); ++a) {
      for (Index b = 0; b <= a; ++b)
        products(a, b) = products(b, a) = dot(left[a].data(), mapped[b].data(), size_of(mapped[b]));
    }
    return products;
  }

  // The inner product of two columns of coefficients, under the prior precision of factor `under`.
  double loading_product(Index under, Index a, Index b) const {
    double sum = 0;
    for (Index j = 0; j < state_.psi.rows(); ++j)
      sum += state_.psi(j, under) * state_.coefficients(j, a) * state_.coefficients(j, b);
    return sum * taus_[under];
  }

  // The first confounder, which is usually the intercept, and others at random.
  std::vector<Confounder> choose_confounders(Index c) const {
    std::vector<Confounder> chosen;
    std::copy_if(plan_.confounders.begin(), plan_.confounders.end(), std::back_inserter(chosen),
                 [&](const Confounder& confounder) {
                   return confounder.column != c && is_shared(confounder.column);
                 });
    while (size_of(chosen) > most_confounders())
      chosen.erase(chosen.begin() + 1 + random_.below(size_of(chosen) - 1));
    return chosen;
  }

  // Adds what the coefficients' priors say, if confounder i gives up steps[i] times the loadings of
  // c.
  void add_coefficient_priors(Index c, const std::vector<Confounder>& confounders,
                              Matrix& precision, Vector& linear) const {
    const Index species = rotated_.rows(), covariates = state_.v_inverse.rows();
    for (Index i = 0; i < size_of(confounders); ++i) {
      const Index a = confounders[i].column;
      if (a < covariates) continue;
      precision(i, i) += loading_product(a, c, c);
      linear[i] += loading_product(a, a, c);
    }
    if (is_coupled_) return;
    Vector weighted = copy_column(rotated_, c), overlaps(covariates);
    for (Index j = 0; j < species; ++j) weighted[j] /= tree_variances_[j];
    for (Index a = 0; a < covariates; ++a)
      overlaps[a] = dot(weighted.data(), column_of(rotated_, a), species);
    const double square = dot(weighted.data(), column_of(rotated_, c), species);
    for (Index i = 0; i < size_of(confounders); ++i) {
      const Index a = confounders[i].column;
      if (a >= covariates) continue;
      linear[i] += dot(column_of(state_.v_inverse, a), overlaps.data(), covariates);
      for (Index l = 0; l < size_of(confounders); ++l) {
        if (confounders[l].column < covariates)
          precision(l, i) += square * state_.v_inverse(confounders[l].column, a);
      }
    }
  }

  // Adds multiples of covariates and other factors to the factor.
  void shift(Index c) {
    const std::vector<Confounder> offered = choose_confounders(c);
    if (offered.empty()) return;
    std::vector<Vector> vectors;
    vectors.reserve(offered.size() + 1);
    for (const Confounder& confounder : offered) vectors.push_back(values_of(confounder));
    vectors.push_back(factor(c));
    const Matrix products = inner_products(state_.ranges[c], vectors);
    // Along a combination that is nearly 0, a weak factor's step would magnify rounding errors.
    const std::vector<Index> kept = independent_among(products);
    std::vector<Confounder> confounders;
    Matrix precision(size_of(kept), size_of(kept));
    Vector linear;
    const Vector own = coupling(c);
    std::vector<Vector> couplings;
    for (Index i = 0; i < size_of(kept); ++i) {
      confounders.push_back(offered[kept[i]]);
      couplings.push_back(coupling(confounders[i].column));
      linear.push_back(-products(kept[i], size_of(offered)) - dot(couplings[i], own));
      for (Index l = 0; l <= i; ++l)
        precision(l, i) = precision(i, l) =
            products(kept[l], kept[i]) + dot(couplings[l], couplings[i]);
    }
    add_coefficient_priors(c, confounders, precision, linear);
    const Vector steps = draw_gaussian(precision, linear, random_, "a factor's location");
    for (Index i = 0; i < size_of(kept); ++i) {
      add_scaled(column_of(scores_, c - first()), steps[i], vectors[kept[i]].data(),
                 scores_.rows());
      for (Matrix* held : {&state_.coefficients, &rotated_}) {
        add_scaled(column_of(*held, confounders[i].column), -steps[i], column_of(*held, c),
                   held->rows());
      }
      if (!is_coupled_) continue;
      add_scaled(column_of(state_.gamma, coupling_of(c)),
                 steps[i] * chain_.community.model.coupling_sd, couplings[i].data(), size_of(own));
    }
  }

  // The range changes too, with the factor's values held.
  void rescale(Index c) {
    Index& range = state_.ranges[c];
    GridPrior::Proposal proposal{range, 0};
    if (level().range_count() > 1 && random_.uniform() < 0.75)
      proposal = level().propose_ranges(range, size_of(plan_.rows), random_);
    const FactorScale scale(chain_, level_, c, !holds_tau_);
    ScaleDensity from = scale.density();
    from.power += static_cast<double>(size_of(plan_.rows)) / 2;
    ScaleDensity to = from;
    from.scores += inner_products(range, {factor(c)})(0, 0);
    if (proposal.index == range) {
      to = from;
    } else {
      to.scores += inner_products(proposal.index, {factor(c)})(0, 0);
      proposal.log_ratio += (plan_.field->at(range)->log_determinant() -
                             plan_.field->at(proposal.index)->log_determinant()) /
                            2;
    }
    const double t = to.mode() + random_.normal() / std::sqrt(to.curvature());
    if (!accepts(proposal.log_ratio + to.log_weight(t) - from.log_weight(0), random_)) return;
    range = proposal.index;
    scale.apply(t);
    scale_column(scores_, c - first(), std::exp(t / 2));
    scale_column(rotated_, c, std::exp(-t / 2));
    if (!holds_tau_) taus_[c] *= std::exp(t);
  }

  // Twice the angle has a von Mises distribution, which a short random walk explores.
  void rotate(Index c, Index l) {
    const double stretch = holds_tau_ ? 1 : std::sqrt(taus_[l] / taus_[c]),
                 squared = stretch * stretch;
    const std::vector<Vector> pair{factor(c), factor(l)}, couplings{coupling(c), coupling(l)};
    const Matrix own = inner_products(state_.ranges[c], pair);
    const Matrix other =
        state_.ranges[l] == state_.ranges[c] ? own : inner_products(state_.ranges[l], pair);
    const auto contrast = [&](Index a, Index b) {
      const Index i = a == c ? 0 : 1, j = b == c ? 0 : 1;
      const double units = (i == 0 ? 1 : stretch) * (j == 0 ? 1 : stretch);
      const double factors =
          own(i, j) - squared * other(i, j) + (1 - squared) * dot(couplings[i], couplings[j]);
      return factors / units +
             (loading_product(c, a, b) - loading_product(l, a, b) / squared) * units;
    };
    const double even = (contrast(c, c) - contrast(l, l)) / 4, odd = contrast(c, l) / 2;
    const auto energy = [&](double angle) {
      return even * std::cos(2 * angle) + odd * std::sin(2 * angle);
    };
    const double step = 1 / std::sqrt(std::hypot(even, odd) + 0.5);
    double angle = 0;
    for (int walk = 0; walk < 4; ++walk) {
      const double proposed = angle + step * random_.normal();
      if (accepts(energy(angle) - energy(proposed), random_)) angle = proposed;
    }
    rotate_columns(scores_, c - first(), l - first(), angle, 1 / stretch);
    if (is_coupled_)
      rotate_columns(state_.gamma, coupling_of(c), coupling_of(l), angle, 1 / stretch);
    for (Matrix* held : {&state_.coefficients, &rotated_})
      rotate_columns(*held, c, l, angle, stretch);
  }

  // With the next factor. Each takes its psi and range along.
  void swap(Index c) {
    const double gap =
        loading_product(c + 1, c + 1, c + 1) / taus_[c + 1] - loading_product(c, c, c) / taus_[c];
    if (!accepts((taus_[c + 1] - taus_[c]) * gap / 2, random_)) return;
    swap_columns(scores_, c - first(), c + 1 - first());
    for (Matrix* held : {&state_.coefficients, &rotated_, &state_.psi})
      swap_columns(*held, c, c + 1);
    if (is_coupled_) swap_columns(state_.gamma, coupling_of(c), coupling_of(c + 1));
    std::swap(state_.ranges[c], state_.ranges[c + 1]);
  }

  Chain& chain_;
  State& state_;
  Index level_;
  const LevelPlan& plan_;
  const Matrix& gram_;
  Matrix& rotated_;
  RandomStream& random_;
  Vector taus_;
  bool is_coupled_;
  // With many species, tau pins the scale and the axes of the loadings. So in half of the sweeps,
  // the steps keep the loadings' standardised values instead.
  bool holds_tau_;
  Vector tree_variances_;
  Matrix combinations_;
  Matrix drawn_scores_;  // of the level in the cells, if this one is common
  Matrix& scores_;
};

}  // namespace

void generalised_gibbs(Chain& chain, const Sums& sums) {
  const std::vector<LevelPlan>& levels = chain.community.levels;
  if (levels.empty()) return;
  RandomStream random = chain.stream(Purpose::kCommunity, kGeneralisedGibbsStream);
  // Coupled niches keep their deviations, so no step reads them.
  Matrix rotated = chain.community.model.coupling_sd > 0
                       ? chain.state.coefficients
                       : chain.community.rotate(deviations_of(chain.community, chain.state));
  // The level in the cells goes first, while the sums are current.
  for (const bool in_cells : {true, false}) {
    for (Index r = 0; r < size_of(levels); ++r) {
      if (levels[r].in_cells == in_cells)
        GeneralisedGibbs(chain, r, sums.gram, rotated, random).run();
    }
  }
}

}  // namespace gannet::jsdm
