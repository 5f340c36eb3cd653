#pragma once
// A model's Gaussian approximation, derived from its program: each draw is its mean plus a noise of
// its variance, and each stage is linear in the states and those noises.

#include "ssm/model.hpp"

namespace gannet::ssm {

using ValueMatrix = std::vector<Values>;

// Whether the approximation's matrices are small enough to be written out as routines.
bool can_approximate(const Model& model);

// The approximation is in the log of each state that changes by random factors, which makes it
// nearly linear. With kLog this goes from states to those coordinates, and with kExp back.
Values map_logged(const Model& model, Op op, Values values);

// The rest of this file has states in coordinates.
struct LinearStage {
  Values next;                 // the states that the given noises lead to
  ValueMatrix state_jacobian;  // [new state][old state]
  ValueMatrix noise_jacobian;  // [draw][new state]
  ValueMatrix mean_gradients;  // of each draw's mean: [draw][earlier draw]
  Values variances;
  Values count_sizes;  // the first argument of each draw that is a count, and otherwise unset
};

LinearStage linearise(const Recorder& recorder, Stage stage, const Values& states,
                      const Values& noises);

// An observation as residual = gradient * (change of state) + noise. An absent one has no weight.
struct LinearMeasurement {
  Value residual, variance, present;
  Value log_factor;  // its own log density less that of the noise
  Values gradient;
  bool is_curved;  // its mean grows exponentially, so one linear step can be far out
};

// The observations that couple blocks take the totals of the accumulators as their states.
std::vector<LinearMeasurement> linearise_observations(const Recorder& recorder,
                                                      const Values& states,
                                                      bool of_coupling = false);

// A vector and a symmetric matrix: a mean and covariance, or a gradient and curvature.
struct Quadratic {
  Values vector;
  ValueMatrix matrix;

  static Index rows(Index size) { return size + size * (size + 1) / 2; }
  static Quadratic unpack(const Values& rows, Index size);
  Values pack() const;

  Values times(const Values& x) const;
  // matrix += scale x x'
  void add_outer(Value scale, const Values& x);
  // The matrix becomes A matrix A', for the A with these rows.
  void transform(const ValueMatrix& rows);
};

// A step of the extended Kalman filter, which adds to the log-likelihood.
Quadratic kalman_step(const Recorder& recorder, Stage stage, Quadratic belief,
                      Value& log_likelihood);

// The Kalman update, one observation at a time.
void kalman_update(const std::vector<LinearMeasurement>& measurements, Quadratic& belief,
                   Value& log_likelihood);

}  // namespace gannet::ssm
