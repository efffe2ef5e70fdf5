#include "surefoot/backend/cpu/interpreter/broadcasts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace surefoot::cpu {
namespace {

using ir::InputKind;

/// In a smaller kernel the rewriting would cost more than it saves.
constexpr int64_t kFewestSteps = 4097;
/// Of the rows that a kernel is given. Shorter ones are mostly the tails of loops, and the
/// registers of longer ones leave the L1 cache.
constexpr int64_t kShortestRow = 64;
constexpr int64_t kLongestRow = 2048;

bool has(uint64_t mask, int64_t input) { return input < 64 && ((mask >> input) & 1U) != 0; }

Scalar first_element(const ir::Argument& argument, DType dtype) {
  return Scalar::load(
      static_cast<char*>(argument.data) + (argument.layout.offset() * itemsize(dtype)), dtype);
}

/// The number of steps for which an input stays the same.
int64_t run_of(const ir::Layout& layout) {
  return layout.axes().size() > 1 && layout.axes().back().stride == 0 ? layout.axes().back().size
                                                                      : 1;
}

/// A length of rows along which the broadcast inputs of a plain map stay the same, or 0.
int64_t propose_rows(const ir::Kernel& kernel) {
  if (!std::holds_alternative<std::monostate>(kernel.sink)) return 0;
  int64_t length = 0;
  for (int i = 0; i < kernel.inputs.size(); ++i) {
    const ir::Layout& layout = kernel.inputs[i].layout;
    if (kernel.program.inputs[i].kind != InputKind::Tensor || layout.axes().empty()) continue;
    if (std::abs(layout.axes().back().stride) > 2) return 0;  // it may be better read in tiles
    if (run_of(layout) >= kShortestRow) length = std::gcd(length, run_of(layout));
  }
  for (const int64_t factor : {2, 3, 5, 7}) {
    while (length > kLongestRow / 2 && length % factor == 0) length /= factor;
  }
  return length >= kShortestRow && length <= kLongestRow ? length : 0;
}

}  // namespace

Broadcasts Broadcasts::in(const ir::Kernel& kernel) {
  // Range analysis follows positions back to the inputs as they are. Narrow dtypes have loops that
  // take no rows.
  const auto stays = [](const ir::Input& input) {
    return input.kind == InputKind::Table || input.dtype != math_dtype(input.dtype);
  };
  if (kernel.steps < kFewestSteps || std::holds_alternative<ir::Scatter>(kernel.sink) ||
      std::ranges::any_of(kernel.program.inputs, stays)) {
    return {};
  }
  Broadcasts found;
  const int64_t length = kernel.row_length != 0 ? kernel.row_length : propose_rows(kernel);
  for (int i = 0; i < std::min(kernel.inputs.size(), 64); ++i) {
    const ir::Input& input = kernel.program.inputs[i];
    const ir::Argument& argument = kernel.inputs[i];
    if (input.kind != InputKind::Tensor || input.per_row) continue;
    const auto& axes = argument.layout.axes();
    if (axes.size() == 1 && axes[0].stride == 0) {
      // A scalar would not keep all the bits of a NaN.
      if (!std::isnan(first_element(argument, input.dtype).real())) found.over_all |= 1ULL << i;
    } else if (length > 1 && run_of(argument.layout) % length == 0) {
      found.over_rows |= 1ULL << i;
    }
  }
  found.row_length = found.over_rows != 0 ? length : kernel.row_length;
  return found;
}

ir::Program Broadcasts::rewrite(const ir::Program& program) const {
  ir::Program rewritten;
  rewritten.inputs = program.inputs;
  for (int i = 0; i < program.inputs.size(); ++i) {
    if (has(over_rows, i)) rewritten.inputs[i].per_row = true;
    if (has(over_all, i)) rewritten.inputs[i].kind = InputKind::Scalar;
  }
  std::vector<ir::Id> moved;
  for (ir::Instruction instruction : program.code) {
    for (ir::Id& arg : instruction.args) arg = arg == ir::kNone ? arg : moved[arg];
    ir::Id id = rewritten.append(instruction);
    if (instruction.opcode == ir::Opcode::Input && has(over_rows, instruction.immediate))
      id = rewritten.append({ir::Opcode::Spread, instruction.dtype, {id, ir::kNone, ir::kNone}});
    moved.push_back(id);
  }
  for (const ir::Id result : program.results) rewritten.results.push_back(moved[result]);
  return rewritten;
}

ir::Kernel Broadcasts::rewrite(const ir::Kernel& kernel, const ir::Program& rewritten) const {
  ir::Kernel result(rewritten, kernel.steps);
  result.inputs = kernel.inputs;
  result.stores = kernel.stores;
  result.sink = kernel.sink;
  result.row_length = row_length;
  result.hot = kernel.hot;
  for (int i = 0; i < kernel.inputs.size(); ++i) {
    ir::Argument& input = result.inputs[i];
    if (has(over_all, i)) input.scalar = first_element(input, rewritten.inputs[i].dtype);
    if (!has(over_rows, i)) continue;
    const auto& axes = kernel.inputs[i].layout.axes();
    input.layout = ir::Layout(input.layout.offset());
    for (int d = 0; d < axes.size(); ++d)
      input.layout.append(axes[d].size / (d == axes.size() - 1 ? row_length : 1), axes[d].stride);
  }
  return result;
}

}  // namespace surefoot::cpu
