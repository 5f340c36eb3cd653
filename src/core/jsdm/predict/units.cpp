#include "jsdm/predict/units.hpp"

#include <cmath>
#include <vector>

#include "compute/aligned.hpp"
#include "compute/random.hpp"
#include "compute/require.hpp"
#include "jsdm/predict/quadrature.hpp"

namespace gannet::jsdm::predict {
namespace {

using Observations = std::vector<Observation>;

std::vector<Observations> by_unit(const Inputs& inputs, Index level, Values y) {
  validate(inputs);
  require(in_range(level, inputs.levels.size()), "the level");
  const Level& chosen = inputs.levels[level];
  require(chosen.variance.size() == chosen.mean.size(), "the factors' variances");
  require(y.size() == inputs.rows * inputs.species, "responses");
  std::vector<Observations> units(chosen.units);
  for (Index j = 0; j < inputs.species; ++j) {
    for (Index row = 0; row < inputs.rows; ++row) {
      const double value = y[row + inputs.rows * j];
      if (std::isnan(value)) continue;
      const double trials = inputs.trials_at(row, j);
      require(std::isfinite(value) && properties_of(inputs.family[j]).can_give(value, trials),
              "a response");
      units[chosen.unit[row]].push_back({row, j, value, trials, inputs.has_visits(j)});
    }
  }
  return units;
}

// A task with its working space.
class Workspace {
 public:
  Workspace(const Inputs& inputs, Index level, Index unit, const Observations& seen) {
    const Index k = inputs.levels[level].factors;
    storage_.resize(kLanes * (2 * size_of(seen) + k * (inputs.species + 4 + 3 * k)));
    task.level = level;
    task.unit = unit;
    task.seen = view_of(seen);
    task.rules = count_rules();
    task.base = take(size_of(seen));
    task.histories = take(size_of(seen));
    task.loadings = take(k * inputs.species);
    for (Buffer* vector : {&task.mode, &task.gradient, &task.step, &task.point}) *vector = take(k);
    for (Buffer* matrix : {&task.information, &task.root, &task.wide_root}) *matrix = take(k * k);
  }

  UnitTask task;

 private:
  Buffer take(Index packs) {
    used_ += packs * kLanes;
    return {storage_.data() + used_ - packs * kLanes, packs * kLanes};
  }

  AlignedVector<double> storage_;
  Index used_ = 0;
};

// Box and Muller's method, keeping both values of each pair.
void fill_normal(RandomStream& stream, Buffer out) {
  for (Index i = 0; i < out.size(); i += 2) {
    const double radius = std::sqrt(-2 * std::log(stream.uniform()));
    const double angle = 2 * kPi * stream.uniform();
    out[i] = radius * std::cos(angle);
    if (i + 1 < out.size()) out[i + 1] = radius * std::sin(angle);
  }
}

void fill_proposals(RandomStream& stream, Index factors, Buffer out) {
  for (Index first = 0; first < out.size(); first += kLanes * (factors + 1)) {
    fill_normal(stream, {&out[first], kLanes * factors});
    for (Index lane = first; lane < first + kLanes; ++lane) {
      double product = 1;
      for (int i = 0; i < kProposalDegrees / 2; ++i) product *= stream.uniform();
      const double stretch = std::sqrt(kProposalDegrees / (-2 * std::log(product)));
      for (Index h = 0; h < factors; ++h) out[lane + kLanes * h] *= stretch;
      out[lane + kLanes * factors] = std::log(stream.uniform());
    }
  }
}

}  // namespace

void integrate_units(const Inputs& inputs, Index level, Values y, const Integrals& integrals,
                     const Runner& runner) {
  const std::vector<Observations> seen = by_unit(inputs, level, y);
  require(integrals.pairs > 0 && integrals.pairs % 2 == 0 && integrals.pairs < 1 << 20, "points");
  require(integrals.values.size() == inputs.draws * size_of(seen) &&
              integrals.errors.size() == size_of(seen),
          "integrals");
  runner.for_each(size_of(seen), [&](Index unit) {
    // Each unit has its own points, so that errors cancel in a sum over units.
    const Vector points =
        normal_points(inputs.levels[level].factors, integrals.pairs, integrals.first_unit + unit);
    Workspace work(inputs, level, unit, seen[unit]);
    AlignedVector<double> result(2 * kLanes);
    double squares = 0;
    for (Index first = 0; first < inputs.draws; first += kLanes) {
      work.task.first_draw = first;
      runner.kernels.integrate_unit(inputs, work.task, view_of(points), view_of(result));
      for (Index lane = 0; lane < std::min(kLanes, inputs.draws - first); ++lane) {
        integrals.values[first + lane + inputs.draws * unit] = result[lane];
        squares += result[kLanes + lane] * result[kLanes + lane];
      }
    }
    integrals.errors[unit] = std::sqrt(squares / static_cast<double>(inputs.draws));
  });
}

void update_units(const Inputs& inputs, Index level, Values y, const Sweep& sweep, Buffer noise,
                  const Runner& runner) {
  const std::vector<Observations> seen = by_unit(inputs, level, y);
  const Index k = inputs.levels[level].factors;
  require(noise.size() == inputs.levels[level].mean.size(), "the factors' noise");
  require(sweep.keys.size() == size_of(seen) && in_range(sweep.steps, 1000), "the sweep");
  const Index packs = inputs.stride / kLanes;
  runner.for_each(size_of(seen) * packs, [&](Index item) {
    const Index unit = item / packs;
    if (seen[unit].empty() || k == 0) return;
    Workspace work(inputs, level, unit, seen[unit]);
    work.task.first_draw = item % packs * kLanes;
    RandomStream stream(sweep.seed, Purpose::kCondition, sweep.keys[unit],
                        sweep.number * packs + item % packs);
    AlignedVector<double> random(kLanes * (k + 1) * sweep.steps);
    fill_proposals(stream, k, view_of(random));
    AlignedVector<double> state(kLanes * k);
    const auto stored = [&](Index h) {
      return &noise[work.task.first_draw + inputs.stride * (h + k * unit)];
    };
    for (Index h = 0; h < k; ++h) std::copy_n(stored(h), kLanes, &state[kLanes * h]);
    runner.kernels.update_unit(inputs, work.task, read_only(view_of(random)), view_of(state));
    for (Index h = 0; h < k; ++h) std::copy_n(&state[kLanes * h], kLanes, stored(h));
  });
}

void draw_noise(const Sweep& sweep, Buffer noise, const Runner& runner) {
  const Index units = sweep.keys.size();
  if (units == 0 || noise.size() < units) return;
  const Index each = noise.size() / units;
  runner.for_each(units, [&](Index unit) {
    RandomStream stream(sweep.seed, Purpose::kNewUnit, sweep.keys[unit], sweep.number);
    fill_normal(stream, {&noise[unit * each], each});
  });
}

}  // namespace gannet::jsdm::predict
