// The cells' answers about steps in the linear predictor. Each is a product that gives the steps of
// a panel, a pass over them, and a product that sums the answers.
#include <algorithm>

#include "jsdm/cpu/cells.hpp"

namespace gannet::jsdm {
namespace {

void multiply_pairs(const float* row, Index columns, float* out) {
  for (Index a = 0; a < columns; ++a) {
    for (Index b = 0; b <= a; ++b) *out++ = row[a] * row[b];
  }
}

}  // namespace

void CpuCells::start_steps(const Floats& coefficients, const std::vector<StepTask>& tasks) {
  step_tasks_ = tasks;
  means_.resize(latent_.size());
  summed_ = transposed_ = false;
  for_each_block([&](Index block, float* /*scratch*/) {
    kernels_.multiply({coefficients.data(), 1, species_, predictors_in(block),
                       &means_[block * species_ * kBlockRows], species_, columns_, kBlockRows,
                       false});
  });
}

// A species' sums are taken in the order of the blocks, however the species are shared out.
void CpuCells::query_some_species(Query query, Range species, const float* steps, double* out,
                                  float* values) {
  [[maybe_unused]] const FlushSubnormals flush;
  const CellArrays<HostView> cells = arrays();
  const Index outputs = outputs_of(query, columns_);
  const Index width = divide_up(outputs, kProductColumns) * kProductColumns;
  const bool is_curvature = query == Query::kCurvature;
  const bool has_product = is_curvature || query == Query::kDerivative;
  Floats sums(has_product ? species.size() * width : 0),
      pairs(is_curvature ? kBlockRows * width : 0);
  for (Index block = 0; block < responses_.blocks(); ++block) {
    const float* by_row = &by_row_[block * kBlockRows * width_];
    for (Index i = 0; i < rows_in(block) && is_curvature; ++i)
      multiply_pairs(by_row + i * width_, columns_, &pairs[i * width]);
    for (Index first = 0; first < species.size(); first += kPanelSpecies) {
      const Index count = std::min(kPanelSpecies, species.size() - first);
      if (!is_curvature)
        apply(steps + first * columns_, columns_, count, predictors_in(block), values, false);
      const Range panel{species.begin + first, species.begin + first + count};
      kernels_.answer(query, cells, {block, rows_in(block), panel, values, means_.data()},
                      step_tasks_.data());
      if (query == Query::kGain) kernels_.add_totals(values, count, out + first);
      if (!has_product) continue;
      kernels_.multiply({values, kBlockRows, 1, is_curvature ? pairs.data() : by_row,
                         &sums[first * width], count, rows_in(block), width, true});
    }
  }
  for (Index j = 0; j < species.size() && has_product; ++j)
    std::copy_n(&sums[j * width], outputs, out + j * outputs);
}

Matrix CpuCells::query_species(Query query, Range species, const Floats& steps) {
  if (!transposed_) {
    by_row_.resize(responses_.blocks() * kBlockRows * width_);
    for_each_block([&](Index block, float* /*scratch*/) {
      transpose_block(block, &by_row_[block * kBlockRows * width_]);
    });
    transposed_ = true;
  }
  Matrix out(outputs_of(query, columns_), species.size());
  const Index share = std::max(kPanelSpecies, divide_up(species.size(), threads_));
  const auto work = [&](Index part) {
    const Index first = part * share, count = std::min(share, species.size() - first);
    query_some_species(query, {species.begin + first, species.begin + first + count},
                       steps.empty() ? nullptr : &steps[first * columns_],
                       out.data() + first * out.rows(), scratch_[part].data());
  };
  // Even an idle parallel region would be most of the cost of a single species.
  if (share >= species.size()) {
    work(0);
  } else {
    parallel_for(divide_up(species.size(), share), threads_, 1, work);
  }
  return out;
}

Floats CpuCells::query_rows(Query query, const RowStep& step) {
  const CellArrays<HostView> cells = arrays();
  const Index outputs = outputs_of(query, step.factors);
  const Floats multipliers = row_multipliers(query, step);
  Floats out(responses_.blocks() * kBlockRows * outputs);
  for_each_block([&](Index block, float* values) {
    for (Index first = 0; first < species_; first += kPanelSpecies) {
      const Range panel{first, std::min(species_, first + kPanelSpecies)};
      if (query != Query::kCurvature) {
        kernels_.multiply({&step.loadings[first], 1, species_,
                           &step.steps[block * step.factors * kBlockRows], values, panel.size(),
                           step.factors, kBlockRows, false});
      }
      kernels_.answer(query, cells, {block, rows_in(block), panel, values, means_.data()},
                      step_tasks_.data());
      if (outputs == 0) continue;
      kernels_.multiply({&multipliers[first], species_, 1, values,
                         &out[block * outputs * kBlockRows], outputs, panel.size(), kBlockRows,
                         true});
    }
  });
  return out;
}

}  // namespace gannet::jsdm
