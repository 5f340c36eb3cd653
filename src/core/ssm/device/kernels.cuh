#pragma once
// The kernels of a filter. Each GPU thread has one particle, or one node of a tree of weights.

#include "ssm/device/machine.cuh"
#include "ssm/swarm.hpp"

namespace gannet::device::machine {

constexpr Index kBranches = 32;
constexpr int kMostLevels = 7;

// Weights are added up a tree, whose order is fixed. Each entry of a level holds the running sum
// among its siblings, so a search goes down from the root and needs no scan of all the particles.
struct Tree {
  // Where each level starts among a filter's entries. The first level is the particles.
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): std::array is not for device code
  Index starts[kMostLevels + 1];
  int levels;
  Index entries;

  // The particle at which the running share of the filter's weight passes `share`.
  GANNET_FORMULA Index search(const DeviceView<double>& sums, Index filter, double share) const {
    Index node = 0;
    GANNET_UNROLLED for (int level = kMostLevels - 1; level >= 0; --level) {
      if (level >= levels) continue;
      const Index first = filter * entries + starts[level] + node * kBranches;
      const Index left = starts[level + 1] - starts[level] - node * kBranches;
      int high = static_cast<int>(left < kBranches ? left : kBranches) - 1;
      const double position = at_most(share, ssm::kLastShare) * sums[first + high];
      int low = 0;
      while (low < high) {
        const int middle = (low + high) / 2;
        if (sums[first + middle] > position) {
          high = middle;
        } else {
          low = middle + 1;
        }
      }
      const double before = low > 0 ? sums[first + low - 1] : 0;
      share = (position - before) / (sums[first + low] - before);
      node = node * kBranches + low;
    }
    return node;
  }
};

struct Cloud {
  ssm::SwarmShape shape;
  Index filters, particle_rows;
  Tree tree;
  DeviceView<double> rows;             // by slot, filter, row and particle
  DeviceView<double> sums;             // by filter and entry of the tree
  DeviceView<std::int32_t> ancestors;  // by time, filter and particle
  DeviceView<ssm::Weights> weights;    // by time and filter
  DeviceView<const DrawAddress> addresses;

  GANNET_FORMULA Index first_row(Index time, Index filter) const {
    return (shape.slot(time) * filters + filter) * particle_rows * shape.particles;
  }
  GANNET_FORMULA bool resamples_before(Index time, Index filter) const {
    return time > 0 && weights[(time - 1) * filters + filter].call_for_resampling(shape.particles);
  }
  GANNET_FORMULA double uniform(Index time, Index filter, Index item) const {
    return uniforms(ssm::at_time(addresses[filter], time), static_cast<std::uint32_t>(item), 0)
        .first;
  }
  GANNET_FORMULA Index picked(Index filter, Index pick) const {
    return tree.search(sums, filter, uniform(shape.times, filter, pick));
  }
};

struct Code {
  DeviceView<const ssm::Instruction> steps;
  DeviceView<const double> constants;
};

// Finds a particle's ancestor, and moves it on.
template <int kMachineRegisters>
struct Move {
  // Each instruction waits for the last, so more threads at once are worth a few spilled values.
  static constexpr int kRegisterLimit = 80;

  Cloud cloud;
  Code usual, narrow;
  Index narrowing_row;
  DeviceView<const double> sheets;
  ssm::SheetLayout layout;
  Index first_sheet, time;

