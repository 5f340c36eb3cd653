// Distances that are not straight lines: tables, and least-cost paths.

#include "scr/checks.hpp"

namespace gannet::test {
namespace {

// Joins neighbouring cells. Their irregular covariates leave no two paths of equal cost.
scr::PathGraph lattice_graph(const scr::Stratum& stratum, Index across) {
  const Index cells = across * across;
  const double step = stratum.cell_x[1] - stratum.cell_x[0];
  scr::PathGraph graph{size_of(stratum.site_x), Matrix(cells, 2), {}, {}};
  for (Index cell = 0; cell < cells; ++cell) {
    graph.covariates(cell, 0) = stratum.surface(cell, 0);
    graph.covariates(cell, 1) = stratum.surface(cells - 1 - cell, 0);
    if (cell % across > 0) graph.edges.push_back({cell, cell - 1, step});
    if (cell >= across) graph.edges.push_back({cell - across, cell, step});
  }
  for (Index site = 0; site < graph.sites; ++site) {
    const auto steps = [&](const Vector& of_sites, const Vector& of_cells) {
      return std::lround((of_sites[site] - of_cells[0]) / step);
    };
    const Index home =
        steps(stratum.site_x, stratum.cell_x) + across * steps(stratum.site_y, stratum.cell_y);
    graph.departures.push_back({site, {home, home, step / 4}});
    graph.departures.push_back({site, {home, home + 1, step * 0.75}});
  }
  return graph;
}

// Bellman and Ford's algorithm.
Matrix relaxed_costs(const scr::PathGraph& graph, const Vector& coefficients) {
  const Vector log_resistances = multiply(graph.covariates, coefficients);
  const auto cost = [&](const scr::Edge& edge) {
    return edge.length *
           (std::exp(log_resistances[edge.from]) + std::exp(log_resistances[edge.to])) / 2;
  };
  Matrix costs(graph.covariates.rows(), graph.sites);
  std::fill_n(costs.data(), costs.rows() * costs.columns(), kInfinity);
  bool changed = false;
  const auto offer = [&](double& best, double candidate) {
    changed = changed || candidate < best;
    best = std::min(best, candidate);
  };
  for (const auto& [site, edge] : graph.departures) offer(costs(edge.to, site), cost(edge));
  while (std::exchange(changed, false)) {
    for (const scr::Edge& edge : graph.edges) {
      for (Index site = 0; site < graph.sites; ++site) {
        offer(costs(edge.to, site), costs(edge.from, site) + cost(edge));
        offer(costs(edge.from, site), costs(edge.to, site) + cost(edge));
      }
    }
  }
  return costs;
}

const Vector kResistance{0.3, -0.2};

scr::PathGraph default_graph() {
  return lattice_graph(simulate({}).survey.strata[0], Design{}.cells_across);
}

// Gives the model a table for each session, made from its paths at kResistance.
scr::Model with_tables(scr::Model model, const std::vector<scr::PathGraph>& graphs) {
  model.survey.tabled_distances = true;
  for (const scr::PathGraph& graph : graphs) {
    model.distances.push_back(relaxed_costs(graph, kResistance));
  }
  return model;
}

std::vector<scr::PathGraph> graphs_of(const scr::Model& model) {
  std::vector<scr::PathGraph> graphs;
  graphs.reserve(model.survey.strata.size());
  for (const scr::Stratum& stratum : model.survey.strata) {
    graphs.push_back(lattice_graph(stratum, std::lround(std::sqrt(stratum.cell_x.size()))));
  }
  return graphs;
}

}  // namespace

TEST_CASE("distances: least costs are those of Bellman and Ford, on any number of threads") {
  const scr::PathGraph graph = default_graph();
  Monitor monitor;
  const Matrix distances = least_costs(graph, kResistance, false, 1, monitor).distances;
  check_about(distances, relaxed_costs(graph, kResistance), 1e-14);
  CHECK(entries_of(least_costs(graph, kResistance, true, 2, monitor).distances) ==
        entries_of(distances));
}

TEST_CASE("distances: the derivatives of least costs match differences") {
  const scr::PathGraph graph = default_graph();
  Monitor monitor;
  const scr::PathCosts costs = least_costs(graph, kResistance, true, 1, monitor);
  for (const Index cell : {0, 400, 612, 1224}) {
    const auto log_cost = [&](const Vector& x) {
      return std::log(least_costs(graph, x, false, 1, monitor).distances(cell, 12));
    };
    check_about({costs.derivatives[0](cell, 12), costs.derivatives[1](cell, 12)},
                numerical_gradient(log_cost, kResistance, 1e-6), 1e-8);
  }
}

TEST_CASE("distances: an island is infinitely far") {
  const scr::PathGraph graph{1, Matrix(3, 0), {{0, 1, 5}}, {{0, {0, 0, 2}}}};
  Monitor monitor;
  CHECK(entries_of(least_costs(graph, {}, false, 1, monitor).distances) == Vector{2, 7, kInfinity});
}

TEST_CASE_TEMPLATE("distances: a table with unreachable cells", Path, Cpu, Device) {
  for (const scr::ShapeKind shape : kShapes) {
    CAPTURE(shape);
    Design design;
    design.function.shape = shape;
    design.sessions = 2;
    const scr::Model plain = simulate(design);
    scr::Model reference = with_tables(plain, graphs_of(plain));
    scr::Model model = reference;
    // The naive formulas need finite distances.
    for (Index cell = 600; cell < 640; ++cell) {
      model.distances[0](cell, 3) = kInfinity;
      reference.distances[0](cell, 3) = 1e15;
    }
    const Vector point = plausible_point(design);
    check_likelihood<Path>(model, point, naive_log_likelihood(reference, point));
  }
}

TEST_CASE_TEMPLATE("distances: capped detectors compete over the tabled distances", Path, Cpu,
                   Device) {
  Design design;
  design.detector = Detector::kCapped;
  const scr::Model plain = simulate(design);
  check_against_naive<Path>(with_tables(plain, graphs_of(plain)), plausible_point(design));
}

TEST_CASE_TEMPLATE("distances: a fitted resistance", Path, Cpu, Device) {
  for (const scr::ShapeKind shape : kShapes) {
    CAPTURE(shape);
    Design design;
    design.function.shape = shape;
    design.detector = shape == scr::ShapeKind::kExponential ? Detector::kCapped : Detector::kTrap;
    design.sites_across = 3;
    design.cells_across = 16;
    design.buffer = 1500;
    design.sessions = 2;
    scr::Model model = simulate(design);
    Vector point = plausible_point(design);
    const double expected = naive_log_likelihood(with_tables(model, graphs_of(model)), point);
    model.survey.tabled_distances = true;
    model.paths = graphs_of(model);
    for (const double coefficient : kResistance) {
      model.design.push_back({size_of(model.offsets), model.coefficient_count++, 1});
      model.offsets.push_back(0);
      point.push_back(coefficient);
    }
    check_likelihood<Path>(model, point, expected, 2e-6);  // wider steps would switch paths
  }
}

}  // namespace gannet::test
