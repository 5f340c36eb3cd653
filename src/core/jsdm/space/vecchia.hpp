#pragma once
// Vecchia's (1988) sparse form of a normal: each unit is a weighted sum of its parents, plus an
// independent innovation. Its precision is W'W, where W is triangular in the units' order.

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "compute/matrix.hpp"
#include "compute/monitor.hpp"
#include "spatial/process.hpp"

namespace gannet::jsdm {

// The units linked to unit u are linked[starts[u]], ..., linked[starts[u + 1] - 1].
struct Links {
  std::vector<Index> starts{0};
  std::vector<std::int32_t> linked;

  explicit Links(const std::vector<std::vector<Index>>& lists);

  double sum(Index unit, const std::vector<float>& weights, const Vector& x) const {
    double total = 0;
    for (Index e = starts[unit]; e < starts[unit + 1]; ++e) total += weights[e] * x[linked[e]];
    return total;
  }
};

struct Pattern {
  std::vector<Index> order;
  Links parents, children;
};
using SharedPattern = std::shared_ptr<const Pattern>;

SharedPattern neighbour_pattern(const spatial::Places& units, Index neighbours, Monitor& monitor);

struct Vecchia {
  explicit Vecchia(Index units);  // independent, of variance 1
  Vecchia(SharedPattern given, const std::function<double(Index, Index)>& correlation);

  Vector whiten(const Vector& x) const;             // W x
  Vector whiten_transposed(const Vector& x) const;  // W' x
  Vector unwhiten(Vector x) const;                  // W^-1 x
  Vector unwhiten_transposed(Vector x) const;       // W'^-1 x
  double log_determinant() const;                   // of the covariance

  // Near the posterior, if each unit's data have this precision, and the prior's SD is `sd`. Its
  // precision is never too low.
  Vecchia with_data(Vector precisions, double sd = 1) const;

  SharedPattern pattern;
  std::vector<float> from_parents, to_children;  // the weights, times the child's scale
  Vector scales;                                 // one over the SD of each innovation

 private:
  void fill_children();
};

Vecchia vecchia_of(const spatial::Process& process, SharedPattern pattern, spatial::Ranges range);

}  // namespace gannet::jsdm
