// The cells on the device. A sweep sends it the coefficients and receives their sums. Only the
// factors of spatial and coarser levels cross in proportion to the rows.
#include <algorithm>
#include <memory>
#include <utility>

#include "compute/device/launch.cuh"
#include "compute/random.hpp"
#include "jsdm/cells.hpp"
#include "jsdm/device/queries.cuh"
#include "jsdm/device/species.cuh"
#include "jsdm/device/visits.cuh"

namespace gannet::jsdm {
namespace {

using device::DeviceBuffer;
using device::guarded;
using device::launch;
using kernels::kGroup;
using kernels::kQuad;
using kernels::kTile;

constexpr Index kItemsToFillACard = 300000;
constexpr Index kQuadsOfBlock = kBlockRows / kQuad;
constexpr Index kRunShares = 16;

struct DeviceResponses {
  explicit DeviceResponses(const Responses& responses)
      : signs(responses.signs()),
        values(responses.values()),
        trials(responses.trials()),
        offsets(responses.offsets()),
        visit_signs(responses.visits().signs),
        visit_design(responses.visits().design),
        visits(responses.visits().count),
        visit_covariates(responses.visits().covariates) {}
  DeviceBuffer<std::int8_t> signs;
  DeviceBuffer<float> values, trials, offsets;
  DeviceBuffer<std::int8_t> visit_signs;
  DeviceBuffer<float> visit_design;
  Index visits, visit_covariates;
};

// Each chain has a stream, so that its transfers do not wait for another's kernels.
class DeviceCells final : public Cells, private SpeciesSolver {
 public:
  DeviceCells(const Responses& responses, std::shared_ptr<const DeviceResponses> shared,
              Index predictors)
      : shared_(std::move(shared)),
        rows_(responses.rows()),
        blocks_(responses.blocks()),
        species_(responses.species()),
        columns_(predictors),
        latent_(std::vector<float>(padded_rows() * species_)),
        curvatures_(starting_curvatures(responses)),
        misses_(std::vector<float>(shared_->visits > 0 ? padded_rows() * species_ : 0)),
        predictors_(std::vector<float>(padded_rows() * predictors)),
        mapped_(padded_rows() * predictors) {}

  Floats sweep(const SweepTask& task) override {
    guarded(stream_, [&] {
      // A transfer waits for every launch before it, so the maps go first.
      const kernels::MapRow map = row_map(task);
      if (!task.species.empty()) {
        const kernels::UpdateLatent update{arrays(), means(task.coefficients),
                                           species_tasks_.upload(task.species), task.address};
        launch(padded_rows() * update.means.groups, update);
      }
      map_rows(task, map);
    });
    return task.reported > 0 ? received(mapped_, padded_rows() * task.reported) : Floats();
  }

  Sums sums() override {
    const Index count = species_ + columns_, tiles = divide_up(columns_, kTile);
    const Index groups = divide_up(species_, kGroup) + divide_up(columns_, kGroup);
    const Index items = groups * tiles * kQuadsOfBlock;
    const Index chunk_blocks =
        std::clamp<Index>(items * blocks_ / (kItemsToFillACard / kQuad), 16, 64);
    const Index chunks = divide_up(blocks_, chunk_blocks), width = (columns_ + 1) * count;
    const Vector runs = guarded(stream_, [&] {
      launch(chunks * items,
             kernels::SumProducts{latent_.read_view(), read_predictors(), species_, blocks_,
                                  chunk_blocks, groups, tiles,
                                  partial_.reserve(chunks * kQuadsOfBlock * width).view()});
      return add_partial_runs(chunks * kQuadsOfBlock, width);
    });
    Vector totals(count * columns_);
    for (Index a = 0; a < columns_; ++a) {
      for (Index j = 0; j < count; ++j) totals[j * columns_ + a] = runs[a * count + j];
    }
    return make_sums(totals, columns_, {runs.end() - count, runs.end() - columns_}, columns_);
  }

  std::vector<DispersionSums> dispersion_sums(const Floats& coefficients,
                                              const std::vector<DispersionTask>& tasks) override {
    const Index chunk_blocks =
        std::clamp<Index>(padded_rows() * species_ / kItemsToFillACard, 1, 64);
    const Index lanes = divide_up(blocks_, chunk_blocks) * kBlockRows;
    const Vector runs = guarded(stream_, [&] {
      launch(lanes * species_,
             kernels::SumDispersions{arrays(), means(coefficients), dispersion_tasks_.upload(tasks),
                                     chunk_blocks, partial_.reserve(lanes * species_ * 2).view()});
      return add_partial_runs(lanes, species_ * 2);
    });
    std::vector<DispersionSums> sums(species_);
    for (Index j = 0; j < species_; ++j) sums[j] = {runs[2 * j], runs[2 * j + 1]};
    return sums;
  }

