#pragma once
// The likelihood of the visits to some rows for one species, with its presence integrated out. It
// is a function of the detection coefficients, and of a shift in the linear predictor of presence.

#include "jsdm/formulas/occupancy.hpp"
#include "jsdm/latent.hpp"

namespace gannet::GANNET_TARGET {

// `coefficients` holds the species' from `first` on, and then the shift. For a derivative or a
// curvature, `scores` is given each row's derivatives by those, through clear(), add() and scale().
// Returns the log-likelihood, or for kTakeStep the cells' misses.
template <typename V, typename Arrays, typename Coefficients, typename Scores>
GANNET_FORMULA V visit_terms(jsdm::Query query, const Arrays& cells, const CellPlace& place,
                             const V& mean, const Coefficients& coefficients, Index first,
                             const Scores& scores) {
  const Index visits = cells.visits.count, covariates = cells.visits.covariates;
  const bool has_scores = query == jsdm::Query::kDerivative || query == jsdm::Query::kCurvature;
  const Index records = jsdm::place_of(place.row, place.species * visits, cells.species * visits);
  const Index design = jsdm::place_of(place.row, 0, visits * covariates);
  const V zero = filled<V>(0);
  for (Index a = 0; a <= covariates && has_scores; ++a) scores.clear(a);
  V history = zero, product = filled<V>(1);
  GANNET_ROLLED for (Index k = 0; k < visits; ++k) {
    const V sign = load_singles<V>(cells.visits.signs, records + k * jsdm::kBlockRows);
    const Index own = design + k * covariates * jsdm::kBlockRows;
    V link = zero;
    for (Index a = 0; a < covariates; ++a) {
      link = link + load_singles<V>(cells.visits.design, own + a * jsdm::kBlockRows) *
                        coefficients[first + a];
    }
    const V x = at_least(sign * link, -1000.0F), depth = at_most(x, 0.0F);
    const ScaledSuccess<V> success = scaled_success(x);
    history = history - depth * depth * 0.5F;
    product = where_below(magnitude(sign), 0.5F, product, product * success.chance);
    if (k % 8 == 7 || k + 1 == visits) {  // so few factors cannot underflow
      history = history + single_log(product);
      product = filled<V>(1);
    }
    if (!has_scores) continue;
    const V slope = sign * success.density / success.chance;
    for (Index a = 0; a < covariates; ++a)
      scores.add(a, slope * load_singles<V>(cells.visits.design, own + a * jsdm::kBlockRows));
  }
  const V sign = load_singles<V>(cells.signs, place.at);
  const V miss = where_below(sign, -0.5F, single_exp(at_least(history, -80.0F)), zero);
  if (query == jsdm::Query::kTakeStep) return miss;
  const V link = mean + offsets_at<V>(cells, place.at) + coefficients[first + covariates];
  const ScaledOccupancy<V> own = scaled_occupancy(sign * link, miss);
  if (has_scores) {
    const V present = where_below(sign, -0.5F, own.missed / own.chance, sign);
    for (Index a = 0; a < covariates; ++a) scores.scale(a, present);
    scores.add(covariates, sign * own.derivative / own.chance);
    return zero;
  }
  const V value = single_log(own.chance) - own.depth * own.depth * 0.5F;
  return where_below(sign, -0.5F, value, sign * (value + history));
}

}  // namespace gannet::GANNET_TARGET
