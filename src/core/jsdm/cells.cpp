#include "jsdm/cells.hpp"

#include <algorithm>
#include <utility>

#include "jsdm/cpu/cells.hpp"

namespace gannet::jsdm {

ChainCells make_cells(const Responses& responses, Index predictors, Index chains,
                      const Backend& backend) {
  if (backend.on_device) return make_device_cells(responses, predictors, chains);
  ChainCells cells(chains);
  for (auto& own : cells) own = std::make_unique<CpuCells>(responses, predictors, backend);
  return cells;
}

Floats starting_curvatures(const Responses& responses) {
  if (!responses.learns_curvatures()) return {};
  Floats values(responses.signs().size(), 0.4F);
  for (Index at = 0; at < size_of(responses.trials()); ++at)
    values[at] *= std::max(responses.trials()[at], 1.0F);
  return values;
}

Floats to_floats(const Matrix& a) {
  Floats values(a.rows() * a.columns());
  for (Index i = 0; i < size_of(values); ++i) values[i] = static_cast<float>(a.data()[i]);
  return values;
}

Floats row_multipliers(Query query, const RowStep& step) {
  if (query == Query::kDerivative) return step.loadings;
  const Index species = size_of(step.loadings) / step.factors;
  Floats out(species * outputs_of(query, step.factors), 1.0F);
  for (Index a = 0, at = 0; a < step.factors && query == Query::kCurvature; ++a) {
    for (Index b = 0; b <= a; ++b) {
      for (Index j = 0; j < species; ++j)
        out[at++] = step.loadings[a * species + j] * step.loadings[b * species + j];
    }
  }
  return out;
}

Sums make_sums(const Vector& totals, Index width, Vector squares, Index predictors) {
  const Index species = size_of(squares);
  Sums sums{Matrix(predictors, predictors), Matrix(predictors, species), std::move(squares)};
  for (Index j = 0; j < species; ++j) {
    for (Index a = 0; a < predictors; ++a) sums.cross(a, j) = totals[j * width + a];
  }
  for (Index b = 0; b < predictors; ++b) {
    for (Index a = 0; a < predictors; ++a) sums.gram(a, b) = totals[(species + b) * width + a];
  }
  return sums;
}

}  // namespace gannet::jsdm