  GANNET_DEVICE void operator()(Index item) const {
    const Index particles = cloud.shape.particles;
    const Index filter = item / particles;
    const Index own = item % particles;
    const bool resamples = cloud.resamples_before(time, filter);
    Index ancestor = own;
    if (resamples) {
      const double place = static_cast<double>(own) + cloud.uniform(time, filter, 0);
      ancestor = cloud.tree.search(cloud.sums, filter, place / static_cast<double>(particles));
      if (cloud.shape.keeps_history) {
        cloud.ancestors[time * cloud.filters * particles + item] =
            static_cast<std::int32_t>(ancestor);
      }
    }
    const Index sheet = layout.start(first_sheet + filter, time);
    const bool narrows = narrowing_row >= 0 && sheets[sheet + narrowing_row * layout.width] == 1;
    const Code code = narrows ? narrow : usual;
    const Particle particle{cloud.rows,
                            sheets,
                            code.constants,
                            cloud.first_row(time > 0 ? time - 1 : 0, filter) + ancestor,
                            cloud.first_row(time, filter) + own,
                            particles,
                            sheet,
                            sheet + layout.sheet_size(),
                            static_cast<std::uint32_t>(layout.width),
                            static_cast<std::uint32_t>(cloud.particle_rows - (resamples ? 1 : 0))};
    particle.run<kMachineRegisters>(code.steps, static_cast<std::uint32_t>(own),
                                    ssm::at_time(cloud.addresses[filter], time));
  }
};

// Adds up the children of a node of the tree.
struct AddWeights {
  Cloud cloud;
  DeviceView<ssm::Weights> nodes;  // by filter and entry, but for the particles
  Index time;
  Range children;  // their level's entries

  GANNET_FORMULA Index node_at(Index filter, Index entry) const {
    return filter * (cloud.tree.entries - cloud.shape.particles) + entry - cloud.shape.particles;
  }
  GANNET_FORMULA double& log_weight(Index filter, Index particle) const {
    return cloud.rows[cloud.first_row(time, filter) +
                      (cloud.particle_rows - 1) * cloud.shape.particles + particle];
  }

  GANNET_DEVICE void operator()(Index item) const {
    const Index parents = divide_up(children.size(), kBranches);
    const Index filter = item / parents;
    const Index first = children.begin + item % parents * kBranches;
    const Index end = first + kBranches < children.end ? first + kBranches : children.end;
    const bool of_particles = children.begin == 0;
    ssm::Weights all{-kEndless};
    for (Index i = first; i < end; ++i) {
      const double top = of_particles ? log_weight(filter, i) : nodes[node_at(filter, i)].top;
      if (top < kEndless) {
        all.top = at_least(all.top, top);
      } else {
        log_weight(filter, i) = -kEndless;
        ++all.undefined;
      }
    }
    for (Index i = first; i < end; ++i) {
      const ssm::Weights part =
          of_particles ? ssm::Weights{log_weight(filter, i), 1, 1, 0} : nodes[node_at(filter, i)];
      const double scale = part.top > -kEndless ? exp(part.top - all.top) : 0;
      all.sum += scale * part.sum;
      all.squares += scale * scale * part.squares;
      all.undefined += part.undefined;
      cloud.sums[filter * cloud.tree.entries + i] = all.sum;
    }
    (parents == 1 ? cloud.weights[time * cloud.filters + filter]
                  : nodes[node_at(filter, children.end + item % parents)]) = all;
  }
};

struct Pick {
  Cloud cloud;
  DeviceView<double> out;
  Index picks, tallies;

  GANNET_DEVICE void operator()(Index item) const {
    const Index filter = item / picks;
    const Index first = cloud.first_row(cloud.shape.times - 1, filter) +
                        (cloud.particle_rows - 2 - tallies) * cloud.shape.particles +
                        cloud.picked(filter, item % picks);
    for (Index k = 0; k < tallies; ++k) {
      out[(filter * tallies + k) * picks + item % picks] =
          cloud.rows[first + k * cloud.shape.particles];
    }
  }
};

struct Trace {
  Cloud cloud;
  DeviceView<const Index> picks;
  DeviceView<double> out;

  GANNET_DEVICE void operator()(Index filter) const {
    const Index states = cloud.particle_rows - 2;
    const Index particles = cloud.shape.particles;
    Index particle = cloud.picked(filter, picks[filter]);
    for (Index time = cloud.shape.times - 1; time >= 0; --time) {
      for (Index k = 0; k < states; ++k) {
        out[(filter * states + k) * cloud.shape.times + time] =
            cloud.rows[cloud.first_row(time, filter) + k * particles + particle];
      }
      if (cloud.resamples_before(time, filter)) {
        particle = cloud.ancestors[(time * cloud.filters + filter) * particles + particle];
      }
    }
  }
};

}  // namespace gannet::device::machine
