#pragma once
// State-space models for the core's tests and benchmark, written as R would flatten them.

#include "ssm/filter.hpp"

namespace gannet::test {

// Writes a model's nodes with the arithmetic of Values.
class ModelWriter {
 public:
  ssm::Value number(double value) { return graph_.constant(value); }
  ssm::Value parameter(Index slot) { return leaf(ssm::Op::kParameter, slot); }
  ssm::Value covariate(Index column) { return leaf(ssm::Op::kCovariate, column); }
  ssm::Value state(Index which) { return leaf(ssm::Op::kState, which); }
  ssm::Value draw(const char* family, const ssm::Values& arguments);
  ssm::Value power(ssm::Value base, ssm::Value exponent) {
    return graph_.shared({ssm::Op::kPower, base.id, exponent.id});
  }
  ssm::Observation observe(ssm::Value datum, const char* family, const ssm::Values& arguments);

  // Completes the model, whose blocks share all `parameters` unless it already has slots.
  ssm::Model finish(ssm::Model model, const ssm::Values& initial, const ssm::Values& process,
                    Index parameters);

 private:
  ssm::Value leaf(ssm::Op op, Index which);
  Index distribution(const char* family, const ssm::Values& arguments);
  ssm::Graph graph_;
  std::vector<ssm::Distribution> distributions_;
};

// Works out `values` in a particle system, and gives each in turn for `count` picks of its
// particles. Picks are independent, so a few come twice.
Vector particle_values(ModelWriter& w, ssm::Values values, const Vector& point, Index count,
                       const Backend& backend);

// The British grey seal model with its real counts, and the point of its reference likelihood.
ssm::Model seal_model();
Vector seal_point();

std::vector<ssm::Estimate> repeat_filter(const ssm::Model& model, const Vector& point,
                                         const ssm::FilterSettings& settings,
                                         const Backend& backend, Index runs);

struct MeanEstimate {
  double value, error;  // the log of the mean likelihood, and its standard error
  double sd;            // of the logs
};

// Of one block's part, or of the whole.
MeanEstimate mean_of(const std::vector<ssm::Estimate>& estimates, Index block = -1);

}  // namespace gannet::test
