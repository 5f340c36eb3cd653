#include "scr/open/program_writer.hpp"

#include <algorithm>
#include <utility>

namespace gannet::scr {

ProgramWriter::ProgramWriter(Index survey_fields, Index constants) {
  program_.field_count = program_.first_constant = survey_fields;
  program_.constant_count = constants;
  for (Index i = 0; i < constants; ++i) write({Operation::kConstant, i});
}

Index ProgramWriter::write(Instruction instruction) {
  const auto [entry, is_new] =
      results_.try_emplace({instruction.operation, instruction.first, instruction.second,
                            instruction.addend, instruction.factor},
                           program_.field_count);
  if (is_new) {
    instruction.target = program_.field_count++;
    program_.instructions.push_back(instruction);
  }
  return entry->second;
}

Index ProgramWriter::scale(Index field, double factor, Index addend) {
  if (factor == 1 && addend == kNone) return field;
  return write({Operation::kScale, field, kNone, addend, factor});
}

Index ProgramWriter::product(Index first, Index second, Index addend) {
  if (first == kNone || second == kNone) return scale(std::max(first, second), 1, addend);
  return write({Operation::kProduct, first, second, addend});
}

Index ProgramWriter::history(Index number) {
  std::vector<Index>& fields = program_.history_fields;
  fields.resize(std::max(size_of(fields), number + 1), kNone);
  if (fields[number] == kNone) fields[number] = program_.field_count++;
  return fields[number];
}

Index ProgramWriter::move(Index move, Direction direction, Index field) {
  const auto [entry, is_new] = moved_.try_emplace({move, direction, field}, program_.field_count);
  if (!is_new) return entry->second;
  std::vector<MoveGroup>& groups = stage_.moves;
  auto group = std::find_if(groups.begin(), groups.end(), [&](const MoveGroup& other) {
    return other.move == move && other.direction == direction;
  });
  if (group == groups.end()) group = groups.insert(group, {move, direction, {}, {}});
  group->sources.push_back(field);
  group->targets.push_back(program_.field_count);
  return program_.field_count++;
}

void ProgramWriter::end_stage() {
  const Index end = stage_.instructions.end = size_of(program_.instructions);
  program_.stages.push_back(std::exchange(stage_, {{end, end}, {}}));
}

Index ProgramWriter::total(Index field) {
  const auto [entry, is_new] = totals_.try_emplace(field, size_of(program_.totals));
  if (is_new) program_.totals.push_back(field);
  return entry->second;
}

Program ProgramWriter::finish() {
  end_stage();
  return std::move(program_);
}

}  // namespace gannet::scr
