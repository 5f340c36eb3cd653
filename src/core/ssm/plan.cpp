#include "ssm/plan.hpp"

#include <algorithm>
#include <optional>

#include "compute/special.hpp"
#include "ssm/guide.hpp"

namespace gannet::ssm {
namespace {

// `own` guides this stage and `next` the one after it. Both are empty for the bootstrap filter.
Outputs particle_outputs(const Recorder& recorder, Stage stage, const std::optional<Guide>& own,
                         const std::optional<Guide>& next, bool narrows = false) {
  Graph& graph = recorder.graph();
  const Index count = recorder.model().states();
  const Value zero = graph.constant(0);
  const bool first = stage == Stage::kInitial;
  const Values before = graph.inputs(Space::kCarried, 0, count);
  const Value old_weight = first ? zero : graph.input(Space::kCarried, count + 1);
  Value weight = own && !first ? old_weight - graph.input(Space::kCarried, count) : old_weight;
  const auto propose = narrows ? &Primitive::draw_narrowed : &Primitive::draw_tilted;
  const auto weighted = [&](const Primitive& family, const Values& p, const Tilt& tilt) {
    return (family.*propose)(p, tilt, weight);
  };
  const Values after = own ? own->guided_stage(before, count, weighted)
                           : recorder.advance(stage, before, count, &Primitive::draw);
  const Value look = next ? next->look_ahead(after) : zero;
  weight = log_density(recorder.read(recorder.model().observations, after), weight + look);
  // A state that is NaN makes the weight so, unless the particle had none left.
  Value total = zero;
  for (const Value& state : after) total = total + state;
  weight = choose(less(-kInfinity, old_weight), weight + nan_or_zero(total), -kInfinity);
  Outputs outputs;
  outputs.write(Space::kResult, 0, after);
  outputs.write(Space::kResult, count, {look, weight});
  return outputs;
}

}  // namespace

Plan make_plan(const Model& model, bool guided) {
  Graph graph;
  const Recorder recorder(model, graph);
  Plan plan;
  plan.guided = guided && can_approximate(model);
  plan.states = model.states();
  plan.accumulators = model.accumulators;
  std::optional<Guide> initial;
  std::optional<Guide> process;
  Index initial_rows = model.input_rows();
  Index process_rows = model.input_rows();
  if (plan.guided) {
    initial.emplace(recorder, Stage::kInitial, initial_rows);
    plan.carried_rows = process.emplace(recorder, Stage::kProcess, process_rows).carried_rows();
  }
  for (const Stage stage : {Stage::kInitial, Stage::kProcess}) {
    const std::optional<Guide>& own = stage == Stage::kInitial ? initial : process;
    Index& rows = stage == Stage::kInitial ? initial_rows : process_rows;
    if (own) {
      plan.first_path.of(stage) = own->first_path();
      plan.backward_pass.of(stage) = own->backward_pass();
      plan.next_path.of(stage) = own->next_path();
    }
    plan.move.of(stage) = particle_outputs(recorder, stage, own, process)
                              .compile_for_particles(plan.shared.of(stage), rows);
  }
  if (process && process->narrowing_row() >= 0) {
    plan.narrowing_row = process->narrowing_row();
    plan.narrow_move = particle_outputs(recorder, Stage::kProcess, process, process, true)
                           .compile_for_particles(plan.narrow_shared.process, process_rows);
  }
  plan.context_rows = std::max(initial_rows, process_rows);
  const Values totals = graph.inputs(Space::kCarried, 0, model.accumulators);
  Outputs coupling;
  coupling.write(Space::kResult, 0,
                 {log_density(recorder.read(model.coupling, totals), graph.constant(0))});
  plan.coupling = coupling.compile();
  return plan;
}

}  // namespace gannet::ssm
