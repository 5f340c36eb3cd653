#include <chrono>
#include <cstring>

#include "compute/archive.hpp"
#include "jsdm/saved.hpp"
#include "jsdm_convert.h"
#include "jsdm_draws.h"

using namespace gannet;          // NOLINT(google-build-using-namespace)
using namespace gannet::bridge;  // NOLINT(google-build-using-namespace)

namespace {

// An interrupt within a sweep spoils the chains, so R holds it back until a segment ends. If that
// is slow to come, this calls the R function that lets it through.
class PatientMonitor final : public Monitor {
 public:
  explicit PatientMonitor(const Rcpp::Function& give_way) : give_way_(give_way) {}

  void poll() override {
    if (Clock::now() < next_) return;
    give_way_();
    next_ = Clock::now() + std::chrono::milliseconds(50);
  }
  void progress(Index done, Index total) override {
    if (done < total) poll();
  }

 private:
  using Clock = std::chrono::steady_clock;

  Rcpp::Function give_way_;
  Clock::time_point next_ = Clock::now() + std::chrono::milliseconds(700);
};

Rcpp::RawVector to_raw(const jsdm::Floats& values) {
  Rcpp::RawVector bytes(Rcpp::no_init(static_cast<R_xlen_t>(values.size() * sizeof(float))));
  std::memcpy(bytes.begin(), values.data(), values.size() * sizeof(float));
  return bytes;
}

jsdm::Floats get_floats(const Rcpp::List& list, const char* name) {
  const auto bytes = get<Rcpp::RawVector>(list, name);
  require_saved(bytes.size() > 0 && bytes.size() % sizeof(float) == 0);
  jsdm::Floats values(bytes.size() / sizeof(float));
  std::memcpy(values.data(), bytes.begin(), bytes.size());
  return values;
}

constexpr Handles<jsdm::Sampler> kSamplers{"the sampler"};

}  // namespace

// The sampler lives only within one call of fit().
// [[Rcpp::export(rng = false)]]
SEXP cpp_jsdm_start(const Rcpp::List& specification, const Rcpp::List& backend, int seed,
                    int chains, int first_chain = 1) {
  RMonitor monitor;
  return kSamplers.make(std::make_unique<jsdm::Sampler>(
      to_jsdm_model(specification), to_backend(backend), static_cast<std::uint32_t>(seed), chains,
      monitor, Index{first_chain} - 1));
}

// `scored` says which of the draws keep their factor scores.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_jsdm_advance(SEXP sampler, int draws, int thin, const std::vector<bool>& scored,
                            const Rcpp::Function& give_way) {
  require(size_of(scored) == draws, "the scored draws");
  jsdm::Sampler& own = kSamplers.open(sampler);
  const JsdmDraws kept(own, scored);
  PatientMonitor monitor(give_way);
  own.advance(
      draws, thin, [&](const jsdm::Chain& chain, Index draw) { kept.keep(chain, draw); }, monitor);
  return kept.to_list();
}

// One state for each chain.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_jsdm_save(SEXP sampler) {
  jsdm::Sampler& own = kSamplers.open(sampler);
  Rcpp::List states(own.chains());
  for (Index c = 0; c < own.chains(); ++c) {
    const jsdm::Chain& chain = own.chain(c);
    Rcpp::List state =
        Rcpp::List::create(Rcpp::Named("numbers") = jsdm::saved_numbers(chain),
                           Rcpp::Named("predictors") = to_raw(chain.cells.predictors()));
    chain.cells.lend_latent([&](const jsdm::Floats& values) { state["latent"] = to_raw(values); });
    chain.cells.lend_curvatures([&](const jsdm::Floats& values) {
      if (!values.empty()) state["curvatures"] = to_raw(values);
    });
    states[c] = state;
  }
  return states;
}

// [[Rcpp::export(rng = false)]]
void cpp_jsdm_restore(SEXP sampler, const Rcpp::List& states, double sweeps) {
  jsdm::Sampler& own = kSamplers.open(sampler);
  require_saved(states.size() == own.chains());
  for (Index c = 0; c < own.chains(); ++c) {
    const Rcpp::List state(states[c]);
    jsdm::restore(own.chain(c),
                  {get<Vector>(state, "numbers"), get_floats(state, "predictors"),
                   get_floats(state, "latent"),
                   has(state, "curvatures") ? get_floats(state, "curvatures") : jsdm::Floats()},
                  to_index(sweeps));
  }
}

// [[Rcpp::export(rng = false)]]
void cpp_jsdm_release(SEXP sampler) { kSamplers.release(sampler); }

// [[Rcpp::export(rng = false)]]
double cpp_jsdm_bytes(const Rcpp::List& specification, int chains) {
  const jsdm::Model model = to_jsdm_model(specification);
  jsdm::validate(model);
  return jsdm::sampler_bytes(model, chains);
}
