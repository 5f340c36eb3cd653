// A point's result must not depend on how the work was shared out.
#include <stdexcept>

#include "infer/affine.hpp"
#include "infer/optimiser.hpp"
#include "infer/whole_runs.hpp"
#include "scr/checks.hpp"
#include "support/monitors.hpp"

namespace gannet::test {
namespace {

using infer::Need;

Design mixed_design(Detector detector) {
  Design design;
  design.detector = detector;
  design.sessions = 3;
  design.classes = 2;
  return design;
}

// The second and fifth are impossible, and the fourth makes the batch try a longer reach.
std::vector<Vector> mixed_points(const Design& design) {
  const Vector point = plausible_point(design);
  return {point,
          with(point, kSigma, 1000),
          with(point, kSigma, 5),
          with(point, kIntercept, -15),
          with(point, kCovariate, std::nan("")),
          with(point, kMixture, -1)};
}

// All the numbers of all the results, to be compared bit for bit.
Vector flattened(const std::vector<infer::Evaluation>& results) {
  Vector all;
  for (const infer::Evaluation& result : results) {
    all.push_back(result.value);
    all.insert(all.end(), result.gradient.begin(), result.gradient.end());
    all.insert(all.end(), result.derived.begin(), result.derived.end());
  }
  return all;
}

Vector results_of(const Design& design, const Backend& backend) {
  return flattened(
      likelihood_of(simulate(design), backend).evaluate(mixed_points(design), Need::kGradient));
}

// Samples density, lambda0 and sigma, centred and scaled at their maximum.
std::vector<infer::Chains> draws_with(int threads) {
  Design design;
  design.varied = false;
  scr::Likelihood likelihood =
      likelihood_of(simulate(design), {false, threads, instruction_set_named("auto")});
  Matrix free(kCoefficients, 3);
  free(kDensity, 0) = free(kIntercept, 1) = free(kSigma, 2) = 1;
  infer::Affine reduced(likelihood, plausible_point(design), free);
  Monitor monitor;
  const infer::Maximum maximum = infer::maximise(reduced, Vector(3), monitor);
  REQUIRE(maximum.outcome == infer::Outcome::kConverged);
  infer::Affine whitened(reduced, maximum.point, inverse_square_root(maximum.information, 1e-5));
  return {infer::sample_independence(whitened, {2, 50, 50, 1, 1}, monitor).chains,
          infer::sample_nuts(whitened, {2, 20, 20, 1, 1}, 0.8, monitor).chains};
}

}  // namespace

TEST_CASE_TEMPLATE("batches: a point gives the same bits alone as in a batch", Path, Cpu, Device) {
  for (const Detector detector : {Detector::kTrap, Detector::kCapped}) {
    const Design design = mixed_design(detector);
    Path::run([&](const Backend& backend) {
      scr::Likelihood likelihood = likelihood_of(simulate(design), backend);
      std::vector<infer::Evaluation> singles;
      std::vector<bool> possible;
      for (const Vector& point : mixed_points(design)) {
        possible.push_back(singles.emplace_back(gradient_at(likelihood, point)).possible());
      }
      CHECK(possible == std::vector<bool>{true, false, true, true, false, true});
      REQUIRE(likelihood.term(0).capacity() > 2);
      CHECK(flattened(likelihood.evaluate(mixed_points(design), Need::kGradient)) ==
            flattened(singles));
      CHECK(gradient_at(likelihood, plausible_point(design)).gradient == singles[0].gradient);
    });
  }
}

TEST_CASE_TEMPLATE("batches: a small memory budget changes no bit", Path, Cpu, Device) {
  const Design design = mixed_design(Detector::kTrap);
  Path::run([&](const Backend& backend) {
    Backend frugal = backend;
    frugal.batch_bytes = 1;
    CHECK(likelihood_of(simulate(design), frugal).term(0).capacity() == 1);
    CHECK(results_of(design, frugal) == results_of(design, backend));
  });
}

TEST_CASE_TEMPLATE("batches: a model past the memory limit is refused", Path, Cpu, Device) {
  Path::run([](Backend backend) {
    backend.memory_limit = 10'000;
    CHECK_THROWS_AS(likelihood_of(simulate({}), backend), std::length_error);
  });
}

TEST_CASE("batches: the order of the device's items changes no bit") {
  if (skipped_without_device()) return;
  for (const Detector detector : {Detector::kTrap, Detector::kCapped}) {
    const Vector first = results_of(mixed_design(detector), {true});
    in_each_item_order([&] { CHECK(results_of(mixed_design(detector), {true}) == first); });
  }
}

TEST_CASE("batches: one thread and two give the same bits") {
  Cpu::run([](const Backend& backend) {
    const Design design = mixed_design(Detector::kTrap);
    CHECK(results_of(design, backend) == results_of(design, {false, 1, backend.instruction_set}));
  });
}

TEST_CASE("batches: one thread and two give the same draws") {
  const std::vector<infer::Chains> draws = draws_with(1);
  CHECK(draws[0][0].front() != draws[0][0].back());
  CHECK(draws[1][0].front() != draws[1][0].back());
  CHECK(draws == draws_with(2));
}

TEST_CASE("batches: the monitor can interrupt between them") {
  Impatient monitor(2);
  scr::Likelihood likelihood = make_likelihood(simulate({}), {}, monitor);
  CHECK_THROWS_AS(likelihood.evaluate(std::vector(200, plausible_point({})), Need::kValue),
                  Interrupt);
}

}  // namespace gannet::test
