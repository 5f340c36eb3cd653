// Prints one thread's best rates a second: of AVX2 multiply-adds, and of bytes updated in memory.
#include <algorithm>
#include <cstdio>
#include <ctime>
#include <vector>

namespace {

using Register = double __attribute__((vector_size(32)));

template <typename Work>
double best_rate(double amount, const Work& work) {
  double best = 0;
  for (int trial = 0; trial < 9; ++trial) {
    const std::clock_t start = std::clock();
    work();
    best = std::max(best, amount * CLOCKS_PER_SEC / static_cast<double>(std::clock() - start));
  }
  return best;
}

constexpr int kSteps = 10'000'000;

// Enough separate chains to hide each operation's latency.
template <int... Chain>
double multiply_adds(double seed) {
  Register values[] = {Register{} + (seed + Chain)...};  // NOLINT(modernize-avoid-c-arrays)
  for (int step = 0; step < kSteps; ++step) ((values[Chain] = values[Chain] * 0.5 + 1.0), ...);
  const Register sum = (... + values[Chain]);
  return sum[0] + sum[1] + sum[2] + sum[3];
}

}  // namespace

int main() {
  volatile double kept = 1;
  const double arithmetic = best_rate(
      12.0 * kSteps, [&] { kept = multiply_adds<0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11>(kept); });
  std::vector<double> memory(1U << 25U);
  const double bytes = best_rate(8.0 * static_cast<double>(memory.size()), [&] {
    const double step = kept;
    for (double& value : memory) value += step;
    kept = memory[static_cast<std::size_t>(step) % memory.size()];
  });
  std::printf("%g %g\n", arithmetic, bytes);
}
