// Reduced-rank regression. The last covariates are axes, which are the candidates times weights W.
//
// A factor whose loadings resemble an axis's coefficients would pin W. So in a step of W the
// factors of the level in the cells follow their regression on the axes. Given Z that integrates
// them out.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/hamiltonian.hpp"
#include "jsdm/steps.hpp"
#include "jsdm/trait_effects.hpp"

namespace gannet::jsdm {
namespace {

// a += scale (by_axis (x) by_candidate)
void add_kronecker(Matrix& a, double scale, const Matrix& by_axis, const Matrix& by_candidate) {
  const Index size = by_candidate.rows();
  for (Index i = 0; i < a.columns(); ++i) {
    for (Index h = 0; h < by_axis.rows(); ++h) {
      add_scaled(column_of(a, i) + h * size, scale * by_axis(h, i / size),
                 column_of(by_candidate, i % size), size);
    }
  }
}

Matrix from_blocks(const Floats& values, Index rows, Index columns) {
  Matrix out(rows, columns);
  for (Index h = 0; h < columns; ++h) {
    for (Index i = 0; i < rows; ++i) out(i, h) = values[place_of(i, h, columns)];
  }
  return out;
}

// The prior precision of each weight.
Matrix weight_precisions(const State& state) {
  Matrix precisions = state.weight_psi;
  double tau = 1;
  for (Index h = 0; h < precisions.columns(); ++h) {
    tau *= state.weight_delta[h];
    for (Index k = 0; k < precisions.rows(); ++k) precisions(k, h) *= tau;
  }
  return precisions;
}

// Species by the axes, and then the factors that follow them.
Matrix moving_loadings(const Chain& chain) {
  const Model& model = chain.community.model;
  const Range drawn = chain.community.drawn;
  Matrix out(model.species(), model.axes.count + drawn.size());
  std::copy_n(column_of(chain.state.coefficients, model.first_axis()),
              model.species() * model.axes.count, out.data());
  std::copy_n(column_of(chain.state.coefficients, drawn.begin), model.species() * drawn.size(),
              column_of(out, model.axes.count));
  return out;
}

// A step in W, with a run over the candidates for each axis.
class WeightStep {
 public:
  // `information` is a row's typical precision of the columns of moving_loadings().
  WeightStep(Chain& chain, const Matrix& information)
      : chain_(chain),
        axes_(chain.community.model.axes),
        following_(chain.community.drawn.size(), axes_.count) {
    const Index factors = following_.rows(), count = axes_.count;
    Matrix root = Matrix::identity(factors), directions(count + factors, count);
    for (Index l = 0; l < factors; ++l)
      add_scaled(column_of(root, l), 1, column_of(information, count + l) + count, factors);
    if (factors > 0) factorise_or_fail(root, "the axes");
    for (Index h = 0; h < count; ++h) {
      directions(h, h) = 1;
      if (factors == 0) continue;
      const double* shared = column_of(information, h) + count;
      const Vector own = solved(root, {shared, shared + factors});
      for (Index l = 0; l < factors; ++l) directions(count + l, h) = following_(l, h) = -own[l];
    }
    loadings_ = multiply(moving_loadings(chain), directions);
    for (Index r = 0; r < size_of(chain.community.levels); ++r) {
      if (chain.community.levels[r].in_cells) scores_ = scores_of(chain, level_ = r);
    }
  }

  // Species by axes: the change in the linear predictor for each unit of an axis.
  const Matrix& loadings() const { return loadings_; }

  // Of the weights, and of the factors that follow.
  NormalTerms prior() const {
    const Matrix precisions = weight_precisions(chain_.state);
    const Index size = precisions.rows() * precisions.columns();
    NormalTerms terms{Matrix(size, size), Vector(size)};
    for (Index i = 0; i < size; ++i) {
      terms.precision(i, i) = precisions.data()[i];
      terms.gradient[i] = -precisions.data()[i] * chain_.state.weights.data()[i];
    }
    if (level_ < 0) return terms;
    add_kronecker(terms.precision, 1, cross_product(following_, following_),
                  chain_.community.candidate_gram);
    const Matrix by_unit = multiply(scores_, following_);
    Matrix by_row(by_unit.rows(), axes_.count);
    for (Index h = 0; h < axes_.count; ++h) {
      for (Index i = 0; i < by_row.rows(); ++i) by_row(i, h) = by_unit(units()[i], h);
    }
    add_scaled(terms.gradient.data(), -1, cross_product(axes_.candidates, by_row).data(), size);
    return terms;
  }

