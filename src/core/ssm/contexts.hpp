#pragma once
// A context is what all particles of one filter share at one time: the parameters, the covariates,
// the guide, and any arithmetic on those alone. This holds the contexts of many filters.

#include "ssm/machine.hpp"
#include "ssm/plan.hpp"

namespace gannet::ssm {

// Filters lie side by side in groups, one in each SIMD lane. A blank context follows the last time.
struct ContextLayout {
  Index times = 0, rows = 0, width = 0;

  GANNET_HOST_DEVICE Index context_size() const { return rows * width; }
  GANNET_HOST_DEVICE Index group_size() const { return (times + 1) * context_size(); }
  GANNET_HOST_DEVICE Index start(Index filter, Index time) const {
    return filter / width * group_size() + time * context_size() + filter % width;
  }
};

// Filter i is block i % blocks at point i / blocks.
class Contexts {
 public:
  Contexts(const Model& model, Index rows) : model_(model), rows_(rows) {}

  // Makes room for the filters of these points, in groups of at most `width`.
  void assign(HostView<const Vector> points, Index width);
  Index groups() const { return divide_up(filters(), layout_.width); }
  Index filters() const { return points_.size() * model_.blocks; }

  // Writes a group's parameters and covariates.
  void fill_inputs(Index group);

  // Runs the routines on a group's contexts in turn. It starts from zeros, and leaves in `carried`
  // the `rows` rows that the last routine gave.
  enum class Direction { kForward, kBackward };
  void sweep(const Staged& routines, Direction direction, Index group, Machine& machine, Index rows,
             AlignedVector<double>& carried);

  // Writes all that a group's particles will read.
  void complete(const Plan& plan, Index group, Machine& machine);

  const ContextLayout& layout() const { return layout_; }
  const AlignedVector<double>& values() const { return values_; }

 private:
  const Model& model_;
  Index rows_;
  HostView<const Vector> points_;
  ContextLayout layout_;
  AlignedVector<double> values_;
};

}  // namespace gannet::ssm
