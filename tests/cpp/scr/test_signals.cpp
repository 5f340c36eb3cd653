// Acoustic surveys that record the strength of each signal.

#include <cmath>

#include "scr/closed_study.hpp"

namespace gannet::test {
namespace {

constexpr double kThreshold = 50;

// Each animal of one occasion becomes a call. Microphones are of two kinds, two of them are off,
// and the third session hears nothing.
ClosedStudy acoustic_study(bool is_spherical) {
  Design design = small_design(Detector::kProximity, 3, 1);
  design.occasions = 1;
  design.lambda0 = 3;
  ClosedStudy study(design);
  study.model.signals = {kThreshold, is_spherical};
  for (scr::Stratum& stratum : study.model.survey.strata) {
    for (scr::HazardRow& row : stratum.field_hazards) {
      row.set = row.site % 2;
      row.weight = row.weight > 0 ? 1 : 0;
    }
    for (scr::DetectionRow& row : stratum.detections) {
      row.set = row.site % 2;
      row.saturation = 0.5 + 3 * static_cast<double>((row.owner + row.site) % 5);
    }
  }
  study.point[kIntercept] = is_spherical ? 118 : 75;  // dB at the source
  study.point[kLearned] = -2;                         // more at the second kind of microphone
  study.point[kSigma] = std::log(is_spherical ? 0.01 : 0.03);  // lost in each metre
  study.point[kShape] = std::log(4);                           // the SD
  return study;
}

// The density of what the microphones record of a call from this cell. Call -1 is silence.
double record_density(const ClosedStudy& study, const scr::Stratum& stratum, Index call,
                      Index cell) {
  const Vector& point = study.point;
  const double sd = std::exp(point[kShape]), slope = std::exp(point[kSigma]);
  double product = 1;
  for (const scr::HazardRow& microphone : stratum.field_hazards) {
    if (microphone.weight == 0) continue;
    const double distance = std::hypot(stratum.cell_x[cell] - stratum.site_x[microphone.site],
                                       stratum.cell_y[cell] - stratum.site_y[microphone.site]);
    const double far = std::max(distance, 1.0);
    const double loss = study.model.signals->is_spherical ? 20 * std::log10(far) + slope * (far - 1)
                                                          : slope * distance;
    const double mean =
        point[kIntercept] + (microphone.set == 1 ? point[kLearned] : 0) - loss - kThreshold;
    double factor = std::erfc(mean / sd / std::sqrt(2.0)) / 2;
    for (const scr::DetectionRow& row : stratum.detections) {
      if (row.owner != call || row.site != microphone.site) continue;
      factor = std::exp(-std::pow((row.saturation - mean) / sd, 2) / 2) / sd / std::sqrt(2 * kPi);
    }
    product *= factor;
  }
  return product;
}

double naive_calls(const ClosedStudy& study) {
  double value = 0;
  for (Index s = 0; s < size_of(study.model.populations); ++s) {
    const scr::Stratum& stratum = study.model.survey.strata[s];
    Vector sums(stratum.exposures.size());
    for (Index cell = 0; cell < size_of(stratum.cell_x); ++cell) {
      const double calls =
          std::exp(study.model.populations[s].log_cell_area + study.point[kDensity] +
                   study.point[kCovariate] * stratum.surface(cell, 0));
      value -= calls * (1 - record_density(study, stratum, -1, cell));
      for (Index call = 0; call < size_of(sums); ++call) {
        sums[call] += calls * record_density(study, stratum, call, cell);
      }
    }
    for (const double sum : sums) value += std::log(sum);
  }
  return value;
}

}  // namespace

TEST_CASE_TEMPLATE("signals: with and without spherical spreading", Path, Cpu, Device) {
  for (const bool is_spherical : {false, true}) {
    CAPTURE(is_spherical);
    const ClosedStudy study = acoustic_study(is_spherical);
    REQUIRE(animal_count(study.model) > 10);
    CHECK(study.cpu_value(study.point) == Near{naive_calls(study), 1e-9});
    check_study<Path>(study);
  }
}

}  // namespace gannet::test
