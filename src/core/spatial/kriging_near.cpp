// Kriging from the nearest units. New places are independent given those.

#include <utility>

#include "compute/aligned.hpp"
#include "spatial/kriging.hpp"
#include "spatial/neighbours.hpp"

namespace gannet::spatial {
namespace {

class NearKriger final : public Kriger {
 public:
  NearKriger(Process given, Realisations known)
      : Kriger(std::move(given), std::move(known)),
        search_(process().units),
        inverse_ranges_(divide_up(size_of(groups()), kLanes) * kLanes, 1.0),
        inverse_time_ranges_(inverse_ranges_),
        group_of_(slots(), -1) {
    for (Index g = 0; g < size_of(groups()); ++g) {
      inverse_ranges_[g] = 1 / usable(groups()[g].ranges.space);
      inverse_time_ranges_[g] = 1 / usable(groups()[g].ranges.time);
      for (const Index slot : groups()[g].slots) group_of_[slot] = g;
    }
  }

 private:
  // A column for each neighbour's weight and a last for the variance, and a row for each range.
  Matrix weights_for(const Places& targets, Index target, const std::vector<Index>& near,
                     const Kernels& kernels) const {
    const Index side = size_of(near) + 1;
    const Places& units = process().units;
    Vector distances(side * side), lags(units.has_time() ? side * side : 0);
    const auto measure = [&](Index at, Index unit, const Places& places, Index place) {
      distances[at] = process().distance(units, unit, places, place);
      if (!lags.empty()) lags[at] = lag(units, unit, places, place);
    };
    for (Index a = 0; a < size_of(near); ++a) {
      for (Index b = 0; b < a; ++b) measure(a * side + b, near[a], units, near[b]);
      measure((side - 1) * side + a, near[a], targets, target);
    }
    AlignedVector<double> storage(kLanes * side * (side + 1));
    const Buffer packs(storage.data(), kLanes * side);
    Matrix weights(size_of(inverse_ranges_), side);
    for (Index first = 0; first < weights.rows(); first += kLanes) {
      kernels.krige_near(kernels.covariances[process().covariance],
                         {{distances.data(), side * side}, {&inverse_ranges_[first], kLanes}},
                         {{lags.data(), size_of(lags)}, {&inverse_time_ranges_[first], kLanes}},
                         {&storage[kLanes * side], kLanes * side * side}, packs);
      for (Index a = 0; a < side; ++a) std::copy_n(&packs[a * kLanes], kLanes, &weights(first, a));
    }
    return weights;
  }

  // Adds to `mean`, which must start at zero.
  void regress(const Matrix& weights, const std::vector<Index>& near, double* mean,
               double* variance) const {
    for (Index a = 0; a <= size_of(near); ++a) {
      for (Index slot = 0; slot < slots(); ++slot) {
        if (group_of_[slot] < 0) continue;
        const double weight = weights(group_of_[slot], a);
        if (a < size_of(near)) {
          mean[slot] += weight * value(slot, near[a]);
        } else {
          variance[slot] = weight;
        }
      }
    }
  }

  void krige_groups(const Places& targets, Buffer mean, Buffer variance,
                    const Runner& runner) const override {
    runner.for_each(targets.size(), [&](Index target) {
      const std::vector<Index> near = search_.nearest(targets, target, process().neighbours);
      regress(weights_for(targets, target, near, runner.kriging), near, &mean[slots() * target],
              &variance[slots() * target]);
    });
  }

  // The precision is the sum over units of a a' / f, where a'values is the unit's residual from its
  // parents and f that residual's variance.
  void leave_out_groups(Buffer mean, Buffer variance, const Runner& runner) const override {
    const std::vector<std::vector<Index>> parents =
        search_.graph(process().neighbours, runner.monitor()).parents;
    Matrix products(slots(), units());
    Matrix diagonals(slots(), units());
    // One thread adds the terms, so that their order is fixed.
    constexpr Index kBatch = 256;
    for (Index first = 0; first < units(); first += kBatch) {
      std::vector<Matrix> weights(std::min(kBatch, units() - first));
      runner.for_each(size_of(weights), [&](Index i) {
        weights[i] = weights_for(process().units, first + i, parents[first + i], runner.kriging);
      });
      for (Index i = 0; i < size_of(weights); ++i) {
        add_terms(first + i, parents[first + i], weights[i], products, diagonals);
      }
    }
    for (Index unit = 0; unit < units(); ++unit) {
      for (Index slot = 0; slot < slots(); ++slot) {
        if (group_of_[slot] < 0) continue;
        mean[slot + slots() * unit] =
            value(slot, unit) - products(slot, unit) / diagonals(slot, unit);
        variance[slot + slots() * unit] = 1 / diagonals(slot, unit);
      }
    }
  }

  void add_terms(Index unit, const std::vector<Index>& near, const Matrix& weights,
                 Matrix& products, Matrix& diagonals) const {
    Vector expected(slots());
    Vector spread(slots());
    regress(weights, near, expected.data(), spread.data());
    for (Index a = 0; a <= size_of(near); ++a) {
      const Index member = a < size_of(near) ? near[a] : unit;
      for (Index slot = 0; slot < slots(); ++slot) {
        if (group_of_[slot] < 0) continue;
        const double entry = member == unit ? 1 : -weights(group_of_[slot], a);
        const double residual = value(slot, unit) - expected[slot];
        products(slot, member) += entry * residual / spread[slot];
        diagonals(slot, member) += entry * entry / spread[slot];
      }
    }
  }

  NeighbourSearch search_;
  Vector inverse_ranges_, inverse_time_ranges_;
  std::vector<Index> group_of_;  // each slot's, or -1
};

}  // namespace

std::unique_ptr<Kriger> make_near_kriger(Process process, Realisations known) {
  return std::make_unique<NearKriger>(std::move(process), std::move(known));
}

}  // namespace gannet::spatial
