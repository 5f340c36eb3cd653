#include "ssm/model.hpp"

#include <cmath>
#include <limits>

#include "compute/require.hpp"

namespace gannet::ssm {
namespace {

Value power(Value base, Value exponent) {
  if (exponent.is(0.5)) return sqrt_of(base);
  const double whole = exponent.is_constant() ? exponent.node().number : 0.5;
  if (whole == std::floor(whole) && std::abs(whole) <= 16) {
    Value product = base.constant(1);
    for (int i = 0; i < std::abs(whole); ++i) product = product * base;
    return whole < 0 ? 1 / product : product;
  }
  const Value remainder = exponent - 2 * floor_of(0.5 * exponent);
  const Value sign = choose(equal(remainder, floor_of(remainder)), 1 - 2 * remainder,
                            std::numeric_limits<double>::quiet_NaN());
  const Value rough = exp_of(exponent * log_of(abs_of(base)));
  // A whole number must come out exactly, as it may be a count. The margin is the error of `rough`.
  const Value nearest = apply(Op::kRound, rough);
  const Value size = choose(less(abs_of(rough - nearest), 2e-14 * nearest), nearest, rough);
  return choose(equal(exponent, 0), 1.0, choose(less(base, 0), sign, 1.0) * size);
}

// As in R, a NaN passes through a comparison or a choice, so that it cannot go unnoticed.
Value arithmetic(Op op, Value a, Value b, Value c) {
  switch (op) {
    case Op::kPower:
      return power(a, b);
    case Op::kLess:
    case Op::kEqual:
      return apply(op, a, b) + nan_or_zero(a) + nan_or_zero(b);
    case Op::kMinimum:
    case Op::kMaximum:
      return apply(op, a, b) + nan_or_zero(b);
    case Op::kSelect:
      return choose(a, b, c) + nan_or_zero(a);
    default:
      return apply(op, a, b, c);
  }
}

Value drawn(const Law& law, const Recorder::Drawer& drawer) {
  if (law.family == Family::kLognormal) return exp_of(drawer({Family::kNormal, law.a, law.b}));
  if (law.family != Family::kNegativeBinomial) return drawer(law);
  return drawer({Family::kPoisson, drawer({Family::kGamma, law.a, law.b}), law.b});
}

void validate_node(const Model& model, Index id) {
  const Node& node = model.nodes[id];
  Index choices = -1;
  if (node.op == Op::kParameter) choices = model.slot_count();
  if (node.op == Op::kCovariate) choices = model.covariate_count();
  if (node.op == Op::kState) choices = model.states();
  if (node.op == Op::kDraw) choices = kFamilies;
  require(choices < 0 || (node.number >= 0 && node.number < static_cast<double>(choices)),
          "a name in the program");
  int operands = node.op == Op::kPower || node.op == Op::kDraw ? 2 : 0;
  if (node.op < Op::kCopy) operands = arithmetic_operands(node.op);
  require(operands > 0 || choices >= 0 || node.op == Op::kConstant, "an operation");
  for (const Index operand : {node.a, node.b, node.c}) {
    require(operands-- > 0 ? in_range(operand, id) : operand == -1, "an operand");
  }
}

}  // namespace

void validate(const Model& model) {
  require(in_range(model.blocks - 1, kMostBlocks) && in_range(model.times - 1, kMostTimes),
          "the numbers of blocks and times");
  require(size_of(model.slots) % model.blocks == 0 &&
              size_of(model.covariates) % (model.blocks * model.times) == 0,
          "the sizes of the data");
  require(model.initial.size() == model.process.size() && in_range(model.tallies, model.states()),
          "the number of states");
  for (const Index slot : model.slots) require(in_range(slot, model.parameters), "a parameter");
  const Index size = size_of(model.nodes);
  for (Index id = 0; id < size; ++id) validate_node(model, id);
  for (const auto* stage : {&model.initial, &model.process}) {
    for (const Index id : *stage) require(in_range(id, size), "a state");
  }
  for (const auto* list : {&model.observations, &model.coupling}) {
    for (const Observation& o : *list) {
      require(in_range(static_cast<Index>(o.family), kFamilies), "a distribution");
      for (const Index id : {o.datum, o.shift, o.scale, o.a, o.b}) {
        require(in_range(id, size), "an observation");
      }
    }
  }
}

Values Recorder::replay(const std::vector<Index>& wanted, const Values& states,
                        const Drawer& drawer) const {
  const std::vector<Node>& nodes = model_.nodes;
  const std::vector<bool> needed = nodes_behind(nodes, wanted);
  Values values(nodes.size());
  const auto at = [&](Index id) { return id < 0 ? Value{} : values[id]; };
  const auto value_of = [&](const Node& node) {
    if (node.op == Op::kConstant) return graph_.constant(node.number);
    if (node.op < Op::kParameter) return arithmetic(node.op, at(node.a), at(node.b), at(node.c));
    const auto which = static_cast<Index>(node.number);
    if (node.op == Op::kParameter) return graph_.input(sheet_, which);
    if (node.op == Op::kCovariate) return graph_.input(sheet_, model_.slot_count() + which);
    require(node.op == Op::kState ? which < size_of(states) : drawer != nullptr, "a statement");
    if (node.op == Op::kState) return states[which];
    return drawn({static_cast<Family>(which), at(node.a), at(node.b)}, drawer);
  };
  for (Index id = 0; id < size_of(nodes); ++id) {
    if (needed[id]) values[id] = value_of(nodes[id]);
  }
  Values results;
  for (const Index id : wanted) results.push_back(values[id]);
  return results;
}

Values Recorder::advance(Stage stage, const Values& states, Index count,
                         const Drawer& drawer) const {
  const std::vector<Index>& ids = stage == Stage::kInitial ? model_.initial : model_.process;
  return replay({ids.begin(), ids.begin() + count}, stage == Stage::kInitial ? Values{} : states,
                drawer);
}

std::vector<Reading> Recorder::read(const std::vector<Observation>& observations,
                                    const Values& states) const {
  std::vector<Reading> readings;
  for (const Observation& o : observations) {
    const Values v = replay({o.datum, o.shift, o.scale, o.a, o.b}, states, nullptr);
    readings.push_back({{o.family, v[3], v[4]}, (v[0] - v[1]) / v[2], v[2], equal(v[0], v[0])});
  }
  return readings;
}

Index Recorder::count_draws(Stage stage, Index count) const {
  Index draws = 0;
  advance(stage, graph_.inputs(Space::kCarried, 0, count), count, [&](const Law& law) {
    ++draws;
    return law.a;
  });
  return draws;
}

Value log_density(const std::vector<Reading>& readings, Value start) {
  for (const Reading& reading : readings) {
    const Value value = log_density(reading.law, reading.value) - log_of(abs_of(reading.scale));
    start = start + choose(reading.present, value, 0.0);
  }
  return start;
}

}  // namespace gannet::ssm
