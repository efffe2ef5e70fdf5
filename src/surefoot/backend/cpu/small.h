#pragma once

#include "surefoot/backend/cpu/interpreter/loops.h"
#include "surefoot/ir/function.h"

namespace surefoot::cpu {

/// One operand of a small map. Step `(i, j)` is at `start + i * row_stride + j * column_stride`.
struct SmallOperand {
  const void* data;  ///< of a tensor
  const Scalar* scalar;
  int64_t start;
  int64_t row_stride;
  int64_t column_stride;
};

/// A function as a list of the interpreter's loops, for tensors so small that setting up a kernel
/// would take longer than running it. The loops are the same, and so are the bits.
class SmallProgram : public ir::Compiled {
 public:
  explicit SmallProgram(const ir::Function& function);

  /// Null if `function` is complex, gathers, or is very long.
  static const SmallProgram* of(const ir::Function& function) {
    const auto& program = static_cast<const SmallProgram&>(
        function.for_small_tensors.get([&] { return std::make_unique<SmallProgram>(function); }));
    return program.steps_.empty() ? nullptr : &program;
  }

  /// Writes a dense matrix, which no operand overlaps, to `result`.
  void run(const SmallOperand* operands, int rows, int columns, void* result) const;

 private:
  enum class Action : uint8_t { Compute, Load, LoadOrBorrow, Scalar, Constant };
  struct Step {
    Action action;
    DType dtype;
    bool writes_result;
    int id;
    int place;  ///< of its register, in bytes for each lane
    std::array<ir::Id, 3> args;
    int operand;
    int64_t constant;  ///< one element of `dtype`
    Loop loop;
    decltype(MemoryLoops::load) load;
  };
  struct Frame;

  static void execute(const Step& step, Frame& frame, const Patch& tile, void* result);

  std::vector<Step> steps_;
  int once_ = 0;  ///< the first steps, whose values are the same in every tile
  int widest_tile_ = 0;
  int64_t result_size_ = 0;
  ir::Id result_ = 0;
  decltype(MemoryLoops::store) store_ = nullptr;  ///< if the result is narrower than its register
};

/// Does `reduction` of the dense `values` as a kernel would, if each row is one block of it.
bool fold_short_rows(const ir::Reduction& reduction, DType dtype, const void* values);

}  // namespace surefoot::cpu
