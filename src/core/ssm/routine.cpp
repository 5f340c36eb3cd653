#include "ssm/routine.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "compute/require.hpp"

namespace gannet::ssm {
namespace {

constexpr Index kUnused = -1;

bool is_draw(Op op) { return op >= Op::kUniformDraw && op <= Op::kBinomialDraw; }
bool is_leaf(Op op) { return op == Op::kConstant || op == Op::kInput; }

Index unmarked(const std::vector<Node>& nodes, Index id) {
  while (id >= 0 && nodes[id].op == Op::kMark) id = nodes[id].a;
  return id;
}

}  // namespace

// Gives each value a register, which is free again after the value's last use.
class Outputs::Compiler {
 public:
  Compiler(const std::vector<Node>& nodes, std::vector<Index> last_uses)
      : nodes_(nodes), last_uses_(std::move(last_uses)), places_(last_uses_.size()) {}

  Routine run(const Places& given, const std::vector<Store>& stores) {
    std::multimap<Index, Operand> targets;
    for (const Store& store : stores)
      targets.emplace(unmarked(nodes_, store.value.id), store.place);
    for (Index id = 0; id < size_of(last_uses_); ++id) {
      if (last_uses_[id] == kUnused) continue;
      auto [target, end] = targets.equal_range(id);
      if (given.count(id) > 0) {
        places_[id] = given.at(id);
      } else if (nodes_[id].op == Op::kInput) {
        places_[id] = operand_of(nodes_[id]);
      } else if (nodes_[id].op == Op::kConstant) {
        places_[id] = Operand::at(Space::kConstant, size_of(routine_.constants));
        routine_.constants.push_back(nodes_[id].number);
      } else if (last_uses_[id] == id && std::next(target) == end) {
        compute(id, &(target++)->second);
      } else {
        compute(id, nullptr);
      }
      for (; target != end; ++target) {
        routine_.instructions.push_back({Op::kCopy, 0, target->second, places_[id], {}, {}});
      }
      release(id, id);
    }
    return std::move(routine_);
  }

 private:
  Operand place(Index id) const { return id < 0 ? Operand{} : places_[unmarked(nodes_, id)]; }

  // A sampler reads its arguments again after writing, so a result never takes their registers.
  void compute(Index id, const Operand* target) {
    const Node& node = nodes_[id];
    if (free_.empty()) free_.push_back(routine_.registers++);
    places_[id] = target != nullptr ? *target : Operand::at(Space::kRegister, free_.back());
    if (target == nullptr) free_.pop_back();
    if (is_draw(node.op)) require(++draws_ < 0xffff, "too many draws");
    routine_.instructions.push_back({node.op, static_cast<std::uint16_t>(draws_), places_[id],
                                     place(node.a), place(node.b), place(node.c)});
    for (const Index operand : {node.a, node.b, node.c}) release(unmarked(nodes_, operand), id);
  }

  void release(Index id, Index now) {
    if (id < 0 || last_uses_[id] != now || places_[id].space() != Space::kRegister) return;
    free_.push_back(places_[id].row());
    last_uses_[id] = kUnused;
  }

  const std::vector<Node>& nodes_;
  std::vector<Index> last_uses_;
  std::vector<Operand> places_;
  std::vector<Index> free_;
  Index draws_ = 0;
  Routine routine_;
};

void Outputs::write(Space space, Index first_row, const Values& values) {
  for (const Value& value : values) stores_.push_back({Operand::at(space, first_row++), value});
}

Value Outputs::keep(Value value, Index& rows) {
  if (value.is_constant()) return value;
  write(Space::kContext, rows, {value});
  return value.graph->input(Space::kContext, rows++);
}

Values Outputs::keep(Values values, Index& rows) {
  for (Value& value : values) value = keep(value, rows);
  return values;
}

// The last node that reads each node. One that is only stored is its own.
std::vector<Index> Outputs::last_uses(const Places& given) const {
  const std::vector<Node>& nodes = stores_[0].value.graph->nodes();
  std::vector<Index> last(nodes.size(), kUnused);
  for (const Store& store : stores_) {
    const Index id = unmarked(nodes, store.value.id);
    last[id] = id;
  }
  for (Index id = size_of(nodes) - 1; id >= 0; --id) {
    if (last[id] == kUnused || given.count(id) > 0) continue;
    for (const Index marked : {nodes[id].a, nodes[id].b, nodes[id].c}) {
      const Index operand = unmarked(nodes, marked);
      if (operand >= 0) last[operand] = std::max(last[operand], id);
    }
  }
  return last;
}

Routine Outputs::compile(const Places& given) const {
  if (stores_.empty()) return {};
  return Compiler(stores_[0].value.graph->nodes(), last_uses(given)).run(given, stores_);
}

Routine Outputs::compile_for_particles(Routine& shared, Index& rows) const {
  Graph& graph = *stores_[0].value.graph;
  const std::vector<Node>& nodes = graph.nodes();
  const std::vector<Index> last = last_uses({});
  std::vector<bool> varies(nodes.size());
  Outputs common;
  Places given;
  const auto share = [&](Index marked) {
    const Index id = unmarked(nodes, marked);
    if (id < 0 || varies[id] || is_leaf(nodes[id].op) || given.count(id) > 0) return;
    given[id] = Operand::at(Space::kContext, rows);
    common.write(Space::kContext, rows++, {{&graph, id}});
  };
  for (Index id = 0; id < size_of(nodes); ++id) {
    const Node& node = nodes[id];
    varies[id] =
        is_draw(node.op) || (node.op == Op::kInput && operand_of(node).space() == Space::kCarried);
    for (const Index operand : {node.a, node.b, node.c}) {
      if (operand >= 0 && varies[operand]) varies[id] = true;
    }
    if (!varies[id] || last[id] == kUnused) continue;
    for (const Index operand : {node.a, node.b, node.c}) share(operand);
  }
  for (const Store& store : stores_) share(store.value.id);
  shared = common.compile();
  return compile(given);
}

}  // namespace gannet::ssm
