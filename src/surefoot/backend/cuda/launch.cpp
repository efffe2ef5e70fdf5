#include "surefoot/backend/cuda/launch.h"

#include <algorithm>
#include <bit>

#include "surefoot/backend/cuda/prelude.h"
#include "surefoot/core/checked.h"

namespace surefoot::cuda {
namespace {

using ir::InputKind;

/// Enough blocks to fill any GPU. A constant, so that the order of a sum is the same on all.
constexpr int64_t kEnoughBlocks = 2048;
/// A thread adds at most about this many terms in a row, which bounds the rounding error.
constexpr int64_t kLongestChain = 1024;
/// Below this a kernel takes as long as its launch, and packs would only add variants to compile.
constexpr int64_t kFewestPackedSteps = 4096;
constexpr int64_t kLongestGroup = 8;

int64_t power_of_two(int64_t least, int64_t most) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::min(least, most))));
}

/// The multiplier and shift of Granlund and Montgomery's division, in the low and high halves.
int64_t reciprocal(int64_t divisor) {
  if (divisor > INT32_MAX) return 0;
  const auto size = static_cast<uint64_t>(divisor);
  const uint64_t shift = std::bit_width(size - 1);
  return static_cast<int64_t>((shift << 32) |
                              (((((uint64_t{1} << shift) - size) << 32) / size) + 1));
}

Mode mode_of(const ir::Layout& layout, int64_t address, int64_t element_bytes, int width) {
  const auto& axes = layout.axes();
  if (width == 1 || axes.empty() || axes.back().size % width != 0) return Mode::Each;
  if (axes.back().stride == 0) return Mode::Repeated;
  const int64_t alignment = std::min<int64_t>(width * element_bytes, 16);
  const auto keeps_aligned = [&](const ir::Layout::Axis& axis) {
    return axis.stride * element_bytes % alignment == 0;
  };
  return axes.back().stride == 1 && address % alignment == 0 &&
                 std::all_of(axes.begin(), axes.end() - 1, keeps_aligned)
             ? Mode::Packed
             : Mode::Each;
}

}  // namespace

DType result_dtype(const ir::Program& program, int from_end) {
  return program.code[program.results[program.results.size() - from_end]].dtype;
}

const char* name(ir::Combine combine) {
  return std::array{"Assign", "Add", "Multiply", "Maximum", "Minimum"}[static_cast<int>(combine)];
}

Launch::Launch(const ir::Kernel& kernel)
    : kernel(kernel), wide(kernel.steps > INT32_MAX || settings.wide_indices) {
  if (const auto* reduction = std::get_if<ir::Reduction>(&kernel.sink)) {
    combine = reduction->combine;
    reduction->inner == 1 ? plan_rows(reduction->outer, reduction->length)
                          : plan_columns(*reduction);
    words[kResultWord] = word_of(reduction->result);
  } else if (const auto* scatter = std::get_if<ir::Scatter>(&kernel.sink)) {
    plan_scatter(*scatter);
  } else if (kernel.row_length != 0) {
    plan_rows(kernel.steps / kernel.row_length, kernel.row_length);
  } else {
    plan_map();
  }
  while (words.size() < kFormWords) words.push_back(0);

  const ir::Program& program = kernel.program;
  for (int i = 0; i < program.inputs.size(); ++i) {
    const ir::Input& input = program.inputs[i];
    const ir::Argument& argument = kernel.inputs[i];
    if (input.kind == InputKind::Tensor || input.kind == InputKind::Index) {
      const int64_t bytes = input.kind == InputKind::Tensor ? itemsize(input.dtype) : 0;
      inputs.push_back(add_operand(argument, bytes, input.per_row));
      continue;
    }
    inputs.push_back({words.size(), 0, Mode::Each});
    if (input.kind == InputKind::Scalar) {
      argument.scalar.store(&words.emplace_back(0), input.dtype);
    } else {
      words.push_back(word_of(argument.data));
      words.push_back(argument.size);
    }
  }
  for (const ir::Argument& store : kernel.stores) {
    const DType dtype = program.code[program.results[stores.size()]].dtype;
    stores.push_back(add_operand(store, itemsize(dtype), store.per_row));
    if (stores.back().mode == Mode::Repeated) stores.back().mode = Mode::Each;
  }
}

/// `element_bytes` is 0 for an index, which has positions but no memory.
Access Launch::add_operand(const ir::Argument& argument, int64_t element_bytes, bool per_row) {
  const ir::Layout& layout = argument.layout;
  const auto& axes = layout.axes();
  Access access{words.size(), std::max(axes.size(), 1), Mode::Each};
  if (element_bytes == 0) {
    words.push_back(layout.offset());
  } else {
    words.push_back(word_of(argument.data) + (layout.offset() * element_bytes));
    wide = wide || argument.size > INT32_MAX;
    if (!per_row) access.mode = mode_of(layout, words.back(), element_bytes, width);
  }
  for (int d = axes.size() - 1; d > 0; --d) {
    for (const int64_t word : {axes[d].size, reciprocal(axes[d].size), axes[d].stride})
      words.push_back(word);
  }
  words.push_back(axes.empty() ? 0 : axes[0].stride);
  return access;
}

