#include "spatial/neighbours.hpp"

#include <algorithm>
#include <numeric>

#include "compute/special.hpp"

namespace gannet::spatial {
namespace {

constexpr Index kLeafSize = 12;

// The first position of the largest of some changing values, by a tournament tree.
class Tournament {
 public:
  Tournament(Index size, double value) {
    while (leaves_ < size) leaves_ *= 2;
    best_.assign(2 * leaves_, -kInfinity);
    for (Index position = 0; position < size; ++position) set(position, value);
  }

  double at(Index position) const { return best_[leaves_ + position]; }

  void set(Index position, double value) {
    best_[leaves_ + position] = value;
    for (Index node = (leaves_ + position) / 2; node > 0; node /= 2)
      best_[node] = std::max(best_[2 * node], best_[2 * node + 1]);
  }

  Index winner() const {
    Index node = 1;
    while (node < leaves_) node = 2 * node + (best_[2 * node] < best_[node] ? 1 : 0);
    return node - leaves_;
  }

 private:
  Index leaves_ = 1;
  Vector best_;
};

}  // namespace

NeighbourSearch::NeighbourSearch(const Places& units)
    : units_(&units), tree_(units.size()), axes_(units.size()) {
  std::iota(tree_.begin(), tree_.end(), 0);
  const auto along = [&](Index axis) {
    return [&, axis](Index a, Index b) { return units.coords(a, axis) < units.coords(b, axis); };
  };
  for (std::vector<Range> nodes{{0, units.size()}}; !nodes.empty() && !units.tabled();) {
    const Range node = nodes.back();
    nodes.pop_back();
    if (node.size() <= kLeafSize) continue;
    const Index middle = node.begin + node.size() / 2;
    const auto first = tree_.begin() + node.begin, last = tree_.begin() + node.end;
    double widest = 0;
    for (Index axis = 0; axis < units.coords.columns(); ++axis) {
      const auto ends = std::minmax_element(first, last, along(axis));
      const double width = units.coords(*ends.second, axis) - units.coords(*ends.first, axis);
      if (width > widest) axes_[middle] = axis;
      widest = std::max(widest, width);
    }
    std::nth_element(first, tree_.begin() + middle, last, along(axes_[middle]));
    nodes.insert(nodes.end(), {{node.begin, middle}, {middle + 1, node.end}});
  }
}

// Calls visit(unit, separation) for each unit within `reach`. That returns the reach from then on.
template <typename Visit>
void NeighbourSearch::search(const Places& targets, Index target, double reach,
                             const Visit& visit) const {
  const auto offer = [&](Index unit) {
    const double apart = separation(*units_, unit, targets, target);
    if (apart <= reach) reach = visit(unit, apart);
  };
  std::vector<std::pair<Range, double>> nodes;  // each with a lower bound on its separations
  nodes.reserve(32);
  nodes.emplace_back(Range{0, size_of(tree_)}, 0);
  while (!nodes.empty()) {
    auto [node, bound] = nodes.back();
    nodes.pop_back();
    if (bound > reach) continue;
    while (node.size() > kLeafSize && !targets.tabled()) {
      const Index middle = node.begin + node.size() / 2, axis = axes_[middle];
      const double gap = targets.coords(target, axis) - units_->coords(tree_[middle], axis);
      const Range below{node.begin, middle}, above{middle + 1, node.end};
      offer(tree_[middle]);
      nodes.emplace_back(gap < 0 ? above : below, gap * gap);
      node = gap < 0 ? below : above;
    }
    for (Index at = node.begin; at < node.end; ++at) offer(tree_[at]);
  }
}

// The `count` nearest units that are allowed, and any that tie with the last of them.
template <typename Allows>
NeighbourSearch::Found NeighbourSearch::nearest_with_ties(const Places& targets, Index target,
                                                          Index count, const Allows& allows) const {
  Found found;
  found.reserve(count + 4);
  double reach = kInfinity;
  search(targets, target, reach, [&](Index unit, double apart) {
    if (!allows(unit)) return reach;
    const std::pair entry{apart, unit};
    found.insert(std::upper_bound(found.begin(), found.end(), entry), entry);
    if (size_of(found) >= count) reach = found[count - 1].first;
    while (found.back().first > reach) found.pop_back();
    return reach;
  });
  return found;
}

std::vector<Index> NeighbourSearch::nearest(const Places& targets, Index target,
                                            Index count) const {
  const Found found = nearest_with_ties(targets, target, count, [](Index) { return true; });
  std::vector<Index> units(std::min(count, size_of(found)));
  for (Index i = 0; i < size_of(units); ++i) units[i] = found[i].second;
  return units;
}

// No waiting unit is farther from the chosen ones than the newest was, so that bounds each search.
std::vector<Index> NeighbourSearch::maximin_order(Monitor& monitor) const {
  std::vector<Index> order, waiting(tree_.size());
  std::iota(waiting.begin(), waiting.end(), 0);
  std::vector<Index> position = waiting;            // among the waiting, or -1
  Tournament to_chosen(size_of(tree_), kInfinity);  // by position
  for (Index last = size_of(tree_) - 1; last >= 0; --last) {
    monitor.poll();
    const Index next = to_chosen.winner(), unit = order.emplace_back(waiting[next]);
    const double reach = to_chosen.at(next);
    waiting[next] = waiting[last];
    position[waiting[next]] = next;
    position[unit] = -1;
    to_chosen.set(next, to_chosen.at(last));
    to_chosen.set(last, -kInfinity);
    search(*units_, unit, reach, [&](Index other, double apart) {
      if (position[other] >= 0 && apart < to_chosen.at(position[other]))
        to_chosen.set(position[other], apart);
      return reach;
    });
  }
  return order;
}

NeighbourGraph NeighbourSearch::graph(Index neighbours, Monitor& monitor) const {
  NeighbourGraph graph{maximin_order(monitor), std::vector<std::vector<Index>>(tree_.size())};
  std::vector<Index> rank(tree_.size());
  for (Index i = 0; i < size_of(rank); ++i) rank[graph.order[i]] = i;
  for (Index unit = 0; unit < size_of(rank); ++unit) {
    monitor.poll();
    const Found found = nearest_with_ties(*units_, unit, neighbours,
                                          [&](Index other) { return rank[other] < rank[unit]; });
    // Ties are the rule on a lattice, and the graph defines the prior. A unit that ties for the
    // last place is a parent only if it is among the first `neighbours` of these in the ordering.
    for (const auto& [apart, other] : found) {
      const Index own = rank[other];
      const auto is_earlier = [&](const auto& entry) { return rank[entry.second] < own; };
      if (size_of(graph.parents[unit]) < neighbours &&
          (apart < found.back().first ||
           std::count_if(found.begin(), found.end(), is_earlier) < neighbours)) {
        graph.parents[unit].push_back(other);
      }
    }
  }
  return graph;
}

}  // namespace gannet::spatial
