#pragma once
// A spatial level's factors at other places, given each draw's scores and ranges. A "slot" is
// one factor under one draw, and results are slots by places.

#include <memory>
#include <vector>

#include "jsdm/predict/places.hpp"
#include "jsdm/predict/runner.hpp"

namespace gannet::jsdm::predict {

struct Process {
  Places units;
  Matrix knots;          // if it has rows, the process is predictive
  Index neighbours = 0;  // if above 0, a place depends only on that many nearest units
  Vector ranges;         // of each slot; 0 means independent units
  Matrix scores;         // slot, unit
};

// The slots that share a range above 0.
struct RangeGroup {
  double range = 0;
  std::vector<Index> slots;
};

class Kriger {
 public:
  explicit Kriger(Process process);
  Kriger(const Kriger&) = delete;
  Kriger& operator=(const Kriger&) = delete;
  virtual ~Kriger() = default;

  Index slots() const { return process_.scores.rows(); }
  Index units() const { return process_.scores.columns(); }

  // The mean and variance at each target on its own.
  void krige(const Places& targets, Buffer mean, Buffer variance, const Runner& runner) const;

  // The mean and variance of each fitted unit, given all the others.
  void leave_out(Buffer mean, Buffer variance, const Runner& runner) const;

  // Correlates standard normal `noise` as the targets' errors are, keeping its unit variance.
  // `among` is the targets again, with a table of the distances among them if they are tabled.
  void join(const Places& targets, const Places& among, Buffer noise, const Runner& runner) const;

 protected:
  const Process& process() const { return process_; }
  const std::vector<RangeGroup>& groups() const { return groups_; }

  // These set only the slots that are in a group.
  virtual void krige_groups(const Places& targets, Buffer mean, Buffer variance,
                            const Runner& runner) const = 0;
  virtual void leave_out_groups(Buffer mean, Buffer variance, const Runner& runner) const = 0;
  virtual void join_groups(const Places& targets, const Places& among, Buffer noise,
                           const Runner& runner) const = 0;

 private:
  void check_targets(const Places& targets) const;
  void set_to_prior(Index places, Buffer mean, Buffer variance) const;

  Process process_;
  std::vector<RangeGroup> groups_;
};

std::unique_ptr<Kriger> make_dense_kriger(Process process, const Runner& runner);
std::unique_ptr<Kriger> make_near_kriger(Process process);

}  // namespace gannet::jsdm::predict
