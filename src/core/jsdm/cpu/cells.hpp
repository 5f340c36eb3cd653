#pragma once

#include "compute/threads.hpp"
#include "jsdm/cells.hpp"
#include "jsdm/cpu/kernels.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace gannet::jsdm {

constexpr Index kPanelSpecies = 12;

// The loadings of an idle factor can be so small that their products are subnormal, and slow.
class FlushSubnormals {
#ifdef __x86_64__
 public:
  FlushSubnormals() { _mm_setcsr(saved_ | 0x8040U); }
  ~FlushSubnormals() { _mm_setcsr(saved_); }

 private:
  unsigned saved_ = _mm_getcsr();
#endif
};

// A sweep finishes each block while it is in cache. If it reports nothing then W will not change
// before sums() is called, so it takes those sums too. Threads share out chunks of blocks, which
// are added in order.
class CpuCells final : public Cells {
 public:
  CpuCells(const Responses& responses, Index predictors, const Backend& backend);

  Floats sweep(const SweepTask& task) override;
  Sums sums() override;
  std::vector<DispersionSums> dispersion_sums(const Floats& coefficients,
                                              const std::vector<DispersionTask>& tasks) override;
  void start_steps(const Floats& coefficients, const std::vector<StepTask>& tasks) override;
  Matrix query_species(Query query, Range species, const Floats& steps) override;
  Floats query_rows(Query query, const RowStep& step) override;
  Matrix query_visits(Query query, Range species, const Floats& coefficients) override;
  void transform(Range columns, const Floats& map) override;
  void set_predictors(Range columns, const Floats& values) override;
  Floats predictors() const override { return predictors_; }
  void set_latent(const Floats& values) override;
  void lend_latent(const Borrower& borrower) const override { borrower(latent_); }
  void set_curvatures(const Floats& values) override { curvatures_ = values; }
  void lend_curvatures(const Borrower& borrower) const override { borrower(curvatures_); }

 private:
  template <typename Work>
  void for_each_block(const Work& work);
  template <typename Work>
  void for_each_panel(Index block, const Floats& coefficients, float* scratch, const Work& work);
  void apply(const float* map, Index inputs, Index outputs, const float* in, float* out,
             bool adds) const;
  void map_rows(const SweepTask& task, Index block, float* scratch, Floats& reported);
  void clear_padding(Index block, float* values, Index columns) const;
  void add_to_sums(Index block, float* scratch);
  void query_some_species(Query query, Range species, const float* steps, double* out,
                          float* values);
  void transpose_block(Index block, float* out);
  Index rows_in(Index block) const {
    return std::min(kBlockRows, responses_.rows() - block * kBlockRows);
  }
  CellArrays<HostView> arrays();
  float* latent_in(Index block) { return &latent_[block * species_ * kBlockRows]; }
  float* predictors_in(Index block) { return &predictors_[block * columns_ * kBlockRows]; }

  const Responses& responses_;
  CpuKernels kernels_;
  int threads_;
  Index species_, columns_, width_, chunk_blocks_;
  Floats latent_, curvatures_, misses_, predictors_;
  std::vector<Floats> scratch_;     // for each thread
  std::vector<Floats> chunk_sums_;  // as make_sums() takes them, and then the squares
  bool summed_ = false;

  // For steps: the linear predictor, and the predictors with a run of `width_` for each row.
  Floats means_, by_row_;
  std::vector<StepTask> step_tasks_;
  bool transposed_ = false;
};

template <typename Work>
void CpuCells::for_each_block(const Work& work) {
  parallel_for(responses_.blocks(), threads_, chunk_blocks_, [&](Index block) {
    [[maybe_unused]] const FlushSubnormals flush;
    work(block, scratch_[thread_number()].data());
  });
}

}  // namespace gannet::jsdm