  void start_steps(const Floats& coefficients, const std::vector<StepTask>& tasks) override {
    guarded(stream_, [&] {
      step_tasks_.upload(tasks);
      answers_.reserve(padded_rows() * species_);
      const kernels::StoreMeans store{means(coefficients), species_,
                                      means_.reserve(padded_rows() * species_).view()};
      launch(padded_rows() * store.means.groups, store);
    });
  }

  Matrix query_species(Query query, Range species, const Floats& steps) override {
    Matrix out(outputs_of(query, columns_), species.size());
    const Index width = out.rows() * species.size();
    guarded(stream_, [&] {
      launch(padded_rows() * species.size(),
             kernels::AnswerCells{query, arrays(), step_tasks_.read_view(), species,
                                  predictors_.read_view(), coefficients_.upload(steps), columns_,
                                  columns_, 1, means_.view(), answers_.view()});
      if (width == 0) return;
      const Index chunk_blocks = divide_up(blocks_, divide_up(kItemsToFillACard, width));
      const Index chunks = divide_up(blocks_, chunk_blocks);
      launch(chunks * width, kernels::SumOverRows{query, answers_.read_view(), read_predictors(),
                                                  species.size(), out.rows(), blocks_, chunk_blocks,
                                                  partial_.reserve(chunks * width).view()});
      std::copy_n(add_partial_runs(chunks, width).data(), width, out.data());
    });
    return out;
  }

  Floats query_rows(Query query, const RowStep& step) override {
    const Index outputs = outputs_of(query, step.factors), count = padded_rows() * outputs;
    guarded(stream_, [&] {
      const kernels::Read multipliers = from_latent_.upload(row_multipliers(query, step));
      launch(padded_rows() * species_, kernels::AnswerCells{query,
                                                            arrays(),
                                                            step_tasks_.read_view(),
                                                            {0, species_},
                                                            mapped_.upload(step.steps),
                                                            coefficients_.upload(step.loadings),
                                                            step.factors,
                                                            1,
                                                            species_,
                                                            means_.view(),
                                                            answers_.view()});
      launch(count, kernels::SumOverSpecies{answers_.read_view(), multipliers, species_, outputs,
                                            projected_.reserve(count).view()});
    });
    return received(projected_, count);
  }

  Matrix query_visits(Query query, Range species, const Floats& coefficients) override {
    const Index dimension = shared_->visit_covariates + 1, cells = padded_rows() * species.size();
    Matrix out(outputs_of(query, dimension), species.size());
    const Index width = out.rows() * species.size();
    guarded(stream_, [&] {
      launch(cells,
             kernels::AnswerVisits{query, arrays(), species, coefficients_.upload(coefficients),
                                   means_.read_view(), scores_.reserve(cells * dimension).view()});
      if (width == 0) return;
      const Index chunk_blocks = divide_up(blocks_, divide_up(kItemsToFillACard, width));
      const Index chunks = divide_up(blocks_, chunk_blocks);
      launch(chunks * width,
             kernels::SumVisits{query, scores_.read_view(), species.size(), dimension, out.rows(),
                                blocks_, chunk_blocks, partial_.reserve(chunks * width).view()});
      std::copy_n(add_partial_runs(chunks, width).data(), width, out.data());
    });
    return out;
  }

  SpeciesSolver* species_solver() override { return this; }

  void transform(Range columns, const Floats& map) override {
    guarded(stream_, [&] {
      launch(padded_rows() * columns.size(), kernels::MapRow{read_predictors(),
                                                             from_predictors_.upload(map),
                                                             {0, columns.size()},
                                                             mapped_.view(),
                                                             {},
                                                             0,
                                                             0,
                                                             {},
                                                             {},
                                                             0});
      place(columns);
    });
  }

  void set_predictors(Range columns, const Floats& values) override {
    guarded(stream_, [&] {
      mapped_.upload(values);
      place(columns);
    });
  }

  Floats predictors() const override { return received(predictors_, padded_rows() * columns_); }
  void set_latent(const Floats& values) override {
    guarded(stream_, [&] { latent_.upload(values); });
  }
  void lend_latent(const Borrower& borrower) const override {
    borrower(received(latent_, padded_rows() * species_));
  }
  void set_curvatures(const Floats& values) override {
    guarded(stream_, [&] { curvatures_.upload(values); });
  }
  void lend_curvatures(const Borrower& borrower) const override {
    borrower(received(curvatures_, curvatures_.read_view().size()));
  }

 private:
  Matrix solve(const SpeciesBatch& batch) override {
    Matrix out(species_, columns_ + 1);
    const Index count = out.rows() * out.columns();
    guarded(stream_, [&] {
      const Index work = species_ * kernels::UpdateSpecies::work_columns(columns_);
      launch(species_, kernels::UpdateSpecies{
                           update_tasks_.upload(batch.tasks), shared_terms_.upload(batch.shared),
                           own_terms_.upload(batch.own), roots_.reserve(work).view(),
                           totals_.reserve(count).view(), columns_, batch.power});
      std::copy_n(totals_.download(count).data(), count, out.data());
    });
    return out;
  }

