#include "surefoot/backend/cpu/interpreter/schedule.h"

#include <algorithm>

#include "surefoot/core/error.h"

namespace surefoot::cpu {
namespace {

using ir::Id;
using ir::kNone;
using ir::Opcode;
using Action = Schedule::Action;

Action action_of(const ir::Program& program, const ir::Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::Constant:
      return Action::Constant;
    case Opcode::Gather:
      return Action::Gather;
    case Opcode::Input: {
      const ir::InputKind kind = program.inputs[instruction.immediate].kind;
      if (kind == ir::InputKind::Scalar) return Action::Scalar;
      return kind == ir::InputKind::Index ? Action::Positions : Action::Load;
    }
    case Opcode::Cast: {
      const bool widens = math_dtype(program.code[instruction.args[0]].dtype) == instruction.dtype;
      return widens ? Action::Alias : Action::Compute;
    }
    default:
      return Action::Compute;
  }
}

Loop find_loop(const ir::Program& program, const ir::Instruction& instruction) {
  const Id last = instruction.args[instruction.args[1] == kNone ? 0 : 1];
  const DType argument = math_dtype(program.code[last].dtype);
  Loop loop = loop_table().find(instruction.opcode, instruction.dtype, argument);
  if (loop == nullptr) loop = find_library_loop(instruction.opcode, argument);
  invariant(loop != nullptr, "the interpreter has a loop for every instruction");
  return loop;
}

/// Hands out registers, the most recently freed first, as it is the likeliest to be in cache.
class Registers {
 public:
  int take(DType dtype, bool fresh) {
    auto& free = free_[itemsize(math_dtype(dtype)) / 4];
    if (fresh || free.empty()) {
      return std::exchange(bytes_,
                           bytes_ + (kBlock * static_cast<int>(itemsize(math_dtype(dtype)))));
    }
    const int place = free.back();
    free.pop_back();
    return place;
  }
  void release(DType dtype, int place) { free_[itemsize(math_dtype(dtype)) / 4].push_back(place); }
  int bytes() const { return bytes_; }

 private:
  std::array<SmallVector<int, 8>, 3> free_;  ///< by width: 1, 4 and 8 bytes
  int bytes_ = 0;
};

struct Usage {
  Action action;
  bool uniform;
  Id owner;     ///< the value whose register it lives in
  Id last_use;  ///< of that register; `kNone` if it is never freed
  int place;
};

std::vector<Usage> analyse(const ir::Program& program) {
  std::vector<Usage> usage;
  usage.reserve(program.code.size());
  for (const ir::Instruction& instruction : program.code) {
    const auto id = static_cast<Id>(usage.size());
    const Action action = action_of(program, instruction);
    bool uniform =
        action != Action::Load && action != Action::Positions && action != Action::Gather;
    for (const Id arg : instruction.args) {
      if (arg == kNone) continue;
      uniform = uniform && usage[arg].uniform;
      if (!usage[arg].uniform) usage[usage[arg].owner].last_use = id;
    }
    const Id owner = action == Action::Alias ? usage[instruction.args[0]].owner : id;
    usage.push_back({action, uniform, owner, kNone, 0});
  }
  for (const Id result : program.results) usage[usage[result].owner].last_use = kNone;
  return usage;
}

}  // namespace

Schedule::Schedule(const ir::Program& program) {
  const LoopTable& table = loop_table();
  std::vector<Usage> usage = analyse(program);
  Registers registers;
  body.reserve(usage.size());
  for (Id id = 0; id < static_cast<Id>(usage.size()); ++id) {
    const ir::Instruction& instruction = program.code[id];
    const DType dtype = instruction.dtype;
    Usage& value = usage[id];
    // A register is freed first so that the result can take it, which only an equal width does.
    for (const Id arg : instruction.args) {
      if (arg == kNone) continue;
      Usage& source = usage[usage[arg].owner];
      if (source.last_use != id) continue;
      registers.release(program.code[arg].dtype, source.place);
      source.last_use = kNone;
    }
    if (value.action != Action::Alias) value.place = registers.take(dtype, value.uniform);

    Step& step = (value.uniform ? prologue : body).emplace_back();
    step.action = value.action;
    step.dtype = dtype;
    step.is_native = dtype == math_dtype(dtype) && dtype != DType::Bool;
    step.id = id;
    for (int i = 0; i < 3; ++i)
      step.args[i] = instruction.args[i] == kNone ? id : instruction.args[i];
    step.place = value.place;
    step.immediate = instruction.immediate;
    if (value.action == Action::Compute) {
      step.loop = find_loop(program, instruction);
    } else {
      step.memory = table.memory(dtype);
    }
    if (value.action == Action::Positions) step.memory.load = table.positions;
  }
  for (const Id result : program.results) {
    const DType dtype = program.code[result].dtype;
    const Usage& value = usage[result];
    result_loops.push_back(table.memory(dtype));
    result_is_computed.push_back(!value.uniform && value.action != Action::Load &&
                                 value.action != Action::Alias && dtype == math_dtype(dtype));
  }
  register_bytes = registers.bytes();
}

const Schedule& Schedule::of(const ir::Program& program) {
  return static_cast<const Schedule&>(
      program.interpreted.get([&] { return std::make_unique<Schedule>(program); }));
}

}  // namespace surefoot::cpu
