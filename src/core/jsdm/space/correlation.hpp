#pragma once
// The prior N(0, K) of one factor over the units of its level, at one range.

#include <functional>
#include <memory>
#include <utility>

#include "compute/monitor.hpp"
#include "compute/random.hpp"
#include "jsdm/space/vecchia.hpp"

namespace gannet::jsdm {

using spatial::Method;
using spatial::Process;
using spatial::Ranges;

// What the latent values say of a factor x: the log-likelihood is the sum over units of
// linear[u] x[u] - precision rows[u] x[u]^2 / 2.
struct FactorLikelihood {
  const Vector& rows;
  double precision;
  Vector linear;
  double noise_share;  // see overrelaxation.hpp
};

constexpr Index kSparseNeighbours = 10;  // in the sparse form of a process that is not an NNGP

class Correlation {
 public:
  explicit Correlation(Vecchia sparse) : sparse_(std::move(sparse)) {}
  virtual ~Correlation() = default;

  // K, or near enough to shape a proposal.
  const Vecchia& sparse() const { return sparse_; }

  virtual double log_determinant() const = 0;

  // A linear map of x whose squared length is x' K^-1 x.
  virtual Vector whiten(const Vector& x) const = 0;

  virtual Vector precision_times(const Vector& x) const = 0;  // K^-1 x

  // An over-relaxed update that keeps the conditional distribution of x.
  virtual void overrelax(const FactorLikelihood& likelihood, Vector& x,
                         RandomStream& random) const = 0;

  // The range and x change together by Metropolis-Hastings. Where x can be integrated out, the
  // ratio is of marginal likelihoods and x is drawn afresh. Otherwise the step is non-centred
  // (Papaspiliopoulos and others 2007): x keeps its whitened values, and the ratio is of
  // likelihoods.
  virtual Vector carried(const Vector& /*x*/) const { return {}; }
  virtual Vector propose(const FactorLikelihood& likelihood, const Vector& carried,
                         RandomStream& random) const = 0;
  virtual double log_weight(const FactorLikelihood& likelihood, const Vector& x) const = 0;

 protected:
  void set_sparse(Vecchia sparse) { sparse_ = std::move(sparse); }

 private:
  Vecchia sparse_;
};

// Makes a level's correlation at a range, and holds what all ranges share.
using CorrelationMaker = std::function<std::shared_ptr<const Correlation>(Ranges ranges)>;

// `process` and `rows`, the number of rows in each unit, must outlive these.
std::shared_ptr<const Correlation> no_correlation(Index units);
CorrelationMaker full_process(const Process& process, const Vector& rows, Monitor& monitor);
CorrelationMaker predictive_process(const Process& process, Monitor& monitor);
CorrelationMaker nearest_neighbours(const Process& process, Monitor& monitor);

}  // namespace gannet::jsdm