  // Rows by axes.
  Matrix changes(const double* step) const {
    Matrix weights(axes_.candidates.columns(), axes_.count);
    std::copy_n(step, weights.rows() * weights.columns(), weights.data());
    return multiply(axes_.candidates, weights);
  }

  // The cells' axes are left to expand_axes().
  void take(const double* step) {
    Matrix& weights = chain_.state.weights;
    add_scaled(weights.data(), 1, step, weights.rows() * weights.columns());
    if (level_ < 0) return;
    const Matrix by_row = multiply(changes(step), transpose(following_));
    for (Index l = 0; l < by_row.columns(); ++l) {
      for (Index i = 0; i < by_row.rows(); ++i) scores_(units()[i], l) += by_row(i, l);
    }
    set_scores(chain_, level_, scores_);
  }

 private:
  const std::vector<Index>& units() const {
    return chain_.community.model.levels[level_].unit_of_row;
  }

  Chain& chain_;
  const Axes& axes_;
  Matrix following_;  // factors by axes
  Matrix loadings_, scores_;
  Index level_ = -1;
};

// Over-relaxed Gibbs, given Z.
void overrelax_weights(Chain& chain, RandomStream& random) {
  const Model& model = chain.community.model;
  Vector precisions = chain.state.variances;
  for (double& value : precisions) value = 1 / value;
  WeightStep step(chain, weighted_gram(moving_loadings(chain), precisions));
  Matrix weighted = step.loadings();
  double total = 1e-30, noisy = 1e-30;
  for (Index h = 0; h < weighted.columns(); ++h) {
    for (Index j = 0; j < weighted.rows(); ++j) {
      weighted(j, h) *= precisions[j];
      total += weighted(j, h) * step.loadings()(j, h);
      noisy += weighted(j, h) * step.loadings()(j, h) * chain.community.species[j].noise_share;
    }
  }
  SweepTask task;
  task.reported = model.axes.count;
  task.from_latent = to_floats(weighted);
  task.from_predictors = to_floats(cross_product(chain.state.coefficients, weighted));
  for (float& value : task.from_predictors) value = -value;
  const Matrix by_row = from_blocks(chain.cells.sweep(task), model.x.rows(), model.axes.count);
  NormalTerms terms = step.prior();
  const Index size = size_of(terms.gradient);
  add_scaled(terms.gradient.data(), 1, cross_product(model.axes.candidates, by_row).data(), size);
  const auto root_at = [&](double share) {
    Matrix root = terms.precision;
    add_kronecker(root, share, cross_product(step.loadings(), weighted),
                  chain.community.candidate_gram);
    factorise_or_fail(root, "the axes");
    return root;
  };
  const double noise_share = chain.is_settling() ? 1 : noisy / total;
  Vector noise = normals(size, random);
  multiply_lower(root_at(noise_share), noise);
  step.take(
      solved(root_at(implicit_share(noise_share)), add_scaled(noise, 1, terms.gradient)).data());
}

// The mean over rows of the cells' curvatures along some loadings, and each row's share of it.
struct RowCurvatures {
  Matrix mean;
  Vector shares;
};

RowCurvatures row_curvatures(Chain& chain, const Matrix& loadings) {
  const Responses& responses = chain.community.model.responses;
  const Index size = loadings.columns();
  const RowStep step{size, to_floats(loadings), Floats(responses.blocks() * kBlockRows * size)};
  const Matrix by_row = from_blocks(chain.cells.query_rows(Query::kCurvature, step),
                                    responses.rows(), outputs_of(Query::kCurvature, size));
  const Vector means =
      multiply_transposed(by_row, Vector(by_row.rows(), 1 / static_cast<double>(by_row.rows())));
  RowCurvatures out{Matrix(size, size), Vector(by_row.rows())};
  double trace = 1e-30;
  for (Index a = 0, at = 0; a < size; ++a) {
    for (Index b = 0; b <= a; ++b) out.mean(a, b) = out.mean(b, a) = means[at++];
    trace += out.mean(a, a) *= 1 + 1e-5;  // for the single precision of the sums
    add_scaled(out.shares.data(), 1, column_of(by_row, at - 1), by_row.rows());
  }
  for (double& share : out.shares) share /= trace;
  return out;
}

// One item, which is W.
class WeightDensity final : public NormalPriorDensity {
 public:
  WeightDensity(Chain& chain, const WeightStep& step)
      : cells_(chain.cells),
        candidates_(chain.community.model.axes.candidates),
        step_(step),
        rows_{step.loadings().columns(), to_floats(step.loadings()),
              Floats(chain.community.model.responses.blocks() * kBlockRows *
                     step.loadings().columns())} {
    const RowCurvatures curvatures = row_curvatures(chain, step.loadings());
    NormalTerms prior = step.prior();
    Matrix data(prior.precision.rows(), prior.precision.rows());
    add_kronecker(data, 1, curvatures.mean, weighted_gram(candidates_, curvatures.shares));
    Vector packed;
    for (Index i = 0; i < data.rows(); ++i)
      packed.insert(packed.end(), column_of(data, i), column_of(data, i) + i + 1);
    add_item(std::move(prior.precision), std::move(prior.gradient), packed.data(), "the axes");
  }

