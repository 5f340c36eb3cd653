#pragma once
// The observations and offsets, packed for the kernels, with what the sampler needs to know of each
// species.

#include <vector>

#include "compute/aligned.hpp"
#include "compute/matrix.hpp"
#include "jsdm/records.hpp"

namespace gannet::jsdm {

// As VisitArrays describes them.
struct Visits {
  AlignedVector<std::int8_t> signs;
  AlignedVector<float> design;
  Index count = 0, covariates = 0;
};

class Responses {
 public:
  Responses() = default;
  Responses(Index rows, const std::vector<Family>& families, bool has_offsets);

  // NaN marks a missing response. `offsets` is empty if the model has none, and `trials` if the
  // species' family has none.
  void set_species(Index species, const Vector& y, const Vector& offsets,
                   const Vector& trials = {});

  // `design` has a row for each row within each visit. It comes before any species' own visits.
  void set_visit_design(const Matrix& design);
  // `y` is likewise, with NaN where there was no visit. It must agree with the species' responses.
  void set_visits(Index species, const Vector& y);

  Index rows() const { return rows_; }
  Index blocks() const { return divide_up(rows_, kBlockRows); }
  Index species() const { return size_of(summaries_); }
  const SpeciesSummary& summary(Index species) const { return summaries_[species]; }
  const FamilyProperties& family(Index species) const {
    return properties_of(summaries_[species].family);
  }
  bool has_stepping(Stepping stepping) const;
  bool learns_curvatures() const;
  const Visits& visits() const { return visits_; }
  const AlignedVector<std::int8_t>& signs() const { return signs_; }
  const AlignedVector<float>& values() const { return values_; }
  const AlignedVector<float>& trials() const { return trials_; }
  const AlignedVector<float>& offsets() const { return offsets_; }

 private:
  Index rows_ = 0;
  std::vector<SpeciesSummary> summaries_;
  AlignedVector<std::int8_t> signs_;
  AlignedVector<float> values_, trials_, offsets_;
  Visits visits_;
};

}  // namespace gannet::jsdm
