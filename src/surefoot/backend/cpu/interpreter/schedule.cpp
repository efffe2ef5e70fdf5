#include "surefoot/backend/cpu/interpreter/schedule.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <span>

#include "surefoot/core/error.h"

namespace surefoot::cpu {
namespace {

using ir::Extent;
using ir::Id;
using ir::kNone;
using ir::Opcode;
using Action = Schedule::Action;
using Step = Schedule::Step;

/// Blocks grow until the registers take this much.
constexpr int kRoomyBytes = 16 << 10;

Action action_of(const ir::Program& program, const ir::Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::Constant:
      return Action::Uniform;
    case Opcode::Gather:
      return Action::Gather;
    case Opcode::Fold:
      return Action::Fold;
    case Opcode::Spread:
      return Action::Spread;
    case Opcode::Input: {
      const ir::InputKind kind = program.inputs[instruction.immediate].kind;
      if (kind == ir::InputKind::Scalar) return Action::Uniform;
      return kind == ir::InputKind::Index ? Action::Positions : Action::Load;
    }
    default:
      return Action::Compute;
  }
}

std::vector<Id> reads_of(const Step& step) {
  if (step.segment != nullptr) return step.segment->reads;
  std::vector<Id> reads(step.args.begin(), step.args.end());
  std::erase(reads, step.id);
  return reads;
}

std::span<const Id> writes_of(const Step& step) {
  return step.segment != nullptr ? std::span(step.segment->writes) : std::span(&step.id, 1);
}

/// Makes a cast of a narrow integer input to float32, as of an image, into a load of its own, so
/// that it does not pass through int64.
void load_as_float(const ir::Program& program, Step& step) {
  if (program.code[step.id].opcode != Opcode::Cast || step.dtype != DType::Float32) return;
  const ir::Instruction& source = program.code[step.args[0]];
  if (action_of(program, source) != Action::Load || !is_integer(source.dtype) ||
      source.dtype == DType::Int64)
    return;
  step.action = Action::Load;
  step.args[0] = step.id;
  step.immediate = source.immediate;
  step.memory = loop_table().floats_from(source.dtype);
}

/// Gives a step that involves a narrow register the loops for that.
void narrow(const Narrowing& narrowing, const std::vector<Schedule::Life>& lives, Step& step,
            Opcode opcode) {
  const auto holds = [&](Id id) { return narrowing.holds[id]; };
  if (holds(step.id)) step.memory = loop_table().copying(narrowing.dtype);
  if (step.action != Action::Compute || !(holds(step.id) || std::ranges::any_of(step.args, holds)))
    return;
  step.loop = loop_table().find_narrow(opcode, narrowing.dtype, lives[step.id].held,
                                       lives[step.args[0]].held, lives[step.args[1]].held);
}

/// A step for each instruction or segment, needed or not.
std::vector<Step> all_steps(const ir::Program& program, const Schedule::Options& options,
                            const std::vector<Id>& owner, const std::vector<Extent>& extent,
                            const std::vector<Schedule::Life>& lives) {
  const LoopTable& table = loop_table();
  const jit::Partition* partition = options.partition;
  const bool interprets_integers =
      options.gathers_in_runs || options.scatters_in_runs || options.narrowing != nullptr;
  std::vector<Step> steps;
  for (Id at = 0; at < std::ssize(program.code); ++at) {
    const Id id = partition != nullptr ? partition->order[at] : at;
    if (owner[id] != id) continue;
    const ir::Instruction& instruction = program.code[id];
    Step step{action_of(program, instruction),
              instruction.dtype,
              static_cast<int>(itemsize(lives[id].held)),
              extent[id] == Extent::Row,
              false,
              id,
              {id, id, id},
              instruction.immediate};
    const int number = partition != nullptr ? partition->segment_of[id] : -1;
    if (number >= 0 && !(interprets_integers && partition->segments[number].finds_positions)) {
      step.action = Action::Native;
      step.segment = &partition->segments[number];
      step.function = options.functions[number];
      if (step.segment->code.front() == id) steps.push_back(step);
      continue;
    }
    for (int i = 0; i < 3; ++i) {
      if (instruction.args[i] != kNone) step.args[i] = owner[instruction.args[i]];
    }
    if (step.action == Action::Gather && options.gathers_in_runs) {
      step.action = Action::GatherRuns;
      step.args[0] = id;
    }
    const bool on_registers = step.action == Action::Spread;
    step.memory = table.memory(on_registers ? math_dtype(step.dtype) : step.dtype);
    if (step.action == Action::Positions) step.memory.load = table.positions;
    if (step.action == Action::Compute) step.loop = find_loop(program, instruction);
    if (jit::is_bound(instruction, extent)) step.loop = table.find_bounded(instruction.opcode);
    if (step.action == Action::Fold)
      step.combine = table.combine(static_cast<ir::Combine>(step.immediate), step.dtype);
    if (options.narrowing != nullptr) narrow(*options.narrowing, lives, step, instruction.opcode);
    load_as_float(program, step);
    steps.push_back(step);
  }
  return steps;
}

/// A store narrows its values, so a result needs no instruction of its own for that.
Id unrounded(const ir::Program& program, const Schedule::Options& options, Id result) {
  const ir::Instruction& instruction = program.code[result];
  const bool narrows =
      instruction.opcode == Opcode::Cast && instruction.dtype != math_dtype(instruction.dtype);
  const bool compiled = options.partition != nullptr && options.partition->segment_of[result] >= 0;
  return narrows && !compiled ? instruction.args[0] : result;
}

/// Hands out registers, the most recently freed first, as it is the likeliest to be in cache.
class Registers {
 public:
  int take(DType dtype) {
    auto& free = free_for(dtype);
    if (free.empty()) return std::exchange(bytes_, bytes_ + static_cast<int>(itemsize(dtype)));
    const int place = free.back();
    free.pop_back();
    return place;
  }
  void release(DType dtype, int place) { free_for(dtype).push_back(place); }
  int bytes() const { return bytes_; }

