#include "jsdm/shapes.hpp"

#include <algorithm>
#include <cmath>

namespace gannet::jsdm {
namespace {

Index own_count(const Model& model, Index species) {
  const Shape shape = model.responses.family(species).shape;
  if (shape == Shape::kClasses) return model.classes - 1;
  return shape == Shape::kShares ? 2 : 0;
}

// Near the normal's quantile at the share of the responses that are under `value`.
double rough_quantile(const SpeciesSummary& summary, double value) {
  auto under = static_cast<double>(summary.observed - summary.present);
  for (const auto& [own, frequency] : summary.positive_counts)
    under += own < value ? static_cast<double>(frequency) : 0;
  return std::log((under + 0.5) / (static_cast<double>(summary.observed) - under + 0.5)) / 2;
}

}  // namespace

Index threshold_count(const Model& model) {
  Index most = 0;
  for (Index j = 0; j < model.species(); ++j) most = std::max(most, own_count(model, j));
  return most;
}

Shapes starting_shapes(const Model& model) {
  const Index count = threshold_count(model);
  if (count == 0) return {};
  Shapes shapes{Matrix(count, model.species()),
                Vector(std::max<Index>(model.classes - 2, 0), kGapMean), 4};
  std::fill_n(shapes.thresholds.data(), count * model.species(), kNoThreshold);
  for (Index j = 0; j < model.species(); ++j) {
    const SpeciesSummary& summary = model.responses.summary(j);
    const FamilyProperties& family = model.responses.family(j);
    if (family.shape == Shape::kShares) {
      shapes.thresholds(0, j) = family.typical_predictor(summary) + rough_quantile(summary, 0);
      shapes.thresholds(1, j) = shapes.thresholds(0, j) + std::exp(kShareGapMean);
    } else if (family.shape == Shape::kClasses) {
      shapes.thresholds(0, j) = 0;
      for (Index k = 1; k + 1 < model.classes; ++k) {
        const auto value = static_cast<double>(k);
        const double gap = rough_quantile(summary, value + 1) - rough_quantile(summary, value);
        shapes.thresholds(k, j) = shapes.thresholds(k - 1, j) + std::max(gap, 0.2);
      }
    }
  }
  return shapes;
}

Thresholds thresholds_of(const Model& model, const Shapes& shapes, Index species) {
  Thresholds own;
  own.count = static_cast<int>(own_count(model, species));
  for (int k = 0; k < own.count; ++k) own.at[k] = static_cast<float>(shapes.thresholds(k, species));
  return own;
}

bool is_valid(const Model& model, const Shapes& shapes) {
  for (Index j = 0; j < model.species(); ++j) {
    for (Index k = 1; k < own_count(model, j); ++k) {
      if (shapes.thresholds(k, j) <= shapes.thresholds(k - 1, j)) return false;
    }
  }
  return shapes.gap_precision > 0;
}

}  // namespace gannet::jsdm
