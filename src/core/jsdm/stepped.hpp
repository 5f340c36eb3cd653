#pragma once
// What a step in the linear predictor does to some rows of one species, whatever its family.
//
// A Z that is carried follows a share of the step, and its residual takes up the rest. This is
// partial non-centring (Papaspiliopoulos and others 2007). The share is 1 where y says nothing of Z
// or Z has no variance, and near 0 where y pins Z. So the step is about as free as if Z were
// integrated out. Z follows the whole step at a missing cell.

#include "jsdm/latent.hpp"

namespace gannet::GANNET_TARGET {

template <jsdm::Query kQuery>
struct Stepped {
  // For kTakeStep, the new Z.
  template <typename F, typename V, typename Arrays>
  static GANNET_FORMULA V run(const Arrays& cells, const jsdm::StepTask& task, const Index& at,
                              const V& mean, const V& step) {
    const response::SteppedCell<V, Arrays> cell{cells, task, at};
    const V presence = magnitude(cell.sign()), own = observed<F>(cell, mean, step);
    if constexpr (kQuery != Query::kTakeStep) return where_below(presence, 0.5F, filled<V>(0), own);
    return load_singles<V>(cells.latent, at) + where_below(presence, 0.5F, step, own);
  }

 private:
  using Query = jsdm::Query;
  using Stepping = jsdm::Stepping;

  template <typename F>
  static constexpr bool kMayCarry = (F::kStepping == Stepping::kCarries) &&
                                    (F::kVariance != jsdm::Variance::kNone);

  template <typename F, typename V, typename Arrays>
  static GANNET_FORMULA V observed(const response::SteppedCell<V, Arrays>& cell, const V& mean,
                                   const V& step) {
    if constexpr (F::kStepping == Stepping::kHolds) {
      if constexpr (kQuery == Query::kTakeStep) return filled<V>(0);
      const V latent = load_singles<V>(cell.arrays.latent, cell.at);
      return of_residual(cell.task, latent - mean, filled<V>(1), step);
    } else {
      const V offset = offsets_at<V>(cell.arrays, cell.at);
      if constexpr (kMayCarry<F>) {
        if (cell.task.variance > 0) {
          const V latent = load_singles<V>(cell.arrays.latent, cell.at);
          const V grip = F::information(cell.task, cell.y()) * cell.task.variance;
          const V share = 1.0F / (grip + 1.0F);
          const V own = of_response<F>(cell, latent + offset, step, share);
          if constexpr (kQuery == Query::kTakeStep) return own;
          return own + of_residual(cell.task, latent - mean, grip * share, step);
        }
      }
      return of_response<F>(cell, mean + offset, step, filled<V>(1));
    }
  }

  template <typename F, typename V, typename Arrays>
  static GANNET_FORMULA V of_response(const response::SteppedCell<V, Arrays>& cell, const V& z,
                                      const V& step, const V& share) {
    const jsdm::StepTask& task = cell.task;
    if constexpr (kQuery == Query::kDerivative) {
      return F::derivative(cell, z + share * step) * share;
    } else if constexpr (kQuery == Query::kGain) {
      return F::gain(cell, z, share * step);
    } else if constexpr (kQuery == Query::kTakeStep) {
      return share * step;
    } else if constexpr (kMayCarry<F>) {
      // A count of y stands for the curvature at counts of y - 1, as E[mean f(y)] = E[y f(y - 1)].
      const V y = cell.y();
      const V grip = F::information(task, at_least(y - 1.0F, 0.0F)) * task.variance + 1.0F;
      return F::information(task, y) / (grip * grip) + task.least_curvature;
    } else {
      const V learned =
          load_singles<V>(cell.arrays.curvatures, cell.at) * F::template sharpness<V>(cell);
      if (task.learning_rate == 0) return learned;
      return learned + (F::curvature(cell, z) - learned) * task.learning_rate;
    }
  }

  template <typename V>
  static GANNET_FORMULA V of_residual(const jsdm::StepTask& task, const V& residual, const V& share,
                                      const V& step) {
    const V weight = share * (1 / task.variance);
    if constexpr (kQuery == Query::kCurvature) return weight * share;
    if constexpr (kQuery == Query::kDerivative) return weight * (residual - share * step);
    return weight * step * (residual - share * step * 0.5F);
  }
};

// What a cell keeps of a curvature that it has learned.
struct KeptCurvature {
  template <typename F, typename V, typename Arrays>
  static GANNET_FORMULA V run(const Arrays& cells, const jsdm::StepTask& task, const Index& at,
                              const V& curvature) {
    return curvature / F::template sharpness<V>(response::SteppedCell<V, Arrays>{cells, task, at});
  }
};

// Job<query>::run<F>(arguments), where F is the family's struct.
template <template <jsdm::Query> class Job, typename... Arguments>
GANNET_FORMULA auto for_query(jsdm::Query query, jsdm::Family family, Arguments&... arguments) {
  using jsdm::Query;
  using response::for_family;
  if (query == Query::kDerivative) return for_family<Job<Query::kDerivative>>(family, arguments...);
  if (query == Query::kGain) return for_family<Job<Query::kGain>>(family, arguments...);
  if (query == Query::kCurvature) return for_family<Job<Query::kCurvature>>(family, arguments...);
  return for_family<Job<Query::kTakeStep>>(family, arguments...);
}

}  // namespace gannet::GANNET_TARGET
