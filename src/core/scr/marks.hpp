#pragma once
// Collars and sightings of a closed population. Their sums over activity centres are further
// histories of each stratum, after those of its animals. These records say what to make of them.

#include <vector>

#include "compute/matrix.hpp"

namespace gannet::scr {

// A set whose intercept is multiplied by the chance that a mark is read in this stratum.
struct IdentifiedSet {
  Index set, stratum;
};

// A history with this field in its exposure has these weights for its centre, in place of density.
struct CentreField {
  Index field;
  Vector log_weights;  // by cell
};

// The logarithm of what a fix's density is divided by, under resource selection at this fix set.
struct SelectionField {
  Index field, set;
};

// The pixels among which animals select.
struct Resources {
  Vector x, y;
  Matrix covariates;
  double pixel_area = 0;  // in square metres
};

// An animal that is outside the Poisson count: one that was collared, or marked beforehand.
struct GivenAnimal {
  double power;           // of its probability
  Index normaliser;       // a history with its centre's weights and no data; -1 for none
  double fixes, squares;  // for a half-normal on the plane, their number and sum of squares
};

// A class that it may be in. Without a history its fixes are integrated over the plane at `set`.
struct GivenClass {
  Index owner, history, set;
  Index mixture_class;  // -1 if the class was chosen, and so says nothing of the mixture
};

// One part of a mean count: a history's sum over the population or, over a normaliser, the marks.
struct MeanRow {
  Index owner, history, normaliser, mixture_class;
  double weight;
};

// The detectors and occasions that have one mean. `effort` is their total, or their number if each
// records only whether there was a sighting.
struct SightingPool {
  double sightings, effort;
};

struct Sightings {
  std::vector<SightingPool> pools;
  std::vector<MeanRow> rows;
  double constant = 0;
  double overdispersion = 1;  // divides the log-likelihood
};

struct MarkedStratum {
  std::vector<CentreField> centre_fields;
  std::vector<SelectionField> selection_fields;
  Resources resources;

  // If all marks were put on beforehand, the stratum's own animals are the first of `animals`.
  bool is_premarked = false;
  std::vector<GivenAnimal> animals;
  std::vector<GivenClass> classes;  // in order of owner
  Index never_identified = -1;      // the animal whose probability is that of no sighting
  bool counts_marks = false;        // or else those never identified are estimated

  Sightings unmarked, unidentified;
  bool is_binary = false;
  bool scales_unidentified = false;  // their rows leave out the chance that a mark is not read
};

struct MarksDesign {
  std::vector<MarkedStratum> strata;
  std::vector<IdentifiedSet> identified_sets;
  std::vector<Index> fix_sets;  // their hazard is a fix's density, times exp(intercept)
  Index selection_count = 0;
};

struct Model;

// Throws std::invalid_argument unless the design agrees with the model.
void validate_marks(const Model& model, const MarksDesign& design);

}  // namespace gannet::scr
