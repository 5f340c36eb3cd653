#include "scr/naive.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compute/special.hpp"

namespace gannet::test {
namespace {

using scr::CountModel;
using scr::ShapeKind;

double sum_of(const Vector& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

double phi(double x) { return x <= 0 ? 0 : x + std::log(-std::expm1(-x) / x); }

// From the logarithm of a probability to that of its hazard.
double as_hazard(double log_chance) {
  return log_chance < -40 ? log_chance : std::log(-std::log1p(-std::exp(log_chance)));
}

void add_exponentials(Vector& sum, double weight, const Vector& logs) {
  for (Index cell = 0; cell < size_of(sum); ++cell) sum[cell] += weight * std::exp(logs[cell]);
}

}  // namespace

double log_sum_of(const Vector& logs) {
  return std::accumulate(logs.begin(), logs.end(), -kInfinity, log_add);
}

double log_falloff(ShapeKind kind, double sigma, double shape, double distance) {
  const double r = distance / sigma;
  const double x = 2.5 * r;
  switch (kind) {
    case ShapeKind::kHalfNormal:
      return -r * r / 2;
    case ShapeKind::kHazardRate:
      return std::log(-std::expm1(-std::pow(r, -shape)));
    case ShapeKind::kExponential:
      return -r;
    case ShapeKind::kAnnular:
      return -std::pow((distance - shape) / sigma, 2) / 2;
    case ShapeKind::kVariablePower:
      return -std::pow(r, shape);
    case ShapeKind::kCumulativeGamma:
      return std::log(std::erfc(std::sqrt(x)) +
                      2 * std::sqrt(x / kPi) * std::exp(-x) * (1 + x / 1.5));
  }
  return std::nan("");
}

NaiveStratum::NaiveStratum(const scr::Model& model, Index stratum, const Vector& point)
    : model_(model),
      number_(stratum),
      stratum_(model.survey.strata[stratum]),
      animals_(model.populations[stratum].animals),
      runs_(predictor_runs(model)),
      predictors_(model.offsets) {
  for (const scr::DesignEntry& entry : model.design) {
    predictors_[entry.predictor] += entry.value * point[entry.coefficient];
  }
  for (Index cell = 0; cell < size_of(stratum_.cell_x); ++cell) {
    double log_density = predictors_[runs_.density.begin + stratum];
    for (Index j = 0; j < runs_.surface.size(); ++j) {
      log_density += stratum_.surface(cell, j) * predictors_[runs_.surface.begin + j];
    }
    expected_.push_back(std::exp(log_density + model.populations[stratum].log_cell_area));
  }
}

const Vector& NaiveStratum::log_hazards(Index site, Index set) {
  Vector& logs = log_hazards_[{site, set}];
  if (!logs.empty()) return logs;
  const double intercept = predictors_[runs_.intercept.begin + set];
  double competition = 0;
  for (Index cell = 0; cell < size_of(expected_); ++cell) {
    const double distance = model_.distances.empty()
                                ? std::hypot(stratum_.cell_x[cell] - stratum_.site_x[site],
                                             stratum_.cell_y[cell] - stratum_.site_y[site])
                                : model_.distances[number_](cell, site);
    const double falloff =
        log_falloff(model_.function.shape, std::exp(predictors_[runs_.sigma.begin + set]),
                    std::exp(predictors_[runs_.shape.begin + set]), distance);
    logs.push_back(model_.function.is_probability
                       ? as_hazard(std::log(logistic(intercept)) + falloff)
                       : intercept + falloff);
    competition += expected_[cell] * std::exp(logs.back());
  }
  if (model_.capped_sites.empty()) return logs;
  for (double& value : logs) {
    value = as_hazard(value + std::log(-std::expm1(-competition) / competition));
  }
  return logs;
}

Vector NaiveStratum::hazard_sum(Index sum) {
  if (fields_.empty()) {
    for (const scr::HazardRow& row : stratum_.field_hazards) {
      add_exponentials(fields_.try_emplace(row.owner, expected_.size()).first->second, row.weight,
                       log_hazards(row.site, row.set));
    }
  }
  Vector total(expected_.size());
  for (const scr::PartRow& row : stratum_.sum_parts) {
    if (row.owner == sum) total = add_scaled(total, row.weight, fields_.at(row.field));
  }
  for (const scr::HazardRow& row : stratum_.sum_hazards) {
    if (row.owner == sum) add_exponentials(total, row.weight, log_hazards(row.site, row.set));
  }
  return total;
}

Vector NaiveStratum::history_logs(Index history) {
  Vector logs = add_scaled(Vector(expected_.size()), -1, hazard_sum(stratum_.exposures[history]));
  for (const scr::CaptureRow& row : stratum_.captures) {
    if (row.owner != history) continue;
    const Vector sum = hazard_sum(row.sum);
    for (Index cell = 0; cell < size_of(logs); ++cell) logs[cell] += row.count * phi(sum[cell]);
  }
  for (const scr::DetectionRow& row : stratum_.detections) {
    if (row.owner != history) continue;
    const Vector& log_h = log_hazards(row.site, row.set);
    for (Index cell = 0; cell < size_of(logs); ++cell) {
      logs[cell] += row.count * (log_h[cell] + phi(row.saturation * std::exp(log_h[cell])));
    }
  }
  return logs;
}

double NaiveStratum::share(Index c) const {
  const auto first = predictors_.begin() + runs_.mixture.begin + number_ * model_.classes;
  return std::exp(first[c] - log_sum_of({first, first + model_.classes}));
}

std::vector<Vector> NaiveStratum::animal_logs() {
  std::vector<Vector> all;
  Index history = 0;
  for (const scr::Animal animal : animals_) {
    Vector& logs = all.emplace_back(expected_.size(), -kInfinity);
    for (Index c = 0; c < model_.classes; ++c) {
      if (animal.known_class >= 0 && animal.known_class != c) continue;
      const Vector of_class = history_logs(history++);
      const double class_share = share(c);
      for (Index cell = 0; cell < size_of(logs); ++cell) {
        logs[cell] = log_add(logs[cell], std::log(class_share * expected_[cell]) + of_class[cell]);
      }
    }
  }
  return all;
}

// How many would be seen if all animals were like this one.
double NaiveStratum::seen(scr::Animal animal) {
  double total = 0;
  for (Index c = 0; c < model_.classes; ++c) {
    const double weight = animal.known_class < 0 ? share(c) : animal.known_class == c ? 1 : 0;
    const Vector exposure = hazard_sum(stratum_.totals[animal.cohort * model_.classes + c]);
    for (Index cell = 0; cell < size_of(exposure); ++cell) {
      total -= weight * expected_[cell] * std::expm1(-exposure[cell]);
    }
  }
  return total;
}

double NaiveStratum::conditional_value() {
  double value = 0;
  for (const Vector& logs : animal_logs()) value += log_sum_of(logs);
  for (const scr::Animal animal : animals_) value -= std::log(seen({animal.cohort, -1}));
  return value;
}

double NaiveStratum::abundance() const { return sum_of(expected_); }

double NaiveStratum::expected_seen() { return seen({}); }

double NaiveStratum::harmonic_expected_seen() {
  double inverses = 0;
  for (const scr::Animal animal : animals_) inverses += 1 / seen(animal);
  return animals_.empty() ? expected_seen() : static_cast<double>(animals_.size()) / inverses;
}

double naive_log_likelihood(const scr::Model& model, const Vector& point) {
  double value = model.constant;
  Vector counts;
  Vector means;
  for (Index s = 0; s < size_of(model.populations); ++s) {
    NaiveStratum stratum(model, s, point);
    value += stratum.conditional_value();
    counts.push_back(static_cast<double>(model.populations[s].animals.size()));
    means.push_back(model.count_model == CountModel::kPoisson ? stratum.expected_seen()
                                                              : stratum.harmonic_expected_seen());
  }
  for (Index s = 0; s < size_of(counts) && model.count_model != CountModel::kConditional; ++s) {
    value += model.count_model == CountModel::kRelative
                 ? counts[s] * std::log(means[s] / sum_of(means))
                 : counts[s] * std::log(means[s]) - means[s];
  }
  return value;
}

}  // namespace gannet::test
