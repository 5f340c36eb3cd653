#include "scr/centres.hpp"

#include <map>
#include <stdexcept>
#include <utility>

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
    const std::optional<Assembly> assembly = likelihood.describe(points[i]);
    if (!assembly) throw std::domain_error("The likelihood is zero at these coefficients.");
    for (Index h = 0; h < size_of(histories); ++h) {
      const double weight = assembly->class_shares[h] / static_cast<double>(points.size());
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

}  // namespace gannet::scr
