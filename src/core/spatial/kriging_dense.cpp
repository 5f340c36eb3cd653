// The full and the predictive process. Both have anchors, which are the units or the knots. A
// place's value is w'v plus a part of its own with variance 1 - w'w, where w is its whitened
// correlation with the anchors and v their whitened values. The full process knows v exactly.

#include <cmath>
#include <stdexcept>
#include <utility>

#include "compute/aligned.hpp"
#include "compute/dense.hpp"
#include "spatial/kriging.hpp"

namespace gannet::spatial {
namespace {

// Each range's matrices are read once for this many packs of places.
constexpr Index kPanelsTogether = 4;

Values values_of(const Matrix& x) { return {x.data(), x.rows() * x.columns()}; }

Matrix root_of(Matrix covariance) {
  for (const double jitter : {0.0, 1e-12, 1e-9, 1e-7}) {
    for (Index i = 0; i < covariance.rows(); ++i) covariance(i, i) += jitter;
    if (std::optional<Matrix> root = cholesky(covariance)) return std::move(*root);
  }
  throw std::runtime_error(
      "A spatial level's distances give no valid correlation. Place its units by coordinates.");
}

// The upper triangular U with U U' the inverse.
Matrix inverse_root(Matrix covariance) {
  return transpose(invert_lower_triangular(root_of(std::move(covariance))));
}

// What one range needs.
struct Basis {
  Matrix whitener;  // w = whitener' correlations
  Matrix spread;    // v has covariance spread spread'; empty if it is known
  Matrix values;    // the mean of v, for each slot of the group
};

// Packs with a place in each lane.
struct Panel {
  Panel(Index anchors, Index slots)
      : scratch(anchors * kLanes),
        w(anchors * kLanes),
        means(slots * kLanes),
        explained(kLanes),
        uncertain(kLanes) {}

  AlignedVector<double> scratch, w;
  AlignedVector<double> means;                 // of w'v, for each slot of a group
  AlignedVector<double> explained, uncertain;  // w'w, and the variance of w'v
};

class DenseKriger final : public Kriger {
 public:
  DenseKriger(Process given, Realisations known, const Runner& runner)
      : Kriger(std::move(given), std::move(known)),
        predictive_(process().method == Method::kPredictiveProcess),
        anchors_(predictive_ ? process().knots : process().units),
        bases_(groups().size()) {
    runner.for_each(size_of(bases_), [&](Index g) { bases_[g] = make_basis(groups()[g]); });
  }

 private:
  // Negligible ones are 0, so that their products are never subnormal and slow.
  Matrix correlations(const Places& from, const Places& to, Ranges range) const {
    Matrix out(from.size(), to.size());
    for (Index j = 0; j < to.size(); ++j) {
      for (Index i = 0; i < from.size(); ++i) {
        const double entry = process().correlation(from, i, to, j, range);
        out(i, j) = std::abs(entry) < 4e-44 ? 0 : entry;
      }
    }
    return out;
  }

  Matrix whitened(const Basis& basis, const Places& places, Ranges range) const {
    return cross_product(basis.whitener, correlations(anchors_, places, range));
  }

  static double own_variance(const Matrix& w, Index place) {
    double sum = 0;
    for (Index a = 0; a < w.rows(); ++a) sum += w(a, place) * w(a, place);
    return std::max(1 - sum, kLeastOwnVariance);
  }

  Basis make_basis(const RangeGroup& group) const {
    Basis basis{inverse_root(correlations(anchors_, anchors_, group.ranges)), {}, {}};
    Matrix values(units(), size_of(group.slots));
    for (Index c = 0; c < values.columns(); ++c) {
      for (Index i = 0; i < units(); ++i) values(i, c) = value(group.slots[c], i);
    }
    if (!predictive_) {
      basis.values = cross_product(basis.whitener, values);
      return basis;
    }
    Matrix w = whitened(basis, process().units, group.ranges);
    for (Index i = 0; i < units(); ++i) {
      const double sd = std::sqrt(own_variance(w, i));
      for (Index a = 0; a < w.rows(); ++a) w(a, i) /= sd;
      for (Index c = 0; c < values.columns(); ++c) values(i, c) /= sd;
    }
    Matrix precision = multiply(w, transpose(w));
    for (Index a = 0; a < w.rows(); ++a) precision(a, a) += 1;
    basis.spread = inverse_root(std::move(precision));
    basis.values = multiply(basis.spread, cross_product(basis.spread, multiply(w, values)));
    return basis;
  }

  // Projects a pack of places, given their distances and any lags to the anchors.
  void project_panel(Index g, Values distances, Values lags, Panel& panel,
                     const Kernels& kernels) const {
    const Buffer scratch = view_of(panel.scratch);
    const Values w = read_only(view_of(panel.w));
    const Covariance& covariance = kernels.covariances[process().covariance];
    kernels.correlate(covariance, distances, usable(groups()[g].ranges.space), scratch);
    if (lags.size() > 0) {
      kernels.correlate(covariance, lags, usable(groups()[g].ranges.time), view_of(panel.w));
      for (Index i = 0; i < lags.size(); ++i) scratch[i] *= w[i];
    }
    kernels.project(values_of(bases_[g].whitener), true, read_only(scratch), view_of(panel.w));
    kernels.sum_squares(w, view_of(panel.explained));
    kernels.project(values_of(bases_[g].values), false, w, view_of(panel.means));
    if (predictive_) {
      kernels.project(values_of(bases_[g].spread), true, w, scratch);
      kernels.sum_squares(read_only(scratch), view_of(panel.uncertain));
    }
  }

