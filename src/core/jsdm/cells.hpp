#pragma once
// One chain's arrays that have a value for each row, and all the work whose cost is rows times
// species. They stay on the CPU or the device. The latent values are Z, and the predictors W: the
// covariates, and then each level's factors expanded to rows.

#include <functional>
#include <memory>
#include <vector>

#include "compute/backend.hpp"
#include "jsdm/responses.hpp"

namespace gannet::jsdm {

using Floats = AlignedVector<float>;

// Linear maps, applied to every row. A map's matrix has a column for each of its outputs.
struct SweepTask {
  Floats coefficients;               // species by predictors: the means of Z
  std::vector<SpeciesTask> species;  // or none, to leave Z as it is
  NoiseAddress address{};

  // New values for the predictors `drawn`, which are the factors of a level with a unit for each
  // row. The outputs after those are only reported, and are worked out from the new W.
  Range drawn;
  Index reported = 0;
  Floats from_latent;      // species by outputs
  Floats from_predictors;  // predictors by outputs
  Floats from_noise;       // drawn by drawn, applied to standard normals, or empty
};

struct Sums {
  Matrix gram;     // W'W
  Matrix cross;    // W'Z
  Vector squares;  // the diagonal of Z'Z
};

struct DispersionSums {
  double squared_residuals, gain;
};

// The sums that a query gives for a step along `directions` columns: for the curvature one for each
// pair (a, b) with b <= a, in the order (0, 0), (1, 0), (1, 1) and so on.
inline Index outputs_of(Query query, Index directions) {
  if (query == Query::kCurvature) return directions * (directions + 1) / 2;
  if (query == Query::kDerivative) return directions;
  return query == Query::kGain ? 1 : 0;
}

// A step in some factors of every row.
struct RowStep {
  Index factors;
  Floats loadings;  // species by factors
  Floats steps;     // rows by factors, in blocks
};

class SpeciesSolver;

class Cells {
 public:
  using Borrower = std::function<void(const Floats&)>;

  virtual ~Cells() = default;

  // Updates Z and the drawn predictors. Gives the reported outputs, in blocks.
  virtual Floats sweep(const SweepTask& task) = 0;
  virtual Sums sums() = 0;
  virtual std::vector<DispersionSums> dispersion_sums(const Floats& coefficients,
                                                      const std::vector<DispersionTask>& tasks) = 0;

  // Steps in the linear predictor, which stepped.hpp describes. start_steps() works it out, and
  // Query::kTakeStep moves it and Z. The caller moves the coefficients or the predictors to match.
  virtual void start_steps(const Floats& coefficients, const std::vector<StepTask>& tasks) = 0;
  // `steps` has a run over the predictors for each of the species. So has the result, of outputs.
  virtual Matrix query_species(Query query, Range species, const Floats& steps) = 0;
  // Gives rows by outputs, in blocks.
  virtual Floats query_rows(Query query, const RowStep& step) = 0;

  // Of the visits' likelihood, which visits.hpp describes, at the predictor of start_steps(). For
  // each of the species, `coefficients` has a run of those of detection and then a shift. The gain
  // is the log-likelihood itself, and the curvature the sum over rows of the squared gradient.
  // kTakeStep stores the cells' misses, and needs no predictor.
  virtual Matrix query_visits(Query query, Range species, const Floats& coefficients) = 0;

  // Null unless the species' own updates can run beside the cells, on a device.
  virtual SpeciesSolver* species_solver() { return nullptr; }

  // Replaces some predictors by a linear map of all of them.
  virtual void transform(Range columns, const Floats& map) = 0;

  // These are in blocks too.
  virtual void set_predictors(Range columns, const Floats& values) = 0;
  virtual Floats predictors() const = 0;
  virtual void set_latent(const Floats& values) = 0;
  // Z is only lent, because copying it would keep an interrupt waiting.
  virtual void lend_latent(const Borrower& borrower) const = 0;
  virtual void set_curvatures(const Floats& values) = 0;
  virtual void lend_curvatures(const Borrower& borrower) const = 0;
};

// One for each chain, all zero. They share the responses, which must outlive them. Each may use
// `backend.threads`.
using ChainCells = std::vector<std::unique_ptr<Cells>>;
ChainCells make_cells(const Responses& responses, Index predictors, Index chains,
                      const Backend& backend);
ChainCells make_device_cells(const Responses& responses, Index predictors, Index chains);

// Empty if no species learns them.
Floats starting_curvatures(const Responses& responses);

Floats to_floats(const Matrix& a);

// Species by outputs: what each cell's answer to a query is multiplied by, in the sums of a row.
Floats row_multipliers(Query query, const RowStep& step);

// `totals` has a run of `width` numbers for each species and then each predictor. A run holds the
// products with the predictors, and for a species `squares` has that with itself.
Sums make_sums(const Vector& totals, Index width, Vector squares, Index predictors);

}  // namespace gannet::jsdm
