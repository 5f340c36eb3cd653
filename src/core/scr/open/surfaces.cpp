#include "scr/open/surfaces.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "compute/require.hpp"
#include "scr/cpu/integrator.hpp"
#include "scr/likelihood.hpp"

namespace gannet::scr {
namespace {

Backend cpu_backend(int threads) { return {false, threads, instruction_set_named("auto")}; }

Vector class_shares(const Model& model, const Vector& point) {
  const Range run = predictor_runs(model).mixture;
  const Vector predictors = linear_predictors(model, point);
  Vector shares(predictors.begin() + run.begin, predictors.begin() + run.end);
  const double log_total = std::accumulate(shares.begin(), shares.end(), -kInfinity, log_add);
  for (double& share : shares) share = std::exp(share - log_total);
  return shares;
}

// The chances by cell as given, for one of an animal's classes.
Vector centre_of(const Path& path, const CpuIntegrator& integrator, const Layout& layout,
                 Index cells) {
  if (path.last_field >= 0) return integrator.field(path.last_field);
  Vector chances(cells);
  for (const auto& [tile, shares] : integrator.locate(path.histories[0])) {
    for (Index i = 0; i < kTileCells; ++i) {
      const Index cell = layout.cell_origins[tile * kTileCells + i];
      if (cell >= 0) chances[cell] = shares[i];
    }
  }
  return chances;
}

}  // namespace

// Where nothing is ever seen, all who are alive are among the unseen.
std::vector<Matrix> presence_maps(Model model, const std::vector<Vector>& points, int threads,
                                  Monitor& monitor) {
  if (!model.open) throw std::invalid_argument("The population is closed.");
  validate(model);
  Stratum& stratum = model.survey.strata[0];
  const Index cells = size_of(stratum.cell_x);
  const Index primaries = model.open->primaries();
  stratum.field_hazards.clear();
  stratum.exposures.clear();
  stratum.detections.clear();
  stratum.captures.clear();
  model.populations[0].animals.clear();
  model.open->records.clear();
  model.open->removed.clear();
  model.count_model = CountModel::kConditional;
  Likelihood likelihood(std::move(model), cpu_backend(threads), monitor);
  const auto& integrator = dynamic_cast<const CpuIntegrator&>(likelihood.integrator());
  const std::vector<Index>& fields = likelihood.open()->plan().unseen_fields;
  const Index classes = likelihood.model().classes;
  std::vector<Matrix> maps;
  for (const Vector& point : points) {
    monitor.progress(size_of(maps), size_of(points));
    described(likelihood, point);
    double mass = 0;
    for (Index i = 0; i < integrator.log_weights().size(); ++i) {
      mass += std::exp(integrator.log_weights()[i]);
    }
    const Vector shares = class_shares(likelihood.model(), point);
    Matrix& map = maps.emplace_back(cells, size_of(fields) / classes);
    for (Index i = 0; i < size_of(fields); ++i) {
      const Index variant = i / primaries;
      const Index column = variant / classes * primaries + i % primaries;
      const Vector alive = integrator.field(fields[i]);
      for (Index cell = 0; cell < cells; ++cell) {
        map(cell, column) += alive[cell] * shares[variant % classes] / mass;
      }
    }
  }
  return maps;
}

std::vector<CentreChance> last_centres(Model model, const std::vector<Vector>& points, int threads,
                                       Monitor& monitor) {
  require(model.open.has_value(), "a closed population");
  Likelihood likelihood(std::move(model), cpu_backend(threads), monitor);
  const auto& integrator = dynamic_cast<const CpuIntegrator&>(likelihood.integrator());
  const std::vector<Mixture>& animals = likelihood.open()->plan().animals;
  const Index cells = size_of(likelihood.model().survey.strata[0].cell_x);
  check_memory(size_of(animals) * cells * Index{sizeof(double)}, cpu_backend(threads));
  std::vector<Vector> sums(animals.size(), Vector(cells));
  for (Index i = 0; i < size_of(points); ++i) {
    monitor.progress(i, size_of(points));
    const Assembly assembly = described(likelihood, points[i]);
    auto share = assembly.class_shares.begin();
    for (Index animal = 0; animal < size_of(animals); ++animal) {
      for (const Path& path : animals[animal]) {
        const double weight = *share++ / static_cast<double>(points.size());
        if (weight == 0) continue;
        const Vector chances = centre_of(path, integrator, likelihood.layout(), cells);
        const double total = std::accumulate(chances.begin(), chances.end(), 0.0);
        sums[animal] = add_scaled(std::move(sums[animal]), weight / total, chances);
      }
    }
  }
  std::vector<CentreChance> out;
  for (Index animal = 0; animal < size_of(animals); ++animal) {
    for (Index cell = 0; cell < cells; ++cell) {
      if (sums[animal][cell] > 1e-12) out.push_back({animal, cell, sums[animal][cell]});
    }
  }
  return out;
}

}  // namespace gannet::scr
