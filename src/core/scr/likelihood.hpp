#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "compute/monitor.hpp"
#include "infer/log_density.hpp"
#include "scr/assembly.hpp"
#include "scr/competition.hpp"
#include "scr/open/population.hpp"

namespace gannet::scr {

// A model's log-likelihood in its coefficients. Its derived values are an Assembly's expected
// abundances, and then its expected numbers unseen.
//
// Far pairs are skipped within the model's tolerance. The bound is checked after each evaluation,
// which is repeated with a longer reach if it was missed.
class Likelihood final : public infer::LogDensity {
 public:
  Likelihood(Model model, const Backend& backend, Monitor& monitor);

  Index dimension() const override { return model_.coefficient_count; }
  std::vector<infer::Evaluation> evaluate(const std::vector<Vector>& points,
                                          infer::Need need) override;

  // Everything about one point, or nothing if it is impossible.
  std::optional<Assembly> describe(const Vector& point);

  const Model& model() const { return model_; }
  const Layout& layout() const { return layout_; }
  const OpenPopulation* open() const { return open_.get(); }

  // Holds the point that was last described.
  const Integrator& integrator() const { return *integrator_; }

 private:
  struct Batch {
    std::vector<Vector> predictors;
    std::vector<Parameters> parameters;
    std::vector<bool> possible;
    std::vector<Assembly> assemblies;
  };

  Batch prepare(const std::vector<Vector>& points, infer::Need need) const;
  SetPredictors set_predictors(const Vector& predictors, Index set) const;
  void set_distances(const std::vector<Matrix>& distances, const std::vector<Matrix>& slopes);
  void find_paths(const Vector& predictors, infer::Need need);
  Assembly assembled(const Vector& predictors, const Integrals& integrals) const;
  double skipping_leverage(const Assembly& assembly, const Integrals& integrals) const;
  void integrate(Batch& batch, infer::Need need);
  std::vector<Slopes> pull_back(const Batch& batch, std::vector<Vector>& predictor_slopes);
  std::vector<Vector> gradients(const Batch& batch);

  Model model_;
  Backend backend_;
  Monitor& monitor_;
  std::unique_ptr<OpenPopulation> open_;
  Layout layout_;
  PredictorRuns runs_;
  std::unique_ptr<Integrator> integrator_;
  std::optional<Competition> competition_;
  double usual_leverage_;

  // With a fitted resistance, at the point last integrated: by stratum, and by coefficient first.
  std::vector<Matrix> path_distances_;
  std::vector<std::vector<Matrix>> path_slopes_;
};

// As Likelihood::describe(), but throws std::domain_error at an impossible point.
Assembly described(Likelihood& likelihood, const Vector& point);

}  // namespace gannet::scr
