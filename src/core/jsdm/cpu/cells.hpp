#pragma once

#include "jsdm/cells.hpp"
#include "jsdm/cpu/kernels.hpp"

namespace gannet::jsdm {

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
  void transform(Range columns, const Floats& map) override;
  void set_predictors(Range columns, const Floats& values) override;
  Floats predictors() const override { return predictors_; }
  void set_latent(const Floats& values) override;
  void lend_latent(const Borrower& borrower) const override { borrower(latent_); }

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
  CellArrays<HostView> arrays();
  float* latent_in(Index block) { return &latent_[block * species_ * kBlockRows]; }
  float* predictors_in(Index block) { return &predictors_[block * columns_ * kBlockRows]; }

  const Responses& responses_;
  CpuKernels kernels_;
  int threads_;
  Index species_, columns_, width_, chunk_blocks_;
  Floats latent_, predictors_;
  std::vector<Floats> scratch_;     // for each thread
  std::vector<Floats> chunk_sums_;  // as make_sums() takes them, and then the squares
  bool summed_ = false;
};

}  // namespace gannet::jsdm
