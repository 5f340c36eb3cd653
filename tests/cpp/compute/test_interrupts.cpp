#include <doctest/doctest.h>

#include <atomic>
#include <cmath>
#include <stdexcept>

#include "compute/dense.hpp"
#include "compute/interrupts.hpp"
#include "compute/random.hpp"
#include "compute/threads.hpp"
#include "support/compare.hpp"
#include "support/monitors.hpp"

namespace gannet::test {
namespace {

[[noreturn]] void work_for_ever() {
  while (true) heed_interrupt();
}

Matrix correlations(Index size, double range) {
  RandomStream random(1, Purpose::kStart, size, 0);
  Vector x(size), y(size);
  for (double& value : x) value = random.normal();
  for (double& value : y) value = random.normal();
  Matrix a(size, size);
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < size; ++j)
      a(i, j) = std::exp(-std::hypot(x[i] - x[j], y[i] - y[j]) / range);
  }
  return a;
}

TEST_CASE("watched work does each item once") {
  Monitor monitor;
  for (const int threads : {1, 3}) {
    std::vector<int> visits(50);
    watched_for(50, threads, monitor, [&](Index i) { ++visits[i]; });
    CHECK(visits == std::vector<int>(50, 1));
  }
}

TEST_CASE("an interrupt reaches a thread that works while the caller waits") {
  if (usable_threads(2) < 2) return;
  std::atomic<bool> locked{false};
  std::mutex mutex;
  for (const bool for_the_lock : {false, true}) {
    locked = false;
    Impatient monitor(20);
    const auto body = [&](Index /*item*/) {
      if (thread_number() != 0) {
        const auto lock = lock_heeding(mutex);
        locked = true;
        work_for_ever();
      }
      while (!locked) continue;
      if (for_the_lock) lock_heeding(mutex);
    };
    CHECK_THROWS_AS(watched_for(2, 2, monitor, body), Interrupt);
  }
}

TEST_CASE("an item's failure stops the others, and is the one that is reported") {
  Monitor monitor;
  const auto body = [](Index i) { i == 0 ? throw std::domain_error("") : work_for_ever(); };
  CHECK_THROWS_AS(watched_for(4, 2, monitor, body), std::domain_error);
}

TEST_CASE("a spectrum diagonalises its matrix, and a long one can be interrupted") {
  for (const Index size : {1, 3, 60, 301}) {
    for (const double range : {2e-3, 1.0}) {
      CAPTURE(size);
      CAPTURE(range);
      const Matrix a = correlations(size, range);
      const Spectrum spectrum = spectrum_of(a);
      check_about(cross_product(spectrum.vectors, spectrum.vectors), Matrix::identity(size), 1e-12);
      Matrix diagonal(size, size);
      for (Index j = 0; j < size; ++j) diagonal(j, j) = spectrum.values[j];
      check_about(cross_product(spectrum.vectors, multiply(a, spectrum.vectors)), diagonal, 1e-11);
    }
  }
  Impatient monitor(3);
  const auto body = [](Index /*item*/) { spectrum_of(correlations(700, 1)); };
  CHECK_THROWS_AS(watched_for(1, 1, monitor, body), Interrupt);
}

}  // namespace
}  // namespace gannet::test