 private:
  SmallVector<int, 8>& free_for(DType dtype) {
    return free_[std::countr_zero(static_cast<uint64_t>(itemsize(dtype)))];
  }

  std::array<SmallVector<int, 8>, 4> free_;  ///< by width: 1, 2, 4 and 8 bytes
  int bytes_ = 0;
};

void allocate_registers(Schedule& schedule) {
  auto& lives = schedule.lives;
  for (int time = 0; time < std::ssize(schedule.body); ++time) {
    for (const Id id : reads_of(schedule.body[time])) lives[id].last_use = time;
    for (const Id id : writes_of(schedule.body[time])) lives[id].made = time;
  }
  for (const Id result : schedule.results) lives[result].last_use = INT_MAX;

  Registers registers;
  for (const Step& step : schedule.prologue)
    lives[step.id].place = registers.take(lives[step.id].held);
  for (int time = 0; time < std::ssize(schedule.body); ++time) {
    const Step& step = schedule.body[time];
    std::vector<Id> reads = reads_of(step);
    std::ranges::sort(reads);
    reads.erase(std::ranges::unique(reads).begin(), reads.end());
    std::erase_if(reads, [&](Id id) { return lives[id].last_use != time || lives[id].made < 0; });
    const auto release = [&] {
      for (const Id id : reads) registers.release(lives[id].held, lives[id].place);
      reads.clear();
    };
    // Where element i depends on elements i alone, the result can take an argument's register.
    if (step.action == Action::Compute) release();
    for (const Id id : writes_of(step)) lives[id].place = registers.take(lives[id].held);
    release();
  }
  schedule.register_bytes = registers.bytes();
  schedule.block = kBlock * std::clamp(kRoomyBytes / kBlock / registers.bytes(), 1, 8);
}

}  // namespace

Loop find_loop(const ir::Program& program, const ir::Instruction& instruction) {
  const Id last = instruction.args[instruction.args[1] == kNone ? 0 : 1];
  const DType argument = math_dtype(program.code[last].dtype);
  Loop loop = loop_table().find(instruction.opcode, instruction.dtype, argument);
  if (loop == nullptr) loop = find_library_loop(instruction.opcode, argument);
  invariant(loop != nullptr, "the interpreter has a loop for every instruction");
  return loop;
}

void load_uniform(const ir::Kernel& kernel, const ir::Instruction& instruction,
                  const MemoryLoops& loops, void* out, int count) {
  alignas(8) std::array<char, 8> element{};
  if (instruction.opcode == Opcode::Input) {
    kernel.inputs[instruction.immediate].scalar.store(element.data(), instruction.dtype);
  } else if (is_floating(instruction.dtype)) {
    Scalar(std::bit_cast<double>(instruction.immediate)).store(element.data(), instruction.dtype);
  } else {
    Scalar(instruction.immediate).store(element.data(), instruction.dtype);
  }
  // A narrow register takes the first bytes of an integer.
  static_assert(std::endian::native == std::endian::little);
  loops.load(out, element.data(), {0, 0, 0, 1, count});
}

Schedule::Schedule(const ir::Program& program, const Options& options)
    : lives(program.code.size()), scatters_in_runs(options.scatters_in_runs) {
  std::vector<Id> owner = jit::owners(program);
  const std::vector<Extent> extent = extents(program);
  const Narrowing* narrowing = options.narrowing;
  const auto is_narrow = [&](Id id) { return narrowing != nullptr && narrowing->holds[id]; };
  for (Id id = 0; id < std::ssize(program.code); ++id) {
    const ir::Instruction& instruction = program.code[id];
    lives[id].held = is_narrow(id) ? narrowing->dtype : math_dtype(instruction.dtype);
    if (instruction.opcode == Opcode::Cast && is_narrow(id) && is_narrow(instruction.args[0]))
      owner[id] = owner[instruction.args[0]];
  }
  for (int i = 0; i < program.results.size(); ++i) {
    const Id result = program.results[i];
    const bool skipped = scatters_in_runs && i == program.results.size() - 1;
    results.push_back(
        skipped ? results.back()
                : owner[is_narrow(result) ? result : unrounded(program, options, result)]);
    result_loops.push_back(is_narrow(result) ? loop_table().copying(narrowing->dtype)
                                             : loop_table().memory(program.code[result].dtype));
  }

  enum class Need : uint8_t { None, First, All };
  std::vector<Need> need(program.code.size(), Need::None);
  for (const Id result : results) need[result] = Need::All;
  std::vector<Step> steps = all_steps(program, options, owner, extent, lives);
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    if (std::ranges::all_of(writes_of(*step), [&](Id id) { return need[id] == Need::None; }))
      continue;
    const bool uniform = extent[step->id] == Extent::Kernel;
    step->is_single = uniform && need[step->id] == Need::First;
    for (const Id id : reads_of(*step)) {
      const bool first = step->is_single || step->segment != nullptr;
      need[id] = std::max(need[id], first ? Need::First : Need::All);
    }
    (uniform ? prologue : body).push_back(*step);
  }
  std::ranges::reverse(prologue);
  std::ranges::reverse(body);
  allocate_registers(*this);
}

}  // namespace surefoot::cpu
