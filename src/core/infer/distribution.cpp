#include "infer/distribution.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "compute/require.hpp"
#include "compute/special.hpp"

namespace gannet::infer {
namespace {

// power * log(x) and its slope, which are zero for the power zero even where x rounds to zero.
LogDensitySlope log_power(double x, double power) {
  return power == 0 ? LogDensitySlope{0, 0} : LogDensitySlope{power * std::log(x), power / x};
}

LogDensitySlope student(double x, double degrees, double scale) {
  const double z = x / scale;
  return {-0.5 * (degrees + 1) * std::log1p(z * z / degrees),
          -(degrees + 1) * z / (degrees + z * z) / scale};
}

}  // namespace

Distribution::Distribution(const std::string& name, double first, double second, double shift,
                           double scale)
    : family_(family_named(name)), first_(first), second_(second), shift_(shift), scale_(scale) {
  require(all_finite({first, second, shift, scale}) && scale != 0, "a prior's parameters");
}

Distribution::Family Distribution::family_named(const std::string& name) {
  const std::map<std::string, Family> families{
      {"flat", Family::kFlat},       {"dnorm", Family::kNormal},     {"dlnorm", Family::kLognormal},
      {"dgamma", Family::kGamma},    {"dexp", Family::kExponential}, {"dbeta", Family::kBeta},
      {"dunif", Family::kUniform},   {"dt", Family::kStudent},       {"dcauchy", Family::kCauchy},
      {"dlogis", Family::kLogistic}, {"dweibull", Family::kWeibull}};
  const auto entry = families.find(name);
  require(entry != families.end(), "a prior's distribution");
  return entry->second;
}

LogDensitySlope Distribution::standard_log_density(double x) const {
  switch (family_) {
    case Family::kNormal: {
      const double z = (x - first_) / second_;
      return {-0.5 * z * z, -z / second_};
    }
    case Family::kLognormal: {
      const double z = (std::log(x) - first_) / second_;
      return {-0.5 * z * z - std::log(x), -(z / second_ + 1) / x};
    }
    case Family::kGamma: {
      const LogDensitySlope rise = log_power(x, first_ - 1);
      return {rise.value - second_ * x, rise.slope - second_};
    }
    case Family::kExponential:
      return {-first_ * x, -first_};
    case Family::kBeta: {
      const LogDensitySlope rise = log_power(x, first_ - 1);
      const LogDensitySlope fall = log_power(1 - x, second_ - 1);
      return {rise.value + fall.value, rise.slope - fall.slope};
    }
    case Family::kStudent:
      return student(x, first_, 1);
    case Family::kCauchy:
      return student(x - first_, 1, second_);
    case Family::kLogistic: {
      const double z = (x - first_) / second_;
      return {-softplus(z) - softplus(-z), (1 - 2 * logistic(z)) / second_};
    }
    case Family::kWeibull: {
      const LogDensitySlope rise = log_power(x, first_ - 1);
      const double fall = std::pow(x / second_, first_);
      return {rise.value - fall, rise.slope - first_ * fall / x};
    }
    case Family::kFlat:
    case Family::kUniform:
      break;
  }
  return {0, 0};
}

Interval Distribution::standard_support() const {
  switch (family_) {
    case Family::kLognormal:
    case Family::kGamma:
    case Family::kExponential:
    case Family::kWeibull:
      return {0, kInfinity};
    case Family::kBeta:
      return {0, 1};
    case Family::kUniform:
      return {first_, second_};
    default:
      return {-kInfinity, kInfinity};
  }
}

LogDensitySlope Distribution::log_density(double x) const {
  const LogDensitySlope standard = standard_log_density((x - shift_) / scale_);
  return {standard.value, standard.slope / scale_};
}

Interval Distribution::support() const {
  const Interval standard = standard_support();
  const double a = shift_ + scale_ * standard.low;
  const double b = shift_ + scale_ * standard.high;
  return {std::min(a, b), std::max(a, b)};
}

}  // namespace gannet::infer
