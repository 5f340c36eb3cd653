#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "compute/device/reduce.cuh"
#include "scr/device/lanes.cuh"
#include "scr/integrator.hpp"

namespace gannet::scr {
namespace device {

// One member of each item of a batch, end to end.
template <typename Item, typename T>
std::vector<T> joined(const std::vector<Item>& batch, std::vector<T> Item::*member) {
  std::vector<T> all;
  for (const Item& x : batch) all.insert(all.end(), (x.*member).begin(), (x.*member).end());
  return all;
}

template <typename T>
std::vector<T> of_member(const std::vector<T>& all, Index member, Index size) {
  return {all.begin() + member * size, all.begin() + (member + 1) * size};
}

// The set of each hazard, in LaneSink's order.
std::vector<Index> hazard_sets(const Layout& layout) {
  std::vector<Index> sets;
  for (const Source& source : layout.arrays.sources) sets.push_back(source.set);
  for (const Detection& detection : layout.arrays.detections) sets.push_back(detection.set);
  for (const OwnHazard& own : layout.arrays.own) sets.push_back(own.set);
  return sets;
}

// Bounds the memory of a batch, and the work of a launch.
Index batch_capacity(const Layout& layout, Index gradient_bytes, Index batch_bytes) {
  constexpr Index kMostMembers = 256;
  if (layout.has_moves()) return 1;
  const Index lane_bytes = layout.frame.log_sums.size * Index{sizeof(LogSum)};
  const Index mesh_lane_bytes =
      (layout.frame.total_adjoints.size + layout.frame.surface.size + layout.frame.constants.size) *
      Index{sizeof(double)};
  const Index bytes =
      frame_bytes(layout) + gradient_bytes + lane_bytes * kLanes + mesh_lane_bytes * kMeshLanes;
  return std::clamp<Index>(batch_bytes / bytes, 1, kMostMembers);
}

// Copies the given fields into place, or in reverse their adjoints out.
template <bool kReverse>
struct CopyGivenFields {
  DeviceArgs batch;
  DeviceView<const Index> places;
  DeviceView<double> values;
  GANNET_DEVICE void operator()(Index number) const {
    const Item item = split(number, places.size());
    const DeviceArgs args = batch.shifted(item.member);
    if constexpr (kReverse) {
      values[number] = args.frame.field_adjoints[places[item.subject]];
    } else {
      args.frame.fields[places[item.subject]] = values[number];
    }
  }
};

// The survey goes to the device once. After that only parameters, adjoints and sums cross.
template <typename Shape>
class DeviceIntegrator final : public Integrator {
 public:
  DeviceIntegrator(const Layout& layout, const Backend& backend, Monitor& monitor)
      : layout_(layout),
        monitor_(monitor),
        sizes_(layout.frame),
        arrays_(convert_layout<DeviceBuffer>(layout.arrays, Upload{})),
        hazard_gradients_(hazard_sets(layout), sizes_.sets.size, kGradientWidth),
        capacity_(batch_capacity(layout, hazard_gradients_.bytes_of_member(),
                                 affordable_bytes(backend.batch_bytes))) {
    // The rows that move at once set the order of a sum, so free memory must not choose them.
    if (layout.has_moves()) lanes_.emplace(layout, backend.batch_bytes);
  }

  Index capacity() const override { return capacity_; }

  void set_distances(DistanceArrays<Owned> distances) override {
    guarded([&] { distances_ = convert_distances<DeviceBuffer>(distances, Upload{}); });
  }

  std::vector<Integrals> integrate(const std::vector<Parameters>& batch) override {
    return guarded([&] {
      reserve(size_of(batch));
      Vector reaches(batch.size());
      std::transform(batch.begin(), batch.end(), reaches.begin(), largest_squared_reach);
      frames_.sets.upload(joined(batch, &Parameters::sets));
      frames_.surface.upload(joined(batch, &Parameters::surface));
      frames_.constants.upload(joined(batch, &Parameters::constants));
      moves_ = view_of(batch[0].moves);
      if (lanes_) lanes_->upload(batch[0].moves);
      frames_.squared_reach.upload(reaches);
      upload_given(batch);
      launch_forward(size_of(batch));
      return collect_integrals(size_of(batch));
    });
  }

  std::vector<Gradient> differentiate(const std::vector<Adjoints>& batch) override {
    return guarded([&] {
      frames_.history_adjoints.upload(joined(batch, &Adjoints::log_sums));
      frames_.total_adjoints.upload(joined(batch, &Adjoints::seen));
      move_gradients_.assign(moves_.size(), {});
      launch_backward(size_of(batch));
      std::vector<Gradient> gradient = collect_gradients(size_of(batch));
      gradient[0].moves = move_gradients_;
      collect_given(gradient);
      return gradient;
    });
  }

