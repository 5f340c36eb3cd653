// Collars and sightings. The R tests compare the CPU's values with plain likelihoods too.

#include <cmath>

#include "scr/closed_study.hpp"

namespace gannet::test {
namespace {

constexpr Index kClasses = 2;

// Adds a set for each class, with that class's sigma and no intercept. Returns the first.
Index add_sets(ClosedStudy& study) {
  scr::Model& model = study.model;
  const scr::PredictorRuns old = predictor_runs(model);
  for (const Range run : {old.shape, old.sigma, old.intercept}) {
    for (scr::DesignEntry& entry : model.design) {
      if (entry.predictor >= run.end) entry.predictor += kClasses;
    }
  }
  const Index first = model.survey.set_count;
  model.survey.set_count += kClasses;
  const Index sigma = predictor_runs(model).sigma.begin + first;
  for (Index c = 0; c < kClasses; ++c) study.use(sigma + c, kSigma);
  study.use(sigma + 1, kClassSigma);
  return first;
}

// A history with no detections and nothing in its exposure.
Index add_history(scr::Stratum& stratum) {
  stratum.exposures.push_back(stratum.sum_count++);
  return size_of(stratum.exposures) - 1;
}

Index expose(scr::Stratum& stratum, Index history, Index field, double weight = 1) {
  stratum.sum_parts.push_back({stratum.exposures[history], field, weight});
  return history;
}

// Marked animals are centred more often in the east, whatever the density.
double log_centre_weight(const scr::Stratum& stratum, Index cell) {
  return (stratum.cell_x[cell] - stratum.site_x[0]) / 3000;
}

Index add_centre_field(scr::Stratum& stratum, scr::MarkedStratum& marks) {
  Vector logs(stratum.cell_x.size());
  for (Index cell = 0; cell < size_of(logs); ++cell) logs[cell] = log_centre_weight(stratum, cell);
  marks.centre_fields.push_back({stratum.field_count, logs});
  return stratum.field_count++;
}

// A map that is not square, lacks one pixel, and lies on another lattice than the mesh.
scr::Resources resources_round(const scr::Stratum& stratum) {
  constexpr Index kAcross = 12, kPixels = kAcross * 10 - 1;
  constexpr double kSide = 450;
  scr::Resources map{{}, {}, Matrix(kPixels, 2), kSide * kSide};
  for (Index i = 0; i < kPixels; ++i) {
    const Index column = i % kAcross, row = i / kAcross;
    map.x.push_back(stratum.site_x[0] - 1400 + kSide * static_cast<double>(column));
    map.y.push_back(stratum.site_y[0] - 1100 + kSide * static_cast<double>(row));
    map.covariates(i, 0) = std::sin(static_cast<double>(column + 2 * row));
    map.covariates(i, 1) = static_cast<double>(row - 5) / 3;
  }
  return map;
}

// A collar of unknown class, with a fix at each of these detectors.
constexpr std::array<Index, 3> kFixSites{1, 4, 5};
constexpr double kCollarPower = 0.6;

void add_collar(scr::Stratum& stratum, scr::MarkedStratum& marks, Index first_set) {
  marks.resources = resources_round(stratum);
  const Index centres = add_centre_field(stratum, marks);
  marks.animals.push_back({kCollarPower, expose(stratum, add_history(stratum), centres), 0, 0});
  for (Index c = 0; c < kClasses; ++c) {
    const Index history = expose(stratum, add_history(stratum), centres);
    marks.selection_fields.push_back({stratum.field_count, first_set + c});
    expose(stratum, history, stratum.field_count++, kFixSites.size());
    for (const Index site : kFixSites) {
      stratum.detections.push_back({history, site, first_set + c, 1, 0});
    }
    marks.classes.push_back({0, history, 0, c});
  }
}

// The collar's probability, but for the weights of the pixels that hold its fixes.
double naive_collar(const scr::Stratum& stratum, const Vector& point, const Vector& selection) {
  const scr::Resources map = resources_round(stratum);
  const Vector log_weights = multiply(map.covariates, selection);
  double sum = 0, mass = 0;
  for (Index i = 0; i < kClasses * size_of(stratum.cell_x); ++i) {
    const Index cell = i / kClasses;
    const bool is_second = i % kClasses == 1;
    const double sigma = std::exp(point[kSigma] + (is_second ? point[kClassSigma] : 0));
    const auto kernel = [&](double x, double y) {
      return std::exp(
          -std::pow(std::hypot(x - stratum.cell_x[cell], y - stratum.cell_y[cell]) / sigma, 2) / 2);
    };
    double available = 0;
    for (Index pixel = 0; pixel < size_of(map.x); ++pixel) {
      available +=
          map.pixel_area * std::exp(log_weights[pixel]) * kernel(map.x[pixel], map.y[pixel]);
    }
    double product = std::exp(log_centre_weight(stratum, cell) + (is_second ? point[kMixture] : 0));
    mass += product;
    for (const Index site : kFixSites) {
      product *= kernel(stratum.site_x[site], stratum.site_y[site]) / available;
    }
    sum += product;
  }
  return kCollarPower * std::log(sum / mass);
}

// A history whose sum gives the mean sightings at one detector.
Index add_sighting(scr::Stratum& stratum, Index site, Index set) {
  const Index history = add_history(stratum);
  stratum.detections.push_back({history, site, set, 1, 0});
  return history;
}

void add_pools(scr::MarkedStratum& marks) {
  marks.unmarked = {{{2, 3}, {0, 3}, {1, 2}}, {}, -0.5, 1.5};
  marks.unidentified = {{{1, 3}, {2, 3}, {0, 2}}, {}, 0, 1.2};
  marks.scales_unidentified = true;
}

// Animals are marked when first detected, and field c is the hazard of that in class c.
void add_sightings_after_marking(scr::Stratum& stratum, scr::MarkedStratum& marks,
                                 Index first_set) {
  for (Index i = 0; i < size_of(marks.unmarked.pools) * kClasses; ++i) {
    const Index pool = i / kClasses, c = i % kClasses;
    const Index all = add_sighting(stratum, 4 * pool, first_set + c);
    const Index unmarked = expose(stratum, add_sighting(stratum, 4 * pool, first_set + c), c);
    marks.unmarked.rows.push_back({pool, unmarked, -1, c, 1});
    marks.unidentified.rows.push_back({pool, all, -1, c, 1});
    marks.unidentified.rows.push_back({pool, unmarked, -1, c, -1});
  }
}

// The animals seen were marked beforehand, as were some that were never identified.
void add_premarked(scr::Stratum& stratum, const scr::Population& population,
                   scr::MarkedStratum& marks, Index first_set) {
  const Index centres = add_centre_field(stratum, marks);
  const Index normaliser = expose(stratum, add_history(stratum), centres);
  Index history = 0;
  for (const scr::Animal& animal : population.animals) {
    for (Index c = 0; c < kClasses; ++c) {
      if (animal.known_class >= 0 && animal.known_class != c) continue;
      marks.classes.push_back({size_of(marks.animals), expose(stratum, history++, centres), 0, c});
    }
    marks.animals.push_back({1, normaliser, 0, 0});
  }
  marks.is_premarked = true;
  marks.never_identified = size_of(marks.animals);
  marks.animals.push_back({marks.counts_marks ? 2.0 : 0.0, normaliser, 0, 0});
  const auto count = static_cast<double>(marks.never_identified) + marks.animals.back().power;
  for (Index c = 0; c < kClasses; ++c) {
    const Index missed = expose(stratum, expose(stratum, add_history(stratum), centres), c);
    marks.classes.push_back({marks.never_identified, missed, 0, c});
    for (Index pool = 0; pool < size_of(marks.unmarked.pools); ++pool) {
      const Index all = add_sighting(stratum, 4 * pool, first_set + c);
      const Index own = expose(stratum, add_sighting(stratum, 4 * pool, first_set + c), centres);
      marks.unmarked.rows.push_back({pool, all, -1, c, 1});
      marks.unmarked.rows.push_back({pool, own, normaliser, c, count});
      marks.unidentified.rows.push_back({pool, own, normaliser, c, count});
    }
  }
}

}  // namespace

TEST_CASE_TEMPLATE("marks: collars with resource selection", Path, Cpu, Device) {
  ClosedStudy study(small_design(Detector::kProximity, 2, kClasses));
  double expected = naive_log_likelihood(study.model, study.point);
  const Vector selection{0.5, -0.3};
  const Index first_set = add_sets(study);
  scr::MarksDesign& marks = study.model.marks.emplace();
  marks.fix_sets = {first_set, first_set + 1};
  marks.selection_count = size_of(selection);
  for (scr::Stratum& stratum : study.model.survey.strata) {
    add_collar(stratum, marks.strata.emplace_back(), first_set);
    expected += naive_collar(stratum, study.point, selection);
  }
  for (Index j = 0; j < size_of(selection); ++j) {
    study.estimate(predictor_runs(study.model).selection.begin + j, selection[j]);
  }
  CHECK(study.cpu_value(study.point) == Near{expected, 1e-9});
  check_study<Path>(study);
}

TEST_CASE_TEMPLATE("marks: sightings of animals marked before or during a survey", Path, Cpu,
                   Device) {
  for (const bool counts_marks : {false, true}) {
    CAPTURE(counts_marks);
    ClosedStudy study(small_design(Detector::kCount, 2, kClasses));
    scr::Model& model = study.model;
    const Index first_set = add_sets(study);
    scr::MarksDesign& marks = model.marks.emplace();
    marks.strata.resize(2);
    for (scr::MarkedStratum& own : marks.strata) {
      add_pools(own);
      own.is_binary = counts_marks;
    }
    marks.strata[1].counts_marks = counts_marks;
    add_sightings_after_marking(model.survey.strata[0], marks.strata[0], first_set);
    add_premarked(model.survey.strata[1], model.populations[1], marks.strata[1], first_set);
    for (Index set = 0; set < first_set; ++set) marks.identified_sets.push_back({set, 1});
    const scr::PredictorRuns runs = predictor_runs(model);
    for (Index c = 0; c < kClasses; ++c) study.estimate(runs.intercept.begin + first_set + c, -1.5);
    for (Index s = 0; s < 2; ++s) study.estimate(runs.identification.begin + s, 0.8);
    study.point[kDensity] += 1;  // so that the marks are a small share of the population
    check_study<Path>(study);
  }
}

}  // namespace gannet::test
