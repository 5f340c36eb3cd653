#pragma once
// One unit's factors, given what was seen in it. Their posterior is log-concave, or nearly so, and
// Newton's method finds a normal approximation, which then guides an integral or a Metropolis
// chain.

#include "jsdm/predict/cell_loops.hpp"

namespace gannet::jsdm::predict::GANNET_TARGET {

inline void load_unit(const Inputs& inputs, const UnitTask& task) {
  const Level& level = inputs.levels[task.level];
  const Index k = level.factors;
  for (Index h = 0; h < k; ++h) {
    const V sd =
        sqrt(load<V>(level.variance, task.first_draw + inputs.stride * (h + k * task.unit)));
    for (Index at = h; at < k * inputs.species; at += k) {
      set_pack(task.loadings, at,
               load<V>(level.loadings, task.first_draw + inputs.stride * at) * sd);
    }
  }
  for (Index c = 0; c < task.seen.size(); ++c) {
    const Observation& seen = task.seen[c];
    set_pack(task.base, c, linear_predictor(inputs, seen.row, seen.species, task.first_draw));
    if (seen.has_visits)
      set_pack(task.histories, c,
               log_history(inputs, seen.row, seen.species, task.first_draw, false));
  }
}

GANNET_FORMULA V link_at(const UnitTask& task, Index k, Index cell, const Buffer& noise) {
  V link = pack_at(task.base, cell);
  const Index first = k * task.seen[cell].species;
  for (Index h = 0; h < k; ++h) link = link + pack_at(task.loadings, first + h) * pack_at(noise, h);
  return link;
}

GANNET_FORMULA PredictedCell cell_of(const Inputs& inputs, const UnitTask& task, Index c) {
  const Observation& seen = task.seen[c];
  const Values history(&task.histories[c * kLanes], seen.has_visits ? kLanes : 0);
  return inputs.cell(seen.y, seen.trials, seen.species, task.first_draw, history);
}

struct Expand {
  template <typename F>
  static GANNET_OUTLINED response::Expansion<V> run(const PredictedCell& cell, const V& link) {
    return F::expansion(cell, link);
  }
};

struct AddLogLikelihood {
  template <typename F>
  static GANNET_FORMULA void run(response::LogTotal<V>& total, const PredictedCell& cell,
                                 const V& link, const response::Rules& rules) {
    F::add_log_likelihood(total, cell, link, rules);
  }
};

// The approximate log posterior at `noise`. It also sets the task's gradient and information.
GANNET_OUTLINED inline V expand_posterior(const Inputs& inputs, const UnitTask& task,
                                          const Buffer& noise) {
  const Index k = inputs.levels[task.level].factors;
  for (Index h = 0; h < k; ++h) {
    set_pack(task.gradient, h, -pack_at(noise, h));
    for (Index l = 0; l <= h; ++l) set_pack(task.information, h * k + l, splat<V>(l == h ? 1 : 0));
  }
  V value = squared_length(noise, k) * -0.5;
  for (Index c = 0; c < task.seen.size(); ++c) {
    const PredictedCell cell = cell_of(inputs, task, c);
    const V link = link_at(task, k, c, noise);
    const auto local =
        response::for_family<Expand>(inputs.family[task.seen[c].species], cell, link);
    value = value + local.value;
    const Index first = k * task.seen[c].species;
    for (Index h = 0; h < k; ++h) {
      const V loading = pack_at(task.loadings, first + h);
      set_pack(task.gradient, h, pack_at(task.gradient, h) + loading * local.derivative);
      const V weighted = loading * local.curvature;
      for (Index l = 0; l <= h; ++l) {
        const V term = weighted * pack_at(task.loadings, first + l);
        set_pack(task.information, h * k + l, pack_at(task.information, h * k + l) + term);
      }
    }
  }
  return value;
}

// The Cholesky factor of the prior's precision plus a `share` of what the data add to it.
inline void factorise_information(const UnitTask& task, Index k, double share, const Buffer& root) {
  for (Index h = 0; h < k; ++h) {
    for (Index l = 0; l <= h; ++l) {
      const V entry = pack_at(task.information, h * k + l);
      set_pack(root, h * k + l, entry * share + (l == h ? 1 - share : 0.0));
    }
  }
  factorise(root, k, 1.0);
}

// Loads the unit, and sets its mode and the information and its root there. It always starts from
// zero, because a proposal may not depend on the state of its chain.
inline void find_mode(const Inputs& inputs, const UnitTask& task) {
  const Index k = inputs.levels[task.level].factors;
  load_unit(inputs, task);
  for (Index h = 0; h < k; ++h) set_pack(task.mode, h, splat<V>(0));
  V value = expand_posterior(inputs, task, task.mode);
  for (int iteration = 0;; ++iteration) {
    factorise_information(task, k, 1.0, task.root);
    for (Index h = 0; h < k; ++h) set_pack(task.step, h, pack_at(task.gradient, h));
    solve_lower(task.root, k, task.step);
    if (iteration == 50 || all_below(squared_length(task.step, k), 1e-3)) return;
    solve_upper(task.root, k, k, task.step);
    V length = splat<V>(1);
    const V before = value;
    for (int halving = 0; halving < 30; ++halving) {
      for (Index h = 0; h < k; ++h) {
        set_pack(task.point, h, pack_at(task.mode, h) + pack_at(task.step, h) * length);
      }
      value = expand_posterior(inputs, task, task.point);
      if (all_below(before - value, 0.01)) break;
      length = where_below(before - value, 0.01, length, length * 0.5);
    }
    for (Index h = 0; h < k; ++h) set_pack(task.mode, h, pack_at(task.point, h));
  }
}

GANNET_OUTLINED inline V log_posterior(const Inputs& inputs, const UnitTask& task,
                                       const Buffer& noise) {
  const Index k = inputs.levels[task.level].factors;
  response::LogTotal<V> total{squared_length(noise, k) * -0.5, splat<V>(1), 0};
  for (Index c = 0; c < task.seen.size(); ++c) {
    const PredictedCell cell = cell_of(inputs, task, c);
    const V link = link_at(task, k, c, noise);
    response::for_family<AddLogLikelihood>(inputs.family[task.seen[c].species], total, cell, link,
                                           task.rules);
  }
  return total.sum + log(total.product);
}

// The squared distance of `noise` from the mode, in the metric of the information.
GANNET_OUTLINED inline V distance_from_mode(const UnitTask& task, Index k, const Buffer& noise) {
  V total = splat<V>(0);
  for (Index h = 0; h < k; ++h) {
    V sum = splat<V>(0);
    for (Index l = h; l < k; ++l) {
      sum = sum + pack_at(task.root, l * k + h) * (pack_at(noise, l) - pack_at(task.mode, l));
    }
    total = total + sum * sum;
  }
  return total;
}

// Importance sampling in antithetic pairs. The proposal is wider than the normal approximation in
// the directions that the data inform. That approximation is summed over the same points, and only
// the ratio is estimated, so a normal posterior is integrated exactly.
inline void integrate_unit(const Inputs& inputs, const UnitTask& task, Values points, Buffer out) {
  const Index k = inputs.levels[task.level].factors;
  find_mode(inputs, task);
  V laplace = log_posterior(inputs, task, task.mode);
  const V peak = laplace;
  for (Index h = 0; h < k; ++h) laplace = laplace - log(pack_at(task.root, h * k + h));
  factorise_information(task, k, 1 - 0.6 / std::sqrt(std::fmax(static_cast<double>(k), 1.0)),
                        task.wide_root);
  const Index pairs = k == 0 ? 0 : points.size() / k;
  V exact = splat<V>(0);
  V normal = splat<V>(0);
  V halfway = splat<V>(0);
  for (Index pair = 0; pair < pairs; ++pair) {
    double squares = 0;
    for (Index h = 0; h < k; ++h) {
      set_pack(task.step, h, splat<V>(points[h + k * pair]));
      squares += points[h + k * pair] * points[h + k * pair];
    }
    solve_upper(task.wide_root, k, k, task.step);
    for (int side = -1; side <= 1; side += 2) {
      for (Index h = 0; h < k; ++h) {
        set_pack(task.point, h, pack_at(task.mode, h) + pack_at(task.step, h) * side);
      }
      exact = exact + exp(log_posterior(inputs, task, task.point) - peak + squares / 2);
    }
    normal = normal + exp((squares - distance_from_mode(task, k, task.point)) * 0.5) * 2.0;
    if (2 * (pair + 1) == pairs) halfway = log(exact / normal);
  }
  const V correction = pairs == 0 ? splat<V>(0) : log(exact / normal);
  set_pack(out, 0, laplace + correction);
  set_pack(out, 1, correction - halfway);
}

// The log of the posterior over the proposal's density.
GANNET_OUTLINED inline V log_importance(const Inputs& inputs, const UnitTask& task,
                                        const Buffer& noise) {
  const Index k = inputs.levels[task.level].factors;
  const V stretch = distance_from_mode(task, k, noise) / kProposalDegrees + 1.0;
  return log_posterior(inputs, task, noise) +
         log(stretch) * (static_cast<double>(k + kProposalDegrees) / 2);
}

// Independence Metropolis-Hastings, with a multivariate t about the mode.
inline void update_unit(const Inputs& inputs, const UnitTask& task, Values random, Buffer state) {
  const Index k = inputs.levels[task.level].factors;
  find_mode(inputs, task);
  V current = log_importance(inputs, task, state);
  for (Index first = 0; first < random.size() / kLanes; first += k + 1) {
    for (Index h = 0; h < k; ++h) set_pack(task.point, h, pack_at(random, first + h));
    solve_upper(task.root, k, k, task.point);
    for (Index h = 0; h < k; ++h) {
      set_pack(task.point, h, pack_at(task.point, h) + pack_at(task.mode, h));
    }
    const V proposed = log_importance(inputs, task, task.point);
    const V shortfall = pack_at(random, first + k) + current - proposed;
    current = where_below(shortfall, 0.0, proposed, current);
    for (Index h = 0; h < k; ++h) {
      set_pack(state, h, where_below(shortfall, 0.0, pack_at(task.point, h), pack_at(state, h)));
    }
  }
}

// NOLINTNEXTLINE(misc-definitions-in-headers): each target includes this file once
Kernels cpu_kernels() { return {predict_cell, accumulate, moments, integrate_unit, update_unit}; }

}  // namespace gannet::jsdm::predict::GANNET_TARGET
