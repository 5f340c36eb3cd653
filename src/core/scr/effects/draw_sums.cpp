#include "scr/effects/draw_sums.hpp"

#include <algorithm>

#include "compute/aligned.hpp"
#include "scr/effects/tape.hpp"

namespace gannet::scr::effects {
namespace {

// A few cells' sums at every draw, which stay in the cache.
class CellBlock {
 public:
  static constexpr Index kCells = 16;

  CellBlock(const Kernels& kernels, const Sample& sample)
      : kernels_(kernels),
        sample_(sample),
        draws_(sample.multipliers.rows()),
        totals_(size_of(sample.sums) * kCells * draws_),
        tables_{view_of(sample.sums), view_of(sample.log_weights), view_of(totals_), kCells} {}

  const HostDraws& tables() const { return tables_; }

  // Returns the cells that it now holds.
  Range fill(Index first) {
    const Index all = sample_.hazards.rows();
    cells_ = {first, std::min(first + kCells, all)};
    std::fill(totals_.begin(), totals_.end(), 0);
    for (Index i = 0; i < size_of(sample_.sums); ++i) {
      const DrawSum& sum = sample_.sums[i];
      kernels_.add_product({draws_,
                            sum.size,
                            cells_.size(),
                            {view_of(sample_.multipliers), sum.first_site * draws_, 1, draws_},
                            {view_of(sample_.hazards), first + sum.first_row * all, all, 1},
                            {tables_.totals, tables_.place(i, 0, 0), 1, draws_}});
    }
    return cells_;
  }

  // Once the totals hold their adjoints. `turned` has the multipliers as sites by draws, and
  // `by_rows` the hazards' adjoints as rows by cells.
  void spread(const Matrix& turned, Matrix& by_multipliers, Matrix& by_rows) const {
    const Index all = sample_.hazards.rows();
    for (Index i = 0; i < size_of(sample_.sums); ++i) {
      const DrawSum& sum = sample_.sums[i];
      const Strided<const double> adjoints{view_of(totals_), tables_.place(i, 0, 0), 1, draws_};
      kernels_.add_product({draws_,
                            cells_.size(),
                            sum.size,
                            adjoints,
                            {view_of(sample_.hazards), cells_.begin + sum.first_row * all, 1, all},
                            {view_of(by_multipliers), sum.first_site * draws_, 1, draws_}});
      const Strided<double> out{view_of(by_rows), sum.first_row + cells_.begin * by_rows.rows(), 1,
                                by_rows.rows()};
      if (sum.size == 1) {
        const Strided<const double> row{view_of(sample_.multipliers), sum.first_site * draws_, 0,
                                        1};
        kernels_.add_transposed_product({1, draws_, cells_.size(), row, adjoints, out});
      } else {
        const Strided<const double> rows{view_of(turned), sum.first_site, 1, turned.rows()};
        kernels_.add_product({sum.size, draws_, cells_.size(), rows, adjoints, out});
      }
    }
  }

 private:
  const Kernels& kernels_;
  const Sample& sample_;
  Index draws_;
  AlignedVector<double> totals_;
  HostDraws tables_;
  Range cells_;
};

class CpuDrawSums final : public DrawSums {
 public:
  explicit CpuDrawSums(const Kernels& kernels) : kernels_(kernels) {}

  Vector log_means(const Sample& sample) override {
    Vector out(sample.hazards.rows());
    CellBlock block(kernels_, sample);
    for (Index first = 0; first < size_of(out); first += CellBlock::kCells) {
      const Range cells = block.fill(first);
      for (Index i = 0; i < cells.size(); ++i)
        out[first + i] = kernels_.log_mean(block.tables(), i);
    }
    return out;
  }

  SampleAdjoints reverse(const Sample& sample, const Vector& log_means,
                         const Vector& adjoints) override {
    const Matrix turned = transpose(sample.multipliers);
    SampleAdjoints out{Matrix(turned.columns(), turned.rows()), Matrix(turned.columns(), 1),
                       Matrix(sample.hazards.columns(), sample.hazards.rows())};
    CellBlock block(kernels_, sample);
    for (Index first = 0; first < size_of(log_means); first += CellBlock::kCells) {
      const Range cells = block.fill(first);
      for (Index i = 0; i < cells.size(); ++i) {
        kernels_.reverse(block.tables(), i, log_means[first + i], adjoints[first + i],
                         view_of(out.log_weights));
      }
      block.spread(turned, out.multipliers, out.hazards);
    }
    out.hazards = transpose(out.hazards);
    return out;
  }

 private:
  Kernels kernels_;
};

}  // namespace

std::unique_ptr<DrawSums> make_draw_sums(const Kernels& kernels, const Backend& backend) {
  if (backend.on_device) return make_device_draw_sums();
  return std::make_unique<CpuDrawSums>(kernels);
}

Matrix draw_shares(const Kernels& kernels, const Sample& sample, const Vector& log_means,
                   const Vector& shares) {
  Matrix out(sample.multipliers.rows(), size_of(shares));
  CellBlock block(kernels, sample);
  for (Index first = 0; first < out.columns(); first += CellBlock::kCells) {
    const Range cells = block.fill(first);
    for (Index i = 0; i < cells.size(); ++i) {
      kernels.reverse(block.tables(), i, log_means[first + i], shares[first + i],
                      {&out(0, first + i), out.rows()});
    }
  }
  return out;
}

}  // namespace gannet::scr::effects