 private:
  struct Upload {
    template <typename T>
    DeviceBuffer<T> operator()(const Owned<T>& values) const {
      return DeviceBuffer<T>(values);
    }
  };

  void reserve(Index members) {
    if (members <= reserved_) return;
    reserved_ = 0;
    frames_ = {};
    frames_ = convert_frame<DeviceBuffer>(sizes_, [&](auto extent) {
      return DeviceBuffer<typename decltype(extent)::Element>(extent.size * members);
    });
    seen_ = {members * sizes_.total_adjoints.size, kMeshLanes};
    history_sums_ = {members * sizes_.log_sums.size, kLanes};
    best_tiles_.reserve(members * sizes_.log_sums.size);
    column_gradients_ = {members * columns(), kMeshLanes};
    set_gradients_ = {members * sizes_.sets.size * LaneGradient::kMembers, kLanes};
    reserved_ = members;
  }

  DeviceArgs args() {
    const auto read_view = [](const auto& buffer) { return buffer.read_view(); };
    return {
        convert_layout<DeviceArgs::ReadView>(arrays_, read_view),
        convert_distances<DeviceArgs::ReadView>(distances_, read_view),
        convert_frame<DeviceView>(frames_, [&](auto& buffer) { return buffer.view(reserved_); })};
  }

  void upload_given(const std::vector<Parameters>& batch) {
    if (batch[0].given.empty()) return;
    if (given_sizes_.empty()) {
      given_count_ = given_places_.upload(given_places(layout_, batch[0].given)).size();
      for (const GivenField& given : batch[0].given) given_sizes_.push_back(size_of(given.values));
    }
    Vector all;
    for (const Parameters& member : batch) {
      const Vector own = joined(member.given, &GivenField::values);
      all.insert(all.end(), own.begin(), own.end());
    }
    given_values_.upload(all);
  }

  template <bool kReverse>
  void copy_given(Index members) {
    launch(members * given_count_,
           CopyGivenFields<kReverse>{args(), given_places_.read_view(), given_values_.view()});
  }

  void collect_given(std::vector<Gradient>& batch) {
    copy_given<true>(size_of(batch));
    const Vector all = given_values_.download(size_of(batch) * given_count_);
    auto next = all.begin();
    for (Gradient& member : batch) {
      for (const Index size : given_sizes_) {
        member.given.emplace_back(next, next + size);
        next += size;
      }
    }
  }

  Index columns() const { return sizes_.surface.size + sizes_.constants.size; }

  // Calls work(lanes, rows) for each run of the group's rows that the lanes can hold.
  template <typename Work>
  void for_rows(const MoveGroup& group, const Work& work) {
    if (!lanes_) return;
    monitor_.poll();
    lanes_->use(args(), group.move);
    const Index count = size_of(group.sources);
    for (Index first = 0; first < count; first += lanes_->capacity()) {
      work(*lanes_, Range{first, std::min(first + lanes_->capacity(), count)});
    }
  }

  void run_stages(Index members) {
    for (const Stage& stage : layout_.stages) {
      launch(members * sizes_.log_weights.size, RunProgram<false>{args(), stage.instructions});
      for (const MoveGroup& group : stage.moves) {
        for_rows(group, [&](Lanes& lanes, Range rows) {
          move_fields(lanes, moves_[group.move], group, rows);
        });
      }
    }
  }

  void reverse_stages(Index members) {
    for (auto stage = layout_.stages.rbegin(); stage != layout_.stages.rend(); ++stage) {
      for (const MoveGroup& group : stage->moves) {
        for_rows(group, [&](Lanes& lanes, Range rows) {
          add_move_values(move_gradients_[group.move],
                          move_adjoints(lanes, moves_[group.move], group, rows));
        });
      }
      launch(members * sizes_.log_weights.size, RunProgram<true>{args(), stage->instructions});
    }
  }

