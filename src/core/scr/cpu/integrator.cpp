#include "scr/cpu/integrator.hpp"

#include <algorithm>
#include <cmath>

#include "compute/threads.hpp"

namespace gannet::scr {
namespace {

constexpr Index kHistoriesAtOnce = 8;

// Rings first cost about one evaluation by pairs, which a grid this much quicker would not repay.
constexpr double kGridGainOverRings = 8;

// A batch saves waiting between threads, but only pays while its frames stay in the cache. Rings
// are larger than a frame, and a batch reads them once.
Index batch_capacity(const Layout& layout, Index route_bytes, bool has_rings,
                     const Backend& backend) {
  constexpr Index kCacheBytesPerThread = Index{1} << 20;
  constexpr Index kMostMembers = 64;
  if (layout.has_moves()) return 1;
  const Index bytes =
      std::min(backend.batch_bytes, kCacheBytesPerThread * (backend.threads + (has_rings ? 3 : 0)));
  return std::clamp<Index>(bytes / (frame_bytes(layout) + route_bytes), 1, kMostMembers);
}

template <typename T>
void copy_into(HostView<T> view, const std::vector<T>& values) {
  for (Index i = 0; i < view.size(); ++i) view[i] = values[i];
}

const auto kReadView = [](const auto& values) { return view_of(values); };

}  // namespace

CpuIntegrator::CpuIntegrator(const Layout& layout, ShapeKind shape, const Backend& backend,
                             Monitor& monitor)
    : layout_(layout),
      monitor_(monitor),
      kernels_(kernels_for(backend.instruction_set, shape)),
      threads_(usable_threads(backend.threads)),
      blocks_(size_of(layout.arrays.block_region)),
      grid_(layout, shape, threads_),
      rings_(layout, shape, kernels_.rings, threads_),
      windows_(layout, shape, threads_),
      products_(layout, windows_, threads_),
      capacity_(batch_capacity(layout, windows_.frame_bytes() + products_.frame_bytes(),
                               rings_.in_use() && grid_.gain_for({}) < 2 * kGridGainOverRings,
                               backend)),
      chains_(layout, backend, monitor),
      seen_starts_{0},
      bounds_by_thread_(threads_, AlignedVector<double>(layout.frame.block_log_masses.size)),
      sets_by_thread_(threads_, AlignedVector<SetGradient>(layout.frame.sets.size)) {
  for (const Index region : layout.arrays.block_region) {
    seen_starts_.push_back(seen_starts_.back() + layout.arrays.regions[region].totals.size());
  }
  for (int i = 0; i < threads_ && layout.has_moves(); ++i) {
    lanes_by_thread_.emplace_back(layout, kernels_);
  }
}

void CpuIntegrator::set_distances(DistanceArrays<Owned> distances) {
  distances_ = std::move(distances);
  for (HostArgs& args : args_) {
    args.distances = convert_distances<HostArgs::ReadView>(distances_, kReadView);
  }
}

void CpuIntegrator::reserve(Index members) {
  if (members <= size_of(args_)) return;
  frames_ = convert_frame<AlignedVector>(layout_.frame, [&](auto extent) {
    return AlignedVector<typename decltype(extent)::Element>(extent.size * members);
  });
  const HostArgs first{convert_layout<HostArgs::ReadView>(layout_.arrays, kReadView),
                       convert_distances<HostArgs::ReadView>(distances_, kReadView),
                       convert_frame<HostView>(frames_, [&](auto& values) {
                         return HostView(values.data(), size_of(values) / members);
                       })};
  args_.clear();
  for (Index member = 0; member < members; ++member) args_.push_back(first.shifted(member));
  windows_.reserve(members);
  products_.reserve(members);
  band_gradients_.resize(windows_.bands() * members);
  seen_.resize(seen_starts_.back() * members);
  block_gradients_.resize(blocks_ * members,
                          {{}, Vector(layout_.frame.surface.size + layout_.frame.constants.size)});
}

const GridTask* CpuIntegrator::grid_for(Index member) const {
  return routes_[member] == FieldRoute::kGrid ? grid_.task_of(thread_number()) : nullptr;
}

void CpuIntegrator::choose_routes(const std::vector<Parameters>& batch) {
  routes_.clear();
  std::vector<Index> tabled;
  for (Index member = 0; member < size_of(batch); ++member) {
    const std::vector<DetectionSet>& sets = batch[member].sets;
    const double gain = grid_.gain_for(sets);
    routes_.push_back(gain > 1 ? FieldRoute::kGrid : FieldRoute::kPairs);
    if (gain < kGridGainOverRings && rings_.may_serve(sets)) tabled.push_back(member);
  }
  on_rings_ = rings_.fill(args_, tabled);
  for (const Index member : on_rings_) routes_[member] = FieldRoute::kRings;
}

HostView<double> CpuIntegrator::seen_in(Index member, Index block) {
  return {seen_.data() + member * seen_starts_.back() + seen_starts_[block],
          seen_starts_[block + 1] - seen_starts_[block]};
}

void CpuIntegrator::fill_given_fields(Index member, Index block) {
  Index first = 0;
  for (const GivenField& given : batch_[member].given) {
    if (given.region == layout_.arrays.block_region[block]) {
      const Index start = (block - layout_.arrays.regions[given.region].blocks.begin) * kBlockCells;
      for (Index i = start; i < start + kBlockCells; ++i) {
        args_[member].frame.fields[given_places_[first + i]] = given.values[i];
      }
    }
    first += size_of(given.values);
  }
}

std::vector<Vector> CpuIntegrator::given_adjoints(Index member) const {
  std::vector<Vector> adjoints;
  auto place = given_places_.begin();
  for (const GivenField& given : batch_[member].given) {
    for (double& value : adjoints.emplace_back(given.values.size())) {
      value = args_[member].frame.field_adjoints[*place++];
    }
  }
  return adjoints;
}

// Without movement cells are independent, so a block runs its whole program while it is in cache.
void CpuIntegrator::fill_fields(Index member, Index block) {
  kernels_.start_fields(args_[member], block);
  if (routes_[member] == FieldRoute::kRings) {
    rings_.add_fields(member, args_[member], block);
  } else {
    kernels_.add_fields(args_[member], grid_for(member), block);
  }
  fill_given_fields(member, block);
  if (layout_.has_moves()) return;
  const Range tiles = tiles_of(layout_.arrays.regions[0], block);  // a program has one region
  for (const Stage& stage : layout_.stages) {
    for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
      kernels_.execute(args_[member], stage.instructions, tile);
    }
  }
  kernels_.sum_totals(args_[member], block, seen_in(member, block));
  if (windows_.in_use()) {
    kernels_.windows.fill_shared_factors(args_[member], windows_.task(member, thread_number()),
                                         block);
  }
}

