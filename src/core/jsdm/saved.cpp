#include "jsdm/saved.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/archive.hpp"

namespace gannet::jsdm {
namespace {

template <typename Archive, typename AnyState>
void visit(Archive& archive, AnyState& state) {
  archive(state.sweeps);
  archive(state.coefficients);
  archive(state.gamma);
  archive(state.v_inverse);
  archive(state.rho);
  archive(state.variances);
  archive(state.sizes);
  archive(state.psi);
  archive(state.delta);
  archive(state.ranges);
  archive(state.scores);
  for (auto& pending : state.pending) {
    archive(pending.value);
    archive(pending.observed);
    archive(pending.missing);
  }
  archive(state.shapes.thresholds);
  archive(state.shapes.gap_means);
  if (!state.shapes.gap_means.empty()) archive(state.shapes.gap_precision);
  archive(state.detection.coefficients);
  archive(state.detection.means);
  archive(state.detection.precisions);
  archive(state.detection.information);
  archive(state.curve_sds);
  archive(state.described.curve_sds);
  archive(state.weights);
  archive(state.weight_psi);
  archive(state.weight_delta);
  archive(state.included);
  archive(state.dormant);
  if (state.described.gamma.rows() == 0) return;
  archive(state.described.gamma);
  archive(state.described.v_inverse);
  archive(state.described.rho);
}

bool all_positive(const Vector& values) {
  return std::all_of(values.begin(), values.end(), [](double x) { return x > 0; });
}

bool is_on_grids(const Community& community, const State& state) {
  for (Index r = 0; r < size_of(community.levels); ++r) {
    const Range columns = community.levels[r].columns;
    for (Index c = columns.begin; c < columns.end; ++c) {
      if (!in_range(state.ranges[c], community.model.levels[r].range_count())) return false;
    }
  }
  const Index rhos = size_of(community.model.tree.rho.values());
  return in_range(state.rho, rhos) && in_range(state.described.rho, rhos);
}

bool has_variances(const Model& model, const State& state) {
  for (Index j = 0; j < model.species(); ++j) {
    const bool may_be_zero = model.responses.family(j).may_lack_residual();
    if (state.variances[j] < 0 || (state.variances[j] == 0 && !may_be_zero)) return false;
  }
  return true;
}

bool has_indicators(const Model& model, const State& state) {
  for (Index s = 0; s < size_of(model.selections); ++s) {
    for (const std::vector<Index>& group : model.selections[s].groups) {
      const double first = state.included(group[0], s);
      const auto differs = [&](Index j) { return state.included(j, s) != first; };
      if ((first != 0 && first != 1) || std::any_of(group.begin(), group.end(), differs))
        return false;
    }
  }
  return true;
}

bool fills(const Floats& values, const Responses& responses, Index columns) {
  return size_of(values) == responses.blocks() * kBlockRows * columns &&
         std::all_of(values.begin(), values.end(), [](float x) { return std::isfinite(x); });
}

}  // namespace

Vector saved_numbers(const Chain& chain) {
  StateWriter writer;
  visit(writer, chain.state);
  return writer.values();
}

void restore(Chain& chain, const SavedChain& saved, Index sweeps) {
  const Model& model = chain.community.model;
  State state = chain.state;
  StateReader reader(saved.numbers);
  visit(reader, state);
  reader.finish();
  require_saved(state.sweeps == sweeps && in_range(sweeps, 2'000'000'000) &&
                is_on_grids(chain.community, state) && has_variances(model, state) &&
                is_valid(model, state.shapes) && is_valid(state.detection) &&
                all_positive(state.sizes) && all_positive(state.delta) &&
                all_positive(state.weight_delta) && has_indicators(model, state) &&
                fills(saved.predictors, model.responses, model.predictors()) &&
                fills(saved.latent, model.responses, model.species()));
  // Any curvatures give valid draws, so a state may lack them.
  if (!saved.curvatures.empty()) {
    require_saved(fills(saved.curvatures, model.responses, model.species()) &&
                  *std::min_element(saved.curvatures.begin(), saved.curvatures.end()) >= 0);
    chain.cells.set_curvatures(saved.curvatures);
  }
  chain.state = std::move(state);
  chain.cells.set_predictors({0, model.predictors()}, saved.predictors);
  chain.cells.set_latent(saved.latent);
  load_detection(model.responses, chain.state.detection, chain.cells);
}

}  // namespace gannet::jsdm
