#pragma once

#include <cmath>
#include <vector>

#include "compute/matrix.hpp"
#include "compute/special.hpp"

namespace gannet::infer {

// An impossible point has the value -infinity and nothing else.
struct Evaluation {
  double value = -kInfinity;
  Vector gradient;
  Vector derived;  // what to keep of this point if it becomes a draw

  bool possible() const { return std::isfinite(value); }
};

enum class Need { kValue, kGradient };

// All that the optimiser and the samplers see of a model. They ask for as many points at once as
// they can, which is what fills a GPU. A point's result must not depend on the rest of its batch.
class LogDensity {
 public:
  virtual ~LogDensity() = default;
  virtual Index dimension() const = 0;
  virtual std::vector<Evaluation> evaluate(const std::vector<Vector>& points, Need need) = 0;
};

}  // namespace gannet::infer