void Launch::plan_map() {
  const ir::Program& program = kernel.program;
  int64_t widest = 1;
  for (const ir::Input& input : program.inputs) {
    if (input.kind == InputKind::Tensor) widest = std::max(widest, itemsize(input.dtype));
  }
  for (const ir::Id id : program.results)
    widest = std::max(widest, itemsize(program.code[id].dtype));
  width =
      kernel.steps < kFewestPackedSteps ? 1 : static_cast<int>(std::min<int64_t>(16 / widest, 8));
  while (kernel.steps % width != 0) width /= 2;
  words = {kernel.steps};
  blocks = ceil_div(kernel.steps / width, kThreads);
}

/// Folds and reductions both come here, and all rests on the sizes, so both give the same bits.
void Launch::plan_rows(int64_t rows, int64_t length) {
  form = Form::Rows;
  width = length % 4 == 0 && length >= 32 ? 4 : 1;
  int64_t piece = length;
  if (length > ir::kLongestRow) {
    const int64_t share = ceil_div(length, ceil_div(kEnoughBlocks, rows));
    piece = std::clamp(ceil_div(share, 1024) * 1024, ir::kLongestRow, kLongestChain * kThreads);
  }
  pieces = ceil_div(length, piece);
  const int64_t team = power_of_two(ceil_div(piece / width, kPacksInShortRow), kThreads);
  is_short = piece <= team * kPacksInShortRow * width;
  words = {rows * pieces, length, pieces, piece, team, 0};
  blocks = ceil_div(rows * pieces, kThreads / team);
}

void Launch::plan_columns(const ir::Reduction& reduction) {
  form = Form::Columns;
  const int64_t length = reduction.length;
  width = reduction.inner % 4 == 0 && kernel.steps >= kFewestPackedSteps ? 4 : 1;
  const int64_t columns = reduction.outer * reduction.inner / width;
  const int64_t neighbours = power_of_two(reduction.outer * reduction.inner, 32);
  const int64_t down = power_of_two(ceil_div(length, 8), kThreads / neighbours);
  const int64_t across = kThreads / down;
  const int64_t tiles = ceil_div(columns, across);
  const int64_t piece =
      std::clamp(ceil_div(length, ceil_div(kEnoughBlocks, tiles)), 16 * down, kLongestChain * down);
  pieces = ceil_div(length, piece);
  words = {columns, length, pieces, piece, across, 0, reduction.inner};
  blocks = tiles * pieces;
}

void Launch::plan_scatter(const ir::Scatter& scatter) {
  combine = scatter.combine;
  const int64_t in_group = kernel.steps / scatter.groups;
  if (in_group <= kLongestGroup) {
    form = Form::Groups;
    words = {scatter.groups, word_of(scatter.target), scatter.size, in_group};
  } else {
    form = combine == ir::Combine::Assign ? Form::Claims : Form::Atomic;
    words = {kernel.steps, word_of(scatter.target), scatter.size};
  }
  blocks = ceil_div(words[0], kThreads);
}

std::string Launch::key() const {
  const ir::Program& program = kernel.program;
  SmallVector<int64_t, 256> parts;
  // Each field is less than 256, but for the last of a call.
  const auto add = [&](auto... fields) {
    int64_t part = 0;
    int shift = -8;
    ((part |= static_cast<int64_t>(fields) << (shift += 8)), ...);
    parts.push_back(part);
  };
  add(form, combine, width, wide, is_short, inputs.size());
  add(stores.size());
  add(program.results.size());
  for (int i = 0; i < inputs.size(); ++i) {
    const ir::Input& input = program.inputs[i];
    add(input.kind, input.dtype, input.per_row, inputs[i].mode, inputs[i].rank);
  }
  for (int i = 0; i < stores.size(); ++i)
    add(kernel.stores[i].per_row, stores[i].mode, stores[i].rank);
  for (const ir::Id result : program.results) add(result);
  for (const auto& [opcode, dtype, args, immediate] : program.code) {
    add(opcode, dtype, args[0] + 1);
    parts.push_back((int64_t{args[1] + 1} << 32) | (args[2] + 1));
    parts.push_back(immediate);
  }
  return {reinterpret_cast<const char*>(parts.begin()), parts.size() * sizeof(int64_t)};
}

}  // namespace surefoot::cuda
