#include <memory>
#include <string>

#include "bridge.h"
#include "compute/meter.hpp"

using namespace gannet;          // NOLINT(google-build-using-namespace)
using namespace gannet::bridge;  // NOLINT(google-build-using-namespace)

namespace {

constexpr Handles<Meter> kMeters{"the meter"};

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP cpp_meter_start(const std::string& root, bool on_device) {
  return kMeters.make(std::make_unique<Meter>(root, on_device ? device_bus_id() : ""));
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_meter_read(SEXP meter) {
  using Rcpp::Named;
  const Reading reading = kMeters.open(meter).read();
  return Rcpp::List::create(Named("seconds") = reading.seconds,
                            Named("busy_seconds") = reading.busy_seconds.value_or(NA_REAL),
                            Named("peak_bytes") = reading.peak_bytes.value_or(NA_REAL),
                            Named("package_joules") = reading.package_joules.value_or(NA_REAL),
                            Named("memory_joules") = reading.memory_joules.value_or(NA_REAL),
                            Named("card_joules") = reading.card_joules.value_or(NA_REAL));
}

// [[Rcpp::export(rng = false)]]
void cpp_meter_release(SEXP meter) { kMeters.release(meter); }