  Floats received(const DeviceBuffer<float>& buffer, Index count) const {
    const std::vector<float> values = guarded(stream_, [&] { return buffer.download(count); });
    return {values.begin(), values.end()};
  }

  Index padded_rows() const { return blocks_ * kBlockRows; }
  kernels::Predictors read_predictors() const { return {predictors_.read_view(), rows_, columns_}; }

  CellArrays<device::DeviceView> arrays() {
    return {shared_->signs.read_view(),
            shared_->values.read_view(),
            shared_->trials.read_view(),
            shared_->offsets.read_view(),
            latent_.view(),
            curvatures_.view(),
            species_,
            {shared_->visit_signs.read_view(), shared_->visit_design.read_view(), shared_->visits,
             shared_->visit_covariates},
            misses_.view()};
  }

  kernels::Means means(const Floats& coefficients) {
    const Index groups = divide_up(species_, kGroup);
    std::vector<float> padded(groups * kGroup * columns_);
    for (Index a = 0; a < columns_; ++a)
      std::copy_n(&coefficients[a * species_], species_, &padded[a * groups * kGroup]);
    return {read_predictors(), coefficients_.upload(padded), groups};
  }

  void place(Range columns) {
    launch(padded_rows() * columns.size(),
           kernels::PlaceColumns{mapped_.read_view(), columns, predictors_.view(), columns_});
  }

  // Sends the task's maps, and gives the kernel for its drawn outputs.
  kernels::MapRow row_map(const SweepTask& task) {
    const Index drawn = task.drawn.size(), outputs = drawn + task.reported;
    const Index width = divide_up(outputs, kTile) * kTile;
    const Index parts =
        std::clamp<Index>(kItemsToFillACard / padded_rows(), 1, divide_up(species_, 16));
    std::vector<float> by_species(species_ * width);
    for (Index h = 0; h < outputs; ++h) {
      for (Index j = 0; j < species_; ++j)
        by_species[j * width + h] = task.from_latent[h * species_ + j];
    }
    from_latent_.upload(by_species);
    return {read_predictors(),
            from_predictors_.upload(task.from_predictors),
            {0, drawn},
            mapped_.view(),
            projected_.reserve(padded_rows() * parts * width).read_view(),
            parts,
            width,
            noise_.reserve(padded_rows() * drawn).read_view(),
            from_noise_.upload(task.from_noise),
            task.from_noise.empty() ? 0 : drawn};
  }

  void map_rows(const SweepTask& task, kernels::MapRow map) {
    const Index drawn = task.drawn.size(), tiles = map.width / kTile;
    NoiseAddress address = task.address;
    address.purpose = static_cast<std::uint32_t>(Purpose::kScore);
    launch(padded_rows() / kQuad * map.parts * tiles,
           kernels::ProjectLatent{latent_.read_view(), from_latent_.read_view(), species_,
                                  map.parts, tiles, projected_.view()});
    launch(padded_rows() * map.noises, kernels::DrawNormals{address, drawn, noise_.view()});
    launch(padded_rows() * drawn, map);
    place(task.drawn);
    map.outputs = {drawn, drawn + task.reported};
    map.noises = 0;
    launch(padded_rows() * task.reported, map);
  }

  // In two stages, so that there are items enough.
  Vector add_partial_runs(Index runs, Index width) {
    launch(kRunShares * width,
           kernels::AddRuns<float>{partial_.read_view(), width, runs, divide_up(runs, kRunShares),
                                   shares_.reserve(kRunShares * width).view()});
    launch(width, kernels::AddRuns<double>{shares_.read_view(), width, kRunShares, kRunShares,
                                           totals_.reserve(width).view()});
    return totals_.download(width);
  }

  device::Stream stream_;
  std::shared_ptr<const DeviceResponses> shared_;
  Index rows_, blocks_, species_, columns_;
  DeviceBuffer<float> latent_, curvatures_, misses_, predictors_, mapped_;
  DeviceBuffer<float> coefficients_, from_latent_, from_predictors_, from_noise_, projected_,
      noise_, partial_;
  DeviceBuffer<float> means_, answers_, scores_;
  DeviceBuffer<StepTask> step_tasks_;
  DeviceBuffer<double> shares_, totals_, shared_terms_, own_terms_, roots_;
  DeviceBuffer<SpeciesUpdateTask> update_tasks_;
  DeviceBuffer<SpeciesTask> species_tasks_;
  DeviceBuffer<DispersionTask> dispersion_tasks_;
};

}  // namespace

ChainCells make_device_cells(const Responses& responses, Index predictors, Index chains) {
  return guarded([&] {
    const auto shared = std::make_shared<const DeviceResponses>(responses);
    ChainCells cells(chains);
    for (auto& own : cells) own = std::make_unique<DeviceCells>(responses, shared, predictors);
    return cells;
  });
}

}  // namespace gannet::jsdm
