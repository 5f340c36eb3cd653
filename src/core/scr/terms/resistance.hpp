#pragma once
// Ecological distance: the cost of the least-cost path, over a resistance that is fitted.
// Add it to a term before any submodel that uses distances.

#include <algorithm>
#include <utility>

#include "compute/threads.hpp"
#include "scr/mesh_term.hpp"

namespace gannet::scr {

class Resistance final : public Submodel {
 public:
  Resistance(MeshTerm& term, const Backend& backend, Monitor& monitor)
      : term_(term),
        run_(term.runs().resistance),
        threads_(usable_threads(backend.threads)),
        monitor_(monitor) {}

  Index capacity() const override { return 1; }  // a batch shares one table of distances

  void forward(MeshBatch& batch) override {
    const Vector coefficients = slice(batch.predictors[0], run_.begin, run_.size());
    distances_.clear();
    derivatives_.assign(std::max<Index>(run_.size(), 1), {});
    for (const PathGraph& graph : term_.model().paths) {
      PathCosts costs = least_costs(graph, coefficients, batch.need == infer::Need::kGradient,
                                    threads_, monitor_);
      distances_.push_back(std::move(costs.distances));
      for (Index j = 0; j < size_of(costs.derivatives); ++j) {
        derivatives_[j].push_back(std::move(costs.derivatives[j]));
      }
    }
    term_.set_distances(lay_out_distances(term_.layout(), distances_, derivatives_[0]));
  }

  // The kernels differentiate by one coefficient at a time, so each needs a pass of its own.
  void reverse(MeshBatch& batch) override {
    Vector gradient(run_.size());
    for (Index j = 0; j < run_.size(); ++j) {
      if (j > 0) {
        term_.set_distances(lay_out_distances(term_.layout(), distances_, derivatives_[j]));
        term_.reverse(batch, this);
      }
      for (const SetGradient& set : batch.gradients[0].sets) gradient[j] += set.resistance;
    }
    std::copy(gradient.begin(), gradient.end(), batch.predictor_gradients[0].begin() + run_.begin);
  }

 private:
  MeshTerm& term_;
  Range run_;
  int threads_;
  Monitor& monitor_;
  std::vector<Matrix> distances_;                 // by stratum
  std::vector<std::vector<Matrix>> derivatives_;  // by coefficient, then by stratum
};

}  // namespace gannet::scr
