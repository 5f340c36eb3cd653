#pragma once
// Simple kriging of many realisations of one process, each with its own range. A "slot" is one
// realisation, such as a factor under one posterior draw, and results are slots by places.

#include <memory>
#include <vector>

#include "spatial/process.hpp"
#include "spatial/runner.hpp"

namespace gannet::spatial {

struct Realisations {
  Vector ranges;       // of each slot; 0 means independent units
  Matrix values;       // slot, unit
  Vector time_ranges;  // of each slot, if the units have times
};

// The slots that share their ranges, which are not both 0.
struct RangeGroup {
  Ranges ranges;
  std::vector<Index> slots;
};

class Kriger {
 public:
  Kriger(Process process, Realisations known);
  Kriger(const Kriger&) = delete;
  Kriger& operator=(const Kriger&) = delete;
  virtual ~Kriger() = default;

  Index slots() const { return known_.values.rows(); }
  Index units() const { return known_.values.columns(); }

  // The mean and variance at each target on its own.
  void krige(const Places& targets, Buffer mean, Buffer variance, const Runner& runner) const;

  // The mean and variance of each unit, given all the others.
  void leave_out(Buffer mean, Buffer variance, const Runner& runner) const;

  // Correlates standard normal `noise` as the targets' errors are, keeping its unit variance.
  // `among` is the targets again, with a table of the distances among them if they are tabled.
  void join(const Places& targets, const Places& among, Buffer noise, const Runner& runner) const;

 protected:
  const Process& process() const { return process_; }
  double value(Index slot, Index unit) const { return known_.values(slot, unit); }
  const std::vector<RangeGroup>& groups() const { return groups_; }

  // These set only the slots that are in a group.
  virtual void krige_groups(const Places& targets, Buffer mean, Buffer variance,
                            const Runner& runner) const = 0;
  virtual void leave_out_groups(Buffer mean, Buffer variance, const Runner& runner) const = 0;
  virtual void join_groups(const Places& /*targets*/, const Places& /*among*/, Buffer /*noise*/,
                           const Runner& /*runner*/) const {}

 private:
  void set_to_prior(Index places, Buffer mean, Buffer variance) const;

  Process process_;
  Realisations known_;
  std::vector<RangeGroup> groups_;
};

// For the full or the predictive process, and for the nearest neighbours.
std::unique_ptr<Kriger> make_dense_kriger(Process process, Realisations known,
                                          const Runner& runner);
std::unique_ptr<Kriger> make_near_kriger(Process process, Realisations known);

}  // namespace gannet::spatial
