#pragma once
// The loops round the formulas. Include between simd/begin.hpp and simd/end.hpp.

#include "compute/simd/singles_math.hpp"

#include "jsdm/cpu/visit_loops.hpp"
#include "jsdm/stepped.hpp"

namespace gannet::jsdm::GANNET_TARGET {

namespace simd = gannet::GANNET_TARGET;
using simd::Singles;

// The rows `row` + R of the product, in one pack's columns. The sums stay in registers.
template <typename V, int... R>
GANNET_FORMULA void multiply_tile(const Product& product, Index row, Index column) {
  const float* a = product.a + row * product.a_row;
  const float* b = product.b + column;
  const Index a_row = product.a_row, a_step = product.a_step, columns = product.columns;
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): std::array has another target
  V sums[] = {V::from(b) * a[R * a_row]...};
  for (Index t = product.depth; t > 1; --t) {
    a += a_step;
    b += columns;
    const V right = V::from(b);
    ((sums[R] = right * a[R * a_row] + sums[R]), ...);
  }
  float* out = product.out + row * columns + column;
  if (product.adds) ((sums[R] = sums[R] + V::from(out + R * columns)), ...);
  (sums[R].to(out + R * columns), ...);
}

template <typename V, int... R>
GANNET_FORMULA void multiply_rows(const Product& product, Index row) {
  for (Index column = 0; column < product.columns; column += V::kLanes) {
    multiply_tile<V, R...>(product, row, column);
  }
}

template <typename V>
void multiply_in(const Product& product) {
  Index row = 0;
  for (; row + 6 <= product.rows; row += 6) multiply_rows<V, 0, 1, 2, 3, 4, 5>(product, row);
  for (; row + 4 <= product.rows; row += 4) multiply_rows<V, 0, 1, 2, 3>(product, row);
  for (; row + 2 <= product.rows; row += 2) multiply_rows<V, 0, 1>(product, row);
  if (row < product.rows) multiply_rows<V, 0>(product, row);
}

inline void multiply(const Product& product) {
  using Pair = simd::SinglePack<0, 1>;
  if constexpr (Pair::kLanes > kProductColumns) {
    if (product.columns % Pair::kLanes != 0) return multiply_in<simd::SinglePack<0>>(product);
  }
  multiply_in<Pair>(product);
}

inline void update_latent(const CellArrays<HostView>& cells, const Panel& panel,
                          const SpeciesTask* tasks, const NoiseAddress& address) {
  const float* means = panel.means;
  for (Index j = panel.species.begin; j < panel.species.end; ++j) {
    for (Index lane = 0; lane < kBlockRows; lane += Singles::kLanes, means += Singles::kLanes) {
      const simd::CellPlace place{panel.block * kBlockRows + lane, j,
                                  (panel.block * cells.species + j) * kBlockRows + lane};
      simd::next_latent(cells, tasks[j], address, place, Singles::from(means))
          .to(&cells.latent[place.at]);
    }
  }
}

inline void add_dispersions(const CellArrays<HostView>& cells, const Panel& panel,
                            const DispersionTask* tasks, double* out) {
  for (Index j = panel.species.begin; j < panel.species.end; ++j) {
    if (!tasks[j].is_wanted) continue;
    const float* means = panel.means + (j - panel.species.begin) * kBlockRows;
    for (Index lane = 0; lane < kBlockRows; lane += Singles::kLanes) {
      const Index at = (panel.block * cells.species + j) * kBlockRows + lane;
      const auto terms = simd::dispersion_terms(cells, tasks[j], at, Singles::from(means + lane));
      out[2 * j] += sum_lanes(terms.squared_residual);
      out[2 * j + 1] += sum_lanes(terms.gain);
    }
  }
}

template <Query kQuery>
struct AnswerSpecies {
  template <typename F>
  static GANNET_LARGE_FORMULA void run(const CellArrays<HostView>& cells, const SteppedPanel& panel,
                                       const StepTask& task, const Index& j) {
    float* values = panel.values + (j - panel.species.begin) * kBlockRows;
    Index at = (panel.block * cells.species + j) * kBlockRows;
    for (Index lane = 0; lane < kBlockRows; lane += Singles::kLanes, at += Singles::kLanes) {
      if (lane >= panel.rows) {
        Singles::filled(0).to(values + lane);
        continue;
      }
      const Singles mean = Singles::from(panel.means + at), step = Singles::from(values + lane);
      const Singles answer = simd::Stepped<kQuery>::template run<F>(cells, task, at, mean, step);
      if constexpr (kQuery == Query::kTakeStep) {
        answer.to(&cells.latent[at]);
        (mean + step).to(panel.means + at);
      } else {
        answer.to(values + lane);
        if (kQuery == Query::kCurvature && task.learning_rate > 0)
          simd::KeptCurvature::run<F>(cells, task, at, answer).to(&cells.curvatures[at]);
      }
    }
  }
};

inline void answer(Query query, const CellArrays<HostView>& cells, const SteppedPanel& panel,
                   const StepTask* tasks) {
  for (Index j = panel.species.begin; j < panel.species.end; ++j)
    simd::for_query<AnswerSpecies>(query, tasks[j].family, cells, panel, tasks[j], j);
}

inline void add_totals(const float* values, Index columns, double* out) {
  for (Index j = 0; j < columns; ++j) {
    for (Index lane = 0; lane < kBlockRows; lane += Singles::kLanes, values += Singles::kLanes)
      out[j] += sum_lanes(Singles::from(values));
  }
}

inline void add_squares(const float* values, Index columns, float* out) {
  using V = simd::SinglePack<0>;
  for (Index j = 0; j < columns; ++j, values += kBlockRows) {
    V sum = V::filled(0);
    _Pragma("GCC unroll 16") for (Index lane = 0; lane < kBlockRows; lane += V::kLanes) {
      sum = V::from(values + lane) * V::from(values + lane) + sum;
    }
    out[j] += sum_lanes(sum);
  }
}

inline void draw_normals(const NoiseAddress& address, Index block, Index columns, float* out) {
  for (Index h = 0; h < columns; h += 2) {
    for (Index lane = 0; lane < kBlockRows; lane += Singles::kLanes) {
      const auto u = simd::uniforms_at<Singles>(address, block * kBlockRows + lane, h);
      simd::normal_from(u.first).to(out + h * kBlockRows + lane);
      if (h + 1 < columns) simd::normal_from(u.second).to(out + (h + 1) * kBlockRows + lane);
    }
  }
}

// NOLINTNEXTLINE(misc-definitions-in-headers): each target includes this file once
CpuKernels cpu_kernels() {
  return {multiply,      update_latent, add_dispersions, answer,
          answer_visits, add_totals,    add_squares,     draw_normals};
}

}  // namespace gannet::jsdm::GANNET_TARGET
