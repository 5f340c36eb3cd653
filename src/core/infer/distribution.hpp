#pragma once

#include <string>

namespace gannet::infer {

struct LogDensitySlope {
  double value, slope;
};

struct Interval {
  double low, high;
};

// One of R's continuous distributions, shifted and scaled.
class Distribution {
 public:
  // `name` is R's, such as "dgamma", with its two parameters in R's order and a rate for the gamma
  // and exponential. "flat" is the improper uniform. Throws for any other name.
  Distribution(const std::string& name, double first, double second, double shift = 0,
               double scale = 1);

  // Up to a constant, for x inside the support.
  LogDensitySlope log_density(double x) const;
  Interval support() const;

 private:
  enum class Family {
    kFlat,
    kNormal,
    kLognormal,
    kGamma,
    kExponential,
    kBeta,
    kUniform,
    kStudent,
    kCauchy,
    kLogistic,
    kWeibull
  };

  static Family family_named(const std::string& name);
  LogDensitySlope standard_log_density(double x) const;
  Interval standard_support() const;

  Family family_;
  double first_, second_, shift_, scale_;
};

}  // namespace gannet::infer
