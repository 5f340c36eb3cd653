#include "scr/cpu/integrator.hpp"

#include <algorithm>

#include "compute/threads.hpp"

namespace gannet::scr {
namespace {

constexpr Index kHistoriesAtOnce = 8;

CpuKernels kernels_for([[maybe_unused]] InstructionSet set, ShapeKind shape) {
#if GANNET_WIDE_VECTORS
  if (set == InstructionSet::kAvx512) return avx512::cpu_kernels(shape);
  if (set == InstructionSet::kAvx2) return avx2::cpu_kernels(shape);
#endif
  return baseline::cpu_kernels(shape);
}

// A batch saves waiting between threads, but only pays while its frames stay in the cache.
Index batch_capacity(const Layout& layout, const Backend& backend) {
  constexpr Index kCacheBytesPerThread = Index{1} << 20;
  constexpr Index kMostMembers = 64;
  const Index bytes = std::min(backend.batch_bytes, kCacheBytesPerThread * backend.threads);
  return std::clamp<Index>(bytes / frame_bytes(layout), 1, kMostMembers);
}

template <typename T>
void copy_into(HostView<T> view, const std::vector<T>& values) {
  for (Index i = 0; i < view.size(); ++i) view[i] = values[i];
}

bool is_zero(const SetGradient& g) {
  return g.intercept == 0 && g.sigma == 0 && g.shape == 0 && g.cap == 0 && g.resistance == 0;
}

const auto kReadView = [](const auto& values) { return view_of(values); };

}  // namespace

CpuIntegrator::CpuIntegrator(const Layout& layout, ShapeKind shape, const Backend& backend)
    : layout_(layout),
      kernels_(kernels_for(backend.instruction_set, shape)),
      threads_(usable_threads(backend.threads)),
      capacity_(batch_capacity(layout, backend)),
      blocks_(size_of(layout.arrays.block_region)),
      grid_(layout, shape, threads_),
      seen_starts_{0},
      bounds_by_thread_(threads_, AlignedVector<double>(layout.frame.block_log_masses.size)),
      sets_by_thread_(threads_, AlignedVector<SetGradient>(layout.frame.sets.size)) {
  for (const Index region : layout.arrays.block_region) {
    seen_starts_.push_back(seen_starts_.back() + layout.arrays.regions[region].totals.size());
  }
}

void CpuIntegrator::set_distances(DistanceArrays<Owned> distances) {
  distances_ = std::move(distances);
  for (HostScene& scene : scenes_) {
    scene.distances = convert_distances<HostScene::ReadView>(distances_, kReadView);
  }
}

void CpuIntegrator::reserve(Index members) {
  if (members <= size_of(scenes_)) return;
  frames_ = convert_frame<AlignedVector>(layout_.frame, [&](auto extent) {
    return AlignedVector<typename decltype(extent)::Element>(extent.size * members);
  });
  const HostScene first{convert_layout<HostScene::ReadView>(layout_.arrays, kReadView),
                        convert_distances<HostScene::ReadView>(distances_, kReadView),
                        convert_frame<HostView>(frames_, [&](auto& values) {
                          return HostView(values.data(), size_of(values) / members);
                        })};
  scenes_.clear();
  for (Index member = 0; member < members; ++member) scenes_.push_back(first.shifted(member));
  seen_.resize(seen_starts_.back() * members);
  block_slopes_.resize(blocks_ * members, {{}, Vector(layout_.frame.surface.size)});
}

const GridTask* CpuIntegrator::grid_for(Index member) const {
  return on_grid_[member] ? grid_.task_of(thread_number()) : nullptr;
}

HostView<double> CpuIntegrator::seen_in(Index member, Index block) {
  return {seen_.data() + member * seen_starts_.back() + seen_starts_[block],
          seen_starts_[block + 1] - seen_starts_[block]};
}

Integrals CpuIntegrator::collect_integrals(Index member) {
  const Index histories = layout_.frame.log_sums.size;
  const Index masses = layout_.frame.block_log_masses.size;
  const auto first = frames_.log_sums.begin() + member * histories;
  Integrals out{
      Vector(first, first + histories), Vector(layout_.arrays.totals.size()),
      stratum_masses(layout_, {frames_.block_log_masses.data() + member * masses, masses})};
  for (Index block = 0; block < blocks_; ++block) {
    const Range totals = layout_.arrays.regions[layout_.arrays.block_region[block]].totals;
    const HostView<double> seen = seen_in(member, block);
    for (Index t = 0; t < totals.size(); ++t) out.seen[totals.begin + t] += seen[t];
  }
  return out;
}

std::vector<Integrals> CpuIntegrator::integrate(const std::vector<Parameters>& batch) {
  const Index members = size_of(batch);
  reserve(members);
  on_grid_.clear();
  for (Index member = 0; member < members; ++member) {
    const FrameArrays<HostView>& frame = scenes_[member].frame;
    copy_into(frame.sets, batch[member].sets);
    copy_into(frame.surface, batch[member].surface);
    frame.squared_reach[0] = largest_squared_reach(batch[member]);
    on_grid_.push_back(grid_.pays_for(batch[member].sets));
  }
  parallel_for(members * blocks_, threads_, 1, [&](Index item) {
    const Index member = item / blocks_;
    kernels_.expose(scenes_[member], grid_for(member), item % blocks_,
                    seen_in(member, item % blocks_));
  });
  const Index histories = layout_.frame.log_sums.size;
  parallel_for(members * histories, threads_, kHistoriesAtOnce, [&](Index item) {
    kernels_.integrate(scenes_[item / histories], item % histories,
                       view_of(bounds_by_thread_[thread_number()]));
  });
  std::vector<Integrals> out;
  for (Index member = 0; member < members; ++member) out.push_back(collect_integrals(member));
  return out;
}

void CpuIntegrator::differentiate_block(Index member, Index block) {
  AlignedVector<SetGradient>& sets = sets_by_thread_[thread_number()];
  BlockSlopes& slopes = block_slopes_[member * blocks_ + block];
  kernels_.differentiate(scenes_[member], grid_for(member), block, view_of(sets),
                         view_of(slopes.surface));
  slopes.sets.clear();
  for (Index set = 0; set < size_of(sets); ++set) {
    if (!is_zero(sets[set])) slopes.sets.emplace_back(set, std::exchange(sets[set], {}));
  }
}

std::vector<Slopes> CpuIntegrator::differentiate(const std::vector<Seeds>& batch) {
  const Index members = size_of(batch);
  for (Index member = 0; member < members; ++member) {
    copy_into(scenes_[member].frame.history_seeds, batch[member].log_sums);
    copy_into(scenes_[member].frame.total_seeds, batch[member].seen);
  }
  parallel_for(members * blocks_, threads_, 1,
               [&](Index item) { differentiate_block(item / blocks_, item % blocks_); });
  std::vector<Slopes> out(members, {std::vector<SetGradient>(layout_.frame.sets.size),
                                    Vector(layout_.frame.surface.size)});
  for (Index item = 0; item < members * blocks_; ++item) {
    Slopes& slopes = out[item / blocks_];
    for (const auto& [set, gradient] : block_slopes_[item].sets) slopes.sets[set] += gradient;
    slopes.surface = add_scaled(std::move(slopes.surface), 1, block_slopes_[item].surface);
  }
  return out;
}

std::vector<std::pair<Index, Vector>> CpuIntegrator::locate(Index history) const {
  const HostScene& scene = scenes_[0];
  const History& record = layout_.arrays.histories[history];
  const Range tiles = layout_.arrays.regions[record.region].tiles;
  std::vector<std::pair<Index, Vector>> found;
  for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
    const unsigned mask = scene.frame.masks[record.first_mask + tile / kBlockTiles];
    if ((mask >> (tile % kBlockTiles) & 1U) == 0) continue;
    kernels_.locate(scene, history, tile, view_of(found.emplace_back(tile, kTileCells).second));
  }
  return found;
}

}  // namespace gannet::scr
