#include "scr/predict/maps.hpp"

#include <cmath>
#include <map>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "compute/require.hpp"
#include "scr/cpu/integrator.hpp"
#include "scr/open/population.hpp"
#include "scr/terms/terms.hpp"

namespace gannet::scr {
namespace {

// A likelihood whose cells can be read after each point.
struct Evaluator {
  Evaluator(Model given, int threads, Monitor& monitor)
      : backend{false, threads, instruction_set_named("auto")},
        likelihood(make_likelihood(std::move(given), backend, monitor)) {}

  Summary at(const Vector& point) {
    std::optional<Summary> summary = likelihood.summarise(point);
    if (!summary) throw std::domain_error("The likelihood is zero at these coefficients.");
    return std::move(*summary);
  }

  Backend backend;
  Likelihood likelihood;
  const Model& model = likelihood.model();
  const MeshTerm& term = dynamic_cast<const MeshTerm&>(likelihood.term(0));
  const Layout& layout = term.layout();
  const CpuIntegrator& integrator = dynamic_cast<const CpuIntegrator&>(term.integrator());
};

// An animal in one class, in the order of Summary::class_shares.
struct ClassHistory {
  Index animal;
  Index history;     // in the layout
  Index field = -1;  // with movement, this holds its centre instead
};

std::vector<ClassHistory> class_histories(const Evaluator& e) {
  std::vector<ClassHistory> out;
  Index number = 0;
  if (const auto* open = dynamic_cast<const OpenTerm*>(&e.term)) {
    for (const Mixture& animal : open->plan().animals) {
      for (const Component& c : animal) out.push_back({number, c.histories[0], c.last_field});
      ++number;
    }
    return out;
  }
  for (Index s = 0; s < size_of(e.model.populations); ++s) {
    auto history = e.layout.merged[s].begin();
    for (const Animal& animal : e.model.populations[s].animals) {
      const Index classes = animal.known_class < 0 ? e.model.classes : 1;
      for (Index c = 0; c < classes; ++c) out.push_back({number, *history++});
      ++number;
    }
  }
  return out;
}

// The zone of each cell in the layout's order.
std::vector<Index> laid_out_zones(const Layout& layout,
                                  const std::vector<std::vector<Index>>& zones, Index zone_count) {
  require(zones.size() == layout.arrays.regions.size(), "zones");
  std::vector<Index> out;
  for (Index cell = 0; cell < size_of(layout.cell_origins); ++cell) {
    const std::vector<Index>& own = zones[layout.arrays.block_region[cell / kBlockCells]];
    const Index origin = layout.cell_origins[cell];
    require(origin < size_of(own), "zones");
    out.push_back(origin < 0 ? -1 : own[origin]);
    require(out.back() < zone_count, "zones");
  }
  return out;
}

void add_to_zones(Matrix& sums, Index row, const std::vector<Index>& zones, Index tile,
                  const Vector& values, double weight) {
  for (Index i = 0; i < kTileCells; ++i) {
    const Index zone = zones[tile * kTileCells + i];
    if (zone >= 0) sums(row, zone) += weight * values[i];
  }
}

void add_stratum_to_zones(ZoneSums& sums, const CpuIntegrator& integrator, const Region& region,
                          Index stratum, const std::vector<Index>& zones) {
  Vector values(kTileCells);
  double mass = 0;
  for (Index tile = region.tiles.begin; tile < region.tiles.end; ++tile) {
    for (Index i = 0; i < kTileCells; ++i) {
      mass += values[i] = std::exp(integrator.log_weights()[tile * kTileCells + i]);
    }
    add_to_zones(sums.masses, stratum, zones, tile, values, 1);
    for (Index total = region.totals.begin; total < region.totals.end; ++total) {
      integrator.seen_by_cell(total, tile, view_of(values));
      add_to_zones(sums.seen, total, zones, tile, values, 1);
    }
  }
  for (Index zone = 0; zone < sums.masses.columns(); ++zone) {
    sums.masses(stratum, zone) /= mass;
    for (Index t = region.totals.begin; t < region.totals.end; ++t) sums.seen(t, zone) /= mass;
  }
}

constexpr double kNegligible = 1e-12;

// Keeps only the tiles that count, since a closed population may have very many animals.
std::vector<CentreProbability> closed_centres(Evaluator& e, const std::vector<Vector>& points,
                                              Monitor& monitor) {
  const std::vector<ClassHistory> histories = class_histories(e);
  std::vector<std::map<Index, Vector>> tiles(animal_count(e.model));
  for (Index i = 0; i < size_of(points); ++i) {
    monitor.progress(i, size_of(points));
    const Summary summary = e.at(points[i]);
    for (Index h = 0; h < size_of(histories); ++h) {
      const double weight = summary.class_shares[h] / static_cast<double>(points.size());
      if (weight == 0) continue;
      for (const auto& [tile, shares] : e.integrator.centre_posterior(histories[h].history)) {
        Vector& sum = tiles[histories[h].animal].try_emplace(tile, kTileCells).first->second;
        sum = add_scaled(std::move(sum), weight, shares);
      }
    }
  }
  std::vector<CentreProbability> out;
  for (Index animal = 0; animal < size_of(tiles); ++animal) {
    for (const auto& [tile, sum] : tiles[animal]) {
      for (Index i = 0; i < kTileCells; ++i) {
        const Index cell = e.layout.cell_origins[tile * kTileCells + i];
        if (cell >= 0 && sum[i] > kNegligible) out.push_back({animal, cell, sum[i]});
      }
    }
  }
  return out;
}

// By cell as given, and up to a factor.
Vector last_centre(const Evaluator& e, const ClassHistory& history, Index cells) {
  if (history.field >= 0) return e.integrator.field(history.field);
  Vector out(cells);
  for (const auto& [tile, shares] : e.integrator.centre_posterior(history.history)) {
    for (Index i = 0; i < kTileCells; ++i) {
      const Index cell = e.layout.cell_origins[tile * kTileCells + i];
      if (cell >= 0) out[cell] = shares[i];
    }
  }
  return out;
}

std::vector<CentreProbability> open_centres(Evaluator& e, const std::vector<Vector>& points,
                                            Monitor& monitor) {
  const std::vector<ClassHistory> histories = class_histories(e);
  const Index cells = size_of(e.model.survey.strata[0].cell_x);
  check_memory(animal_count(e.model) * cells * Index{sizeof(double)}, e.backend);
  std::vector<Vector> sums(animal_count(e.model), Vector(cells));
  for (Index i = 0; i < size_of(points); ++i) {
    monitor.progress(i, size_of(points));
    const Summary summary = e.at(points[i]);
    for (Index h = 0; h < size_of(histories); ++h) {
      const double weight = summary.class_shares[h] / static_cast<double>(points.size());
      if (weight == 0) continue;
      const Vector centre = last_centre(e, histories[h], cells);
      Vector& sum = sums[histories[h].animal];
      sum = add_scaled(std::move(sum), weight / std::accumulate(centre.begin(), centre.end(), 0.0),
                       centre);
    }
  }
  std::vector<CentreProbability> out;
  for (Index animal = 0; animal < size_of(sums); ++animal) {
    for (Index cell = 0; cell < cells; ++cell) {
      if (sums[animal][cell] > kNegligible) out.push_back({animal, cell, sums[animal][cell]});
    }
  }
  return out;
}

}  // namespace

std::vector<CentreProbability> activity_centres(Model model, const std::vector<Vector>& points,
                                                int threads, Monitor& monitor) {
  Evaluator e(std::move(model), threads, monitor);
  return (e.model.open ? open_centres : closed_centres)(e, points, monitor);
}

std::vector<ZoneSums> zone_sums(Model model, const std::vector<std::vector<Index>>& zones,
                                Index zone_count, const std::vector<Vector>& points, int threads,
                                Monitor& monitor) {
  require(!model.open, "an open population");
  Evaluator e(std::move(model), threads, monitor);
  const LayoutArrays<Owned>& arrays = e.layout.arrays;
  const std::vector<Index> cell_zones = laid_out_zones(e.layout, zones, zone_count);
  const std::vector<ClassHistory> histories = class_histories(e);
  std::vector<ZoneSums> out;
  for (const Vector& point : points) {
    monitor.progress(size_of(out), size_of(points));
    const Summary summary = e.at(point);
    ZoneSums sums{summary.expected, Matrix(size_of(arrays.regions), zone_count),
                  Matrix(size_of(arrays.totals), zone_count),
                  Matrix(animal_count(e.model), zone_count)};
    for (Index s = 0; s < size_of(arrays.regions); ++s) {
      add_stratum_to_zones(sums, e.integrator, arrays.regions[s], s, cell_zones);
    }
    for (Index h = 0; h < size_of(histories); ++h) {
      if (summary.class_shares[h] == 0) continue;
      for (const auto& [tile, shares] : e.integrator.centre_posterior(histories[h].history)) {
        add_to_zones(sums.animals, histories[h].animal, cell_zones, tile, shares,
                     summary.class_shares[h]);
      }
    }
    out.push_back(std::move(sums));
  }
  return out;
}

// With no detectors, the forward algorithm's table of those alive and unseen holds all those alive.
std::vector<Matrix> presence_maps(Model model, const std::vector<Vector>& points, int threads,
                                  Monitor& monitor) {
  if (!model.open) throw std::invalid_argument("The population is closed.");
  validate(model);
  Stratum& stratum = model.survey.strata[0];
  const Index cells = size_of(stratum.cell_x);
  const Index primaries = model.open->primaries();
  const Index classes = model.classes;
  stratum.field_hazards.clear();
  stratum.exposures.clear();
  stratum.detections.clear();
  stratum.captures.clear();
  model.populations[0].animals.clear();
  model.open->records.clear();
  model.open->removed.clear();
  model.count_model = CountModel::kConditional;
  Evaluator e(std::move(model), threads, monitor);
  const std::vector<Index>& fields = dynamic_cast<const OpenTerm&>(e.term).plan().unseen_fields;
  std::vector<Matrix> maps;
  for (const Vector& point : points) {
    monitor.progress(size_of(maps), size_of(points));
    e.at(point);
    const HostView<double> log_weights = e.integrator.log_weights();
    double mass = 0;
    for (Index i = 0; i < log_weights.size(); ++i) mass += std::exp(log_weights[i]);
    const Vector log_shares =
        log_softmax(slice(linear_predictors(e.model, point), e.term.runs().mixture.begin, classes));
    Matrix& map = maps.emplace_back(cells, size_of(fields) / classes);
    for (Index i = 0; i < size_of(fields); ++i) {
      const Index variant = i / primaries;
      const Index column = variant / classes * primaries + i % primaries;
      const double share = std::exp(log_shares[variant % classes]);
      const Vector alive = e.integrator.field(fields[i]);
      for (Index cell = 0; cell < cells; ++cell) map(cell, column) += alive[cell] * share / mass;
    }
  }
  return maps;
}

}  // namespace gannet::scr