  // Rows by outputs.
  Matrix ask(Query query, const Matrix& steps) {
    const Matrix changes = step_.changes(steps.data());
    for (Index h = 0; h < rows_.factors; ++h) {
      for (Index i = 0; i < changes.rows(); ++i)
        rows_.steps[place_of(i, h, rows_.factors)] = static_cast<float>(changes(i, h));
    }
    return from_blocks(cells_.query_rows(query, rows_), changes.rows(),
                       outputs_of(query, rows_.factors));
  }

 private:
  Matrix data_gradient(const Matrix& steps) override {
    Matrix out(steps.rows(), 1);
    std::copy_n(cross_product(candidates_, ask(Query::kDerivative, steps)).data(), out.rows(),
                out.data());
    return out;
  }

  Vector data_gain(const Matrix& steps) override {
    const Matrix gains = ask(Query::kGain, steps);
    return {std::accumulate(gains.data(), gains.data() + gains.rows(), 0.0)};
  }

  Cells& cells_;
  const Matrix& candidates_;
  const WeightStep& step_;
  RowStep rows_;
};

// The multiplicative gamma process, as for the loadings.
void draw_weight_precisions(const Axes& axes, State& state, RandomStream& random) {
  const Index size = state.weights.rows();
  Vector squares(axes.count);
  double tau = 1;
  for (Index h = 0; h < axes.count; ++h) {
    tau *= state.weight_delta[h];
    for (Index k = 0; k < size; ++k) {
      const double square = state.weights(k, h) * state.weights(k, h);
      state.weight_psi(k, h) = 2 * random.gamma((axes.nu + 1) / 2) / (axes.nu + tau * square);
      squares[h] += state.weight_psi(k, h) * square;
    }
  }
  for (Index h = 0; h < axes.count; ++h) {
    GammaPrior given = h == 0 ? axes.first_delta : axes.later_delta;
    given.shape += static_cast<double>(size * (axes.count - h)) / 2;
    double others = 1;
    for (Index l = 0; l < axes.count; ++l) {
      if (l != h) others *= state.weight_delta[l];
      if (l >= h) given.rate += others * squares[l] / 2;
    }
    state.weight_delta[h] = random.gamma(given.shape) / given.rate;
  }
}

// The coefficients of covariate `a` gain `amount` times those of `b`, which may be the same. The
// axes take the inverse, so the linear predictor stays.
struct Transformation {
  Index a, b;
  double amount;

  double inverse() const { return a == b ? 1 / (1 + amount) - 1 : -amount; }

