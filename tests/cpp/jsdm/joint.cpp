#include "jsdm/joint.hpp"

#include "compute/dense.hpp"
#include "compute/special.hpp"
#include "jsdm/steps.hpp"
#include "support/backends.hpp"

namespace gannet::test {
namespace {

using jsdm::Chain;

// Those that have heavy tails are squashed.
void add_niche_statistics(const Chain& chain, Statistics& out) {
  const jsdm::State& state = chain.state;
  const Matrix deviations = jsdm::deviations_of(chain.community, state);
  const double rho = chain.community.model.tree.rho.values()[state.rho];
  out["rho"] = rho;
  out["log V"] = std::log(state.v_inverse(1, 1));
  out["V correlation"] =
      state.v_inverse(0, 2) / std::sqrt(state.v_inverse(0, 0) * state.v_inverse(2, 2));
  for (Index a = 0; a < 3; ++a) {
    const std::string name = std::to_string(a);
    out["gamma " + name] = state.gamma(a, a % 2);
    out["gamma squared"] +=
        state.gamma(a, 0) * state.gamma(a, 0) + state.gamma(a, 1) * state.gamma(a, 1);
    out["beta " + name] = state.coefficients(0, a);
    out["beta squared " + name] = std::log(
        dot(column_of(state.coefficients, a), column_of(state.coefficients, a), deviations.rows()));
    out["sisters"] += (rho - 0.5) * std::tanh(4 * std::abs(deviations(0, a) - deviations(1, a)));
    for (Index b = 0; b < 3; ++b) {
      out["deviations"] += state.v_inverse(a, b) * dot(column_of(deviations, a),
                                                       column_of(deviations, b), deviations.rows());
    }
  }
}

void add_factor_statistics(const Chain& chain, const Matrix& predictors, Statistics& out) {
  const jsdm::State& state = chain.state;
  const Vector taus = jsdm::taus_of(chain.community, state);
  const Index rows = predictors.rows(), species = state.psi.rows();
  for (Index c = 3; c < predictors.columns(); ++c) {
    const std::string name = " " + std::to_string(c);
    const double* loadings = column_of(state.coefficients, c);
    const double* factor = column_of(predictors, c);
    const auto range = static_cast<double>(state.ranges[c]);
    out["delta" + name] = std::log(state.delta[c]);
    out["range" + name] = range;
    out["loadings" + name] = std::log(dot(loadings, loadings, species));
    out["factor" + name] = std::log(dot(factor, factor, rows));
    out["smoothness" + name] = (range - 1.3) * std::tanh(factor[0] * factor[rows - 1]);
    out["location" + name] = std::tanh(std::abs(dot(factor, predictors.data(), rows)) / 8);
    out["overlap" + name] =
        std::tanh(std::abs(dot(factor, column_of(predictors, c - 1), rows)) / 4);
    out["with intercepts" + name] =
        std::tanh(factor[0] * dot(loadings, state.coefficients.data(), species));
    for (Index a = 0; a < 3 && state.gamma.columns() > 2; ++a) {
      const double coupling = state.gamma(a, c - 1);
      out["coupling" + name] += coupling * coupling;
      out["coupling by factor" + name] +=
          coupling * std::tanh(dot(factor, column_of(predictors, a), rows) / 4);
    }
    for (Index j = 0; j < species; ++j) {
      out["psi" + name] += state.psi(j, c);
      out["shrinkage" + name] += state.psi(j, c) * taus[c] * loadings[j] * loadings[j];
    }
  }
}

// Each factor's prior density, alone and together with its range.
void add_range_statistics(const Chain& chain, Statistics& out) {
  for (Index r = 0; r < size_of(chain.community.levels); ++r) {
    const jsdm::LevelPlan& plan = chain.community.levels[r];
    const Matrix scores = jsdm::scores_of(chain, r);
    for (Index h = 0; h < scores.columns(); ++h) {
      const Index c = plan.columns.begin + h, range = chain.state.ranges[c];
      const Vector white = plan.field->at(range)->whiten(copy_column(scores, h));
      const double excess = dot(white, white) - static_cast<double>(scores.rows());
      out["whitened " + std::to_string(c)] = excess;
      out["range in time " + std::to_string(c)] =
          chain.community.model.levels[r].ranges_at(range).time;
      out["whitened by range, level " + std::to_string(r)] += excess * static_cast<double>(range);
    }
  }
}

void add_shape_statistics(const Chain& chain, Statistics& out) {
  const jsdm::Shapes& shapes = chain.state.shapes;
  for (Index j = 0; j < shapes.thresholds.columns(); ++j) {
    const std::string name = " of species " + std::to_string(j);
    out["threshold" + name] = shapes.thresholds(0, j);
    for (Index k = 1; k < jsdm::thresholds_of(chain.community.model, shapes, j).count; ++k) {
      const double gap = std::log(shapes.thresholds(k, j) - shapes.thresholds(k - 1, j));
      out["gap " + std::to_string(k) + name] = gap;
      if (shapes.thresholds(0, j) == 0)
        out["gaps"] += shapes.gap_precision * std::pow(gap - shapes.gap_means[k - 1], 2);
    }
  }
  for (const double mean : shapes.gap_means) out["gap means"] += mean * mean;
  out["gap precision"] = std::log(shapes.gap_precision);
}

// The squared distances of a species' shares from their means, over their variances.
double share_misfit(const Chain& chain, Index j, const double* means) {
  const jsdm::Responses& responses = chain.community.model.responses;
  double sum = 0;
  for (Index i = 0; i < responses.rows(); ++i) {
    const Index at = jsdm::place_of(i, j, responses.species());
    const double y = responses.values()[at];
    const double mean = normal_cdf(means[i] + responses.offsets()[at]);
    if (y > 0 && y < 1) sum += std::pow(y - mean, 2) / (mean * (1 - mean) + 1e-9);
  }
  return sum * (chain.state.sizes[j] + 1);
}

void add_detection_statistics(const Chain& chain, Statistics& out) {
  const jsdm::Detection& detection = chain.state.detection;
  for (Index a = 0; a < size_of(detection.means); ++a) {
    const std::string name = " " + std::to_string(a);
    out["detection mean" + name] = detection.means[a] * detection.means[a];
    out["detection precision" + name] = std::log(detection.precisions[a]);
    for (Index j = 0; j < detection.coefficients.columns(); ++j) {
      if (!chain.community.model.responses.family(j).has_visits) continue;
      const double own = detection.coefficients(a, j);
      out["alpha" + name] += own;
      out["alpha by intercept" + name] += own * chain.state.coefficients(j, 0);
      out["alpha squared" + name] +=
          detection.precisions[a] * std::pow(own - detection.means[a], 2);
    }
  }
}

// Of any smooth, axes and selections.
void add_term_statistics(const Chain& chain, Statistics& out) {
  const jsdm::State& state = chain.state;
  const Matrix deviations = jsdm::deviations_of(chain.community, state);
  if (!chain.community.model.smooths.empty()) {
    out["smooth SD"] = 1 / std::sqrt(state.v_inverse(1, 1));
    out["smooth mean"] = state.gamma(1, 0) * state.gamma(1, 0);
    out["curve SD"] = state.curve_sds(0, 0) + state.curve_sds(0, 1);
    out["standardised curve"] = std::pow(state.gamma(1, 1) / state.curve_sds(0, 1), 2);
  }
  double tau = 1;
  for (Index h = 0; h < state.weights.columns(); ++h) {
    const std::string name = " of axis " + std::to_string(h);
    tau *= state.weight_delta[h];
    out["tau" + name] = std::log(tau);
    out["log V" + name] = std::log(state.v_inverse(2 - h, 2 - h));
    for (Index k = 0; k < state.weights.rows(); ++k) {
      const double square = state.weights(k, h) * state.weights(k, h);
      out["weights" + name] += std::tanh(square);
      out["shrinkage" + name] += tau * state.weight_psi(k, h) * square;
    }
  }
  for (Index s = 0; s < state.included.columns(); ++s) {
    const std::string name = " by selection " + std::to_string(s);
    for (Index j = 0; j < state.included.rows(); ++j) {
      out["included" + name] += state.included(j, s);
      out["deviations" + name] += state.included(j, s) * std::tanh(std::abs(deviations(j, 1)));
      out["dormant"] += std::tanh(state.dormant(j, 1) * state.gamma(1, 0));
    }
    out["agreement" + name] = state.included(0, s) * state.included(2, s);
  }
  for (const Index c : chain.community.common_columns) {
    for (Index j = 0; j < state.psi.rows(); ++j)
      out["held loadings"] += std::abs(state.coefficients(j, c) * std::sqrt(state.delta[c]) - 1);
  }
}

Statistics statistics_of(const Chain& chain) {
  const jsdm::State& state = chain.state;
  const Index rows = chain.community.model.responses.rows(), species = state.psi.rows();
  const Matrix predictors = from_blocks(chain.cells.predictors(), rows, state.psi.columns());
  const Matrix latent = latent_of(chain.cells, rows, species);
  const Matrix means = multiply(predictors, transpose(state.coefficients));
  Statistics out;
  add_niche_statistics(chain, out);
  add_range_statistics(chain, out);
  add_term_statistics(chain, out);
  add_shape_statistics(chain, out);
  add_detection_statistics(chain, out);
  add_factor_statistics(chain, predictors, out);
  for (Index j = 0; j < species; ++j) {
    const std::string name = " of species " + std::to_string(j);
    const Vector residuals = add_scaled(copy_column(latent, j), -1, copy_column(means, j));
    out["size" + name] = std::log(state.sizes[j]);
    out["means" + name] = std::log(dot(column_of(means, j), column_of(means, j), rows));
    out["first mean" + name] = std::tanh(means(1, j));
    if (chain.community.model.responses.summary(j).family == kOrderedBeta)
      out["shares"] += share_misfit(chain, j, column_of(means, j));
    if (state.variances[j] == 0) continue;
    out["variance" + name] = std::log(state.variances[j]);
    out["residuals" + name] = dot(residuals, residuals) / state.variances[j];
    out["residuals by variance" + name] =
        (out["residuals" + name] - static_cast<double>(rows)) * (1 + out["variance" + name]);
    out["first residual" + name] = residuals[0];
    for (Index i = 0; i < rows; ++i) out["above 0" + name] += latent(i, j) > 0 ? 1 : 0;
    out["latent" + name] = std::log(dot(column_of(latent, j), column_of(latent, j), rows));
  }
  return out;
}

}  // namespace

Verdict judge(const CommunityDesign& design, const Step& step, const Backend& backend,
              int replicates, const std::function<void(jsdm::Model&)>& corrupt) {
  std::mt19937_64 engine(2024);
  Statistics means;
  Verdict verdict;
  for (int replicate = 0; replicate < replicates; ++replicate) {
    World world = simulate_world(design, engine);
    if (corrupt) corrupt(world.model);
    LoadedChain loaded(world, backend, replicate);
    if (design.is_hamiltonian && !loaded.community.has_counts)
      loaded.community.hamiltonian_period = 2;
    Statistics before = statistics_of(loaded.chain);
    for (int round = 0; round < 4; ++round, ++loaded.chain.state.sweeps) {
      step(loaded.chain);
      jsdm::update_rows(loaded.chain);
    }
    for (const auto& [name, after] : statistics_of(loaded.chain)) {
      means[name] += (after - before[name]) / replicates;
      verdict.changes[name] += (after - before[name]) * (after - before[name]) / replicates;
    }
  }
  for (const auto& [name, mean] : means) {
    // Single precision changes even a statistic that no update touches.
    const double score = std::abs(mean) / std::sqrt(verdict.changes[name] / replicates + 1e-10);
    if (score < verdict.score) continue;
    verdict.score = score;
    verdict.statistic = name;
  }
  return verdict;
}

void check_kept(const Verdict& verdict, const std::vector<std::string>& moved) {
  CAPTURE(verdict.statistic);
  CHECK(verdict.score < kLargestScore);
  for (const std::string& name : moved) {
    CAPTURE(name);
    CHECK(verdict.changes.at(name) > 1e-3);
  }
}

int replicates(int usual) {
  return std::getenv("GANNET_LONG_TESTS") != nullptr ? 20 * usual : usual;
}

Backend one_thread() { return {false, 1, instruction_set_named("auto")}; }

void check_step(const CommunityDesign& design, const Step& step,
                const std::vector<std::string>& moved) {
  check_kept(judge(design, step, one_thread(), replicates(1500)), moved);
}

}  // namespace gannet::test
