#include "ssm/swarm.hpp"

#include <algorithm>
#include <stdexcept>

#include "compute/device/launch.cuh"
#include "ssm/device/kernels.cuh"

namespace gannet::ssm {
namespace {

namespace machine = device::machine;
using device::DeviceBuffer;
using device::guarded;
using device::launch;

// A thread's registers are an array of fixed size, for which the card reserves memory.
constexpr int kFewRegisters = 48;
constexpr int kMostRegisters = 640;

// The host waits for the card, and so notices an interrupt, after about this many moves.
constexpr Index kMovesBetweenWaits = Index{1} << 27;

struct DeviceRoutine {
  explicit DeviceRoutine(const Routine& routine)
      : steps(routine.instructions), constants(routine.constants), registers(routine.registers) {
    if (registers > kMostRegisters) {
      throw std::length_error("The model has too many states for a GPU. Use the CPU backend.");
    }
  }

  machine::Code code() const { return {steps.read_view(), constants.read_view()}; }

  DeviceBuffer<Instruction> steps;
  DeviceBuffer<double> constants;
  Index registers;
};

machine::Tree tree_of(Index particles) {
  machine::Tree tree{};
  Index size = particles;
  do {
    tree.entries += size;
    tree.starts[++tree.levels] = tree.entries;
    size = divide_up(size, machine::kBranches);
  } while (size > 1);
  return tree;
}

// All filters take each step together, and nothing crosses to the host until the last.
class DeviceSwarm final : public Swarm {
 public:
  DeviceSwarm(const Plan& plan, const SwarmShape& shape)
      : plan_(plan),
        shape_(shape),
        initial_(plan.move.initial),
        process_(plan.move.process),
        narrow_(plan.narrow_move) {}

  std::vector<Weights> run(const Sheets& sheets, Index first,
                           const std::vector<DrawAddress>& addresses, Monitor& monitor) override {
    return guarded([&] {
      prepare(addresses);
      const Index filters = cloud_.filters;
      const auto values = sheets_.upload(sheets.values());
      const auto nodes = nodes_.reserve(filters * (cloud_.tree.entries - shape_.particles)).view();
      const Index between_waits = divide_up(kMovesBetweenWaits, filters * shape_.particles + 10000);
      for (Index time = 0; time < shape_.times; ++time) {
        const DeviceRoutine& routine = time == 0 ? initial_ : process_;
        if (std::max(routine.registers, narrow_.registers) <= kFewRegisters) {
          move<kFewRegisters>(routine, values, sheets.layout(), first, time);
        } else {
          move<kMostRegisters>(routine, values, sheets.layout(), first, time);
        }
        for (int level = 0; level < cloud_.tree.levels; ++level) {
          const Range children{cloud_.tree.starts[level], cloud_.tree.starts[level + 1]};
          launch(filters * divide_up(children.size(), machine::kBranches),
                 machine::AddWeights{cloud_, nodes, time, children});
        }
        if ((time + 1) % between_waits == 0) weights_.download(1);
        monitor.poll();
      }
      return weights_.download(shape_.times * filters);
    });
  }

  Vector pick(Index picks) override {
    return guarded([&] {
      const Index size = cloud_.filters * plan_.tallies * picks;
      DeviceBuffer<double>& out = results_.reserve(size);
      launch(cloud_.filters * picks, machine::Pick{cloud_, out.view(), picks, plan_.tallies});
      return out.download(size);
    });
  }

  Vector trace(const std::vector<Index>& picks) override {
    return guarded([&] {
      const Index size = cloud_.filters * plan_.states * shape_.times;
      DeviceBuffer<double>& out = results_.reserve(size);
      launch(cloud_.filters, machine::Trace{cloud_, picks_.upload(picks), out.view()});
      return out.download(size);
    });
  }

 private:
  void prepare(const std::vector<DrawAddress>& addresses) {
    const Index filters = size_of(addresses);
    const Index particles = filters * shape_.particles;
    const machine::Tree tree = tree_of(shape_.particles);
    cloud_ = {shape_,
              filters,
              plan_.particle_rows(),
              tree,
              rows_.reserve(shape_.slots() * particles * plan_.particle_rows()).view(),
              sums_.reserve(filters * tree.entries).view(),
              ancestors_.reserve(shape_.keeps_history ? shape_.times * particles : 0).view(),
              weights_.reserve(shape_.times * filters).view(),
              addresses_.upload(addresses)};
  }

  template <int kMachineRegisters>
  void move(const DeviceRoutine& routine, device::DeviceView<const double> sheets,
            const SheetLayout& layout, Index first, Index time) {
    launch(cloud_.filters * shape_.particles,
           machine::Move<kMachineRegisters>{cloud_, routine.code(), narrow_.code(),
                                            time > 0 ? plan_.narrowing_row : -1, sheets, layout,
                                            first, time});
  }

  const Plan& plan_;
  SwarmShape shape_;
  DeviceRoutine initial_, process_, narrow_;
  machine::Cloud cloud_{};
  DeviceBuffer<double> rows_, sums_, sheets_, results_;
  DeviceBuffer<std::int32_t> ancestors_;
  DeviceBuffer<Weights> weights_, nodes_;
  DeviceBuffer<DrawAddress> addresses_;
  DeviceBuffer<Index> picks_;
};

}  // namespace

std::unique_ptr<Swarm> make_device_swarm(const Plan& plan, const SwarmShape& shape) {
  return guarded([&] { return std::make_unique<DeviceSwarm>(plan, shape); });
}

}  // namespace gannet::ssm
