#pragma once

#include <map>
#include <tuple>

#include "scr/program.hpp"

namespace gannet::scr {

// Each call returns the field that will hold its result. Common subexpressions are eliminated, so
// animals with the same past share their work.
class ProgramWriter {
 public:
  static constexpr Index kNone = -1;

  ProgramWriter(Index survey_fields, Index constants);

  Index constant(Index i) const { return program_.first_constant + i; }
  Index of_weight(Operation operation) { return write({operation}); }
  Index apply(Operation operation, Index field) { return write({operation, field}); }

  // Each adds `addend`, unless that is kNone. In a product, kNone also stands for a factor of 1.
  Index scale(Index field, double factor, Index addend);
  Index product(Index first, Index second, Index addend = kNone);

  Index history(Index number);

  // The result may be read only after the next end_stage().
  Index move(Index move, Direction direction, Index field);
  void end_stage();

  // Returns the total's number.
  Index total(Index field);

  Index field_count() const { return program_.field_count; }
  Program finish();

 private:
  Index write(Instruction instruction);

  Program program_;
  Stage stage_;
  std::map<std::tuple<Operation, Index, Index, Index, double>, Index> results_;
  std::map<std::tuple<Index, Direction, Index>, Index> moved_;
  std::map<Index, Index> totals_;
};

}  // namespace gannet::scr