// Calls work(lanes, rows) for each chunk of the group's rows.
template <typename Work>
void CpuIntegrator::for_chunks(const MoveGroup& group, const Work& work) {
  monitor_.poll();
  const Index rows = size_of(group.sources);
  parallel_for(divide_up(rows, kMoveLanes), threads_, 1, [&](Index chunk) {
    CpuLanes& lanes = lanes_by_thread_[thread_number()];
    lanes.use(args_[0], moves_[group.move]);
    work(lanes, Range{chunk * kMoveLanes, std::min((chunk + 1) * kMoveLanes, rows)});
  });
}

void CpuIntegrator::run_stages() {
  for (const Stage& stage : layout_.stages) {
    parallel_for(layout_.arrays.regions[0].tiles.end, threads_, 1,
                 [&](Index tile) { kernels_.execute(args_[0], stage.instructions, tile); });
    for (const MoveGroup& group : stage.moves) {
      for_chunks(group, [&](Lanes& lanes, Range rows) {
        move_fields(lanes, moves_[group.move], group, rows);
      });
    }
  }
  parallel_for(blocks_, threads_, 1,
               [&](Index block) { kernels_.sum_totals(args_[0], block, seen_in(0, block)); });
}

std::vector<MoveValues> CpuIntegrator::reverse_stages(const Adjoints& adjoints) {
  parallel_for(blocks_, threads_, 1,
               [&](Index block) { kernels_.start_adjoints(args_[0], block); });
  std::vector<MoveValues> gradient(moves_.size());
  chains_.reverse(args_[0], adjoints.log_sums, gradient);
  for (auto stage = layout_.stages.rbegin(); stage != layout_.stages.rend(); ++stage) {
    for (const MoveGroup& group : stage->moves) {
      std::vector<MoveValues> chunks(divide_up(size_of(group.sources), kMoveLanes));
      for_chunks(group, [&](Lanes& lanes, Range rows) {
        chunks[rows.begin / kMoveLanes] = move_adjoints(lanes, moves_[group.move], group, rows);
      });
      for (const MoveValues& chunk : chunks) add_move_values(gradient[group.move], chunk);
    }
    parallel_for(layout_.arrays.regions[0].tiles.end, threads_, 1,
                 [&](Index tile) { kernels_.reverse(args_[0], stage->instructions, tile); });
  }
  return gradient;
}

