#include "surefoot/backend/cpu/jit/partition.h"

#include <algorithm>
#include <climits>
#include <numeric>

namespace surefoot::cpu::jit {
namespace {

using ir::Extent;
using ir::Id;
using ir::kNone;
using ir::Opcode;

enum class Kind : uint8_t { Interpreted, Positions, Arithmetic };
/// A stage, and what runs in it. Groups run in rising order.
using Group = std::pair<int, Kind>;

bool calls_library(Opcode opcode, DType dtype) {
  switch (opcode) {
#define SUREFOOT_CASE(Name, name) case Opcode::Name:
    SUREFOOT_LIBRARY_FUNCTIONS(SUREFOOT_CASE)
#undef SUREFOOT_CASE
    case Opcode::Mod:
    case Opcode::Pow:
    case Opcode::Atan2:
    case Opcode::Hypot:
    case Opcode::CopySign:
      return true;
    default:
      return dtype == DType::Float64 && opcode >= Opcode::Exp && opcode <= Opcode::Erf;
  }
}

/// The interpreter has vector code for these, and a compiler would make none, or worse.
bool interprets_faster(const ir::Program& program, const ir::Instruction& instruction) {
  const DType dtype = instruction.dtype;
  if (instruction.opcode == Opcode::Div) return dtype == DType::Int64;
  if (instruction.opcode != Opcode::Cast) return false;
  const DType from = program.code[instruction.args[0]].dtype;
  return dtype == DType::Float16 || (is_integer(from) && is_floating(dtype)) ||
         (is_floating(from) && is_integer(dtype));
}

Kind kind_of(const ir::Program& program, const ir::Instruction& instruction, Extent extent) {
  const Opcode opcode = instruction.opcode;
  if (extent != Extent::Step || opcode == Opcode::Input || opcode == Opcode::Gather ||
      opcode == Opcode::Spread || calls_library(opcode, instruction.dtype) ||
      interprets_faster(program, instruction)) {
    return Kind::Interpreted;
  }
  const auto is_wide = [&](Id arg) { return arg != kNone && is_integer(program.code[arg].dtype); };
  return is_integer(instruction.dtype) || std::ranges::any_of(instruction.args, is_wide)
             ? Kind::Positions
             : Kind::Arithmetic;
}

/// A loop in which one of these waits for another is too long for the CPU to overlap its turns.
bool is_lengthy(Opcode opcode) { return opcode >= Opcode::Exp && opcode <= Opcode::Erf; }

template <class T>
void add_once(std::vector<T>& list, T item) {
  if (std::ranges::find(list, item) == list.end()) list.push_back(item);
}

/// Moves what is computed from inputs alone to the loop that first needs it, which spares a
/// register.
void postpone(const ir::Program& program, const std::vector<Id>& owner,
              const std::vector<Extent>& extent, std::vector<Group>& group) {
  constexpr Group kNever{INT_MAX, Kind::Interpreted};
  std::vector<Group> first_use(group.size(), kNever);
  const auto is_at_hand = [&](Id arg) {
    if (arg == kNone || extent[arg] != Extent::Step) return true;
    const Opcode maker = program.code[owner[arg]].opcode;
    return maker == Opcode::Input || maker == Opcode::Spread;
  };
  for (auto id = static_cast<Id>(group.size()) - 1; id >= 0; --id) {
    if (owner[id] != id) continue;
    const ir::Instruction& instruction = program.code[id];
    if (group[id].second == Kind::Arithmetic && first_use[id].second == Kind::Arithmetic &&
        !is_lengthy(instruction.opcode) && std::ranges::all_of(instruction.args, is_at_hand)) {
      group[id] = first_use[id];
    }
    for (const Id arg : instruction.args) {
      if (arg != kNone) first_use[owner[arg]] = std::min(first_use[owner[arg]], group[id]);
    }
  }
}

/// Finds what each segment takes from outside, and what the outside takes from it.
void connect(const ir::Program& program, const std::vector<Id>& owner, Partition& partition) {
  const auto use = [&](Id value, int user) {
    const int maker = partition.segment_of[value];
    if (maker == user) return;
    if (maker >= 0) add_once(partition.segments[maker].writes, value);
    const ir::Instruction& instruction = program.code[value];
    if (user < 0 || instruction.opcode == Opcode::Constant) return;
    add_once(partition.segments[user].reads,
             instruction.opcode == Opcode::Spread ? owner[instruction.args[0]] : value);
  };
  for (Id id = 0; id < std::ssize(program.code); ++id) {
    if (owner[id] != id) continue;
    const ir::Instruction& instruction = program.code[id];
    const int user = partition.segment_of[id];
    for (const Id arg : instruction.args) {
      if (arg != kNone) use(owner[arg], user);
    }
  }
  for (const Id result : program.results) use(owner[result], -1);
}

}  // namespace

bool is_bound(const ir::Instruction& instruction, const std::vector<Extent>& extent) {
  return (instruction.opcode == Opcode::Max || instruction.opcode == Opcode::Min) &&
         instruction.dtype == DType::Float32 && extent[instruction.args[0]] == Extent::Kernel;
}

std::vector<Id> owners(const ir::Program& program) {
  std::vector<Id> owner;
  owner.reserve(program.code.size());
  for (const ir::Instruction& instruction : program.code) {
    const bool widens = instruction.opcode == Opcode::Cast &&
                        math_dtype(program.code[instruction.args[0]].dtype) == instruction.dtype;
    owner.push_back(widens ? owner[instruction.args[0]] : static_cast<Id>(owner.size()));
  }
  return owner;
}

Partition::Partition(const ir::Program& program, int smallest)
    : segment_of(program.code.size(), -1), order(program.code.size()) {
  const std::vector<Id> owner = owners(program);
  const std::vector<Extent> extent = extents(program);
  // An instruction's stage is one more than that of an argument of another kind.
  std::vector<Group> group;
  std::vector<bool> after_lengthy;
  for (const ir::Instruction& instruction : program.code) {
    const auto id = static_cast<Id>(group.size());
    const Kind kind = kind_of(program, instruction, extent[id]);
    int stage = 0;
    for (const Id arg : instruction.args) {
      if (arg == kNone) continue;
      const bool apart =
          group[arg].second != kind || (is_lengthy(instruction.opcode) && after_lengthy[arg]);
      stage = std::max(stage, group[arg].first + (apart ? 1 : 0));
    }
    group.push_back(owner[id] == id ? Group{stage, kind} : group[owner[id]]);
    const auto waits = [&](Id arg) {
      return arg != kNone && after_lengthy[arg] && group[arg] == group[id];
    };
    after_lengthy.push_back(is_lengthy(instruction.opcode) ||
                            std::ranges::any_of(instruction.args, waits));
  }
  postpone(program, owner, extent, group);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Id id) { return group[id]; });

  for (auto first = order.begin(); first != order.end();) {
    const Group current = group[*first];
    Segment segment{.finds_positions = current.second == Kind::Positions};
    int gain = 0;
    for (; first != order.end() && group[*first] == current; ++first) {
      if (owner[*first] != *first) continue;
      segment.code.push_back(*first);
      const auto is_spread = [&](Id arg) {
        return arg != kNone && program.code[owner[arg]].opcode == Opcode::Spread;
      };
      gain += std::ranges::any_of(program.code[*first].args, is_spread) ? 2 : 1;
    }
    if (current.second == Kind::Interpreted || gain < smallest) continue;
    for (const Id id : segment.code) segment_of[id] = static_cast<int>(segments.size());
    segments.push_back(std::move(segment));
  }
  connect(program, owner, *this);
}

}  // namespace surefoot::cpu::jit
