#include "scr/centres.hpp"

#include <cmath>
#include <map>
#include <utility>

#include "compute/require.hpp"
#include "scr/cpu/integrator.hpp"
#include "scr/likelihood.hpp"

namespace gannet::scr {
namespace {

// A history as given: whose it is, and its place in the layout.
struct OwnedHistory {
  Index animal, place;
};

std::vector<OwnedHistory> owned_histories(const Model& model, const Layout& layout,
                                          Index& animals) {
  std::vector<OwnedHistory> histories;
  for (Index s = 0; s < size_of(model.populations); ++s) {
    auto place = layout.merged[s].begin();
    for (const Animal& animal : model.populations[s].animals) {
      for (Index c = 0; c < (animal.known_class < 0 ? model.classes : 1); ++c) {
        histories.push_back({animals, *place++});
      }
      ++animals;
    }
  }
  return histories;
}

// The zone of each cell in the layout's order.
std::vector<Index> laid_out_zones(const Likelihood& likelihood,
                                  const std::vector<std::vector<Index>>& zones, Index zone_count) {
  const Layout& layout = likelihood.layout();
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
      integrator.see(total, tile, view_of(values));
      add_to_zones(sums.seen, total, zones, tile, values, 1);
    }
  }
  for (Index zone = 0; zone < sums.masses.columns(); ++zone) {
    sums.masses(stratum, zone) /= mass;
    for (Index t = region.totals.begin; t < region.totals.end; ++t) sums.seen(t, zone) /= mass;
  }
}

}  // namespace

std::vector<CentreChance> activity_centres(Model model, const std::vector<Vector>& points,
                                           int threads, Monitor& monitor) {
  Likelihood likelihood(std::move(model), {false, threads, instruction_set_named("auto")}, monitor);
  const auto& integrator = dynamic_cast<const CpuIntegrator&>(likelihood.integrator());
  Index animals = 0;
  const std::vector<OwnedHistory> histories =
      owned_histories(likelihood.model(), likelihood.layout(), animals);
  std::vector<std::map<Index, Vector>> tiles(animals);
  for (Index i = 0; i < size_of(points); ++i) {
    monitor.progress(i, size_of(points));
    const Assembly assembly = described(likelihood, points[i]);
    for (Index h = 0; h < size_of(histories); ++h) {
      const double weight = assembly.class_shares[h] / static_cast<double>(points.size());
      if (weight == 0) continue;
      for (const auto& [tile, shares] : integrator.locate(histories[h].place)) {
        Vector& sum = tiles[histories[h].animal].try_emplace(tile, kTileCells).first->second;
        sum = add_scaled(std::move(sum), weight, shares);
      }
    }
  }
  std::vector<CentreChance> chances;
  for (Index animal = 0; animal < animals; ++animal) {
    for (const auto& [tile, sum] : tiles[animal]) {
      for (Index i = 0; i < kTileCells; ++i) {
        const Index cell = likelihood.layout().cell_origins[tile * kTileCells + i];
        if (cell >= 0 && sum[i] > 1e-12) chances.push_back({animal, cell, sum[i]});
      }
    }
  }
  return chances;
}

std::vector<ZoneSums> zone_sums(Model model, const std::vector<std::vector<Index>>& zones,
                                Index zone_count, const std::vector<Vector>& points, int threads,
                                Monitor& monitor) {
  Likelihood likelihood(std::move(model), {false, threads, instruction_set_named("auto")}, monitor);
  const auto& integrator = dynamic_cast<const CpuIntegrator&>(likelihood.integrator());
  const LayoutArrays<Owned>& arrays = likelihood.layout().arrays;
  const std::vector<Index> cell_zones = laid_out_zones(likelihood, zones, zone_count);
  Index animals = 0;
  const std::vector<OwnedHistory> histories =
      owned_histories(likelihood.model(), likelihood.layout(), animals);
  std::vector<ZoneSums> out;
  for (const Vector& point : points) {
    monitor.progress(size_of(out), size_of(points));
    const Assembly assembly = described(likelihood, point);
    ZoneSums sums{assembly.expected, Matrix(size_of(arrays.regions), zone_count),
                  Matrix(size_of(arrays.totals), zone_count), Matrix(animals, zone_count)};
    for (Index s = 0; s < size_of(arrays.regions); ++s) {
      add_stratum_to_zones(sums, integrator, arrays.regions[s], s, cell_zones);
    }
    for (Index h = 0; h < size_of(histories); ++h) {
      if (assembly.class_shares[h] == 0) continue;
      for (const auto& [tile, shares] : integrator.locate(histories[h].place)) {
        add_to_zones(sums.animals, histories[h].animal, cell_zones, tile, shares,
                     assembly.class_shares[h]);
      }
    }
    out.push_back(std::move(sums));
  }
  return out;
}

}  // namespace gannet::scr
