#include "bench/workloads.hpp"

#include <cmath>
#include <memory>
#include <random>
#include <string>

#include "jsdm/sampler.hpp"
#include "jsdm/simulation.hpp"
#include "scr/simulation.hpp"
#include "scr/terms/terms.hpp"
#include "ssm/models.hpp"

namespace gannet::test {
namespace {

// Every run is a whole call, with its own set-up and transfers.
Workload whole_calls(const std::string& name, double tolerance,
                     const std::function<Vector(const Backend&)>& call) {
  return {name, tolerance, [call](const Backend& backend) {
            return Workload::Ready{call(backend), [call, backend] { call(backend); }};
          }};
}

// Size L of the closed benchmarks, or size S.
Design benchmark_design(bool small) {
  Design design;
  design.sites_across = small ? 10 : 32;
  design.cells_across = small ? 50 : 150;
  design.occasions = small ? 5 : 10;
  design.density = small ? 0.01 : 0.0145;
  design.lambda0 = 0.1;
  design.sigma = 700;
  design.varied = false;
  return design;
}

// The chains start settled, at the truth, so the sweeps that are compared are like those timed.
Workload::Ready ready_chains(const World& world, const Backend& backend, Index chains,
                             Index sweeps) {
  Monitor monitor;
  const auto sampler = std::make_shared<jsdm::Sampler>(world.model, backend, 1, chains, monitor);
  const jsdm::Floats latent = in_blocks(world.latent);
  for (Index c = 0; c < chains; ++c) {
    jsdm::Chain& chain = sampler->chain(c);
    chain.state = world.state;
    chain.state.sweeps = jsdm::kSettlingSweeps;
    load_cells(chain);
    chain.cells.set_latent(latent);
  }
  const auto advance = [sampler](Index count) {
    Monitor silent;
    sampler->advance(
        1, count, [](const jsdm::Chain&, Index) {}, silent);
  };
  advance(2);
  Vector results;
  for (Index c = 0; c < chains; ++c) {
    const Matrix& drawn = sampler->chain(c).state.coefficients;
    results.insert(results.end(), drawn.data(), drawn.data() + drawn.rows() * drawn.columns());
  }
  return {results, [advance, sweeps] { advance(sweeps); }};
}

}  // namespace

std::vector<Workload> scr_workloads(bool small) {
  const Design design = benchmark_design(small);
  const auto model = std::make_shared<const scr::Model>(simulate(design));
  std::vector<Vector> points(small ? 4 : 256, plausible_point(design));
  for (Index i = 0; i < size_of(points); ++i) {
    points[i][kSigma] += 0.05 * std::sin(static_cast<double>(i));
  }
  const auto workload = [&](const char* what, double tolerance, infer::Need need) {
    const std::string name =
        std::string(small ? "SCR size S, " : "SCR size L, ") + std::to_string(points.size()) + what;
    return whole_calls(name, tolerance, [=](const Backend& backend) {
      Monitor monitor;
      Vector results;
      for (const infer::Evaluation& one :
           make_likelihood(*model, backend, monitor).evaluate(points, need)) {
        results.push_back(one.value);
        results.insert(results.end(), one.gradient.begin(), one.gradient.end());
      }
      return results;
    });
  };
  // Each side may skip 1e-8 of a value, and the rest is for rounding.
  return {workload(" values", 1e-6, infer::Need::kValue),
          workload(" gradients", 1e-5, infer::Need::kGradient)};
}

std::vector<Workload> jsdm_workloads(bool small) {
  const Index sites = small ? 300 : 25955, species = small ? 20 : 622, sweeps = small ? 5 : 50;
  std::mt19937_64 engine(1);
  const auto world = std::make_shared<const World>(
      simulate_world({sites, std::vector(species, kProbit), {{1, 10}}}, engine));
  const auto workload = [&](Index chains) {
    return Workload{"JSDM " + std::to_string(sites) + " by " + std::to_string(species) + ", " +
                        std::to_string(sweeps) + " sweeps of " + std::to_string(chains) +
                        (chains > 1 ? " chains" : " chain"),
                    2e-3, [=](const Backend& backend) {
                      return ready_chains(*world, backend, chains, sweeps);
                    }};
  };
  return {workload(1), workload(4)};
}

std::vector<Workload> ssm_workloads(bool small) {
  const Index particles = small ? 300 : 1'000'000;
  const auto workload = [&](bool guided) {
    // Both sides read the same random numbers, but among so many particles one rounding can part
    // them. They are then independent estimates, and this is four SDs of their difference.
    const double tolerance =
        small ? 1e-6 : (guided ? 15 : 200) / std::sqrt(static_cast<double>(particles));
    const std::string name = std::string(guided ? "Seals, guided, " : "Seals, bootstrap, ") +
                             std::to_string(particles) + " particles a region";
    return whole_calls(name, tolerance, [=](const Backend& backend) {
      const ssm::Estimate estimate =
          repeat_filter(seal_model(), seal_point(), {particles, guided, false, 1}, backend, 1)[0];
      Vector results = estimate.blocks;
      results.push_back(estimate.value);
      return results;
    });
  };
  return {workload(false), workload(true)};
}

}  // namespace gannet::test
