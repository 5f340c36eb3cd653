#include "jsdm/cpu/cells.hpp"

#include <algorithm>

#include "compute/random.hpp"

namespace gannet::jsdm {

CpuCells::CpuCells(const Responses& responses, Index predictors, const Backend& backend)
    : responses_(responses),
      kernels_(kernels_for(backend.instruction_set)),
      threads_(backend.threads),
      species_(responses.species()),
      columns_(predictors),
      width_(divide_up(predictors, kProductColumns) * kProductColumns),
      chunk_blocks_(std::clamp<Index>(responses.blocks() / 8, 1, 8)),
      latent_(responses.signs().size()),
      curvatures_(starting_curvatures(responses)),
      misses_(responses.visits().count > 0 ? latent_.size() : 0),
      predictors_(responses.blocks() * kBlockRows * predictors),
      scratch_(threads_, Floats(2 * width_ * kBlockRows)),
      chunk_sums_(divide_up(responses.blocks(), chunk_blocks_),
                  Floats((species_ + columns_) * width_ + species_)) {}

template <typename Work>
void CpuCells::for_each_panel(Index block, const Floats& coefficients, float* scratch,
                              const Work& work) {
  for (Index first = 0; first < species_; first += kPanelSpecies) {
    const Range species{first, std::min(species_, first + kPanelSpecies)};
    kernels_.multiply({&coefficients[first], 1, species_, predictors_in(block), scratch,
                       species.size(), columns_, kBlockRows, false});
    work(Panel{block, species, scratch});
  }
}

// NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes through `out`
void CpuCells::apply(const float* map, Index inputs, Index outputs, const float* in, float* out,
                     bool adds) const {
  if (outputs > 0) kernels_.multiply({map, inputs, 1, in, out, outputs, inputs, kBlockRows, adds});
}

void CpuCells::clear_padding(Index block, float* values, Index columns) const {
  const Index rows = responses_.rows() - block * kBlockRows;
  if (rows >= kBlockRows) return;
  for (Index j = 0; j < columns; ++j)
    std::fill_n(values + j * kBlockRows + rows, kBlockRows - rows, 0.0F);
}

CellArrays<HostView> CpuCells::arrays() {
  const Visits& visits = responses_.visits();
  return {view_of(responses_.signs()),
          view_of(responses_.values()),
          view_of(responses_.trials()),
          view_of(responses_.offsets()),
          view_of(latent_),
          view_of(curvatures_),
          species_,
          {view_of(visits.signs), view_of(visits.design), visits.count, visits.covariates},
          view_of(misses_)};
}

void CpuCells::map_rows(const SweepTask& task, Index block, float* scratch, Floats& reported) {
  const Index drawn = task.drawn.size();
  float* predictors = predictors_in(block);
  apply(task.from_latent.data(), species_, drawn + task.reported, latent_in(block), scratch, false);
  if (!task.from_noise.empty()) {
    NoiseAddress address = task.address;
    address.purpose = static_cast<std::uint32_t>(Purpose::kScore);
    float* noise = scratch + width_ * kBlockRows;
    kernels_.draw_normals(address, block, drawn, noise);
    apply(task.from_noise.data(), drawn, drawn, noise, scratch, true);
  }
  if (drawn > 0) {
    apply(task.from_predictors.data(), columns_, drawn, predictors, scratch, true);
    clear_padding(block, scratch, drawn);
    std::copy_n(scratch, drawn * kBlockRows, predictors + task.drawn.begin * kBlockRows);
  }
  if (task.reported == 0) return;
  float* rest = scratch + drawn * kBlockRows;
  apply(&task.from_predictors[drawn * columns_], columns_, task.reported, predictors, rest, true);
  std::copy_n(rest, task.reported * kBlockRows, &reported[block * task.reported * kBlockRows]);
}

Floats CpuCells::sweep(const SweepTask& task) {
  Floats reported(responses_.blocks() * kBlockRows * task.reported);
  const CellArrays<HostView> cells = arrays();
  const bool takes_sums = task.reported == 0 && !task.species.empty();
  summed_ = takes_sums || (summed_ && task.species.empty() && task.drawn.size() == 0);
  for_each_block([&](Index block, float* scratch) {
    if (!task.species.empty()) {
      for_each_panel(block, task.coefficients, scratch, [&](const Panel& panel) {
        kernels_.update_latent(cells, panel, task.species.data(), task.address);
      });
      clear_padding(block, latent_in(block), species_);
    }
    map_rows(task, block, scratch, reported);
    if (takes_sums) add_to_sums(block, scratch);
  });
  return reported;
}

void CpuCells::transpose_block(Index block, float* out) {
  const float* predictors = predictors_in(block);
  const Index rows = rows_in(block);
  std::fill_n(out, rows * width_, 0.0F);
  for (Index a = 0; a < columns_; ++a) {
    for (Index i = 0; i < rows; ++i) out[i * width_ + a] = predictors[a * kBlockRows + i];
  }
}

void CpuCells::add_to_sums(Index block, float* scratch) {
  const float* predictors = predictors_in(block);
  const Index rows = rows_in(block);
  transpose_block(block, scratch);
  float* products = chunk_sums_[block / chunk_blocks_].data();
  float* squares = products + (species_ + columns_) * width_;
  const bool adds = block % chunk_blocks_ != 0;
  kernels_.multiply(
      {latent_in(block), kBlockRows, 1, scratch, products, species_, rows, width_, adds});
  kernels_.multiply({predictors, kBlockRows, 1, scratch, products + species_ * width_, columns_,
                     rows, width_, adds});
  if (!adds) std::fill_n(squares, species_, 0.0F);
  kernels_.add_squares(latent_in(block), species_, squares);
}

Sums CpuCells::sums() {
  if (!summed_) for_each_block([&](Index block, float* scratch) { add_to_sums(block, scratch); });
  summed_ = true;
  constexpr Index kRun = 512;
  Vector totals(chunk_sums_[0].size());
  parallel_for(divide_up(size_of(totals), kRun), threads_, 1, [&](Index run) {
    const Index end = std::min(size_of(totals), (run + 1) * kRun);
    for (const Floats& chunk : chunk_sums_) {
      for (Index i = run * kRun; i < end; ++i) totals[i] += chunk[i];
    }
  });
  return make_sums(totals, width_, {totals.end() - species_, totals.end()}, columns_);
}

std::vector<DispersionSums> CpuCells::dispersion_sums(const Floats& coefficients,
                                                      const std::vector<DispersionTask>& tasks) {
  std::vector<Vector> chunks(chunk_sums_.size(), Vector(2 * species_));
  const CellArrays<HostView> cells = arrays();
  for_each_block([&](Index block, float* scratch) {
    for_each_panel(block, coefficients, scratch, [&](const Panel& panel) {
      kernels_.add_dispersions(cells, panel, tasks.data(), chunks[block / chunk_blocks_].data());
    });
  });
  std::vector<DispersionSums> sums(species_);
  for (const Vector& chunk : chunks) {
    for (Index j = 0; j < species_; ++j) {
      sums[j].squared_residuals += chunk[2 * j];
      sums[j].gain += chunk[2 * j + 1];
    }
  }
  return sums;
}

void CpuCells::transform(Range columns, const Floats& map) {
  summed_ = false;
  for_each_block([&](Index block, float* scratch) {
    apply(map.data(), columns_, columns.size(), predictors_in(block), scratch, false);
    std::copy_n(scratch, columns.size() * kBlockRows,
                predictors_in(block) + columns.begin * kBlockRows);
  });
}

void CpuCells::set_predictors(Range columns, const Floats& values) {
  summed_ = transposed_ = false;
  const Index run = columns.size() * kBlockRows;
  for (Index block = 0; block < responses_.blocks(); ++block) {
    std::copy_n(&values[block * run], run, predictors_in(block) + columns.begin * kBlockRows);
  }
}

void CpuCells::set_latent(const Floats& values) {
  summed_ = false;
  latent_ = values;
}

}  // namespace gannet::jsdm
