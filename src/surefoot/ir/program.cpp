#include "surefoot/ir/program.h"

namespace surefoot::ir {

std::vector<Extent> extents(const Program& program) {
  std::vector<Extent> found;
  found.reserve(program.code.size());
  for (const Instruction& instruction : program.code) {
    Extent extent = Extent::Kernel;
    for (const Id arg : instruction.args) {
      if (arg != kNone && found[arg] > extent) extent = found[arg];
    }
    if (instruction.opcode == Opcode::Input) {
      const Input& input = program.inputs[instruction.immediate];
      if (input.kind != InputKind::Scalar) extent = input.per_row ? Extent::Row : Extent::Step;
    }
    if (instruction.opcode == Opcode::Fold) extent = Extent::Row;
    if (instruction.opcode == Opcode::Spread) extent = Extent::Step;
    found.push_back(extent);
  }
  return found;
}

Program prune(const Program& program) {
  const auto size = static_cast<Id>(program.code.size());
  std::vector<bool> needed(size);
  for (const Id result : program.results) needed[result] = true;
  for (Id id = size - 1; id >= 0; --id) {
    for (const Id arg : program.code[id].args) {
      if (needed[id] && arg != kNone) needed[arg] = true;
    }
  }

  Program pruned;
  std::vector<Id> moved(size, kNone);
  std::vector<int> moved_input(program.inputs.size(), -1);
  for (Id id = 0; id < size; ++id) {
    if (!needed[id]) continue;
    Instruction instruction = program.code[id];
    for (Id& arg : instruction.args) arg = arg == kNone ? kNone : moved[arg];
    if (instruction.opcode == Opcode::Input || instruction.opcode == Opcode::Gather) {
      int& input = moved_input[instruction.immediate];
      if (input < 0) input = pruned.add_input(program.inputs[instruction.immediate]);
      instruction.immediate = input;
    }
    moved[id] = pruned.append(instruction);
  }
  for (const Id result : program.results) pruned.results.push_back(moved[result]);
  return pruned;
}

}  // namespace surefoot::ir
