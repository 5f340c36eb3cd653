#pragma once

#include <limits>

#include "scr/integrator.hpp"
#include "scr/likelihood.hpp"

namespace gannet::scr {

// A term's value, with its partial derivatives by the predictors and by the integrals.
struct MeshValue : TermValue {
  Adjoints adjoints;
};

// The points that a MeshTerm is working on.
struct MeshBatch {
  const std::vector<Vector>& predictors;
  infer::Need need;
  std::vector<bool> possible;  // an impossible member keeps its place, with placeholder parameters
  std::vector<Parameters> parameters;
  std::vector<MeshValue> values;
  std::vector<Gradient> gradients;  // by the parameters
  std::vector<Vector> predictor_gradients;

  Index size() const { return size_of(predictors); }
};

// An optional step between the linear predictors and the kernels, such as movement.
class Submodel {
 public:
  virtual ~Submodel() = default;
  virtual Index capacity() const { return std::numeric_limits<Index>::max(); }
  virtual void set_distances(const DistanceArrays<Owned>& /*distances*/) {}

  // Sets or changes the batch's parameters.
  virtual void forward(MeshBatch& batch) = 0;

  // Passes their gradients back, to the predictors or to the parameters that it read.
  virtual void reverse(MeshBatch& batch) = 0;
};

// A term that is a function of integrals over the mesh, on either backend. A subclass gives the
// layout and that function, and gets exact gradients by reverse-mode differentiation.
//
// Far pairs are skipped within the model's tolerance: half of it for the tiles that the layout lets
// histories skip, and half for the fields.
class MeshTerm : public Term {
 public:
  using IntegratorMaker = std::unique_ptr<Integrator> (*)(const Model&, const Layout&,
                                                          const Backend&, Monitor&);

  // Without `make`, the integrator is that of survey.hpp's formula.
  MeshTerm(const Model& model, Layout layout, const Backend& backend, Monitor& monitor,
           IntegratorMaker make = nullptr);
  MeshTerm(const MeshTerm&) = delete;
  MeshTerm& operator=(const MeshTerm&) = delete;

  // Submodels run forward in the order added, after density and detection.
  void add(std::unique_ptr<Submodel> submodel) { submodels_.push_back(std::move(submodel)); }
  void set_distances(DistanceArrays<Owned> distances);

  Index capacity() const final;
  std::vector<TermValue> evaluate(const std::vector<Vector>& predictors, infer::Need need) final;

  // The two halves of evaluate(), without a gradient. An impossible point's integrals are empty.
  std::vector<Integrals> integrals(const std::vector<Vector>& predictors);
  MeshValue value_of(const Vector& predictors, const Integrals& integrals) const;

  // The reverse pass through the integrals, and the submodels after `until`.
  void reverse(MeshBatch& batch, const Submodel* until = nullptr);

  const Model& model() const { return model_; }
  const PredictorRuns& runs() const { return runs_; }
  const Layout& layout() const { return layout_; }
  const Integrator& integrator() const { return *integrator_; }  // holds the last batch
  SetPredictors set_predictors(const Vector& predictors, Index set) const;

 protected:
  // Says that the histories weigh as much as so many more animals, for the first guess at a reach.
  void expect_histories(double weight);

 private:
  // Adds to `out`, which starts at zero. It is called on several threads at once.
  virtual void combine(const Vector& predictors, const Integrals& integrals,
                       MeshValue& out) const = 0;

  void forward(MeshBatch& batch);
  std::vector<Integrals> integrate(MeshBatch& batch);
  double sensitivity(const Adjoints& adjoints, const Integrals& integrals) const;

  const Model& model_;
  PredictorRuns runs_;
  Layout layout_;
  int threads_;
  double usual_sensitivity_;
  std::unique_ptr<Integrator> integrator_;
  std::vector<std::unique_ptr<Submodel>> submodels_;
};

}  // namespace gannet::scr
