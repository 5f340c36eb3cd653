#pragma once
// Turns recorded arithmetic into instructions for the register machine.

#include <vector>

#include "ssm/graph.hpp"

namespace gannet::ssm {

struct Routine {
  std::vector<Instruction> instructions;
  std::vector<double> constants{0.0};  // the first is what an unused operand reads
  Index registers = 0;
};

// What a routine is to write. It must not write a row of the context that it also reads.
class Outputs {
 public:
  void write(Space space, Index first_row, const Values& values);

  // Writes the value to a new row of the context, and gives what reads it there. A constant needs
  // no row, and so stays known to later routines.
  Value keep(Value value, Index& rows);
  Values keep(Values values, Index& rows);

  // Leaves out all that no output needs.
  Routine compile() const { return compile({}); }

  // For particles. What they all share goes to `shared`, which puts it on new rows of the context.
  Routine compile_for_particles(Routine& shared, Index& rows) const;

 private:
  using Places = std::unordered_map<Index, Operand>;
  struct Store {
    Operand place;
    Value value;
  };
  class Compiler;

  Routine compile(const Places& given) const;
  std::vector<Index> last_uses(const Places& given) const;

  std::vector<Store> stores_;
};

}  // namespace gannet::ssm
