#include "surefoot/backend/cpu/small.h"

#include <algorithm>
#include <bit>

#include "surefoot/backend/cpu/interpreter/schedule.h"
#include "surefoot/backend/cpu/jit/jit.h"
#include "surefoot/core/checked.h"

namespace surefoot::cpu {
namespace {

constexpr int kMostValues = 256;
constexpr int kRegisterBytes = 16384;
constexpr int kLaneMultiple = 16;

bool is_native(DType dtype) { return dtype == math_dtype(dtype); }

int64_t element_of(const ir::Instruction& constant) {
  int64_t element = 0;
  const Scalar value = is_floating(constant.dtype)
                           ? Scalar(std::bit_cast<double>(constant.immediate))
                           : Scalar(constant.immediate);
  value.store(&element, constant.dtype);
  return element;
}

}  // namespace

struct SmallProgram::Frame {
  alignas(64) std::array<char, kRegisterBytes> registers;
  std::array<const void*, kMostValues> values;
  const SmallOperand* operands;
  int64_t lanes;
  int64_t first_row;
};

SmallProgram::SmallProgram(const ir::Function& function) {
  jit::mode();  // a wrong setting raises at the first op, whatever its size
  const ir::Program& program = function.lowered();
  const auto is_table = [](const ir::Input& input) { return input.kind == ir::InputKind::Table; };
  if (function.uses_complex() || program.code.size() > kMostValues ||
      std::ranges::any_of(program.inputs, is_table)) {
    return;
  }
  const Schedule schedule(program, {});
  widest_tile_ =
      std::min(kBlock, kRegisterBytes / schedule.register_bytes / kLaneMultiple * kLaneMultiple);
  if (widest_tile_ == 0) return;
  result_ = schedule.results[0];
  result_size_ = itemsize(function.result_dtype());
  if (!is_native(function.result_dtype())) store_ = schedule.result_loops[0].store;
  once_ = schedule.body.empty() ? 0 : static_cast<int>(schedule.prologue.size());

  const auto add = [&](const Schedule::Step& given) {
    const ir::Instruction& instruction = program.code[given.id];
    Step& step = steps_.emplace_back(
        Step{Action::Compute, given.dtype, given.id == result_ && store_ == nullptr, given.id,
             schedule.lives[given.id].place, given.args, 0, 0, given.loop, given.memory.load});
    if (instruction.opcode == ir::Opcode::Constant) {
      step.action = Action::Constant;
      step.constant = element_of(instruction);
    } else if (given.action != Schedule::Action::Compute) {
      const ir::Input& input = program.inputs[given.immediate];
      const bool borrows = input.kind == ir::InputKind::Tensor && is_native(input.dtype) &&
                           step.dtype != DType::Bool && !step.writes_result;
      step.operand = input.operand;
      step.action = borrows ? Action::LoadOrBorrow : Action::Load;
      if (input.kind == ir::InputKind::Scalar) step.action = Action::Scalar;
    }
  };
  std::ranges::for_each(schedule.prologue, add);
  std::ranges::for_each(schedule.body, add);
}

/// `tile.start` is its first column.
[[gnu::always_inline]] inline void SmallProgram::execute(const Step& step, Frame& frame,
                                                         const Patch& tile, void* result) {
  const int count = tile.rows * tile.columns;
  void* out = step.writes_result ? result : &frame.registers[step.place * frame.lanes];
  auto& values = frame.values;
  values[step.id] = out;
  if (step.action == Action::Compute)
    return step.loop(out, values[step.args[0]], values[step.args[1]], values[step.args[2]], count);
  if (step.action == Action::Constant) return step.load(out, &step.constant, {0, 0, 0, 1, count});
  const SmallOperand& operand = frame.operands[step.operand];
  if (step.action == Action::Scalar) {
    alignas(8) std::array<char, 8> element;
    operand.scalar->store(element.data(), step.dtype);
    return step.load(out, element.data(), {0, 0, 0, 1, count});
  }
  const int64_t start = wrapping_mul_add(
      1, operand.start,
      (frame.first_row * operand.row_stride) + (tile.start * operand.column_stride));
  if (step.action == Action::LoadOrBorrow && operand.column_stride == 1 &&
      (tile.rows == 1 || operand.row_stride == tile.columns)) {
    values[step.id] = static_cast<const char*>(operand.data) + (start * itemsize(step.dtype));
    return;
  }
  step.load(out, operand.data,
            {start, operand.row_stride, operand.column_stride, tile.rows, tile.columns});
}

void SmallProgram::run(const SmallOperand* operands, int rows, int columns, void* result) const {
  Frame frame;
  frame.operands = operands;
  const int width = std::min(columns, widest_tile_);
  const int height = rows * width <= widest_tile_ ? rows : widest_tile_ / width;
  frame.lanes = int64_t{(height * width) + kLaneMultiple - 1} / kLaneMultiple * kLaneMultiple;
  const Step* first = steps_.data();
  for (int row = 0; row < rows; row += height) {
    frame.first_row = row;
    for (int column = 0; column < columns; column += width) {
      const Patch tile{column, 0, 0, std::min(height, rows - row),
                       std::min(width, columns - column)};
      char* out = static_cast<char*>(result) + (((row * columns) + column) * result_size_);
      for (const Step* step = first; step != std::to_address(steps_.end()); ++step)
        execute(*step, frame, tile, out);
      if (store_ != nullptr)
        store_(out, frame.values[result_], {0, 0, 1, 1, tile.rows * tile.columns});
      first = steps_.data() + once_;
    }
  }
}

bool fold_short_rows(const ir::Reduction& reduction, DType dtype, const void* values) {
  if (reduction.inner != 1 || reduction.length > kBlock || !is_native(dtype) ||
      dtype == DType::Bool)
    return false;
  loop_table()
      .combine(reduction.combine, dtype)
      .fold(reduction.result, values, static_cast<int>(reduction.outer),
            static_cast<int>(reduction.length));
  return true;
}

}  // namespace surefoot::cpu