// A history is summed over its window or as a product, and failing that tile by tile in logs.
void CpuIntegrator::sum_histories(const std::vector<Integrals>& out) {
  const Index histories = layout_.frame.log_sums.size;
  const Index items = size_of(out) * histories;
  const auto mass_of = [&](Index item) {
    return out[item / histories].masses[layout_.arrays.histories[item % histories].region];
  };
  const auto bounds = [&] { return view_of(bounds_by_thread_[thread_number()]); };
  parallel_for(items, threads_, kHistoriesAtOnce, [&](Index item) {
    const Index member = item / histories;
    const Index h = item % histories;
    if (products_.serves(h)) {
      kernels_.products.mark(args_[member], products_.task(member, thread_number()), h, bounds());
    } else if (!windows_.serves(h) ||
               !kernels_.windows.sum(args_[member], windows_.task(member, thread_number()), h,
                                     std::log(mass_of(item)))) {
      kernels_.integrate(args_[member], h, bounds());
    }
  });
  if (!products_.in_use()) return;
  parallel_for(size_of(out) * blocks_, threads_, 1, [&](Index item) {
    const Index member = item / blocks_;
    kernels_.products.sum(args_[member], products_.task(member, thread_number()), item % blocks_,
                          {});
  });
  std::vector<Index> left;
  for (Index item = 0; item < items; ++item) {
    const Index member = item / histories;
    const Index h = item % histories;
    if (products_.serves(h) && !products_.finish(member, args_[member], h, mass_of(item))) {
      left.push_back(item);
    }
  }
  parallel_for(size_of(left), threads_, 1, [&](Index i) {
    kernels_.integrate(args_[left[i] / histories], left[i] % histories, bounds());
  });
}

std::vector<Integrals> CpuIntegrator::integrate(const std::vector<Parameters>& batch) {
  const Index members = size_of(batch);
  reserve(members);
  for (Index member = 0; member < members; ++member) {
    const FrameArrays<HostView>& frame = args_[member].frame;
    copy_into(frame.sets, batch[member].sets);
    copy_into(frame.surface, batch[member].surface);
    copy_into(frame.constants, batch[member].constants);
    frame.squared_reach[0] = largest_squared_reach(batch[member]);
    products_.set_scales(member, batch[member].sets);
  }
  choose_routes(batch);
  batch_ = view_of(batch);
  if (given_places_.empty()) given_places_ = given_places(layout_, batch[0].given);
  moves_ = view_of(batch[0].moves);
  parallel_for(members * blocks_, threads_, 1,
               [&](Index item) { fill_fields(item / blocks_, item % blocks_); });
  std::vector<Integrals> out(members);
  for (Index member = 0; member < members; ++member) {
    const HostView<double> log_masses = args_[member].frame.block_log_masses;
    out[member].masses = stratum_masses(layout_, {&log_masses[0], log_masses.size()});
  }
  const Index histories = layout_.frame.log_sums.size;
  sum_histories(out);
  if (layout_.has_moves()) run_stages();
  for (Index member = 0; member < members; ++member) {
    const auto first = frames_.log_sums.begin() + member * histories;
    out[member].log_sums.assign(first, first + histories);
    chains_.forward(args_[member], moves_, out[member].log_sums);
    out[member].seen.resize(layout_.arrays.totals.size());
    for (Index block = 0; block < blocks_; ++block) {
      const Range totals = layout_.arrays.regions[layout_.arrays.block_region[block]].totals;
      const HostView<double> seen = seen_in(member, block);
      for (Index t = 0; t < totals.size(); ++t) out[member].seen[totals.begin + t] += seen[t];
    }
  }
  return out;
}

// Moves this thread's gradients into `sets`, and leaves them at zero for its next item.
void CpuIntegrator::take_sets(SomeSets& sets) {
  AlignedVector<SetGradient>& all = sets_by_thread_[thread_number()];
  sets.clear();
  for (Index set = 0; set < size_of(all); ++set) {
    const SetGradient& g = all[set];
    if (g.intercept == 0 && g.sigma == 0 && g.shape == 0 && g.cap == 0 && g.resistance == 0)
      continue;
    sets.emplace_back(set, std::exchange(all[set], {}));
  }
}

