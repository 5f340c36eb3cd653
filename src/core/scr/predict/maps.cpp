#include "scr/predict/maps.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "compute/require.hpp"
#include "scr/cpu/integrator.hpp"
#include "scr/effects/space_use.hpp"
#include "scr/open/population.hpp"
#include "scr/terms/terms.hpp"

namespace gannet::scr {
namespace {

Backend on_cpu(Backend backend) {
  backend.on_device = false;
  return backend;
}

// A likelihood whose cells can be read after each point.
struct Evaluator {
  Evaluator(Model given, const Backend& backend, Monitor& monitor)
      : likelihood(make_likelihood(std::move(given), on_cpu(backend), monitor)) {}

  Summary at(const Vector& point) {
    std::optional<Summary> summary = likelihood.summarise(point);
    if (!summary) throw std::domain_error("The likelihood is zero at these coefficients.");
    return std::move(*summary);
  }

  Likelihood likelihood;
  const Model& model = likelihood.model();
  const MeshTerm& term = dynamic_cast<const MeshTerm&>(likelihood.term(0));
  const Layout& layout = term.layout();
  const CellReader& integrator = dynamic_cast<const CellReader&>(term.integrator());
};

CellReader::Tiles field_of(const CellReader& integrator, Index number) {
  return dynamic_cast<const CpuIntegrator&>(integrator).field(number);
}

void add_to_zones(Matrix& sums, Index row, const std::vector<Index>& zones, Index tile,
                  const Vector& values, double weight) {
  for (Index i = 0; i < kTileCells; ++i) {
    const Index zone = zones[tile * kTileCells + i];
    if (zone >= 0) sums(row, zone) += weight * values[i];
  }
}

void add_stratum_to_zones(ZoneSums& sums, const CellReader& integrator, const Region& region,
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

// Calls visit(class share, tile, values, weight). Each animal's weighted values sum to its
// posterior.
template <typename Visit>
void for_centres(const CellReader& integrator, const Summary& summary, const Visit& visit) {
  for (const ClassShare& of : summary.class_shares) {
    if (of.share == 0) continue;
    const bool moves = of.field >= 0;
    const auto tiles =
        moves ? field_of(integrator, of.field) : integrator.centre_posterior(of.history);
    double total = 0;
    for (const auto& [tile, p] : tiles) total = std::accumulate(p.begin(), p.end(), total);
    for (const auto& [tile, p] : tiles) visit(of, tile, p, of.share / (moves ? total : 1));
  }
}

}  // namespace

std::vector<CentreProbability> activity_centres(Model model, const std::vector<Vector>& points,
                                                const Backend& backend, Monitor& monitor) {
  Evaluator e(std::move(model), backend, monitor);
  std::vector<std::map<Index, Vector>> tiles(animal_count(e.model));
  const Index map_bytes = size_of(e.layout.cell_origins) * Index{sizeof(double)};
  if (e.layout.has_moves())
    check_memory(size_of(tiles) * map_bytes, backend);  // no tile is skipped
  for (Index i = 0; i < size_of(points); ++i) {
    monitor.progress(i, size_of(points));
    const auto add = [&](const ClassShare& of, Index tile, const Vector& values, double weight) {
      Vector& sum = tiles[of.animal].try_emplace(tile, kTileCells).first->second;
      sum = add_scaled(std::move(sum), weight / static_cast<double>(points.size()), values);
    };
    for_centres(e.integrator, e.at(points[i]), add);
  }
  std::vector<CentreProbability> out;
  for (Index animal = 0; animal < size_of(tiles); ++animal) {
    const Index first = size_of(out);
    for (const auto& [tile, sum] : tiles[animal]) {
      for (Index i = 0; i < kTileCells; ++i) {
        const Index cell = e.layout.cell_origins[tile * kTileCells + i];
        if (cell >= 0 && sum[i] > 1e-12) out.push_back({animal, cell, sum[i]});
      }
    }
    std::sort(out.begin() + first, out.end(),
              [](const auto& a, const auto& b) { return a.cell < b.cell; });
  }
  return out;
}

std::vector<Vector> space_use(Model model, const std::vector<Vector>& points,
                              const Backend& backend, Monitor& monitor) {
  require(model.effects.any(), "the animals' effects");
  Evaluator e(std::move(model), backend, monitor);
  const LayoutArrays<Owned>& arrays = e.layout.arrays;
  Index cells = 0;
  for (const Stratum& stratum : e.model.survey.strata) {
    cells += size_of(stratum.exposures) * size_of(stratum.cell_x);
  }
  check_memory(4 * cells * Index{sizeof(double)}, backend);
  std::vector<Vector> maps(animal_count(e.model));
  for (Index i = 0; i < size_of(points); ++i) {
    monitor.progress(i, size_of(points));
    const Summary summary = e.at(points[i]);
    const std::vector<Vector> uses =
        dynamic_cast<const effects::EffectsIntegrator&>(e.integrator).space_use();
    for (const ClassShare& of : summary.class_shares) {
      const Index stratum = arrays.histories[of.history].region;
      const Index first = cells_of(arrays.regions[stratum]).begin;
      maps[of.animal].resize(e.model.survey.strata[stratum].cell_x.size());
      for (Index cell = 0; cell < size_of(uses[of.history]); ++cell) {
        const Index origin = e.layout.cell_origins[first + cell];
        if (origin >= 0) maps[of.animal][origin] += of.share * uses[of.history][cell];
      }
    }
  }
  for (Vector& map : maps) {
    const double total = std::accumulate(map.begin(), map.end(), 0.0);
    for (double& share : map) share /= total;
  }
  return maps;
}

std::vector<ZoneSums> zone_sums(Model model, const std::vector<std::vector<Index>>& zones,
                                Index zone_count, const std::vector<Vector>& points,
                                const Backend& backend, Monitor& monitor) {
  require(!model.open, "an open population");
  Evaluator e(std::move(model), backend, monitor);
  const LayoutArrays<Owned>& arrays = e.layout.arrays;
  require(zones.size() == arrays.regions.size(), "zones");
  std::vector<Index> cell_zones;  // in the layout's order
  for (Index cell = 0; cell < size_of(e.layout.cell_origins); ++cell) {
    const std::vector<Index>& own = zones[arrays.block_region[cell / kBlockCells]];
    const Index origin = e.layout.cell_origins[cell];
    require(origin < size_of(own), "zones");
    cell_zones.push_back(origin < 0 ? -1 : own[origin]);
    require(cell_zones.back() < zone_count, "zones");
  }
  std::vector<ZoneSums> out;
  for (const Vector& point : points) {
    monitor.progress(size_of(out), size_of(points));
    const Summary summary = e.at(point);
    ZoneSums sums{summary.expected, Matrix(size_of(arrays.regions), zone_count),
                  Matrix(size_of(arrays.totals), zone_count),
                  Matrix(animal_count(e.model), zone_count),
                  Matrix(animal_count(e.model) * e.model.classes, zone_count)};
    for (Index s = 0; s < size_of(arrays.regions); ++s) {
      add_stratum_to_zones(sums, e.integrator, arrays.regions[s], s, cell_zones);
    }
    for_centres(e.integrator, summary,
                [&](const ClassShare& of, Index tile, const Vector& values, double weight) {
                  add_to_zones(sums.animals, of.animal, cell_zones, tile, values, weight);
                  add_to_zones(sums.members, of.animal * e.model.classes + of.class_number,
                               cell_zones, tile, values, weight);
                });
    out.push_back(std::move(sums));
  }
  return out;
}

// Without detectors no animal is seen, so the forward algorithm's table B holds all those alive.
std::vector<Matrix> presence_maps(Model model, const std::vector<Vector>& points,
                                  const Backend& backend, Monitor& monitor) {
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
  Evaluator e(std::move(model), backend, monitor);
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
      for (const auto& [tile, alive] : field_of(e.integrator, fields[i])) {
        for (Index k = 0; k < kTileCells; ++k) {
          const Index cell = e.layout.cell_origins[tile * kTileCells + k];
          if (cell >= 0) map(cell, column) += alive[k] * share / mass;
        }
      }
    }
  }
  return maps;
}

}  // namespace gannet::scr
