#include "jsdm/space/vecchia.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "compute/interrupts.hpp"
#include "jsdm/formulas/overrelaxation.hpp"
#include "spatial/neighbours.hpp"

namespace gannet::jsdm {
namespace {

SharedPattern pattern_of(const spatial::NeighbourGraph& graph) {
  std::vector<std::vector<Index>> children(graph.parents.size());
  for (Index u = 0; u < size_of(children); ++u) {
    for (const Index parent : graph.parents[u]) children[parent].push_back(u);
  }
  return std::make_shared<const Pattern>(
      Pattern{graph.order, Links(graph.parents), Links(children)});
}

}  // namespace

Links::Links(const std::vector<std::vector<Index>>& lists) {
  for (const auto& list : lists) {
    linked.insert(linked.end(), list.begin(), list.end());
    starts.push_back(size_of(linked));
  }
}

SharedPattern neighbour_pattern(const spatial::Places& units, Index neighbours, Monitor& monitor) {
  return pattern_of(spatial::NeighbourSearch(units).graph(neighbours, monitor));
}

Vecchia::Vecchia(Index units) : scales(units, 1.0) {
  spatial::NeighbourGraph graph{std::vector<Index>(units), std::vector<std::vector<Index>>(units)};
  std::iota(graph.order.begin(), graph.order.end(), 0);
  pattern = pattern_of(graph);
}

Vecchia::Vecchia(SharedPattern given, const std::function<double(Index, Index)>& correlation)
    : pattern(std::move(given)),
      from_parents(pattern->parents.linked.size()),
      scales(pattern->order.size()) {
  Matrix root;
  for (Index u = 0; u < size_of(scales); ++u) {
    if (u % 256 == 0) heed_interrupt();
    const Index first = pattern->parents.starts[u], count = pattern->parents.starts[u + 1] - first;
    const std::int32_t* parents = pattern->parents.linked.data() + first;
    if (root.rows() != count) root = Matrix(count, count);
    Vector weights(count);
    for (Index a = 0; a < count; ++a) {
      weights[a] = correlation(u, parents[a]);
      root(a, a) = 1 + spatial::kJitter;
      for (Index b = a + 1; b < count; ++b) root(b, a) = correlation(parents[a], parents[b]);
    }
    factorise_or_fail(root, "the neighbours of a spatial unit");
    solve_lower(root, weights);
    scales[u] =
        1 / std::sqrt(std::max(1 + spatial::kJitter - dot(weights, weights), spatial::kJitter));
    solve_transposed(root, weights);
    for (Index a = 0; a < count; ++a)
      from_parents[first + a] = static_cast<float>(weights[a] * scales[u]);
  }
  fill_children();
}

void Vecchia::fill_children() {
  std::vector<Index> next = pattern->children.starts;
  to_children.resize(from_parents.size());
  for (Index e = 0; e < size_of(from_parents); ++e)
    to_children[next[pattern->parents.linked[e]]++] = from_parents[e];
}

Vector Vecchia::whiten(const Vector& x) const {
  Vector white(x.size());
  for (Index u = 0; u < size_of(x); ++u)
    white[u] = scales[u] * x[u] - pattern->parents.sum(u, from_parents, x);
  return white;
}

Vector Vecchia::whiten_transposed(const Vector& x) const {
  Vector out(x.size());
  for (Index u = 0; u < size_of(x); ++u)
    out[u] = scales[u] * x[u] - pattern->children.sum(u, to_children, x);
  return out;
}

Vector Vecchia::unwhiten(Vector x) const {
  for (const Index u : pattern->order)
    x[u] = (x[u] + pattern->parents.sum(u, from_parents, x)) / scales[u];
  return x;
}

Vector Vecchia::unwhiten_transposed(Vector x) const {
  for (Index i = size_of(x) - 1; i >= 0; --i) {
    const Index u = pattern->order[i];
    x[u] = (x[u] + pattern->children.sum(u, to_children, x)) / scales[u];
  }
  return x;
}

double Vecchia::log_determinant() const {
  double sum = 0;
  for (const double scale : scales) sum -= 2 * std::log(scale);
  return sum;
}

// A modified incomplete Cholesky factorisation. What a unit's data say of its parents jointly is
// shared out among them singly.
Vecchia Vecchia::with_data(Vector precisions, double sd) const {
  for (double& value : precisions) value *= sd * sd;
  Vecchia out = *this;
  const Links& parents = pattern->parents;
  for (Index i = size_of(scales) - 1; i >= 0; --i) {
    const Index u = pattern->order[i];
    const double total = scales[u] * scales[u] + precisions[u];
    out.scales[u] = std::sqrt(total) / sd;
    double passed = 0;
    for (Index e = parents.starts[u]; e < parents.starts[u + 1]; ++e)
      passed += std::abs(from_parents[e]);
    passed *= precisions[u] / total;
    const double kept = scales[u] / (out.scales[u] * sd * sd);
    for (Index e = parents.starts[u]; e < parents.starts[u + 1]; ++e) {
      precisions[parents.linked[e]] += passed * std::abs(from_parents[e]);
      out.from_parents[e] = static_cast<float>(from_parents[e] * kept);
    }
  }
  out.fill_children();
  return out;
}

Vecchia vecchia_of(const spatial::Process& process, SharedPattern pattern, spatial::Ranges range) {
  return {std::move(pattern), [&](Index u, Index v) {
            return process.correlation(process.units, u, process.units, v, range);
          }};
}

}  // namespace gannet::jsdm