void CpuIntegrator::differentiate_block(Index member, Index block) {
  AlignedVector<SetGradient>& sets = sets_by_thread_[thread_number()];
  BlockGradient& gradient = block_gradients_[member * blocks_ + block];
  const HostArgs& args = args_[member];
  if (!layout_.has_moves()) kernels_.start_adjoints(args, block);
  kernels_.differentiate_histories(args, block, view_of(sets));
  if (products_.in_use()) {
    kernels_.products.reverse(args, products_.task(member, thread_number()), block, view_of(sets));
  }
  if (windows_.in_use()) {
    kernels_.windows.reverse_shared_factors(args, windows_.task(member, thread_number()), block);
  }
  if (!layout_.has_moves() && !layout_.stages.empty()) {
    const Range tiles = tiles_of(layout_.arrays.regions[0], block);
    for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
      kernels_.reverse(args, layout_.stages[0].instructions, tile);
    }
  }
  if (routes_[member] != FieldRoute::kRings) {
    kernels_.differentiate_fields(args, grid_for(member), block, view_of(sets));
  }
  kernels_.differentiate_columns(args, block, view_of(gradient.columns));
  take_sets(gradient.sets);
}

std::vector<Gradient> CpuIntegrator::differentiate(const std::vector<Adjoints>& batch) {
  const Index members = size_of(batch);
  for (Index member = 0; member < members; ++member) {
    copy_into(args_[member].frame.history_adjoints, batch[member].log_sums);
    copy_into(args_[member].frame.total_adjoints, batch[member].seen);
  }
  products_.reserve_reverse();
  std::vector<MoveValues> moves;
  if (layout_.has_moves()) moves = reverse_stages(batch[0]);
  const Index bands = windows_.bands();
  parallel_for(members * bands, threads_, 1, [&](Index item) {
    kernels_.windows.reverse_band(args_[item / bands], windows_.task(item / bands, thread_number()),
                                  item % bands, view_of(sets_by_thread_[thread_number()]));
    take_sets(band_gradients_[item]);
  });
  parallel_for(members * blocks_, threads_, 1,
               [&](Index item) { differentiate_block(item / blocks_, item % blocks_); });
  rings_.differentiate(args_, on_rings_);
  std::vector<Gradient> out;
  for (Index member = 0; member < members; ++member) {
    std::vector<SetGradient> sets(layout_.frame.sets.size);
    Vector columns(block_gradients_[0].columns.size());
    for (Index item = member * blocks_; item < (member + 1) * blocks_; ++item) {
      for (const auto& [set, gradient] : block_gradients_[item].sets) sets[set] += gradient;
      columns = add_scaled(std::move(columns), 1, block_gradients_[item].columns);
    }
    for (Index item = member * bands; item < (member + 1) * bands; ++item) {
      for (const auto& [set, gradient] : band_gradients_[item]) sets[set] += gradient;
    }
    if (routes_[member] == FieldRoute::kRings) rings_.add_gradient(member, sets);
    out.push_back(make_gradient(layout_, std::move(sets), columns));
    out.back().given = given_adjoints(member);
  }
  out[0].moves = std::move(moves);
  return out;
}

CpuIntegrator::Tiles CpuIntegrator::field(Index number) const {
  const Region& region = layout_.arrays.regions[0];
  if (number >= region.field_count) return chains_.last_step(number - region.field_count);
  Tiles tiles;
  for (Index tile = 0; tile < region.tiles.end; ++tile) {
    const double* first =
        &frames_.fields[field_place(region, tile * kTileCells) + number * kTileCells];
    tiles.emplace_back(tile, Vector(first, first + kTileCells));
  }
  return tiles;
}

CpuIntegrator::Tiles CpuIntegrator::centre_posterior(Index history) const {
  const HostArgs& args = args_[0];
  if (windows_.serves(history) || products_.serves(history)) {  // these mark no tiles
    Vector bounds(layout_.frame.block_log_masses.size);
    kernels_.integrate(args, history, view_of(bounds));
  }
  const CaptureHistory& record = layout_.arrays.histories[history];
  const Range tiles = layout_.arrays.regions[record.region].tiles;
  Tiles found;
  for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
    const unsigned mask = args.frame.masks[record.first_mask + tile / kBlockTiles];
    if ((mask >> (tile % kBlockTiles) & 1U) == 0) continue;
    kernels_.centre_posterior(args, history, tile,
                              view_of(found.emplace_back(tile, kTileCells).second));
  }
  return found;
}

}  // namespace gannet::scr
