#include "jsdm/trait_effects.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "jsdm/formulas/overrelaxation.hpp"

namespace gannet::jsdm {
namespace {

// Some entries of G and A, which are drawn together.
struct Block {
  std::vector<Index> rows, columns;
  Index smooth = -1;  // that penalises the rows, if they are of G
};

// G with the levels that are coupled to every covariate, and then each other level. Each smooth's
// rows of the first are a block of their own.
std::vector<Block> blocks_of(const Community& community, const Matrix& gamma) {
  const Model& model = community.model;
  std::vector<Block> blocks{{community.unpenalised, std::vector<Index>(model.traits.columns())}};
  std::iota(blocks[0].columns.begin(), blocks[0].columns.end(), 0);
  for (const LevelPlan& plan : community.levels) {
    if (plan.coupled.empty() || gamma.columns() == model.traits.columns()) continue;
    Block& block = size_of(plan.coupled) == gamma.rows()
                       ? blocks[0]
                       : blocks.emplace_back(Block{plan.coupled, {}});
    for (Index c = plan.columns.begin; c < plan.columns.end; ++c)
      block.columns.push_back(model.coupling_of(c));
  }
  for (Index s = 0; s < size_of(model.smooths); ++s)
    blocks.push_back({model.smooths[s], blocks[0].columns, s});
  return blocks;
}

Index place_in(const std::vector<Index>& items, Index item) {
  const auto found = std::find(items.begin(), items.end(), item);
  return found == items.end() ? -1 : found - items.begin();
}

Matrix part_of(const Matrix& a, const std::vector<Index>& rows, const std::vector<Index>& columns) {
  Matrix part(size_of(rows), size_of(columns));
  for (Index t = 0; t < part.columns(); ++t) {
    for (Index i = 0; i < part.rows(); ++i) part(i, t) = a(rows[i], columns[t]);
  }
  return part;
}

// If the prior treats the covariates alike, they are independent in the eigenvectors of
// `by_covariate`. Here the gradient has the prior's too, and `prior` is each column's precision.
Matrix separable_step(const GammaLikelihood& data, const Vector& prior, RandomStream& random) {
  const Spectrum spectrum = spectrum_of(data.by_covariate);
  Matrix steps = cross_product(data.gradient, spectrum.vectors);
  const Index size = steps.rows();
  for (Index a = 0; a < steps.columns(); ++a) {
    Matrix precision(size, size);
    add_scaled(precision.data(), std::max(spectrum.values[a], 0.0), data.by_trait.data(),
               size * size);
    for (Index t = 0; t < size; ++t) precision(t, t) += prior[t];
    const Vector step =
        draw_gaussian(std::move(precision), copy_column(steps, a), random, "the trait effects");
    std::copy(step.begin(), step.end(), column_of(steps, a));
  }
  return multiply(spectrum.vectors, transpose(steps));
}

// `leading` is a further prior precision, of the first entries.
Matrix dense_step(GammaLikelihood data, const Vector& prior, const Matrix& leading,
                  RandomStream& random) {
  Matrix& linear = data.gradient;
  const Index p = linear.rows(), size = p * linear.columns();
  Matrix precision(size, size);
  for (Index i = 0; i < size; ++i) {
    if (i < leading.rows())
      std::copy_n(column_of(leading, i), leading.rows(), column_of(precision, i));
    precision(i, i) += prior[i / p];
    for (Index u = i / p; u < linear.columns(); ++u) {
      add_scaled(column_of(precision, i) + u * p, data.by_trait(u, i / p),
                 column_of(data.by_covariate, i % p), p);
    }
  }
  const Vector step = draw_gaussian(std::move(precision), {linear.data(), linear.data() + size},
                                    random, "the trait effects");
  std::copy(step.begin(), step.end(), linear.data());
  return linear;
}

Matrix block_step(const Community& community, const NicheDistribution& niches,
                  const GammaLikelihood& whole, const Block& block, RandomStream& random) {
  constexpr Index kLargestDense = 24;  // below which eigenvectors cost more than they save
  const Model& model = community.model;
  GammaLikelihood data{part_of(whole.gradient, block.rows, block.columns),
                       part_of(whole.by_trait, block.columns, block.columns),
                       part_of(whole.by_covariate, block.rows, block.rows)};
  const Index p = size_of(block.rows),
              traits = block.columns[0] == 0 && block.smooth < 0 ? model.traits.columns() : 0;
  const bool is_separable = traits == 0 || !community.trait_precisions.empty();
  const Matrix values = part_of(niches.gamma, block.rows, block.columns);
  Vector prior(block.columns.size());
  for (Index t = 0; t < size_of(prior); ++t) {
    if (t >= traits) {
      const bool is_curve = block.columns[t] < model.traits.columns();
      const double sd = is_curve ? niches.curve_sds(block.smooth, t) : model.coupling_sd;
      prior[t] = 1 / (sd * sd);
    }
    if (t < traits && is_separable) prior[t] = community.trait_precisions[t];
    for (Index a = 0; a < p; ++a) {
      const double pull = (t < traits ? model.gamma_mean[t * p + a] : 0) - values(a, t);
      data.gradient(a, t) += prior[t] * pull;
      if (t < traits && !is_separable)
        add_scaled(data.gradient.data(), pull, column_of(model.gamma_precision, t * p + a),
                   traits * p);
    }
  }
  if (!is_separable) return dense_step(std::move(data), prior, model.gamma_precision, random);
  return p * size_of(prior) > kLargestDense ? separable_step(data, prior, random)
                                            : dense_step(std::move(data), prior, {}, random);
}

}  // namespace

Vector gamma_gaps(const Community& community, const Matrix& gamma) {
  Vector gaps;
  for (Index t = 0; t < community.model.traits.columns(); ++t) {
    for (const Index a : community.unpenalised) gaps.push_back(gamma(a, t));
  }
  return add_scaled(std::move(gaps), -1, community.model.gamma_mean);
}

NormalTerms gamma_prior(const Community& community, const NicheDistribution& niches,
                        const std::vector<Index>& rows, Index column) {
  const Model& model = community.model;
  const std::vector<Index>& dense = community.unpenalised;
  const Index count = size_of(rows), first = column * size_of(dense);
  const bool is_trait = column < model.traits.columns();
  const Vector gaps = gamma_gaps(community, niches.gamma);
  NormalTerms terms{Matrix(count, count), Vector(count)};
  for (Index i = 0; i < count; ++i) {
    if (const Index own = place_in(dense, rows[i]); is_trait && own >= 0) {
      const double* precisions = column_of(model.gamma_precision, first + own);
      for (Index l = 0; l < count; ++l) {
        if (const Index other = place_in(dense, rows[l]); other >= 0)
          terms.precision(l, i) = precisions[first + other];
      }
      terms.gradient[i] = -dot(precisions, gaps.data(), size_of(gaps));
      continue;
    }
    double sd = model.coupling_sd;
    for (Index s = 0; s < size_of(model.smooths) && is_trait; ++s) {
      if (place_in(model.smooths[s], rows[i]) >= 0) sd = niches.curve_sds(s, column);
    }
    terms.precision(i, i) = 1 / (sd * sd);
    terms.gradient[i] = -niches.gamma(rows[i], column) / (sd * sd);
  }
  return terms;
}

Matrix step_gamma(const Community& community, NicheDistribution& niches, GammaLikelihood data,
                  RandomStream& random) {
  Matrix& gamma = niches.gamma;
  Matrix step(gamma.rows(), gamma.columns());
  const Matrix gradient = data.gradient;
  const Index size = step.rows() * step.columns();
  for (const Block& block : blocks_of(community, gamma)) {
    if (block.columns[0] > 0 || block.smooth >= 0) {
      data.gradient = gradient;
      add_scaled(data.gradient.data(), -1,
                 multiply(multiply(data.by_covariate, step), data.by_trait).data(), size);
    }
    const Matrix own = block_step(community, niches, data, block, random);
    for (Index t = 0; t < own.columns(); ++t) {
      for (Index a = 0; a < own.rows(); ++a) step(block.rows[a], block.columns[t]) = own(a, t);
    }
  }
  add_scaled(gamma.data(), 1, step.data(), size);
  return step;
}

}  // namespace gannet::jsdm
