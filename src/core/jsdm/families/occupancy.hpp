#pragma once
// The species is present if Z is above 0, and y is 1 if any visit then detected it. visits.hpp has
// the likelihood of the visits themselves.

#include "jsdm/families/probit.hpp"
#include "jsdm/formulas/occupancy.hpp"

namespace gannet::GANNET_TARGET::response {

struct Occupancy : Probit {
  static constexpr const char* kName = "occupancy";
  static constexpr bool kHasVisits = true;

  static double information_share(const SpeciesSummary& summary) {
    return 0.6 * Probit::information_share(summary);
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V next_latent(const SweptCell<V, Arrays>& cell) {
    const V x = cell.sign * (cell.mean + cell.offset);
    const V miss = load_singles<V>(cell.arrays.misses, cell.place.at);
    if (cell.refresh) return cell.sign * draw_missed(x, miss, cell.uniforms()) - cell.offset;
    const V old = cell.sign * (cell.latent + cell.offset);
    V z = reflect_missed(x, miss, where_below(miss, 1e-30F, at_least(old, 0.0F), old));
    if (any_below(-magnitude(x), -kReflectedOccupancy)) {
      z = where_below(-magnitude(x), -kReflectedOccupancy, draw_missed(x, miss, cell.uniforms()),
                      z);
    }
    return cell.sign * z - cell.offset;
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V derivative(const SteppedCell<V, Arrays>& cell, const V& link) {
    const V sign = cell.sign();
    const ScaledOccupancy<V> own = scaled_occupancy(sign * link, miss_of(cell));
    return sign * own.derivative / own.chance;
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V gain(const SteppedCell<V, Arrays>& cell, const V& link, const V& step) {
    const V sign = cell.sign();
    return occupancy_gain(sign * link, miss_of(cell), sign * step);
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V curvature(const SteppedCell<V, Arrays>& cell, const V& link) {
    const V slope = derivative(cell, link);
    return at_most(at_least(slope * (slope + link), 0.0F), 1.0F);
  }

  // Without a history, y is the true presence.
  template <typename V>
  static GANNET_OUTLINED Expansion<V> expansion(const PredictedCell& cell, const V& link) {
    const Expansion<V> own = Probit::expansion(cell, link);
    if (cell.history.size() == 0) return own;
    const V history = load<V>(cell.history, 0);
    if (cell.y > 0) return {own.value + history, own.derivative, own.curvature};
    // The likelihood is miss + (1 - miss) Phi(-link).
    const V absent = own.value + log(at_least(-expm1(history), 1e-300));
    const V larger = at_least(absent, history);
    const V value = larger + log(exp(absent - larger) + exp(history - larger));
    const V slope = own.derivative * exp(absent - value);
    return {value, slope, at_most(at_least(slope * (slope + link), 0.0), 1.0)};
  }

  template <typename V>
  static GANNET_FORMULA void add_log_likelihood(LogTotal<V>& total, const PredictedCell& cell,
                                                const V& link, const Rules& /*rules*/) {
    total.add(expansion(cell, link).value);
  }

 private:
  template <typename V, typename Arrays>
  static GANNET_FORMULA V miss_of(const SteppedCell<V, Arrays>& cell) {
    return load_singles<V>(cell.arrays.misses, cell.at);
  }
};

}  // namespace gannet::GANNET_TARGET::response