  void to_weights(Matrix& weights, Index first) const {
    add_scaled(column_of(weights, b - first), inverse(), copy_column(weights, a - first).data(),
               weights.rows());
  }
  void to_niches(NicheDistribution& niches) const {
    for (Index t = 0; t < niches.gamma.columns(); ++t)
      niches.gamma(a, t) += amount * niches.gamma(b, t);
    Matrix& v_inverse = niches.v_inverse;
    to_weights(v_inverse, 0);
    for (Index c = 0; c < v_inverse.rows(); ++c) v_inverse(b, c) += inverse() * v_inverse(a, c);
  }
};

// The terms of the log prior that a transformation changes, but for its determinant.
double log_prior(const Community& community, const NicheDistribution& niches, const Matrix& weights,
                 const Matrix& precisions) {
  const Model& model = community.model;
  double squares = 0;
  for (Index i = 0; i < weights.rows() * weights.columns(); ++i)
    squares += precisions.data()[i] * weights.data()[i] * weights.data()[i];
  const std::vector<Index>& dense = community.unpenalised;
  for (Index b = 0; b < size_of(dense); ++b) {
    for (Index a = 0; a < size_of(dense); ++a)
      squares += model.v_scale(a, b) * niches.v_inverse(dense[a], dense[b]);
  }
  const double* gamma = niches.gamma.data();
  const Index own = model.covariates() * model.traits.columns();
  const Vector gaps = gamma_gaps(community, niches.gamma);
  squares += dot(gaps, multiply(model.gamma_precision, gaps));
  for (Index i = own; i < niches.gamma.rows() * niches.gamma.columns(); ++i)
    squares += gamma[i] * gamma[i] / (model.coupling_sd * model.coupling_sd);
  return -squares / 2;
}

// Only the priors fix the axes' scales and directions, so those are explored by Metropolis steps
// on the group of linear maps (Liu and Sabatti 2000).
void transform_axes(Chain& chain, RandomStream& random) {
  const Community& community = chain.community;
  const Model& model = community.model;
  State& state = chain.state;
  const Index first = model.first_axis();
  Index entries = model.traits.columns();  // in an axis's row of G and A
  for (const LevelPlan& plan : community.levels) {
    if (!plan.coupled.empty() && plan.coupled.back() >= first) entries += plan.columns.size();
  }
  const double power = static_cast<double>(entries - state.weights.rows()) - model.v_degrees;
  const Matrix precisions = weight_precisions(state);
  double density = log_prior(community, state, state.weights, precisions);
  for (Index step = 0; step < 3 * model.axes.count; ++step) {
    const Index a = first + random.below(model.axes.count);
    const Index b = first + random.below(model.axes.count);
    const double t = std::pow(0.1, random.uniform()) * random.normal();
    const Transformation map{a, b, a == b ? std::expm1(t) : t};
    NicheDistribution niches = static_cast<const NicheDistribution&>(state);
    Matrix weights = state.weights;
    map.to_niches(niches);
    map.to_weights(weights, first);
    const double proposed = log_prior(community, niches, weights, precisions);
    if (!accepts(proposed - density + (a == b ? power * t : 0), random)) continue;
    density = proposed;
    state.weights = std::move(weights);
    map.to_niches(state);
    if (community.describes_niches()) map.to_niches(state.described);
    add_scaled(column_of(state.coefficients, a), map.amount,
               copy_column(state.coefficients, b).data(), model.species());
  }
}

}  // namespace

void update_axes(Chain& chain) {
  const Axes& axes = chain.community.model.axes;
  if (axes.count == 0) return;
  RandomStream random = chain.stream(Purpose::kCommunity, kAxisStream);
  if (chain.is_gaussian()) overrelax_weights(chain, random);
  transform_axes(chain, random);
  draw_weight_precisions(axes, chain.state, random);
  expand_axes(chain);
}

void step_axes(Chain& chain, RandomStream& random) {
  if (chain.community.model.axes.count == 0) return;
  WeightStep step(chain, row_curvatures(chain, moving_loadings(chain)).mean);
  WeightDensity density(chain, step);
  const Matrix& weights = chain.state.weights;
  const Matrix steps = hamiltonian_steps(density, weights.rows() * weights.columns(), 1, random);
  density.ask(Query::kTakeStep, steps);
  step.take(steps.data());
  expand_axes(chain);
}

}  // namespace gannet::jsdm
