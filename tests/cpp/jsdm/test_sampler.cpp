#include "jsdm/sampler.hpp"
#include "jsdm/simulation.hpp"
#include "support/backends.hpp"
#include "support/compare.hpp"
#include "support/monitors.hpp"

namespace gannet::test {
namespace {

using jsdm::Family;

jsdm::Model example(const CommunityDesign& design) {
  std::mt19937_64 engine(3);
  return simulate_world(design, engine).model;
}

const CommunityDesign kSmall{
    30, {kProbit, kPoisson, kNormal}, {{1, 2}, {3, 2, spatial::Method::kFull}}, true, true};

std::vector<Vector> last_draws(const jsdm::Model& model, const Backend& backend,
                               const std::vector<Index>& segments) {
  Monitor monitor;
  jsdm::Sampler sampler(model, backend, 7, 2, monitor);
  std::vector<Vector> last(2);
  for (const Index draws : segments) {
    sampler.advance(
        draws, 2,
        [&](const jsdm::Chain& chain, Index) {
          last[chain.number] = entries_of(chain.state.coefficients);
        },
        monitor);
  }
  return last;
}

TEST_CASE_TEMPLATE("jsdm draws depend on neither the threads nor the segments", Where, Cpu,
                   Device) {
  const CommunityDesign large{
      2100, std::vector<Family>(50, kProbit), {{1, 2}, {30, 1}}, false, false};
  Where::run([&](Backend backend) {
    for (const auto& [design, draws] : {std::pair{kSmall, 60}, std::pair{large, 2}}) {
      const jsdm::Model model = example(design);
      backend.threads = 1;
      const std::vector<Vector> expected = last_draws(model, backend, {draws});
      CHECK(expected[0] != expected[1]);
      backend.threads = 4;
      CHECK(last_draws(model, backend, {1, draws - 1}) == expected);
    }
  });
}

TEST_CASE("a jsdm sampler stops on an interrupt") {
  Monitor monitor;
  jsdm::Sampler sampler(example(kSmall), {}, 1, 1, monitor);
  Impatient impatient(2);
  CHECK_THROWS_AS(sampler.advance(
                      1'000'000'000, 1, [](const jsdm::Chain&, Index) {}, impatient),
                  Interrupt);
}

TEST_CASE("a damaged jsdm model is refused") {
  const auto refuses = [](void (*damage)(jsdm::Model&)) {
    jsdm::Model model = example(kSmall);
    damage(model);
    CHECK_THROWS_AS(jsdm::validate(model), std::invalid_argument);
  };
  refuses([](jsdm::Model& model) { model.levels[0].unit_of_row[3] = 30; });
  refuses([](jsdm::Model& model) { model.levels[0].unit_of_row[3] = 0; });
  refuses([](jsdm::Model& model) { model.levels[1].process.units.coords = Matrix(2, 2); });
  refuses([](jsdm::Model& model) { model.levels[1].factors = 0; });
  refuses([](jsdm::Model& model) { model.x(2, 1) = kInfinity; });
  refuses([](jsdm::Model& model) { model.tree.values[0] = -1; });
  refuses([](jsdm::Model& model) { model.v_degrees = 1; });
  refuses([](jsdm::Model& model) { model.gamma_mean.pop_back(); });
  refuses([](jsdm::Model& model) { model.fixed_variances[1] = -1; });
  refuses([](jsdm::Model& model) { model.traits = Matrix(); });
}

TEST_CASE("a singular tree loses only rho = 1") {
  CHECK(jsdm::rho_prior({0, 0.5, 1}, {1, 1, 1}, {0, 2}).values() == Vector{0, 0.5});
  CHECK(jsdm::rho_prior({0, 0.5, 1}, {1, 1, 1}, {0.1, 1.9}).values() == Vector{0, 0.5, 1});
}

}  // namespace
}  // namespace gannet::test
