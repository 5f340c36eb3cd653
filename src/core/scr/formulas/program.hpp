#pragma once
// The instructions that derive fields from fields, cell by cell, and their derivatives.

#include "scr/formulas/field.hpp"

namespace gannet::scr::GANNET_TARGET {

// Keeps a logarithm finite, in padding cells and wherever a probability underflows.
constexpr double kLeastProbability = 1e-300;
constexpr double kLeastLogWeight = -700;

// One cell's fields, or their adjoints.
template <typename V, typename View>
struct CellFields {
  View view;
  Index place;

  GANNET_FORMULA V operator[](Index field) const {
    return load<V>(view, place + field * kTileCells);
  }
  GANNET_FORMULA void add(Index field, const V& amount) const {
    add_to(view, place + field * kTileCells, amount);
  }
};

template <typename V, typename View>
GANNET_FORMULA CellFields<V, View> fields_at(const View& view, Index place) {
  return {view, place};
}

template <typename V, typename Args>
GANNET_FORMULA V result_of(const Args& args, const Instruction& instruction, Index cell,
                           Index place) {
  const auto fields = fields_at<V>(args.frame.fields, place);
  switch (instruction.operation) {
    case Operation::kConstant:
      return splat<V>(args.frame.constants[instruction.first]);
    case Operation::kWeight:
      return exp(load<V>(args.frame.log_weights, cell));
    case Operation::kLogWeight:
      return at_least(load<V>(args.frame.log_weights, cell), kLeastLogWeight);
    case Operation::kScale:
      return fields[instruction.first] * instruction.factor;
    case Operation::kProduct:
      return fields[instruction.first] * fields[instruction.second];
    case Operation::kMissed:
      return exp(-fields[instruction.first]);
    case Operation::kSeen:
      return -expm1(-fields[instruction.first]);
    case Operation::kNegativeLog:
      return -log_in_full(at_least(fields[instruction.first], kLeastProbability));
  }
  return splat<V>(NAN);  // a kernel cannot throw
}

template <typename V, typename Args>
GANNET_FORMULA void execute(const Args& args, const Instruction& instruction, Index cell,
                            Index place) {
  V result = result_of<V>(args, instruction, cell, place);
  if (instruction.addend >= 0) {
    result = result + fields_at<V>(args.frame.fields, place)[instruction.addend];
  }
  store(args.frame.fields, place + instruction.target * kTileCells, result);
}

// Passes the target's adjoint on to all that the instruction read. A constant's stays in its field.
template <typename V, typename Args>
GANNET_FORMULA void reverse(const Args& args, const Instruction& instruction, Index cell,
                            Index place) {
  const auto fields = fields_at<V>(args.frame.fields, place);
  const auto adjoints = fields_at<V>(args.frame.field_adjoints, place);
  const Index first = instruction.first;
  const V adjoint = adjoints[instruction.target];
  if (instruction.addend >= 0) adjoints.add(instruction.addend, adjoint);
  switch (instruction.operation) {
    case Operation::kConstant:
      return;
    case Operation::kWeight:
      return add_to(args.frame.weight_adjoints, cell,
                    adjoint * exp(load<V>(args.frame.log_weights, cell)));
    case Operation::kLogWeight:
      return add_to(args.frame.weight_adjoints, cell, adjoint);
    case Operation::kScale:
      return adjoints.add(first, adjoint * instruction.factor);
    case Operation::kProduct:
      adjoints.add(first, adjoint * fields[instruction.second]);
      return adjoints.add(instruction.second, adjoint * fields[first]);
    case Operation::kMissed:
      return adjoints.add(first, -adjoint * exp(-fields[first]));
    case Operation::kSeen:
      return adjoints.add(first, adjoint * exp(-fields[first]));
    case Operation::kNegativeLog:
      return adjoints.add(first, -adjoint / at_least(fields[first], kLeastProbability));
  }
}

// One cell's row of a sparse matrix, times the fields whose lanes start at `place`.
template <typename V, typename Pattern, typename Starts, typename Values, typename Lanes>
GANNET_FORMULA V neighbour_sum(const Pattern& pattern, const Starts& starts, const Values& values,
                               const Lanes& lanes, Index cell, Index place) {
  V sum = splat<V>(0);
  const Index shift = pattern.starts[cell] - starts[cell];
  for (Index e = starts[cell]; e < starts[cell + 1]; ++e) {
    sum = sum + load<V>(lanes, place + pattern.columns[e + shift] * kMoveLanes) * values[e];
  }
  return sum;
}

}  // namespace gannet::scr::GANNET_TARGET
