#pragma once
// A state-space model as R flattens it, and the means to record its arithmetic in a Graph.

#include <functional>
#include <vector>

#include "compute/matrix.hpp"
#include "ssm/families.hpp"

namespace gannet::ssm {

// The nodes of `datum ~ shift + scale * family(a, b)`. It is skipped where the datum is NaN.
struct Observation {
  Family family = Family::kNormal;
  Index datum = -1, shift = -1, scale = -1, a = -1, b = -1;
};

// Blocks evolve independently, given the parameters. The last `tallies` states of each are added
// over blocks at the end, and the `coupling` observations see those totals as their states.
struct Model {
  std::vector<Node> nodes;
  std::vector<Index> initial, process;  // the node that gives each state
  std::vector<Observation> observations, coupling;
  Index tallies = 0;

  Index blocks = 1;
  Index times = 1;  // the first is that of the initial state
  Index parameters = 0;
  std::vector<Index> slots;  // for each block in turn, the parameter that each kParameter reads
  Vector covariates;         // by time, then block, then kCovariate

  Index states() const { return size_of(initial); }
  Index slot_count() const { return size_of(slots) / blocks; }
  Index covariate_count() const { return size_of(covariates) / (blocks * times); }

  // A sheet starts with the parameters and covariates, and then a row that is 0 after the last
  // time.
  Index running_row() const { return slot_count() + covariate_count(); }
  Index input_rows() const { return running_row() + 1; }
};

constexpr Index kMostTimes = (Index{1} << 20) - 1;
constexpr Index kMostBlocks = Index{1} << 12;

// Throws unless every position in the model is in range.
void validate(const Model& model);

enum class Stage { kInitial, kProcess };

// An observation, with its shift and scale taken out.
struct Reading {
  Law law;
  Value value, scale, present;
};

// Records the model's arithmetic, reading parameters and covariates from one sheet.
class Recorder {
 public:
  using Drawer = std::function<Value(const Law&)>;

  Recorder(const Model& model, Graph& graph, Space sheet = Space::kSheet)
      : model_(model), graph_(graph), sheet_(sheet) {}

  // The first `count` states after a stage. `drawer` is called for each draw, in a fixed order.
  Values advance(Stage stage, const Values& states, Index count, const Drawer& drawer) const;
  std::vector<Reading> read(const std::vector<Observation>& observations,
                            const Values& states) const;
  Index count_draws(Stage stage, Index count) const;

  const Model& model() const { return model_; }
  Graph& graph() const { return graph_; }

 private:
  Values replay(const std::vector<Index>& wanted, const Values& states, const Drawer& drawer) const;

  const Model& model_;
  Graph& graph_;
  Space sheet_;
};

Value log_density(const std::vector<Reading>& readings, Value start);

}  // namespace gannet::ssm
