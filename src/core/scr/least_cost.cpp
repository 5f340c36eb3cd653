#include "scr/least_cost.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <queue>
#include <utility>

#include "compute/require.hpp"
#include "compute/special.hpp"
#include "compute/threads.hpp"

namespace gannet::scr {
namespace {

// The graph at one value of the coefficients, with each cell's edges together.
class Paths {
 public:
  Paths(const PathGraph& graph, const Vector& coefficients)
      : covariates_(graph.covariates),
        resistances_(multiply(graph.covariates, coefficients)),
        starts_(graph.covariates.rows() + 1),
        steps_(2 * graph.edges.size()),
        departures_(graph.sites) {
    for (double& value : resistances_) value = std::exp(value);
    for (const Edge& edge : graph.edges) {
      ++starts_[edge.from];
      ++starts_[edge.to];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (const Edge& edge : graph.edges) {
      steps_[--starts_[edge.from]] = step_along(edge);
      steps_[--starts_[edge.to]] = step_along({edge.to, edge.from, edge.length});
    }
    for (const Departure& departure : graph.departures) {
      departures_[departure.site].push_back(step_along(departure.edge));
    }
  }

  void search_from(Index site, PathCosts& costs) const {
    const Index cells = size_of(resistances_);
    double* distances = &costs.distances(0, site);
    std::fill_n(distances, cells, kInfinity);
    std::vector<Arrival> arrivals(cells);
    using Entry = std::pair<double, Index>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> frontier;
    const auto offer = [&](const Step& step, double before, bool is_departure) {
      if (!(before + step.cost < distances[step.edge.to])) return;
      distances[step.edge.to] = before + step.cost;
      arrivals[step.edge.to] = {&step.edge, is_departure};
      frontier.emplace(before + step.cost, step.edge.to);
    };
    for (const Step& step : departures_[site]) offer(step, 0, true);
    while (!frontier.empty()) {
      const auto [distance, cell] = frontier.top();
      frontier.pop();
      if (distance > distances[cell]) continue;
      set_derivatives(site, arrivals[cell], costs);
      for (Index i = starts_[cell]; i < starts_[cell + 1]; ++i) offer(steps_[i], distance, false);
    }
  }

 private:
  struct Step {
    Edge edge;
    double cost;
  };

  struct Arrival {
    const Edge* edge;
    bool is_departure;
  };

  Step step_along(const Edge& edge) const {
    return {edge, edge.length * (resistances_[edge.from] + resistances_[edge.to]) / 2};
  }

  // The least-cost path is fixed for a small change of the coefficients (the envelope theorem).
  void set_derivatives(Index site, Arrival arrival, PathCosts& costs) const {
    const auto [from, to, length] = *arrival.edge;
    const double distance = costs.distances(to, site);
    for (Index j = 0; j < size_of(costs.derivatives) && distance > 0; ++j) {
      const double before =
          arrival.is_departure ? 0 : costs.derivatives[j](from, site) * costs.distances(from, site);
      const double added =
          length / 2 *
          (resistances_[from] * covariates_(from, j) + resistances_[to] * covariates_(to, j));
      costs.derivatives[j](to, site) = (before + added) / distance;
    }
  }

  const Matrix& covariates_;
  Vector resistances_;
  std::vector<Index> starts_;
  std::vector<Step> steps_;
  std::vector<std::vector<Step>> departures_;
};

}  // namespace

void validate(const PathGraph& graph) {
  const Index cells = graph.covariates.rows();
  const auto is_sound = [&](const Edge& edge) {
    return in_range(edge.from, cells) && in_range(edge.to, cells) && std::isfinite(edge.length) &&
           edge.length >= 0;
  };
  require(cells > 0 && graph.sites >= 0 &&
              all_finite(graph.covariates.data(), cells * graph.covariates.columns()),
          "resistance");
  // Every site has a departure, so a damaged count cannot ask for vast memory.
  require(graph.sites <= size_of(graph.departures), "paths");
  require(std::all_of(graph.edges.begin(), graph.edges.end(), is_sound), "paths");
  for (const Departure& departure : graph.departures) {
    require(in_range(departure.site, graph.sites) && is_sound(departure.edge), "paths");
  }
}

PathCosts least_costs(const PathGraph& graph, const Vector& coefficients, bool with_gradient,
                      int threads, Monitor& monitor) {
  const Paths paths(graph, coefficients);
  PathCosts costs{Matrix(graph.covariates.rows(), graph.sites), {}};
  if (with_gradient) costs.derivatives.assign(coefficients.size(), costs.distances);
  const Index sites_between_polls = Index{16} * threads;
  for (Index first = 0; first < graph.sites; first += sites_between_polls) {
    monitor.poll();
    parallel_for(std::min(sites_between_polls, graph.sites - first), threads, 1,
                 [&](Index i) { paths.search_from(first + i, costs); });
  }
  return costs;
}

}  // namespace gannet::scr
