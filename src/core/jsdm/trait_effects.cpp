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
};

// G with the levels that are coupled to every covariate, and then each other level.
std::vector<Block> blocks_of(const Community& community, const Matrix& gamma) {
  const Model& model = community.model;
  std::vector<Block> blocks{
      {std::vector<Index>(gamma.rows()), std::vector<Index>(model.traits.columns())}};
  std::iota(blocks[0].rows.begin(), blocks[0].rows.end(), 0);
  std::iota(blocks[0].columns.begin(), blocks[0].columns.end(), 0);
  for (const LevelPlan& plan : community.levels) {
    if (plan.coupled.empty() || gamma.columns() == model.traits.columns()) continue;
    Block& block = size_of(plan.coupled) == gamma.rows()
                       ? blocks[0]
                       : blocks.emplace_back(Block{plan.coupled, {}});
    for (Index c = plan.columns.begin; c < plan.columns.end; ++c)
      block.columns.push_back(model.coupling_of(c));
  }
  return blocks;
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

Matrix block_step(const Community& community, const Matrix& gamma, const GammaLikelihood& whole,
                  const Block& block, RandomStream& random) {
  constexpr Index kLargestDense = 24;  // below which eigenvectors cost more than they save
  const Model& model = community.model;
  GammaLikelihood data{part_of(whole.gradient, block.rows, block.columns),
                       part_of(whole.by_trait, block.columns, block.columns),
                       part_of(whole.by_covariate, block.rows, block.rows)};
  const Index p = size_of(block.rows), traits = block.columns[0] == 0 ? model.traits.columns() : 0;
  const bool is_separable = traits == 0 || !community.trait_precisions.empty();
  const Matrix values = part_of(gamma, block.rows, block.columns);
  Vector prior(block.columns.size());
  for (Index t = 0; t < size_of(prior); ++t) {
    if (t >= traits) prior[t] = 1 / (model.coupling_sd * model.coupling_sd);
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

NormalTerms gamma_prior(const Model& model, const Matrix& gamma, const std::vector<Index>& rows,
                        Index column) {
  const Index count = size_of(rows), first = column * gamma.rows();
  const Vector gaps =
      add_scaled({gamma.data(), gamma.data() + size_of(model.gamma_mean)}, -1, model.gamma_mean);
  NormalTerms terms{Matrix(count, count), Vector(count)};
  for (Index i = 0; i < count; ++i) {
    if (column >= model.traits.columns()) {
      terms.precision(i, i) = 1 / (model.coupling_sd * model.coupling_sd);
      terms.gradient[i] = -gamma(rows[i], column) * terms.precision(i, i);
      continue;
    }
    const double* precisions = column_of(model.gamma_precision, first + rows[i]);
    for (Index l = 0; l < count; ++l) terms.precision(l, i) = precisions[first + rows[l]];
    terms.gradient[i] = -dot(precisions, gaps.data(), size_of(gaps));
  }
  return terms;
}

Matrix step_gamma(const Community& community, Matrix& gamma, GammaLikelihood data,
                  RandomStream& random) {
  Matrix step(gamma.rows(), gamma.columns());
  const Matrix gradient = data.gradient;
  const Index size = step.rows() * step.columns();
  for (const Block& block : blocks_of(community, gamma)) {
    if (block.columns[0] > 0) {
      data.gradient = gradient;
      add_scaled(data.gradient.data(), -1,
                 multiply(multiply(data.by_covariate, step), data.by_trait).data(), size);
    }
    const Matrix own = block_step(community, gamma, data, block, random);
    for (Index t = 0; t < own.columns(); ++t) {
      for (Index a = 0; a < own.rows(); ++a) step(block.rows[a], block.columns[t]) = own(a, t);
    }
  }
  add_scaled(gamma.data(), 1, step.data(), size);
  return step;
}

}  // namespace gannet::jsdm
