#pragma once

#include <memory>
#include <vector>

#include "surefoot/ir/program.h"

namespace surefoot::ir {

class Function;
using FunctionPtr = std::shared_ptr<const Function>;

/// The gradient of one operand of a `Function`, which is itself a `Function`.
struct Gradient {
  static constexpr int kResult = -1;
  static constexpr int kResultGradient = -2;

  FunctionPtr function;
  /// For each of its operands: an operand of the original, or one of the constants above. What is
  /// not listed need not be saved for the backward pass.
  SmallVector<int, 4> operands;
};

/// A program with one result, together with all that is derived from it. Immutable, so one serves
/// every call of an op with the same dtypes.
class Function {
 public:
  /// Operand `i` is input `i` of `program`.
  explicit Function(Program program);

  /// Converts its one tensor operand from `from` to `to`.
  static const FunctionPtr& cast(DType from, DType to);

  const Program& source() const { return source_; }
  const Program& lowered() const { return lowered_; }
  DType result_dtype() const { return source_.code[source_.results[0]].dtype; }
  /// Whether the result is operand 0, unchanged.
  bool is_identity() const { return source_.code[source_.results[0]].opcode == Opcode::Input; }
  bool uses_complex() const { return uses_complex_; }

  const Gradient& gradient(int operand) const;

  /// What the CPU made of it for tensors of a few elements.
  Lazy<Compiled> for_small_tensors;

 private:
  Program source_;
  Program lowered_;
  bool uses_complex_;
  std::vector<Lazy<Gradient>> gradients_;
};

}  // namespace surefoot::ir
