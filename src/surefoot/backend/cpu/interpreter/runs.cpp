#include "surefoot/backend/cpu/interpreter/runs.h"

#include <algorithm>

#include "surefoot/backend/cpu/interpreter/schedule.h"
#include "surefoot/core/checked.h"

namespace surefoot::cpu {
namespace {

using ir::Id;
using ir::InputKind;
using ir::kNone;
using ir::Opcode;

constexpr int64_t kShortestRun = 24;

/// Narrows `[first, last)` to the steps at which `0 <= base + i * stride < size`. False if that sum
/// overflows, as the steps in bounds then need not be neighbours.
bool narrow(int64_t base, int64_t stride, int64_t size, int& first, int& last) {
  int64_t end = 0;
  if (last > 1 &&
      (__builtin_mul_overflow(stride, last - 1, &end) || __builtin_add_overflow(base, end, &end))) {
    return false;
  }
  const auto inside = [&](int i) { return base + (i * stride) >= 0 && base + (i * stride) < size; };
  if (stride == 0 && !inside(0)) last = first;
  while (first < last && !inside(first)) ++first;
  while (first < last && !inside(last - 1)) --last;
  return true;
}

}  // namespace

Runs::Runs(const ir::Kernel& kernel, Id position) : kernel_(kernel), shortest_(kernel.steps) {
  const auto& code = kernel.program.code;
  SmallVector<int, 64> term_of(position + 1, -1);
  term_of[position] = 0;
  for (Id id = position; id >= 0; --id) {
    for (const Id arg : code[id].args) {
      if (term_of[id] == 0 && arg != kNone) term_of[arg] = 0;
    }
  }
  for (Id id = 0; id <= position && shortest_ > 0; ++id) {
    if (term_of[id] < 0) continue;
    term_of[id] = terms_.size();
    Term term{&code[id]};
    for (int i = 0; i < 3; ++i)
      term.args[i] = term_of[code[id].args[i] == kNone ? id : code[id].args[i]];
    if (!classify(terms_.emplace_back(term))) shortest_ = 0;
  }
}

Runs::Runs(const ir::Kernel& kernel, Id position, int64_t size) : Runs(kernel, position) {
  size_ = size;
}

bool Runs::are_long(const ir::Kernel& kernel, Id position) {
  const Runs runs(kernel, position);
  // A position that no input moves is the same for the whole kernel, and needs no analysis.
  const auto moves = [&](const Term& term) {
    return term.instruction->opcode == Opcode::Input &&
           kernel.program.inputs[term.instruction->immediate].kind != InputKind::Scalar;
  };
  return runs.shortest_ >= kShortestRun && std::ranges::any_of(runs.terms_, moves);
}

/// False if the term is neither constant nor evenly spaced along a run.
bool Runs::classify(Term& term) {
  const ir::Instruction& instruction = *term.instruction;
  const Opcode opcode = instruction.opcode;
  if (opcode == Opcode::Fold || opcode == Opcode::Spread || opcode == Opcode::Gather) return false;
  if (opcode == Opcode::Input || opcode == Opcode::Constant) {
    term.memory = loop_table().memory(instruction.dtype);
    if (opcode == Opcode::Constant ||
        kernel_.program.inputs[instruction.immediate].kind == InputKind::Scalar) {
      load_uniform(kernel_, instruction, term.memory, &term.base, 1);
      return true;
    }
    const ir::Input& input = kernel_.program.inputs[instruction.immediate];
    const auto& axes = kernel_.inputs[instruction.immediate].layout.axes();
    if (!axes.empty()) shortest_ = std::min(shortest_, axes.back().size);
    term.stride = axes.empty() ? 0 : axes.back().stride;
    term.varies = term.stride != 0;
    return !input.per_row && (!term.varies || input.kind == InputKind::Index);
  }
  const Term& a = terms_[term.args[0]];
  const Term& b = terms_[term.args[1]];
  const Term& c = terms_[term.args[2]];
  if (!a.varies && !b.varies && !c.varies) {
    term.loop = find_loop(kernel_.program, instruction);
    return true;
  }
  const auto is_masked = [&](const Term& arg) {
    const Opcode maker = arg.instruction->opcode;
    return &arg != &term && arg.varies && (maker == Opcode::Guard || maker == Opcode::Select);
  };
  const bool plain = !is_masked(a) && !is_masked(b);
  const bool evenly_spaced = (plain && (opcode == Opcode::Add || opcode == Opcode::Sub)) ||
                             (plain && opcode == Opcode::Mul && !(a.varies && b.varies)) ||
                             (opcode == Opcode::Guard && !is_masked(b) && !c.varies) ||
                             (opcode == Opcode::Select && !a.varies);
  term.varies = true;
  return evenly_spaced;
}

/// Also shortens `length` to where an input's innermost axis ends.
void Runs::read_inputs(int64_t step, int& length) {
  for (Term& term : terms_) {
    if (term.instruction->opcode != Opcode::Input) continue;
    const InputKind kind = kernel_.program.inputs[term.instruction->immediate].kind;
    if (kind == InputKind::Scalar) continue;
    const ir::Argument& input = kernel_.inputs[term.instruction->immediate];
    const auto& axes = input.layout.axes();
    int64_t position = input.layout.offset();
    int64_t rest = step;
    for (int d = axes.size() - 1; d >= 0; --d) {
      const int64_t at = d == 0 ? rest : rest % axes[d].size;
      rest = d == 0 ? 0 : rest / axes[d].size;
      position = wrapping_mul_add(at, axes[d].stride, position);
      if (d == axes.size() - 1)
        length = static_cast<int>(std::min<int64_t>(length, axes[d].size - at));
    }
    term.base = position;
    if (kind == InputKind::Tensor) term.memory.load(&term.base, input.data, {position, 0, 0, 1, 1});
  }
}

/// False on an overflow.
bool Runs::evaluate(Term& term, int length) {
  const Term& a = terms_[term.args[0]];
  const Term& b = terms_[term.args[1]];
  const Term& c = terms_[term.args[2]];
  const auto become = [&](const Term& other) {
    std::tie(term.base, term.stride, term.first, term.last) =
        std::tie(other.base, other.stride, other.first, other.last);
  };
  term.first = 0;
  term.last = length;
  if (term.loop != nullptr) term.loop(&term.base, &a.base, &b.base, &c.base, 1);
  if (!term.varies) return true;
  switch (const Opcode opcode = term.instruction->opcode) {
    case Opcode::Add:
    case Opcode::Sub:
      term.base = wrapping_mul_add(b.base, opcode == Opcode::Add ? 1 : -1, a.base);
      term.stride = wrapping_mul_add(b.stride, opcode == Opcode::Add ? 1 : -1, a.stride);
      return true;
    case Opcode::Mul:
      term.base = wrapping_mul_add(a.base, b.base);
      term.stride = wrapping_mul_add(a.base, b.stride, wrapping_mul_add(a.stride, b.base));
      return true;
    case Opcode::Select:
      become(*reinterpret_cast<const uint8_t*>(&a.base) != 0 ? b : c);
      return true;
    case Opcode::Guard:
      become(a);
      return narrow(b.base, b.stride, c.base, term.first, term.last);
    default:
      return true;
  }
}

Runs::Run Runs::at(int64_t step, int most) {
  read_inputs(step, most);
  for (int length = most;; length = 1) {  // a run of one step cannot overflow
    if (!std::ranges::all_of(terms_, [&](Term& term) { return evaluate(term, length); })) continue;
    const Term& found = terms_.back();
    Run run{length, found.first, found.last, found.base, found.stride};
    if (narrow(run.position, run.stride, size_, run.first, run.last)) return run;
  }
}

}  // namespace surefoot::cpu