  // For each panel, a pack for each anchor.
  AlignedVector<double> panel_distances(const Places& places, Index first, Index count,
                                        bool in_time) const {
    const Index width = anchors_.size() * kLanes;
    AlignedVector<double> distances(width * kPanelsTogether);
    for (Index i = 0; i < count; ++i) {
      for (Index a = 0; a < anchors_.size(); ++a) {
        distances[i / kLanes * width + a * kLanes + i % kLanes] =
            in_time ? lag(anchors_, a, places, first + i)
                    : process().distance(anchors_, a, places, first + i);
      }
    }
    return distances;
  }

  // Calls store(slot, place, mean of w'v, variance of w'v, own variance).
  template <typename Store>
  void sweep(const Places& places, const Runner& runner, const Store& store) const {
    const Index width = anchors_.size() * kLanes;
    const double least = predictive_ ? kLeastOwnVariance : 0;
    runner.for_each(divide_up(places.size(), kPanelsTogether * kLanes), [&](Index block) {
      const Index first = block * kPanelsTogether * kLanes;
      const Index count = std::min(kPanelsTogether * kLanes, places.size() - first);
      const AlignedVector<double> distances = panel_distances(places, first, count, false);
      const AlignedVector<double> lags =
          places.has_time() ? panel_distances(places, first, count, true) : AlignedVector<double>();
      Panel panel(anchors_.size(), slots());
      for (Index g = 0; g < size_of(bases_); ++g) {
        const std::vector<Index>& own = groups()[g].slots;
        for (Index i = 0; i < count; ++i) {
          const Index lane = i % kLanes;
          if (lane == 0) {
            const Index at = i / kLanes * width;
            project_panel(g, {&distances[at], width},
                          lags.empty() ? Values() : Values(&lags[at], width), panel,
                          runner.kriging);
          }
          for (Index c = 0; c < size_of(own); ++c) {
            store(own[c], first + i, panel.means[c * kLanes + lane], panel.uncertain[lane],
                  std::max(1 - panel.explained[lane], least));
          }
        }
      }
    });
  }

  void krige_groups(const Places& targets, Buffer mean, Buffer variance,
                    const Runner& runner) const override {
    sweep(targets, runner, [&](Index slot, Index place, double centre, double shared, double own) {
      mean[slot + slots() * place] = centre;
      variance[slot + slots() * place] = shared + own;
    });
  }

  // With Q the precision, a unit has variance 1 / Q_ii about its value less (Q values)_i / Q_ii.
  void leave_out_groups(Buffer mean, Buffer variance, const Runner& runner) const override {
    const auto store = [&](Index slot, Index unit, double product, double diagonal) {
      mean[slot + slots() * unit] = value(slot, unit) - product / diagonal;
      variance[slot + slots() * unit] = 1 / diagonal;
    };
    if (predictive_) {
      sweep(process().units, runner,
            [&](Index slot, Index unit, double centre, double shared, double own) {
              store(slot, unit, (value(slot, unit) - centre) / own,
                    std::max((own - shared) / (own * own), 1.0));
            });
      return;
    }
    runner.for_each(size_of(bases_), [&](Index g) {
      const Matrix& whitener = bases_[g].whitener;
      const Matrix products = multiply(whitener, bases_[g].values);
      for (Index i = 0; i < units(); ++i) {
        double diagonal = 0;
        for (Index a = i; a < units(); ++a) diagonal += whitener(i, a) * whitener(i, a);
        for (Index c = 0; c < products.columns(); ++c) {
          store(groups()[g].slots[c], i, products(i, c), diagonal);
        }
      }
    });
  }

  Matrix joint_covariance(Index g, const Places& targets, const Places& among) const {
    const Matrix w = whitened(bases_[g], targets, groups()[g].ranges);
    if (predictive_) {
      const Matrix shared = cross_product(bases_[g].spread, w);
      Matrix covariance = cross_product(shared, shared);
      for (Index i = 0; i < targets.size(); ++i) covariance(i, i) += own_variance(w, i);
      return covariance;
    }
    Matrix covariance = correlations(among, among, groups()[g].ranges);
    const Matrix explained = cross_product(w, w);
    for (Index i = 0; i < targets.size() * targets.size(); ++i) {
      covariance.data()[i] -= explained.data()[i];
    }
    return covariance;
  }

  void join_groups(const Places& targets, const Places& among, Buffer noise,
                   const Runner& runner) const override {
    runner.for_each(size_of(bases_), [&](Index g) {
      // Each row's squares sum to its target's variance.
      const Matrix rows = transpose(root_of(joint_covariance(g, targets, among)));
      for (Index i = targets.size() - 1; i >= 0; --i) {
        double squares = 0;
        for (Index j = 0; j <= i; ++j) squares += rows(j, i) * rows(j, i);
        for (const Index slot : groups()[g].slots) {
          double sum = 0;
          for (Index j = 0; j <= i; ++j) sum += rows(j, i) * noise[slot + slots() * j];
          noise[slot + slots() * i] = sum / std::sqrt(squares);
        }
      }
    });
  }

  bool predictive_;
  const Places& anchors_;
  std::vector<Basis> bases_;
};

}  // namespace

std::unique_ptr<Kriger> make_dense_kriger(Process process, Realisations known,
                                          const Runner& runner) {
  return std::make_unique<DenseKriger>(std::move(process), std::move(known), runner);
}

}  // namespace gannet::spatial
