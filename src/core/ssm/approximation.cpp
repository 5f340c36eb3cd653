#include "ssm/approximation.hpp"

#include <algorithm>
#include <cmath>

#include "compute/polled.hpp"
#include "compute/require.hpp"
#include "compute/special.hpp"
#include "ssm/contexts.hpp"
#include "ssm/gaussian.hpp"

namespace gannet::ssm {
namespace {

constexpr Index kWidth = 64;
constexpr Index kContextBytes = Index{1} << 24;  // longer series take fewer lanes
constexpr Index kStepsBetweenPolls = 1 << 20;

}  // namespace

struct Approximation::Workspace {
  Machine machine;
  Contexts contexts;
  AlignedVector<double> carried;
};

Approximation::Approximation(const Model& model, const Backend& backend)
    : model_(model), backend_(backend) {
  validate(model);
  backend_.threads = usable_threads(backend.threads);
  exists_ = can_approximate(model);
  if (!exists_) return;
  Graph graph;
  const Recorder recorder(model, graph);
  const Values rows = graph.inputs(Space::kCarried, 1, Quadratic::rows(model.states()));
  for (const Stage stage : {Stage::kInitial, Stage::kProcess}) {
    Value value = graph.input(Space::kCarried, 0);
    const Quadratic belief =
        kalman_step(recorder, stage, Quadratic::unpack(rows, model.states()), value);
    Outputs outputs;
    outputs.write(Space::kResult, 1, belief.pack());
    outputs.write(Space::kResult, 0, {value});
    step_.of(stage) = outputs.compile();
  }
  // The blocks are independent, so the means and covariances of their accumulators add.
  const Index size = model.states();
  const Quadratic totals = Quadratic::unpack(rows, size);
  const Index first = size - model_.accumulators;
  Quadratic belief{{totals.vector.begin() + first, totals.vector.end()}, {}};
  for (Index i = first; i < size; ++i) {
    belief.matrix.emplace_back(totals.matrix[i].begin() + first, totals.matrix[i].end());
  }
  Value value = graph.input(Space::kCarried, 0);
  kalman_update(linearise_observations(recorder, belief.vector, true), belief, value);
  Outputs outputs;
  outputs.write(Space::kResult, 0, {value});
  coupling_ = outputs.compile();
}

void Approximation::evaluate_some(HostView<const Vector> points, Workspace& space,
                                  double* values) const {
  const Index rows = 1 + Quadratic::rows(model_.states());
  const Index lanes = padded(points.size());
  const Index lane_bytes = (model_.times + 1) * model_.input_rows() * Index{sizeof(double)};
  space.contexts.assign(points, std::min(kWidth, padded(kContextBytes / lane_bytes + 1)));
  const Index width = space.contexts.layout().width;
  AlignedVector<double> totals(rows * lanes);
  for (Index group = 0; group < space.contexts.groups(); ++group) {
    space.contexts.fill_inputs(group);
    space.contexts.sweep(step_, Contexts::Direction::kForward, group, space.machine, rows,
                         space.carried);
    for (Index lane = 0; lane < std::min(width, space.contexts.filters() - group * width); ++lane) {
      double* total = &totals[(group * width + lane) / model_.blocks];
      for (Index row = 0; row < rows; ++row)
        total[row * lanes] += space.carried[row * width + lane];
    }
  }
  AlignedVector<double> context(model_.input_rows() * lanes);
  for (Index slot = 0; slot < model_.slot_count(); ++slot) {
    for (Index i = 0; i < points.size(); ++i)
      context[slot * lanes + i] = points[i][model_.slots[slot]];
  }
  AlignedVector<double> results(lanes);
  Job job;
  job.lanes = job.context_stride = lanes;
  job.carried = {totals.data(), lanes};
  job.results = {results.data(), lanes};
  job.own_context = context.data();
  space.machine.run(coupling_, job);
  for (Index i = 0; i < points.size(); ++i) {
    if (std::isfinite(results[i])) values[i] = results[i];
  }
}

Vector Approximation::evaluate(const std::vector<Vector>& points, Monitor& monitor) const {
  for (const Vector& point : points) require(size_of(point) == model_.parameters, "a point");
  const Index count = size_of(points);
  Vector values(count, -kInfinity);
  if (!exists_) return values;
  std::vector<Workspace> spaces(
      backend_.threads,
      {Machine(backend_.instruction_set), Contexts(model_, model_.input_rows()), {}});
  const Index steps = model_.blocks * model_.times;
  const Index share =
      std::clamp<Index>(kStepsBetweenPolls / steps, 1, std::max<Index>(kWidth / model_.blocks, 1));
  polled_for(divide_up(count, share), backend_.threads, monitor, [&](Index item) {
    const Index begin = item * share;
    evaluate_some({&points[begin], std::min(share, count - begin)}, spaces[thread_number()],
                  &values[begin]);
  });
  return values;
}

}  // namespace gannet::ssm
