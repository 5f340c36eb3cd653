// The cells' answers about steps, against each cell's log density written out in double precision.
#include <algorithm>
#include <cmath>

#include "compute/dense.hpp"
#include "compute/special.hpp"
#include "jsdm/simulation.hpp"
#include "support/backends.hpp"
#include "support/compare.hpp"

namespace gannet::test {
namespace {

using jsdm::Query;

// Several blocks and panels, a part-filled block, and more predictors than one tile holds.
const CommunityDesign kWide{
    150,
    {kProbit, kNormal, kPoisson, kLognormalPoisson, kNegativeBinomial, kBinomial, kProbit, kPoisson,
     kProbit, kNormal, kBinomial, kProbit, kLognormalPoisson, kNegativeBinomial},
    {{7, 3}, {1, 12}},
    false,
    true,
    false,
    0,
    false,
    0.4};

struct Stepping {
  explicit Stepping(const Backend& backend)
      : world(simulate_world(kWide, engine)),
        loaded(world, backend, 1),
        species(size_of(kWide.families)),
        predictors(
            from_blocks(loaded.chain.cells.predictors(), kWide.rows, world.model.predictors())),
        means(multiply(predictors, transpose(world.state.coefficients))) {
    std::vector<jsdm::StepTask> tasks(species);
    for (Index j = 0; j < species; ++j) {
      tasks[j] = {kWide.families[j], static_cast<float>(world.state.variances[j]),
                  static_cast<float>(world.state.sizes[j]), 0,
                  kWide.families[j] == kProbit ? 1.0F : 0.0F};
    }
    loaded.chain.cells.start_steps(jsdm::to_floats(world.state.coefficients), tasks);
  }

  double log_density(Index i, Index j, double step) const {
    const jsdm::Responses& responses = world.model.responses;
    const Index at = jsdm::place_of(i, j, species);
    if (responses.signs()[at] == 0) return 0;
    const jsdm::Family family = kWide.families[j];
    const double y = responses.values()[at], offset = responses.offsets()[at];
    const double variance = world.state.variances[j], size = world.state.sizes[j];
    const double mean = means(i, j) + step, link = mean + offset;
    if (family == kProbit) return std::log(normal_cdf(y > 0 ? link : -link));
    if (family == kBinomial)
      return y * std::log(normal_cdf(link)) +
             (responses.trials()[at] - y) * std::log(normal_cdf(-link));
    if (family == kPoisson) return y * link - std::exp(link);
    if (family == kNegativeBinomial) return y * link - (y + size) * std::log(size + std::exp(link));
    const double z = world.latent(i, j) + (family == kNormal ? 0 : step / (1 + variance * y));
    return (family == kNormal ? 0 : y * z - std::exp(z + offset)) -
           (z - mean) * (z - mean) / (2 * variance);
  }

  // Rows by species.
  Matrix answers(Query query, const Matrix& steps) const {
    constexpr double kGap = 1e-4;
    Matrix out = steps;
    for (Index j = 0; j < species; ++j) {
      for (Index i = 0; i < steps.rows(); ++i) {
        const auto at = [&](double gap) { return log_density(i, j, steps(i, j) + gap); };
        if (query == Query::kGain) out(i, j) = at(0) - log_density(i, j, 0);
        if (query == Query::kDerivative) out(i, j) = (at(kGap) - at(-kGap)) / (2 * kGap);
        if (query == Query::kCurvature)
          out(i, j) = (2 * at(0) - at(kGap) - at(-kGap)) / (kGap * kGap);
      }
    }
    return out;
  }

  Matrix random_steps(Index rows, Index columns) {
    Matrix steps(rows, columns);
    std::normal_distribution<float> normal(0, 0.2F);
    for (Index i = 0; i < rows * columns; ++i) steps.data()[i] = normal(engine);
    return steps;
  }

  std::mt19937_64 engine{4};
  World world;
  LoadedChain loaded;
  Index species;
  Matrix predictors, means;
};

Matrix ones(Index rows) {
  Matrix out(rows, 1);
  std::fill_n(out.data(), rows, 1.0);
  return out;
}

TEST_CASE_TEMPLATE("a species' gain, gradient and curvature are those of its cells", Where, Cpu,
                   Device) {
  Where::run([](const Backend& backend) {
    Stepping own(backend);
    jsdm::Cells& cells = own.loaded.chain.cells;
    const Matrix steps = own.random_steps(own.predictors.columns(), own.species);
    const Matrix by_cell = multiply(own.predictors, steps),
                 gains = own.answers(Query::kGain, by_cell);
    const Range all{0, own.species};
    check_about(cells.query_species(Query::kGain, all, jsdm::to_floats(steps)),
                cross_product(ones(kWide.rows), gains), 2e-4);
    const Matrix gradients =
        cross_product(own.predictors, own.answers(Query::kDerivative, by_cell));
    check_about(cells.query_species(Query::kDerivative, all, jsdm::to_floats(steps)), gradients,
                2e-3);
    check_about(
        cells.query_species(Query::kDerivative, {4, 5}, jsdm::to_floats(copy_columns(steps, 4, 1))),
        copy_columns(gradients, 4, 1), 2e-3);
    // The probit's is exact when it is learned at once, and the normal's always.
    const Matrix exact = own.answers(Query::kCurvature, Matrix(kWide.rows, own.species));
    const Matrix pairs = cells.query_species(Query::kCurvature, all, {});
    for (const Index j : {0, 1, 11}) {
      const Matrix gram = weighted_gram(own.predictors, copy_column(exact, j));
      for (Index a = 0, pair = 0; a < gram.rows(); ++a) {
        for (Index b = 0; b <= a; ++b)
          CHECK(pairs(pair++, j) == Near{gram(a, b), 1e-4 * gram(0, 0)});
      }
    }
    // After a step is taken, the step back undoes its gain.
    cells.query_species(Query::kTakeStep, all, jsdm::to_floats(steps));
    Matrix back(steps.rows(), steps.columns());
    add_scaled(back.data(), -1, steps.data(), steps.rows() * steps.columns());
    const Matrix undone = cells.query_species(Query::kGain, all, jsdm::to_floats(back));
    for (Index j = 0; j < own.species; ++j)
      CHECK(-undone(0, j) ==
            about(dot(column_of(gains, j), ones(kWide.rows).data(), kWide.rows), 2e-4));
  });
}

TEST_CASE_TEMPLATE("a row's gain and gradient are those of its cells", Where, Cpu, Device) {
  Where::run([](const Backend& backend) {
    Stepping own(backend);
    const Matrix loadings = own.random_steps(own.species, 3),
                 steps = own.random_steps(kWide.rows, 3);
    const Matrix by_cell = multiply(steps, transpose(loadings));
    const auto ask = [&](Query query) {
      return from_blocks(own.loaded.chain.cells.query_rows(
                             query, {3, jsdm::to_floats(loadings), in_blocks(steps)}),
                         kWide.rows, jsdm::outputs_of(query, 3));
    };
    check_about(ask(Query::kGain), multiply(own.answers(Query::kGain, by_cell), ones(own.species)),
                1e-4);
    check_about(ask(Query::kDerivative),
                multiply(own.answers(Query::kDerivative, by_cell), loadings), 1e-4);
  });
}

}  // namespace
}  // namespace gannet::test
