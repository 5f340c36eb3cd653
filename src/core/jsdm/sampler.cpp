#include "jsdm/sampler.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "compute/interrupts.hpp"
#include "compute/require.hpp"
#include "compute/threads.hpp"
#include "jsdm/steps.hpp"

namespace gannet::jsdm {
namespace {

constexpr Index kCellsForEachThread = 50000;  // fewer do not repay waking it
constexpr auto kBatchTime = std::chrono::milliseconds(100);

// A fixed variance starts at 1, which lets the coefficients find their place, and falls to its own
// value.
void anneal_variances(Chain& chain) {
  const Model& model = chain.community.model;
  const double progress = static_cast<double>(chain.state.sweeps + 1) / kAnnealingSweeps;
  for (Index j = 0; j < model.species(); ++j) {
    if (model.responses.family(j).variance != Variance::kFixed || chain.state.variances[j] == 0)
      continue;
    const double own = model.fixed_variances[j];
    const double variance = progress < 1 ? std::pow(std::max(own, 1e-6), progress * progress) : own;
    PendingScales& pending = chain.state.pending[j];
    pending.observed = pending.missing = std::sqrt(variance / chain.state.variances[j]);
    chain.state.variances[j] = variance;
  }
}

}  // namespace

void sweep(Chain& chain) {
  if (chain.has_hamiltonian_steps()) {
    update_detection(chain);
    update_shapes(chain);
    update_dominant_shares(chain);
    update_hamiltonian(chain);
  }
  if (chain.state.sweeps >= 5) update_dispersions(chain);
  if (chain.is_settling()) anneal_variances(chain);
  update_rows(chain);
  update_axes(chain);
  if (!chain.is_settling() && chain.state.sweeps % 2 == 0) update_dominant_species(chain);
  Sums sums = sums_of(chain);
  update_species(chain, sums);
  update_terms(chain, sums);
  update_niches(chain, sums);
  update_shrinkage(chain);
  generalised_gibbs(chain, sums);
  describe_niches(chain);
  ++chain.state.sweeps;
}

Sampler::Sampler(Model model, const Backend& backend, std::uint32_t seed, Index chains,
                 Monitor& monitor, Index first_chain)
    : community_(std::move(model), monitor) {
  require(chains > 0 && chains <= 1000 && in_range(first_chain, 1000), "the number of chains");
  const Responses& responses = community_.model.responses;
  const int threads = usable_threads(backend.threads);
  Backend own = backend;
  own.threads = static_cast<int>(
      std::clamp<Index>(responses.rows() * responses.species() / kCellsForEachThread, 1, threads));
  threads_ = static_cast<int>(std::min<Index>(threads, chains * own.threads));
  cells_ = make_cells(responses, community_.model.predictors(), chains, own);
  for (Index c = 0; c < chains; ++c) {
    monitor.poll();
    const Index number = first_chain + c;
    chains_.push_back({community_, *cells_[c], starting_state(community_, seed, number), seed,
                       number, own.threads});
    load_cells(chains_.back());
  }
}

void Sampler::advance(Index draws, Index thin, const Keep& keep, Monitor& monitor) {
  constexpr Index kMostSweeps = 2'000'000'000;
  require(draws >= 0 && thin > 0 && draws <= (kMostSweeps - chains_[0].state.sweeps) / thin,
          "the number of sweeps");
  for (Index done = 0; done < draws * thin;) {
    const Index end = std::min(done + batch_, draws * thin);
    const auto start = std::chrono::steady_clock::now();
    watched_for(chains(), threads_, monitor, [&](Index c) {
      for (Index step = done + 1; step <= end; ++step) {
        heed_interrupt();
        sweep(chains_[c]);
        if (step % thin == 0) keep(chains_[c], step / thin - 1);
      }
    });
    const auto taken = std::chrono::steady_clock::now() - start;
    if (taken > 2 * kBatchTime) batch_ = divide_up(batch_, 2);
    if (taken < kBatchTime / 2 && end - done == batch_) batch_ *= 2;
    done = end;
    monitor.progress(done, draws * thin);
  }
}

}  // namespace gannet::jsdm