  void launch_forward(Index members) {
    const DeviceArgs batch = args();
    launch(members * sizes_.log_weights.size, FillFields<Shape>{batch});
    copy_given<false>(members);
    launch(members * sizes_.tile_log_masses.size, SumMasses<Level::kTile>{batch});
    launch(members * sizes_.block_log_masses.size, SumMasses<Level::kBlock>{batch});
    if (!lanes_) run_stages(members);
    const Index sums = members * sizes_.log_sums.size;
    launch(sums, FindBestTile<Shape>{batch, best_tiles_.view()});
    launch(sums * kLanes,
           SumBestTile<Shape>{batch, best_tiles_.read_view(), history_sums_.lanes()});
    launch(sums * kLanes, MarkTiles<Shape>{batch, history_sums_.finish(sums).read_view()});
    launch(sums * kLanes, SumHistory<Shape>{batch, history_sums_.lanes()});
    launch(sums, TakeLogarithms{history_sums_.finish(sums).read_view(), frames_.log_sums.view()});
    if (lanes_) {
      launch(sums * sizes_.log_weights.size, TabulateHistory<Shape>{batch});
      run_stages(members);
    }
    launch(members * sizes_.total_adjoints.size * kMeshLanes, SumSeen{batch, seen_.lanes()});
  }

  std::vector<Integrals> collect_integrals(Index members) {
    const Index totals = sizes_.total_adjoints.size;
    const Index blocks = sizes_.block_log_masses.size;
    const Vector seen = seen_.finish(members * totals).download(members * totals);
    const Vector log_sums = frames_.log_sums.download(members * sizes_.log_sums.size);
    const Vector log_masses = frames_.block_log_masses.download(members * blocks);
    std::vector<Integrals> out;
    out.reserve(members);
    for (Index member = 0; member < members; ++member) {
      out.push_back({of_member(log_sums, member, sizes_.log_sums.size),
                     of_member(seen, member, totals),
                     stratum_masses(layout_, {log_masses.data() + member * blocks, blocks})});
    }
    return out;
  }

  void launch_backward(Index members) {
    const DeviceArgs batch = args();
    launch(members * sizes_.log_weights.size, StartAdjoints{batch});
    if (lanes_) reverse_stages(members);
    launch(members * sizes_.log_weights.size, GatherAdjoints<Shape>{batch});
    if (!lanes_) reverse_stages(members);
    launch(members * sizes_.log_sums.size * kLanes,
           DifferentiateHistory<Shape>{batch, hazard_gradients_.input(members)});
    launch(members * size_of(layout_.arrays.sources) * kLanes,
           DifferentiateSource<Shape>{batch, hazard_gradients_.input(members)});
    launch(members * columns() * kMeshLanes, DifferentiateColumn{batch, column_gradients_.lanes()});
    hazard_gradients_.finish(members, set_gradients_.lanes());
  }

  std::vector<Gradient> collect_gradients(Index members) {
    const Index count = members * sizes_.sets.size * LaneGradient::kMembers;
    const Vector by_set = set_gradients_.finish(count).download(count);
    const Vector all = column_gradients_.finish(members * columns()).download(members * columns());
    std::vector<SetGradient> sets;
    for (Index i = 0; i < count; i += LaneGradient::kMembers) {
      sets.push_back({by_set[i], by_set[i + 1], by_set[i + 2], by_set[i + 3], by_set[i + 4]});
    }
    std::vector<Gradient> out;
    out.reserve(members);
    for (Index member = 0; member < members; ++member) {
      out.push_back(make_gradient(layout_, of_member(sets, member, sizes_.sets.size),
                                  of_member(all, member, columns())));
    }
    return out;
  }

  const Layout& layout_;
  Monitor& monitor_;
  const FrameArrays<Extent>& sizes_;

  LayoutArrays<DeviceBuffer> arrays_;
  DistanceArrays<DeviceBuffer> distances_;
  FrameArrays<DeviceBuffer> frames_;

  DeviceBuffer<Index> given_places_;
  DeviceBuffer<double> given_values_;  // and then their adjoints
  std::vector<Index> given_sizes_;
  Index given_count_ = 0;

  DeviceBuffer<Index> best_tiles_;
  LaneSums<LogSum> history_sums_;
  LaneSums<double> seen_, column_gradients_, set_gradients_;
  GroupSums hazard_gradients_;
  Index capacity_, reserved_ = 0;

  std::optional<DeviceLanes> lanes_;  // with movement, when a batch has one member
  HostView<const Move> moves_;
  std::vector<MoveValues> move_gradients_;
};

template <typename Shape>
struct MakeIntegrator {
  static std::unique_ptr<Integrator> make(const Layout& layout, const Backend& backend,
                                          Monitor& monitor) {
    return std::make_unique<DeviceIntegrator<Shape>>(layout, backend, monitor);
  }
};

}  // namespace device

std::unique_ptr<Integrator> make_device_integrator(const Layout& layout, ShapeKind shape,
                                                   const Backend& backend, Monitor& monitor) {
  return device::guarded([&] {
    return device::make_for_shape<device::MakeIntegrator>(shape, layout, backend, monitor);
  });
}

}  // namespace gannet::scr
